"""Files that could be misread without a word, or take far more memory than their size suggests."""

import harness
from foreign import notices, refusal, save, stacks
from pprof_files import Profile

SAMPLE = "app 7 1.5: 1000 cpu-clock:\n\t1f work+0x34 (/bin/app)\n\t2f main+0x1 (/bin/app)\n\n"


def test_line_endings_that_change(tmp_path):
    assert stacks(save(tmp_path, "a;b 1\ra;c 2\r\na;d 3\n")) == {"a;b": 1, "a;c": 2, "a;d": 3}


def test_differential_folded_stacks_are_mentioned(tmp_path):
    assert "two numbers" in notices(save(tmp_path, "a;b 10 20\na;c 1 2\n"))
    assert not notices(save(tmp_path, "a;thread 10 20\na;c 2\n"))


def test_perf_text_that_is_cut_off_in_a_frame(tmp_path):
    path = save(tmp_path, SAMPLE + SAMPLE[:-8])
    assert stacks(path) == {"main;work": 1, "[incomplete];work": 1} and "line 7: cut off" in notices(path)


def test_a_thread_whose_name_starts_like_a_comment(tmp_path):
    assert stacks(save(tmp_path, SAMPLE + SAMPLE.replace("app 7", "# pool 8"))) == {"main;work": 2}


def test_a_clock_with_terms_is_time(tmp_path):
    assert harness.view("flat", save(tmp_path, SAMPLE.replace("clock", "clock/period=1000/")))["total_ns"] == 1000


def test_inlined_frames_cannot_multiply_a_small_file(tmp_path):
    profile = Profile("samples/count")
    location = profile.location(*[(profile.function("f"), 0)] * 1000)
    for _ in range(100):
        profile.sample([location] * 60, [1])
    assert "for each of its bytes" in refusal("flat", save(tmp_path, profile.encode()))


def test_rprof_keeps_its_recursion_and_loses_its_path_in_a_database(tmp_path):
    path = save(tmp_path, 'line profiling: sample.interval=1000\n#File 1: a.R\n"f" 1#2 "eval" "eval" "main" \n')
    harness.fprofctl("export", "-i", path, "--format", "db", "-o", tmp_path / "db")
    assert stacks(tmp_path / "db") == stacks(path) == {"main;eval;eval;f": 1}
    assert str(tmp_path).encode() not in (tmp_path / "db").read_bytes()


def test_counted_events_keep_their_samples_through_pprof(tmp_path):
    path = save(tmp_path, SAMPLE.replace("cpu-clock", "page-faults"))
    harness.fprofctl("export", "-i", path, "--format", "pprof", "-o", tmp_path / "pprof")
    headings = [harness.fprofctl("flat", "-i", file).stdout.splitlines()[0] for file in (path, tmp_path / "pprof")]
    assert all("1 sample" in heading for heading in headings), headings
