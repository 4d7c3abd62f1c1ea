"""What Kubernetes learns of grants and of failed cards, and what an operator can do about them."""

import pytest

from amd import GPU
from cluster import NODE
from pods import deployment, pod
from waiting import eventually, throughout

HALF = GPU.amounts(memory_gib=32, core_percent=50)
QUICK = {"probeInterval": "200ms"}


@pytest.fixture
def annotate(cluster):
    yield lambda change: cluster.kubectl("annotate", "node", NODE, "--overwrite", change)
    cluster.kubectl("annotate", "node", NODE, "accelslice.io/cordon-", "accelslice.io/dismiss-")


def await_condition(cluster, status):
    def reached():
        conditions = {each["type"]: each
                      for each in cluster.get("node", NODE)["status"]["conditions"]}
        assert conditions.get("AccelsliceDevicesHealthy", {}).get("status") == status, conditions
        assert conditions["Ready"]["status"] == "True"
        return conditions["AccelsliceDevicesHealthy"]
    return eventually(reached)


def events(cluster, reason):
    found = cluster.get("events", f"--field-selector=reason={reason}")["items"]
    return sorted(event["involvedObject"]["name"] for event in found)


def await_health(daemon, card, health):
    def reached():
        assert daemon.devices()[card["id"]]["health"] == health
    eventually(reached)


def test_a_grant_a_fault_and_a_recovery_are_told_and_flapping_is_not(cluster, start_daemon):
    daemon = start_daemon("mi210", cluster.api_flags, QUICK, cards=1)
    (card,) = daemon.devices().values()
    cluster.run_pods(pod("half", HALF))
    cluster.await_event("half",
                        f"container main has 32760 MiB and 50% of the cores of {card['id']}")
    await_condition(cluster, "True")

    daemon.inject("fail", card)
    assert card["id"] in await_condition(cluster, "False")["message"]
    for name in ("half", NODE):
        cluster.await_event(name, f"{card['id']} is unhealthy")
    assert "DeviceFailed" in cluster.kubectl("describe", "node", NODE).partition("Events:")[2]
    daemon.inject("heal", card)
    await_condition(cluster, "True")
    for name in ("half", NODE):
        cluster.await_event(name, f"{card['id']} is healthy again")

    for fault, health in [("fail", "unhealthy"), ("heal", "healthy")] * 4:
        daemon.inject(fault, card)
        await_health(daemon, card, health)
        await_condition(cluster, "False")
    assert events(cluster, "DeviceFailed") == ["half", "half", NODE, NODE]
    assert events(cluster, "DeviceRecovered") == ["half", NODE]
    assert events(cluster, "DeviceGranted") == ["half"]
    assert cluster.pod_statuses()["half"]["phase"] == "Running"


def test_a_controllers_pod_leaves_a_failed_card_within_its_budget(cluster, start_daemon):
    daemon = start_daemon("mi210", cluster.api_flags,
                          QUICK | {"evictFromFailedDevices": True, "evictAfter": "1s"}, cards=2)
    cluster.run_pods(pod("bare", HALF))
    cluster.create(deployment("web", 1, HALF))
    cluster.kubectl("create", "poddisruptionbudget", "web", "--selector=app=web",
                    "--min-available=1")
    first = cluster.await_pod_of("web")
    cluster.await_running(first)
    (failed,) = {device for _, _, device in daemon.grants()}

    daemon.inject("fail", daemon.devices()[failed])
    cluster.await_event(first, f"{failed} is unhealthy")

    def stays():
        assert "deletionTimestamp" not in cluster.get("pod", first)["metadata"]
    throughout(5, stays)
    cluster.kubectl("delete", "poddisruptionbudget", "web")

    cluster.await_event(first, f"evicted, because {failed} is unhealthy")
    second = cluster.await_pod_of("web")
    daemon.await_owners("bare", second)
    assert second != first and cluster.view(second).device_ids != {failed}
    assert {"reason": "EvictedFromFailedDevice", "count": 1} in daemon.status()["evictions"]
    assert daemon.status()["problems"] == []


def test_a_card_that_is_cordoned_by_annotation_and_lost_stays_until_it_is_dismissed(
        cluster, start_daemon, annotate):
    daemon = start_daemon("mi210", cluster.api_flags, QUICK, cards=2)
    card, _ = daemon.devices().values()
    annotate(f"accelslice.io/cordon={card['pciAddress']}")
    cluster.await_allocatable(GPU.amounts(whole=1, memory_gib=64))
    assert "still cordons it" in daemon.command("uncordon", card["id"])

    assert daemon.stop() == 0
    daemon.inject("remove", card)
    daemon.start()
    lost = daemon.devices()[card["id"]]
    assert lost["missing"] and lost["cordonedBy"] == ["annotation"]
    assert "is missing" in await_condition(cluster, "False")["message"]

    annotate(f"accelslice.io/dismiss={card['id']}")
    await_condition(cluster, "True")
    assert card["id"] not in daemon.devices()
