"""`cmake --install` into a private prefix: programs, unit, man pages and completions."""

import os
import pty
import re
import select
import shutil

import pytest

import harness
from scripted import Script

pytestmark = pytest.mark.unsanitized


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    harness.run("cmake", "--install", harness.BIN.parent, "--prefix", folder)
    return folder


def check_records(prefix):
    done = harness.run(prefix / "bin/fprofctl", "record", "--", harness.workload("split.c"), 0.3, cwd="/")
    assert "three_tenths" in done.stdout


def test_installed_programs_find_each_other(root, prefix):
    check_records(prefix)
    assert f"ExecStart={prefix}/bin/fprofd\n" in (prefix / "lib/systemd/system/fprofd.service").read_text()
    assert f"ExecStart={prefix}/bin/fprofctl push " in (prefix / "lib/systemd/system/fprof-push.service").read_text()
    assert "no URL of a store" in harness.run(prefix / "bin/fprofctl", "push", "nowhere", check=False).stderr


@pytest.mark.parametrize("name, setting", [("fprofd.conf", "#frequency"), ("push.conf", "#url")])
def test_settings_are_installed_once(tmp_path, name, setting):
    install = ("env", f"DESTDIR={tmp_path}", "cmake", "--install", harness.BIN.parent, "--prefix", "/usr/local")
    config = tmp_path / "etc/fprof" / name
    harness.run(*install)
    assert setting in config.read_text()
    config.write_text("frequency = 5\n")
    harness.run(*install)
    assert config.read_text() == "frequency = 5\n"


@pytest.mark.parametrize(
    "page, help", [("man1/fprofctl.1", ["fprofctl", "help", "options"]), ("man8/fprofd.8", ["fprofd", "--help"])]
)
def test_man_pages_have_every_option(prefix, page, help):
    options = set(re.findall(r"--[a-z-]+", harness.run(prefix / "bin" / help[0], *help[1:]).stdout))
    text = (prefix / "share/man" / page).read_text().replace("\\-", "-")
    assert options and options <= set(re.findall(r"--[a-z-]+", text))


def complete_in_bash(prefix, line):
    script = """. "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
    _fprofctl fprofctl "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    file = prefix / "share/bash-completion/completions/fprofctl.bash"
    return harness.run("bash", "-c", script, file, *re.findall(r"=|[^ =]+", line)).stdout.strip()


def complete_in_fish(prefix, line):
    file = prefix / "share/fish/vendor_completions.d/fprofctl.fish"
    return (
        harness.run("fish", "--no-config", "-c", f"source {file}; complete -C '{line}'").stdout.split("\t")[0].strip()
    )


def complete_in_zsh(prefix, line):
    """zsh completes only on a terminal. fprofctl is a function there, which prints its last argument."""
    setup = f"fpath+={prefix}/share/zsh/vendor-completions; autoload compinit; compinit -uD"
    terminal, its_end = pty.openpty()
    shell = harness.start("zsh", "-fi", stdin=its_end, stdout=its_end, stderr=its_end, start_new_session=True)
    os.close(its_end)
    try:
        os.write(terminal, f"{setup}; fprofctl() {{ echo got$? $@[-1] end }}\n{line}\t\n".encode())
        shown = b""
        while not (found := re.search(rb"got\d+ (\S+) end", shown)):
            assert select.select([terminal], [], [], 30)[0], shown
            shown += os.read(terminal, 4096)
        return found[1].decode().rstrip("=")
    finally:
        shell.kill()
        shell.wait()
        os.close(terminal)


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_fish, complete_in_zsh])
def test_completions(prefix, complete):
    assert complete(prefix, "fprofctl timel") == "timeline"
    assert complete(prefix, "fprofctl flat --no-ker") == "--no-kernel"
    assert complete(prefix, "fprofctl flat --format js") == "json"
    assert complete(prefix, "fprofctl export --format fol") == "folded"
    assert complete(prefix, "fprofctl push --store par") == "parca"


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_fish, complete_in_zsh])
def test_completions_offer_what_is_stored(prefix, complete, database, tmp_path, monkeypatch):
    script = Script()
    script.samples(script.thread(10, "api", unit="shop.service", pod="cart-7"), "main", labels=dict(tenant="acme"))
    script.samples(script.thread(11, f"$(touch {tmp_path}/ran)"), "main")
    script.use_kind("offcpu")
    script.samples(0, "main", labels=dict(cause="lock"))
    monkeypatch.setenv("HOME", str(database.parent))
    monkeypatch.setenv("PATH", f"{prefix}/bin:{os.environ['PATH']}")
    flat = f"fprofctl flat -i {script.write(database)}"
    assert complete(prefix, f"{flat} --unit sh") == "shop.service"
    assert complete(prefix, f"{flat} --pod c") == "cart-7"
    assert complete(prefix, f"{flat} --comm a") == "api"
    assert complete(prefix, f"{flat} --label ten").rstrip("=") == "tenant"
    assert complete(prefix, f"{flat} --label tenant=a").removeprefix("tenant=") == "acme"
    assert complete(prefix, f"fprofctl flat -i ~/{database.name} --kind offcpu --label cause=l").endswith("lock")
    assert not (tmp_path / "ran").exists()


@pytest.mark.long
def test_a_clone_builds_a_package_and_runs_without_its_checkout(root, tmp_path):
    if not (harness.ROOT / ".git").exists():
        pytest.skip("the source is not a git checkout")
    clone = tmp_path / "clone"
    harness.run("git", "clone", harness.ROOT.as_uri(), clone)
    harness.run(clone / "packaging/build-deb", timeout=900)
    (package,) = (clone / "build-deb").glob("*.deb")
    harness.run("dpkg-deb", "--extract", package, tmp_path / "unpacked")
    harness.run("cmake", "--install", clone / "build-deb", "--prefix", tmp_path / "prefix")
    shutil.rmtree(clone)
    check_records(tmp_path / "unpacked/usr")
    check_records(tmp_path / "prefix")
