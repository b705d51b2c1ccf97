"""PHP's frames. FPROF_PHPS lists more programs to try than Debian's, separated by spaces."""

import collections
import functools
import os
import platform
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

import php_programs
import runtimes
from harness import BIN, ROOT, count, folded, fprofctl, parse_folded, record, run, view, wait_until
from php_programs import PHP
from runtimes import assert_share, has_run, stopped_daemon, totals

KNOWN = runtimes.FOLDER / "known.php"
SHAPES, SHARES, SPIN, SIFT, GRIND = (rf"Shop\{name}" for name in ("shapes", "shares", "spin", "sift", "Mill::grind"))
lines = functools.partial(runtimes.marked_lines, "known.php")


@pytest.fixture(scope="module", params=[PHP, *os.environ.get("FPROF_PHPS", "").split()])
def php(request, root):
    return request.param


@functools.cache
def ask(php, expression, *options):
    return run(php, *options, "-r", f"echo {expression};").stdout


def version(php):
    return int(ask(php, "PHP_VERSION_ID")) // 100


def with_opcache(php, jit):
    """Its command. JIT is a value of opcache.jit."""
    if jit != "disable" and version(php) < 800:
        pytest.skip("the JIT is new in 8.0")
    options = ["-n", *(["-dzend_extension=opcache"] if version(php) < 805 else [])]
    options += [f"-dopcache.{setting}" for setting in ("enable_cli=1", "file_update_protection=0", f"jit={jit}")]
    options += ["-dopcache.jit_buffer_size=16M"] * (jit != "disable")
    assert ask(php, "(int) (opcache_get_status()['jit']['on'] ?? 0)", *options) == str(int(jit != "disable"))
    return [php, *options]


def include_options(headers):
    return [f"-I{headers / name}" for name in (".", "main", "Zend", "TSRM")]


def assert_shares_of_functions(database):
    stacks = folded(database, "--no-native")
    grind, sift = (count(stacks, lambda frames: frames == ("known.php", SHARES, name, SPIN)) for name in (GRIND, SIFT))
    assert_share(grind, grind + sift, 2 / 3, slack=0.05)


@pytest.mark.long
def test_offsets_are_those_of_its_headers(php, tmp_path):
    if php == PHP:
        include = next(php_programs.unpack(tmp_path / "dev", "php{}-dev").glob("usr/include/php/*"))
    else:
        include = next(Path(php).parents[1].glob("include/php/**/Zend")).parent
    includes = [f"-I{ROOT}", f"-I{BIN.parent}/generated"]
    folders = include_options(include)
    run("gcc", "-w", "-D_GNU_SOURCE", *includes, *folders, ROOT / "tests/system/php_offsets.c", "-o", tmp_path / "row")
    table = "".join((ROOT / "bpf/runtimes/php_layout.h").read_text().split())
    assert "".join(run(tmp_path / "row").stdout.split()) in table


@pytest.mark.parametrize("has_opcache", [False, pytest.param(True, marks=pytest.mark.long)])
def test_shares_by_function_and_line(php, database, has_opcache):
    record(database, *(with_opcache(php, "disable") if has_opcache else [php, "-n"]), KNOWN, "shares", 0.8)
    assert_shares_of_functions(database)
    by_function, by_line = totals(database), totals(database, "--by", "line")
    for function, mark in ((GRIND, "grind"), (r"Shop\own_lines", "own")):
        parts = [by_line[f"{function} at known.php:{lines(f'{mark}-{size}')[0]}"] for size in ("long", "short")]
        assert sum(parts) >= 0.95 * by_function[function]
        assert_share(parts[0], sum(parts), 3 / 4, slack=0.05)
    row = next(row for row in view("flat", database, "--by", "line")["rows"] if row["name"].startswith(f"{SIFT} at"))
    assert (row["module"], row["file"]) == ("[php]", str(KNOWN))
    assert totals(database, "--by", "namespace")["Shop"] >= by_function[SHARES]


