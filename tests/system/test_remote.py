"""-H, against a real sshd: each answer is compared with the one that the host's database gives as -i."""

import base64
import contextlib
import gzip
import json
import os
import re
import shlex
import shutil
import sqlite3
import struct
import subprocess
import time

import pytest
import zstandard

import harness
import test_resident_history
from generated import Machine, during
from harness import BIN, FPROFCTL
from scripted import START, Script, editing, thin
from sshd import Sshd
from test_cli_help import read_until
from test_top import Terminal
from test_web import Server

HOUR = 3600
GREETING = b"\x7ffprof serves\n"


def at(second):
    return f"@{START + second}"


def write_shop(path, source, host="box"):
    """Three hours, of which the first is left only in minutes. `api` is deployed after two, and gets slower."""
    script = Script(until=3 * HOUR, source=source)
    labels = dict(host=host, unit="api.service", cgroup="/api.service")
    old, new = script.thread(10, "api", **labels), script.thread(11, "api", **labels)
    batch, reused = script.thread(20, "python3", host=host), script.thread(10, "cron", host=host, started=9)
    for second in range(5, 3 * HOUR, 50):
        api = old if second < 2 * HOUR else new
        script.samples(api, "main#1 handle#2>>parse#3", 3 if api == new else 1, at=second, labels={"tenant": "acme"})
        script.samples(api, "main#1 handle#2 libz!deflate k_read", at=second + 1)
        script.samples(batch, f"[incomplete] step{second % 7}", at=second + 2)
        script.reading([("rss", api, second << 12), ("rss", batch, 1 << 20), ("written", batch, 4096)], at=second - 5)
    script.samples(reused, "main tick", at=3 * HOUR - 20)
    script.event("deploy", "v2", at=2 * HOUR, pid=11, program="api", **labels)
    script.event("mark", "cache off", at=HOUR / 2 + 7, host=host)
    script.loss(4, "ring full", at=2 * HOUR + 30)
    script.keep_up(3 * HOUR)
    with editing(script.write(path)) as db:
        thin(db, [0], HOUR)
    return path


def write_busy(path):
    """So many samples that an overview reads coarse tiers."""
    script = Script(until=1500)
    threads = [script.thread(10 + i, f"server{i}") for i in range(2)]
    for second in range(0, 1500, 10):
        for i, thread in enumerate(threads):
            script.samples(thread, "main work", 2000, at=second + 1)
            script.samples(thread, f"main rare{second % 170} leaf{i}", at=second + 7)
    script.keep_up(1500)
    return script.write(path)


@pytest.fixture(scope="module")
def sshd(root, tmp_path_factory):
    with Sshd(tmp_path_factory.mktemp("sshd")) as running:
        yield running


@pytest.fixture(scope="module")
def databases(sshd, tmp_path_factory):
    """By the name of the host that has each."""
    folder = tmp_path_factory.mktemp("hosts")
    source = tmp_path_factory.mktemp("source") / "app.c"
    source.write_text("main\nhandle\nparse\n")
    os.utime(source, (START - 1, START - 1))
    made = dict(
        shop=write_shop(folder / "shop.db", source),
        twin=write_shop(folder / "twin.db", source, host="twin"),
        busy=write_busy(folder / "busy.db"),
        leaky=test_resident_history.write_history(folder / "leaky.db"),
    )
    for name, database in made.items():
        sshd.add_host(name, database)
    return made


def assert_same(sshd, databases, hosts, query, status=0):
    words = shlex.split(query)
    here = sshd.fprofctl(*words, *(f"-i{databases[host]}" for host in hosts), check=False)
    there = sshd.fprofctl(*words, *(f"-H{host}" for host in hosts), check=False)
    assert here.returncode == status, here.stderr
    for host in hosts:
        there.stderr = there.stderr.replace(f"fprofctl: {host}: ", "fprofctl: ")
        for path in f"ssh://{host}", str(sshd.home(host) / "fprof.db"):
            there.stderr = there.stderr.replace(path, str(databases[host]))
    assert (there.returncode, there.stdout, there.stderr) == (status, here.stdout, here.stderr)


