"""diff, on databases whose answers are worked out here. A sample is 10 ms, so one a second is 1% of a CPU."""

import pytest

import harness
from scripted import SECOND, START, Script, editing, thin

BEFORE = ["--base-since", f"@{START}", "--base-until", f"@{START + 80}"]
AFTER = ["--since", f"@{START + 80}", "--until", f"@{START + 100}"]


@pytest.fixture
def database(tmp_path):
    script = Script()
    old, new = script.thread(10, "web"), script.thread(11, "web")
    for name, before, after in [("doubles", 800, 400), ("steady", 1600, 400), ("goes", 400, 0), ("wobbles", 40, 12)]:
        script.samples(old, f"main {name}", before, at=5)
        script.samples(new, f"main {name}", after, at=85)
    script.samples(new, "main comes", 60, at=85)
    return script.write(tmp_path / "db")


def changes(database, *options):
    return {row["name"]: row["self_change"] for row in harness.view("diff", database, *options)["rows"]}


def test_windows_of_unequal_length_compare_by_rate_worst_first(database):
    rows = harness.view("diff", database, *BEFORE, *AFTER)["rows"]
    assert [(row["name"], row["base_self"], row["self"], row["self_change"], row["self_is_noise"]) for row in rows] == [
        ("doubles", 800, 400, 10, False),
        ("comes", 0, 60, 3, False),
        ("wobbles", 40, 12, 0.1, True),
        ("main", 0, 0, 0, True),
        ("steady", 1600, 400, 0, True),
        ("goes", 400, 0, -5, False),
    ]
    assert (rows[3]["base_total"], rows[3]["total"], rows[3]["total_change"]) == (2840, 872, 8.1)


def test_a_doubling_shows_as_a_doubling(database):
    line = harness.fprofctl("diff", "-i", database, *BEFORE, *AFTER).stdout.splitlines()[5]
    assert line.split()[:4] == ["+10.0%", "x2.00", "10.0%", "20.0%"]


def test_a_tiny_change_has_a_sign_and_a_digit(tmp_path):
    script = Script(until=1000)
    web = script.thread(10, "web")
    for name, before, after in [("less", 120, 105), ("more", 100, 102), ("same", 100, 100)]:
        script.samples(web, name, before, at=5)
        script.samples(web, name, after, at=505)
    halves = "--since", f"@{START + 500}", "--base-until", f"@{START + 500}"
    lines = harness.fprofctl("diff", "-i", script.write(tmp_path / "db"), *halves).stdout.splitlines()[5:]
    assert {line.split()[-1]: line.split()[0] for line in lines} == dict(less="~-0.03%", more="~+0.004%", same="0.0%")


def test_other_measures(database):
    share = changes(database, *BEFORE, *AFTER, "--normalize")["doubles"]
    assert share == pytest.approx(100 * (400 / 872 - 800 / 2840), abs=0.001)
    assert changes(database, *BEFORE, *AFTER, "--absolute")["doubles"] == -4_000_000


def test_ago_and_base_pid(database):
    assert changes(database, *AFTER, "--ago", "80s")["doubles"] == 20 - 40
    assert changes(database, "--pid", 11, "--base-pid", 10)["doubles"] == 4 - 8


def test_time_in_which_fprofd_did_not_run_does_not_count(database, tmp_path):
    script = Script(until=10)
    script.samples(script.thread(10, "web"), "main doubles", 100)
    base = script.write(tmp_path / "base")
    assert changes(database, *AFTER, "--base", base, "--base-until", f"@{START + 1000}")["doubles"] == 10


def test_tree(database):
    (main,) = harness.view("diff", database, *BEFORE, *AFTER, "--tree")["roots"]
    children = [(child["name"], child["base_total"], child["total"]) for child in main["children"]]
    assert children[0] == ("doubles", 800, 400) and children[-1] == ("goes", 400, 0) and len(children) == 5


