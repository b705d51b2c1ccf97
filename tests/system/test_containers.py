"""A container's names, under a real containerd. tests/vm has the same under Docker, Podman and a kubelet."""

import gzip
import hashlib
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

import containers
import faults
from harness import Daemon, fprofctl, view, workload
from stand_in import StandIn
from test_labels import scratch_tree

KEYS = "container_name", "image", "pod", "namespace", "workload"
IMAGE = "example.com/shop/split:1.2"
SECRET = "hunter2-planted"
POD = {"io.kubernetes.pod.name": "cart-7d9f8b6c5d-x2x4z", "io.kubernetes.pod.namespace": "shop"}


def id_of(name):
    return hashlib.sha256(name.encode()).hexdigest()


def names(database, *selectors):
    """The sets of names that those samples have."""
    rows = view("ps", database, "--split", ",".join(KEYS), *selectors)["rows"]
    return {tuple(None if row.get(key) == "(none)" else row.get(key) for key in KEYS) for row in rows}


def options(option, pairs):
    return [f"--{option}={key}={value}" for key, value in pairs.items()]


@pytest.fixture(scope="module")
def profile(root, tmp_path_factory):
    """Each container lives for a second, and is removed as it ends."""
    folder = tmp_path_factory.mktemp("containerd")
    image = containers.write_image(folder / "image.tar", IMAGE, {"split": workload("split.c", "-static")})
    secrets = [f"--{option}=TOKEN={SECRET}" for option in ("env", "label", "annotation")]
    with scratch_tree() as cgroup, containers.Containerd(cgroup, folder / "log") as containerd:

        def run_container(namespace, name, *more):
            # The scratch cgroup may have no CPU controller.
            command = "run", "--rm", "--snapshotter=native", "--cpu-shares=0", *secrets, *more
            containerd.ctr(namespace, *command, IMAGE, name, "/split", 0.7, SECRET)

        def create(name, labels):
            command = "containers", "create", "--snapshotter=native", *options("label", labels), IMAGE, name, "/split"
            containerd.ctr("k8s.io", *command)

        for namespace in "tools", "k8s.io":
            containerd.ctr(namespace, "images", "import", "--snapshotter=native", image)
        create(id_of("sandbox"), POD | {"pod-template-hash": "7d9f8b6c5d", "token": SECRET})
        # These give the list of containers more than one page.
        for number in range(8):
            create(id_of(f"idle {number}"), {"io.kubernetes.pod.name": f"idle-{number}"})
        with Daemon(cgroup, folder / "fprof.db") as daemon:
            # While fprofd first reads containerd's and runc's large files, a container could come and go.
            run_container("tools", "first", "--cgroup=/shared.service")
            view("ps", daemon.database)
            run_container("tools", "by-hand")
            run_container("tools", id_of("nerdctl"), "--label=nerdctl/name=report")
            run_container("tools", "guest", "--cgroup=/shared.service")
            sandbox = f"--annotation=io.kubernetes.cri.sandbox-id={id_of('sandbox')}"
            labels = options("label", POD | {"io.kubernetes.container.name": "app"})
            run_container("k8s.io", id_of("app"), sandbox, *labels)
            (reader,) = faults.helpers_named(daemon, "fprof-containers"[:15])
            (folder / "status").write_text(Path(f"/proc/{reader}/status").read_text())
            view("ps", daemon.database)
            shutil.copy(f"{daemon.database}-wal", folder / "fprof.db-wal-while-running")
    return daemon.database


def test_ctr(profile):
    assert names(profile, "--container", "by-hand") == {("by-hand", IMAGE, None, None, None)}


def test_nerdctl(profile):
    assert names(profile, "--container", id_of("nerdctl")) == {("report", IMAGE, None, None, None)}


def test_a_pod(profile):
    assert names(profile, "--container", id_of("app")) == {("app", IMAGE, "cart-7d9f8b6c5d-x2x4z", "shop", "cart")}
    assert "main" in fprofctl("tree", "-i", profile, "--pod", "cart-*").stdout


def test_a_cgroup_that_is_not_the_containers_own_has_no_names(profile):
    assert names(profile, "--unit", "shared.service") == {(None,) * len(KEYS)}


def test_only_containers_have_names(profile):
    assert all(name for name, *_ in names(profile, "--comm", "split", "--label", "unit!=shared.service"))
    assert names(profile, "--comm", "containerd*") == {(None,) * len(KEYS)}


def test_the_reader_is_in_the_sandbox(profile):
    status = profile.with_name("status").read_text()
    assert "Seccomp:\t2" in status and "CapPrm:\t0000000000000000" in status


def test_settings_are_not_kept(profile):
    kept = [path.read_bytes() for path in profile.parent.glob("fprof.db*") if path.is_file()]
    for table in "samples", "event_log":
        kept += [fprofctl("sql", "-i", profile, f"SELECT * FROM {table}").stdout.encode()]
    kept += [fprofctl("labels", "-i", profile).stdout.encode()]
    assert any(IMAGE.encode() in content for content in kept)
    assert not any(SECRET.encode() in content for content in kept)


@pytest.mark.parametrize("form", ["pprof", "otlp"])
def test_an_export_has_the_names_and_no_settings(profile, tmp_path, form):
    fprofctl("export", "-i", profile, "--format", form, "--split", ",".join(KEYS), "-o", tmp_path / "export")
    content = (tmp_path / "export").read_bytes()
    content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    assert POD["io.kubernetes.pod.name"].encode() in content and SECRET.encode() not in content


