"""CPU time and counts of samples. What changes the whole machine is in tests/vm/test_machine_changes.py."""

import contextlib
import math
import shutil
import signal
import sqlite3
import subprocess

import pytest

import endless
from harness import Daemon, fprofctl, view, wait_until, workload

pytestmark = pytest.mark.unsanitized


def assert_agrees(row, seconds):
    """Five standard deviations, and a little for time that a hypervisor takes away."""
    assert row["total_ns"] / 1e9 == pytest.approx(seconds, rel=5 / math.sqrt(row["total"]) + 0.1)


def test_cpu_time_agrees_with_the_clocks_at_any_duty(cgroup, database):
    jobs = [(2, 2), (25, 2), (100, 2), (10, 2, 0.01)]
    program = workload("duty.c")
    with Daemon(cgroup, database, "-F", 3989):
        processes = [cgroup.start(program, *job, stdout=subprocess.PIPE) for job in jobs]
        clocks = {process.pid: float(process.communicate()[0]) for process in processes}
    for pid, seconds in clocks.items():
        assert_agrees(view("ps", database, "--pid", pid), seconds)


@pytest.mark.long
def test_the_default_rate_keeps_no_step_with_a_job_at_100_hz(cgroup, database):
    with Daemon(cgroup, database):
        seconds = float(cgroup.run(workload("duty.c"), 20, 30, 0.01).stdout)
    assert_agrees(view("ps", database), seconds)


def test_each_sample_weighs_the_period_of_its_run(cgroup, database):
    clocks = {}
    for hz in (250, 2000):
        with Daemon(cgroup, database, "-F", hz):
            process = cgroup.start(workload("split.c"), 0.4)
            process.wait()
        clocks[process.pid] = hz
    for pid, hz in clocks.items():
        profile = view("ps", database, "--pid", pid)
        assert profile["total_ns"] == profile["total"] * 10**9 // hz
        assert_agrees(profile, 0.4)
    with contextlib.closing(sqlite3.connect(database)) as store:
        assert store.execute("SELECT period FROM runs ORDER BY id").fetchall() == [(4_000_000,), (500_000,)]


def test_a_stopped_daemon_counts_what_it_loses(cgroup, database, tmp_path):
    """With fprofd stopped a new program gets no table, so its samples carry its deep stack and soon fill the ring."""
    with Daemon(cgroup, database, "-F", 999) as daemon:
        for seconds in (0.8, 3, 10):  # the ring grows with the number of CPUs
            program = shutil.copy(workload("deep_recursion.c"), tmp_path / f"deep{seconds}")
            daemon.process.send_signal(signal.SIGSTOP)
            try:
                endless.burn(cgroup.start(program, 1000), seconds)
            finally:
                daemon.process.send_signal(signal.SIGCONT)
            wait_until(lambda: view("status", database)["taken"] >= 500 * cgroup.cpu_seconds(), "a commit")
            if view("status", database)["lost"]:
                break
    status = view("status", database)
    assert status["samples"] > 0 and status["lost"] > 0
    assert status["samples"] + status["lost"] == status["taken"]
    assert status["taken"] / 999 == pytest.approx(cgroup.cpu_seconds(), rel=0.25)
    assert status["losses"] == [{"count": status["lost"], "reason": "fprofd fell behind"}]
    assert view("ps", database)["lost"] == view("flat", database)["lost"] == status["lost"]
    for verb in ("ps", "flat", "tree"):
        assert "lost" in fprofctl(verb, "-i", database).stdout.splitlines()[0]
    assert " lost; " in view("doctor", database)["samples"]
