"""The frames that virtual threads keep on the heap. They need JDK 21 or later, from FPROF_JDKS."""

import re
from pathlib import Path

import pytest

import runtimes
from harness import count, folded, fprofctl, record, run

pytestmark = pytest.mark.long
ENTRY = ("jdk.internal.vm.Continuation.run", "jdk.internal.vm.Continuation.enterSpecial")
COMMON_FLAGS = ["-Xmx64m", "-XX:CompileCommand=dontinline,Parked::serve*"]
# The workload's own frames in each stack that it can have. The innermost may count for a call that is inlined in it.
TRUE_STACK = re.compile(
    r"(orders( serveOrder)?|waits( serveWait)?|searches( descend){0,14}|searches( descend){13} serveSearch)"
    r"( pause| burn)?"
)


def own_frames(frames):
    return " ".join(frame.removeprefix("Parked.") for frame in frames if frame.startswith("Parked."))


@pytest.mark.parametrize(
    "flags, since, least",
    [
        ("-XX:+UseG1GC", 21, 0.99),
        ("-XX:+UseG1GC -Xint", 21, 0.99),
        ("-XX:+UseG1GC -XX:TieredStopAtLevel=1 -XX:-UseCompressedOops", 21, 0.99),
        ("-XX:+UseParallelGC -XX:HeapBaseMinAddress=64g -XX:CompileCommand=dontinline,Parked::*", 21, 0.99),
        ("-XX:+UseSerialGC -XX:-UseCompressedOops -XX:+UseCompactObjectHeaders", 25, 0.99),
        ("-XX:+UseSerialGC", 21, 0.99),
        ("-XX:+UseG1GC -XX:+UseCompactObjectHeaders", 25, 0.99),
        # Between the start of a move and a thread's next use of its chunk, the pointer to that is stale.
        ("-XX:+UseZGC", 21, 0.97),
        ("-XX:+UseZGC -XX:+IgnoreUnrecognizedVMOptions -XX:+ZGenerational -XX:+UseCompactObjectHeaders", 21, 0.97),
    ],
)
@pytest.mark.parametrize("jdk", runtimes.JDKS)
def test_parked_threads_have_their_true_callers(root, jdk, database, tmp_path, flags, since, least):
    if runtimes.jdk_version(jdk) < since:
        pytest.skip(f"it needs JDK {since}")
    run(Path(jdk, "bin/javac"), "-d", tmp_path, runtimes.FOLDER / "Parked.java")
    record(database, Path(jdk, "bin/java"), *COMMON_FLAGS, *flags.split(), "-cp", tmp_path, "Parked", 2000)
    stacks = folded(database, "--no-native")
    burning = [(frames, samples) for frames, samples in stacks if "Parked.burn" in frames]
    assert count(burning, lambda frames: runtimes.has_run(frames, *ENTRY)) >= least * count(burning) > 100
    assert runtimes.whole_share(database) >= least - 0.01
    whole = [frames for frames, _ in stacks if runtimes.has_run(frames, *ENTRY) and own_frames(frames)]
    assert {own_frames(frames) for frames in whole if not TRUE_STACK.fullmatch(own_frames(frames))} == set()
    assert {own_frames(frames).split()[0] for frames in whole} == {"orders", "searches", "waits"}
    line = runtimes.marked_lines("Parked.java", "orders")[0]
    backtraces = fprofctl("stacks", "-i", database, "--focus", "Parked.serveOrder").stdout
    assert f"Parked.orders at Parked.java:{line}" in backtraces
