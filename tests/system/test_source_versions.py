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
    (clone / "app.c").write_text("// moved\n" + SPIN)
    assert not shows_text(database, "main", "--source-dir", clone)
    # A new checkout may also take the place of the old one.
    source.parent.rename(tmp_path / "old")
    source.parent.mkdir()
    source.write_text(SPIN)
    assert shows_text(tmp_path / "old" / database.name, "main")


SCRIPT = """import time
@(lambda function:
    function)
def spin():
    start = time.process_time()
    while time.process_time() < start + 0.1: pass
spin()
"""


def test_a_script_is_judged_by_its_times_and_by_where_its_functions_start(tmp_path):
    """It is written after its process starts and before its first sample, as is a module that is imported late."""
    (script := tmp_path / "job.py").write_text(SCRIPT)
    (main := tmp_path / "main.py").write_text(
        "import os, time\nos.utime('job.py', ns=(0, time.time_ns()))\ntime.sleep(0.05)\nimport job\n"
    )
    record(database := tmp_path / "job.db", "python3", main, cwd=tmp_path)
    shown = fprofctl("annotate", "spin", "-i", database).stdout
    assert "process_time" in shown and "which is newer than the code that ran" in shown
    os.utime(script, ns=(0, time.time_ns()))
    assert not shows_text(database, "spin")
    os.utime(script, (0, 0))
    assert shows_text(database, "spin")
    # An older version, as a host may have at the path of a container's file.
    script.write_text("# moved\n" + SCRIPT)
    os.utime(script, (0, 0))
    assert not shows_text(database, "spin")
    assert "start on other lines" in fprofctl("annotate", "spin", "-i", database).stderr
