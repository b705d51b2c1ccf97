"""An arm64 root, unpacked without running anything in it. It is both the compiler's sysroot and the guest's disk."""

import hashlib
import os
import shlex
import shutil

import image
from harness import ROOT, run

# What job.service does in the other guest.
INIT = """#!/bin/busybox sh
export PATH=/usr/local/bin:/usr/bin:/bin:/busybox
/bin/busybox --install -s /busybox
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
cd /root
tar -C / -xf /job.tar
sh -e /job/script >/job/output 2>&1
echo $? >/job/status
sync
poweroff -f
"""
# Only the kernel's image is taken: NVMe and ext4 are built in.
FETCH_KERNEL = """export APT_CONFIG=$MMDEBSTRAP_APT_CONFIG; cd {folder}
package=$(apt-cache pkgnames linux-image-{series}. | grep -- '-cloud-arm64$' | sort -V | tail -n 1)
apt-get -o APT::Sandbox::User=root download "$package"
dpkg-deb --fsys-tarfile "$package"_*.deb | tar -xO --wildcards './boot/vmlinuz-*' >vmlinuz-{series}
rm "$package"_*.deb"""


def packages():
    libraries = [name for name in (ROOT / "packaging/build-packages").read_text().split() if name.endswith("-dev")]
    return [*libraries, "libgcc-12-dev", "busybox-static", "dash", "coreutils", "sqlite3", "python3-minimal"]


def build(folder):
    root = folder / "root"
    hooks = [FETCH_KERNEL.format(folder=shlex.quote(str(folder)), series=series) for series in image.KERNELS]
    options = ["--variant=extract", "--architectures=arm64", f"--include={','.join(packages())}"]
    image.bootstrap(root, *options, *(f"--extract-hook={hook}" for hook in hooks))
    for link in root.glob("usr/lib/**/*.so"):
        if link.is_symlink() and link.readlink().is_absolute():
            target = os.path.relpath(f"{root}{link.readlink()}", link.parent)
            link.unlink()
            link.symlink_to(target)
    for name in ("busybox", "proc", "sys", "dev", "root", "tmp"):
        (root / name).mkdir(exist_ok=True)
    (root / "sbin").mkdir(exist_ok=True)
    (root / "sbin/init").write_text(INIT)
    (root / "sbin/init").chmod(0o755)
    run("mke2fs", "-q", "-t", "ext4", "-d", root, folder / "disk", "2G")


def cached():
    """The folder that holds `root`, `disk` and `vmlinuz-SERIES`."""
    recipe = hashlib.sha256(repr((INIT, FETCH_KERNEL, packages())).encode()).hexdigest()[:12]
    folder = image.CACHE / f"guest-arm64-{recipe}"
    if not (folder / "disk").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        build(folder)
    return folder
