"""Objects in the API server, through one `kubectl proxy`: a kubectl for each call would take more
CPU than the pods do."""

import http.client
import json
import socket
import subprocess

from history import PODS
from waiting import eventually

RESOURCE_API = "/apis/resource.k8s.io/v1"
JOBS = "/apis/batch/v1/namespaces/default/jobs"
COLLECTIONS = {"Pod": PODS, "Job": JOBS, "Node": "/api/v1/nodes",
               "ResourceSlice": f"{RESOURCE_API}/resourceslices",
               "ResourceClaim": f"{RESOURCE_API}/namespaces/default/resourceclaims"}
TIMEOUT_SECONDS = 10


class Unavailable(Exception):
    """The call may or may not have taken effect."""


class Api:
    """The proxy runs on the node, and ends with it. Any call may be repeated."""

    def __init__(self, cluster):
        self._socket = str(cluster.directory / "api.sock")
        self._proxy = subprocess.Popen(
            cluster.on_node("kubectl", "proxy", f"--unix-socket={self._socket}"),
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def pods(self):
        return {pod["metadata"]["name"]: pod for pod in self.items("Pod")}

    def items(self, kind, query=""):
        return self._call("GET", COLLECTIONS[kind] + query)["items"]

    def await_proxy(self):
        def answers():
            try:
                self.pods()
            except Unavailable as error:
                raise AssertionError(error) from error
        eventually(answers)

    def create(self, manifest):
        self._call("POST", COLLECTIONS[manifest["kind"]], json.dumps(manifest))

    def delete(self, name, force):
        self._call("DELETE", f"{PODS}/{name}{'?gracePeriodSeconds=0' if force else ''}")

    def delete_job(self, name):
        self._call("DELETE", f"{JOBS}/{name}?propagationPolicy=Background")

    def _call(self, method, path, body=None):
        connection = http.client.HTTPConnection("localhost")
        try:
            with socket.socket(socket.AF_UNIX) as connection.sock:
                connection.sock.settimeout(TIMEOUT_SECONDS)
                connection.sock.connect(self._socket)
                connection.request(method, path, body, {"Content-Type": "application/json"})
                reply = connection.getresponse()
                text = reply.read()
        except (OSError, http.client.HTTPException) as error:
            raise Unavailable(f"{method} {path}: {error}") from error
        if reply.status >= 300 and (method, reply.status) not in (("POST", 409), ("DELETE", 404)):
            raise Unavailable(f"{method} {path}: {reply.status} {text}")
        return json.loads(text)
