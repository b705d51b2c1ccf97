"""The first flame graph and its zooms in headless Chromium, beside `go tool pprof -http` on the same samples."""

import json
import random
import statistics

import harness
import importing
import report
from scripted import Script

STACKS, SAMPLES, SECONDS = 300_000, 1_000_000, 600


def write_database(path, scale):
    distinct = {}
    for stack in importing.stacks(10 * STACKS):
        distinct[tuple(stack[::-1])] = None
        if len(distinct) >= STACKS * scale:
            break
    frames = [
        f"{importing.name(site // importing.SITES)}#{site % 900 + 1}"
        for site in range(importing.FUNCTIONS * importing.SITES)
    ]
    stacks, chance = [[frames[site] for site in stack] for stack in distinct], random.Random(1)
    stacks += chance.choices(stacks, k=int(SAMPLES * scale) - len(stacks))
    chance.shuffle(stacks)
    script = Script(until=SECONDS)
    threads = [script.thread(100, "service", tid=100 + number) for number in range(16)]
    for number, stack in enumerate(stacks):
        script.samples(threads[number % 16], stack, at=number * SECONDS / len(stacks))
    script.keep_up(SECONDS)
    return script.write(path)


def timed(profile, *options):
    return json.loads(
        harness.run(
            "node", harness.ROOT / "tests/browser/timing.js", harness.BIN, profile, *options, timeout=600
        ).stdout
    )


def measure(folder, options):
    database, pprof = write_database(folder / "large.db", options.scale), folder / "large.pb.gz"
    harness.fprofctl("export", "-i", database, "--format", "pprof", "--split", "none", "-o", pprof)
    harness.run(options.go, "tool", "pprof", "-h", check=False)  # newer ones build it at first use
    peer = timed(pprof, "--go", options.go)["first"]
    report.heading(f"{SAMPLES * options.scale:,.0f} samples of {STACKS * options.scale:,.0f} stacks, ms", "go pprof")
    for name, words in (("database", [database]), ("database, --fine", [database, "--fine"]), ("pprof file", [pprof])):
        runs = [timed(*words) for _ in range(3)]
        first = statistics.median(run["first"] for run in runs)
        report.row(f"first picture: {name}", first, at_most=500)
        report.row("    beside the peer", first, peer, peer / first, at_least=5)
        report.row("    the slowest zoom", statistics.median(max(run["zooms"]) for run in runs), at_most=50)
        report.row("    and until its finer boxes are in", statistics.median(max(run["refined"]) for run in runs))
