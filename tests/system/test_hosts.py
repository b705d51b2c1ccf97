"""Machines that lack something: fprofd runs if it can, and otherwise names what is missing in one line."""

import contextlib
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


@contextlib.contextmanager
def kernel_types_without(name, folder):
    types, old, new = Path("/sys/kernel/btf/vmlinux"), f"\0{name}\0".encode(), f"\0{name[::-1]}\0".encode()
    (folder / "types").write_bytes(types.read_bytes().replace(old, new))
    with faults.own_mounts():
        harness.run("mount", "--bind", folder / "types", types)
        yield


def test_a_load_that_fails_names_the_missing_feature(cgroup, database, tmp_path):
    with kernel_types_without("mm_mt", tmp_path):
        done = harness.run(harness.FPROFD, "--db", database, "--cgroup", cgroup.path, check=False)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and "lacks the maple tree" in line


@pytest.mark.parametrize(
    "name, feature",
    [
        ("BPF_FUNC_loop", "the BPF helper bpf_loop;"),
        ("BPF_FUNC_copy_from_user_task", "the BPF helper bpf_copy_from_user_task;"),
        ("mm_struct", "the maple tree"),
    ],
)
def test_check_names_a_missing_feature(root, tmp_path, name, feature):
    with kernel_types_without(name, tmp_path):
        done = harness.run(harness.FPROFD, "--check", check=False)
    assert done.returncode == 1 and f"kernel\tproblem\tthis kernel lacks {feature}" in done.stdout


@pytest.mark.parametrize(
    "release, version, cause",
    [
        ("5.19.0-50-generic", "#50-Ubuntu SMP", "5.19.0 can deadlock"),
        ("6.0.19", "#1 SMP", "6.0.19 can deadlock"),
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
        ("5.14.0-570.12.1.el9_6.x86_64", "#1 SMP PREEMPT_DYNAMIC"),
        ("5.18.19", "#1 SMP"),
        ("6.1.36", "#1 SMP"),
        ("6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.38-1 (2023-07-14)"),
        ("6.1.0-rpi7-rpi-v8", "#1 SMP PREEMPT Debian 1:6.1.63-1+rpt1 (2023-11-24)"),
        ("6.3.10", "#1 SMP"),
        ("6.10.2", "#1 SMP"),
    ],
)
def test_kernels_without_the_deadlock_are_accepted_whatever_their_age(cgroup, release, version):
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
