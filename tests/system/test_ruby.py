"""CRuby's frames. FPROF_RUBIES lists more interpreters to try, separated by spaces."""

import collections
import functools
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import runtimes
from harness import ROOT, Daemon, count, folded, fprofctl, record, run, view, wait_until
from runtimes import assert_share, changed_copy, has_run, stopped_daemon, totals

RUBIES = ["/usr/bin/ruby", *os.environ.get("FPROF_RUBIES", "").split()]
KNOWN = runtimes.FOLDER / "known.rb"
YJIT = ["--yjit", "--yjit-call-threshold=1", "--yjit-exec-mem-size=8"]
SPIN = "Object#spin"
lines = functools.partial(runtimes.marked_lines, "known.rb")


@pytest.fixture(scope="module", params=RUBIES)
def ruby(request, root):
    return [request.param, "--disable-gems"]


@pytest.fixture(scope="module", params=["interpreted", "yjit"])
def engine(request, ruby):
    if request.param == "interpreted":
        return ruby
    if "+YJIT" not in run(*ruby, "--yjit", "-v", check=False).stdout:
        pytest.skip("it was built without YJIT")
    return ruby + YJIT


@pytest.fixture(scope="module")
def recording(engine, tmp_path_factory):
    modes = ("shares", "shapes", "churn", "long_code", "evaluates")
    return record(tmp_path_factory.mktemp("ruby") / "db", *engine, KNOWN, *modes)


def ask(ruby, expression):
    return run(*ruby, "-e", f"print({expression})").stdout


