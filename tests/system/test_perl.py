"""Perl's frames. FPROF_PERLS lists more interpreters to try, separated by spaces."""

import collections
import functools
import os
import re
import subprocess
from pathlib import Path

import pytest

import perl_programs
import runtimes
from harness import ROOT, count, folded, fprofctl, record, run, view, wait_until
from runtimes import assert_share, changed_copy, has_run, stopped_daemon, totals

PERLS = ["/usr/bin/perl", *os.environ.get("FPROF_PERLS", "").split()]
KNOWN = runtimes.FOLDER / "known.pl"
LOOPS = {"Perl_runops_standard", "Perl_runops_debug"}
SHORT_SCRIPT = "sub hot { my $sum; $sum += $_ for 1 .. 4_000_000 } hot()"


def line(mark):
    return runtimes.marked_lines("known.pl", mark)[0]


@pytest.fixture(scope="module", params=PERLS)
def perl(request, root):
    return request.param


@functools.cache
def has_threads(perl):
    return "define" in run(perl, "-V:useithreads").stdout


@pytest.fixture(scope="module")
def known(perl, tmp_path_factory):
    """One recording of most of the workload."""
    modes = "shares,shapes,calls,churn" + ",in_threads" * has_threads(perl)
    return record(tmp_path_factory.mktemp("perl") / "known.db", perl, KNOWN, modes)


def test_offsets_are_those_of_its_headers(perl, tmp_path):
    include = run(perl, "-e", 'print((grep -e "$_/CORE/perl.h", @INC)[0], "/CORE")').stdout
    (tmp_path / "xlocale.h").touch()  # A Perl that was built on an old glibc includes it.
    source = ROOT / "tests/system/perl_offsets.c"
    run("gcc", "-w", "-O", "-D_GNU_SOURCE", "-I", include, "-I", tmp_path, source, "-o", tmp_path / "offsets")
    row, *constants = run(tmp_path / "offsets").stdout.splitlines()
    table = (ROOT / "bpf/runtimes/perl_layout.h").read_text()
    assert re.search(re.escape(row).replace(r"statement\ =\ 0", r"statement = \d+"), table), row
    assert constants == [f"{name} {int(value, 0)}" for name, value in re.findall(r"X\((\w+), (\w+)\)", table)]


def test_shares_by_function_and_line(known):
    by_function, by_line = totals(known), totals(known, "--by", "line")
    assert_share(by_function["Mill::grind"], by_function["Mill::grind"] + by_function["main::sift"], 2 / 3)
    for function, mark in (("Mill::grind", "grind"), ("main::own_lines", "own")):
        parts = [by_line[f"{function} at known.pl:{line(f'{mark}-{length}')}"] for length in ("long", "short")]
        assert sum(parts) >= 0.97 * by_function[function]
        assert_share(parts[0], sum(parts), 3 / 4, slack=0.05)
    rows = {row["function"]: row for row in view("flat", known, "--by", "line")["rows"]}
    assert [rows["main::sift"][key] for key in ("module", "file", "line")] == ["main", str(KNOWN), line("sift")]
    assert totals(known, "--by", "namespace")["Mill"] == by_function["Mill::grind"]


@pytest.mark.long
def test_agrees_with_perls_own_view(perl, database, tmp_path):
    record(database, "sh", "-c", f"exec {perl} {KNOWN} sampled >{tmp_path}/ticks")
    theirs = collections.Counter()
    for stack in (tmp_path / "ticks").read_text().splitlines():
        *numbers, ticks = map(int, stack.split())
        theirs.update(dict.fromkeys(numbers, ticks))
    rows = view("flat", database, "--by", "line")["rows"]
    ours = collections.Counter({row["line"]: row["total"] for row in rows if row.get("file") == str(KNOWN)})
    assert len(theirs) > 10 and max(theirs.values()) > 300
    for number in set(ours) | set(theirs):
        assert abs(ours[number] / max(ours.values()) - theirs[number] / max(theirs.values())) < 0.07, number


# What lies between main::shapes and main::spin. `...` stands for native frames.
SHAPES = [
    (f"main::__ANON__[known.pl:{line('anonymous')}]", "main::lexical"),
    ("Given::name",),
    ("main::計算", "Größe::calculé"),
    ("main::survive",),
    ("<eval>", "main::by_spin"),
    ("require Made/Up.pm", "main::by_spin"),
    ("require Made/Up.pm", ..., "main::BEGIN", "main::by_spin"),
    (..., "<sort>"),
    (..., "main::by_spin"),
    (..., "<pattern>"),
    (..., "<pattern>", "main::by_spin"),
    (..., "Odd::FETCH", ..., "Odd::add"),
    (..., "Brief::DESTROY"),
    (..., "main::on_signal"),
    ("main::descend",) * 301,
]


def test_frames_are_in_their_true_places(known):
    own = {frame for frames, _ in folded(known, "--no-native") for frame in frames}
    found = collections.Counter()
    for frames, samples in folded(known):
        if {"main::shapes", "main::spin"} <= set(frames):
            assert not LOOPS & set(frames) and has_run(frames, "<main>", "main::shapes"), frames
            between = [
                frame if frame in own else ... for frame in frames[frames.index("<main>") : frames.index("main::spin")]
            ]
            found[tuple(now for last, now in zip(between[1:], between[2:]) if (last, now) != (..., ...))] += samples
    assert {shape for shape, samples in found.items() if samples > 3} == set(SHAPES)
    assert count(folded(known, "--no-native"), lambda frames: frames[:2] == ("[truncated]", "main::descend")) > 3