@pytest.mark.parametrize("jit", [None, "tracing", pytest.param("function", marks=pytest.mark.long)])
def test_frames_are_in_their_true_places(php, database, jit):
    record(database, *(with_opcache(php, jit) if jit else [php, "-n"]), KNOWN, "shapes", 0.8)
    own, every = folded(database, "--no-native"), folded(database)
    for path in (
        (r"Shop\relay_again", r"Shop\relay", r"Shop\produce", SPIN),
        ("usort", r"Shop\Mill::compare", SPIN),
        (f"{{closure:known.php:{lines('closure')[0]}}}", SPIN),
        ("class@anonymous::größe", SPIN),
        (r"Shop\Mill::__call", SPIN),
        (r"Shop\Mill::__destruct", SPIN),
        (*[r"Shop\descend"] * 101, SPIN),
        (*[r"Shop\descend_natively", "array_map"] * 20, r"Shop\descend_natively", SPIN),
        ("md5",),
        *[("str_replace",)] * (not jit or version(php) < 804),
    ):
        assert count(own, lambda frames: frames == ("known.php", SHAPES, *path)) > 3, path
    assert version(php) < 801 or count(own, lambda frames: frames == (r"Shop\in_fiber", SPIN)) > 3
    # Samples that wait for PHP's table may fill the ring, and then come without their stacks.
    in_spin = [(frames, n) for frames, n in every if SPIN in frames]
    whole = [(frames, n) for frames, n in in_spin if frames[0] != "[incomplete]"]
    assert count(whole) > 0.5 * count(in_spin) and not count(whole, lambda frames: "[jit]" in frames)
    for frames, _ in whole:
        if r"Shop\Mill::compare" in frames:
            assert has_run(frames, "zend_execute", "known.php", SHAPES, "usort")
            assert has_run(frames, "zend_call_function", r"Shop\Mill::compare")


@pytest.mark.long
def test_a_closure_is_in_the_namespace_of_its_function(php, database):
    code = (
        "namespace Shop; function make() { return fn () => function () { for ($i = 2e7; $i > 0; $i--); }; } make()()();"
    )
    rows = view("flat", record(database, php, "-n", "-r", code), "--no-native", "--by", "namespace")["rows"]
    assert rows[0]["name"] == "Shop" and rows[0]["self"] > 10


@pytest.mark.long
def test_classes_that_share_a_trait_keep_their_names_when_opcache_is_reset(root, database, tmp_path):
    """Each request loads one of two classes of the same size, so they take turns at one address."""
    (tmp_path / "trait.php").write_text("<?php trait Work { function run() { for ($i = 5e6; $i > 0; $i--); } }")
    for name in "Left", "Rite":
        (tmp_path / f"{name}.php").write_text(f"<?php class {name} {{ use Work; }} (new {name})->run();")
    page = tmp_path / "page.php"
    page.write_text(
        """<?php file_put_contents(__DIR__ . '/turns', 'x', FILE_APPEND);
        require 'trait.php'; require filesize(__DIR__ . '/turns') % 3 ? 'Left.php' : 'Rite.php';
        echo opcache_reset();"""
    )
    stacks = folded(record(database, "sh", "-c", php_programs.under_fpm(tmp_path, page, "", 12)), "--no-native")
    calls = {frames[-2:] for frames, _ in stacks if frames[-1].endswith("::run")}
    assert calls == {("Left.php", "Left::run"), ("Rite.php", "Rite::run")}


@pytest.mark.long
def test_compiled_code_has_no_stale_line(php, database):
    record(database, *with_opcache(php, "function"), KNOWN, "shares", 1)
    assert_shares_of_functions(database)
    by_line = totals(database, "--by", "line")
    parts = [by_line[f"{GRIND} at known.php:{lines(mark)[0]}"] for mark in ("grind-long", "grind-short")]
    assert_share(parts[0], sum(parts), 3 / 4, slack=0.05)
    assert sum(n for name, n in by_line.items() if re.match(r"Shop\\own_lines at known.php:[1-9]", name)) < 5


@pytest.mark.skipif(platform.machine() != "x86_64", reason="PCRE2's frames are known only on x86-64")
def test_compiled_patterns_keep_their_callers(php, database):
    if not ask(php, "PCRE_JIT_SUPPORT"):
        pytest.skip("its PCRE2 has no JIT")
    command = with_opcache(php, "function" if version(php) >= 800 else "disable")
    stacks = folded(record(database, *command, KNOWN, "matches", 0.3))
    in_pattern = [(frames, n) for frames, n in stacks if {"[jit]", "[compiled pattern]"} & set(frames)]
    named = [(frames, n) for frames, n in in_pattern if "[compiled pattern]" in frames]
    assert count(named) > max(50, 0.9 * count(in_pattern))
    whole = [(frames, n) for frames, n in named if frames[0] != "[incomplete]"]
    assert all("php_pcre_match_impl" in frames and "zend_execute" in frames for frames, _ in whole)
    assert count(whole, lambda frames: "known.php" in frames) > 0.5 * count(named)


