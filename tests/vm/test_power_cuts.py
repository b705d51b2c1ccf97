"""The guest is reset while fprofd commits, so that whatever its kernel had not yet written is gone."""

import json
import random
import re

import pytest

import faults
import machine
from endless import named
from guest import Guest
from harness import view

CUTS = 20

SCRIPT = """
mkdir /sys/fs/cgroup/load
start_daemon cuts -F 49 --cgroup /sys/fs/cgroup/load
spin() {{
    sh -c 'echo 0 >/sys/fs/cgroup/load/cgroup.procs; exec "$0"' "$1" &
}}
commit() {{
    until fprofctl status -i cuts.db --format json >/run/status; grep -q '"running"' /run/status; do :; done
}}

cp alpha {program}
spin ./{program}
until fprofctl flat -i cuts.db --comm {program} 2>/dev/null | grep -q alpha; do sleep 0.2; done
kill -STOP $!
until grep -q stopped /proc/$!/status; do :; done
commit
fprofctl flat -i cuts.db --comm {program} --format json >{program}.json
sync

{write_back}
spin ./alpha
sleep 0.2
commit
grep -o '"taken": *[0-9]*' /run/status >/dev/ttyS0
while :; do commit; done &
sleep {delay:.2f}
{stop}
echo b >/proc/sysrq-trigger
"""
# Pages reach the disk all the time, so that the cut can leave some of a commit and not the rest.
EAGER_WRITE_BACK = "echo 1 >/proc/sys/vm/dirty_expire_centisecs; echo 7 >/proc/sys/vm/dirty_writeback_centisecs"


def script(cut, program, chance):
    """Every fourth cut comes while fprofd stops, which moves the WAL into the database."""
    return machine.FUNCTIONS + SCRIPT.format(
        program=program,
        write_back=EAGER_WRITE_BACK if cut % 2 else "",
        delay=chance.uniform(0, 1),
        stop=f"kill $daemon; sleep {chance.uniform(0, 0.3):.2f}" if cut % 4 == 3 else "",
    )


def left_on_disk(guest, folder):
    """A copy, so that recovering the file itself is left to the next boot's fprofd."""
    folder.mkdir()
    for suffix in ("", "-wal", "-journal"):
        guest.copy_out(f"/root/cuts.db{suffix}", folder / f"cuts.db{suffix}")
    return folder / "cuts.db"


@pytest.mark.long
def test_power_cuts(root, tmp_path):
    chance = random.Random(20)
    totals, cuts_that_lost_commits = {}, 0
    with Guest("6.12", has_runtimes=False) as guest:
        for cut in range(CUTS):
            program = f"cut{cut:02}"
            files = {} if cut else machine.PROGRAMS | {"/root/alpha": named("alpha")}
            job = guest.run(script(cut, program, chance), files, check=False)
            committed = re.search(r'"taken": *(\d+)', job.console)
            assert job.status is None and committed, job.output + job.console
            assert "damaged" not in guest.read("/root/cuts.log")
            totals[program] = json.loads(guest.read(f"/root/{program}.json"))["total"]

            database = left_on_disk(guest, tmp_path / program)
            faults.assert_sound(database)
            cuts_that_lost_commits += faults.assert_adds_up(database, cut + 1)["taken"] < int(committed[1])
            for name, total in totals.items():
                assert view("flat", database, "--comm", name)["total"] == total > 0
    assert cuts_that_lost_commits, "no cut dropped a write, so none was a test"


UNASKED = """
mkdir /sys/fs/cgroup/load
sync
start_daemon cuts -F 49 --cgroup /sys/fs/cgroup/load
sh -c 'echo 0 >/sys/fs/cgroup/load/cgroup.procs; exec ./alpha' &
sleep 18
echo b >/proc/sysrq-trigger
"""


@pytest.mark.long
def test_a_power_cut_takes_only_the_last_seconds(root, tmp_path):
    """Left to itself, the kernel would have written none of it yet."""
    with Guest("6.12", has_runtimes=False) as guest:
        guest.run(machine.FUNCTIONS + UNASKED, machine.PROGRAMS | {"/root/alpha": named("alpha")}, check=False)
        status = view("status", left_on_disk(guest, tmp_path / "left"))
    assert status["samples"] > 0 and status["until"] - status["since"] > 9
