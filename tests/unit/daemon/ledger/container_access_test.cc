#include "daemon/ledger/container_access.h"

#include "absl/strings/str_cat.h"
#include "backends/nvidia/planner.h"
#include "daemon/ledger/placement.h"
#include "tests/unit/daemon/ledger/rig.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// A claim on a node with three MI210s.
class ContainerAccess : public testing::Test {
 protected:
  const Device& Add(BackendDevices devices) {
    auto& scanned = snapshot_.backends[devices.backend];
    scanned = std::make_shared<BackendDevices>(std::move(devices));
    return scanned->devices[0];
  }
  const Device& Gpu(int index) { return snapshot_.backends.at("hip")->devices[index]; }

  void Ask(const std::string& request, const Device& device, int gib = 0) {
    ContainerRequest asked = gib == 0 ? Whole(device.id) : Sliced(gib, 25);
    asked.name = request;
    asked.resource = device.resource;
    asked.cdi_names = {request};
    if (gib != 0) {
      asked.slice = slices_++;
      asked.device = device.id;
    }
    claim_.containers.push_back(asked);
  }

  void SetUp() override { Add(SimulatedDevices("mi210", 3)); }

  std::vector<Spec> Specs() {
    grant_ = Place(snapshot_, claim_).value();
    return MakeSpecs(snapshot_, grant_).value();
  }

  Snapshot snapshot_;
  AllocationRequest claim_ = {
      .owner = {"uid", "ml", "job"}, .front_end = FrontEnd::kDra, .combined_cdi_name = "all"};
  size_t slices_ = 0;
  Grant grant_;
};

TEST_F(ContainerAccess, ARequestsResultsShareASpecAndTheCombinedOneHasThemAll) {
  Ask("pair", Gpu(0), 16);
  Ask("pair", Gpu(1), 8);
  Ask("whole", Gpu(2));
  Ask("one", Gpu(1), 4);
  const std::vector<Spec> specs = Specs();
  ASSERT_EQ(specs.size(), 4);
  EXPECT_EQ(specs[0].edits.env.at("ACCELSLICE_MEMORY_MIB"), "16380,8190");
  EXPECT_EQ(specs[2].edits.env.at("ACCELSLICE_MEMORY_MIB"), "4095");
  EXPECT_EQ(specs[2].limiter.size(), 1);
  EXPECT_THAT(specs[2].part->slices, ElementsAre("hip", "limiter"));

  const Spec& all = specs[3];
  EXPECT_THAT(all.names, ElementsAre("all"));
  EXPECT_EQ(all.refusal, "");
  EXPECT_EQ(all.edits.env.at(kDevicesVariable),
            absl::StrCat(Gpu(0).id.str(), ",", Gpu(1).id.str(), ",", Gpu(2).id.str(), ",",
                         Gpu(1).id.str()));
  EXPECT_EQ(all.edits.env.at("ACCELSLICE_MEMORY_MIB"), "16380,8190,65520,4095");
  EXPECT_EQ(all.edits.env.at("ACCELSLICE_CORE_PERCENT"), "25,25,100,25");
  std::vector<std::string> counters;
  for (const LimiterShare& share : all.limiter)
    counters.push_back(share.cap ? absl::StrCat(share.counters.spec, share.counters.index) : "");
  EXPECT_THAT(counters, ElementsAre("pair0", "pair1", "", "one0"));
  EXPECT_EQ(all.limiter[2].address, Gpu(2).pci_address);
}

TEST_F(ContainerAccess, AClaimsWholeDeviceHasInItsSpecAllThatAllocateGives) {
  claim_.combined_cdi_name.clear();
  Ask("whole", Gpu(0));
  claim_.containers[0].ids = {{"device", {Gpu(0).id.str()}}};
  const Spec spec = Specs().at(0);
  EXPECT_EQ(spec.edits, WholeDeviceEdits(snapshot_, claim_.containers[0].whole).value());
  EXPECT_THAT(spec.limiter, IsEmpty());
  EXPECT_EQ(spec.front_end(), FrontEnd::kDra);
}

TEST_F(ContainerAccess, TwoVendorsGoIntoOneContainer) {
  const nvidia::NvidiaPlanner planner;
  const Device card = {.id = DeviceId("h100"),
                       .backend = "nvidia",
                       .resource = "nvidia.com/gpu",
                       .pci_address = {.bus = 9},
                       .memory = Mebibytes::FromGib(80),
                       .nominal_gib = 80};
  const Device& other = Add({"nvidia", &planner, {card}});
  Ask("amd", Gpu(0), 16);
  Ask("nvidia", other, 20);
  const Spec all = Specs().at(2);
  EXPECT_EQ(all.refusal, "");
  EXPECT_TRUE(all.edits.env.contains("HSA_CU_MASK"));
  EXPECT_TRUE(all.edits.env.contains("NVIDIA_VISIBLE_DEVICES"));
  EXPECT_EQ(all.limiter.at(1).address, other.pci_address);
  EXPECT_OK(CheckUsableTogether(snapshot_, grant_, {""}));
  EXPECT_THAT(CheckUsableTogether(snapshot_, grant_, {"amd", "nvidia"}),
              FailsWith("the claim without a request"));
}

// Sets a variable for one device that it does not set for two.
class Forgetful : public Planner {
  absl::StatusOr<Slice> Plan(const Request&, const DeviceUsage&,
                             std::span<const DeviceUsage>) const override {
    return absl::UnimplementedError("");
  }
  Capacity Remaining(const DeviceUsage&, std::span<const DeviceUsage>) const override { return {}; }
  int LinkCost(const Device&, const Device&) const override { return 0; }
  ContainerEdits WholeEdits(std::span<const Device* const> devices) const override {
    return devices.size() == 1 ? ContainerEdits{.env = {{"ONLY", "0"}}} : ContainerEdits();
  }
  absl::StatusOr<ContainerEdits> SliceEdits(const Device&, const Slice&) const override {
    return absl::UnimplementedError("");
  }
};

TEST_F(ContainerAccess, AVariableThatWouldOutliveItsRequestRefusesOnlyTheCombination) {
  const Forgetful planner;
  BackendDevices devices = SimulatedDevices("mi210", 2);
  devices.planner = &planner;
  Add(devices);
  Ask("first", Gpu(0));
  Ask("second", Gpu(1));
  const std::vector<Spec> specs = Specs();
  EXPECT_EQ(specs.at(0).refusal, "");
  EXPECT_THAT(specs.at(2).refusal, HasSubstr("ONLY is right for only one of them"));
  EXPECT_OK(CheckUsableTogether(snapshot_, grant_, {"first"}));
  EXPECT_THAT(CheckUsableTogether(snapshot_, grant_, {""}), FailsWith("name one request in each"));
}

}  // namespace
}  // namespace accelslice
