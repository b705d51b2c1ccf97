"""Pushes to a real Pyroscope and a real Parca, across an outage, and compares what their query APIs return."""

import base64
import gzip
import json
import os
import time
import urllib.parse
import urllib.request
from collections import Counter
from datetime import datetime, timezone

import harness
import loads
import report
from scripted import START, Script
from stand_in import fields, varints


def fetch(url, body=None):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(url, body, {"Content-Type": "application/proto"}), timeout=120) as reply:
        return reply.read()


def numbers(values):
    return [n for value in values for n in ([value] if isinstance(value, int) else (n for n, _ in varints(value)))]


def self_and_total(pprof):
    """Nanoseconds by ("self" or "total", function)."""
    profile, sums = fields(pprof), Counter()
    names = {function[1][0]: profile[6][function[2][0]].decode() for function in map(fields, profile[5])}
    chains = {at[1][0]: [names[fields(line)[1][0]] for line in at[4]] for at in map(fields, profile[4])}
    for sample in map(fields, profile[2]):
        stack = [name for location in numbers(sample[1]) for name in chains[location]]
        for key in [("self", stack[0]), *(("total", name) for name in set(stack))]:
            sums[key] += numbers(sample[2])[-1]
    return sums


class Server:
    def __init__(self, program, folder):
        self._program, self.folder = program.resolve(), folder
        folder.mkdir()

    def _is_ready(self):
        assert self._process.poll() is None, (self.folder / "log").read_text()[-3000:]
        try:
            return fetch(self.url + self.ready_path)
        except OSError:
            time.sleep(0.5)

    def start(self):
        with (self.folder / "log").open("a") as log:
            self._process = harness.start(self._program, *self.options(), cwd=self.folder, stdout=log, stderr=log)
        harness.wait_until(self._is_ready, self._program, 180)

    def stop(self):
        self._process.terminate()
        self._process.wait(180)


class Pyroscope(Server):
    url, ready_path = "http://127.0.0.1:4040", "/ready"
    newest = 'service_name="fprof",'  # without it, a query sees only what has been compacted

    def options(self):
        """Its limits are the defaults. It cannot find its own address where there is only loopback."""
        rings = ["compactor.ring", "distributor.ring", "overrides-exporter.ring", "query-scheduler.ring"]
        addresses = [f"{name}.instance-addr" for name in (*rings, "store-gateway.sharding-ring", "query-frontend")]
        addresses += ["ingester.lifecycler.addr", "segment-writer.lifecycler.addr", "memberlist.advertise-addr"]
        return [
            *(f"-{name}=127.0.0.1" for name in addresses),
            *(f"-{name}.min-ready-duration=0s" for name in ("ingester", "metastore", "segment-writer")),
            *("-usage-stats.enabled=false", "-self-profiling.disable-push", "-tracing.enabled=false"),
        ]

    def query(self, selector):
        now = int(time.time() * 1000)
        kind = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
        request = bytes([0x0A, len(kind)]) + kind.encode() + bytes([0x12, len(selector)]) + selector.encode()
        for tag, value in (0x18, now - 3_600_000), (0x20, now):
            request += bytes([tag, *(value >> shift & 0x7F | 0x80 for shift in range(0, 42, 7)), 0])
        return self_and_total(fetch(f"{self.url}/querier.v1.QuerierService/SelectMergeProfile", request))


class Parca(Server):
    url, ready_path = "http://127.0.0.1:7070", "/api/profiles/types"
    newest = ""

    def options(self):
        (self.folder / "parca.yaml").write_text("object_storage: {bucket: {type: FILESYSTEM, config: {directory: b}}}")
        options = "--http-address=127.0.0.1:7070 --enable-persistence --storage-enable-wal --debuginfo-cache-dir=."
        return [*options.split(), "--debuginfod-upstream-servers="]

    def query(self, selector):
        start, end = (datetime.fromtimestamp(time.time() - ago, timezone.utc).isoformat() for ago in (3600, 0))
        request = {"merge.query": f"fprof:cpu:nanoseconds:cpu:nanoseconds:delta{selector}"}
        request |= {"mode": "MODE_MERGE", "merge.start": start, "merge.end": end, "report_type": "REPORT_TYPE_PPROF"}
        reply = json.loads(fetch(f"{self.url}/api/profiles/query?{urllib.parse.urlencode(request)}"))
        return self_and_total(gzip.decompress(base64.b64decode(reply["pprof"])))


