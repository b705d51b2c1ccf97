"""What Python and Java cost to profile, and how many of their stacks are whole and named."""

import shlex

import cost
import loads
import report
import runtimes


def forever(command):
    return f"while :; do {shlex.join(map(str, command))}; done"


def measure(folder, options):
    classes = folder / "sources"
    classes.mkdir()
    for name, script in (
        ("python3, one process", loads.PYTHON),
        ("flake8, over and over", forever(runtimes.python_program())),
        ("javac, over and over", forever(runtimes.javac_program(runtimes.JDKS[0], classes, 150))),
    ):
        place = folder / name.partition(",")[0]
        place.mkdir()
        run = cost.side_by_side(script, place, options, 10 * options.scale)
        report.heading(f"{name}, at {cost.HZ} Hz", "OTel" if options.otel else "")
        cost.report_costs(*run.costs, memory_target=None)
        report.row("whole stacks, %", 100 * runtimes.whole_share(run.database), at_least=99)
        report.row("named frames of its language, %", 100 * runtimes.named_share(run.database), at_least=99)
