"""A Kubernetes cluster whose one node is a guest.

The control plane runs outside the guest, where it is not emulated, in a network namespace that has only loopback. The
guest's emulator runs there too, so the guest can reach nothing else.
"""

import contextlib
import ctypes
import json
import os
import socket
import time
from pathlib import Path

from harness import run, wait_until

PROGRAMS = Path(os.environ.get("FPROF_KUBERNETES", "/nonexistent"))
CLONE_NEWNET = 0x40000000
# QEMU's user network has fixed addresses for the guest and for its host's loopback.
GUEST, HOST = "10.0.2.15", "10.0.2.2"
KUBELET_PORT, STOP_PORT = 10250, 10999
NETWORK = "user,model=virtio-net-pci," + ",".join(f"hostfwd=::{port}-:{port}" for port in (KUBELET_PORT, STOP_PORT))
PAUSE_IMAGE = "localhost/pause:1"

CONTAINERD = f"""
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE_IMAGE}"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {{ SystemdCgroup = true }}
"""

KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "cgroupDriver": "systemd",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "evictionHard": {"memory.available": "1Mi"},
    "imageGCHighThresholdPercent": 100,
    "makeIPTablesUtilChains": False,
    "resolvConf": "",
    "runtimeRequestTimeout": "10m",
}

# As on GKE, a namespace may have pods of the highest priorities only if it has a quota for them.
CRITICAL = {
    "scopeName": "PriorityClass",
    "operator": "In",
    "values": ["system-node-critical", "system-cluster-critical"],
}
API_SERVER_CONFIG = {"apiVersion": "apiserver.config.k8s.io/v1"}
QUOTAS = {"kind": "ResourceQuotaConfiguration", "limitedResources": [{"resource": "pods", "matchScopes": [CRITICAL]}]}
ADMISSION = API_SERVER_CONFIG | {
    "kind": "AdmissionConfiguration",
    "plugins": [{"name": "ResourceQuota", "configuration": API_SERVER_CONFIG | QUOTAS}],
}

# The API server calls the node by its name, which QEMU's forwarded port answers to.
NODE = f"""
hostname node
echo 127.0.0.1 localhost node >/etc/hosts
: >/etc/resolv.conf
modprobe virtio_net
./busybox ip link set eth0 up
./busybox ip address add {GUEST}/24 dev eth0
./busybox ip route add default via {HOST}
containerd --config containerd.toml 2>containerd.log &
until ctr version >/dev/null 2>&1; do sleep 1; done
for image in images/*; do ctr -n k8s.io images import $image; done
./kubelet --config kubelet.json --kubeconfig kubeconfig --hostname-override localhost 2>kubelet.log &
./busybox nc -l -p {STOP_PORT}
kill $!
# A container's first process ignores SIGTERM, for which the shutdown would wait.
pkill -KILL -x 'sleep|split|python3' || :
"""


@contextlib.contextmanager
def only_loopback():
    """Moves this thread, and so all that it starts, to a new network namespace."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as before:
        assert libc.unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        try:
            run("ip", "link", "set", "lo", "up")
            yield
        finally:
            assert libc.setns(before.fileno(), CLONE_NEWNET) == 0


def kubeconfig(address):
    cluster = {"server": f"https://{address}:6443", "insecure-skip-tls-verify": True}
    config = {
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": "test"}}],
    }
    config["contexts"] = [{"name": "test", "context": {"cluster": "test", "user": "test"}}]
    return json.dumps(config | {"apiVersion": "v1", "kind": "Config", "current-context": "test"})


def node_files():
    """What NODE needs, beside containerd and the images."""
    files = {"busybox": Path("/bin/busybox"), "kubelet": PROGRAMS / "kubelet", "containerd.toml": CONTAINERD}
    files |= {"kubelet.json": json.dumps(KUBELET), "kubeconfig": kubeconfig(HOST)}
    return {f"/root/{name}": content for name, content in files.items()}


def stop_node(node):
    """NODE is the future of the guest's run. QEMU takes a connection even before the guest listens."""
    while not node.done():
        with contextlib.suppress(ConnectionError):
            socket.create_connection(("127.0.0.1", STOP_PORT)).close()
        time.sleep(1)


class ControlPlane:
    """Its programs run in CGROUP, and end with it."""

    def __init__(self, cgroup, folder):
        self._cgroup, self._folder = cgroup, folder
        (folder / "kubeconfig").write_text(kubeconfig("127.0.0.1"))
        (folder / "tokens").write_text("test,test,0,system:masters\n")
        (folder / "admission").write_text(json.dumps(ADMISSION))
        run("openssl", "genrsa", "-out", folder / "key", 2048)
        self._start("etcd")
        self._start(
            "kube-apiserver",
            *("--etcd-servers=http://127.0.0.1:2379", "--cert-dir=certificates", "--token-auth-file=tokens"),
            *("--service-account-key-file=key", "--service-account-signing-key-file=key"),
            *("--service-account-issuer=test", "--service-cluster-ip-range=10.96.0.0/24"),
            *(f"--advertise-address={HOST}", "--endpoint-reconciler-type=none"),
            "--admission-control-config-file=admission",
            # With no network plugin the node never says that it is ready, but it runs pods on the host's network.
            *("--disable-admission-plugins=TaintNodesByCondition", "--kubelet-preferred-address-types=Hostname"),
        )
        wait_until(lambda: not self.kubectl("get", "--raw=/readyz", check=False).returncode, "the API server", 180)
        shared = "--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0"
        controllers = "deployment,replicaset,daemonset,statefulset,job,cronjob,serviceaccount"
        self._start("kube-controller-manager", *shared, f"--controllers={controllers}")
        self._start("kube-scheduler", *shared)

    def _start(self, program, *options):
        with (self._folder / f"{program}.log").open("w") as log:
            self._cgroup.start(PROGRAMS / program, *options, cwd=self._folder, stdout=log, stderr=log)

    def kubectl(self, *arguments, **options):
        places = f"--kubeconfig={self._folder}/kubeconfig", f"--cache-dir={self._folder}/cache"
        return run(PROGRAMS / "kubectl", *places, *arguments, timeout=600, **options)
