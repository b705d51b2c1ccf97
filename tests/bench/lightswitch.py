"""Races lightswitch, which unwinds native code in the kernel as fprof does, on the native loads.

As released it samples the whole machine. To measure it on the same samples as fprofd, build it with one change: it
opens its perf events for the cgroup whose folder is in SAMPLED_CGROUP. A build without that is refused here.
On a kernel without /proc/modules it drops every sample, so there also have it take that for an empty list.
"""

import contextlib
import os
import re
import signal
import time
from pathlib import Path

import cost
import harness
import loads
import report
import usage

PRIME_HZ = 97  # It takes only a prime rate, which spares it 2%.
PROFILE = "lightswitch.svg"
LOADS = {name: (loads.SINGLE[name], 30) for name in ("sqlite3", "clang", "gcc-storm")} | {"mixed": (loads.MIXED, 60)}


def is_sampling(agent):
    """It first tries the kernel's features with other programs, which come and go."""
    links = [text for text in usage.proc_texts(agent, "fdinfo/*") if re.search(r"link_type:\s+perf", text)]
    return len(links) > os.cpu_count()


@contextlib.contextmanager
def running(program, sampled, folder):
    """It names its frames only as it exits, which is after the measurement."""
    assert b"SAMPLED_CGROUP" in program.read_bytes(), f"{program} would sample the whole machine"
    if not Path("/sys/kernel/debug/tracing").exists():
        harness.run("mount", "-t", "debugfs", "debugfs", "/sys/kernel/debug")  # in the benchmark's own namespace
    log, profile = folder / "lightswitch.log", folder / PROFILE
    with harness.Cgroup() as agent, log.open("w") as output:
        options = ["--sample-freq", PRIME_HZ, "--cache-dir-base", folder, "--profile-name", profile]
        start = time.monotonic()
        environment = os.environ | {"SAMPLED_CGROUP": str(sampled.path)}
        process = agent.start(program, *options, stdout=output, stderr=output, env=environment)
        harness.wait_until(lambda: process.poll() is not None or is_sampling(agent), program)
        assert process.poll() is None, log.read_text()
        yield agent, time.monotonic() - start
        assert process.poll() is None, f"it stopped:\n{log.read_text()}"
        process.send_signal(signal.SIGINT)
        assert process.wait(300) == 0, log.read_text()


def measure(folder, options):
    if not options.lightswitch:
        print("This topic needs --lightswitch.")
        return
    report.heading(f"The first run ever, us a sample at {cost.HZ} Hz", "peer")
    for name, (script, seconds) in LOADS.items():
        run = cost.beside_peers(
            script,
            folder / name,
            [lambda load, name=name: running(options.lightswitch, load, folder / name)],
            seconds * options.scale,
        )
        cost.report_cpu(name, run, 0.5)
        cost.compare("    mean MB", [each.memory_mb for each in run.costs], 0.5)
        theirs = int(re.search(r'total_samples="(\d+)"', (folder / name / PROFILE).read_text())[1])
        shares = harness.view("ps", run.database)["total"] / cost.HZ, theirs / PRIME_HZ
        cost.compare("    samples, % of the load's CPU time", [100 * seconds / run.load_seconds for seconds in shares])
