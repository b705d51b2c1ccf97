"""No call gets past the heap's hooks unnoticed, and the hooks break no program."""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

import harness
from harness import fprofctl

pytestmark = pytest.mark.unsanitized

MB = 1 << 20
LIBRARIES = dict(JEMALLOC="libjemalloc.so.2", MIMALLOC="libmimalloc.so", TCMALLOC="libtcmalloc_minimal.so.4")
ALLOCATORS = ["LIBC", *LIBRARIES]
PYTHONS = ["/usr/bin/python3", *os.environ.get("FPROF_PYTHONS", "").split()]


def record(database, *command, exact=False):
    return fprofctl("record", "--kind", "alloc", *["--exact"] * exact, "-o", database, "--", *command)


def held(database, pattern, *options, kind="live"):
    rows = harness.view("flat", database, "--kind", kind, *options)["rows"]
    return {row["name"]: row["self"] for row in rows if re.match(pattern, row["name"]) and row["self"]}


def allocators(name, *flags):
    library = ["-Wl,--no-as-needed", f"-l:{LIBRARIES[name]}"] if name in LIBRARIES else []
    return harness.workload("allocators.cc", f"-D{name}", "-w", *library, *flags)


def check_cases(database, program, unseen=()):
    cases = set(re.findall(r" T ((?:keeps|frees)_\w+)", harness.run("nm", program).stdout)) - set(unseen)
    rows = harness.view("flat", database, "--kind", "live")["rows"]
    live = {row["name"]: row["total"] for row in rows if re.match("keeps_|frees_", row["name"])}
    assert live == {name: MB for name in cases if name.startswith("keeps_")} and len(live) >= 6
    assert held(database, "frees_", kind="alloc") == {name: MB for name in cases if name.startswith("frees_")}


@pytest.mark.parametrize("name", ALLOCATORS)
def test_each_allocators_own_functions(root, database, name):
    record(database, allocators(name))
    check_cases(database, allocators(name))


@pytest.mark.long
@pytest.mark.parametrize("name", ALLOCATORS)
def test_they_are_exact_too_and_need_no_lazy_binding(root, database, name):
    program = allocators(name, "-Wl,-z,now,-z,relro", "-fno-plt", "-no-pie")
    record(database, program, exact=True)
    check_cases(database, program)


def serve(cgroup, *command):
    server = cgroup.start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    assert server.stdout.read(1) == b"\n"
    return server


def ask(server):
    server.stdin.write(b"x")
    assert server.stdout.read(1) == b"\n"


@pytest.mark.long
@pytest.mark.parametrize("name", ALLOCATORS)
def test_each_allocator_in_a_running_process(cgroup, database, name):
    server = serve(cgroup, allocators(name), "served")
    with harness.Daemon(cgroup, database, "--pid", server.pid, "--kind", "alloc"):
        ask(server)
    check_cases(database, allocators(name), unseen=["frees_with_heap"])


def are_probes_at_rest(daemon):
    threads = Path(f"/proc/{daemon.process.pid}/task").iterdir()
    watcher = next(thread for thread in threads if (thread / "comm").read_text() == "fprofd-probes\n")
    return "nanosleep" in (watcher / "wchan").read_text()


@pytest.mark.long
@pytest.mark.parametrize("exits_first", [False, True])
def test_the_probes_outlast_the_main_thread(cgroup, database, exits_first):
    server = serve(cgroup, allocators("LIBC"), "served-by-thread")
    if exits_first:
        ask(server)
    with harness.Daemon(cgroup, database, "--pid", server.pid, "--kind", "alloc") as daemon:
        if not exits_first:
            ask(server)
            harness.wait_until(lambda: harness.view("status", database)["losses"], "the move")
            harness.wait_until(lambda: are_probes_at_rest(daemon), "the end of the move")
        ask(server)
    check_cases(database, allocators("LIBC"))
    losses = [(row["reason"], row["count"]) for row in harness.view("status", database)["losses"]]
    assert losses == [("the probes were moving to another thread", 1)] * (not exits_first)


@pytest.mark.parametrize("binding", ["lazy", pytest.param("now", marks=pytest.mark.long)])
def test_a_plugin_that_binds_deep(root, database, binding):
    plugin = harness.workload("heap_lives.c", "-DPLUGIN", "-shared", "-fPIC", f"-Wl,-z,{binding}")
    record(database, harness.workload("heap_lives.c"), "plugin", plugin)
    assert held(database, "plugin_|given_") == dict(plugin_starts=MB, plugin_swaps=2 * MB)