WINDOW = f"--since {at(95)} --until {at(1433)}"
QUERIES = [
    ("shop", "flat --format json"),
    ("shop", "flat --since '2024-03-01 21:00' --until 21:40 --by line --unit api"),
    ("shop", "tree --pid 10"),
    ("shop", "ps --format json --since deploy"),
    ("shop", "diff --at deploy --unit api"),
    ("shop", "diff --at 'mark:cache off' --tree"),
    ("shop", f"diff --since {at(2 * HOUR + 100)} --until {at(3 * HOUR)} --ago 2h"),
    ("shop", "timeline --format json"),
    ("shop", "timeline --metric rss --split unit --format csv"),
    ("shop", "events"),
    ("shop", "labels tenant"),
    ("shop", "stacks --label tenant=acme"),
    ("shop", f"spans --since {at(HOUR - 100)} --until {at(HOUR + 200)}"),
    ("shop", "annotate parse"),
    ("shop", "flame --at deploy"),
    ("shop", "export --format speedscope"),
    ("shop", "sql --since '2024-03-01 21:00' 'SELECT unit, sum(count) FROM samples GROUP BY 1'"),
    ("shop twin", "ps --split host,unit --at deploy"),
    ("busy", f"flat {WINDOW}"),
    ("busy", f"flat {WINDOW} --limit 5 --sort total"),
    ("busy", f"tree {WINDOW}"),
    ("busy", f"diff --at {at(715)} --tree"),
    ("leaky", f"flat --kind resident --until {at(HOUR)}"),
    ("leaky", f"diff --kind resident --at {at(2 * HOUR + 500)}"),
]
MORE_QUERIES = [
    ("shop", "ps --tree"),
    ("shop", "labels"),
    ("shop", "tree --split tenant --invert"),
    ("shop", "flat --pid 10 --pid 20 --limit 2"),
    ("shop", "diff --pid 11 --base-pid 20"),
    ("shop", f"diff --since {at(HOUR / 2 + 30)} --base-until {at(HOUR / 2 + 30)}"),
    ("shop", "timeline --metric written --step 10m"),
    ("shop", "export --format chrome --comm api"),
    ("shop", "export --format folded --focus parse"),
    ("shop twin busy", "flat --split host"),
    ("shop twin", "events --format csv"),
    ("shop twin", "timeline --split host"),
    ("busy", f"flat {WINDOW} --min-percent 1 --comm server1"),
    ("shop", "flat --limit 3"),
    ("busy", f"flat {WINDOW} --pid 10"),
    ("busy", f"tree {WINDOW} --fine"),
    ("busy", f"ps {WINDOW}"),
    ("busy", "timeline --step 1m --format csv"),
    ("busy", f"diff --at {at(715)}"),
    ("leaky", "tree --kind resident"),
    ("leaky", f"ps --kind resident --since {at(HOUR)}"),
    ("leaky", "flat --kind resident --pid 10"),
]


@pytest.mark.parametrize("hosts, query", QUERIES + [pytest.param(*row, marks=pytest.mark.long) for row in MORE_QUERIES])
def test_the_answer_is_that_of_the_database(sshd, databases, hosts, query):
    assert_same(sshd, databases, hosts.split(), query)


@pytest.mark.parametrize(
    "option", ["--since 10m", "--comm python", "--kind offcpu", "--label tenat=acme", "--since oom"]
)
def test_so_is_the_reason_for_no_answer(sshd, databases, option):
    assert_same(sshd, databases, ["shop"], f"flat {option}", status=1)


def test_a_host_merges_with_a_file_and_counts_once(sshd, databases):
    query = "ps", "--split", "host", "--format", "json"
    rows = json.loads(sshd.fprofctl(*query, "-H", "shop", "-H", "shop", "-i", databases["twin"]).stdout)["rows"]
    total = harness.view("flat", databases["shop"])["total"]
    assert {row["name"]: row["total"] for row in rows} == {"box": total, "twin": total}


def answers_in(page):
    return json.loads(gzip.decompress(base64.b64decode(re.search(r">([\w+/=]+)</script>\n$", page.read_text())[1])))


