"""`service` and `version`, from OpenTelemetry's process context."""

import gzip
import os
import subprocess

import pytest

import harness
from otel_contexts import Publisher, payload


@pytest.fixture(scope="module")
def sampled(root, tmp_path_factory):
    database = tmp_path_factory.mktemp("otel") / "fprof.db"
    with harness.Cgroup() as cgroup, harness.Daemon(cgroup, database, "-F", 999):
        yield cgroup, database


@pytest.fixture
def publisher(sampled, root):
    return Publisher(*sampled)


def test_a_context_that_is_published_late_and_then_updated(publisher):
    publisher.do("first", 0.15)
    assert not publisher.values("service")
    publisher.publish(payload("shop", "1"))
    publisher.run_until("service", "shop")
    publisher.publish(payload("shop", "2"))
    publisher.do("second", 0.05)
    assert list(publisher.values("version", "--focus", "second")) == ["2"]
    assert not publisher.values("service", "--focus", "first")


def test_a_child_has_only_the_context_that_it_publishes(publisher):
    publisher.publish(payload("parent"))
    publisher.run_until("service", "parent")
    publisher.do("fork")
    publisher.do("first", 0.15)
    assert publisher.values("program") and not publisher.values("service")
    publisher.publish(payload("child"))
    publisher.run_until("service", "child")


def test_thousands_of_mappings_and_a_first_thread_that_has_ended(publisher):
    publisher.publish(payload("crowded"))
    publisher.do("map", 3000)
    publisher.do("thread")
    publisher.run_until("service", "crowded")


def test_a_context_that_is_not_whole_or_is_dropped_changes_nothing(publisher):
    def assert_unchanged():
        before = publisher.values("service")["whole"]
        publisher.do("first", 0.03)
        after = publisher.values("service")
        assert list(after) == ["whole"] and after["whole"] > before

    publisher.publish(payload("whole"))
    publisher.run_until("service", "whole")
    publisher.do("start_update", payload("unfinished"))
    assert_unchanged()
    publisher.publish(payload("cut")[:-1])
    assert_unchanged()
    publisher.do("version", 3)
    publisher.publish(payload("future"))
    assert_unchanged()
    publisher.do("drop")
    assert_unchanged()
    publisher.do("map", 1)
    publisher.publish(payload("again"))
    publisher.run_until("service", "again")


@pytest.mark.parametrize("service", [b"a\0unit\0b", "x" * 129, 7], ids=["nul", "long", "number"])
def test_a_name_that_cannot_be_a_label_is_left_out(publisher, service):
    publisher.publish(payload(service, "1"))
    publisher.run_until("version", "1")
    assert not publisher.values("service") and "b" not in publisher.values("unit")


def test_other_attributes_are_not_stored(publisher):
    resource = {"process.command_args": ["shop", "--key=hunter2"], "process.environment_variable.KEY": "hunter2"}
    publisher.publish(payload("discreet", **resource, anything="hunter2" * 9000))
    publisher.run_until("service", "discreet")
    stored = b"".join(path.read_bytes() for path in publisher.database.parent.iterdir() if path.is_file())
    assert b"discreet" in stored and b"hunter2" not in stored
    export = [harness.FPROFCTL, "export", "-i", publisher.database, "--format", "pprof"]
    exported = gzip.decompress(subprocess.check_output(export))
    assert b"discreet" in exported and b"hunter2" not in exported


def test_anonymous_memory_with_a_name(publisher):
    publisher.do("anonymous")
    publisher.publish(payload("nameless"))
    if "[anon:OTEL_CTX]" not in harness.run("cat", f"/proc/{publisher.pid}/maps").stdout:
        pytest.skip(f"Linux {os.uname().release} was built without CONFIG_ANON_VMA_NAME")
    publisher.run_until("service", "nameless")


@pytest.mark.long
def test_a_process_that_published_before_fprofd_and_only_waits(cgroup, database):
    publisher = Publisher(cgroup, database)
    publisher.publish(payload("idle"))
    with harness.Daemon(cgroup, database, "--kind", "offcpu"):
        harness.wait_until(lambda: harness.view("status", database)["samples"], "its first wait")
        harness.wait_until(lambda: publisher.values("service", "--kind", "offcpu"), "its name")

        def waited():
            return {row["name"]: row["total"] for row in publisher.rows("service", "--kind", "offcpu")}

        unnamed = waited().get("(none)")
        harness.wait_until(lambda: waited()["idle"] > 25e6, "two more epochs", timeout=60)
        assert waited().get("(none)") == unnamed
