// What every backend must do, on every profile. Only the table below knows one from another.
#include <algorithm>
#include <deque>
#include <random>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "daemon/ledger/node_state.h"
#include "tests/integration/assertions.h"
#include "tests/integration/conformance_rig.h"
#include "tests/sim/hardware/profiles.h"

namespace accelslice::sim {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::IsSubsetOf;
using testing::Not;
using testing::SizeIs;

struct Profile {
  const char* name;
  bool partitions = true;         // Whether a slice changes the hardware.
  size_t quarters = 4;            // How many requests for a quarter one device takes.
  bool shares_card_node = false;  // Whether a partition is reached through its card's node too.
};

constexpr Profile kProfiles[] = {
    {.name = "310", .partitions = false, .quarters = 1},
    {"310p"},
    {"910b3"},
    {.name = "950", .partitions = false, .quarters = 1},
    {.name = "a100-mig", .shares_card_node = true},
    {"b60"},
    {"flex170"},
    {.name = "gaudi3", .partitions = false, .quarters = 1},
    {.name = "h100", .partitions = false},
    {.name = "k100", .partitions = false},
    {.name = "max1550", .partitions = false},
    {.name = "mi210", .partitions = false},
    {.name = "mi300x", .partitions = false},
    {"p800"},
    {.name = "r300", .quarters = 3},  // Its finest split is into thirds.
};

using Paths = std::set<std::string>;

// Without those that the runtime makes from their numbers.
Paths NodesOf(const ContainerEdits& edits) {
  Paths paths;
  for (const DeviceNode& node : edits.nodes) {
    if (!node.number) paths.insert(node.host_path);
  }
  return paths;
}

Paths PathsOf(const ContainerEdits& edits) {
  Paths paths = NodesOf(edits);
  for (const Mount& mount : edits.mounts) paths.insert(mount.host_path);
  for (const Hook& hook : edits.hooks) paths.insert(hook.host_path);
  return paths;
}

std::string PodName(size_t number) { return absl::StrCat("pod-", number); }

std::map<PciAddress, DeviceId> IdsOf(const std::vector<Device>& devices) {
  std::map<PciAddress, DeviceId> ids;
  for (const Device& device : devices) ids[device.pci_address] = device.id;
  return ids;
}

class Conformance : public testing::TestWithParam<Profile> {
 protected:
  void Restart() {
    core_.reset();
    core_ = std::make_unique<Core>(host_);
  }

  Request Quarter(std::optional<int> core_percent = 25) const {
    return {Mebibytes::FromGib(devices_.at(0).nominal_gib / 4), core_percent};
  }

  // The slices of pod-0, pod-1 and so on, which together take one device.
  std::vector<Slice> FillDevice(const Request& quarter) {
    std::vector<Slice> slices(GetParam().quarters);
    for (size_t i = 0; i < slices.size(); ++i) {
      slices[i] = Must(core_->AdmitSlice(PodName(i), quarter));
    }
    return slices;
  }

  // As the ledger sees it.
  Device DeviceOf(const Slice& slice) {
    return *Must(core_->ledger().snapshot()->Find(slice.device)).device;
  }

  template <typename Question>
  auto Ask(const DeviceId& id, Question question) {
    const std::shared_ptr<const Snapshot> snapshot = core_->ledger().snapshot();
    return std::invoke(question, NodeState(*snapshot).Find(id));
  }
  Capacity Remaining(const DeviceId& id) { return Ask(id, &DeviceState::Remaining); }
  std::vector<std::string> ForeignPartitions(const DeviceId& id) {
    return Ask(id, [](const DeviceState* device) { return device->usage->ForeignPartitions(); });
  }

  Paths Missing(Paths paths) const {
    std::erase_if(paths, [&](const std::string& path) { return host_.root().Exists(path); });
    return paths;
  }

  // Ends every pod, after which nothing may be left of any.
  void ExpectEmptyingRestores(const Host::Contents& state) {
    ASSERT_OK(core_->Empty());
    ASSERT_EVENTUALLY(host_.ChangesSince(state), IsEmpty());
    EXPECT_THAT(core_->ledger().snapshot()->records->leftovers, IsEmpty());
    EXPECT_THAT(Must(ListDirectory(host_.cdi_dir())), IsEmpty());
  }