def test_exported_files(sshd, databases, tmp_path):
    logins = sshd.logins()
    for name, source in ("here", f"-i{databases['shop']}"), ("there", "-Hshop"):
        sshd.fprofctl("export", source, "--format", "db", "--unit", "api", "-o", tmp_path / f"{name}.db")
        sshd.fprofctl("flame", source, "--since", "deploy", "-o", tmp_path / f"{name}.html")
    assert sshd.logins() == logins + 2
    for query in ["tree"], ["flat"], ["events"], ["timeline", "--metric", "rss"]:
        here, there = (sshd.fprofctl(*query, "-i", tmp_path / name) for name in ("here.db", "there.db"))
        assert (there.stdout, there.stderr) == (here.stdout, "")
    here, there = (answers_in(tmp_path / name) for name in ("here.html", "there.html"))
    assert there.pop("files") == [["remote", "shop"]] and here.pop("files") == [["input", "shop.db"]]
    assert there == here


def test_web_asks_for_each_window_over_one_login(sshd, databases):
    logins, options = sshd.logins(), dict(env=sshd.environment)
    with Server("-i", databases["shop"], **options) as here, Server(
        "-H", "shop", "--since", "deploy", **options
    ) as there:
        there.send(there.url.path + "flame").close()
        for topic in "flame", "timeline", "table", "chart":
            assert there.ask(topic, since=at(100)) == here.ask(topic, since=at(100))
            assert there.ask(topic)["rows"]
    assert sshd.logins() == logins + 1


def test_a_live_host(sshd, cgroup, daemon, tmp_path):
    host = sshd.add_host("live", daemon.database)
    cgroup.start(harness.workload("indexer.c"))
    text = """$(touch pwned) `touch pwned`; 'a' "b" \\ * -x"""
    sshd.fprofctl("mark", "-H", host, "--", text)
    assert text in [row["text"] for row in harness.view("events", daemon.database)["rows"]]
    assert {path.name for path in sshd.home(host).iterdir()} == {"bin", "fprof.db"}
    terminal = Terminal(tmp_path)
    try:
        terminal.keys(f"export PATH={sshd.environment['PATH']}", "Enter")
        terminal.start("-H", host)
        terminal.shows("indexer")
        cgroup.start("sha256sum", "/dev/zero")
        terminal.shows("sha256sum")
    finally:
        terminal.tmux("kill-server")


@pytest.mark.long
def test_commands_that_load_bpf_programs(sshd, databases, cgroup):
    busy = cgroup.start(harness.workload("indexer.c"))
    threads = sshd.fprofctl("threads", "-H", "shop", "--pid", busy.pid)
    assert "indexer" in threads.stdout and "main" in threads.stdout
    assert json.loads(sshd.fprofctl("doctor", "-H", "shop", "--format", "json").stdout)["database"] == "ok"


def test_commands_about_one_machine(sshd, databases):
    """The host's own zone is another."""
    assert "2024-03-01 19:30:0" in sshd.fprofctl("status", "-H", "shop").stdout
    assert sshd.fprofctl("sql", "-H", "shop", "--format", "csv", "-", input="SELECT 7 AS n").stdout == "n\n7\n"
    done = sshd.fprofctl("mark", "-H", "shop", check=False)
    assert done.returncode == 2 and done.stderr.startswith("fprofctl: shop: a mark needs a text")
    done = sshd.fprofctl("status", "-H", "shop", "-H", "twin", check=False)
    assert done.returncode == 2 and "one machine" in done.stderr


def test_a_heap(sshd, tmp_path):
    program = "python3", "-c", "import os; kept = [b'x' * (1 << 20) for _ in range(50)]; os._exit(0)"
    database = harness.record(tmp_path / "heap.db", *program, options=["--kind", "alloc"])
    hosts = {sshd.add_host("heap", database): database}
    for query in "tree --kind live", "flat":
        assert_same(sshd, hosts, ["heap"], query)


