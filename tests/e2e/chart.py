"""The Helm chart, rendered or installed on the cluster's node."""

import contextlib
import functools
import json
import os
import subprocess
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
SIMULATED = {"simulate": {"profile": "mixed"}, "config": {"evictAfter": "2s"}}


def template(values, *flags, chart=CHART):
    return run(HELM, "template", "accelslice", chart, NAMESPACE, "--values=-", *flags,
               stdin=json.dumps(values))


def render(values, *flags):
    """Kind to object."""
    return {each["kind"]: each for each in yaml.safe_load_all(template(values, *flags)) if each}


@contextlib.contextmanager
def temporary_release(cluster):
    """A release that has yet to be applied."""
    release = Release(cluster)
    release.import_image()
    try:
        yield release
    finally:
        cluster.clear()
        release.uninstall()


@functools.cache
def _import_image(cluster):
    assert IMAGE.exists(), "run make image"
    run(*cluster.on_node("ctr", "--namespace=k8s.io", "images", "import", IMAGE))


class Release(StatusReader):
    def __init__(self, cluster):
        self._cluster = cluster

    def helm(self, *arguments, stdin=""):
        """Returns what it prints, with its warnings."""
        result = subprocess.run(self._cluster.on_node("helm", NAMESPACE, *arguments), input=stdin,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                                timeout=TIMEOUT_SECONDS)
        assert result.returncode == 0, result.stdout
        return result.stdout

    def kubectl(self, *arguments):
        return self._cluster.kubectl(NAMESPACE, *arguments)

    def import_image(self):
        _import_image(self._cluster)

    def apply(self, values):
        """Installs or upgrades, and waits until the daemon is ready and any old one is gone.
        Returns the notes."""
        notes = self.helm("upgrade", "--install", "accelslice", CHART, "--values=-",
                          stdin=json.dumps(values))
        self.await_rollout()
        return notes

    def await_rollout(self):
        self.kubectl("rollout", "status", "daemonset/accelslice", f"--timeout={TIMEOUT_SECONDS}s")
        eventually(self.pod)

    def uninstall(self):
        """Returns what Helm prints."""
        def gone():
            assert not self._pods()
        output = self.helm("uninstall", "accelslice", "--ignore-not-found")
        eventually(gone)
        return output

    def _pods(self):
        return self._cluster.get(NAMESPACE, "pods")["items"]

    def pod(self):
        names = [pod["metadata"]["name"] for pod in self._pods()]
        assert len(names) == 1, names
        return names[0]

    def token(self):
        """One like the daemon's own."""
        return self.kubectl("create", "token", "accelslice", "--bound-object-kind=Pod",
                            f"--bound-object-name={self.pod()}").strip()

    def try_call(self, method, path, body, token=None):
        """The API server's answer to a dry run, by default with a token like the daemon's own. Not
        through kubectl, which would read the object first."""
        content_type = "strategic-merge-patch+json" if method == "PATCH" else "json"
        if method == "DELETE":
            body = body | {"dryRun": ["All"]}
        return json.loads(run(*self._cluster.on_node(
            "curl", "--silent", "--show-error", "--noproxy", "*", "--request", method,
            "--cacert", self._cluster.directory / "tls.crt",
            "--oauth2-bearer", token or self.token(),
            "--header", f"Content-Type: application/{content_type}", "--data", json.dumps(body),
            f"https://127.0.0.1:6443{path}?dryRun=All")))

    def exec(self, *command):
        return self.kubectl("exec", "daemonset/accelslice", "--container=accelslice", "--",
                            *command)

    def status(self):
        return json.loads(self.exec("accelslice", "status", "--output=json"))