@pytest.mark.long
def test_a_begin_block_is_called_from_its_own_line(perl, database, tmp_path):
    (tmp_path / "Slow.pm").write_text(f"\n\n\nBEGIN {{ {SHORT_SCRIPT} }} 1")
    (tmp_path / "Outer.pm").write_text("\nuse Slow;\n1")
    by_line = totals(record(database, perl, "-I", tmp_path, "-MOuter", "-e", 1), "--by", "line")
    assert by_line["require Outer.pm at Outer.pm:2"] >= by_line["main::hot at Slow.pm:4"] > 10


def test_calls_and_returns_give_no_line_to_the_wrong_sub(known):
    by_function, by_line = totals(known), totals(known, "--by", "line")
    assert by_function["main::tiny"] > 30
    for name in ("tiny", "calls"):
        assert by_line[f"main::{name} at known.pl:{line(name)}"] >= 0.98 * by_function[f"main::{name}"]


def test_freed_code_keeps_its_name(known):
    calls = {frames[2:4] for frames, _ in folded(known, "--no-native") if "main::churn" in frames[:2] and frames[4:]}
    calls = {call for call in calls if call[0].startswith("main::call_")}
    assert len(calls) > 40
    assert calls <= {("main::call_odd" if n % 2 else "main::call_even", f"Made{n}::made_{n}") for n in range(10, 66)}


def test_threads(perl, known):
    if not has_threads(perl):
        pytest.skip("it was built without threads")
    stacks = folded(known, "--no-native")
    for callers in (("main::first_thread",), ("main::second_thread",), ("<main>", "main::in_threads")):
        assert count(stacks, lambda frames: frames == (*callers, "main::spin")) > 15


def test_every_kind(perl, database):
    record(database, perl, KNOWN, "kinds", options=("--kind", "offcpu", "--kind", "faults", "--kind", "alloc"))
    for kind, function in (("offcpu", "main::nap"), ("faults", "main::hoard"), ("alloc", "main::hoard")):
        stacks = runtimes.script_stacks(database, kind)
        assert count(stacks, lambda frames: frames == ("<main>", "main::kinds", function)) > 0.5 * count(stacks), kind


def test_threads_of_a_running_process(perl, cgroup):
    process = cgroup.start(perl, KNOWN, "waits", stdout=subprocess.PIPE)
    process.stdout.readline()
    innermost = f"main::nap at known.pl:{line('nap')}"
    wait_until(lambda: innermost in fprofctl("threads", "--pid", process.pid).stdout, "its frames")


def test_stripped_shared_build_in_a_container(root, database, tmp_path):
    program = next(Path("/usr/bin").glob("perl5.*-linux-gnu"))
    library = re.search(r"/\S+/libperl\S+", run("ldd", program).stdout)[0]
    stripped = tmp_path / "libperl.so"
    run("objcopy", "--strip-all", "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", library, stripped)
    inside = f"mount --bind {stripped} {library} && exec {program} -e '{SHORT_SCRIPT}'"
    record(database, "unshare", "--mount", "--pid", "--fork", "sh", "-c", inside)
    assert count(folded(database), lambda frames: has_run(frames, "perl_run", "<main>", "main::hot")) > 10


@pytest.mark.parametrize(
    "step", [pytest.param(1, id="unknown version"), pytest.param(4, id="another's ops", marks=pytest.mark.long)]
)
def test_unknown_layout_gives_native_frames_and_advice(root, cgroup, daemon, tmp_path, step):
    cgroup.run(changed_copy("/usr/bin/perl", tmp_path, "PL_version", 0, step), "-e", SHORT_SCRIPT)
    names = totals(daemon.database)
    assert names["Perl_runops_standard"] and not names["main::hot"]
    assert "Perl 5.32 to 5.44" in fprofctl("doctor", "-i", daemon.database, check=False).stdout
    assert "perl is an interpreter whose version or layout fprof does not know" in daemon.log()


def test_frames_need_nothing_of_fprofd(perl, cgroup, database):
    """It has never seen the interpreter, and reads it only after the script has exited."""
    with stopped_daemon(cgroup, database):
        cgroup.run(perl, "-e", SHORT_SCRIPT)
    stacks = folded(database)
    assert count(stacks, lambda frames: has_run(frames, "<main>", "main::hot") and "perl_run" in frames) > 5
    assert count(stacks, lambda frames: LOOPS & set(frames)) <= 1


def has_bare_loop(frames):
    """The parser too calls the loop, to fold constants, and that runs no Perl frame."""
    return any(frame in LOOPS and "Perl_yyparse" not in frames[:at][-4:] for at, frame in enumerate(frames))


@pytest.mark.long
@pytest.mark.parametrize("program", [perl_programs.lintian, perl_programs.pod2man])
def test_a_real_program_is_whole_and_named(root, database, tmp_path, program):
    stacks = folded(record(database, "sh", "-c", program(tmp_path)))
    assert runtimes.whole_share(database) >= 0.99
    assert runtimes.named_share(database) >= 0.99
    assert count(stacks, has_bare_loop) < 0.01 * count(stacks, lambda frames: "<main>" in frames)
