"""Other profilers' large files, read beside the tools made for them. Times are CPU time, on one core.

It needs Go, and for the second half the inferno-collapse-perf of `cargo install inferno`, named by --inferno.
"""

import gzip
import os
import random
import resource
import subprocess

import harness
import pprof_files
import report

FUNCTIONS, SITES = 5000, 4


def stacks(count):
    """Walks of a random call graph, 10 to 40 deep, as lists of call sites from the leaf up."""
    chance = random.Random(1)
    callees = [chance.choices(range(FUNCTIONS), k=SITES) for _ in range(FUNCTIONS)]
    for _ in range(count):
        function, stack = 0, []
        for site in chance.choices(range(SITES), weights=(8, 4, 2, 1), k=chance.randint(10, 40)):
            stack.append(function * SITES + site)
            function = callees[function][site]
        yield stack[::-1]


def name(function):
    return f"service::part{function % 50}::handle_request_{function}"


def write_pprof(path, count):
    profile = pprof_files.Profile("samples/count", "cpu/nanoseconds")
    mapping = profile.mapping("/usr/bin/service")
    functions = [profile.function(name(function), f"part{function % 50}.cc") for function in range(FUNCTIONS)]
    locations = [
        profile.location((functions[site // SITES], site % 900 + 1), mapping=mapping, address=0x1000 + 16 * site)
        for site in range(FUNCTIONS * SITES)
    ]
    for stack in stacks(count):
        profile.sample([locations[site] for site in stack], [1, 10**7])
    path.write_bytes(gzip.compress(profile.encode(), 6))


def write_perf_script(path, count):
    lines = [
        f"\t{0x55D0C0001000 + 16 * site:16x} {name(site // SITES)}+{16 * (site % SITES):#x} (/usr/bin/service)\n"
        for site in range(FUNCTIONS * SITES)
    ]
    with path.open("w") as file:
        for number, stack in enumerate(stacks(count)):
            file.write(f"service {4000 + number % 8:7} [001] {1000 + number / 999:12.6f}:    1001001 cpu-clock: \n")
            file.write("".join(lines[site] for site in stack) + "\n")


def milliseconds(*command, runs=3):
    """The least of RUNS."""
    times, core = [], {max(os.sched_getaffinity(0))}
    for _ in range(runs):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "check": True}
        subprocess.run(command, preexec_fn=lambda: os.sched_setaffinity(0, core), **quiet)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return min(times) * 1e3


def measure(folder, options):
    count = int(300_000 * options.scale)
    write_pprof(path := folder / "large.pb.gz", count)
    assert harness.view("flat", path)["total"] == count
    ours = milliseconds(harness.FPROFCTL, "flat", "-i", path)
    peer = milliseconds(options.go, "tool", "pprof", "-top", "-symbolize=none", path, runs=2)
    report.heading(f"A pprof file of {count:,} stacks, ms", "go pprof")
    report.row("flat", ours, peer, peer / ours, at_least=10)

    write_perf_script(path := folder / "perf.txt", count)
    assert harness.view("flat", path)["total"] == count
    report.heading(f"{path.stat().st_size / 1e6:,.0f} MB of perf script text, ms", "inferno")
    ours = milliseconds(harness.FPROFCTL, "export", "--format", "folded", "--split", "program", "-i", path)
    if not options.inferno:
        return report.row("export --format folded (no --inferno)", ours)
    peer = milliseconds(options.inferno, "--nthreads", "1", path)
    report.row("export --format folded", ours, peer, peer / ours, at_least=2)
