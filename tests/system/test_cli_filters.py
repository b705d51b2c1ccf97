"""Groupings and filters, on stacks whose answers are worked out here, and on seeded random ones against a model."""

import collections
import json
import random
import shutil
from pathlib import Path

import pytest

import harness
from scripted import Script, editing

STACKS = {"main;a;b;c": 4, "main;a;b;a;d": 2, "main;x;b": 3, "main;x;write;sys_[k];copy_[k]": 5, "idle_[k]": 1}


def write(path, stacks):
    path.write_text("".join(f"{stack} {count}\n" for stack, count in stacks.items()))
    return path


@pytest.fixture
def profile(tmp_path):
    return write(tmp_path / "profile.folded", STACKS)


def reshaped(path, *options):
    return {";".join(frames): count for frames, count in harness.folded(path, *options)}


def flat(path, *options):
    return {row["name"]: (row["self"], row["total"]) for row in harness.view("flat", path, *options)["rows"]}


@pytest.mark.parametrize(
    "options, expected",
    [
        ("--focus a", {"main;a;b;c": 4, "main;a;b;a;d": 2}),
        ("--focus c --focus d", {"main;a;b;c": 4, "main;a;b;a;d": 2}),
        ("--focus ^[cd]$", {"main;a;b;c": 4, "main;a;b;a;d": 2}),
        ("--focus b --ignore a", {"main;x;b": 3}),
        ("--from a", {"a;b;c": 4, "a;b;a;d": 2}),
        ("--to a", {"main;a": 4, "main;a;b;a": 2}),
        ("--from a --to b", {"a;b": 6}),
        ("--focus a --hide a", {"main;b;c": 4, "main;b;d": 2}),
        ("--show ^[ab]$", {"a;b": 4, "a;b;a": 2, "b": 3}),
        ("--in ^[ax]$", {"a": 4, "a;a": 2, "x": 8}),
        ("--ignore b --no-kernel", {"main;x;write": 5}),
        ("--focus ^sys --no-kernel", {"main;x;write": 5}),
        ("--focus module:[kernel] --to sys.*", {"main;x;write;sys_[k]": 5}),
        ("--around b", {"a;b;c": 4, "a;b;a": 2, "x;b": 3}),
        ("--around b --levels 0:", {"b;c": 4, "b;a;d": 2, "b": 3}),
        ("--around a --levels 0:0", {"a": 8}),
        ("--around a --levels -1:0", {"main;a": 4, "main;a;b;a": 2}),
        ("--around #2 --levels -1:0", {"b;c": 4}),
        ("--focus x --invert --max-depth 2", {"b;x": 3, "copy_[k];sys_[k]": 5}),
    ],
)
def test_filter(profile, options, expected):
    assert reshaped(profile, *options.split()) == expected


# Each name, with another that it would match as a regular expression or as a part.
NAMES = {
    "read": "fread",
    "[stopped]": "parse",
    "[waiting for a CPU]": "parse",
    "[small calls]": "parse",
    "v::operator[]": "w::v::operator[]",
    "(global)": "global_init",
    "a+0x10": "aa0x10",
    "libstdc++.so.6+0x10": "libstdc.so.60x10",
    "std::vector<int>::at": "std::vector<int>::attach",
    "p.(*T).m": "p.(*T).map",
    "main.run": "main_run",
    "p.F[go.shape.*uint8]": "p.Foo",
    "n::operator|": "parse",
    "n::operator||": "parse",
    "n::operator*": "n::operato",
    "empty?": "empt",
    "Outer$$Lambda.run": "Outer$$Lambda.runAll",
    r"App\Services\database::query": "App_ervices1atabase::query",
}
EXPRESSIONS = ["^fr", "ead$", "rea.*", "f.+d", "fread|x", "(?i)FREAD", r"\w", r"fre\.?ad", r"\bfread\b"]


def test_a_name_means_the_same_whether_or_not_the_profile_has_it(tmp_path):
    for name, other in NAMES.items():
        both, without = write(tmp_path / "both", {name: 1, other: 2}), write(tmp_path / "without", {other: 2})
        assert harness.view("flat", both, "--focus", name)["total"] == 1, name
        done = harness.fprofctl("flat", "-i", without, "--focus", name, check=False)
        assert done.returncode == 1 and "matches nothing" in done.stderr, name


