"""Claims outlive the kubelet, the API server and the daemon, and follow their devices."""

import signal

import pytest

from allocations import Allocations
from claims import DRA, await_published, claiming_pod, request, run_claims
from waiting import eventually

pytestmark = pytest.mark.usefixtures("device_classes")

CARD = request("amd-gpu")


@pytest.fixture
def daemon(cluster, start_daemon):
    return start_daemon("mi210", cluster.api_flags, DRA, cards=2)


def container_status(cluster, name):
    (status,) = cluster.pod_statuses()[name]["containerStatuses"]
    return status


def slice_uids(cluster):
    return {each["metadata"]["uid"] for each in cluster.get("resourceslices")["items"]}


def test_a_claim_is_undisturbed_by_each_outage_and_new_ones_follow(cluster, daemon):
    run_claims(cluster, claiming_pod("steady", CARD))
    daemon.await_owners("steady")
    running, grants = container_status(cluster, "steady"), daemon.grants()

    def assert_undisturbed(newcomer):
        daemon.await_ready()
        run_claims(cluster, claiming_pod(newcomer, CARD))
        assert cluster.view(newcomer).device_ids.isdisjoint(cluster.view("steady").device_ids)
        cluster.delete(newcomer)
        daemon.await_owners("steady")
        assert daemon.grants() == grants
        assert container_status(cluster, "steady") == running

    before = slice_uids(cluster)
    with cluster.without("kubelet", kill=True):
        pass

    def published_anew():
        now = slice_uids(cluster)
        assert now and now.isdisjoint(before)
    eventually(published_anew)
    assert_undisturbed("after-kubelet")

    daemon.stop(signal.SIGKILL)
    daemon.start()
    assert_undisturbed("after-daemon")

    with cluster.without("kube-apiserver", kill=True):
        assert daemon.status()["dra"]["registered"]
    eventually(lambda: cluster.kubectl("get", "--raw=/readyz"))
    assert_undisturbed("after-api-server")


def test_a_pod_deleted_by_force_keeps_its_device_until_it_has_ended(cluster, daemon):
    pinned = request("amd-gpu", where={"id": min(daemon.devices())})
    made, stubborn = claiming_pod("stubborn", pinned)
    stubborn["spec"]["containers"][0]["command"] = [
        "sh", "-c", "while :; do touch /reports/stubborn.main; sleep 0.1; done"]
    run_claims(cluster, (made, stubborn))
    cluster.create(*claiming_pod("heir", pinned))

    cluster.kubectl("delete", "pod", "stubborn", "--force")

    assert cluster.await_start("heir") > cluster.await_start("stubborn")
    daemon.await_owners("heir")
    assert Allocations(cluster, daemon).whole("heir") == {min(daemon.devices())}


def test_no_container_restarts_on_a_vanished_device(cluster, daemon):
    run_claims(cluster, claiming_pod("holder", CARD))
    (held,) = cluster.view("holder").device_ids
    devices = daemon.devices()

    daemon.inject("remove", devices[held])
    await_published(cluster, devices.keys() - {held})
    cluster.kubectl("exec", "holder", "--", "kill", "1")

    cluster.await_event("holder", "CDI")
    assert "running" not in container_status(cluster, "holder")["state"]

    daemon.inject("heal", devices[held])

    def restarted():
        assert "running" in container_status(cluster, "holder")["state"]
    eventually(restarted)
    daemon.await_owners("holder")
    assert Allocations(cluster, daemon).whole("holder") == {held}


@pytest.mark.usefixtures("dra_slices")
def test_a_devices_health_reaches_its_pods_status(cluster, daemon):
    run_claims(cluster, claiming_pod("holder", CARD))
    (held,) = cluster.view("holder").device_ids

    def await_health(expected):
        def reported():
            claims = container_status(cluster, "holder").get("allocatedResourcesStatus", [])
            assert [each["health"] for claim in claims
                    for each in claim.get("resources", [])] == [expected]
        eventually(reported)
    await_health("Healthy")

    daemon.inject("fail", daemon.devices()[held])

    await_health("Unhealthy")
