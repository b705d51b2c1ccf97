"""The caps hold under a noisy program, and it alone loses detail. Its quiet neighbour has its name, in another unit."""

import collections
import contextlib
import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest

import endless
import faults
import harness
from harness import WORKLOADS, Cgroup, Daemon, count, folded, view
from scripted import Script

MIB = 1 << 20
REFUSED = "[too many names]"
SMALL = ("-F", 999, "--max-size", "4M")
Units = collections.namedtuple("Units", "noisy quiet")


@pytest.fixture
def units(cgroup):
    with Cgroup(cgroup.path, "noisy.service") as noisy, Cgroup(cgroup.path, "quiet.service") as quiet:
        yield Units(noisy, quiet)


def on_disk(database):
    return sum(path.stat().st_size for path in (database, Path(f"{database}-wal")) if path.exists())


def share(database, unit, frame, *options):
    stacks = folded(database, "--unit", unit, *options)
    assert count(stacks) >= 50
    return count(stacks, lambda frames: frame in frames) / count(stacks)


def assert_nothing_is_lost(database):
    assert not faults.own_losses(faults.assert_adds_up(database))
    assert share(database, "quiet", REFUSED) == share(database, "quiet", "[truncated]") == 0


def python_spinning_in(name, seconds=0.3):
    loop = f"while time.process_time() < {seconds}: sum(range(9999))"
    return "python3", "-c", f"import time\ndef {name}():\n {loop}\n{name}()"


