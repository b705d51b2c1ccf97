"""diff --fail-over, on recordings whose runs are written here. tests/bench/regressions.py has it on real ones."""

import json
import random

import pytest

import harness
from harness import fprofctl
from scripted import SECOND, START, Script, editing


def recording(path, runs, starts=None):
    """Each run gives its functions' samples."""
    script = Script()
    for number, run in enumerate(runs):
        thread = script.thread(1000 - number, "job", started=starts[number] if starts else 1 + number)
        for name, samples in run.items():
            script.samples(thread, f"main {name}", samples)
    with editing(script.write(path)) as db:
        row = (START - 1) * SECOND, (START + 101) * SECOND, len(runs)
        db.execute("INSERT INTO recordings VALUES (?, ?, 'job', ?, 0)", row)
    return path


def verdict(new, old, *options):
    """What is over 5%, as (name, percent, whether it is noise)."""
    done = fprofctl("diff", "-i", new, "--base", old, "--fail-over", "5%", "--format", "json", *options, check=False)
    answer = json.loads(done.stdout)
    growths = [(row["name"], round(row["percent"]), row["is_noise"]) for row in answer["growths"]]
    fails = not all(is_noise for *_, is_noise in growths)
    assert (done.returncode, answer["fails"], "Fails:" in done.stderr) == (3 * fails, fails, fails)
    return growths


@pytest.fixture
def compare(tmp_path):
    return lambda old, new, *options: verdict(
        recording(tmp_path / "new", new), recording(tmp_path / "old", old), *options
    )


def steady(**run):
    return [run] * 10


def costing(*costs):
    return [dict(a=cost) for cost in costs]


@pytest.mark.parametrize("options", [[], ["--tree"], ["--limit", 1, "--split", "process"]], ids=str)
def test_the_total_and_the_function_are_named(compare, options):
    found = compare(steady(a=300, b=700), steady(a=380, b=720), *options)
    assert found == [("(total)", 10, False), ("a", 8, False)]


def test_a_function_fails_though_another_made_up_for_it(compare):
    assert compare(steady(a=300, b=700), steady(a=400, b=600)) == [("a", 10, False)]


def test_growth_that_is_spread_thin_fails_the_total(compare):
    assert compare(steady(a=300, b=300, c=400), steady(a=330, b=330, c=440)) == [("(total)", 10, False)]


@pytest.mark.parametrize("new", [dict(a=50, b=1000), dict(a=10, b=500)], ids=["just at the bound", "faster"])
def test_a_small_function_may_grow_many_times(compare, new):
    assert compare(steady(a=1, b=999), steady(**new)) == []


def test_few_samples_are_noise(compare):
    assert compare(costing(100), costing(110)) == [("(total)", 10, True), ("a", 10, True)]


def test_steady_runs_need_fewer_samples(compare):
    assert compare(steady(a=100), steady(a=110)) == [("(total)", 10, False), ("a", 10, True)]


def test_the_spread_between_runs_is_noise(compare, tmp_path):
    found = compare(costing(800, 900, 1000, 1100, 1200), costing(1300, 1200, 1100, 1000, 900))
    assert found == [("(total)", 10, True), ("a", 10, True)]
    table = fprofctl("diff", "-i", tmp_path / "new", "--base", tmp_path / "old", "--fail-over", 5).stdout
    assert "which is beyond sampling noise" in table and "Unsure: the total grew by 10.0%" in table


def test_sides_may_differ_in_their_number_of_runs(compare, tmp_path):
    assert compare(costing(990, 1000, 1010), costing(1090, 1100, 1100, 1110))[0] == ("(total)", 10, False)
    varied = recording(tmp_path / "varied", costing(900, 1000, 1200, 1300))
    assert verdict(varied, tmp_path / "old")[0] == ("(total)", 10, True)


def test_a_slow_spell_that_both_sides_shared_cancels_out(compare):
    speeds = [100] * 4 + [150] * 4 + [100] * 2
    found = compare(costing(*(10 * speed for speed in speeds)), costing(*(11 * speed for speed in speeds)))
    assert found[0] == ("(total)", 10, False)


def in_spells(path, work):
    """Twenty runs, one after another, on a machine that keeps changing between two speeds."""
    starts, now = [], 1
    for _ in range(20):
        starts.append(now)
        left = work
        while left > 0:
            left -= 1 if now // 3500 % 2 else 0.6
            now += 1
    return recording(path, costing(*(end - start for start, end in zip(starts, [*starts[1:], now]))), starts)


def test_runs_that_fall_behind_are_set_against_those_beside_them(tmp_path):
    old = in_spells(tmp_path / "old", 1000)
    assert verdict(in_spells(tmp_path / "new", 1100), old)[0] == ("(total)", pytest.approx(10, abs=1), False)
    assert verdict(in_spells(tmp_path / "same", 1000), old) == []


