"""What goes wrong in each run of the soak, and which failures of pods it then accepts."""

from dataclasses import dataclass

from soak.blame import Cause

FULL_LENGTH = 500


@dataclass(frozen=True)
class Scenario:
    faults: dict  # How many of each kind come in a run of full length.
    excused: set  # Any other cause of a failed pod fails the run.
    # Else the daemon is a host service: a kubelet restarts a killed container ever more slowly.
    from_chart: bool
    checks_footprint: bool = False
    # The vendors whose cards belong to DRA, as far as the cluster's release can slice them.
    dra_vendors: tuple = ()


SCENARIOS = {
    "overload": Scenario({}, set(), from_chart=True, checks_footprint=True),
    "restarts": Scenario({"kubelet kill": 10, "API outage": 4, "upgrade": 5},
                         {Cause.CUT_OFF_BY_KUBELET, Cause.DELETED_POD_COUNTED}, from_chart=True),
    "kills": Scenario({"daemon kill": 15}, {Cause.DAEMON_DOWN}, from_chart=False),
    "both-apis": Scenario(
        {"kubelet kill": 6, "API outage": 4, "daemon kill": 8},
        {Cause.CUT_OFF_BY_KUBELET, Cause.DELETED_POD_COUNTED, Cause.DAEMON_DOWN,
         Cause.JOINT_RESTART}, from_chart=False, dra_vendors=("amd", "ascend", "gaudi")),
    # A card can fail between a pod's binding and its admission, so this one has no such target.
    "chaos": Scenario(
        dict.fromkeys(("kubelet kill", "containerd kill", "daemon kill", "API outage",
                       "card failure", "card hang"), 10),
        set(Cause) - {Cause.EVICTED, Cause.ENDED}, from_chart=False, checks_footprint=True),
}