def test_a_folded_side_compares_counts_by_name(database, tmp_path):
    (tmp_path / "base").write_text("main;doubles 100\n")
    assert changes(database, *AFTER, "--base", tmp_path / "base")["doubles"] == 300


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--ago", "1h"],
        ["--base-since", "whenever"],
        ["--base-since", "1h"],
        ["--base-pid", 10],
        [*BEFORE, "--rate", "--absolute"],
    ],
)
def test_mistakes(database, options):
    done = harness.fprofctl("diff", "-i", database, *options, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)


def test_a_trimmed_tree_keeps_the_regression(tmp_path):
    (tmp_path / "base").write_text("main;big 1000\nmain;small 10\n")
    (tmp_path / "later").write_text("main;big 1000\nmain;small 200\n")
    (main,) = harness.view("diff", tmp_path / "later", "--base", tmp_path / "base", "--tree", "--limit", 2)["roots"]
    assert [child["name"] for child in main["children"]] == ["small"]


def test_an_idle_side_counts_as_zero(database):
    assert changes(database, *BEFORE, *AFTER, "--pid", 11)["doubles"] == 20


def test_the_later_window_starts_where_the_base_ends(database):
    assert changes(database, *BEFORE) == changes(database, *BEFORE, *AFTER)


def at(seconds):
    return f"@{START + seconds}"


def heading(database, *options):
    return harness.fprofctl("diff", "-i", database, *options).stdout.splitlines()[:4]


def windows(database, *options):
    answer = harness.view("diff", database, *options)
    return [answer[key] - START for key in ("base_since", "base_until", "since", "until")]


def test_the_heading_gives_its_verdict_apart_from_the_legend(database):
    assert heading(database, *BEFORE, *AFTER)[2:] == [
        "In all: 35.5% to 43.6% of a CPU, x1.23, which is beyond sampling noise",
        "Below, ~ marks each change that may be sampling noise.",
    ]
    assert heading(database, *BEFORE, *AFTER, "--focus", "wobbles")[2].endswith("x1.20, which may be sampling noise")


@pytest.mark.parametrize("options", [[], ["--tree"]])
def test_min_percent_is_of_what_the_table_shows(database, options):
    answer = harness.view("diff", database, *BEFORE, *AFTER, "--min-percent", 5, *options)
    rows = answer["roots"][0]["children"] if options else answer["rows"]
    assert [row["name"] for row in rows] == ["doubles", "steady", "goes"]  # `comes` is 3% of a CPU, and 7% of its side


@pytest.mark.parametrize(
    "options, expected",
    [
        (["--since", at(60), "--ago", "30s"], [30, 60, 60, 100]),
        (["--since", at(60), "--until", at(90), "--ago", "10s"], [50, 60, 60, 90]),
        (["--since", at(80), "--ago", "78s"], [2, 22, 80, 100]),
        (["--since", at(2), "--base-since", at(70)], [70, 100, 2, 70]),
        (["--since", at(2), "--base-since", at(70), "--base-until", at(90)], [70, 90, 2, 70]),
        (["--until", at(30), "--base-until", at(90)], [30, 90, 0, 30]),
        (["--until", at(30), "--base-since", at(70)], [70, 100, 0, 30]),
        (["--since", at(60), "--base", "ITSELF"], [0, 60, 60, 100]),
        (["--base-pid", 10, "--base-until", at(60)], [0, 60, 60, 100]),
    ],
)
def test_a_base_does_not_overlap_the_window_unasked(database, options, expected):
    assert windows(database, *(database if word == "ITSELF" else word for word in options)) == expected


def test_an_overlap_that_was_typed_is_pointed_out(database):
    options = ["--since", at(2), "--until", at(90), *BEFORE]
    assert windows(database, *options) == [0, 80, 2, 90]
    assert "overlaps" in harness.fprofctl("diff", "-i", database, *options).stderr


def test_a_copy_that_overlaps_is_pointed_out(database, tmp_path):
    harness.fprofctl("export", "-i", database, "--format", "db", "--until", at(80), "-o", tmp_path / "copy")
    command = "diff", "-i", database, "--base", tmp_path / "copy"
    assert "overlaps" in harness.fprofctl(*command).stderr
    assert harness.fprofctl(*command, *AFTER).stderr == ""


