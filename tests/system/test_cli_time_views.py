"""`spans` and `timeline`, on databases whose answers are known."""

import collections
import itertools
import random
import re
import shlex

import pytest

from harness import fprofctl, view
from scripted import PERIOD, START, Script, repeat_shifted
from test_cli_views import UTC, on_terminal, table


def milliseconds(seconds):
    return round((seconds - START) * 1000)


def calls(database, *options):
    return [
        (row["name"], row["level"], milliseconds(row["start"]), milliseconds(row["end"]), row["leaf"])
        for row in view("spans", database, *options)["rows"]
    ]


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    script = Script()
    web = script.thread(10, "web")
    for at, stack in [(0, "main a"), (1, "main a x"), (2, "main b x"), (3, "main a"), (5, "main a")]:
        script.samples(web, stack, at=9.98 + at / 100)  # across two blocks
    script.samples(script.thread(10, "web", tid=11, name="worker"), "main", at=9.99)
    return script.write(tmp_path_factory.mktemp("spans") / "story.db")


def test_spans_table(story):
    assert table("spans", story) == [
        "2024-03-01 14:00:00 to 14:01:40: 6 samples, 60.0ms CPU time",
        "TID  THREAD         START           END  LENGTH  LEVEL  LEAF  MODULE  FUNCTION",
        " 10  web     14:00:09.980  14:00:10.020  40.0ms      1        app     main",
        " 10  web     14:00:09.980  14:00:10.000  20.0ms      2        app     ├ a",
        " 10  web     14:00:09.990  14:00:10.000  10.0ms      3   yes  app     │ x",
        " 10  web     14:00:10.000  14:00:10.010  10.0ms      2        app     ├ b",
        " 10  web     14:00:10.000  14:00:10.010  10.0ms      3   yes  app     │ x",
        " 10  web     14:00:10.010  14:00:10.020  10.0ms      2   yes  app     └ a",
        " 10  web     14:00:10.030  14:00:10.040  10.0ms      1        app     main",
        " 10  web     14:00:10.030  14:00:10.040  10.0ms      2   yes  app     └ a",
        " 11  worker  14:00:09.990  14:00:10.000  10.0ms      1   yes  app     main",
    ]


def test_spans_csv(story):
    assert table("spans", story, "--format", "csv", "--tid", 11) == [
        "name,namespace,module,level,start,end,length,leaf,total,total_ns,pid,tid,thread",
        "main,,app,1,1709301609.990000,1709301610.000000,0.010000,true,1,10000000,10,11,worker",
    ]


@pytest.mark.parametrize(
    "options, expected",
    [
        ("--min-count 2", [("main", 1, 9980, 10020, False), ("a", 2, 9980, 10000, False)]),
        ("--limit 1", [("main", 1, 9980, 10020, False)]),
        ("--tid 10 --max-depth 1", [("main", 1, 9980, 10020, False), ("main", 1, 10030, 10040, False)]),
        ("--from x", [("x", 1, 9990, 10010, True)]),
        ("--tid 10 --ignore x --max-depth 1", [("main", 1, at, at + 10, False) for at in (9980, 10010, 10030)]),
        ("--focus x --hide ^[ab]$", [("main", 1, 9990, 10010, False), ("x", 2, 9990, 10010, True)]),
    ],
)
def test_spans_options(story, options, expected):
    assert calls(story, *options.split()) == expected


def test_a_late_sample_is_no_gap(database):
    script = Script()
    web = script.thread(10, "web")
    for at in 1.000, 1.014, 1.021, 1.037:
        script.samples(web, "main", at=at)
    assert calls(script.write(database)) == [("main", 1, 1000, 1031, True), ("main", 1, 1037, 1047, True)]


def test_a_thread_continues_across_inputs(tmp_path):
    for name, at in ("late", 1.01), ("early", 1):
        script = Script()
        script.samples(script.thread(10, "web"), "main", at=at)
        script.write(tmp_path / name)
    assert calls(tmp_path / "late", "-i", tmp_path / "early") == [("main", 1, 1000, 1020, True)]


def naive_calls(stacks):
    """STACKS maps the number of a period to its stack."""
    for level in range(1, 6):
        for prefix, run in itertools.groupby(range(max(stacks) + 1), lambda tick: stacks.get(tick, [])[:level]):
            ticks = list(run)
            if len(prefix) == level:
                is_leaf = all(len(stacks[tick]) == level for tick in ticks)
                yield prefix[-1], level, ticks[0] * 10, ticks[-1] * 10 + 10, is_leaf


