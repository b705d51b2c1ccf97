"""The project's DaemonSet under a real kubelet and containerd, beside pods that Kubernetes' own controllers make."""

import concurrent.futures
import json
import sysconfig
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

import archive
import cluster
import containers
import image
from guest import Guest
from harness import ROOT, Cgroup, run, workload
from stand_in import StandIn

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(
        not (cluster.PROGRAMS / "kubelet").exists(),
        reason="$FPROF_KUBERNETES is not a folder with etcd, kubectl, kubelet and the control plane's programs",
    ),
]

MANIFESTS = ROOT / "packaging/kubernetes"
SECRET = "hunter2-planted"
PATIENCE = 1500
CART = """
def add_up_prices():
    return sum(range(1000))

def check_out():
    while True:
        add_up_prices()

check_out()
"""
# By namespace and name: the kind, the image and the command.
WORKLOADS = {
    ("shop", "cart"): ("Deployment", "localhost/cart:2.1", ["/usr/bin/python3", "-S", "/cart.py"]),
    ("shop", "nightly-report"): ("CronJob", "localhost/split:1", ["/split", "1e6"]),
    ("data", "db"): ("StatefulSet", "localhost/split:1", ["/split", "1e6"]),
}


def write_images(folder):
    folder.mkdir()
    library = Path(sysconfig.get_path("stdlib"))
    python = containers.with_libraries("/usr/bin/python3") | {"cart.py": CART.encode()}
    python |= {str(library / name): library / name for name in ("os.py", "encodings")}
    assert ".symtab" not in run("readelf", "-S", "/usr/bin/python3").stdout
    containers.write_image(folder / "cart", "localhost/cart:2.1", python)
    containers.write_image(folder / "split", "localhost/split:1", {"split": workload("split.c", "-static", "-s")})
    containers.write_image(folder / "pause", cluster.PAUSE_IMAGE, {"sleep": Path("/bin/busybox")}, ["/sleep", "1d"])
    (folder / "fprof").symlink_to(archive.built()[1])
    return folder


def manifest(namespace, name, kind, image_name, command):
    container = {"name": "app", "image": image_name, "command": command, "args": [SECRET]}
    container |= {"env": [{"name": "TOKEN", "value": SECRET}], "resources": {"limits": {"cpu": "100m"}}}
    container["securityContext"] = {"runAsUser": 1000}
    metadata = {"labels": {"app": name, "token": SECRET}, "annotations": {"token": SECRET}}
    pod = {"containers": [container], "hostNetwork": True, "automountServiceAccountToken": False}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": {"metadata": metadata, "spec": pod}}
    if kind == "CronJob":
        pod["restartPolicy"] = "Never"
        job = {"spec": {"template": spec["template"]}}
        spec = {"schedule": "* * * * *", "concurrencyPolicy": "Forbid", "jobTemplate": job}
    version = "batch/v1" if kind == "CronJob" else "apps/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec}


def deploy(plane, store):
    """The first three commands are the manual's."""
    plane.kubectl("apply", "-f", MANIFESTS / "fprof.yaml")
    settings = f"--from-literal=push.conf=url = http://{cluster.HOST}:{store.server_port}"
    plane.kubectl("-n", "fprof", "create", "secret", "generic", "fprof-push", settings)
    plane.kubectl("-n", "fprof", "patch", "daemonset", "fprof", "--patch-file", MANIFESTS / "push.yaml")
    for namespace in {namespace for namespace, _ in WORKLOADS}:
        plane.kubectl("create", "namespace", namespace)
    for key, details in WORKLOADS.items():
        plane.kubectl("apply", "-f", "-", input=json.dumps(manifest(*key, *details)))


