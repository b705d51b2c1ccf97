"""Runs fprof's programs on workloads. Tests sample only what they start: a scratch cgroup, or `fprofctl record`."""

import contextlib
import functools
import json
import os
import re
import secrets
import signal
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("FPROF_BIN", ROOT / "build/bin")).resolve()
FPROFD = BIN / "fprofd"
FPROFCTL = BIN / "fprofctl"
EXTENSION = BIN / "fprof.so"
WORKLOADS = ROOT / "tests/workloads"
# Other projects' test files, which are not in the repository.
CORPUS = Path(os.environ.get("FPROF_CORPUS", ROOT.parent / "shared/corpus"))
# Debian's own programs, whatever else the caller has installed.
os.environ["PATH"] = "/usr/sbin:/usr/bin:/sbin:/bin"

_compiled = tempfile.TemporaryDirectory(prefix="fprof-workloads-")


def run(*command, check=True, timeout=120, **options):
    """Runs a command to its end and returns it with its output as text."""
    command = [str(word) for word in command]
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    assert not check or done.returncode == 0, f"{command} exited with {done.returncode}:\n{done.stderr}"
    return done


def start(*command, **options):
    return subprocess.Popen([str(word) for word in command], **options)


def wait_until(condition, what, timeout=30):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)


@functools.cache
def workload(source, *flags, compiler=None):
    """Compiles tests/workloads/SOURCE with -O2 -g and then FLAGS. The result is shared: copy it before changing it."""
    program = Path(tempfile.mkdtemp(dir=_compiled.name)) / Path(source).stem
    compiler = compiler or ("gcc" if source.endswith(".c") else "g++")
    run(compiler, "-O2", "-g", WORKLOADS / source, "-o", program, *flags)
    return program


class Cgroup(contextlib.AbstractContextManager):
    """A scratch cgroup v2 directory. Leaving the `with` block kills what runs in it and removes it."""

    def __init__(self, parent=None, name=None):
        parent = parent or run("findmnt", "-nf", "-t", "cgroup2", "-o", "TARGET").stdout.strip()
        self.path = Path(parent, name or f"fprof-test-{secrets.token_hex(4)}")
        self.path.mkdir()
        self._started = []

    def _enter_cgroup(self):
        (self.path / "cgroup.procs").write_text("0")

    def start(self, *command, **options):
        process = start(*command, preexec_fn=self._enter_cgroup, **options)
        self._started.append(process)
        return process

    def run(self, *command, **options):
        return run(*command, preexec_fn=self._enter_cgroup, **options)

    def cpu_seconds(self):
        return int(re.search(r"usage_usec (\d+)", (self.path / "cpu.stat").read_text())[1]) / 1e6

    def kill(self):
        (self.path / "cgroup.kill").write_text("1")
        for process in self._started:
            process.wait()
        wait_until(lambda: "populated 0" in (self.path / "cgroup.events").read_text(), f"{self.path} to empty")

    def __exit__(self, *_):
        self.kill()
        self.path.rmdir()


class Daemon(contextlib.AbstractContextManager):
    """fprofd, sampling one cgroup and ready. Leaving the `with` block stops it, and it must stop cleanly.

    HOME is a cgroup for fprofd itself to run in. Unless the options choose kinds, or DEFAULTS is set, it samples only
    CPU time: the verifier takes a while over the programs of each kind.
    """

    def __init__(self, cgroup, database, *options, home=None, log=None, env=None, program=FPROFD, defaults=False):
        if not defaults and not {"--kind", "--config"} & set(map(str, options)):
            options = "--kind", "cpu", *options
        self.database = Path(database)
        self._log = Path(log or f"{database}.log")
        command = [program, "--db", database, "--cgroup", cgroup.path, *options]
        with self._log.open("w") as output:
            self.process = (home.start if home else start)(*command, stdout=output, stderr=output, env=env)
        try:
            wait_until(lambda: re.search(r"\bready\b", self.log()) or self.process.poll() is not None, "fprofd")
            assert self.process.poll() is None, f"fprofd did not start:\n{self.log()}"
        except BaseException:
            self.process.kill()
            raise

    def log(self):
        return self._log.read_text(errors="replace")

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        try:
            assert self.process.wait(60) == 0, f"fprofd exited with {self.process.returncode}:\n{self.log()}"
        finally:
            self.process.kill()

    def __exit__(self, *_):
        if self.process.returncode is None:  # a test that kills it has waited for it
            self.stop()


def fprofctl(*arguments, check=True, tries=20, **options):
    """A query waits only a second for fprofd, which a sanitized one on a busy machine can overrun."""
    for _ in range(tries):
        done = run(FPROFCTL, *arguments, check=False, **options)
        if "fprofd did not answer in time" not in done.stderr:
            break
    assert not check or done.returncode == 0, f"{done.args} exited with {done.returncode}:\n{done.stderr}"
    return done


def run_recipe(word, path="", env=os.environ, **options):
    """Runs the `bash` block of docs/recording.md that holds WORD as one script. PATH is searched first."""
    blocks = re.findall(r"```bash\n(.*?)```", (ROOT / "docs/recording.md").read_text(), re.DOTALL)
    (script,) = (block for block in blocks if word in block)
    search = ":".join(map(str, filter(None, [path, BIN, os.environ["PATH"]])))
    return run("bash", "-ec", f'sudo() {{ "$@"; }}\n{script}', env=env | {"PATH": search}, **options)


def extension_environment():
    """For a program that loads the extension, which may have been built with the sanitizers."""
    sanitizer = re.findall(r"/\S+/libasan\S+", run("ldd", EXTENSION).stdout)
    return os.environ | {"LD_PRELOAD": "".join(sanitizer), "ASAN_OPTIONS": "detect_leaks=0"}


def record(database, *command, hz=999, options=(), **run_options):
    """Profiles COMMAND into DATABASE, and returns DATABASE."""
    fprofctl("record", "-o", database, "-F", hz, *options, "--", *command, **run_options)
    return database


def view_of(verb, *options):
    """A view's JSON, parsed."""
    return json.loads(fprofctl(verb, "--format", "json", *options).stdout)


def view(verb, database, *options):
    return view_of(verb, "-i", database, *options)


def parse_folded(text):
    """Folded lines as a list of (frames from root to leaf, count)."""
    lines = (line.rpartition(" ") for line in text.splitlines())
    return [(tuple(stack.split(";")), int(count)) for stack, _, count in lines]


def folded(database, *options):
    return parse_folded(fprofctl("export", "-i", database, "--format", "folded", *options).stdout)


def count(stacks, condition=lambda frames: True):
    """The samples of those folded stacks whose frames meet CONDITION."""
    return sum(samples for frames, samples in stacks if condition(frames))
