"""`why`, on generated histories whose changes are known. tests/bench/why.py plants incidents in real programs."""

import csv
import io
import json
import math
import os
import random
import time

import pytest

import harness
from generated import DAY, HOUR, MIB, Machine, add_ordinary_days, daily_cycle, during, findings, poisson
from scripted import START

BEGIN, END = HOUR + 1234, 2 * HOUR


def steady(_):
    return 0.7


def waves(time):
    """Threefold."""
    return 0.6 + 0.3 * math.sin(time / 60)


def shop(costs={}, cores=steady, **options):
    machine = Machine(END, **options)
    machine.api = machine.process("api")
    machine.serve(machine.api, cores, costs)
    return machine


def only(found, type, function="", since=BEGIN, within=10):
    assert [(finding["type"], finding["function"]) for finding in found] == [(type, function)], found
    assert found[0]["since"] == pytest.approx(since, abs=within)
    return found[0]


def evidence(finding):
    """What its command prints in a shell."""
    return harness.run("bash", "-c", finding["command"], env=os.environ | {"PATH": f"{harness.BIN}:/usr/bin"}).stdout


@pytest.mark.parametrize("cores", [steady, waves])
def test_an_ordinary_hour_has_no_finding(database, cores):
    shop(cores=cores).write(database)
    assert findings(database) == []
    assert harness.fprofctl("why", "-i", database).stdout.startswith("Nothing changed from ")


def test_slower_code_after_a_deploy(database):
    machine = shop({"sign": during(BEGIN, END, 12)})
    machine.event("deploy", BEGIN - 40, "api", text="a new build")
    machine.event("deploy", BEGIN - 10, "other")
    finding = only(findings(machine.write(database)), "code", "sign", within=3)
    assert finding["labels"] == {"host": "box", "unit": "api.service", "job": "api", "program": "api"}
    assert (finding["file"], finding["line"], finding["unit"], finding["until"]) == ("/src/app.c", 13, "cores", END)
    assert (finding["before"], finding["after"]) == pytest.approx((0.7, 1.62), rel=0.02)
    assert finding["events"] == [{"time": START + BEGIN - 40, "type": "deploy", "text": "a new build"}]
    headline, detail = finding["text"].split("; ")
    assert headline.startswith("api.service takes 2.3x the CPU (0.70 to 1.6 cores), ")
    assert headline.endswith(" s after a deploy") and detail.startswith("sign (app.c:13) is ")
    assert "sign" in evidence(finding)


@pytest.mark.parametrize("function, factor, lasts, within", [("check", 2, 600, 60), ("audit", 1.3, 3000, 900)])
def test_a_small_function_that_grew(database, function, factor, lasts, within):
    shop({function: during(END - lasts, END, factor)}, cores=lambda _: 1).write(database)
    finding = only(findings(database), "code", function, END - lasts, within)
    assert finding["after"] / finding["before"] == pytest.approx(factor, rel=0.12)
    assert f"the CPU in {function} " in finding["text"]


def test_slower_code_while_the_load_swings(database):
    shop({"log": during(BEGIN, BEGIN + 60, 8)}, waves).write(database)
    assert only(findings(database), "code", "log")["until"] == pytest.approx(BEGIN + 60, abs=10)


@pytest.mark.parametrize("factor", [3, 0.1])
def test_more_or_less_of_the_same_is_load(database, factor):
    machine = shop(cores=during(BEGIN, END, 0.7 * factor, 0.7))
    machine.run(machine.api, "main#1 housekeeping#4", lambda _: 0.05)
    finding = only(findings(machine.write(database)), "load")
    assert finding["after"] == pytest.approx(0.7 * factor + 0.05, rel=0.03)
    assert evidence(finding)


def test_cost_that_only_moved_is_no_finding(database):
    machine = shop({"query": during(BEGIN, END, 0)})
    machine.run(machine.api, "main#1 dispatch#2 query_v2#9", during(BEGIN, END, 0.14, 0))
    machine.event("deploy", BEGIN, "api")
    assert findings(machine.write(database)) == []


def test_a_function_that_was_most_of_the_program_is_blamed_after_a_deploy(database):
    machine = shop(cores=lambda _: 0.2)
    machine.run(machine.api, "main#1 dispatch#2 solve#3", during(BEGIN, END, 1.8, 0.6))
    machine.event("deploy", BEGIN, "api")
    only(findings(machine.write(database)), "code", "solve")


def test_a_spike_on_top_of_a_step(database):
    shop({"sign": during(BEGIN, END, 12), "log": during(END - 600, END - 500, 40)}).write(database)
    assert [finding["function"] for finding in findings(database)] == ["sign", "log"]


