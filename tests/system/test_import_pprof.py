"""pprof files, and what all formats share: gzip, pipes, limits and merging."""

import gzip
import zlib

import pytest

import harness
from foreign import flat, notices, refusal, save, stacks
from pprof_files import Profile, message


def cpu_profile(id_step=1, packed=True):
    profile = Profile("samples/count", "cpu/nanoseconds", id_step=id_step)
    app, kernel = profile.mapping("/bin/app", 0x400000, 0x1000), profile.mapping("[kernel.kallsyms]_text")
    main, work, step = (profile.function(name, "/src/app.c") for name in ("main", "work", "step"))
    root = profile.location((main, 30), mapping=app)
    inlined = profile.location((step, 5), (work, 12), mapping=app)
    profile.sample([inlined, root], [3, 30_000_000], packed)
    profile.sample([profile.location((profile.function("schedule"), 0), mapping=kernel), root], [2, 20_000_000], packed)
    profile.sample(
        [profile.location(mapping=app, address=0x400234), profile.location(address=0x99)], [1, 10**7], packed
    )
    profile.add(9, 1_700_000_000 * 10**9)
    profile.add(10, 2 * 10**9)
    return profile.encode()


STACKS = {"main;work;step": 3, "main;schedule_[k]": 2, "0x99;app+0x1234": 1}


@pytest.mark.parametrize(
    "content",
    [
        cpu_profile(),
        cpu_profile(id_step=2**40, packed=False),
        gzip.compress(cpu_profile()),
        gzip.compress(cpu_profile()[:50]) + gzip.compress(cpu_profile()[50:]),
    ],
    ids=["plain", "sparse", "gzip", "two members"],
)
def test_inlined_and_unnamed_code(tmp_path, content):
    assert stacks(save(tmp_path, content)) == STACKS


def test_times_and_lines(tmp_path):
    path = save(tmp_path, cpu_profile())
    view = harness.view("flat", path, "--by", "line", "--no-inline")
    assert (view["total"], view["total_ns"], view["since"], view["until"]) == (6, 6e7, 1_700_000_000, 1_700_000_002)
    assert [view["rows"][0][key] for key in ("name", "module", "self_ns")] == ["work at app.c:12", "app", 3e7]
    assert not notices(path)
    assert "has no times" in refusal("spans", path)
    assert "leave out --since" in refusal("flat", path, "--since", "1h")
    assert "has no processes; leave out --pid" in refusal("flat", path, "--pid", 1)


def test_sample_types(tmp_path):
    profile = Profile("alloc_objects/count", "alloc_space/bytes", "inuse_objects/count", "inuse_space/bytes")
    profile.sample([profile.frame("freed")], [10, 4096, 0, 0])
    profile.sample([profile.frame("kept")], [2, 600, 1, 300])
    path = save(tmp_path, profile.encode())
    assert flat(path) == {"kept": (300, 300)} and harness.view("flat", path)["unit"] == "bytes"
    assert "reading inuse_space, and leaving out alloc_objects, alloc_space, inuse_objects" in notices(path)
    assert flat(path, "--event", "alloc_objects") == {"freed": (10, 10), "kept": (2, 2)}
    assert "one of alloc_objects, alloc_space" in refusal("flat", path, "--event", "cpu")
    assert "measures cpu" in refusal("flat", path, "-i", save(tmp_path, cpu_profile(), "cpu"))
    profile.add(14, profile.text("alloc_space"))
    assert harness.fprofctl("flat", "-i", save(tmp_path, profile.encode())).stdout.startswith("12 samples, 4.6 KiB")


def test_other_times_are_not_called_cpu_time(tmp_path):
    profile = Profile("contentions/count", "delay/microseconds")
    profile.sample([profile.frame("lock")], [4, 1500])
    assert harness.fprofctl("flat", "-i", save(tmp_path, profile.encode())).stdout.startswith("4 samples, 1.5ms delay")
    profile.sample([profile.frame("rare")], [1, 9000])
    assert stacks(save(tmp_path, profile.encode())) == {"lock": 1500, "rare": 9000}


def only_times(parse, render, period=None, unit="nanoseconds"):
    """The times are in milliseconds."""
    profile = Profile("cpu/nanoseconds")
    profile.sample([profile.frame("parse")], [parse * 10**6])
    profile.sample([profile.frame("render")], [render * 10**6])
    if period:
        profile.add(11, message(profile.text("cpu"), profile.text(unit)))
        profile.add(12, period)
    return profile.encode()


@pytest.mark.parametrize("period", [None, 1])
def test_times_without_counts_are_not_taken_for_samples(tmp_path, period):
    path, again = save(tmp_path, only_times(60, 40, period)), tmp_path / "again"
    harness.fprofctl("export", "-i", path, "--format", "pprof", "-o", again)
    for file in path, again:
        assert harness.fprofctl("flat", "-i", file).stdout.splitlines()[0] == "100ms CPU time"
        assert stacks(file) == {"parse": 60_000, "render": 40_000}
    view = harness.view("flat", path)
    assert (view["unit"], view["total"], view["total_ns"]) == ("microseconds", 100_000, 10**8)
    changes = harness.fprofctl("diff", "-i", path, "--base", save(tmp_path, only_times(50, 50, period), "base")).stdout
    assert "noise" not in changes and "~" not in changes and "sample" not in changes
    assert "only times" in refusal("flat", path, "-i", save(tmp_path, "parse 3\n", "folded"))
    assert "--min-percent" in refusal("flat", path, "--min-count", 2)
    assert "only times" in refusal("export", path, "--format", "db", "-o", tmp_path / "db")


