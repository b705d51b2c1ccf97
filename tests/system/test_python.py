"""CPython's frames. tests/system/runtimes.py says how to try more interpreters."""

import collections
import functools
import json
import os
import platform
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

import runtimes
from harness import (
    ROOT,
    Daemon,
    count,
    folded,
    fprofctl,
    parse_folded,
    record,
    run,
    view,
    wait_until,
    workload,
)
from runtimes import assert_share, changed_copy, has_run, stopped_daemon, totals

KNOWN = runtimes.FOLDER / "known.py"
LOOP = "_PyEval_EvalFrameDefault"
SHORT_SCRIPT = "from time import thread_time as t\ndef hot(end):\n while t() < end: sum(range(999))\nhot(t() + 0.04)"
ONLY_X86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the workload has x86-64 code")
lines = functools.partial(runtimes.marked_lines, "known.py")


@pytest.fixture(scope="module", params=runtimes.PYTHONS)
def python(request, root):
    return request.param


def ask(python, expression):
    return run(python, "-c", f"import sys, sysconfig; print({expression})").stdout.strip()


def qualified(python, name):
    return name if int(ask(python, "sys.version_info.minor")) >= 11 else name.rpartition(".")[2]


@pytest.mark.parametrize("flags", [[], ["-DPy_GIL_DISABLED=1"]], ids=["as built", "no GIL"])
def test_offsets_are_those_of_its_headers(python, tmp_path, flags):
    if flags and int(ask(python, "sys.version_info.minor")) < 13:
        pytest.skip("builds with no GIL are new in 3.13")
    include = ask(python, "sysconfig.get_path('include')")
    run("gcc", "-w", *flags, "-I", include, ROOT / "tests/system/python_offsets.c", "-o", tmp_path / "offsets")
    table = "".join((ROOT / "bpf/runtimes/python_layout.h").read_text().split())
    assert "".join(run(tmp_path / "offsets").stdout.split()).removesuffix(",},") + "}," in table


def test_shares_by_function_and_line(python, database):
    record(database, python, KNOWN, "shares", 12)
    grind, by_function = qualified(python, "Mill.grind"), totals(database)
    assert_share(by_function[grind], by_function[grind] + by_function["sift"], 2 / 3)
    by_line = totals(database, "--by", "line")
    for function, long, short in ((grind, "grind-long", "grind-short"), ("own_lines", "own-long", "own-short")):
        parts = [sum(by_line[f"{function} at known.py:{line}"] for line in lines(mark)) for mark in (long, short)]
        assert sum(parts) >= 0.97 * by_function[function]
        assert_share(parts[0], sum(parts), 3 / 4, slack=0.1)
    row = next(row for row in view("flat", database, "--by", "line")["rows"] if row["name"].startswith("sift at"))
    assert (row["module"], row["file"], [row["line"]]) == ("__main__", str(KNOWN), lines("sift"))


@pytest.mark.long
def test_agrees_with_py_spy(python, database, tmp_path):
    if not runtimes.PY_SPY:
        pytest.skip("py-spy is not installed; name it in FPROF_PY_SPY")
    if ask(python, "sysconfig.get_config_var('Py_GIL_DISABLED')") == "1":
        pytest.skip("py-spy does not read builds that have no GIL")
    spy = [runtimes.PY_SPY, "record", "-r", 250, "-f", "raw", "-o", tmp_path / "spy", "--"]
    record(database, *spy, python, KNOWN, "shares", 50, check=False)
    theirs = collections.Counter()
    for frames, samples in parse_folded((tmp_path / "spy").read_text()):
        theirs.update({line: samples for line in re.findall(r"known\.py:(\d+)\)", " ".join(frames))})
    rows = view("flat", database, "--by", "line")["rows"]
    ours = collections.Counter({str(row["line"]): row["total"] for row in rows if row.get("file") == str(KNOWN)})
    assert len(theirs) > 10
    for line in set(ours) | set(theirs):
        assert abs(ours[line] / max(ours.values()) - theirs[line] / max(theirs.values())) < 0.07, line


def test_threads_with_and_without_the_gil(python, database):
    stacks = folded(record(database, python, KNOWN, "threads"), "--no-native")
    for name in ("with_gil", "without_gil"):
        assert 150 < count(stacks, lambda frames: has_run(frames, qualified(python, "Thread.run"), name)) < 260


