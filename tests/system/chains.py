"""Assertions on chains of calls. A chain is a regular expression for frames from the root, between semicolons."""

import collections
import re

import harness

MAIN = r"_start;([^;]*libc_start[^;]*;)*main"
THREAD = r"_*clone3?;start_thread"


def user_frames(frames):
    return tuple(frame for frame in frames if not frame.endswith("_[k]"))


def chains_to(stacks, function):
    """Samples by their frames from the root to FUNCTION."""
    chains = collections.Counter()
    for frames, samples in stacks:
        if function in frames:
            chains[";".join(frames[: frames.index(function) + 1])] += samples
    return chains


def assert_chain(stacks, callers, function, at_least=20):
    """FUNCTION was sampled, under CALLERS and nothing else. One sample in 50 may say that it is incomplete."""
    chains = chains_to(stacks, function)
    others = {chain: n for chain, n in chains.items() if not re.fullmatch(f"{callers};{re.escape(function)}", chain)}
    assert chains.total() >= at_least, stacks
    assert all(chain.startswith("[incomplete];") for chain in others), others
    assert sum(others.values()) <= 1 + chains.total() / 50, others


def assert_go_switches(stacks):
    """The chains of tests/workloads/stacks/switches.go."""
    main = "runtime.goexit;runtime.main;main.main"
    into_c = r"main._Cfunc_\w+;runtime.cgocall;runtime.asmcgocall(;_cgo_\w+)?"
    assert_chain(stacks, "runtime.morestack;runtime.newstack", "runtime.copystack")
    switch = r"runtime.ReadMemStats;runtime.systemstack;runtime.ReadMemStats.func1"
    assert_chain(stacks, f"{main};main.onSystemStack;{switch}", "runtime.readmemstats_m")
    assert_chain(stacks, f"{main};main.inC;{into_c}", "sort_in_c")
    assert_chain(stacks, rf"runtime.goexit;([^;]+;)?main.throughC;{into_c};call_back(;[^;]+)+", "main.countInGo")


def samples_in(stacks, function):
    return harness.count(stacks, lambda frames: function in frames)


def plugin(name, *flags):
    return harness.workload("plugin.c", "-shared", "-fPIC", f"-DWORK={name}", *flags)


def lives(name="work", *flags):
    return harness.workload("lives.c", f"-DWORK={name}", *flags)


def live_stacks(daemon, *options):
    """Folded stacks up to now, however long a busy daemon takes to commit them."""
    harness.wait_until(lambda: harness.view("status", daemon.database)["daemon"] == "running", "a commit", timeout=90)
    return harness.folded(daemon.database, *options)
