"""fprofctl's views and selectors, on databases whose answers are known."""

import collections
import csv
import io
import os
import pty
import random
import subprocess
import termios

import pytest

from harness import FPROFCTL, folded, fprofctl, view
from scripted import PERIOD, START, Script

UTC = os.environ | {"TZ": "UTC"}


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    script = Script()
    labels = dict(uid=33, user="www", cgroup="/system.slice/web.service/a", unit="web.service")
    web = script.thread(10, "web", **labels)
    worker = script.thread(10, "web", tid=11, name="worker", **labels)
    job = script.thread(20, "a-very-long-job", cgroup="/system.slice/web.service2", container="abcdef012345")
    script.samples(web, "main#1 parse#10>>scan#20", 5, at=1)
    script.samples(web, "main#2 parse#11 parse#12", 2, at=15)
    script.samples(worker, "main#2 parse#11 k_read", 1, at=15)
    script.samples(job, "[incomplete] scan#21", 2, at=35)
    script.loss(10, "the buffer was full", at=35)
    return script.write(tmp_path_factory.mktemp("cli") / "machine.db")


def values(answer):
    return {row["name"]: (row["self"], row["total"]) for row in answer["rows"]}


def shape(nodes):
    return [(node["name"], node["self"], node["total"], *shape(node["children"])) for node in nodes]


def table(verb, database, *options):
    return fprofctl(verb, "-i", database, *options, env=UTC).stdout.splitlines()


def on_terminal(columns, *arguments, **environment):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    environment = UTC | {"TERM": "xterm", "NO_COLOR": "", "FPROF_PAGER": ""} | environment
    with subprocess.Popen([FPROFCTL, *arguments], stdout=theirs, env=environment) as process, open(
        ours, "rb", 0
    ) as out:
        os.close(theirs)
        text = b""
        with pytest.raises(OSError):  # how a terminal says that its other end has closed
            while True:
                text += out.read(4096)
    assert process.returncode == 0
    return text.decode()


def test_flat_counts_recursion_once(machine):
    assert table("flat", machine) == [
        "2024-03-01 14:00:00 to 14:01:40: 10 samples, 100ms CPU time, 20.0% incomplete, 50.0% lost",
        "  SELF    TIME   TOTAL  MODULE    FUNCTION",
        " 70.0%  70.0ms   70.0%  app       scan",
        " 20.0%  20.0ms   80.0%  app       parse",
        " 10.0%  10.0ms   10.0%  [kernel]  k_read",
        "  0.0%           80.0%  app       main",
        "  0.0%           20.0%            [incomplete]",
    ]
    answer = view("flat", machine)
    assert (answer["unit"], answer["total"], answer["lost"], answer["incomplete"]) == ("samples", 10, 10, 2)
    assert answer["rows"][1] == dict(name="parse", module="app", self=2, total=8, self_ns=2e7, total_ns=8e7)


def test_tree_has_a_root_per_process(machine):
    assert table("tree", machine)[1:] == [
        " TOTAL    SELF  MODULE    FUNCTION",
        " 80.0%    0.0%            web (10)",
        " 80.0%    0.0%  app       └ main",
        " 80.0%    0.0%  app         parse",
        " 50.0%   50.0%  app         ├ scan",
        " 20.0%   20.0%  app         ├ parse",
        " 10.0%   10.0%  [kernel]    └ k_read",
        " 20.0%    0.0%            a-very-long-job (20)",
        " 20.0%    0.0%            └ [incomplete]",
        " 20.0%   20.0%  app         scan",
    ]
    assert shape(view("tree", machine, "--split", "none")["roots"]) == [
        ("main", 0, 8, ("parse", 0, 8, ("scan", 5, 5), ("parse", 2, 2), ("k_read", 1, 1))),
        ("[incomplete]", 0, 2, ("scan", 2, 2)),
    ]


def test_by_line(machine):
    answer = view("flat", machine, "--by", "line", "--pid", 10)
    assert values(answer) == {
        "scan at app.c:20": (5, 5),
        "parse at app.c:12": (2, 2),
        "k_read": (1, 1),
        "main at app.c:1": (0, 5),
        "parse at app.c:10": (0, 5),
        "main at app.c:2": (0, 3),
        "parse at app.c:11": (0, 3),
    }
    assert [answer["rows"][0][key] for key in ("function", "file", "line")] == ["scan", "/src/app.c", 20]


