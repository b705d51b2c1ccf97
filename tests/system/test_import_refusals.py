"""Files that fprof does not read are named, with the way to convert or view them."""

import bz2
import gzip
import lzma
import struct
import subprocess
import sys

import pytest

import harness
from foreign import refusal, save, stacks
from scripted import Script

CALLS = "\nevents: Ir\nfn=(1) main\n" + "".join(f"{line} 20\n" for line in range(20))
FILES = {
    "perf script -F +pid": b"PERFILE2h\0\0\0",
    "jfrconv": b"FLR\0\0\2\0\1",
    "gperftools CPU": struct.pack("<5Q", 0, 3, 0, 10000, 0),
    "go tool pprof": b"heap profile: 1: 8 [1: 8] @ heapprofile\n",
    "go tool trace": b"go 1.22 trace\0\0\0",
    "jeprof": b"heap_v2/524288\n  t*: 1: 8 [0: 0]\n",
    "heaptrack_print": gzip.compress(b"v 10400 3\nt 1 0\nt 2 1\n"),
    "stackcollapse-bpftrace.pl": b"Attaching 1 probe...\n\n@[\n    main+4\n]: 3\n",
    "dotnet-trace": b"Nettrace\x14\0\0\0",
    "callgrind_annotate": f"# callgrind format\nversion: 1{CALLS}".encode(),
    "cg_annotate": f"cmd: ./app{CALLS}".encode(),
    "ms_print": b"desc: (none)\ncmd: ./app\ntime_unit: i\n",
    "gprof": b"gmon\1\0\0\0",
    "JSON": b'\xef\xbb\xbf{"nodes": []}',
    "flame graph": b'<?xml version="1.0"?>',
    "xz -d": lzma.compress(b"main 1\n"),
    "bzip2 -d": bz2.compress(b"main 1\n"),
    "byte 8 is NUL": b"main 1\n\0\0\0",
}


@pytest.mark.parametrize("advice", FILES)
def test_a_format_is_named(tmp_path, advice):
    message = refusal("flat", save(tmp_path, FILES[advice]))
    assert advice in message and "iconv" not in message


def test_what_cprofile_writes_is_named(tmp_path):
    harness.run(sys.executable, "-m", "cProfile", "-o", tmp_path / "out", save(tmp_path, "print(1)", "app.py"))
    assert f"`python3 -m pstats {tmp_path}/out`" in refusal("flat", tmp_path / "out")


@pytest.mark.parametrize(
    "root", ["version: 2", "desc: x", "cmd: ls", "Attaching probes", "{closure}", "<main>", "[app]"]
)
def test_folded_stacks_that_start_alike_are_read(tmp_path, root):
    assert stacks(save(tmp_path, f"{root};work 3\n")) == {f"{root};work": 3}


def follow_advice(path):
    return subprocess.run(refusal("flat", path).split("`")[1].split(), check=True, stdout=subprocess.PIPE).stdout


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_the_advice_converts_wide_text(tmp_path, encoding):
    converted = follow_advice(save(tmp_path, "main;é 1\n".encode(encoding)))
    assert stacks(save(tmp_path, converted)) == {"main;é": 1}


@pytest.mark.parametrize("zeroed", [16, 100])
def test_the_advice_opens_a_database_whose_header_is_zeroed(database, zeroed):
    script = Script()
    script.samples(script.thread(10, "web"), "main work", 3)
    with script.write(database).open("r+b") as file:
        file.write(bytes(zeroed))
    follow_advice(database)
    assert stacks(f"{database}.damaged-1") == {"main;work": 3}
