"""`top`, driven in tmux."""

import re
import shlex

import pytest

import harness
import shop
from scripted import START, Script


class Terminal:
    def __init__(self, folder):
        self._socket = folder / "tmux"
        # pytest loads readline, which exports a size that ncurses would prefer to the terminal's.
        shell = "env -u COLUMNS -u LINES PS1='ready$ ' sh"
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", 100, "-y", 24, shell)

    def tmux(self, *words):
        return harness.run("tmux", "-u", "-S", self._socket, *words).stdout

    def start(self, *options):
        command = shlex.join(map(str, [harness.FPROFCTL, "top", *options]))
        self.keys(f'clear; before=$(stty -g); trap : INT; {command}; echo "ended $?"', "Enter")

    def keys(self, *keys):
        self.tmux("send-keys", *keys)

    def shows(self, pattern):
        """Waits for it, on a screen with single spaces and no bars."""
        text = ""

        def find():
            nonlocal text
            text = re.sub("[ ▏▎▍▌▋▊▉█]+", " ", self.tmux("capture-pane", "-p"))
            return re.search(pattern, text, re.DOTALL)

        try:
            harness.wait_until(find, pattern, timeout=20)
        except AssertionError:
            pytest.fail(f"no {pattern!r} in:\n{text}")
        return text

    def assert_restored(self):
        self.keys('[ "$before" = "$(stty -g)" ] && echo same-$((1 + 1))', "Enter")
        self.shows("same-2")
        assert self.tmux("display", "-p", "#{alternate_on} #{cursor_flag}") == "0 1\n"


@pytest.fixture
def terminal(tmp_path):
    started = Terminal(tmp_path)
    yield started
    started.tmux("kill-server")


def test_from_processes_to_callers(terminal, tmp_path):
    terminal.start("-i", shop.write(tmp_path))
    terminal.shows(r"170 samples.*88.2% 1.50s 150 10 web\n 11.8% 200ms 20 20 db")
    terminal.keys("Enter")
    terminal.shows(r"> web \(10\).*150 samples.*FUNCTION\n 80.0% 1.20s 80.0% app copy")
    terminal.keys("s")
    terminal.shows(r"FUNCTION\n 0.0% 100.0% app main")
    terminal.keys("Down", "Enter")
    terminal.shows(r"> copy.*73.3% 1.10s app caller parse\n 6.7% 100ms app caller render\n 80.0% 1.20s app this copy")
    terminal.keys("Up", "Enter")
    terminal.shows(r"> render.*caller main.*this render.*callee copy")
    terminal.keys("Left", "t")
    terminal.shows(r"main\n 73.3% 0.0% ├ parse")
    terminal.keys("i")
    terminal.shows(r"inverted.*FUNCTION\n 80.0% 0.0% copy\n 73.3% 0.0% ├ parse")
    terminal.keys("t", "g", "/", "REN", "Enter")
    assert "copy" not in terminal.shows(r"LINE\n[^\n]*render at app.c:4\n\n.*/REN \n|/REN\n")
    terminal.keys("Left", "Left", "g", "g", "g")
    terminal.shows(r"by unit.*shop.service")
    terminal.keys("Down", "Enter")
    terminal.shows("that row is no one group")
    terminal.keys("q")
    terminal.shows("ended 0")
    terminal.assert_restored()


def test_regrouping_skips_the_keys_that_no_sample_in_view_has(terminal, tmp_path):
    script = Script()
    script.samples(script.thread(10, "gone", unit="gone.service"), "main", at=1)
    script.samples(script.thread(11, "web", job="rotate.sh"), "main", at=50, labels={"query": "SELECT 1"})
    script.event("mark", "here", at=40)
    terminal.start("-i", script.write(tmp_path / "db"), "--since", "mark:here")
    for split in "process", "thread", "program", "host", "user", "job", "query", "process":
        terminal.shows(rf"by {split}\n.*: 1 sample,")
        terminal.keys("g")


