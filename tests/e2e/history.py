"""Every state that pods pass through, read from a watch, so that none slips between two looks."""

import json
from collections import Counter

from cluster import DEFAULT_STATUS_SECONDS
from waiting import eventually, throughout

PODS = "/api/v1/namespaces/default/pods"


class History:
    """A pod that fails raises RuntimeError."""

    def __init__(self, cluster):
        self._cluster = cluster
        listing = json.loads(self._get(PODS))
        self._version = listing["metadata"]["resourceVersion"]
        self._pods = {pod["metadata"]["name"]: pod for pod in listing["items"]}
        self.removed = set()  # The names of pods that were evicted or deleted.

    def census(self):
        """Catches up, and counts the pods by (controller's or bare pod's name, state)."""
        watch = self._get(f"{PODS}?watch=true&timeoutSeconds=1&resourceVersion={self._version}")
        for line in watch.splitlines():
            self._note(json.loads(line))
        return Counter((pod["metadata"].get("labels", {}).get("app", name), _state(pod))
                       for name, pod in self._pods.items())

    def await_census(self, expected):
        def reached():
            assert self.census() == expected
        eventually(reached)

    def assert_at_rest(self):
        """Nothing moves, although the kubelet reports the node's status again meanwhile."""
        census = self.census()
        removed = set(self.removed)

        def unchanged():
            assert self.census() == census
            assert self.removed == removed
        throughout(DEFAULT_STATUS_SECONDS + 1, unchanged)
        print(f"At rest after {len(removed)} evictions: {dict(census)}")

    def _get(self, path):
        return self._cluster.kubectl("get", f"--raw={path}")

    def _note(self, event):
        pod = event["object"]
        if event["type"] == "ERROR":
            raise RuntimeError(f"the watch broke: {pod['message']}")
        name = pod["metadata"]["name"]
        self._version = pod["metadata"]["resourceVersion"]
        self._pods[name] = pod
        if _state(pod) == "Failed":
            raise RuntimeError(f"pod {name} failed: {pod['status'].get('message')}")
        if _state(pod) == "Terminating":
            self.removed.add(name)
        if event["type"] == "DELETED":
            self.removed.add(name)
            del self._pods[name]


def _state(pod):
    """The phase, but `Pending` means on no node, and `Bound` is the rest of that phase."""
    status = pod["status"]
    # The kubelet ends a deleted pod that never ran as Failed too, but then gives no reason.
    if "deletionTimestamp" in pod["metadata"] and "reason" not in status:
        return "Terminating"
    if status["phase"] == "Pending" and "nodeName" in pod["spec"]:
        return "Bound"
    return status["phase"]
