"""fprofctl lookup."""

import json
import re
from pathlib import Path

import pytest

from endless import burn, install, named, split_off_debug
from harness import fprofctl, run
from naming import CHAIN, build, mark, sections


def lookup(*arguments, **options):
    return json.loads(fprofctl("lookup", "--format", "json", *arguments, **options).stdout)["rows"]


def places(rows):
    return [(row["name"], row["file"], row["line"]) for row in rows]


def address_of(program, offset):
    text = sections(program)[".text"]
    return offset - text.offset + text.address


@pytest.fixture(scope="module", params=["-pie", "-no-pie"])
def program(request, tmp_path_factory):
    return build(tmp_path_factory.mktemp("lookup") / "chain", request.param)


def test_offsets_give_frames_innermost_first(program):
    offset = mark(program, 1)
    rows = lookup(program, f"{offset:#x}", f"chain+{offset:#x}", f"{offset:X}")
    assert places(rows) == CHAIN * 3
    assert [(row["index"], row["inlined"]) for row in rows[:4]] == [(0, 1), (0, 1), (0, 0), (1, 1)]
    assert {(row["address"], row["module"]) for row in rows} == {(f"{offset:#x}", "chain")}


def test_addresses(program):
    address = f"{address_of(program, mark(program, 1)):x}"
    assert places(lookup(program, "--addresses", address)) == CHAIN


def test_table(program):
    heading, *lines = fprofctl("lookup", program, f"{mark(program, 1):x}").stdout.splitlines()
    assert heading.split() == ["ADDRESS", "MODULE", "FRAME"]
    for line, (name, file, number), note in zip(lines, CHAIN, (" [inlined]", " [inlined]", ""), strict=True):
        assert line.endswith(f"{name} at {file}:{number}{note}")


def test_table_is_as_wide_as_its_widest_address(program):
    lines = fprofctl("lookup", program, "1", "7f0000000000").stdout.splitlines()
    assert {line.index("chain") for line in lines[1:]} == {lines[0].index("MODULE")}


def test_standard_input_keeps_its_order_and_shows_what_is_no_code(program):
    rows = lookup(program, input=f"\ufeffffffff\r\n\n{mark(program, 1):x} ffffffffffffffff\n")
    assert [row["name"] for row in rows] == ["chain+0xffffff", "innermost", "middle", "outer", "[unknown]"]


def test_debug_file_alone_or_in_a_folder(program, tmp_path):
    offset, stripped = mark(program, 1), install(program, tmp_path / "chain")
    debug = split_off_debug(stripped, tmp_path / "folder/any/depth/some.name")
    assert re.fullmatch(r"chain\+0x\w+", *(row["name"] for row in lookup(stripped, f"{offset:x}")))
    assert places(lookup(stripped, "--debug-dir", tmp_path / "folder", f"{offset:x}")) == CHAIN
    assert places(lookup(debug, f"{address_of(program, offset):x}")) == CHAIN


def test_process_whose_binary_is_deleted(cgroup, tmp_path):
    path = install(named("alpha"), tmp_path / "app")
    offset = int(re.search(r"(\w+) t alpha", run("nm", path).stdout)[1], 16)
    pid = burn(cgroup.start(path), 0.01).pid
    path.unlink()
    maps = Path(f"/proc/{pid}/maps").read_text()
    base, stack = (int(re.search(rf"^(\w+)-.*{name}", maps, re.MULTILINE)[1], 16) for name in ("/app", r"\[stack"))
    rows = lookup("--pid", pid, f"{stack:x}", f"{base + offset:x}")
    assert [(row["module"], row["name"]) for row in rows if not row["inlined"]] == [("", "[unknown]"), ("app", "alpha")]


@pytest.mark.parametrize(
    "arguments, text, status, cause",
    [
        ([], "", 2, "needs a binary or a process"),
        (["/bin/sh", "main"], "", 2, "'main' is not an address"),
        (["/bin/sh", "1" * 17], "", 2, "is not an address"),
        (["/bin/sh"], "10 0x\n", 1, "'0x' is not an address"),
        (["/bin/sh"], "", 1, "no addresses"),
        (["/no/such/file", "10"], "", 1, "cannot open /no/such/file"),
        (["/etc/passwd", "10"], "", 1, "/etc/passwd: not an ELF file"),
        (["/etc", "10"], "", 1, "/etc"),
        (["--pid", "4194304", "10"], "", 1, "no process has PID 4194304"),
        (["/bin/sh", "--debug-dir", "/no/such/folder", "10"], "", 1, "/no/such/folder"),
    ],
)
def test_errors(arguments, text, status, cause):
    done = fprofctl("lookup", *arguments, input=text, check=False)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (status, "")
    assert line.startswith("fprofctl: ") and cause in line
