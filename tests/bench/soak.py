"""An hour at 999 Hz under process churn, with short retention: nothing may keep growing, and nothing go uncounted."""

import statistics
import time

import harness
import loads
import report
import usage

MB = 1 << 20
ALL_KINDS = "cpu,offcpu,blocking,resident,faults"
# Compilers, brief processes, and each time a binary that was never seen before. The pauses leave the machine usable.
CHURN = f"""while :; do
    gcc -O2 -DROUND=$((i += 1)) -Wl,--defsym=round=$i {loads.HERE}/split.c -o round$i
    ./round$i 0.02
    rm round$i
    for j in $(seq 20); do /bin/true; done
    python3 -c 'import json'
    sleep 0.5
done"""


def reading(home, database):
    pids = (home.path / "cgroup.procs").read_text().split()
    descriptors = sum(1 for _ in usage.proc_texts(home, "fdinfo/*")) if pids else 0
    files = *database.parent.glob(f"{database.name}*"), *database.parent.glob(f"{database.name}.cache/*")
    disk = sum(path.stat().st_size for path in files if path.suffix != ".log")
    memory = usage.resident_bytes(home) + usage.map_bytes(home)
    status = harness.view("status", database)
    return memory / MB, descriptors, disk / MB, status["name_bytes"] / MB, status["samples"] / 1000


def measure(folder, options):
    seconds, database = 3600 * options.scale, folder / "fprof.db"
    readings = []
    with harness.Cgroup() as load, harness.Cgroup() as home:
        with harness.Daemon(load, database, "-F", 999, "--retain", "4m", "--kind", ALL_KINDS, home=home) as daemon:
            process, end = loads.start(CHURN, load, folder), time.monotonic() + seconds
            while time.monotonic() < end:
                time.sleep(10)
                assert process.poll() is None, "the load stopped early"
                readings.append(reading(home, database))
            load.kill()
    quarter = len(readings) // 4
    report.heading(f"Soak of {seconds / 60:g} minutes: means of the last quarter, beside the second", "second")
    limits = {"resident + BPF maps, MB": 1.15, "descriptors": 1.15, "disk with the WAL and the cache, MB": 1.15}
    for place, label in enumerate((*limits, "    of that, names", "    thousands of samples kept")):
        early, late = (
            statistics.mean(row[place] for row in part)
            for part in (readings[quarter : 2 * quarter], readings[-quarter:])
        )
        report.row(label, late, early, late / early, at_most=limits.get(label))
    status = harness.view("status", database)
    report.row("taken - stored - lost", abs(status["taken"] - status["samples"] - status["lost"]), at_most=0)
    report.row("lost", status["lost"])
    print(daemon.log(), end="")
