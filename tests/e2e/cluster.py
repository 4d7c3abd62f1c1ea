"""The one-node cluster of kube-node, as a user of kubectl sees it."""

import contextlib
import functools
import json
import re
from pathlib import Path

from commands import run
from pods import REPORT_DIR, View
from waiting import SLOWDOWN, eventually

KUBE_NODE = Path(__file__).with_name("kube-node")
NODE = "node1"
DEFAULT_STATUS_SECONDS = 10


class Cluster:
    def __init__(self, directory):
        self.directory = directory
        self.api_flags = [f"--kubeconfig={directory / 'kubeconfig'}", f"--node-name={NODE}"]
        self._reports = directory / f"host{REPORT_DIR}"

    def up(self, status_seconds=SLOWDOWN):
        """The kubelet also gives up on a report after that many seconds."""
        run(KUBE_NODE, "up", self.directory, str(status_seconds))

    def down(self):
        run(KUBE_NODE, "down", self.directory)

    @functools.cached_property
    def minor_version(self):
        """34 on Kubernetes 1.34."""
        return int(json.loads(self.kubectl("get", "--raw=/version"))["minor"])

    @contextlib.contextmanager
    def without(self, component, kill=False):
        """Keeps the kubelet, kube-apiserver, ... stopped for the length of a `with` block."""
        try:
            run(KUBE_NODE, "kill" if kill else "stop", self.directory, component)
            yield
        finally:
            run(KUBE_NODE, "start", self.directory, component)

    @contextlib.contextmanager
    def kubelet_setting(self, key, value):
        """Has the kubelet run with this setting for a `with` block."""
        path = self.directory / "kubelet.yaml"
        usual = path.read_text()
        try:
            with self.without("kubelet"):
                path.write_text(re.sub(f"(?m)^{key}: .*\n", "", usual) + f"{key}: {value}\n")
            yield
        finally:
            with self.without("kubelet"):
                path.write_text(usual)

    def path(self, name):
        """Where the host finds one of the node's own files, such as /run/cdi."""
        return Path(f"/proc/{(self.directory / 'init').read_text().strip()}/root{name}")

    def on_node(self, *command):
        """The command line that runs `command` on the node."""
        return [KUBE_NODE, "exec", self.directory, *command]

    def kubectl(self, *arguments, stdin=""):
        return run(*self.on_node("kubectl", *arguments), stdin=stdin)

    def get(self, *arguments):
        return json.loads(self.kubectl("get", "--output=json", *arguments))

    def create(self, *manifests):
        self.kubectl("create", "--validate=false", "--filename=-",
                     stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests}))

    def delete(self, *pod_names):
        self.kubectl("delete", "pods", "--wait=false", *pod_names)

    def run_pods(self, *manifests):
        """Creates the pods at once and waits until all of them run."""
        self.create(*manifests)
        self.await_running(*(manifest["metadata"]["name"] for manifest in manifests))

    def pod_statuses(self):
        return {pod["metadata"]["name"]: pod["status"] for pod in self.get("pods")["items"]}

    def await_pod_of(self, app):
        """The name of a controller's only pod."""
        def created():
            names = self.kubectl("get", "pods", f"--selector=app={app}", "--output=name").split()
            assert len(names) == 1, names
            return names[0].removeprefix("pod/")
        return eventually(created)

    def await_running(self, *pod_names):
        def running():
            statuses = self.pod_statuses()
            for name in pod_names:
                status = statuses[name]
                if status["phase"] == "Failed":
                    raise RuntimeError(f"pod {name} failed: {status.get('message')}")
                assert status["phase"] == "Running", name
        eventually(running)

    def await_event(self, pod_name, *phrases):
        """Waits for one event of the pod that has all the phrases."""
        def reported():
            events = self.get("events", f"--field-selector=involvedObject.name={pod_name}")
            messages = [event["message"] for event in events["items"]]
            assert any(all(phrase in text for phrase in phrases) for text in messages), messages
        eventually(reported)

    def await_allocatable(self, amounts):
        def advertised():
            allocatable = self.get("node", NODE)["status"]["allocatable"]
            actual = {name: _count(allocatable.get(name, "0")) for name in amounts}
            assert actual == amounts, actual
        eventually(advertised)

    def has_started(self, pod_name, container="main"):
        return (self._reports / f"{pod_name}.{container}").exists()

    def await_start(self, pod_name, container="main"):
        """Returns when the container wrote its report, in seconds since the epoch."""
        def started():
            assert self.has_started(pod_name, container)
        eventually(started)
        return (self._reports / f"{pod_name}.{container}").stat().st_mtime

    def finish_download(self, pod_name):
        (self._reports / f"{pod_name}.download.finish").touch()

    def view(self, pod_name, container="main"):
        """Waits for the container to start, and returns what it saw."""
        self.await_start(pod_name, container)
        return View.parse((self._reports / f"{pod_name}.{container}").read_text())

    def clear(self):
        """Removes all pods, and their controllers, claims, budgets, events and reports."""
        def no_pods():
            assert not self.pod_statuses()
        self.kubectl("delete", "jobs,poddisruptionbudgets", "--all", "--wait=false")
        for kind in ("deployments", "replicasets"):
            self.kubectl("delete", f"--raw=/apis/apps/v1/namespaces/default/{kind}")
        self.kubectl("delete", "--raw=/api/v1/namespaces/default/pods")
        eventually(no_pods)
        for kind in ("resourceclaims", "resourceclaimtemplates"):
            self.kubectl("delete", f"--raw=/apis/resource.k8s.io/v1/namespaces/default/{kind}")
        self.kubectl("delete", "--raw=/api/v1/namespaces/default/events")
        for report in self._reports.glob("*"):
            report.unlink()


def _count(quantity):
    """Kubernetes writes 2000 as 2k."""
    return int(quantity.replace("k", "000"))
