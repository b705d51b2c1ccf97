"""Generated code is named from its process's perf map, as that stood at the time of each sample."""

import pytest

import harness
import phases

# Follows a name with a line for 16 MB of other code. 26 of them fill the perf maps' share of the smallest cap.
FILLER = "\n10000000 1000000 " + "filler" * 10


@pytest.fixture
def capped(cgroup, database):
    with harness.Daemon(cgroup, database, "-F", 999, "--max-memory", "64M") as daemon:
        yield daemon


def profile(cgroup, daemon, *names, before=""):
    return phases.names(cgroup, daemon, "jit.c", *names, before=before)


def test_a_map_that_grows_and_reuses_addresses_in_a_containers_tmp(cgroup, daemon):
    found = profile(cgroup, daemon, "first name", "second", "half a li~")
    # The first samples come before fprofd watches the map, and may fall either side of a line.
    assert set(found["phase_1"]) <= {"first name", "[jit]"} and found["phase_1"]["first name"] > 50
    assert set(found["phase_2"]) == {"second"}
    assert set(found["phase_3"]) == {"[jit]"}


def test_code_that_runs_before_its_line_is_written(cgroup, daemon):
    phases.wait_for_gap()
    assert set(profile(cgroup, daemon, "-", "buffered")["phase_1"]) == {"buffered"}


def test_an_idle_process_gives_up_its_room(cgroup, capped):
    profile(cgroup, capped, "gone" + FILLER * 22)
    assert set(profile(cgroup, capped, "-", "kept" + FILLER * 22)["phase_2"]) == {"kept"}


def test_a_map_beyond_its_share_keeps_its_latest_names(cgroup, capped):
    found = profile(cgroup, capped, "first", "second" + FILLER * 80, "third")
    assert set(found["phase_1"]) <= {"first", "[jit]"}
    assert set(found["phase_2"]) == {"[jit]"}
    assert set(found["phase_3"]) == {"third"}


@pytest.mark.parametrize(
    "before",
    [
        "touch /tmp/real; ln -s real /tmp/perf-1.map;",
        "touch /tmp/real; ln /tmp/real /tmp/perf-1.map;",
        "mkfifo /tmp/perf-1.map;",
        "truncate -s 200M /tmp/perf-1.map; echo >>/tmp/perf-1.map;",
        "touch /tmp/perf-1.map; chown 4242 /tmp/perf-1.map;",
    ],
    ids=["symbolic link", "hard link", "FIFO", "huge", "another user's"],
)
def test_only_a_bounded_regular_file_of_the_right_owner_is_read(cgroup, daemon, before):
    assert set(profile(cgroup, daemon, "planted", before=before)["phase_1"]) == {"[jit]"}
