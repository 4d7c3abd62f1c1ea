"""The chart's token can do all that the daemon does, and nothing to another node."""

import json

import pytest

from amd import GPU
from chart import SIMULATED, render, temporary_release
from cluster import NODE
from pods import download, job, pinned, pod
from waiting import eventually

CONDITION = "AccelsliceDevicesHealthy"
ALWAYS = {(resource, verb) for resource in ("nodes", "pods") for verb in ("get", "list", "watch")}
ALWAYS |= {("nodes/status", "patch"), ("events", "create")}
JOBS = {("jobs", "get")}
DELETE = {("pods", "delete"), ("pods/status", "patch")} | JOBS
EVICT = {("pods/eviction", "create")}
ANNOTATE = {("nodes", "patch"), ("pods", "patch")}
OFF = {"evictStuckPods": False}

OWN_NODE, OTHER_NODE = f"/api/v1/nodes/{NODE}", "/api/v1/nodes/other"
PODS, EVENTS = "/api/v1/namespaces/default/pods", "/api/v1/namespaces/default/events"
LOWERED = {"status": {"allocatable": {GPU.name: "0"}}}


@pytest.mark.parametrize("values, more", [
    ({}, DELETE),
    ({"config": None}, DELETE),
    ({"config": OFF}, set()),
    ({"config": OFF | {"nodes": [{"names": ["a"], "evictStuckPods": True}]}}, DELETE),
    ({"config": {"nodes": [{"names": ["a"], "preemptForPriority": False}]}}, DELETE),
    ({"admissionPolicy": {"enabled": False}}, EVICT | JOBS),
    ({"config": OFF | {"preemptForPriority": True}}, EVICT | JOBS),
    ({"config": {"nodes": [{"names": ["a"], "evictFromFailedDevices": True}]}}, DELETE | EVICT),
    ({"scheduler": "volcano", "config": {"preemptForPriority": True}}, ANNOTATE),
    ({"scheduler": "hami", "config": {"evictFromFailedDevices": True}}, ANNOTATE | EVICT)])
def test_rights_come_only_with_the_settings_that_need_them(values, more):
    rules = render(values)["ClusterRole"]["rules"]

    assert {(resource, verb) for rule in rules
            for resource in rule["resources"] for verb in rule["verbs"]} == ALWAYS | more


@pytest.fixture(scope="module")
def release(cluster, default_status_period):
    with temporary_release(cluster) as release:
        yield release


@pytest.fixture
def pods(cluster):
    """A second node, and a pod in each of the places and phases that the policy tells apart."""
    unscheduled = pod("unscheduled", {})
    unscheduled["spec"]["nodeSelector"] = {"no": "such-node"}
    cluster.run_pods(pod("running", {}))
    cluster.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "other"}},
                   pinned(pod("elsewhere", {}), "other"), unscheduled,
                   pinned(pod("pending", {}, init=[download()]), NODE))
    yield
    cluster.kubectl("delete", "pod", "elsewhere", "--force")
    cluster.kubectl("delete", "node", "other")
    cluster.clear()


def annotation(key):
    return {"metadata": {"annotations": {key: "x"}}}


def condition(name, status="True"):
    return {"status": {"conditions": [{"type": name, "status": status}]}}


def event(kind, name, host=NODE):
    return {"metadata": {"generateName": "test-"}, "source": {"host": host},
            "involvedObject": {"kind": kind, "name": name,
                               "namespace": "default" if kind != "Node" else ""}}


def eviction(name):
    return {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name},
            "deleteOptions": {"dryRun": ["All"]}}


def assert_answers(release, allowed, refused):
    """Takes calls, each of the refused with a phrase of its refusal at the end."""
    token = release.token()
    for call in allowed:
        answer = release.try_call(*call, token)
        assert answer.get("status") != "Failure", (call, answer)
    for *call, phrase in refused:
        answer = release.try_call(*call, token)
        assert answer.get("code") == 403 and phrase in answer["message"], (call, answer)


