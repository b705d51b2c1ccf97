"""CPUs come and go, the machine sleeps, its clock is set, its limit is lowered, and it reboots."""

import pytest

import faults
import image
import machine
from endless import named
from guest import Guest
from harness import view

pytestmark = pytest.mark.long

FIRST_BOOT = """
cpu=/sys/devices/system/cpu/cpu1/online
grep -qx 0 $cpu
start_daemon all
burn first_cpu taskset -c 0 ./alpha
echo 1 >$cpu
burn cpu_came_late taskset -c 1 ./alpha
echo 0 >$cpu
echo 1 >$cpu
burn cpu_came_back taskset -c 1 ./alpha

rtcwake --mode mem --seconds 4
burn first_cpu_awake taskset -c 0 ./alpha
burn second_cpu_awake taskset -c 1 ./alpha

date -s '+400 days'
burn clock_ahead ./alpha
date -s '-400 days -1 hour'
burn clock_behind ./alpha
date -s '+1 hour'
burn clock_right ./alpha
finish
"""
SECOND_BOOT = """
sysctl kernel.perf_event_max_sample_rate=50
start_daemon all -F 2000
ticks=200
burn rebooted ./omega
finish
"""
STEPS = "first_cpu cpu_came_late cpu_came_back first_cpu_awake second_cpu_awake clock_ahead clock_behind clock_right"


@pytest.fixture(scope="module", params=image.KERNELS)
def guest(request, root):
    with Guest(request.param, has_runtimes=False) as running:
        yield running


@pytest.fixture(scope="module")
def first_boot(guest, tmp_path_factory):
    files = {**machine.PROGRAMS, "/root/alpha": named("alpha"), "/root/omega": named("omega")}
    guest.run(machine.FUNCTIONS + FIRST_BOOT, files, "maxcpus=1")
    return machine.fetch_database(guest, "all", tmp_path_factory.mktemp("first") / "all.db"), machine.burns(guest)


@pytest.fixture(scope="module")
def second_boot(guest, first_boot, tmp_path_factory):
    job = guest.run(machine.FUNCTIONS + SECOND_BOOT)
    return machine.fetch_database(guest, "all", tmp_path_factory.mktemp("second") / "all.db"), job.output


def window(began, ended):
    return "--since", f"@{began:.3f}", "--until", f"@{ended:.3f}"


@pytest.mark.parametrize("step", STEPS.split())
def test_every_step_is_sampled_at_its_time(first_boot, step):
    database, burns = first_boot
    pid, *times = burns[step]
    total = view("ps", database, "--pid", pid, "--comm", "alpha")["total"]
    assert total >= 10  # of 40: emulation drops ticks
    # Stopping may take a sample or two.
    assert view("ps", database, "--pid", pid, "--comm", "alpha", *window(*times))["total"] >= total - 2


def test_the_machine_slept_and_no_sample_was_lost(first_boot):
    database, burns = first_boot
    assert burns["first_cpu_awake"][1] - burns["cpu_came_back"][2] > 2
    status = view("status", database)
    assert status["samples"] + status["lost"] == status["taken"] and not faults.own_losses(status)


def test_a_reboot_overwrites_and_expires_nothing(first_boot, second_boot):
    (before, burns), (after, _) = first_boot, second_boot
    for pid, *times in burns.values():
        selection = ("--pid", pid, *window(*times))
        assert view("flat", after, *selection)["rows"] == view("flat", before, *selection)["rows"]
    assert view("flat", after, "--comm", "omega")["rows"][0]["name"] == "step"


def test_a_rate_above_the_limit_is_lowered_and_weighs_each_sample(second_boot):
    database, log = second_boot
    assert "50 Hz" in log and "perf_event_max_sample_rate" in log
    assert view("status", database)["frequency"] == 50
    profile = view("ps", database, "--comm", "omega")
    assert profile["total_ns"] == profile["total"] * 20_000_000
    assert profile["total_ns"] >= 1e9  # of two seconds
