"""diff, when a deploy or another build has moved the code."""

import json

import pytest

import harness
from pprof_files import Profile
from scripted import START, Script, editing

SIDES = ["--base-until", f"@{START + 50}"]
OLD_STORE, NEW_STORE = (f"/nix/store/{letters * 8}-app-1.{n}" for n, letters in enumerate(["zq4k", "w9xm"]))


def history(path, before, after):
    """Each side lists `FILE:FUNCTION`. One has a sample on the first side, and two on the second."""
    script = Script()
    app = script.thread(10, "app")
    for places, count, at in (before, 1, 10), (after, 2, 60):
        for place in places:
            file, function = place.split(":")
            script.upgrade(file)
            script.samples(app, f"{function}#7", count, at=at)
    return script.write(path)


def counts(database, by, *options, key="name"):
    rows = harness.view("diff", database, *(options or SIDES), "--by", by)["rows"]
    assert len(rows) == len({row[key] for row in rows})
    return {row[key]: (row["base_self"], row["self"]) for row in rows}


@pytest.mark.parametrize(
    "old, new",
    [
        ("/srv/releases/v1", "/srv/releases/v2"),
        ("/srv/releases/20240301T1400", "/srv/releases/20240229T0900"),
        ("/srv/venv/lib/python3.9/site-packages", "/srv/venv/lib/python3.12/site-packages"),
        (OLD_STORE, NEW_STORE),
        ("/srv/blue", "/srv/green"),
        ("/home/ann/src/app", "/tmp/build-qxzv"),
        ("", "/opt/app"),
        (".", "/build"),
    ],
)
def test_a_moved_tree_matches_file_by_file(tmp_path, old, new):
    def side(root, own):
        places = ["cart/util.py:run", "pay/util.py:run", "main.py:main", f"pay/card.py:{own}", f"mail/{own}.py:send"]
        return ["/srv/fixed.py:serve", *(f"{root}/{place}" for place in places)]

    database = history(tmp_path / "db", side(old, "first"), side(new, "second"))
    matched = ["/srv/fixed.py", *(f"{new}/{file}" for file in ("cart/util.py", "pay/util.py", "main.py"))]
    others = {f"{old}/mail/first.py": (1, 0), f"{new}/mail/second.py": (0, 2)}
    assert counts(database, "file") == dict.fromkeys([*matched, f"{new}/pay/card.py"], (1, 2)) | others
    folders = dict.fromkeys(["/srv", new, f"{new}/cart", f"{new}/mail"], (1, 2))
    assert counts(database, "dir") == folders | {f"{new}/pay": (2, 4)}
    rows = harness.view("diff", database, *SIDES, "--by", "line")["rows"]
    assert sorted(row["file"] for row in rows if row["base_self"] and row["self"]) == sorted(matched)
    assert harness.fprofctl("diff", "-i", database, *SIDES, "--by", "file").stderr.count("count as those in") == 1


@pytest.mark.parametrize(
    "before, after",
    [
        (["/app/cart/util.py:total"], ["/app/pay/util.py:charge"]),
        (["/app/cart/util.py:run", "/app/main.py:main"], ["/app/pay/util.py:run", "/app/main.py:main"]),
        (["cart/util.py:run", "main.py:main"], ["pay/util.py:run", "main.py:main"]),
        (["/app/cart/__init__.py:<module>"], ["/app/pay/__init__.py:<module>"]),
        (["/net/ipv4/route.c:get", "/net/core.c:poll"], ["/net/ipv6/route.c:get", "/net/core.c:poll"]),
        (["/api/v1/a.py:get", "/api/v2/b.py:put"], ["/api/v2/a.py:get", "/api/v1/b.py:put"]),
        (["/api/v1/a.py:get", "/api/b.py:route"], ["/api/v1/a.py:get", "/api/v2/a.py:get", "/api/b.py:route"]),
    ],
)
def test_namesakes_stay_apart(tmp_path, before, after):
    expected = {place.split(":")[0]: (place in before, 2 * (place in after)) for place in before + after}
    assert counts(history(tmp_path / "db", before, after), "file") == expected


