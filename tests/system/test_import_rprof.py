"""The files of R's Rprof()."""

import re

import pytest

import harness
from foreign import flat, notices, needs_r, refusal, save, stacks, summary_by_r


def test_names(tmp_path):
    names = ["two words", 'x[["a b"]]', "function (x) \n{\n\n  x }", "as.data.frame", "stats:::lm.fit", "1#2", ":"]
    text = "sample.interval=20000\n" + "".join(f'"{name}" "main" \n' for name in names)
    for path in save(tmp_path, text), save(tmp_path, "\ufeff" + text.replace("\n", "\r\n").rstrip(), "windows"):
        assert flat(path) == {name.replace("\n", r"\x0a"): (1, 1) for name in names} | {"main": (0, len(names))}
        assert not notices(path)
    assert flat(path, "--by", "namespace") == {"(global)": (6, 7), "stats": (1, 1)}


def test_memory_gc_and_lines(tmp_path):
    text = """memory profiling: GC profiling: line profiling: sample.interval=10000
#File 1: my dir/a.R
:1:2:3:4:1#5 "f" 1#20
:1:2:3:4:
#File 2: b.R
:1:2:3:4:"<GC>" 2#7 "g" 1#6 "f" 1#20
:1:2:3:4:1#21
"""
    path = save(tmp_path, text)
    assert stacks(path) == {"f": 1, "f;g;<GC>": 1, "<no location>": 1}
    assert stacks(path, "--by", "line") == {
        "<top level> at a.R:20;f at a.R:5": 1,
        "<top level> at a.R:20;f at a.R:6;g at b.R:7;<GC>": 1,
        "<top level> at a.R:21": 1,
    }
    assert flat(path, "--by", "file")["my dir/a.R"] == (2, 3)


def test_cut_off_records(tmp_path):
    path = save(tmp_path, 'line profiling: sample.interval=1000\n"a" "ma\n"a" "main" \nrubbish\n"a" 1#\n"b" "a" "m')
    assert stacks(path) == {"[incomplete];a": 2, "main;a": 1, "[incomplete];a;b": 1}
    assert re.findall(r"line (\d+)", notices(path)) == ["2", "4", "5", "6"]
    assert harness.view("flat", path)["incomplete"] == 3


def test_appended_runs_have_their_own_interval_and_files(tmp_path):
    run = 'line profiling: sample.interval={}\n#File 1: {}\n1#1 "pkg::f" "main" \n1#1 "pkg::f" "main" \n"main" \n'
    path = save(tmp_path, run.format(20000, "a.R") + run.format(1000, "b.R"))
    rows = harness.view("flat", path, "--by", "line")["rows"]
    assert {row["name"]: row["self_ns"] for row in rows} == {
        "pkg::f at a.R:1": 4e7,
        "pkg::f at b.R:1": 2e6,
        "main": 21e6,
    }
    keys = "name", "namespace", "level", "start", "end", "length", "leaf"
    assert [tuple(row[key] for key in keys) for row in harness.view("spans", path)["rows"]] == [
        ("main", "", 1, 0, 0.06, 0.06, False),
        ("pkg::f", "pkg", 2, 0, 0.04, 0.04, True),
        ("main", "", 1, 0.06, 0.063, 0.003, False),
        ("pkg::f", "pkg", 2, 0.06, 0.062, 0.002, True),
    ]
    assert [row["total_ns"] for row in harness.view("timeline", path, "--step", "50ms")["rows"]] == [6e7, 3e6]
    assert harness.fprofctl("tree", "-i", path).stdout.startswith("@0.000 to @0.063: 6 samples, 63.0ms CPU time")
    assert harness.view("diff", path, "--base", path)["change_unit"] == "microseconds"


def test_what_it_cannot_serve(tmp_path):
    path = save(tmp_path, 'sample.interval=1000\n"a" \n')
    assert "has no processes" in refusal("ps", path)
    assert "has no threads to split by" in refusal("tree", path, "--split", "thread")
    assert "has no events" in refusal("flat", path, "--event", "cycles")
    assert "has no source files or lines" in notices(path, "--by", "line")
    assert "has no modules" in notices(path, "--by", "module")
    assert "holds no samples" in refusal("flat", save(tmp_path, "sample.interval=1000\n"))
    assert "line 1: sample.interval" in refusal("flat", save(tmp_path, 'sample.interval=0\n"a" \n'))


WORK = """
fib <- function(n) if (n < 2) n else fib(n - 1) + fib(n - 2)
churn <- function() for (i in 1:30) stats::lm(y ~ x, data.frame(x = runif(2e4), y = runif(2e4)))
main <- function() { fib(26); churn(); lapply(1:10, function(i) sort(runif(2e5))) }
"""


@pytest.mark.long
@needs_r
@pytest.mark.parametrize("details", ["FALSE", "TRUE"])
def test_equals_summary_rprof(tmp_path, details):
    path, work = tmp_path / "Rprof.out", save(tmp_path, WORK, "work.R")
    options = ", ".join(f"{kind}.profiling = {details}" for kind in ("memory", "gc", "line"))
    program = f'source("{work}", keep.source = TRUE); Rprof("{path}", interval = 0.002, {options}); x <- main()'
    harness.run("Rscript", "-e", program + "; Rprof(NULL)")
    theirs = summary_by_r(path)
    assert {"fib", "stats::lm"} <= set(theirs) and flat(path) == theirs
    if details == "TRUE":
        assert flat(path, "--by", "line")["fib at work.R:2"][1] == summary_by_r(path, "show")["work.R#2"][1]
