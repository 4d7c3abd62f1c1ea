#include "tests/simulation/concurrent_history.h"

#include <array>
#include <atomic>
#include <future>
#include <latch>

#include "tests/simulation/invariants.h"
#include "tests/unit/ledger_steps.h"

namespace accelslice::sim {
namespace {

constexpr int kThreads = 5;
constexpr size_t kMaxOwnersPerThread = 2;

// What the threads share. The machine's lock guards `owners` and `tally`.
struct SharedNode {
  Machine machine;
  Tally& tally;
  LiveOwners owners;
  // The daemon never destroys one backend's leftovers on two threads.
  std::mutex destroying;
  std::atomic<int> operations_under_way = 0;
};

// One thread. Only it starts and ends its own owners, but any thread may release or restore them.
class Caller {
 public:
  Caller(SharedNode& node, uint32_t seed) : node_(node), machine_(node.machine), dice_(seed) {}

  void Step() {
    const bool overlaps = node_.operations_under_way++ > 0;
    Operate();
    --node_.operations_under_way;
    const std::unique_lock lock = machine_.Lock();
    ++node_.tally["operations"];
    if (overlaps) ++node_.tally["operations that began during another"];
    CheckRunningOwners(node_.owners, machine_);
    CheckAdministratorsPartitions(machine_);
  }

 private:
  Ledger& ledger() { return machine_.ledger(); }

  void Operate() {
    const int roll = dice_.Below(100);
    if (own_.empty() || (roll < 25 && own_.size() < kMaxOwnersPerThread)) {
      AddOwner();
    } else if (roll < 45) {
      EndOwner();
    } else if (roll < 55) {
      Prepare(dice_.Among(own_));
    } else if (roll < 72) {
      ReleaseEndedOwners();
    } else if (roll < 82) {
      const std::lock_guard lock(node_.destroying);
      DestroyLeftovers(ledger()).IgnoreError();
    } else if (roll < 89) {
      RestoreGrants(ledger()).IgnoreError();
    } else if (roll < 91) {
      const std::unique_lock lock = machine_.Lock();
      machine_.Move(machine_.AnyDevice());
    } else if (roll < 94) {
      const std::unique_lock lock = machine_.Lock();
      machine_.ChangeHealth(machine_.AnyDevice());
    } else if (roll < 97) {
      const auto reason = dice_.OneIn(8) ? std::optional<std::string>("repairs") : std::nullopt;
      ledger().Cordon(AnyDevice().id.str(), reason).IgnoreError();
    } else {
      Reconfigure(AnyDevice().backend);
    }
  }

  Device AnyDevice() {
    const std::unique_lock lock = machine_.Lock();
    return machine_.AnyDevice();
  }

  // A new one, or one that returns under its UID, perhaps before it has been released.
  void AddOwner() {
    std::unique_lock lock = machine_.Lock();
    AllocationRequest request = ended_ && dice_.OneIn(2) ? *ended_ : machine_.NewRequest();
    ended_.reset();
    for (ContainerRequest& container : request.containers) {
      container.cdi_names = {machine_.NewName()};
    }
    node_.owners[request.owner.uid] = {request};
    lock.unlock();
    Prepare(own_.emplace_back(std::move(request)));
  }

  void Prepare(const AllocationRequest& request) {
    if (!ledger().Prepare(request).ok()) return;
    const std::unique_lock lock = machine_.Lock();
    LiveOwner& owner = node_.owners.at(request.owner.uid);
    if (owner.specs.empty()) StartContainers(owner, machine_, node_.tally);
  }

  void EndOwner() {
    ended_ = dice_.Among(own_);
    std::erase(own_, *ended_);
    const std::unique_lock lock = machine_.Lock();
    node_.owners.erase(ended_->owner.uid);
  }

  // Like the garbage collector, it acts on what may no longer be true.
  void ReleaseEndedOwners() {
    const std::shared_ptr<const Snapshot> snapshot = ledger().snapshot();
    std::vector<std::string> ended;
    {
      const std::unique_lock lock = machine_.Lock();
      for (const auto& [uid, grant] : snapshot->records->grants) {
        if (!node_.owners.contains(uid)) ended.push_back(uid);
      }
    }
    for (const std::string& uid : ended) ledger().Release(uid, snapshot->generation).IgnoreError();
  }

  void Reconfigure(const std::string& backend) {
    ledger().Reconfigure({.name = backend}, [&](const std::set<DeviceId>& held) {
      const std::unique_lock lock = machine_.Lock();
      for (const auto& [uid, owner] : node_.owners) {
        for (const Share& share : owner.shares) {
          Require(share.device->backend != backend || held.contains(share.device->id),
                  share.device->id.str(), " may be reconfigured under running owner ", uid);
        }
      }
    });
  }

  SharedNode& node_;
  Machine& machine_;
  Dice dice_;
  std::vector<AllocationRequest> own_;
  std::optional<AllocationRequest> ended_;
};

}  // namespace

void RunConcurrentHistory(uint32_t seed, std::span<const std::unique_ptr<Vendor>> vendors,
                          Tally& tally) {
  Dice dice(seed);
  SharedNode node = {Machine(ChooseVendors(seed, vendors, dice), dice, tally), tally};
  node.machine.SetFaultOdds(6 << dice.Below(4));
  node.machine.ScanAll();
  node.machine.ShareBetweenThreads();

  std::latch start(kThreads);
  std::array<std::future<void>, kThreads> threads;
  for (uint32_t i = 0; i < kThreads; ++i) {
    threads[i] = std::async(std::launch::async, [&, i] {
      Caller caller(node, seed * kThreads + i);
      start.arrive_and_wait();
      for (int done = 0; done < kOperationsPerSeed / kThreads; ++done) caller.Step();
    });
  }
  for (std::future<void>& thread : threads) thread.get();
  CheckNothingLeaks(node.machine);
}

}  // namespace accelslice::sim
