"""Whether fprof's Python frames are those that the interpreter itself reports, sample by sample, in real programs.

Each interpreter that --python names runs every program whose packages it has. witness.c says how a sample is paired
with a report. The two agree if they have the same functions, files and lines in the same order.
"""

import collections
import os
import re

import harness
import report
import runtimes

PACKAGES = {
    "django": "django gunicorn",
    "flask": "flask gunicorn",
    **{name: name for name in "pandas numba torch gevent asyncio black mypy sympy jinja2".split()},
}
# faulthandler stops after 100 frames, of which every other may be one that it does not show.
SURE_FRAMES = 50
QUERY = """WITH used AS (SELECT stack, sum(count) AS samples FROM samples GROUP BY stack)
SELECT cast(used.stack AS text) AS id, samples, origin, function, file, line FROM used, frames(used.stack)
WHERE origin = 'interpreted' OR function GLOB 'witness_*' ORDER BY used.stack, level"""
Report = collections.namedtuple("Report", "frames is_cut")


def read_reports(folder):
    """Each report's frames by its number, innermost first, and whether faulthandler may have stopped early."""
    reports = {}
    for text in (part for file in folder.glob("reports.*") for part in file.read_text().split("\nReport ")[1:]):
        found = re.findall(r'File "(.*)", line (\S+) in (.*)', text) if "<crashed>" not in text else []
        # Since 3.13, a frame that fprof hides stands between a class's caller and its real __init__.
        frames = [
            (name.rpartition(".")[2], file, int(line) if line.isdigit() else 0)
            for file, line, name in found
            if file != "__init__"
        ]
        reports[int(text.split()[0])] = Report(frames, len(found) >= SURE_FRAMES or "<invalid frame>" in text)
    return reports


def read_samples(database):
    """Yields a report's number, the Python frames innermost first, and how many samples have both."""
    stacks = collections.defaultdict(list)
    for row in harness.view("sql", database, QUERY)["rows"]:
        stacks[row["id"]].append(row)
    for rows in stacks.values():
        names = [row["function"] for row in rows]
        if "witness_report" in names:
            bits = "".join(name[-1] for name in names if name in ("witness_0", "witness_1"))
            own = [row for row in rows[::-1] if row["origin"] == "interpreted"]
            frames = [(row["function"].rpartition(".")[2], row["file"], row["line"]) for row in own]
            yield int(bits[::-1], 2), frames, rows[0]["samples"]


def agree(ours, reported):
    return reported.frames == (ours[: len(reported.frames)] if reported.is_cut else ours)


def compare(python, program, folder, report_count):
    """The samples that were taken while Python code ran, and those of them that agree."""
    folder.mkdir()
    witness = harness.workload("runtimes/witness.c", "-shared", "-fPIC")
    command = [python, runtimes.FOLDER / "real.py", program, report_count, witness]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    database = harness.record(folder / "fprof.db", *command, cwd=folder, env=environment, timeout=600)
    reports = read_reports(folder)
    pairs = [(ours, reports[number], n) for number, ours, n in read_samples(database) if reports[number].frames]
    return sum(n for _, _, n in pairs), sum(n for ours, reported, n in pairs if agree(ours, reported))


def has_packages(python, packages):
    check = "import importlib.util, sys; sys.exit(not all(map(importlib.util.find_spec, sys.argv[1:])))"
    return not harness.run(python, "-c", check, *packages.split(), check=False).returncode


def measure(folder, options):
    for number, python in enumerate(options.python or ["/usr/bin/python3"]):
        report.heading(f"{harness.run(python, '-V').stdout.strip()}: samples with the interpreter's own frames, %")
        for program, packages in PACKAGES.items():
            if not has_packages(python, packages):
                print(f"{program}: skipped, as it needs {packages}")
                continue
            samples, agreeing = compare(python, program, folder / f"{number}-{program}", round(1000 * options.scale))
            report.row(f"{program}, {agreeing} of {samples}", 100 * agreeing / samples, at_least=99.5)
