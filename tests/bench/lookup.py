"""fprofctl lookup beside llvm-symbolizer, on random addresses in large debug binaries."""

import collections
import contextlib
import itertools
import json
import os
import random
import re
import subprocess
import time
from pathlib import Path

import endless
import harness
import naming
import report
from harness import run

LIBRARIES = Path("/usr/lib", f"{os.uname().machine}-linux-gnu")
BINARIES = {
    "python3.11d": Path("/usr/bin/python3.11d"),
    "libc, with libc6-dbg": LIBRARIES / "libc.so.6",
    "libstdc++, debug build": LIBRARIES / "debug/libstdc++.so.6",
}
ADDRESSES = 10_000
ROUNDS = 7


def stem(symbol):
    """Without its version, and without what marks a compiler's part or copy."""
    return re.sub(r"(\.(cold|isra|part|constprop|llvm|lto_priv|localalias|\d+))*(@.*)?$", "", symbol)


def symbol_addresses(binary):
    addresses = collections.defaultdict(set)
    for arguments in ([binary], ["-D", binary], ["/" / endless.build_id_path(binary)]):
        for address, symbol in re.findall(r"^(\w+) \w (\S+)$", run("nm", *arguments, check=False).stdout, re.MULTILINE):
            addresses[stem(symbol)].add(address)
    return addresses


def is_same_file(ours, theirs):
    """llvm-symbolizer 14 puts a relative directory of compilation before itself."""
    theirs = theirs and os.path.normpath(theirs)
    return ours == theirs or bool(ours) and not theirs.startswith("/") and theirs.endswith("/" + ours.lstrip("./"))


def is_same_function(ours, linkage_name, short_name, aliases):
    """Aliases are one function. Where DWARF has no linkage name, fprof adds the scopes to the short one."""
    name = ours["linkage_name"] or ours["instance"] or ours["name"]
    if not ours["inlined"] and (not linkage_name or aliases[name] & aliases[linkage_name]):
        return True
    return name == linkage_name or not ours["linkage_name"] and f"::{name}".endswith(f"::{short_name}")


def agrees(ours, theirs, short, aliases):
    return len(ours) == len(theirs) and all(
        frame["line"] == peer["Line"]
        and (is_same_file(frame["file"], peer["FileName"]) or not (frame["file"] or peer["Line"]))
        and is_same_function(frame, stem(peer["FunctionName"]), brief["FunctionName"], aliases)
        for frame, peer, brief in zip(ours, theirs, short)
    )


def agreement(binary, addresses):
    def ask(*command):
        return run(*command, input=addresses.read_text()).stdout

    def ask_peer(*options):
        lines = ask("llvm-symbolizer", "-e", binary, "--no-demangle", "--output-style=JSON", *options).splitlines()
        return [json.loads(line)["Symbol"] for line in lines]

    rows = json.loads(ask(harness.FPROFCTL, "lookup", binary, "--addresses", "--format", "json"))["rows"]
    ours = [list(frames) for _, frames in itertools.groupby(rows, lambda row: row["index"])]
    aliases = symbol_addresses(binary)
    chains = zip(ours, ask_peer(), ask_peer("--functions=short"), strict=True)
    return 100 * sum(agrees(*chain, aliases) for chain in chains) / ADDRESSES


def seconds(command, addresses):
    with addresses.open() as text:
        began = time.perf_counter()
        subprocess.run(command, stdin=text, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - began


def megabytes(command, addresses):
    """The sum of each process's own peak, as last seen: pages that they share count for each."""
    peaks = {}
    with harness.Cgroup() as cgroup, addresses.open() as text:
        process = cgroup.start(*command, stdin=text, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            for pid in (cgroup.path / "cgroup.procs").read_text().split():
                with contextlib.suppress(OSError, TypeError):  # it may exit meanwhile
                    peaks[pid] = int(re.search(r"VmHWM:\s+(\d+)", Path("/proc", pid, "status").read_text())[1])
    return sum(peaks.values()) / 1024


def measure(folder, options):
    os.environ.pop("DEBUGINFOD_URLS", None)
    for name, binary in BINARIES.items():
        report.heading(f"lookup of {ADDRESSES:,} addresses in {name}", "llvm")
        text, draw = naming.sections(binary)[".text"], random.Random(1)
        addresses = folder / "addresses"
        addresses.write_text("".join(f"{text.address + draw.randrange(text.size):#x}\n" for _ in range(ADDRESSES)))
        commands = [harness.FPROFCTL, "lookup", binary, "--addresses"], ["llvm-symbolizer", "-e", binary]
        report.row("same functions, files and lines, %", agreement(binary, addresses), at_least=99.9)
        rounds = [[seconds(command, addresses) for command in commands] for _ in range(ROUNDS)]
        ours, peer = map(min, zip(*rounds))
        report.row(f"seconds, best of {ROUNDS} (ratio: speed)", ours, peer, peer / ours, at_least=2)
        ours, peer = (max(megabytes(command, addresses) for _ in range(3)) for command in commands)
        report.row("peak MB, all processes", ours, peer, ours / peer, at_most=0.5)