def test_files_of_one_boot_overlap_only_in_a_process_that_both_have(tmp_path):
    def history(name, *pids, **fields):
        script = Script()
        for pid in pids:
            script.samples(script.thread(pid, "web", **fields), "main", 5)
        return script.write(tmp_path / name)

    def warns(base, *options):
        return "overlaps" in harness.fprofctl("diff", "-i", later, "--base", base, *options).stderr

    later = history("later", 10, 11)
    assert not warns(history("others", 20, 21))
    assert not warns(history("reused", 10, started=2))
    assert warns(history("partly", 11, 20))
    assert not warns(tmp_path / "partly", "--tid", 10, "--tid", 20)


def test_a_copy_overlaps_where_its_brief_processes_have_since_been_merged(tmp_path):
    def history(name, is_rolled_up):
        script = Script(until=300)
        script.samples(script.thread(10, "cc1", brief=1), "main", 5)
        if is_rolled_up:
            script.keep_up(400)
        with editing(script.write(tmp_path / name)) as db:
            thin(db, [0], 300 if is_rolled_up else 0)
        return tmp_path / name

    fine, coarse = history("fine", False), history("coarse", True)
    assert "brief processes" in harness.fprofctl("tree", "-i", coarse).stdout
    for later, base in (fine, coarse), (coarse, fine):
        assert "overlaps" in harness.fprofctl("diff", "-i", later, "--base", base).stderr


def test_windows_do_not_share_a_coarse_slot(tmp_path):
    script = Script(until=300)
    web = script.thread(10, "web")
    for second in range(5, 300, 10):
        script.samples(web, "main", at=second)
    script.keep_up(400)
    with editing(script.write(tmp_path / "db")) as db:
        thin(db, [0], 300)
    assert windows(tmp_path / "db", "--base-until", at(150)) == [0, 120, 120, 300]
    assert windows(tmp_path / "db", "--until", at(150), "--base-since", at(150)) == [180, 300, 0, 180]
    done = harness.fprofctl("diff", "-i", tmp_path / "db", "--since", at(150), "--ago", "10s", check=False)
    assert done.returncode == 1 and "only in slots of 1m00s" in done.stderr


def recording(path, runs, samples, seconds):
    """Of a job that is all in `work`. With no runs it is of a process, and with None it is a daemon's history."""
    script = Script(until=seconds)
    script.samples(script.thread(10, "job"), "main work", samples)
    with editing(script.write(path)) as db:
        if runs is not None:
            row = (START - 1) * SECOND, (START + seconds + 1) * SECOND, runs
            db.execute("INSERT INTO recordings VALUES (?, ?, 'job', ?, 0)", row)
    return path


@pytest.mark.parametrize("options", [[], ["--absolute"]])
def test_recordings_of_a_command_compare_by_cost_per_run(tmp_path, options):
    options = ["--base", recording(tmp_path / "old", 3, 300, 3), *options]
    slower, longer = recording(tmp_path / "slower", 3, 900, 9), recording(tmp_path / "longer", 6, 640, 6)
    assert heading(slower, *options)[2] == "In all: 1.00s to 3.00s per run, x3.00, which is beyond sampling noise"
    answer = harness.view("diff", longer, *options)
    assert (answer["change_unit"], answer["base_runs"], answer["runs"]) == ("microseconds per run", 3, 6)
    assert (answer["rows"][0]["self_change"], answer["rows"][0]["self_is_noise"]) == (66666.667, True)
    assert heading(slower, "-i", longer, *options)[2].startswith("In all: 1.00s to 1.71s per run")


def test_more_runs_tell_a_smaller_change_from_noise(tmp_path):
    for runs, is_noise in (2, True), (20, False):
        old, new = (recording(tmp_path / f"{runs}-{cost}", runs, runs * cost, 40) for cost in (100, 110))
        assert harness.view("diff", new, "--base", old)["rows"][0]["self_is_noise"] == is_noise


