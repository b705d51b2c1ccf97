"""`fprofctl mcp`, through the protocol's own client, and by hand for what that client would never send."""

import json
import re
import subprocess
from pathlib import Path

import jsonschema
import pytest

import harness
from harness import FPROFCTL, fprofctl, run
from scripted import START, Script

META = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
NO_TOOLS = "record export push mark symbolize lookup threads annotate doctor top web flame mcp".split()


def write(path, parses=30):
    script = Script()
    web = script.thread(10, "web", unit="web.service")
    script.samples(web, "main parse", parses, at=60)
    script.samples(web, "main render", 10, at=10)
    for number in range(400):
        script.samples(script.thread(20, "batch"), f"main é{number}{'é' * 100}")
    script.event("mark", "v2", at=50)
    return script.write(path)


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    return write(tmp_path_factory.mktemp("mcp") / "db")


def with_client(calls, *options):
    client = harness.ROOT / "tests/browser/mcp_client.js"
    return json.loads(run("node", client, json.dumps(calls), FPROFCTL, "mcp", *options).stdout)


def request(method, id=1, **params):
    return json.dumps(dict(jsonrpc="2.0", id=id, method=method, params=params))


def call(tool, id=1, **arguments):
    return request("tools/call", id, name=tool, arguments=arguments, _meta=META)


def by_hand(database, *lines):
    done = fprofctl("mcp", "-i", database, input="\n".join(lines))
    assert not done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def texts(result):
    return [part["text"] for part in result["content"]]


def test_the_client_gets_what_the_commands_print(history, tmp_path):
    base = write(tmp_path / "base", parses=5)
    questions = [
        ("flat", {"unit": "web", "no-kernel": True, "fine": False}, "--unit web"),
        ("flat", {"limit": 2, "format": "json"}, "--limit 2 --format json"),
        ("flat", {}, "--limit 50"),
        ("tree", {"pid": 10, "min-percent": 30.5}, "--pid 10 --min-percent 30.5"),
        ("ps", {"label": ["user=root", "program!=batch"]}, "--label program!=batch"),
        ("diff", {"at": "mark:v2", "comm": "web"}, "--at mark:v2 --comm web"),
        ("diff", {"base": True, "comm": "web", "fail-over": "5%"}, f"--base {base} --comm web --fail-over 5%"),
        ("labels", {"key": "program"}, "program"),
        ("events", {"type": "mark"}, "--type mark"),
        ("timeline", {"since": f"@{START}"}, f"--since @{START}"),
        ("stacks", {"focus": "parse"}, "--focus parse"),
        ("spans", {"tid": 10}, "--tid 10"),
        ("sql", {"query": "SELECT(42)"}, "SELECT(42)"),
        ("status", {}, ""),
    ]
    calls = [question[:2] for question in questions] + [(name, {}) for name in NO_TOOLS]
    session = with_client(calls, "-i", history, "--base", base)
    schemas = {tool["name"]: tool["inputSchema"] for tool in session["tools"]}
    for (name, arguments, options), result in zip(questions, session["results"]):
        jsonschema.validate(arguments, schemas[name])
        done = fprofctl(name, "-i", history, *options.split(), check=False)
        assert not result["isError"] and texts(result) == list(filter(None, [done.stdout, done.stderr]))
    assert session["results"][len(questions) :] == [{"code": -32602}] * len(NO_TOOLS)
    assert session["server"]["name"] == "fprof" and all(
        tool["annotations"]["readOnlyHint"] for tool in session["tools"]
    )
    assert set(schemas) == set(re.findall(r"^  (\w+)  +[A-Z]", fprofctl("--help").stdout, re.M)) - set(NO_TOOLS)


def test_no_argument_names_a_file_or_a_machine(history):
    (reply,) = by_hand(history, request("tools/list"))
    offered = {name for tool in reply["result"]["tools"] for name in tool["inputSchema"]["properties"]}
    assert {"since", "cgroup", "levels", "metric", "query"} <= offered
    assert not offered & {"input", "base", "output", "source-dir", "debug-dir", "remote", "help"}


def test_other_files_stay_out_of_reach(history, tmp_path):
    other, made = tmp_path / "other", tmp_path / "made"
    other.write_text("private 1\n")
    calls = [call("diff", **{name: str(other)}) for name in ("input", "inp", "i", "base", f"input={other}")]
    calls += [call("flat", focus=f"--input={other}"), call("labels", key=f"--input={other}"), call("diff", base=True)]
    queries = f"ATTACH '{made}' AS a", f"VACUUM INTO '{made}'", "DELETE FROM blocks", f"SELECT readfile('{other}')", "-"
    calls += [call("sql", query=query) for query in queries]
    before = history.read_bytes()
    replies = by_hand(history, *calls)
    assert [reply["result"]["isError"] for reply in replies] == [True] * len(calls)
    assert "private" not in str(replies) and not made.exists() and history.read_bytes() == before


@pytest.mark.parametrize(
    "line, message",
    [
        (call("flat", since="teatime"), "teatime"),
        (call("flat", unit="nothing"), "no samples"),
        (call("flat", fine="yes"), "fine takes true or false"),
        (call("flat", limit={}), "limit takes a text or a number"),
        (call("flat", **{"x" + "é" * 5000: 1}), "flat has no argument"),
        (call("sql"), "sql takes one query"),
        (call("sql", query=1), "query takes a text"),
    ],
    ids=range(7),
)
def test_a_bad_argument_is_explained(history, line, message):
    (reply,) = by_hand(history, line)
    assert reply["result"]["isError"] and message in texts(reply["result"])[0]


