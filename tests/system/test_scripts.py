"""Every script answers --help, and refuses what it does not know, before it does anything else.

A script that got this wrong would install or sample, so each runs from a copy, with no privilege and no network.
"""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import ROOT, run

pytestmark = pytest.mark.unsanitized


def is_script(path):
    with path.open("rb") as file:
        return file.read(2) == b"#!"


def source_files():
    for folder, below, names in os.walk(ROOT):
        built = [name for name in below if folder == str(ROOT) and name.startswith("build")]
        below[:] = set(below) - {".git", "node_modules", "__pycache__", *built}
        yield from (Path(folder, name) for name in names if Path(folder, name).is_file())


SCRIPTS = sorted(str(path.relative_to(ROOT)) for path in source_files() if is_script(path))


@pytest.fixture(scope="module")
def call(root):
    with tempfile.TemporaryDirectory(prefix="fprof-scripts-") as copy:
        for path in source_files():
            target = copy / path.relative_to(ROOT)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, target)
        run("chmod", "-R", "go=u,go-w", copy)
        isolate = ["unshare", "--net", "--pid", "--kill-child"]
        nobody = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "--no-new-privs"]
        yield lambda script, *words: run(*isolate, *nobody, f"{copy}/{script}", *words, cwd=copy, check=False)


def test_the_scripts_are_found():
    assert {".ci/run", "packaging/quickstart", "tests/vm/run"} <= set(SCRIPTS)


@pytest.mark.parametrize("script", SCRIPTS)
def test_help(call, script):
    done = call(script, "--help")
    assert (done.returncode, done.stdout[:6].lower(), done.stderr) == (0, "usage:", "")


@pytest.mark.parametrize("words", ["--no-such-option", "no-such-word nor-this"])
@pytest.mark.parametrize("script", SCRIPTS)
def test_the_unknown_is_refused(call, script, words):
    done = call(script, *words.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert "usage:" in done.stderr.lower()
