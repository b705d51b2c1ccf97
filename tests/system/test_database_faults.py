"""A database that is full, read-only, locked, deleted or damaged: fprofd says so once, counts, and carries on."""

import contextlib
import os
import random
import sqlite3
from pathlib import Path

import pytest

import endless
import faults
import harness
from faults import assert_adds_up, assert_named, spin_anew, status, synced
from harness import Daemon
from scripted import START, Script

NOT_WRITTEN = "the database could not be written"


@pytest.fixture
def database(root, tmp_path):
    """On a small filesystem of its own."""
    with faults.own_mounts():
        yield faults.mount_tmpfs(tmp_path / "disk", "4m") / "fprof.db"


@pytest.fixture
def start(cgroup, database, tmp_path):
    return lambda: Daemon(cgroup, database, "-F", 999, log=tmp_path / "log")


@contextlib.contextmanager
def full(database):
    if Path(f"{database}-wal").exists():  # or commits would go on in the room that it has
        harness.run("sqlite3", "-cmd", ".timeout 30000", database, "PRAGMA wal_checkpoint(TRUNCATE)")
    filler = database.with_name("filler")
    assert "No space" in harness.run("dd", "if=/dev/zero", f"of={filler}", "bs=4k", check=False).stderr
    yield
    filler.unlink()


@contextlib.contextmanager
def read_only(database):
    harness.run("mount", "-o", "remount,ro", database.parent)
    yield
    harness.run("mount", "-o", "remount,rw", database.parent)


@contextlib.contextmanager
def locked(database):
    with contextlib.closing(sqlite3.connect(database, timeout=30)) as db:
        db.execute("BEGIN IMMEDIATE")
        yield


def assert_dropped_and_said_once(daemon):
    found = assert_adds_up(daemon.database)
    assert sum(loss["count"] for loss in found["losses"] if loss["reason"] == NOT_WRITTEN) >= 10
    assert daemon.log().count("dropping samples") == daemon.log().count("can be written again") == 1


def test_a_brief_lock_loses_nothing(cgroup, start, database, tmp_path):
    with start():
        with locked(database):
            pid = spin_anew(cgroup, tmp_path)
            assert status(database)["daemon"] != "running"
    assert_named(database, pid)
    assert not faults.own_losses(assert_adds_up(database))


@pytest.mark.parametrize("fault", [full, pytest.param(locked, marks=pytest.mark.long)])
def test_unwritable_for_a_while(cgroup, start, database, tmp_path, fault):
    with start() as daemon:
        before = spin_anew(cgroup, tmp_path)
        synced(database)
        with fault(database):
            for _ in range(2):
                spin_anew(cgroup, tmp_path)
                harness.wait_until(lambda: status(database)["unrecorded_losses"], "fprofd to tell of its losses")
            harness.wait_until(lambda: "Dropped:" in harness.fprofctl("status", "-i", database).stdout, "the count")
            reason = "is full" if fault is full else f"is locked by process {os.getpid()} "
            asked = harness.fprofctl("flat", "-i", database).stderr
            assert "fprofd cannot write" in asked and reason in asked and "did not answer" not in asked
            assert reason in harness.view("doctor", database)["service"] and reason in status(database)["write_failure"]
        synced(database)
        after = spin_anew(cgroup, tmp_path)
    assert_named(database, before)
    assert_named(database, after)
    assert_dropped_and_said_once(daemon)


def test_a_stack_that_was_dropped_is_stored_by_the_next_commit(cgroup, start, database):
    """The stack has crossed from the kernel, and would not do so again before the next slot."""
    with start():
        process = endless.burn(cgroup.start(endless.named("alpha")))
        synced(database)
        with full(database):
            endless.burn(process, 0.05)
            harness.wait_until(lambda: status(database)["write_failure"], "a failure")
        before = synced(database)
        endless.burn(process, 0.1)
        after = synced(database)
    assert after["samples"] - before["samples"] >= 50
    assert faults.own_losses(after) == faults.own_losses(before)


@pytest.mark.long
@pytest.mark.parametrize("fault", [full, read_only, locked])
@pytest.mark.parametrize("exists", [True, False])
def test_unwritable_at_the_start(cgroup, start, database, tmp_path, fault, exists):
    if exists:
        start().stop()
    with contextlib.ExitStack() as running:
        with fault(database):
            daemon = running.enter_context(start())
            cgroup.run(harness.workload("split.c"), 6)  # longer than between two commits
            if fault is not read_only:  # where it cannot make its socket
                assert "fprofd cannot write" in harness.fprofctl("flat", "-i", database, check=False).stderr
        harness.wait_until(database.with_suffix(".db.sock").exists, "fprofd to try again")
        synced(database)
        after = spin_anew(cgroup, tmp_path)
    assert_named(database, after)
    assert_dropped_and_said_once(daemon)


def test_read_only_to_the_end_is_an_error(start, database):
    with read_only(database):
        daemon = start()
        daemon.process.terminate()
        assert daemon.process.wait(60) == 1
    assert daemon.log().count("Read-only") == 1


