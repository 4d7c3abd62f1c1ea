"""Which pod gets the room, when pods of different priorities want the same devices."""

import pytest

from amd import GPU
from history import History
from pods import Resource, deployment, job, pod

pytestmark = pytest.mark.usefixtures("default_status_period", "priority_class")

XPU = Resource("kunlunxin.com/xpu")
URGENT = {"priorityClassName": "urgent"}


@pytest.fixture(scope="module")
def priority_class(cluster):
    cluster.kubectl("create", "priorityclass", "urgent", "--value=100000")
    yield
    cluster.kubectl("delete", "priorityclass", "urgent")


@pytest.fixture
def history(cluster):
    return History(cluster)


def running(*apps):
    return {(app, "Running"): 1 for app in apps}


def bound(*apps):
    return {(app, "Bound"): 1 for app in apps}


def test_jobs_wait_on_the_node_and_get_room_by_priority_then_age(cluster, start_daemon, history):
    start_daemon("mi210", cluster.api_flags, {"evictAfter": "2s"}, cards=4)
    tenants = [f"tenant-{number}" for number in range(4)]
    cluster.run_pods(*(pod(name, GPU.amounts(memory_gib=36)) for name in tenants))
    over_half = GPU.amounts(memory_gib=33)

    # In neither the order of their names nor that in which they are to start.
    for name, spec in [("old", {}), ("new", {}), ("urgent", URGENT)]:
        cluster.create(job(name, over_half, **spec))
        cluster.await_event(cluster.await_pod_of(name), "no device has 33 GiB free")
        history.census()  # This takes a second, which is the unit of a pod's age.

    history.await_census(running(*tenants) | bound("old", "new", "urgent"))
    history.assert_at_rest()
    assert not history.removed
    cluster.delete(tenants[0])
    history.await_census(running(*tenants[1:], "urgent") | bound("old", "new"))
    cluster.delete(tenants[1])
    history.await_census(running(*tenants[2:], "urgent", "old") | bound("new"))


def fill_two_cards(cluster):
    """Each card holds a large pod and a small one. The scheduler preempts the younger pods first,
    so for 48 GiB it takes both small ones, which frees neither card."""
    for size, gib in [("large", 40), ("small", 24)]:
        pods = [pod(f"{size}-{number}", GPU.amounts(memory_gib=gib)) for number in range(2)]
        for each in pods:
            each["metadata"]["labels"] = {"app": size}
        cluster.run_pods(*pods)


def test_a_running_pod_is_not_evicted_by_default(cluster, start_daemon, history):
    start_daemon("mi210", cluster.api_flags, {"evictAfter": "2s"}, cards=2)
    fill_two_cards(cluster)

    cluster.create(deployment("urgent", 1, GPU.amounts(memory_gib=48), **URGENT))

    history.await_census({("large", "Running"): 2} | bound("urgent"))
    history.assert_at_rest()
    assert history.removed == {"small-0", "small-1"}


def test_a_waiting_pod_preempts_on_one_card_once_the_budget_allows(cluster, start_daemon, history):
    start_daemon("mi210", cluster.api_flags, {"evictAfter": "2s", "preemptForPriority": True},
                 cards=2)
    fill_two_cards(cluster)
    cluster.kubectl("create", "poddisruptionbudget", "large", "--selector=app=large",
                    "--min-available=2")

    cluster.create(deployment("urgent", 1, GPU.amounts(memory_gib=48), **URGENT))

    history.await_census({("large", "Running"): 2} | bound("urgent"))
    history.assert_at_rest()

    cluster.kubectl("delete", "poddisruptionbudget", "large")

    history.await_census(running("large", "urgent"))
    assert len(history.removed) == 3


def test_in_a_pool_of_one_form_and_size_the_scheduler_preempts_one_pod(cluster, start_daemon,
                                                                       history):
    start_daemon("mixed", cluster.api_flags,
                 {"backends": {"hip": {"form": "whole"}, "kunlun": {"form": "sliced"}}})
    card, half = GPU.amounts(whole=1), XPU.amounts(memory_gib=48)
    cluster.create(deployment("cards", 2, card), deployment("halves", 4, half))
    history.await_census({("cards", "Running"): 2, ("halves", "Running"): 4})

    cluster.create(job("urgent-card", card, **URGENT), job("urgent-half", half, **URGENT))

    history.await_census(running("urgent-card", "urgent-half", "cards") | {
        ("halves", "Running"): 3, ("cards", "Pending"): 1, ("halves", "Pending"): 1})
    assert len(history.removed) == 2
