"""What a service manager relies on: reload, the watchdog, and privileges that shrink once sampling has begun."""

import contextlib
import ctypes
import os
import re
import signal
import socket
from pathlib import Path

import pytest

import faults
import harness
from harness import Daemon

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT, WAIT_FOR_THREADS = 17, 0x4206, 0x4207, 0x40000000
CAP_SYS_ADMIN = 1 << 21


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "fprofd.conf"
    path.write_text("frequency = 199\n")
    return path


def reload(daemon, config, text, awaited):
    seen = len(daemon.log())
    config.write_text(text)
    daemon.process.send_signal(signal.SIGHUP)
    harness.wait_until(lambda: awaited in daemon.log()[seen:], awaited)
    return daemon.log()[seen:]


def test_reload_changes_the_rate_and_keeps_what_was_sampled(cgroup, database, config):
    with Daemon(cgroup, database, "--config", config) as daemon:
        cgroup.run(harness.workload("split.c"), 0.4)
        reload(daemon, config, "frequency = 1000\n", "1000 Hz")
        cgroup.run(harness.workload("split.c"), 0.4)
    flat = harness.view("flat", database)
    slow = (flat["total_ns"] - flat["total"] * 10**6) / (10**9 // 199 - 10**6)
    assert slow == round(slow) and slow >= 40 and flat["total"] - slow >= 200


@pytest.mark.parametrize(
    "text, said",
    [
        ("frequency = 500\nspeed = 3\n", "line 2: there is no setting 'speed'"),
        ("\n\nfrequency = fast\n", "line 3: frequency: 'fast'"),
        ("# a new comment\nfrequency=199\n", "have not changed"),
    ],
)
def test_a_bad_or_equal_file_changes_nothing(cgroup, database, config, text, said):
    with Daemon(cgroup, database, "--config", config) as daemon:
        assert len(reload(daemon, config, text, said).splitlines()) == 1
        cgroup.run(harness.workload("split.c"), 0.2)
        flat = harness.view("flat", database)
    assert flat["total_ns"] / flat["total"] == pytest.approx(1e9 / 199)
    assert daemon.log().count("ready") == 1


def test_settings_that_cannot_start_give_way_to_the_old(cgroup, database, config, tmp_path):
    config.write_text(f"db = {database}\n")
    log = tmp_path / "log"
    with log.open("w") as file:
        process = harness.start(harness.FPROFD, "--config", config, "--cgroup", cgroup.path, stderr=file)
    try:
        harness.wait_until(lambda: "ready" in log.read_text(), "fprofd")
        config.write_text(f"db = {tmp_path}/absent/db\n")
        process.send_signal(signal.SIGHUP)
        harness.wait_until(lambda: log.read_text().count(f"Hz into {database}") == 2, "the old settings")
        assert "keeping the old settings" in log.read_text()
        cgroup.run(harness.workload("split.c"), 0.2)
    finally:
        process.terminate()
    assert process.wait() == 0 and harness.view("flat", database)["total"] > 0


@pytest.mark.long
def test_the_rate_follows_a_limit_that_falls(cgroup, database, tmp_path):
    limit = tmp_path / "limit"
    limit.write_text("5000\n")
    with faults.own_mounts():
        harness.run("mount", "--bind", limit, "/proc/sys/kernel/perf_event_max_sample_rate")
        with Daemon(cgroup, database, "-F", 999) as daemon:
            limit.write_text("250\n")
            harness.wait_until(lambda: "CPUs at 250 Hz" in daemon.log(), "the new rate")
            cgroup.run(harness.workload("split.c"), 0.2)
    flat = harness.view("flat", database)
    assert flat["total_ns"] == flat["total"] * 4_000_000


def test_the_shipped_file_is_valid_with_its_settings_switched_on(config):
    text, count = re.subn(r"(?m)^#(?!cgroup)(?=\w)", "", (harness.ROOT / "packaging/fprofd.conf").read_text())
    assert count >= 3
    config.write_text(text)
    harness.run(harness.FPROFD, "--config", config, "--check-config")
    config.write_text("frequency\n")
    done = harness.run(harness.FPROFD, "--config", config, "--check-config", check=False)
    assert done.returncode == 1 and "line 1" in done.stderr


def threads(daemon):
    """A new thread has its creator's name until it first runs, so the oldest of each name counts."""
    tasks = list(Path(f"/proc/{daemon.process.pid}/task").iterdir())
    return {(task / "comm").read_text().strip(): task for task in reversed(tasks)}


@contextlib.contextmanager
def frozen(tid):
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(PTRACE_SEIZE, tid, None, None) == ptrace(PTRACE_INTERRUPT, tid, None, None) == 0
    os.waitpid(tid, WAIT_FOR_THREADS)
    try:
        yield
    finally:
        ptrace(PTRACE_DETACH, tid, None, None)


def is_fed(manager, database, patience):
    """Whether a query, which sends a batch through the threads as the clock does, leads to a keep-alive."""
    manager.settimeout(0.3)
    with contextlib.suppress(TimeoutError):
        while manager.recv(100):
            pass
    harness.fprofctl("status", "-i", database, check=False)
    manager.settimeout(patience)
    with contextlib.suppress(TimeoutError):
        return manager.recv(100) == b"WATCHDOG=1"
    return False


@pytest.mark.parametrize("thread", ["fprofd", "fprofd-unwind", "fprofd-store"])
def test_the_watchdog_starves_when_any_thread_is_stuck(cgroup, database, tmp_path, monkeypatch, thread):
    monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "notify"))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        with Daemon(cgroup, database) as daemon:
            assert manager.recv(100) == b"READY=1"
            assert is_fed(manager, database, 10)
            with frozen(int(threads(daemon)[thread].name)):
                assert not is_fed(manager, database, 0.1)
            assert is_fed(manager, database, 10)


def test_no_thread_keeps_sys_admin(daemon):
    harness.wait_until(lambda: len(threads(daemon)) == 3, "the threads")
    for task in threads(daemon).values():
        assert not int(re.search(r"CapPrm:\t(\w+)", (task / "status").read_text())[1], 16) & CAP_SYS_ADMIN
