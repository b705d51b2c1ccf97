"""Each export of 100,000 mixed samples, and of a million whose stacks are nearly all new."""

import harness
import history
import loads
import queries
import report

FORMATS = ["folded", "pprof", "speedscope", "chrome", "otlp", "db"]


def measure_each(title, database, out):
    report.heading(title)
    for form in FORMATS:
        command = [harness.FPROFCTL, "export", "-i", database, "--format", form, "-o", out]
        user, system, kilobytes = harness.run("time", "-f", "%U %S %M", *command).stderr.split()[-3:]
        report.row(f"{form}, CPU seconds", float(user) + float(system))
        report.row("    peak MB", int(kilobytes) / 1024)
        report.row("    file, MB", out.stat().st_size / (1 << 20))


def measure(folder, options):
    mixed = loads.profile(loads.MIXED, folder, 100_000 * options.scale / queries.HZ, queries.HZ)
    measure_each("Exports of 100,000 mixed samples", mixed, folder / "out")
    harness.run(history.MAKE_HISTORY, folder / "large.db", history.MIDNIGHT, 5, timeout=1200)
    measure_each("Exports of 5 minutes of a 64-CPU host: 960,000 samples", folder / "large.db", folder / "out")
