"""What a profiler costs. It runs in a cgroup of its own, which also counts its helpers that have exited."""

import contextlib
import ctypes
import json
import mmap
import os
import re
from pathlib import Path

from harness import run

FRAME_BITS = (1 << 55) - 1


@contextlib.contextmanager
def bpf_statistics():
    """The kernel times BPF programs for as long as this descriptor is open."""
    descriptor = ctypes.CDLL("libbpf.so.1").bpf_enable_stats(0)
    assert descriptor >= 0, f"cannot time BPF programs: {os.strerror(-descriptor)}"
    try:
        yield
    finally:
        os.close(descriptor)


def bpftool(*arguments):
    return json.loads(run("bpftool", "--json", *arguments).stdout)


def proc_texts(cgroup, pattern):
    for pid in (cgroup.path / "cgroup.procs").read_text().split():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # it may exit meanwhile
            for path in Path("/proc", pid).glob(pattern):
                with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                    yield path.read_text()


def held_ids(cgroup, field):
    texts = proc_texts(cgroup, "fdinfo/*")
    return {int(number) for text in texts for number in re.findall(rf"^{field}:\s+(\d+)", text, re.MULTILINE)}


def programs(cgroup):
    return [bpftool("prog", "show", "id", number) for number in held_ids(cgroup, "prog_id")]


def totals(cgroup):
    """Microseconds so far, in BPF programs and in processes."""
    return sum(program.get("run_time_ns", 0) for program in programs(cgroup)) / 1e3, cgroup.cpu_seconds() * 1e6


def map_bytes(cgroup):
    """Maps held by a descriptor, by a program or by another map."""
    maps = {entry["id"]: entry for entry in bpftool("map", "show")}
    held = held_ids(cgroup, "map_id").union(*(program.get("map_ids", ()) for program in programs(cgroup)))
    for outer in [number for number in held if maps[number]["type"].endswith("_of_maps")]:
        values = (entry["value"] for entry in bpftool("map", "dump", "id", outer))
        held |= {int.from_bytes(bytes(int(byte, 16) for byte in value), "little") for value in values}
    return sum(maps[number]["bytes_memlock"] for number in held & set(maps))


def resident_frames(pid):
    with open(f"/proc/{pid}/pagemap", "rb", buffering=0) as pagemap:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(address, 16) // mmap.PAGESIZE for address in line.split()[0].split("-"))
            if "bpf-map" not in line and "[vsyscall]" not in line:
                entries = memoryview(os.pread(pagemap.fileno(), 8 * (end - start), 8 * start)).cast("Q")
                yield from (entry & FRAME_BITS for entry in entries if entry >> 63)


def resident_bytes(cgroup):
    """The distinct pages of its processes, libraries included, without the BPF maps, which map_bytes counts."""
    frames = set()
    for pid in (cgroup.path / "cgroup.procs").read_text().split():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # it may exit meanwhile
            frames.update(resident_frames(pid))
    assert frames != {0}, "page frames are shown only with CAP_SYS_ADMIN"
    return len(frames) * mmap.PAGESIZE
