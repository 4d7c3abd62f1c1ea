"""A pod has its room from when the kubelet admits it, long before a container needs a device."""

import pytest

from allocations import Allocations
from amd import GPU
from history import History
from pods import download, job, pod

pytestmark = pytest.mark.usefixtures("default_status_period")


def test_a_pod_in_an_init_container_keeps_its_room_from_later_pods_and_a_new_kubelet(
        cluster, start_daemon):
    daemon = start_daemon("mi210", cluster.api_flags, cards=2)
    history = History(cluster)
    cluster.create(job("model", GPU.amounts(memory_gib=16, core_percent=25),
                       initContainers=[download()]))
    name = cluster.await_pod_of("model")
    cluster.await_start(name, "download")
    cluster.await_allocatable(GPU.amounts(whole=1))

    cluster.create(pod("two-cards", GPU.amounts(whole=2)))
    cluster.await_event("two-cards", "Insufficient amd.com/gpu")
    assert not [*cluster.path("/run/cdi").glob("*")], "nothing is prepared before the start"
    # This halves the lists from which the kubelet has given the first pod its ids.
    cluster.run_pods(pod("one-card", GPU.amounts(whole=1)))
    cluster.await_allocatable(GPU.amounts(memory_gib=64, core_percent=100))
    with cluster.without("kubelet"):
        daemon.await_ready(False)
    # The kubelet starts a new pod only after it has admitted the old ones again.
    cluster.run_pods(pod("new", {}))
    cluster.finish_download(name)

    history.await_census({(app, "Running"): 1 for app in ("model", "one-card", "new")}
                         | {("two-cards", "Pending"): 1})
    assert Allocations(cluster, daemon).slice(name).grant["memoryMib"] == 16380
