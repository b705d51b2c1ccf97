"""Debian roots from the machine's own apt sources, and the guest's disk image, which is kept between runs."""

import fcntl
import hashlib
import os
import platform
import re
import tempfile
from pathlib import Path

from harness import BIN, run

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "fprof"
# The guest runs the programs that are built here, so it is of the same release.
RELEASE = platform.freedesktop_os_release().get("VERSION_CODENAME")
# By name: the release that has it, its series and its flavour.
KERNEL_PACKAGES = {
    "6.1": ("bookworm", "6.1", "cloud"),
    "6.12": (RELEASE, "6.12", "cloud"),
    "6.1-rt": ("bookworm", "6.1", "rt"),
    "6.12-rt": (RELEASE, "6.12", "rt"),
    "5.10": ("bullseye", "5.10", "cloud"),
    "trixie": ("trixie", "6.12", "cloud"),
}
# These share a disk, so that a guest can reboot from one into the other.
KERNELS = ("6.1", "6.12")


def apt_sources(release):
    """Where this machine gets its own release, with RELEASE in its place."""
    entry = "deb $(REPO_URI) $(RELEASE) main"
    wanted = ("Origin: Debian", "Identifier: Packages", "Component: main")
    entries = set(run("apt-get", "indextargets", "--format", entry, *wanted).stdout.splitlines())
    entries = sorted(line.replace(f" {RELEASE}", f" {release}") for line in entries if f" {RELEASE}" in line)
    assert entries, f"apt knows no source of Debian {RELEASE}; run apt-get update"
    return [line for line in entries if "-backports" not in line]


def bootstrap(root, *options, release=RELEASE):
    """Makes a minimal Debian in ROOT that reaches its packages as this machine does."""
    settings = run("apt-config", "dump", "--no-empty", "Acquire::http", "Acquire::https", "Acquire::Check-Valid-Until")
    settings = [f"--aptopt={line}" for line in settings.stdout.splitlines()]
    run("mmdebstrap", "--variant=apt", *settings, *options, release, root, *apt_sources(release), timeout=900)


def unpack_kernel(name, architecture, root):
    """Unpacks the newest package of a kernel into ROOT, and returns its version."""
    release, series, flavour = KERNEL_PACKAGES[name]
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "sources.list").write_text("\n".join(apt_sources(release)))
        Path(scratch, "lists").mkdir()
        settings = {
            "Dir::Etc::SourceList": f"{scratch}/sources.list",
            "Dir::Etc::SourceParts": "/dev/null",
            "Dir::Cache": scratch,
            "Dir::State::Lists": f"{scratch}/lists",
            "Dir::State::status": "/dev/null",
            "APT::Sandbox::User": "root",
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
        }
        options = [f"--option={key}={value}" for key, value in settings.items()]
        run("apt-get", *options, "update", "--error-on=any", timeout=600)
        names = run("apt-cache", *options, "pkgnames", f"linux-image-{series}.").stdout.split()
        names = [package for package in names if package.endswith(f"-{flavour}-{architecture}")]
        newest = max(names, key=lambda package: [int(number) for number in re.findall(r"\d+", package)])
        run("apt-get", *options, "download", newest, cwd=scratch, timeout=600)
        # dpkg-deb would put a folder in the place of the link /lib.
        unpack = 'dpkg-deb --fsys-tarfile ./*.deb | tar -C "$1" --keep-directory-symlink -x'
        run("sh", "-c", unpack, "sh", root, cwd=scratch, timeout=600)
    return newest.removeprefix("linux-image-")


def guest_packages():
    """The listed ones, and those whose libraries fprof's programs load."""
    libraries = set(re.findall(r"(\S+) => /", run("ldd", *BIN.iterdir()).stdout))
    owners = run("dpkg-query", "-S", *(f"/*lib/*-linux-gnu/{name}" for name in libraries)).stdout.splitlines()
    return sorted({*(HERE / "packages").read_text().split(), *(line.partition(":")[0] for line in owners)})


def make_bootable(root, folder, architecture, kernels, size="2G"):
    """From a ROOT that has tests/vm/packages, makes FOLDER/disk, and FOLDER/vmlinuz-NAME for each kernel."""
    versions = [f"{name}={unpack_kernel(name, architecture, root)}" for name in kernels]
    run(HERE / "prepare-root", root, folder, *versions, timeout=900)
    run("mke2fs", "-q", "-t", "ext4", "-d", root, folder / "disk", size, timeout=900)


def build(folder, architecture, packages, kernels):
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        root, output = Path(scratch, "root"), Path(scratch, "output")
        output.mkdir()
        bootstrap(root, f"--architectures={architecture}", f"--include={packages}")
        make_bootable(root, output, architecture, kernels)
        output.rename(folder)


def cached(architecture, kernel=KERNELS[0]):
    """The folder that holds a disk for KERNEL. It is built again whenever its recipe changes."""
    packages, kernels = ",".join(guest_packages()), KERNELS if kernel in KERNELS else (kernel,)
    files = [(HERE / name).read_text() for name in ("image.py", "job.service", "prepare-root")]
    recipe = repr((RELEASE, packages, kernels, files))
    folder = CACHE / f"guest-{architecture}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            build(folder, architecture, packages, kernels)
    return folder
