"""The interpreters and JDKs to try: Debian's, and those in FPROF_PYTHONS and FPROF_JDKS, separated by spaces."""

import collections
import contextlib
import math
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import harness
import loads

FOLDER = harness.WORKLOADS / "runtimes"
PYTHONS = ["/usr/bin/python3", *os.environ.get("FPROF_PYTHONS", "").split()]
JDKS = ["/usr/lib/jvm/default-java", *os.environ.get("FPROF_JDKS", "").split()]
NODES = ["node", *os.environ.get("FPROF_NODES", "").split()]
PY_SPY = os.environ.get("FPROF_PY_SPY") or shutil.which("py-spy")


def jdk_version(jdk):
    return int(re.search(r'version "(?:1\.)?(\d+)', harness.run(Path(jdk, "bin/java"), "-version").stderr)[1])


def marked_lines(source, mark):
    """The numbers of the lines that end in the comment MARK."""
    lines = enumerate((FOLDER / source).read_text().splitlines(), 1)
    return [number for number, line in lines if line.endswith((f"# {mark}", f"// {mark}"))]


def assert_share(part, whole, expected, slack=0.02):
    """Within four standard errors, and SLACK for the workload's own imprecision."""
    assert whole > 100
    assert abs(part / whole - expected) <= 4 * math.sqrt(expected * (1 - expected) / whole) + slack, (part, whole)


def assert_agreement(ours, theirs, lines):
    """Of two profilers' samples by line, on how LINES share them. It prints the shares, which `pytest -rP` shows."""
    our_total, their_total = (sum(samples[line] for line in lines) for samples in (ours, theirs))
    assert min(our_total, their_total) > 100
    for line in lines:
        our_share, their_share = ours[line] / our_total, theirs[line] / their_total
        print(f"line {line}: {our_share:.1%} of {our_total} samples, and {their_share:.1%} of the peer's {their_total}")
        assert_share(theirs[line], their_total, our_share)


def script_stacks(database, kind):
    """Without the waits for a CPU, which on a busy machine outlast a script's nap."""
    asleep = ("--label", "cause!=preempted") if kind == "offcpu" else ()
    return harness.folded(database, "--kind", kind, "--no-native", *asleep)


def has_run(frames, *names):
    """Whether NAMES follow one another in a stack."""
    return any(frames[at:][: len(names)] == names for at in range(len(frames)))


def totals(database, *options):
    return collections.Counter({row["name"]: row["total"] for row in harness.view("flat", database, *options)["rows"]})


def changed_copy(program, folder, symbol, offset, change):
    """A copy of PROGRAM, with CHANGE added to the word at OFFSET in SYMBOL."""
    copy = Path(shutil.copy(program, folder))
    address = int(re.search(rf"(\w+) \w {symbol}\n", harness.run("nm", "-D", copy).stdout)[1], 16) + offset
    segments = re.findall(r"LOAD +(\w+) (\w+)", harness.run("readelf", "-lW", copy).stdout)
    place = next(address - int(start, 16) + int(at, 16) for at, start in segments[::-1] if int(start, 16) <= address)
    with copy.open("r+b") as file:
        word = int.from_bytes(os.pread(file.fileno(), 8, place), "little")
        os.pwrite(file.fileno(), (word + change).to_bytes(8, "little"), place)
    return copy


@contextlib.contextmanager
def stopped_daemon(cgroup, database):
    with harness.Daemon(cgroup, database, "--frequency", 499) as daemon:
        daemon.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            daemon.process.send_signal(signal.SIGCONT)


def named_share(database):
    """Of the frames that are not native."""
    stacks = harness.folded(database, "--no-native")
    frames = [(frame, samples) for stack, samples in stacks for frame in stack if frame != "[incomplete]"]
    return 1 - sum(samples for frame, samples in frames if frame in ("[unknown]", "[jit]")) / sum(n for _, n in frames)


def whole_share(database):
    roots = loads.user_roots(harness.folded(database))
    return 1 - (roots["[incomplete]"] + roots["[truncated]"]) / roots.total()


def python_program(python=sys.executable):
    """A real one: flake8 on some of the standard library."""
    library = Path(harness.run(python, "-c", "import os; print(os.__file__)").stdout.strip()).parent
    return [python, "-m", "flake8", "--exit-zero", "-j1", "--isolated", library / "asyncio", library / "email"]


def javac_program(jdk, folder, classes):
    """javac on sources that are heavy with lambdas and generics."""
    method = """static Map<String, List<Integer>> m{0}(List<String> in) {{
        return in.stream().filter(x -> x.length() > {0})
            .collect(Collectors.groupingBy(x -> x + "{0}", Collectors.mapping(String::length, Collectors.toList())));
    }}\n"""
    sources = [folder / f"C{number}.java" for number in range(classes)]
    for source in sources:
        methods = "".join(method.format(number) for number in range(10))
        source.write_text(f"import java.util.*;\nimport java.util.stream.*;\nclass {source.stem} {{\n{methods}}}\n")
    return [Path(jdk, "bin/javac"), "-d", folder, *sources]
