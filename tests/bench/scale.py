"""How fprofd's cost grows: with CPUs, processes, the depth of stacks and the history.

More timers on this machine's CPUs run fprofd's own BPF program, so the daemon gets the stream of a larger host, and
it sizes its ring for one. The programs are fewer than such a host would run.
"""

import contextlib
import ctypes
import os
import time

import faults
import harness
import history
import loads
import report
import timers
import usage

HZ = 99
LOADS_SHARE = 0.92  # of the ticks; the daemon runs on the same few CPUs


@contextlib.contextmanager
def as_if_on(cpus, profiler):
    """Adds the samples that the CPUs which this machine lacks would take."""
    (timer,) = (program for program in usage.programs(profiler) if program["name"] == "on_timer")
    here = sorted(os.sched_getaffinity(0))
    count = len(here) + round((cpus - len(here)) / LOADS_SHARE)
    with contextlib.ExitStack() as stack:
        program = ctypes.CDLL("libbpf.so.1").bpf_prog_get_fd_by_id(timer["id"])
        stack.callback(os.close, program)
        # A tick weighs its timer's interval, so each CPU that is lacking needs a timer of its own. Their rates differ a
        # little, so that they do not keep step.
        for number in range(len(here), count):
            hz = HZ * (0.98 + 0.04 * number / count)
            stack.enter_context(timers.ticking(hz, cpu=here[number % len(here)], program=program))
        yield


@contextlib.contextmanager
def shown_online(cpus, folder):
    (folder / "online").write_text(f"0-{cpus - 1}\n")
    with faults.own_mounts():
        harness.run("mount", "--bind", folder / "online", "/sys/devices/system/cpu/online")
        yield


def run(name, script, cpus, folder, seconds):
    """Counts from a cold start. Returns the CPU samples a second, all the lost ones, and the daemon's CPU."""
    (folder := folder / name).mkdir(exist_ok=True)
    loads.prepare(folder)
    with usage.bpf_statistics(), harness.Cgroup() as load, harness.Cgroup() as profiler:
        with shown_online(cpus, folder):
            daemon = harness.Daemon(load, folder / "fprof.db", home=profiler, defaults=True)
        with daemon, as_if_on(cpus, profiler):
            used_before, began = usage.totals(profiler), time.time()
            loads.start(script, load, folder)
            time.sleep(seconds)
            ended = time.time()
            lost, used = harness.view("status", daemon.database)["lost"], usage.totals(profiler)
            megabytes = (usage.resident_bytes(profiler) + usage.map_bytes(profiler)) / (1 << 20)
            load.kill()
    bpf, process = (b - a for a, b in zip(used_before, used))
    window = "--since", f"@{began}", "--until", f"@{ended}"
    everything = harness.view("flat", daemon.database, *window, "--fine", "--limit", 1)
    samples = everything["total"]
    report.row(f"{name}: daemon, us a sample", process / samples)
    report.row("    BPF, us a sample", bpf / samples)
    report.row("    MB", megabytes)
    report.row("    incomplete since the start, %", 100 * everything["incomplete"] / everything["total"])
    return samples / (ended - began), lost, process / (ended - began) / 1e4


def measure(folder, options):
    seconds, here = 20 * options.scale, len(os.sched_getaffinity(0))
    report.heading("The mixed load, as if on more CPUs")
    run("32 CPUs", loads.MIXED, 32, folder, seconds)
    rate, lost, percent = run("256 CPUs", loads.MIXED, 256, folder, 6 * seconds)
    report.row("    samples stored a second", rate, at_least=25000)
    report.row("    lost, since the start", lost, at_most=0)
    report.row("    daemon, % of a core", percent, at_most=10)
    report.heading("Processes, as if on 32 CPUs, and depth")
    for count in (100, 10_000):
        run(f"{count:,} processes", f"{harness.workload('crowd.c')} {count}", 32, folder, 1.5 * seconds)
    run("brief ones", loads.SINGLE["1ms-processes"], 32, folder, seconds)
    for depth in (100, 1000):
        run(f"{depth} frames", f"./deep_recursion {depth}", here, folder, seconds / 2)
    report.heading("The mixed load, as if on 32 CPUs, after so much history of a 64-CPU host")
    for minutes in (2, 20):
        (folder / (name := f"{minutes} minutes")).mkdir()
        harness.run(
            history.MAKE_HISTORY, folder / name / "fprof.db", int(time.time()) // 60 * 60 - 60 * minutes, minutes
        )
        run(name, loads.MIXED, 32, folder, seconds)
