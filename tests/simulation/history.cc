#include "tests/simulation/history.h"

#include "tests/simulation/invariants.h"
#include "tests/unit/ledger_steps.h"

namespace accelslice::sim {
namespace {

constexpr size_t kMaxOwners = 10;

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
    CheckRunningOwners(owners_, machine_);
    CheckAdministratorsPartitions(machine_);
    CheckOffers(owners_, machine_);
    CheckReservationsHold(machine_);
  }

  void End() {
    machine_.SetFaultOdds(0);
    machine_.ScanAll();
    for (auto& [uid, owner] : owners_) {
      if (owner.specs.empty()) continue;
      Require(ledger().WriteSpecs(uid).ok(), "the specs of ", uid, " cannot be restored");
      LiveOwner restarted = {owner.request};
      StartContainers(restarted, machine_, tally_);
      Require(restarted.specs == owner.specs, uid, " restarts on something else");
    }
    CheckNothingLeaks(machine_);
  }

 private:
  Ledger& ledger() { return machine_.ledger(); }

  void Operate() {
    const int roll = dice_.Below(208);
    if (owners_.empty() || (roll < 60 && owners_.size() < kMaxOwners)) {
      AllocationRequest request = machine_.NewRequest();
      LiveOwner& owner = owners_[request.owner.uid];
      owner.request = std::move(request);
      if (owner.request.front_end == FrontEnd::kDevicePlugin && dice_.OneIn(3)) {
        ++tally_[ledger().Reserve(owner.request).ok() ? "reservations" : "refused reservations"];
      } else {
        Prepare(owner);
      }
    } else if (roll < 110) {
      EndOwner();
    } else if (roll < 140) {
      Prepare(dice_.Among(owners_).second);
    } else if (roll < 144) {
      AllocateAgain(dice_.Among(owners_).second);
    } else if (roll < 148) {
      // A call that was overtaken by its owner's end.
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
    } else if (roll < 202) {
      machine_.Move(machine_.AnyDevice());
    } else if (roll < 205) {
      VanishAndReturn(machine_.AnyDevice());
    } else if (roll < 207) {
      if (dice_.OneIn(2)) ledger().SuspendClaims().IgnoreError();
      machine_.Restart();
      machine_.ScanAll();
      ++tally_["restarts"];
    } else {
      for (auto& [uid, owner] : owners_) owner = {owner.request};
      machine_.Reboot();
      machine_.ScanAll();
      ++tally_["reboots"];
    }
  }

  void Prepare(LiveOwner& owner) {
    const std::shared_ptr<const Snapshot> before = ledger().snapshot();
    if (!ledger().Prepare(owner.request).ok() || !owner.specs.empty()) return;
    StartContainers(owner, machine_, tally_);
    if (before->GrantOf(owner.request.owner.uid) != nullptr) return;
    for (const Share& share : owner.shares) {
      Require(
          share.device->health.healthy() && !before->records->cordons.contains(share.device->id),
          share.device->id.str(), " was granted while out of service");
      const Grant* reserved = before->RoomOf(owner.request.owner.uid);
      Require(share.front_end == FrontEnd::kDra ||
                  machine_.ConfiguredFor(*share.device) == FrontEnd::kDevicePlugin ||
                  (reserved != nullptr && reserved->addresses.contains(share.device->id)),
              share.device->id.str(), " took a new pod after it was given to DRA");
    }
  }

  void VanishAndReturn(const Device& device) {
    machine_.SetVanished(device, true);
    for (const auto& [uid, grant] : ledger().snapshot()->GrantsOf(FrontEnd::kDra)) {
      if (!grant->addresses.contains(device.id)) continue;
      const absl::Status written = ledger().WriteSpecs(uid);
      Require(!written.ok(), "the specs of ", uid, " were written for a vanished device");
      if (!absl::IsNotFound(written)) continue;  // The disk has failed.
      for (const std::string& name : grant->request.SpecNames())
        Require(!machine_.specs().at(name).usable, uid, " can restart on a vanished device");
      ++tally_["claims kept off a vanished device"];
    }
    machine_.SetVanished(device, false);
  }

  // The kubelet stops the containers, and the owner is allocated under new names.
  void AllocateAgain(LiveOwner& owner) {
    owner = {owner.request};
    if (owner.request.front_end == FrontEnd::kDra)
      ReleaseNow(ledger(), owner.request.owner.uid).IgnoreError();
    for (ContainerRequest& container : owner.request.containers)
      container.cdi_names = {machine_.NewName()};
    Prepare(owner);
  }

  void EndOwner() {
    ended_ = dice_.Among(owners_).second.request;
    owners_.erase(ended_->owner.uid);
    ledger().CancelReservation(ended_->owner.uid);
    if (!dice_.OneIn(4)) ReleaseNow(ledger(), ended_->owner.uid).IgnoreError();
  }

  absl::Status CollectGarbage() {
    absl::Status status;
    const std::shared_ptr<const Records> records = ledger().snapshot()->records;
    for (const auto& [uid, grant] : records->grants) {
      if (!owners_.contains(uid)) status.Update(ReleaseNow(ledger(), uid));
    }
    status.Update(DestroyLeftovers(ledger()));
    return status;
  }

  Dice& dice_;
  Tally& tally_;
  Machine machine_;
  LiveOwners owners_;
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
