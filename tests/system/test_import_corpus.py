"""Other projects' sample profiles give the totals that their own tools do.

They are not in the repository. FPROF_CORPUS names a folder with `folded`, `perf-script`, `pprof` and `rprof` in it.
"""

import collections
import re

import pytest

import harness
from foreign import flat, needs_r, summary_by_r
from harness import CORPUS

GO = "/usr/lib/go/bin/go"
pytestmark = pytest.mark.skipif(not CORPUS.is_dir(), reason="no sample profiles; set FPROF_CORPUS to their folder")


def files(folder):
    paths = sorted(path for path in (CORPUS / folder).glob("*") if path.suffix != ".expected") or [CORPUS / folder]
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.name)


@files("folded")
def test_folded(path):
    expected = collections.defaultdict(float)
    for stack, count in re.findall(r"^(.+) ([\d.]+)$", path.read_text(), re.M):
        expected[stack] += float(count)
    lines = harness.fprofctl("export", "-i", path).stdout.splitlines()
    ours = {stack: float(count) for stack, _, count in (line.rpartition(" ") for line in lines)}
    assert ours == pytest.approx(expected)


@files("perf-script")
def test_perf_script(path):
    text = path.read_text()
    events = re.findall(r"^[^#\t].* ((?:cpu-clock|cycles|instructions)(?::\w+)?):", text, re.M)
    view = harness.view("flat", path)
    assert view["total"] == events.count(events[0])
    if not path.with_suffix(".expected").exists():
        return
    # Other tools tidy names in their own ways, so stacks are compared by command and depth.
    theirs, ours = collections.Counter(), collections.Counter()
    for frames, weight in harness.parse_folded(path.with_suffix(".expected").read_text()):
        theirs[frames[0], len(frames)] += weight
    # They also add up events that overlap, such as `cycles` and `cycles:u`.
    for event in {event for event in events if event.split(":")[0] == events[0].split(":")[0]}:
        for row in harness.view("stacks", path, "--split", "program", "--event", event)["rows"]:
            ours[row["frames"][0], len(row["frames"])] += row.get("ns", row["count"])
    assert not theirs - ours
    # FlameGraph drops a last sample that no blank line follows.
    is_open = path.name.startswith("flamegraph") and not text.endswith("\n\n")
    assert sum((ours - theirs).values()) == is_open * view.get("total_ns", view["total"]) / view["total"]


@files("pprof")
def test_pprof(path):
    top = harness.run(GO, "tool", "pprof", "-top", "-symbolize=none", "-nodefraction=0", "-unit=ns", path).stdout
    rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)ns +\S+% +(\S+)", top, re.M)
    ours = {row["name"]: (row["self_ns"], row["total_ns"]) for row in harness.view("flat", path)["rows"]}
    assert ours == {name: (int(own), int(total)) for own, total, name in rows}


@files("rprof")
@needs_r
def test_rprof(path):
    ours, theirs = flat(path), summary_by_r(path)
    assert sum(own for own, _ in ours.values()) == sum(own for own, _ in theirs.values())
    # R splits a name at its spaces, and takes what is left of one that was cut off for another function.
    whole = {name: values for name, values in ours.items() if " " not in name and name != "[incomplete]"}
    assert whole == {name: theirs[name] for name in whole}
