"""The labels of pprof files: selected, split on, and carried through exports."""

import gzip
import os
import re
import shutil
from pathlib import Path

import pytest

from foreign import refusal, save
from harness import fprofctl, run, view
from pprof_files import Profile
from scripted import SECOND, START, Script, editing, thin
from stand_in import decode_otlp

needs_go = pytest.mark.skipif(not shutil.which("go"), reason="needs Go: apt install golang-go")


def shares(path, key, *options):
    return {row["name"]: row["total"] for row in view("labels", path, key, *options)["rows"]}


def tags(path):
    """By key and value, what `go tool pprof -tags` counts."""
    found = {}
    for line in run("go", "tool", "pprof", "-tags", "-sample_index=samples", path).stdout.splitlines():
        if heading := re.match(r" *(\S+): Total", line):
            values = found[heading[1]] = {}
        elif row := re.match(r" *([\d.]+) +\( *[\d.]+%\): (.*)", line):
            values[row[2]] = float(row[1])
    return found


def convert(path, *formats):
    for form in formats:
        source, path = path, path.with_name(f"{path.name}.{form}")
        fprofctl("export", "-i", source, "--format", form, "-o", path)
    return path


def cpu_profile(*samples):
    profile = Profile("samples/count", "cpu/nanoseconds")
    profile.add(9, START * SECOND)
    profile.add(10, 10 * SECOND)
    work = profile.frame("work")
    for count, labels in samples:
        profile.sample([work], [count, count * 10**7], **labels)
    return profile.encode()


@pytest.fixture
def typed(tmp_path):
    samples = [
        (8, dict(tenant="a", status="404", size=(2048, "bytes"))),
        (4, dict(tenant=["b", "a"], status=404, size=(0, "bytes"))),
        (2, dict(tenant="b", delta=-3, pid="none")),
        (1, {}),
    ]
    return save(tmp_path, cpu_profile(*samples))


@pytest.mark.parametrize("formats", [[], ["pprof"], ["db"], ["db", "db", "pprof"]])
def test_text_numbers_and_several_values(typed, formats):
    path = convert(typed, *formats)
    assert shares(path, "tenant") == {"a": 8, "a,b": 4, "b": 2, "(none)": 1}
    assert shares(path, "size") == {"2048": 8, "0": 4, "(none)": 3}
    assert shares(path, "status", "--label", "tenant=a") == {"404": 12}
    assert shares(path, "delta", "--label", "tenant!=a") == {"-3": 2, "(none)": 1}
    assert shares(path, "label_pid", "--label", "tenant=a,b", "--label", "tenant=b") == {"(none)": 4, "none": 2}


@needs_go
@pytest.mark.parametrize("formats", [["pprof"], ["db", "pprof"]])
def test_go_pprof_sees_the_same_types_and_units(typed, formats):
    path = convert(typed, *formats)
    expected = {"label_pid" if key == "pid" else key: values for key, values in tags(typed).items()}
    assert tags(path) == expected and expected["tenant"] == {"a": 12, "b": 6}
    for focus, count in ("size=1kb:", 8), ("status=4.4", 8), ("status=400:500", 4):
        top = run("go", "tool", "pprof", "-top", "-sample_index=samples", f"-tagfocus={focus}", path).stdout
        assert f"accounting for {count}," in top


@needs_go
def test_a_go_program_s_labels(tmp_path):
    path, source = tmp_path / "cpu", Path(__file__).parent / "../workloads/labelled.go"
    run("go", "run", source, path, env=os.environ | {"GOFLAGS": "", "CGO_ENABLED": "0"})
    expected = tags(path)
    assert set(expected) == {"tenant", "http.route", "uid", "user", "thread"}
    for converted in path, convert(path, "pprof"), convert(path, "db"):
        for key, values in expected.items():
            assert values.items() <= shares(converted, key).items()
        assert shares(converted, "tenant", "--label", "http.route=/cart/[id]") == {"acme": expected["tenant"]["acme"]}
    assert tags(convert(path, "pprof")) == tags(convert(path, "db", "pprof")) == expected
    assert {row["thread"] for row in view("ps", path, "--split", "label:thread")["rows"]} == {"pool", "(none)"}


def test_otlp_has_them_as_attributes_of_samples(typed):
    series = decode_otlp(gzip.compress(convert(typed, "otlp").read_bytes()))
    by_count = {each.leaves["work"]: each.labels for each in series}
    assert by_count[8] == dict(tenant="a", status="404", size=2048)
    assert by_count[4] == dict(tenant=("a", "b"), status=404, size=0)


def test_sql_has_every_value(typed):
    rows = view("sql", convert(typed, "db"), "SELECT labels ->> 'tenant' AS t, count FROM samples")["rows"]
    assert {row["t"]: row["count"] for row in rows} == {"a": 8, "a,b": 4, "b": 2, None: 1}


