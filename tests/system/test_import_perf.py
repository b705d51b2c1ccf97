"""`perf script` text, in the shapes that perf's options and people's editors give it."""

import re

import pytest

import harness
from foreign import flat, notices, refusal, save, stacks

CHAIN = "\t    4011 work+0x11 (/bin/app)\n\t    4020 main+0x5 (/bin/app)\n\n"
TEXT = (
    f"worker 7/8 [001] 5.000000: 1000000 cpu-clock:\n{CHAIN}"
    f"app 7/7 [000] 5.000500: 3000000 cpu-clock:\n\tffffffff81000000 schedule ([kernel.kallsyms])\n{CHAIN}"
    f"worker 7/8 [001] 5.001000: 1000000 cpu-clock:\n{CHAIN}"
    "other 9/9 [001] 5.500000: 1000000 cpu-clock:\n\t 50 idle (/bin/other)"
)
STACKS = {"main;work": 2, "main;work;schedule_[k]": 1, "idle": 1}


def test_optional_fields_after_any_command(tmp_path):
    commands = ["app", "Web Content", "pool 12", "a [3] b", "kworker/0:1-ev", "sshd: me", "dd", "1234", "#1", "f (x)"]
    for fields in [
        "{c} {n:5} [002] 12.000001:     250000 cpu-clock:u: ",
        "{c} 99/{n:<5} 12.000000001: cpu-clock: ",
        "{c} {n:5} [002] U     12.000001:     250000 cycles:ppp: ",
        "{c} {n:5} cpu-clock: ",
        "{c} {n:5}     250000 cpu-clock: ",
        "{c} {n:5} [002] sched:sched_switch: prev_comm=a prev_pid=1",
        "{c} {n:5} 12.000001: ",
        "{c} {n:5} ",
    ]:
        path = save(tmp_path, "".join(f"{fields.format(c=c, n=n)}\n{CHAIN}" for n, c in enumerate(commands, 100)))
        rows = harness.view("flat", path, "--split", "thread")["rows"]
        found = {(row["tid"], row["thread"]) for row in rows if row["name"] == "work" and row["self"]}
        assert found == set(enumerate(commands, 100)), fields


def test_no_tid(tmp_path):
    path = save(tmp_path, f"Web Content 12.000001:     250000 cpu-clock:\n{CHAIN}")
    assert stacks(path, "--split", "program") == {"Web Content;main;work": 1}
    assert "has no threads; leave out --tid" in refusal("flat", path, "--tid", 1)


def test_processes_times_and_weights(tmp_path):
    path = save(tmp_path, TEXT)
    view = harness.view("flat", path)
    assert (view["total"], view["total_ns"], view["since"], view["until"]) == (4, 6_000_000, 5, 5.501)
    first = view["rows"][0]
    assert (first["name"], first["module"], first["self"], first["self_ns"]) == ("schedule", "[kernel]", 1, 3_000_000)
    assert [(row["pid"], row["name"], row["total"]) for row in harness.view("ps", path)["rows"]] == [
        (7, "app", 3),
        (9, "other", 1),
    ]
    assert stacks(path, "--tid", 8) == {"main;work": 2}
    assert stacks(path, "--since", "@5.1") == stacks(path, "--comm", "other") == {"idle": 1}
    spans = harness.view("spans", path, "--tid", 8)["rows"]
    assert [(row["name"], row["start"], row["end"]) for row in spans] == [("main", 5, 5.002), ("work", 5, 5.002)]
    points = harness.view("timeline", path, "--step", "100ms")["rows"]
    assert [(row["name"], row["start"], row["total_ns"]) for row in points] == [("app", 5, 5e6), ("other", 5.5, 1e6)]
    assert "--since '@5.000'" in harness.fprofctl("timeline", "-i", path).stdout
    assert "runs from @5.000 to @5.501" in refusal("flat", path, "--since", "10m")
    assert "has no units" in refusal("flat", path, "--unit", "nginx")


