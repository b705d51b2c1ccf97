"""Programs that look alike, by path, size, time or build ID, keep their own names in a profile."""

import os

import pytest

from endless import ONE_BUILD_ID, assert_spins_in, build_id_path, burn, install, named, split_off_debug
from harness import Daemon, count, folded, view

IN_OVERLAY = 'mount -t overlay overlay -o "lowerdir=$1,upperdir=$1.upper,workdir=$1.work" "$2" && exec "$2/app"'


def assert_told_apart(database, first, second):
    assert_spins_in(database, first.pid, "alpha", never="omega")
    assert_spins_in(database, second.pid, "omega", never="alpha")


def test_replaced_before_either_is_sampled(cgroup, database, tmp_path):
    path = install(named("alpha"), tmp_path / "app")
    old = burn(cgroup.start(path), 0.01)
    install(named("omega"), tmp_path / "new").rename(path)
    with Daemon(cgroup, database, "-F", 999):
        new = burn(cgroup.start(path))
        burn(old)
    assert_told_apart(database, old, new)


@pytest.mark.parametrize("is_named_first", [True, False], ids=["after naming", "before naming"])
def test_overwritten_in_place(cgroup, daemon, database, tmp_path, is_named_first):
    path, replacement = install(named("alpha"), tmp_path / "app"), named("omega").read_bytes()
    old = burn(cgroup.start(path))
    if is_named_first:
        view("status", database)
    cgroup.kill()
    path.write_bytes(replacement)
    new = burn(cgroup.start(path))
    daemon.stop()
    assert_spins_in(database, new.pid, "omega", never="alpha")
    stacks = folded(database, "--pid", old.pid)
    assert not count(stacks, lambda frames: "omega" in frames)
    # Its bytes are gone, so it keeps only the names that it had by then.
    assert count(stacks, lambda frames: "alpha" in frames or frames[-1].startswith("app+0x")) >= count(stacks) / 2
    assert not is_named_first or count(stacks, lambda frames: "alpha" in frames)


def test_run_from_memfds_of_one_name(cgroup, daemon, database):
    processes = []
    for name in ("alpha", "omega"):
        with os.fdopen(os.memfd_create("app"), "wb", buffering=0) as memory:
            memory.write(named(name).read_bytes())
            processes.append(cgroup.start(f"/proc/self/fd/{memory.fileno()}", pass_fds=[memory.fileno()]))
        burn(processes[-1])
    daemon.stop()
    assert_told_apart(database, *processes)


def test_one_path_in_two_overlay_mounts(cgroup, daemon, database, tmp_path):
    processes = []
    for name in ("alpha", "omega"):
        install(named(name), tmp_path / name / "app")
        for folder in (f"{name}.upper", f"{name}.work", "merged"):
            (tmp_path / folder).mkdir(exist_ok=True)
        command = ("unshare", "--mount", "sh", "-c", IN_OVERLAY, "sh", tmp_path / name, tmp_path / "merged")
        processes.append(burn(cgroup.start(*command)))
    daemon.stop()
    assert_told_apart(database, *processes)


@pytest.mark.parametrize("flag", [ONE_BUILD_ID, "-Wl,--build-id=none"], ids=["one", "none"])
def test_build_ids_that_tell_nothing(cgroup, daemon, database, tmp_path, flag):
    processes = []
    for name in ("alpha", "omega"):
        install(named(name, flag), tmp_path / "new").rename(tmp_path / "app")
        processes.append(burn(cgroup.start(tmp_path / "app")))
    daemon.stop()
    assert_told_apart(database, *processes)


def test_debug_file_in_the_root_of_the_target(cgroup, daemon, database, tmp_path):
    """The second root has the first program's debug file where its own belongs."""
    processes = []
    for name in ("alpha", "omega"):
        program = install(named(name, "-static"), tmp_path / name / "app")
        debug = split_off_debug(program, tmp_path / f"{name}.debug")
        install(debug.with_stem("alpha"), program.parent / build_id_path(program))
        processes.append(burn(cgroup.start("chroot", program.parent, "/app")))
    daemon.stop()
    assert_spins_in(database, processes[0].pid, "alpha", never="omega")
    stacks = folded(database, "--pid", processes[1].pid)
    assert count(stacks, lambda frames: frames[-1].startswith("app+0x")) >= count(stacks) / 2
    assert not count(stacks, lambda frames: "alpha" in frames)
