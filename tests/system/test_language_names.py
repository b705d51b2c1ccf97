"""C++, Rust and Go, as their compilers name them."""

import glob
import os
import random
import re

import pytest

from harness import run
from naming import DRIVER, SOURCES, build, frames_at, names_at, place, places, sections

# Every version that is installed: their formats differ.
GO = sorted({os.path.realpath(go) for go in glob.glob("/usr/l[io]*/go*/bin/go")}) or ["go"]
RUSTC = glob.glob("/usr/bin/rustc") + glob.glob(os.path.expanduser("~/.cargo/bin/rustc")) or ["rustc"]


@pytest.mark.parametrize("command", ["g++", "g++ -flto", "clang++", "clang++ -gsplit-dwarf"])
def test_cxx(tmp_path, command):
    compiler, *flags = command.split()
    program = build(tmp_path / "shapes", *flags, compiler=compiler, sources=["shapes.cc"])
    inlined, caller = frames_at(program, 1)
    assert inlined[:4] == ("app::Grid::fill", "app::Grid<long>::fill(long)", "_ZN3app4GridIlE4fillEl", "app::Grid")
    assert caller[:4] == ("app::run", "app::run(int)", "_ZN3app3runEi", "app")
    assert names_at(program, 2) == ["app::Grid::operator<"]
    assert names_at(program, 3) == ["app::(anonymous namespace)::Private::touch", "app::run"]
    for number in (4, 5):
        assert re.fullmatch(r"app::run::\{lambda(#\d)?}::operator\(\)", names_at(program, number)[0])


@pytest.mark.parametrize("rustc", RUSTC)
@pytest.mark.parametrize("mangling", [[], ["-Csymbol-mangling-version=v0"]], ids=["default", "v0"])
def test_rust(tmp_path, rustc, mangling):
    program = tmp_path / "shapes"
    run(rustc, "-O", "-g", *mangling, SOURCES / "shapes.rs", "-o", program)
    frames = frames_at(program, 1)
    assert places(frames) == [
        ("core::ptr::write_volatile", frames[0].file, frames[0].line),
        ("shapes::store", *place("shapes.rs", "write_volatile")),
        ("shapes::Grid::fill", *place("shapes.rs", "0x5eed0001")),
    ]
    assert frames[-1].namespace == "shapes::Grid"
    assert names_at(program, 2)[-1] == "<shapes::Grid as shapes::Area>::area"


def build_stripped_go(program, go, cgo=0, mode="exe", link=""):
    environment = {**os.environ, "CGO_ENABLED": str(cgo), "GOFLAGS": "-buildvcs=false", "GOROOT": ""}
    run(go, "build", f"-buildmode={mode}", f"-ldflags=-s -w {link}", "-o", program, cwd=SOURCES / "go", env=environment)
    return program


@pytest.mark.parametrize("go", GO)
@pytest.mark.parametrize(
    "cgo, mode, link",
    [
        (0, "exe", ""),
        (0, "pie", ""),
        (1, "exe", "-linkmode=external"),
        (1, "pie", "-linkmode=external"),
        (1, "pie", "-linkmode=external -extldflags=-fuse-ld=lld"),
    ],
)
def test_stripped_go(tmp_path, go, cgo, mode, link):
    program = build_stripped_go(tmp_path / "shapes", go, cgo, mode, link)
    frames = frames_at(program, 1)
    package = "example.com/shapes/grid"
    assert places(frames) == [
        (f"{package}.innermost", *place("go/grid/grid.go", "0x5eed0001")),
        (f"{package}.middle", *place("go/grid/grid.go", "\tinnermost()")),
        (f"{package}.(*Grid).Fill", *place("go/grid/grid.go", "\tmiddle()")),
    ]
    assert {frame.namespace for frame in frames} == {package}
    assert names_at(program, 3)[0] == f"{package}.Generic"
    if cgo:
        assert re.fullmatch(r"in_c|shapes\+0x\w+", names_at(program, 2)[0])  # some versions export it


@pytest.mark.parametrize("go", GO)
def test_a_damaged_go_table_still_gives_a_name(tmp_path, go):
    program = build_stripped_go(tmp_path / "shapes", go)
    whole, layout = program.read_bytes(), sections(program)
    table, text = layout[".gopclntab"], layout[".text"]
    offsets = "".join(f"{at:x}\n" for at in range(text.offset, text.offset + text.size, 199))
    chance = random.Random(3)
    for _ in range(10):
        image = bytearray(whole)
        for at in chance.sample(range(table.size), table.size // 50):
            image[table.offset + at] = chance.choice([0, 255, chance.randrange(256)])
        program.write_bytes(image)
        output = run(DRIVER, program, input=offsets, errors="replace").stdout
        assert output.count("\n\n") >= offsets.count("\n")