def test_each_plugin_of_a_c_program_keeps_its_own_operator_new(root, database):
    """Loading the system's C++ library for them would also shut out a newer one that a later plugin ships."""
    own, built_in, shared = (
        harness.workload("cxx_plugin.cc", "-shared", "-fPIC", "-w", *flags)
        for flags in (["-DOWN_NEW", "-static-libstdc++"], ["-static-libstdc++"], [])
    )
    done = record(database, harness.workload("heap_lives.c"), "plugins", own, built_in, shared, own, exact=True)
    assert done.stdout == "0011"
    rows = harness.view("flat", database, "--kind", "live")["rows"]
    assert sum(row["total"] for row in rows if row["name"] == "plugin_runs") == pytest.approx(4 * MB, rel=0.01)


def test_what_ends_with_a_process(root, database, tmp_path):
    during, after = record(database, harness.workload("heap_lives.c"), "endings").stdout.split()
    ours, thread, child = "in_|before_", dict(in_ended_thread=MB), dict(in_ended_child=4 * MB)
    assert held(database, ours, "--until", during) == thread | child
    assert held(database, ours, "--until", after) == thread
    assert held(database, ours) == thread | child | dict(in_killed_child=3 * MB)

    def changes(*options):
        rows = harness.view("diff", database, "--kind", "live", *options)["rows"]
        return {row["name"]: row["self_change"] for row in rows if re.match(ours, row["name"]) and row["self_change"]}

    assert changes("--base-until", during, "--until", after) == dict(in_ended_child=-4 * MB)
    assert changes("--base-until", after) == {}
    fprofctl("export", "-i", database, "--kind", "alloc", "--format", "db", "-o", tmp_path / "copy")
    assert held(tmp_path / "copy", ours, "--until", after) == thread


def test_growth_past_the_hooks_is_shown(root, database):
    """The program has freed more than that before, so its peak would not tell."""
    midway = record(database, harness.workload("heap_lives.c"), "growth").stdout.strip()
    assert harness.view("flat", database, "--kind", "alloc")["untracked"] == pytest.approx(60 * MB, rel=0.15)
    assert harness.view("flat", database, "--kind", "alloc", "--until", midway).get("untracked", 0) < 24 * MB
    view = harness.view("flat", database, "--kind", "untracked", "--from", "maps")
    assert view["total"] == pytest.approx(60 * MB, rel=0.15)
    shown = fprofctl("flat", "-i", database, "--kind", "alloc")
    assert re.search(r"MiB more untracked", shown.stdout) and "--kind untracked" in shown.stderr


def test_what_the_allocator_keeps_is_not_untracked(root, database):
    record(database, harness.workload("heap_lives.c"), "retention")
    view = harness.view("flat", database, "--kind", "alloc")
    assert view["total"] > 50 * MB and "untracked" not in view


@pytest.mark.parametrize("python", PYTHONS)
def test_an_isolated_python_runs_and_hides_nothing(root, database, python):
    script = "import os, sysconfig; kept = [str(n) for n in range(10**6)]; assert 'PYTHONMALLOC' not in os.environ\n"
    script += "print(sysconfig.get_config_var('Py_GIL_DISABLED'), flush=True); os._exit(0)"
    is_free_threaded = record(database, python, "-I", "-c", script).stdout == "1\n"
    assert harness.view("flat", database, "--kind", "untracked" if is_free_threaded else "live")["total"] > 35e6


@pytest.mark.long
def test_a_python_that_is_loaded_later(root, database):
    record(database, harness.workload("heap_lives.c"), "python", sysconfig.get_config_var("INSTSONAME"))
    assert harness.view("flat", database, "--kind", "live")["total"] > 35e6


def test_children_of_every_sort_run(root, database):
    musl = harness.workload("heap_lives.c", compiler="musl-gcc")
    others = [harness.workload("heap_lives.c", "-static", "-w")]
    if os.uname().machine == "x86_64":
        others.append(harness.workload("heap_lives.c", "-m32"))
    record(database, "sh", "-ec", '"$0" endings; for each; do "$each" retention; done', musl, *others)
    assert held(database, "in_ended") == dict(in_ended_thread=MB, in_ended_child=4 * MB)
    assert harness.view("flat", database, "--kind", "live")["untracked"] > len(others) * 40 * MB


@pytest.mark.long
@pytest.mark.parametrize("sanitizer", ["address", "leak", "thread", "undefined"])
def test_a_sanitized_program_runs(root, database, sanitizer):
    program = harness.workload("heap_lives.c", f"-fsanitize={sanitizer}")
    record(database, "setarch", "-R", program, "retention")
    assert held(database, "allocates_", kind="alloc") == pytest.approx(dict(allocates_and_frees=60e6), rel=0.05)


def test_the_library_asks_for_no_recent_glibc():
    needs = harness.run("readelf", "-V", harness.FPROFD.with_name("fprof-heap.so")).stdout
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", needs)) <= 17
