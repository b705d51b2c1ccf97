"""`--kind resident` on real processes. test_resident_history.py has what views make of stored profiles."""

import collections
import shlex
import signal
import subprocess
import time

import pytest

import harness
import leaks
from harness import Cgroup, Daemon, view
from leaks import MIB
from test_events_recorded import memory_limit

YOUTH = 5.1  # seconds before the service gives a process a profile
SETTLING = 2.1


class Pages:
    """tests/workloads/pages.c"""

    def __init__(self, cgroup, database, *wrapper):
        command = [*wrapper, harness.workload("pages.c")]
        self.process = cgroup.start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
        self.database = database

    def do(self, *steps):
        for step in steps:
            print(step, file=self.process.stdin)
            assert self.process.stdout.readline() == "\n"

    def profile(self):
        return profile(self.database, "--pid", self.process.pid)


def profile(database, *options):
    """MiB by function."""
    rows = view("flat", database, "--kind", "resident", "--limit", 1000, *options)["rows"]
    return collections.defaultdict(int, {row["name"]: row["total"] / MIB for row in rows})


def about(mebibytes):
    return pytest.approx(mebibytes, rel=0.15)


@pytest.fixture(scope="module")
def service(root, tmp_path_factory):
    """Gives each test a process that is old enough. The first of them is older than fprofd."""
    database = tmp_path_factory.mktemp("resident") / "fprof.db"
    with Cgroup() as cgroup:
        processes = [Pages(cgroup, database) for _ in range(12)]
        grown_at = time.monotonic() + YOUTH
        processes[0].do("keep 64")
        # The tests fill memory much faster than a leak does, so they need more samples.
        with Daemon(cgroup, database, "--kind", "resident", "-F", 2000):
            time.sleep(max(grown_at - time.monotonic(), 0))
            yield cgroup, processes


@pytest.fixture
def pages(service):
    return service[1].pop()


def test_what_is_older_than_fprofd_is_unknown_though_it_faults_again(service):
    older = service[1][0]
    older.do("fork", "rewrite 64", "share 32")
    found = older.profile()
    assert (found["[unknown]"], found["share"]) == (about(64), about(32)) and found["rewrite"] < 2


def test_pages_that_are_given_back_and_touched_again_change_hands(pages):
    pages.do("keep 96", "advise 32")
    assert pages.profile()["keep"] <= 64 * 1.15
    time.sleep(SETTLING)
    assert pages.profile()["keep"] == about(64)
    pages.do("advise 64", "rewrite 64")
    found = pages.profile()
    assert (found["keep"], found["rewrite"]) == (pytest.approx(32, abs=8), about(64))


def test_pages_that_the_kernel_has_made_inaccessible_are_still_resident(pages):
    pages.do("keep 64")
    time.sleep(SETTLING)
    pages.do("protect 64", "share 16")
    assert pages.profile()["keep"] == about(64)


def test_a_mapping_that_moves_keeps_its_stacks(pages):
    pages.do("keep 64")
    time.sleep(SETTLING)
    assert pages.profile()["keep"] == about(64)
    pages.do("grow 48")
    found = pages.profile()
    assert (found["keep"], found["grow"]) == (about(64), about(48))


def test_a_buffer_that_keeps_moving_as_it_grows(pages):
    pages.do("keep 2")
    for _ in range(20):
        pages.do("grow 2")
        time.sleep(0.11)
    time.sleep(SETTLING)
    assert pages.profile()["grow"] == about(40)


def test_memory_that_came_without_faults_is_unknown(pages):
    pages.do("populate 256", "keep 64")
    found = pages.profile()
    assert found["[unknown]"] == about(256) and found["keep"] == pytest.approx(64, rel=0.4)


def test_faults_that_add_no_page_take_none_of_the_unknown_ones(pages):
    pages.do("keep 64")
    time.sleep(SETTLING)
    pages.do("populate 128", "fork", "rewrite 64")
    found = pages.profile()
    assert (found["[unknown]"], found["keep"] + found["rewrite"]) == (about(128), about(64))


def test_pages_that_are_read_before_they_are_written_have_their_stack(pages):
    for _ in range(8):
        pages.do("insert 16")
        time.sleep(0.3)
    assert pages.profile()["insert"] == about(128)


def test_more_samples_than_a_process_can_have_watched_are_merged(pages):
    for _ in range(50):
        pages.do("keep 8", "share 2")
        time.sleep(0.01)
    found = pages.profile()
    assert found["keep"] + found["share"] == about(500) and found["share"] == pytest.approx(100, rel=0.4)


def test_an_exec_frees_everything(pages):
    pages.do("keep 32")
    assert pages.profile()["keep"] == about(32)
    pages.do("exec", "share 32")
    found = pages.profile()
    assert not found["keep"] and found["share"] == about(32)


def test_a_process_that_has_ended_is_shown_only_if_asked_for(pages):
    pages.do("share 200")
    assert profile(pages.database)["share"] > 170
    before = profile(pages.database)["share"]
    pages.process.stdin.close()
    pages.process.wait()
    assert before - profile(pages.database)["share"] == about(200) and pages.profile()["share"] == about(200)


def test_an_oom_kill_leads_to_the_victims_last_profile(service):
    cgroup, database = service[0], service[1][0].database
    with memory_limit(64 * MIB) as limited:
        victim = Pages(cgroup, database, "sh", "-c", f'echo 0 >{limited}/cgroup.procs; exec "$0"')
        print("keep 200", file=victim.process.stdin)
        assert victim.process.wait() == -signal.SIGKILL
    harness.wait_until(lambda: view("events", database, "--type", "oom")["rows"], "the event")
    (kill,) = view("events", database, "--type", "oom")["rows"]
    assert f"see: {kill['command']}" in harness.fprofctl("events", "-i", database).stdout
    rows = harness.view_of(*shlex.split(kill["command"])[1:], "-i", database)["rows"]
    assert 32 < {row["name"]: row["total"] for row in rows}["keep"] / MIB <= 64


def test_a_recording_of_a_static_program_shows_its_leak_and_no_churn(root, database):
    steps = "churn 100\nkeep 1\n" * 20
    program = harness.workload("pages.c", "-static")
    harness.record(database, program, options=["--kind", "resident"], input=steps)
    found = profile(database)
    assert found["keep"] == pytest.approx(20, abs=4) and found["churn"] < 2


@pytest.mark.long
def test_after_a_restart_the_old_pages_are_unknown_and_history_keeps_their_stacks(cgroup, database):
    with Daemon(cgroup, database, "--kind", "resident"):
        pages = Pages(cgroup, database)
        time.sleep(YOUTH)
        pages.do("keep 64")
    stopped = time.time()
    with Daemon(cgroup, database, "--kind", "resident"):
        found = pages.profile()
    assert not found["keep"] and found["[unknown]"] == about(64)
    assert profile(database, "--until", f"@{stopped:.3f}")["keep"] == about(64)


@pytest.mark.long
@pytest.mark.parametrize("language", ["c", "static", "python", "node"])
def test_a_diff_of_the_services_history_shows_the_leak_at_its_size(root, tmp_path, language):
    # Each end of the diff lacks what has leaked since the leak's last sample: 2 to 4 MiB on average, by the load.
    growth, diff = leaks.measure(language, tmp_path, 150)
    change = collections.defaultdict(int, {row["name"]: row["total_change"] for row in diff["rows"]})
    assert growth > 30 * MIB and change["leak"] == about(growth) and abs(change["churn"]) < growth / 10
