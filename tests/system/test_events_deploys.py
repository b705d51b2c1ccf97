"""A deploy is a service that begins to run something new. A restart is none, and neither is a periodic job."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from file_gate import OPENS, gate
from harness import Cgroup, Daemon, fprofctl, view, wait_until, workload

SHORTEST_SERVICE = 2
PYTHON_SERVICE = "import os, prices\nos.fork()\nwhile True:\n    prices.total()\n"
PRICES = "import time\ndef total():\n    sum(range(%d))\n    time.sleep(0.01)\n"


def build(checking=0):
    return workload("service.c", f"-DCHECKING={checking}")


def install(source, path):
    path.unlink(missing_ok=True)
    shutil.copy(source, path)


def await_exec(process, program):
    wait_until(lambda: str(program) in Path(f"/proc/{process.pid}/maps").read_text(), "the exec")


class Service:
    """As under systemd, each run has a new cgroup with the same path."""

    def __init__(self, top, database, name="api.service"):
        self.top, self.database, self.name, self.unit = top, database, name, None

    def restart(self, *command, **options):
        self.stop()
        self.unit = Cgroup(self.top.path, self.name)
        self.began = time.monotonic()
        return self.unit.start(*command, **options)

    def establish(self, seconds=SHORTEST_SERVICE + 0.3):
        """Has fprofd see it run, until it is old enough to be a service."""
        wait_until(lambda: self.deploys() is not None and time.monotonic() > self.began + seconds, "time to pass")

    def deploys(self):
        wait_until(lambda: not fprofctl("events", "-i", self.database).stderr, "fprofd to answer")
        return view("events", self.database, "--type", "deploy", "--unit", self.name)["rows"]

    def stop(self):
        if self.unit:
            self.unit.__exit__()
        self.unit = None


@pytest.fixture
def api(cgroup, database):
    service = Service(cgroup, database)
    yield service
    service.stop()


def test_a_diff_at_the_deploy_finds_the_regression(api, daemon, tmp_path):
    program, slower = tmp_path / "api", build(0.004)
    install(build(), program)
    api.restart(program)
    api.establish()
    install(build(), program)
    api.restart(program)
    api.establish(1)
    assert not api.deploys()
    install(slower, program)
    process = api.restart(program)
    api.establish(1.5)
    (deploy,) = api.deploys()
    assert (deploy["pid"], deploy["program"]) == (process.pid, "api") and "new build of api" in deploy["text"]
    grown = view("diff", api.database, "--unit", "api", "--at", "deploy")["rows"][0]
    assert grown["name"] == "check_token" and grown["self_change"] > 0 and not grown["self_is_noise"]


@pytest.mark.long
def test_fprofds_restart_neither_makes_nor_hides_a_deploy(api, cgroup, database, tmp_path):
    script = tmp_path / "serve.sh"
    script.write_text("sleep 100; true\n")
    api.restart("sh", script)
    with Daemon(cgroup, database):
        api.establish()
    # The old script still runs.
    install("/dev/null", script)
    script.write_text("sleep 200; true\n")
    with Daemon(cgroup, database):
        assert not api.deploys()
    process = api.restart("sh", script)
    for _ in range(2):
        with Daemon(cgroup, database):
            assert [(row["pid"], row["script"]) for row in api.deploys()] == [(process.pid, "serve.sh")]


@pytest.mark.long
@pytest.mark.parametrize("mode", ["idle", "daemon"])
def test_a_rollback_of_a_service_that_is_never_sampled(api, daemon, tmp_path, mode):
    builds = build(), build(0.004), build()
    for version, source in enumerate(builds):
        install(source, tmp_path / f"api-1.{version % 2}")
        api.restart(tmp_path / f"api-1.{version % 2}", mode)
        api.establish()
    assert [row["text"].split(" (")[0] for row in api.deploys()] == ["new build of api-1.1", "new build of api-1.0"]


def test_a_daemon_that_forks_just_before_it_is_examined(api, cgroup, daemon, tmp_path):
    """fprofd hears of two services at once. While it reads the file of the first, the other forks and exits."""
    program, slower, first = tmp_path / "api", build(0.004), tmp_path / "first"
    install(build(), program)
    install(build(), first)
    api.restart(program, "daemon")
    api.establish()
    install(slower, program)
    with Cgroup(cgroup.path, "first.service") as unit:
        daemon.process.send_signal(signal.SIGSTOP)
        await_exec(unit.start(first, "idle"), first)
        parent = api.restart(program, "daemon", "wait", stdin=subprocess.PIPE)
        await_exec(parent, program)
        with gate(first, OPENS, lambda _: parent.stdin.close() or parent.wait() == 0) as callers:
            daemon.process.send_signal(signal.SIGCONT)
            api.deploys()
    assert callers
    assert len(api.deploys()) == 1


@pytest.mark.long
def test_a_build_that_cannot_start_is_one_deploy(api, daemon, tmp_path):
    program = tmp_path / "api"
    install(build(), program)
    api.restart(program, "idle")
    api.establish(5)
    install("/bin/false", program)
    for _ in range(3):
        api.restart(program).wait()
        assert len(api.deploys()) == 1
    install(build(0.004), program)
    api.restart(program, "idle")
    assert len(api.deploys()) == 2


@pytest.mark.long
def test_a_changed_module_is_a_deploy(api, daemon, tmp_path):
    (tmp_path / "main.py").write_text(PYTHON_SERVICE)
    for size, expected in (50000, 0), (50000, 0), (90000, 1):
        api.stop()
        (tmp_path / "prices.py").write_text(PRICES % size)
        api.restart("python3", "-B", "main.py", cwd=tmp_path)
        api.establish()
        assert len(api.deploys()) == expected
    assert api.deploys()[0]["text"].startswith("new version of prices.py")


@pytest.mark.long
def test_an_edited_cron_job_is_no_deploy(api, daemon, tmp_path):
    job = tmp_path / "rotate.sh"
    cron = api.restart(
        "sh", "-c", f"while read _; do sh {job}; echo; done", stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    api.establish(5.5)
    for edit in range(2):
        job.write_text(f"sleep 2.5; : {edit}\n")
        os.write(cron.stdin.fileno(), b"\n")
        api.began = time.monotonic()
        api.establish()
        cron.stdout.readline()
    assert not api.deploys()


@pytest.mark.long
def test_an_edited_timer_job_is_no_deploy(api, daemon, tmp_path):
    job = tmp_path / "backup.sh"
    for edit in range(2):
        job.write_text(f"sleep 100; : {edit}\n")
        api.restart("sh", job)
        api.establish()
        assert not api.deploys()
        api.stop()
        time.sleep(0 if edit else time.monotonic() - api.began)


@pytest.mark.long
@pytest.mark.parametrize("by", ["script", "working directory"])
def test_a_link_that_leads_to_a_new_release_is_a_deploy(api, daemon, tmp_path, by):
    """The interpreter resolves the link, and the old release's files stay as they were."""
    current = tmp_path / "current"
    for release, (size, expected) in enumerate([(50000, 0), (50000, 0), (90000, 1), (70000, 2)]):
        folder = tmp_path / f"release-{release}"
        folder.mkdir()
        (folder / "main.py").write_text(PYTHON_SERVICE)
        (folder / "prices.py").write_text(PRICES % size)
        current.unlink(missing_ok=True)
        current.symlink_to(folder)
        if by == "script":
            api.restart("python3", "-B", current / "main.py", cwd="/")
        else:
            api.restart("python3", "-Bm", "main", cwd=current)
        api.establish()
        assert [row["text"].split(" (")[0] for row in api.deploys()] == ["new version of prices.py"] * expected


@pytest.mark.long
def test_builds_that_are_named_by_their_commit_are_one_program(api, daemon, tmp_path):
    for name, source in ("api-3f2a1cd", build()), ("api-b97e04a", build(0.004)):
        install(source, tmp_path / name)
        api.restart(tmp_path / name, "idle")
        api.establish()
    assert [row["text"].split(" (")[0] for row in api.deploys()] == ["new build of api-b97e04a"]