def test_answers_are_bounded(history):
    one_line = "SELECT replace(hex(zeroblob(50000)), '00', 'é') AS a"
    many, long = by_hand(history, call("flat", limit=1000), call("sql", query=one_line, format="json"))
    text, note = texts(many["result"])
    assert 32000 < len(text.encode()) <= 32768 and fprofctl("flat", "-i", history).stdout.startswith(text)
    assert text.endswith("\n") and "cut off at 32 KB" in note and not many["result"]["isError"]
    text, note = texts(long["result"])
    assert len(text.encode()) <= 32768 and "\\x" not in text and "cut off at 32 KB" in note


def children(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def test_a_call_is_confined_and_can_be_cancelled(history):
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
    with harness.start(FPROFCTL, "mcp", "-i", history, **pipes) as server:
        sorting = ENDLESS + "SELECT i, zeroblob(1000) FROM n ORDER BY -i"
        print(call("sql", "slow", query=sorting), call("status", 2), request("ping", 3), sep="\n", file=server.stdin)
        assert json.loads(server.stdout.readline())["id"] == 3
        harness.wait_until(lambda: children(server.pid), "a worker")
        worker = Path("/proc", *children(server.pid))
        # SQLite would have begun to sort in a file by then.
        harness.wait_until(lambda: int((worker / "statm").read_text().split()[1]) > 20000, "the sort to grow")
        assert "NoNewPrivs:\t1" in (worker / "status").read_text() and "wchar: 0\n" in (worker / "io").read_text()
        cancel = dict(jsonrpc="2.0", method="notifications/cancelled", params=dict(requestId="slow"))
        replies = server.communicate(json.dumps(cancel) + "\n", timeout=20)[0]
    assert [json.loads(line)["id"] for line in replies.splitlines()] == [2] and not worker.exists()


@pytest.mark.long
def test_time_is_bounded(history):
    slow, after = by_hand(history, call("sql", query=ENDLESS + "SELECT count(*) FROM n"), call("status"))
    assert slow["result"]["isError"] and "over 30 seconds" in texts(slow["result"])[0]
    assert not after["result"]["isError"]


@pytest.mark.long
@pytest.mark.unsanitized
def test_memory_is_bounded(unsanitized, history):
    (reply,) = by_hand(history, call("sql", query=ENDLESS + "SELECT i, zeroblob(100000) FROM n ORDER BY -i"))
    assert reply["result"]["isError"] and "out of memory" in texts(reply["result"])[0]


def test_too_many_calls_are_refused(history):
    calls = [call("sql", id, query=ENDLESS + "SELECT count(*) FROM n") for id in range(65)]
    cancels = [dict(jsonrpc="2.0", method="notifications/cancelled", params=dict(requestId=id)) for id in range(64)]
    (reply,) = by_hand(history, *calls, *map(json.dumps, cancels))
    assert (reply["id"], reply["error"]["code"]) == (64, -32600)


def test_revisions(history):
    unknown = META | {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}
    found, listed, refused = by_hand(
        history,
        request("server/discover", _meta=META),
        request("tools/list", _meta=META),
        request("tools/list", _meta=unknown),
    )
    for result in found["result"], listed["result"]:
        assert result["resultType"] == "complete" and {"ttlMs", "cacheScope"} <= set(result)
    supported = found["result"]["supportedVersions"]
    assert supported[0] == "2026-07-28" and refused["error"]["code"] == -32022
    assert refused["error"]["data"] == dict(supported=supported, requested="2099-01-01")
    agreed = {"2025-06-18": "2025-06-18", "2025-03-26": "2024-11-05", "2099-01-01": "2025-11-25"}
    replies = by_hand(history, *(request("initialize", protocolVersion=asked) for asked in agreed))
    assert [reply["result"]["protocolVersion"] for reply in replies] == list(agreed.values())


def test_it_outlives_bad_messages(history):
    bad = {"{": -32700, "[" * 100000: -32700, "[]": -32600, request("ping", None): -32600, "x" * (3 << 20): -32600}
    bad |= {request("resources/list"): -32601, request("tools/call", name="flat", arguments=[]): -32602}
    *errors, last = by_hand(history, *bad, "", '{"jsonrpc": "2.0", "method": "other"}', request("ping", "last"))
    assert [error["error"]["code"] for error in errors] == list(bad.values())
    assert last == dict(jsonrpc="2.0", id="last", result={})


def test_a_live_database_answers_up_to_now(daemon, cgroup):
    cgroup.run("sh", "-c", "head -c 2M /dev/urandom | gzip >/dev/null")
    (reply,) = by_hand(daemon.database, call("ps", since="1m"))
    assert "gzip" in texts(reply["result"])[0]


def test_standard_input_is_no_profile():
    done = fprofctl("mcp", "-i", "-", check=False)
    assert done.returncode == 2 and "give the profile as a file" in done.stderr


def test_other_commands_do_not_load_its_libraries():
    assert "jansson" in run("ldd", harness.BIN / "fprof-mcp").stdout and "jansson" not in run("ldd", FPROFCTL).stdout
