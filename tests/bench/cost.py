"""CPU, memory and disk on the mixed load. Both profilers watch it at once, so that noise reaches them alike."""

import contextlib
import dataclasses
import statistics
import time
from pathlib import Path

import harness
import loads
import otel
import report
import usage

HZ = 99
MB = 1 << 20


@dataclasses.dataclass
class Cost:
    bpf_us: float
    process_us: float
    cpu_us: float
    maps_mb: float
    memory_mb: float
    peak_mb: float


def watch(profilers, load, seconds, database):
    """Each profiler's Cost over SECONDS, and fprof's status at both ends. A sample is a period of the load's CPU.

    Asking for the status makes fprofd name and store what it holds, so it can put no work off until afterwards.
    """
    statuses = [harness.view("status", database)]
    before, load_before = [usage.totals(profiler) for profiler in profilers], load.cpu_seconds()
    resident = []
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        resident.append([usage.resident_bytes(profiler) / MB for profiler in profilers])
        time.sleep(0.25)
    statuses.append(harness.view("status", database))
    after, samples = [usage.totals(profiler) for profiler in profilers], (load.cpu_seconds() - load_before) * HZ
    costs = []
    for profiler, first, last, readings in zip(profilers, before, after, zip(*resident)):
        bpf, process = ((b - a) / samples for a, b in zip(first, last))
        maps = usage.map_bytes(profiler) / MB
        costs.append(Cost(bpf, process, bpf + process, maps, maps + statistics.mean(readings), maps + max(readings)))
    return costs, statuses


def report_costs(ours, peer=None, memory_target=0.5):
    for label, field, target in (
        ("CPU, us a sample", "cpu_us", 0.5),
        ("    in BPF programs", "bpf_us", None),
        ("    in processes", "process_us", None),
        ("resident + BPF maps, mean MB", "memory_mb", memory_target),
        ("    BPF maps", "maps_mb", None),
        ("    highest of four readings a second", "peak_mb", None),
    ):
        if peer:
            mine, theirs = getattr(ours, field), getattr(peer, field)
            report.row(label, mine, theirs, mine / theirs, at_most=target)
        else:
            report.row(label, getattr(ours, field))
    if not peer:
        print("The CPU and memory targets are ratios, so they need --otel.")


def report_store(halfway, status, load_seconds):
    samples = status["samples"]
    report.heading(f"What that run stored: {samples} samples")
    report.row("samples, % of the load's CPU time", 100 * samples / (load_seconds * HZ), at_least=97)
    report.row("fine blocks, bytes a sample", status["fine_bytes"] / samples, at_most=16)
    report.row("names and locations, bytes a sample", status["name_bytes"] / samples)
    for noun in ("locations", "functions"):
        report.row(f"new {noun} a sample, first half", halfway[noun] / halfway["samples"])
        report.row("    second half", (status[noun] - halfway[noun]) / (samples - halfway["samples"]))


@dataclasses.dataclass
class Run:
    database: Path
    costs: list
    statuses: list
    load_seconds: float


def side_by_side(script, folder, options, half):
    """The costs are for the second HALF seconds."""
    database = folder / "fprof.db"
    loads.prepare(folder)
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        enter(usage.bpf_statistics())
        load, profilers = enter(harness.Cgroup()), [enter(harness.Cgroup())]
        enter(harness.Daemon(load, database, "-F", HZ, home=profilers[0]))
        if options.otel:
            profilers.append(enter(otel.running(options.otel, load, folder, HZ)))
        process = loads.start(script, load, folder)
        time.sleep(half)
        costs, statuses = watch(profilers, load, half, database)
        assert process.poll() is None, "the load stopped early"
        load.kill()
        return Run(database, costs, statuses, load.cpu_seconds())


def measure(folder, options):
    half = 30 * options.scale
    run = side_by_side(loads.MIXED, folder, options, half)
    report.heading(f"Cost at {HZ} Hz on the mixed load, second half of {2 * half:g} s", "OTel" if options.otel else "")
    report_costs(*run.costs)
    report_store(*run.statuses, run.load_seconds)
