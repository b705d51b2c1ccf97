"""--comm selects a program by what it runs, whatever its processes call themselves."""

import pytest

from harness import Daemon, fprofctl, view, wait_until, workload
from scripted import Script, editing, thin
from stand_in import StandIn


def programs(database, *options):
    return {row["name"]: row["total"] for row in view("ps", database, "--split", "program", *options)["rows"]}


def test_workers_that_renamed_themselves_are_selected(cgroup, database):
    with Daemon(cgroup, database, "-F", 999):
        cgroup.run(workload("renamed.c"))
        cgroup.kill()
    assert programs(database, "--comm", "renamed")["spinner"] == programs(database)["spinner"] > 50
    assert list(programs(database, "--comm", "spinner")) == ["spinner"]
    assert view("ps", database, "--split", "started_as")["rows"][0]["name"] == "renamed"


def test_so_is_one_that_has_slept_since_before_sampling_began(cgroup, database):
    cgroup.run(workload("renamed.c"))

    def selected():
        return fprofctl("ps", "-i", database, "--kind", "offcpu", "--comm", "renamed", check=False).stdout

    with Daemon(cgroup, database, "--kind", "offcpu"):
        wait_until(lambda: "sleeper" in selected(), "the sleeper's wait")
        cgroup.kill()


@pytest.fixture
def server(database):
    script = Script()
    names = {"gunicorn": 1, "gunicorn: worke": 2, "pool-1": 4, "gunicorn-beat": 8, "gunicorns": 16}
    for pid, (name, count) in enumerate(names.items(), 10):
        script.samples(script.thread(pid, name, unit=f"u{pid}.service"), "main", count)
    with editing(script.write(database)) as db:
        db.execute("UPDATE labels SET pairs = ? WHERE program = 'pool-1'", [b"started_as\0gunicorn\0"])
    return database


@pytest.mark.parametrize("is_coarse", [False, True])
def test_titles_and_first_names_select_in_every_tier(server, is_coarse):
    if is_coarse:
        later = Script()
        later.keep_up(3600)
        with editing(later.write(server)) as db:
            thin(db, [0], 3600)
            assert not db.execute("SELECT * FROM blocks WHERE tier = 0").fetchall()
    assert programs(server, "--comm", "gunicorn") == {"gunicorn": 1, "gunicorn: worke": 2, "pool-1": 4}
    assert programs(server, "--label", "program=gunicorn") == {"gunicorn": 1}


def test_push_sends_the_renamed_workers_too(server):
    with StandIn() as store:
        fprofctl("push", store.url, "-i", server, "--comm", "gunicorn")
        assert store.leaves() == {"main": 7}


def test_a_near_miss_is_pointed_out(server):
    (line,) = fprofctl("flat", "-i", server, "--comm", "gunicorn").stderr.splitlines()
    assert "leaves out the program 'gunicorn-beat'" in line
    assert "'pool-1'" in fprofctl("flat", "-i", server, "--comm", "Pool", check=False).stderr
    for options in ["--comm", "gunicorn-beat"], ["--unit", "u10"]:
        assert fprofctl("flat", "-i", server, "--comm", "gunicorn", *options).stderr == ""
