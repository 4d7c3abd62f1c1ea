"""The Helm chart, rendered or installed on the cluster's node."""

import json
import os
from pathlib import Path

import yaml

from commands import run
from plugin import BIN_DIR, StatusReader
from waiting import TIMEOUT_SECONDS, eventually

ROOT = Path(__file__).resolve().parents[2]
CHART = ROOT / "deploy/helm/accelslice"
IMAGE = BIN_DIR.resolve().parent / "image.tar"
HELM = Path(os.environ.get("KUBE_NODE_TOOLS", Path.home() / ".cache/kube-node")) / "k8s/bin/helm"
NAMESPACE = "--namespace=kube-system"


def template(values, *flags):
    return run(HELM, "template", "accelslice", CHART, NAMESPACE, "--values=-", *flags,
               stdin=json.dumps(values))


def render(values, *flags):
    """Kind to object."""
    return {each["kind"]: each for each in yaml.safe_load_all(template(values, *flags)) if each}


class Release(StatusReader):
    def __init__(self, cluster):
        self._cluster = cluster

    def _helm(self, *arguments, stdin=""):
        return run(*self._cluster.on_node("helm", NAMESPACE, *arguments), stdin=stdin)

    def kubectl(self, *arguments):
        return self._cluster.kubectl(NAMESPACE, *arguments)

    def import_image(self):
        assert IMAGE.exists(), "run make image"
        run(*self._cluster.on_node("ctr", "--namespace=k8s.io", "images", "import", IMAGE))

    def apply(self, values):
        """Installs or upgrades, and waits until the daemon is ready and any old one is gone."""
        self._helm("upgrade", "--install", "accelslice", CHART, "--values=-",
                   stdin=json.dumps(values))
        self.kubectl("rollout", "status", "daemonset/accelslice", f"--timeout={TIMEOUT_SECONDS}s")
        eventually(self.pod)

    def uninstall(self):
        def gone():
            assert not self._pods()
        self._helm("uninstall", "accelslice", "--ignore-not-found")
        eventually(gone)

    def _pods(self):
        return self._cluster.get(NAMESPACE, "pods")["items"]

    def pod(self):
        names = [pod["metadata"]["name"] for pod in self._pods()]
        assert len(names) == 1, names
        return names[0]

    def try_patch(self, path, body):
        return self.try_call("PATCH", f"/api/v1/{path}", body, "application/merge-patch+json")

    def try_call(self, method, path, body, content_type="application/json"):
        """The API server's answer to a dry run with a token like the daemon's own. Not through
        kubectl, which would read the object first."""
        token = self.kubectl("create", "token", "accelslice", "--bound-object-kind=Pod",
                             f"--bound-object-name={self.pod()}").strip()
        return json.loads(run(*self._cluster.on_node(
            "curl", "--silent", "--show-error", "--noproxy", "*", "--request", method,
            "--cacert", self._cluster.directory / "tls.crt", "--oauth2-bearer", token,
            "--header", f"Content-Type: {content_type}", "--data", json.dumps(body),
            f"https://127.0.0.1:6443{path}?dryRun=All")))

    def status(self):
        return json.loads(self.kubectl("exec", "daemonset/accelslice", "--container=accelslice",
                                       "--", "accelslice", "status", "--output=json"))