@pytest.mark.parametrize("pattern", ["fprof.db", "fprof.db-wal", pytest.param("*", marks=pytest.mark.long)])
def test_deleted(cgroup, start, database, tmp_path, pattern):
    with start() as daemon:
        before = spin_anew(cgroup, tmp_path)
        synced(database)
        harness.run("rm", "-r", *database.parent.glob(pattern))
        harness.wait_until(lambda: ask_for_commit(database) and "was deleted" in daemon.log(), "fprofd to notice")
        synced(database)
        after = spin_anew(cgroup, tmp_path)
    assert_named(database, after)
    if pattern.endswith("wal"):
        assert_named(database, before)
    assert_adds_up(database)
    assert daemon.log().count("was deleted") == 1


def test_replaced_while_a_reader_has_it_open(cgroup, start, database, tmp_path):
    script = Script()
    script.samples(script.thread(10, "restored"), "main", 7)
    with start() as daemon, contextlib.closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as reader:
        spin_anew(cgroup, tmp_path)
        synced(database)
        reader.execute("SELECT count(*) FROM blocks").fetchall()
        script.write(database.with_name("backup")).rename(database)
        harness.wait_until(lambda: "or replaced" in daemon.log(), "fprofd to notice")
        synced(database)
    faults.assert_sound(database)
    assert harness.view("ps", database, "--comm", "restored")["total"] == 7


@pytest.mark.long
def test_moved_while_a_reader_holds_its_wal(cgroup, start, database, tmp_path):
    moved = database.with_name("moved.db")
    with start() as daemon, contextlib.closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM boots").fetchall()
        pid = spin_anew(cgroup, tmp_path)
        synced(database)
        database.rename(moved)
        harness.wait_until(lambda: "orphan-1" in daemon.log(), "fprofd to notice")
    Path(f"{database}.orphan-1").rename(f"{moved}-wal")
    assert_named(moved, pid)


def ask_for_commit(database):
    return not harness.fprofctl("status", "-i", database, check=False).returncode


def spoil(database, first_page):
    with database.open("r+b") as file:
        file.seek(4096 * first_page)
        file.write(b"spoilt! " * ((database.stat().st_size - file.tell()) // 8))
    return database.read_bytes()


def test_damaged_at_the_start_twice(cgroup, start, database, tmp_path):
    start().stop()
    kept = []
    for _ in range(2):
        kept.append(spoil(database, first_page=1)[4096:])
        with start() as daemon:
            pid = spin_anew(cgroup, tmp_path)
        assert_named(database, pid)
        assert daemon.log().count("it is kept as") == 1
    assert [Path(f"{database}.damaged-{number}").read_bytes()[4096:] for number in (1, 2)] == kept


@pytest.mark.parametrize("first_page", [0, 1], ids=["header", "tables"])
def test_damaged_while_running(cgroup, start, database, tmp_path, first_page):
    with start() as daemon:
        synced(database)
        if first_page:  # so that fprofd's cache is void, and it reads the file again
            harness.run("sqlite3", "-cmd", ".timeout 30000", database, "PRAGMA wal_checkpoint(TRUNCATE)")
        spoilt = spoil(database, first_page)
        harness.wait_until(lambda: ask_for_commit(database) and "it is kept as" in daemon.log(), "fprofd to notice")
        pid = spin_anew(cgroup, tmp_path)
    assert_named(database, pid)
    assert_adds_up(database)
    assert daemon.log().count("it is kept as") == 1
    assert Path(f"{database}.damaged-1").read_bytes() == spoilt
    assert Path(f"{database}.damaged-1-wal").exists()


def test_a_damaged_index_does_not_cost_the_file(cgroup, start, database, tmp_path):
    with start():
        before = spin_anew(cgroup, tmp_path)
    find = "SELECT rootpage FROM sqlite_schema WHERE name = 'blocks_by_time'"
    with database.open("r+b") as file:
        file.seek(4096 * (int(harness.run("sqlite3", database, find).stdout) - 1))
        file.write(b"spoilt! " * 512)
    with start() as daemon:
        spin_anew(cgroup, tmp_path)
        harness.wait_until(lambda: ask_for_commit(database) and "made anew" in daemon.log(), "fprofd to notice")
        synced(database)
        after = spin_anew(cgroup, tmp_path)
    assert_named(database, before)
    assert_named(database, after)
    assert_adds_up(database)
    assert not harness.fprofctl("flat", "-i", database).stderr and not list(database.parent.glob("*.damaged-*"))


def test_history_stops_growing_before_it_fills_a_small_disk(database):
    chance, script, end = random.Random(1), Script(until=12 * 3600), 12 * 3600
    thread = script.thread(1, "app")
    for second in range(0, end, 20):
        for _ in range(20):
            script.samples(thread, [f"f{chance.randrange(200)}" for _ in range(20)], at=second)
        if second % 60 == 40:
            script.keep_up(second + 20)
    found = status(script.write(database))
    assert found["samples"] == end
    assert START < found["fine_since"] <= START + end - 3600