@pytest.mark.long
def test_a_stack_that_is_too_deep_keeps_its_leaf(php, database):
    stacks = folded(record(database, php, "-n", KNOWN, "deep", 0.3), "--no-native")
    in_spin = [frames for frames, _ in stacks if frames[-2:] == (r"Shop\descend", SPIN)]
    assert in_spin and all(frames[0] == "[truncated]" and len(frames) > 1000 for frames in in_spin)


def test_freed_code_keeps_its_name(php, database):
    stacks = folded(record(database, php, "-n", KNOWN, "churn", 0.3), "--no-native")
    made = [frames[frames.index(r"Shop\churn") + 1 :] for frames, _ in stacks if SIFT in frames]
    calls = {(frames[0], int(frames[1].split(":")[-1][:-1]) - 1) for frames in made}
    assert len(calls) > 10
    assert calls <= {(r"Shop\call_odd" if number % 2 else r"Shop\call_even", number) for number in range(10, 40)}


@pytest.mark.long
@pytest.mark.parametrize("kind, path", [("offcpu", "nap usleep"), ("faults", "hoard str_repeat"), ("alloc", "hoard")])
def test_every_kind(php, database, kind, path):
    command = ["env", "USE_ZEND_ALLOC=0", php, "-n", KNOWN, "kinds", 0.5]
    stacks = runtimes.script_stacks(record(database, *command, options=("--kind", kind)), kind)
    path = ("known.php", r"Shop\kinds", *rf"Shop\{path}".split())
    assert count(stacks, lambda frames: frames[: len(path)] == path) > 0.5 * count(stacks)


@pytest.mark.parametrize(
    "mode, shown",
    [("nap", f"nap at known.php:{lines('nap')[0]}"), pytest.param("busy", "busy at known.php", marks=pytest.mark.long)],
)
def test_threads_of_a_running_process(php, cgroup, mode, shown):
    process = cgroup.start(php, "-n", KNOWN, mode, 60, stdout=subprocess.PIPE)
    process.stdout.readline()
    wait_until(lambda: shown in fprofctl("threads", "--pid", process.pid).stdout, "its frames")


def test_frames_need_nothing_of_fprofd(php, cgroup, database):
    """It has never seen PHP, and reads it only after the script has exited."""
    with stopped_daemon(cgroup, database):
        cgroup.run(php, "-n", KNOWN, "shares", 0.05)
    assert count(folded(database), lambda frames: has_run(frames, "zend_execute", "known.php", SHARES)) > 5
    assert "7.4 to" not in fprofctl("doctor", "-i", database, check=False).stdout


@pytest.mark.long
def test_in_a_container(root, database, tmp_path):
    run("objcopy", "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", PHP, tmp_path / "stripped")
    inside = f"mount --bind {tmp_path}/stripped {PHP} && exec {PHP} -n {KNOWN} shares 0.5"
    assert_shares_of_functions(record(database, "unshare", "--mount", "--pid", "--fork", "sh", "-c", inside))


@pytest.mark.parametrize(
    "change", [(b"By: PHP/8", b"By: PHP/9"), pytest.param((b"API2", b"API3"), marks=pytest.mark.long)], ids=["9", "API"]
)
def test_unknown_version_gives_native_frames_and_advice(root, cgroup, daemon, tmp_path, change):
    copy = Path(shutil.copy(PHP, tmp_path))
    copy.write_bytes(copy.read_bytes().replace(*change))
    cgroup.run(copy, "-n", KNOWN, "shares", 0.1)
    names = totals(daemon.database)
    assert names["execute_ex"] > 10 and not names[SHARES]
    assert "PHP 7.4 to 8.5" in fprofctl("doctor", "-i", daemon.database, check=False).stdout
    assert "php is an interpreter whose version or layout fprof does not know" in daemon.log()