def observe(plane, store, node):
    def fprofctl(*arguments, **options):
        return plane.kubectl("-n", "fprof", "exec", "daemonset/fprof", "--", "fprofctl", *arguments, **options)

    def logs():
        return plane.kubectl("-n", "fprof", "logs", "daemonset/fprof", "--all-containers", check=False).stdout

    def wait_for(condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert not node.done(), node.result()
            assert time.monotonic() < deadline, plane.kubectl("describe", "pods", "-A").stdout + logs()
            time.sleep(3)

    def pushed():
        return {(series.labels.get("namespace"), series.labels.get("workload")) for series in store.taken}

    wait_for(lambda: pushed() >= set(WORKLOADS))
    pods = json.loads(plane.kubectl("get", "pods", "-A", "-o", "json").stdout)["items"]
    (cart,) = (pod["metadata"]["name"] for pod in pods if pod["metadata"]["labels"].get("app") == "cart")
    wait_for(lambda: "add_up_prices" in fprofctl("tree", "--pod", cart, check=False).stdout)
    split = "namespace,workload,pod,container_name,image,program"
    return SimpleNamespace(
        pods=pods,
        workloads=json.loads(fprofctl("ps", "--split", "namespace,workload", "--format", "json").stdout)["rows"],
        programs=json.loads(fprofctl("ps", "--split", split, "--limit", 1000, "--format", "json").stdout)["rows"],
        tree=fprofctl("tree", "--pod", cart).stdout,
        samples=fprofctl("sql", "SELECT * FROM samples", errors="replace").stdout,
        log=logs(),
        pushed=store.taken,
    )


@pytest.fixture(scope="module")
def seen(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    with Guest(image.KERNELS[1], memory=2048, network=cluster.NETWORK) as guest:
        files = cluster.node_files() | {"/root/images": write_images(folder / "images")}
        guest.install("containerd", "runc", "apparmor")
        with cluster.only_loopback(), Cgroup() as cgroup, StandIn() as store:
            with concurrent.futures.ThreadPoolExecutor() as pool:
                node = pool.submit(guest.run, cluster.NODE, files, "net.ifnames=0", timeout=2 * PATIENCE)
                try:
                    plane = cluster.ControlPlane(cgroup, folder)
                    deploy(plane, store)
                    seen = observe(plane, store, node)
                finally:
                    cluster.stop_node(node)
        for name in "fprof.db", "fprof.db-wal":
            guest.copy_out(f"/var/lib/fprof/{name}", folder / name)
        seen.history = [path.read_bytes() for path in folder.glob("fprof.db*") if path.is_file()]
    return seen


def test_ps_splits_by_namespace_and_workload(seen):
    found = {(row["namespace"], row["workload"]) for row in seen.workloads}
    assert found == {*WORKLOADS, ("fprof", "fprof"), ("(none)", "(none)")}


def test_each_program_has_its_pods_names(seen):
    keys = "namespace", "workload", "pod", "container_name", "image"
    found = {tuple(row[key] for key in keys) for row in seen.programs if row["program"] in ("python3", "split")}
    pods = {pod["metadata"]["labels"].get("app"): pod["metadata"]["name"] for pod in seen.pods}
    assert found == {(space, name, pods[name], "app", details[1]) for (space, name), details in WORKLOADS.items()}


def test_tree_of_a_pod_has_its_language_frames(seen):
    assert seen.tree.index("check_out") < seen.tree.index("add_up_prices")
    assert "split" not in seen.tree


def test_the_pushed_series_have_the_conventional_labels(seen):
    labels = next(series.labels for series in seen.pushed if series.labels.get("program") == "python3")
    assert labels["pod"].startswith("cart-") and labels["host"] == "node"
    assert (labels["service_name"], labels["container"]) == ("cart", "app")


def test_history_is_on_the_host_and_has_no_secret(seen):
    assert any(b"localhost/cart:2.1" in content for content in seen.history)
    assert not any(SECRET.encode() in content for content in seen.history)
    assert "ready" in seen.log and SECRET not in seen.log + seen.samples + repr(seen.pushed)
