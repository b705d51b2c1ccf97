"""The archive and the image of the build under test, and a root to install the archive in."""

import functools
import shutil
import tempfile
from pathlib import Path

from harness import BIN, ROOT, run

_output = tempfile.TemporaryDirectory(prefix="fprof-archive-")

# In a PID namespace, fprofd samples only what the script starts.
ENTER = """
mount --bind "$1" "$1"
mount -t proc proc "$1/proc"
mount -t sysfs -o ro sysfs "$1/sys"
touch "$1/dev/null"
mount --bind /dev/null "$1/dev/null"
exec env -i PATH=/usr/local/bin:/usr/bin:/bin /usr/sbin/chroot "$1" sh -ec "$2"
"""
ISOLATE = ("unshare", "--pid", "--kill-child", "--mount", "sh", "-ec", ENTER, "sh")


@functools.cache
def built():
    """The paths of the archive and of the image."""
    return tuple(map(Path, run(ROOT / "packaging/build-archive", BIN.parent, _output.name).stdout.splitlines()))


def make_bare_root(folder):
    """It has a static BusyBox and no library at all."""
    for name in ("bin", "dev", "etc", "proc", "sys", "tmp", "var/lib"):
        (folder / name).mkdir(parents=True)
    shutil.copy("/bin/busybox", folder / "bin")
    run("chroot", folder, "/bin/busybox", "--install", "-s", "/bin")
    (folder / "etc/passwd").write_text("keeper:x:0:0::/:/bin/sh\n")


def run_in(root, script, **options):
    return run(*ISOLATE, root, script, **options)
