"""The chart's admission policy refuses a wrong request at creation, and shows the right form."""

import contextlib
import json

import pytest

from amd import GPU
from chart import template
from dry_run import refusal, submit
from pods import Resource, container, deployment, init_container, job, pod
from waiting import eventually

XPU = Resource("kunlunxin.com/xpu")
RENAMED = Resource("example.com/card")
SIZES = XPU.amounts(whole=[1, 2], memory_gib=[24, 48], core_percent=[]) | {"amd.com/gpumem": [8000]}
CORES_ALONE = GPU.amounts(core_percent=25)


@contextlib.contextmanager
def enforced(cluster, values):
    """The API server takes a moment to follow a change to its policies."""
    def await_refusing(expected):
        def reached():
            assert ("cores alone" in refusal(cluster, pod("probe", CORES_ALONE))) == expected
        eventually(reached)

    objects = template({"admissionPolicy": values}, "--show-only=templates/request-policy.yaml")
    cluster.kubectl("create", "--filename=-", stdin=objects)
    try:
        await_refusing(True)
        yield
    finally:
        cluster.kubectl("delete", "--filename=-", stdin=objects)
        await_refusing(False)


@pytest.mark.parametrize("values", [{"enabled": False}, {"checkRequests": False}])
def test_the_policy_can_be_turned_off(values):
    assert "name: requests." in template({})
    assert "name: requests." not in template({"admissionPolicy": values})


def test_a_controller_from_before_the_policy_can_be_changed_but_for_its_pods(cluster):
    def patch(spec):
        cluster.kubectl("patch", "deployment", "old", f"--patch={json.dumps({'spec': spec})}")
    cluster.create(deployment("old", 0, CORES_ALONE))

    try:
        with enforced(cluster, {}):
            patch({"paused": True})
            with pytest.raises(AssertionError, match="cores alone"):
                patch({"template": {"spec": {"hostname": "new"}}})
            patch({"template": {"spec": {"containers": [
                container("main", GPU.amounts(memory_gib=16))]}}})
    finally:
        cluster.clear()


class TestWithAllowedSizes:
    @pytest.fixture(scope="class", autouse=True)
    def policy(self, cluster):
        with enforced(cluster, {"allowedSizes": SIZES}):
            yield

    @pytest.mark.parametrize("limits, message", [
        (GPU.amounts(whole=2, memory_gib=32),
         "a whole device and a slice together; ask either for {amd.com/gpu: 1} or for "
         "{amd.com/gpu-memory-gib: 16, amd.com/gpu-core-percent: 25}"),
        (Resource("nvidia.com/gpu").amounts(whole=1, memory_gib=16), "a whole device and a slice"),
        (RENAMED.amounts(memory_gib=0, core_percent=30),
         "cores alone; a slice needs memory too, as in "
         "{example.com/card-memory-gib: 16, example.com/card-core-percent: 30}"),
        (GPU.amounts(memory_gib=16, core_percent=101),
         "101 of amd.com/gpu-core-percent; a slice lies on one device, so ask for at most 100"),
        (GPU.amounts(memory_gib="500Mi"),
         "500Mi of amd.com/gpu-memory-gib; write the GiB of one device, with no unit"),
        (GPU.amounts(memory_gib=16384), "16384 of amd.com/gpu-memory-gib; write the GiB"),
        (XPU.amounts(memory_gib=1),
         "1 of kunlunxin.com/xpu-memory-gib; this cluster allows only [24, 48]"),
        (XPU.amounts(memory_gib=24, core_percent=100),
         "100 of kunlunxin.com/xpu-core-percent; this cluster allows only []"),
        (XPU.amounts(whole=3), "3 of kunlunxin.com/xpu; this cluster allows only [1, 2]")])
    def test_a_wrong_request_is_refused_with_the_right_form(self, cluster, limits, message):
        assert f"container main asks for {message}" in refusal(cluster, pod("wrong", limits))

    def test_a_right_request_is_accepted(self, cluster):
        requests = [
            {}, {"cpu": "100m", "memory": "1Gi"}, GPU.amounts(whole=8), GPU.amounts(memory_gib=1),
            RENAMED.amounts(memory_gib=288, core_percent=100), XPU.amounts(memory_gib=48),
            # A template that fills in zero for what is not wanted.
            XPU.amounts(whole=0, memory_gib=24, core_percent=0),
            XPU.amounts(whole=1, memory_gib=0, core_percent=0),
            # Under HAMi and Volcano, a slice has a count too. Kubernetes writes 8000 as 8k.
            {"amd.com/gpu": 1, "amd.com/gpumem": 8000, "amd.com/gpucores": 25},
            {"huawei.com/Ascend910B3": 1, "huawei.com/Ascend910B3-memory": 16384}]

        submit(cluster, pod("right", {}, others=[
            container(f"other-{number}", limits) for number, limits in enumerate(requests)]))

    def test_an_init_container_is_checked(self, cluster):
        manifest = pod("wrong", {}, init=[init_container("init", CORES_ALONE)])

        assert "container init asks for cores alone" in refusal(cluster, manifest)

    @pytest.mark.parametrize(
        "kind", ["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "CronJob"])
    def test_a_controllers_template_is_checked(self, cluster, kind):
        def controller(limits):
            manifest = job("it", limits) if "Job" in kind else deployment("it", 1, limits)
            if kind == "CronJob":
                manifest["spec"] = {"schedule": "@daily", "jobTemplate": {"spec": manifest["spec"]}}
            return manifest | {"kind": kind}

        submit(cluster, controller(GPU.amounts(memory_gib=16)))
        assert "container main asks for cores alone" in refusal(cluster, controller(CORES_ALONE))
