"""How often `diff --fail-over 5%` fails on sqlite3 when nothing has changed, and when it takes a tenth more CPU time.

Each trial makes three recordings side by side on one CPU, as the manual advises: a base, a rerun and a regression.
"""

import os
import statistics
import subprocess

import harness
import report

RUNS, HZ, ROWS, GROWTH = 20, 4999, 36_000, 0.1


def sqlite(rows):
    numbers = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})"
    return "sqlite3", ":memory:", f"{numbers} SELECT count(DISTINCT printf('%x', i * 7919 % 5003)) FROM n"


def on_one_cpu(*command):
    return harness.start("taskset", "-c", min(os.sched_getaffinity(0)), *command, stdout=subprocess.DEVNULL)


def cpu_seconds(process):
    *_, used = os.wait4(process.pid, 0)
    process.returncode = 0
    return used.ru_utime + used.ru_stime


def true_growth(rows):
    """By the kernel's account, with no profiler. The two run side by side, so that the machine's speed drops out."""
    ratios = []
    for _ in range(200):
        base, slower = on_one_cpu(*sqlite(ROWS)), on_one_cpu(*sqlite(rows))
        ratios.append(cpu_seconds(slower) / cpu_seconds(base))
    return statistics.median(ratios) - 1


def record_side_by_side(commands):
    """The keys are the files."""
    record = [harness.FPROFCTL, "record", "-F", HZ, "--repeat", RUNS]
    started = [on_one_cpu(*record, "-o", path, "--", *command) for path, command in commands.items()]
    assert not any([process.wait() for process in started])


def fails(new, old):
    status = harness.fprofctl("diff", "-i", new, "--base", old, "--fail-over", "5%", check=False).returncode
    assert status in (0, 3)
    return status == 3


def cost(path):
    return harness.view("ps", path)["total_ns"]


def measure(folder, options):
    trials = max(round(100 * options.scale), 2)
    # Starting up costs the same with any number of rows, so a tenth more rows would be too few.
    more_rows = ROWS + round(ROWS * GROWTH * 0.2 / true_growth(round(1.2 * ROWS)))
    false_alarms, found, growths, false_alarms_apart, found_apart = [], [], [], [], []
    for trial in range(trials):
        base, rerun, slower = (folder / f"{name}-{trial}.db" for name in ("base", "rerun", "slower"))
        record_side_by_side({base: sqlite(ROWS), rerun: sqlite(ROWS), slower: sqlite(more_rows)})
        false_alarms.append(fails(rerun, base))
        found.append(fails(slower, base))
        growths.append(cost(slower) / cost(base) - 1)
        if trial:
            earlier = folder / f"base-{trial - 1}.db"
            false_alarms_apart.append(fails(rerun, earlier))
            found_apart.append(fails(slower, earlier))
    report.heading(f"diff --fail-over 5%, in {trials} trials of {RUNS} runs a side")
    report.row("unchanged, % that fail", 100 * statistics.mean(false_alarms), at_most=1)
    report.row("a tenth slower, % that fail", 100 * statistics.mean(found), at_least=95)
    report.row("    its growth with no profiler, %", 100 * true_growth(more_rows))
    report.row("    its growth as recorded, median %", 100 * statistics.median(growths))
    report.heading("The same against the base of the trial before, which did not share the machine's spells")
    report.row("unchanged, % that fail", 100 * statistics.mean(false_alarms_apart))
    report.row("a tenth slower, % that fail", 100 * statistics.mean(found_apart))
