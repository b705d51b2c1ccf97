"""Runs the manual's shell examples as they are written, among the processes and files that they speak of.

Run as a program, it is the first process of namespaces of its own, where it can choose PIDs, ports and paths.
"""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import harness
from harness import BIN, ROOT, fprofctl, run
from scripted import Script, repeat_shifted
from stand_in import StandIn

# These change the machine, so the tests in the guest take those steps; or they start the tests.
ELSEWHERE = re.compile(
    r"packaging/|cmake|systemctl|journalctl|apt install|usermod|podman|kubectl|\./install|uninstall|tar -x|/etc/fprof"
    r"|tests/run"
)
UNTIL_STOPPED = re.compile(r"fprofctl (top|web)|--follow|pprof -http")
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def examples():
    for page in PAGES:
        for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL):
            yield from (line for line in block.replace("\\\n", "").splitlines() if not ELSEWHERE.search(line))


def zone_in_which_it_is(hour, minute):
    east = (hour * 3600 + minute * 60 - int(time.time()) + 43200) % 86400 - 43200
    return f"XXX{'-' if east > 0 else '+'}{time.strftime('%H:%M:%S', time.gmtime(abs(east)))}"


def start_as(pid, cgroup, *command):
    Path("/proc/sys/kernel/ns_last_pid").write_text(str(pid - 1))
    assert cgroup.start(*command).pid == pid


def make_history(everything, nginx, indexer):
    # Later, one of fprofd's helpers might take the PID.
    start_as(812, indexer, "./indexer")
    start_as(1234, nginx, "./nginx")
    with harness.Daemon(everything, "/var/lib/fprof/fprof.db", "-F", 499) as daemon:
        everything.run("./gunicorn", "-c", "sum(n for n in range(3 * 10**6))")
        everything.run("java", "-version")
    os.kill(1234, signal.SIGKILL)
    repeat_shifted(daemon.database, -3600, -86400)
    add_past_of_a_pod(daemon.database)


def add_past_of_a_pod(database):
    """It has events, waits and growth that would take too long to bring about."""
    past = 13 * 3600
    script = Script(until=past, start=int(time.time()) - past)
    labels = dict(unit="api.service", namespace="shop", workload="api", container_name="app", image="api:2")
    api = script.thread(4000, "api", job="api", **labels)
    for ago in range(100, 1500, 100):
        script.samples(api, "main handle", at=past - ago)
    for ago, type in (1450, "start"), (750, "deploy"), (50, "crash"):
        script.event(type, at=past - ago, pid=4000, program="api", **labels)
    script.event("mark", "cache off", at=past - 550)
    indexer = script.thread(4001, "indexer", unit="indexer.service")
    for kind, other in ("offcpu", "waker"), ("blocking", "waiter"):
        script.use_kind(kind)
        script.samples(indexer, "main merge_runs", at=past - 30, labels={"cause": "lock", other: "indexer"})
    script.use_kind("resident")
    for at in range(0, past, 300):
        for thread in api, indexer:
            script.samples(thread, "main load", at=at, weight=1 << 20)
    script.write(database)


