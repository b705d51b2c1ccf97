"""CPython's frames. tests/system/runtimes.py says how to try more interpreters."""

import collections
import functools
import re
import shutil
import subprocess
import sysconfig

import pytest

import runtimes
from harness import ROOT, count, folded, fprofctl, parse_folded, record, run, view, view_of, workload
from runtimes import assert_share, has_run

KNOWN = runtimes.FOLDER / "known.py"
lines = functools.partial(runtimes.marked_lines, "known.py")


@pytest.fixture(scope="module", params=runtimes.PYTHONS)
def python(request, root):
    return request.param


def ask(python, expression):
    return run(python, "-c", f"import sys, sysconfig; print({expression})").stdout.strip()


def qualified(python, name):
    return name if int(ask(python, "sys.version_info.minor")) >= 11 else name.rpartition(".")[2]


def totals(database, *options):
    return collections.Counter({row["name"]: row["total"] for row in view("flat", database, *options)["rows"]})


def test_offsets_are_those_of_its_headers(python, tmp_path):
    include = ask(python, "sysconfig.get_path('include')")
    run("gcc", "-w", "-I", include, ROOT / "tests/system/python_offsets.c", "-o", tmp_path / "offsets")
    table = "".join((ROOT / "daemon/runtimes/python.c").read_text().split())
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
    stacks = folded(database, "--kind", kind, "--no-native")
    assert count(stacks, lambda frames: frames[:3] == ("<module>", "kinds", function)) > 0.5 * count(stacks)


@pytest.mark.parametrize(
    "mode, innermost", [("nap", f"nap at known.py:{lines('nap')[0]}"), ("busy", "busy at known.py")]
)
def test_threads_of_a_running_process(python, cgroup, mode, innermost):
    process = cgroup.start(python, KNOWN, mode, 60, stdout=subprocess.PIPE)
    process.stdout.readline()
    run("sleep", 0.05)
    assert innermost in fprofctl("threads", "--pid", process.pid).stdout


def test_stripped_shared_build_in_a_container(root, database, tmp_path):
    library = run("gcc", f"-print-file-name={sysconfig.get_config_var('LDLIBRARY')}").stdout.strip()
    run("objcopy", "--strip-all", "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", library, tmp_path / "stripped")
    inside = (
        f"mount --bind {tmp_path}/stripped {library} && exec {workload('runtimes/embed.c', library)} {KNOWN} shares 3"
    )
    record(database, "unshare", "--mount", "--pid", "--fork", "sh", "-c", inside)
    assert count(folded(database, "--no-native"), lambda frames: frames == ("<module>", "shares", "sift", "spin")) > 45


def test_unknown_version_gives_native_frames_and_advice(root, database, tmp_path):
    future = tmp_path / "python3"
    shutil.copy("/usr/bin/python3", future)
    version = int(ask(future, "sys.hexversion"))
    address = int(re.search(r"(\w+) R Py_Version", run("nm", "-D", future).stdout)[1], 16)
    start = int(re.search(r"LOAD +\w+ (\w+)", run("readelf", "-lW", future).stdout)[1], 16)
    with future.open("r+b") as file:
        file.seek(address - start)
        assert file.read(8) == version.to_bytes(8, "little")
        file.seek(address - start + 2)
        file.write(bytes([40]))
    names = totals(record(database, future, KNOWN, "shares", 3))
    assert names["_PyEval_EvalFrameDefault"] > 100 and not names["spin"]
    assert "3.14" in fprofctl("doctor", "-i", database, check=False).stdout
    assert "3.14" not in fprofctl("doctor", "-i", record(tmp_path / "known.db", "python3", KNOWN, "shares", 3)).stdout


@pytest.mark.long
def test_a_real_program_is_whole_and_named(root, database):
    record(database, *runtimes.python_program())
    assert view_of("flat", "-i", database, "--no-native")["total"] > 0.9 * view("flat", database)["total"]
    assert runtimes.whole_share(database) >= 0.99
    assert runtimes.named_share(database) >= 0.99
