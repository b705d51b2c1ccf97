"""PostgreSQL's statements as the label `query`. Each server is running before fprofd starts."""

import contextlib
import gzip
import json
import re
import shutil
import sqlite3
from collections import Counter
from pathlib import Path

import pytest
import zstandard

import harness
import postgres
from faults import synced
from harness import Daemon, fprofctl
from runtimes import assert_share
from stand_in import StandIn

SERVERS = [postgres.DEBIAN, *(pytest.param(each, marks=pytest.mark.long) for each in postgres.OTHERS)]
# By label: a script for pgbench, and its weight. None of them needs a table.
SCRIPTS = {
    "SELECT sum(n) FROM generate_series(?, ?) n WHERE n > ?": (
        "SELECT sum(n) FROM generate_series(1, 30000) n WHERE n > :number;",
        5,
    ),
    "SELECT max(md5(n::text)) FROM generate_series(?, ?) n WHERE n NOT IN (?)": (
        "SELECT max(md5(n::text)) /* a comment */\n FROM generate_series(1, 8000) n WHERE n NOT IN (:number, -1, 2);",
        3,
    ),
    'SELECT length(repeat(? || ?, ?) COLLATE "C") WHERE random() < ?': (
        "SELECT length(repeat('it''s' || :number, 400000) COLLATE \"C\") WHERE random() < 2;",
        2,
    ),
}


@pytest.fixture(scope="module", params=SERVERS, ids=str)
def cluster(request, root):
    with postgres.Cluster(request.param, "autovacuum_naptime=1", "log_min_error_statement=panic") as running:
        yield running


@pytest.fixture
def daemon(cluster, database):
    with Daemon(cluster.cgroup, database, "-F", 499, "--kind", "cpu", "--kind", "offcpu") as running:
        with cluster.session() as session:  # there are no labels until fprofd has read the server's file
            question = "SELECT count(*) FROM generate_series(1, 50000)"
            wait_for_label(database, "SELECT count(*) FROM generate_series(?, ?)", step=lambda: session.ask(question))
        yield running


def totals(database, *options, key="query"):
    rows = harness.view("ps", database, "--split", key, "--limit", 1000, *options)["rows"]
    return Counter({row[key]: row["total"] for row in rows})


def wait_for_label(database, label, *options, step=lambda: None):
    def has_label():
        step()
        synced(database)
        done = fprofctl("ps", "-i", database, "--split", "query", "--format", "json", *options, check=False)
        return json.dumps(label) in done.stdout

    harness.wait_until(has_label, label)


