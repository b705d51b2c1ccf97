"""`flat` ranks sums before it names them. Whatever it skips, its first rows must be those of the samples."""

import contextlib
import random
import sqlite3

import pytest

import harness
from scripted import PERIOD, START, Script, editing, thin
from test_cli_views import on_terminal
from test_history import flat, random_stack, window


def rows(database, *options):
    return harness.view("flat", database, *options)["rows"]


@pytest.mark.parametrize("seed", range(6))
def test_first_rows_equal_those_of_the_samples(tmp_path, seed):
    chance, script = random.Random(seed), Script(until=200)
    threads = [script.thread(pid, f"program{pid % 2}") for pid in range(1, 5)]
    for second in range(0, 200, 2):
        for _ in range(20):
            weight = PERIOD * chance.choice([1, 1, 1, 3])
            script.samples(chance.choice(threads), random_stack(chance), chance.randint(1, 3), second, weight)
        if second == 98 and seed % 2:
            script.upgrade()
    database = script.write(tmp_path / "db")
    for times in [(), window(1, 199), window(15, 42)]:
        for order in ("self", "total"):
            # A filter makes it read the samples.
            whole = rows(database, *times, "--sort", order, "--no-kernel")
            assert rows(database, *times, "--sort", order) == whole
            for limit in (1, 5, 20):
                assert rows(database, *times, "--sort", order, "--limit", limit) == whole[:limit]
        trim = ("--min-percent", 2, "--min-count", 40, "--limit", 10)
        assert rows(database, *times, *trim) == rows(database, *times, *trim, "--no-kernel")


def test_a_function_that_is_light_in_each_version_can_lead(tmp_path):
    script = Script()
    thread = script.thread(1, "app")
    for version in range(3):
        script.samples(thread, "main spread", 2, at=10 * version)
        script.upgrade()
    script.samples(thread, "k_heavy", 5, at=50)
    assert flat(script.write(tmp_path / "db"), "--limit", 1) == {"spread": [6, 6]}


def test_better_names_reach_the_past(tmp_path):
    script = Script()
    thread = script.thread(1, "app")
    script.samples(thread, "main one", 2)
    script.samples(thread, "main two", 2)
    script.samples(thread, "k_heavy", 3)
    script.rename("one", "outer>>both")
    script.rename("two", "outer>>both")
    script.samples(thread, "main two", 1, at=20)
    database = script.write(tmp_path / "db")
    assert flat(database, "--limit", 1) == {"both": [5, 5]}
    assert flat(database)["outer"] == [0, 5]


def test_coarse_sums_of_renamed_code_keep_versions_apart_and_say_coarse(tmp_path):
    script = Script()
    thread = script.thread(1, "app")
    script.samples(thread, "app+0x10 app+0x20", 1)
    script.upgrade()
    script.samples(thread, "app+0x10 app+0x20", 9, at=20)
    script.keep_up(60)
    for version, name in enumerate(["old", "new"]):
        script.rename("app+0x10", name, version)
        script.rename("app+0x20", name, version)
    database = script.write(tmp_path / "db")
    assert flat(database) == {"old": [1, 1], "new": [9, 9]}
    assert "coarse" not in harness.fprofctl("flat", "-i", database).stdout
    with editing(database) as db:
        thin(db, [0], 60)
    assert flat(database) == {"old": [1, 1], "new": [9, 9]}
    assert "coarse" in harness.fprofctl("flat", "-i", database).stdout


def test_a_function_that_was_two_counts_once_in_coarse_totals(tmp_path):
    script = Script(until=3600)
    for pid in 1, 2:
        thread = script.thread(pid, "app")
        for stack, count in ("main app+0x10 app+0x20", 5), ("main app+0x10", 2), ("main app+0x20 leaf", 1):
            script.samples(thread, stack, count)
    script.keep_up(60)
    for place in "app+0x10", "app+0x20":
        script.rename(place, "work")
    script.keep_up(3600)
    database = script.write(tmp_path / "db")
    for tiers in [0], [1, 2]:  # from before the renaming, and rolled up after it
        with editing(database) as db:
            thin(db, tiers, 3600)
        harness.fprofctl("export", "-i", database, "--format", "db", "-o", tmp_path / "copy")
        for path in database, tmp_path / "copy":
            assert flat(path) == {"work": [14, 16], "leaf": [2, 2], "main": [0, 16]}
            assert flat(path, "--pid", 2)["work"] == [7, 8]


def test_the_same_names_again_are_no_renaming(tmp_path):
    """A file that cannot be named is tried again with each batch of samples."""
    script = Script()
    script.samples(script.thread(1, "app"), "app+0x10")
    script.rename("app+0x10", "app+0x10")
    assert harness.view("sql", script.write(tmp_path / "db"), "SELECT max(renamed) AS time FROM modules")["rows"] == [
        {"time": 0}
    ]


def test_a_damaged_summary_is_reported_and_its_samples_are_read(tmp_path):
    script = Script()
    script.samples(script.thread(1, "app"), "main work", 5)
    database = script.write(tmp_path / "db")
    with contextlib.closing(sqlite3.connect(database, isolation_level=None)) as db:
        (good,) = db.execute("SELECT summary FROM blocks").fetchone()
        for place in range(len(good)):
            db.execute("UPDATE blocks SET summary = ?", [good[:place] + bytes([good[place] ^ 1]) + good[place + 1 :]])
            assert "is damaged" in harness.fprofctl("flat", "-i", database).stderr
            assert flat(database) == {"work": [5, 5], "main": [0, 5]}


def test_a_long_busy_window_grows_to_whole_slots_unless_fine(tmp_path):
    script = Script(until=600)
    thread = script.thread(1, "app")
    for second in range(0, 600, 5):
        script.samples(thread, "main", 2500, at=second)
    script.keep_up(600)
    database = script.write(tmp_path / "db")

    def covered(*options):
        view = harness.view("flat", database, *options)
        return view["since"] - START, view["until"] - START, view["total"] / 2500

    assert covered(*window(3, 593)) == (0, 600, 120)
    assert covered(*window(3, 593), "--fine") == (3, 593, 118)
    assert covered(*window(3, 93)) == (3, 93, 18)


def test_a_terminal_gets_the_first_thousand_rows_and_is_told(tmp_path):
    script = Script()
    thread = script.thread(1, "app")
    for number in range(1100):
        script.samples(thread, f"function{number}")
    database = script.write(tmp_path / "db")
    shown = on_terminal(100, "flat", "-i", database, "--no-pager")
    assert shown.count("function") == 1000 and "first 1000 rows" in shown
    assert on_terminal(100, "flat", "-i", database, "--no-pager", "--limit", "2000").count("function") == 1100
    assert harness.fprofctl("flat", "-i", database).stdout.count("function") == 1100
