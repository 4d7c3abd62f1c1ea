"""When the stock scheduler is asked for more than fits, what fits runs and the rest is Pending."""

import pytest

from amd import GPU
from cluster import DEFAULT_STATUS_SECONDS
from history import History
from pods import Resource, deployment, pod
from waiting import eventually, throughout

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


def await_census(history, expected):
    def reached():
        assert history.census() == expected
    eventually(reached)


def assert_at_rest(history):
    """Nothing moves, although the kubelet reports the node's status again meanwhile."""
    census = history.census()
    removed = set(history.removed)

    def unchanged():
        assert history.census() == census
        assert history.removed == removed
    throughout(DEFAULT_STATUS_SECONDS + 1, unchanged)
    print(f"At rest after {len(removed)} evictions: {dict(census)}")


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

    await_census(history, {("slices", "Running"): 16, ("slices", "Pending"): 8})
    assert_at_rest(history)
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

    await_census(history, {("first", "Running"): 16, ("second", "Pending"): 8})
    assert_at_rest(history)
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
    assert_at_rest(history)
    assert len(history.removed) <= census["whole", "Pending"] + census["slices", "Pending"]
    assert_evictions_explained(cluster, history, "waiting for")


def test_pod_that_fits_no_card_is_pending_until_one_frees_up(cluster, start_node, history):
    start_node("mi210", cards=2)
    running = fragment(cluster)

    cluster.create(deployment("large", 1, THIRTY_GIB))

    await_census(history, running | {("large", "Pending"): 1})
    cluster.run_pods(pod("small", GPU.amounts(memory_gib=8)))
    await_census(history, running | {("large", "Pending"): 1, ("small", "Running"): 1})
    assert_at_rest(history)
    assert len(history.removed) == 1
    assert_evictions_explained(cluster, history, "no device has 30 GiB free (most: 20 GiB")

    cluster.delete("left")

    await_census(history, {(name, "Running"): 1 for name in ("right", "small", "large")})
    assert len(history.removed - {"left"}) == 1


def test_pod_without_a_controller_is_never_evicted(cluster, start_node, history):
    start_node("mi210", cards=2)
    running = fragment(cluster)

    cluster.create(pod("bare", THIRTY_GIB))

    cluster.await_event("bare", "no device has 30 GiB free")
    await_census(history, running | {("bare", "Bound"): 1})
    assert_at_rest(history)
    assert not history.removed
