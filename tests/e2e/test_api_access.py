"""The daemon watches the API server, outlasts its restart, and works without the right to watch."""

import contextlib
import uuid

import pytest

from allocations import Allocations
from amd import GPU
from chart import render
from cluster import DEFAULT_STATUS_SECONDS
from hami import ASCEND, Choice
from pods import deployment, pod
from service_account import ServiceAccount
from waiting import eventually, throughout

pytestmark = pytest.mark.usefixtures("default_status_period")


def rule(resource, *verbs):
    return {"apiGroups": [""], "resources": [resource], "verbs": verbs}


# The roles of the first released chart, which a cluster may keep when it upgrades the daemon.
EVICTION_WITHOUT_WATCH = [rule("nodes/status", "patch"), rule("pods", "get", "list"),
                          rule("pods/eviction", "create"), rule("events", "create")]
HAMI_WITHOUT_WATCH = [rule("nodes/status", "patch"), rule("nodes", "get", "patch"),
                      rule("pods", "get", "list", "patch")]


def chart_rules(scheduler):
    return render({"scheduler": scheduler})["ClusterRole"]["rules"]


@pytest.fixture
def account_with(cluster):
    with contextlib.ExitStack() as teardown:
        def create(rules):
            account = ServiceAccount(cluster, f"daemon-{uuid.uuid4()}", rules)
            teardown.callback(account.delete)
            return account
        yield create


def restart_api_server(cluster, account):
    """Returns the number of calls that the account made before."""
    with cluster.without("kube-apiserver", kill=True):
        calls = len(account.calls())
    eventually(lambda: cluster.kubectl("get", "--raw=/readyz"))
    return calls


def assert_a_stuck_pod_is_evicted(cluster):
    """On two MI210 cards."""
    cluster.run_pods(*(pod(name, GPU.amounts(memory_gib=44)) for name in ("left", "right")))
    cluster.create(deployment("stuck", 1, GPU.amounts(memory_gib=30)))

    def evicted():
        events = cluster.get("events", "--field-selector=reason=NoRoomOnDevices")["items"]
        assert events and events[0]["involvedObject"]["name"] not in cluster.pod_statuses()
    eventually(evicted)


def assert_a_binding_is_completed(cluster, scheduler, daemon, lock_owner):
    choice = Choice(ASCEND, scheduler.cards(ASCEND)[3], 16384)
    scheduler.take_lock(lock_owner)
    scheduler.bind((pod("bound", ASCEND.limits(choice.memory_mib)), choice))

    scheduler.await_completed("bound")
    cluster.await_running("bound")
    assert choice.is_on(Allocations(cluster, daemon).slice("bound", own_nodes=True).device)


def assert_a_stale_lock_is_released(scheduler):
    """Only its own reading of the node shows the daemon a lock whose pod never comes."""
    def released():
        assert scheduler.lock() is None
    scheduler.take_lock("deleted")
    eventually(released)


def refusals(account):
    return {(call.verb, call.resource) for call in account.calls() if call.code == 403}


def test_an_idle_daemon_makes_no_call_but_its_watches(cluster, account_with, start_daemon):
    account = account_with(chart_rules("default"))
    start_daemon("mi210", account.api_flags)
    cluster.run_pods(pod("quarter", GPU.amounts(memory_gib=16, core_percent=25)))
    cluster.await_allocatable(GPU.amounts(whole=7))
    account.await_watches("nodes", "pods")

    def stays_silent():
        calls = account.calls()

        def no_new_call():
            assert account.calls() == calls
        throughout(2 * DEFAULT_STATUS_SECONDS + 1, no_new_call)
    # The daemon is idle only after its last patch of the node's status.
    eventually(stays_silent)
    assert {call.verb for call in account.calls()} == {"list", "watch", "patch", "create"}


def test_eviction_outlasts_a_restart_of_the_api_server(cluster, account_with, start_daemon):
    account = account_with(chart_rules("default"))
    start_daemon("mi210", account.api_flags, {"evictAfter": "2s"}, cards=2)
    account.await_watches("nodes", "pods")

    before = restart_api_server(cluster, account)

    account.await_watches("nodes", "pods", since=before)
    assert_a_stuck_pod_is_evicted(cluster)
    assert "get" not in {call.verb for call in account.calls()}, "the pod came from the watch"


def test_bindings_outlast_a_restart_of_the_api_server(cluster, scheduler, account_with,
                                                      start_daemon):
    account = account_with(chart_rules("hami"))
    daemon = start_daemon("910b3", ["--scheduler=hami", *account.api_flags])
    account.await_watches("nodes", "pods")

    before = restart_api_server(cluster, account)

    account.await_watches("nodes", "pods", since=before)
    assert_a_binding_is_completed(cluster, scheduler, daemon, lock_owner="bound")
    assert_a_stale_lock_is_released(scheduler)


def test_eviction_needs_no_right_to_watch(cluster, account_with, start_daemon):
    account = account_with(EVICTION_WITHOUT_WATCH)
    daemon = start_daemon("mi210", account.api_flags, {"evictAfter": "2s"}, cards=2)

    assert_a_stuck_pod_is_evicted(cluster)

    assert refusals(account) == {("watch", "pods"), ("list", "nodes"), ("patch", "pods")}
    assert daemon.status()["problems"] == []


@pytest.mark.parametrize("name, lock_owner", [("hami", "bound"), ("volcano", None)])
def test_bindings_need_no_right_to_watch(cluster, scheduler, account_with, start_daemon, name,
                                         lock_owner):
    account = account_with(HAMI_WITHOUT_WATCH)
    daemon = start_daemon("910b3", [f"--scheduler={name}", *account.api_flags])

    assert_a_binding_is_completed(cluster, scheduler, daemon, lock_owner)
    assert_a_stale_lock_is_released(scheduler)

    assert refusals(account) - {("create", "events")} == {("watch", "pods"), ("list", "nodes")}
    assert daemon.status()["problems"] == []
