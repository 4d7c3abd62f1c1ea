"""Pod manifests whose containers report what they were given, and the reader of those reports."""

from dataclasses import dataclass

# On the node. Each container leaves a file POD.CONTAINER here.
REPORT_DIR = "/var/log/reports"

_REPORT = """
report=/reports/$HOSTNAME.$0
{ env; find /dev -xdev -type c; } >"$report.new" && mv "$report.new" "$report"
"""
_STAY = "trap exit TERM; sleep inf & wait"
_ORDINARY_NODES = {f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom", "tty")}


@dataclass(frozen=True)
class Resource:
    """A whole-device resource and its two siblings."""

    name: str

    def amounts(self, whole=None, memory_gib=None, core_percent=None):
        """Resource names to counts, as in a container's limits or a node's allocatable."""
        counts = {self.name: whole, f"{self.name}-memory-gib": memory_gib,
                  f"{self.name}-core-percent": core_percent}
        return {name: count for name, count in counts.items() if count is not None}


def _container(name, limits, script):
    return {"name": name, "image": "busybox:local", "command": ["sh", "-c", script, name],
            "resources": {"limits": limits},
            "volumeMounts": [{"name": "reports", "mountPath": "/reports"}]}


def container(name, limits):
    return _container(name, limits, _REPORT + _STAY)


def init_container(name, limits):
    return _container(name, limits, _REPORT)


def download():
    """An init container without devices, which runs until Cluster.finish_download."""
    return _container("download", {},
                      _REPORT + 'until [ -e "$report.finish" ]; do sleep 0.2; done')


def sidecar(name, limits):
    return container(name, limits) | {"restartPolicy": "Always"}


def pod(name, limits, init=(), others=()):
    """A pod whose container `main` has the limits."""
    return {
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name},
        "spec": {
            "initContainers": list(init),
            "containers": [container("main", limits), *others],
            "volumes": [{"name": "reports",
                         "hostPath": {"path": REPORT_DIR, "type": "DirectoryOrCreate"}}],
            "automountServiceAccountToken": False,
            "dnsPolicy": "Default",
            "terminationGracePeriodSeconds": 1,
        },
    }


def pinned(manifest, node):
    """No scheduler sees the pod."""
    manifest["spec"]["nodeName"] = node
    return manifest


def privileged(manifest):
    manifest["spec"]["containers"][0]["securityContext"] = {"privileged": True}
    return manifest


def _template(name, limits, spec):
    return {"metadata": {"labels": {"app": name}}, "spec": pod(name, limits)["spec"] | spec}


def deployment(name, replicas, limits, **spec):
    """Its pods have the label `app: NAME`, and these further fields in their spec."""
    return {
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
        "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": name}},
                 "template": _template(name, limits, spec)},
    }


def job(name, limits, **spec):
    """It has one pod, like a Deployment's, and fails for good if that pod does."""
    return {
        "apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name},
        "spec": {"backoffLimit": 0,
                 "template": _template(name, limits, spec | {"restartPolicy": "Never"})},
    }


@dataclass
class View:
    """What a container saw from inside."""

    env: dict
    device_nodes: set  # Beyond those that every container has.

    @classmethod
    def parse(cls, report):
        lines = report.splitlines()
        nodes = {line for line in lines if line.startswith("/dev/")}
        env = dict(line.split("=", 1) for line in lines if line not in nodes)
        return cls(env, nodes - _ORDINARY_NODES)

    @property
    def device_ids(self):
        return set(self.env["ACCELSLICE_DEVICES"].split(","))
