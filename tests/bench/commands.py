"""Every command and option through each way in, on a small recording and a large one of programs that no view was
tuned to."""

import re
import statistics
import subprocess
import time
import urllib.request

import cost
import exports
import harness
import loads
import queries
import report
import runtimes
import views
from stand_in import StandIn

SMALL, LARGE = 1000, 200_000
SELECTORS = [
    *("--pid {pid}", "--tid {pid}", "--comm redis-server", "--cgroup /", "--user root", "--host {host}"),
    *("--unit load", "--container c0ffee", "--kind cpu", "--fine", "--since {middle}", "--until {middle}"),
]
VIEWS = [
    *(f"flat {selector}" for selector in SELECTORS),
    *(f"flat --by {by}" for by in "function line instance definition namespace file dir module".split()),
    *(f"flat --{name} main" for name in "focus ignore from to hide show in around".split()),
    *("flat --around main --levels -2:2", "flat --no-inline", "flat --no-kernel", "flat --no-native"),
    *("flat --max-depth 20", "flat --split process,thread", "flat --sort total --limit 20 --no-pager"),
    *("flat --format json", "flat --format csv", "flat --min-count 2", "tree --min-percent 0.5"),
    *("tree", "tree --by line", "tree --invert", "tree --collapse", "stacks", "ps", "spans", "spans --limit 100"),
    *("timeline", "timeline --step 100ms", "annotate processCommand --source-dir /usr/include", "status"),
    *(
        "diff --base-since @0 --base-until {middle}",
        "diff --base {database} --absolute",
        "diff --pid {pid} --base-pid {pid}",
    ),
    *("diff --since {middle} --ago {half} --normalize --tree", "flame"),
]
OTHERS = [
    *("doctor", "flame --output {folder}/page.html"),
    *(f"export --format {form} -o {{folder}}/out" for form in exports.FORMATS),
    *(f"push {{url}} --store {store}" for store in ("pyroscope", "parca", "otlp")),
]
WEB_TOPICS = ["timeline", "heat", "flame", "matches?detail=main", "treemap", "table", "chart", "source?detail=main"]


def record(folder, samples):
    """Of redis, javac and flake8 side by side. Returns what fills the blanks of a command."""
    folder.mkdir()
    script = f"({loads.REDIS}) & ({cost.forever(runtimes.python_program())}) & {cost.javac_forever(folder)}"
    database, hz = folder / "fprof.db", min(samples // 4, 4999)
    with harness.Cgroup() as top, harness.Cgroup(top.path, "load.service") as unit:
        with harness.Cgroup(unit.path, "c0ffee".ljust(64, "0")) as cgroup, harness.Daemon(top, database, "-F", hz):
            loads.spend(samples / hz, loads.start(script, cgroup, folder), cgroup)
    status, busiest = harness.view("status", database), harness.view("ps", database, "--comm", "redis-server")
    return {
        "database": database,
        "folder": folder,
        "pid": busiest["rows"][0]["pid"],
        "host": harness.run("uname", "-n").stdout.strip(),
        "middle": f"@{views.middle_of(database)}",
        "half": f"{int((status['until'] - status['since']) * 500)}ms",
    }


def time_command(words, blanks):
    return queries.timed([harness.FPROFCTL, *words, "-i", blanks["database"]], runs=3)[0]


def time_web(topic, blanks):
    """Each time from a new server, which has read nothing."""
    direct, times = urllib.request.build_opener(urllib.request.ProxyHandler({})), []
    for _ in range(3):
        command = harness.FPROFCTL, "web", "-i", blanks["database"]
        with harness.start(*command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
            url, start = server.stdout.readline().decode().strip(), time.perf_counter()
            assert b'"error"' not in direct.open(url + topic).read()[:100]
            times.append(time.perf_counter() - start)
            server.terminate()
    return statistics.median(times) * 1e3


def report_both(label, timer, sizes, at_most=None):
    small, large = map(timer, sizes)
    report.row(label[:43], small, large, at_most=at_most)


def measure(folder, options):
    with StandIn(decodes=False) as store:
        sizes = [
            record(folder / name, int(samples)) | {"url": store.url}
            for name, samples in (("small", SMALL), ("large", LARGE * options.scale))
        ]
        report.heading(f"Commands on {SMALL:,} samples, ms, and on {LARGE * options.scale:,.0f}", "large")
        for command in VIEWS + OTHERS:
            report_both(
                re.sub(r"{folder}/| {\w+}(?!/)", "", command),
                lambda blanks: time_command(command.format(**blanks).split(), blanks),
                sizes,
                20 if command in VIEWS else None,
            )
    for number, query in enumerate(re.findall(r"```sql\n(.*?)```", (harness.ROOT / "docs/sql.md").read_text(), re.S)):
        report_both(f"sql, the manual's query {number + 1}", lambda blanks: time_command(["sql", query], blanks), sizes)
    for topic in WEB_TOPICS:
        report_both(f"web, {topic.partition('?')[0]}", lambda blanks: time_web(topic, blanks), sizes, 20)