def test_an_older_format(sshd, tmp_path):
    database = shutil.copy(harness.ROOT / "tests/system/databases/format-1.db", tmp_path)
    sshd.add_host("format-1", database)
    for query in "flat", "tree":
        assert_same(sshd, {"format-1": database}, ["format-1"], query)


def test_code_that_was_named_later(sshd, tmp_path):
    script = Script(until=200)
    thread = script.thread(10, "app")
    for second in range(5, 200, 10):
        script.samples(thread, "main app+0x10 app+0x20", at=second)
    script.keep_up(200)
    for frame in "app+0x10", "app+0x20":
        script.rename(frame, "recurse")
    with editing(script.write(tmp_path / "renamed.db")) as db:
        thin(db, [0], 120)
    databases = {sshd.add_host("renamed", tmp_path / "renamed.db"): tmp_path / "renamed.db"}
    for query in "flat", "flat --limit 1", "ps":
        assert_same(sshd, databases, ["renamed"], query)


def test_damage_is_reported(sshd, databases, tmp_path):
    database = shutil.copy(databases["shop"], tmp_path)
    harness.run(
        "sqlite3", database, "UPDATE blocks SET data = 'x' WHERE id = (SELECT max(id) FROM blocks WHERE NOT tier)"
    )
    assert_same(sshd, {sshd.add_host("damaged", database): database}, ["damaged"], "tree")


def test_only_what_is_asked_for_is_sent(sshd, databases, tmp_path):
    # tee writes its standard output first, so the copy is whole by the time that the client has its answer.
    copied = f'{FPROFCTL} "$@" | tee /dev/fd/3 3>&1 >{tmp_path}/sent | cat'
    host = sshd.add_host("counted", databases["busy"], copied)

    def sent(query, sql):
        """Asks the last database that crossed the wire."""
        sshd.fprofctl(*query.split(), "-H", host, env={"TMPDIR": str(tmp_path)})
        stream = (tmp_path / "sent").read_bytes()
        with contextlib.closing(sqlite3.connect(":memory:")) as db:
            db.deserialize(zstandard.decompress(stream[stream.rindex(zstandard.FRAME_HEADER) :]))
            return db.execute(sql).fetchall()

    assert sent("tree --comm server0", "SELECT DISTINCT program FROM blocks") == [("server0",)]
    extent = f"SELECT min(slot_start) / 1e9 - {START}, max(slot_start) / 1e9 - {START}, max(tier) FROM blocks"
    assert sent(f"tree --since {at(600)} --until {at(700)}", extent) == [(600, 690, 0)]
    assert sent(f"tree --until {at(1200)}", extent) == [(0, 600, 2)]
    assert sent(f"flat --until {at(1200)}", "SELECT count(*), sum(length(data)) FROM blocks") == [(4, 0)]
    assert sent(f"flat --until {at(1200)} --limit 1", "SELECT count(*) < 5 FROM functions") == [(1,)]
    assert sent("events", "SELECT count(*) FROM blocks") == [(0,)]
    assert os.listdir(tmp_path) == ["sent"]
    assert {path.name for path in sshd.home(host).iterdir()} == {"bin", "fprof.db"}


def test_parts_of_history(sshd, databases):
    def read(source):
        parts = [(0, HOUR, 3), (HOUR + 1200, 2 * HOUR, 1), (2 * HOUR, 2 * HOUR + 300, 0)]
        words = [word for since, until, tier in parts for word in (START + since, START + until, tier)]
        lines = harness.run(BIN / "../tests/unit/read_parts", source, *words, env=sshd.environment).stdout.splitlines()
        return [dict(name=name) | dict(pair.split("=") for pair in pairs) for name, *pairs in map(str.split, lines)]

    here, there = read(f"-i{databases['shop']}"), read("-Hshop")
    assert there[0] == here[0] | dict(name="shop", slot="3600", readings="1")
    assert there[1] == here[1] | dict(name="shop", slot="60", readings="40", kept="0")
    assert there[2] == here[2] | dict(name="shop") and here[2]["events"] == here[2]["kept"] == "1"


