"""`fprofctl record` as a wrapper of commands: exit statuses, signals and files."""

import csv
import json
import os
import signal
import subprocess
import time

import pytest

from harness import FPROFCTL, fprofctl, start, view, wait_until, workload

pytestmark = pytest.mark.usefixtures("root")

SPIN = "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done"
SPIN_FOR_EVER = "while :; do :; done"


def pids(database):
    return {row["pid"] for row in view("ps", database)["rows"]}


def test_prints_the_flat_view_and_leaves_nothing(tmp_path):
    done = fprofctl("record", "--", "sh", "-c", SPIN, env=os.environ | {"TMPDIR": str(tmp_path)})
    assert " samples, " in done.stdout.splitlines()[0] and " dash " in done.stdout
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7), ("kill -KILL $$", 137)])
def test_exits_as_the_command_did(script, status):
    assert fprofctl("record", "sh", "-c", script, check=False).returncode == status


@pytest.mark.parametrize("command, status", [("/nonexistent", 127), ("/etc/passwd", 126)])
def test_command_that_cannot_run_keeps_the_old_file(database, command, status):
    database.write_text("old")
    done = fprofctl("record", "-o", database, "--", command, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (status, 1)
    assert [path.read_text() for path in database.parent.iterdir()] == ["old"]


def test_file_is_private_to_the_user_of_sudo(database):
    fprofctl("record", "-o", database, "true", env=os.environ | {"SUDO_UID": "1234", "SUDO_GID": "5678"})
    status = database.stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (1234, 5678, 0o600)
    assert list(database.parent.iterdir()) == [database]


def test_repeats_and_follows_orphans(database):
    done = fprofctl("record", "-o", database, "--repeat", 3, "sh", "-c", f"(sh -c 'echo $$; {SPIN}' &) | cat")
    orphans = set(map(int, done.stdout.split()))
    assert len(orphans) == 3 and orphans <= pids(database)


@pytest.mark.parametrize("send, number", [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_interruption_ends_the_command_and_keeps_the_recording(database, send, number):
    command = [FPROFCTL, "record", "-o", database, "sh", "-c", f"{SPIN}; echo $$; {SPIN_FOR_EVER}"]
    with start(*command, stdout=subprocess.PIPE, start_new_session=True) as recorder:
        shell = int(recorder.stdout.readline())
        assert not database.exists()
        send(recorder.pid, number)
    assert recorder.returncode == 128 + number
    assert shell in pids(database)


def test_running_process_for_a_time(cgroup, database):
    target = cgroup.start("sh", "-c", SPIN_FOR_EVER)
    cgroup.start("sh", "-c", SPIN_FOR_EVER)  # a bystander
    began = time.monotonic()
    fprofctl("record", "-o", database, "--pid", target.pid, "--for", "500ms")
    assert time.monotonic() - began >= 0.5
    assert pids(database) == {target.pid} and target.poll() is None


def test_running_process_until_it_exits(cgroup, database):
    target = cgroup.start("sh", "-c", SPIN_FOR_EVER)
    with start(FPROFCTL, "record", "-o", database, "--pid", target.pid) as recorder:
        wait_until(lambda: list(database.parent.glob(".fprof-*/fprof")), "the recording to start")
        target.kill()
        assert recorder.wait(60) == 0
    assert view("status", database)["frequency"] == 999


def test_live_database_is_not_replaced(daemon):
    done = fprofctl("record", "-o", daemon.database, "true", check=False)
    assert done.returncode == 1 and "in use" in done.stderr


@pytest.mark.parametrize(
    "form, read",
    [("json", lambda text: json.loads(text)["rows"]), ("csv", lambda text: csv.DictReader(text.splitlines()))],
)
def test_a_view_for_a_program_is_alone_on_standard_output(root, form, read):
    done = fprofctl("record", "--format", form, "--", "sh", "-c", f"echo chatter; {workload('split.c')} 0.05")
    assert "main" in [row["name"] for row in read(done.stdout)]
    assert "chatter" not in done.stdout and "chatter\n" in done.stderr


def test_a_program_gets_a_view_even_with_no_samples(root):
    done = fprofctl("record", "--format", "json", "-F", 1, "--", "true")
    assert bool(json.loads(done.stdout)["rows"]) != ("no samples" in done.stderr)


def test_the_command_keeps_standard_output_if_no_view_is_printed(root, database):
    assert fprofctl("record", "--format", "json", "-o", database, "--", "echo", "chatter").stdout == "chatter\n"
