"""`annotate` shows no source that has changed since real programs were built from it, or read it."""

import os
import shutil
import time

import pytest

from harness import fprofctl, record, run
from test_cli_annotate import shows_text

pytestmark = pytest.mark.usefixtures("root")

SPIN = "int main(void)\n{\n    for (volatile int i = 0; i < 30000000; i++) {\n    }\n}\n"


def build_and_record(folder, compiler, edit_between=None):
    folder.mkdir()
    (source := folder / "app.c").write_text(SPIN)
    run(*compiler, "-gdwarf-5", source, "-o", folder / "app")
    built = (folder / "app").stat().st_mtime_ns
    if edit_between:
        source.write_text(edit_between)
        os.utime(source, ns=(built + 1, built + 1))
    record(database := folder / "app.db", folder / "app")
    return source, database


@pytest.mark.parametrize("compiler", [["clang"], ["clang", "-fno-integrated-as"]], ids=["clang", "gas"])
def test_a_checksum_tells_an_edit_from_a_touch(tmp_path, compiler):
    source, database = build_and_record(tmp_path / "src", compiler)
    fprofctl("export", "-i", database, "--format", "db", "-o", copy := tmp_path / "copy.db")
    source.touch()
    assert shows_text(database, "main") and shows_text(copy, "main")
    source.write_text(SPIN.replace("3", "4"))
    os.utime(source, (0, 0))
    assert not shows_text(database, "main") and not shows_text(copy, "main")
    assert "by its checksum" in fprofctl("annotate", "main", "-i", database).stderr


def test_without_one_an_edit_between_build_and_run_is_noticed(tmp_path):
    source, database = build_and_record(tmp_path / "src", ["gcc"], edit_between="// moved\n" + SPIN)
    assert not shows_text(database, "main") and not shows_text(database, "main", "--source-dir", source.parent)
    assert "after the build" in fprofctl("annotate", "main", "-i", database).stderr
    os.utime(source, ns=(0, source.stat().st_mtime_ns - 1))
    assert shows_text(database, "main")


def test_a_fresh_copy_is_shown_with_a_doubt(tmp_path):
    source, database = build_and_record(tmp_path / "src", ["gcc"])
    if run("stat", "-c", "%W", tmp_path).stdout.strip() == "0":
        pytest.skip("this filesystem keeps no times of birth")
    (clone := tmp_path / "clone").mkdir()
    shutil.copy(source, clone)
    shown = fprofctl("annotate", "main", "-i", database, "--source-dir", clone).stdout
    assert "volatile" in shown and "which is newer than the code that ran" in shown


def test_a_script_that_was_edited_under_its_process_is_left_out(tmp_path):
    """The edit comes before the function's first sample, so only the start of the process gives it away."""
    (script := tmp_path / "job.py").write_text(
        "import os, time\n"
        "def spin():\n"
        "    while time.process_time() < 0.3: pass\n"
        "os.utime(__file__, ns=(0, time.time_ns()))\n"
        "spin()\n"
    )
    before = time.time_ns()
    record(database := tmp_path / "job.db", "python3", script)
    assert not shows_text(database, "spin")
    os.utime(script, ns=(0, before))
    assert shows_text(database, "spin")
