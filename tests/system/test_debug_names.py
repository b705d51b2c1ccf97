"""Files, lines and inline chains from DWARF, wherever it is kept."""

import json
import os
import random
import re
import shutil
import struct
from pathlib import Path

import pytest

from harness import run
from naming import CHAIN, DRIVER, SOURCES, build, chains, frames_at, mark, names_at, place, places, sections

BUILDS = [
    *(
        f"gcc -fuse-ld={linker} {layout} -ffunction-sections"
        for linker in ("bfd", "gold", "lld", "mold")
        for layout in ("-pie", "-no-pie", "-static")
    ),
    "gcc -no-pie -Wl,-Ttext-segment=0x7654000 -Wl,--section-start=more_code=0x9000040",
    "gcc -fuse-ld=lld -Wl,--image-base=0x7fff12345000",
    "gcc -m32",
    "gcc -gdwarf-2",
    "gcc -gdwarf-4",
    "gcc -gdwarf64",
    "gcc -flto",
    "gcc -gz",
    "gcc -m32 -gz",
    "gcc -gz=zlib-gnu",
    "gcc -Wl,--compress-debug-sections=zstd",
    "gcc -gsplit-dwarf",
    "gcc -gsplit-dwarf -gdwarf-4",
    "gcc -gsplit-dwarf -fno-reorder-functions -fno-reorder-blocks-and-partition",
    "clang",
    "clang -gdwarf-4",
    "clang -flto=thin -fuse-ld=lld",
    "clang -gsplit-dwarf",
    "clang -gsplit-dwarf -gdwarf-4",
]


@pytest.mark.parametrize("command", BUILDS)
def test_every_build_gives_the_same_chain(tmp_path, command):
    compiler, *flags = command.split()
    program = build(tmp_path / "chain", *flags, compiler=compiler)
    frames = frames_at(program, 1)
    assert places(frames) == CHAIN
    assert [(frame.definition_file, frame.definition_line) for frame in frames] == [
        place("chain.h", "void innermost"),
        place("chain.c", "void middle"),
        place("chain.c", "void outer"),
    ]
    assert places(frames_at(program, 3)) == [("has_parts", *place("chain.c", "0x5eed0003"))]
    assert names_at(program, 5) == ["helper", "second"]


def test_clang_objects_beside_gcc_objects(tmp_path):
    second = build(tmp_path / "second.o", "-c", compiler="clang", sources=["second.c"])
    program = build(tmp_path / "chain", second, sources=["chain.c"])
    assert places(frames_at(program, 1)) == CHAIN
    assert names_at(program, 5) == ["helper", "second"]


def test_paths_are_full_and_plain(tmp_path):
    run("gcc", "-O2", "-g", "../chain.c", "-o", tmp_path / "chain", cwd=SOURCES / "go")
    assert places(frames_at(tmp_path / "chain", 1)) == CHAIN


def split_off(program, debug_file):
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug_file)
    run("strip", program)


def build_id_path(program):
    digits = re.search(r"Build ID: (..)(\w+)", run("readelf", "-n", program).stdout)
    return f"usr/lib/debug/.build-id/{digits[1]}/{digits[2]}.debug"


def test_only_a_matching_file_is_taken_by_build_id(tmp_path):
    program = build(tmp_path / "chain", "-Wl,--build-id=0x12345678")
    roots = [tmp_path / name for name in ("empty", "other_id", "other_code", "right")]
    split_off(build(tmp_path / "other", "-Wl,--build-id=0x87654321"), roots[1] / build_id_path(program))
    split_off(build(tmp_path / "other", "-O0", "-Wl,--build-id=0x12345678"), roots[2] / build_id_path(program))
    split_off(program, roots[3] / build_id_path(program))
    assert frames_at(program, 1, roots=roots[:3])[0].is_unnamed
    assert places(frames_at(program, 1, roots=roots)) == CHAIN


@pytest.mark.parametrize("folder", ["{}", "{}/.debug", "{0}/root/usr/lib/debug{0}"])
def test_a_debug_link_is_followed_unless_it_is_stale(tmp_path, folder):
    program = build(tmp_path / "chain", "-Wl,--build-id=none")
    debug_file = Path(folder.format(tmp_path)) / "chain.debug"
    split_off(program, debug_file)
    run("objcopy", f"--add-gnu-debuglink={debug_file}", program)
    roots = [tmp_path / "root", "/"]
    assert places(frames_at(program, 1, roots=roots)) == CHAIN
    debug_file.write_bytes(debug_file.read_bytes() + b"changed")
    assert frames_at(program, 1, roots=roots)[0].is_unnamed


@pytest.mark.parametrize("link", ["--relative", "-M{}/shared.dwz", "--dwarf-5"])
def test_a_dwz_file_is_read_only_through_the_caller(tmp_path, link):
    program = build(tmp_path / "chain")
    run("dwz", "-m", tmp_path / "shared.dwz", link.format(tmp_path), program, shutil.copy(program, tmp_path / "twin"))
    assert places(frames_at(program, 1)) == CHAIN
    assert frames_at(program, 1)[0].definition_file == CHAIN[0][1]
    assert places(frames_at(program, 1, roots=())) == CHAIN[-1:]