@pytest.mark.long
def test_agrees_with_excimer(php, database, tmp_path):
    """On the lines that do the work. Excimer's timer tends to fire while the workload asks for its CPU time."""
    extension = "excimer"
    if php == PHP:
        extension = next(php_programs.unpack(tmp_path / "excimer", "php-excimer").rglob("excimer.so"))
    elif ask(php, "extension_loaded('excimer')", "-n", f"-dextension={extension}") != "1":
        pytest.skip("this PHP has no Excimer in its extension_dir")
    (tmp_path / "spy.php").write_text(
        """<?php $spy = new ExcimerProfiler; $spy->setPeriod(0.004); $spy->setEventType(EXCIMER_CPU); $spy->start();
        register_shutdown_function(function () use ($spy) {
            foreach ($spy->getLog() as $entry)
                echo implode(';', array_column($entry->getTrace(), 'line')), ' ', $entry->getEventCount(), "\\n";
        });"""
    )
    command = [php, "-n", f"-dextension={extension}", f"-dauto_prepend_file={tmp_path}/spy.php", KNOWN, "shares", 5]
    theirs = collections.Counter()
    for numbers, samples in parse_folded(fprofctl("record", "-o", database, "-F", 999, "--", *command).stdout):
        theirs.update({int(number): samples for number in numbers})
    rows = view("flat", database, "--by", "line")["rows"]
    ours = collections.Counter({row["line"]: row["total"] for row in rows if row.get("file") == str(KNOWN)})
    marked = [lines(mark)[0] for mark in ("grind-long", "grind-short", "sift", "own-long", "own-short")]
    runtimes.assert_agreement(ours, theirs, marked)


@pytest.mark.long
def test_embedded_in_a_program_that_holds_its_globals(root, database, tmp_path):
    files = php_programs.unpack(tmp_path / "embed", "php{}-dev", "libphp{}-embed")
    library, program = next(files.glob("usr/lib/libphp*.*.so")), tmp_path / "embed_php"
    library.with_name("libphp.so").symlink_to(library)
    includes = include_options(next(files.glob("usr/include/php/*")))
    run("gcc", "-w", "-D_GNU_SOURCE", *includes, runtimes.FOLDER / "embed_php.c", library, "-o", program)
    code = f"$_GET = ['work' => 'shares', 'seconds' => 0.8]; require '{KNOWN}';"
    stacks = folded(record(database, "env", f"LD_LIBRARY_PATH={library.parent}", program, code), "--no-native")
    assert count(stacks, lambda frames: has_run(frames, "known.php", SHARES, GRIND, SPIN)) > 50


@pytest.mark.long
def test_under_fpm(root, database, tmp_path):
    script = php_programs.under_fpm(tmp_path, KNOWN, "work=shares&seconds=0.02", 40)
    assert_shares_of_functions(record(database, "sh", "-c", script))


@pytest.mark.long
def test_as_apaches_module(root, database):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        script = php_programs.under_apache(Path(folder), KNOWN, "work=shares&seconds=0.02", 40)
        assert_shares_of_functions(record(database, "sh", "-c", script))


@pytest.mark.long
@pytest.mark.parametrize("jit", ["disable", "tracing"])
def test_twig_is_whole_and_named(root, database, tmp_path, jit):
    twig = php_programs.unpack(tmp_path / "twig", "php-twig", "php-symfony-deprecation-contracts") / "usr/share/php"
    options = [f"-dinclude_path={twig}", f"-dopcache.jit={jit}", "-dopcache.jit_buffer_size=32M"]
    mbstring = next(php_programs.unpack(tmp_path / "text", "php{}-mbstring", "libonig5").rglob("mbstring.so"))
    script = php_programs.under_fpm(
        tmp_path, runtimes.FOLDER / "shop.php", "", 600, f"-dextension={mbstring}", *options
    )
    libraries = next((tmp_path / "text").glob("usr/lib/*-linux-gnu"))
    record(database, "env", f"LD_LIBRARY_PATH={libraries}", "sh", "-c", script)
    assert totals(database)[r"Twig\Environment::render"] > 0.5 * view("flat", database)["total"]
    assert runtimes.whole_share(database) >= 0.99
    assert runtimes.named_share(database) >= 0.99
