"""Debian 12 roots from the machine's own apt sources, and the guest's disk image, which is kept between runs."""

import fcntl
import hashlib
import os
import re
import shlex
import tempfile
from pathlib import Path

from harness import BIN, run

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "fprof"
KERNELS = ("6.1", "6.12")


def apt_sources():
    entry = "deb $(REPO_URI) $(RELEASE) main"
    wanted = ("Origin: Debian", "Identifier: Packages", "Component: main")
    entries = set(run("apt-get", "indextargets", "--format", entry, *wanted).stdout.splitlines())
    entries = sorted(line for line in entries if "bookworm" in line)
    assert entries, "apt knows no Debian 12 source; run apt-get update"
    return entries


def bootstrap(root, *options):
    """Makes a minimal Debian 12 in ROOT that reaches its packages as this machine does."""
    settings = run("apt-config", "dump", "--no-empty", "Acquire::http", "Acquire::https", "Acquire::Check-Valid-Until")
    settings = [f"--aptopt={line}" for line in settings.stdout.splitlines()]
    run("mmdebstrap", "--variant=apt", *settings, *options, "bookworm", root, *apt_sources(), timeout=900)


def guest_packages():
    """The listed ones, and those whose libraries fprof's programs load."""
    libraries = set(re.findall(r"(\S+) => /", run("ldd", *BIN.iterdir()).stdout))
    owners = run("dpkg-query", "-S", *(f"/*lib/*-linux-gnu/{name}" for name in libraries)).stdout.splitlines()
    return sorted({*(HERE / "packages").read_text().split(), *(line.partition(":")[0] for line in owners)})


def build(folder, architecture, packages):
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        root, output = Path(scratch, "root"), Path(scratch, "output")
        output.mkdir()
        hook = f'{shlex.quote(str(HERE / "prepare-root"))} "$1" {shlex.join([str(output), architecture, *KERNELS])}'
        bootstrap(root, f"--architectures={architecture}", f"--include={packages}", f"--customize-hook={hook}")
        run("mke2fs", "-q", "-t", "ext4", "-d", root, output / "disk", "2G")
        output.rename(folder)


def cached(architecture):
    """The folder that holds `disk` and `vmlinuz-SERIES`. It is built again whenever its recipe changes."""
    packages = ",".join(guest_packages())
    recipe = packages + "".join((HERE / name).read_text() for name in ("image.py", "job.service", "prepare-root"))
    folder = CACHE / f"guest-{architecture}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            build(folder, architecture, packages)
    return folder
