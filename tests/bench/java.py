"""Real Java programs from a cold start: how many stacks are whole, and whether methods get async-profiler's shares.

--jars names a folder with these and their dependencies, each of which runs on JDK 8: h2 2.2, jetty-server 9.4,
lucene-core 8, groovy 3, rhino 1.7, clojure 1.11, Saxon-HE 10, scala-compiler 2.13 and ant 1.10. Maven is Debian's.
The JDKs and the collectors take turns among the programs.
"""

import collections
import itertools
import math
import re
from pathlib import Path

import harness
import loads
import report
import runtimes

PROGRAMS = "h2 jetty lucene groovy rhino clojure saxon scalac ant maven".split()
COLLECTORS = ["G1", "Z", "Parallel"]
FIRST_WITH_ZGC = 15
CPU_SECONDS = 5
SMALLEST_SHARE = 0.01
# The peer's timers belong to threads and ours to CPUs, so they see different amounts of a switch between threads.
SWITCH = "finish_task_switch"
PEERS_GAP = "[unknown_Java]"


class Runs:
    def __init__(self, folder, options):
        self.folder, self.seconds, self.numbers = folder, CPU_SECONDS * options.scale, itertools.count()
        self.classes = f"{folder}:{options.jars.resolve()}/*:/usr/share/maven/lib/*:/usr/share/maven/boot/*"
        javac = Path(min(options.jdk, key=runtimes.jdk_version), "bin/javac")
        harness.run(javac, "-proc:none", "-cp", self.classes, "-d", folder, Path(__file__).with_name("JavaLoads.java"))

    def profile(self, program, jdk, collector, *flags):
        """Returns a label for the run, and its database."""
        version = runtimes.jdk_version(jdk)
        collector = "G1" if collector == "Z" and version < FIRST_WITH_ZGC else collector
        place = self.folder / str(next(self.numbers))
        place.mkdir()
        java = [Path(jdk, "bin/java"), "-Xmx512m", f"-XX:+Use{collector}GC", *flags, "-cp", self.classes]
        harness.record(place / "java.db", *java, "JavaLoads", program, self.seconds, cwd=place, timeout=600)
        return f"{program}, JDK {version}, {collector}", place / "java.db"


def plain_name(method):
    """Without what tells one hidden class from another, which the two profilers spell differently."""
    return re.sub(r"(\$\$Lambda|LambdaForm\$[A-Z]+).*\.", r"\1.", method)


def our_methods(database):
    """Less the peer's own work, which it does not see."""
    counts = collections.Counter()
    for frames, samples in harness.folded(
        database, "--no-native", "--ignore", f"PerfEvents::.*|Profiler::.*|{SWITCH}.*"
    ):
        counts[tuple(plain_name(frame) for frame in frames if frame != "[incomplete]")] += samples
    return counts


def peer_methods(path):
    """Also how many samples have Java frames, but have lost their callers."""
    counts, broken = collections.Counter(), 0
    for frames, samples in harness.parse_folded(path.read_text()):
        methods = [found[1] for frame in frames if (found := re.fullmatch(r"(.*\..*)_\[[ji01]\]", frame))]
        if methods and not any(frame.startswith(SWITCH) for frame in frames):
            counts[tuple(plain_name(method.replace("/", ".")) for method in methods)] += samples
            broken += samples if frames[0] == PEERS_GAP else 0
    return counts, broken


def shares(stacks):
    """Each method's own and total share of the samples that have a Java frame, and the number of those."""
    counts, total = collections.Counter(), sum(samples for methods, samples in stacks.items() if methods)
    for methods, samples in stacks.items():
        for key in {("total", method) for method in methods} | {("self", method) for method in methods[-1:]}:
            counts[key] += samples / total
    return counts, total


def differences(ours, our_total, theirs, their_total, broken):
    """For each share that is large enough, how many standard errors the two lie apart. The largest comes first.

    Any of the peer's BROKEN samples may belong to a method's total, so that is a range.
    """
    errors = {}
    for key in ours.keys() | theirs.keys():
        pooled = (ours[key] * our_total + theirs[key] * their_total) / (our_total + their_total)
        if SMALLEST_SHARE <= pooled <= 1 - SMALLEST_SHARE:
            error = math.sqrt(pooled * (1 - pooled) * (1 / our_total + 1 / their_total))
            most = theirs[key] + (broken / their_total if key[0] == "total" else 0)
            errors[key] = max(theirs[key] - ours[key], ours[key] - most, 0) / error
    return sorted(errors.items(), key=lambda item: -item[1])


def measure_wholeness(runs, settings):
    report.heading("Whole stacks at 999 Hz, % of the samples that have a user stack")
    for program, setting in zip(PROGRAMS, settings):
        label, database = runs.profile(program, *setting)
        stacks = harness.folded(database)
        samples = loads.user_roots(stacks).total()
        report.row(f"{label} ({samples} samples)", 100 * runtimes.whole_share(database), at_least=99.5)
        ends = collections.Counter()
        for frames, count in stacks:
            ends[frames[1:3]] += count if frames[0] in ("[incomplete]", "[truncated]") else 0
        for frames, count in ends.most_common(3):
            if count > samples / 2000:
                print(f"    {count} break off at {';'.join(frames)}")


def measure_agreement(runs, settings, library):
    """Both sample one process at once, since the JIT compiles each run differently."""
    report.heading("The largest difference from async-profiler in a method's share, in standard errors")
    for program, setting in zip(PROGRAMS, settings):
        agent = f"-agentpath:{library.resolve()}=start,event=cpu,interval=1100us,ann,collapsed,file=peer.txt"
        label, database = runs.profile(program, *setting, agent)
        ours, our_total = shares(our_methods(database))
        peer_stacks, broken = peer_methods(database.with_name("peer.txt"))
        theirs, their_total = shares(peer_stacks)
        found = differences(ours, our_total, theirs, their_total, broken)
        report.row(f"{label} ({len(found)} shares)", found[0][1], at_most=4)
        print(f"    {our_total} samples in Java, and the peer has {their_total}, of which {broken} lack their callers")
        for key, errors in found[:3]:
            if errors > 4:
                print(f"    {' of '.join(key)}: {ours[key]:.1%}, and the peer has {theirs[key]:.1%}")


def measure(folder, options):
    if not options.jars:
        print("\nThe topic java is skipped: it needs --jars.")
        return
    options.jdk = options.jdk or runtimes.JDKS
    runs = Runs(folder, options)
    settings = zip(itertools.cycle(options.jdk), itertools.cycle(COLLECTORS))
    measure_wholeness(runs, settings)
    if options.async_profiler:
        measure_agreement(runs, settings, options.async_profiler)
