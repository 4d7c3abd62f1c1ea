"""The driver's figures by process reach the right container, through the node's real /proc."""

from amd import GPU
from commands import run
from plugin import SIMULATOR
from pods import container, pod
from waiting import eventually

USED_MIB = {("pair", "main"): 1000, ("pair", "second"): 2000, ("greedy", "main"): 9000}


def process_of(cluster, pod_name, container_name):
    """The id on the node of the container's first process, as containerd knows it."""
    statuses = cluster.get("pod", pod_name)["status"]["containerStatuses"]
    ids = {status["name"]: status.get("containerID", "") for status in statuses}
    tasks = run(*cluster.on_node("ctr", "--namespace=k8s.io", "tasks", "list"))
    pids = {f"containerd://{task}": pid for task, pid, *_ in map(str.split, tasks.splitlines())}
    assert ids[container_name] in pids, tasks
    return pids[ids[container_name]]


def test_each_container_is_shown_with_its_own_use(cluster, start_daemon):
    daemon = start_daemon("mi210")
    # The daemon follows this link on the node, and so finds the node's processes.
    (daemon.host_root / "proc").symlink_to("/proc")
    share = GPU.amounts(memory_gib=4)
    cluster.run_pods(pod("pair", share, others=[container("second", share)]), pod("greedy", share))
    (card,) = [device for device in daemon.devices().values() if device["grants"]]

    for (pod_name, container_name), mib in USED_MIB.items():
        pid = eventually(lambda: process_of(cluster, pod_name, container_name))
        run(SIMULATOR, "occupy", daemon.host_root, card["pciAddress"], pid, str(mib))

    def measured():
        assert {key[:2]: grant.get("measuredMemoryMib")
                for key, grant in daemon.grants().items()} == USED_MIB
    eventually(measured)
    (overrun,) = [text for text in daemon.status()["problems"] if "above its cap" in text]
    assert "container main of pod default/greedy uses 9000 MiB" in overrun
