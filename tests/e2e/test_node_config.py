"""Settings follow a node's labels, and a mistake in them takes no node down."""

import pytest

from amd import GPU
from chart import template
from cluster import NODE
from pods import Resource, pod
from waiting import eventually

NPU = Resource("huawei.com/Ascend910")
UPGRADE = "example.com/driver-upgrade"
ASCEND_OFF = {"nodes": [{"matchLabels": {UPGRADE: "ascend"},
                         "backends": {"ascend": {"enabled": False}}}]}


@pytest.fixture
def label(cluster):
    yield lambda change: cluster.kubectl("label", "node", NODE, change)
    cluster.kubectl("label", "node", NODE, f"{UPGRADE}-")
    cluster.kubectl("uncordon", NODE)


def backends(daemon):
    return {device["backend"] for device in daemon.devices().values()}


def test_a_label_turns_one_backend_off_for_a_driver_upgrade(cluster, start_daemon, label):
    daemon = start_daemon("mixed", cluster.api_flags, ASCEND_OFF)
    idle = {each["name"]: each["allocatable"] for each in daemon.status()["resources"]
            if each["name"].startswith(NPU.name)}
    others = backends(daemon) - {"ascend"}
    cluster.run_pods(pod("npu", NPU.amounts(memory_gib=10)), pod("gpu", GPU.amounts(whole=1)))

    def only_the_others():
        assert backends(daemon) == others
    cluster.kubectl("cordon", NODE)
    cluster.delete("npu")
    daemon.await_owners("gpu")
    label(f"{UPGRADE}=ascend")
    eventually(only_the_others)
    cluster.await_allocatable(dict.fromkeys(idle, 0))
    cluster.kubectl("uncordon", NODE)
    assert daemon.status()["matchedNodes"] == ["nodes[0]"]

    assert daemon.stop() == 0
    with cluster.without("kube-apiserver"):
        daemon.launch()
        daemon.await_ready()
        only_the_others()
    eventually(lambda: cluster.kubectl("get", "--raw=/readyz"))

    label(f"{UPGRADE}-")
    cluster.await_allocatable(idle)
    cluster.run_pods(pod("upgraded", NPU.amounts(memory_gib=10)))
    assert cluster.pod_statuses()["gpu"]["containerStatuses"][0]["restartCount"] == 0


@pytest.mark.parametrize("config, named", [
    ({"evictAftr": "10s"}, "evictAftr"),
    ({"evictAfter": "10"}, "evictAfter"),
    ({"backends": {"hip": {"maxSlices": 0}}}, "maxSlices"),
    ({"nodes": [{"names": ["gpu-17"], "backends": {"hip": {"form": "half"}}}]}, "form"),
    ({"nodes": [{"api": "dra"}]}, "matchLabels")])
def test_helm_refuses_a_mistake(config, named):
    with pytest.raises(AssertionError, match=f"(?s)schema.*{named}"):
        template({"config": config})


def test_a_restart_on_a_bad_file_serves_by_the_last_good_one(cluster, start_daemon):
    daemon = start_daemon("mi210", config={"resourceNames": {GPU.name: "example.com/gpu"}})
    good = daemon.status()["config"]
    assert daemon.stop() == 0
    (daemon.state_dir.parent / "config.yaml").write_text("version: 1\nevictAftr: 10s\n")

    daemon.start()

    status = daemon.status()
    assert status["config"] == good
    assert any("last good" in each and "evictAftr" in each for each in status["problems"])
    cluster.run_pods(pod("renamed", {"example.com/gpu": 1}))
