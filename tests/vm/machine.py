"""What guest scripts that run fprofd by hand have in common. They leave databases, which are read on the host."""

import base64

import harness

PROGRAMS = {f"/usr/local/bin/{path.name}": path for path in harness.BIN.glob("*")}

FUNCTIONS = """
trap 'cat *.log' EXIT

# start_daemon NAME [OPTION]... samples into NAME.db.
start_daemon() {
    name=$1
    shift
    : >$name.log
    fprofd --db $name.db "$@" 2>$name.log &
    daemon=$!
    until grep -q ready $name.log; do kill -0 $daemon; sleep 0.1; done
}

stop_daemon() {
    kill $daemon
    wait $daemon
    base64 $name.db >$name.base64
}

read_clock() {
    read -r _ command _ _ _ _ _ _ _ _ _ _ _ user system _ </proc/$1/stat
    used=$((user + system))
}

# burn LABEL COMMAND... stops a workload after $ticks hundredths of a second of its own, and notes when it ran.
ticks=40
burn() {
    label=$1 began=$(date +%s.%N)
    shift
    "$@" &
    while read_clock $!; [ "$command" = "(sh)" ] || [ "$command" = "(unshare)" ] || [ "$command" = "(taskset)" ]; do
        sleep 0.1
    done
    enough=$((used + ticks))
    while read_clock $!; [ $used -lt $enough ]; do sleep 0.2; done
    kill -STOP $!
    echo "$label $! $began $(date +%s.%N)" >>burns
}

finish() {
    stop_daemon
    for job in $(pgrep --runstates T); do kill -KILL $job; done
}
"""


def fetch_database(guest, name, path):
    path.write_bytes(base64.b64decode(guest.read(f"/root/{name}.base64")))
    return path


def burns(guest):
    """By label: the PID, and the times before and after it ran."""
    lines = (line.split() for line in guest.read("/root/burns").splitlines())
    return {label: (int(pid), float(began), float(ended)) for label, pid, began, ended in lines}
