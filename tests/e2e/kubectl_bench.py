"""Measures `kubectl accelslice` over many nodes, through the real kubectl and API server. The nodes
are objects without a kubelet, whose daemons' addresses lead to one stand-in server.
It fails only if it cannot measure: a missed target is a result."""

import argparse
import contextlib
import http.server
import ipaddress
import json
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from amd import GPU
from benchmarks import Manifest, print_row
from chart import render
from cluster import Cluster
from commands import run
from kubectl_plugin import KubectlPlugin
from plugin import Daemon
from pods import pod

TARGET_SECONDS = 5
RUNS = 5
# They exist only in the node's own network namespace.
ADDRESSES = ipaddress.ip_network("10.77.0.0/16")
PORT, CLOSED_PORT = 9411, 9412
# Of each hundred nodes.
HANGING, DEAD = {49, 99}, {24, 74}


class StandIn(http.server.ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, status: Manifest) -> None:
        super().__init__(("", PORT), Handler)
        self.text = json.dumps(status | {"node": "NAME"}, indent=2)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        index = int(ipaddress.ip_address(self.connection.getsockname()[0])) - int(ADDRESSES[1])
        if index % 100 in HANGING:
            threading.Event().wait()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(self.server.text.replace('"NAME"', f'"gpu-{index}"').encode())


def capture_status(cluster: Cluster, directory: Path) -> Manifest:
    """That of a real daemon, whose eight cards hold sixteen pods."""
    daemon = Daemon(cluster, directory, "mi210", cluster.api_flags)
    with contextlib.ExitStack() as teardown:
        teardown.callback(daemon.remove_hardware)
        daemon.start()
        teardown.callback(daemon.stop)
        teardown.callback(cluster.clear)
        cluster.run_pods(*(pod(f"pod-{i}", GPU.amounts(memory_gib=32)) for i in range(16)))
        return daemon.status()


def add_nodes(cluster: Cluster, count: int) -> None:
    """Each has the chart's pod, and as many images as a kubelet reports."""
    images = [{"names": [f"registry.example/image-{i}@sha256:{'0' * 64}"], "sizeBytes": 1 << 30}
              for i in range(50)]
    templates = {port: render({"port": port})["DaemonSet"]["spec"]["template"]
                 for port in (PORT, CLOSED_PORT)}
    nodes, pods = [], []
    for i in range(count):
        template = templates[CLOSED_PORT if i % 100 in DEAD else PORT]
        address = str(ADDRESSES[i + 1])
        nodes.append({"apiVersion": "v1", "kind": "Node", "status": {"images": images},
                      "metadata": {"name": f"gpu-{i}", "labels": {"pool": "gpu"}}})
        pods.append({"apiVersion": "v1", "kind": "Pod",
                     "metadata": template["metadata"] | {"name": f"accelslice-{i}",
                                                         "namespace": "kube-system"},
                     "spec": template["spec"] | {"nodeName": f"gpu-{i}",
                                                 "serviceAccountName": "default"},
                     "status": {"phase": "Running", "podIP": address, "podIPs": [{"ip": address}]}})
    cluster.create(*nodes, *pods)
    cluster.kubectl("replace", "--subresource=status", "--validate=false", "--filename=-",
                    stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": pods}))


def time_listing(plugin: KubectlPlugin, arguments: list[str], marker: str, expected: int) -> float:
    """The median in seconds. The output must have `marker` as often as expected."""
    times = []
    for _ in range(RUNS):
        start = time.monotonic()
        output = plugin.run(*arguments, "--selector=pool=gpu")
        times.append(time.monotonic() - start)
        assert output.count(marker) == expected, output[-2000:]
    return statistics.median(times)


def measure(directory: Path, count: int) -> None:
    with contextlib.ExitStack() as teardown:
        cluster = Cluster(directory / "node")
        teardown.callback(cluster.down)
        cluster.up()
        status = directory / "status.json"
        status.write_text(json.dumps(capture_status(cluster, directory)))
        run(*cluster.on_node("ip", "route", "add", "local", str(ADDRESSES), "dev", "lo"))
        # It ends with the node.
        subprocess.Popen(cluster.on_node(sys.executable, "-B", __file__, f"--serve={status}"),
                         stderr=subprocess.DEVNULL)
        add_nodes(cluster, count)

        plugin = KubectlPlugin(cluster)
        hanging = [f"gpu-{i}" for i in range(count) if i % 100 in HANGING]
        failing = len(hanging) + sum(i % 100 in DEAD for i in range(count))
        print(f"{count} nodes, of which {len(hanging)} hang and {failing - len(hanging)} refuse")
        for arguments, marker in [(["devices"], "unreachable: "),
                                  (["devices", "--output=json"], '"error": ')]:
            seconds = time_listing(plugin, arguments, marker, failing)
            print_row(" ".join(arguments), seconds, TARGET_SECONDS, "s")
        if hanging:
            cluster.kubectl("label", "nodes", *hanging, "pool-")
        seconds = time_listing(plugin, ["devices"], "MI210", 8 * (count - failing))
        print_row("devices, without the nodes that hang", seconds, TARGET_SECONDS, "s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=200)
    parser.add_argument("--serve", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        StandIn(json.loads(arguments.serve.read_text())).serve_forever()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="bench-", dir="/var/tmp") as directory:
        measure(Path(directory), arguments.nodes)


if __name__ == "__main__":
    main()
