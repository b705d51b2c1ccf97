"""Start-up code and interpreters' frames are folded on a terminal, and with --own-code."""

import random

import pytest

import harness
from harness import fprofctl
from scripted import Script
from test_wait_ranking import on_terminal

START_UP = "_start libc.so.6!__libc_start_main"
EVAL = "python3.11!_PyEval_Vector"


@pytest.fixture
def mixed(database):
    script = Script()
    python, native = script.thread(10, "python3"), script.thread(11, "app")
    script.samples(python, f"{START_UP} python3.11!Py_BytesMain [python]!work {EVAL} [python]!parse {EVAL}", 5)
    script.samples(python, f"{START_UP} python3.11!Py_BytesMain [python]!work {EVAL} libz.so.1!deflate k_read", 3)
    script.samples(python, f"{START_UP} python3.11!Py_BytesMain [python]!work python3.11!gc_collect_main {EVAL}", 4)
    script.samples(python, f"{START_UP} python3.11!Py_BytesMain python3.11!Py_Initialize", 2)
    script.samples(native, f"{START_UP} main", 6)
    script.samples(native, START_UP, 1)
    return script.write(database)


def paths(rows, above=()):
    for row in rows:
        if row["self"]:
            yield ";".join([*above, row["name"]]), row["self"]
        yield from paths(row["children"], [*above, row["name"]])


def stacks(database, *options):
    return dict(paths(harness.view("tree", database, "--split", "none", *options)["roots"]))


def test_what_is_folded(mixed):
    assert stacks(mixed, "--own-code") == {
        "work;parse": 5,
        "work;deflate;k_read": 3,
        "work;gc_collect_main": 4,
        "Py_BytesMain;Py_Initialize": 2,
        "main": 6,
        "__libc_start_main": 1,
    }


def test_a_frame_that_is_named_stays(mixed):
    assert stacks(mixed, "--own-code", "--focus", "_PyEval_Vector")["work;_PyEval_Vector;parse;_PyEval_Vector"] == 5


def test_modules_are_not_folded(mixed):
    assert stacks(mixed, "--own-code", "--by", "module") == stacks(mixed, "--by", "module")


@pytest.mark.parametrize("verb", ["flat", "tree", "spans"])
def test_only_a_terminal_gets_it_unasked(mixed, verb):
    shown = on_terminal(verb, "-i", mixed)
    assert "parse" in shown and "_PyEval" not in shown and "--no-own-code shows them" in shown
    assert "_PyEval" in on_terminal(verb, "-i", mixed, "--no-own-code")
    assert "_PyEval" in on_terminal(verb, "-i", mixed, "--format", "json")
    assert "_PyEval" in fprofctl(verb, "-i", mixed).stdout


def test_a_verdict_is_the_same_on_a_terminal(mixed):
    assert "_PyEval" not in on_terminal("diff", "-i", mixed, "--base", mixed)
    assert "are folded" not in on_terminal("diff", "-i", mixed, "--base", mixed, "--fail-over", "5%")


def test_a_large_table_stays_whole_and_exact(database):
    script = Script()
    script.samples(script.thread(10, "python3"), f"[python]!work {EVAL}", 250_001)
    done = fprofctl("flat", "-i", script.write(database), "--own-code")
    assert "_PyEval" in done.stdout and "add --fine" in done.stderr
    assert "_PyEval" not in fprofctl("flat", "-i", database, "--own-code", "--fine").stdout


def test_no_sample_is_lost_and_own_functions_keep_their_totals(database):
    chance, script = random.Random(1), Script()
    frames = ["_start", EVAL, "python3.11!call", "[python]!a", "[python]!b", "libz.so.1!c", "k_d"]
    threads = [script.thread(10 + number, f"p{number}") for number in range(3)]
    for _ in range(300):
        script.samples(chance.choice(threads), chance.choices(frames, k=chance.randint(1, 7)))
    script.write(database)
    whole, folded = (harness.view("flat", database, "--split", "program", *more) for more in ([], ["--own-code"]))
    totals = [
        {(r["program"], r["name"]): r["total"] for r in v["rows"] if r["name"] in "a b c k_d".split()}
        for v in (whole, folded)
    ]
    assert totals[0] == totals[1] and sum(row["self"] for row in folded["rows"]) == 300


def test_source_has_the_tables_self_unless_it_is_an_interpreters(database):
    script = Script()
    script.samples(script.thread(10, "python3"), f"[python]!work#3 {EVAL}#7", 5)
    assert harness.view("annotate", script.write(database), "--own-code", "work")["rows"][0]["self"] == 5
    assert "100.0%" in on_terminal("annotate", "-i", database, "_PyEval_Vector")


def test_a_heap_of_many_allocations_is_folded(database):
    script = Script()
    script.use_kind("alloc")
    script.samples(script.thread(10, "python3"), f"[python]!work {EVAL}", 1_000_000, weight=16, merged=True)
    assert "_PyEval" not in fprofctl("flat", "-i", script.write(database), "--kind", "alloc", "--own-code").stdout
