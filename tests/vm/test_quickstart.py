"""quickstart on a machine that has nothing: a fresh Debian 12 root, in a PID namespace so that it sees only itself."""

import shutil

import pytest

import harness
import image

ENTER = """
mount --bind "$1" "$1"
mount -t proc proc "$1/proc"
mount -t sysfs -o ro sysfs "$1/sys"
exec env -i PATH="$PATH" chroot "$1" /src/packaging/quickstart
"""


@pytest.mark.long
def test_quickstart_prints_its_views_twice(root, tmp_path):
    fresh = tmp_path / "root"
    image.bootstrap(fresh)
    shutil.copy("/etc/hosts", fresh / "etc/hosts")
    unwanted = [".git", *(path.name for path in harness.ROOT.glob("build*"))]
    shutil.copytree(harness.ROOT, fresh / "src", ignore=shutil.ignore_patterns(*unwanted))
    for _ in range(2):
        done = harness.run("unshare", "--pid", "--kill-child", "--mount", "sh", "-ec", ENTER, "sh", fresh, timeout=900)
        _, tree, flat = done.stdout.split("\n== fprofctl ")
        assert tree.index("_start") < tree.index("count_primes") < tree.index("is_prime")
        assert "sort_numbers" in flat
    shutil.rmtree(fresh)
