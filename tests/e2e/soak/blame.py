"""Why a pod failed. No pod of the soak is at fault itself, so each failure counts."""

import math
import time
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum

# What the kubelet says of a pod that it admits while no plugin has registered the resource.
_NO_PLUGIN = "no healthy devices present"
# How long after its plugins have registered a restarted kubelet may admit its old pods again.
_READMISSION_SECONDS = 5
# How long after that the API server may take to show it.
_SHOWING_SECONDS = 60
# How long a running kubelet takes to stop a pod that was deleted by force, and free its devices.
_FREEING_SECONDS = 3


class Cause(Enum):
    CUT_OFF_BY_KUBELET = "start cut off by the kubelet's end"
    DELETED_POD_COUNTED = "refused by a restarted kubelet that counted a pod deleted by force"
    DAEMON_DOWN = "admitted while the daemon was down"
    JOINT_RESTART = "killed by a kubelet that restarted together with the daemon"
    ADMISSION = "failed admission"
    START = "failed to start"
    EVICTED = "evicted"
    ENDED = "ended while it ran"
    FINISHED = "failed after its work was done"


@dataclass
class Outage:
    """From just before a fault until what it hit serves again, in seconds since the epoch."""

    kind: str
    began: float = field(default_factory=time.time)
    ended: float = math.inf


@dataclass
class ForcedDeletion:
    resources: set
    moment: float = field(default_factory=time.time)


def find_failure(pod, outages, forced_deletions, ran, finished):
    """(Cause, Kubernetes' words), or None for a pod that has not failed.

    `ran`: all its containers were seen running. `finished`: they were then told to exit.
    """
    status = pod["status"]
    for each in container_statuses(pod):
        end = each["state"].get("terminated", {})
        if end.get("reason") == "StartError" and each["name"] != "sidecar":
            cut_off = ("cancel" in end["message"]
                       and _during(outages, "kubelet kill", end["finishedAt"]))
            return Cause.CUT_OFF_BY_KUBELET if cut_off else Cause.START, end["message"]
    if not finished and "deletionTimestamp" in pod["metadata"] and "reason" not in status:
        return Cause.EVICTED, "it is being deleted"
    if status["phase"] != "Failed":
        return None

    words = status.get("message") or str([each["state"] for each in container_statuses(pod)])
    if finished:
        return Cause.FINISHED, words
    if ran:
        joint = (_NO_PLUGIN in words and _restarted_together(outages)
                 and any(each["name"] == "init" for each in pod["spec"].get("initContainers", [])))
        return Cause.JOINT_RESTART if joint else Cause.ENDED, words
    if "reason" not in status:
        return Cause.START, words
    # A pod's start time is when the kubelet first judged it.
    if any(f"devices unavailable for {resource}." in words
           for deletion in forced_deletions
           if _unseen_by_kubelet(deletion, outages, status["startTime"])
           for resource in deletion.resources):
        return Cause.DELETED_POD_COUNTED, words
    down = _during(outages, "daemon kill", status["startTime"])
    return Cause.DAEMON_DOWN if down else Cause.ADMISSION, words


def container_statuses(pod):
    status = pod["status"]
    return status.get("initContainerStatuses", []) + status.get("containerStatuses", [])


def _during(outages, kind, timestamp):
    """Kubernetes rounds its times down to a second."""
    moment = datetime.fromisoformat(timestamp).timestamp()
    return any(each.kind == kind and math.floor(each.began) <= moment <= each.ended
               for each in outages)


def _unseen_by_kubelet(deletion, outages, timestamp):
    """At `timestamp` a kubelet was admitting its first pods, and none had run since `deletion`."""
    judged = datetime.fromisoformat(timestamp).timestamp()
    since = math.inf
    for each in reversed(outages):
        if each.kind != "kubelet kill" or math.floor(each.began) > judged:
            continue
        if each.ended + _READMISSION_SECONDS >= min(since, judged):
            since = each.began
    return since - _FREEING_SECONDS <= deletion.moment < judged + 1


def _restarted_together(outages):
    return any(daemon.began < kubelet.ended + _READMISSION_SECONDS and kubelet.began < daemon.ended
               and time.time() < kubelet.ended + _SHOWING_SECONDS
               for kubelet in outages if kubelet.kind == "kubelet kill"
               for daemon in outages if daemon.kind == "daemon kill")