def test_steps_through_time(terminal, tmp_path):
    terminal.start("-i", shop.write(tmp_path), "--since", f"@{START + 60}", "--until", f"@{START + 100}")
    terminal.shows(r"paused, 40.00s.*: 50 samples")
    terminal.keys("[")
    terminal.shows(r": 20 samples.* db\n")
    terminal.keys("+")
    terminal.shows(r"1m20s.*: 120 samples")
    terminal.keys("]", "]")
    terminal.shows("no samples in this window")


def test_resize_hostile_names_and_ctrl_c(terminal, tmp_path):
    terminal.start("-i", shop.write_hostile(tmp_path, "\x1b[2J\x1b]0;x\x07\udcff" + "long" * 8 + "end"))
    whole = re.escape(r"\x1b[2J\x1b]0;x\x07\xff" + "long" * 8 + "end")
    terminal.shows(whole)
    terminal.keys("Enter")
    terminal.shows(rf"longend \(10\).*app {whole}")
    for width, height, shown in (
        (50, 10, "app [^\n]*…[^\n]*end\n"),
        (3, 2, ""),
        (140, 40, f"app {whole}.*Enter calls"),
    ):
        terminal.tmux("resize-window", "-x", width, "-y", height)
        terminal.shows(shown)
    terminal.keys("C-c")
    terminal.shows("ended [1-9]")
    terminal.assert_restored()


def test_the_title_and_the_heading_are_whole_at_80_columns(terminal, tmp_path):
    script = Script()
    script.samples(script.thread(10, "payment-gateway"), "[incomplete] charge", 900)
    script.loss(100, "the ring was full")
    terminal.tmux("resize-window", "-x", 80, "-y", 24)
    terminal.start("-i", script.write(tmp_path / "db"), "--since", f"@{START}", "--until", f"@{START + 100}")
    terminal.shows(r"1m40s to [-\d]+ [:\d]+ by process\n.*9.00s CPU time,\s100.0% incomplete,\s10.0% lost\n.*gateway")
    terminal.keys("Enter")
    assert "…" not in terminal.shows(r"1m40s by process > payment-gateway \(10\), by self\n.*charge")


def test_live(terminal, cgroup, daemon):
    terminal.start("-i", daemon.database, "--window", "4s")
    terminal.shows("live, 4.00s.*no samples")
    cgroup.start("sh", "-c", "while :; do :; done")
    terminal.shows(r"100.0% [^\n]* sh\n")
    terminal.keys("p")
    paused = terminal.shows("paused")
    cgroup.kill()
    cgroup.start("awk", "BEGIN { for (;;); }")
    terminal.keys("Enter", "Left")
    assert terminal.shows(r"by process\n").splitlines()[:4] == paused.splitlines()[:4]
    terminal.keys("p")
    terminal.shows(r"live.* awk\n")


def test_needs_a_terminal():
    done = harness.fprofctl("top", check=False)
    assert done.returncode == 2 and "top needs a terminal" in done.stderr


def test_help_own_code_and_other_kinds(terminal, tmp_path):
    script = Script()
    api = script.thread(10, "api")
    script.samples(api, "_start [python]!handle python3.11!_PyEval_Vector libz.so.1!deflate", 5)
    script.use_kind("offcpu")
    script.samples(api, "[python]!handle k_futex", 2, labels=dict(cause="lock"))
    script.samples(api, "[python]!rest k_poll", 9, labels=dict(cause="idle"))
    terminal.start("-i", script.write(tmp_path / "db"))
    terminal.shows(r"5 samples.*\? help")
    terminal.keys("?")
    terminal.shows("measure another kind.*Any key goes back")
    terminal.keys("x", "a")
    assert "_PyEval" not in terminal.shows("deflate")
    terminal.keys("o")
    terminal.shows("all frames.*_PyEval_Vector")
    terminal.keys("o", "n")
    assert "deflate" not in terminal.shows(r"no native frames +by.*100.0% 50.0ms 100.0% \[python\] handle")
    terminal.keys("n", "m")
    assert "rest" not in terminal.shows(r", offcpu +by.*CAUSE.*lock \[python\] handle")
