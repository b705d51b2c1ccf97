"""Go's compiler acts on a profile from fprofd's history. It says nothing if a profile matches no code, so these ask."""

import os
import shutil
from pathlib import Path

import pytest

import go_programs
import harness
from harness import run


@pytest.fixture
def go():
    return go_programs.first_with_pgo() or pytest.skip("PGO needs Go 1.21 or later; list one in FPROF_GOS")


@pytest.fixture
def history(go, cgroup, database, tmp_path):
    shutil.copy(harness.WORKLOADS / "guided/main.go", tmp_path)
    (tmp_path / "go.mod").write_text("module api\ngo 1.21\n")
    run(go, "build", "-ldflags=-s -w", cwd=tmp_path, timeout=900)
    with harness.Cgroup(cgroup.path, "api.service") as unit, harness.Daemon(cgroup, database, "-F", 999):
        unit.run(tmp_path / "api")
    return database


def assert_guided(compiler_output):
    assert {callee for _, callee in go_programs.guided_inlines(compiler_output)} >= {
        "main.stir",
        "main.shake[go.shape.uint64]",
    }
    assert "PGO devirtualizing interface call s.step to (*hot).step" in compiler_output


def test_the_compiler_finds_the_hot_calls(go, history, tmp_path):
    """Only the program's own package gets the profile, which saves building the runtime again."""
    profile = tmp_path / "profile"
    harness.fprofctl("export", "-i", history, "--format", "pprof", "-o", profile)
    assert_guided(run(go, "build", f"-gcflags=-pgoprofile={profile} -m -d=pgodebug=1", cwd=tmp_path).stderr)


@pytest.mark.long
def test_the_manuals_recipe(go, history, tmp_path):
    environment = os.environ | {"FPROF_DB": str(history), "GOFLAGS": "'-gcflags=-m -d=pgodebug=1'"}
    assert_guided(harness.run_recipe("-pgo", Path(go).parent, environment, cwd=tmp_path, timeout=900).stderr)
