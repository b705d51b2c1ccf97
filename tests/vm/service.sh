#!/bin/sh
set -eu
usage="usage: service.sh first | second | push | kinds
test_service.py's job in the guest: first and second for each of two boots; or push or kinds, on their own."
case $* in
first | second | push | kinds) ;;
-h | --help) echo "$usage" && exit ;;
*) echo "$usage" >&2 && exit 2 ;;
esac
trap 'journalctl -b -u fprofd -u fprof-push --no-pager' EXIT

as_user() {
    user=$1
    shift
    setpriv --reuid "$user" --regid "$user" --init-groups "$@"
}

refused() {
    ! "$@"
}

show() {
    systemctl show fprofd --value -p "$1"
}

# Under emulation the first naming can take longer than a query waits for it.
settle() {
    while fprofctl status | grep -q 'not answering'; do :; done
}

check_queries() {
    ../demo 3 &
    wait $!
    echo $! >demo.pid
    settle
    fprofctl tree --pid $! --format json >tree.json
    fprofctl tree --pid $! >tree.txt
    fprofctl flat --since 10m >flat.txt
    fprofctl export --pid $! --format folded >stacks
    as_user member fprofctl flat --pid $! --format json >member.json
    refused as_user stranger fprofctl flat >stranger.out 2>stranger.err
    refused as_user stranger cat /var/lib/fprof/fprof.db
    stat -c '%a %U:%G %n' /var/lib/fprof /var/lib/fprof/fprof.db /var/lib/fprof/fprof.db.sock >modes
}

