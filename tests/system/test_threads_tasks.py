"""`threads` lists goroutines as Go's own dump does, and asyncio's tasks as asyncio.all_tasks() does."""

import csv
import json
import re
import subprocess
from pathlib import Path

import pytest

import harness
from go_programs import GO
from runtimes import PYTHONS
from stuck_programs import ASYNCIO_TASKS, assert_asyncio_tasks, assert_goroutines, goroutines_program, members

LONG = pytest.mark.long


def threads(process, *options):
    return harness.view_of("threads", "--pid", process.pid, *options)


def start_go(cgroup, program, *arguments):
    process = cgroup.start(program, *arguments, stdout=subprocess.PIPE, text=True)
    return process, process.stdout.read()


def start_python(cgroup, python, *arguments):
    if harness.run(python, "-c", "import sys; print(sys.version_info < (3, 11))").stdout.startswith("True"):
        pytest.skip("tasks are listed from Python 3.11 on")
    process = cgroup.start(python, ASYNCIO_TASKS, *arguments, stdout=subprocess.PIPE, text=True)
    return process, process.stdout.readline()


@pytest.mark.parametrize("go", GO)
@pytest.mark.parametrize(
    "flags", [(), pytest.param(("-buildmode=pie",), marks=LONG), pytest.param(("-gcflags=all=-N -l",), marks=LONG)]
)
def test_goroutines_are_those_of_gos_dump(cgroup, go, flags):
    process, output = start_go(cgroup, goroutines_program(go, *flags), 50)
    assert_goroutines(threads(process), output)


def test_tasks_in_a_table_and_in_csv(cgroup):
    process, _ = start_go(cgroup, goroutines_program(GO[0]), 50)
    shown = harness.fprofctl("threads", "--pid", process.pid).stdout
    assert re.match(r"PID \d+: \d+ threads, 62 goroutines;", shown)
    assert re.search(
        r" 50  \S+: goroutines (\d+, ){7}\d+ and more\n +all wait for the semaphore 0x\w+\n +runtime.gopark at", shown
    )
    assert "they wait for 3 different channels\n" in shown and "created by main.main at goroutines.go:" in shown
    rows = csv.DictReader(harness.fprofctl("threads", "--pid", process.pid, "--format", "csv").stdout.splitlines())
    assert sum(int(row["count"]) for row in rows if row["type"] == "goroutine") == 62
    assert threads(process, "--no-tasks")["tasks"] == []


@LONG
@pytest.mark.parametrize("go", GO)
def test_goroutines_that_come_and_go_get_no_false_stack(cgroup, go):
    process, _ = start_go(cgroup, goroutines_program(go), 50, "churn")
    rows = [row for _ in range(5) for row in threads(process)["tasks"]]
    calls = {tuple(re.findall(r"main\.(p[io]ng\w*) at", " ".join(row["frames"]))) for row in rows}
    assert {("pingInner", "ping"), ("pongInner", "pong")} & calls
    assert calls <= {(), ("ping",), ("pong",), ("pingInner", "ping"), ("pongInner", "pong")}
    assert all(row["frames"][-1].startswith("runtime.goexit at") for row in rows if row["frames"])
    assert sum(row["count"] for row in rows if any("main.queues" in frame for frame in row["frames"])) == 5 * 50


@LONG
@pytest.mark.parametrize("go", GO)
def test_goroutines_that_wait_on_the_system_stack_are_unwound(cgroup, go):
    """The garbage collector's workers do, and are then known for the runtime's own."""
    process, _ = start_go(cgroup, goroutines_program(go), 50, "collect")
    rows = [row for _ in range(10) for row in threads(process)["tasks"] if row["frames"]]
    assert rows and [row for row in rows if not row["frames"][-1].startswith("runtime.goexit at")] == []


@pytest.mark.parametrize("python", [*PYTHONS, pytest.param("/usr/bin/python3-dbg", marks=LONG)])
@pytest.mark.parametrize("mode", ["c", "python"])
def test_asyncio_tasks_are_those_of_all_tasks(cgroup, python, mode):
    process, output = start_python(cgroup, python, 50, mode)
    harness.wait_until(lambda: "sleep" in Path(f"/proc/{process.pid}/wchan").read_text(), "the loop to block")
    view = threads(process)
    assert_asyncio_tasks(view, output)
    assert view["tasks"][0]["count"] == 50 and any("Lock.acquire at" in frame for frame in view["tasks"][0]["frames"])


@LONG
@pytest.mark.parametrize("python", PYTHONS)
def test_tasks_that_come_and_go_hide_no_others(cgroup, python):
    process, output = start_python(cgroup, python, 5000, "churn")
    parked = {key: task["frames"] for key, task in json.loads(output).items() if task["waits_for"]}
    for _ in range(5):
        found = {each["ids"]: each["frames"] for each in members(threads(process)["tasks"], "ids")}
        assert {key: found.get(key) for key in parked} == parked


@LONG
def test_a_hundred_thousand(cgroup):
    for process, _ in start_go(cgroup, goroutines_program(GO[-1]), 100_000), start_python(cgroup, PYTHONS[0], 100_000):
        harness.wait_until(
            lambda: (view := threads(process))["tasks"][0]["count"] == 100_000 and not view["notes"], "all"
        )
