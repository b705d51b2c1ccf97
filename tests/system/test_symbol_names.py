"""Names from symbol tables, FDEs and PLT stubs."""

import ctypes
import re
from pathlib import Path

import pytest

from harness import run
from naming import SOURCES, build, chains, frames_at, mark, names_at, sections

LIBC = Path("/lib/x86_64-linux-gnu/libc.so.6")


def code_symbols(program, *options):
    """Names and addresses."""
    return {name: int(at, 16) for at, name in re.findall(r"(\w+) [TtW] (\S+)", run("nm", *options, program).stdout)}


@pytest.fixture
def neighbours(tmp_path):
    return build(tmp_path / "libnear.so", "-g0", "-shared", "-nostdlib", sources=["neighbours.S"])


def test_a_symbol_names_only_its_own_code(neighbours):
    assert [names_at(neighbours, number)[0] for number in range(1, 8)] == [
        "exported",
        "hidden",
        "sizeless",
        f"libnear.so+{mark(neighbours, 4) - 2:#x}",
        f"libnear.so+{mark(neighbours, 5):#x}",
        "bare",
        "exported",
    ]


def test_stripped_code_is_named_after_its_fde_or_its_offset(neighbours):
    run("strip", neighbours)
    frames = [frames_at(neighbours, number)[0] for number in (1, 2, 3, 6)]
    assert [(frame.name, frame.is_unnamed) for frame in frames] == [
        ("exported", False),
        (f"libnear.so+{mark(neighbours, 2) - 2:#x}", True),
        ("sizeless", False),
        (f"libnear.so+{mark(neighbours, 6):#x}", True),
    ]


def test_an_offset_outside_the_code_is_unnamed(neighbours):
    assert chains(neighbours, [1 << 40])[0][0].name == "libnear.so+0x10000000000"


def test_parts_and_copies_count_for_their_function(tmp_path):
    program = build(tmp_path / "chain", "-g0")
    assert {"has_parts.constprop.0", "has_parts.constprop.0.cold"} <= code_symbols(program).keys()
    assert names_at(program, 3) == names_at(program, 4) == ["has_parts"]


def test_mini_debug_info_names_a_stripped_program(tmp_path):
    program = build(tmp_path / "chain")
    run("objcopy", "--only-keep-debug", program, tmp_path / "mini")
    run("objcopy", "--strip-debug", tmp_path / "mini")
    run("xz", tmp_path / "mini")
    run("strip", program)
    assert frames_at(program, 1)[0].is_unnamed
    run("objcopy", "--add-section", f".gnu_debugdata={tmp_path}/mini.xz", program)
    assert names_at(program, 1) == ["outer"]


def test_libc_has_the_same_names_with_and_without_its_debug_file():
    symbols = code_symbols(LIBC, "-D", "--without-symbol-versions")
    text = sections(LIBC)[".text"]
    offsets = [address - text.address + text.offset for address in symbols.values()]
    with_debug, without = chains(LIBC, offsets), chains(LIBC, offsets, roots=())
    assert [chain[-1].name for chain in with_debug] == [chain[-1].name for chain in without]
    found = dict(zip(symbols, with_debug))
    for name in ("malloc", "free", "calloc", "read", "write", "fclose", "raise", "printf", "pthread_mutex_lock"):
        assert found[name][-1].name == name
    assert found["malloc"][-1].file.endswith("malloc/malloc.c")


def test_the_vdso_is_named(tmp_path):
    start, end = (
        int(at, 16) for at in re.search(r"(\w+)-(\w+) .*\[vdso]", Path("/proc/self/maps").read_text()).groups()
    )
    vdso = tmp_path / "[vdso]"
    vdso.write_bytes(ctypes.string_at(start, end - start))
    names = {chain[-1].name for chain in chains(vdso, range(end - start), roots=())}
    assert {"clock_gettime", "gettimeofday"} <= names
    assert "__vdso_clock_gettime" not in names and "[vdso]+0x0" in names


PLT_LINKS = [
    *(f"x86_64 {linker}" for linker in ("ld.bfd", "ld.gold", "ld.lld", "mold")),
    *(f"x86_64 {linker} -z now" for linker in ("ld.bfd", "ld.lld", "mold")),
    "x86_64 ld.bfd -z ibtplt",
    "x86_64 ld.lld -z force-ibt",
    *(f"i386 {linker} -m elf_i386" for linker in ("ld.bfd", "ld.gold", "ld.lld", "mold")),
    "i386 ld.bfd -m elf_i386 -z ibtplt",
    *(f"aarch64 {linker}" for linker in ("aarch64-linux-gnu-ld.bfd", "aarch64-linux-gnu-ld.gold", "ld.lld", "mold")),
    *(f"aarch64 {linker} -z force-bti -z pac-plt" for linker in ("aarch64-linux-gnu-ld.bfd", "ld.lld")),
]


@pytest.mark.parametrize("link", PLT_LINKS)
def test_a_stub_is_named_after_its_target(tmp_path, link):
    machine, *linker = link.split()
    library = tmp_path / "libstubs.so"
    run("clang", f"--target={machine}-linux-gnu", "-O1", "-fPIC", "-c", SOURCES / "stubs.c", "-o", tmp_path / "stubs.o")
    run(*linker, "-shared", tmp_path / "stubs.o", "-o", library)
    listing = run("llvm-objdump", "--disassemble-symbols=caller", library).stdout
    text = sections(library)[".text"]
    stubs = [int(at, 16) - text.address + text.offset for at in re.findall(r"\t(?:call.|bl)\t0x(\w+)", listing)[-4:]]
    for into in (0, 4):
        names = [chain[0].name for chain in chains(library, [stub + into for stub in stubs])]
        assert names == ["first_target@plt", "second_target@plt", "address_taken@plt", "pick@plt"]