@pytest.mark.parametrize("store, key", [("pyroscope", "pod"), ("parca", "pod"), ("otlp", "k8s.pod.name")])
def test_a_push_has_the_names_and_no_settings(profile, store, key):
    with StandIn() as server:
        fprofctl("push", server.url, "-i", profile, "--store", store)
    assert POD["io.kubernetes.pod.name"] in {series.labels.get(key) for series in server.taken}
    assert SECRET not in repr(server.taken)


# Debian has no CRI-O, so its files are written here. A pod's name, its controller's labels, and its workload.
MINUTES = int(time.time()) // 60
LONG = "a-deployment-with-a-name-that-is-rather-too-long-really"
PODS = {
    "web-5d8f9c7b64-abcde": ({"pod-template-hash": "5d8f9c7b64"}, "web"),
    f"{LONG[:52]}-5d8f9bcdfg": ({"pod-template-hash": "5d8f9c7b64"}, LONG[:52]),
    f"{LONG}-cubcdfg": ({"pod-template-hash": "5d8f9c7b64"}, None),
    "copy-of-web-debug": ({"pod-template-hash": "5d8f9c7b64"}, None),
    "db-main-12": ({"statefulset.kubernetes.io/pod-name": "db-main-12"}, "db-main"),
    "log-agent-q7x2k": ({"pod-template-generation": "3"}, "log-agent"),
    f"{LONG}-cuq7x2k": ({"pod-template-generation": "3"}, None),
    f"backup-{MINUTES}-q7x2k": ({"batch.kubernetes.io/job-name": f"backup-{MINUTES}"}, "backup"),
    "migrate-20240131-4-q7x2k": ({"job-name": "migrate-20240131"}, "migrate-20240131"),
    "looks-5d8f9c7b64-owned": ({"app": "looks"}, None),
}


def write_crio_bundle(storage, name, labels, sandbox):
    annotations = {"Labels": json.dumps(labels), "SandboxID": id_of(sandbox), "ImageName": IMAGE}
    config = {"process": {"env": [f"TOKEN={SECRET}"], "rlimits": [{"hard": 2**64 - 1}]}}
    config["annotations"] = {f"io.kubernetes.cri-o.{key}": value for key, value in annotations.items()}
    bundle = storage / id_of(name) / "userdata"
    bundle.mkdir(parents=True)
    (bundle / "config.json").write_text(json.dumps(config))
    return bundle


def write_podman_list(storage, name):
    entry = {"id": id_of(name), "names": [name], "metadata": json.dumps({"image-name": IMAGE})}
    (storage / "containers.json").write_text(json.dumps([entry]))
    return storage / id_of(name) / "userdata"


def run_under_conmon(conmon, cgroup, name, bundle):
    """A shell by that name starts the workload in the cgroup NAME. It stays until fprofd has looked."""
    folder = cgroup.path / name
    folder.mkdir()
    script = f"(echo 0 >{folder}/cgroup.procs; exec {workload('split.c', '-static')} 0.03); echo done; read end"
    process = cgroup.start(conmon, "-c", script, "-b", bundle, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()


@pytest.fixture(scope="module")
def crio_profile(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("crio")
    storage, conmon = folder / "overlay-containers", shutil.copy("/bin/sh", folder / "conmon")
    with scratch_tree() as cgroup, Daemon(cgroup, folder / "fprof.db", "-F", 999) as daemon:
        for pod, (labels, _) in PODS.items():
            own = POD | {"io.kubernetes.pod.name": pod}
            write_crio_bundle(storage, f"sandbox of {pod}", own | labels, f"sandbox of {pod}")
            bundle = write_crio_bundle(storage, pod, own | {"io.kubernetes.container.name": "app"}, f"sandbox of {pod}")
            run_under_conmon(conmon, cgroup, f"crio-{id_of(pod)}", bundle)
        for damage, spoil in DAMAGES.items():
            bundle = write_crio_bundle(storage, damage, POD, damage)
            spoil(bundle / "config.json")
            run_under_conmon(conmon, cgroup, f"crio-{id_of(damage)}", bundle)
        bundle = write_podman_list(storage, "toolbox")
        run_under_conmon(conmon, cgroup, f"libpod-{id_of('toolbox')}.scope", bundle / id_of("session of exec"))
        run_under_conmon(conmon, cgroup, "podman-1234.scope", bundle)
    return daemon.database


def replace_with(make):
    return lambda path: make(path.rename(path.with_name("moved")), path)


DAMAGES = {
    "cut off": lambda path: os.truncate(path, path.stat().st_size - 1),
    "empty": lambda path: os.truncate(path, 0),
    "huge": lambda path: os.truncate(path, 1 << 36),
    "deep": lambda path: path.write_text("[" * 100_000),
    "another user's": lambda path: os.chown(path, 54321, 54321),
    "link": replace_with(os.symlink),
    "fifo": replace_with(lambda _, path: os.mkfifo(path)),
}


@pytest.mark.parametrize("pod", PODS, ids=range(len(PODS)))
def test_the_workload_follows_from_the_controllers_rule(crio_profile, pod):
    assert names(crio_profile, "--container", id_of(pod)) == {("app", IMAGE, pod, "shop", PODS[pod][1])}


def test_podman_exec_has_its_containers_names(crio_profile):
    assert names(crio_profile, "--container", id_of("toolbox")) == {("toolbox", IMAGE, None, None, None)}


def test_what_conmon_starts_outside_the_container_has_no_names(crio_profile):
    assert names(crio_profile, "--unit", "podman-1234.scope") == {(None,) * len(KEYS)}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_bad_file_gives_no_names(crio_profile, damage):
    assert names(crio_profile, "--container", id_of(damage)) == {(None,) * len(KEYS)}