# Programs that only their owner can reach, on the CPU that came online late.
check_places() {
    echo 1 >/sys/devices/system/cpu/cpu1/online
    mount -t tmpfs tmpfs /mnt
    for place in home/stranger tmp mnt; do
        name=in_${place%/*}
        install -o stranger -m 700 ../alpha "/$place/$name"
        as_user stranger taskset -c 1 timeout 1 "/$place/$name" || [ $? = 124 ]
    done
    install ../alpha ../jit /opt
    while :; do
        for pid in $(pgrep --uid fprof); do
            cat "/proc/$pid/status" || :
        done
        sleep 2
    done >processes &
    # A helper ends soon after its work, so the JIT runs again until its helper has been seen.
    for _ in $(seq 20); do
        systemd-run --wait -p User=stranger -p PrivateTmp=yes sh -c \
            'umask 077; cp /opt/alpha /tmp/in_unit; timeout 1 /tmp/in_unit; /opt/jit made_up made_up made_up & wait; sleep 1'
        settle
        ! grep -q fprof-jit processes || break
    done
    for name in in_home in_tmp in_mnt in_unit jit; do
        fprofctl flat --comm $name --format json >$name.json
    done
    kill $!
    cat "/proc/$(show MainPID)/net/dev" >interfaces
    timeout 30 sh -c 'until umount /mnt; do sleep 1; done'
}

check_reload() {
    show MainPID >pids
    printf 'frequency = 50\nspeed = 3\n' >/etc/fprof/fprofd.conf
    refused systemctl reload fprofd
    fprofctl status --format json >after_bad.json
    echo "frequency = $1" >/etc/fprof/fprofd.conf
    systemctl reload fprofd
    timeout 60 sh -c "until journalctl -b -u fprofd | grep -q 'at $1 Hz'; do sleep 0.5; done"
    show MainPID >>pids
    journalctl -b -u fprofd -o cat >journal
}

check_stop() {
    systemctl show fprofd -p WatchdogTimestampMonotonic -p ActiveEnterTimestampMonotonic -p NRestarts >watchdog
    ../demo 1 &
    wait $!
    systemctl stop fprofd
    systemctl show fprofd -p Result -p ExecMainStatus >result
    as_user member fprofctl flat --pid $! --format json >last.json
    sysctl -n kernel.perf_event_paranoid >paranoid
}

query_first_boot() {
    as_user member fprofctl flat --pid "$(cat ../first/demo.pid)" --comm demo --until "@$(cat ../first/end)" \
        --format json
}

first() {
    dpkg -i ../fprof.deb
    useradd --groups fprof member
    useradd --create-home stranger
    chmod 700 /home/stranger
    systemd-analyze security fprofd >exposure
    systemctl show fprof-push -p UnitFileState -p ActiveState >push.default
    check_queries
    check_places
    check_reload 101
    check_stop
    date +%s >end
    query_first_boot >before.json
}

# Before the user fprof existed, the service ran as root in the group.
check_database_of_root() {
    userdel fprof
    groupadd -f --system fprof
    dpkg --unpack ../fprof.deb
    systemd-run --unit former -p Type=notify -p Group=fprof -p StateDirectory=fprof -p StateDirectoryMode=0750 fprofd
    ../demo 1 &
    wait $!
    settle
    systemctl kill --signal KILL former
    stat -c %U:%G /var/lib/fprof/fprof.db-wal >former.owner
    dpkg --configure fprof
    systemctl is-active fprofd
    as_user member fprofctl flat --pid $! --format json >former.json
}

second() {
    systemctl is-active fprofd
    query_first_boot >rebooted.json
    check_queries
    check_places
    check_reload 103
    check_stop

    systemctl start fprofd
    show MainPID >upgrade.pids
    dpkg -i ../next.deb
    show MainPID >>upgrade.pids
    query_first_boot >upgraded.json
    fprofctl status --format json >upgraded.status

    cp /usr/bin/fprofctl /usr/local/bin
    dpkg --remove fprof
    hash -r
    refused pgrep --uid fprof
    query_first_boot >removed.json
    rm /usr/local/bin/fprofctl
    hash -r
    dpkg --purge fprof
    find /etc /lib/systemd /usr/bin /usr/libexec /var/lib -name '*fprof*' >purged
    check_database_of_root
}

push() {
    dpkg -i ../fprof.deb
    ../demo 1
    systemd-run --unit store systemd-socket-activate --inetd --accept --listen 127.0.0.1:4040 \
        sh -c "printf 'HTTP/1.1 200 OK\r\nContent-Type: application/proto\r\nContent-Length: 0\r\nConnection: close\r\n\r\n'; cat >>/run/pushed"
    echo 'Bearer s3cret' | install -m 640 -g fprof-push /dev/stdin /etc/fprof/push.credentials
    printf 'url = http://127.0.0.1:4040\ncredentials = /etc/fprof/push.credentials\nsince = 1h\ncomm = demo\n' \
        >>/etc/fprof/push.conf
    systemctl start fprof-push
    timeout 120 sh -c 'until grep -qs process_cpu /run/pushed; do sleep 0.5; done'
    cat "/proc/$(systemctl show fprof-push --value -p MainPID)/status" >status
    systemctl stop fprof-push store
    systemctl show fprof-push -p Result -p NRestarts >result
    grep -a Authorization /run/pushed >header
    stat -c '%a %U' /var/lib/fprof-push/cursor >cursor
    systemd-analyze security fprof-push >exposure
}

kinds() {
    dpkg -i ../fprof.deb
    systemctl start fprofd
    ../waits deadlock 3 &
    stuck=$!
    echo 'kind = cpu, offcpu, faults' >>/etc/fprof/fprofd.conf
    systemctl reload fprofd
    until [ "$(journalctl -u fprofd | grep -c 'ready:')" = 2 ]; do sleep 0.5; done
    ../waits touch
    ../waits known >took
    settle
    for kind in offcpu faults; do
        fprofctl flat --comm waits --kind $kind --format json >$kind.json
    done
    systemctl stop fprofd
    fprofctl threads --pid $stuck --format json >threads.json
    kill $stuck
    fprofctl record --kind alloc --exact --format json -- ../heap known >alloc.json || [ $? = 7 ]
}

mkdir "$1"
cd "$1"
"$1"
