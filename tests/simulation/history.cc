#include "tests/simulation/history.h"

#include "tests/simulation/invariants.h"
#include "tests/unit/ledger_steps.h"

namespace accelslice::sim {
namespace {

constexpr size_t kMaxPods = 10;

class History {
 public:
  History(const std::vector<Vendor*>& vendors, Dice& dice, Tally& tally)
      : dice_(dice), tally_(tally), machine_(vendors, dice, tally) {
    machine_.SetFaultOdds(3 << dice.Below(4));
    machine_.ScanAll();
  }

  void Step() {
    Operate();
    if (machine_.dead()) {
      machine_.Restart();
      if (!dice_.OneIn(8)) machine_.ScanAll();
    }
    CheckRunningPods(pods_, machine_);
    CheckAdministratorsPartitions(machine_);
    CheckReservationsHold(machine_);
  }

  void End() { CheckNothingLeaks(machine_); }

 private:
  Ledger& ledger() { return machine_.ledger(); }

  void Operate() {
    const int roll = dice_.Below(200);
    if (pods_.empty() || (roll < 60 && pods_.size() < kMaxPods)) {
      AllocationRequest request = machine_.NewRequest();
      LivePod& pod = pods_[request.owner.uid];
      pod.request = std::move(request);
      if (dice_.OneIn(3)) {
        ++tally_[ledger().Reserve(pod.request).ok() ? "reservations" : "refused reservations"];
      } else {
        Prepare(pod);
      }
    } else if (roll < 110) {
      EndPod();
    } else if (roll < 140) {
      Prepare(dice_.Among(pods_).second);
    } else if (roll < 144) {
      AllocateAgain(dice_.Among(pods_).second);
    } else if (roll < 148) {
      // A call that was overtaken by its pod's end.
      if (ended_) ledger().Prepare(*ended_).IgnoreError();
    } else if (roll < 170) {
      CollectGarbage().IgnoreError();
    } else if (roll < 178) {
      RestoreGrants(ledger()).IgnoreError();
    } else if (roll < 186) {
      machine_.ChangeHealth(machine_.AnyDevice());
    } else if (roll < 190) {
      const auto reason = dice_.OneIn(8) ? std::optional<std::string>("repairs") : std::nullopt;
      ledger().Cordon(machine_.AnyDevice().id.str(), reason).IgnoreError();
    } else if (roll < 194) {
      machine_.PartitionByHand(machine_.AnyDevice());
    } else if (roll < 197) {
      machine_.DestroyByHand();
    } else if (roll < 199) {
      machine_.Restart();
      machine_.ScanAll();
      ++tally_["restarts"];
    } else {
      for (auto& [uid, pod] : pods_) pod = {pod.request};
      machine_.Reboot();
      machine_.ScanAll();
      ++tally_["reboots"];
    }
  }

  void Prepare(LivePod& pod) {
    const std::shared_ptr<const Snapshot> before = ledger().snapshot();
    if (!ledger().Prepare(pod.request).ok() || !pod.specs.empty()) return;
    StartContainers(pod, machine_, tally_);
    if (before->GrantOf(pod.request.owner.uid) != nullptr) return;
    for (const Share& share : pod.shares) {
      Require(
          share.device->health.healthy() && !before->records->cordons.contains(share.device->id),
          share.device->id.str(), " was granted while out of service");
    }
  }

  // The kubelet stops the pod, and allocates it under new names.
  void AllocateAgain(LivePod& pod) {
    pod = {pod.request};
    for (ContainerRequest& container : pod.request.containers)
      container.cdi_names = {machine_.NewName()};
    Prepare(pod);
  }

  void EndPod() {
    ended_ = dice_.Among(pods_).second.request;
    pods_.erase(ended_->owner.uid);
    ledger().CancelReservation(ended_->owner.uid);
    if (!dice_.OneIn(4)) ReleaseNow(ledger(), ended_->owner.uid).IgnoreError();
  }

  absl::Status CollectGarbage() {
    absl::Status status;
    const std::shared_ptr<const Records> records = ledger().snapshot()->records;
    for (const auto& [uid, grant] : records->grants) {
      if (!pods_.contains(uid)) status.Update(ReleaseNow(ledger(), uid));
    }
    status.Update(DestroyLeftovers(ledger()));
    return status;
  }

  Dice& dice_;
  Tally& tally_;
  Machine machine_;
  LivePods pods_;
  std::optional<AllocationRequest> ended_;
};

}  // namespace

void RunHistory(uint32_t seed, std::span<const std::unique_ptr<Vendor>> vendors, Tally& tally) {
  Dice dice(seed);
  History history(ChooseVendors(seed, vendors, dice), dice, tally);
  int done = 0;
  try {
    for (; done < kOperationsPerSeed; ++done) history.Step();
    history.End();
  } catch (const std::exception& breach) {
    throw std::runtime_error(absl::StrCat("after ", done, " operations: ", breach.what()));
  }
  tally["operations"] += done;
}

}  // namespace accelslice::sim
