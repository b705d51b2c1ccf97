"""What the tests of other profilers' files share."""

import re
import shutil

import pytest

import harness

needs_r = pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R: apt install r-base-core")


def save(folder, content, name="profile"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def flat(path, *options):
    """Self and total by name."""
    return {row["name"]: (row["self"], row["total"]) for row in harness.view("flat", path, *options)["rows"]}


def stacks(path, *options):
    return {";".join(frames): count for frames, count in harness.folded(path, *options)}


def notices(path, *options):
    return harness.fprofctl("flat", "-i", path, *options).stderr


def refusal(verb, path, *options):
    """The one line with which the command fails."""
    done = harness.fprofctl(verb, "-i", path, *options, check=False)
    assert done.returncode == 1 and not done.stdout and done.stderr.count("\n") == 1, done
    return done.stderr


def summary_by_r(path, lines="hide"):
    """Self and total in samples, by summaryRprof."""
    program = f"""s <- summaryRprof("{path}", lines = "{lines}")
        n <- round(s$by.total[c("self.time", "total.time")] / s$sample.interval)
        write.table(n, quote = FALSE, col.names = FALSE, sep = "\\t")"""
    rows = (line.split("\t") for line in harness.run("Rscript", "-e", program).stdout.splitlines())
    return {re.sub(r'^"(.*)"$', r"\1", name): (int(own), int(total)) for name, own, total in rows}