def run_scripts(cluster, folder, protocol, transactions, *settings):
    files = []
    for number, (text, weight) in enumerate(SCRIPTS.values()):
        (folder / f"{number}.sql").write_text(f"\\set number random(-1000, 1000)\n{text}\n")
        files += ["-f", f"{folder}/{number}.sql@{weight}"]
    cluster.pgbench("-n", "-M", protocol, "-c", 2, "-t", transactions // 2, *files, settings=settings)


def label_of(text):
    (label,) = (label for label in SCRIPTS if label[:10] == text[:10])
    return label


def assert_agreement(samples, seconds):
    """Prints the shares, which `pytest -rP` shows."""
    ours, theirs = sum(samples[label] for label in seconds), sum(seconds.values())
    for label in seconds:
        print(
            f"{samples[label] / ours:.1%} of {ours} samples, {seconds[label] / theirs:.1%} of {theirs:.2f} s: {label}"
        )
        assert_share(samples[label], ours, seconds[label] / theirs, slack=0.01)


def test_shares_agree_with_the_server_s_own_rusage(cluster, daemon, database, tmp_path):
    for protocol in ("simple", "extended", "prepared"):
        run_scripts(cluster, tmp_path, protocol, 80, "log_statement_stats=on", "log_min_error_statement=log")
    daemon.stop()
    seconds = Counter()
    for user, system, text in re.findall(
        r"([\d.]+) s user, ([\d.]+) s system.*?STATEMENT: +(.*?)\n", cluster.log(), re.S
    ):
        seconds[label_of(text)] += float(user) + float(system)
    samples = totals(database)
    assert set(seconds) == set(SCRIPTS)
    assert_agreement(samples, seconds)
    assert sum(samples[label] for label in SCRIPTS) > 0.8 * samples.total(), samples
    for label in SCRIPTS:
        stacks = harness.folded(database, "--label", f"query={label}")
        assert bool(harness.count(stacks, lambda frames: "md5_text" in frames)) == ("md5" in label)


@pytest.mark.long
@pytest.mark.parametrize("protocol", ["simple", "prepared"])
def test_shares_agree_with_pg_stat_kcache(root, database, tmp_path, protocol):
    if not (postgres.DEBIAN.parents[1] / "lib/pg_stat_kcache.so").exists():
        pytest.skip("needs the package postgresql-N-pg-stat-kcache")
    settings = "shared_preload_libraries=pg_stat_statements,pg_stat_kcache", "pg_stat_kcache.track_planning=on"
    with postgres.Cluster(postgres.DEBIAN, *settings) as cluster:
        cluster.ask("CREATE EXTENSION pg_stat_kcache CASCADE")
        with Daemon(cluster.cgroup, database, "-F", 999):
            run_scripts(cluster, tmp_path, protocol, 1200)
        question = """SELECT sum(plan_user_time + plan_system_time + exec_user_time + exec_system_time)
                      FROM pg_stat_kcache() JOIN pg_stat_statements USING (queryid) WHERE query LIKE '{}%'"""
        seconds = {label: float(cluster.ask(question.format(label[:10]))) for label in SCRIPTS}
    assert_agreement(totals(database), seconds)


def test_waits_have_their_query_and_an_idle_backend_has_none(cluster, database):
    """The first two are blocked before fprofd starts, and one of them before the server has a plan."""
    with contextlib.ExitStack() as stack:
        holder, reader, waiter, sleeper = (stack.enter_context(cluster.session()) for _ in range(4))
        holder.ask("CREATE TEMP TABLE own (); CREATE TABLE locked (n int)")
        holder.ask("BEGIN; LOCK locked; SELECT pg_advisory_xact_lock(1)")
        for session in (reader, waiter):  # The check would wake them, perhaps before fprofd has read their queries.
            session.ask("SET deadlock_timeout = '1h'")
        reader.start("SELECT n FROM locked WHERE n = 5")
        waiter.start_extended("SELECT pg_advisory_lock($1)", "1")
        for session in (reader, waiter):
            cluster.wait_for(f"pid = {session.pid} AND wait_event_type = 'Lock'")
        with Daemon(cluster.cgroup, database, "--kind", "cpu", "--kind", "offcpu"):
            blocked = {reader: "SELECT n FROM locked WHERE n = ?", waiter: "SELECT pg_advisory_lock(?)"}
            for session, label in blocked.items():
                wait_for_label(database, label, "--kind", "offcpu", "--pid", session.pid)
            sleeper.ask("SELECT pg_sleep(0.2)")
    for session, label in blocked.items():
        assert set(totals(database, "--kind", "offcpu", "--pid", session.pid)) == {label}
        stacks = harness.folded(database, "--kind", "offcpu", "--label", f"query={label}")
        assert all("ProcSleep" in frames for frames, _ in stacks)
    assert set(totals(database, "--kind", "offcpu", "--pid", holder.pid)) == {"(none)"}
    assert totals(database, "--kind", "offcpu")["SELECT pg_sleep(?)"] > 190_000


def test_a_parallel_worker_has_its_leader_s_query(cluster, daemon, database):
    with cluster.session() as session:
        session.ask("CREATE TABLE big WITH (autovacuum_enabled = off) AS SELECT n FROM generate_series(1, 30000) n")
        session.ask("SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0")
        session.ask("SET parallel_leader_participation = off")
        session.ask("SELECT max(md5(repeat(n::text, 200))) FROM big")
    daemon.stop()
    samples = totals(database, "--label", "backend_type=parallel worker")
    assert samples["SELECT max(md5(repeat(n::text, ?))) FROM big"] > max(10, samples.total() / 2), samples


def test_each_process_has_its_type(cluster, daemon, database):
    with cluster.session() as session:
        types = json.loads(session.ask("SELECT json_object_agg(pid, backend_type) FROM pg_stat_activity"))
        wait_for_label(database, "(none)", "--kind", "offcpu", "--pid", session.pid)
        synced(database)
    assert {"checkpointer", "walwriter", "client backend"} < set(types.values())
    for pid, expected in types.items():
        if Path("/proc", pid).exists() and expected != "autovacuum worker":  # which is too brief
            found = totals(database, "--kind", "offcpu", "--pid", pid, key="backend_type")
            assert found.most_common()[0][0] == expected.replace("logical replication launcher", "background worker")


@pytest.mark.long
def test_autovacuum_names_its_table(cluster, daemon, database):
    if cluster.version < 14:
        pytest.skip("this version does not export MyBEEntry")
    slowly = "autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1"
    cluster.ask(f"CREATE TABLE slow WITH ({slowly}) AS SELECT n FROM generate_series(1, 100000) n")
    pid = cluster.wait_for("query ~ '^autovacuum: .* public.slow'")
    label = cluster.ask(f"SELECT query FROM pg_stat_activity WHERE pid = {pid}")
    wait_for_label(database, label, "--kind", "offcpu", "--label", "backend_type=autovacuum worker")


def test_a_commit_of_the_extended_protocol_has_its_statement(cluster, daemon, database):
    """It comes after Execute has ended. A deferred trigger makes it slow."""
    if cluster.version < 14:
        pytest.skip("this version does not export MyBEEntry")
    with cluster.session() as session:
        session.ask(
            """CREATE TABLE orders (n int);
            CREATE FUNCTION nap() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.2); RETURN NULL; END';
            CREATE CONSTRAINT TRIGGER t AFTER INSERT ON orders INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION nap()"""
        )
        session.ask("DO 'BEGIN PERFORM pg_sleep(0.01); END'")
        synced(database)  # fprofd has read plpgsql.so, so the kernel can unwind as far as the commit
        session.start_extended("INSERT INTO orders VALUES ($1)", "1")
        session.finish()
    daemon.stop()
    waits = totals(database, "--kind", "offcpu", "--focus", "AfterTriggerFireDeferred")
    assert set(waits) == {"INSERT INTO orders VALUES (?)"} and waits.total() > 190_000


@pytest.mark.long
def test_a_server_in_a_container(root, database):
    """Its file has a path that the host lacks, and its PIDs are its own."""
    server = Path("/mnt", *postgres.DEBIAN.parts[2:])
    script = 'mount -t tmpfs none /mnt && (cd /usr && cp -r --parents */postgresql /mnt) && exec "$@"'
    wrapper = "unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-c", script, "sh"
    with postgres.Cluster(postgres.DEBIAN, wrapper=wrapper, server=server) as cluster, cluster.session() as session:
        session.start("SELECT pg_sleep(1000)")
        with Daemon(cluster.cgroup, database, "--kind", "cpu", "--kind", "offcpu"):
            wait_for_label(database, "SELECT pg_sleep(?)", "--kind", "offcpu")
            with cluster.session() as busy:
                busy.start("SELECT count(*) FROM (SELECT generate_series(1, 1e12)) n")
                wait_for_label(database, "SELECT count(*) FROM (SELECT generate_series(?, ?)) n")


# ---- Secrets ----

SECRET, NUMBER = "hunter2secret", "8675309241"
WORK = "SELECT max(md5(n::text)) AS planted_{} FROM generate_series(1, 20000) n, pg_sleep(0.01)"
# Each follows WORK. @ is the secret.
ENDINGS = [
    "WHERE n::text <> 'it''s @'",
    "WHERE n::text <> E'\\' @ \\\\' AND n::text <> e'a'\n'\\' @'",
    "WHERE n::text <> U&'@!0061' UESCAPE '!' AND n::text <> N'@'",
    "WHERE n::text <> $$'@$$ AND n::text <> $@$ $$ @ $a$ @ $@$",
    "WHERE n::text <> 'a' -- ' @\n '@'",
    f"WHERE n NOT IN ({NUMBER}, -{NUMBER}.5, .{NUMBER}e-3) AND X'{NUMBER}' <> B'1'",
    "/* @ /* @ */ @ ' */ -- @",
    "WHERE n::text <> '\\' AND n::text <> ' @ '",
    "WHERE n::text <> '" + "@ " * 1000 + "'",
    "WHERE n::text <> $a$" + "@ " * 1000 + "$a$",
    "/* " + "@ " * 1000 + "*/",
    "; SET app.key = @; SET app.key TO \"@\"; ALTER ROLE nobody PASSWORD '@'",
    "; DO $$ DECLARE @ text := '@'; BEGIN END $$; CREATE FUNCTION pg_temp.f() RETURNS int AS 'SELECT 1 @' LANGUAGE sql",
    "; COPY (SELECT) TO PROGRAM 'cat >/dev/null # @'",
]
# The server refuses these. The list makes it take a while.
MISTAKES = [
    "@",
    "SELECT 'it's @ isn't it'",
    'ALTER ROLE nobody PASSWORD "@"',
    'SELECT FROM pg_class WHERE relname = "@"',
    "SELECT FROM pg_class WHERE relname = @",
]


def contents(database, folder):
    """The bytes of a database and of its WAL, and what each zstd frame holds, be it in a row or left on a page."""
    files = [path for path in (database, Path(f"{database}-wal")) if path.exists()]
    copies = [Path(shutil.copy(path, folder / f"copy-{path.name}")) for path in files]
    parts = [copy.read_bytes() for copy in copies]
    with contextlib.closing(sqlite3.connect(copies[0])) as db:
        for (table,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall():
            parts += [cell for row in db.execute(f"SELECT * FROM {table}") for cell in row if isinstance(cell, bytes)]
    for data in parts.copy():
        for frame in re.finditer(re.escape(zstandard.FRAME_HEADER), data):
            with contextlib.suppress(zstandard.ZstdError):
                parts.append(zstandard.ZstdDecompressor().decompressobj().decompress(data[frame.start() :]))
    return b"".join(parts)


def send_secrets(cluster):
    """Returns the names that the labels must show."""
    texts = [f"{WORK.format(number)} {ending}".replace("@", SECRET) for number, ending in enumerate(ENDINGS)]
    with cluster.session() as session:
        for text in texts:
            session.ask(text)
        session.start_extended(WORK.format("bound") + " WHERE n::text <> $1", SECRET)
        session.finish()
        session.ask("SET standard_conforming_strings = off")
        session.ask(WORK.format("escaped") + f" WHERE n::text <> 'a\\' {SECRET} \\''")
        # In Shift JIS, the second byte of this letter is a backslash.
        session.ask("SET client_encoding = SJIS")
        session.start(WORK.format("encoded") + f" WHERE n::text <> E'表' AND n::text <> ' {SECRET} '", "sjis")
        session.finish()
        for text in MISTAKES:
            for start in (session.start, session.start_extended):
                start(text.replace("@", SECRET) + " /* takes a while */" * 200000)
                with pytest.raises(postgres.Refused):
                    session.finish()
    return [f"planted_{name} ".encode() for name in (*range(len(texts)), "bound", "escaped", "encoded")]


def test_secrets_are_nowhere(cluster, daemon, database, tmp_path):
    """A search counts only if it finds the names that were planted beside the secrets."""
    names = send_secrets(cluster)
    synced(database)
    places = {"database with its WAL": contents(database, tmp_path)}
    daemon.stop()
    places["database"] = contents(database, tmp_path)
    for form in ("folded", "pprof", "speedscope", "chrome", "otlp", "db"):
        split = () if form in ("chrome", "db") else ("--split", "query")
        fprofctl("export", "-i", database, "--kind", "wall", "--format", form, *split, "-o", tmp_path / form)
        data = contents(tmp_path / form, tmp_path) if form == "db" else (tmp_path / form).read_bytes()
        places[form] = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    for store in ("pyroscope", "parca", "otlp"):
        with StandIn() as server:
            # The service thins out the waits at one place, so only CPU time is sure to have every name.
            push = "push", server.url, "--store", store, "-i", database, "--split", "query", "--kind"
            said = [fprofctl(*push, kind).stderr for kind in ("cpu", "offcpu")]
        places[f"push to {store}"] = repr((server.taken, said)).encode()
    for place, data in places.items():
        wanted = [b"pg_sleep"] if place == "chrome" else names  # a trace has frames, and no labels
        assert [name for name in wanted if name not in data] == [], place
    for place, data in (places | {"log": daemon.log().encode()}).items():
        assert SECRET.encode() not in data and NUMBER.encode() not in data, place
    assert totals(database)["SELECT ..."], "no sample caught a statement that the server refused"


@pytest.mark.long
def test_a_server_with_no_client_may_refuse_a_text_too(cluster, daemon, database, tmp_path):
    """Single-user mode is where a lost password is reset."""
    mistakes = [text.replace("@", SECRET) + " /* takes a while */" * 200000 for text in MISTAKES]
    cluster.run_single_user([WORK.format("single"), *mistakes])
    daemon.stop()
    stored = contents(database, tmp_path)
    assert b"planted_single " in stored and SECRET.encode() not in stored
    assert totals(database)["ALTER ..."], "no sample caught a statement that the server refused"