def test_folded(machine, tmp_path):
    lines = ["main;parse;scan 5", "main;parse;parse 2", "[incomplete];scan 2", "main;parse;k_read_[k] 1"]
    assert table("export", machine, "--format", "folded") == lines
    assert folded(machine, "--split", "program", "--limit", 1) == [(("web", "main", "parse", "scan"), 5)]
    assert table("export", machine, "-o", tmp_path / "out") == []
    assert [(path.name, path.read_text().splitlines()) for path in tmp_path.iterdir()] == [("out", lines)]


@pytest.mark.parametrize(
    "options, samples",
    [
        ("--pid 10", 8),
        ("--pid 10 --pid 20", 10),
        ("--tid 11", 1),
        ("--comm web", 8),
        ("--comm worker", 1),
        ("--comm a-very-long-job-name", 2),
        ("--comm web --tid 10", 7),
        ("--unit web", 8),
        ("--unit web.service", 8),
        ("--container abc", 2),
        ("--cgroup /system.slice/web.service", 8),
        ("--cgroup /sys/fs/cgroup/system.slice/", 10),
        ("--user www", 8),
        ("--user 0", 2),
        ("--host box", 10),
        (f"--since @{START + 15}", 5),
        (f"--until @{START + 15}", 5),
        ("--since 2024-03-01T14:00:02Z --until 2024-03-01T14:00:35Z", 3),
    ],
)
def test_selectors(machine, options, samples):
    assert view("flat", machine, *options.split())["total"] == samples


@pytest.mark.parametrize(
    "split, groups",
    [
        ("process", [("web", 8), ("a-very-long-job", 2)]),
        ("thread", [("web", 7), ("a-very-long-job", 2), ("worker", 1)]),
        ("program", [("web", 8), ("a-very-long-job", 2)]),
        ("unit", [("web.service", 8), ("(none)", 2)]),
        ("container", [("(none)", 8), ("abcdef012345", 2)]),
        ("user", [("www", 8), ("root", 2)]),
        ("host", [("box", 10)]),
    ],
)
def test_ps_splits(machine, split, groups):
    assert [(row[split], row["total"]) for row in view("ps", machine, "--split", split)["rows"]] == groups


def test_splits_nest(machine):
    rows = view("flat", machine, "--split", "user,thread")["rows"]
    parse = [(row["user"], row["pid"], row["tid"], row["total"]) for row in rows if row["name"] == "parse"]
    assert parse == [("www", 10, 10, 7), ("www", 10, 11, 1)]


def test_trims(machine):
    assert list(values(view("flat", machine, "--limit", 2))) == ["scan", "parse"]
    assert list(values(view("flat", machine, "--sort", "total", "--min-percent", 75))) == ["parse", "main"]
    assert list(values(view("flat", machine, "--min-count", 2))) == ["scan", "parse"]
    assert values(view("flat", machine, "--max-depth", 1)) == {"main": (8, 8), "[incomplete]": (2, 2)}
    assert shape(view("tree", machine, "--pid", 10, "--max-depth", 1)["roots"]) == [("web (10)", 0, 8, ("main", 0, 8))]
    hot_path = [("main", 0, 8, ("parse", 0, 8, ("scan", 5, 5)))]
    for trim in ("--limit=3", "--min-count=3", "--min-percent=50"):
        assert shape(view("tree", machine, "--split", "none", trim)["roots"]) == hot_path
    assert " 30.0%                    └ (2 more)" in table("tree", machine, "--min-count=3")


def test_order_follows_weight_and_inputs_merge(machine, database):
    script = Script()
    script.samples(script.thread(10, "web", host="other"), "main slow", 1, weight=100 * PERIOD)
    answer = view("flat", machine, "-i", script.write(database))
    assert [(row["name"], row["self"]) for row in answer["rows"][:2]] == [("slow", 1), ("scan", 7)]
    assert values(answer)["main"] == (0, 9)
    assert [row["pid"] for row in view("ps", machine, "-i", database)["rows"]] == [10, 10, 20]


def test_reused_pid_means_the_latest_with_its_execs(database):
    script = Script()
    script.samples(script.thread(7, "first", boot="earlier", started=900), "old", 4, at=1)
    script.samples(script.thread(7, "shell", started=50), "forked", 1, at=3)
    script.samples(script.thread(7, "second", started=50, exec=1), "new", 2, at=4)
    done = fprofctl("export", "-i", script.write(database), "--pid", 7)
    assert done.stdout == "new 2\nforked 1\n"
    assert "PID 7 earlier belonged to first" in done.stderr
    done = fprofctl("export", "-i", database, "--pid", 7, "--until", f"@{START + 2}")
    assert (done.stdout, done.stderr) == ("old 4\n", "")


