"""Profiled programs whose files, filesystems, arguments and names would make trouble for a careless profiler."""

import csv
import io
import json
import os
import signal
import struct
import subprocess
from pathlib import Path

import pytest

import endless
import faults
import harness
from faults import assert_named, spin, spin_anew, synced
from harness import Daemon


def declare_huge_sections(program):
    data = bytearray(program.read_bytes())
    (start,), (count,) = struct.unpack_from("Q", data, 0x28), struct.unpack_from("H", data, 0x3C)
    for section in range(1, count):
        struct.pack_into("Q", data, start + 64 * section + 32, 1 << 46)
    program.write_bytes(data)
    return program


def test_an_elf_that_declares_huge_sizes(cgroup, daemon, database, tmp_path):
    huge = spin(cgroup, declare_huge_sections(endless.install(endless.named("omega"), tmp_path / "huge")))
    other = spin_anew(cgroup, tmp_path)
    daemon.stop()
    assert_named(database, other)
    assert harness.count(harness.folded(database, "--pid", huge), lambda frames: frames[-1].startswith("huge+0x")) >= 10
    assert not faults.own_losses(faults.assert_adds_up(database))


def test_a_file_truncated_under_the_worker(cgroup, daemon, database, tmp_path):
    """The worker has the debug file mapped when it shrinks, and is then asked for more of it."""
    program = endless.install(harness.workload("split.c"), tmp_path / "cut")
    debug = endless.split_off_debug(program, tmp_path / "cut.debug")
    harness.run("objcopy", f"--add-gnu-debuglink={debug}", program)
    cgroup.run(program, 0.01)
    synced(database)
    assert any(str(debug) in Path(f"/proc/{pid}/maps").read_text() for pid in faults.helpers(daemon))
    os.truncate(debug, 0)
    cgroup.run(program, 0.3)
    other = spin_anew(cgroup, tmp_path)
    daemon.stop()
    assert_named(database, other)
    assert not faults.own_losses(faults.assert_adds_up(database))


@pytest.mark.long
def test_a_fuse_mount_that_stops_answering(cgroup, database, tmp_path):
    mount = tmp_path / "mount"
    mount.mkdir()
    for name in ("alpha", "omega"):
        endless.install(endless.named(name), tmp_path / "served" / name)
    with faults.own_mounts():
        server = harness.start("bindfs", "-f", tmp_path / "served", mount)
        try:
            harness.wait_until((mount / "alpha").exists, "the mount")
            stuck = endless.burn(cgroup.start(mount / "omega"), 0.05)
            with Daemon(cgroup, database, "-F", 999) as daemon:
                answered = spin(cgroup, mount / "alpha")
                synced(database)
                server.send_signal(signal.SIGSTOP)
                endless.burn(stuck, 0.2)
                other = spin_anew(cgroup, tmp_path)
                synced(database)
        finally:
            server.kill()
            server.wait()
    assert "does not answer" in daemon.log()
    assert_named(database, answered)
    assert_named(database, other)
    assert harness.count(harness.folded(database, "--pid", stuck.pid)) >= 50


@pytest.mark.long
def test_a_filesystem_can_be_unmounted_soon_after_its_program_exits(cgroup, database, tmp_path):
    with faults.own_mounts(), Daemon(cgroup, database, "-F", 999):
        disk = faults.mount_tmpfs(tmp_path / "disk")
        pid = spin_anew(cgroup, disk)
        synced(database)
        harness.wait_until(lambda: not harness.run("umount", disk, check=False).returncode, "the unmount", timeout=15)
    assert_named(database, pid)


def every_output(database):
    """By format, what each view prints."""
    outputs = [("folded", harness.fprofctl("export", "-i", database, "--format", "folded").stdout)]
    for view in (["flat", "--split", "thread"], ["flat", "--by", "module"], ["tree"], ["stacks"], ["ps"]):
        for form in ("table", "csv", "json"):
            outputs.append((form, harness.fprofctl(*view, "-i", database, "--format", form).stdout))
    return outputs


def test_secrets_stay_out(cgroup, daemon, database):
    secret = "hunter2-" + os.urandom(8).hex()
    cgroup.run(harness.workload("split.c"), 0.1, f"--password={secret}", env={"TOKEN": secret})
    assert synced(database)["samples"] >= 10
    files = [path.read_bytes() for path in database.parent.iterdir() if path.is_file()]
    assert len(files) >= 3 and not any(secret.encode() in content for content in files)
    assert not any(secret in text for _, text in every_output(database))


def test_names_stay_text(cgroup, daemon, database, tmp_path):
    name = os.fsdecode(b"=1+1\x1b[2J\n\"\xff<script>'")
    program = tmp_path / name  # which names the thread too
    harness.run("objcopy", "-g", "--redefine-sym", f"alpha={name}", endless.named("alpha"), program)
    process = cgroup.start(program, stdout=subprocess.DEVNULL)
    harness.wait_until(lambda: cgroup.cpu_seconds() > 0.1, "the program to run")
    process.kill()
    daemon.stop()
    for form, text in every_output(database):
        assert "=1+1" in text and all(line.isprintable() for line in text.splitlines())
        assert not any(line.startswith('"\\xff') for line in text.splitlines())
        if form == "json":
            json.loads(text)
        if form == "csv":
            rows = list(csv.reader(io.StringIO(text)))
            assert len({len(row) for row in rows}) == 1
            assert not any(cell.startswith("=") for row in rows for cell in row)


def test_names_stay_text_in_the_log(cgroup, tmp_path):
    with Daemon(cgroup, tmp_path / os.fsdecode(b"\x1b[2J\n\xff.db")) as daemon:
        (line,) = daemon.log().splitlines()
    assert line.endswith(r"\x1b[2J\x0a\xff.db")
