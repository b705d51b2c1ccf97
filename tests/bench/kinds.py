"""What the kinds other than CPU time cost, each beside its peer. Runs take turns, so that noise reaches them alike."""

import contextlib
import os
import re
import shutil
import signal
import statistics
import subprocess
import time
from pathlib import Path

import cost
import harness
import loads
import report
import usage

OBJECTS = "for _ in range(30): d = {str(i): [i, str(i), (i, 1.5)] for i in range(100000)}"
HEAP_LOADS = {
    "Python, PYTHONMALLOC=malloc": f"PYTHONMALLOC=malloc python3 -c '{OBJECTS}'",
    "sqlite3": f"sqlite3 :memory: <{loads.HERE}/index_and_join.sql",
    "clang": f"clang++ -O2 -c {loads.HERE}/slow_to_compile.cc -o clang.o",
}


def cpu_seconds(script, folder, *wrapper):
    """Of the script and of every process of its profiler, from the start until the profile is written."""
    with harness.Cgroup() as cgroup:
        cgroup.run(*wrapper, "sh", "-c", script, cwd=folder, timeout=600)
        return cgroup.cpu_seconds()


def measure_heap(folder, rounds):
    report.heading(f"CPU seconds of a program and its heap profiler, the median of {rounds} runs", "alone")
    record = (harness.FPROFCTL, "record", "--kind", "alloc", "-o", folder / "heap.db", "--")
    for name, script in HEAP_LOADS.items():
        ways = [(script, folder), (script, folder, *record)]
        if shutil.which("heaptrack"):
            ways.append((re.sub(r"^(\w+=\w+ )?", r"\1heaptrack ", script), folder))
        runs = [[cpu_seconds(*way) for way in ways] for _ in range(rounds)]
        alone, ours, *theirs = map(statistics.median, zip(*runs))
        report.row(name, ours, alone, ours / alone, at_most=1.05)
        for peer in theirs:
            report.row("    heaptrack", peer, alone, peer / alone)


