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

KEPT = Path(__file__).with_name("databases") / "format-1.db"
# In its first hour, of which only coarse slots are left, and then in fine ones.
STACKS = {"start;main;parse;scan;k_read": 30 + 3, "start;main;report": 20 + 2, "[incomplete];parse": 1, "start;cc": 4}


@pytest.fixture
def kept(tmp_path):
    return shutil.copy(KEPT, tmp_path)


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
    for _ in range(number(stream)):
        number(stream)
    sizes = [number(stream) for _ in range(7)]
    body = io.BytesIO(zstandard.ZstdDecompressor().decompress(stream.read()))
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


def test_the_manual_is_enough_to_read_summaries(kept):
    totals = collections.Counter()
    with contextlib.closing(sqlite3.connect(kept)) as db:
        locations = read_locations(db)
        for (data,) in db.execute("SELECT summary FROM blocks WHERE NOT rolled"):
            for name, _, total in read_summary(data, locations):
                totals[name] += total
    assert totals == {row["name"]: row["total"] for row in harness.view("flat", kept)["rows"]}
    assert totals["parse"] == 34


def test_the_manual_is_enough_to_read_it(kept):
    found = collections.Counter()
    with contextlib.closing(sqlite3.connect(kept)) as db:
        locations = read_locations(db)
        for (data,) in db.execute("SELECT data FROM blocks WHERE NOT rolled"):
            for stack, count in read_block(data, locations):
                found[stack] += count
    assert found == STACKS