@pytest.mark.parametrize("seed", range(4))
def test_spans_cover_exactly_the_sampled_time(database, seed):
    chance, script, threads = random.Random(seed), Script(), {}
    for tid in 10, 11, 12:
        thread, stack, threads[tid] = script.thread(10, "web", tid=tid), [], {}
        for tick in range(1500):
            stack = (stack[: chance.randrange(7)] + chance.choices("abc", k=chance.randrange(3)))[:5] or ["a"]
            if chance.random() < 0.9:
                threads[tid][tick] = stack
                script.samples(thread, stack, at=tick / 100)
    answer = view("spans", script.write(database))
    outermost = [row for row in answer["rows"] if row["level"] == 1]
    covered = [
        (row["tid"], tick)
        for row in outermost
        for tick in range(milliseconds(row["start"]) // 10, milliseconds(row["end"]) // 10)
    ]
    assert covered == [(tid, tick) for tid, stacks in threads.items() for tick in stacks]
    assert sum(row["total_ns"] for row in outermost) == answer["total_ns"] == len(covered) * PERIOD
    expected = [
        call for stacks in threads.values() for call in sorted(naive_calls(stacks), key=lambda call: (call[2], call[1]))
    ]
    assert calls(database) == expected
    longest = sorted(range(len(expected)), key=lambda i: expected[i][2] - expected[i][3])[:100]
    assert calls(database, "--limit", 100) == [expected[i] for i in sorted(longest)]


@pytest.fixture(scope="module")
def spike(tmp_path_factory):
    script = Script()
    web, job = script.thread(10, "web"), script.thread(20, "job")
    for at in range(0, 100, 10):
        script.samples(web, "main serve", 100, at=at + 1)
    script.samples(job, "main pack", 700, at=31)
    script.samples(job, "main copy", 700, at=41)
    script.samples(job, "main copy", 100, at=51)
    return script.write(tmp_path_factory.mktemp("timeline") / "spike.db")


def test_timeline_chart(spike):
    assert table("timeline", spike, "--step", "10s") == [
        "2024-03-01 14:00:00 to 14:01:40: 2,500 samples, 25.00s CPU time",
        "Busiest: --since '2024-03-01 14:00:30' --until '2024-03-01 14:00:50'",
        "A column is 10.00s. Each row is scaled to its peak, where 100% is one CPU.",
        " SHARE  PEAK%  PROGRAM  |14:00",
        "                           ██",
        "                           ██",
        "                           ██",
        "100.0%     80  (all)    ▄▄▄███▄▄▄▄",
        " 60.0%     70  job         ██▁",
        " 40.0%     10  web      ██████████",
    ]
    assert table("timeline", spike, "--step", "10s", "--limit", 1)[-1] == " 40.0%     10  (1 more)  ██████████"


@pytest.mark.parametrize("change, offset", [("15:00:10", "+00:00"), ("15:01", "+01:00")])
def test_times_in_a_repeated_hour_select_themselves(spike, monkeypatch, change, offset):
    monkeypatch.setenv("TZ", f"STD0DST,J1/0,J60/{change}")  # on 1 March, the clocks go back by an hour
    first, busiest = fprofctl("timeline", "-i", spike, "--step", "10s").stdout.splitlines()[:2]
    assert busiest.endswith(f":00:50{offset}'")
    assert view("flat", spike, *shlex.split(busiest)[1:])["total"] == 1600
    since, until = first.partition(": ")[0].split(" to ")
    assert view("flat", spike, "--since", since, "--until", until)["total"] == 2500
    rows = fprofctl("spans", "-i", spike, "--pid", 20, "--limit", 1).stdout.splitlines()
    assert f":00:31.000{offset}" in rows[2] and rows[1].index("FUNCTION") == rows[2].index("main")


def test_timeline_tells_an_idle_time_from_one_that_was_not_sampled(database):
    script = Script(until=20)
    script.samples(script.thread(10, "web"), "main")
    repeat_shifted(script.write(database), 40)
    lines = table("timeline", database, "--step", "10s")
    assert lines[2].endswith("fprofd did not run at ·.") and lines[-2].endswith(" █ ··█")


def test_timeline_points(spike):
    answer = view("timeline", spike, "--step", "20s", "--split", "process", "--focus", "copy|pack")
    assert answer["step"] == 20
    assert [(row["pid"], row["start"] - START, row["end"] - START, row["total"]) for row in answer["rows"]] == [
        (20, 20, 40, 700),
        (20, 40, 60, 800),
    ]
    assert table("timeline", spike, "--step", "1m", "--split", "none", "--format", "csv") == [
        "name,self,total,self_ns,total_ns,start,end",
        ",2100,2100,21000000000,21000000000,1709301600.000000,1709301660.000000",
        ",400,400,4000000000,4000000000,1709301660.000000,1709301720.000000",
    ]


def test_timeline_loses_no_sample(spike):
    totals = collections.Counter()
    for row in view("timeline", spike)["rows"]:
        totals[row["program"]] += row["total"]
    assert totals == {"job": 1500, "web": 1000}


def test_the_busiest_window_can_be_pasted(spike):
    window = shlex.split(table("timeline", spike)[1].removeprefix("Busiest:"))
    assert "800 samples" in table("ps", spike, *window)[0]


@pytest.mark.parametrize("columns", [80, 200])
def test_timeline_fits_and_its_axis_is_true(spike, columns):
    lines = on_terminal(columns, "timeline", "-i", spike, NO_COLOR="1").splitlines()
    assert max(map(len, lines)) <= columns and "…" not in "".join(lines)
    step = float(re.search(r"column is ([\d.]+)s", lines[2])[1])
    tick = re.search(r"\|14:00:([1-9]\d)", lines[3])
    assert int(tick[1]) + (lines[-2].index("█") - tick.start()) * step == 31 // step * step


def test_too_many_steps(spike):
    done = fprofctl("timeline", "-i", spike, "--step", "1ms", check=False, env=UTC)
    assert done.returncode == 1 and "raise --step" in done.stderr
