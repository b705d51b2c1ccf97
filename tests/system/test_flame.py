"""`flame`: what its files hold. test_browser.py uses them."""

import base64
import collections
import gzip
import random
import re
import shutil
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

import shop
from harness import fprofctl

SVG = "{http://www.w3.org/2000/svg}"
Box = collections.namedtuple("Box", "name depth start width tip colour")


def boxes(*options, **run_options):
    root = ElementTree.fromstring(fprofctl("flame", *options, **run_options).stdout)
    return [
        Box(
            box.findtext(SVG + "text"),
            int(box.get("data-depth")),
            *(float(box.get(key).rstrip("%")) for key in ("x", "width")),
            box.findtext(SVG + "title").partition("\n")[2],
            box.find(SVG + "rect").get("fill"),
        )
        for box in root.find(f"{SVG}svg[@id='boxes']")
        if box.get("data-rest") is None
    ]


def hue(box):
    return int(re.match(r"hsl\((\d+)", box.colour)[1])


def saved_text(path):
    return gzip.decompress(base64.b64decode(re.search(r'id="setup">(.*)</script>', path.read_text())[1])).decode()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("order", [1, -1])
def test_boxes_are_the_stacks(seed, order):
    chance = random.Random(seed)
    stacks = [(chance.choices("abc", k=chance.randint(1, 6)), chance.randint(1, 9)) for _ in range(60)]
    expected, whole = collections.Counter(), sum(count for _, count in stacks)
    for frames, count in stacks:
        expected.update({tuple(frames[::order][:depth]): count for depth in range(len(frames) + 1)})
    folded = "".join(f"{';'.join(frames)} {count}\n" for frames, count in stacks)
    path, ends, found = [], {}, {}
    for box in boxes("-i", "-", *(["--invert"] if order < 0 else []), input=folded):
        path[box.depth :] = [box]
        names = tuple(step.name for step in path[1:])
        found[names] = round(box.width * whole / 100)
        if names:
            assert box.start == pytest.approx(ends.get(names[:-1], path[-2].start), abs=1e-3)
            ends[names[:-1]] = box.start + box.width
    assert found == expected


def test_colours_tell_origins(tmp_path):
    by_name = {box.name: box for box in boxes("-i", shop.write(tmp_path))}
    assert hue(by_name["scan"]) < 50 and 190 < hue(by_name["k_read"]) < 210
    assert by_name["k_read"].tip == "total 11.8%, time 200ms, samples 20; self 11.8%"


def test_differential_shows_what_has_gone(tmp_path):
    (tmp_path / "old").write_text("main;same 500\nmain;gone 200\n")
    (tmp_path / "new").write_text("main;same 505\nmain;added 300\n")
    by_name = {box.name: box for box in boxes("-i", tmp_path / "new", "--base", tmp_path / "old")}
    assert [hue(by_name[name]) for name in ("added", "gone", "same")] == [4, 214, 220]
    assert by_name["gone"].width == pytest.approx(100 * 200 / 1505, abs=1e-3)
    assert by_name["added"].tip.startswith("total +300 new, before 0, after 300;")


def test_bounds(tmp_path):
    options = ["-i", shop.write(tmp_path), "--split", "none"]
    assert [box.name for box in boxes(*options, "--limit", 3)] == ["all", "main", "parse", "copy"]
    assert [box.name for box in boxes(*options, "--min-percent", 20)] == ["all", "main", "parse", "copy", "render"]
    assert [box.name for box in boxes(*options, "--min-count", 111)] == ["all", "main"]


def test_hostile_names_stay_text(tmp_path):
    database = shop.write_hostile(tmp_path, shop.HOSTILE + "\x1b\udcff")
    assert [box.name for box in boxes("-i", database)][1:] == [shop.HOSTILE + r"\x1b\xff"] * 2


def test_wrong_outputs(tmp_path):
    (tmp_path / "in.svg").write_text("main 1\n")
    for output, complaint in (("x.png", "FILE.svg"), ("in.svg", "is an input")):
        done = fprofctl("flame", "-i", tmp_path / "in.svg", "-o", tmp_path / output, check=False)
        assert done.returncode == 2 and complaint in done.stderr
    done = fprofctl("flame", "-i", tmp_path / "in.svg", "--focus", "no", "-o", tmp_path / "x.html", check=False)
    assert done.returncode == 1 and "matches nothing" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in.svg"]


def test_page_from_a_pipe(tmp_path):
    fprofctl("flame", "-i", "-", "-o", tmp_path / "x.html", input="main;piped_in 3\n")
    assert saved_text(tmp_path / "x.html").count("piped_in") > 5


def test_saved_page_holds_only_source_that_anyone_may_read():
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        database = shutil.move(shop.write(folder), folder / "moved.db")

        def saved(folder_mode, file_mode, *options):
            folder.chmod(folder_mode)
            (folder / "app.c").chmod(file_mode)
            said = fprofctl("flame", "-i", database, "-o", folder / "x.html", *options).stderr
            assert ("is left out" in said) == ("third line" not in saved_text(folder / "x.html"))
            return saved_text(folder / "x.html")

        assert "third line" in saved(0o755, 0o644)
        assert "third line" not in saved(0o755, 0o640)
        assert "third line" not in saved(0o750, 0o644)
        assert "third line" in saved(0o700, 0o600, "--source-dir", folder)
        (folder / "links").mkdir()
        (folder / "links/app.c").symlink_to(folder / "app.c")
        assert "third line" not in saved(0o700, 0o600, "--source-dir", folder / "links")


def test_saved_page_has_whole_causes_and_no_fixes(tmp_path):
    (tmp_path / "a; b").write_text("main;leaf 3\n")
    fprofctl("flame", "-i", tmp_path / "a; b", "--hide", "c; d", "-o", tmp_path / "x.html")
    saved = saved_text(tmp_path / "x.html")
    assert '"a; b has no times"' in saved and "\"--hide 'c; d' matches nothing\"" in saved


def test_saved_page_does_not_tell_where_its_files_were(tmp_path):
    (secret := tmp_path / "a secret").mkdir()
    (secret / "in").write_text("main;leaf 3\n")
    (secret / "app.c").write_text("too short\n")
    database = shutil.copy(shop.write(tmp_path), secret)
    for options, left in (
        (["-i", secret / "in"], "in has no times"),
        (["-i", database, "--source-dir", secret], "app.c has no line"),
    ):
        fprofctl("flame", *options, "-o", tmp_path / "x.html")
        assert left in saved_text(tmp_path / "x.html") and "a secret/" not in saved_text(tmp_path / "x.html")
