"""Runs the scenarios of tests/browser in headless Chromium, and in the long run also in Firefox."""

import json
import os
import zlib

import pytest

import harness
import shop
import town
from harness import fprofctl
from scripted import START, Script
from test_flame import saved_text


def scenario(name, profile, *extras):
    harness.run("node", harness.ROOT / f"tests/browser/{name}.js", harness.BIN, profile, *extras, timeout=900)


@pytest.fixture(params=["chromium", pytest.param("firefox", marks=pytest.mark.long)])
def each_browser(request, monkeypatch):
    monkeypatch.setenv("FPROF_BROWSER", request.param)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Has town.db, incident.db, other profiles, and files saved from them."""
    folder = tmp_path_factory.mktemp("town")
    for write in town.write, town.write_files, town.write_heap, town.write_foreign, town.write_incident:
        write(folder)
    # A saved page gives only the last part of each path in its command.
    (folder / folder.name).symlink_to(folder)
    compared = ["--since", f"@{START + 50}", "--base-until", f"@{START + 50}"]
    saved = {"all.html": [], "all.svg": [], "compared.html": compared, "compared.svg": compared}
    saved |= {"modules.html": ["--by", "module"], "inverted.svg": ["--comm", "cc1", "--invert"]}
    for name, options in saved.items():
        fprofctl("flame", "-i", folder / "town.db", "--source-dir", folder, *options, "-o", folder / name)
    fprofctl("flame", "-i", folder / "incident.db", "--source-dir", folder, "-o", folder / "incident.html")
    return folder


@pytest.mark.parametrize("name", ["figures", "dead_ends", "legibility"])
def test_the_page_on_a_busy_machine(each_browser, folder, name):
    scenario(name, folder / "town.db", folder)


def test_findings_metrics_labels_and_waits(each_browser, folder):
    scenario("answers", folder / "incident.db", folder / "incident.html", folder / "town.db")


def test_a_filtered_page_has_no_findings(folder, tmp_path):
    fprofctl("flame", "-i", folder / "incident.db", "--ignore", "sign", "-o", tmp_path / "page.html")
    answers = json.loads(saved_text(tmp_path / "page.html"))["answers"]
    assert "flame?#" in answers and not [key for key in answers if "finding" in key or key.endswith("#sign")]


def test_a_live_database_is_followed(cgroup, daemon):
    cgroup.start("sh", "-c", "while :; do :; done")
    harness.wait_until(lambda: harness.view("status", daemon.database)["samples"], "samples")
    scenario("follow", daemon.database)


WALK_SEED, WALK_STEPS = os.environ.get("FPROF_WALK_SEED", 1), os.environ.get("FPROF_WALK_STEPS", 60)


def test_a_short_walk(folder):
    scenario("walk", folder / "incident.db", WALK_SEED, 18)


@pytest.mark.long
@pytest.mark.parametrize(
    "words",
    ["town.db", "incident.db", "heap.db", "rprof", "perf", "folded", "pprof", "coarse"]
    + ["town.db all.html", "town.db compared.html", "incident.db incident.html"],
)
def test_a_random_walk(folder, tmp_path, words):
    profile, *saved = (folder / word for word in words.split())
    if words in ("folded", "pprof"):
        fprofctl("export", "-i", folder / "town.db", "--format", words, "-o", profile)
    if words == "coarse":
        profile = town.write_incident(tmp_path, step=60)
    scenario("walk", profile, int(WALK_SEED) + zlib.crc32(words.encode()) % 1000, WALK_STEPS, *saved)


@pytest.mark.long
def test_a_random_walk_on_a_live_database(cgroup, daemon):
    cgroup.start("python3", "-c", "import json, time\nwhile True: json.dumps(list(range(9999))); time.sleep(0.01)")
    harness.wait_until(lambda: harness.view("status", daemon.database)["samples"] > 200, "samples")
    scenario("walk", daemon.database, WALK_SEED, WALK_STEPS)


def test_investigation(root, each_browser, database):
    scenario("investigation", harness.record(database, harness.workload("spike.c")))


def test_keyboard_themes_and_states(tmp_path):
    scenario("keyboard", shop.write(tmp_path))


def test_hostile_names_stay_text(tmp_path):
    database, saved = shop.write_hostile(tmp_path), tmp_path / "saved.html"
    scenario("hostile", database, shop.HOSTILE)
    fprofctl("flame", "-i", database, "--source-dir", tmp_path, "-o", saved)
    scenario("hostile", database, shop.HOSTILE, saved)


def test_any_label_is_split_on_and_selected(database):
    script = Script()
    api = script.thread(10, "api")
    script.samples(api, "main cart", 5, labels=dict(cells=shop.HOSTILE))
    script.samples(api, "main pay", 3)
    scenario("labels", script.write(database), shop.HOSTILE)


@pytest.mark.long
def test_events_are_on_the_timeline_and_are_times(database):
    script = Script()
    api = script.thread(10, "api")
    script.samples(api, "main before", 5, at=10)
    script.samples(api, "main after", 3, at=60)
    script.event("mark", shop.HOSTILE, at=50.2)
    scenario("events", script.write(database), shop.HOSTILE)


def test_times_follow_the_zone_as_clocks_go_back(database, monkeypatch):
    monkeypatch.setenv("TZ", "STD0DST,J1/0,J60/15:01")  # on 1 March, a minute into the samples
    script = Script(until=120)
    web = script.thread(10, "web")
    script.samples(web, "main summer", 5, at=0)
    script.samples(web, "main winter", 3, at=90)
    scenario("clock_change", script.write(database))


def test_saved_page(each_browser, tmp_path):
    database, saved = shop.write(tmp_path), tmp_path / "saved.html"
    fprofctl("flame", "-i", database, "--comm", "web", "--source-dir", tmp_path, "-o", saved)
    database.unlink()
    scenario("saved", database, saved)


def test_svg_zooms_and_searches(each_browser, tmp_path):
    fprofctl("flame", "-i", shop.write(tmp_path), "--comm", "web", "-o", tmp_path / "flame.svg")
    scenario("picture", "", tmp_path / "flame.svg")
