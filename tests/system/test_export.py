"""Each export, read by its own tool where CI has one, and otherwise by its specification."""

import collections
import gzip
import json
import os
import pty
import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest

import harness
from harness import FPROFCTL, fprofctl, view
from scripted import PERIOD, START, Script

GO = Path("/usr/lib/go/bin/go")
SPEEDSCOPE_SCHEMA = harness.CORPUS / "speedscope-file-format-schema.json"
FORMATS = ["folded", "pprof", "speedscope", "chrome", "otlp", "db"]
HOSTILE = 'a"b\\c\x1b[31m\r\udcffé'
HOSTILE_AS_TEXT = 'a"b\\c\\x1b[31m\\x0d\\xffé'


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    script = Script()
    labels = dict(unit="web.service", container="c0ffee", user="www", uid=33)
    web, worker = script.thread(10, "web", **labels), script.thread(10, "web", tid=11, name="worker", **labels)
    twin, hostile = script.thread(10, "web", host="other"), script.thread(30, HOSTILE, unit=HOSTILE)
    stacks = {
        web: ["main#1 serve#5>>parse#7>>peek#9"] * 3 + ["main#1 serve#6 k_read"] * 2 + ["main#2 walk#3 walk#4 walk#3"],
        worker: ["[incomplete] ns::operator<#1", "start work#8>>peek#9", "start work#8>>peek#9"],
        twin: ["main#1 serve#6"] * 2,
        hostile: [["main#1", HOSTILE + "#2"]],
    }
    for thread, samples in stacks.items():
        for i, stack in enumerate(samples):
            script.samples(thread, stack, at=1 + i / 100)
    script.samples(web, "main#1 serve#6 k_read", 2, at=50, weight=PERIOD // 10)
    return script.write(tmp_path_factory.mktemp("export") / "machine.db")


def export(database, form, *options):
    command = [FPROFCTL, "export", "-i", database, "--format", form, *map(str, options)]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


def flat(source, *options, unit="_ns"):
    return {row["name"]: (row["self" + unit], row["total" + unit]) for row in view("flat", source, *options)["rows"]}


def flat_of(stacks):
    """From (frames from root to leaf, weight)."""
    rows = collections.defaultdict(lambda: (0, 0))
    for frames, weight in stacks:
        for name in set(frames):
            rows[name] = (rows[name][0] + weight * (name == frames[-1]), rows[name][1] + weight)
    return rows


def varints(data):
    value = shift = 0
    for byte in data:
        value, shift = value | (byte & 127) << shift, shift + 7
        if byte < 128:
            yield value
            value = shift = 0


def message(data):
    """A protocol buffer, as the list of values of each field."""
    fields, rest = collections.defaultdict(list), iter(data)
    for tag in varints(rest):
        number = 8 if tag & 7 == 1 else next(varints(rest))
        fields[tag >> 3].append(bytes(next(rest) for _ in range(number)) if tag & 7 else number)
    return fields


def pprof(path, *options):
    if not GO.exists():
        pytest.skip("needs golang-go")
    return harness.run(GO, "tool", "pprof", *options, path, env={"HOME": str(path.parent)}).stdout


def pprof_top(path, *options):
    text = pprof(path, "-top", "-nodefraction=0", "-nodecount=1000000", *options)
    rows = re.findall(
        r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+%  (.*?)(?: \((?:partial-)?inline\))?$", text, re.M
    )
    return {name: (int(own), int(total)) for own, total, name in rows}


@pytest.mark.parametrize(
    "options",
    ["", "--hide serve", "--from parse", "--invert", "--by module", "--around #1"],
)
def test_go_pprof_agrees_on_every_function(machine, tmp_path, options):
    export(machine, "pprof", "-o", tmp_path / "out", *options.split())
    expected = flat_of(harness.folded(machine, *options.split()))
    expected = {name.removesuffix("_[k]"): row for name, row in expected.items()}
    assert pprof_top(tmp_path / "out", "-sample_index=samples") == expected
    if options != "--invert":
        assert pprof_top(tmp_path / "out", "-unit=ns") == flat(machine, *options.split())


def test_pprof_has_labels_lines_and_inlines(machine, tmp_path):
    out = tmp_path / "out"
    export(machine, "pprof", "-o", out)
    for label, option in [
        ("pid=30", "--pid=30"),
        ("tid=11", "--tid=11"),
        ("comm=^worker$", "--comm=worker"),
        ("unit=^web.service$", "--unit=web"),
        ("container=c0ffee", "--container=c0ffee"),
        ("host=other", "--host=other"),
    ]:
        assert pprof_top(out, "-unit=ns", f"-tagfocus={label}") == flat(machine, option)
    raw = pprof(out, "-raw")
    assert re.search(r"M=\d+ peek /src/app.c:9\b.*\n +parse /src/app.c:7\b.*\n +serve /src/app.c:5\b", raw)
    assert f"unit:[{HOSTILE_AS_TEXT}]" in raw and "Time: 2024-03-01 14:00:00" in raw
    profile = message(gzip.decompress(out.read_bytes()))
    for table in (3, 4, 5):
        assert [message(entry)[1] for entry in profile[table]] == [[i + 1] for i in range(len(profile[table]))]


def test_pprof_addresses_are_those_of_the_binary(root, tmp_path):
    program = harness.workload("split.c", "-no-pie")
    database, out = harness.record(tmp_path / "db", program, 0.2), tmp_path / "out"
    export(database, "pprof", "--comm", "split", "-o", out)
    assert flat(out, "--by", "module") == flat(database, "--comm", "split", "--by", "module")
    raw = pprof(out, "-raw")
    build_id = re.search(r"Build ID: (\w+)", harness.run("readelf", "-n", program).stdout)[1]
    mapping = re.search(rf"^(\d+): \S+ {program} {build_id} ", raw, re.M)[1]
    found = dict(re.findall(rf"(0x\w+) M={mapping} \S+ \S+:([1-9]\d*)", raw))
    lines = harness.run("addr2line", "-e", program, *found).stdout
    assert f"Mappings\n{mapping}: " in raw
    assert found and re.findall(r":(\d+)", lines) == list(found.values())


def test_speedscope_has_a_profile_for_each_process(machine):
    file = json.loads(export(machine, "speedscope"))
    names = [frame["name"] for frame in file["shared"]["frames"]]
    assert [profile["name"] for profile in file["profiles"]] == ["web (10)", "web (10)", f"{HOSTILE_AS_TEXT} (30)"]
    stacks = []
    for profile in file["profiles"]:
        assert (profile["type"], profile["unit"], profile["startValue"]) == ("sampled", "nanoseconds", 0)
        assert profile["endValue"] == sum(profile["weights"])
        stacks += zip(([names[i] for i in stack] for stack in profile["samples"]), profile["weights"], strict=True)
    assert flat_of(stacks) == flat(machine)


@pytest.mark.skipif(not SPEEDSCOPE_SCHEMA.exists(), reason="speedscope's schema is not in $FPROF_CORPUS")
@pytest.mark.parametrize("options", ["", "--by line --split host,thread", "--split none"])
def test_speedscope_schema_accepts_it(machine, options):
    import jsonschema

    file = json.loads(export(machine, "speedscope", *options.split()))
    jsonschema.validate(file, json.loads(SPEEDSCOPE_SCHEMA.read_text()))


@pytest.mark.parametrize("options", ["", "--hide serve", "--max-depth 2 --min-count 2"])
def test_chrome_events_are_the_spans(machine, options):
    trace = json.loads(export(machine, "chrome", *options.split()))
    start = float(trace["otherData"]["start"])
    events = [event for event in trace["traceEvents"] if event["ph"] == "X"]
    assert [(event["name"], event["ts"], event["dur"]) for event in events] == [
        (span["name"], round((span["start"] - start) * 1e6), round(span["length"] * 1e6))
        for span in view("spans", machine, *options.split())["rows"]
    ]


def test_chrome_gives_each_thread_a_track(machine):
    events = json.loads(export(machine, "chrome"))["traceEvents"]
    tracks = {(event["pid"], event["tid"]): event["args"]["name"] for event in events if event["name"] == "thread_name"}
    assert sorted(tracks.values()) == [HOSTILE_AS_TEXT, "web", "web (10)", "worker"]
    assert tracks[10, 10] == "web" and set(tracks) == {(event["pid"], event["tid"]) for event in events}


PERFETTO_DEPTH = 512
DEEP_STACKS = [
    [f"f{level}" for level in range(depth)] + ["leaf"] for depth in (510, 511, 512, 1022, 1023, 700, 1, 1100)
]
PERFETTO_UI = os.environ.get("FPROF_PERFETTO_UI")


@pytest.fixture(scope="module")
def deep_trace(tmp_path_factory):
    """Two threads, each of which has one of DEEP_STACKS every 10 ms."""
    folder = tmp_path_factory.mktemp("deep")
    text = "".join(
        f"web 10/{tid} 1.{number:02}: 10000000 cpu-clock:\n" + "".join(f"\t1 {name} (/web)\n" for name in stack[::-1])
        for number, stack in enumerate(DEEP_STACKS)
        for tid in (10, 11)
    )
    (folder / "perf.txt").write_text(text)
    export(folder / "perf.txt", "chrome", "-o", folder / "trace.json")
    return folder / "trace.json"


def check_deep_slices(slices):
    """Each is (track's name, tid, start, length, depth, name), with times in microseconds."""
    assert {name for *_, depth, name in slices if not depth} == {"f0", "[continued]"}
    assert max(depth for *_, depth, _ in slices) == PERFETTO_DEPTH - 1
    calls = collections.defaultdict(list)
    for track, tid, start, length, depth, name in slices:
        further = re.fullmatch(r"web from level (\d+) \((\d+)\)", track)
        if name != "[continued]":
            thread, level = (int(further[2]), int(further[1]) + depth - 1) if further else (tid, depth + 1)
            for number in range(start // 10_000, (start + length) // 10_000):
                calls[thread, number].append((level, name))
    assert {key: sorted(found) for key, found in calls.items()} == {
        (tid, number): list(enumerate(stack, 1)) for number, stack in enumerate(DEEP_STACKS) for tid in (10, 11)
    }


def test_chrome_nests_no_deeper_than_perfetto_and_keeps_every_call(deep_trace):
    events = json.loads(deep_trace.read_text())["traceEvents"]
    tracks = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    slices, open_ends = [], collections.defaultdict(list)
    for event in sorted((event for event in events if event["ph"] == "X"), key=lambda event: event["ts"]):
        ends, end = open_ends[event["tid"]], event["ts"] + event["dur"]
        while ends and ends[-1] <= event["ts"]:
            ends.pop()
        assert not ends or end <= ends[-1]
        slices.append((tracks[event["tid"]], event["tid"], event["ts"], event["dur"], len(ends), event["name"]))
        ends.append(end)
    check_deep_slices(slices)


@pytest.mark.skipif(not PERFETTO_UI, reason="needs a build of Perfetto's UI in $FPROF_PERFETTO_UI; Debian has none")
def test_perfetto_imports_a_deep_trace(deep_trace):
    query = """SELECT thread.name AS track, tid, ts / 1000 AS start, dur / 1000 AS length, depth, slice.name AS name
        FROM slice JOIN thread_track ON slice.track_id = thread_track.id JOIN thread USING (utid)"""
    opener = harness.ROOT / "tests/browser/perfetto.js"
    rows = json.loads(harness.run("node", opener, PERFETTO_UI, deep_trace, query).stdout)
    check_deep_slices([(track, *map(int, numbers), name) for track, *numbers, name in rows])


@pytest.mark.parametrize("form", ["pprof", "otlp"])
def test_rounded_fractions_are_mentioned(tmp_path, form):
    for count, is_rounded in ("0.25", True), ("2", False):
        (tmp_path / "folded").write_text(f"main {count}\n")
        done = fprofctl("export", "-i", tmp_path / "folded", "--format", form, "-o", tmp_path / "out")
        assert ("rounded" in done.stderr) == is_rounded


def test_otlp_has_a_resource_for_each_process(machine):
    request = message(export(machine, "otlp"))
    tables = message(request[2][0])
    assert [tables[table][0] for table in range(1, 8)] == [b""] * 7
    names = [tables[5][sum(message(function)[1])].decode() for function in tables[3]]
    locations = [[names[message(line)[1][0]] for line in message(location)[3]] for location in tables[2]]
    stacks, resources = [], []
    for group in map(message, request[1]):
        pairs = [(pair[1][0].decode(), message(pair[2][0])) for pair in map(message, message(group[1][0])[1])]
        resources.append({key: value[1][0].decode() if value[1] else value[3][0] for key, value in pairs})
        for profile in map(message, message(group[2][0])[2]):
            assert int.from_bytes(profile[3][0], "little") == START * 10**9
            for sample in map(message, profile[2]):
                stack = varints(message(tables[7][sample[1][0]])[1][0])
                frames = [name for location in stack for name in locations[location]]
                stacks.append((frames[::-1], sum(varints(sample[4][0])) * profile[6][0]))
    assert flat_of(stacks) == flat(machine)
    assert sorted(found["service.name"] for found in resources) == [HOSTILE_AS_TEXT, "web", "web"]
    assert {
        "service.name": "web",
        "host.name": "box",
        "systemd.unit": "web.service",
        "container.id": "c0ffee",
        "process.owner": "www",
        "process.executable.name": "web",
        "process.pid": 10,
    } in resources


@pytest.mark.parametrize("form", ["folded", "pprof", "db"])
def test_round_trip(machine, tmp_path, form):
    export(machine, form, "-o", tmp_path / "out")
    assert sorted(harness.folded(tmp_path / "out")) == sorted(harness.folded(machine))
    if form != "folded":
        assert flat(tmp_path / "out", "--by", "line") == flat(machine, "--by", "line")
        assert flat(tmp_path / "out", "--no-inline", "--tid", 11) == flat(machine, "--no-inline", "--tid", 11)


def test_counts_without_times_are_converted(tmp_path):
    source = tmp_path / "in"
    source.write_text("main;f(int);g_[i] 3\nmain;std::vector<int>::at 2\nmain;f(char) 1\n")
    export(source, "pprof", "-o", tmp_path / "out")
    assert pprof_top(tmp_path / "out") == flat(source, unit="")
    (profile,) = json.loads(export(source, "speedscope"))["profiles"]
    assert (profile["unit"], profile["weights"]) == ("none", [3, 2, 1])
    for form in ("chrome", "db"):
        assert "no times" in fprofctl("export", "-i", source, "--format", form, check=False).stderr


def perf_script(path, event, period):
    path.write_text(
        "".join(
            f"app 7/{tid} 100.{i}0000: {period} {event}:\n\t 12{i}0 {leaf}+0x8 (/app)\n\t 1100 main+0x8 (/app)\n\n"
            for i, (tid, leaf) in enumerate([(7, "f"), (7, "f"), (8, "g(int)"), (7, "h(int)"), (7, "h(char)")])
        )
    )
    return path


@pytest.mark.parametrize("form", ["pprof", "db"])
def test_a_foreign_file_keeps_its_threads(tmp_path, form):
    source, out = perf_script(tmp_path / "in", "cpu-clock", 10**8), tmp_path / "out"
    export(source, form, "-o", out)
    for options in ([], ["--tid", 8], ["--pid", 7, "--comm", "app"]):
        assert flat(out, *options) == flat(source, *options)
    if form == "db":
        assert view("spans", out)["rows"] == view("spans", source)["rows"]


def test_what_is_not_time_keeps_its_unit(tmp_path):
    source, out = perf_script(tmp_path / "in", "cycles", 1234), tmp_path / "out"
    export(source, "pprof", "-o", out)
    assert pprof_top(out, "-sample_index=cycles") == flat(source, unit="") == flat(out, unit="")
    assert sum(profile["endValue"] for profile in json.loads(export(source, "speedscope"))["profiles"]) == 5 * 1234
    assert "cannot hold cycles" in fprofctl("export", "-i", source, "--format", "db", check=False).stderr


@pytest.mark.parametrize("form", FORMATS)
def test_what_is_filtered_out_leaves_no_name(machine, form):
    data = export(machine, form, "--ignore", "peek", "--hide", "walk")
    data = gzip.decompress(data) if form == "pprof" else data
    assert b"serve" in data and not re.search(b"peek|parse|walk", data)


@pytest.mark.parametrize("form", ["pprof", "otlp", "db"])
def test_binary_is_not_written_to_a_terminal(machine, form):
    ends = pty.openpty()
    command = [FPROFCTL, "export", "-i", machine, "--format", form]
    done = subprocess.run(command, stdout=ends[1], stderr=subprocess.PIPE, text=True, timeout=60)
    for end in ends:
        os.close(end)
    assert done.returncode == 2 and "-o FILE" in done.stderr


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("at_limit, status", [(signal.SIG_IGN, 1), (signal.SIG_DFL, -signal.SIGXFSZ)])
def test_a_failed_or_killed_export_leaves_the_old_file(machine, tmp_path, form, at_limit, status):
    def limit_files():
        signal.signal(signal.SIGXFSZ, at_limit)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))

    out = tmp_path / "out"
    out.write_text("old")
    done = fprofctl("export", "-i", machine, "--format", form, "-o", out, preexec_fn=limit_files, check=False)
    assert done.returncode == status and list(tmp_path.iterdir()) == [out] and out.read_text() == "old"


def test_an_input_is_safe_under_any_name(tmp_path):
    source, log = tmp_path / "in", tmp_path / "in-wal"
    for path in (source, log):
        path.write_text("main 1\n")
    (tmp_path / "link").hardlink_to(source)
    for arguments in ("-i in -o link", "-i - -o in <in", "-i in >>in", "-i in -o in-wal"):
        done = harness.run("sh", "-c", f"{FPROFCTL} export {arguments}", cwd=tmp_path, check=False)
        assert done.returncode == 2 and "is an input" in done.stderr
    assert source.read_text() == log.read_text() == "main 1\n"


@pytest.mark.parametrize(
    "form, option",
    [("chrome", "--split=unit"), ("chrome", "--invert"), ("db", "--around=main"), ("db", "--by=line")]
    + [("db", "--limit=1"), ("db", "--min-count=2"), ("db", "--min-percent=1")],
)
def test_an_option_that_cannot_be_honoured_is_refused(machine, form, option):
    done = fprofctl("export", "-i", machine, "--format", form, option, check=False)
    assert done.returncode == 2 and f"cannot honour {option.partition('=')[0]};" in done.stderr
