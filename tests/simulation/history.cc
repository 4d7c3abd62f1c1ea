#include "tests/simulation/history.h"

#include <algorithm>
#include <bitset>
#include <set>

#include "backends/hip/core_steps.h"
#include "backends/hip/vdcu.h"
#include "daemon/ledger/container_access.h"
#include "tests/integration/assertions.h"
#include "tests/unit/ledger_steps.h"

namespace accelslice::sim {
namespace {

constexpr size_t kMaxPods = 10;
constexpr int kMaxCus = 512;

// What a running container has of one device.
struct Share {
  const Device* device = nullptr;
  bool whole = false;
  int64_t mebibytes = 0;
  std::bitset<kMaxCus> cus;
  std::set<std::string> functions;  // Nodes that the whole device does not have.
  std::string partition;
};

Share SliceShare(const Device& device, const ContainerEdits& edits, const std::string& partition) {
  Share share = {.device = &device,
                 .mebibytes = std::stoll(edits.env.at("ACCELSLICE_MEMORY_MIB")),
                 .partition = partition};
  if (const auto mask = edits.env.find("HSA_CU_MASK"); mask != edits.env.end()) {
    for (const int cu : Must(hip::ParseRanges(mask->second.substr(2), kMaxCus))) share.cus.set(cu);
  }
  for (const auto& [path, content] : edits.files) {
    for (const int cu : Must(hip::ParseVdcu(content)).cus) share.cus.set(cu);
  }
  for (const DeviceNode& node : edits.nodes) {
    if (std::ranges::count(device.device_nodes, node.host_path) == 0) {
      share.functions.insert(node.host_path);
    }
  }
  return share;
}

bool Overlap(const Share& a, const Share& b) {
  return a.device == b.device &&
         (a.whole || b.whole || (a.cus & b.cus).any() ||
          std::ranges::find_first_of(a.functions, b.functions) != a.functions.end());
}

struct LivePod {
  AllocationRequest request;
  // Both are empty until it runs.
  std::map<std::string, ContainerEdits> specs;
  std::vector<Share> shares;
};

class History {
 public:
  History(const std::vector<Vendor*>& vendors, Dice& dice, Tally& tally)
      : dice_(dice), tally_(tally), machine_(vendors, dice, tally) {
    machine_.SetFaultOdds(3 << dice.Below(4));
    ScanAll();
  }

  void Step() {
    Operate();
    if (machine_.dead()) {
      machine_.Restart();
      if (!dice_.OneIn(8)) ScanAll();
    }
    CheckRunningPods();
    CheckAdministratorsPartitions();
  }

  void CheckNothingLeaks() {
    pods_.clear();
    machine_.SetFaultOdds(0);
    for (const auto& [backend, scanned] : machine_.backends()) {
      for (const Device& device : scanned.devices) machine_.DeviceOf(device.id).health = {};
    }
    ScanAll();
    Must(CollectGarbage());
    CheckAdministratorsPartitions();
    while (!machine_.foreign().empty()) machine_.DestroyByHand();
    Require(machine_.specs().empty(), "a spec has leaked");
    for (const auto& [backend, scanned] : machine_.backends()) {
      for (const Device& device : scanned.devices) {
        Require(device.partitions.empty(), "a partition of ", device.id.str(), " has leaked");
      }
    }
    const std::shared_ptr<const Records> records = ledger().snapshot()->records;
    Require(records->grants.empty() && records->leftovers.empty(), "a record has leaked");
  }

 private:
  Ledger& ledger() { return machine_.ledger(); }

  void Operate() {
    const int roll = dice_.Below(200);
    if (pods_.empty() || (roll < 60 && pods_.size() < kMaxPods)) {
      AllocationRequest request = NewRequest();
      LivePod& pod = pods_[request.owner.uid];
      pod.request = std::move(request);
      Admit(pod);
    } else if (roll < 110) {
      EndPod();
    } else if (roll < 140) {
      Admit(dice_.Among(pods_).second);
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
      ChangeHealth(machine_.AnyDevice());
    } else if (roll < 190) {
      const auto reason = dice_.OneIn(8) ? std::optional<std::string>("repairs") : std::nullopt;
      ledger().Cordon(machine_.AnyDevice().id.str(), reason).IgnoreError();
    } else if (roll < 194) {
      machine_.PartitionByHand(machine_.AnyDevice());
    } else if (roll < 197) {
      machine_.DestroyByHand();
    } else if (roll < 199) {
      machine_.Restart();
      ScanAll();
      ++tally_["restarts"];
    } else {
      for (auto& [uid, pod] : pods_) pod = {pod.request};
      machine_.Reboot();
      ScanAll();
      ++tally_["reboots"];
    }
  }

  void ScanAll() {
    for (const auto& [backend, scanned] : machine_.backends()) machine_.Scan(backend);
  }

  void ChangeHealth(Device& device) {
    const int roll = dice_.Below(16);
    device.health = roll == 0   ? Health::Unhealthy("broken")
                    : roll == 1 ? Health::Unknown("silent")
                                : Health();
    ScanAll();
  }

  std::string NewName() { return absl::StrCat("n", ++names_); }

