"""The chart installs the image that `make image` built, with no more rights than it needs."""

import json
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
import yaml

from allocations import Allocations
from amd import GPU
from chart import CHART, ROOT, Release, render, template
from cluster import NODE
from history import History
from pods import Resource, deployment, init_container, job, pod
from waiting import eventually

NPU = Resource("huawei.com/Ascend910")
SLICES = {"amd": GPU.amounts(memory_gib=16, core_percent=25),
          "ascend": NPU.amounts(memory_gib=10),
          "hygon": Resource("hygon.com/dcu").amounts(memory_gib=16, core_percent=25),
          "intel": Resource("gpu.intel.com/i915").amounts(memory_gib=4)}
SIMULATED = {"simulate": {"profile": "mixed"}, "config": {"evictAfter": "2s"}}
READ = {"get", "list", "watch"}
BASIC_RIGHTS = {"nodes/status": {"patch"}, "nodes": READ}
EVICTION_RIGHTS = BASIC_RIGHTS | {"pods": READ, "pods/eviction": {"create"}, "events": {"create"},
                                  "jobs": {"get"}}
HAMI_RIGHTS = BASIC_RIGHTS | {"nodes": READ | {"patch"}, "pods": READ | {"patch"}}


def test_the_plain_manifest_is_current():
    assert (ROOT / "deploy/accelslice.yaml").read_text() == template({}), "run make manifest"


@pytest.mark.parametrize("scheduler, config, expected", [
    ("default", {"evictStuckPods": False}, BASIC_RIGHTS),
    ("default", {}, EVICTION_RIGHTS),
    ("default", {"evictStuckPods": False, "preemptForPriority": True}, EVICTION_RIGHTS),
    ("default", {"evictStuckPods": False, "nodes": [{"names": ["a"], "evictStuckPods": True}]},
     EVICTION_RIGHTS),
    ("volcano", {}, HAMI_RIGHTS),
    ("hami", {}, HAMI_RIGHTS)])
def test_rights_follow_the_scheduler_and_eviction(scheduler, config, expected):
    rules = render({"scheduler": scheduler, "config": config})["ClusterRole"]["rules"]

    assert {(resource, verb)
            for rule in rules for resource in rule["resources"] for verb in rule["verbs"]} == {
        (resource, verb) for resource, verbs in expected.items() for verb in verbs}


@pytest.mark.parametrize("version", ["v1.29.11-eks-x", "v1.31.5+k3s1", "v1.33.2-gke.1240000"])
def test_a_vendors_kubernetes_version_is_accepted(version):
    assert "DaemonSet" in render({}, f"--kube-version={version}")


def test_paths_need_not_share_a_parent():
    paths = {"devicePlugins": "/a/plugins", "podResources": "/b/my pods", "state": "/c/state"}

    spec = render({"paths": paths})["DaemonSet"]["spec"]["template"]["spec"]

    sources = {each["name"]: each.get("hostPath", {}).get("path") for each in spec["volumes"]}
    (daemon,) = spec["containers"]
    mounted = {sources[each["name"]]: each["mountPath"] for each in daemon["volumeMounts"]}
    assert mounted["/a/plugins"] == "/var/lib/kubelet/device-plugins"
    assert mounted["/b/my pods"] == "/var/lib/kubelet/pod-resources"
    assert mounted["/c/state"] == "/c/state"
    assert "--state-dir=/c/state" in daemon["args"]


def test_models_devices_and_library_paths_reach_the_file():
    config = {"backends": {"ascend": {"libraryPath": "/opt/Ascend/driver"}},
              "models": {"Ascend 910B3": {"resource": "huawei.com/910b3"},
                         "0x74a1": {"enabled": False}},
              "devices": {"0000:00:02.0": {"enabled": False}}}

    written = yaml.safe_load(render({"config": config})["ConfigMap"]["data"]["config.yaml"])

    assert written == config | {"version": 1, "evictStuckPods": True}


@pytest.mark.parametrize("config, key", [
    ({"models": {"MI100": {"resource": "mi100"}}}, "resource"),
    ({"models": {"MI100": {"enable": False}}}, "enable"),
    ({"devices": {"0000:00:02.0": {"resource": "amd.com/first"}}}, "resource"),
    ({"backends": {"ascend": {"libraryPath": "opt/Ascend"}}}, "libraryPath")])
def test_a_wrong_entry_is_refused_before_it_reaches_a_node(config, key):
    with pytest.raises(AssertionError, match=key):
        template({"config": config})


def test_the_daemons_pod_takes_labels_and_annotations():
    values = {"podLabels": {"team": "ml"}, "podAnnotations": {"example.com/owner": "ml"}}

    spec = render(values)["DaemonSet"]["spec"]

    assert spec["template"]["metadata"] == {
        "labels": spec["selector"]["matchLabels"] | values["podLabels"],
        "annotations": values["podAnnotations"]}


def test_an_update_strategy_replaces_the_default_one():
    strategy = {"type": "OnDelete"}

    assert render({"updateStrategy": strategy})["DaemonSet"]["spec"]["updateStrategy"] == strategy


def test_the_optional_objects_carry_the_shipped_files():
    on = {"enabled": True}

    objects = render({"serviceMonitor": on, "alerts": on | {"labels": {"team": "ml"}},
                      "dashboard": on, "networkPolicy": on})

    assert objects["PrometheusRule"]["spec"] == yaml.safe_load(
        (CHART / "files/alerts.yaml").read_text())
    assert objects["PrometheusRule"]["metadata"]["labels"]["team"] == "ml"
    assert json.loads(objects["ConfigMap"]["data"]["accelslice.json"])["panels"]
    assert (objects["ServiceMonitor"]["spec"]["selector"]["matchLabels"]
            == objects["Service"]["metadata"]["labels"])
    assert "ingress" not in objects["NetworkPolicy"]["spec"]