def test_a_change_before_the_window_is_not_in_it(database):
    shop({"sign": during(BEGIN, END, 12)}).write(database)
    assert findings(database, BEGIN + 300) == findings(database, 600, until=BEGIN - 4) == []


def test_a_ramp(database):
    shop(cores=lambda time: 0.5 + max(time - BEGIN, 0) / 2000).write(database)
    finding = only(findings(database), "load", within=200)
    assert "climbing over" in finding["text"] and finding["after"] == pytest.approx(1.65, rel=0.07)


def test_a_neighbour_and_not_its_victims(database):
    machine = shop()
    hog = machine.process("cron", job="rotate.sh", program="gzip")
    machine.run(hog, "main#1 zip#2 deflate#3", during(BEGIN, BEGIN + 300, 1, 0))
    for thread in machine.api, *(machine.process(f"victim{n}") for n in range(9)):
        machine.run(thread, "main#1", lambda _: 0.1)
        machine.wait(thread, "main#1", "preempted", during(BEGIN, BEGIN + 300, 3, 0.01))
    machine.wait(machine.api, "main#1 pthread_mutex_lock", "lock", during(BEGIN, BEGIN + 300, 2, 0.01))
    finding = only(findings(machine.write(database)), "new", "deflate")
    assert finding["labels"] == {"host": "box", "unit": "cron.service", "job": "rotate.sh", "program": "gzip"}
    assert "rotate.sh in cron.service ran" in finding["text"] and "10 others waited for a CPU" in finding["text"]
    assert "gzip" in evidence(finding)


def test_many_small_jobs_add_up_in_their_unit(database):
    machine = shop()
    for n in range(40):
        machine.run(machine.process("runner", job=f"step{n}.sh"), "main#1", during(BEGIN, END, 0.04, 0.01))
    assert only(findings(machine.write(database)), "load")["labels"] == {"host": "box", "unit": "runner.service"}


def test_a_convoy_names_the_holder(database):
    machine = shop(cores=during(BEGIN, END, 0.1, 0.7))
    waiting = during(BEGIN, END, 4, 0.05)
    machine.wait(machine.api, "main#1 dispatch#2 libc.so.6!pthread_mutex_lock", "lock", waiting)
    machine.wait(machine.api, "main#1 flush#8 libc.so.6!pthread_mutex_unlock", "lock", waiting, "blocking")
    machine.wait(machine.api, "main#1 libc.so.6!epoll_wait", "idle", during(0, BEGIN - 900, 1, 9))
    finding = only(findings(machine.write(database)), "wait", "flush")
    assert (finding["unit"], finding["line"]) == ("threads", 8) and finding["after"] == pytest.approx(4, rel=0.05)
    assert "flush" in evidence(finding)


def test_throttling_explains_its_partys_other_waits(database):
    machine = shop()
    machine.wait(machine.api, "main#1", "throttled", during(BEGIN, END, 1, 0))
    machine.wait(machine.api, "main#1 dispatch#2", "lock", during(BEGIN, END, 4, 0.05))
    text = only(findings(machine.write(database)), "wait")["text"]
    assert "on its CPU quota" in text and "it also waited for locks" in text


@pytest.mark.parametrize("since", [BEGIN, 600])
def test_a_leak(database, since):
    machine = shop()
    levels = {"main#1 load#4": lambda _: 200, "main#1 dispatch#2 remember#6": lambda time: max(time - since, 0) / 5}
    machine.hold(machine.api, levels)
    finding = only(findings(machine.write(database)), "memory", "remember", since, within=300)
    assert finding["after"] == pytest.approx((200 + (END - since) / 5) * MIB, rel=0.03)
    assert "remember" in evidence(finding)


def test_a_heap_that_fills_and_empties_is_no_leak(database):
    machine = shop()
    machine.hold(machine.api, {"main#1": lambda time: 200 + time % 600})
    assert findings(machine.write(database)) == []


def test_a_crash_loop(database):
    machine = shop()
    stack = "__pthread_kill_implementation raise abort check_header main"
    machine.event("crash", BEGIN, "api", text="SIGABRT", last=BEGIN + 300, count=30, stack=stack)
    machine.run(machine.api, "main#1 load#4", during(BEGIN, BEGIN + 300, 2, 0))
    finding = only(findings(machine.write(database)), "crash", "check_header")
    assert finding["after"] == 30 and "api.service crashed 30 times (SIGABRT)" in finding["text"]
    assert "SIGABRT" in evidence(finding)


@pytest.mark.parametrize("is_rolled_back", [False, True])
def test_warming_up_is_no_news_but_a_bad_deploy_is(database, is_rolled_back):
    machine = shop({"parse": during(BEGIN, BEGIN + 90, 9)})
    for at in [BEGIN, BEGIN + 90][: 1 + is_rolled_back]:
        machine.event("deploy", at, "api")
    assert len(findings(machine.write(database))) == is_rolled_back


