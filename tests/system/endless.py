"""Workloads that spin until they are stopped, so that a test decides how long they run and what outlives them."""

import os
import re
import shutil
import signal
from pathlib import Path

from harness import WORKLOADS, count, folded, run, wait_until, workload

SOURCES = WORKLOADS / "endless"
ONE_BUILD_ID = "-Wl,--build-id=0x" + "5eed" * 10


def named(name, *flags):
    """A program that spins in NAME. Names of one length give files of one size."""
    return workload("endless/named.c", f"-DNAME={name}", *flags)


def install(program, path):
    """Copies PROGRAM to PATH, with the time that every such copy has."""
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(program, path)
    os.utime(path, (1e9, 1e9))
    return path


def split_off_debug(program, debug):
    """Strips PROGRAM, and leaves what it loses in DEBUG."""
    debug.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug)
    run("strip", program)
    return debug


def build_id_path(program):
    """Where its debug file belongs, from the root."""
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]
    return Path(f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")


def line_of(source, text):
    lines = (SOURCES / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def user_seconds(process):
    assert process.poll() is None, f"{process.args} exited with {process.returncode}"
    return int(Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11]) / os.sysconf("SC_CLK_TCK")


def burn(process, seconds=0.15):
    """Lets PROCESS use so much more CPU time, then stops it. It stays alive."""
    end = user_seconds(process) + seconds
    process.send_signal(signal.SIGCONT)
    wait_until(lambda: user_seconds(process) >= end, f"{process.args} to run")
    process.send_signal(signal.SIGSTOP)
    return process


def assert_spins_in(database, pid, name, never, *selectors):
    """Starting up takes samples too, so only most are in NAME."""
    stacks = folded(database, "--pid", pid, *selectors)
    assert count(stacks, lambda frames: name in frames) >= max(10, count(stacks) / 2), stacks
    assert not count(stacks, lambda frames: never in frames), stacks
