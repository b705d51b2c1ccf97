"""Ids start again when they have run out, and no name or owner is mixed up by that."""

import pytest

from harness import view
from scripted import Script, editing

LAST = {
    "functions": 2**31 - 1,
    "threads": 2**31 - 1,
    "processes": 2**31 - 1,
    "files": 2**31 - 1,
    "modules": 2**26 - 1,
}
LAST |= {"labels": 2**31 - 1, "location_pages": 2**24 - 2}


@pytest.mark.parametrize("table", LAST)
def test_the_last_id_is_taken(database, table):
    script = Script()
    script.samples(script.thread(1, "old"), "main#1 old#2")
    script.write(database)
    with editing(database) as db:
        db.execute(f"CREATE TEMP TABLE last AS SELECT * FROM {table} LIMIT 1")
        change = {
            "processes": "pid = 99",
            "files": "path = 'z'",
            "modules": "name = 'z'",
            "location_pages": "module = 99",
        }
        db.execute(f"UPDATE last SET id = {LAST[table]}, {change.get(table, 'checksum = 0')}")
        db.execute(f"INSERT INTO {table} SELECT * FROM last")
    script = Script()
    script.upgrade()
    thread, names = script.thread(2, "new"), [f"f{number}" for number in range(600)]
    for name in names:
        script.samples(thread, f"{name}#2", at=50)
    script.write(database)
    assert {row["name"]: row["self"] for row in view("flat", database)["rows"]} == dict.fromkeys(["old", *names], 1) | {
        "main": 0
    }
    assert {row["pid"]: row["total"] for row in view("ps", database)["rows"]} == {1: 1, 2: 600}
