"""Events under a real systemd, with fprofd as its service. One guest boots twice, once on each kernel."""

import json
import re

import pytest

import image
from guest import Guest
from harness import workload
from test_service import package  # noqa: F401

pytestmark = pytest.mark.long

UNIT = """
[Service]
ExecStartPre=/bin/true
ExecStart=/opt/api idle

[Install]
WantedBy=multi-user.target
"""
FUNCTIONS = """
trap 'journalctl -b -u fprofd --no-pager' EXIT
settle() {
    sleep 3
    while fprofctl status | grep -q 'not answering'; do :; done
}
deaths() {
    systemd-run --wait --unit faulty-$1 /opt/crasher segfault || true
    systemd-run --wait --unit greedy-$1 -p MemoryMax=48M /opt/crasher grow || true
    settle
}
"""
FIRST = """
install api api-slower crasher /opt
dpkg -i fprof.deb
useradd -G fprof member
useradd stranger
systemctl enable --now api
settle
systemctl restart api
settle
systemctl restart fprofd
settle
install api-slower /opt/api
systemctl restart api
settle
systemd-run --unit looping -p Restart=always -p RestartSec=0.1 -p StartLimitIntervalSec=0 /opt/crasher give_up
until [ "$(systemctl show --value -p NRestarts looping)" -ge 12 ]; do sleep 0.5; done
systemctl stop looping
deaths first
setpriv --reuid member --regid member --init-groups fprofctl mark 'by a member'
! setpriv --reuid stranger --regid stranger --init-groups fprofctl mark 'by a stranger' 2>stranger.err
systemctl stop fprofd
fprofctl mark 'by root, with no fprofd'
systemctl start fprofd
settle
install api /opt/api
"""
SECOND = """
until systemctl is-active fprofd api; do sleep 1; done
deaths second
fprofctl events --format json >events.json
fprofctl events
"""


@pytest.fixture(scope="module")
def outcome(root, package):  # noqa: F811
    files = {
        "/root/fprof.deb": package,
        "/root/api": workload("service.c"),
        "/root/api-slower": workload("service.c", "-DCHECKING=0.004"),
        "/root/crasher": workload("crasher.c", "-D_GNU_SOURCE", "-pthread"),
        "/etc/systemd/system/api.service": UNIT,
    }
    with Guest(image.KERNELS[0], has_runtimes=False) as guest:
        guest.run(FUNCTIONS + FIRST, files, timeout=600)
        guest.kernel = image.KERNELS[1]
        print(guest.run(FUNCTIONS + SECOND, timeout=600).output)
        return json.loads(guest.read("/root/events.json"))["rows"], guest.read("/root/stranger.err")


@pytest.fixture
def events(outcome):
    def of(types, unit=None):
        return [row for row in outcome[0] if row["type"] in types.split() and (not unit or row["unit"] == unit)]

    return of


def test_each_boot_is_there_once(events):
    assert [re.match(r"Linux (\d+\.\d+)", row["text"])[1] for row in events("boot")] == list(image.KERNELS)


def test_a_start_with_two_commands_is_one(events):
    types = [row["type"] for row in events("start stop", "api.service")]
    assert types[:5] == ["start", "stop", "start", "stop", "start"]


def test_only_new_builds_are_deploys_even_across_a_reboot(events):
    """The unit that runs these scripts has a new one too."""
    deploys = [(row["unit"], row["program"]) for row in events("deploy") if row["unit"] != "job.service"]
    assert deploys == [("api.service", "api")] * 2
    assert events("deploy")[1]["time"] > events("boot")[1]["time"]


@pytest.mark.parametrize("boot", ["first", "second"])
def test_a_segfault_and_an_oom_kill(events, boot):
    (crash,) = events("crash oom", f"faulty-{boot}.service")
    assert [frame.split()[0] for frame in crash["stack"][:4]] == ["store_total", "parse_order", "segfault", "main"]
    (kill,) = events("crash oom", f"greedy-{boot}.service")
    assert (kill["type"], kill["program"]) == ("oom", "crasher")
    assert 40 <= int(re.search(r"(\d+) MiB", kill["text"])[1]) <= 52


def test_a_crash_loop_has_few_rows(events):
    (crash,) = events("crash", "looping.service")
    starts = events("start", "looping.service")
    assert crash["count"] >= 12 and sum(row["count"] for row in starts) >= 12 and len(starts) == 4


def test_who_may_mark(outcome, events):
    assert [row["text"] for row in events("mark")] == ["by a member", "by root, with no fprofd"]
    assert "no permission" in outcome[1]
