"""Queries over a month of a 64-CPU host's history. Making all of it would take days, so earlier hours are copies."""

import contextlib
import sqlite3

import harness
import queries
import report
from scripted import Script, editing

MAKE_HISTORY = harness.BIN.parent / "tests/unit/make_history"
MIDNIGHT = 1_709_251_200
HOUR, DAY, NS = 3600, 86400, 10**9
HOUR_TIER, DAY_TIER = 3, 4
ALLOWANCE_MB = 2048 - 2048 // 20  # what the default max-size leaves beside the cache
ROOM_MB = ALLOWANCE_MB - 16 - 64  # and beside the WAL
MINUTES = 77  # so that windows end in mid-slot
END = MIDNIGHT + MINUTES * 60
USED_BYTES = "SELECT (page_count - freelist_count) * page_size"
USED_BYTES += " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
WINDOWS = {"10 minutes": (600, 100), "an hour": (HOUR, 100), "a day": (DAY, 250), "30 days": (30 * DAY, 1000)}
SLOW_PATHS = ["--focus", "server0::module_1::function_1"], ["--by", "line"], ["--label", "tenant=tenant0"]


def copy_slot(database, tier, start, to_starts, rolled):
    with editing(database) as db:
        for to in to_starts:
            db.execute(
                "INSERT INTO blocks SELECT NULL, kind, tier, slot_start + :by, program, :rolled, samples, weight,"
                " since + :by, until + :by, most_lost, bytes, summary, data FROM blocks"
                " WHERE tier = :tier AND slot_start = :start",
                {"by": (to - start) * NS, "rolled": rolled, "tier": tier, "start": start * NS},
            )


def make_month(database):
    """Returns the microseconds that storing a sample took."""
    cost = float(harness.run(MAKE_HISTORY, database, MIDNIGHT, MINUTES, "all", timeout=1200).stdout)
    with editing(database) as db:
        db.execute("UPDATE runs SET since = ?", [(MIDNIGHT - 30 * DAY) * NS])
        db.executemany("REPLACE INTO tiers VALUES (?, ?, 0)", [(tier, MIDNIGHT * NS) for tier in range(HOUR_TIER)])
        db.execute("REPLACE INTO tiers VALUES (?, ?, 0)", [HOUR_TIER, (MIDNIGHT - 2 * DAY) * NS])
    yesterday = MIDNIGHT - DAY
    copy_slot(database, HOUR_TIER, MIDNIGHT, range(yesterday, MIDNIGHT, HOUR), rolled=0)
    harness.run(MAKE_HISTORY, database, END, 0, timeout=1200)
    copy_slot(database, HOUR_TIER, MIDNIGHT, range(yesterday - DAY, yesterday, HOUR), rolled=1)
    copy_slot(database, DAY_TIER, yesterday, range(MIDNIGHT - 30 * DAY, yesterday, DAY), rolled=0)
    return cost


def report_size(database):
    """It starts with every day, the hours of two days, and over an hour in every tier. Then fprofd's cap is applied."""
    report.row("all of that, MB", database.stat().st_size / (1 << 20))
    upkeep = Script(until=0, start=END)
    upkeep.keep_up(0, age=31 * DAY, size=ALLOWANCE_MB << 20)
    upkeep.write(database)
    with contextlib.closing(sqlite3.connect(database)) as db:
        sizes = "SELECT name, sum(bytes) FROM blocks JOIN kinds ON kinds.id = kind GROUP BY kind"
        parts = [*db.execute(sizes), *db.execute("SELECT 'metrics', sum(length(data)) FROM metric_blocks")]
        oldest = dict(db.execute("SELECT tier, min(slot_start) FROM blocks GROUP BY tier"))
        (used,) = db.execute(USED_BYTES).fetchone()
    report.row("in use under the default cap, MB", used / (1 << 20), at_most=ROOM_MB)
    for name, size in parts:
        report.row(f"    {name}", size / (1 << 20))
    report.row("    days kept", (END - oldest[DAY_TIER] / NS) / DAY, at_least=30)
    report.row("    hours kept by the hour", (END - oldest[HOUR_TIER] / NS) / HOUR)


def report_metrics(database):
    for name, seconds in ("an hour", HOUR), ("a week", 7 * DAY):
        window = ["-i", database, "--since", f"@{END - 25 - seconds}"]
        for view in (["timeline", "--metric", "rss"], ["timeline", "--metric", "throttled"], ["ps"]):
            time, _ = queries.timed([harness.FPROFCTL, *view, *window, "--split", "unit"], runs=3)
            report.row(f"{view[-1]} over {name}, ms", time, at_most=250)


def report_why(database):
    for name, seconds, most in ("an hour", HOUR, 250), ("a week", 7 * DAY, 1000):
        command = [harness.FPROFCTL, "why", "-i", database, "--since", f"@{END - 25 - seconds}"]
        milliseconds, megabytes = queries.timed(command, runs=5)
        report.row(f"why over {name}, ms", milliseconds, at_most=most)
        report.row("    peak MB", megabytes, at_most=64)


def measure(folder, options):
    database = folder / "month.db"
    cost = make_month(database)
    report.heading("A month of a 64-CPU host: 3,200 CPU samples a second, with every default kind, deploys and labels")
    report.row("storing and rolling up, us a sample", cost, at_most=1)
    report_size(database)
    report_metrics(database)
    report_why(database)
    for name, (seconds, milliseconds) in WINDOWS.items():
        window = ["-i", database, "--since", f"@{END - 25 - seconds}"]
        for view in ["flat"], ["tree", "--pid", "100"], *(["flat", *options] for options in SLOW_PATHS):
            time, megabytes = queries.timed([harness.FPROFCTL, *view, *window, "--limit", "100"], runs=3)
            report.row(f"{' '.join(view[:2])} over {name}, ms", time, at_most=milliseconds)
            report.row("    peak MB", megabytes, at_most=64)
