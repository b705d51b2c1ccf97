"""What the tests of faults share."""

import contextlib
import ctypes
import itertools
import os
import shutil
import sqlite3
import tempfile
from pathlib import Path

import endless
import harness

CLONE_NEWNS = 0x20000
_copies = itertools.count()


@contextlib.contextmanager
def own_mounts():
    """Inside the block, this process and what it starts have a mount namespace of their own."""
    libc = ctypes.CDLL(None, use_errno=True)
    folder = os.getcwd()
    with open("/proc/thread-self/ns/mnt") as outer:
        assert libc.unshare(CLONE_NEWNS) == 0, os.strerror(ctypes.get_errno())
        try:
            harness.run("mount", "--make-rprivate", "/")
            yield
        finally:
            assert libc.setns(outer.fileno(), CLONE_NEWNS) == 0, os.strerror(ctypes.get_errno())
            os.chdir(folder)


def mount_tmpfs(folder, size="16m"):
    folder.mkdir(exist_ok=True)
    harness.run("mount", "-t", "tmpfs", "-o", f"size={size}", "scratch", folder)
    return folder


def faulty_host(**faults):
    """The environment under which a program meets those of tests/workloads/faulty_host.c."""
    shim = harness.workload("faulty_host.c", "-shared", "-fPIC")
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    variables = {f"FAULT_{name.upper()}": str(value) for name, value in faults.items()}
    return os.environ | variables | {"LD_PRELOAD": str(shim), "ASAN_OPTIONS": sanitizer}


def status(database):
    return harness.view("status", database)


def synced(database):
    """The status, once fprofd has committed all that it has taken."""
    answers = []
    harness.wait_until(lambda: answers.append(status(database)) or answers[-1]["daemon"] == "running", "a commit")
    return answers[-1]


def spin(cgroup, program, seconds=0.05):
    process = endless.burn(cgroup.start(program), seconds)
    process.kill()
    process.wait()
    return process.pid


def spin_anew(cgroup, folder):
    """Runs a file that fprofd has not seen, so that its stacks cross the ring whatever was dropped before."""
    return spin(cgroup, endless.install(endless.named("alpha"), folder / f"new-{next(_copies)}"))


def assert_named(database, pid, name="alpha"):
    assert harness.count(harness.folded(database, "--pid", pid), lambda frames: frames[-3:-1] == ("main", name)) >= 10


def assert_adds_up(database, kills=0):
    """A commit counts as taken the few samples that are on their way, and a kill keeps those from following."""
    found = status(database)
    assert abs(found["taken"] - found["samples"] - found["lost"]) <= (20 + kills if kills else 0)
    return found


def assert_sound(database):
    """Checks a copy, so that recovering the file itself is left to fprofd."""
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("", "-wal", "-journal"):
            with contextlib.suppress(FileNotFoundError):
                shutil.copy(f"{database}{suffix}", f"{folder}/db{suffix}")
        with contextlib.closing(sqlite3.connect(f"{folder}/db")) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert not list(Path(database).parent.glob("*.damaged-*"))


def helpers(daemon):
    lists = Path(f"/proc/{daemon.process.pid}/task").glob("*/children")
    return [int(pid) for file in lists for pid in file.read_text().split()]


def helpers_named(daemon, name):
    found = []
    for pid in helpers(daemon):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # an idle one is stopped at any time
            found += [pid] * (Path(f"/proc/{pid}/comm").read_text() == f"{name}\n")
    return found


def own_losses(status):
    """The counts by reason, without the timer's skipped turns, which any hypervisor causes now and then."""
    return {row["reason"]: row["count"] for row in status["losses"] if row["reason"] != "the timer skipped its turn"}
