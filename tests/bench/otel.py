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
from stand_in import fields, varints

ADDRESS = "127.0.0.1:4317"
REPORT_SECONDS = 6  # its interval between reports, with the most jitter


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
        time.sleep(0 if any(folder.glob("*.otlp")) else REPORT_SECONDS)
        assert any(folder.glob("*.otlp")) or sampled.cpu_seconds() < 1, f"it sent nothing:\n{log.read_text()}"


def numbers(packed):
    return [number for part in packed for number, _ in varints(part)]


def named_samples(folder):
    """How many of the samples that it sent have a named frame that is neither native nor the kernel's."""
    count = 0
    for request in (fields(path.read_bytes()) for path in folder.glob("*.otlp")):
        tables = fields(request[2][0])

        def is_named(location):
            attributes = [fields(tables[6][index]) for index in numbers(location[4])]
            kinds = [fields(pair[2][0])[1][0] for pair in attributes if tables[5][pair[1][0]] == b"profile.frame.type"]
            functions = [fields(tables[3][index]) for line in location[3] for index in fields(line)[1]]
            return not {b"native", b"kernel"} & set(kinds) and any(function[1] for function in functions)

        named = {index for index, location in enumerate(map(fields, tables[2])) if is_named(location)}
        stacks = {index for index, stack in enumerate(map(fields, tables[7])) if named & set(numbers(stack[1]))}
        scopes = (fields(scope) for resource in request[1] for scope in fields(resource)[2])
        samples = (fields(sample) for scope in scopes for profile in scope[2] for sample in fields(profile)[2])
        count += sum(len(times) // 8 for sample in samples if stacks & set(sample[1]) for times in sample[5])
    return count