def test_frames_are_in_their_true_places(python, database):
    record(database, python, KNOWN, "shapes")
    own, every = folded(database, "--no-native"), folded(database)
    for path in (
        ("<module>", "shapes", "relay", "produce", "spin"),
        ("Handle._run", "accept", "serve", "spin"),
        ("shapes", "compare", "spin"),
        ("shapes", "Größe.__init__", "Größe.計算", "spin"),
        ("shapes", *["descend"] * 101, "spin"),
    ):
        names = {name: qualified(python, name) for name in set(path)}
        assert 80 < count(own, lambda frames: has_run(frames, *map(names.get, path))) < 130, path
    for frames, _ in every:
        if "compare" in frames and "spin" in frames:
            assert frames.index("shapes") < frames.index("ffi_call") < frames.index("compare")
    assert count(own, lambda frames: frames[0] == "[truncated]" and frames[-2:] == ("descend", "spin")) > 80
    assert totals(database, "--by", "namespace")["asyncio.base_events"] > 80


def test_a_cancelled_task_keeps_its_callers(python, database):
    minor = int(ask(python, "sys.version_info.minor"))
    if minor == 9:
        pytest.skip("its frames have no link to the caller of throw()")
    record(database, python, KNOWN, "throws")
    handle = qualified(python, "Handle._run")
    path = (handle, *["pass_on"] * (2 if minor >= 11 else 0), "clean_up", "spin")
    own = folded(database, "--no-native")
    assert count(own, lambda frames: frames[:2] == ("<module>", "throws") and has_run(frames, *path)) > 50


@pytest.mark.long
def test_a_call_that_is_being_entered_adds_no_false_frame(python, cgroup, database):
    with Daemon(cgroup, database, "--frequency", 4999):
        # At this rate, the samples that wait for a table would fill the ring.
        cgroup.run(python, "-S", KNOWN, "brief")
        fprofctl("ps", "-i", database)
        cgroup.run(python, "-S", KNOWN, "calls")
    last = view("sql", database, "SELECT pid FROM samples ORDER BY time DESC LIMIT 1")["rows"][0]["pid"]
    stacks = folded(database, "--pid", last)
    in_map = {frames for frames, _ in stacks if "map_next" in frames and "_find_and_load" not in frames}
    assert len(in_map) > 3
    assert not [frames for frames in in_map if "[unknown]" in frames or "[gap]" in frames]
    assert all("calls" in frames for frames in in_map if "key_of" in frames or "<module>" in frames)


@pytest.mark.long
def test_lines_of_a_long_module(python, database, tmp_path):
    script = tmp_path / "long.py"
    script.write_text(
        "from time import thread_time as t\n" + "x = t() + 0.1\n" * 1800 + "while t() < x: sum(range(999))\n"
    )
    assert totals(record(database, python, "-S", script), "--by", "line")["<module> at long.py:1802"] > 20


def test_freed_code_keeps_its_name(python, database):
    stacks = folded(record(database, python, KNOWN, "churn"), "--no-native")
    calls = {frames[2:4] for frames, _ in stacks if len(frames) > 3 and frames[3].startswith("made_")}
    assert len(calls) > 35
    assert calls <= {("call_odd" if number % 2 else "call_even", f"made_{number}") for number in range(10, 50)}


def test_twins_are_told_apart(python, database):
    rows = view("flat", record(database, python, KNOWN, "twins"), "--by", "line")["rows"]
    found = {(row["file"][:6], row["module"], row["line"]) for row in rows if row["name"].startswith("twin at")}
    for n in range(8):
        assert {(f"/app_{n}", "m", 2), ("<a>", f"m{n}", 2), ("<b>", "m", n + 2)} <= found


def test_subinterpreters(python, database):
    stacks = folded(record(database, python, KNOWN, "nested"), "--no-native")
    assert count(stacks, lambda frames: frames == ("<module>", "nested", "<module>", "inner")) > 20


def test_short_scripts(python, database):
    record(database, python, "-S", KNOWN, "brief", options=("--repeat", 8))
    assert count(folded(database, "--no-native"), lambda frames: frames == ("<module>", "brief", "spin")) > 55


