"""The HotSpot JVM's frames. tests/system/runtimes.py says how to try more JDKs."""

import collections
import ctypes
import functools
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import faults
import runtimes
from harness import count, folded, fprofctl, record, run, view
from runtimes import assert_share, has_run
from test_cli_annotate import shows_text
from test_web import Server

KNOWN = "shop.mill.Known"


def at(method, mark):
    return f"{KNOWN}.{method} at Known.java:{runtimes.marked_lines('Known.java', mark)[0]}"


@pytest.fixture(scope="module")
def classes(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    run(Path(runtimes.JDKS[0], "bin/javac"), "--release", 8, "-d", folder, runtimes.FOLDER / "Known.java")
    return folder


@pytest.fixture(params=runtimes.JDKS)
def jdk(request):
    return request.param


@pytest.fixture
def java(jdk, classes):
    return lambda *arguments, flags=(): [Path(jdk, "bin/java"), *flags, "-cp", classes, KNOWN, *arguments]


def totals(database, *options):
    return collections.Counter({row["name"]: row["total"] for row in view("flat", database, *options)["rows"]})


EAGER = ["-XX:-TieredCompilation", "-XX:CompileThreshold=100", "-Xbatch"]
SLOW = functools.partial(pytest.param, marks=pytest.mark.long)


@pytest.mark.parametrize(
    "flags", ["", SLOW("-Xint"), SLOW("-XX:TieredStopAtLevel=1"), SLOW("-XX:+PreserveFramePointer")]
)
def test_shares_and_lines(jdk, java, database, flags):
    record(database, *java("shares", 15, flags=flags.split()))
    by_function, by_line = totals(database), totals(database, "--by", "line")
    grind, sift = by_function[f"{KNOWN}.grind"], by_function[f"{KNOWN}.sift"]
    assert_share(grind, grind + sift, 2 / 3, slack=0.05)
    assert by_line[at("grind", "grind-long")] + by_line[at("grind", "grind-short")] >= grind - 2
    assert_share(by_line[at("grind", "grind-long")], grind, 3 / 4, slack=0.05)
    assert by_line[at("spin", "spin")] >= by_function[f"{KNOWN}.stir"] > 0.75 * (grind + sift)
    # The loop's last instructions count for another line, with the first compiler and before JDK 17.
    is_exact = "Level=1" not in flags and runtimes.jdk_version(jdk) >= 17
    assert by_line[at("stir", "stir")] > (0.9 if is_exact else 0.4) * by_function[f"{KNOWN}.stir"]
    assert totals(database, "--by", "instance")[f"{KNOWN}.grind(String[], int)"] == grind
    assert totals(database, "--by", "namespace", "--no-native")["shop.mill"] >= grind + sift
    assert totals(database, "--by", "file")["shop/mill/Known.java"] >= grind + sift


def test_inlined_methods(java, database):
    record(database, *java("shares", 15, flags=[f"-XX:CompileCommand=inline,{KNOWN}::stir", *EAGER]))
    stir = f"{KNOWN}.stir"
    assert f"{at('stir', 'stir')} [inlined]" in fprofctl("stacks", "-i", database).stdout
    assert totals(database, "--no-inline")[stir] < 0.5 * totals(database)[stir]


def test_inlining_that_is_too_deep_to_keep_is_marked(jdk, database, tmp_path):
    depth = 80
    steps = "".join(f"static long step{n}(long x) {{ return step{n + 1}(x) + 1; }}" for n in range(depth))
    (tmp_path / "Deep.java").write_text(
        f"class Deep {{ {steps} static long step{depth}(long x) {{ while (++x % 2000 != 0); return x; }}"
        " public static void main(String[] words) { for (long end = System.nanoTime() + 1500000000;"
        " System.nanoTime() < end;) step0(1); } }"
    )
    run(Path(runtimes.JDKS[0], "bin/javac"), "--release", 8, tmp_path / "Deep.java")
    only = ["-XX:CompileCommand=compileonly,Deep::*", f"-XX:CompileCommand=dontinline,Deep::step{depth}"]
    record(database, Path(jdk, "bin/java"), *EAGER, *only, "-XX:MaxInlineLevel=100", "-cp", tmp_path, "Deep")
    stacks = [stack for stack in folded(database) if f"Deep.step{depth}" in stack[0]]
    assert count(stacks, lambda frames: "[gap]" in frames) > 100
    for frames, _ in stacks:
        assert "[gap]" in frames or has_run(frames, *(f"Deep.step{n}" for n in range(depth)))


def test_code_with_no_record_of_its_line_gets_none(java, database):
    record(database, *java("straight", flags=[f"-XX:CompileCommand=dontinline,{KNOWN}::straight"]))
    whole = totals(database)[f"{KNOWN}.straight"]
    assert whole > 100
    assert totals(database, "--by", "line")[at("straight", "straight-first")] < 0.4 * whole


def test_names_read_as_they_are_written(java, database):
    record(database, *java("names"))
    work = f"{KNOWN}$Wide.work\U00020bb7"
    assert totals(database, "--by", "instance")[f"{work}(Known$Wide)"] > 100
    assert count(folded(database), lambda frames: has_run(frames, work, f"{KNOWN}$Wide$$Lambda.run")) > 100


def page_out(pid, file):
    """Has the kernel take back a process's pages of a file, as it does when memory is short. Gives the KB left."""
    process_madvise, pageout = 440, 21
    pattern = rf"^(\w+)-(\w+) .* {re.escape(str(file))}\n(?:.*\n)*?Rss: +(\d+) kB\n(?:.*\n)*?Anonymous: +(\d+)"
    smaps = Path(f"/proc/{pid}/smaps")
    handle = os.pidfd_open(pid)
    for start, end, _, _ in re.findall(pattern, smaps.read_text(), re.M):
        area = (ctypes.c_ulong * 2)(int(start, 16), int(end, 16) - int(start, 16))
        assert ctypes.CDLL(None).syscall(process_madvise, handle, area, 1, pageout, 0) > 0
    os.close(handle)
    return sum(int(resident) - int(own) for _, _, resident, own in re.findall(pattern, smaps.read_text(), re.M))


@pytest.mark.long
def test_names_on_absent_pages_of_the_class_archive(jdk, java, cgroup, daemon, tmp_path):
    archive = tmp_path / "classes.jsa"
    sharing = ["-XX:+UnlockDiagnosticVMOptions", f"-XX:SharedArchiveFile={archive}"]
    run(Path(jdk, "bin/java"), *sharing, "-Xshare:dump")
    run("sync", archive)
    command = java("fill", flags=[*sharing, "-Xshare:on", "-Xint"])
    process = cgroup.start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    assert totals(daemon.database)[f"{KNOWN}.spin"]
    if page_out(process.pid, archive) > 1000:
        pytest.skip("the kernel keeps the pages of this filesystem")
    process.stdin.close()
    process.stdout.readline()
    stacks = [stack for stack in folded(daemon.database, "--no-native") if f"{KNOWN}.fillMap" in stack[0]]
    callees = {name for frames, _ in stacks for name in frames[frames.index(f"{KNOWN}.fillMap") :][1:]}
    assert "java.util.concurrent.ConcurrentHashMap.putVal" in callees
    assert [name for name in callees if not re.fullmatch(r"(java|jdk|sun)\.[\w.$]+\.[\w<>$]+", name)] == []


def approximations(database):
    """Where the views say that the attribution is approximate."""
    with Server("-i", database) as server:
        said = {"page": str(server.ask("flame")["heading"])}
    said["json"] = view("flat", database).get("approximate", "")
    for verb in ["flat"], ["tree"], ["annotate", f"{KNOWN}.repeatHeavy"]:
        said[verb[0]] = fprofctl(*verb, "-i", database).stdout.splitlines()[0]
    return {where for where, text in said.items() if "approximate without -XX:+DebugNonSafepoints" in text}


def test_views_say_when_inlining_is_approximate(java, database):
    record(database, *java("heavy"), options=("--kind", "cpu", "--kind", "offcpu"))
    assert approximations(database) == {"page", "json", "flat", "tree", "annotate"}
    assert "approximate" not in view("flat", database, "--kind", "offcpu")


@pytest.mark.long
@pytest.mark.parametrize("flags", ["-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints", "-Xint"])
def test_exact_inlining_is_not_called_approximate(java, database, flags):
    record(database, *java("heavy", flags=flags.split()))
    assert approximations(database) == set()
    assert totals(database)[f"{KNOWN}.heavy"] > 0.5 * totals(database)[f"{KNOWN}.repeatHeavy"] > 50


def altered_jdk(folder, one, other):
    """Debian's JDK, with two texts of one length swapped in its libjvm.so."""
    run("cp", "-rs", Path(runtimes.JDKS[0]).resolve(), folder)
    for name in "bin/java", "lib/libjli.so", "lib/server/libjvm.so":
        (folder / name).unlink()
        shutil.copy(Path(runtimes.JDKS[0], name), folder / name)
    library = folder / "lib/server/libjvm.so"
    library.write_bytes(other.join(part.replace(other, one) for part in library.read_bytes().split(one)))
    return folder


@pytest.mark.long
@pytest.mark.parametrize(
    "one, other, cause",
    [
        (b"_code_size", b"_max_stack", "the constructor of java.lang.Object reads wrongly"),
        (b"_code_begin", b"_frame_size", "its interpreter is not where its tables say"),
        (b"_scopes_pcs_offset", b"_scopes_new_offset", "its tables lack nmethod::_scopes_pcs_offset"),
    ],
)
def test_layout_that_is_not_recognised_is_reported(classes, database, tmp_path, one, other, cause):
    jdk = altered_jdk(tmp_path / "jdk", one + b"\0", other + b"\0")
    done = fprofctl("record", "-o", database, "--", jdk / "bin/java", "-cp", classes, KNOWN, "shares", 8)
    assert done.stderr.count(f"is not recognised, so it has no Java frames: {cause}") == 1
    assert not [name for name in totals(database) if KNOWN in name]
    assert "use HotSpot 8 to 25" in fprofctl("doctor", "-i", database, check=False).stdout


@pytest.mark.long
def test_inlining_that_is_not_recognised_is_reported(classes, database, tmp_path):
    jdk = altered_jdk(tmp_path / "jdk", b"_metadata_offset\0", b"_osr_entry_point\0")
    done = fprofctl("record", "-o", database, "--", jdk / "bin/java", "-cp", classes, KNOWN, "shares", 8)
    assert done.stderr.count("tables of inlined methods are not recognised") == 1
    assert count(folded(database), lambda frames: has_run(frames, f"{KNOWN}.stir", "[unrecognised inlining]"))
    assert "use HotSpot 8 to 25" in fprofctl("doctor", "-i", database, check=False).stdout


TRUE_CALLS = {(f"{KNOWN}.call{'Odd' if n % 2 else 'Even'}", f"{KNOWN}$Made{n}.run") for n in range(10, 40)}


def calls_of_unloaded_code(database):
    stacks = folded(database, "--no-native")
    return {frames[2:4] for frames, _ in stacks if len(frames) > 3 and "Made" in frames[3] and "run" in frames[3]}


@pytest.mark.parametrize("flags", [[], SLOW(EAGER)])
def test_unloaded_code_keeps_its_name(java, classes, database, flags):
    churn = java("churn", classes / "shop/mill/Known$Made00.class", 0, flags=flags)
    record(database, *churn, options=("--repeat", 2))
    assert calls_of_unloaded_code(database) == TRUE_CALLS


def test_late_samples_get_no_name_of_later_code(java, classes, cgroup, daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        churn = java("churn", classes / "shop/mill/Known$Made00.class", 60000)
        cgroup.start(*churn, stdout=subprocess.PIPE).stdout.readline()
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    assert totals(daemon.database)["[unknown]"] > 10
    assert calls_of_unloaded_code(daemon.database) <= TRUE_CALLS
    assert not faults.helpers_named(daemon, "fprof-jit")


def test_waits(java, cgroup, database):
    record(database, *java("nap", 300), options=("--kind", "offcpu", "--repeat", 2))
    stacks = folded(database, "--kind", "offcpu")
    assert 280e3 < count(stacks, lambda frames: has_run(frames, f"{KNOWN}.main", f"{KNOWN}.nap")) < 900e3
    process = cgroup.start(*java("nap", 60000), stdout=subprocess.PIPE)
    process.stdout.readline()
    run("sleep", 0.05)
    assert at("nap", "nap") in fprofctl("threads", "--pid", process.pid).stdout


@pytest.mark.long
def test_javac_is_whole_and_named(root, jdk, database, tmp_path):
    record(database, *runtimes.javac_program(jdk, tmp_path, 50))
    stacks = folded(database, "--no-native")
    in_javac = [(frames, samples) for frames, samples in stacks if "com.sun.tools.javac.comp.Attr.attribTree" in frames]
    assert count(in_javac, lambda frames: frames[0] == "com.sun.tools.javac.Main.main") > 0.99 * count(in_javac) > 500
    assert runtimes.whole_share(database) >= 0.99
    assert runtimes.named_share(database) >= 0.99


@pytest.mark.long
def test_source_that_was_edited_since_is_left_out(java, database, tmp_path):
    source = shutil.copy(runtimes.FOLDER / "Known.java", tmp_path)
    record(database, *java("shares", 15))
    assert shows_text(database, f"{KNOWN}.main", "--source-dir", tmp_path)
    os.utime(source)
    assert not shows_text(database, f"{KNOWN}.main", "--source-dir", tmp_path)
