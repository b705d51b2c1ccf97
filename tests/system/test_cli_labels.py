"""--label, --split KEY, `labels`, globs, and kinds that only a database knows."""

import csv
import io
import json
import os
import shutil

import pytest

from foreign import refusal
from harness import FPROFCTL, folded, fprofctl, run, view
from scripted import PERIOD, START, Script, editing, thin

ESCAPED = r"systemd-fsck@dev-disk-by\x2duuid[1].service"
HOSTILE = '=\x1b[2J"<b>\udcff\\'
SHOWN = '=\\x1b[2J"<b>\\xff\\'


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    script = Script()
    api = script.thread(10, "api", unit="api.service", cgroup="/system.slice/api.service/a")
    script.samples(api, "main cart", 32, labels=dict(tenant="acme", route="/cart"))
    script.samples(api, "main pay", 16, labels=dict(tenant="globex", route="/pay", unit="forged.service"))
    script.samples(api, "main idle", 8)
    script.samples(script.thread(11, "fsck[a]", unit=ESCAPED, user="", uid=7), "main check", 4)
    colliding = {key: "mine" for key in ("name", "total", "label_name", "pid", "start")}
    script.samples(script.thread(12, "odd"), "main", 2, labels={HOSTILE[1:]: HOSTILE} | colliding)
    return script.write(tmp_path_factory.mktemp("labels") / "shop.db")


def shares(database, *options):
    return {row["name"]: row["total"] for row in view("labels", database, *options)["rows"]}


@pytest.mark.parametrize(
    "options, total",
    [
        ("--label tenant=acme", 32),
        ("--label tenant=acme --label tenant=globex", 48),
        ("--label tenant=* --label route=/p?y", 16),
        ("--label tenant!=acme", 30),
        ("--label tenant!=acme --label tenant!=globex --pid 10", 8),
        ("--label tenant=(none)", 14),
        ("--label tenant!=(none) --label tenant!=g*", 32),
        ("--label unit=api", 56),
        ("--label unit=(none)", 2),
        ("--label unit!=api", 6),
        ("--label unit=systemd-* --unit api", 60),
        ("--label user=7", 4),
        ("-u a?i", 56),
        ("-u *.service", 60),
        (f"-u {ESCAPED}", 4),
        (f"-u {ESCAPED[:-8]}", 4),
        (r"-u *\x2d*", 4),
        ("--comm fsck[a]", 4),
        ("--comm [ao]*", 58),
        ("--cgroup /sys/fs/cgroup/*.slice/a*.service", 56),
    ],
)
def test_every_reader_selects_alike(shop, database, options, total):
    options = options.split()
    assert view("flat", shop, *options)["total"] == total
    assert view("sql", shop, "SELECT sum(count) AS n FROM samples", *options)["rows"] == [{"n": total}]
    fprofctl("export", "-i", shop, "--format", "db", "-o", database, *options)
    assert view("ps", database)["total"] == total


def test_a_sample_cannot_change_its_thread_s_label(shop):
    assert "no samples match --label unit=forged" in refusal("flat", shop, "--label", "unit=forged")


def test_splits_nest(shop):
    rows = view("flat", shop, "--split", "unit,tenant", "--pid", 10)["rows"]
    assert {(row["unit"], row["tenant"], row["name"]): row["self"] for row in rows if row["self"]} == {
        ("api.service", "acme", "cart"): 32,
        ("api.service", "globex", "pay"): 16,
        ("api.service", "(none)", "idle"): 8,
    }
    assert [(list(frames), count) for frames, count in folded(shop, "--split", "route,process", "--limit", 1)] == [
        (["/cart", "api (10)", "main", "cart"], 32)
    ]
    assert not any("pid" in root for root in view("tree", shop, "--split", "tenant")["roots"])
    profiles = json.loads(fprofctl("export", "-i", shop, "--format", "speedscope", "--split", "tenant").stdout)
    assert [profile["name"] for profile in profiles["profiles"]] == ["acme", "globex", "(none)"]


def test_labels_lists_keys_and_values(shop):
    of_threads = dict.fromkeys(["host", "program", "uid", "user", "unit", "cgroup"], 56)
    assert shares(shop, "--pid", 10) == of_threads | dict(tenant=48, route=48)
    assert shares(shop, "tenant") == {"acme": 32, "globex": 16, "(none)": 14}
    assert shares(shop, "route", "--focus", "pay") == {"/pay": 16}
    assert shares(shop, "user") == {"root": 58, "7": 4}
    table = fprofctl("labels", "tenant", "-i", shop).stdout.splitlines()
    assert table[1].split()[-1] == "TENANT" and table[2].split() == ["51.6%", "320ms", "32", "acme"]
    rows = csv.DictReader(io.StringIO(fprofctl("labels", "-i", shop, "--format", "csv").stdout))
    assert {row["key"]: row["total"] for row in rows}["tenant"] == "48"


@pytest.mark.parametrize(
    "command",
    [
        "flat --label tennant=acme",
        "flat --label tennant!=acme",
        "ps --split tennant",
        "labels tennant",
        "sql --label tennant=acme SELECT(1)",
        "export --format db --label tennant!=acme",
        "diff --pid 10 --base-pid 11 --split tennant",
    ],
)
def test_a_mistyped_key_names_those_that_exist(shop, command):
    verb, *options = command.split()
    message = refusal(verb, shop, *options)
    assert "has the label 'tennant'" in message and "unit, " in message and "route, tenant" in message


@pytest.mark.parametrize("option", ["--label=tenant", "--label==x", "--label=!=x", "--label=tenant=", "--split=a,,b"])
def test_wrong_usage(shop, option):
    done = fprofctl("ps", "-i", shop, option, check=False)
    assert done.returncode == 2 and done.stderr.count("\n") == 1


