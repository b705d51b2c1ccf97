"""Asks the naming library about files, through tests/unit/name_offsets. Nothing here is run or sampled."""

import re
import struct
from collections import namedtuple

from harness import BIN, WORKLOADS, run

DRIVER = BIN.parent / "tests/unit/name_offsets"
SOURCES = WORKLOADS / "names"

Frame = namedtuple("Frame", "name instance linkage_name namespace file line definition_file definition_line is_unnamed")
Section = namedtuple("Section", "address offset size")


def parse_frame(line):
    fields = line.split("\t")
    return Frame(*fields[:5], int(fields[5]), fields[6], int(fields[7]), fields[8] == "1")


def chains(program, offsets, roots=("/",)):
    """The frames at each file offset, innermost first. Debug files are sought under ROOTS."""
    output = run(DRIVER, program, *roots, input="".join(f"{offset:x}\nrest\n" for offset in offsets)).stdout
    return [[parse_frame(line) for line in chain.split("\n")] for chain in output.split("\n\n")[:-1]]


def sections(program):
    rows = re.findall(r"\] (\S+) +\w+ +(\w{8,16}) (\w{6,}) (\w{6,})", run("readelf", "-SW", program).stdout)
    return {name: Section(*(int(number, 16) for number in numbers)) for name, *numbers in rows}


def mark(program, number):
    """The file offset of the first instruction that holds the constant 0x5eed0000 + NUMBER."""
    return program.read_bytes().index(struct.pack("<I", 0x5EED0000 + number), sections(program)[".text"].offset)


def frames_at(program, number, **options):
    return chains(program, [mark(program, number)], **options)[0]


def names_at(program, number, **options):
    return [frame.name for frame in frames_at(program, number, **options)]


def place(source, text):
    """The path of a source and its first line that holds TEXT."""
    lines = (SOURCES / source).read_text().splitlines()
    return str(SOURCES / source), next(number for number, line in enumerate(lines, 1) if text in line)


def places(frames):
    return [(frame.name, frame.file, frame.line) for frame in frames]


def build(program, *flags, compiler="gcc", sources=("chain.c", "second.c")):
    program.parent.mkdir(parents=True, exist_ok=True)
    run(compiler, "-O2", "-g", *(SOURCES / source for source in sources), "-o", program, *flags, cwd=program.parent)
    return program


# What chain.c has at its first mark.
CHAIN = [
    ("innermost", *place("chain.h", "0x5eed0001")),
    ("middle", *place("chain.c", "innermost();")),
    ("outer", *place("chain.c", "middle(count);")),
]
