"""diff, on databases whose answers are worked out here. A sample is 10 ms, so one a second is 1% of a CPU."""

import pytest

import harness
from scripted import START, Script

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
    line = harness.fprofctl("diff", "-i", database, *BEFORE, *AFTER).stdout.splitlines()[4]
    assert line.split()[:4] == ["+10.0%", "x2.00", "10.0%", "20.0%"]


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


@pytest.mark.parametrize("options", [[], ["--ago", "1h"], ["--base-since", "whenever"]])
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
