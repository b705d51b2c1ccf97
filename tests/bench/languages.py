"""What each language costs to profile, and how many of its stacks are whole and named."""

import importlib

import cost
import harness
import loads
import otel
import report
import runtimes

LANGUAGES = "python", "java", "node", "ruby", "php", "perl", "dotnet"


def loads_of(language, folder):
    if language == "python":
        return {"python3, one process": loads.PYTHON, "flake8, over and over": cost.forever(runtimes.python_program())}
    if language == "java":
        return {"javac, over and over": cost.javac_forever(folder)}
    return importlib.import_module(f"real_{language}").loads(folder)


def measure_load(title, script, folder, options):
    run = cost.side_by_side(script, folder, options, 30 * options.scale)
    cost.report_cpu(title, run, 0.5)
    report.row("    whole stacks, %", 100 * runtimes.whole_share(run.database), at_least=99.5)
    report.row("    named frames of its language, %", 100 * runtimes.named_share(run.database), at_least=99.5)
    stacks = harness.folded(run.database, "--no-native")
    ours = sum(samples for stack, samples in stacks if set(stack) - {"[incomplete]", "[unknown]", "[jit]", "[gap]"})
    if options.otel:
        theirs = otel.named_samples(folder)
        report.row("    samples with a named frame", ours, theirs, ours / max(theirs, 1), at_least=1)


def measure(folder, options):
    report.heading(f"CPU at {cost.HZ} Hz on the first run ever, us a sample", "OTel")
    folder.chmod(0o755)
    for language in options.language or LANGUAGES:
        (folder / language).mkdir()
        for number, (title, script) in enumerate(loads_of(language, folder / language).items()):
            measure_load(title, script, folder / f"{language}-{number}", options)
