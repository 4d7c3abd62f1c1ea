"""Takes pods through their lives, and accounts for every container that ends."""

import time
from collections import Counter
from dataclasses import dataclass, field
from random import Random

from api_proxy import Api, Unavailable
from soak import plans, require
from soak.containers import Containers
from soak.hardware import VENDORS
from waiting import TIMEOUT_SECONDS

# A pod is deleted if by then it has no node, has no devices, or has not started.
SCHEDULING_SECONDS = 5
PLACING_SECONDS = 15
STARTING_SECONDS = 90
# What the kubelet says of a pod that it admits again before any plugin has registered.
TOO_EARLY = "no healthy devices present"


@dataclass
class Life:
    plan: plans.Plan
    created: float = None  # When the API server first listed it.
    started: float = None  # When all its lasting containers ran.
    running: dict = field(default_factory=dict)  # Containers by name.
    seen: set = field(default_factory=set)  # Their names, and those of the ended ones.
    ending: str = None  # Set once the soak has asked it to end.
    lost: float = None  # When a container of it ended unasked.


class Workload:
    def __init__(self, cluster, audit, faults, seed):
        self._api = Api(cluster)
        self._api_error = None  # That of the last step.
        self._audit = audit
        self._faults = faults
        self._containers = Containers(cluster)
        self._plans = {vendor: plans.endless(vendor, Random(f"{seed} {vendor.name}"))
                       for vendor in VENDORS.values()}
        self._lives = {plan.name: Life(plan) for plan in plans.witnesses()}
        self.lifetimes = []  # The plans of pods that ran and ended as planned.
        self.others = Counter()  # What became of the rest.

    def refill(self, goal):
        """Adds pods, but no more than may be needed to reach this many lifetimes."""
        transient = self._transient()
        counts = Counter(life.plan.asks["main"].vendor for life in transient)
        wanted = [(place, vendor) for vendor in self._plans
                  for place in range(counts[vendor], 4 if vendor.sliced else 1)]
        wanted.sort(key=lambda each: each[0])
        for _, vendor in wanted[:max(0, goal - len(self.lifetimes) - len(transient))]:
            plan = next(self._plans[vendor])
            self._lives[plan.name] = Life(plan)

    def assert_at_rest(self):
        """Only witnesses are left, and they all run."""
        assert not self._api_error, self._api_error
        for life in self._lives.values():
            assert life.plan.is_witness and life.started and not (life.ending or life.lost), life

    def describe(self):
        return f"the pods are {self._transient()}, and the API's error is {self._api_error}"

    def dismiss_witnesses(self):
        for life in self._lives.values():
            life.ending = "deletion"

    def step(self):
        self._follow_containers()
        try:
            self._follow_pods()
            self._api_error = None
        except Unavailable as error:
            self._api_error = error  # The next step sees which calls took effect.

    def _transient(self):
        return [life for life in self._lives.values() if not life.plan.is_witness]

    def _follow_containers(self):
        for container in self._containers.reap():
            life = self._lives[container.pod]
            del life.running[container.name]
            if not life.ending and container.name != "init":
                life.lost = time.monotonic()
        started = {}
        for container in self._containers.discover():
            life = self._lives.get(container.pod)
            require(life and container.name not in life.running, f"{container} runs unasked")
            life.running[container.name] = container
            life.seen.add(container.name)
            started[container] = life.plan.asks[container.name]
        self._audit.check(started)

        now = time.monotonic()
        for life in self._lives.values():
            if not life.started and not life.ending and life.seen == life.plan.asks.keys():
                life.started = now
            if life.started and now > life.started + life.plan.seconds and not life.lost:
                life.ending = life.plan.ending
            for name, container in life.running.items():
                if name == "init" or life.ending == "exit":
                    container.tell_to_exit()

    def _follow_pods(self):
        pods = self._api.pods()
        for name, life in list(self._lives.items()):
            if pod := pods.get(name):
                life.created = life.created or time.monotonic()
                self._judge(life, pod)
                force = life.ending == "forced deletion"
                exiting = life.ending == "exit" and not _is_over(pod)
                if force or (life.ending and not exiting
                             and "deletionTimestamp" not in pod["metadata"]):
                    self._api.delete(name, force)
            elif not life.created:
                self._api.create(life.plan.manifest())
            elif not life.running:
                self._retire(life)

    def _judge(self, life, pod):
        """Ends a pod that has failed or waited too long."""
        if life.ending:
            return
        name, status, reasons = life.plan.name, pod["status"], _reasons(pod)
        # A killed kubelet or containerd breaks off the starts that are under way.
        if "StartError" in reasons or _start_was_repeated(pod):
            life.ending = "failed to start in the runtime"
            print(f"  {name} {life.ending}: {reasons.get('StartError', 'it was made again')}")
        elif _is_over(pod):
            cause = status.get("message") or str(reasons)
            if life.started:
                excused = (TOO_EARLY in cause and "init" in life.plan.asks
                           and self._faults.kubelet_may_have_missed_daemon())
                require(excused, f"{name} was ended while it ran: {status}")
                life.ending = "had an init container, and was killed by a restarted kubelet"
            else:
                life.ending = f"failed before it had started ({status.get('reason', 'other')})"
            print(f"  {name} {life.ending}: {cause}")
        elif life.lost:
            require(time.monotonic() < life.lost + TIMEOUT_SECONDS,
                    f"a container of {name} ended unasked: {status}")
        elif not life.started and not life.plan.is_witness:
            waited = time.monotonic() - life.created
            if "nodeName" not in pod["spec"] and waited > SCHEDULING_SECONDS:
                life.ending = "deleted unscheduled"
            elif "CreateContainerConfigError" in reasons and waited > PLACING_SECONDS:
                life.ending = "deleted while it waited for its devices"
            elif waited > STARTING_SECONDS:
                life.ending = "deleted while it was starting"
                print(f"  {name} {life.ending}: {reasons}")

    def _retire(self, life):
        require(life.ending, f"{life.plan.name} was deleted unasked")
        del self._lives[life.plan.name]
        if life.ending != life.plan.ending:
            self.others[life.ending] += 1
            if life.plan.is_witness:
                self._lives[life.plan.name] = Life(life.plan)
        elif not life.plan.is_witness:
            self.lifetimes.append(life.plan)


def _is_over(pod):
    return pod["status"]["phase"] in ("Failed", "Succeeded")


def _container_statuses(pod):
    status = pod["status"]
    return status.get("initContainerStatuses", []) + status.get("containerStatuses", [])


def _start_was_repeated(pod):
    """The kubelet has replaced a container that the runtime never reported as started.

    Its process may have begun: containerd ends such a one as it comes back from a kill.
    """
    return any(each["restartCount"] > 0 and "waiting" in each["lastState"]
               for each in _container_statuses(pod))


def _reasons(pod):
    """Why its containers wait or have ended, each with its message."""
    return {state["reason"]: state.get("message") for each in _container_statuses(pod)
            for state in (*each["state"].values(), *each["lastState"].values())
            if "reason" in state}