  Host host_{GetParam().name};
  std::unique_ptr<Core> core_ = std::make_unique<Core>(host_);
  const std::vector<Device> devices_ = core_->Devices();
  const Host::Contents first_state_ = host_.Read();
};

TEST_P(Conformance, EveryCardIsAHealthyDeviceWithAnIdOfItsOwn) {
  ASSERT_THAT(devices_, SizeIs(host_.cards().size()));
  EXPECT_THAT(core_->ledger().snapshot()->backends.at(host_.backend().name)->problems, IsEmpty());
  std::set<DeviceId> ids;
  for (const Device& device : devices_) {
    EXPECT_THAT(device.id.str(), testing::MatchesRegex(host_.backend().name + "-[A-Za-z0-9._-]+"));
    EXPECT_TRUE(ids.insert(device.id).second) << device.id.str();
    EXPECT_THAT(host_.backend().resources, Contains(device.resource));
    EXPECT_TRUE(device.health.healthy()) << device.health.reason;
    EXPECT_TRUE(device.numa_node.has_value());
    EXPECT_EQ(Remaining(device.id), (Capacity{device.nominal_gib, 100}));
  }
}

TEST_P(Conformance, IdsStayWhenTheDriverNumbersTheCardsInAnotherOrder) {
  const Host other(GetParam().name, Arrangement::kProbedInReverse);
  const std::vector<Device> renumbered = Core(other).Devices();
  ASSERT_EQ(IdsOf(renumbered), IdsOf(devices_));
  EXPECT_NE(renumbered[0].device_nodes, devices_[0].device_nodes);
}

TEST_P(Conformance, AnIdFollowsItsCardToAnotherSlotUnlessThereIsNoSerial) {
  const Host other(GetParam().name, Arrangement::kSlotsSwapped);
  const std::map<PciAddress, DeviceId> before = IdsOf(devices_);
  const std::map<PciAddress, DeviceId> after = IdsOf(Core(other).Devices());
  const std::vector<PciAddress>& slots = host_.cards();
  for (size_t i = 0; i < slots.size(); ++i) {
    const DeviceId& id = before.at(slots[i]);
    const bool by_address = id == DeviceId::FromAddress(host_.backend().name, slots[i]);
    EXPECT_EQ(after.at(slots[by_address ? i : slots.size() - 1 - i]).str(), id.str());
  }
}

TEST_P(Conformance, IdsStayWhenACardIsRemoved) {
  const PciAddress first = host_.cards().front();
  host_.Inject(Fault::kRemove, first);
  ASSERT_EVENTUALLY(core_->DeviceAt(first).health.healthy(), false);
  std::map<PciAddress, DeviceId> ids = IdsOf(devices_);
  EXPECT_EQ(IdsOf(core_->Devices()), ids);
  EXPECT_EQ(std::ranges::count(core_->Devices(), Health(), &Device::health), ids.size() - 1);

  Restart();
  ids.erase(first);
  EXPECT_EQ(IdsOf(core_->Devices()), ids);
}

// The simulator tells whose a path is: it goes when that card does.
TEST_P(Conformance, AWholeDeviceGetsItsOwnPathsAndNoOtherCards) {
  for (const Device& device : devices_) core_->AdmitWhole(device.id.str(), device.id);
  for (const Device& device : devices_) {
    SCOPED_TRACE(device.id.str());
    const ContainerEdits& edits = core_->EditsOf(device.id.str());
    EXPECT_THAT(device.device_nodes, IsSubsetOf(NodesOf(edits)));
    EXPECT_THAT(Missing(PathsOf(edits)), IsEmpty());
    host_.Inject(Fault::kRemove, device.pci_address);
    EXPECT_THAT(Missing(NodesOf(edits)), Not(IsEmpty()));
    for (const Device& other : devices_) {
      if (other.id == device.id) continue;
      EXPECT_THAT(Missing(PathsOf(core_->EditsOf(other.id.str()))), IsEmpty());
    }
    host_.Inject(Fault::kHeal, device.pci_address);
  }
}

TEST_P(Conformance, ASliceGetsPathsOfItsOwnCardOnly) {
  const std::vector<Slice> slices = FillDevice(Quarter());
  const PciAddress own = DeviceOf(slices[0]).pci_address;
  for (const PciAddress& card : host_.cards()) {
    if (card != own) host_.Inject(Fault::kRemove, card);
  }
  for (size_t i = 0; i < slices.size(); ++i) {
    EXPECT_THAT(Missing(PathsOf(core_->EditsOf(PodName(i)))), IsEmpty());
  }
  host_.Inject(Fault::kRemove, own);
  for (size_t i = 0; i < slices.size(); ++i) {
    EXPECT_THAT(Missing(NodesOf(core_->EditsOf(PodName(i)))), Not(IsEmpty()));
  }
}

// Where shapes are fixed, what is on offer may take several slices. So the test is that cores are
// never the obstacle, and that small requests can use up the offer.
TEST_P(Conformance, AnImpliedCoreShareNeverKeepsOutMemoryThatIsOnOffer) {
  const Planner& planner = *host_.backend().planner;
  const Device& device = devices_.at(0);
  std::mt19937 random(1);
  const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
  for (int round = 0; round < 40; ++round) {
    std::deque<Slice> slices;
    DeviceUsage usage = {&device};
    const auto plan = [&](int gib, std::optional<int> core_percent) {
      return planner.Plan({Mebibytes::FromGib(gib), core_percent}, usage, {&usage, 1});
    };
    const auto offered = [&] { return planner.Remaining(usage, {&usage, 1}).memory_gib; };
    std::string history;
    while (offered() > 0) {
      SCOPED_TRACE(history);
      ASSERT_OK(plan(1, std::nullopt));
      for (const int gib : {up_to(offered()), offered()}) {
        ASSERT_TRUE(plan(gib, std::nullopt).ok() || !plan(gib, 1).ok()) << gib << " GiB";
      }
      const int gib = up_to(std::max(1, offered() / up_to(8)));
      const std::optional<int> percent = up_to(2) == 1 ? std::optional(up_to(60)) : std::nullopt;
      if (const absl::StatusOr<Slice> slice = plan(gib, percent); slice.ok()) {
        usage.slices.push_back(&slices.emplace_back(*slice));
        absl::StrAppend(&history, Describe({Mebibytes::FromGib(gib), percent}), "; ");
      }
    }
  }
}

TEST_P(Conformance, FourQuartersFillADeviceAndEmptyingRestoresIt) {
  for (const Request& quarter : {Quarter(25), Quarter(std::nullopt)}) {
    SCOPED_TRACE(Describe(quarter));
    const std::vector<Slice> slices = FillDevice(quarter);
    const Device device = DeviceOf(slices[0]);
    int64_t granted_mib = 0;
    for (const Slice& slice : slices) {
      EXPECT_EQ(slice.device.str(), device.id.str());
      granted_mib += slice.memory.count();
    }
    EXPECT_LE(granted_mib, device.memory.count());
    EXPECT_EQ(Remaining(device.id), Capacity());
    EXPECT_EQ(host_.ChangesSince(first_state_).empty(), !GetParam().partitions);
    EXPECT_NE(Must(core_->AdmitSlice("one-more", quarter)).device.str(), device.id.str());

    ASSERT_NO_FATAL_FAILURE(ExpectEmptyingRestores(first_state_));
    EXPECT_EQ(Remaining(device.id), (Capacity{device.nominal_gib, 100}));
    EXPECT_OK(Ask(device.id, &DeviceState::OpenWhole));
  }
}

TEST_P(Conformance, ADaemonKilledAfterAnyStepLeaksNothing) {
  const auto admit_two = [&] {
    absl::Status status = core_->AdmitSlice("a", Quarter()).status();
    status.Update(core_->AdmitSlice("b", Quarter()).status());
    return status;
  };
  const auto free_gib = [&] {
    int gib = 0;
    for (const Device& device : devices_) gib += Remaining(device.id).memory_gib;
    return gib;
  };
  ASSERT_OK(admit_two());
  const int undisturbed_gib = free_gib();
  ASSERT_OK(core_->Empty());

  for (int steps = 0;; ++steps) {
    // The kubelet either tries the pods again, or has deleted them meanwhile.
    for (const bool retried : {false, true}) {
      SCOPED_TRACE(absl::StrCat("killed after ", steps, " steps", retried ? ", retried" : ""));
      core_->DieAfter(steps);
      absl::Status status = admit_two();
      status.Update(core_->Empty());
      if (!core_->dead()) {
        EXPECT_OK(status);
        EXPECT_GE(steps, 8) << "each pod's grant and spec are written and removed";
        return;
      }

      Restart();
      for (const Device& device : devices_) EXPECT_THAT(ForeignPartitions(device.id), IsEmpty());
      if (retried) {
        ASSERT_OK(admit_two());
        EXPECT_EQ(free_gib(), undisturbed_gib);
        for (const char* pod : {"a", "b"}) {
          EXPECT_THAT(Missing(PathsOf(core_->EditsOf(pod))), IsEmpty());
        }
      }
      ASSERT_NO_FATAL_FAILURE(ExpectEmptyingRestores(first_state_));
    }
  }
}

TEST_P(Conformance, ARestartChangesNothingForRunningContainers) {
  FillDevice(Quarter());
  const ContainerEdits edits = core_->EditsOf(PodName(0));
  const Host::Contents filled = host_.Read();
  Restart();
  EXPECT_EQ(core_->EditsOf(PodName(0)), edits);
  EXPECT_THAT(host_.ChangesSince(filled), IsEmpty());
}

TEST_P(Conformance, AFailedCardTakesNoPodAndKeepsItsSliceThroughHealing) {
  const Slice slice = Must(core_->AdmitSlice("tenant", Quarter()));
  const Device before = DeviceOf(slice);
  host_.Inject(Fault::kFail, before.pci_address);
  ASSERT_EVENTUALLY(core_->DeviceAt(before.pci_address).health.state, Health::State::kUnhealthy);
  EXPECT_THAT(DeviceOf(slice).health.reason, Not(IsEmpty()));
  EXPECT_EQ(std::ranges::count(core_->Devices(), Health(), &Device::health), devices_.size() - 1);
  EXPECT_NE(Must(core_->AdmitSlice("next", Quarter())).device.str(), before.id.str());

  host_.Inject(Fault::kHeal, before.pci_address);
  ASSERT_EVENTUALLY(core_->DeviceAt(before.pci_address).health.reason, IsEmpty());
  EXPECT_EQ(DeviceOf(slice).partitions, before.partitions);
  ASSERT_OK(core_->Empty());
  EXPECT_OK(Ask(before.id, &DeviceState::OpenWhole));
}

// For the profiles whose slices change the hardware.
using PartitionOf = Conformance;

TEST_P(PartitionOf, ASliceGetsNoPathOfASibling) {
  const std::vector<Slice> slices = FillDevice(Quarter());
  const Device device = DeviceOf(slices[0]);
  const Device& other = devices_[devices_[0].id == device.id ? 1 : 0];
  core_->AdmitWhole("neighbour", other.id);
  const auto reach_of = [&](const std::string& pod) {
    Paths paths = PathsOf(core_->EditsOf(pod));
    for (const DeviceNode& node : core_->EditsOf(pod).nodes) paths.insert(node.host_path);
    return paths;
  };
  Paths shared = reach_of("neighbour");
  if (GetParam().shares_card_node)
    shared.insert(device.device_nodes.begin(), device.device_nodes.end());

  std::multiset<std::string> given;
  for (size_t i = 0; i < slices.size(); ++i) given.merge(reach_of(PodName(i)));
  for (size_t i = 0; i < slices.size(); ++i) {
    Paths own = reach_of(PodName(i));
    std::erase_if(own, [&](const std::string& path) { return shared.contains(path); });
    EXPECT_THAT(own, Not(IsEmpty()));
    for (const std::string& path : own) {
      EXPECT_EQ(given.count(path), 1) << path;
      EXPECT_THAT(device.device_nodes, Not(Contains(path)));
    }
  }
}

TEST_P(PartitionOf, AnAdministratorsSliceIsCountedAndLeftAlone) {
  const Device& device = devices_[0];
  const Slice theirs = Must(Ask(device.id, [&](const DeviceState* idle) {
    return idle->planner->Plan(Quarter(), *idle->usage, idle->host);
  }));
  const std::unique_ptr<Driver> tool = host_.backend().make_driver(host_.root(), {});
  ASSERT_OK(tool->Scan());
  ASSERT_OK(tool->CreatePartition(device, theirs));
  const Host::Contents partitioned = host_.Read();

  core_->Devices();
  EXPECT_THAT(ForeignPartitions(device.id), ElementsAre(theirs.partition));
  EXPECT_THAT(Ask(device.id, &DeviceState::OpenWhole), FailsWith("in use as slices"));
  EXPECT_LE(Remaining(device.id).memory_gib, device.nominal_gib * 3 / 4);
  EXPECT_LE(Remaining(device.id).core_percent, 75);

  for (const Device& other : devices_) {
    if (other.id != device.id) core_->AdmitWhole(other.id.str(), other.id);
  }
  const size_t room = Remaining(device.id).memory_gib / (device.nominal_gib / 4);
  for (size_t i = 0; i < room; ++i) {
    EXPECT_NE(Must(core_->AdmitSlice(PodName(i), Quarter())).partition, theirs.partition);
  }
  EXPECT_THAT(core_->AdmitSlice("one-more", Quarter()), FailsWith("no device has"));

  Restart();
  ExpectEmptyingRestores(partitioned);
}

std::vector<Profile> PartitionedProfiles() {
  std::vector<Profile> profiles;
  std::ranges::copy_if(kProfiles, std::back_inserter(profiles), &Profile::partitions);
  return profiles;
}

std::string NameOf(const testing::TestParamInfo<Profile>& info) {
  return absl::StrReplaceAll(info.param.name, {{"-", "_"}});
}

INSTANTIATE_TEST_SUITE_P(, Conformance, testing::ValuesIn(kProfiles), NameOf);
INSTANTIATE_TEST_SUITE_P(, PartitionOf, testing::ValuesIn(PartitionedProfiles()), NameOf);

TEST(ConformanceTable, HasEveryProfileOfOneVendor) {
  std::set<std::string> names = {"a770-iris", "mixed", "mi300x-16"};
  for (const Profile& profile : kProfiles) names.insert(profile.name);
  EXPECT_EQ(absl::StrJoin(names, ", "), ProfileNames());
}

}  // namespace
}  // namespace accelslice::sim
