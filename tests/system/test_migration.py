"""Files that the release of format 1 wrote give the answers that it gave: untouched, in mid-migration and afterwards.

databases/format-1.tar.xz has them, with its own answers in each view and to the manual's SQL. `history` has every kind
and tier, `killed` was left by kill -9 with its WAL, and `exported` came from `export --format db`.
"""

import contextlib
import hashlib
import itertools
import json
import os
import signal
import sqlite3
import tarfile
from pathlib import Path

import pytest

import faults
import harness
from harness import Daemon

FILES = ["history", "killed", "exported"]
# About the file, or about the sampling, which a new fprofd adds to.
NOT_ABOUT_SAMPLES = {"database", "block_bytes", "name_bytes", "disk_bytes", "frequency", "cpus"}
NOT_ABOUT_SAMPLES |= {f"{tier}_bytes" for tier in ("fine", "minutes", "ten_minutes", "hours", "days")}


def ask(database, question):
    done = harness.fprofctl(*question, "-i", database, check=False, env=os.environ | {"TZ": "UTC"})
    assert "damaged" not in done.stderr
    return json.loads(done.stdout) if done.stdout.startswith("{") else done.stdout


def assert_holds(now, then, where):
    """An answer may have gained keys."""
    if isinstance(then, dict):
        for key in then.keys() - NOT_ABOUT_SAMPLES:
            assert_holds(now[key], then[key], f"{where} {key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for item, earlier in zip(now, then):
            assert_holds(item, earlier, where)
    else:
        assert now == then, where


def unpack(folder, name):
    with tarfile.open(Path(__file__).with_name("databases") / "format-1.tar.xz") as archive:
        folder.mkdir(exist_ok=True)
        for member in archive:
            if member.name.startswith(name):
                (folder / member.name).write_bytes(archive.extractfile(member).read())
    return folder / f"{name}.db", json.loads((folder / f"{name}.json").read_text())


def assert_same_answers(database, answers, step=1):
    for question, then in answers[::step]:
        assert_holds(ask(database, question), then, " ".join(question))


def query(database, sql):
    with contextlib.closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as db:
        return db.execute(sql).fetchall()


def is_migrated(database):
    return query(
        database, "SELECT user_version, 'migration' IN (SELECT name FROM sqlite_schema) FROM pragma_user_version"
    ) == [(2, 0)]


def migrate(database, *options, **run_options):
    return harness.run(harness.BIN / "../tests/unit/migrate", database, *options, **run_options)


@pytest.mark.parametrize("name", FILES)
def test_a_reader_leaves_it_untouched(tmp_path, name):
    database, answers = unpack(tmp_path, name)

    def digests():
        return [
            hashlib.sha256(path.read_bytes()).digest()
            for path in sorted(tmp_path.glob("*.db*"))
            if "-shm" not in path.name
        ]

    before = digests()
    assert_same_answers(database, answers)
    for (verb, sql, *_), then in answers[-5:]:
        shown = harness.run(
            "sqlite3",
            "-readonly",
            "-json",
            database,
            f".load {harness.EXTENSION}",
            sql,
            env=harness.extension_environment() | {"TZ": "UTC"},
        )
        assert verb == "sql" and len(json.loads(shown.stdout or "[]")) == len(then["rows"])
    assert digests() == before


@pytest.mark.parametrize("name", FILES)
def test_migrated_it_gives_the_same_answers_and_is_like_a_new_file(tmp_path, name):
    database, answers = unpack(tmp_path, name)
    migrate(database)
    assert is_migrated(database)
    assert_same_answers(database, answers)
    migrate(tmp_path / "new.db")
    shape = "SELECT m.name, p.name FROM sqlite_schema m LEFT JOIN pragma_table_info(m.name) p ORDER BY 1, 2"
    assert query(database, shape) == query(tmp_path / "new.db", shape)
    harness.run("sqlite3", database, "UPDATE functions SET name = 'x' || name")
    assert "is damaged" in harness.fprofctl("flat", "-i", database).stderr


@pytest.mark.parametrize("name", [FILES[0], *(pytest.param(name, marks=pytest.mark.long) for name in FILES[1:])])
def test_fprofd_migrates_it_while_it_samples(cgroup, tmp_path, name):
    database, answers = unpack(tmp_path, name)
    until = "--until", f"@{query(database, 'SELECT max(until) FROM runs')[0][0] // 10**9 + 1}"
    exact = [["flat", "--kind", kind, "--format", "json", *until] for kind in ("cpu", "offcpu", "faults", "alloc")]
    before = [answer and answer["rows"] for answer in (ask(database, question) for question in exact)]
    with Daemon(cgroup, database, "-F", 999, "--retain", "36500d"):
        pid = faults.spin_anew(cgroup, tmp_path)
        harness.wait_until(lambda: is_migrated(database), "the migration")
    faults.assert_named(database, pid)
    assert [answer and answer["rows"] for answer in (ask(database, question) for question in exact)] == before
    assert before[0] == answers[0][1]["rows"]


@pytest.mark.parametrize("step", [37, pytest.param(1, marks=pytest.mark.long)])
def test_a_kill_at_any_write_loses_nothing(tmp_path, step):
    for number in itertools.count(1, step):
        database, answers = unpack(tmp_path / str(number), "history")
        status = migrate(database, env=faults.faulty_host(write=number, errno=0), check=False).returncode
        assert status in (0, -signal.SIGKILL)
        faults.assert_sound(database)
        assert_same_answers(database, answers, step=7)
        migrate(database)
        assert is_migrated(database)
        assert_same_answers(database, answers[3:], step=7)
        if not status:
            break
    assert number > 100


def test_it_is_rescued_without_its_header(tmp_path):
    database, _ = unpack(tmp_path, "history")
    aside = tmp_path / "history.db.damaged-1"
    aside.write_bytes(bytes(100) + database.read_bytes()[100:])
    harness.fprofctl("export", "-i", aside, "--format", "db", "-o", tmp_path / "saved.db")
    assert faults.status(tmp_path / "saved.db")["samples"] == faults.status(database)["samples"]
    assert sorted(harness.folded(tmp_path / "saved.db")) == sorted(harness.folded(database))
