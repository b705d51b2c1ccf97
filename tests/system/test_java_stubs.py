"""Java code that leaves its fixed frame: intrinsics, stubs and barriers. The workload knows its own stack."""

import platform
from collections import Counter
from pathlib import Path

import pytest

import runtimes
from harness import Daemon, count, folded, record, run, wait_until

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="these are the stubs of x86-64")
WORKS = [
    f"Stubs${name}" for name in "Strings Copies Digests Checksums Ciphers Numbers Barriers Exceptions Calls".split()
]
FLAGS = [
    "-Xmx200m",
    "-XX:CompileThresholdScaling=0.05",
    "-XX:+IgnoreUnrecognizedVMOptions",
    "-XX:+UnlockExperimentalVMOptions",
    "-XX:CompileCommand=quiet",
    "-XX:CompileCommand=exclude,Stubs*::interpreted",
    "-XX:CompileCommand=dontinline,Stubs*::*",
]


def stubs_command(jdk, folder, works, milliseconds, flags):
    java = [Path(jdk, "bin/java"), *FLAGS, *flags]
    if run(java[0], "-XX:+UnlockExperimentalVMOptions", *flags, "-version", check=False).returncode:
        pytest.skip(f"this JDK does not take {' '.join(flags)}")
    sources = ["Stubs.java", *(["Upcalls.java"] if "Upcalls" in works else [])]
    run(Path(jdk, "bin/javac"), "-d", folder, *(runtimes.FOLDER / source for source in sources))
    return [*java, "-cp", folder, "Stubs", milliseconds, *works]


def profile(jdk, database, works, milliseconds, flags=()):
    # At this rate, samples would flood a sanitized fprofd on a busy machine while it reads libjvm.
    flags = [*flags, "-Dpause=2000"]
    record(database, *stubs_command(jdk, database.parent, works, milliseconds, flags), hz=2999)
    return stacks_of_work(folded(database), works)


def stacks_of_work(stacks, works):
    """The stacks of the thread that runs WORKS, from the outermost Java frame or from where they break off."""
    return [
        (
            frames[frames.index("Stubs.main") :] if "Stubs.main" in frames and frames[0] != "[incomplete]" else frames,
            samples,
        )
        for frames, samples in stacks
        if frames[0] == "[incomplete]" or "Stubs.descend" in frames or any(f"{work}.run" in frames for work in works)
    ]


def is_true(frames, works):
    """Whether a whole stack is one that the workload can have."""
    depth = frames.count("Stubs.descend")
    runs = [(place, frame) for place, frame in enumerate(frames) if frame in [f"{work}.run" for work in works]]
    return (
        frames[: depth + 1] == ("Stubs.main", *["Stubs.descend"] * depth)
        and 0 < depth <= len(works)
        and runs in ([], [(depth + 1, f"{works[depth - 1]}.run")])
        and all(len(runs) == 1 for frame in frames if frame.startswith("Stubs$"))
        and frames.count("Stubs$Exceptions.fail") <= 5
        and ("Stubs$Calls.compiled" not in frames or "Stubs$Calls.interpreted" in frames)
    )


def assert_whole_and_true(stacks, works):
    broken = [(frames, samples) for frames, samples in stacks if frames[0] == "[incomplete]"]
    wrong = [";".join(frames) for frames, _ in stacks if frames[0] != "[incomplete]" and not is_true(frames, works)]
    assert not wrong, "\n".join(wrong)
    assert count(stacks) > 300
    assert count(broken) <= 0.01 * count(stacks) + 5, sorted(broken, key=lambda stack: -stack[1])[:5]


@pytest.mark.parametrize("jdk", runtimes.JDKS)
def test_string_intrinsics_and_hashes(cgroup, jdk, database):
    """It counts from when fprofd has read the JVM, however late. Only the second compiler calls these stubs."""
    works = ["Stubs$Strings", "Stubs$Digests"]
    command = stubs_command(jdk, database.parent, works, 60_000, ["-XX:-TieredCompilation", "-Xbatch"])

    def work_since(earlier):
        return stacks_of_work((Counter(dict(folded(database))) - Counter(dict(earlier))).items(), works)

    with Daemon(cgroup, database, "-F", 2999):
        cgroup.start(*command)
        wait_until(lambda: count(folded(database), lambda frames: "Stubs$Digests.run" in frames), "Java frames", 120)
        start = folded(database)
        wait_until(lambda: count(work_since(start)) > 900, "samples", 120)
    assert_whole_and_true(work_since(start), works)


@pytest.mark.long
@pytest.mark.parametrize("jdk", runtimes.JDKS)
@pytest.mark.parametrize(
    "flags",
    [
        "-XX:+UseG1GC",
        "-XX:+UseZGC",
        "-XX:+UseShenandoahGC",
        "-XX:+UseParallelGC -XX:UseAVX=2",
        "-XX:+UseSerialGC -XX:UseAVX=0 -XX:+PreserveFramePointer",
        "-XX:+UseG1GC -XX:TieredStopAtLevel=1",
        "-XX:+UseZGC -XX:TieredStopAtLevel=1",
    ],
)
def test_every_kind_of_work(root, jdk, flags, database):
    assert_whole_and_true(profile(jdk, database, WORKS, 1500, flags.split()), WORKS)


@pytest.mark.long
@pytest.mark.parametrize("jdk", runtimes.JDKS)
def test_each_stub_has_its_own_name(root, jdk, database):
    works = ["Stubs$Copies", "Stubs$Checksums"]
    stacks = profile(jdk, database, works, 1000)
    for stub, work in ("[checkcast_arraycopy]", works[0]), ("[updateBytesCRC32]", works[1]):
        assert count(stacks, lambda frames: stub in frames and f"{work}.run" in frames) > 5
        assert count(stacks, lambda frames: stub in frames and f"{work}.run" not in frames) == 0
    assert count(stacks, lambda frames: any("StubRoutines" in frame for frame in frames)) < 0.01 * count(stacks)


@pytest.mark.long
@pytest.mark.parametrize("jdk", runtimes.JDKS)
def test_a_table_stub_is_not_taken_for_an_outer_call_of_it(root, jdk, database):
    works = ["Stubs$Tables"]
    stacks = profile(jdk, database, works, 1500)
    in_stub = [(frames, samples) for frames, samples in stacks if "[vtable chunks]" in frames]
    assert count(in_stub, lambda frames: "Stubs$Tables.inner" in frames) > max(20, 0.95 * count(in_stub))


@pytest.mark.long
@pytest.mark.parametrize("jdk", runtimes.JDKS)
def test_upcalls(root, jdk, database):
    if runtimes.jdk_version(jdk) < 22:
        pytest.skip("upcalls came with JDK 22")
    stacks = profile(jdk, database, ["Upcalls"], 1000)
    assert_whole_and_true(stacks, ["Upcalls"])
    assert count(stacks, lambda frames: "Upcalls.compare" in frames and any("qsort" in frame for frame in frames)) > 5
