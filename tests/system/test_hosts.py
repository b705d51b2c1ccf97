"""Machines that lack something: fprofd runs if it can, and otherwise names what is missing in one line."""

import platform
from pathlib import Path

import pytest

import faults
import harness
from harness import Daemon

CAPABILITIES = {"bpf", "perfmon", "sys_ptrace", "dac_read_search", "checkpoint_restore"}


def refusal(cgroup, database, *prefix, **options):
    done = harness.run(*prefix, harness.FPROFD, "--db", database, "--cgroup", cgroup.path, check=False, **options)
    assert done.returncode == 1 and not database.exists()
    (line,) = done.stderr.splitlines()
    return line


@pytest.mark.parametrize("missing", sorted(CAPABILITIES))
def test_one_capability_missing(cgroup, database, missing):
    others = ",".join(f"+{name}" for name in CAPABILITIES - {missing})
    line = refusal(cgroup, database, "setpriv", f"--bounding-set=-all,{others}")
    assert f"CAP_{missing.upper()}" in line and line.count("CAP_") == 1


def test_no_btf(cgroup, database):
    with faults.own_mounts():
        harness.run("mount", "-t", "tmpfs", "empty", "/sys/kernel/btf")
        assert "no BTF" in refusal(cgroup, database)


@pytest.mark.parametrize(
    "release, version, cause",
    [
        ("5.15.0-91-generic", "#101-Ubuntu SMP", "5.15.0-91-generic is too old"),
        ("5.19.17", "#1 SMP", "too old"),
        ("6.1.35", "#1 SMP", "6.1.35 can deadlock"),
        ("6.1.4-arch1-1", "#1 SMP", "6.1.4 can deadlock"),
        ("6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", "6.1.27 can deadlock"),
        ("6.2.16", "#1 SMP", "6.2.16 can deadlock"),
        ("6.3.9", "#1 SMP", "6.3.9 can deadlock"),
    ],
)
def test_kernels_that_are_refused(cgroup, database, release, version, cause):
    assert cause in refusal(cgroup, database, env=faults.faulty_host(release=release, version=version))


@pytest.mark.parametrize(
    "release, version",
    [
        ("6.1.36", "#1 SMP"),
        ("6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.38-1 (2023-07-14)"),
        ("6.1.0-rpi7-rpi-v8", "#1 SMP PREEMPT Debian 1:6.1.63-1+rpt1 (2023-11-24)"),
        ("6.3.10", "#1 SMP"),
        ("6.10.2", "#1 SMP"),
    ],
)
def test_kernels_that_have_the_fix(cgroup, release, version):
    host = faults.faulty_host(release=release, version=version)
    harness.run(harness.FPROFD, "--check", "--cgroup", cgroup.path, env=host)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only there does a return probe make a system call")
@pytest.mark.parametrize("release, is_refused", [("6.12.13", True), ("6.12.14", False)])
def test_no_return_probe_where_a_seccomp_filter_could_kill(daemon, database, release, is_refused):
    (filtered,) = (pid for pid in faults.helpers(daemon) if "timers" in Path(f"/proc/{pid}/comm").read_text())
    options = ("--kind", "alloc", "--pid", filtered, "--for", "10ms", "-o", database.with_name("heap.db"))
    host = faults.faulty_host(release=release, version="#1 SMP")
    assert ("seccomp filter" in harness.fprofctl("record", *options, env=host, check=False).stderr) == is_refused


def test_no_tracefs_no_setrlimit_and_hidden_kernel_names(cgroup, database, tmp_path):
    (tmp_path / "two").write_text("2\n")
    with faults.own_mounts():
        for folder in ("/sys/kernel/tracing", "/sys/kernel/debug"):
            harness.run("mount", "-t", "tmpfs", "empty", folder, check=False)  # a kernel may lack the folder too
        harness.run("mount", "--bind", tmp_path / "two", "/proc/sys/kernel/kptr_restrict")
        with Daemon(cgroup, database, "-F", 999, env=faults.faulty_host(no_setrlimit=1)):
            pid = faults.spin_anew(cgroup, tmp_path)
            cgroup.run("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=50")
    faults.assert_named(database, pid)
    kernel_parts = {tuple(name for name in frames if name.endswith("_[k]")) for frames, _ in harness.folded(database)}
    assert kernel_parts == {(), ("[kernel]_[k]",)}


def test_cgroup_v1_beside_v2(cgroup, database, tmp_path):
    older = harness.run("findmnt", "-nf", "-t", "cgroup", "-o", "TARGET", check=False).stdout.strip()
    if not older:
        pytest.skip("this machine has no cgroup v1, and mounting one would change all of it")
    assert "not a cgroup v2 directory" in refusal(cgroup, database, "sh", "-c", f'exec "$@" --cgroup {older}', "sh")
    with Daemon(cgroup, database, "-F", 999):
        pid = faults.spin_anew(cgroup, tmp_path)
    faults.assert_named(database, pid)
    assert harness.folded(database, "--cgroup", f"/{cgroup.path.name}") == harness.folded(database)
