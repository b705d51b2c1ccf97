"""What only a whole machine shows: its CPU time beside the kernel's account, and labels with only cgroup v1."""

import pytest

import machine
from endless import named
from guest import Guest
from harness import view

pytestmark = pytest.mark.long

CONTAINER = "0123456789abcdef" * 4
ONLY_V1 = "systemd.unified_cgroup_hierarchy=0 systemd.legacy_systemd_cgroup_controller=1"
SCRIPT = f"""
! grep cgroup2 /proc/mounts
start_daemon all
systemd-run --wait --unit web timeout 4 /root/alpha || true
box=/sys/fs/cgroup/systemd/docker/{CONTAINER}
mkdir -p $box
sh -c "echo 0 >$box/cgroup.procs; exec timeout 4 /root/alpha" || true
sleep 3
finish
"""


@pytest.fixture(scope="module")
def database(root, tmp_path_factory):
    with Guest("6.1") as guest:
        guest.run(machine.FUNCTIONS + SCRIPT, {**machine.PROGRAMS, "/root/alpha": named("alpha")}, ONLY_V1)
        return machine.fetch_database(guest, "all", tmp_path_factory.mktemp("v1") / "all.db")


def test_units_and_containers_come_from_cgroup_v1(database):
    for key, label in ("unit", "web.service"), ("container", CONTAINER):
        rows = view("ps", database, "--comm", "alpha", "--split", key)["rows"]
        assert {row["name"] for row in rows} == {label, "(none)"}


def test_the_machines_cpu_time_agrees_with_the_kernels_account(database):
    status = view("status", database)
    assert status["compared_kernel_ns"] > 7e9
    assert status["compared_stored_ns"] + status["compared_lost_ns"] == pytest.approx(
        status["compared_kernel_ns"], rel=0.1
    )