@pytest.mark.parametrize("kind, function", [("offcpu", "nap"), ("faults", "hoard"), ("live", "hoard")])
def test_every_kind(python, database, kind, function):
    record(database, python, KNOWN, "kinds", 0.5, options=("--kind", "cpu", "--kind", kind))
    stacks = runtimes.script_stacks(database, kind)
    assert count(stacks, lambda frames: frames[:3] == ("<module>", "kinds", function)) > 0.5 * count(stacks)


def test_large_allocations_are_exact_among_many_small_objects(python, database):
    record(database, python, KNOWN, "kinds", 0, options=("--kind", "alloc"))
    rows = view("flat", database, "--kind", "alloc", "--no-native")["rows"]
    (hoarded,) = (row["self"] for row in rows if row["name"] == "hoard")
    assert 100 << 20 <= hoarded <= 103 << 20


@pytest.mark.parametrize(
    "mode, innermost", [("nap", f"nap at known.py:{lines('nap')[0]}"), ("busy", "busy at known.py")]
)
def test_threads_of_a_running_process(python, cgroup, mode, innermost):
    process = cgroup.start(python, KNOWN, mode, 60, stdout=subprocess.PIPE)
    process.stdout.readline()
    run("sleep", 0.05)
    assert innermost in fprofctl("threads", "--pid", process.pid).stdout
    (row,) = json.loads(fprofctl("threads", "--pid", process.pid, "--no-native", "--format", "json").stdout)["rows"]
    assert row["frames"] and all(" at known.py" in frame for frame in row["frames"])


# Under an unusual name, it has Python's frames only once fprofd has read it.
@pytest.mark.parametrize("name, rounds", [("libpython3.so", 3), ("unusual", 15)])
def test_stripped_shared_build_in_a_container(root, database, tmp_path, name, rounds):
    library = run("gcc", f"-print-file-name={sysconfig.get_config_var('LDLIBRARY')}").stdout.strip()
    copy = tmp_path / name
    run("objcopy", "--strip-all", "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", library, copy)
    inside = f"mount --bind {copy} {library} && exec {workload('runtimes/embed.c', library)} {KNOWN} shares {rounds}"
    record(database, "unshare", "--mount", "--pid", "--fork", "sh", "-c", inside)
    assert count(folded(database, "--no-native"), lambda frames: frames == ("<module>", "shares", "sift", "spin")) > 45


@pytest.mark.parametrize("change", [("Py_Version", 0, 29 << 16), ("PyCode_Type", 32, 8)], ids=["version", "code size"])
def test_unknown_layout_gives_native_frames_and_advice(root, cgroup, daemon, tmp_path, change):
    cgroup.run(changed_copy("/usr/bin/python3", tmp_path, *change), KNOWN, "shares", 3)
    names = totals(daemon.database)
    assert names[LOOP] > 10 and not names["spin"]
    assert "3.15" in fprofctl("doctor", "-i", daemon.database, check=False).stdout
    assert "python3 is an interpreter whose version or layout fprof does not know" in daemon.log()


def test_frames_outlive_the_interpreters_file(root, cgroup, database, tmp_path):
    with stopped_daemon(cgroup, database):
        cgroup.run(shutil.copy("/usr/bin/python3", tmp_path), "-S", "-c", SHORT_SCRIPT)
        (tmp_path / "python3").unlink()
    assert count(folded(database), lambda frames: frames[:4] == ("[incomplete]", "<module>", "hot", "[gap]")) > 5


def test_frames_need_nothing_of_fprofd(python, cgroup, database):
    """It has never seen the interpreter, and reads it only after the script has exited."""
    with stopped_daemon(cgroup, database):
        cgroup.run(python, "-S", "-c", SHORT_SCRIPT)
    stacks = folded(database)
    in_hot = count(stacks, lambda frames: "hot" in frames and frames.index("Py_RunMain") < frames.index("<module>"))
    assert in_hot > 5
    assert count(stacks, lambda frames: LOOP in frames and not {"<module>", "_find_and_load"} & set(frames)) <= 2
    assert "to 3.15" not in fprofctl("doctor", "-i", database, check=False).stdout


