"""Rollups and expiry, on scripted history whose answers are known."""

import collections
import contextlib
import random
import sqlite3

import pytest

import harness
from scripted import START, Script, editing, thin

HOURS = 3
END = HOURS * 3600


def random_stack(chance):
    frames = ["start", "main#3"]
    while chance.random() < 0.85 and len(frames) < 12:
        name = f"f{min(chance.randrange(40), chance.randrange(40))}"
        frames.append(f"{name}#{chance.randrange(1, 4)}" + (">>inlined#9" if chance.random() < 0.1 else ""))
    return frames if chance.random() < 0.98 else ["[incomplete]", *frames[1:]]


def names_in(stack):
    return [step.partition("#")[0] for frame in stack for step in frame.split(">>")]


def steady_history(path, **retention):
    """Two servers and brief compilers, alike in every hour. Returns the samples as (second, pid, stack, count)."""
    chance, script, samples = random.Random(1), Script(until=END), []
    threads = {(10, tid): script.thread(10, "web", tid=tid) for tid in (10, 11)} | {(20, 20): script.thread(20, "web")}
    for second in range(0, END, 30):
        brief = 1000 + second
        if second % 3600 == 0:
            chance.seed(1)
        owners = [*threads.items(), ((brief, brief), script.thread(brief, "cc", brief=1))]
        for (pid, _), thread in owners:
            for _ in range(12):
                stack, count = random_stack(chance), chance.randint(1, 2)
                script.samples(thread, stack, count, at=second + 1)
                samples.append((second, pid, stack, count))
        if second % 600 == 570:
            script.keep_up(second + 30, **retention)
    script.write(path)
    return samples


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """The same samples twice: with every tier, and with nothing finer than hours before the last one."""
    folder = tmp_path_factory.mktemp("history")
    samples = steady_history(folder / "whole")
    (folder / "thinned").write_bytes((folder / "whole").read_bytes())
    with editing(folder / "thinned") as db:
        thin(db, range(3), END - 3600)
    return folder / "whole", folder / "thinned", samples


def expected_flat(samples, wanted=lambda second, pid: True):
    rows = collections.defaultdict(lambda: [0, 0])
    for second, pid, stack, count in samples:
        if wanted(second, pid):
            rows[names_in(stack)[-1]][0] += count
            for name in set(names_in(stack)):
                rows[name][1] += count
    return dict(rows)


def flat(database, *options):
    return {row["name"]: [row["self"], row["total"]] for row in harness.view("flat", database, *options)["rows"]}


def window(since, until):
    return "--since", f"@{START + since}", "--until", f"@{START + until}"


def test_flat_stays_exact_for_processes_and_programs(history):
    _, thinned, samples = history
    assert flat(thinned) == expected_flat(samples)
    assert flat(thinned, "--pid", 10) == expected_flat(samples, lambda _, pid: pid == 10)
    assert flat(thinned, "--comm", "cc") == expected_flat(samples, lambda _, pid: pid >= 1000)
    view = harness.view("flat", thinned)
    assert view["incomplete"] == sum(count for _, _, stack, count in samples if stack[0] == "[incomplete]")
    assert (view["folded"], view["longest_slot_ns"]) == (0, 3600 * 10**9)


def test_the_finest_data_that_is_left_answers(history):
    whole, thinned, samples = history
    assert flat(whole, *window(100, 200)) == expected_flat(samples, lambda second, _: 100 <= second + 1 < 200)
    assert harness.view("tree", whole)["folded"] == 0
    assert harness.view("tree", thinned, *window(END - 3600, END))["folded"] == 0


def test_a_window_grows_to_the_slots_that_are_left_and_says_so(history):
    _, thinned, samples = history
    view = harness.view("flat", thinned, *window(100, 200))
    assert (view["since"], view["until"]) == (START, START + 3600)
    assert flat(thinned, *window(100, 200)) == expected_flat(samples, lambda second, _: second < 3600)


