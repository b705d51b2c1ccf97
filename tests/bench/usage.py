"""What a profiler costs. It runs in a cgroup of its own, which also counts its helpers that have exited."""

import contextlib
import ctypes
import json
import os
import re
from pathlib import Path

from harness import run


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


def resident_bytes(cgroup):
    """The proportional set size of its processes, without the BPF maps, which map_bytes counts."""
    mappings = (
        re.findall(r"^\w+-\w+ (.*)\n(?:.*\n)*?Pss: +(\d+)", text, re.MULTILINE) for text in proc_texts(cgroup, "smaps")
    )
    return sum(int(size) << 10 for found in mappings for name, size in found if "bpf-map" not in name)
