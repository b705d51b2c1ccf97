import contextlib
import functools
import os
import signal
import time
from pathlib import Path

import pytest

import harness

# A shell starts its background jobs with SIGINT ignored, and nohup ignores SIGHUP. The programs under test would
# inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

INTERACTIVE = "test_browser", "test_push", "test_top", "test_web"
# The words by which a module shows that it runs each runtime.
RUNTIMES = dict(dotnet="dotnet", hotspot="java", perl="perl", php="php", python="python", ruby="ruby", v8="node")


def pytest_addoption(parser):
    parser.addoption("--claims", type=Path, help="a folder in which several runs claim modules, to share the work")
    parser.addoption("--deadline", type=int, help="skip the tests that have not begun by then, in seconds since 1970")
    parser.addoption("--few-runtimes", action="store_true", help="load only the runtimes that a test's module names")


@functools.cache
def claim(path):
    with contextlib.suppress(FileExistsError):
        path.touch(exist_ok=False)
        return True


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item):
    """True passes over the test."""
    claims = item.config.getoption("claims")
    return True if claims and not claim(claims / item.path.name) else None


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if time.time() > (item.config.getoption("deadline") or float("inf")):
        pytest.skip("the short run's time is up on this machine; `tests/run sanitize` has no such limit")
    # Most of a daemon's start is the verifier's work on the runtimes.
    if item.config.getoption("few_runtimes"):
        source = item.path.read_text().lower()
        os.environ["FPROF_RUNTIMES"] = ",".join(name for name, word in RUNTIMES.items() if word in source)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        is_system_test = item.path.parent.name == "system"
        if is_system_test and "root" not in item.fixturenames and not item.path.name.startswith(INTERACTIVE):
            item.add_marker("only_computes")


@pytest.fixture(scope="session")
def root():
    if os.geteuid() != 0:
        pytest.skip("sampling needs root")


@pytest.fixture
def unsanitized():
    if "libasan" in harness.run("ldd", harness.FPROFD).stdout:
        pytest.skip("the sanitizer's own memory is beyond the cap")


@pytest.fixture
def cgroup(root):
    with harness.Cgroup() as scratch:
        yield scratch


@pytest.fixture
def database(tmp_path):
    return tmp_path / "fprof.db"


@pytest.fixture
def daemon(cgroup, database):
    """fprofd at 999 Hz, sampling `cgroup` into `database`."""
    with harness.Daemon(cgroup, database, "-F", 999) as running:
        yield running
