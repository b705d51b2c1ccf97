"""CPU, memory and disk from each load's start. Both profilers watch it at once, so that noise reaches them alike."""

import contextlib
import dataclasses
import shlex
import statistics
import subprocess
import time
from pathlib import Path

import harness
import loads
import otel
import report
import programs
import runtimes
import timers
import usage

HZ, PEER_DEFAULT_HZ = 99, 20
MB = 1 << 20
PLAIN_DATABASE = "without-waits.db"
SWITCHING_LOADS = "redis", "web-stack", "java-threads"


@dataclasses.dataclass
class Cost:
    """The times are for each sample at HZ: a period of the load's CPU time."""

    bpf_us: float
    process_us: float
    cpu_us: float
    core_percent: float
    maps_mb: float
    memory_mb: float
    peak_mb: float


def watch(profilers, load, seconds, database, begin=None):
    """Each profiler's Cost over SECONDS, and fprof's status at the end.

    Asking for the status makes fprofd name and store what it holds, so it can put no work off until afterwards.
    """
    before, load_before, start = (
        [usage.totals(profiler) for profiler in profilers],
        load.cpu_seconds(),
        time.monotonic(),
    )
    if begin:
        begin()
    resident = []
    while time.monotonic() < start + seconds:
        resident.append([usage.resident_bytes(profiler) / MB for profiler in profilers])
        time.sleep(0.25)
    for other in database.parent.glob(PLAIN_DATABASE):
        harness.view("status", other)
    status = harness.view("status", database)
    after, samples = [usage.totals(profiler) for profiler in profilers], (load.cpu_seconds() - load_before) * HZ
    elapsed, costs = time.monotonic() - start, []
    for profiler, first, last, readings in zip(profilers, before, after, zip(*resident)):
        bpf, process = (b - a for a, b in zip(first, last))
        maps = usage.map_bytes(profiler) / MB
        times = (us / max(samples, 1) for us in (bpf, process, bpf + process))
        costs.append(
            Cost(*times, (bpf + process) / elapsed / 1e4, maps, maps + statistics.mean(readings), maps + max(readings))
        )
    return costs, status


@dataclasses.dataclass
class Run:
    database: Path
    start_seconds: list
    costs: list
    status: dict
    load_seconds: float
    measured_seconds: float  # of those, after the warm-up


def beside_peers(script, folder, peers, seconds, defaults=True, warm_up=0):
    """All start anew. fprofd keeps the database, and whatever else an earlier run has left in FOLDER.

    Each peer takes the load's cgroup, and gives a context that yields its own cgroup and the seconds of its start.
    """
    folder.mkdir(exist_ok=True)
    database = folder / "fprof.db"
    loads.prepare(folder)
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        enter(usage.bpf_statistics())
        load, profilers, start = enter(harness.Cgroup()), [enter(harness.Cgroup())], time.monotonic()
        enter(harness.Daemon(load, database, home=profilers[0], defaults=defaults))
        start_seconds = [time.monotonic() - start]
        for peer in peers:
            agent, taken = enter(peer(load))
            profilers.append(agent)
            start_seconds.append(taken)
        # It is held until the first readings are in, which take a while.
        process = load.start(
            "sh", "-ec", f"read -r _; {script}", cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
        )

        def begin():
            process.stdin.write(b"\n")
            process.stdin.close()

        if warm_up:
            watch(profilers, load, warm_up, database, begin)
        unmeasured = load.cpu_seconds()
        costs, status = watch(profilers, load, seconds, database, None if warm_up else begin)
        assert process.poll() is None, "the load stopped early"
        load.kill()
        return Run(database, start_seconds, costs, status, load.cpu_seconds(), load.cpu_seconds() - unmeasured)


def otel_if_given(options, folder, hz=HZ):
    return [lambda load: otel.running(options.otel, load, folder, hz)] if options.otel else []


def side_by_side(script, folder, options, seconds, peer_hz=HZ, **settings):
    return beside_peers(script, folder, otel_if_given(options, folder, peer_hz), seconds, **settings)


def compare(label, figures, at_most=None):
    """Ours, and then the peer's if it ran. Returns the ratio."""
    if len(figures) == 1:
        return report.row(label, *figures)
    report.row(label, *figures, figures[0] / figures[1], at_most=at_most)
    return figures[0] / figures[1]


def report_cpu(label, run, at_most):
    ratio = compare(label, [cost.cpu_us for cost in run.costs], at_most)
    compare("    of that, in BPF programs", [cost.bpf_us for cost in run.costs])
    return ratio


def report_memory(run):
    compare("    mean MB", [cost.memory_mb for cost in run.costs], 0.333)
    compare("    highest MB", [cost.peak_mb for cost in run.costs], 0.5)


def report_store(run):
    samples = harness.view("ps", run.database)["total"]
    report.heading(f"What the mixed load stored: {samples} samples of CPU time")
    report.row("samples, % of the load's CPU time", 100 * samples / (run.load_seconds * HZ), at_least=97)
    report.row("fine blocks, bytes a sample", run.status["fine_bytes"] / run.status["samples"], at_most=16)
    report.row("names and locations, bytes a sample", run.status["name_bytes"] / run.status["samples"])


