"""`--kind alloc`, `live` and `faults`, on allocations of known size."""

import re
import shutil
import subprocess

import pytest

import harness
from harness import fprofctl

pytestmark = pytest.mark.unsanitized

MB = 1 << 20
# Bytes and allocations, of those made and of those left at the end.
MADE = dict(small=(100_000, 1000), zeroed=(21_000, 30), growing=(55_000, 10), aligned=(4480, 3), objects=(10_000, 5))
MADE |= dict(given_away=(3 * MB, 1), inherited=(7777, 1), in_child=(4444, 1))
LEFT = dict(zeroed=(21_000, 30), growing=(10_000, 1), aligned=(2560, 1), inherited=(7777, 1), in_child=(4444, 1))


def heap():
    return harness.workload("heap.cc")


def record(database, *command, exact=False, status=7):
    options = ["--kind", "alloc", *["--exact"] * exact]
    done = fprofctl("record", "-o", database, *options, "--", *command, check=False)
    assert done.returncode == status, done.stderr
    return done


def totals(database, kind, names, *options):
    view = harness.view("flat", database, "--kind", kind, *options)
    assert (view["unit"], view["lost"], view["incomplete"]) == ("bytes", 0, 0)
    return {row["name"]: (row["total"], row["total_count"]) for row in view["rows"] if row["name"] in names}


@pytest.fixture(scope="module")
def known(root, tmp_path_factory):
    database = tmp_path_factory.mktemp("heap") / "known.db"
    record(database, heap(), "known", exact=True)
    return database


def test_exact_bytes_and_counts_through_realloc_threads_and_fork(known):
    assert totals(known, "alloc", MADE) == MADE
    assert totals(known, "live", MADE) == LEFT
    status = harness.view("status", known)
    assert status["taken"] == status["samples"]


def test_every_way_in_agrees(known, tmp_path):
    assert dict(harness.folded(known, "--kind", "live", "--from", "zeroed")) == {("zeroed",): 21_000}
    query = "SELECT sum(weight) AS bytes, sum(count) AS count FROM samples WHERE function = 'growing'"
    assert harness.view("sql", known, "--kind", "live", query)["rows"] == [{"bytes": 10_000, "count": 1}]
    by_argument = query.replace("samples", "samples(NULL, NULL, 'alloc')")
    assert harness.view("sql", known, by_argument)["rows"] == [{"bytes": 55_000, "count": 10}]
    fprofctl("export", "-i", known, "--kind", "alloc", "--format", "db", "-o", tmp_path / "copy")
    assert totals(tmp_path / "copy", "live", MADE) == LEFT
    fprofctl("export", "-i", known, "--kind", "alloc", "--format", "pprof", "-o", tmp_path / "pprof")
    assert harness.view("flat", tmp_path / "pprof", "--from", "growing")["total"] == 55_000
    assert sum(row["total"] for row in harness.view("timeline", known, "--kind", "alloc")["rows"]) > 3 * MB
    assert re.search(r"3\.0 MiB +1 .* given_away", fprofctl("flat", "-i", known, "--kind", "alloc").stdout)


@pytest.mark.parametrize("verb", ["flat", "tree", "stacks", "ps"])
def test_a_view_of_a_heap_needs_no_kind(known, verb):
    done, asked = fprofctl(verb, "-i", known), fprofctl(verb, "-i", known, "--kind", "alloc")
    assert done.stdout == asked.stdout
    assert "this is --kind alloc" in done.stderr and "this is" not in asked.stderr


def test_a_comparison_of_heaps_needs_a_kind(known):
    assert "add --kind alloc" in fprofctl("diff", "-i", known, "--base", known, check=False).stderr


def test_asking_for_what_is_not_there(known):
    assert (
        "no samples of --kind cpu, but has alloc" in fprofctl("flat", "-i", known, "--kind", "cpu", check=False).stderr
    )
    assert "snapshot" in fprofctl("spans", "-i", known, "--kind", "live", check=False).stderr


def test_many_threads_lose_nothing(root, database):
    record(database, heap(), "threads", exact=True)
    assert totals(database, "alloc", ["small"]) == {"small": (20_000_000, 200_000)}
    assert not totals(database, "live", ["small"])


def test_sampled_bytes_are_within_a_tenth(root, database):
    record(database, heap(), "churn")
    found = totals(database, "alloc", ["tiny", "middling", "large", "huge"])
    for name, size, parts in ("tiny", 64, 1), ("middling", 4096, 4), ("large", 100_000, 7), ("huge", 4 * MB, 8):
        assert found[name] == pytest.approx((parts * 512 * MB, parts * 512 * MB / size), rel=0.1)


def test_a_planted_leak_tops_the_live_diff(root, database):
    before, after = record(database, heap(), "leak").stdout.split()
    options = ("--kind", "live", "--base-until", before, "--until", after)
    top, *others = harness.view("diff", database, *options)["rows"]
    assert top["name"] == "leak" and top["self_change"] == pytest.approx(30e6, rel=0.3)
    assert top["count_change"] == pytest.approx(300, rel=0.3)
    assert [row["self_change"] for row in others if row["name"] in ("given_away", "large")] == [0]
    assert re.search(r"\+\d\d\.\d MiB +\+\d\d\d .* leak", fprofctl("diff", "-i", database, *options).stdout)


