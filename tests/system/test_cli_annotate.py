"""`annotate`, on a database whose answers are known."""

import hashlib
import os

import pytest

from harness import fprofctl, view
from scripted import START, Script, editing
from test_cli_views import table


def write_source(path, lines=60):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"\tline {number}\r\n" for number in range(1, lines + 1)))
    os.utime(path, (0, 0))


def profile_of(database, path):
    script = Script(source=str(path))
    web = script.thread(10, "web")
    script.samples(web, "main#1 app::parse#10>>scan#58", 5)
    script.samples(web, "main#1 app::parse#12 app::parse#12", 2)
    script.samples(web, "main#1 app::parse#12 app::parse#50", 1)
    script.samples(web, "main#2 bare", 2)
    return script.write(database)


def test_listing(database, tmp_path):
    write_source(tmp_path / "app.c", 51)
    assert table("annotate", profile_of(database, tmp_path / "app.c"), "parse") == [
        "2024-03-01 14:00:00 to 14:01:40: 10 samples, 100ms CPU time",
        "  SELF   TOTAL  LINE  SOURCE",
        f"                      app::parse (app) in {tmp_path}/app.c",
        "                   7      line 7",
        "                   8      line 8",
        "                   9      line 9",
        "         50.0%    10      line 10",
        "                  11      line 11",
        " 20.0%   30.0%    12      line 12",
        "                  13      line 13",
        "                  14      line 14",
        "                  15      line 15",
        "                      ...",
        "                  47      line 47",
        "                  48      line 48",
        "                  49      line 49",
        " 10.0%   10.0%    50      line 50",
        "                  51      line 51",
    ]


def test_a_match_by_the_last_part_is_pointed_out(database):
    done = fprofctl("annotate", "parse", "-i", profile_of(database, "/nonexistent/app.c"))
    assert "no selected sample is in 'parse' itself" in done.stderr and "such as app::parse" in done.stderr


def test_without_source(database):
    done = fprofctl("annotate", "app::parse", "-i", profile_of(database, "/nonexistent/app.c"), "--format", "csv")
    assert done.stdout.splitlines() == [
        "name,module,file,line,self,total,self_ns,total_ns,source",
        "app::parse,app,/nonexistent/app.c,10,0,5,0,50000000,",
        "app::parse,app,/nonexistent/app.c,12,2,3,20000000,30000000,",
        "app::parse,app,/nonexistent/app.c,50,1,1,10000000,10000000,",
    ]
    assert "--source-dir" in done.stderr


def test_without_lines(database):
    done = fprofctl("annotate", "bare", "-i", profile_of(database, "app.c"))
    assert done.stdout.splitlines()[-1] == " 20.0%   20.0%        (code with no line)"
    assert "symbolize" in done.stderr


def test_filters_apply(database):
    rows = view("annotate", profile_of(database, "/nonexistent/app.c"), "parse", "--hide", "scan")["rows"]
    assert (rows[0]["line"], rows[0]["self"]) == (10, 5)


def test_longest_trailing_part_wins(database, tmp_path):
    for path in "one/app.c", "two/app.c", "two/lib/app.c":
        write_source(tmp_path / path)
    folders = "--source-dir", tmp_path / "one", "--source-dir", tmp_path / "two"
    lines = table("annotate", profile_of(database, "./build/../src/lib/app.c"), "scan", *folders)
    assert lines[2].endswith(f" in {tmp_path}/two/lib/app.c")


def test_a_path_cannot_leave_the_source_folder(database, tmp_path):
    write_source(tmp_path / "outside.c")
    (tmp_path / "src").mkdir()
    rows = view("annotate", profile_of(database, "/nonexistent/../outside.c"), "scan", "--source-dir", tmp_path / "src")
    assert "source" not in rows["rows"][0]


def make_large(path):
    path.touch()
    os.truncate(path, 17 << 20)


@pytest.mark.parametrize(
    "make, cause",
    [
        (os.mkfifo, "not a regular file"),
        (os.mkdir, "not a regular file"),
        (lambda path: path.symlink_to("/dev/zero"), "not a regular file"),
        (make_large, "larger than 16 MiB"),
        (lambda path: path.write_bytes(b"\0\n" * 99), "not text"),
        (lambda path: write_source(path, 57), "not what was built"),
    ],
)
def test_what_is_not_the_source_is_not_shown(database, tmp_path, make, cause):
    make(tmp_path / "app.c")
    done = fprofctl("annotate", "scan", "-i", profile_of(database, tmp_path / "app.c"))
    assert cause in done.stderr
    assert [line.split() for line in done.stdout.splitlines()[3:]] == [["50.0%", "50.0%", "58"]]


def test_source_stays_text(database, tmp_path):
    (tmp_path / "app.c").write_bytes(b"\x1b[2J\xff\n" * 60)
    os.utime(tmp_path / "app.c", (0, 0))
    assert table("annotate", profile_of(database, tmp_path / "app.c"), "scan")[-1].endswith(r"60  \x1b[2J\xff")


@pytest.mark.parametrize("arguments, status", [(["arse"], 1), ([], 2), (["a", "b"], 2)])
def test_no_such_function(database, arguments, status):
    done = fprofctl("annotate", "-i", profile_of(database, "app.c"), *arguments, check=False)
    assert (done.returncode, done.stdout) == (status, "") and "fprofctl flat" in done.stderr


def shows_text(*arguments):
    return any("source" in row for row in view("annotate", *arguments)["rows"])


def test_source_newer_than_the_samples_is_shown_only_on_request(database, tmp_path):
    write_source(source := tmp_path / "app.c")
    assert fprofctl("annotate", "app::parse", "-i", profile_of(database, source)).stderr == ""
    os.utime(source, (START + 2, START + 2))  # in the window, and after the samples
    done = fprofctl("annotate", "parse", "-i", database)
    assert "line 10" not in done.stdout and "50.0%" in done.stdout and "--newer-source" in done.stderr
    done = fprofctl("annotate", "parse", "-i", database, "--newer-source")
    assert "line 10" in done.stdout and "app.c, which is newer than the code that ran" in done.stdout


@pytest.mark.parametrize("size", [119, 120, 127, 128, 5000])
def test_a_checksum_decides_whatever_the_time(database, tmp_path, size):
    (source := tmp_path / "app.c").write_text("\n" * size)
    digest = hashlib.md5(source.read_bytes()).digest()
    profile_of(database, source)
    for stored, fits in (digest, True), (digest[::-1], True), (digest[1:], False):
        with editing(database) as db:
            db.execute("DELETE FROM source_md5s")
            md5 = int.from_bytes(stored[:8], "little", signed=True)
            db.execute("INSERT INTO source_md5s SELECT m.id, f.id, ?, 0 FROM modules m, files f", [md5])
        assert shows_text(database, "parse", *([] if fits else ["--newer-source"])) == fits
