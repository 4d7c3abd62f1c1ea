"""When the stock scheduler is asked for more than fits, what fits runs and the rest is Pending."""

import pytest

from amd import GPU
from history import History
from pods import Resource, deployment, job, pod
from waiting import eventually

pytestmark = pytest.mark.usefixtures("default_status_period")

NPU = Resource("huawei.com/Ascend910")
ROUNDED_TO_16_GIB = NPU.amounts(memory_gib=10)
THIRTY_GIB = GPU.amounts(memory_gib=30)


@pytest.fixture
def start_node(cluster, start_daemon):
    def start(profile, cards):
        daemon = start_daemon(profile, cluster.api_flags, {"evictAfter": "2s"}, cards)
        assert len(daemon.devices()) == cards
        return daemon
    return start


@pytest.fixture
def history(cluster):
    return History(cluster)


def assert_evictions_explained(cluster, history, cause):
    events = cluster.get("events", "--field-selector=reason=NoRoomOnDevices")["items"]
    assert {event["involvedObject"]["name"] for event in events} == history.removed
    for event in events:
        assert "evicted after finding no room on this node for 2s" in event["message"]
        assert cause in event["message"]


def fragment(cluster):
    """Leaves 20 GiB on each of two cards."""
    cluster.run_pods(*(pod(name, GPU.amounts(memory_gib=44)) for name in ("left", "right")))
    return {("left", "Running"): 1, ("right", "Running"): 1}


def test_slices_that_round_up_overflow_into_pending(cluster, start_node, history):
    start_node("910b3", cards=4)

    cluster.create(deployment("slices", 24, ROUNDED_TO_16_GIB))

    history.await_census({("slices", "Running"): 16, ("slices", "Pending"): 8})
    history.assert_at_rest()
    assert len(history.removed) <= 8
    assert_evictions_explained(cluster, history, "no device has")


def test_wave_just_after_the_node_fills_stays_pending(cluster, start_node, history):
    daemon = start_node("910b3", cards=4)
    cluster.create(deployment("first", 16, ROUNDED_TO_16_GIB))

    def kubelet_knows_that_it_is_full():
        advertised = {each["name"]: each["allocatable"] for each in daemon.status()["resources"]}
        assert NPU.amounts(memory_gib=160).items() <= advertised.items()
    eventually(kubelet_knows_that_it_is_full)
    cluster.create(deployment("second", 8, ROUNDED_TO_16_GIB))

    history.await_census({("first", "Running"): 16, ("second", "Pending"): 8})
    history.assert_at_rest()
    assert not history.removed


def test_whole_cards_and_slices_compete_and_the_losers_are_pending(cluster, start_node, history):
    start_node("mi210", cards=4)

    cluster.create(deployment("slices", 16, GPU.amounts(memory_gib=16)),
                   deployment("whole", 4, GPU.amounts(whole=1)))

    def every_card_is_full():
        census = history.census()
        assert {state for _, state in census} == {"Running", "Pending"}
        assert census.total() == 20
        assert 4 * census["whole", "Running"] + census["slices", "Running"] == 16
        return census
    census = eventually(every_card_is_full)
    history.assert_at_rest()
    assert len(history.removed) <= census["whole", "Pending"] + census["slices", "Pending"]
    assert_evictions_explained(cluster, history, "waiting for")


def test_pod_that_fits_no_card_is_pending_until_one_frees_up(cluster, start_node, history):
    start_node("mi210", cards=2)
    running = fragment(cluster)

    cluster.create(deployment("large", 1, THIRTY_GIB))

    history.await_census(running | {("large", "Pending"): 1})
    cluster.run_pods(pod("small", GPU.amounts(memory_gib=8)))
    history.await_census(running | {("large", "Pending"): 1, ("small", "Running"): 1})
    history.assert_at_rest()
    assert len(history.removed) == 1
    assert_evictions_explained(cluster, history, "no device has 30 GiB free (most: 20 GiB")

    cluster.delete("left")

    history.await_census({(name, "Running"): 1 for name in ("right", "small", "large")})
    assert len(history.removed - {"left"}) == 1


def test_pods_that_nothing_would_replace_elsewhere_are_never_evicted(cluster, start_node, history):
    start_node("mi210", cards=3)
    cluster.run_pods(*(pod(f"tenant-{number}", GPU.amounts(memory_gib=44)) for number in range(3)))

    cluster.create(pod("bare", THIRTY_GIB), job("job", THIRTY_GIB))

    for name in ("bare", cluster.await_pod_of("job")):
        cluster.await_event(name, "no device has 30 GiB free")
    history.assert_at_rest()
    assert not history.removed


def test_a_request_that_no_card_can_hold_leaves_the_capacity_to_others(cluster, start_node,
                                                                       history):
    start_node("mi210", cards=2)

    cluster.create(deployment("huge", 1, GPU.amounts(memory_gib=100)))
    cluster.await_event(cluster.await_pod_of("huge"), "100 GiB")
    cluster.run_pods(pod("card", GPU.amounts(memory_gib=64)))

    history.await_census({("card", "Running"): 1, ("huge", "Pending"): 1})
