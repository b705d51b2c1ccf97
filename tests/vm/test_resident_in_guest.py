"""`--kind resident` reads page tables, whose form depends on the kernel and the architecture."""

import json

import pytest

import harness
import machine
from guest import Guest

pytestmark = pytest.mark.long

FILL = """
mkfifo steps answers
fprofd --db resident.db --kind resident -F 1000 --ready-fd 3 3>started &
until [ -s started ]; do kill -0 $!; sleep 0.2; done
./pages <steps >answers &
pages=$!
exec 3>steps 4<answers
step() { echo "$1" >&3; read -r answer <&4; }
look() {
    sleep 2.5
    while fprofctl status -i resident.db | grep -q 'not answering'; do :; done
    fprofctl flat -i resident.db --kind resident --pid $pages --format json >$1.json
}
sleep 15 # After many faults, fprofd sees so few of them that it may miss a few hundred huge ones.
step 'huge 384'; step 'churn 100'; step 'keep 64'; look filled
"""
SWAP = """
dd if=/dev/zero of=swap bs=1M count=128 status=none; chmod 600 swap; mkswap -q swap; swapon swap
step 'swap 48'; look swapped
step 'copy 48'; look copied # It grows while its source comes back from swap.
step 'swap 48'
step 'populate 64' # No stack has these pages, and the one that brings others back from swap must not get them.
step 'rewrite 64'; look back
step 'protect 64'; step 'share 16'; look protected
"""


def assert_profile(guest, name, **expected):
    found = {row["name"]: row["total"] / 2**20 for row in json.loads(guest.read(f"/root/{name}.json"))["rows"]}
    assert {name: found.get(name, 0) for name in expected} == pytest.approx(expected, rel=0.15, abs=4), found


# The emulated CPU has five levels of page tables, unless the kernel is told otherwise.
# On a busy host, its timer can be too late for the check at boot.
@pytest.mark.parametrize("kernel, arguments", [("6.1", "no5lvl no_timer_check"), ("6.12", "no_timer_check")])
def test_small_and_huge_pages_are_found_and_keep_their_stack_through_swap(root, kernel, arguments):
    with Guest(kernel, has_runtimes=False) as guest:
        guest.run(FILL + SWAP, machine.PROGRAMS | {"/root/pages": harness.workload("pages.c")}, arguments, timeout=600)
        assert_profile(guest, "filled", churn=0, huge=384, keep=64)
        assert_profile(guest, "swapped", keep=16)
        assert_profile(guest, "copied", copy=48, keep=64)
        assert_profile(guest, "back", keep=64, rewrite=0)
        assert_profile(guest, "protected", keep=64)