@ONLY_X86
def test_frames_follow_a_gap_where_native_callers_are_lost(python, database):
    stacks = folded(record(database, python, KNOWN, "lost", hz=499))
    outer = ("[incomplete]", "<module>", "lost", "lose_callers", "[gap]", "[jit]")
    assert count(stacks, lambda frames: frames == outer) > 30
    assert count(stacks, lambda frames: frames[:6] == outer and {"called_back", "spin"} <= set(frames[6:])) > 30
    assert not count(stacks, lambda frames: "[jit]" in frames and frames[:6] != outer and "[unknown]" not in frames)
    problems = fprofctl("doctor", "-i", database, check=False).stdout
    assert re.search(r"incomplete.*\[jit\]|\[jit\].*incomplete", problems) and "__main__" not in problems


@ONLY_X86
@pytest.mark.parametrize("state", ["runs", "waits"])
def test_a_thread_that_is_never_seen_in_the_interpreter(python, cgroup, state):
    process = cgroup.start(python, KNOWN, "lost_for_good", state, stdout=subprocess.PIPE)
    process.stdout.readline()
    wait_until(
        lambda: "[gap]" in (shown := fprofctl("threads", "--pid", process.pid).stdout) and "lose_callers" in shown,
        "its frames",
    )


@pytest.mark.parametrize("minor, options", [(12, ["-X", "perf"]), (13, [])], ids=["trampolines", "jit"])
def test_its_own_generated_code_hides_no_frame(python, database, minor, options):
    if int(ask(python, "sys.version_info.minor")) < minor:
        pytest.skip(f"this is new in 3.{minor}")
    if not options and "experimental-jit" not in ask(python, "sysconfig.get_config_var('CONFIG_ARGS')"):
        pytest.skip("it was built without the JIT")
    record(database, "env", f"PYTHON_JIT={int(not options)}", python, *options, KNOWN, "shares", 6)
    stacks = [
        (tuple(name for name in frames if name != "[incomplete]"), n) for frames, n in folded(database, "--no-native")
    ]
    assert 100 < count(stacks, lambda frames: frames[:4] == ("<module>", "shares", "sift", "spin")) < 145
    assert 210 < count(stacks, lambda frames: frames[:4] == ("<module>", "shares", "Mill.grind", "spin")) < 275


def test_opcode_handlers_are_charged_to_python(python, database, tmp_path):
    """A tail-calling build has a small loop, whose callees are the handlers. So this copy only claims a small loop."""
    real = Path(python).resolve()
    symbol = re.search(rf"(\d+): \w+ +(\w+) FUNC.* \d+ {LOOP}\n", run("readelf", "-W", "--dyn-syms", real).stdout)
    if int(ask(python, "sys.version_info.minor")) < 14 or not symbol or int(symbol[2], 0) < 8192:
        pytest.skip("this needs 3.14 or later, with an ordinary loop in the program's own file")
    copy = Path(shutil.copy(real, tmp_path))
    table = int(re.search(r"DYNSYM +\w+ (\w+)", run("readelf", "-SW", copy).stdout)[1], 16)
    with copy.open("r+b") as file:
        os.pwrite(file.fileno(), (1000).to_bytes(8, "little"), table + 24 * int(symbol[1]) + 16)
    home = real.parents[1]

    def own_share_of_spin(program, database):
        record(database, "env", f"PYTHONHOME={home}", f"LD_LIBRARY_PATH={home}/lib", program, KNOWN, "shares", 4)
        stacks = [(frames, n) for frames, n in folded(database) if "spin" in frames]
        assert count(stacks) > 200
        return count(stacks, lambda frames: frames[-1] == "spin") / count(stacks)

    assert own_share_of_spin(copy, database) > own_share_of_spin(real, tmp_path / "real.db") + 0.15


def test_greenlets(python, database):
    if run(python, "-c", "import greenlet", check=False).returncode:
        pytest.skip("this interpreter has no greenlet")
    stacks = [(frames, n) for frames, n in folded(record(database, python, KNOWN, "greenlet")) if "spin" in frames]
    assert count(stacks, lambda frames: "sift_often" in frames and LOOP not in frames) > max(90, 0.97 * count(stacks))
    assert not count(stacks, lambda frames: "<module>" in frames)


@pytest.mark.long
def test_a_real_program_is_whole_and_named(root, database):
    record(database, *runtimes.python_program())
    running = "--ignore", "Py_FinalizeEx"  # which runs no Python, and can take a tenth of the time
    assert view("flat", database, *running, "--no-native")["total"] > 0.95 * view("flat", database, *running)["total"]
    assert runtimes.whole_share(database) >= 0.99
    assert runtimes.named_share(database) >= 0.99
