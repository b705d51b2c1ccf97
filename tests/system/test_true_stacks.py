"""Stacks are true, not just long: at random stops of real programs, the unwinder's frames are eu-stack's."""

import os
import random
import re
import shlex
import signal
import time

import pytest

import endless
import harness

UNWIND_STOPPED = harness.BIN.parent / "tests/unit/unwind_stopped"
STOPS = 12
ENDLESS_QUERY = """with recursive n(i) as (select 1 union all select i + 1 from n)
select count(*) from n where (select max(printf('%x %f', i, value)) from json_each(json_array(i, 1.5))) like '%z'"""
ENDLESS_PROGRAMS = {
    "python3": lambda: ["python3", harness.WORKLOADS / "json_and_regex.py"],
    "sqlite3": lambda: ["sqlite3", ":memory:", ENDLESS_QUERY],
    "openssl": lambda: ["openssl", "speed", "-seconds", "100", "rsa2048"],
    "clang": lambda: in_one_process("clang++", "-O2", "-fsyntax-only", harness.WORKLOADS / "slow_to_compile.cc"),
    "recursion": lambda: [harness.workload("deep_recursion.c", "-fomit-frame-pointer"), 300],
}


def in_one_process(*command):
    """What the driver would run in a child, with its last argument many times over."""
    *job, source = shlex.split(harness.run(*command, "-###").stderr.splitlines()[-1])
    return job + [source] * 200


def state(pid):
    with open(f"/proc/{pid}/stat") as stat:
        return stat.read().rpartition(")")[2].split()[0]


@pytest.mark.parametrize("name", ENDLESS_PROGRAMS)
def test_frames_equal_eu_stacks(root, name):
    delays = random.Random(1)
    with harness.Cgroup() as cgroup:
        # Past the start-up stubs, which have no CFI: eu-stack gives up in them.
        process = endless.burn(cgroup.start(*ENDLESS_PROGRAMS[name]()), 0.2)
        pid, stacks = process.pid, set()
        while len(stacks) < (STOPS if name != "recursion" else 2):
            time.sleep(delays.uniform(0.001, 0.03))
            assert process.poll() is None
            os.kill(pid, signal.SIGSTOP)
            harness.wait_until(lambda: state(pid) == "T", "the stop")
            theirs = harness.run("eu-stack", "-1", "-q", "-n", 0, "-p", pid, check=False).stdout
            theirs = tuple(int(word, 16) for word in re.findall(r"^#\d+ +(0x\w+)", theirs, re.M))
            harness.wait_until(lambda: state(pid) == "T", "the stop to resume")
            end, *ours = harness.run(UNWIND_STOPPED, pid).stdout.split()
            assert (end, tuple(int(word, 16) for word in ours)) == ("whole", theirs)
            stacks.add(theirs)
            os.kill(pid, signal.SIGCONT)
