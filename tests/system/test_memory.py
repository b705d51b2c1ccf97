"""The memory cap, and what `status` says of fprofd's own cost."""

import contextlib
import os
import re
import struct
from pathlib import Path

import pytest

import endless
import faults
import harness
from faults import assert_named, spin, spin_anew, synced
from harness import Daemon

pytestmark = pytest.mark.unsanitized

MIB = 1 << 20


@pytest.fixture
def capped(cgroup, database):
    if "libasan" in harness.run("ldd", harness.FPROFD).stdout:
        pytest.skip("the sanitizer's own memory is beyond the cap")
    with Daemon(cgroup, database, "-F", 999, "--max-memory", "64M") as daemon:
        yield daemon


def kernels_count(daemon):
    """The bytes and descriptors of fprofd and its helpers, as /proc has them."""
    memory = descriptors = 0
    for pid in [daemon.process.pid, *faults.helpers(daemon)]:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            memory += 1024 * sum(map(int, re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())))
            descriptors += len(os.listdir(f"/proc/{pid}/fd"))
    return memory, descriptors


def assert_within_cap(daemon):
    assert kernels_count(daemon)[0] < 64 * MIB and synced(daemon.database)["daemon_memory_bytes"] < 64 * MIB


def test_status_shows_the_cost(cgroup, capped, database, tmp_path):
    spin_anew(cgroup, tmp_path)
    found = synced(database)
    assert found["daemon_max_memory_bytes"] == 64 * MIB
    assert MIB < found["daemon_memory_bytes"] - kernels_count(capped)[0] < 16 * MIB  # the maps
    assert found["daemon_cpu_ns"] >= int(Path(f"/proc/{capped.process.pid}/schedstat").read_text().split()[0])
    assert found["daemon_cpu_ns"] < found["daemon_run_ns"] * os.cpu_count()
    assert re.search(r"Cost: +[\d.]+% of a CPU.* of 64", harness.fprofctl("status", "-i", database).stdout)


@pytest.mark.parametrize("size", ["63M", "256", "-1G", "much"])
def test_bad_caps(size):
    done = harness.run(harness.FPROFD, "--check", "--max-memory", size, check=False)
    assert done.returncode == 2 and size in done.stderr


def test_2_gb_of_debug_information(cgroup, capped, database, tmp_path):
    """The section is moved to the end of a sparse file, and made that long."""
    program = endless.install(endless.named("omega"), tmp_path / "large")
    data = bytearray(program.read_bytes())
    index = int(re.search(r"\[ *(\d+)] \.debug_info", harness.run("readelf", "-S", program).stdout)[1])
    place = struct.unpack_from("Q", data, 0x28)[0] + 64 * index + 24
    offset, size = struct.unpack_from("QQ", data, place)
    struct.pack_into("QQ", data, place, len(data), 2 << 30)
    program.write_bytes(data + data[offset:][:size])
    os.truncate(program, len(data) + (2 << 30))
    pid = spin(cgroup, program)
    assert_within_cap(capped)
    assert harness.count(harness.folded(database, "--pid", pid), lambda frames: "omega" in frames) >= 10


def test_debug_information_too_large_to_index_leaves_the_symbols(cgroup, capped, database, tmp_path):
    """Each empty unit is 12 bytes in the file, and hundreds in the worker."""
    program, units = endless.install(endless.named("alpha"), tmp_path / "large"), tmp_path / "units"
    harness.run("objcopy", "--dump-section", f".debug_info={units}", program)
    units.write_bytes(units.read_bytes() + struct.pack("<IHIBB", 8, 4, 0, 8, 0) * 200000)
    harness.run("objcopy", "--update-section", f".debug_info={units}", program)
    pid = spin(cgroup, program)
    assert_within_cap(capped)
    assert harness.count(harness.folded(database, "--pid", pid), lambda frames: frames[-2:] == ("main", "alpha")) >= 10
    assert capped.log().count("without its debug information") == 1


@pytest.mark.long
def test_tables_are_evicted_and_loaded_again(cgroup, capped, database, tmp_path):
    """Each copy of the compiler has a table of its own, and together they are several times their share."""
    compiler = Path(harness.run("gcc", "-print-prog-name=cc1").stdout.strip())
    first = endless.install(endless.named("alpha"), tmp_path / "first")
    spin(cgroup, first)
    for number in range(16):
        copy = endless.install(compiler, tmp_path / f"cc{number}")
        cgroup.run(copy, "-O2", "-o", "/dev/null", input="".join(f"int f{n}(int a){{return a/7;}}" for n in range(99)))
        assert_within_cap(capped)
        assert synced(database)["daemon_memory_bytes"] - kernels_count(capped)[0] < 20 * MIB
        copy.unlink()
    pid = spin(cgroup, first)
    synced(database)
    assert_named(database, pid)
    assert "stacks will stop" not in capped.log()


@pytest.mark.long
def test_thousands_of_distinct_brief_binaries(cgroup, capped, database, tmp_path):
    original = harness.workload("split.c").read_bytes()
    for number in range(2000):
        program = tmp_path / f"brief-{number}"
        program.write_bytes(original + str(number).encode())
        program.chmod(0o755)
        # A child of this interpreter would use up its time in freeing its copy of our memory.
        cgroup.run("sh", "-c", '"$0" 0.008; exit', program)
        program.unlink()
        if number % 250 == 0:
            assert_within_cap(capped)
            assert kernels_count(capped)[1] < 800
    assert synced(database)["modules"] > 1500


@pytest.mark.long
def test_jit_name_churn(cgroup, capped, database, tmp_path):
    """Each process has a map of 300,000 names, and together they are many times their share."""
    lines = tmp_path / "lines"
    lines.write_text("".join(f"{0x10000 + 64 * number:x} 40 method_{number}\n" for number in range(300000)))
    script = 'exec 3<"$0" 4<"$1"; mount -t tmpfs tmp /tmp; cat <&4 >/tmp/perf-1.map; exec /dev/fd/3 one two'
    for _ in range(10):
        cgroup.run("unshare", "--pid", "--fork", "--mount", "sh", "-ec", script, harness.workload("jit.c"), lines)
        assert_within_cap(capped)
    assert harness.count(harness.folded(database), lambda frames: frames[-1] in ("one", "two")) > 500


@pytest.mark.long
def test_more_names_than_fprofds_own_indexes_have_room_for(cgroup, capped, database):
    """Half a million names, and then the first of them again, which must still be one function each."""
    script = 'exec 3<"$0"; mount -t tmpfs tmp /tmp; exec /dev/fd/3 "$1"'
    program = harness.workload("jit_churn.c")
    for number in [*range(12), 0]:
        cgroup.run("unshare", "--pid", "--fork", "--mount", "sh", "-ec", script, program, f"run{number}")
        assert synced(database)["daemon_memory_bytes"] < 64 * MIB
    assert faults.assert_adds_up(database)["functions"] > 300000
    rows = harness.view("flat", database, "--focus", "^run0_", "--limit", 100000)["rows"]
    assert 25000 < len(rows) == len({(row["name"], row["module"]) for row in rows})
