"""A Debian guest under QEMU, with systemd and no network, for whatever touches a whole machine.

    with Guest("6.1") as guest:
        job = guest.run("modprobe overlay; ./spin", {"/root/spin": workload("spin.c")})

Each `run` is one boot of the same disk, so a second one is a reboot. The CPU is emulated: timings mean nothing.
"""

import contextlib
import dataclasses
import io
import subprocess
import tarfile
import tempfile
from pathlib import Path

import arm64_image
import image
from harness import run

# By Debian architecture: the emulator and its serial console.
MACHINES = {
    "amd64": (["qemu-system-x86_64", "-cpu", "max"], "ttyS0"),
    "arm64": (["qemu-system-aarch64", "-machine", "virt", "-cpu", "max,pauth-impdef=on"], "ttyAMA0"),
}

# Runs on the host, where dpkg takes seconds and not minutes. No new unit is left enabled.
INSTALL = """
mkdir root
mount -o loop "$1" root
mount --bind /dev root/dev
mount --bind packages root/mnt
touch before
echo 'exit 101' >root/usr/sbin/policy-rc.d
chmod +x root/usr/sbin/policy-rc.d
chroot root sh -c 'dpkg --force-unsafe-io -i /mnt/*.deb'
find root/etc/systemd/system -type l -newer before -delete
umount --recursive root
"""


@dataclasses.dataclass
class Job:
    status: int | None  # None if the guest went down, or was cut off, before the script ended
    output: str
    console: str


def pack(archive, files):
    with tarfile.open(archive, "w", dereference=True) as tar:
        for name, content in files.items():
            if isinstance(content, Path):
                tar.add(content, name)
            else:
                entry = tarfile.TarInfo(name)
                entry.size = len(content.encode())
                tar.addfile(entry, io.BytesIO(content.encode()))


class Guest(contextlib.AbstractContextManager):
    def __init__(self, kernel, architecture="amd64", folder=None, memory=1024, network="none", has_runtimes=True):
        """FOLDER is one that image.make_bootable has filled, to boot in place of the usual image.

        MEMORY is in MiB, and NETWORK is for QEMU's -nic. Under emulation the verifier takes half a minute over the
        language runtimes at each start of fprofd, so a test that runs none can do without them.
        """
        self._has_runtimes = has_runtimes
        self._memory, self._network = memory, network
        cache = folder or (arm64_image.cached() if architecture == "arm64" else image.cached(architecture, kernel))
        self._emulator, self._console = MACHINES[architecture]
        self._cache = cache
        self.kernel = kernel  # of the next boot
        self._folder = tempfile.TemporaryDirectory(prefix="fprof-guest-")
        self._disk = Path(self._folder.name, "disk")
        run("cp", "--sparse=always", cache / "disk", self._disk)

    def __exit__(self, *_):
        self._folder.cleanup()

    def run(self, script, files=None, kernel_arguments="", cpus=2, timeout=300, check=True):
        """Boots, runs SCRIPT with `sh -e` as root in /root, and powers off.

        FILES maps a path in the guest to a Path (a file or a folder) or to text.
        """
        archive = self._disk.with_name("job.tar")
        pack(archive, {"/job/script": script, **(files or {})})
        edits = f"rm /job/status\nrm /job/output\nrm /job.tar\nwrite {archive} job.tar\n"
        run("debugfs", "-w", "-f", "-", self._disk, input=edits)
        unbooted = self._disk.with_name("unbooted")
        run("cp", "--sparse=always", self._disk, unbooted)
        console = self._boot(kernel_arguments, cpus, timeout)
        # As the kernel patches itself, one emulated CPU may run a breakpoint that the other has already removed.
        if "Oops: int3" in console:
            unbooted.replace(self._disk)
            console = self._boot(kernel_arguments, cpus, timeout)
        run("e2fsck", "-p", "-E", "journal_only", self._disk, check=False)  # the power may have been cut
        status = self.read("/job/status")
        job = Job(int(status) if status else None, self.read("/job/output"), console)
        assert not check or job.status == 0, f"status {job.status}:\n{job.output}\nconsole:\n{console[-3000:]}"
        return job

    def install(self, *packages):
        """Adds Debian packages to the disk of a guest of this machine's architecture."""
        with tempfile.TemporaryDirectory() as scratch:
            download_for(self, Path(scratch), *packages)
            run("unshare", "--mount", "--net", "sh", "-ec", INSTALL, "sh", self._disk, cwd=scratch, timeout=600)

    def read(self, path):
        """The text of a file on the guest's disk; empty if there is none."""
        return run("debugfs", "-R", f"cat {path}", self._disk, errors="replace").stdout

    def copy_out(self, path, target):
        """Does nothing if the guest's disk has no such file."""
        run("debugfs", "-R", f"dump {path} {target}", self._disk)

    def _boot(self, kernel_arguments, cpus, timeout):
        console, initrd = self._disk.with_name("console"), self._cache / f"initrd-{self.kernel}"
        arguments = f"root=/dev/nvme0n1 rootwait rw console={self._console} quiet panic=-1 {kernel_arguments}"
        arguments += "" if self._has_runtimes else " systemd.setenv=FPROF_RUNTIMES=none"
        with contextlib.suppress(subprocess.TimeoutExpired):
            run(
                *self._emulator,
                *("-accel", "tcg,thread=multi", "-smp", cpus, "-m", self._memory),
                *("-nodefaults", "-nic", self._network, "-display", "none", "-no-reboot", "-serial", f"file:{console}"),
                *("-drive", f"file={self._disk},format=raw,if=none,id=root,cache=unsafe"),
                *("-device", "nvme,drive=root,serial=root", "-append", arguments),
                *("-kernel", self._cache / f"vmlinuz-{self.kernel}"),
                *(("-initrd", initrd) if initrd.exists() else ()),
                timeout=timeout,
            )
        return console.read_text(errors="replace")


def download_for(guest, folder, *packages):
    """The guest's usual image leaves them out, since their units would slow every boot."""
    (folder / "packages/partial").mkdir(parents=True)
    (folder / "status").write_text(guest.read("/var/lib/dpkg/status"))
    places = (f"-oDir::State::status={folder}/status", f"-oDir::Cache={folder}", "-oDir::Cache::archives=packages")
    options = ("-oDebug::NoLocking=true", "-oAPT::Sandbox::User=root", "--download-only", "--no-install-recommends")
    run("apt-get", *places, *options, "--yes", "install", *packages, timeout=600)
    return folder / "packages"
