"""`flat` and `tree --pid` over 100,000 samples of the mixed load, beside `perf report` on recordings of that load."""

import collections
import statistics
import subprocess
import time

import harness
import loads
import report

HZ = 1999
SPEED_UP = {"dwarf": 100, "fp": 20}


def record_with_perf(folder, call_graph, cpu_seconds):
    data = folder / f"{call_graph}.data"
    record = ["perf", "record", "-q", "-N", "-m", "64M", "-e", "cpu-clock", "-F", str(HZ), "--call-graph", call_graph]
    with harness.Cgroup() as cgroup:
        script = f"echo 0 >{cgroup.path}/cgroup.procs; {loads.MIXED}"
        perf = subprocess.Popen([*record, "-o", data, "sh", "-ec", script], cwd=folder, stdout=subprocess.DEVNULL)
        loads.spend(cpu_seconds, perf, cgroup)
        perf.wait()
    return data


def perf_samples_by_pid(data):
    return collections.Counter(harness.run("perf", "script", "-i", data, "-F", "pid", "-G").stdout.split())


def timed(command, runs):
    """The median milliseconds of RUNS, and the peak MB of one more before them, which also warms the page cache."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "check": True}
    # Through time(1), as a child of ours would start with this interpreter's peak.
    kilobytes = int(subprocess.run(["time", "-f", "%M", *command], **quiet).stderr.split()[-1])
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        subprocess.run(command, **quiet)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds) * 1e3, kilobytes / 1024


def time_fprof(database):
    busiest = harness.view("ps", database)["rows"][0]["pid"]
    return {
        "flat": timed([harness.FPROFCTL, "flat", "-i", database], runs=11),
        "tree --pid": timed([harness.FPROFCTL, "tree", "-i", database, "--pid", str(busiest)], runs=11),
    }


def time_perf(data, busiest):
    # Inline frames are off: perf would start addr2line for them and take many times as long.
    command = ["perf", "report", "-i", data, "--stdio", "--no-inline", "--children"]
    return {
        "flat": timed([*command, "--sort", "dso,symbol", "-g", "none"], runs=3),
        "tree --pid": timed([*command, "--pid", busiest, "--sort", "pid", "-g", "graph,0.5,caller"], runs=3),
    }


def measure(folder, options):
    cpu_seconds = 100_000 * options.scale / HZ
    database = loads.profile(loads.MIXED, folder, cpu_seconds, HZ)
    for call_graph, speed_up in SPEED_UP.items():
        data = record_with_perf(folder, call_graph, cpu_seconds)
        by_pid = perf_samples_by_pid(data)
        ours, theirs = time_fprof(database), time_perf(data, by_pid.most_common(1)[0][0])
        report.heading(f"Queries, beside perf report on --call-graph {call_graph}; the PID is the busiest", "perf")
        report.row("samples", harness.view("flat", database)["total"], by_pid.total())
        for query, (milliseconds, megabytes) in ours.items():
            perf_milliseconds, perf_megabytes = theirs[query]
            ratio = perf_milliseconds / milliseconds
            report.row(f"{query}, ms", milliseconds, perf_milliseconds, ratio, at_least=speed_up)
            report.row(f"{query}, peak MB", megabytes, perf_megabytes, at_most=30)
        data.unlink()
