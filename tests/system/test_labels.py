"""A process's program, user, cgroup, unit and container, with their selectors and splits."""

import contextlib
import hashlib
import os
import shutil
from collections import namedtuple

import pytest

from endless import burn, named
from harness import Cgroup, Daemon, fprofctl, run, start, view, workload

Job = namedtuple("Job", "pid cgroup unit container")

# Where each manager puts a process, and the unit that it is then in. {id} is a container's, and {other} is not.
POD = "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod0a1b_2c3d.slice"
PLACES = {
    "service": ("system.slice/web.service", "web.service"),
    "below a service": ("system.slice/db.service/workers", "db.service"),
    "user's service": ("user.slice/user-7.slice/user@7.service/app.slice/mail.service", "mail.service"),
    "no unit": ("plain", None),
    "docker cgroupfs": ("docker/{id}", None),
    "docker systemd": ("system.slice/docker-{id}.scope", "docker-{id}.scope"),
    "docker in docker": ("docker/{other}/docker/{id}", None),
    "containerd cgroupfs": ("kubepods/burstable/pod0a1b-2c3d/{id}", None),
    "containerd systemd": (POD + "/cri-containerd-{id}.scope", "cri-containerd-{id}.scope"),
    "containerd mixed": ("system.slice/containerd.service/pod0a1b.slice:cri-containerd:{id}", "containerd.service"),
    "cri-o cgroupfs": ("kubepods/besteffort/pod0a1b-2c3d/crio-{id}", None),
    "cri-o systemd": (POD + "/crio-{id}.scope/container", "crio-{id}.scope"),
    "podman cgroupfs": ("libpod_parent/libpod-{id}", None),
    "podman systemd": ("machine.slice/libpod-{id}.scope/container", "libpod-{id}.scope"),
    "podman quadlet": ("system.slice/shop.service/libpod-payload-{id}", "shop.service"),
    "conmon": ("machine.slice/libpod-conmon-{other}.scope", "libpod-conmon-{other}.scope"),
}
USERS = {"nobody": 65534, "54321": 54321}


@contextlib.contextmanager
def scratch_tree():
    with Cgroup() as cgroup:
        try:
            yield cgroup
        finally:
            cgroup.kill()
            for folder, _, _ in list(os.walk(cgroup.path, topdown=False))[:-1]:
                os.rmdir(folder)


def run_in(folder, *command):
    """The process is in FOLDER from its exec on. Before that it is not sampled."""
    folder.mkdir(parents=True, exist_ok=True)
    with start(*command, preexec_fn=lambda: (folder / "cgroup.procs").write_text("0")) as process:
        try:
            return burn(process, 0.04).pid
        finally:
            process.kill()


@pytest.fixture(scope="module")
def profile(root, tmp_path_factory):
    database, jobs = tmp_path_factory.mktemp("labels") / "fprof.db", {}
    program = named("alpha")
    with scratch_tree() as cgroup, Daemon(cgroup, database, "-F", 999):
        for name, (place, unit) in PLACES.items():
            ids = {key: hashlib.sha256((key + name).encode()).hexdigest() for key in ("id", "other")}
            folder = cgroup.path / place.format(**ids)
            container = ids["id"] if "{id}" in place else None
            jobs[name] = Job(run_in(folder, program), folder, unit and unit.format(**ids), container)
        for name, uid in USERS.items():
            pid = run_in(cgroup.path / name, "setpriv", f"--reuid={uid}", "sha256sum", "/dev/zero")
            jobs[name] = Job(pid, cgroup.path / name, None, None)
    return database, jobs


def pids(database, *selectors):
    return {row["pid"] for row in view("ps", database, *selectors)["rows"]}


def groups(database, split, *selectors):
    return {row["name"] for row in view("ps", database, "--split", split, *selectors)["rows"]}


@pytest.mark.parametrize("name", PLACES)
def test_unit_and_container_come_from_the_cgroup(profile, name):
    database, jobs = profile
    job = jobs[name]
    assert pids(database, "--cgroup", job.cgroup) == {job.pid}
    assert groups(database, "container", "--pid", job.pid) == {job.container or "(none)"}
    if job.container:
        assert pids(database, "--container", job.container[:12]) == {job.pid}
    if job.unit:
        assert groups(database, "unit", "--pid", job.pid) == {job.unit}
        assert pids(database, "--unit", job.unit.removesuffix(".service")) == {job.pid}


def test_a_cgroup_includes_those_below_it_and_not_its_namesakes(profile):
    database, jobs = profile
    top = jobs["no unit"].cgroup.parent
    expected = {jobs[name].pid for name in ("containerd cgroupfs", "cri-o cgroupfs")}
    assert pids(database, "--cgroup", top / "kubepods") == expected


@pytest.mark.parametrize("name", USERS)
def test_user(profile, name):
    database, jobs = profile
    assert pids(database, "--user", name) == pids(database, "--user", USERS[name]) == {jobs[name].pid}
    assert groups(database, "user", "--pid", jobs[name].pid, "--comm", "sha256sum") == {name}


def test_selectors_combine_and_splits_nest(profile):
    database, jobs = profile
    assert pids(database, "--comm", "sha256sum") == {jobs[name].pid for name in USERS}
    assert pids(database, "--unit", "web", "--unit", "db") == {jobs["service"].pid, jobs["below a service"].pid}
    assert fprofctl("ps", "-i", database, "--unit", "web", "--user", "nobody", check=False).returncode == 1
    (user,) = view("tree", database, "--split", "user,unit,program", "--unit", "web", "--comm", "named")["roots"]
    (unit,) = user["children"]
    assert (user["name"], unit["name"], unit["children"][0]["name"]) == ("root", "web.service", "named")


def test_sixty_brief_compilers_add_up_to_their_share(cgroup, daemon, database, tmp_path):
    cc1 = run("gcc", "-print-prog-name=cc1").stdout.strip()
    source = tmp_path / "brief.c"
    source.write_text('#include <stdio.h>\nint main(void) { return puts(""); }\n')
    steady = shutil.copy(workload("split.c"), tmp_path / "steady")
    multiarch = run("gcc", "-print-multiarch").stdout.strip()
    script = 'for i in $(seq 60); do "$@"; done'
    cgroup.run("sh", "-ec", script, "sh", cc1, "-quiet", "-imultiarch", multiarch, source, "-o", tmp_path / "brief.s")
    compiling = cgroup.cpu_seconds()
    cgroup.run(steady, 0.8)
    daemon.stop()
    programs = view("ps", database, "--split", "program")
    (row,) = (row for row in programs["rows"] if row["name"] == "cc1")
    assert row["total_ns"] / programs["total_ns"] == pytest.approx(compiling / cgroup.cpu_seconds(), abs=0.1)
    assert len(pids(database, "--comm", "cc1")) == 60
