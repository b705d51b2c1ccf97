"""What Python and Java cost to profile, and how many of their stacks are whole and named."""

import cost
import loads
import report
import runtimes


def measure(folder, options):
    report.heading(f"CPU at {cost.HZ} Hz, us a sample", "OTel")
    for name, script in (
        ("python3, one process", loads.PYTHON),
        ("flake8, over and over", cost.forever(runtimes.python_program())),
        ("javac, over and over", cost.javac_forever(folder)),
    ):
        run = cost.side_by_side(script, folder / name.partition(",")[0], options, 10 * options.scale)
        cost.report_cpu(name, run, 0.5)
        report.row("    whole stacks, %", 100 * runtimes.whole_share(run.database), at_least=99)
        report.row("    named frames of its language, %", 100 * runtimes.named_share(run.database), at_least=99)