def test_a_key_may_be_new_on_one_side_of_a_diff(shop, database):
    script = Script()
    script.samples(script.thread(10, "api"), "main cart", 5)
    rows = view("diff", shop, "--base", script.write(database), "--split", "tenant", "--focus", "cart")["rows"]
    assert {row["tenant"]: (row["base_self"], row["self"]) for row in rows if row["name"] == "cart"} == {
        "acme": (0, 32),
        "(none)": (5, 0),
    }


def test_hostile_keys_and_values_stay_text(shop):
    options = ["--split", HOSTILE[1:], "--label", f"{HOSTILE[1:]}={HOSTILE}"]
    assert view("ps", shop, *options)["rows"][0][SHOWN[1:]] == SHOWN
    (row,) = csv.DictReader(io.StringIO(fprofctl("ps", "-i", shop, "--format", "csv", *options).stdout))
    assert row[SHOWN[1:]] == "'" + SHOWN
    for command in ["ps", *options], ["timeline", *options], ["labels"], ["ps", "--split", "typo"]:
        done = fprofctl(*command, "-i", shop, check=False)
        assert "\\x1b[2J" in done.stdout + done.stderr and "\x1b" not in done.stdout + done.stderr
    (row,) = view("sql", shop, "SELECT DISTINCT labels FROM samples WHERE pid = 12")["rows"]
    assert json.loads(row["labels"])[SHOWN[1:]] == SHOWN


def test_an_export_keeps_a_sample_s_pid_apart_from_its_process_s(shop, tmp_path):
    fprofctl("export", "-i", shop, "--format", "pprof", "-o", tmp_path / "cpu")
    assert shares(tmp_path / "cpu", "label_pid", "--pid", 12) == {"mine": 2}


def test_a_key_never_overwrites_a_row_s_own_field(shop):
    (row,) = view("timeline", shop, "--pid", 12, "--split", "pid,name,label_name,total,start,process")["rows"]
    assert (row["name"], row["total"], row["pid"], row["start"]) == ("odd", 2, 12, START + 1)
    assert {key for key, value in row.items() if value == "mine"} == {
        f"label_{key}" for key in ("pid", "name", "label_name", "total", "start")
    }


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    """More samples than an overview reads in full, each with a trace of its own."""
    script = Script(until=3600)
    api = script.thread(10, "api")
    for number in range(260_000):
        labels = dict(trace_id=f"{number:032x}", tenant="big" if number else "small")
        script.samples(api, "main", at=number / 100, labels=labels)
    script.keep_up(3600)
    return script.write(tmp_path_factory.mktemp("labels") / "traced.db")


def peak_kilobytes(*arguments):
    # ASan would hold on to what is freed.
    env = os.environ | {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=0"}
    return int(run("/usr/bin/time", "-f", "%M", FPROFCTL, *arguments, env=env).stderr.split()[-1])


def test_a_key_of_samples_is_read_from_fine_data(traced):
    assert view("ps", traced)["longest_slot_ns"]
    one = view("ps", traced, "--label", f"trace_id={77:032x}")
    assert (one["total"], one["longest_slot_ns"], "folded_labels" in one) == (1, 0, False)
    assert shares(traced, "tenant") == {"big": 259_999, "small": 1}


def test_values_that_are_not_shown_take_no_memory(traced):
    plain = peak_kilobytes("ps", "-i", traced, "--fine")
    for options in ["--label", f"trace_id={77:032x}"], ["--split", "tenant"]:
        # Keeping each set of labels would take 20 MB.
        assert peak_kilobytes("ps", "-i", traced, *options) < plain + 8000


def test_an_answer_says_when_values_are_folded(traced, database):
    with editing(shutil.copy(traced, database)) as db:
        thin(db, [0], 600)
    assert shares(database, "tenant") == {"big": 259_999, "(other)": 1}
    assert view("flat", database, "--split", "tenant")["folded_labels"]
    assert "folded into (other)" in fprofctl("ps", "-i", database, "--label", "tenant=big").stdout
    for command in (
        ["flat", "--label", f"trace_id={77:032x}"],
        ["export", "--split", "tenant"],
        ["export", "--format", "db", "--label", "tenant=big", "-o", f"{database}.copy"],
        ["sql", "SELECT count(*) FROM samples WHERE trace_id = '4d'"],
    ):
        assert "`(other)`" in fprofctl(*command, "-i", database, check=False).stderr
    for options in [], ["--split", "tenant", "--since", f"@{START + 600}"]:
        assert not fprofctl("flat", "-i", database, *options).stderr


@pytest.mark.parametrize(
    "unit, shown, total", [("nanoseconds", "microseconds", 62 * PERIOD // 1000), ("bytes", "bytes", 62 * PERIOD)]
)
def test_a_kind_that_only_the_database_knows(shop, database, unit, shown, total):
    with editing(shutil.copy(shop, database)) as db:
        db.execute("UPDATE kinds SET name = 'gpu', unit = ?", [unit])
    for verb in "flat", "tree", "ps", "stacks", "timeline", "labels":
        answer = view(verb, database, "--kind", "gpu")
        assert (answer["unit"], answer["total"]) == (shown, total)
    fprofctl("export", "-i", database, "--kind", "gpu", "--format", "db", "-o", f"{database}.copy")
    assert view("flat", f"{database}.copy", "--kind", "gpu")["total"] == total
    assert "but has gpu; add --kind gpu" in refusal("flat", database)
    done = fprofctl("flat", "-i", database, "--kind", "gpo", check=False)
    assert done.returncode == 2 and "'gpo' is unknown; use cpu, " in done.stderr and " or gpu" in done.stderr