@pytest.mark.parametrize("values, named", [
    ({"scheduler": "kueue"}, "scheduler"), ({"simulated": {}}, "simulated"),
    ({"config": {"cdiForWholeDevices": "no"}}, "cdiForWholeDevices"),
    ({"paths": {"cdi": "cdi"}}, "cdi"), ({"simulate": {"dir": "/run/sim"}}, "simulate")])
def test_a_bad_value_is_refused_by_name(values, named):
    with pytest.raises(AssertionError, match=f"(?s)schema.*{named}"):
        template(values)


@pytest.fixture(scope="module")
def release(cluster, default_status_period):
    release = Release(cluster)
    release.import_image()
    try:
        yield release
    finally:
        cluster.clear()
        release.uninstall()


def containers(cluster):
    return {name: [(each["containerID"], each["state"]) for each in status["containerStatuses"]]
            for name, status in cluster.pod_statuses().items()}


def test_the_default_values_run_on_the_nodes_own_root(release):
    release.apply({})

    status = release.status()
    assert status["ready"]
    assert status["problems"] == []


def test_an_upgrade_disturbs_no_running_pod_and_fails_no_new_one(cluster, release):
    release.apply(SIMULATED)
    cluster.run_pods(*(pod(name, limits) for name, limits in SLICES.items()))
    allocations = Allocations(cluster, release)
    for name in SLICES:
        allocations.slice(name, own_nodes=name in ("ascend", "intel"))
    daemon, running, grants = release.pod(), containers(cluster), release.grants()
    history, jobs = History(cluster), []

    with ThreadPoolExecutor() as pool:
        upgrade = pool.submit(release.apply, SIMULATED | {"log": {"format": "json"}})
        while wait([upgrade], timeout=0.3).not_done:
            jobs.append(f"job-{len(jobs)}")
            cluster.create(job(jobs[-1], {}, containers=[
                init_container("main", GPU.amounts(memory_gib=1))]))
    upgrade.result()

    history.await_census({(name, "Running"): 1 for name in SLICES}
                         | {(name, "Succeeded"): 1 for name in jobs})
    assert release.pod() != daemon
    assert containers(cluster).items() >= running.items()
    release.await_owners(*SLICES)
    assert release.grants() == grants
    cluster.clear()
    release.await_owners()


def test_the_service_account_lowers_allocatable_and_evicts(cluster, release):
    release.apply(SIMULATED)
    cluster.run_pods(*(pod(name, GPU.amounts(memory_gib=44)) for name in ("left", "right")))

    cluster.create(deployment("stuck", 1, GPU.amounts(memory_gib=30)))

    def evicted():
        assert cluster.get("events", "--field-selector=reason=NoRoomOnDevices")["items"]
    eventually(evicted)
    writers = cluster.get("node", NODE, "--show-managed-fields")["metadata"]["managedFields"]
    assert any(each["manager"] != "kubelet" and "f:amd.com/gpu" in json.dumps(each)
               for each in writers)
    assert release.status()["problems"] == []
    cluster.clear()


def test_a_new_configuration_reaches_the_same_pod(release):
    release.apply(SIMULATED)
    daemon = release.pod()

    release.apply(SIMULATED | {"config": {"evictAfter": "77s"}})
    # A change to the pod makes the kubelet refresh its volumes now, and not within a minute.
    release.kubectl("annotate", "pod", daemon, "refresh=now")

    def reloaded():
        assert "77s" in release.status()["config"]
    eventually(reloaded)
    assert release.pod() == daemon


def test_the_policy_confines_the_daemon_to_its_node(cluster, release):
    release.apply(SIMULATED | {"scheduler": "hami"})
    elsewhere = pod("elsewhere", {})
    elsewhere["spec"]["nodeSelector"] = {"no": "such-node"}
    cluster.run_pods(pod("here", {}))
    cluster.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "other"}}, elsewhere)
    node, pods = f"nodes/{NODE}", "namespaces/default/pods"
    note = {"metadata": {"annotations": {"hami.io/note": "x"}}}
    lowered = {"status": {"allocatable": {GPU.name: "0"}}}

    try:
        for path, body in [(node, note), (f"{node}/status", lowered), (f"{pods}/here", note)]:
            answer = release.try_patch(path, body)
            assert answer["kind"] != "Status", answer
        for path, body, refusal in [
                ("nodes/other/status", lowered, "only to its own node"),
                ("nodes/other", note, "only to its own node"),
                (f"{pods}/elsewhere", note, "only to its own node"),
                (f"{pods}/here", {"metadata": {"labels": {"a": "b"}}}, "no metadata but"),
                (node, {"metadata": {"annotations": {"a": "b"}}}, "no metadata but"),
                (node, {"spec": {"unschedulable": True}}, "no spec"),
                (f"{node}/status", {"status": {"capacity": {GPU.name: "99"}}}, "no status but"),
                (f"{node}/status", {"status": {"allocatable": {"cpu": "99"}}}, "no status but")]:
            assert refusal in release.try_patch(path, body).get("message", ""), (path, body)
    finally:
        cluster.kubectl("delete", "node", "other")
    assert release.status()["problems"] == []
