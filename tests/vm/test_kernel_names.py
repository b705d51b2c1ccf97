"""Names that depend on the kernel: its filesystems' identities of files, and code that it loads late."""

import re

import pytest

import machine
from endless import assert_spins_in, named
from guest import Guest
from harness import count, folded, view, workload

pytestmark = pytest.mark.long

SCRIPT = """
mount --bind /dev/null /proc/kallsyms
modprobe -a overlay btrfs loop
truncate -s 16M disk
mkfs.btrfs -q --mixed disk
mkdir volumes mounted
mount -o loop disk volumes
for name in alpha omega; do
    btrfs subvolume create volumes/$name
    mkdir $name.lower $name.upper $name.work
    for folder in volumes/$name $name.lower; do
        cp $name $folder/app
        touch -d @1000000000 $folder/app
    done
done
[ "$(stat -c '%i %s %y' volumes/alpha/app)" = "$(stat -c '%i %s %y' volumes/omega/app)" ]
[ ! -d /sys/module/wp512 ]

start_daemon names -F 199
for program in alpha omega; do
    layers=lowerdir=$program.lower,upperdir=$program.upper,workdir=$program.work
    burn overlay_$program unshare --mount sh -c "mount -t overlay overlay -o $layers mounted && exec mounted/app"
    burn btrfs_$program unshare --mount sh -c "mount --bind volumes/$program mounted && exec mounted/app"
done
modprobe -a algif_hash wp512
burn module ./in_kernel module
burn bpf ./in_kernel bpf
finish
"""


@pytest.fixture(scope="module", params=["6.1", "6.12"])
def profile(request, root, tmp_path_factory):
    files = {f"/root/{name}": named(name) for name in ("alpha", "omega")}
    files["/root/in_kernel"] = workload("endless/in_kernel.c")
    with Guest(request.param, has_runtimes=False) as guest:
        guest.run(machine.FUNCTIONS + SCRIPT, machine.PROGRAMS | files)
        database = machine.fetch_database(guest, "names", tmp_path_factory.mktemp("names") / "names.db")
        return database, {label: pid for label, (pid, _, _) in machine.burns(guest).items()}


@pytest.mark.parametrize("filesystem", ["overlay", "btrfs"])
@pytest.mark.parametrize("name, other", [("alpha", "omega"), ("omega", "alpha")])
def test_programs_at_one_path(profile, filesystem, name, other):
    database, pids = profile
    pid = pids[f"{filesystem}_{name}"]
    assert_spins_in(database, pid, name, other, "--comm", "app")
    assert {row["module"] for row in view("flat", database, "--pid", pid)["rows"] if row["name"] == name} == {"app"}


def test_module_loaded_later(profile):
    database, pids = profile
    hottest = view("flat", database, "--pid", pids["module"])["rows"][0]
    assert (hottest["module"], hottest["name"].split("_")[0]) == ("[wp512]", "wp512")


def test_bpf_program_loaded_later(profile):
    database, pids = profile
    stacks = folded(database, "--pid", pids["bpf"])
    assert count(stacks, lambda frames: re.fullmatch(r"bpf_prog_\w{16}_latecomer_\[k]", frames[-1])) >= 5, stacks