@pytest.mark.parametrize("exact", [False, True])
def test_programs_behave_as_they_do_alone(root, database, exact):
    script = (
        "seq 20000 | sort -r --parallel 2 | xz -T2 | md5sum; perl -e 'fork || exit; wait; print 1'; ls /none; exit 3"
    )
    alone, profiled = harness.run("sh", "-c", script, check=False), record(
        database, "sh", "-c", script, exact=exact, status=3
    )
    assert (profiled.stdout, profiled.stderr) == (alone.stdout, alone.stderr)


def test_a_program_that_cannot_be_followed_gets_a_message(root, database, tmp_path):
    set_uid = shutil.copy("/bin/true", tmp_path)
    harness.run("sh", "-c", 'chown nobody "$0" && chmod u+s "$0"', set_uid)
    go = "/usr/lib/go/bin/gofmt"
    for program, cause in (harness.workload("split.c", "-static"), "static"), (go, "Go program"), (set_uid, "set-uid"):
        assert cause in record(database, program, status=1).stderr and not database.exists()
    assert "no allocation was seen" in record(database, "true", status=0).stderr


@pytest.mark.long
@pytest.mark.parametrize("exact", [False, True])
def test_a_running_process(cgroup, database, exact):
    server = cgroup.start(heap(), "serve", stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    scope = ["--kind", "alloc", *["--exact"] * exact, "--pid", server.pid, "--config", "/dev/null", "--db", database]
    with harness.start(harness.FPROFD, *scope, stderr=subprocess.PIPE, text=True) as daemon:
        assert "ready" in daemon.stderr.readline()
        server.stdin.write(b"x")
        assert server.stdout.read(1) == b"\n"
        daemon.terminate()
    own = set(MADE) - {"in_child"} if exact else {"given_away"}
    assert totals(database, "alloc", own) == {name: MADE[name] for name in own}
    if exact:
        assert totals(database, "live", own) == {name: LEFT[name] for name in own & set(LEFT)}
    else:
        assert "given_away" not in fprofctl("flat", "-i", database, "--kind", "live", check=False).stdout


@pytest.mark.long
def test_totals_agree_with_heaptrack(root, database, tmp_path):
    if not shutil.which("heaptrack"):
        pytest.skip("needs heaptrack")
    command = ["sqlite3", ":memory:", "CREATE TABLE t AS SELECT value, hex(value * 7) FROM generate_series(1, 50000)"]
    harness.run("heaptrack", "-o", tmp_path / "peer", *command)
    harness.run("heaptrack_print", "-H", tmp_path / "sizes", *tmp_path.glob("peer.*"))
    sizes = [tuple(map(int, line.split())) for line in (tmp_path / "sizes").read_text().splitlines()]
    record(database, *command, exact=True, status=0)
    view = harness.view("flat", database, "--kind", "alloc")
    # heaptrack brings libstdc++ along, which allocates 72,704 bytes.
    assert view["total"] == pytest.approx(sum(size * count for size, count in sizes), abs=75_000)
    assert view["count"] == pytest.approx(sum(count for _, count in sizes), abs=5) and view["count"] > 50_000


def test_faults_weigh_the_memory_that_they_bring_in(cgroup, database):
    with harness.Daemon(cgroup, database, "-F", 999, "--kind", "cpu,faults"):
        cgroup.run(harness.workload("waits.c"), "touch")
    rows = {row["name"]: row["self"] for row in harness.view("flat", database, "--kind", "faults")["rows"]}
    assert (rows["small_pages"], rows["huge_pages"]) == pytest.approx((60 * MB, 100 * MB), rel=0.1)
    assert harness.view("flat", database)["unit"] == "samples"


@pytest.mark.parametrize(
    "flags", [["-fsanitize=address"], ["-Wl,--no-as-needed", "-l:libjemalloc.so.2"]], ids=["asan", "jemalloc"]
)
def test_an_allocator_with_operators_of_its_own(root, database, flags, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
    record(database, harness.workload("heap.cc", *flags), "known", exact=True)
    assert totals(database, "alloc", MADE) == MADE
    assert totals(database, "live", MADE) == LEFT


@pytest.mark.long
def test_blocks_past_the_limit_of_a_running_process_are_lost_for_that_reason(cgroup, database):
    """Each is large enough to be sampled, and only its header is touched."""
    script = "import ctypes, sys; print(flush=True); input(); c = ctypes.CDLL(None); c.mallopt(-4, 0)\n"
    script += "for _ in range(270_000): c.malloc(1 << 19)"
    process = cgroup.start("python3", "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    with harness.Daemon(cgroup, database, "--pid", process.pid, "--kind", "alloc", "--max-memory", "4G"):
        process.communicate(b"\n")
    losses = {row["reason"]: row["count"] for row in harness.view("status", database)["losses"]}
    assert losses["too many sampled heap blocks were live"] >= 270_000 - (1 << 18)
