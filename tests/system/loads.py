"""Loads made of Debian's own programs, for the system tests and the benchmark, and what counts as a whole stack."""

import collections
import functools
import re
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import harness

HERE = shlex.quote(str(harness.WORKLOADS))
SQLITE = f"while :; do sqlite3 :memory: <{HERE}/index_and_join.sql; done"
CLANG = f"while :; do clang++ -O2 -c {HERE}/slow_to_compile.cc -o clang.o; done"
GCC = f"while :; do gcc -O2 -c {HERE}/deep_recursion.c -o gcc.o; done"
PYTHON = f"python3 {HERE}/json_and_regex.py"
REDIS = """redis-server --port 0 --unixsocket redis.sock --save '' &
until [ -S redis.sock ]; do sleep 0.01; done
redis-benchmark -s redis.sock -q -l -P 16 -r 10000 -n 20000 -t set,get,incr,lpush,lpop,sadd,hset,zadd"""
# timeout's status is 124 when its time is up.
IN_TURN = "; ".join(f"timeout 4 sh -ec {shlex.quote(script)} || [ $? = 124 ]" for script in (CLANG, GCC, PYTHON))

# Shell scripts that run until they are killed.
SINGLE = {
    "sqlite3": SQLITE,
    "redis": REDIS,
    "python3": PYTHON,
    "clang": CLANG,
    "gcc-storm": GCC,
    "1ms-processes": "while :; do /bin/true; done",
    "recursion-1000": "./deep_recursion 1000",
}
MIXED = f"{SQLITE} & while :; do {IN_TURN}; done"

# Where a process or a thread starts. The dynamic loader's entry runs on into _dl_start_user.
ROOTS = {"_start", "_dl_start_user", "clone", "clone3", "__clone", "__clone3"}


def prepare(folder):
    shutil.copy(harness.workload("deep_recursion.c", "-fomit-frame-pointer"), folder)


def start(script, cgroup, folder):
    return cgroup.start("sh", "-ec", script, cwd=folder, stdout=subprocess.DEVNULL)


def spend(cpu_seconds, process, cgroup):
    """Lets a load use so much CPU, however busy the machine is, and kills it."""
    while cgroup.cpu_seconds() < cpu_seconds:
        assert process.poll() is None, f"{process.args} exited with {process.returncode}"
        time.sleep(0.05)
    cgroup.kill()


def profile(script, folder, cpu_seconds, hz):
    """Runs a load under a new fprofd, which has seen none of its files, and returns the database."""
    prepare(folder)
    with harness.Cgroup() as cgroup, harness.Daemon(cgroup, folder / "fprof.db", "-F", hz) as daemon:
        spend(cpu_seconds, start(script, cgroup, folder), cgroup)
    return daemon.database


@functools.cache
def entry_point(program):
    """The name that fprof gives to a stripped program's `_start`, worked out from its ELF headers."""
    compilers = [Path(harness.run("gcc", "-print-prog-name=cc1").stdout), Path(shutil.which("clang")).resolve()]
    path = shutil.which(program, path=":".join(["/usr/bin", *(str(compiler.parent) for compiler in compilers)]))
    if path:
        headers = harness.run("readelf", "-lW", path).stdout
        entry = int(re.search(r"Entry point (\w+)", headers)[1], 16)
        offset, address = (int(field, 16) for field in re.search(r"LOAD +(\w+) (\w+) .* R E", headers).groups())
        return f"{program}+{entry - address + offset:#x}"


def user_roots(stacks):
    """Samples by outermost frame, of those that have a user stack."""
    roots = collections.Counter()
    for frames, samples in stacks:
        if not all(frame.endswith("_[k]") for frame in frames):
            roots[frames[0]] += samples
    return roots


def is_true_root(frame):
    return frame in ROOTS or frame == entry_point(frame.rpartition("+0x")[0])


def whole_share(roots):
    return sum(samples for frame, samples in roots.items() if is_true_root(frame)) / roots.total()
