"""`record --event` on the older kernels, and within an NMI, as a hardware counter's interrupt is on x86."""

import json

import pytest

import harness
import image
from guest import Guest
from machine import PROGRAMS

NMIS = 40
# The kernel asks each other CPU for its backtrace with an NMI, and a tracepoint fires in that.
SCRIPT = f"""
fprofctl record -F 199 -o calls.db --event syscalls:sys_enter_getppid --event page-faults -- ./perf_events calls 20000
fprofctl flat -i calls.db --event syscalls:sys_enter_getppid --format json >calls.json
fprofctl flat -i calls.db --event page-faults --format json >faults.json
fprofctl record -o nmi.db --exact --event nmi:nmi_handler --kind wall -- sh -ec '
    taskset -c 1 ./perf_events spin 10000000000 &
    sleep 2
    taskset -c 0 sh -c "for i in \\$(seq {NMIS}); do echo l >/proc/sysrq-trigger; sleep 0.05; done"
    kill $!'
fprofctl flat -i nmi.db --event nmi:nmi_handler --comm perf_events --format json >nmi.json
"""


@pytest.mark.long
@pytest.mark.parametrize("kernel", image.KERNELS)
def test_events_add_up_and_an_nmi_gets_a_whole_stack(root, kernel):
    with Guest(kernel, has_runtimes=False) as guest:
        guest.run(
            SCRIPT, PROGRAMS | {"/root/perf_events": harness.workload("perf_events.c", "-fno-ipa-cp")}, timeout=600
        )
        views = [json.loads(guest.read(f"/root/{name}.json")) for name in ("calls", "faults", "nmi")]
    calls, faults, nmi = ({row["name"]: row["total"] for row in view["rows"]} for view in views)
    print(calls["calls_often"], faults["touches"], nmi, views[-1]["total"], views[-1]["lost"])
    assert calls["calls_often"] == pytest.approx(60_000, rel=0.05)
    assert faults["touches"] == pytest.approx(2000, rel=0.05)
    # One that comes within the timer's program is dropped by the kernel.
    assert nmi["_start"] == nmi["spin"] == views[-1]["total"] >= NMIS / 2
