"""Why threads waited and for whom, in the history of an fprofd with default settings."""

import collections
import shutil
import subprocess
import time
from pathlib import Path

import pytest

import harness
import postgres
import quotas
import runtimes

CONVOYS = harness.WORKLOADS / "convoys"
CAUSES = {
    "wants_mutex": ("lock", "causes"),
    "wants_file": ("lock", "causes"),
    "reads_pipe": ("pipe", "slow-peer"),
    "reads_socket": ("network", "slow-peer"),
    "polls_socket": ("network", "slow-peer"),
    "sleeps": ("timer", "(none)"),
    "polls_nothing": ("timer", "(none)"),
    "run_reaps_child": ("child", "causes"),
    "awaits_work": ("idle", "causes"),
    "awaits_events": ("idle", "(none)"),
}
ASLEEP = "--label", "cause!=preempted"


def service(cgroup, database):
    return harness.Daemon(cgroup, database, defaults=True)


def by_label(database, key, *options, kind="offcpu"):
    """Seconds for each value."""
    rows = harness.view("ps", database, "--kind", kind, "--split", key, *options)["rows"]
    seconds = collections.Counter()
    for row in rows:
        seconds[row[key]] += row["total"] / 1e6
    return seconds


def by_function(database, kind, *options):
    rows = harness.view("flat", database, "--kind", kind, *options)["rows"]
    return collections.Counter({row["name"]: row["total"] / 1e6 for row in rows})


def assert_mostly(seconds, value, share=0.8):
    assert seconds[value] > share * sum(seconds.values()), seconds


def clocks(output):
    return {name: float(seconds) for name, seconds in map(str.split, output.splitlines())}


