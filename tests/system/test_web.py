"""`web`'s server: whom it answers, and with what. test_browser.py uses its page."""

import collections
import contextlib
import http.client
import json
import os
import random
import resource
import signal
import socket
import subprocess
import time
import urllib.parse
from pathlib import Path

import pytest

import harness
import shop


class Server(contextlib.AbstractContextManager):
    def __init__(self, *options, **start_options):
        self.process = harness.start(harness.FPROFCTL, "web", *options, stdout=subprocess.PIPE, **start_options)
        self.url = urllib.parse.urlsplit(self.process.stdout.readline().decode().strip())

    def send(self, path, method="GET", **headers):
        connection = http.client.HTTPConnection(self.url.netloc, timeout=30)
        connection.request(method, path, headers=headers)
        return connection

    def fetch(self, path, **options):
        reply = self.send(path, **options).getresponse()
        return reply.status, reply.read()

    def ask(self, topic, **options):
        answer = json.loads(self.fetch(f"{self.url.path}{topic}?{urllib.parse.urlencode(options)}")[1])
        return answer | {"rows": [dict(zip(answer["keys"], row)) for row in answer.get("rows", [])]}

    def workers(self):
        return Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text().split()

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait(30) == 0


@pytest.fixture
def server(tmp_path):
    with Server("-i", shop.write(tmp_path)) as running:
        yield running


def test_nothing_without_the_token(server):
    token = server.url.path
    assert len(token) == 34 and server.fetch(token)[0] == 200
    wrong = token[:-2] + ("0" if token[-2] != "0" else "1") + "/"
    for path in ("/", "/flame", token[:-1], token[:-2] + "/", wrong, wrong + "flame", f"/flame?token={token}"):
        status, body = server.fetch(path)
        assert status == 403 and body.startswith(b"This is not the address") and token[1:-1].encode() not in body, path
    with Server("-i", "-", stdin=subprocess.DEVNULL) as other:
        assert other.url.path != token


def test_only_loopback_and_only_reading(server):
    listening = harness.run("ss", "-Hltn", f"sport = {server.url.port}").stdout.split()
    assert listening[3::5] == [f"127.0.0.1:{server.url.port}"]
    for host, status in (("evil.example", 403), ("127.0.0.1.evil.example", 403), ("localhost:8080", 200)):
        assert server.fetch(server.url.path, Host=host)[0] == status
    for method in ("POST", "PUT", "DELETE"):
        assert server.fetch(server.url.path + "flame", method=method)[0] == 501


def test_the_page_names_no_file(server):
    for option in ("input", "base", "source-dir", "output", "inp", "port", "help", "format"):
        assert server.fetch(f"{server.url.path}flame?{option}=/etc/passwd") == (400, b"")
    assert server.fetch(f"{server.url.path}../../etc/passwd") == (404, b"")
    assert "no selected sample is in a function" in server.ask("source", detail="/etc/passwd")["error"]
    assert [row["source"] for row in server.ask("source", detail="copy")["rows"]][2] == "third line"


def test_a_taken_port_and_a_missing_input(server, tmp_path):
    for options, complaint in (
        (["-i", tmp_path / "shop.db", "--port", server.url.port], "already in use"),
        (["-i", tmp_path / "none"], "there is no database"),
    ):
        done = harness.fprofctl("web", *options, check=False)
        assert done.returncode == 1 and complaint in done.stderr


def test_hanging_up_stops_the_work(tmp_path):
    os.mkfifo(tmp_path / "never")
    (tmp_path / "in").write_text("main 1\n")
    with Server("-i", tmp_path / "in") as server:
        os.replace(tmp_path / "never", tmp_path / "in")
        harness.wait_until(server.workers, "the worker that has a head start")
        connection = server.send(server.url.path + "table")
        harness.wait_until(lambda: len(server.workers()) == 2, "another")
        connection.sock.shutdown(socket.SHUT_WR)
        harness.wait_until(lambda: len(server.workers()) == 1, "it to be stopped")


