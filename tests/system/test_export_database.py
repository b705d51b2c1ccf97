"""`export --format db`: the same answers, and nothing else."""

import random

import pytest

from harness import fprofctl, view
from scripted import START, Script, editing, thin

VIEWS = ["flat", "flat --by line", "flat --split process", "tree", "stacks", "ps --split thread", "spans"]
HOUR = 3600


def at(seconds):
    return f"@{START + seconds}"


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """An hour of which only its hourly block is left, one in minutes, and a fine one."""
    chance, script = random.Random(1), Script(until=3 * HOUR)
    secret = dict(unit="secret.service", cgroup="/secret", user="secret_user", container="5ec7e7", name="secret_thread")
    hidden = [script.thread(5, "secret_vault", host="secret_host", **secret), script.thread(6, "web", **secret)]
    web = [script.thread(10, "web", tid=tid, unit="web.service") for tid in (10, 11)]
    for second in range(0, 3 * HOUR, 200):
        for thread in hidden:
            script.samples(thread, "main#1 secret_work#2>>secret_inline#3", 3, at=second)
        for thread in [*web, script.thread(1000 + second, "cc", brief=1, unit="web.service")]:
            for i in range(12):
                stack = [f"f{chance.randrange(60)}#{chance.randrange(1, 3)}" for _ in range(chance.randrange(5))]
                script.samples(thread, ["main#1", *stack, *(["g#1>>h#2", "k_read"][: i % 3])], at=second + 1 + i / 100)
    script.loss(7, "the ring was full", at=2 * HOUR + 500)
    script.keep_up(3 * HOUR)
    path = script.write(tmp_path_factory.mktemp("history") / "history.db")
    with editing(path) as db:
        thin(db, [0], 2 * HOUR)
        thin(db, [1, 2], HOUR)
    return path


def export(source, target, *options):
    return fprofctl("export", "-i", source, "--format", "db", "-o", target, *options)


def answer(asked, database, *options):
    """Equal rows may come in any order."""
    verb, *more = asked.split()
    found = view(verb, database, *more, *options)
    return found | {"rows": sorted(found.get("rows", []), key=str)}


@pytest.mark.parametrize(
    "options",
    ["", "--unit web", "--pid 10", f"--comm cc --since {at(HOUR + 90)}", f"--tid 11 --since {at(2 * HOUR + 401.05)}"],
)
def test_every_view_gives_the_same_answer(history, tmp_path, options):
    out = tmp_path / "out"
    export(history, out, *options.split())
    assert list(tmp_path.iterdir()) == [out]
    for asked in VIEWS:
        assert answer(asked, out) == answer(asked, history, *options.split()), asked
    later = ["--since", at(2 * HOUR + 1000), "--until", at(2 * HOUR + 2000)]
    assert answer("flat", out, *later) == answer("flat", history, *options.split(), *later)


def test_sums_stay_exact_where_stacks_are_folded(history, tmp_path):
    export(history, tmp_path / "out", "--pid", 10, "--until", at(HOUR))
    assert "[small calls]" in fprofctl("export", "-i", tmp_path / "out").stdout
    assert answer("flat", tmp_path / "out") == answer("flat", history, "--pid", 10, "--until", at(HOUR))


@pytest.mark.parametrize("options", ["--unit web", "--unit web --no-kernel"])
def test_nothing_of_other_processes_is_in_it(history, tmp_path, options):
    export(history, tmp_path / "out", *options.split())
    data = (tmp_path / "out").read_bytes()
    assert b"web.service" in data and b"secret" not in data and b"5ec7e7" not in data


def test_another_version_of_a_module_stays_out(database, tmp_path):
    """A summary names `main` by its place in the first file called `app`, which PID 2 never ran."""
    script = Script(until=HOUR)
    script.samples(script.thread(1, "web"), "main#1>>secret#2")
    script.upgrade()
    script.samples(script.thread(2, "web"), "main#1 work#2", 3, at=20)
    script.keep_up(HOUR)
    with editing(script.write(database)) as db:
        db.execute("UPDATE modules SET path = '/secret/app' WHERE id = 1")
        thin(db, [0], HOUR)
    export(database, tmp_path / "out", "--pid", 2)
    assert b"secret" not in (tmp_path / "out").read_bytes()
    assert answer("flat", tmp_path / "out") == answer("flat", database, "--pid", 2)


@pytest.mark.parametrize("options", ["--focus f1 --hide g", "--no-inline --no-kernel", "--from h", "--max-depth 2"])
def test_filters_apply_to_the_samples_that_have_times(history, tmp_path, options):
    out, fine = tmp_path / "out", ["--since", at(2 * HOUR)]
    assert "no samples with their times before" in export(history, out, *options.split()).stderr
    for asked in ("flat --by line", "flat --split unit,user,thread"):
        assert answer(asked, out)["rows"] == answer(asked, history, *fine, *options.split())["rows"]
    assert not export(history, out, *fine, *options.split()).stderr


def test_databases_merge(history, tmp_path):
    parts = [tmp_path / name for name in ("web", "cc")]
    for part in parts:
        export(history, part, "--comm", part.name)
    export(parts[0], tmp_path / "out", "-i", parts[1])
    for asked in ("flat", "tree"):
        merged, whole = answer(asked, tmp_path / "out"), answer(asked, history, "--comm", "web", "--comm", "cc")
        assert [merged.get(key) for key in ("rows", "roots")] == [whole.get(key) for key in ("rows", "roots")]


def test_an_empty_selection_makes_no_file(history, tmp_path):
    done = fprofctl("export", "-i", history, "--format", "db", "-o", tmp_path / "out", "--pid", 9, check=False)
    assert done.returncode == 1 and "no samples match --pid 9" in done.stderr and not list(tmp_path.iterdir())