@pytest.mark.parametrize("period, unit", [(10**6, "nanoseconds"), (1, "milliseconds")])
def test_a_real_period_gives_the_counts(tmp_path, period, unit):
    assert stacks(save(tmp_path, only_times(60, 40, period, unit))) == {"parse": 60, "render": 40}


@pytest.mark.parametrize("packed", [True, False])
@pytest.mark.parametrize("named", ["", "alloc"])
def test_an_empty_default_type_gives_way(tmp_path, packed, named):
    profile = Profile("alloc/bytes", "samples/count", "cpu/nanoseconds", "lock_time/nanoseconds")
    profile.sample([profile.frame("parse")], [0, 6, 6 * 10**7, 0], packed)
    profile.add(14, profile.text(named))
    path = save(tmp_path, profile.encode())
    assert harness.view("flat", path)["total_ns"] == 6 * 10**7
    assert f"reading cpu, as {named or 'lock_time'} is 0 in every sample" in notices(path)
    assert harness.fprofctl("flat", "-i", path, "--event", "alloc", check=False).returncode == 1


def test_labels(tmp_path):
    profile = Profile("samples/count")
    work = profile.frame("work")
    profile.sample([work], [5], pid=7, program="app", tid=8, comm="worker", unit="app.service", other="x")
    profile.sample([work], [3], **{"process.pid": "9", "process.executable.name": "tool"})
    profile.sample([], [1])
    path = save(tmp_path, profile.encode())
    assert stacks(path, "--split", "process") == {"app (7);work": 5, "tool (9);work": 3, "(none);[unknown]": 1}
    assert stacks(path, "--unit", "app", "--split", "thread") == {"worker (8);work": 5}
    assert "no samples match --pid 1" in refusal("flat", path, "--pid", 1)


def test_kernel_modules(tmp_path):
    profile = Profile("samples/count")
    for name, module in ("sync", "[ext4]"), ("log", "/lib/modules/xfs.ko.xz"), ("time", "[vdso]"):
        profile.sample([profile.location((profile.function(name), 0), mapping=profile.mapping(module))], [1])
    assert stacks(save(tmp_path, profile.encode())) == {"sync_[k]": 1, "log_[k]": 1, "time": 1}


def test_bad_files(tmp_path):
    def one_sample(locations, values):
        profile = Profile("samples/count")
        profile.frame("f")
        profile.sample(locations, values)
        return profile.encode()

    for content, cause in [
        (Profile("samples/count").encode(), "holds no samples"),
        (cpu_profile()[:-3], "damaged or cut off"),
        (cpu_profile() * 2, "damaged or cut off"),
        (gzip.compress(cpu_profile())[:-9], "damaged or cut off"),
        (one_sample([2], [1]), "damaged"),
        (one_sample([1], [1, 1]), "damaged"),
        (one_sample([1], [-1]), "negative values"),
        (one_sample([1], [2**62]), "add up to more than"),
        (one_sample([1] * 65537, [1]), "more than 65536 frames"),
    ]:
        assert cause in refusal("flat", save(tmp_path, content))


@pytest.mark.long
def test_unpacked_size_is_limited(tmp_path):
    packer = zlib.compressobj(wbits=31)
    member = packer.compress(bytes(2**24)) + packer.flush()
    assert "unpacks to more than 1 GB" in refusal("flat", save(tmp_path, member * 65))


def test_formats_merge(tmp_path):
    pprof, rprof = save(tmp_path, cpu_profile()), save(tmp_path, 'sample.interval=5000\n"main" \n', "rprof")
    view = harness.view("flat", pprof, "-i", rprof)
    assert (view["total"], view["total_ns"]) == (7, 65e6)
    folded = save(tmp_path, gzip.compress(b"main 0.5\n"), "folded")
    assert flat(pprof, "-i", rprof, "-i", folded)["main"] == (1.5, 6.5)
    with pprof.open("rb") as stream:
        assert harness.fprofctl("flat", "-i", "-", stdin=stream).stdout == harness.fprofctl("flat", "-i", pprof).stdout


def test_folded_names(tmp_path):
    lines = ["main;step 2 1", "main;step 2 2", "#5;a b 1", "# a note 7", "thread 1 run: x;y 1", "main;[u8: 4] 1"]
    assert stacks(save(tmp_path, "\n".join(lines))) == {
        "main;step 2": 3,
        "#5;a b": 1,
        "thread 1 run: x;y": 1,
        "main;[u8: 4]": 1,
    }
    semicolon = save(tmp_path, "app 1 1.0: cycles:\n\t1 <[u8; 4] as Hash>::hash (/app)\n")
    assert stacks(semicolon) == {"<[u8: 4] as Hash>::hash": 1}


def test_a_java_method_is_one_function_in_all_its_tiers(tmp_path):
    lines = [f"Main.main_[0];Main.work_[{mark}] {count}" for mark, count in zip("01ji", (15, 20, 25, 5))]
    path = save(tmp_path, "\n".join([*lines, "Main.main_[1];table_[2] 35"]))
    rows = [(row["name"], row["self"], row["total"]) for row in harness.view("flat", path)["rows"]]
    assert rows == [("Main.work", 65, 65), ("table_[2]", 35, 35), ("Main.main", 0, 100)]
