"""The source keeps to glibc 2.34 and Linux 5.14's headers, and CMake refuses what is older than fprof needs."""

import json
import os
import re
import shlex
from pathlib import Path

import pytest

from harness import BIN, ROOT, run

pytestmark = pytest.mark.unsanitized

OLDEST_GLIBC = (2, 34)
# The headers that glibc has gained since.
NEWER_HEADERS = r"sys/pidfd\.h|sys/rseq\.h|stdbit\.h"
SOURCES = [
    path for top in ("bpf", "cli", "common", "daemon", "packaging", "schema") for path in (ROOT / top).rglob("*.[ch]")
]


def glibc_symbols(file):
    """Pairs of a name and a version, for what the file defines or needs."""
    found = re.findall(r"(?m)GLIBC_(2[\d.]+)\)? +(\S+)$", run("objdump", "-T", file).stdout)
    return [(name, tuple(map(int, version.split(".")))) for version, name in found]


def too_new(program):
    """A newer glibc gives old functions new versions and C23 names, so what counts is when each first appeared."""
    libraries = re.findall(r"lib(?:c|m|resolv)\.so\S+ => (\S+)", run("ldd", program).stdout)
    old = {name for library in libraries for name, since in glibc_symbols(library) if since <= OLDEST_GLIBC}
    needed = {name.removeprefix("__isoc23_") for name, since in glibc_symbols(program) if since > OLDEST_GLIBC}
    return needed - old


def test_the_programs_call_nothing_newer_than_the_oldest_glibc():
    assert {(program.name, name) for program in BIN.iterdir() for name in too_new(program)} == set()


def test_a_newer_function_is_noticed(tmp_path):
    source = '#include <stdlib.h>\nint main(void) { return arc4random() + strtol(getenv("A"), 0, 0); }'
    run("gcc", "-D_GNU_SOURCE", "-xc", "-", "-o", tmp_path / "program", input=source)
    assert too_new(tmp_path / "program") == {"arc4random"}


def test_no_header_is_newer_than_the_oldest_glibc():
    assert SOURCES and not [path for path in SOURCES if re.search(f"#include <({NEWER_HEADERS})>", path.read_text())]


@pytest.mark.long
def test_the_source_compiles_against_the_oldest_headers():
    if "FPROF_SYSROOT" not in os.environ:
        pytest.skip("FPROF_SYSROOT does not name a root with the headers of glibc 2.34 and Linux 5.14")
    headers = Path(os.environ["FPROF_SYSROOT"], "usr/include")
    assert (headers / "features.h").exists()
    for unit in json.loads((BIN.parent / "compile_commands.json").read_text()):
        if Path(unit["file"]) in SOURCES:
            run(*shlex.split(unit["command"]), "-isystem", headers, "-fsyntax-only", cwd=unit["directory"])


def stated_minimums():
    return dict(
        re.findall(r"(?m)^ *require_\w+\(([\w-]+) ([\d.]+)", (ROOT / "packaging/requirements.cmake").read_text())
    )


def test_cmake_names_everything_that_is_too_old(tmp_path):
    (tmp_path / "sqlite3.pc").write_text("Name: SQLite\nDescription: old\nVersion: 3.34.1\n")
    (tmp_path / "features.h").write_text(
        "#include_next <features.h>\n#undef __GLIBC_MINOR__\n#define __GLIBC_MINOR__ 31\n"
    )
    (tmp_path / "clang").write_text("#!/bin/sh\necho Debian clang version 13.0.1\n")
    (tmp_path / "clang").chmod(0o755)
    options = [f"-DBPF_CLANG={tmp_path}/clang", f"-DCMAKE_C_FLAGS=-isystem {tmp_path}"]
    environment = os.environ | {"PKG_CONFIG_PATH": str(tmp_path)}
    done = run("cmake", "-G", "Ninja", "-S", ROOT, "-B", tmp_path / "build", *options, env=environment, check=False)
    assert done.returncode == 1
    assert re.findall("fprof needs .*", done.stderr) == [
        "fprof needs clang 14 or later, and found 13.0.1",
        "fprof needs glibc 2.34 or later; <features.h> is older or missing",
        "fprof needs sqlite3 3.36 or later, and found 3.34.1",
    ]


def test_the_manual_has_the_minimums_of_cmake():
    manual = (ROOT / "docs/installing.md").read_text()
    assert stated_minimums()
    assert [name for name, oldest in stated_minimums().items() if f"{name} {oldest}" not in manual] == []
