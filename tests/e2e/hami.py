"""Volcano's and HAMi's side of a binding, played on the real API server."""

import json
import time
from dataclasses import dataclass

from cluster import NODE
from waiting import eventually

LOCK = "hami.io/mutex.lock"
PHASE = "hami.io/bind-phase"
HANDSHAKES = [f"hami.io/node-handshake-{word}" for word in ("Ascend910B3", "dcu", "xpu")]
TEMPLATES = {16384: "vir05_1c_16g", 32768: "vir10_3c_32g"}


@dataclass(frozen=True)
class Kind:
    """A kind of device as the schedulers know it."""

    word: str
    register_key: str
    resources: tuple  # Count, memory and, where there is one, cores.

    def limits(self, *memory_and_cores):
        """Limits for one device."""
        return dict(zip(self.resources, (1, *memory_and_cores)))


ASCEND = Kind("Ascend910B3", "hami.io/node-register-Ascend910B3",
              ("huawei.com/Ascend910B3", "huawei.com/Ascend910B3-memory"))
AMD = Kind("amd", "hami.io/node-amd-register",
           ("amd.com/gpu", "amd.com/gpumem", "amd.com/gpucores"))
HYGON = Kind("dcu", "hami.io/node-dcu-register",
             ("hygon.com/dcunum", "hygon.com/dcumem", "hygon.com/dcucores"))
KUNLUN = Kind("xpu", "hami.io/node-register-xpu",
              ("kunlunxin.com/vxpu", "kunlunxin.com/vxpu-memory"))
NVIDIA = Kind("vgpu", "hami.io/node-nvidia-register",
              ("nvidia.com/gpu", "nvidia.com/gpumem", "nvidia.com/gpucores"))


@dataclass(frozen=True)
class Choice:
    """What the scheduler chose for one container. `card` is an entry of the node's register."""

    kind: Kind
    card: dict
    memory_mib: int
    cores: int = 0

    def is_on(self, device):
        """An Ascend chip is registered by its die id, which ends the daemon's id."""
        return device["id"].endswith(self.card["id"])


class Scheduler:
    def __init__(self, cluster):
        self._cluster = cluster

    def cards(self, kind):
        """Waits for the daemon to register the kind."""
        def registered():
            text = self._node_annotations().get(kind.register_key)
            assert text
            return _parse_records(text) if kind == HYGON else json.loads(text)
        return eventually(registered)

    def bind(self, *bindings):
        """Creates the pods, then binds them all at once."""
        self.choose(*bindings)
        self.bind_chosen(*(manifest["metadata"]["name"] for manifest, *_ in bindings))

    def choose(self, *bindings, seconds_ago=0):
        """Creates the pods, annotated but unbound. A binding is a manifest followed by the choices
        for its containers, in their order. A container with several devices has a list."""
        for manifest, *choices in bindings:
            manifest["spec"]["schedulerName"] = "played"
            manifest["metadata"]["annotations"] = _annotations(choices, time.time() - seconds_ago)
        self._cluster.create(*(manifest for manifest, *_ in bindings))

    def bind_chosen(self, *pod_names, node=NODE):
        self._cluster.create(*({"apiVersion": "v1", "kind": "Binding", "metadata": {"name": name},
                                "target": {"kind": "Node", "name": node}} for name in pod_names))

    def take_lock(self, pod_name=None):
        """HAMi's lock names the pod, and Volcano's does not. Returns the lock."""
        lock = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        if pod_name:
            lock += f",default,{pod_name}"
        self._cluster.kubectl("annotate", "node", NODE, f"{LOCK}={lock}")
        return lock

    def lock(self):
        return self._node_annotations().get(LOCK)

    def await_completed(self, pod_name, phase="success", lock=None):
        """Waits for the pod's bind phase, with the node's lock as given."""
        def completed():
            assert self._cluster.get("pod", pod_name)["metadata"]["annotations"][PHASE] == phase
            assert self.lock() == lock
        eventually(completed)

    def set_handshakes(self, *values):
        """One for each kind that has a handshake."""
        self._cluster.kubectl("annotate", "--overwrite", "node", NODE,
                              *map("{}={}".format, HANDSHAKES, values))

    def await_handshakes(self, since):
        """Waits until each is a report from between that time and now."""
        def reported():
            annotations = self._node_annotations()
            for key in HANDSHAKES:
                assert _report(since) <= annotations[key] <= _report(time.time()), key
        eventually(reported)

    def forget_node(self):
        """Removes the lock and the registers, which outlive a daemon."""
        keys = [f"{key}-" for key in self._node_annotations() if key.startswith("hami.io/")]
        if keys:
            self._cluster.kubectl("annotate", "node", NODE, *keys)

    def _node_annotations(self):
        return self._cluster.get("node", NODE)["metadata"].get("annotations", {})


def _report(when):
    return time.strftime("Reported_%Y.%m.%d %H:%M:%S", time.gmtime(when))


def _parse_records(text):
    records = (record.split(",") for record in text.split(":") if record)
    return [{"id": fields[0], "type": fields[4]} for fields in records]


def _record(choice):
    return f"{choice.card['id']},{choice.card['type']},{choice.memory_mib},{choice.cores}:"


def _annotations(choices, bind_time):
    annotations = {"hami.io/vgpu-node": NODE, "hami.io/bind-time": str(int(bind_time)),
                   PHASE: "allocating"}
    containers = [each if isinstance(each, list) else [each] for each in choices]
    for kind in {container[0].kind for container in containers}:
        chosen = [container for container in containers if container[0].kind == kind]
        text = "".join("".join(map(_record, container)) + ";" for container in chosen)
        annotations[f"hami.io/{kind.word}-devices-allocated"] = text
        annotations[f"hami.io/{kind.word}-devices-to-allocate"] = text
        if kind == ASCEND:
            annotations[f"huawei.com/{kind.word}"] = json.dumps(
                [{"UUID": each.card["id"], "temp": TEMPLATES.get(each.memory_mib, "")}
                 for container in chosen for each in container])
    return annotations
