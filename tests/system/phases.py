"""Runs the JITs that are built on tests/workloads/phases.h."""

import collections
import time

import harness

IN_CONTAINER = ["unshare", "--pid", "--fork", "--mount"]


def names(cgroup, daemon, source, *arguments, before="", by="function", namespaces=()):
    """What each phase's generated code was called. The program is PID 1 and has a /tmp of its own."""
    script = f'exec 3<"$0"; mount -t tmpfs tmp /tmp; {before} exec /dev/fd/3 "$@"'
    cgroup.run(*IN_CONTAINER, *namespaces, "sh", "-ec", script, harness.workload(source), *arguments)
    found = collections.defaultdict(collections.Counter)
    for frames, samples in harness.folded(daemon.database, "--by", by):
        if len(frames) > 1 and frames[-2].startswith("phase_") and not frames[-1].startswith("cpu_seconds"):
            assert frames[0] == "_start"
            found[frames[-2].split()[0]][frames[-1]] += samples
    return found


def wait_for_gap():
    """fprofd names samples at every fifth second of the clock, and a record that comes after that is too late."""
    harness.wait_until(lambda: 0.1 < time.time() % 5 < 2.5, "a gap between two ticks")
