"""Takes Jobs through their lives, and accounts for every pod and container that ends."""

import time
from collections import Counter
from dataclasses import dataclass, field
from random import Random

from api_proxy import Api, Unavailable
from soak import plans, require
from soak.blame import Cause, ForcedDeletion, container_statuses, find_failure
from soak.containers import Containers
from soak.hardware import VENDORS
from waiting import TIMEOUT_SECONDS

# For each vendor, more than its two cards hold beside the witness.
SLICED_JOBS_AT_ONCE = 6
WHOLE_JOBS_AT_ONCE = 2
FAILURE = "failure"


@dataclass
class Life:
    plan: plans.Plan
    submitted: bool = False
    pod_uid: str = None
    listed: bool = False  # The API server has shown its pod.
    bound: float = None  # When it showed the pod on the node.
    started: float = None  # When all its lasting containers ran.
    running: dict = field(default_factory=dict, repr=False)  # Containers by name.
    seen: dict = field(default_factory=dict)  # When each began, also those that have ended.
    waits: set = field(default_factory=set)
    ending: str = None  # Set once the soak has asked it to end.
    lost: float = None  # When a container of it ended unasked.


class Workload:
    def __init__(self, cluster, audit, outages, seed, dra_vendors):
        self._dra_vendors = dra_vendors
        self._api = Api(cluster)
        self._api_error = None  # That of the last step.
        self._audit = audit
        self._outages = outages
        self._forced_deletions = []
        self._containers = Containers(cluster)
        self._plans = {vendor: plans.endless(vendor, Random(f"{seed} {vendor.name}"))
                       for vendor in VENDORS.values()}
        self._lives = {plan.name: Life(plan) for plan in plans.witnesses()}
        self._asks = {}  # By the name of each Job so far.
        self.lifetimes = []  # The plans of pods that ran and ended as planned.
        self.waits = Counter()  # What those had to wait for.
        self.failures = Counter()  # By Cause.
        self.others = Counter()  # What became of the rest.

    def refill(self):
        counts = Counter(life.plan.asks["main"].vendor for life in self._transient())
        for vendor, endless in self._plans.items():
            if counts[vendor] < (SLICED_JOBS_AT_ONCE if vendor.sliced else WHOLE_JOBS_AT_ONCE):
                plan = next(endless)
                self._lives[plan.name] = Life(plan)

    def is_drained(self):
        return not self._transient()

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
        self._follow_plans()
        try:
            self._follow_pods()
            self._api_error = None
        except Unavailable as error:
            self._api_error = error  # The next step repeats the calls.

    def _transient(self):
        return [life for life in self._lives.values() if not life.plan.is_witness]

    def _life_of(self, job_name, pod_uid):
        """None for a second pod, which a Job's controller can make across an API outage."""
        life = self._lives.get(job_name)
        if not life:
            return None
        life.pod_uid = life.pod_uid or pod_uid
        if life.pod_uid == pod_uid:
            return life
        life.ending = life.ending or "deleted since its Job had made two pods"
        return None

    def _follow_containers(self):
        for container in self._containers.reap():
            if life := self._life_of(container.pod, container.pod_uid):
                del life.running[container.name]
                if not life.ending and container.name not in plans.ORDINARY_INIT:
                    life.lost = time.monotonic()
        started = self._containers.discover()
        for container in started:
            if life := self._life_of(container.pod, container.pod_uid):
                require(container.name not in life.running, f"{container} runs twice")
                life.running[container.name] = container
                life.seen[container.name] = time.monotonic()
        self._audit.check({each: self._asks[each.pod][each.name] for each in started})

    def _follow_plans(self):
        now = time.monotonic()
        for life in self._lives.values():
            plan = life.plan
            if not life.started and not life.ending and life.seen.keys() == plan.asks.keys():
                life.started = now
            since = life.bound if plan.ending == plans.CANCELLATION else life.started
            if since and now > since + plan.seconds and not (life.ending or life.lost):
                life.ending = plan.ending
            for name, container in life.running.items():
                if life.ending == "exit" or (name in plans.ORDINARY_INIT
                                             and now >= life.seen[name] + plan.init_seconds):
                    container.tell_to_exit()

    def _follow_pods(self):
        pods = {}
        for pod_name, pod in self._api.pods().items():
            if life := self._life_of(pod["metadata"]["labels"]["app"], pod["metadata"]["uid"]):
                pods[life.plan.name] = pod
            elif "deletionTimestamp" not in pod["metadata"]:
                self._api.delete(pod_name, force=False)
        for name, life in list(self._lives.items()):
            if pod := pods.get(name):
                _note_progress(life, pod)
                self._judge(life, pod)
                self._delete_if_due(life, pod)
            elif life.listed and not life.running:
                self._api.delete_job(name)
                self._retire(life)
            elif not life.listed and not life.submitted:
                self._asks[name] = life.plan.asks
                self._api.create(life.plan.manifest(self._dra_vendors))
                life.submitted = True

    def _judge(self, life, pod):
        """A pod that the soak is deleting may end as it likes."""
        if life.ending not in (None, "exit"):
            return
        if failure := find_failure(pod, self._outages, self._forced_deletions,
                                   bool(life.started), bool(life.ending)):
            self._fail(life, *failure)
        elif self._waits_for_a_witness(pod):
            life.ending = "deleted since the kubelet gave it a card that a witness has in slices"
        elif life.lost and _start_was_repeated(pod):
            life.ending = "deleted after the kubelet had started a container again"
        elif life.lost:
            require(time.monotonic() < life.lost + TIMEOUT_SECONDS,
                    f"a container of {life.plan.name} ended unasked: {pod['status']}")

    def _waits_for_a_witness(self, pod):
        """The kubelet picks a pod's whole devices once and for all, from a list that can lag."""
        return any(f"{container.device_ids} is in use as slices" in message
                   for message in _device_waits(pod) for life in self._lives.values()
                   if life.plan.is_witness for container in life.running.values())

    def _fail(self, life, cause, words):
        print(time.strftime("%T"), f"  {life.plan.name} ({life.plan.shape}) {cause.value}: {words}")
        life.ending = FAILURE
        self.failures[cause] += 1

    def _delete_if_due(self, life, pod):
        exiting = life.ending == "exit" and pod["status"]["phase"] != "Succeeded"
        if life.ending and not exiting and "deletionTimestamp" not in pod["metadata"]:
            force = life.ending == "forced deletion"
            self._api.delete(pod["metadata"]["name"], force=force)
            if force:
                self._forced_deletions.append(ForcedDeletion(
                    {name for ask in life.plan.asks.values() if ask for name in ask.limits()}))

    def _retire(self, life):
        plan = life.plan
        if not life.ending:
            self._fail(life, Cause.EVICTED, "its pod is gone")
        del self._lives[plan.name]
        if life.ending != plan.ending and plan.is_witness:
            self._lives[plan.name] = Life(plan)
        if life.ending == plans.CANCELLATION or life.ending not in (plan.ending, FAILURE):
            self.others[life.ending] += 1
        elif life.ending == plan.ending and not plan.is_witness:
            self.lifetimes.append(plan)
            self.waits.update(life.waits)


def _note_progress(life, pod):
    life.listed = True
    if "nodeName" in pod["spec"]:
        life.bound = life.bound or time.monotonic()
    elif any(each.get("reason") == "Unschedulable" for each in pod["status"].get("conditions", [])):
        life.waits.add("for the scheduler to find room")
    if _device_waits(pod):
        life.waits.add("on the node for a device")


def _device_waits(pod):
    """The daemon's reasons for holding containers back."""
    waits = (each["state"].get("waiting", {}) for each in container_statuses(pod))
    return [wait["message"] for wait in waits if wait.get("reason") == "CreateContainerConfigError"]


def _start_was_repeated(pod):
    """The kubelet has replaced a container that the runtime never reported as started.

    Its process may have begun: containerd ends such a one as it comes back from a kill.
    """
    return any("waiting" in each["lastState"]
               or each["lastState"].get("terminated", {}).get("reason") == "StartError"
               for each in container_statuses(pod))