@pytest.mark.parametrize("seed", range(3))
def test_views_agree_with_counting(database, seed):
    chance, script = random.Random(seed), Script()
    threads = [script.thread(pid, f"p{pid % 2}") for pid in range(1, 6)]
    stacks, own, total = collections.Counter(), collections.Counter(), collections.Counter()
    for _ in range(3000):
        names = tuple(f"f{chance.randrange(1 + 3 * level)}" for level in range(chance.randint(1, 9)))
        script.samples(chance.choice(threads), [f"{n}#{chance.randint(1, 2)}" for n in names], at=chance.random() * 99)
        stacks[names] += 1
        own[names[-1]] += 1
        total.update(set(names))
    assert sorted(folded(script.write(database))) == sorted(stacks.items())
    assert values(view("flat", database)) == {name: (own[name], total[name]) for name in total}
    by_process = collections.Counter()
    for row in view("flat", database, "--split", "process")["rows"]:
        by_process[row["name"]] += row["total"]
    assert by_process == total
    cut = collections.Counter(names[:2][-1] for names in stacks.elements())
    assert {name: self for name, (self, _) in values(view("flat", database, "--max-depth", 2)).items() if self} == cut

    in_tree, waiting = collections.Counter(), [((), root) for root in view("tree", database)["roots"]]
    for path, node in waiting:
        assert node["total"] == node["self"] + sum(child["total"] for child in node["children"])
        in_tree[path] += node["self"]
        waiting += [((*path, child["name"]), child) for child in node["children"]]
    assert +in_tree == stacks


def test_names_stay_text(database):
    script = Script()
    names = ["=1+1", 'say "a,b"', "[u8; 4]", "\x1b[2J\r\udcff\\", "größe"]
    script.samples(script.thread(1, "\x1b]0;x\a"), names)
    plain = [*names[:3], "\\x1b[2J\\x0d\\xff\\", "größe"]
    assert set(values(view("flat", script.write(database)))) == set(plain)
    assert folded(database) == [(tuple(name.replace(";", ":") for name in plain), 1)]
    rows = list(csv.DictReader(io.StringIO(fprofctl("tree", "-i", database, "--format", "csv").stdout)))
    assert [row["name"] for row in rows] == ["\\x1b]0;x\\x07 (1)", "'=1+1", *plain[1:]]
    assert [row["depth"] for row in rows] == list("123456")
    for verb in ("tree", "flat", "ps"):
        assert all(line.isprintable() for line in table(verb, database))


@pytest.mark.parametrize("columns", [60, 80, 200])
def test_terminal_fits_and_a_pipe_is_whole(database, columns):
    script, name = Script(), "start" + "界x" * 200 + "end"
    thread = script.thread(1, "app")
    for depth in range(1, 100):
        script.samples(thread, ["f"] * depth + [name])
    script.write(database)
    for verb in ("flat", "tree"):
        rows = on_terminal(columns, verb, "-i", database, NO_COLOR="1").splitlines()[2:]
        assert max(len(row) + row.count("界") for row in rows) in (columns - 1, columns)
        assert "█" in rows[0] and any("start" in row and row.endswith("end") for row in rows)
        assert "\x1b[" in on_terminal(columns, verb, "-i", database)
        assert any(row.endswith(name) for row in table(verb, database))


def test_pager_gets_tables_only(machine):
    pager = {"FPROF_PAGER": "sed s/^/paged:/"}
    assert on_terminal(80, "flat", "-i", machine, **pager).count("paged:") == 7
    for option in ("--no-pager", "--format=json"):
        assert "paged:" not in on_terminal(80, "flat", "-i", machine, option, **pager)


def test_status(machine):
    answer = view("status", machine)
    assert [answer[key] for key in ("daemon", "samples", "lost", "frequency")] == ["not running", 10, 10, 100]
    assert answer["losses"] == [{"count": 10, "reason": "the buffer was full"}]
    assert "Samples:  10 stored, 10 lost, from 2 processes" in table("status", machine)
    assert next(csv.DictReader(table("status", machine, "--format", "csv")))["samples"] == "10"