@pytest.fixture(scope="module")
def recording(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("causes")
    command = "record", "-o", folder / "causes.db", "--kind", "blocking", "--", harness.workload("causes.c"), 1, folder
    return folder / "causes.db", clocks(harness.fprofctl(*command).stdout)


@pytest.mark.parametrize("function", CAUSES)
def test_each_wait_has_its_cause_and_its_waker(recording, function):
    database, _ = recording
    # The child that is waited for has its parent's stack, and sleeps.
    own = "--focus", function, *ASLEEP, *(["--ignore", "usleep"] if "child" in function else [])
    assert_mostly(by_label(database, "cause", *own), CAUSES[function][0], 0.95)
    # Each of a recording's three early visits stores up to 0.1 s of a wait before its waker is known.
    assert_mostly(by_label(database, "waker", *own), CAUSES[function][1], 0.65)


@pytest.mark.parametrize(
    "mode, function, cause", [("ring", "awaits_ring", "idle"), ("mappings", "wants_mappings", "lock")]
)
def test_a_wait_within_the_kernel(root, database, mode, function, cause):
    program = harness.workload("kernel_waits.c")
    if mode == "ring" and harness.run(program, mode, check=False).returncode == 2:
        pytest.skip("io_uring is not allowed here")
    harness.fprofctl("record", "-o", database, "--kind", "offcpu", "--", program, mode)
    assert_mostly(by_label(database, "cause", "--focus", function, *ASLEEP), cause)


def test_blocking_charges_the_holder_and_not_who_hands_out_work(recording):
    database, took = recording
    charged = by_function(database, "blocking")
    waited = by_function(database, "offcpu", *ASLEEP)
    assert charged["holds_mutex"] == pytest.approx(waited["wants_mutex"], rel=0.1, abs=0.03)
    assert charged["holds_file"] == pytest.approx(waited["wants_file"], rel=0.1, abs=0.03)
    assert took["wants_mutex"] * 1.1 > charged["holds_mutex"] > 0.05
    assert set(by_label(database, "cause", kind="blocking")) == {"lock", "pipe", "network"}
    assert set(by_label(database, "waiter", "--comm", "slow-peer", kind="blocking")) == {"causes"}
    assert not [name for name in charged if "bpf" in name]
    status = harness.view("status", database)
    assert status["taken"] == status["samples"] + status["lost"]


@pytest.mark.long
@pytest.mark.parametrize("beside", ["nothing", "a ping-pong"])
def test_a_minute_by_cause_agrees_with_the_programs_clocks(cgroup, database, tmp_path, beside):
    """The ping-pong leaves fprofd a few brief windows, in which the locks' shares vary more."""
    with service(cgroup, database):
        if beside != "nothing":
            cgroup.start("taskset", 1, harness.workload("crowds.c"), "ping-pong", 70, stdout=subprocess.DEVNULL)
        took = clocks(cgroup.run("taskset", 2, harness.workload("causes.c"), 60, tmp_path).stdout)
        time.sleep(0 if beside == "nothing" else 8)
    # The holder and the child sleep throughout, and so do the locks' users while they do not wait for those.
    expected = collections.Counter(timer=60 + took["reaps_child"] + 120 - took["wants_mutex"] - took["wants_file"])
    expected["child"] = 60  # of the main thread
    for function, (cause, _) in CAUSES.items():
        expected[cause] += took[function.removeprefix("run_")]
    found = by_label(database, "cause", "--label", "program=causes")  # --comm would add its renamed peer
    print({cause: round(found[cause] / seconds, 3) for cause, seconds in expected.items()})
    for cause, seconds in expected.items():
        assert found[cause] == pytest.approx(seconds, rel=0.1 if beside == "nothing" else 0.3), cause
    charged = by_function(database, "blocking", "--comm", "causes")
    assert charged["holds_mutex"] == pytest.approx(took["wants_mutex"], rel=0.1 if beside == "nothing" else 0.5)


@pytest.mark.long
def test_an_idle_pool_does_not_bury_three_stuck_threads(cgroup, database):
    cgroup.start(harness.workload("crowds.c"), "pool", 500, stdout=subprocess.PIPE).stdout.readline()
    with service(cgroup, database):
        since = time.time()
        time.sleep(30)
    window = "--since", f"@{since + 2}", "--until", f"@{since + 20}"
    causes = by_label(database, "cause", *window)
    assert (causes["lock"], causes["idle"]) == pytest.approx((3 * 18, 501 * 18), rel=0.15)
    assert by_function(database, "offcpu", "--label", "cause=lock", *window)["is_stuck"] == causes["lock"]


@pytest.mark.long
def test_a_few_of_many_sleeping_threads_stand_for_the_rest(cgroup, database):
    cgroup.start(harness.workload("crowds.c"), "asleep", 3000, stdout=subprocess.PIPE).stdout.readline()
    with service(cgroup, database):
        since = time.time()
        time.sleep(30)
    window = "--since", f"@{since + 10}", "--until", f"@{since + 20}"
    assert by_function(database, "offcpu", *window)["sleeps_for_ever"] == pytest.approx(3000 * 10, rel=0.1)
    assert len(harness.view("ps", database, "--kind", "offcpu", "--split", "thread", *window)["rows"]) < 100
    steps = harness.view("timeline", database, "--kind", "offcpu", "--step", "1s", *window)["rows"]
    assert max(row["total"] for row in steps) == pytest.approx(3000e6, rel=0.1)


def run_delay(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[1]) / 1e9


def busy_program(folder, name):
    return shutil.copy(harness.workload("split.c"), folder / name)


def sample_contention(cgroup, database, folder, seconds, *options):
    """One program has a quota, and another shares a CPU with a neighbour. Returns the kernel's accounts of both."""
    with harness.Cgroup() as next_door, harness.Cgroup() as unlimited:
        with harness.Daemon(cgroup, database, "--cgroup", unlimited.path, *options, defaults=True):
            cgroup.start("taskset", 1, busy_program(folder, "capped"), 600)
            with quotas.limited(cgroup, 20) as throttled:
                victim = unlimited.start("taskset", 2, busy_program(folder, "victim"), 600)
                next_door.start("taskset", 2, busy_program(folder, "neighbour"), 600)
                time.sleep(seconds)
                accounts = throttled(), run_delay(victim.pid)
                for each in cgroup, unlimited:
                    each.kill()
                time.sleep(0 if options else 8)
    return accounts


def test_a_quota_and_a_neighbour_are_told_apart(cgroup, database, tmp_path):
    sample_contention(cgroup, database, tmp_path, 1.5, "--exact")
    assert by_label(database, "cause", "--comm", "capped")["throttled"] > 0.1
    assert set(by_label(database, "cause", "--comm", "victim")) <= {"preempted", "disk", "lock", "other"}
    assert by_label(database, "waker", "--comm", "victim")["neighbour"] > 0.1


@pytest.mark.long
@pytest.mark.statistical
def test_a_minute_of_contention_agrees_with_the_kernel(cgroup, database, tmp_path):
    throttled, queued = sample_contention(cgroup, database, tmp_path, 60)
    ours = by_label(database, "cause", "--comm", "capped")["throttled"]
    wakers = by_label(database, "waker", "--comm", "victim", "--label", "cause=preempted")
    print(f"throttled {ours:.1f} s of {throttled:.1f}; preempted {sum(wakers.values()):.1f} s of {queued:.1f}")
    assert (ours, sum(wakers.values())) == pytest.approx((throttled, queued), rel=0.1)
    assert wakers.most_common(1)[0][0] == "neighbour"


def assert_convoy(database, waiter, holder):
    assert_mostly(by_label(database, "cause", "--focus", waiter, *ASLEEP, "--label", "cause!=timer"), "lock")
    charged = by_function(database, "blocking", "--label", "cause=lock")
    assert charged[holder] > 0.5 * by_function(database, "offcpu", "--label", "cause=lock")[waiter] > 0, charged


@pytest.mark.parametrize("wanted", ["lock", pytest.param("gil", marks=pytest.mark.long)])
def test_a_convoy_in_python(cgroup, database, wanted, request):
    is_long = request.node.get_closest_marker("long")
    with harness.Daemon(cgroup, database, *([] if is_long else ["--exact"]), defaults=True):
        cgroup.run("python3", CONVOYS / "convoy.py", 20 if is_long else 2, wanted)
    assert_convoy(database, f"wants_{wanted}", f"holds_{wanted}")
    for function in "awaits_work", "_worker":
        assert_mostly(by_label(database, "cause", "--focus", function), "idle")


@pytest.mark.long
@pytest.mark.parametrize("jdk", runtimes.JDKS)
def test_convoys_in_java(cgroup, database, tmp_path, jdk):
    harness.run(Path(runtimes.JDKS[0], "bin/javac"), "--release", 8, "-d", tmp_path, CONVOYS / "Convoy.java")
    with service(cgroup, database):
        cgroup.run(Path(jdk, "bin/java"), "-cp", tmp_path, "Convoy", 20)
    assert_convoy(database, "Convoy.wantsMonitor", "Convoy.holdsMonitor")
    assert_convoy(database, "Convoy.wantsLock", "Convoy.holdsLock")
    assert_mostly(by_label(database, "cause", "--focus", "Convoy.holdsLock", *ASLEEP), "timer")
    assert_mostly(by_label(database, "cause", "--focus", "ThreadPoolExecutor.getTask$"), "idle")


@pytest.mark.long
@pytest.mark.parametrize("program", [postgres.DEBIAN, *postgres.OTHERS], ids=str)
def test_a_row_lock_in_postgresql(root, database, program):
    with postgres.Cluster(program) as cluster, service(cluster.cgroup, database):
        with cluster.session() as holder, cluster.session() as waiter:
            holder.ask("CREATE TABLE accounts AS SELECT 1 AS balance")
            for _ in range(40):
                holder.start("UPDATE accounts SET balance = 2; SELECT pg_sleep(0.5)")
                time.sleep(0.1)
                waiter.ask("UPDATE accounts SET balance = balance + 1")
                holder.finish()
            pids = holder.pid, waiter.pid
    locked = "--label", "cause=lock"
    assert by_label(database, "cause", "--pid", pids[1])["lock"] == pytest.approx(40 * 0.4, rel=0.3)
    assert harness.view("ps", database, "--kind", "blocking", *locked)["rows"][0]["pid"] == pids[0]
    assert "pg_sleep" in by_label(database, "query", *locked, kind="blocking").most_common(1)[0][0]


@pytest.mark.long
def test_a_slow_disk(cgroup, database, tmp_path):
    if harness.run("stat", "-fc", "%T", tmp_path).stdout.strip() not in ("ext2/ext3", "xfs"):
        pytest.skip("the temporary folder is not straight on a disk")
    write = f"while :; do dd if=/dev/zero of={tmp_path}/file bs=1M count=100 oflag=direct,sync; done"
    with service(cgroup, database):
        cgroup.run("timeout", 15, "sh", "-c", write, check=False)
    assert_mostly(by_label(database, "cause", "--comm", "dd", *ASLEEP), "disk")


MISLEADING = """
import os, subprocess, threading, time
lock, never, stuck = threading.Lock(), threading.Event(), threading.Lock()

def worker():
    never.wait(1)
    lock.acquire(timeout=5)

def holder():
    with lock:
        thread.start()
        time.sleep(1.3)

thread = threading.Thread(target=worker)
holder()
thread.join()
stuck.acquire()
subprocess.Popen(["sh", "-c", f"sleep 0.5; kill -9 {os.getpid()}"])
stuck.acquire()
"""


def test_a_holder_is_charged_neither_an_earlier_timeout_nor_a_deadlock(cgroup, database):
    """The waiter's name is also that of an idle function of Python's own."""
    with harness.Daemon(cgroup, database, "--exact", defaults=True):
        cgroup.run("python3", "-c", MISLEADING, check=False)
    assert by_function(database, "offcpu", "--label", "cause=lock")["worker"] == pytest.approx(0.3, abs=0.15)
    assert by_function(database, "blocking", "--label", "cause=lock")["holder"] == pytest.approx(0.3, abs=0.15)
    assert harness.fprofctl(
        "ps", "-i", database, "--kind", "blocking", "--comm", "sh", "--label", "cause=lock", check=False
    ).returncode
