#include "daemon/dra/container_claims.h"

#include "backends/gaudi/backend.h"
#include "backends/hip/backend.h"
#include "backends/intel/backend.h"
#include "backends/nvidia/planner.h"
#include "daemon/ledger/container_access.h"
#include "daemon/ledger/placement.h"
#include "tests/sim/hardware/simulator.h"
#include "tests/unit/daemon/ledger/rig.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

// A node on which DRA has the first two cards.
class ContainerClaims : public testing::Test {
 protected:
  void Install(const std::string& profile, Backend backend = hip::MakeBackend()) {
    backend_ = std::move(backend);
    const FileTree host;
    ASSERT_OK(sim::Create(profile, host.Path()));
    cards_ = {backend_.name, backend_.planner.get(),
              backend_.make_driver(host.root(), {})->Scan().value().devices};
    cards_.given_to_dra = {cards_.devices.at(0).id, cards_.devices.at(1).id};
    snapshot_ = {.backends = {{cards_.backend, std::make_shared<BackendDevices>(cards_)}}};
  }

  Grant Claim(const std::string& name, int card, int gib = 0) {
    const Device& device = cards_.devices[card];
    ContainerRequest asked = gib == 0 ? Whole(device.id) : Sliced(gib, 25);
    asked.name = "gpu";
    asked.resource = device.resource;
    asked.cdi_names = {name};
    if (gib != 0) {
      asked.slice = 0;
      asked.device = device.id;
    }
    AllocationRequest request = {.owner = {name, "ml", name}, .front_end = FrontEnd::kDra};
    request.containers = {asked};
    return Place(snapshot_, request).value();
  }

  absl::Status Check(const Grant& grant, const PodObject::Container& container) {
    return CheckContainers(snapshot_, grant, {.containers = {container}});
  }
  absl::Status WithLimit(const Grant& grant, const std::string& resource) {
    return Check(grant, {.limits = {{resource, 1}}, .claims = {{"a"}}});
  }

  absl::Status TwoWholeClaims(const std::string& profile, Backend backend) {
    Install(profile, std::move(backend));
    const Grant first = Claim("a", 0);
    auto records = std::make_shared<Records>();
    records->grants["b"] = std::make_shared<Grant>(Claim("b", 1));
    snapshot_.records = records;
    return Check(first, {.claims = {{"a"}, {"b"}}});
  }

  Backend backend_;
  BackendDevices cards_;
  Snapshot snapshot_;
};

TEST_F(ContainerClaims, ASliceGoesWithNoDeviceOfItsVendorFromTheOtherFrontEnd) {
  Install("mi210");
  const std::string resource = cards_.devices[2].resource;
  EXPECT_OK(WithLimit(Claim("a", 0), resource));
  EXPECT_OK(WithLimit(Claim("a", 0, 16), "cpu"));
  EXPECT_THAT(WithLimit(Claim("a", 0, 16), resource), FailsWith("in one claim"));
  EXPECT_THAT(WithLimit(Claim("a", 0), resource + "-memory-gib"), FailsWith("in one claim"));
}

TEST_F(ContainerClaims, OnlyOneFrontEndCanBringTheLimiter) {
  Install("mi210");
  const nvidia::NvidiaPlanner planner;
  const Device card = {.id = DeviceId("h100"),
                       .backend = "nvidia",
                       .resource = "nvidia.com/gpu",
                       .memory = Mebibytes::FromGib(80),
                       .nominal_gib = 80};
  snapshot_.backends["nvidia"] =
      std::make_shared<BackendDevices>(BackendDevices{"nvidia", &planner, {card}});
  EXPECT_OK(WithLimit(Claim("a", 0), "nvidia.com/gpu-memory-gib"));
  EXPECT_THAT(WithLimit(Claim("a", 0, 16), "nvidia.com/gpu-memory-gib"), FailsWith("in one claim"));
}

TEST_F(ContainerClaims, TwoClaimsOfWholeDevicesAreRefusedOnlyWhereOneWouldHideTheOther) {
  EXPECT_OK(TwoWholeClaims("mi210", hip::MakeBackend()));
  EXPECT_THAT(TwoWholeClaims("gaudi3", gaudi::MakeBackend()), FailsWith("lists of devices"));
  EXPECT_THAT(TwoWholeClaims("max1550", intel::MakeBackend()), FailsWith("lists of devices"));
}

TEST_F(ContainerClaims, ACappedAndAnUncappedSliceOfOneCardAreRefused) {
  Install("mi210");
  Grant grant = Claim("a", 0, 16);
  auto records = std::make_shared<Records>();
  records->grants["a"] = std::make_shared<Grant>(grant);
  snapshot_.records = records;
  const Grant second = Claim("b", 0, 16);
  grant.slices.push_back(second.slices[0]);
  grant.request.containers.push_back(grant.request.containers[0]);
  grant.request.containers[1].slice = 1;
  EXPECT_OK(MakeSpecs(snapshot_, grant));
  grant.slices[1].memory_enforcement = Enforcement::kRuntime;
  EXPECT_THAT(MakeSpecs(snapshot_, grant), FailsWith("would also hold for another part"));
}

}  // namespace
}  // namespace accelslice