def make_files():
    indexer, home = harness.workload("indexer.c"), Path.cwd()
    for name in ("indexer", "nginx", "old/indexer", "new/indexer", "build/debug/indexer"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(indexer, name)
    for name in ("app", "test"):
        shutil.copy(harness.workload("indexer.c", "-DONCE"), name)
    for name in ("src/indexer", "src/app"):
        shutil.copytree(harness.WORKLOADS, home / name)
    Path("gunicorn").symlink_to("/usr/bin/python3")
    Path("Makefile").write_text("all:\n\t./test\n")
    Path("addresses.txt").write_text(run("nm", "app").stdout.partition(" T merge_runs")[0].split()[-1])
    Path("query.sql").write_text("SELECT count(*) FROM samples")
    Path("Rprof.out").write_text('sample.interval=20000\n"f" "main" \n')
    for name in ("old", "new"):
        Path(f"{name}.folded").write_text(f"main;{name} 1\n")
        harness.record(f"{name}.db", "./test")
    fprofctl("export", "-i", "new.db", "--format", "pprof", "-o", "cpu.pb.gz")
    shutil.copy("new.db", "app.db")
    run("perf", "record", "-o", "perf.data", "-N", "-g", "-e", "cpu-clock", "./nginx", "once")


def add_to_folder(folder, scratch):
    """Lets this namespace alone write there."""
    upper, work = scratch / "upper", scratch / "work"
    upper.mkdir(parents=True), work.mkdir()
    run("mount", "-t", "overlay", "overlay", "-o", f"lowerdir={folder},upperdir={upper},workdir={work}", folder)


def make_machine():
    run("ip", "link", "set", "lo", "up")
    run("mount", "-t", "tmpfs", "tmpfs", "layers")
    for top in ("usr", "var"):
        add_to_folder(f"/{top}/lib", Path("layers", top).resolve())
    for folder in ("/usr/lib/fprof", "/var/lib/fprof"):
        shutil.rmtree(folder, ignore_errors=True)
        os.mkdir(folder)
    shutil.copy(BIN / "fprof.so", "/usr/lib/fprof")
    shutil.copy(harness.workload("plugin.c", "-shared", "-fPIC"), "/usr/lib/libfoo.so")
    os.environ.update(HOME=os.getcwd(), TZ=zone_in_which_it_is(14, 6), TERM="xterm", BROWSER="true")
    os.environ["PATH"] = f"{BIN}:/usr/lib/go/bin:{os.environ['PATH']}"
    os.environ.pop("FPROF_DB", None)


def goes_on(process):
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(1)
    return process.poll() is None


def failure_of(line):
    """Each runs in a terminal, where one that goes on is stopped from the keyboard."""
    line = line.replace("--for 30s", "--for 1s")
    command = ["script", "-qefc", f'sudo() {{ "$@"; }}; set -o pipefail; {line}', "/dev/null"]
    environment = os.environ | {"SHELL": "/bin/bash", "PAGER": ""}
    with open("output", "w+b") as output:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=output, env=environment)
        if UNTIL_STOPPED.search(line):
            works = goes_on(process)
            process.communicate(b"q" if "fprofctl top" in line else b"\3", timeout=60)
            works &= process.returncode in (0, 128 + signal.SIGINT) or "go tool" in line
        else:
            process.communicate(b".quit\n" if line.startswith("sqlite3") else b"", timeout=60)
            works = process.returncode == 0
        output.seek(0)
        said = output.read()[-600:].decode(errors="replace")
    if works and "-o heap.db" in line:
        repeat_shifted("heap.db", -120)
    return None if works else f"{line}\nexited with {process.returncode}:\n{said}"


def run_examples():
    assert os.getpid() == 1, "run it through pytest"
    os.mkdir("layers")
    make_machine()
    make_files()
    with contextlib.ExitStack() as stack:
        everything = stack.enter_context(harness.Cgroup())
        units = [
            stack.enter_context(harness.Cgroup(everything.path, f"{name}.service")) for name in ("nginx", "indexer")
        ]
        make_history(everything, *units)
        for port in (4040, 7070):
            stack.enter_context(StandIn(port=port))
        return [failure for failure in map(failure_of, examples()) if failure]


@pytest.mark.unsanitized
def test_every_example_works(root, tmp_path):
    if "libasan" in run("ldd", BIN / "fprof.so").stdout:
        pytest.skip("sqlite3 cannot load a sanitized extension as the manual does")
    assert len(list(examples())) > 50
    isolate = ["unshare", "--pid", "--kill-child", "--mount-proc", "--net"]
    environment = os.environ | {"FPROF_BIN": str(BIN)}
    done = run(*isolate, sys.executable, __file__, cwd=tmp_path, env=environment, check=False, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.unsanitized
def test_every_link_leads_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([\w./#-]+)\)", page.read_text())]
    assert len(links) > 50
    broken = []
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{page.name}: {link}")
    assert not broken


if __name__ == "__main__":
    sys.exit("\n\n".join(run_examples()) or None)
