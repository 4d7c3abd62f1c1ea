"""Credentials with chosen rights for the daemon, and what the API server saw it do with them."""

import json
from dataclasses import dataclass

import yaml

from cluster import NODE
from waiting import eventually


@dataclass(frozen=True)
class Call:
    verb: str
    resource: str
    code: int
    ended: bool


class ServiceAccount:
    """It is in the namespace `default`, whose accounts kube-node audits."""

    def __init__(self, cluster, name, rules):
        self._cluster = cluster
        self._name = name
        self._user = f"system:serviceaccount:default:{name}"
        rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": name}}
        cluster.create(
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}},
            rbac | {"kind": "ClusterRole", "rules": rules},
            rbac | {"kind": "ClusterRoleBinding", "roleRef": {"kind": "ClusterRole", "name": name},
                    "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": name}]})
        eventually(lambda: cluster.kubectl("auth", "can-i", "list", "pods", f"--as={self._user}"))

        config = yaml.safe_load((cluster.directory / "kubeconfig").read_text())
        config["users"][0]["user"] = {"token": cluster.kubectl("create", "token", name).strip()}
        kubeconfig = cluster.directory / f"{name}.kubeconfig"
        kubeconfig.write_text(json.dumps(config))
        self.api_flags = [f"--kubeconfig={kubeconfig}", f"--node-name={NODE}"]

    def delete(self):
        self._cluster.kubectl("delete", "serviceaccount,clusterrole,clusterrolebinding", self._name)

    def calls(self):
        """Oldest first. A watch counts from when it was answered."""
        *lines, _unfinished = (self._cluster.directory / "log/audit.log").read_text().split("\n")
        return list({
            event["auditID"]: Call(event["verb"], event["objectRef"]["resource"],
                                   event["responseStatus"]["code"],
                                   event["stage"] != "ResponseStarted")
            for event in map(json.loads, lines) if event["user"]["username"] == self._user
        }.values())

    def await_watches(self, *resources, since=0):
        """Waits for one open watch of each resource, among the calls from number `since` on."""
        def watching():
            calls = self.calls()[since:]
            watched = [call.resource for call in calls if not call.ended]
            assert sorted(watched) == sorted(resources), calls
        eventually(watching)