def test_events_are_never_summed(tmp_path):
    events = [(1, 7, "cycles:u"), (2, 100, "page-faults"), (3, 5, "cycles:u"), (4, 1, "sched:sched_switch")]
    path = save(tmp_path, "".join(f"app 1 1.00{time}: {period} {event}:\n{CHAIN}" for time, period, event in events))
    view = harness.view("flat", path)
    assert (view["unit"], view["total"]) == ("cycles", 12) and "total_ns" not in view
    assert "page-faults (1), sched:sched_switch (1) are left out" in notices(path)
    assert flat(path, "--event", "page-faults")["work"] == (100, 100)
    assert flat(path, "--event", "sched:sched_switch")["work"] == (1, 1)
    assert "one of cycles:u (2), page-faults (1)" in refusal("flat", path, "--event", "branches")
    call = harness.view("spans", path)["rows"][0]
    assert (call["start"], call["end"], call["total"]) == (1.001, 1.005, 12)
    timed = save(tmp_path, TEXT, "timed")
    assert "measures cpu (time) and another input cycles" in refusal("flat", path, "-i", timed)
    assert "measures cycles" in refusal("diff", path, "--base", timed)


def with_events(tmp_path, *events):
    """The periods are 1, 10, 100 and so on."""
    return save(tmp_path, "".join(f"app 1 1.00{n}: {10**n} {event}:\n{CHAIN}" for n, event in enumerate(events)))


@pytest.mark.parametrize(
    "events",
    [
        ("cpu_atom/cycles/P", "cpu_core/cycles/P"),
        ("cpu_atom/cycles:P/", "cpu_core/cycles:P/"),
        ("cpu_lowpower/cycles/", "cpu_core/cycles/"),
        ("armv8_cortex_a53/cycles/u", "armv8_cortex_a72/cycles/u"),
        ("apple_icestorm_pmu/cycles/", "apple_firestorm_pmu/cycles/"),
        ("cpu/cycles/u", "cpu/cycles/k"),
        ("cycles:u", "cycles:k"),
        ("cycles:G", "cycles:H"),
    ],
)
def test_the_parts_of_one_event_add_up(tmp_path, events):
    path = with_events(tmp_path, *events, "cpu_core/instructions/P")
    view = harness.view("flat", path)
    assert (view["unit"], view["total"]) == ("cycles", 11) and "count as one event" in notices(path)
    assert [harness.view("flat", path, "--event", event)["total"] for event in ("cycles", *events)] == [11, 1, 10]


@pytest.mark.parametrize(
    "events",
    [
        ("cycles:u", "cycles"),
        ("cycles:pp", "cycles:k"),
        ("cpu_core/cycles/u", "cpu_core/cycles/"),
        ("cpu_atom/event=0xc4/", "cpu_core/event=0xc4/"),
        ("cpu_atom/r1a8/", "cpu_core/r1a8/"),
        ("cpu_core/cycles/", "arm_dsu_0/cycles/"),
    ],
)
def test_events_that_overlap_or_may_differ_stay_apart(tmp_path, events):
    path = with_events(tmp_path, *events)
    assert harness.view("flat", path)["total"] == 1 and f"{events[1]} (1) are left out" in notices(path)
    assert harness.view("flat", path, "--event", events[1])["total"] == 10


def test_threads_that_stand_in_for_processes_are_mentioned(tmp_path):
    path = with_events(tmp_path, "cycles")
    assert "-F +pid" in notices(path, "--pid", 1) and "-F +pid" in harness.fprofctl("ps", "-i", path).stderr
    assert not notices(path, "--split", "thread") and not notices(save(tmp_path, TEXT), "--pid", 7)


def test_no_call_chain(tmp_path):
    lines = ["   dd 5 1.1: 10 cpu-clock:  7f01 read+0x1 (/lib/libc.so.6)", "  read.c:26", "   dd 5 1.2: 10 cpu-clock: "]
    assert stacks(save(tmp_path, "\n".join(lines)), "--by", "line") == {"read at read.c:26": 1, "[unknown]": 1}