  AllocationRequest NewRequest() {
    AllocationRequest request = {{NewName()}};
    size_t slices = 0;
    while (request.containers.empty() || dice_.OneIn(4)) {
      const Device& device = machine_.AnyDevice();
      ContainerRequest container = {.name = NewName(), .resource = device.resource};
      container.cdi_names = {container.name};
      if (dice_.OneIn(6)) {
        container.whole = {device.id};
      } else {
        // An init container's slice passes to the next container.
        const bool reuses = !request.containers.empty() && request.containers.back().slice &&
                            request.containers.back().resource == container.resource &&
                            dice_.OneIn(3);
        container.slice = reuses ? slices - 1 : slices++;
        container.request = dice_.AnyRequest(device);
      }
      request.containers.push_back(std::move(container));
    }
    return request;
  }

  void Admit(LivePod& pod) {
    const std::shared_ptr<const Snapshot> before = ledger().snapshot();
    if (!ledger().Prepare(pod.request).ok() || !pod.specs.empty()) return;
    Start(pod);
    if (before->GrantOf(pod.request.owner.uid) != nullptr) return;
    for (const Share& share : pod.shares) {
      Require(
          share.device->health.healthy() && !before->records->cordons.contains(share.device->id),
          share.device->id.str(), " was granted while out of service");
    }
  }

  void Start(LivePod& pod) {
    std::set<DeviceId> whole;
    std::set<size_t> slices;
    for (const ContainerRequest& container : pod.request.containers) {
      const auto spec = machine_.specs().find(container.cdi_names.front());
      Require(spec != machine_.specs().end(), pod.request.owner.uid,
              " was admitted without a spec");
      const ContainerEdits& edits = pod.specs[spec->first] = spec->second.edits;
      const Device& device = machine_.DeviceOf(DeviceId(edits.env.at(kDevicesVariable)));
      if (!container.slice) {
        if (whole.insert(device.id).second) pod.shares.push_back({&device, true});
      } else if (slices.insert(*container.slice).second) {
        pod.shares.push_back(
            SliceShare(device, edits, spec->second.grant->slices.at(*container.slice).partition));
      }
      ++tally_["containers started on " + device.backend];
    }
  }

  // The kubelet stops the pod, and allocates it under new names.
  void AllocateAgain(LivePod& pod) {
    pod = {pod.request};
    for (ContainerRequest& container : pod.request.containers) container.cdi_names = {NewName()};
    Admit(pod);
  }

  void EndPod() {
    ended_ = dice_.Among(pods_).second.request;
    pods_.erase(ended_->owner.uid);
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

  void CheckRunningPods() {
    std::vector<const Share*> shares;
    for (const auto& [uid, pod] : pods_) {
      for (const auto& [name, edits] : pod.specs) {
        const auto spec = machine_.specs().find(name);
        Require(spec != machine_.specs().end() && spec->second.edits == edits,
                "the spec of running pod ", uid, " was changed or removed");
      }
      for (const Share& share : pod.shares) {
        CheckShare(share, shares);
        shares.push_back(&share);
      }
    }
  }

  void CheckShare(const Share& share, std::span<const Share* const> others) const {
    const Device& device = *share.device;
    const std::string& id = device.id.str();
    Require(share.partition.empty() || device.partitions.contains(share.partition), share.partition,
            " of ", id, " was destroyed under a running pod");
    Require(!share.partition.empty() || device.partitions.empty(), id,
            " is partitioned, and in use as if it were not");
    int64_t mebibytes = share.mebibytes;
    for (const Share* other : others) {
      Require(!Overlap(share, *other), "all or part of ", id, " is granted twice");
      if (other->device == &device) mebibytes += other->mebibytes;
    }
    for (const Slice& slice : machine_.foreign()) {
      if (slice.device != device.id) continue;
      Require(slice.partition != share.partition, "a pod has the administrator's partition of ",
              id);
      mebibytes += slice.memory.count();
    }
    Require(mebibytes <= device.memory.count(), "memory of ", id, " is granted twice");
  }

  void CheckAdministratorsPartitions() {
    for (const Slice& slice : machine_.foreign()) {
      Require(machine_.DeviceOf(slice.device).partitions.contains(slice.partition),
              "the administrator's ", slice.partition, " of ", slice.device.str(),
              " was destroyed");
    }
  }

  Dice& dice_;
  Tally& tally_;
  Machine machine_;
  std::map<std::string, LivePod> pods_;
  std::optional<AllocationRequest> ended_;
  int names_ = 0;
};

}  // namespace

void RunHistory(uint32_t seed, std::span<const std::unique_ptr<Vendor>> vendors, Tally& tally) {
  Dice dice(seed);
  // If the two are of one backend, the node has only the second.
  History history({dice.Among(vendors).get(), vendors[seed % vendors.size()].get()}, dice, tally);
  int done = 0;
  try {
    for (; done < kOperationsPerSeed; ++done) history.Step();
    history.CheckNothingLeaks();
  } catch (const std::exception& breach) {
    throw std::runtime_error(absl::StrCat("after ", done, " operations: ", breach.what()));
  }
  tally["operations"] += done;
}

}  // namespace accelslice::sim