def sql_shares(path, column, where="1"):
    rows = view("sql", path, f"SELECT {column} AS v, sum(count) AS n FROM samples WHERE {where} GROUP BY 1")["rows"]
    return {row["v"]: row["n"] for row in rows}


@pytest.mark.parametrize("formats", [[], ["pprof"], ["db"], ["db", "pprof"]])
@pytest.mark.parametrize("key", ["host", "program", "unit"])
def test_several_values_or_none_for_a_key_of_threads(tmp_path, key, formats):
    alias = dict(host="host.name", program="process.executable.name", unit="systemd.unit")[key]
    samples = (8, {key: ["b", "a"]}), (4, {key: "a", alias: "a"}), (2, {key: "b"}), (1, {})
    path = convert(save(tmp_path, cpu_profile(*samples)), *formats)
    assert shares(path, key) == {"a,b": 8, "a": 4, "b": 2, "(none)": 1}
    for wanted, total in {"a": 12, "b": 10, "a,b": 8, "*": 14, "(none)": 1}.items():
        assert view("flat", path, "--label", f"{key}={wanted}")["total"] == total
    if formats == ["db"]:
        assert sql_shares(path, key) == {"a,b": 8, "a": 4, "b": 2, "": 1}
        assert sql_shares(path, f"labels ->> '{key}'", f"{key} = 'a,b'") == {"a,b": 8}


@pytest.mark.parametrize("formats", [[], ["pprof"], ["db"]])
def test_several_ids_or_names_are_the_sample_s_own(tmp_path, formats):
    samples = (2, dict(pid=[5, 6], tid=[5, 6], comm=["5", "6"])), (1, dict(pid=[7, "7"], tid=7, comm="one"))
    path = convert(save(tmp_path, cpu_profile(*samples)), *formats)
    for key in "label_pid", "label_tid", "label_comm":
        assert shares(path, key) == {"5,6": 2, "(none)": 1}
    assert view("flat", path, "--pid", 7, "--tid", 7, "--comm", "one")["total"] == 1


@pytest.mark.parametrize("key", ["tenant", "unit"])
def test_a_rollup_keeps_several_values(tmp_path, key):
    path = convert(save(tmp_path, cpu_profile((8, {key: ["a", "b"]}), (2, {key: "b"}))), "db")
    script = Script()
    script.keep_up(3600)
    with editing(script.write(path)) as db:
        thin(db, [0], 3600)
        assert db.execute("SELECT count(*) FROM blocks WHERE tier = 0").fetchone() == (0,)
    assert shares(path, key) == {"a,b": 8, "b": 2}


def test_sql_s_uid(tmp_path):
    samples = (16, dict(uid="0")), (8, dict(uid=7)), (4, dict(uid="alice")), (2, dict(uid=[7, 8])), (1, {})
    path = convert(save(tmp_path, cpu_profile(*samples)), "db")
    expected = {0: 16, 7: 8, "alice": 4, "7,8": 2, 4294967295: 1}
    assert sql_shares(path, "uid") == expected
    for uid, count in expected.items():
        assert sql_shares(path, "uid", f"uid = {uid!r}") == {uid: count}


@pytest.mark.parametrize("key", ["a=b", "a,b", "a!"])
def test_labels_and_sql_take_any_key(tmp_path, key):
    path = convert(save(tmp_path, cpu_profile((2, {key: "v"}), (1, {}))), "db")
    assert shares(path, key) == {"v": 2, "(none)": 1}
    assert sql_shares(path, f"labels ->> '{key}'") == {"v": 2, None: 1}


def test_a_task_is_no_label(tmp_path):
    path = save(tmp_path, cpu_profile((1, dict(pid=5, tid=6, comm="one"))))
    for key, advice in dict(pid="--pid or --split process", tid="--tid or --split thread", comm="--comm").items():
        assert f"use {advice}" in refusal("flat", path, "--label", f"{key}=5")
        assert f"use {advice}" in refusal("flat", path, "--split", key)


def test_a_mistyped_key_names_the_file_s_keys(typed):
    assert "the keys are tenant, status, size, delta" in refusal("flat", typed, "--label", "tennant=a")
    assert "has no units to split by" in refusal("labels", typed, "unit")


def test_limits(tmp_path):
    def file_of(*label_sets):
        return save(tmp_path, cpu_profile(*((1, labels) for labels in label_sets)))

    assert len(view("labels", file_of({f"k{i}": "v" for i in range(128)}))["rows"]) == 128
    assert "more than 128 labels" in refusal("flat", file_of({f"k{i}": "v" for i in range(129)}))
    assert shares(file_of(dict(query="x" * 9000)), "query") == {"x" * 8192: 1}
    bomb = file_of(*(dict(query=["x" * 8000] * 20, number=i + 1) for i in range(400)))
    assert "more than 64 bytes for each" in refusal("labels", bomb)
    assert view("flat", bomb)["total"] == 400