def test_namesakes_stay_apart_within_a_moved_tree(tmp_path):
    before = [f"/v1/{place}" for place in ("main.py:main", "a/x.py:f", "a/x.py:g", "api/v1/y.py:f", "api/v2/z.py:h")]
    after = [f"/v2/{place}" for place in ("main.py:main", "b/x.py:f", "b/x.py:g", "api/v2/y.py:f", "api/v2/z.py:h")]
    found = counts(history(tmp_path / "db", before, after), "file")
    assert {file for file, sides in found.items() if all(sides)} == {"/v2/main.py", "/v2/api/v2/z.py"}


def test_a_window_may_hold_deploys(tmp_path):
    first, second, third = (f"/releases/v{number}/app.py:main" for number in (8, 9, 10))
    for name, after in ("across", [first, third]), ("twice", [second, third]):
        database = history(tmp_path / name, [first], after)
        assert counts(database, "line", key="file") == {"/releases/v10/app.py": (1, 4)}


def test_a_flame_graph_has_one_box_for_a_moved_line(tmp_path):
    database = history(tmp_path / "db", ["/releases/v1/app.py:main"], ["/releases/v2/app.py:main"])
    done = harness.fprofctl("flame", "-i", database, *SIDES, "--by", "line")
    assert done.stdout.count("<title>main at app.py:7") == 1
    assert "files in '/releases/v1/' count as those in '/releases/v2/'" in done.stderr


def test_one_of_two_versions_in_use_is_upgraded(tmp_path):
    kept, old, new = (f"/crates/syn-{version}/lib.rs" for version in ("1.0", "2.0", "2.1.3"))
    database = history(tmp_path / "db", [f"{kept}:parse", f"{old}:parse"], [f"{kept}:parse", f"{new}:parse"])
    assert counts(database, "file") == {kept: (1, 2), new: (1, 2)}


def build(path, module, folder, start_line, count):
    profile = Profile("samples/count")
    mapping, parse = profile.mapping(module), profile.function("parse", f"{folder}/app.c", start_line)
    for distance in 2, 5:
        profile.sample([profile.location((parse, start_line + distance), mapping=mapping)], [count * distance])
    path.write_bytes(profile.encode())
    return path


def test_another_build_matches_by_line_and_module(tmp_path):
    options = "--base", build(tmp_path / "old", "/lib/libapp-1.9.so", "/old", 10, 1)
    new = build(tmp_path / "new", "/lib/libapp-1.10.so", "/new", 13, 2)
    assert counts(new, "line", *options) == {"parse at app.c:15": (2, 4), "parse at app.c:18": (5, 10)}
    assert counts(new, "definition", *options) == {"parse at app.c:13": (7, 14)}
    assert counts(new, "function", *options) == {"parse": (7, 14)}
    assert counts(new, "module", *options) == {"libapp-1.10.so": (7, 14)}


def test_nameless_code_moves_with_the_function_above_it(tmp_path):
    for name, shift in ("old", 0), ("new", 3):
        profile = Profile("samples/count")
        places = [("<module>", 1, 2), ("run.<locals>.step", 10 + shift, 11 + shift)]
        for function, start, line in *places, ("<lambda>", 20 + shift, 20 + shift), ("<module>", 1, 30 + shift):
            profile.sample([profile.location((profile.function(function, "/app.py", start), line))], [1])
        (tmp_path / name).write_bytes(profile.encode())
    rows = harness.view("diff", tmp_path / "new", "--base", tmp_path / "old", "--by", "line")["rows"]
    assert sorted((row["line"], row["base_self"], row["self"]) for row in rows) == [(n, 1, 1) for n in (2, 14, 23, 33)]


@pytest.mark.parametrize("old, new, is_one", [("python3.11", "python3.12", True), ("[8021q]", "[8139too]", False)])
def test_modules_match_if_only_a_version_differs(tmp_path, old, new, is_one):
    for count, name in enumerate([old, new], 1):
        script = Script()
        script.samples(script.thread(10, "app"), "work", count)
        with editing(script.write(tmp_path / name)) as db:
            db.execute("UPDATE modules SET name = ? WHERE name = 'app'", [name])
    done = harness.fprofctl(
        "diff", "-i", tmp_path / new, "--base", tmp_path / old, "--split", "program", "--format", "json"
    )
    rows = [(row["module"], row["base_self"], row["self"]) for row in json.loads(done.stdout)["rows"]]
    assert rows == ([(new, 1, 2)] if is_one else [(new, 0, 2), (old, 1, 0)])
    assert (f"{old} counts as {new}" in done.stderr) == is_one
