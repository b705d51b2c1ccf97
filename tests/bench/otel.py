"""Runs the OpenTelemetry eBPF profiler, reporting to a sink on loopback.

As released it samples the whole machine. To measure it on the same samples as fprofd, build it with two changes: a
`-cgroup DIR` option that opens its perf events for that cgroup, and its PIDNamespaceTranslation setting turned on.
A build without that option refuses to start here. Where RLIMIT_MEMLOCK cannot be raised, drop its attempt to.
"""

import contextlib
import sys
import time
from pathlib import Path

import harness

ADDRESS = "127.0.0.1:4317"


@contextlib.contextmanager
def running(program, sampled, folder, hz):
    """Yields the cgroup that holds the profiler, and the seconds that it took to start sampling."""
    if not Path("/sys/kernel/tracing/events").exists():
        harness.run("mount", "-t", "tracefs", "tracefs", "/sys/kernel/tracing")  # in the benchmark's own namespace
    log = folder / "otel.log"
    with harness.Cgroup() as sink, harness.Cgroup() as agent, log.open("w") as output:
        sink.start(sys.executable, Path(__file__).with_name("otlp_sink.py"), ADDRESS, folder)
        harness.wait_until(lambda: ADDRESS in harness.run("ss", "-ltn").stdout.replace("]", ""), "the OTLP sink")
        options = ["-cgroup", sampled.path, "-collection-agent", ADDRESS, "-disable-tls", "-samples-per-second", hz]
        start = time.monotonic()
        process = agent.start(program, *options, stdout=output, stderr=output)
        harness.wait_until(lambda: "Attached sched monitor" in log.read_text() or process.poll() is not None, program)
        assert process.poll() is None, log.read_text()
        yield agent, time.monotonic() - start
        assert process.poll() is None, f"it stopped:\n{log.read_text()}"
        assert any(folder.glob("*.otlp")) or sampled.cpu_seconds() < 1, f"it sent nothing:\n{log.read_text()}"