def test_a_name_that_one_side_lacks_matches_nothing_there(tmp_path):
    both, without = write(tmp_path / "both", {"read": 1, "fread": 2}), write(tmp_path / "without", {"fread": 2})
    for later, base, expected in (both, without, (1, 0)), (without, both, (0, 1)):
        (row,) = harness.view("diff", later, "--base", base, "--focus", "read")["rows"]
        assert (row["name"], row["self"], row["base_self"]) == ("read", *expected)
        side = "in the base" if base == without else "on the later side"
        note = harness.fprofctl("diff", "-i", later, "--base", base, "--focus", "read", "--hide", "fread").stderr
        assert note == f"fprofctl: --focus 'read' matches nothing {side}\n"


def test_an_expression_is_one_even_if_it_is_a_name_too(tmp_path):
    assert reshaped(write(tmp_path / "f", {"a|b": 1, "a": 2, "c": 4}), "--focus", "a|b") == {"a|b": 1, "a": 2}
    for expression in EXPRESSIONS:
        assert reshaped(write(tmp_path / "f", {"fread": 1, "+": 2}), "--focus", expression) == {"fread": 1}


def test_the_pages_tell_names_from_expressions_as_fprofctl_does(tmp_path):
    module = shutil.copy(Path(__file__).parents[2] / "cli/render/search.js", tmp_path / "search.mjs")
    script = f"""import {{ exactly }} from "{module}";
        console.log(JSON.stringify({json.dumps([*NAMES, *EXPRESSIONS])}.filter((text) => exactly(text) !== text)))"""
    assert json.loads(harness.run("node", "--input-type=module", "-e", script).stdout) == EXPRESSIONS


def test_a_near_miss_gives_the_pattern_that_finds_it(tmp_path):
    path = write(tmp_path / "f", {"p.(*T).map": 1, "pT.m": 2})
    error = harness.fprofctl("flat", "-i", path, "--focus", "(*T).m", check=False).stderr
    assert "such as p.(*T).map," in error
    assert reshaped(path, "--focus", error.split("'")[-2]) == {"p.(*T).map": 1}


def test_an_instance_may_lack_its_parameters(tmp_path):
    stacks = {"v<int>::at(long) const": 1, "v<char>::at(long)": 2, "v<int>::at(long)::{lambda()#1}::operator()()": 4}
    assert harness.view("flat", write(tmp_path / "f", stacks), "--focus", "v<int>::at")["total"] == 1


def test_code_outside_any_namespace_has_a_name(tmp_path):
    path = write(tmp_path / "f", {"[incomplete];n::f": 1, "main": 2})
    assert reshaped(path, "--focus", "namespace:(global)") == {"main": 2}


@pytest.mark.parametrize("options, status", [("--focus nope", 1), ("--hide nope", 0), ("--around (|", 1)])
def test_a_filter_that_matches_nothing_says_so(profile, options, status):
    done = harness.fprofctl("flat", "-i", profile, *options.split(), check=False)
    (line,) = done.stderr.splitlines()
    assert done.returncode == status and "matches nothing" in line and options.split()[0] in line


@pytest.mark.parametrize(
    "name, namespace",
    [
        ("std::vector<std::pair<a::b, c>>::push_back(a::b const&)", "std::vector"),
        ("app::operator<(app::X, app::X)", "app"),
        ("app::Less::operator()(int) const", "app::Less"),
        ("sort<app::Less>", "(global)"),
        ("<app::Grid<u8> as app::Area>::area", "<app::Grid as app::Area>"),
        ("net/http.(*conn).serve", "net/http"),
        ("main.main.func1", "main"),
        ("java.util.HashMap.get", "java.util"),
        ("libc.so.6+0x1a40", "(global)"),
        ("memcpy.part.0", "(global)"),
    ],
)
def test_namespace(tmp_path, name, namespace):
    assert flat(write(tmp_path / "f", {name: 1}), "--by", "namespace") == {namespace: (1, 1)}


