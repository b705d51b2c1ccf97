"""fprofctl symbolize, and doctor, which recommends it."""

import os
import shutil

import pytest

from endless import ONE_BUILD_ID, burn, install, named, split_off_debug
from harness import FPROFCTL, Daemon, count, folded, fprofctl, run, view, workload

OFFLINE = {name: value for name, value in os.environ.items() if not name.startswith("DEBUGINFOD_")}

# In network and PID namespaces of its own, so nothing else is reached and the server ends with the script.
WITH_DEBUGINFOD = """
ip link set lo up
debuginfod -vvv -F -d :memory: -p 8002 debug 2>server.log &
export DEBUGINFOD_CACHE_PATH=$PWD/cache
until grep -q 'recorded buildid' server.log; do kill -0 $!; sleep 0.05; done
"$1" symbolize -i fprof.db >unset.out
cp server.log unset.log
[ ! -e cache ]
DEBUGINFOD_URLS=http://127.0.0.1:8002 "$1" symbolize -i fprof.db
"""


def symbolize(database, *options):
    return fprofctl("symbolize", "-i", database, *options, env=OFFLINE)


def share(database, condition, *options):
    stacks = folded(database, *options)
    return count(stacks, condition) / count(stacks)


def is_named(frames):
    return ("main", "alpha", "step") in zip(frames, frames[1:], frames[2:])


def is_unnamed(frames):
    return frames[-1].startswith("app+0x")


def stripped(folder, *flags):
    program = install(named("alpha", *flags), folder / "app")
    split_off_debug(program, folder / "debug/app.debug")
    return program


@pytest.fixture
def recorded(request, cgroup, database, tmp_path):
    """A closed database in which `app` has no names."""
    program = stripped(tmp_path, *getattr(request, "param", ()))
    with Daemon(cgroup, database, "-F", 999):
        burn(cgroup.start(program), 0.1)
    cgroup.kill()
    assert share(database, is_unnamed) > 0.5
    return database


@pytest.mark.parametrize("recorded", [["-pie"], ["-no-pie"]], indirect=True, ids=["pie", "no-pie"])
def test_closed_database_with_the_binary_and_without(recorded, tmp_path):
    copy, total = shutil.copy(recorded, tmp_path / "copy.db"), count(folded(recorded))
    assert "--debug-dir" in symbolize(recorded).stdout
    for database in (recorded, copy):
        done = symbolize(database, "--debug-dir", tmp_path / "debug")
        assert "] app: " in done.stderr and " in 1 module " in done.stdout
        assert share(database, is_named) > 0.5 and count(folded(database)) == total
        assert symbolize(database, "--debug-dir", tmp_path / "debug").stdout.startswith("0 locations")
        (tmp_path / "app").unlink(missing_ok=True)
    assert folded(recorded, "--by", "line") == folded(copy, "--by", "line")


def test_through_a_running_daemon(cgroup, daemon, database, tmp_path):
    program = stripped(tmp_path)
    old = burn(cgroup.start(program), 0.1)
    assert share(database, is_unnamed) > 0.5
    symbolize(database, "--debug-dir", tmp_path / "debug")
    assert share(database, is_named) > 0.5
    new = burn(cgroup.start(program), 0.1)
    daemon.stop()
    assert min(share(database, is_named, "--pid", process.pid) for process in (old, new)) > 0.5
    assert not list(tmp_path.glob("*.names*"))


@pytest.mark.parametrize("recorded", [[ONE_BUILD_ID]], indirect=True, ids=["one build ID"])
def test_stale_debug_files_and_binaries_are_not_used(recorded, tmp_path):
    """One is another build. The other claims the same build ID, but its code lies elsewhere."""
    before = folded(recorded)
    split_off_debug(install(named("omega"), tmp_path / "other"), tmp_path / "stale/app.debug")
    impostor = install(named("omega", ONE_BUILD_ID, "-falign-functions=256"), tmp_path / "impostor")
    split_off_debug(impostor, tmp_path / "stale/impostor.debug")
    for change in (lambda path: None, lambda path: install(named("omega"), path), os.unlink):
        change(tmp_path / "app")
        symbolize(recorded, "--debug-dir", tmp_path / "stale")
        assert folded(recorded) == before


def test_debuginfod_is_asked_only_when_named(recorded, tmp_path):
    (tmp_path / "app").unlink()
    isolate = ("unshare", "--net", "--pid", "--kill-child", "--mount-proc")
    run(*isolate, "sh", "-ec", WITH_DEBUGINFOD, "sh", FPROFCTL, cwd=tmp_path, env=OFFLINE, timeout=30)
    assert (tmp_path / "unset.out").read_text().startswith("0 locations")
    assert " GET " not in (tmp_path / "unset.log").read_text()
    assert " GET /buildid/" in (tmp_path / "server.log").read_text()
    assert share(recorded, is_named) > 0.5


def test_doctor_lists_what_costs_most_until_it_is_fixed(cgroup, daemon, database, tmp_path):
    burn(cgroup.start(stripped(tmp_path)), 0.3)
    burn(cgroup.start(workload("deep_recursion.c"), 2000), 0.05)
    burn(cgroup.start(install(named("omega", "-m32"), tmp_path / "narrow")), 0.05)
    found = view("doctor", database)
    assert [found[check] for check in ("kernel", "privileges", "BPF", "service", "database", "samples")] == ["ok"] * 6
    worst = found["rows"][0]
    assert (worst["problem"], worst["module"], worst["path"]) == ("unnamed", "app", str(tmp_path / "app"))
    assert worst["samples"] >= 100 and "fprofctl symbolize" in worst["fix"]
    problems = {(row["problem"], row["module"]) for row in found["rows"]}
    assert {("truncated", "deep_recursion"), ("incomplete", "narrow")} <= problems
    symbolize(database, "--debug-dir", tmp_path / "debug")
    assert sum(row["samples"] for row in view("doctor", database)["rows"] if row["module"] == "app") < 10


def test_doctor_without_privileges_or_a_database(root, database):
    done = run("setpriv", "--bounding-set=-all", FPROFCTL, "doctor", "-i", database)
    checks = {line.split()[0]: line.split(None, 2)[1:] for line in done.stdout.splitlines()}
    assert checks["kernel"][0] == "ok"
    assert checks["privileges"][0] == "PROBLEM" and "CAP_BPF" in checks["privileges"][1]
    assert checks["database"][0] == "PROBLEM" and str(database) in checks["database"][1]
