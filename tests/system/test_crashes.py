"""Whenever fprofd is killed, and whichever write fails, the database stays sound and keeps what it had."""

import errno
import itertools
import random
import shutil
import signal
import subprocess
import time

import pytest

import faults
import harness
from faults import assert_adds_up, assert_sound, spin_anew, synced
from harness import Daemon


def samples_by_pid(database):
    return {row["pid"]: row["self"] for row in harness.view("ps", database, "--limit", 1000000)["rows"]}


@pytest.mark.parametrize("kills", [3, pytest.param(200, marks=pytest.mark.long)])
def test_kills_at_random_moments(cgroup, database, tmp_path, kills):
    chance = random.Random(kills)
    earlier = {}
    ask_for_commits = ["sh", "-c", 'while :; do "$0" status -i "$1"; done', harness.FPROFCTL, database]
    for _ in range(kills):
        with Daemon(cgroup, database, "-F", 999) as daemon:
            pid = spin_anew(cgroup, tmp_path)
            synced(database)
            earlier[pid] = samples_by_pid(database)[pid]
            cgroup.start(*ask_for_commits, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            time.sleep(chance.uniform(0, 0.15))
            if chance.random() < 0.3:  # in the midst of a clean stop
                daemon.process.terminate()
                time.sleep(chance.uniform(0, 0.05))
            daemon.process.kill()
            daemon.process.wait()
            cgroup.kill()
        assert_sound(database)
    Daemon(cgroup, database).stop()
    assert earlier.items() <= samples_by_pid(database).items()
    assert_adds_up(database, kills)


def run_with_failing_write(cgroup, database, number, code):
    """A whole run: start, samples and stop. False if it makes fewer writes than that."""
    command = [harness.FPROFD, "--db", database, "--cgroup", cgroup.path, "-F", 999]
    daemon = harness.start(
        *command, env=faults.faulty_host(write=number, errno=code), stderr=subprocess.PIPE, text=True
    )
    try:
        log = "".join(itertools.takewhile(lambda line: "ready:" not in line, daemon.stderr))
        cgroup.run(harness.workload("split.c"), 0.01)
        daemon.terminate()
        log += daemon.stderr.read()
        assert daemon.wait() in ((0, 1) if code else (0, -signal.SIGKILL)), log
    finally:
        daemon.kill()
    assert not daemon.returncode or not code or "the last samples could not be stored" in log, log
    return "fault injected" in log


@pytest.mark.parametrize(
    "code, step",
    [(errno.ENOSPC, 29), *(pytest.param(code, 1, marks=pytest.mark.long) for code in (errno.ENOSPC, errno.EIO, 0))],
)
def test_each_write_fails_in_turn(cgroup, tmp_path, code, step):
    original = tmp_path / "original.db"
    with Daemon(cgroup, original, "-F", 999):
        pid = spin_anew(cgroup, tmp_path)
    earlier = harness.folded(original, "--pid", pid)
    for number in itertools.count(1, step):
        folder = tmp_path / str(number)
        folder.mkdir()
        database = shutil.copy(original, folder)
        has_failed = run_with_failing_write(cgroup, database, number, code)
        assert_sound(database)

        assert harness.folded(database, "--pid", pid) == earlier
        assert_adds_up(database, kills=int(not code))
        shutil.rmtree(folder)
        if not has_failed:
            break
    assert number > 30