def test_overloads_merge_by_function_and_recursion_stays(tmp_path):
    path = write(tmp_path / "f", {"n::f(int);n::f(double);n::f(double);g<int>(int)": 1})
    assert reshaped(path) == {"n::f;n::f;g<int>(int)": 1}
    assert reshaped(path, "--by", "instance") == {"n::f(int);n::f(double);n::f(double);g<int>(int)": 1}
    assert reshaped(path, "--by", "namespace") == {"n;(global)": 1}
    assert flat(path) == {"n::f": (0, 1), "g<int>(int)": (1, 1)}


def test_neighbours_merge_once_what_lay_between_is_hidden(tmp_path):
    path = write(tmp_path / "f", {"a::f;b::g;a::h;c::i": 1})
    assert reshaped(path, "--by", "namespace") == {"a;b;a;c": 1}
    assert reshaped(path, "--by", "namespace", "--hide", "namespace:b") == {"a;c": 1}
    assert reshaped(path, "--by", "namespace", "--from", "a::h") == {"a;c": 1}


@pytest.fixture
def database(tmp_path):
    script = Script()
    web, job = script.thread(10, "web"), script.thread(11, "job")
    script.samples(web, "start main#3 parse#7>>scan#20 k_read", 3)
    script.samples(job, "start main#4", 1)
    return script.write(tmp_path / "db")


@pytest.mark.parametrize(
    "options, expected",
    [
        ("--by module", {"app;[kernel]_[k]": 3, "app": 1}),
        ("--by file", {"(no source);/src/app.c;(no source)": 3, "(no source);/src/app.c": 1}),
        ("--by dir --no-kernel", {"(no source);/src": 4}),
        ("--no-inline --no-kernel", {"start;main;parse": 3, "start;main": 1}),
        ("--in file:app.c", {"main;parse;scan": 3, "main": 1}),
        ("--in file:src/app.c", {"main;parse;scan": 3, "main": 1}),
        ("--hide file:pp.c --no-kernel", {"start;main;parse;scan": 3, "start;main": 1}),
        ("--by module --focus scan --split program", {"web;app;[kernel]_[k]": 3}),
        ("--by line --from main --to parse", {"main at app.c:3;parse at app.c:7": 3}),
    ],
)
def test_database(database, options, expected):
    assert reshaped(database, *options.split()) == expected


def test_code_without_source_has_a_name(database):
    assert reshaped(database, "--show", "file:(no source)") == {"start;k_read_[k]": 3, "start": 1}


def test_a_library_may_be_named_without_its_version(database):
    with editing(database) as db:
        db.execute("UPDATE modules SET name = 'libz.so.1.2' WHERE name = 'app'")
    assert reshaped(database, "--hide", "module:libz.so") == {"k_read_[k]": 3}


def test_ps_takes_filters(database):
    assert [(row["pid"], row["total"]) for row in harness.view("ps", database, "--focus", "scan")["rows"]] == [(10, 3)]


def test_stacks(database):
    rows = harness.view("stacks", database)["rows"]
    frames = ["start", "main at app.c:3", "parse at app.c:7", "scan at app.c:20 [inlined]", "k_read"]
    assert [(row["count"], row["frames"]) for row in rows] == [(3, frames), (1, ["start", "main at app.c:4"])]
    assert ";".join(frames) in harness.fprofctl("stacks", "-i", database, "--format", "csv").stdout


def test_collapse(profile):
    def shape(node):
        return node["name"], node.get("folded", 0), node["total"], [shape(child) for child in node["children"]]

    main, idle = map(shape, harness.view("tree", profile, "--collapse")["roots"])
    x = ("x", 0, 8, [("copy", 2, 5, []), ("b", 0, 3, [])])
    assert main == ("main", 0, 14, [x, ("b", 1, 6, [("c", 0, 4, []), ("d", 1, 2, [])])])
    assert idle == ("idle", 0, 1, [])


def test_files_merge_and_split_by_host(profile, database, tmp_path):
    other = write(tmp_path / "other", {"main;a": 10})
    assert flat(profile, "-i", other, "-i", database)["main"] == (1, 28)
    hosts = harness.view("ps", profile, "-i", other, "-i", database, "--split", "host")["rows"]
    assert {row["host"]: row["total"] for row in hosts} == {str(profile): 15, str(other): 10, "box": 4}


