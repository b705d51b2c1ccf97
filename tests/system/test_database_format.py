"""Each format's kept database must always give these answers: to fprofctl, and to a reader written from the manual."""

import collections
import contextlib
import io
import itertools
import shutil
import sqlite3
from pathlib import Path

import pytest
import zstandard

import harness
from scripted import Script

KEPT = Path(__file__).with_name("databases")
# In its first hour, of which only coarse slots are left, and then in fine ones.
STACKS = {"start;main;parse;scan;k_read": 30 + 3, "start;main;report": 20 + 2, "[incomplete];parse": 1, "start;cc": 4}


@pytest.fixture
def kept(tmp_path):
    return shutil.copy(KEPT / "format-1.db", tmp_path)


@pytest.fixture
def current(kept):
    """Its blocks are rewritten, and some new ones are added."""
    harness.run(harness.BIN / "../tests/unit/migrate", kept)
    script = Script()
    script.upgrade()  # Otherwise its functions would take the addresses of those that are stored.
    script.samples(script.thread(99, "new"), "start labelled", 2, labels={"tenant": "a"})
    return script.write(kept)


def answers(database):
    stacks = {";".join(frames).replace("_[k]", ""): count for frames, count in harness.folded(database)}
    totals = {row["name"]: row["total"] for row in harness.view("flat", database, "--pid", 10)["rows"]}
    lines = {row["name"]: row["self"] for row in harness.view("flat", database, "--by", "line")["rows"]}
    return stacks, totals["parse"], lines["report at app.c:40"]


def test_fprofctl_reads_it(kept):
    assert answers(kept) == (STACKS, 34, 22)
    status = harness.view("status", kept)
    assert (status["samples"], status["lost"]) == (60, 7)
    assert [row["total"] for row in harness.view("ps", kept, "--tid", 11)["rows"]] == [5]


def test_fprofd_adds_to_it(cgroup, kept):
    with harness.Daemon(cgroup, kept):
        pass
    assert answers(kept) == (STACKS, 34, 22)


def number(stream):
    value = 0
    for shift in itertools.count(0, 7):
        (byte,) = stream.read(1)
        value |= (byte & 127) << shift
        if byte < 128:
            return value


def numbers(data):
    stream = io.BytesIO(data)
    while stream.tell() < len(data):
        yield number(stream)


def read_locations(db):
    names = dict(db.execute("SELECT id, name FROM functions"))
    locations = {}
    for page, count, data in db.execute("SELECT id, count, data FROM location_pages"):
        values = numbers(data)
        for place in range(count):
            _, frames = next(values), locations.setdefault(256 * page + place, [])
            for _ in range(next(values) // 2):
                frames.append(names[next(values)])
                if next(values):
                    next(values)
    return locations


def read_block(data, locations):
    stream = io.BytesIO(data)
    tags = number(stream)
    for _ in range(number(stream)):
        number(stream)
    if tags >> 7 & 1:
        number(stream)
        labels = zstandard.ZstdDecompressor().decompressobj()
        assert labels.decompress(stream.read()).endswith(b"tenant\0a\0")
        stream = io.BytesIO(labels.unused_data)
    sizes = [number(stream) if tags >> tag & 1 else 0 for tag in range(7)]
    body = io.BytesIO(zstandard.ZstdDecompressor().decompress(stream.read()[:-4]))
    shape, added, samples, _, _, counts, places = (list(numbers(body.read(size))) for size in sizes)
    if places:
        locations = [locations[location][: frames or None] for location, frames in zip(places[::2], places[1::2])]
    stacks, stack, added = [], [], iter(added)
    for dropped, more in zip(shape[::2], shape[1::2]):
        stack = stack[: len(stack) - dropped] + list(itertools.islice(added, more))
        stacks.append(";".join(name for location in stack for name in locations[location]))
    return zip((stacks[sample] for sample in samples), counts or itertools.repeat(1))


def read_summary(data, locations):
    """The whole block's rows, as (name, self, total)."""
    stream = io.BytesIO(data)
    *_, owner_count, size = (number(stream) for _ in range(5))
    sizes = list(numbers(stream.read(size)))[4::5]
    stream.read(0 if owner_count == 1 else sum(sizes))
    values, location = numbers(zstandard.ZstdDecompressor().decompress(stream.read()[:-4])), 0
    next(values)
    for step in values:
        location, own, more = location + step // 4, next(values), next(values)
        yield locations[location][next(values) - 1 if step & 1 else 0], own, own + more
        if step & 2:
            next(values), next(values)


def test_the_manual_is_enough_to_read_summaries(current):
    totals = collections.Counter()
    with contextlib.closing(sqlite3.connect(current)) as db:
        locations = read_locations(db)
        for (data,) in db.execute("SELECT summary FROM blocks WHERE NOT rolled"):
            for name, _, total in read_summary(data, locations):
                totals[name] += total
    assert totals == {row["name"]: row["total"] for row in harness.view("flat", current)["rows"]}
    assert totals["parse"] == 34


def test_the_manual_is_enough_to_read_it(current):
    found = collections.Counter()
    with contextlib.closing(sqlite3.connect(current)) as db:
        locations = read_locations(db)
        for (data,) in db.execute("SELECT data FROM blocks WHERE NOT rolled"):
            for stack, count in read_block(data, locations):
                found[stack] += count
    assert found == STACKS | {"start;labelled": 2}