@pytest.mark.parametrize("runs", [0, None])
def test_a_side_without_runs_compares_by_rate_and_names_the_other_reading(tmp_path, runs):
    old, new = recording(tmp_path / "old", runs, 300, 3), recording(tmp_path / "new", 3, 900, 9)
    done = harness.fprofctl("diff", "-i", recording(tmp_path / "once", 1, 900, 9), "--base", old)
    assert "100.0% to 100.0% of a CPU, x1.00" in done.stdout and "--absolute compares their cost: x3.00" in done.stderr
    (line,) = harness.fprofctl("diff", "-i", new, "--base", old).stderr.splitlines()
    assert "the base does not hold whole runs" in line
    done = harness.fprofctl("diff", "-i", new, "--base", old, "--absolute")
    assert "3.00s to 9.00s, x3.00" in done.stdout and "sums of all runs" in done.stderr


def test_a_part_of_a_recording_has_no_runs(tmp_path):
    old, new = recording(tmp_path / "old", 3, 300, 3), recording(tmp_path / "new", 3, 900, 9)
    for name, options in ("whole", []), ("part", ["--until", at(5)]):
        harness.fprofctl("export", "-i", new, "--format", "db", "-o", tmp_path / name, *options)
    sides = [[tmp_path / "whole"], [tmp_path / "part"], [new, "--until", at(5)], [new, "--rate"]]
    units = [harness.view("diff", *side, "--base", old)["change_unit"] for side in sides]
    assert units == ["microseconds per run", *["percent of a CPU"] * 3]


def test_record_stores_what_diff_needs(root, tmp_path):
    job = ["sh", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done"]
    twice = harness.record(tmp_path / "twice", *job, options=["--repeat", 2])
    assert harness.view("diff", twice, "--base", twice)["runs"] == 2


@pytest.mark.parametrize("ending", ["kill -KILL $$", "kill -TERM $PPID; exec sleep 60"], ids=["killed", "interrupted"])
def test_a_run_that_was_cut_short_has_no_cost(root, tmp_path, ending):
    job = f"i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done; if mkdir {tmp_path}/ran; then exit; fi; {ending}"
    cut = harness.record(tmp_path / "cut", "sh", "-c", job, options=["--repeat", 2], check=False)
    assert harness.view("diff", cut, "--base", cut)["change_unit"] == "percent of a CPU"


def as_kind(database, name, unit, period=0):
    with editing(database) as db:
        db.execute("UPDATE kinds SET name = ?, unit = ?, period = ?", [name, unit, period])
    return ["--kind", name, *BEFORE, *AFTER]


@pytest.mark.parametrize(
    "kind, unit, whole, change_unit",
    [
        ("offcpu", "nanoseconds", "35.5% to 43.6% of a thread, x1.23", "percent of a thread"),
        ("faults", "bytes", "338.6 MiB to 415.8 MiB per second, x1.23", "bytes per second"),
        ("misses", "count", "355000000 to 436000000 per second, x1.23", "count per second"),
    ],
)
def test_each_kind_has_its_own_unit(database, kind, unit, whole, change_unit):
    options = as_kind(database, kind, unit)
    assert heading(database, *options)[2].startswith(f"In all: {whole}")
    assert harness.view("diff", database, *options)["change_unit"] == change_unit
    rate_of = harness.view("timeline", database, "--kind", kind).get("rate_of")
    assert rate_of == ("thread" if kind == "offcpu" else None)


@pytest.mark.parametrize("period, noise", [(0, set()), (2 * 10**7, {"wobbles", "steady", "main"})])
def test_a_heap_has_noise_unless_it_is_exact(database, period, noise):
    rows = harness.view("diff", database, *as_kind(database, "alloc", "bytes", period))["rows"]
    assert {row["name"] for row in rows if row["self_is_noise"]} == noise
    assert (rows[0]["name"], rows[0]["count_change"]) == ("doubles", 400 / 20 - 800 / 80)