@pytest.mark.long
def test_offsets_are_those_of_its_headers(ruby, tmp_path):
    prefix = Path(shutil.which(ruby[0])).parents[1]
    header = next(prefix.glob(f"include/**/rb_mjit_min_header-{ask(ruby, 'RUBY_VERSION')}.h"), None)
    if not header or platform.machine() != "x86_64":
        pytest.skip("only 3.1 and 3.2 install their internal headers, and the rows are those of x86-64")
    major, minor, _ = ask(ruby, "RUBY_VERSION").split(".")
    flags = ["-w", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections", f"-DVERSION={major}0{minor}"]
    run("gcc", *flags, "-include", header, ROOT / "tests/system/ruby_offsets.c", "-o", tmp_path / "offsets")
    table = "".join((ROOT / "bpf/runtimes/ruby_layout.h").read_text().split())
    assert "".join(run(tmp_path / "offsets").stdout.split()) in table


def test_shares_by_function_and_line(recording):
    focus = ("--focus", "Object#shares")
    by_function, by_line = totals(recording, *focus), totals(recording, *focus, "--by", "line")
    grind, sift = by_function["Farm::Mill#grind"], by_function["Farm::Mill.sift"]
    assert_share(grind, grind + sift, 2 / 3)
    parts = [by_line[f"Farm::Mill#grind at known.rb:{lines(mark)[0]}"] for mark in ("grind-long", "grind-short")]
    assert sum(parts) >= 0.97 * grind
    assert_share(parts[0], sum(parts), 3 / 4)
    rows = view("flat", recording, "--by", "line")["rows"]
    assert sum(row["total"] for row in rows if row["name"].endswith(" at long.rb:701")) > 10
    row = next(row for row in rows if "Mill.sift at" in row["name"])
    assert (row["module"], row["file"], [row["line"]]) == ("[ruby]", str(KNOWN), lines("sift"))
    assert totals(recording, "--by", "namespace")["Farm::Mill"] >= grind + sift


def test_names(recording):
    stacks = folded(recording, "--no-native")
    nests = "Farm::Größe#nests"
    for path in (
        ("Object#shapes", "Farm::Greeting#greet"),
        ("Object#shapes", "Farm::Greeting.wave"),
        ("Object#shapes", "Farm::Größe#made"),
        ("Object#shapes", "Farm::Größe#計算"),
        ("Object#shapes", "Farm::Größe#matches"),
        (nests, "Array#each", f"block in {nests}", "Array#each", f"block (2 levels) in {nests}"),
        ("Object#shapes", "block in Farm::Größe#escapes"),
        ("Farm::Größe#rescues", "rescue in Farm::Größe#rescues"),
        ("Object#shapes", "Farm::Late#named"),
        ("Object#shapes", "Farm::Copy#named"),
        ("Object#shapes", "nameless"),
        ("Object#shapes", "Array#sort!", "block in Object#shapes", "Object#compare"),
        ("Object#shapes", *["Object#descend"] * 101),
    ):
        assert 10 < count(stacks, lambda frames: frames[0] == "<main>" and has_run(frames, *path, SPIN)) < 60, path
    assert count(stacks, lambda frames: frames[0] == "[truncated]" and has_run(frames, "Object#descend", SPIN)) > 10
    assert count(stacks, lambda frames: has_run(frames, SPIN, "Object#now", "Process.clock_gettime")) > 0


def test_threads_fibers_and_forks(recording):
    stacks = folded(recording, "--no-native")
    for name in ("Object#in_thread", "Object#in_fiber", "Object#produce"):
        assert count(stacks, lambda frames: frames[:3] == ("block in Object#shapes", name, SPIN)) > 10, name
    assert count(stacks, lambda frames: frames[0] == "<main>" and {"Process._fork", "Kernel#fork"} & set(frames)) > 10


def test_frames_are_in_their_true_places(recording):
    stacks = folded(recording)
    order = ["ruby_run_node", "<main>", "Object#shapes", "Array#sort!", "rb_ary_sort_bang", "Object#compare", SPIN]
    assert count(stacks, lambda frames: [name for name in frames if name in order] == order) > 10
    assert not count(stacks, lambda frames: "Object#compare" in frames and "rb_ary_sort_bang" not in frames)
    step = ["Object#descend_natively", "Array#each_index", "rb_yield", "block in Object#descend_natively"]
    deep = [frames[frames.index(step[0]) :] for frames, _ in stacks if has_run(frames, step[0], SPIN)]
    assert deep and all([name for name in frames if name in step] == step * 20 + step[:1] for frames in deep)
    spinning = [(frames, samples) for frames, samples in stacks if SPIN in frames]
    assert count(spinning, lambda frames: frames[-1] == SPIN) > 0.3 * count(spinning)
    assert count(spinning, lambda frames: {"[incomplete]", "[jit]", "[gap]"} & set(frames)) <= 0.005 * count(spinning)
    assert runtimes.named_share(recording) >= 0.995


def test_freed_code_keeps_its_name(recording):
    found = set()
    for frames, _ in folded(recording, "--no-native"):
        if SPIN in frames and "Object#churn" in frames:
            found.add((next(name for name in frames if "#call_" in name), frames[frames.index(SPIN) - 1]))
    assert len(found) > 20
    assert found <= {(f"Object#call_{'odd' if n % 2 else 'even'}", f"Made{n}#made_{n}") for n in range(10, 40)}


def test_evaluated_code_has_a_file_with_no_folder(recording):
    rows = view("flat", recording, "--by", "line", "--focus", "Object#evaluates")["rows"]
    files = {row["file"] for row in rows if "(eval" in row.get("file", "")}
    assert files in ({"(eval)"}, {f"(eval at known.rb:{lines('evaluates')[0]})"})


@pytest.mark.long
def test_the_methods_of_freed_classes_keep_their_names(ruby, database):
    stacks = folded(record(database, *ruby, KNOWN, "churn_structs"), "--no-native")
    calls = {frames[frames.index(SPIN) - 3 :][:3] for frames, _ in stacks if SPIN in frames}
    assert len(calls) > 40
    assert calls <= {(f"Row{n}.[]", f"Row{n}#initialize", f"Row{n}#fill") for n in range(10, 70)}


@pytest.mark.long
def test_a_class_with_many_variables(ruby, database):
    stacks = folded(record(database, *ruby, KNOWN, "crowded"), "--no-native")
    steps = [f"Crowded#step{number}" for number in range(201)]
    assert count(stacks, lambda frames: has_run(frames, *steps, SPIN)) > 20
    assert not count(stacks, lambda frames: any(name.startswith("step") for name in frames))


@pytest.mark.long
def test_objects_that_are_being_moved_give_no_part_of_a_name(ruby, database):
    names = totals(record(database, *ruby, KNOWN, "compacts"), "--no-native")
    assert sum(bool(re.fullmatch(r"Mover\d+#moves", name)) for name in names) > 20
    assert not {"moves", "compacts", "compact", "times", "block in compacts"} & set(names)


@pytest.mark.long
def test_a_call_that_is_being_entered_adds_no_false_frame(engine, cgroup, database):
    with Daemon(cgroup, database, "--frequency", 4999):
        cgroup.run(*engine, KNOWN, "long_code")  # At this rate, the samples that wait for a table would fill the ring.
        fprofctl("ps", "-i", database)
        cgroup.run(*engine, KNOWN, "calls")
    callees = {
        "Object#calls": {"Enumerable#sort_by", "Array#each_index", "Object#now", "Range#to_a", "Float#<", "Float#+"},
        "Enumerable#sort_by": {"Array#each"},
        "Array#each": {"block in Object#calls"},
        "Array#each_index": {"block in Object#calls", "block (2 levels) in Object#throws"},
        "block in Object#calls": {"Object#key_of", "Object#throws"},
        "Object#key_of": {"Integer#-@"},
        "Object#throws": {"Kernel#catch"},
        "Kernel#catch": {"block in Object#throws"},
        "block in Object#throws": {"Array#each_index"},
        "block (2 levels) in Object#throws": {"Kernel#throw"},
    }
    stacks = folded(database, "--no-native")
    assert count(stacks, lambda frames: frames[0] == "[incomplete]" and "Object#calls" in frames) < 0.005 * count(
        stacks
    )
    stacks = [(frames[frames.index("Object#calls") :], n) for frames, n in stacks if "Object#calls" in frames]
    assert count(stacks) > 2000
    pairs = {pair for frames, _ in stacks for pair in zip(frames, frames[1:]) if pair[0] in callees}
    assert not {(caller, callee) for caller, callee in pairs if callee not in callees[caller]}


@pytest.mark.long
def test_agrees_with_stackprof(engine, database):
    command = [*engine, "--enable-gems", "-rstackprof", "-e"]
    if run(*command, "", check=False).returncode:
        pytest.skip("this interpreter has no stackprof")
    script = f"""load "{KNOWN}"
        frames = StackProf.run(mode: :cpu) {{ many_shares }}[:frames].values.select {{ _1[:file] == "{KNOWN}" }}
        frames.each {{ |frame| frame[:lines].each {{ |line, (total, _)| puts "#{{line}} #{{total}}" }} }}"""
    record(database, "sh", "-c", f'"$@" >{database}.peer', "sh", *command, script)
    theirs, ours = collections.Counter(), collections.Counter()
    for line, samples in map(str.split, Path(f"{database}.peer").read_text().splitlines()):
        theirs[int(line)] += int(samples)
    for row in view("flat", database, "--by", "line")["rows"]:
        ours[row.get("line")] += row["total"] if row.get("file") == str(KNOWN) else 0
    runtimes.assert_agreement(ours, theirs, [lines(mark)[0] for mark in ("grind-long", "grind-short", "sift")])


def test_every_kind(ruby, database):
    kinds = {"offcpu": "Object#nap", "faults": "Object#hoard", "live": "Object#hoard"}
    record(database, *ruby, KNOWN, "hoard", "nap", options=[f"--kind={kind}" for kind in kinds])
    for kind, function in kinds.items():
        stacks = runtimes.script_stacks(database, "alloc" if kind == "live" else kind)
        assert count(stacks, lambda frames: frames[0] == "<main>" and function in frames) > 0.5 * count(stacks), kind


def test_threads_that_wait(ruby, cgroup):
    """Each has the VM's stack of a megabyte in the middle of its native one."""
    process = cgroup.start(*ruby, KNOWN, "long_nap", stdout=subprocess.PIPE)
    process.stdout.readline()
    wait_until(lambda: "(sleeping)" in Path(f"/proc/{process.pid}/status").read_text(), "its nap")
    shown = fprofctl("threads", "--pid", process.pid).stdout
    assert f"Object#nap at known.rb:{lines('nap')[0]}" in shown
    assert "block (2 levels) in Object#long_nap" in shown and "[incomplete]" not in shown


@pytest.mark.long
def test_a_thread_that_runs(ruby, cgroup):
    process = cgroup.start(*ruby, KNOWN, "busy", stdout=subprocess.PIPE)
    process.stdout.readline()
    wait_until(lambda: "Object#busy at known.rb" in fprofctl("threads", "--pid", process.pid).stdout, "its frames")


def test_frames_need_nothing_of_fprofd(engine, cgroup, database):
    """It has never seen the interpreter, and reads it only after the script has exited."""
    with stopped_daemon(cgroup, database):
        cgroup.run(*engine, KNOWN, "in_thread")
    order = ["ruby_run_node", "<main>", "Array#each", "Object#in_thread", SPIN]
    assert count(folded(database), lambda frames: [name for name in frames if name in order] == order) > 5


def interpreters_file(ruby):
    mappings = ask(ruby, "File.read('/proc/self/maps')")
    return Path((re.search(r"/\S*/libruby\S*", mappings) or re.search(r"/\S+", mappings))[0])


def in_container(ruby, replacement, *arguments):
    """Runs it in namespaces of its own, with another file as the interpreter's."""
    inside = f'mount --bind {replacement} {interpreters_file(ruby)} && exec "$@"'
    return ["unshare", "--mount", "--pid", "--fork", "sh", "-c", inside, "sh", *ruby, *arguments]


@pytest.mark.long
def test_stripped_build_in_a_container(ruby, database, tmp_path):
    sections = ("-R", ".note.gnu.build-id", "-R", ".gnu_debuglink")
    run("objcopy", "--strip-all", *sections, interpreters_file(ruby), tmp_path / "stripped")
    (tmp_path / "stripped").chmod(0o755)
    record(database, *in_container(ruby, tmp_path / "stripped", KNOWN, *["in_fiber"] * 4))
    path = ("<main>", "Array#each", "block in <main>", "Object#in_fiber", SPIN)
    assert count(folded(database, "--no-native"), lambda frames: frames[:5] == path) > 40


@pytest.mark.long
def test_unknown_version_gives_native_frames_and_advice(root, cgroup, daemon, tmp_path):
    ruby = [RUBIES[0], "--disable-gems"]
    copy = changed_copy(interpreters_file(ruby), tmp_path, "ruby_version", 0, 5)
    cgroup.run(*in_container(ruby, copy, KNOWN, *["in_fiber"] * 6))
    names = totals(daemon.database)
    assert names["ruby_run_node"] > 5 and not names[SPIN]
    assert "Ruby 3.1 to 4.0" in fprofctl("doctor", "-i", daemon.database, check=False).stdout
    assert "is an interpreter whose version or layout fprof does not know" in daemon.log()