def test_why_finds_a_change_and_the_odd_host(sshd, tmp_path):
    hosts = []
    for n, costs in enumerate([{"sign": during(HOUR + 600, 2 * HOUR, 12)}, {"render": lambda _: 20}, {}, {}]):
        machine = Machine(2 * HOUR, seed=n, host=f"web{n}")
        machine.serve(machine.process("api"), lambda _: 0.5, costs)
        sshd.add_host(f"web{n}", machine.write(tmp_path / f"{n}.db"))
        hosts += ["-H", f"web{n}"]
    done = harness.fprofctl("why", *hosts, "--until", at(2 * HOUR), "--format", "json", env=sshd.environment)
    odd, changed = json.loads(done.stdout)["findings"]
    assert (odd["labels"]["host"], odd["function"]) == ("web1", "render") and "of its peers" in odd["text"]
    assert (changed["function"], changed["since"]) == ("sign", pytest.approx(START + HOUR + 600, abs=20))
    assert " -H web0 " in changed["command"]
    assert "sign" in harness.fprofctl(*shlex.split(changed["command"])[1:], env=sshd.environment).stdout


def test_why_gets_fine_data_from_a_small_host(sshd, tmp_path):
    machine = Machine(2 * HOUR, seed=1)
    machine.serve(machine.process("api"), lambda _: 0.5, {"sign": during(HOUR + 610, HOUR + 650, 60)})
    sshd.add_host("small", machine.write(tmp_path / "small.db"))
    asked = ["why", "--until", at(2 * HOUR), "--format", "json"]
    here, there = (
        json.loads(harness.fprofctl(*asked, *source, env=sshd.environment).stdout)["findings"]
        for source in (["-i", tmp_path / "small.db"], ["-H", "small"])
    )
    assert here and [(found["since"], found["text"]) for found in there] == [(f["since"], f["text"]) for f in here]


def test_a_command_ends_with_its_connection(sshd, databases, tmp_path):
    sshd.add_host("counting", databases["shop"], f'echo $$ >{tmp_path}/pid; exec {FPROFCTL} "$@"')
    query = "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c) SELECT count(*) FROM c"
    asker = harness.start(FPROFCTL, "sql", "-H", "counting", query, env=sshd.environment)
    harness.wait_until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text(), "the login")
    server = (tmp_path / "pid").read_text().strip()

    def commands():
        return harness.run("pgrep", "-P", server, check=False).stdout

    harness.wait_until(commands, "the command")
    asker.kill()
    asker.wait()
    harness.wait_until(lambda: not commands(), "its end")


def test_hosts_are_asked_at_once(sshd, databases, tmp_path):
    """Each holds its greeting back until the other has started."""
    for name, other in ("left", "right"), ("right", "left"):
        wait = f"touch {tmp_path}/{name}; until [ -e {tmp_path}/{other} ]; do sleep 0.01; done"
        sshd.add_host(name, databases["shop"], f'timeout 20 sh -c "{wait}" && exec {FPROFCTL} "$@"')
    assert "parse" in sshd.fprofctl("flat", "-H", "left", "-H", "right").stdout


def test_prompts_take_turns(sshd, databases):
    keys = [sshd.make_key(f"locked-{name}", f"open {name}") for name in "ab"]
    hosts = [f"-H{sshd.add_host(key.name, databases['shop'], key=key)}" for key in keys]
    ours, theirs = os.openpty()
    options = dict(stdin=theirs, stdout=subprocess.PIPE, stderr=theirs, env=sshd.environment)
    with harness.start("setsid", "--ctty", FPROFCTL, "flat", *hosts, **options) as process:
        for name in "ab":
            assert read_until(ours, f"locked-{name}': ".encode()).count(b"Enter passphrase") == 1
            os.write(ours, f"open {name}\n".encode())
        assert b"parse" in process.communicate(timeout=30)[0]
    os.close(ours)
    os.close(theirs)


