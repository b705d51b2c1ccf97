"""fprofd as a user meets it: installed, started by systemd, and sampling a whole machine."""

import json

import pytest

import harness
import image
from guest import Guest

SCRIPT = """
systemd-sysusers fprof.conf
systemctl daemon-reload
useradd --groups fprof member
useradd stranger
as_user() {
    user=$1
    shift
    setpriv --reuid $user --regid $user --init-groups "$@"
}
refused() {
    ! "$@"
}

systemctl start fprofd
./demo 3 &
wait $!
# Under emulation the first naming can take longer than a query waits for it.
while fprofctl status | grep -q 'not answering'; do :; done
fprofctl tree --pid $! --format json >tree.json
fprofctl tree --pid $! >tree.txt
fprofctl flat --since 10m >flat.txt
fprofctl export --pid $! --format folded >folded
as_user member fprofctl flat --pid $! --format json >member.json
refused as_user stranger fprofctl flat >stranger.out 2>stranger.err
refused as_user stranger cat /var/lib/fprof/fprof.db
stat -c '%a %U:%G %n' /var/lib/fprof /var/lib/fprof/fprof.db >modes

./demo 1 &
wait $!
systemctl stop fprofd
systemctl show fprofd -p Result -p ExecMainStatus >result
as_user member fprofctl flat --pid $! --format json >last.json
"""
OUTPUTS = "tree.json tree.txt flat.txt folded member.json stranger.out stranger.err modes result last.json".split()


@pytest.fixture(scope="module", params=image.KERNELS)
def outputs(request, root, tmp_path_factory):
    """The files that SCRIPT leaves, from one boot."""
    staged = tmp_path_factory.mktemp("staged")
    harness.run("env", f"DESTDIR={staged}", "cmake", "--install", harness.BIN.parent)
    files = {f"/{path.relative_to(staged)}": path for path in staged.rglob("*") if path.is_file()}
    files["/root/demo"] = harness.workload("../../packaging/demo.c")
    with Guest(request.param) as guest:
        guest.run(f"trap 'journalctl -u fprofd' EXIT\n{SCRIPT}", files)
        return {name: guest.read(f"/root/{name}") for name in OUTPUTS}


def totals(flat):
    return {row["name"]: row["total"] for row in json.loads(flat)["rows"]}


def paths(node, above=()):
    yield above + (node["name"],)
    for child in node["children"]:
        yield from paths(child, above + (node["name"],))


def test_tree_is_whole_from_start(outputs):
    # The PID was the shell's until its exec, so there may be a second root.
    (process,) = (root for root in json.loads(outputs["tree.json"])["roots"] if root["name"].startswith("demo"))
    ends = {(path[1], *path[-3:]) for path in paths(process) if len(path) > 3}
    assert ("_start", "main", "count_primes", "is_prime") in ends
    assert "_start" in outputs["tree.txt"] and "count_primes" in outputs["tree.txt"]


def test_stacks_are_whole(outputs):
    stacks = harness.parse_folded(outputs["folded"])
    total = harness.count(stacks)
    assert total >= 150  # half of three seconds at 99 Hz: emulation drops ticks
    assert harness.count(stacks, lambda frames: frames[0] == "_start" and "main" in frames) >= 0.9 * total
    assert harness.count(stacks, lambda frames: frames[0].startswith("[")) <= 0.01 * total
    assert harness.count(stacks, lambda frames: "draw_numbers" in frames and frames[-1].endswith("_[k]"))


def test_flat_shows_the_recent_past(outputs):
    assert "count_primes" in outputs["flat.txt"] and "sort_numbers" in outputs["flat.txt"]


def test_member_of_the_group_needs_no_root(outputs):
    assert totals(outputs["member.json"])["count_primes"] > 0


def test_stranger_is_refused_and_told_of_the_group(outputs):
    assert outputs["stranger.out"] == ""
    (line,) = outputs["stranger.err"].splitlines()
    assert "group" in line
    assert outputs["modes"].splitlines() == ["750 root:fprof /var/lib/fprof", "640 root:fprof /var/lib/fprof/fprof.db"]


def test_stop_is_clean_and_keeps_the_last_samples(outputs):
    assert sorted(outputs["result"].split()) == ["ExecMainStatus=0", "Result=success"]
    assert totals(outputs["last.json"])["main"] >= 50
