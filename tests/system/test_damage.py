"""Damage to a row costs that row alone, and no answer hides it."""

import contextlib
import random
import shutil
import sqlite3

import pytest

import harness
from harness import fprofctl, view
from scripted import START, Script, editing, thin

COLUMNS = "time, pid, tid, comm, host, labels, function, line, file, count, weight"
QUERY = f"SELECT {COLUMNS} FROM samples ORDER BY {COLUMNS}"
QUESTIONS = [
    ["flat"],
    ["flat", "--by", "line", "--since", f"@{START + 3650}"],
    ["tree", "--split", "host,unit,thread", "--by", "instance"],
    ["tree", "--pid", 10],
    ["ps", "--split", "user", "--until", f"@{START + 3700}"],
    ["sql", QUERY],
]


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    script = Script(until=3800)
    threads = [script.thread(10, "web", tid=tid, unit="web.service") for tid in (10, 11)] + [script.thread(20, "cc")]
    for second in [*range(0, 3600, 700), *range(3600, 3800, 25)]:
        for number, thread in enumerate(threads):
            script.samples(thread, f"main#1 work{number}#2>>inner#3 k_read", 2 + number, at=second)
            script.samples(thread, "main#1 idle#9", at=second + 1, labels={"tenant": f"t{second % 3}"})
    script.loss(7, "the ring was full", at=3690)
    script.keep_up(3750)
    path = script.write(tmp_path_factory.mktemp("damage") / "history.db")
    with editing(path) as db:
        thin(db, [0, 1], 3600)
        db.execute("INSERT INTO recordings VALUES (?1, ?1 + 1, 'make', 3, 0)", [START * 10**9])
        db.execute("INSERT INTO cpu_accounts VALUES (?1, ?1 + 1, 1e7, 1e9, 0, 1e9, 0, 0, 0, 0)", [START * 10**9])
    return path


def answers(database):
    """Each is its output, or None if it says that something is damaged."""
    for question in QUESTIONS:
        done = fprofctl(*question, "-i", database, "--format", "json", check=False, errors="replace")
        assert done.returncode in (0, 1), done.stderr
        yield None if "is damaged" in done.stderr else done.stdout
    done = fprofctl("status", "-i", database, errors="replace")
    facts = [line for line in done.stdout.splitlines() if line.startswith(("Samples", "CPU time", "Recorded"))]
    yield None if "is damaged" in done.stderr else facts


def flip_a_bit(db, chance, table, column):
    key = "tier, slot_start" if table == "slots" else "rowid, 0"
    rows = db.execute(f"SELECT {key}, typeof({column}), CAST({column} AS BLOB) FROM {table} WHERE {column} != ''")
    *found, kind, value = chance.choice(rows.fetchall() or [(0, 0, "integer", b"0")])
    if kind == "integer":
        value = int(value) ^ 1 << chance.choice([0, 1, 2, chance.randrange(63)])
    else:
        value = bytearray(value)
        value[chance.randrange(len(value))] ^= 1 << chance.randrange(8)
    with contextlib.suppress(sqlite3.IntegrityError):
        db.execute(f"UPDATE {table} SET {column} = CAST(? AS {kind}) WHERE ({key}) = (?, ?)", [value, *found])


def columns_of(database):
    with contextlib.closing(sqlite3.connect(database)) as db:
        listing = "SELECT m.name, p.name FROM sqlite_schema m, pragma_table_info(m.name) p WHERE m.type = 'table'"
        return db.execute(listing).fetchall()


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 12))])
def test_after_a_flipped_bit_each_answer_is_right_or_says_what_is_damaged(history, database, seed):
    chance, right, reported = random.Random(seed), list(answers(shutil.copy(history, database))), 0
    assert None not in right
    for table, column in columns_of(history):
        with contextlib.closing(sqlite3.connect(shutil.copy(history, database))) as db, db:
            flip_a_bit(db, chance, table, column)
        got = list(answers(database))
        assert [answer or expected for answer, expected in zip(got, right)] == right, (table, column)
        reported += None in got
    assert reported > 40


def damaged_copy(history, database, change):
    harness.run("sqlite3", shutil.copy(history, database), change)
    return database


def test_a_damaged_name_costs_no_sample(history, database):
    damaged_copy(history, database, "UPDATE functions SET name = 'wprk2' WHERE name = 'work2'")
    rows = {row["name"]: row["total"] for row in view("flat", history)["rows"]}
    rows["[damaged]"] = rows.pop("work2")
    assert {row["name"]: row["total"] for row in view("flat", database)["rows"]} == rows
    assert view("flat", database)["damaged"] == 1
    assert "from a damaged database" in fprofctl("flat", "-i", database).stdout.splitlines()[0]


LAST_OF_CC = "WHERE id = (SELECT max(id) FROM blocks WHERE program = 'cc' AND tier = 0)"
DAMAGE = {
    "samples": (f"UPDATE blocks SET data = substr(data, 2) {LAST_OF_CC}", 5),
    "program": (f"UPDATE blocks SET program = 'c' || char(0) {LAST_OF_CC}", 5),
    "names": ("UPDATE location_pages SET data = substr(data, 2)", 0),
    "threads": ("UPDATE threads SET tid = tid + 100", 0),
    "run": ("UPDATE runs SET since = 0", 0),
}


@pytest.mark.parametrize("change, lost", DAMAGE.values(), ids=DAMAGE)
def test_a_rollup_loses_only_what_is_damaged(history, database, capfd, change, lost):
    script = Script()
    script.keep_up(2 * 86400)
    script.write(damaged_copy(history, database, change))
    with contextlib.closing(sqlite3.connect(database)) as db:
        assert db.execute("SELECT count(*) FROM blocks WHERE NOT rolled AND tier < 4").fetchone() == (0,)
    assert "is damaged" in capfd.readouterr().err
    before, after = view("status", history), view("status", database)
    assert (after["samples"], after["lost"]) == (before["samples"] - lost, before["lost"] + lost)


def test_an_export_rescues_all_that_is_whole(history, database, tmp_path):
    damaged_copy(history, database, DAMAGE["samples"][0])
    assert "is damaged" in fprofctl("export", "-i", database, "--format", "db", "-o", tmp_path / "saved").stderr
    saved = fprofctl("flat", "-i", tmp_path / "saved")
    assert not saved.stderr and view("flat", tmp_path / "saved")["total"] == view("flat", history)["total"] - 5
