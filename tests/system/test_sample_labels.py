"""Labels that single samples have, in the store: fine blocks keep them all, and coarse ones the heaviest."""

import collections
import json
import shutil

import pytest

from harness import fprofctl, view
from scripted import Script, editing, thin


def by_label(database, key):
    rows = view("sql", database, "SELECT labels, sum(count) AS count FROM samples GROUP BY 1")["rows"]
    counts = collections.Counter()
    for row in rows:
        counts[json.loads(row["labels"]).get(key)] += row["count"]
    return counts


@pytest.fixture(scope="module")
def fine(tmp_path_factory):
    script = Script(until=3600)
    threads = [script.thread(10, "api", tid=tid, unit="api.service") for tid in (10, 11)]
    for number in range(6000):
        tenant = "big" if number % 2 else "medium" if number % 4 else f"small{number}"
        labels = {"tenant": tenant, "trace_id": f"{number // 600:032x}", "unit": "forged.service"}
        script.samples(threads[number % 2], f"main for_{tenant[:3]}", at=number / 50, labels=labels)
    script.samples(threads[0], "main idle", 9)
    script.keep_up(3600)
    return script.write(tmp_path_factory.mktemp("labels") / "fine.db")


@pytest.fixture(scope="module")
def coarse(fine):
    with editing(path := shutil.copy(fine, fine.with_name("coarse.db"))) as db:
        thin(db, [0, 1, 2], 3600)
    return path


def test_fine_blocks_keep_every_value(fine):
    tenants = by_label(fine, "tenant")
    assert (tenants["big"], tenants["medium"], tenants["small400"], tenants[None], len(tenants)) == (
        3000,
        1500,
        1,
        9,
        1503,
    )
    assert view("sql", fine, f"SELECT count(*) AS n FROM samples WHERE trace_id = '{3:032x}'")["rows"] == [{"n": 600}]


def test_coarse_blocks_keep_the_heaviest_values_and_fold_the_rest_visibly(coarse):
    assert by_label(coarse, "tenant") == {"big": 3000, "medium": 1500, "(other)": 1500, None: 9}
    assert by_label(coarse, "trace_id") == {"(other)": 6000, None: 9}
    query = "SELECT DISTINCT function FROM samples WHERE json_extract(labels, '$.tenant') = 'medium'"
    assert view("sql", coarse, query)["rows"] == [{"function": "for_med"}]


@pytest.mark.parametrize("tier", ["fine", "coarse"])
def test_views_that_ask_for_no_label_are_as_without(request, tier):
    database = request.getfixturevalue(tier)
    assert [(row["pid"], row["total"]) for row in view("ps", database, "--unit", "api")["rows"]] == [(10, 6009)]
    assert view("flat", database, "--pid", 10)["rows"][0]["self"] == 3000
    assert by_label(database, "unit") == {"api.service": 6009}


@pytest.mark.parametrize("tier", ["fine", "coarse"])
def test_an_exported_database_keeps_them(request, tier, database):
    source = request.getfixturevalue(tier)
    fprofctl("export", "-i", source, "--format", "db", "-o", database)
    assert by_label(database, "tenant") == by_label(source, "tenant")
    assert view("flat", database)["rows"] == view("flat", source)["rows"]