def test_idle_connections_past_the_limit_of_descriptors(tmp_path):
    """They neither keep it busy nor keep a user out for long, and a slow answer is not taken for one of them."""
    os.mkfifo(tmp_path / "slow")
    (tmp_path / "in").write_text("main 1\n")
    with open(tmp_path / "log", "w") as log, Server("-i", tmp_path / "in", stderr=log) as server:
        assert server.ask("flame")["rows"]
        # The worker that starts with the server must not be a second reader of the pipe.
        sleeps = [Path(f"/proc/{pid}/wchan") for pid in server.workers()]
        harness.wait_until(lambda: all("unix_stream" in each.read_text() for each in sleeps), "both to have loaded")
        os.rename(tmp_path / "in", tmp_path / "kept")
        os.rename(tmp_path / "slow", tmp_path / "in")
        slow = server.send(server.url.path + "table")
        harness.wait_until(lambda: len(server.workers()) == 3, "its worker")
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (64, 64))
        idle = [socket.create_connection((server.url.hostname, server.url.port)) for _ in range(70)]
        assert server.fetch(server.url.path)[0] == 200
        time.sleep(0.5)
        (tmp_path / "in").write_text("main 1\n")
        assert b"main" in slow.getresponse().read()
        ticks = Path(f"/proc/{server.process.pid}/stat").read_text().split()[13:15]
        assert sum(map(int, ticks)) < 2 * os.sysconf("SC_CLK_TCK")
    assert idle and (tmp_path / "log").stat().st_size < 200


def test_few_workers_stay(server):
    for number in range(8):
        assert server.ask("flame", round=number)["facts"]["total"] == 170
        server.ask("table", round=number)
    harness.wait_until(lambda: len(server.workers()) == 4, "the others to go")


def test_a_zoom_brings_finer_boxes(tmp_path):
    (tmp_path / "in").write_text("main;big 100000\nmain;small;tiny 1\nmain;small 99\n")
    with Server("-i", tmp_path / "in") as server:
        whole = {row["name"]: row for row in server.ask("flame")["rows"]}
        zoomed = server.ask("flame", detail=whole["small"]["key"], round=5)["rows"]
    assert list(whole) == ["all", "main", "big", "small"]
    assert [row["name"] for row in zoomed] == ["all", "main", "small", "tiny"] and zoomed[2] == whole["small"]


def test_light_rows_and_groups_are_summed(tmp_path):
    (tmp_path / "in").write_text("".join(f"main;f{number} {number}\n" for number in range(1, 1201)))
    with Server("-i", tmp_path / "in") as server:
        rows = server.ask("treemap")["rows"]
    assert len(rows) == 1001 and (rows[-1]["name"], rows[-1]["self"]) == ("(smaller rows)", 200 * 201 / 2)
    script = shop.Script()
    for number in range(1, 11):
        script.samples(script.thread(number, f"p{number}"), "main", number)
    with Server("-i", script.write(tmp_path / "many.db")) as server:
        assert [(row["name"], row["total"]) for row in server.ask("timeline")["rows"]][-2:] == [
            ("p4", 4),
            ("(others)", 6),
        ]


def test_calls_and_matches_count_a_sample_once(tmp_path):
    chance = random.Random(1)
    stacks = [chance.choices("abc", k=chance.randint(1, 8)) for _ in range(200)]
    (tmp_path / "in").write_text("".join(f"{';'.join(frames)} 1\n" for frames in stacks))
    calls = collections.Counter(call for frames in stacks for call in set(zip(frames, frames[1:])))
    with Server("-i", tmp_path / "in") as server:
        for row in server.ask("table")["rows"]:
            found = {
                (call["role"], call["name"]): call["total"] for call in server.ask("calls", detail=row["frame"])["rows"]
            }
            assert found == (
                {("this", row["name"]): row["total"]}
                | {("caller", name): calls[name, row["name"]] for name in "abc"}
                | {("callee", name): calls[row["name"], name] for name in "abc"}
            )
        assert server.ask("matches", detail="a|b")["rows"][0]["total"] == sum(set(frames) != {"c"} for frames in stacks)


def test_calls_have_the_frames_of_a_table_that_is_too_large_to_fold(database):
    script = shop.Script()
    script.samples(script.thread(10, "python3"), "[python]!work python3.11!_PyEval_Vector", 250_001)
    with Server("-i", script.write(database)) as server:
        (row,) = (row for row in server.ask("table")["rows"] if row["self"])
        assert [call["total"] for call in server.ask("calls", detail=row["frame"])["rows"]] == [250_001] * 2


def test_other_commands_load_neither_library():
    loaded = harness.run("ldd", harness.FPROFCTL).stdout
    assert "libsqlite3" in loaded and not [name for name in ("libevent", "libncurses", "libresolv") if name in loaded]


def test_views_of_one_round_agree_on_a_live_database(cgroup, daemon):
    cgroup.start("sh", "-c", "while :; do :; done")
    harness.wait_until(lambda: harness.view("status", daemon.database)["samples"], "samples")
    with Server("-i", daemon.database) as server:
        first = server.ask("flame", round=1, since="1h")["facts"]
        harness.wait_until(
            lambda: server.ask("table", round=random.getrandbits(40))["facts"]["total"] > first["total"] + 20, "more"
        )
        assert server.ask("table", round=1, since="1h")["facts"] == first