def forever(command):
    return f"while :; do {shlex.join(map(str, command))}; done"


def javac_forever(folder):
    (folder / "sources").mkdir()
    return forever(runtimes.javac_program(runtimes.JDKS[0], folder / "sources", 150))


def container_churn():
    """Each container has an overlay of its own, so the kernel gives its files new identities.

    They share a PID namespace, as the peer samples only its own.
    """
    inside = (
        "mount -t tmpfs tmpfs layer; mkdir layer/upper layer/work layer/root;"
        " mount -t overlay overlay -o lowerdir=/,upperdir=layer/upper,workdir=layer/work layer/root;"
        " mount --bind /dev layer/root/dev;"
        f" chroot layer/root sh -c 'sqlite3 :memory:; perl -e \"1 for 1..3e6\"' <{loads.HERE}/index_and_join.sql"
    )
    return f"mkdir -p layer; {forever(['unshare', '--mount', 'sh', '-ec', inside])}"


def web_stack():
    nginx = programs.LOADS["nginx"]
    return f"rm -f nginx.pid redis.sock; {nginx.setup}; ({nginx.script}) & ({loads.REDIS}) & {loads.PYTHON}"


def list_loads(folder):
    """Each load's script, and its seconds."""
    scripts = {name: script for name, script in loads.SINGLE.items() if name != "recursion-1000"}
    scripts["redis"] = f"rm -f redis.sock; {loads.REDIS}"
    scripts["javac"] = javac_forever(folder)
    scripts["web-stack"], scripts["containers"] = web_stack(), container_churn()
    scripts["java-threads"] = f"{runtimes.JDKS[0]}/bin/java {Path(__file__).with_name('ManyThreads.java')}"
    return {name: (script, 30) for name, script in scripts.items()} | {"mixed": (loads.MIXED, 60)}


def race(title, chosen, folder, options, target_of, mean_target=None, **settings):
    report.heading(f"{title}, us a sample at {HZ} Hz", "OTel")
    runs, ratios = {}, []
    for name, (script, seconds) in chosen.items():
        runs[name] = side_by_side(script, folder / name, options, seconds * options.scale, **settings)
        ratios.append(report_cpu(name, runs[name], target_of(name)))
        report_memory(runs[name])
    if options.otel:
        report.row("geometric mean of the ratios", statistics.geometric_mean(ratios), at_most=mean_target)
    return runs


@contextlib.contextmanager
def fprofd_without_waits(load, database):
    with harness.Cgroup() as home, harness.Daemon(load, database, "--kind", "cpu,resident", home=home):
        yield home, 0


def report_waits(chosen, folder, options):
    """A second fprofd samples the same load with no waits, so the difference between the two is their cost."""
    report.heading("The first run ever on loads that mostly switch threads, us a sample", "OTel")
    for name, (script, seconds) in chosen.items():
        own = folder / f"{name}-waits"
        peers = [lambda load, own=own: fprofd_without_waits(load, own / PLAIN_DATABASE), *otel_if_given(options, own)]
        whole, plain, *peer = (cost.cpu_us for cost in beside_peers(script, own, peers, seconds * options.scale).costs)
        compare(f"{name}, without waits", [plain, *peer], 0.5)
        report.row("    waits, % of the load", 100 * (whole - plain) * HZ / 1e6, at_most=1)


def report_interrupts(run, peer_hz):
    tick = timers.interrupt_us()
    report.heading(f"The mixed load with the timers' interrupts of {tick:.0f} us, and OTel at {peer_hz} Hz", "OTel")
    compare(
        "us for each second of the load",
        [HZ * cost.cpu_us + hz * tick for cost, hz in zip(run.costs, (HZ, peer_hz))],
        1,
    )


def measure(folder, options):
    if not options.otel:
        print("The CPU and memory targets are ratios, so they need --otel.")
    chosen = {name: load for name, load in list_loads(folder).items() if name in (options.load or [name])}
    targets = dict.fromkeys(SWITCHING_LOADS) | {"mixed": 0.25}
    first = race("The first run ever", chosen, folder, options, lambda name: targets.get(name, 0.5))
    report_waits({name: chosen[name] for name in SWITCHING_LOADS if name in chosen}, folder, options)
    if "mixed" in first:
        report_store(first["mixed"])
        report_interrupts(first["mixed"], HZ)
    race("After a restart", chosen, folder, options, lambda _: None, 0.167)
    halved = {name: (script, seconds / 2) for name, (script, seconds) in chosen.items()}
    race(
        "CPU time alone, after a warm-up",
        halved,
        folder,
        options,
        lambda _: None,
        0.125,
        defaults=False,
        warm_up=10 * options.scale,
    )
    if options.load:
        return
    idle = side_by_side("sleep 9999", folder / "idle", options, 15 * options.scale)
    report.heading("Idleness and starting", "OTel")
    compare("idle, % of a core", [cost.core_percent for cost in idle.costs], 0.1)
    compare("from start to sampling, s", idle.start_seconds, 0.5)
    if options.otel:
        slower = side_by_side(loads.MIXED, folder / "default", options, 60 * options.scale, peer_hz=PEER_DEFAULT_HZ)
        report_interrupts(slower, PEER_DEFAULT_HZ)
