"""Which stored profiles of resident memory a view shows, in every tier."""

import pytest

from harness import fprofctl, view
from scripted import START, Script, editing, thin

HOUR = 3600
ENDED = {"ended": "yes"}


def write_history(path):
    """`api` leaks 1 byte a second and is replaced after 2 hours. `cache` stays at 500 bytes."""
    script = Script(until=4 * HOUR)
    script.use_kind("resident")
    old, new, cache = script.thread(10, "api"), script.thread(11, "api"), script.thread(20, "cache")
    for second in range(100, 4 * HOUR, 200):
        api, age = (old, second) if second < 2 * HOUR + 200 else (new, second - 2 * HOUR)
        # The first of each two, in the same slot, is replaced.
        script.samples(api, "main churn", at=second, weight=9000)
        script.samples(api, "main leak", at=second + 5, weight=age)
        script.samples(cache, "main fill", at=second, weight=250, count=2)
    script.samples(old, "main leak", at=2 * HOUR + 150, weight=7777, labels=ENDED)
    script.keep_up(5 * HOUR)
    return script.write(path)


@pytest.fixture
def history(database):
    return write_history(database)


def at(second):
    return f"@{START + second}"


def sizes(database, *options):
    return {
        row["name"]: row["self"]
        for row in view("flat", database, "--kind", "resident", *options)["rows"]
        if row["self"]
    }


def test_each_running_process_counts_once_as_it_last_was(history):
    assert sizes(history) == {"leak": 7100, "fill": 500}
    assert sizes(history, "--until", at(1000)) == {"leak": 900, "fill": 500}
    assert sizes(history, "--until", at(902)) == {"churn": 9000, "fill": 500}
    assert sizes(history, "--until", at(2 * HOUR + 320)) == {"leak": 300, "fill": 500}
    rows = view("ps", history, "--kind", "resident")["rows"]
    assert [row["total"] for row in rows] == [7100, 500]


def test_a_process_that_has_ended_counts_if_it_is_asked_for(history):
    assert sizes(history, "--pid", 10) == {"leak": 7777}
    assert sizes(history, "--since", at(HOUR)) == {"leak": 7777 + 7100, "fill": 500}
    assert sizes(history, "--since", at(3 * HOUR)) == {"leak": 7100, "fill": 500}


@pytest.mark.parametrize("tiers", [[0], [0, 1], [0, 1, 2]])
def test_coarse_tiers_have_each_slots_last_profile(history, tiers):
    with editing(history) as db:
        thin(db, tiers, 4 * HOUR)
    assert sizes(history) == {"leak": 7100, "fill": 500}
    assert sizes(history, "--until", at(HOUR)) == {"leak": 3500, "fill": 500}
    assert sizes(history, "--until", at(3 * HOUR)) == {"leak": 3500, "fill": 500}
    assert sizes(history, "--pid", 10) == {"leak": 7777}


def test_a_replaced_profile_no_longer_counts_as_taken(database):
    script = Script(until=HOUR, taken=3 * 2)
    script.use_kind("resident")
    api = script.thread(10, "api")
    for second in 1, 20, 200:
        script.samples(api, "main leak", at=second, weight=second, count=2)
    script.keep_up(HOUR)
    status = view("status", script.write(database))
    assert (status["taken"], status["samples"], status["lost"]) == (2, 2, 0)


def test_a_profile_needs_nothing_that_came_before(history):
    with editing(history) as db:
        db.execute("DELETE FROM blocks WHERE slot_start < ?", [(START + 3 * HOUR) * 10**9])
    assert sizes(history) == {"leak": 7100, "fill": 500}


def test_diff_compares_two_moments(history):
    for times in ["--base-until", at(1000), "--until", at(2000)], ["--at", at(1000), "--until", at(2000)]:
        rows = view("diff", history, "--kind", "resident", *times)["rows"]
        assert {row["name"]: row["self_change"] for row in rows if row["self_change"]} == {"leak": 1000}


def test_a_view_over_time_is_refused(history):
    done = fprofctl("timeline", "-i", history, "--kind", "resident", check=False)
    assert done.returncode and "is a snapshot" in done.stderr
