"""This build beside the last release, in one run: cost, bytes and queries; and the migration of a full database."""

import contextlib
import json
import os
import sqlite3
import statistics
import subprocess
import time

import harness
import history
import loads
import report
import usage

# Each figure is noisy by a few percent.
NO_WORSE = 1.05
MB = 1 << 20
QUERIES = ["flat --limit 100", "flat --by line --limit 100", "tree --min-percent 1", "ps", "ps --split unit", "status"]


def ask(build, *arguments):
    return json.loads(harness.run(build / "bin/fprofctl", *arguments, "--format", "json").stdout)


def compare(label, ours, released):
    report.row(label, ours, released, ours / released, at_most=NO_WORSE)


def sample_at_once(builds, script, folder, hz, seconds):
    """Returns each build's database, and its microseconds a sample from the start of the load."""
    folder.mkdir()
    loads.prepare(folder)
    databases = [folder / f"{number}.db" for number in range(len(builds))]
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        enter(usage.bpf_statistics())
        load, homes = enter(harness.Cgroup()), [enter(harness.Cgroup()) for _ in builds]
        for build, database, home in zip(builds, databases, homes):
            enter(harness.Daemon(load, database, "-F", hz, home=home, program=build / "bin/fprofd"))
        before = [sum(usage.totals(home)) for home in homes]
        loads.start(script, load, folder)
        time.sleep(seconds)
        load.kill()
        for build, database in zip(builds, databases):
            ask(build, "status", "-i", database)
        costs = [(sum(usage.totals(home)) - start) / (load.cpu_seconds() * hz) for home, start in zip(homes, before)]
    return databases, costs


def cpu_milliseconds(command):
    process = harness.start(*command, stdout=subprocess.DEVNULL)
    *_, used = os.wait4(process.pid, 0)
    process.returncode = 0
    return (used.ru_utime + used.ru_stime) * 1e3


def compare_queries(builds, databases, pid):
    for query in [*QUERIES, f"tree --pid {pid} --min-percent 1"]:
        commands = [[build / "bin/fprofctl", *query.split(), "-i", path] for build, path in zip(builds, databases)]
        rounds = [[cpu_milliseconds(command) for command in commands] for _ in range(15)]
        compare(f"{query}, CPU ms", *map(statistics.median, zip(*rounds)))


def compare_sampling(builds, folder, options):
    for name, script, hz in (
        ("sqlite3", loads.SINGLE["sqlite3"], 99),
        ("mixed", loads.MIXED, 99),
        ("fast", loads.MIXED, 999),
    ):
        databases, costs = sample_at_once(builds, script, folder / name, hz, 40 * options.scale)
        report.heading(f"{name} load at {hz} Hz", "release")
        compare("us a sample, BPF included", *costs)
        statuses = [ask(build, "status", "-i", path) for build, path in zip(builds, databases)]
        for key, label in ("fine_bytes", "fine blocks"), ("disk_bytes", "the whole file"):
            compare(f"{label}, bytes a sample", *(status[key] / status["samples"] for status in statuses))
    compare_queries(builds, databases, ask(builds[0], "ps", "-i", databases[0])["rows"][0]["pid"])


def compare_history(builds, folder):
    databases = [folder / f"history{number}.db" for number in range(len(builds))]
    makers = [
        harness.start(build / "tests/unit/make_history", path, history.MIDNIGHT, 12, stdout=subprocess.PIPE)
        for build, path in zip(builds, databases)
    ]
    report.heading("12 minutes of a 64-CPU host", "release")
    compare("storing and rolling up, us a sample", *(float(maker.communicate()[0]) for maker in makers))
    compare("database, MB", *(path.stat().st_size / MB for path in databases))
    compare_queries(builds, databases, 100)
    return databases[1]


def fill_up(database):
    """Adds earlier copies of the blocks, which are rolled already, until the file is 2 GB."""
    with contextlib.closing(sqlite3.connect(database)) as db:
        (last,) = db.execute("SELECT max(id) FROM blocks").fetchone()
        shift = 0
        while database.stat().st_size < 2000 * MB:
            shift -= history.HOUR * history.NS
            with db:
                db.execute(
                    "INSERT INTO blocks SELECT NULL, kind, tier, slot_start + ?1, program, 1, samples, weight,"
                    " since + ?1, until + ?1, most_lost, bytes, summary, data FROM blocks WHERE id <= ?2",
                    [shift, last],
                )


def measure_migration(builds, database):
    fill_up(database)
    question = "flat", "-i", database, "--fine", "--limit", 20, "--until", f"@{history.MIDNIGHT + history.HOUR}"
    question += "--since", f"@{history.MIDNIGHT - history.HOUR}"
    answer, size, most = ask(builds[1], *question)["rows"], database.stat().st_size, 0
    began = time.monotonic()
    with harness.Cgroup() as load, harness.Daemon(load, database, "--max-size", "3G", "--retain", "36500d"):
        ready = time.monotonic()
        load.start(harness.workload("duty.c"), 5, 3600)
        with contextlib.closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as db:
            while db.execute("SELECT 1 FROM sqlite_schema WHERE name = 'migration'").fetchall():
                most = max(most, sum(path.stat().st_size for path in database.parent.glob(f"{database.name}*")))
                time.sleep(0.1)
        done = time.monotonic()
    assert ask(builds[0], *question)["rows"] == answer
    report.heading(f"Migrating {size // MB} MB while sampling")
    report.row("from start to sampling, s", ready - began, at_most=1)
    report.row("to the end of the migration, s", done - began)
    report.row("most disk, as a ratio to the old file", most / size, at_most=1.05)


def measure(folder, options):
    if not options.release:
        print("The topic release needs --release.")
        return
    builds = [harness.BIN.parent, options.release]
    compare_sampling(builds, folder, options)
    measure_migration(builds, compare_history(builds, folder))