def test_runs_in_a_pause_of_the_base_are_not_set_against_its_last(tmp_path):
    """The sides take turns, and the last run of each of the base's turns happens to be quick."""
    turns = [100 * turn + run for turn in range(2) for run in range(1, 11)]
    old = recording(tmp_path / "old", costing(*([1000] * 9 + [800]) * 2), turns)
    new = recording(tmp_path / "new", costing(*[1000] * 20), [start + 20 for start in turns])
    assert verdict(new, old) == []


def test_slow_runs_that_outlast_the_base_still_count(tmp_path):
    costs = [300] * 13 + [900] * 7
    old = recording(tmp_path / "old", costing(*[300] * 20), [1 + 300 * run for run in range(20)])
    new = recording(tmp_path / "new", costing(*costs), [1 + sum(costs[:run]) for run in range(20)])
    assert verdict(new, old)[0][:2] == ("(total)", 50)


def test_a_cold_run_makes_no_regression(compare):
    assert compare(steady(a=1000), costing(3000, *[1000] * 9)) == []


def test_a_cold_run_hides_no_regression(compare):
    assert compare(costing(3000, *[1000] * 9), steady(a=1100))[0] == ("(total)", 10, False)


def test_shares_leave_out_the_machines_speed(compare):
    slowed = [dict(a=40 * speed, b=60 * speed) for speed in range(5, 15)]
    assert compare(steady(a=300, b=700), slowed, "--normalize") == [("a", 10, False)]


def test_many_functions_raise_no_more_false_alarms(tmp_path):
    """With no allowance, each of 500 functions is a test. One in a hundred is beyond `~` by chance."""
    draw, failures, marked = random.Random(1), 0, 0
    for _ in range(20):
        for side in "old", "new":
            (tmp_path / side).write_text("".join(f"f{i} {round(draw.gauss(400, 20))}\n" for i in range(500)))
        command = ["diff", "-i", tmp_path / "new", "--base", tmp_path / "old", "--fail-over", 0, "--format", "json"]
        done = fprofctl(*command, check=False)
        failures += done.returncode == 3
        marked += any(row["self_change"] > 0 and not row["self_is_noise"] for row in json.loads(done.stdout)["rows"])
    assert failures <= 1 and marked >= 15


@pytest.mark.parametrize("form", ["table", "markdown", "csv"])
def test_every_format_says_which(tmp_path, form):
    (tmp_path / "old").write_text("a 5000\nb 5000\n")
    command = ["diff", "-i", "-", "--base", tmp_path / "old", "--fail-over", "5%", "--format", form]
    done = fprofctl(*command, input="a 6000\nb 4000\n", check=False)
    line = "Fails:  a grew by 10.0% of the total, which is over 5% and beyond noise\n"
    assert (done.returncode, done.stderr, line in done.stdout) == (3, f"fprofctl: {line}", form != "csv")


def test_an_idle_base_allows_nothing(database):
    script = Script()
    script.samples(script.thread(10, "web"), "main", 100, at=60)
    done = fprofctl("diff", "-i", script.write(database), "--at", f"@{START + 50}", "--fail-over", 5, check=False)
    assert done.returncode == 3 and "the total grew, and the base has nothing" in done.stdout


@pytest.mark.parametrize("value", ["-1", "five", "5%%", "nan", "1e9"])
def test_a_bad_percentage_is_wrong_usage(value):
    done = fprofctl("diff", "--ago", "1h", f"--fail-over={value}", check=False)
    assert done.returncode == 2 and "is not a percentage" in done.stderr


def test_the_manuals_recipe(root, tmp_path):
    """The command does its work in children, which count with their run."""
    for name, size in ("old", 1), ("new", 3):
        script = tmp_path / name / "bench"
        script.parent.mkdir()
        script.write_text(f"#!/bin/sh\nhead -c {size}M /dev/urandom | gzip >/dev/null\n")
        script.chmod(0o755)
    done = harness.run_recipe("--fail-over", cwd=tmp_path, check=False)
    assert done.returncode == 3 and "Fails:  the total grew" in done.stderr, done.stderr
    assert "by the spread between runs" in (tmp_path / "comment.md").read_text()


def test_a_run_that_left_no_samples_does_not_pass(tmp_path):
    base = Script()
    base.samples(base.thread(10, "app"), "main", 100)
    sides = "-i", Script().write(tmp_path / "new.db"), "--base", base.write(tmp_path / "old.db")
    done = harness.fprofctl("diff", *sides, "--fail-over", "5%", check=False)
    assert done.returncode == 1 and "nothing to judge" in done.stderr