def test_the_daemon_tells_of_its_devices_and_removes_a_stuck_pod(cluster, release):
    release.apply(SIMULATED)
    cluster.run_pods(*(pod(name, GPU.amounts(memory_gib=44)) for name in ("left", "right")))
    stuck = job("stuck", GPU.amounts(memory_gib=30))
    stuck["spec"]["podFailurePolicy"] = {
        "rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}

    cluster.create(stuck)
    card = next(device for (name, _, device) in release.grants() if name == "left")

    def about(reason):
        return [each["involvedObject"] for each in
                cluster.get("events", f"--field-selector=reason={reason}")["items"]]

    def replaced_at_no_cost():
        assert about("NoRoomOnDevices")
        names = cluster.pod_statuses().keys() - {"left", "right"}
        assert names and about("NoRoomOnDevices")[0]["name"] not in names
    eventually(replaced_at_no_cost)
    assert "failed" not in cluster.get("job", "stuck")["status"]
    cluster.await_event("left", card)
    writers = cluster.get("node", NODE, "--show-managed-fields")["metadata"]["managedFields"]
    assert any(each["manager"] != "kubelet" and "f:amd.com/gpu" in json.dumps(each)
               for each in writers)
    assert release.status()["problems"] == []

    def announced(status, reason):
        conditions = cluster.get("node", NODE)["status"]["conditions"]
        assert [each["status"] for each in conditions if each["type"] == CONDITION] == [status]
        assert "Node" in {each["kind"] for each in about(reason)}
    hardware = ("/var/lib/accelslice-sim/mixed", release.devices()[card]["pciAddress"])
    release.exec("accelslice-sim", "fail", *hardware)
    try:
        eventually(lambda: announced("False", "DeviceFailed"))
    finally:
        release.exec("accelslice-sim", "heal", *hardware)
    cluster.clear()


def test_a_token_of_the_default_values_can_remove_only_its_nodes_pending_pods(release, pods):
    release.apply(SIMULATED)
    own, pending, status = "only to its own node", "only while it is pending", "no status but"
    disrupted = condition("DisruptionTarget")
    unbound_token = release.kubectl("create", "token", "accelslice").strip()

    assert_answers(release, allowed=[
        ("PATCH", f"{PODS}/pending/status", disrupted),
        ("DELETE", f"{PODS}/pending", {}),
        ("PATCH", f"{OWN_NODE}/status", LOWERED),
        ("PATCH", f"{OWN_NODE}/status", condition(CONDITION, "Unknown")),
        ("POST", EVENTS, event("Pod", "running")),
        ("POST", EVENTS, event("Node", NODE)),
    ], refused=[
        ("DELETE", f"{PODS}/elsewhere", {}, own),
        ("DELETE", f"{PODS}/elsewhere", {"gracePeriodSeconds": 0}, own),
        ("DELETE", f"{PODS}/unscheduled", {}, own),
        ("DELETE", f"{PODS}/running", {}, pending),
        ("DELETE", PODS, {}, "cannot deletecollection"),
        ("POST", f"{PODS}/elsewhere/eviction", eviction("elsewhere"), "cannot create"),
        ("POST", f"{PODS}/running/eviction", eviction("running"), "cannot create"),
        ("PATCH", f"{PODS}/elsewhere/status", disrupted, own),
        ("PATCH", f"{PODS}/unscheduled/status", disrupted, own),
        ("PATCH", f"{PODS}/running/status", disrupted, pending),
        ("PATCH", f"{PODS}/running/status", {"status": {"phase": "Pending"}}, pending),
        ("PATCH", f"{PODS}/pending/status", {"status": {"phase": "Failed"}}, status),
        ("PATCH", f"{PODS}/pending/status", condition("Ready"), status),
        ("PATCH", f"{PODS}/pending/status", {"metadata": {"labels": {"a": "b"}}}, "no metadata"),
        ("PATCH", f"{PODS}/pending/status", annotation("hami.io/note"), "no metadata"),
        ("PATCH", f"{OTHER_NODE}/status", LOWERED, own),
        ("PATCH", f"{OTHER_NODE}/status", condition(CONDITION), own),
        ("PATCH", f"{OWN_NODE}/status", condition("Ready", "False"), status),
        ("PATCH", f"{OWN_NODE}/status", condition("Other"), status),
        ("PATCH", f"{OWN_NODE}/status", {"status": {"capacity": {GPU.name: "99"}}}, status),
        ("PATCH", f"{OWN_NODE}/status", {"status": {"allocatable": {"cpu": "99"}}}, status),
        ("PATCH", f"{OWN_NODE}/status", annotation("accelslice.io/cordon"), "no metadata"),
        ("PATCH", OWN_NODE, annotation("accelslice.io/cordon"), "cannot patch"),
        ("POST", EVENTS, event("Node", "other"), own),
        ("POST", EVENTS, event("Pod", "elsewhere", host="other"), own),
        ("POST", EVENTS, event("Service", "kubernetes"), own)])
    answer = release.try_call("DELETE", f"{PODS}/unscheduled", {}, unbound_token)
    assert "needs the token of a pod" in answer["message"]


def test_a_token_for_hami_writes_only_its_nodes_annotations(release, pods):
    release.apply(SIMULATED | {"scheduler": "hami"})
    note = annotation("hami.io/note")

    assert_answers(release, allowed=[
        ("PATCH", OWN_NODE, note),
        ("PATCH", f"{PODS}/running", note),
    ], refused=[
        ("PATCH", OTHER_NODE, note, "only to its own node"),
        ("PATCH", f"{PODS}/elsewhere", note, "only to its own node"),
        ("PATCH", f"{PODS}/unscheduled", note, "only to its own node"),
        ("PATCH", f"{PODS}/running", {"metadata": {"labels": {"a": "b"}}}, "no metadata"),
        ("PATCH", OWN_NODE, annotation("accelslice.io/cordon"), "no metadata"),
        ("PATCH", OWN_NODE, {"spec": {"unschedulable": True}}, "no spec"),
        ("DELETE", f"{PODS}/pending", {}, "cannot delete")])
    assert release.status()["problems"] == []
