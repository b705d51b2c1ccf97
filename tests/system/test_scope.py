"""--cgroup follows a path, whether or not a cgroup is there."""

import pytest

import harness
from harness import Cgroup, Daemon, view, workload


def spin_in(cgroup):
    process = cgroup.start(workload("split.c"), 0.05)
    process.wait()
    return process.pid


def sampled(database):
    return {row["pid"]: row["total"] for row in view("ps", database, "--comm", "split")["rows"]}


def test_a_cgroup_that_is_made_again_is_sampled_from_its_first_moment(cgroup, database):
    unit = Cgroup(cgroup.path, "web.service")
    with Daemon(unit, database, "-F", 999):
        with unit:
            pids = [spin_in(unit)]
        for _ in range(3):
            with Cgroup(cgroup.path, "web.service") as unit, Cgroup(unit.path, "workers") as below:
                pids += [spin_in(unit), spin_in(below)]
    assert sampled(database) == {pid: pytest.approx(55, abs=30) for pid in pids}
    assert view("status", database)["cpu_time"] == "not compared"


@pytest.mark.parametrize("spelling", ["{}/a/b", "{}//a/./b/", "{link}/a/b"])
def test_a_path_that_does_not_exist_yet_is_told_from_its_namesakes(cgroup, database, tmp_path, spelling):
    (tmp_path / "link").symlink_to(cgroup.path)
    path = spelling.format(cgroup.path, link=tmp_path / "link")
    with Cgroup() as other, Daemon(other, database, "-F", 999, "--cgroup", path) as daemon:
        assert f"{path} does not exist yet" in daemon.log()
        assert view("status", database)["missing_cgroup"] == path
        assert view("doctor", database)["cgroup"].startswith(f"{path} does not exist now")
        with Cgroup(cgroup.path, "a") as a, Cgroup(cgroup.path, "b") as b, Cgroup(cgroup.path, "aa") as aa:
            for parent, name in (a, "bb"), (a, "c"), (b, "a"), (aa, "b"), (b, "b"):
                with Cgroup(parent.path, name) as namesake:
                    spin_in(namesake)
            spin_in(a)
            with Cgroup(a.path, "b") as chosen:
                wanted = {spin_in(chosen), spin_in(other)}
    assert set(sampled(database)) == wanted


def test_a_path_is_followed_from_inside_a_cgroup_namespace(cgroup, database, tmp_path):
    with Cgroup(cgroup.path, "box") as box:
        (mounted := tmp_path / "cgroups").mkdir()
        script = f'mount -t cgroup2 none {mounted}; exec "$0" --db {database} -F 999 --cgroup {mounted}/job'
        daemon = box.start("unshare", "--cgroup", "--mount", "sh", "-ec", script, harness.FPROFD)
        harness.wait_until(database.with_suffix(".db.sock").exists, "fprofd")
        harness.wait_until(lambda: view("status", database)["daemon"] == "running", "fprofd")
        with Cgroup(box.path, "job") as inside, Cgroup(cgroup.path, "job") as outside:
            wanted, _ = spin_in(inside), spin_in(outside)
        daemon.terminate()
        assert daemon.wait() == 0
    assert set(sampled(database)) == {wanted}


@pytest.mark.parametrize("path", ["/etc/nothing/here", "{}/cgroup.procs", "nothing", ""])
def test_a_path_where_no_cgroup_can_be_is_refused(cgroup, database, path):
    done = harness.run(harness.FPROFD, "--db", database, "--cgroup", path.format(cgroup.path), check=False)
    assert done.returncode == 1 and "is not a cgroup v2 directory" in done.stderr
