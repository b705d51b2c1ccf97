"""The archive and its installer, where there is no systemd: in a root with no libraries, and beside this machine's."""

import json
import shlex
import shutil

import pytest

import archive
import harness
import image
import shop
from archive import run_in
from stand_in import StandIn

INSTALL = "(umask 077; tar -C /tmp -xzf /fprof.tar.gz; /tmp/fprof-*/install {} >/dev/null); rm -r /tmp/fprof-*\n"
START = """
fprofd 2>/tmp/log &
until grep -qs ready /tmp/log; do kill -0 $! || { cat /tmp/log >&2; exit 1; }; sleep 0.1; done
"""


def furnish(folder):
    shutil.copy(archive.built()[0], folder / "fprof.tar.gz")
    shutil.copy(harness.workload("../../packaging/demo.c", "-static"), folder / "demo")
    return folder


@pytest.fixture
def bare(root, tmp_path):
    archive.make_bare_root(tmp_path / "root")
    yield furnish(tmp_path / "root")
    shutil.rmtree(tmp_path / "root")


@pytest.fixture(scope="module")
def installed(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    archive.make_bare_root(folder)
    run_in(furnish(folder), INSTALL.format(""))
    shutil.copy(shop.write(tmp_path_factory.mktemp("shop")), folder / "shop.db")
    return folder


@pytest.fixture(scope="module")
def beside(tmp_path_factory):
    """A prefix on this machine."""
    folder = tmp_path_factory.mktemp("beside")
    harness.run("tar", "-C", folder, "--strip-components=1", "-xzf", archive.built()[0])
    harness.run(folder / "install", "--files-only", "--prefix", folder / "prefix")
    return folder / "prefix"


def test_the_commands_of_the_readme_need_no_library(installed):
    queries = """
    /demo 1 & wait $!
    fprofctl tree --pid $!; echo ====; fprofctl flat --since 10m; echo ====; fprofctl ps --split user --format json
    """
    tree, flat, users = run_in(installed, START + queries).stdout.split("====")
    assert tree.index("_start") < tree.index("count_primes") < tree.index("is_prime")
    assert "sort_numbers" in flat
    assert [row["user"] for row in json.loads(users)["rows"]] == ["keeper"]


def test_every_program_finds_all_its_symbols(installed):
    programs = [path.name for path in (installed / "opt/fprof/bin").iterdir()]
    programs += [path.name for path in (installed / "opt/fprof/libexec/fprof").iterdir() if not path.suffix]
    assert set(programs) == {path.name for path in harness.BIN.iterdir() if not path.suffix}
    for name in programs:
        check = f"PATH=/opt/fprof/bin:/opt/fprof/libexec/fprof LD_TRACE_LOADED_OBJECTS=1 LD_WARN=1 LD_BIND_NOW=1 {name}"
        done = run_in(installed, check)
        assert "/glibc/libc.so.6" in done.stdout and "not found" not in done.stdout and not done.stderr


def test_wide_characters_are_measured_with_no_locale(installed):
    (installed / "wide.folded").write_text("計算する;a 2\nplain;b 1\n")
    expected = harness.fprofctl("tree", "-i", "wide.folded", cwd=installed).stdout
    assert "計算する" in expected and run_in(installed, "fprofctl tree -i wide.folded").stdout == expected


def test_top_needs_no_terminal_descriptions(installed, tmp_path):
    tmux = ("tmux", "-u", "-f", "/dev/null", "-S", tmp_path / "tmux")
    command = [*archive.ISOLATE, str(installed), "TERM=tmux-256color fprofctl top -i shop.db"]
    harness.run(*tmux, "new-session", "-d", shlex.join(command))
    try:
        harness.wait_until(lambda: "█" in harness.run(*tmux, "capture-pane", "-p").stdout, "the bars of top")
    finally:
        harness.run(*tmux, "send-keys", "q", check=False)


@pytest.mark.parametrize(
    "bundle", ["ssl/certs/ca-certificates.crt", "pki/tls/certs/ca-bundle.crt", "ssl/ca-bundle.pem"]
)
def test_push_trusts_the_authorities_of_the_machine(installed, tmp_path, bundle):
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", tmp_path / "key")
    names = ("-subj", "/CN=store", "-addext", "subjectAltName=IP:127.0.0.1")
    certificate = harness.run("openssl", "req", "-x509", *key, *names).stdout
    (tmp_path / "server.pem").write_text((tmp_path / "key").read_text() + certificate)
    bundle = installed / "etc" / bundle
    bundle.parent.mkdir(parents=True, exist_ok=True)
    with StandIn(tmp_path / "server.pem") as server:
        push = f"fprofctl push {server.url} -i shop.db"
        assert "--ca-file" in run_in(installed, push, check=False).stderr
        bundle.write_text(certificate)
        done = run_in(installed, push, check=False)
        bundle.unlink()
        assert done.returncode == 0 and server.leaves(), done.stderr


def files_of(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if path.is_symlink() or not path.is_dir()}


def test_an_upgrade_keeps_the_settings_and_uninstall_leaves_only_those(bare):
    before = files_of(bare) | {"dev/null"}
    install = INSTALL.format("--prefix /srv/tools/fprof/")
    script = install + "echo 'frequency = 5' >/etc/fprof/fprofd.conf; touch /srv/tools/fprof/lib/stale\n" + install
    done = run_in(bare, script + "fprofd --check-config; find /srv /usr ! -perm -o=r; cat /etc/fprof/fprofd.conf")
    assert done.stdout == "frequency = 5\n" and not (bare / "srv/tools/fprof/lib/stale").exists()
    assert "ExecStart=/srv/tools/fprof/bin/" in (bare / "srv/tools/fprof/lib/systemd/system/fprofd.service").read_text()
    run_in(bare, "/srv/tools/fprof/uninstall")
    assert files_of(bare) - before == {"etc/fprof/fprofd.conf", "etc/fprof/push.conf"}
    run_in(bare, install + "mkdir /var/lib/fprof; touch /var/lib/fprof/fprof.db; /srv/tools/fprof/uninstall --purge")
    assert files_of(bare) == before and not (bare / "srv/tools/fprof").exists()


def test_the_installer_harms_nothing_else(bare):
    run_in(bare, "tar -xzf fprof.tar.gz; mv fprof-* a; a/install; a/install --files-only --prefix /second")
    before = files_of(bare)
    for command, reason in [
        ("a/install --files-only --prefix /etc", "holds other files"),
        ("a/install --prefix /third", "another installation"),
        ("a/install --prefix '/a b'", "letters, digits"),
        ("a/install --prefix /", "whole path"),
        ("a/files/uninstall", "installed folder"),
        ("second/uninstall --purge", "no history or settings"),
    ]:
        done = run_in(bare, command, check=False)
        assert done.returncode and reason in done.stderr and files_of(bare) == before
    run_in(bare, "second/uninstall; fprofctl --version")
    assert files_of(bare) == {name for name in before if not name.startswith("second/")}


def test_a_recorded_command_gets_none_of_the_libraries(root, beside, tmp_path):
    record = (beside / "bin/fprofctl", "record", "--kind", "alloc", "--exact", "-o", tmp_path / "heap.db", "--")
    shown = harness.run(*record, "sh", "-c", "cat /proc/self/maps; env").stdout
    lines = [line for line in shown.splitlines() if str(beside) in line]
    assert lines and all(line.endswith("/fprof-heap.so") for line in lines)
    assert harness.view("flat", tmp_path / "heap.db", "--kind", "alloc")["total"] > 0


def test_the_extension_loads_into_the_sqlite3_of_the_machine(beside, tmp_path):
    load = ("-cmd", f".load {beside}/lib/fprof/fprof")
    done = harness.run("sqlite3", *load, shop.write(tmp_path), "SELECT count(*) > 0 FROM samples")
    assert (done.stdout, done.stderr) == ("1\n", "")
    assert f"{beside}/lib/fprof/../libraries/libzstd" in harness.run("ldd", beside / "lib/fprof/fprof.so").stdout


@pytest.mark.long
def test_users_are_named_by_the_nss_modules_of_a_newer_glibc(root, tmp_path):
    """On a machine that is itself Debian 13, the module goes into the archive's glibc."""
    newer = tmp_path / "root"
    image.bootstrap(newer, "--include=libnss-systemd", release="trixie")
    (newer / "etc/userdb").mkdir()
    (newer / "etc/userdb/visitor.user").write_text('{"userName": "visitor", "uid": 60200, "gid": 60200}')
    (newer / "etc/userdb/60200.user").symlink_to("visitor.user")
    load = "setpriv --reuid 60200 /demo 1; fprofctl ps --comm demo --split user --format json"
    users = run_in(furnish(newer), INSTALL.format("") + START + load).stdout
    assert [row["user"] for row in json.loads(users)["rows"]] == ["visitor"]
    shutil.rmtree(newer)
