"""`flat --own-code`, which a terminal gets by default: waits charged to the functions of the program itself."""

import os
import re
import sys

import pytest

import go_programs
import harness
import runtimes
from harness import FPROFCTL, fprofctl

FOLDER = harness.WORKLOADS / "stuck_pool"


def record(database, *command):
    return harness.record(database, *command, options=["--kind", "offcpu", "--kind", "blocking"])


def ranking(database, *options, kind="offcpu"):
    return harness.view("flat", database, "--kind", kind, "--own-code", *options)


def names_and_causes(view):
    return [(row["name"], row["cause"]) for row in view["rows"]]


def on_terminal(*arguments):
    ours, theirs = os.openpty()
    environment = os.environ | {"TERM": "dumb", "NO_COLOR": "1"}
    text = b""
    with harness.start(FPROFCTL, *arguments, stdout=theirs, env=environment | {"FPROF_PAGER": ""}) as process:
        os.close(theirs)
        with open(ours, "rb", buffering=0) as terminal:
            try:
                while more := terminal.read(4096):
                    text += more
            except OSError:  # how a terminal ends
                pass
    assert process.returncode == 0
    return text.decode()


@pytest.fixture(scope="module")
def pool(root, tmp_path_factory):
    return record(tmp_path_factory.mktemp("ranking") / "pool.db", harness.workload("stuck_pool/pool.c", "-pthread"))


def test_idle_threads_do_not_bury_the_stuck_ones(pool):
    view, whole = ranking(pool), harness.view("flat", pool, "--kind", "offcpu")
    assert ("stuck", "lock") in names_and_causes(view)[:2] and ("holder", "timer") in names_and_causes(view)
    assert next(row["self_ns"] for row in view["rows"] if row["name"] == "stuck") > 0.9 * 3 * 1.5e9
    assert view["idle_ns"] > 0.9 * 500 * 1.5e9
    assert view["total_ns"] + view["idle_ns"] == whole["total_ns"]
    assert sum(row["self_ns"] for row in view["rows"]) == view["total_ns"]
    assert all(row["self_ns"] for row in view["rows"])
    assert whole["rows"][0]["name"] == "[sleeping]" and "cause" not in whole["rows"][0]


def test_the_hint_shows_what_was_left_out(pool):
    idle = ranking(pool, "--label", "cause=idle")
    assert names_and_causes(idle)[0] == ("await_work", "idle")
    assert (idle["total_ns"], idle["idle_ns"]) == (ranking(pool)["idle_ns"], 0)


def test_the_holder_tops_blocking(pool):
    assert names_and_causes(ranking(pool, "--label", "cause=lock", kind="blocking"))[0] == ("holder", "lock")


@pytest.mark.parametrize("kind, function", [("offcpu", "stuck"), ("blocking", "holder")])
def test_a_terminals_tree_does_not_fold_away_who_waited(pool, kind, function):
    assert re.search(rf" {function}\s", on_terminal("tree", "-i", pool, "--kind", kind, "--label", "cause=lock"))


def test_only_a_terminal_gets_it_unasked(pool):
    query = ["flat", "-i", pool, "--kind", "offcpu"]
    shown = on_terminal(*query)
    assert re.search(r"Left out: .* of waiting for work; --label cause=idle shows it", shown)
    assert re.search(r"lock +pool +stuck", shown) and "futex" not in shown
    piped = fprofctl(*query).stdout
    for whole in piped, on_terminal(*query, "--no-own-code"), on_terminal(*query, "--in", "module:[scheduler]"):
        assert "[sleeping]" in whole and "Left out" not in whole
    assert "idle_ns" not in on_terminal(*query, "--format", "json")
    assert "Left out" in fprofctl(*query, "--own-code").stdout


def test_with_groups_and_filters(pool):
    rows = ranking(pool, "--split", "thread", "--focus", "stuck", "--label", "cause=lock")["rows"]
    assert len({row["tid"] for row in rows}) == 3 and {row["name"] for row in rows} == {"stuck"}
    assert ranking(pool, "--hide", "holder", "--label", "cause=timer")["rows"][0]["name"] == "main"
    line = ranking(pool, "--by", "line", "--label", "cause=timer")["rows"][0]["line"]
    assert "usleep" in (FOLDER / "pool.c").read_text().splitlines()[line - 1]
    assert names_and_causes(ranking(pool, "--split", "cause", "--focus", "holder"))[0] == ("holder", "timer")
    assert [row["name"] for row in ranking(pool, "--by", "module")["rows"]].count("pool") == 1


def test_wrong_usage():
    options = "--own-code", "--no-own-code"
    for command in ["flat", *options], ["record", *options, "true"]:
        done = fprofctl(*command, check=False)
        assert done.returncode == 2 and "--own-code" in done.stderr


def build_cpp(_):
    # Otherwise stuck() jumps to the unlock, and has left the stack when it wakes the next thread.
    return [harness.workload("stuck_pool/pool.cc", "-fno-optimize-sibling-calls")]


def build_java(folder):
    harness.run(f"{runtimes.JDKS[0]}/bin/javac", "-d", folder, FOLDER / "Pool.java")
    return [f"{runtimes.JDKS[0]}/bin/java", "-cp", folder, "Pool"]


def build_go(folder):
    harness.run(go_programs.GO[0], "build", "-o", folder / "pool", FOLDER / "pool.go", timeout=300)
    return [folder / "pool"]


@pytest.mark.parametrize(
    "build, stuck, holder",
    [
        (lambda _: [sys.executable, FOLDER / "pool.py"], "stuck", "holder"),
        pytest.param(
            lambda _: [harness.workload("stuck_pool/pool.c", "-static")], "stuck", "holder", marks=pytest.mark.long
        ),
        pytest.param(build_cpp, "stuck", "stuck", marks=pytest.mark.long),
        pytest.param(build_java, "Pool.stuck", "Pool.holder", marks=pytest.mark.long),
        pytest.param(build_go, "main.stuck", "main.main", marks=pytest.mark.long),
    ],
    ids=["python", "static", "c++", "java", "go"],
)
def test_each_language_gets_its_own_function(root, database, build, stuck, holder):
    record(database, *build(database.parent))
    assert ranking(database, "--label", "cause=lock")["rows"][0]["name"] == stuck
    assert ranking(database, "--label", "cause=lock", kind="blocking")["rows"][0]["name"] == holder