def test_a_gap_in_sampling_is_no_fall(database):
    machine = shop(cores=during(BEGIN - 4, BEGIN + 896, 0, 0.7))
    machine.script.pause(BEGIN - 4, BEGIN + 896)
    assert findings(machine.write(database)) == []


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """Ten ordinary days. On the last, a job runs for the first time."""
    machine = Machine(10 * DAY, step=600)
    add_ordinary_days(machine, ["api"])
    job = machine.process("cron", job="reindex.sh")
    machine.run(job, "main#1 sort#2", during(9 * DAY + 12 * HOUR, 9 * DAY + 13 * HOUR, 1, 0))
    return machine.write(tmp_path_factory.mktemp("nights") / "fprof.db")


@pytest.mark.parametrize("since, until", [(9 * DAY + 11.8 * HOUR, 9 * DAY + 12.8 * HOUR), (9 * DAY, 10 * DAY)])
def test_a_nightly_job_is_not_news_on_its_tenth_night(nights, since, until):
    assert [finding["labels"]["job"] for finding in findings(nights, since, until=until)] == ["reindex.sh"]
    first_night = findings(nights, since - 9 * DAY, "--label", "job=backup.sh", until=until - 9 * DAY)
    assert [finding["type"] for finding in first_night] == ["new"]


def test_the_start_comes_from_the_finest_tier(database):
    machine = Machine(2 * DAY)
    machine.run(machine.process("api"), "main#1", during(DAY + 4321, DAY + 9000, 2, 0.5))
    only(findings(machine.write(database), DAY), "load", since=DAY + 4321, within=5)


def test_the_host_that_differs_from_its_peers(tmp_path):
    inputs = []
    for n in range(4):
        machine = shop({"render": lambda _: 6 if n == 2 else 1}, host=f"web{n}", seed=n, step=60)
        inputs += ["-i", machine.write(tmp_path / f"{n}.db")]
    (finding,) = harness.view_of("why", *inputs)["findings"]
    assert (finding["type"], finding["function"], finding["labels"]["host"]) == ("code", "render", "web2")
    assert "api.service on web2 takes 2.2x the CPU of its peers" in finding["text"].replace("2.3x", "2.2x")
    assert "render" in evidence(finding)
    assert harness.view_of("why", *inputs[2:6])["findings"] == []


def test_names_stay_text_in_every_format_and_in_the_command(tmp_path):
    machine, name = shop(), "a'b $(touch pwned)\x1b[2J\\"
    machine.run(machine.process("cron", job=name, program="=cmd"), "main#1", during(BEGIN, END, 1, 0))
    machine.run(machine.process("cron", job="other"), "main#1", steady)
    database = machine.write(tmp_path / "it's.db")
    (finding,) = findings(database)
    assert "=cmd" in evidence(finding) and not os.path.exists("pwned")
    shown = {
        form: harness.fprofctl("why", "-i", database, "--format", form).stdout for form in ("table", "markdown", "csv")
    }
    assert all("\x1b" not in text and "started to run" in text for text in shown.values())
    (row,) = csv.DictReader(io.StringIO(shown["csv"]))
    assert json.loads(row["labels"]) == finding["labels"]


def test_the_limit_and_the_selection(database):
    machine = shop()
    for n in range(1, 4):
        machine.run(machine.process(f"job{n}"), "main#1", during(BEGIN, END, n, 0))
    answer = harness.view("why", machine.write(database), "--limit", 2)
    assert [finding["labels"]["job"] for finding in answer["findings"]] == ["job3", "job2"] and answer["omitted"] == 1
    assert [finding["labels"]["job"] for finding in findings(database, None, "-u", "job1")] == ["job1"]


@pytest.mark.parametrize(
    "options, message",
    [
        (["--kind", "offcpu"], "has no option --kind"),
        (["--label", "cause=lock"], "whole processes"),
        (["--unit", "nobody"], "matches the selection"),
        (["--since", "5m"], "nothing was sampled in that window"),
        (["-i", __file__], "why needs a history"),
    ],
)
def test_what_cannot_be_answered(database, options, message):
    Machine(100).write(database)
    done = harness.fprofctl("why", "-i", database, *options, check=False)
    assert done.returncode and message in done.stderr


@pytest.mark.parametrize("seed", range(5))
def test_the_detector_finds_each_cut_and_no_other(seed):
    chance = random.Random(seed)
    cuts = [100 * n + chance.randrange(80) for n in range(1, chance.randrange(2, 8))]
    levels = [200 * (1 + sum(step >= cut for cut in cuts) % 2) for step in range(800)]
    amounts = "".join(f"{poisson(chance, level * chance.lognormvariate(0, 0.05))}\n" for level in levels)
    found = harness.run(harness.BIN / "../tests/unit/change_points", input=amounts).stdout
    assert list(map(int, found.split())) == cuts