@contextlib.contextmanager
def offcputime(pid):
    peer = harness.start("offcputime", "-p", pid, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    time.sleep(1.5)
    assert peer.poll() is None, "offcputime did not start"
    try:
        yield
    finally:
        peer.send_signal(signal.SIGINT)
        peer.wait()


def start_redis(cgroup, folder):
    """Returns its PID outside this PID namespace, which is the one that offcputime wants."""
    outer = int(os.environ["FPROF_OUTER_PROC"])
    server = "redis-server --port 0 --unixsocket redis.sock --save '' >/dev/null"
    script = f"read -r pid rest </proc/self/fd/{outer}/self/stat; echo $pid; exec taskset 1 {server}"
    pid = int(cgroup.start("sh", "-c", script, cwd=folder, pass_fds=[outer], stdout=subprocess.PIPE).stdout.readline())
    harness.wait_until((folder / "redis.sock").exists, "redis")
    return pid


def measure_waits(folder, rounds):
    """Server and client share one CPU, so that every request switches tasks and all the cost is in the server's way."""
    client = "taskset 1 redis-benchmark -s redis.sock -q -n 200000 -t set,get".split()
    with harness.Cgroup() as server, harness.Cgroup() as clients:
        pid = start_redis(server, folder)
        watchers = {
            "alone": contextlib.nullcontext,
            "fprof": lambda: harness.Daemon(server, folder / "waits.db", "--kind", "offcpu"),
        } | ({"offcputime": lambda: offcputime(pid)} if shutil.which("offcputime") else {})
        spent = {name: [] for name in watchers}
        for _ in range(rounds):
            for name, watcher in watchers.items():
                with watcher():
                    before = server.cpu_seconds() + clients.cpu_seconds()
                    clients.run(*client, cwd=folder)
                    spent[name].append(server.cpu_seconds() + clients.cpu_seconds() - before)
    alone, ours, *theirs = map(min, spent.values())
    report.heading("CPU seconds of redis-benchmark and its server, the least of several runs", "alone")
    report.row("--kind offcpu", ours, alone, ours / alone, at_most=1.03)
    for peer in theirs:
        report.row("offcputime", peer, alone, peer / alone)
        report.row("what fprof adds, as a part of what that does", (ours - alone) / (peer - alone), at_most=0.5)


def elapsed_ms(*command):
    start = time.monotonic()
    harness.run(*command)
    return 1000 * (time.monotonic() - start)


def measure_threads(rounds):
    with harness.Cgroup() as cgroup:
        pid = cgroup.start(harness.workload("waits.c"), "deadlock", 200, stdout=subprocess.DEVNULL).pid
        harness.wait_until(lambda: len(list(Path(f"/proc/{pid}/task").iterdir())) == 200, "the threads")
        ours = statistics.median(elapsed_ms(harness.FPROFCTL, "threads", "--pid", pid) for _ in range(rounds))
        gdb = ("gdb", "-nx", "-batch", "-p", pid, "-ex", "thread apply all bt")
        theirs = statistics.median(elapsed_ms(*gdb) for _ in range(rounds))
    report.heading("Every stack of 200 deadlocked threads", "gdb")
    report.row("ms, and times as fast", ours, theirs, theirs / ours, at_least=10)


def measure_faults(folder, seconds):
    loads.prepare(folder)
    with usage.bpf_statistics(), harness.Cgroup() as load, harness.Cgroup() as plain, harness.Cgroup() as both:
        with harness.Daemon(load, folder / "cpu.db", home=plain):
            with harness.Daemon(load, folder / "faults.db", "--kind", "cpu,faults", home=both):
                loads.start(loads.MIXED, load, folder)
                time.sleep(seconds)
                harness.view("status", folder / "cpu.db")
                (without, ours), _ = cost.watch([plain, both], load, seconds, folder / "faults.db")
    report.heading("fprofd with `kind = cpu, faults` on the mixed load", "cpu alone")
    report.row("CPU, us for each timer sample", ours.cpu_us, without.cpu_us, ours.cpu_us / without.cpu_us)


def start_churn(cgroup, folder):
    """One process that does nothing but fault pages in and free them."""
    cgroup.start("sh", "-c", f"yes churn 50 | {harness.workload('pages.c')} >/dev/null", cwd=folder)


def measure_resident(folder, seconds):
    loads.prepare(folder)
    starts = {
        "the mixed load": lambda cgroup, folder: loads.start(loads.MIXED, cgroup, folder),
        "100 MiB of churn a second": lambda cgroup, _: cgroup.start(harness.workload("leaks/leaky.c")),
        "nothing but churn": start_churn,
    }
    report.heading("Milliseconds a second in fprofd and its BPF programs, with `kind = cpu, resident`", "cpu alone")
    for number, (name, start) in enumerate(starts.items()):
        with usage.bpf_statistics(), harness.Cgroup() as load, harness.Cgroup() as plain, harness.Cgroup() as both:
            with harness.Daemon(load, folder / f"plain{number}.db", "--kind", "cpu", home=plain):
                with harness.Daemon(load, folder / f"resident{number}.db", "--kind", "cpu,resident", home=both):
                    start(load, folder)
                    time.sleep(seconds)
                    before = [sum(usage.totals(home)) for home in (plain, both)]
                    time.sleep(seconds)
                    after = [sum(usage.totals(home)) for home in (plain, both)]
        without, ours = ((end - start) / 1e3 / seconds for start, end in zip(before, after))
        report.row(name, ours, without, ours / without)


def measure(folder, options):
    rounds = max(round(7 * options.scale), 1)
    measure_threads(rounds)
    measure_heap(folder, rounds)
    measure_waits(folder, rounds)
    measure_faults(folder, 15 * options.scale)
    measure_resident(folder, 15 * options.scale)
