"""fprofd keeps unwind tables and unpacked debug sections beside its database, and trusts none of them unchecked."""

import contextlib
import fcntl
import os
import time
from pathlib import Path

import pytest

import harness
import loads

MIB = 1 << 20


def profile(database, *options):
    """Of sqlite3, which is large and stripped, and of libc, whose debug file is packed."""
    for path in database.parent.glob(f"{database.name}*"):
        if path.is_file():
            path.unlink()
    with harness.Cgroup() as cgroup, harness.Daemon(cgroup, database, "-F", 999, *options):
        loads.spend(0.7, loads.start(loads.SQLITE, cgroup, database.parent), cgroup)
    assert loads.whole_share(loads.user_roots(harness.folded(database, "--comm", "sqlite3"))) > 0.98
    lines = harness.view("flat", database, "--by", "line")["rows"]
    assert any(row["file"].endswith("malloc.c") and row["line"] for row in lines)


def entries(database):
    return {path: path.stat() for path in Path(f"{database}.cache").glob("*")}


def test_a_second_run_uses_what_the_first_kept_and_mends_what_is_damaged(root, database):
    profile(database)
    first = entries(database)
    assert sum(entry.st_size for entry in first.values()) > 5 * MIB
    assert Path(f"{database}.cache").stat().st_mode & 0o077 == 0

    # A sample between the fork and the exec brings in this interpreter's files too, so not all need come again.
    def size_of(is_chosen):
        now = entries(database)
        return sum(old.st_size for path, old in first.items() if is_chosen(old, now[path]))

    with contextlib.ExitStack() as held:  # so that no new file can get an old inode's number
        files = [held.enter_context(path.open("r+b", buffering=0)) for path in first]
        profile(database)
        assert size_of(lambda old, new: new.st_ino == old.st_ino and new.st_mtime > old.st_mtime) > 5 * MIB
        for file, entry in zip(files, first.values()):
            file.seek(entry.st_size // 8)
            file.write(b"\xff" * (entry.st_size // 2))
        profile(database)
        assert size_of(lambda old, new: new.st_ino != old.st_ino) > 5 * MIB


@pytest.mark.parametrize("size, most", [("256M", 256 * MIB // 20), ("100M", 0)])
def test_it_stays_within_its_part_of_max_size(root, database, size, most):
    stale = Path(f"{database}.cache", "0" * 16)
    stale.parent.mkdir(0o700)
    stale.write_bytes(bytes(10 * MIB))
    os.utime(stale, (0, 0))
    profile(database, "--max-size", size)
    assert sum(entry.st_size for entry in entries(database).values()) <= most and not stale.exists()


def test_a_folder_that_others_may_write_is_not_used(root, database):
    Path(f"{database}.cache").mkdir()
    Path(f"{database}.cache").chmod(0o777)
    profile(database)
    assert not entries(database)


def test_a_recording_leaves_none(root, database):
    harness.record(database, "sh", "-c", f"sqlite3 :memory: <{loads.HERE}/index_and_join.sql")
    assert list(database.parent.iterdir()) == [database]


def test_files_in_use_are_kept_and_counted(root, database):
    def is_any_locked():
        return any(harness.run("flock", "-n", path, "true", check=False).returncode for path in entries(database))

    # Short of memory, as under the sanitizers, fprofd stops its idle worker, and then no file is in use.
    with harness.Cgroup() as cgroup, harness.Daemon(cgroup, database, "-F", 999, "--max-memory", "2G"):
        loads.spend(0.7, loads.start(loads.SQLITE, cgroup, database.parent), cgroup)
        harness.wait_until(lambda: harness.view("status", database) and is_any_locked(), "a file in use")
        time.sleep(1)  # A file is also locked for the moment in which it is written.
        assert is_any_locked()
    held = Path(f"{database}.cache", "0" * 16)
    held.write_bytes(bytes(10 * MIB))
    os.utime(held, (0, 0))
    with held.open() as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        profile(database, "--max-size", "256M")
    assert held.exists() and sum(entry.st_size for entry in entries(database).values()) <= 256 * MIB // 20


def tables_kept_for(program, database, *options):
    with harness.Cgroup() as cgroup, harness.Daemon(cgroup, database, "-F", 999, *options):
        # It joins only after its exec, or a sample might bring in this interpreter's files.
        with harness.start(program) as process:
            try:
                (cgroup.path / "cgroup.procs").write_text(str(process.pid))
                harness.wait_until(lambda: cgroup.cpu_seconds() > 0.2, "its samples")
                harness.view("status", database)
            finally:
                process.kill()
    return len(entries(database))


@pytest.fixture
def padded(root, tmp_path):
    """A static program, whose .debug_frame unpacks to 40 MB."""
    program, section = tmp_path / "padded", tmp_path / "section"
    plain = harness.workload("indexer.c", "-static", "-fno-asynchronous-unwind-tables")
    harness.run("objcopy", "--dump-section", f".debug_frame={section}", plain, program)
    section.write_bytes(section.read_bytes() + bytes(40 * MIB) + os.urandom(MIB // 10))
    harness.run("objcopy", "--update-section", f".debug_frame={section}", plain, program)
    harness.run("objcopy", "--compress-debug-sections=zlib", program)
    return program


def test_a_file_that_was_rewritten_with_its_old_time_gets_a_new_table(padded, database):
    counts = [tables_kept_for(padded, database, "--max-memory", "1G") for _ in range(2)]
    before = padded.stat()
    padded.write_bytes(padded.read_bytes())
    os.utime(padded, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert [*counts, tables_kept_for(padded, database, "--max-memory", "1G")] == [1, 1, 2]


@pytest.mark.unsanitized
def test_a_table_that_lacked_memory_is_not_kept(padded, database):
    if "libasan" in harness.run("ldd", harness.FPROFD).stdout:
        pytest.skip("a sanitized worker has no memory limit")
    assert [tables_kept_for(padded, database, "--max-memory", most) for most in ("64M", "1G")] == [0, 1]