@pytest.mark.parametrize("flags", ["-gdwarf-4", "-gdwarf-5", "-gsplit-dwarf", "-flto"])
def test_a_compressed_file_answers_the_same_after_resting(tmp_path, flags):
    program = build(tmp_path / "shapes", flags, compiler="g++", sources=["shapes.cc"])
    text = sections(program)[".text"]
    offsets = range(text.offset, text.offset + text.size)
    expected = chains(program, offsets)
    if flags.startswith("-gdwarf"):
        run("dwz", "-m", tmp_path / "shared.dwz", program, shutil.copy(program, tmp_path / "twin"))
    run("objcopy", "--compress-debug-sections", program)
    assert chains(program, offsets) == expected


def test_a_dwo_file_is_read_only_through_the_caller_and_if_it_matches(tmp_path):
    built = build(tmp_path / "built/chain", "-gsplit-dwarf")
    without_chain = [("outer", *CHAIN[0][1:])]
    assert places(frames_at(built, 1, roots=())) == without_chain
    moved = built.parent.rename(tmp_path / "moved") / "chain"
    assert places(frames_at(moved, 1)) == CHAIN
    shutil.copy(moved.parent / "chain-second.dwo", moved.parent / "chain-chain.dwo")
    assert places(frames_at(moved, 1)) == without_chain


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
def test_split_dwarf_agrees_with_whole_dwarf_at_every_address(tmp_path, compiler, version):
    def everything(name, *flags):
        program = build(tmp_path / name / "chain", version, *flags, compiler=compiler)
        text = sections(program)[".text"]
        return chains(program, range(text.offset, text.offset + text.size))

    assert everything("split", "-gsplit-dwarf") == everything("whole")


@pytest.mark.parametrize(
    "compiler, version, packer", [("gcc", 4, "dwp"), ("clang", 4, "llvm-dwp"), ("clang", 5, "llvm-dwp")]
)
def test_a_package_stands_in_for_its_dwo_files_if_it_matches(tmp_path, compiler, version, packer):
    def packed(name, *flags):
        program = build(tmp_path / name / "chain", f"-gdwarf-{version}", "-gsplit-dwarf", *flags, compiler=compiler)
        run(packer, *program.parent.glob("*.dwo"), "-o", f"{program}.dwp")
        return program

    program, other = packed("right"), packed("other", "-O1")
    text = sections(program)[".text"]
    offsets = range(text.offset, text.offset + text.size)
    package = Path(f"{program}.dwp").rename(tmp_path / "aside")
    expected = chains(program, offsets)
    for unit in program.parent.glob("*.dwo"):
        unit.unlink()
    shutil.copy(f"{other}.dwp", program.parent)
    assert places(frames_at(program, 1)) == [("outer", *CHAIN[0][1:])]
    package.rename(f"{program}.dwp")
    assert places(frames_at(program, 1)) == CHAIN and chains(program, offsets) == expected


def test_libc_agrees_with_llvm_symbolizer():
    libc = Path("/lib/x86_64-linux-gnu/libc.so.6")
    text = sections(libc)[".text"]
    steps = random.Random(1).sample(range(text.size), 5000)
    addresses = "".join(f"{text.address + step:#x}\n" for step in steps)
    answers = run("llvm-symbolizer", "-e", libc, "--output-style=JSON", "--functions=short", input=addresses).stdout
    inlined = 0
    for ours, answer in zip(chains(libc, [text.offset + step for step in steps]), answers.splitlines(), strict=True):
        theirs = json.loads(answer)["Symbol"]
        assert [frame.line for frame in ours] == [frame["Line"] for frame in theirs]
        assert [frame.name for frame in ours[:-1]] == [frame["FunctionName"] for frame in theirs[:-1]]
        for frame, other in zip(ours, theirs):
            assert not frame.line or os.path.normpath(other["FileName"]).endswith(frame.file.lstrip("./"))
        inlined += len(ours) > 1
    assert inlined > 500


def test_a_section_that_declares_a_huge_size_costs_only_the_lines(tmp_path):
    program = build(tmp_path / "chain", "-gz")
    image = bytearray(program.read_bytes())
    struct.pack_into("<Q", image, sections(program)[".debug_info"].offset + 8, 1 << 40)
    program.write_bytes(image)
    assert places(frames_at(program, 1)) == [("outer", "", 0)]


def test_a_very_deep_chain_keeps_both_ends(tmp_path):
    inline = "__attribute__((always_inline)) static inline void"
    source = tmp_path / "deep.c"
    source.write_text(
        f"volatile int sink;\n{inline} f0(void) {{ sink = 0x5eed0001; }}\n"
        + "".join(f"{inline} f{i + 1}(void) {{ f{i}(); }}\n" for i in range(300))
        + "int main(void) { f300(); }\n"
    )
    assert names_at(build(tmp_path / "deep", sources=[source]), 1) == [f"f{i}" for i in range(255)] + ["main"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_damaged_debug_information_still_gives_a_name(tmp_path, compiler):
    program = build(tmp_path / "chain", compiler=compiler)
    whole, layout = program.read_bytes(), sections(program)
    targets = [section for name, section in layout.items() if re.match(r"\.(debug|symtab|strtab|rela|dyn|eh)", name)]
    offsets = "".join(f"{at:x}\n" for at in range(layout[".plt"].offset, mark(program, 5), 3))
    chance = random.Random(2)
    for _ in range(200):
        image = bytearray(whole)
        for section in chance.choices(targets, k=6):
            image[section.offset + chance.randrange(section.size)] = chance.choice([0, 255, chance.randrange(256)])
        program.write_bytes(image)
        output = run(DRIVER, program, input=offsets, errors="replace").stdout
        assert output.count("\n\n") >= offsets.count("\n")
