"""Manifests of claims and of the pods that use them, and what the API server shows of DRA."""

import json

import yaml

from chart import template
from cluster import NODE
from pods import pod
from waiting import eventually

DRA = {"api": "dra"}
CHART_VALUES = {"dra": {"enabled": True}}
API_VERSION = "resource.k8s.io/v1"
FIRST_MINOR_WITH_SLICES = 36


def request(kind, name="device", count=1, where=None, **amounts):
    """`where` has the attributes that the devices must have."""
    exactly = {"deviceClassName": f"{kind}.accelslice.io", "count": count, "selectors": [
        {"cel": {"expression": f'device.attributes["accelslice.io"].{key} == {json.dumps(value)}'}}
        for key, value in (where or {}).items()]}
    if amounts:
        exactly["capacity"] = {"requests": amounts}
    return {"name": name, "exactly": exactly}


def claim(name, *requests, constraints=()):
    return {"apiVersion": API_VERSION, "kind": "ResourceClaim", "metadata": {"name": name},
            "spec": {"devices": {"requests": requests, "constraints": list(constraints)}}}


def claim_template(name, *requests, constraints=()):
    made = claim(name, *requests, constraints=constraints)
    return made | {"kind": "ResourceClaimTemplate", "spec": {"spec": made["spec"]}}


def using(manifest, *claims, requests=None):
    """Each container of the pod uses the claims or templates, or only its entry of `requests`."""
    spec = manifest["spec"]
    names = [each["metadata"]["name"] for each in claims]
    spec["resourceClaims"] = [{"name": name, f"r{each['kind'][1:]}Name": name}
                              for name, each in zip(names, claims)]
    for container in spec["containers"]:
        only = {"request": requests[container["name"]]} if requests else {}
        container["resources"]["claims"] = [{"name": name} | only for name in names]
    return manifest


def claiming_pod(name, *requests, constraints=(), base=None):
    """A template and a pod of it, both called `name`."""
    made = claim_template(name, *requests, constraints=constraints)
    return made, using(base or pod(name, {}), made)


def run_claims(cluster, *pairs):
    """Takes results of claiming_pod, and waits until all the pods run."""
    cluster.create(*(made for made, _ in pairs))
    cluster.run_pods(*(manifest for _, manifest in pairs))


def class_objects():
    """The chart's device classes, and its policy for claims."""
    return [each for each in yaml.safe_load_all(template(CHART_VALUES)) if each and (
        each["kind"] == "DeviceClass" or each["metadata"]["name"].startswith("claims."))]


def published(cluster):
    """The attributes of each of the node's whole devices, by id."""
    slices = cluster.get("resourceslices", f"--field-selector=spec.nodeName={NODE}")["items"]
    entries = [{key: next(iter(value.values())) for key, value in device["attributes"].items()}
               for each in slices for device in each["spec"].get("devices", [])]
    return {each["id"]: each for each in entries if not each["partition"]}


def await_published(cluster, ids):
    def reached():
        devices = published(cluster)
        assert devices.keys() == set(ids)
        return devices
    return eventually(reached)


def await_unschedulable(cluster, name):
    """The scheduler has looked at the pod, and has left it on no node."""
    def judged():
        conditions = cluster.pod_statuses()[name].get("conditions", [])
        assert any(each.get("reason") == "Unschedulable"
                   and "cannot allocate all claims" in each["message"] for each in conditions)
    eventually(judged)
