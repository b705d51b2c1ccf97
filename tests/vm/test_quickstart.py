"""The README on a machine that has nothing: a fresh root of each Debian release, which then boots on its own kernel."""

import shutil

import pytest

import harness
import image
from guest import Guest

pytestmark = pytest.mark.long

KERNEL_OF = {"bookworm": "6.1", "trixie": "trixie"}
# It is run in a PID namespace, so that fprofd sees only the root's own processes.
ENTER = """
root=$1
shift
mount --bind "$root" "$root"
mount -t proc proc "$root/proc"
mount -t sysfs -o ro sysfs "$root/sys"
exec env -i PATH="$PATH" chroot "$root" "$@"
"""
SERVICE = """
/src/packaging/quickstart >quickstart
systemctl stop fprofd

systemctl start fprofd
/src/build/fprof-demo 3 &
wait $!
while fprofctl status | grep -q 'not answering'; do :; done
fprofctl tree --pid $! >tree
fprofctl flat --since 10m >flat
"""


def run_in(fresh, *command):
    namespaces = ("unshare", "--pid", "--kill-child", "--mount")
    return harness.run(*namespaces, "sh", "-ec", ENTER, "sh", fresh, *command, timeout=900).stdout


def assert_shows_the_demo(tree, flat):
    assert tree.index("_start") < tree.index("count_primes") < tree.index("is_prime")
    assert "sort_numbers" in flat


@pytest.fixture(scope="module", params=KERNEL_OF)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def fresh(root, release, tmp_path_factory):
    folder = tmp_path_factory.mktemp(release) / "root"
    image.bootstrap(folder, release=release)
    shutil.copy("/etc/hosts", folder / "etc/hosts")
    unwanted = [".git", "node_modules", *(path.name for path in harness.ROOT.glob("build*"))]
    shutil.copytree(harness.ROOT, folder / "src", ignore=shutil.ignore_patterns(*unwanted))
    yield folder
    shutil.rmtree(folder.parent)


@pytest.fixture(scope="module")
def first_run(fresh):
    return run_in(fresh, "/src/packaging/quickstart")


def test_quickstart_prints_its_views_twice(fresh, first_run):
    for output in first_run, run_in(fresh, "/src/packaging/quickstart"):
        assert_shows_the_demo(*output.split("\n== fprofctl ")[1:])


def test_quickstart_and_the_service_on_the_releases_own_kernel(release, fresh, first_run):
    run_in(fresh, "/src/packaging/install-packages", "/src/tests/vm/packages")
    image.make_bootable(fresh, fresh.parent, "amd64", [KERNEL_OF[release]], size="4G")
    with Guest(KERNEL_OF[release], folder=fresh.parent) as guest:
        guest.run(SERVICE, timeout=900)
        # Under emulation, naming can take longer than the ten seconds that quickstart's own `flat` looks back.
        assert "count_primes" in guest.read("/root/quickstart")
        assert_shows_the_demo(guest.read("/root/tree"), guest.read("/root/flat"))