def stored(database, *options):
    """A name that is in two modules has no total here, since fprof keeps those functions apart."""
    rows, sums = harness.view("flat", database, "--fine", *options)["rows"], Counter()
    modules = Counter(row["name"] for row in rows)
    for row in rows:
        sums["self", row["name"]] += row["self_ns"]
        if modules[row["name"]] == 1:
            sums["total", row["name"]] = row["total_ns"]
    return sums


def cpu_seconds(sums):
    return sum(value for key, value in sums.items() if key[0] == "self") / 1e9


def compare(server, label, ours, selector):
    """Pyroscope may show data only after compacting it, which is also what drops profiles of equal times."""
    deadline = time.monotonic() + 200
    while cpu_seconds(theirs := server.query(selector)) < cpu_seconds(ours) and time.monotonic() < deadline:
        time.sleep(3)
    report.row(f"{label}, CPU seconds", cpu_seconds(ours), cpu_seconds(theirs))
    keys = ours.keys() | {key for key in theirs if key[0] == "self"}
    differing = [key for key in keys if ours[key] != theirs[key]]
    report.row(f"  of {len(keys):,} selves and totals, % equal", 100 - 100 * len(differing) / len(keys), at_least=100)
    for key in differing[:5]:
        print(f"    {key}: {ours[key]} and {theirs[key]}")


def follow_across_outage(server, seconds):
    database, cursor = server.folder / "fprof.db", server.folder / "cursor"
    command = [harness.FPROFCTL, "push", server.url, "-i", database, "--cursor", cursor]
    loads.prepare(server.folder)
    with harness.Cgroup() as cgroup, harness.Daemon(cgroup, database):
        sender = harness.start(*command, "--follow")
        loads.start(loads.MIXED, cgroup, server.folder)
        time.sleep(seconds)
        server.stop()
        time.sleep(seconds)
        sender.terminate()
        assert sender.wait() == 0
        sender = harness.start(*command, "--follow")
        server.start()
        time.sleep(seconds)
    sender.terminate()
    assert sender.wait() == 0
    harness.run(*command)
    host = f'{server.newest}host="{os.uname().nodename}"'
    program = harness.view("ps", database, "--split", "program")["rows"][0]["name"]
    return [
        ("followed", stored(database), f"{{{host}}}"),
        (f"of that, {program}", stored(database, "--comm", program), f'{{{host},program="{program}"}}'),
    ]


def push_large_slot(server, host, *options):
    """More stacks and bytes in one series than Pyroscope takes in a profile, or lets pass in a second."""
    now = time.time() - START - 60
    script = Script(until=now)
    thread = script.thread(10, "wide", host=host, unit="wide.service", container="c0ffee")
    for number in range(40_000):
        script.samples(thread, f"main f{number}_{'x' * 150}", at=now)
    harness.fprofctl("push", server.url, "-i", script.write(server.folder / f"{host}.db"), *options)
    return stored(server.folder / f"{host}.db")


def push_refused_data(server):
    """A slot that is too old, and then one that is not."""
    now = time.time() - START
    script = Script(until=now)
    thread = script.thread(10, "mixed", host="mixed")
    script.samples(thread, "main old", 5, now - 7200)
    script.samples(thread, "main recent", 7, now - 20)
    database = script.write(server.folder / "mixed.db")
    done = harness.fprofctl("push", server.url, "-i", database, check=False)
    assert done.returncode == 1 and "left out 5 " in done.stderr, done.stderr
    return "after refused data", stored(database, "--since", "1h"), '{host="mixed"}'


def measure(folder, options):
    for kind, program in (Pyroscope, options.pyroscope), (Parca, options.parca):
        name = kind.__name__
        if not program:
            print(f"\nSkipped pushing to {name}: give its program with --{name.lower()}")
            continue
        report.heading(f"Pushed to {name}, and queried back", name)
        server = kind(program, folder / name)
        server.start()
        try:
            labels = '{host="large",unit="wide.service",container="c0ffee",program="wide"}'
            checks = [("a slot of 40,000 stacks", push_large_slot(server, "large"), labels)]
            if kind is Pyroscope:
                by_otlp = push_large_slot(server, "otlp", "--store", "otlp")
                checks += [("the same by OTLP", by_otlp, '{"host.name"="otlp"}'), push_refused_data(server)]
            for check in checks + follow_across_outage(server, 20 * options.scale):
                compare(server, *check)
        finally:
            server.stop()
