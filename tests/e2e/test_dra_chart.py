"""With dra.enabled, the chart serves the shipped examples, and its rights end at the node."""

import json
import re

import pytest
import yaml

from chart import ROOT, template, temporary_release
from claims import API_VERSION, CHART_VALUES, DRA, FIRST_MINOR_WITH_SLICES
from cluster import NODE
from waiting import eventually

SLICES = f"/apis/{API_VERSION}/resourceslices"


@pytest.fixture(scope="module")
def release(cluster):
    with temporary_release(cluster) as release:
        release.apply(CHART_VALUES | {"simulate": {"profile": "mixed"}, "config": DRA})
        yield release


def test_devices_cannot_be_given_to_dra_without_its_classes_and_rights():
    with pytest.raises(AssertionError, match="needs dra.enabled=true"):
        template({"config": {"backends": {"hip": DRA}}})


@pytest.mark.parametrize("name, output, needs_slices", [
    ("whole-card", r"hip-\w+", False), ("linked-cards", r"gaudi-[\w.-]+,gaudi-[\w.-]+", False),
    ("slice", "16380", True), ("two-halves", "32760,32760", True)])
def test_an_example_runs(cluster, release, name, output, needs_slices):
    if needs_slices and cluster.minor_version < FIRST_MINOR_WITH_SLICES:
        pytest.skip("claims have no amounts here")
    made, pod = yaml.safe_load_all((ROOT / f"deploy/examples/dra/{name}.yaml").read_text())
    pod["spec"]["containers"][0]["image"] = "busybox:local"

    cluster.create(made, pod)

    def succeeded():
        assert cluster.pod_statuses()[name]["phase"] == "Succeeded"
    eventually(succeeded)
    assert re.fullmatch(output, cluster.kubectl("logs", name).strip())
    release.await_owners()
    assert release.status()["problems"] == []


def test_the_daemon_writes_only_its_own_nodes_slices(cluster, release):
    def resource_slice(name, driver="accelslice.io", node=NODE, pool=NODE):
        return {"apiVersion": API_VERSION, "kind": "ResourceSlice", "metadata": {"name": name},
                "spec": {"driver": driver, "nodeName": node,
                         "pool": {"name": pool, "generation": 9, "resourceSliceCount": 1}}}
    cluster.create(resource_slice("elsewhere", node="other", pool="other"))

    try:
        assert release.try_call("POST", SLICES, resource_slice("own"))["kind"] == "ResourceSlice"
        for method, path, body in [
                ("POST", SLICES, resource_slice("a", node="other")),
                ("POST", SLICES, resource_slice("b", pool="other")),
                ("POST", SLICES, resource_slice("c", driver="example.com")),
                ("DELETE", f"{SLICES}/elsewhere", {})]:
            answer = release.try_call(method, path, body)
            assert "only its own ResourceSlices" in answer.get("message", ""), json.dumps(body)
    finally:
        cluster.kubectl("delete", "resourceslice", "elsewhere", "--ignore-not-found")