def test_an_agent(sshd, databases, tmp_path):
    key, agent = sshd.make_key("in-agent"), tmp_path / "agent"
    host = sshd.add_host("by-agent", databases["shop"], key=key, agent="SSH_AUTH_SOCK")
    with harness.start("ssh-agent", "-Da", agent, stdout=subprocess.DEVNULL) as process:
        try:
            harness.wait_until(agent.exists, "the agent")
            harness.run("ssh-add", key, env=os.environ | {"SSH_AUTH_SOCK": str(agent)})
            key.unlink()
            assert "parse" in sshd.fprofctl("flat", "-H", f"root@{host}", env={"SSH_AUTH_SOCK": str(agent)}).stdout
        finally:
            process.terminate()


@pytest.mark.parametrize("name", ["-oProxyCommand=false", "root@-v", "a b", "a;b", "$(id)", "a\nb", "root@", "a/b"])
def test_a_name_is_only_a_name(sshd, name):
    done = sshd.fprofctl("flat", f"--remote={name}", check=False)
    assert done.returncode == 2 and "is not a host" in done.stderr


def answer(content=b"", failure=b"", notes=b"", packed=None):
    message = failure + b"\0" + notes + b"\0\0\0\0" + (packed or zstandard.compress(content))
    return struct.pack("<Q", len(message)) + message


def sending(folder, sent):
    """A host's fprofctl that says just this."""
    (folder / "sent").write_bytes(sent)
    return f"cat {folder}/sent; sleep 0.1"


def test_a_failure_names_its_host_and_leaves_no_answer(sshd, databases):
    old = """echo "fprofctl: unknown command '$1'; did you mean 'tree'?" >&2; exit 2"""
    causes = {
        sshd.add_host("down", port=23): "Connection refused",
        sshd.add_host("closed", key=sshd.make_key("stranger", is_allowed=False)): "Permission denied",
        sshd.add_host("bare", program=None): "no fprofctl",
        sshd.add_host("old", program=old): "too old",
        sshd.add_host("idle"): "there is no database",
    }
    done = sshd.fprofctl("flat", "-H", "shop", *(f"-H{host}" for host in causes), check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert len(done.stderr.splitlines()) == len(causes)
    for line, (host, cause) in zip(done.stderr.splitlines(), causes.items()):
        assert line.startswith(f"fprofctl: {host}: ") and cause in line


HUGE_FRAME = b"\x28\xb5\x2f\xfd\xe0" + struct.pack("<Q", 1 << 40)
BAD_ANSWERS = {
    "newer": (GREETING + b"\2", "newer than this one"),
    "endless": (b"y\n" * 40000, "is not fprofctl"),
    "huge": (GREETING + b"\1" + struct.pack("<Q", 1 << 40), "larger than 1 GB"),
    "bomb": (GREETING + b"\1" + answer(packed=HUGE_FRAME), "unpacks to more than 1 GB"),
    "cut": (GREETING + b"\1" + answer(b"whole")[:-2], "ended before the answer"),
    "garbled": (GREETING + b"\1" + answer(packed=b"nonsense"), "malformed"),
    "foreign": (GREETING + b"\1" + answer(b"no database" * 999) * 3, "not a database"),
}


@pytest.mark.parametrize("name", BAD_ANSWERS)
def test_a_bad_answer_is_refused(sshd, tmp_path, name):
    sent, cause = BAD_ANSWERS[name]
    begun = time.monotonic()
    done = sshd.fprofctl("flat", "-H", sshd.add_host(name, program=sending(tmp_path, sent)), check=False)
    assert (done.returncode, done.stdout) == (1, "") and f"{name}: " in done.stderr and cause in done.stderr
    assert time.monotonic() - begun < 10


def test_what_a_host_says_stays_text(sshd, tmp_path):
    sent = b"a start-up file's greeting\n" + GREETING + b"\1" + answer(b"out\x1b[2J\n", notes=b"note\x1b[2J\n")
    program = r"printf 'error\033[2J\n' >&2; sleep 0.1; " + sending(tmp_path, sent)
    done = sshd.fprofctl("status", "-H", sshd.add_host("rude", program=program))
    assert done.stdout == "out\\x1b[2J\n"
    assert done.stderr == "fprofctl: rude: error\\x1b[2J\nfprofctl: rude: note\\x1b[2J\n"