@pytest.mark.long
def test_a_real_job_is_found(cgroup, database):
    with harness.Daemon(cgroup, database, defaults=True):
        time.sleep(70)
        since = time.time()
        cgroup.run(harness.workload("../../packaging/demo.c"), 20)
        (finding,) = harness.view("why", database)["findings"]
    assert (finding["type"], finding["labels"]["program"]) == ("new", "demo")
    assert finding["since"] == pytest.approx(since, abs=5)


def test_crashes_hide_nothing_between_them_and_oom_kills_are_told_apart(database):
    machine = shop({"sign": during(BEGIN + 900, END, 12)})
    for at in BEGIN, BEGIN + 2000:
        machine.event("crash", at, "api", text="SIGSEGV")
    machine.event("oom", BEGIN + 10, "api", text="2 GiB", count=20, last=BEGIN + 100)
    code, *deaths = findings(machine.write(database))
    assert code["function"] == "sign" and len(deaths) == 2
    assert "ran out of memory 20 times" in deaths[0]["text"] and "it happened 2 times" in deaths[1]["text"]


@pytest.mark.parametrize("cause", ["disk", "preempted"])
def test_a_brief_cause_does_not_explain_a_long_wait(database, cause):
    machine = shop(cores=during(BEGIN, BEGIN + 30, 2, 0.7))
    machine.run(machine.process("cron"), "main#1", during(BEGIN, BEGIN + 40, 0.3, 0))
    machine.wait(machine.api, "main#1", cause, during(BEGIN, END, 4, 0.01))
    assert findings(machine.write(database))[0]["type"] == "wait"


@pytest.mark.parametrize("phase", range(0, 10, 2))
@pytest.mark.parametrize("cores", [0, 1.2])
def test_a_step_is_no_ramp_wherever_it_falls(database, phase, cores):
    shop(cores=during(4800 + phase, END, cores, 0.7)).write(database)
    assert " over " not in only(findings(database), "load", since=4800 + phase)["text"]


def test_a_change_across_a_reboot_starts_after_it(database):
    machine = shop(cores=lambda time: 0.7 if time < 4800 else 0 if time < 5400 else 2)
    machine.script.pause(4800, 5400)
    machine.script.event("boot", at=5400)
    assert "after a boot" in only(findings(machine.write(database)), "load", since=5400)["text"]


def test_a_workload_is_not_its_namesake_in_another_namespace(database):
    machine = Machine(END)
    for namespace, costs in ("prod", {"sign": during(BEGIN, END, 12)}), ("staging", {}):
        machine.serve(machine.process("api", namespace=namespace, workload="api"), steady, costs)
    machine.event("deploy", BEGIN - 50, "api", namespace="staging", workload="api")
    finding = only(findings(machine.write(database)), "code", "sign")
    assert not finding["events"] and "--label namespace=prod --label workload=api " in finding["command"]


def test_a_selected_job_is_not_taken_for_its_whole_unit(database):
    machine = shop(cores=during(BEGIN, END, 2, 0.7))
    machine.run(machine.process("api", job="other"), "main#1", steady)
    finding = only(findings(machine.write(database), None, "--label", "job=api"), "load")
    assert finding["text"].startswith("api in api.service") and "--label job=api " in finding["command"]


def test_a_job_that_gets_a_new_scope_for_each_run_is_routine(database):
    machine = shop()
    for start in range(100, END, 600):
        thread = machine.process("build.sh", unit=f"run-u{start}.scope")
        machine.run(thread, "main#1", during(start, start + 60, 1, 0))
    assert findings(machine.write(database)) == []


def test_the_daily_report_sees_through_the_daily_cycle(database):
    machine, deploy, night = Machine(10 * DAY, step=600), 8 * DAY + 3 * HOUR, 9 * DAY + 11 * HOUR
    machine.serve(machine.process("api"), lambda time: 0.3 * daily_cycle(time), {"sign": during(deploy, 10 * DAY, 12)})
    machine.serve(
        machine.process("pay"), lambda time: 0.3 * daily_cycle(time) * during(night, night + 2 * HOUR, 0)(time)
    )
    machine.write(database)
    step = only(findings(database, 8 * DAY, until=9 * DAY), "code", "sign", deploy, within=600)
    assert step["after"] / step["before"] == pytest.approx(2.3, rel=0.1)
    assert "pay.service fell to 0% " in only(findings(database, 9 * DAY), "load", since=night, within=600)["text"]


def test_too_little_history_is_not_called_calm(database):
    machine = Machine(30)
    machine.run(machine.process("api"), "main#1", steady)
    assert "too little to tell" in harness.fprofctl("why", "-i", machine.write(database)).stdout
