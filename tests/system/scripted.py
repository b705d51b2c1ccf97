"""Databases with known contents, written by tests/unit/make_database.c."""

import contextlib
import re
import sqlite3
import subprocess

from harness import BIN

SECOND = 10**9
PERIOD = 10**7
START = 1709301600  # 2024-03-01 14:00:00 UTC

METRICS = "rss read written throttled cpu-pressure memory-pressure io-pressure quota pressure".split()


def words_of(labels):
    return [word for pair in labels.items() for word in pair]


class Script:
    """Times are seconds after its start."""

    def __init__(self, until=100, source="/src/app.c", start=START, taken=0):
        self._source, self._start = source, start
        self._lines = [("run", self._time(0), self._time(until), PERIOD, taken)]
        self._threads = self._version = 0
        self._locations = {}

    def _time(self, seconds):
        return self._start * SECOND + round(seconds * SECOND)

    def pause(self, since, until):
        """fprofd did not run then."""
        _, start, end, *rest = self._lines[0]
        self._lines[:1] = [("run", start, self._time(since), *rest), ("run", self._time(until), end, *rest)]

    def thread(self, pid, program, **labels):
        fields = dict(host="box", boot="boot", pid=pid, started=1, exec=0, brief=0, tid=pid)
        fields |= dict(name=program, program=program)
        values = [labels.pop(name, default) for name, default in fields.items()]
        self._lines.append(("thread", *values, *words_of(dict(uid=0, user="root", cgroup="/") | labels)))
        self._threads += 1
        return self._threads - 1

    def _chain(self, frame):
        steps = (step.partition("#") for step in frame.split(">>"))
        return [field for name, _, line in steps for field in (name, self._source if line else "", line or 0)]

    def _location(self, frame):
        if (self._version, frame) not in self._locations:
            self._locations[self._version, frame] = len(self._locations)
            module = "" if frame in ("[incomplete]", "[truncated]") else "[kernel]" if frame[:2] == "k_" else "app"
            module, chain = frame.split("!", 1) if re.match(r"[\w.[\]-]+!.", frame) else (module, frame)
            self._lines.append(("location", module, *self._chain(chain)))
        return self._locations[self._version, frame]

    def upgrade(self, source=None):
        """Later samples are in another file of the same name, and in that source."""
        self._source = source or self._source
        self._version += 1
        self._lines.append(("version", self._version))

    def rename(self, frame, better, version=0):
        self._lines.append(("rename", self._locations[version, frame], *self._chain(better)))

    def samples(self, thread, stack, count=1, at=1, weight=PERIOD, labels={}, merged=False):
        """In STACK, `main#12` has a line, `f>>g` has g inlined in f, `libz!f` a module, and `k_f` is the kernel's."""
        locations = [self._location(frame) for frame in (stack.split() if isinstance(stack, str) else stack)]
        self._lines.append(("labels", *words_of(labels)))
        repeats, each = (1, count) if merged else (count, 1)
        self._lines += [("sample", self._time(at), weight * each, each, thread, *locations)] * repeats

    def event(self, type, text="", at=1, last=None, count=1, host="box", pid=0, program="", stack="", **labels):
        frames = "".join(f"{frame};" for frame in stack.split())
        times = self._time(at), self._time(last or at)
        self._lines.append(("event", *times, type, text, count, host, pid, program, frames, *words_of(labels)))

    def reading(self, points, at=0, until=None):
        """Each point is a metric or a link, a thread or a cgroup's key, and a value."""
        words = [word for metric, *rest in points for word in (METRICS.index(metric), *rest)]
        self._lines.append(("reading", self._time(at), self._time(until or at + 10), *words))

    def loss(self, count, reason, at=1):
        self._lines.append(("loss", self._time(at), self._time(at + 1), count, reason))

    def keep_up(self, now, age=30 * 86400, size=2 << 30):
        self._lines.append(("keep", self._time(now), age * SECOND, size))

    def use_kind(self, name):
        """For later samples."""
        self._lines.append(("kind", name))

    def rebuild_indexes(self):
        """Before all else."""
        self._lines.insert(0, ("reindex",))

    def write(self, path):
        text = "".join("\t".join(map(str, line)) + "\n" for line in self._lines)
        program = BIN / "../tests/unit/make_database"
        subprocess.run([program, path], input=text.encode(errors="surrogateescape"), check=True)
        return path


@contextlib.contextmanager
def editing(database):
    """A connection for changing rows. Afterwards their checksums are made right."""
    with contextlib.closing(sqlite3.connect(database)) as db, db:
        yield db
    subprocess.run([BIN / "../tests/unit/reseal", database], check=True)


def thin(db, tiers, before):
    """Deletes those tiers' rolled blocks before so many seconds after START, as fprofd does when it needs the room."""
    for tier in tiers:
        db.execute("DELETE FROM blocks WHERE tier = ? AND rolled AND slot_start < ?", [tier, (START + before) * SECOND])
        db.execute("REPLACE INTO tiers VALUES (?, ?, 0)", [tier, (START + before) * SECOND])


def repeat_shifted(database, *shifts):
    """Adds the blocks of a database of one run again, at each of so many seconds later."""
    with editing(database) as db:
        (last,) = db.execute("SELECT max(id) FROM blocks").fetchone()
        for shift in shifts:
            db.execute(
                "INSERT INTO blocks SELECT NULL, kind, tier, slot_start + ?1, program, rolled, samples, weight,"
                " since + ?1, until + ?1, most_lost, bytes, summary, data FROM blocks WHERE id <= ?2",
                [shift * SECOND, last],
            )
            db.execute(
                "INSERT INTO runs SELECT NULL, boot, since + ?1, until + ?1, period, cpus, 0, 0 FROM runs WHERE id = 1",
                [shift * SECOND],
            )
