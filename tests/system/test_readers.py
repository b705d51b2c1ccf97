"""Whoever may read a database can neither stop fprofd nor make its files outgrow max-size."""

import contextlib
import fcntl
import os
import socket
import sqlite3
import subprocess
from pathlib import Path

import pytest

import faults
import harness
from faults import assert_adds_up, assert_named, spin_anew, status, synced
from harness import Daemon, fprofctl
from scripted import Script

MAX_SIZE = 4 << 20
VOID = "so this one is void"
THIS_PROCESS = f"process {os.getpid()} ("


@pytest.fixture
def start(root, cgroup, database):
    return lambda: Daemon(cgroup, database, "-F", 999, "--max-size", MAX_SIZE)


@contextlib.contextmanager
def in_a_query(database):
    with contextlib.closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as db:
        db.execute("BEGIN")
        db.execute("SELECT count(*) FROM blocks").fetchall()
        yield db


@contextlib.contextmanager
def read_locks(*paths):
    """On every byte, through descriptors that are read-only."""
    with contextlib.ExitStack() as files:
        for path in paths:
            fcntl.lockf(files.enter_context(open(path, "rb")), fcntl.LOCK_SH)
        yield


def size_on_disk(database):
    return sum(path.stat().st_size for path in (database, Path(f"{database}-wal")))


def commit_until(database, condition, what):
    """Each question costs a commit, and so some of the WAL."""

    def commit():
        for _ in range(10):
            assert ask_for_commit(database)
            assert size_on_disk(database) <= MAX_SIZE
        return condition()

    harness.wait_until(commit, what, timeout=60)


def ask_for_commit(database):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(f"{database}.sock")
        return connection.recv(4096)


def evictions(database):
    notices = Path(f"{database}.evictions")
    return notices.stat().st_size // 2 if notices.exists() else 0


def test_a_long_query_has_the_free_room_and_no_more(cgroup, start, database, tmp_path):
    with start() as daemon:
        before = spin_anew(cgroup, tmp_path)
        synced(database)
        with in_a_query(database) as db:
            rows = db.execute("SELECT * FROM runs").fetchall()
            commit_until(database, lambda: size_on_disk(database) > MAX_SIZE / 2, "the WAL to grow")
            db.execute("PRAGMA shrink_memory")
            assert not evictions(database) and db.execute("SELECT * FROM runs").fetchall() == rows
            assert THIS_PROCESS in harness.view("doctor", database)["readers"]
            commit_until(database, lambda: evictions(database) >= 2, "two evictions")
            after = spin_anew(cgroup, tmp_path)
        assert not synced(database)["readers"]
    assert daemon.log().count(THIS_PROCESS) == 1
    assert_named(database, before)
    assert_named(database, after)
    assert not faults.own_losses(assert_adds_up(database))
    faults.assert_sound(database)


def test_an_idle_connection_holds_nothing_back_after_a_restart(start, database):
    with contextlib.ExitStack() as stack:
        with start():
            db = stack.enter_context(contextlib.closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)))
            db.execute("SELECT count(*) FROM blocks").fetchall()
        with start():
            for _ in range(300):
                assert ask_for_commit(database)
            assert not evictions(database) and size_on_disk(database) < MAX_SIZE / 4


def test_read_locks_on_every_byte_stop_nothing(cgroup, start, database, tmp_path):
    start().stop()
    with read_locks(database), start() as daemon:
        with contextlib.ExitStack() as locks:
            harness.wait_until(lambda: try_to_enter(locks, read_locks(Path(f"{database}-shm"))), "a pause")
            pid = spin_anew(cgroup, tmp_path)
            commit_until(database, lambda: evictions(database) >= 2, "two evictions")
            assert status(database)["daemon"] == "running"
            second = harness.run(harness.FPROFD, "--db", database, "--cgroup", cgroup.path, check=False)
            assert second.returncode == 1 and "another fprofd" in second.stderr
    assert THIS_PROCESS in daemon.log() and "dropping" not in daemon.log()
    assert_named(database, pid)
    faults.assert_sound(database)
    assert not Path(f"{database}.lock").exists()


def try_to_enter(stack, context):
    with contextlib.suppress(BlockingIOError):
        stack.enter_context(context)
        return True


def test_queries_from_before_the_start_fail_clearly_once_they_are_evicted(cgroup, start, database, tmp_path):
    script = Script()
    script.samples(script.thread(10, "old"), "main", 7)
    script.write(database)
    sqlite = ["sqlite3", "-readonly", "-cmd", f".load {harness.EXTENSION}", database]
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, bufsize=1)

    def ask(sql):
        print(f"PRAGMA shrink_memory; {sql};", file=shell.stdin)
        return shell.stdout.readline()

    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n CROSS JOIN samples"
    with harness.start(*sqlite, env=harness.extension_environment(), **pipes) as shell, contextlib.ExitStack() as end:
        assert ask("BEGIN; SELECT total(count) FROM samples") == "7.0\n"
        with start() as daemon:
            query = harness.start("nice", harness.FPROFCTL, "sql", "-i", database, endless, **pipes)
            end.callback(query.kill)
            pid = spin_anew(cgroup, tmp_path)
            commit_until(database, lambda: size_on_disk(database) > MAX_SIZE / 2, "the WAL to grow")
            assert ask("SELECT total(count) FROM samples") == "7.0\n" and query.poll() is None
            commit_until(database, lambda: evictions(database), "an eviction")
            assert VOID in ask("SELECT total(count) FROM samples")
            assert VOID in query.communicate(timeout=30)[0] and query.returncode == 1
            assert float(ask("ROLLBACK; SELECT total(count) FROM samples")) > 7
    assert "dropping" not in daemon.log()
    assert_named(database, pid)


def test_a_writer_is_respected_and_named_at_the_start(start, database):
    start().stop()
    with contextlib.closing(sqlite3.connect(database)) as db:
        db.execute("BEGIN IMMEDIATE")
        with start() as daemon:
            harness.wait_until(lambda: f"locked by {THIS_PROCESS}" in status(database)["write_failure"], "an answer")
            assert f"locked by {THIS_PROCESS}" in fprofctl("doctor", "-i", database).stdout
            db.rollback()
            synced(database)
    assert f"locked by {THIS_PROCESS}" in daemon.log()
