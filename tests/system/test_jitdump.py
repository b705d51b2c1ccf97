"""Generated code is named from its process's jitdump file, by the records that are no later than each sample."""

import signal

import pytest

import faults
import harness
import phases

IN_FOLDER = "mkdir /tmp/any; cd /tmp/any;"


def profile(cgroup, daemon, *steps, before="", **options):
    """The names in each phase."""
    found = phases.names(cgroup, daemon, "jitdump.c", *steps, before=IN_FOLDER + before, **options)
    assert all(sum(counts.values()) > 50 for counts in found.values())
    return [set(found[phase]) for phase in sorted(found)]


def test_a_file_that_grows_and_reuses_addresses_in_a_container(cgroup, daemon):
    assert profile(cgroup, daemon, "first name", "second", "half") == [{"first name"}, {"second"}, {"[jit]"}]


def test_records_that_are_written_late_count_by_their_times(cgroup, daemon):
    phases.wait_for_gap()
    assert profile(cgroup, daemon, "a", "b", "c", before="export BUFFERED=1;") == [{"a"}, {"b"}, {"c"}]


def test_a_program_in_a_time_namespace_dates_its_records_by_its_own_clock(cgroup, daemon):
    phases.wait_for_gap()
    shifted = dict(before="export BUFFERED=1;", namespaces=["--time", "--monotonic=1000"])
    assert profile(cgroup, daemon, "a", "b", "c", **shifted) == [{"a"}, {"b"}, {"c"}]


def test_code_takes_its_name_and_lines_along_when_it_moves(cgroup, daemon):
    before, moved, left = profile(cgroup, daemon, "lines", "move", "back", by="line")
    for found in before, moved:
        assert "with_lines at loop.x:7" in found and all(name.startswith("with_lines at loop.x:") for name in found)
    assert left == {"[jit]"}


def test_by_another_clock_a_reused_address_has_no_name(cgroup, daemon):
    phases.wait_for_gap()
    assert profile(cgroup, daemon, "a", "b", "move", before="export TICKS=1;")[:2] == [{"[jit]"}, {"[jit]"}]


def test_nothing_is_named_after_a_record_that_cannot_be_read(cgroup, daemon):
    assert profile(cgroup, daemon, "a", "junk", "b")[1:] == [{"[jit]"}, {"[jit]"}]


def test_a_file_beyond_its_share_keeps_its_latest_names(cgroup, database):
    with harness.Daemon(cgroup, database, "-F", 999, "--max-memory", "64M") as daemon:
        first, second = profile(cgroup, daemon, "first", "churn")
    assert first <= {"first", "[jit]"} and second == {"after_churn"}


@pytest.mark.parametrize(
    "before", ["touch real; ln real jit-1.dump;", "touch jit-1.dump; chown 4242 jit-1.dump;"], ids=["link", "another's"]
)
def test_only_a_file_of_the_right_owner_is_read(cgroup, daemon, before):
    assert profile(cgroup, daemon, "planted", before=before) == [{"[jit]"}]


@pytest.mark.long
def test_a_file_on_a_filesystem_that_stops_answering(cgroup, database, tmp_path):
    served, mount = tmp_path / "served", tmp_path / "mount"
    served.mkdir()
    mount.mkdir()
    with faults.own_mounts():
        server = harness.start("bindfs", "-f", served, mount)
        try:
            harness.wait_until(mount.is_mount, "the mount")
            with harness.Daemon(cgroup, database, "-F", 999):
                cgroup.start(harness.workload("jitdump.c"), "a", "b", "c", cwd=mount)
                harness.wait_until(lambda: any(file.stat().st_size for file in served.iterdir()), "the first record")
                flat = ("flat", "-i", database)
                harness.wait_until(
                    lambda: "[jit]" in harness.fprofctl(*flat, check=False).stdout, "fprofd's look at it"
                )
                server.send_signal(signal.SIGSTOP)
                cgroup.run(harness.workload("jitdump.c"), "elsewhere", cwd=tmp_path)
                faults.synced(database)
                leaves = {frames[-1] for frames, _ in harness.folded(database)}
        finally:
            server.kill()
            server.wait()
    assert {"elsewhere", "[jit]"} <= leaves and "a" not in leaves
