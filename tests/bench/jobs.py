"""A job that runs every 15 minutes. fprofd drops the tables of its files in between, and must load them again."""

import shlex

import cost
import loads
import report

INTERVAL, JOB_SECONDS, MARGIN = 900, 20, 5


def measure(folder, options):
    job = f"timeout {JOB_SECONDS} sh -ec {shlex.quote(loads.MIXED)}"
    script = f"while :; do {job} & sleep {INTERVAL}; done"
    run = cost.side_by_side(script, folder, options, JOB_SECONDS + 3 * MARGIN, warm_up=INTERVAL - MARGIN)
    assert run.measured_seconds > JOB_SECONDS, "the second run of the job is not all in the window"
    report.heading(f"The second run of {JOB_SECONDS} s of the mixed load, us a sample at {cost.HZ} Hz", "OTel")
    cost.report_cpu("15 minutes after the first", run, 0.167)
    cost.report_memory(run)