def test_folded_text_as_people_save_it(tmp_path):
    (tmp_path / "f").write_bytes(b"\xef\xbb\xbf# from 2024\r\n\r\nmain;step 2 1.5\r\nmain;step 2\t1 \r\noops\r\nmain 4")
    done = harness.fprofctl("export", "-i", "-", input=(tmp_path / "f").read_text())
    assert sorted(done.stdout.splitlines()) == ["main 4", "main;step 2 2.5"] and "line 5" in done.stderr
    assert flat(tmp_path / "f") == {"main": (4, 6.5), "step 2": (2.5, 2.5)}


def model(stacks, option, name):
    """What an option does to each stack, written from the manual."""
    result = collections.Counter()
    for stack, count in stacks.items():
        frames = stack.split(";")
        places = [place for place, frame in enumerate(frames) if frame == name]
        near = "".join("x" if any(abs(place - at) <= 1 for at in places) else " " for place in range(len(frames)))
        pieces = {
            "focus": [frames] if places else [],
            "ignore": [] if places else [frames],
            "from": [frames[place:] for place in places[:1]],
            "to": [frames[: place + 1] for place in places[-1:]],
            "hide": [[frame for frame in frames if frame != name]],
            "show": [[name] * len(places)],
            "around": [list(run) for run in "".join(f if n == "x" else " " for f, n in zip(frames, near)).split()],
        }[option]
        for piece in filter(None, pieces):
            result[";".join(piece)] += count
    return dict(result)


def check_node(node):
    assert node["total"] == node["self"] + sum(child["total"] for child in node["children"])
    for child in node["children"]:
        check_node(child)


@pytest.mark.parametrize("seed", range(28))
def test_properties(tmp_path, seed):
    chance = random.Random(seed)
    stacks = {";".join(chance.choices("abcde", k=chance.randint(1, 9))): chance.randint(1, 99) for _ in range(40)}
    path = write(tmp_path / "f", stacks)
    option = ["focus", "ignore", "from", "to", "hide", "show", "around"][seed % 7]
    options = [f"--{option}", "c"]
    expected = model(stacks, option, "c")
    assert reshaped(path, *options) == expected

    total = sum(expected.values())
    view = harness.view("flat", path, *options)
    assert view["total"] == sum(row["self"] for row in view["rows"]) == total
    for row in view["rows"]:
        assert row["total"] == sum(n for stack, n in expected.items() if row["name"] in stack.split(";")) <= total
    roots = harness.view("tree", path, *options, chance.choice(["--invert", "--collapse"]))["roots"]
    check_node({"total": total, "self": 0, "children": roots})
    for row in harness.view("diff", path, "--base", path, *options)["rows"]:
        assert (row["base_self"], row["base_total"]) == (row["self"], row["total"])
        assert row["self_change"] == row["total_change"] == 0


@pytest.mark.parametrize("options", ["--focus f", "--around f", "--focus f(long)"])
def test_a_filter_invents_no_recursion(tmp_path, options):
    assert reshaped(write(tmp_path / "f", {"main;f(int);f(long)": 2}), *options.split()) == {"main;f": 2}


def test_incomplete_counts_only_what_is_kept(tmp_path):
    path = write(tmp_path / "f", {"[incomplete];a": 30, "[incomplete];d": 1, "main;d": 5})
    assert harness.view("flat", path, "--focus", "d")["incomplete"] == 1


@pytest.mark.parametrize("view", ["flat", "tree"])
def test_a_filter_matches_only_in_the_selected_samples(tmp_path, view):
    script = Script()
    one, other = script.thread(10, "web"), script.thread(11, "web")
    script.samples(one, "main parse", 3)
    script.samples(other, "main print", 1)
    done = harness.fprofctl(view, "-i", script.write(tmp_path / "two"), "--pid", 11, "--focus", "parse", check=False)
    assert "--focus 'parse' matches nothing" in done.stderr


def test_a_place_is_a_pattern_in_any_grouping(tmp_path):
    script, database = Script(), tmp_path / "places.db"
    app = script.thread(10, "app")
    script.samples(app, "main#1 parse#7", 3)
    script.samples(app, "main#1 parse#9", 2)
    script.write(database)
    for view in "flat", "ps":
        assert harness.view(view, database, "--ignore", "parse at app.c:7")["total"] == 2
    row = harness.view("flat", database, "--by", "definition")["rows"][0]
    assert harness.view("ps", database, "--focus", f"definition:{row['name']}")["total"] == 5