def test_header_source_lines_and_parentheses(tmp_path):
    text = """# ========
# hostname : db1
# cmdline : /usr/bin/perf record -g 1.5: x
#
app 1 0.000000: PERF_RECORD_COMM exec: app:1/1
app 1 1.000000: 10 cpu-clock:
\t10 step+0x1
  step.h:3 (inlined)
\t10 ns::run(void (*)(int)) const+0x1 (/opt/my app (v2)/app (deleted))
  run.cc:40
\t20 net/http.(*conn).serve (/bin/go)
  go[20]
\t30 (anonymous namespace)::start() (/bin/go)
  ??:0
\t0 [unknown] ([unknown])
app 1 1.100000: PERF_RECORD_LOST lost 3
"""
    path = save(tmp_path, text)
    view = harness.view("flat", path, "--host", "db1")
    assert view["lost"] == 3 and not notices(path)
    assert {row["name"]: row["module"] for row in view["rows"]} == {
        "step": "app",
        "ns::run(void (*)(int)) const": "app",
        "net/http.(*conn).serve": "go",
        "(anonymous namespace)::start()": "go",
        "[unknown]": "",
    }
    assert flat(path, "--by", "line", "--no-inline")["ns::run at run.cc:40"] == (1, 1)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", "\n\n"),
        lambda text: text.replace("\n\n", "\n"),
        lambda text: text.replace("\t", "        "),
        lambda text: re.sub(r"\t *", "", text).replace("\n", " \n"),
    ],
)
def test_as_people_save_it(tmp_path, change):
    done = harness.fprofctl("export", "-i", save(tmp_path, change(TEXT)))
    assert {";".join(frames): count for frames, count in harness.parse_folded(done.stdout)} == STACKS
    assert not done.stderr


def test_bad_lines_are_reported(tmp_path):
    header = "app 1 1.0: 1 cpu-clock:\n"
    path = save(tmp_path, f"{header}{CHAIN}Warning\n\t1 stray (/a)\n{header}\t1 leaf (/a)\n\t???\n\t2 root (/a)\n")
    assert stacks(path) == {"main;work": 1, "root;[unknown];leaf": 1}
    assert re.findall(r"line (\d+)", notices(path)) == ["5", "6", "9"]
    deep = save(tmp_path, header + "\t1 f (/a)\n" * 65537)
    assert "line 1: a stack has more than 65536 frames" in refusal("flat", deep)


def test_many_inlined_frames_share_a_long_path(tmp_path):
    inlined = "".join(f"\t1 f{number} (inlined)\n" for number in range(3))
    path = save(tmp_path, f"app 1 1.0: cycles:\n{inlined}\t1 g (/{'m' * 100_000})\n")
    assert {row["module"] for row in harness.view("flat", path)["rows"]} == {"m" * 8191}


def test_agrees_with_perf_report(root, tmp_path):
    data, program = tmp_path / "perf.data", harness.workload("split.c", "-O0", "-fno-omit-frame-pointer")
    harness.run(
        "perf", "record", "-q", "-N", "--no-bpf-event", "-e", "cpu-clock", "-F", 999, "-g", "-o", data, program, 0.1
    )
    assert f"perf script -F +pid -i {data}" in refusal("flat", data)
    report = harness.run("perf", "report", "-i", data, "--no-children", "-g", "none", "-F", "sample,period,sym").stdout
    theirs = {name: (int(n), int(ns)) for n, ns, name in re.findall(r"^ +(\d+) +(\d+) +\[.\] (\S+)", report, re.M)}
    script = harness.run("perf", "script", "--header", "--no-inline", "-F", "+pid", "-i", data).stdout
    view = harness.view("flat", save(tmp_path, script))
    ours = {row["name"]: (row["self"], row["self_ns"]) for row in view["rows"]}
    assert ours["half"] == theirs["half"]
    assert view["total"] == len(re.findall(r" cpu-clock: *$", script, re.M))
