"""C++, Rust and Go have names, lines and inline chains in a profile: stripped or not, in a chroot or not."""

import itertools
import os

import pytest

from endless import SOURCES, burn, install, line_of, split_off_debug
from harness import Cgroup, Daemon, count, folded, run

# The function that spins, and the one that is inlined into it.
CHAINS = {
    "mill.cc": ("mill::turn", "mill::Wheel::step"),
    "mill.rs": ("mill::turn", "mill::step"),
    "mill.go": ("main.turn", "main.step"),
}
CASES = list(itertools.product(CHAINS, ("whole", "stripped"), ("host", "chroot")))


def build(source, program):
    command = {
        ".cc": ("g++", "-O2", "-g", "-static"),
        ".rs": ("rustc", "-O", "-g", "-Ctarget-feature=+crt-static"),
        ".go": ("/usr/lib/go/bin/go", "build"),
    }[source.suffix]
    run(*command, "-o", program, source, env={**os.environ, "GOROOT": "", "CGO_ENABLED": "0"})
    return program


def strip(program, source):
    """Go needs no debug file."""
    debug = split_off_debug(program, program.parent / ".debug/mill.debug")
    if source.endswith(".go"):
        debug.unlink()
    else:
        run("objcopy", f"--add-gnu-debuglink={debug}", program)


@pytest.fixture(scope="module")
def profile(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("languages")
    built = {source: build(SOURCES / source, folder / f"{source}.out") for source in CHAINS}
    pids = {}
    with Cgroup() as cgroup, Daemon(cgroup, folder / "fprof.db", "-F", 999):
        for case in CASES:
            source, state, place = case
            program = install(built[source], folder / "-".join(case) / "-".join(case))
            if state == "stripped":
                strip(program, source)
            command = ("chroot", program.parent, f"/{program.name}") if place == "chroot" else (program,)
            pids[case] = burn(cgroup.start(*command), 0.1).pid
    return folder / "fprof.db", pids


@pytest.mark.parametrize("case", CASES, ids="-".join)
def test_names_lines_and_inline_chains(profile, case):
    database, pids = profile
    source = case[0]
    outer, inner = CHAINS[source]
    call = line_of(source, "\tstep()" if source.endswith(".go") else "step();")
    chain = (f"{outer} at {source}:{call}", f"{inner} at {source}:{line_of(source, 'hot')}")
    stacks = folded(database, "--pid", pids[case], "--by", "line")
    assert count(stacks, lambda frames: chain in zip(frames, frames[1:])) >= count(stacks) / 4, stacks