def test_other_views_state_their_folded_share(history):
    _, thinned, samples = history
    stacks = harness.folded(thinned)
    assert harness.count(stacks) == sum(count for *_, count in samples)
    folded = harness.count(stacks, lambda frames: frames[-1] == "[small calls]")
    assert 0 < folded == harness.view("tree", thinned)["folded"]
    heading = harness.fprofctl("tree", "-i", thinned).stdout.splitlines()[0]
    assert "% folded" in heading and "coarse" in heading


def test_leaves_keep_their_lines_and_callers_lose_theirs(history):
    stacks = dict(harness.folded(history[1], "--by", "line", *window(0, 3600)))
    assert stacks[("start", "main at app.c:3")] > 0
    assert not any(" at " in frame for frames in stacks for frame in frames[:-2])


def test_brief_processes_merge(history):
    rows = harness.view("ps", history[1], *window(0, 3600))["rows"]
    assert sorted((row["pid"], row["name"]) for row in rows) == [(0, "cc (brief processes)"), (10, "web"), (20, "web")]


@pytest.mark.parametrize("options", [[], ["--tree"], ["--by", "module"], ["--no-inline"]])
def test_a_steady_load_shows_no_change_against_its_coarse_past(history, options):
    def all_rows(rows):
        return [found for row in rows for found in (row, *all_rows(row.get("children", ())))]

    view = harness.view("diff", history[1], *window(END - 3600, END), "--ago", "2h", *options)
    rows = all_rows(view.get("rows") or view["roots"])
    assert rows and all(row["total_is_noise"] and row["self_is_noise"] for row in rows)


def test_timeline_and_spans(history):
    _, thinned, samples = history
    assert sum(row["total"] for row in harness.view("timeline", thinned)["rows"]) == sum(row[3] for row in samples)
    assert harness.view("spans", thinned, "--limit", 1)["since"] == START + END - 3600
    assert "status" in harness.fprofctl("spans", "-i", thinned, *window(0, 60), check=False).stderr


def test_status_shows_each_detail(history):
    status = harness.view("status", history[1])
    assert (status["fine_since"], status["hours_since"]) == (START + END - 3599, START + 1)
    assert "by the hour" in harness.fprofctl("status", "-i", history[1]).stdout


def table_sizes(database, *tables):
    with contextlib.closing(sqlite3.connect(database)) as db:
        assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return [db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables]


def test_age_expires_samples_with_their_processes(tmp_path):
    samples = steady_history(tmp_path / "db", age=3600)
    assert flat(tmp_path / "db") == expected_flat(samples, lambda second, _: second >= END - 3600)
    assert table_sizes(tmp_path / "db", "processes")[0] < 160  # of 362, with 120 in the last hour


def test_names_expire(tmp_path):
    script = Script(until=7200)
    thread = script.thread(10, "web")
    script.samples(thread, "k_old k_older", at=1)
    script.keep_up(60, age=600)
    script.samples(thread, "main", at=7190)
    script.keep_up(7200, age=600)
    assert flat(script.write(tmp_path / "db")) == {"main": [1, 1]}
    with contextlib.closing(sqlite3.connect(tmp_path / "db")) as db:
        assert not db.execute("SELECT 1 FROM functions WHERE name LIKE 'k_%'").fetchall()
        assert not db.execute("SELECT 1 FROM modules WHERE name = '[kernel]'").fetchall()


def test_a_clock_that_leaps_ahead_expires_nothing(tmp_path):
    script = Script(until=100)
    script.samples(script.thread(10, "web"), "main", at=1)
    script.keep_up(400 * 86400)
    assert flat(script.write(tmp_path / "db")) == {"main": [1, 1]}


def test_size_gives_up_detail_before_history_and_keeps_the_last_hour(history, tmp_path):
    size = history[0].stat().st_size
    samples = steady_history(tmp_path / "db", size=size * 5 // 4)
    assert (tmp_path / "db").stat().st_size < size
    assert flat(tmp_path / "db") == expected_flat(samples)
    assert START < harness.view("spans", tmp_path / "db", "--limit", 1)["since"] <= START + END - 3600
