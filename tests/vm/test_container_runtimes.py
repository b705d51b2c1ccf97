"""The installed service names the containers of Debian's Docker and Podman, with each kind of cgroup and driver."""

import json

import pytest

import archive
import containers
import image
from guest import Guest
from harness import workload

pytestmark = pytest.mark.long

IMAGE = "localhost/split:1"
SECRET = "hunter2-planted"

# Under emulation the service takes seconds for each large program that starts, so the containers outlast that.
SCRIPT = f"""
echo 127.0.0.1 localhost >/etc/hosts
install -m 644 image.tar /opt
# dockerd would give a containerd of its own only 15 seconds to start.
containerd 2>containerd.log &
until grep -qs 'successfully booted' containerd.log; do kill -0 $! || {{ cat containerd.log; false; }}; sleep 1; done
dockerd --containerd /run/containerd/containerd.sock --bridge none --iptables=false --data-root /srv/docker \\
    --exec-opt native.cgroupdriver=$driver 2>dockerd.log &
until grep -qs 'API listen' dockerd.log; do kill -0 $! || {{ cat dockerd.log; false; }}; sleep 1; done
tar -xzf fprof.tar.gz
fprof-*/install

start() {{
    name=$1
    shift
    "$@" load -i /opt/image.tar
    "$@" run -d --name $name --network none $more -e TOKEN={SECRET} --label token={SECRET} {IMAGE} /split 1e6 {SECRET}
    until fprofctl ps --label container_name=$name --comm split; do sleep 2; done
    "$@" kill $name
}}

start in-docker docker
start in-podman podman --cgroup-manager $driver
more=--rm
start in-passing podman --cgroup-manager $driver
more=
if [ $driver = systemd ]; then
    useradd -m tenant
    loginctl enable-linger tenant
    until [ -S /run/user/1000/bus ]; do sleep 1; done
    cd /
    as_tenant="setpriv --reuid tenant --regid tenant --init-groups"
    start rootless $as_tenant env HOME=/home/tenant XDG_RUNTIME_DIR=/run/user/1000 podman
    cd /root
fi
fprofctl ps --comm split --split container_name,image,user --format json >rows
fprofctl sql 'SELECT * FROM samples' >samples
journalctl -u fprofd >journal
grep -l {SECRET} samples journal /var/lib/fprof/*.db* >leaks || :
"""


@pytest.mark.parametrize("driver, version", [("systemd", 2), ("cgroupfs", 1)])
def test_names(root, tmp_path, driver, version):
    with Guest(image.KERNELS[version - 1], has_runtimes=False) as guest:
        guest.install("docker.io", "podman", "crun", "uidmap", "dbus-user-session", "apparmor")
        files = {"/root/fprof.tar.gz": archive.built()[0]}
        programs = {"split": workload("split.c", "-static")}
        files["/root/image.tar"] = containers.write_image(tmp_path / "image.tar", IMAGE, programs)
        only_v1 = "systemd.unified_cgroup_hierarchy=0 systemd.legacy_systemd_cgroup_controller=1"
        guest.run(f"driver={driver}\n{SCRIPT}", files, only_v1 if version == 1 else "", timeout=1800)
        found = {
            (row["container_name"], row["image"], row["user"]) for row in json.loads(guest.read("/root/rows"))["rows"]
        }
        expected = {(name, IMAGE, "root") for name in ("in-docker", "in-podman", "in-passing")}
        assert found == expected | ({("rootless", IMAGE, "tenant")} if driver == "systemd" else set())
        assert "ready" in guest.read("/root/journal") and guest.read("/root/leaks") == ""