def peak_memory(pid, process):
    """The most anonymous memory that PID and its children have while PROCESS runs."""
    peak = 0
    while process.poll() is None:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            children = " ".join(file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children")).split()
            statuses = [Path(f"/proc/{each}/status").read_text() for each in [pid, *children]]
            # Until its exec, a helper has the name of a thread of fprofd, and the very same memory.
            texts = "".join(status for status in statuses if not status.startswith("Name:\tfprofd-"))
            peak = max(peak, 1024 * sum(map(int, re.findall(r"RssAnon:\s*(\d+)", texts))))
        time.sleep(0.05)
    return peak


def test_a_neighbour_with_the_same_stacks_gets_their_names(cgroup, units, database):
    program = shutil.copy(harness.workload("split.c"), database.with_name("python3"))  # the noisy program's name
    with Daemon(cgroup, database, *SMALL):
        units.noisy.run("python3", WORKLOADS / "new_functions.py", 0.5)
        faults.synced(database)
        for unit in units:
            unit.run(program, 0.2)
            faults.synced(database)
    assert share(database, "noisy", REFUSED) > 0.1 and share(database, "quiet", "main") > 0.9
    assert_nothing_is_lost(database)


def test_generated_functions(cgroup, units, database):
    with Daemon(cgroup, database, *SMALL) as daemon:
        units.noisy.run(*python_spinning_in("stored_early"))
        units.noisy.run("python3", WORKLOADS / "new_functions.py", 1)
        units.quiet.run(*python_spinning_in("neighbour"))
    assert len(re.findall("python3 in noisy.service has used up", daemon.log())) == daemon.log().count("used up") == 1
    assert share(database, "noisy", REFUSED) > 0.15 and share(database, "quiet", "neighbour") > 0.5
    rows = view("doctor", database)["rows"]
    assert [row["module"] for row in rows if row["problem"] == "names"] == ["python3"]

    functions = faults.status(database)["functions"]
    with Daemon(cgroup, database, *SMALL):
        units.noisy.run("python3", WORKLOADS / "new_functions.py", 0.3)
        again = units.noisy.start(*python_spinning_in("stored_early"))
        again.wait()
    assert faults.status(database)["functions"] < functions + 250, "a restart gives no new allowance"
    assert share(database, "noisy", "stored_early", "--pid", again.pid) > 0.5
    assert on_disk(database) < MIB
    assert_nothing_is_lost(database)


@pytest.mark.long
def test_a_hot_function_is_named_after_the_share_is_used_up(cgroup, units, database):
    """The flood fills the table of refused names for 30 seconds. The function must then be wanted in two epochs."""
    with Daemon(cgroup, database, *SMALL):
        units.noisy.run("python3", WORKLOADS / "new_functions.py", 1)
        units.noisy.run(*python_spinning_in("hot", 65))
    assert share(database, "noisy", "hot") > 0.1


def test_new_names_leave_the_ring_to_samples(cgroup, units, database):
    """Each program spins when it is told to. They start first, so that fprofd knows their files before it stops."""
    spin = "def {0}():\n end = time.process_time() + 0.2\n while time.process_time() < end: pass\n"
    serve = "import runpy, sys, time\nfor line in sys.stdin: exec(eval(line)); print(flush=True)"

    def tell(process, source):
        print(repr(source), file=process.stdin, flush=True)
        assert process.stdout.readline()

    with Daemon(cgroup, database, "-F", 999, "--max-memory", "64M") as daemon:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        noisy, quiet = (unit.start("python3", "-c", serve, **pipes) for unit in units)
        for process in (noisy, quiet):
            tell(process, spin.format("warm") + "warm()")
        faults.synced(database)
        daemon.process.send_signal(signal.SIGSTOP)
        try:
            flood = f"sys.argv[1:] = [1.5]; runpy.run_path('{WORKLOADS}/new_functions.py')"
            tell(noisy, flood)
            tell(noisy, spin.format("held_back") + "held_back()")
            tell(quiet, spin.format("neighbour") + "neighbour()")
        finally:
            daemon.process.send_signal(signal.SIGCONT)
        faults.synced(database)
        assert share(database, "noisy", "held_back") == 0
        tell(noisy, "held_back()")
    assert share(database, "noisy", "[unknown]") > 0.2 and share(database, "noisy", "held_back") > 0.05
    assert share(database, "quiet", "neighbour") > 0.35
    assert_nothing_is_lost(database)


def test_new_cgroups_have_one_share_of_names(cgroup, units, database):
    with Daemon(cgroup, database, *SMALL) as daemon:
        for number in range(10):
            with Cgroup(cgroup.path, f"run-r{number * 7919:08x}.service") as job:
                job.run("python3", WORKLOADS / "new_functions.py", 0.2)
        units.quiet.run(*python_spinning_in("neighbour"))
    assert share(database, "quiet", "neighbour") > 0.5 and "in quiet.service has used up" not in daemon.log()
    assert not faults.own_losses(faults.assert_adds_up(database))


@pytest.mark.long
def test_new_cgroups_stop_adding_labels(cgroup, units, database):
    program = harness.workload("new_stacks.c")
    with Daemon(cgroup, database, *SMALL) as daemon:
        for number in range(600):
            with Cgroup(cgroup.path, f"run-u{number}.service") as job:
                job.run(program, 0.005, 1)
        units.quiet.run(program, 0.1, 1)
    with contextlib.closing(sqlite3.connect(database)) as db:
        assert db.execute("SELECT count(*) FROM labels").fetchone()[0] < 350
    assert count(folded(database, "--unit", "(other)")) > 500 and daemon.log().count("a stream of new cgroups") == 1
    assert_nothing_is_lost(database)


def test_jit_names(cgroup, units, database):
    script = 'exec 3<"$0"; mount -t tmpfs tmp /tmp; exec /dev/fd/3 "$@"'
    in_own_tmp = ["unshare", "--pid", "--fork", "--mount", "sh", "-ec", script]
    with Daemon(cgroup, database, *SMALL):
        units.noisy.run(*in_own_tmp, harness.workload("jit_churn.c"), "churn")
        units.quiet.run(*in_own_tmp, harness.workload("jit.c"), "one", "two")
    assert share(database, "noisy", REFUSED) > 0.4
    assert share(database, "quiet", "one") + share(database, "quiet", "two") > 0.5
    assert on_disk(database) < MIB
    assert_nothing_is_lost(database)


def test_new_binaries(cgroup, units, database, tmp_path):
    original = harness.workload("new_stacks.c").read_bytes()
    with Daemon(cgroup, database, *SMALL):
        for number in range(40):
            program = tmp_path / str(number) / "app"
            program.parent.mkdir()
            program.write_bytes(original + str(number).encode())
            program.chmod(0o755)
            units.noisy.run(program, 0.02, 100)
        faults.spin(units.quiet, endless.install(endless.named("alpha"), tmp_path / "app"), 0.1)
    assert share(database, "noisy", REFUSED) > 0.3 and share(database, "quiet", "alpha") > 0.5
    assert on_disk(database) < MIB
    assert_nothing_is_lost(database)


@pytest.mark.parametrize("seconds", [1.5, pytest.param(60, marks=pytest.mark.long)])
def test_new_stacks(cgroup, units, database, seconds):
    program, sizes = harness.workload("new_stacks.c"), []
    with Daemon(cgroup, database, *SMALL):
        units.quiet.run(program, 0.2, 20)
        noisy = units.noisy.start("timeout", 70, program, seconds, 900)
        while noisy.poll() is None:
            time.sleep(0.1)
            sizes.append(on_disk(database))
        faults.synced(database)
        assert max(*sizes, on_disk(database)) <= 4 * MIB
    assert share(database, "noisy", "[truncated]") > 0.5 and share(database, "noisy", "leaf") > 0.8
    assert share(database, "quiet", "main", "--fine") > 0.9
    assert_nothing_is_lost(database)


@pytest.mark.long
def test_new_stacks_are_cut_when_an_epoch_has_no_memory_for_them(cgroup, units, database):
    """Two seconds of them fill the table, and one of the two epochs that they may span gets three."""
    program = harness.workload("new_stacks.c")
    with Daemon(cgroup, database, "-F", 999, "--max-memory", "64M"):
        noisy = units.noisy.start(program, 6, 900)
        while noisy.poll() is None:
            units.quiet.run(program, 0.02, 40)
            time.sleep(0.2)
    stacks = folded(database, "--unit", "noisy", "--fine")
    assert count(stacks, lambda frames: frames[-18:][:1] == ("[truncated]",)) > 500
    assert count(stacks, lambda frames: "main" in frames and len(frames) > 900) > 500
    assert share(database, "noisy", "leaf") > 0.8
    assert_nothing_is_lost(database)


def test_new_thread_and_program_names(cgroup, units, database):
    program = harness.workload("new_stacks.c")
    with Daemon(cgroup, database, *SMALL):
        units.noisy.run(program, 1, 1, "rename")
        units.quiet.run(program, 0.1, 1)
    with contextlib.closing(sqlite3.connect(database)) as db:
        assert db.execute("SELECT count(*) FROM threads WHERE tid").fetchone()[0] < 350
    assert count(folded(database, "--comm", "(other)")) > 500
    assert count(folded(database, "--comm", "new_stacks", "--unit", "quiet")) > 50
    assert_nothing_is_lost(database)


def history_with_labels(path, labels_of, minutes, noisy_samples, size):
    """Returns how far back the fine tier reaches, in slots."""
    script = Script(until=minutes * 60)
    noisy, quiet = (script.thread(pid, "api", unit=f"{unit}.service") for pid, unit in ((1, "noisy"), (2, "quiet")))
    for slot in range(minutes * 6):
        for number in range(noisy_samples):
            labels = labels_of(slot * noisy_samples + number)
            script.samples(noisy, "main serve", at=slot * 10 + 10 * number / noisy_samples, labels=labels)
        for number in range(20):
            stack = ["main", *(f"f{(slot * number * depth + number) % 251}" for depth in range(30))]
            script.samples(quiet, stack, at=slot * 10 + number / 2, labels={"trace_id": f"{number % 4}"})
        script.keep_up(slot * 10 + 10, size=size)
    with contextlib.closing(sqlite3.connect(script.write(path))) as db:
        return db.execute("SELECT count(*) FROM blocks WHERE tier = 0").fetchone()[0]


@pytest.mark.parametrize(
    "minutes, noisy_samples, size",
    [(90, 100, 3 * MIB // 2), pytest.param(90, 2800, 3 * MIB // 2, marks=pytest.mark.long)],
)
def test_a_new_label_value_for_each_sample(tmp_path, minutes, noisy_samples, size):
    """2,800 in a slot are a million an hour."""
    plain = history_with_labels(tmp_path / "plain", lambda _: {}, minutes, noisy_samples, size)
    database = tmp_path / "labelled"
    reach = history_with_labels(database, lambda _: {"trace_id": os.urandom(16).hex()}, minutes, noisy_samples, size)
    assert plain < minutes * 6, "the size binds"
    assert reach >= plain - 60 and on_disk(database) <= size, "fine slots go 60 at a time"
    query = "SELECT unit, labels, sum(count) AS count FROM samples GROUP BY 1, 2"
    found = collections.defaultdict(collections.Counter)
    for row in view("sql", database, query)["rows"]:
        found[row["unit"]][json.loads(row["labels"])["trace_id"]] += row["count"]
    assert found["noisy.service"].total() == minutes * 6 * noisy_samples
    assert found["noisy.service"]["(other)"] > 0.9 * found["noisy.service"].total()
    assert found["quiet.service"]["3"] == 5 * reach, "every fine block has the neighbour's labels"
    assert not harness.fprofctl("flat", "-i", database, "--fine").stderr


@pytest.mark.long
@pytest.mark.unsanitized
@pytest.mark.parametrize("noise", ["functions", "stacks"])
def test_memory_through_a_rollup(unsanitized, cgroup, units, database, noise):
    command = {
        "functions": ["python3", WORKLOADS / "new_functions.py", 70],
        "stacks": [harness.workload("new_stacks.c"), 70, 900],
    }[noise]
    with Daemon(cgroup, database, "-F", 999, "--max-memory", "64M") as daemon:
        units.quiet.start(*python_spinning_in("neighbour", 5))
        peak = peak_memory(daemon.process.pid, units.noisy.start("timeout", 70, *command))
        maps = faults.synced(database)["daemon_memory_bytes"] - peak_memory(
            daemon.process.pid, harness.start("sleep", 0.2)
        )
    assert peak + maps < 64 * MIB
    assert share(database, "quiet", "neighbour") > 0.9
    assert not faults.own_losses(faults.assert_adds_up(database))


@pytest.mark.long
@pytest.mark.unsanitized
def test_more_live_allocations_than_there_is_room_for(unsanitized, root, database):
    program = harness.workload("hoard.c")
    command = ["sh", "-c", '"$0" 6500000 && "$0" 5000', program]
    recording = harness.start(harness.FPROFCTL, "record", "--kind", "alloc", "--exact", "-o", database, "--", *command)
    assert peak_memory(recording.pid, recording) < 230 * MIB and recording.returncode == 0
    live = view("ps", database, "--kind", "live")
    noisy, quiet = (row["total"] // 24 for row in live["rows"] if row["process"] == "hoard")
    assert noisy > 6_000_000 and noisy + live["lost"] == 6_499_000 and quiet == 4000
