"""Every view and filter over 100,000 mixed samples beside a plain `perf report`, and how their time grows."""

import harness
import loads
import queries
import report
from scripted import repeat_shifted

# --limit sets the output aside.
VIEWS = [
    *(f"flat --by {by}" for by in "function line instance definition namespace file dir module".split()),
    *(f"flat --{option} malloc" for option in "focus ignore from to hide around".split()),
    *("flat --show ^llvm::", "flat --in module:^python", "flat --in file:\\.c$", "flat --around #3"),
    *("flat --no-inline", "flat --no-kernel", "flat --max-depth 20", "flat --split process"),
    *("tree", "tree --by line", "tree --invert", "tree --collapse", "stacks", "ps", "ps --focus malloc"),
    *("diff --base-since @0 --base-until {middle} --since {middle}", "diff --tree --base-since @0 --since {middle}"),
    *("spans", "timeline", "annotate _PyEval_EvalFrameDefault"),
]


def milliseconds(view, database, middle, runs):
    words = view.format(middle=f"@{middle}").split()
    limit = [] if words[0] == "annotate" else ["--limit", "20"]
    return queries.timed([harness.FPROFCTL, *words, "-i", database, *limit], runs)[0]


def tenfold(database, larger):
    """The same blocks ten times over, one stretch after the other."""
    larger.write_bytes(database.read_bytes())
    repeat_shifted(larger, *range(600, 6000, 600))


def middle_of(database):
    status = harness.view("status", database)
    return (status["since"] + status["until"]) / 2


def measure(folder, options):
    cpu_seconds = 100_000 * options.scale / queries.HZ
    database, larger = loads.profile(loads.MIXED, folder, cpu_seconds, queries.HZ), folder / "larger.db"
    tenfold(database, larger)
    data = queries.record_with_perf(folder, "fp", cpu_seconds)
    perf = queries.timed(["perf", "report", "-i", data, "--stdio", "--no-inline"], runs=3)[0]
    ours = {view: milliseconds(view, database, middle_of(database), runs=5) for view in VIEWS}
    report.heading("Views over 100,000 mixed samples, ms, beside a plain perf report on frame-pointer samples", "perf")
    for view, time in ours.items():
        report.row(view.partition(" --base")[0], time, perf, perf / time, at_least=10)
    report.heading("The same views over ten times the samples, ms", "1x")
    for view, time in ours.items():
        longer = milliseconds(view, larger, middle_of(larger), runs=1)
        report.row(view.partition(" --base")[0], longer, time, longer / time, at_most=12)
