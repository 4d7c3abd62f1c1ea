"""What containers hold, checked both inside the container and in the daemon's status."""

from dataclasses import dataclass

from pods import View


@dataclass
class Allocation:
    view: View
    device: dict
    grant: dict


class Allocations:
    """The daemon's grants at one moment. Look a container up only once it has been placed."""

    def __init__(self, cluster, daemon):
        self._cluster = cluster
        self._devices = daemon.devices()

    def whole(self, pod, container="main"):
        """The ids of the container's whole devices."""
        held = self._find(pod, container)
        for each in held:
            assert each.grant["whole"]
            assert "ACCELSLICE_MEMORY_MIB" not in each.view.env
            assert {grant["pod"] for grant in each.device["grants"]} == {pod}
        return {each.device["id"] for each in held}

    def slice(self, pod, container="main", own_nodes=False):
        """With `own_nodes`, the slice has device nodes that its whole device does not."""
        (held,) = self._find(pod, container, own_nodes)
        assert not held.grant["whole"]
        assert int(held.view.env["ACCELSLICE_MEMORY_MIB"]) == held.grant["memoryMib"]
        assert int(held.view.env["ACCELSLICE_CORE_PERCENT"]) == held.grant["corePercent"]
        return held

    def _find(self, pod, container, own_nodes=False):
        view = self._cluster.view(pod, container)
        held = [Allocation(view, device, grant)
                for device in self._devices.values() for grant in device["grants"]
                if (grant["pod"], grant["container"]) == (pod, container)]
        assert view.device_ids == {each.device["id"] for each in held}
        whole_nodes = {node for each in held for node in each.device["deviceNodes"]}
        if own_nodes:
            assert view.device_nodes - whole_nodes and whole_nodes - view.device_nodes
        else:
            assert view.device_nodes == whole_nodes
        return held
