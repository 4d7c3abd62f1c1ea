// One daemon serves every vendor, and one vendor's library fails.
#include <filesystem>

#include "tests/integration/node_test.h"

namespace accelslice::sim {
namespace {

namespace fs = std::filesystem;

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

struct Vendor {
  std::string backend;
  std::string library;
};

class VendorLibrary : public NodeTest, public testing::WithParamInterface<Vendor> {
 protected:
  void SetUp() override {
    Create({.profile = "mixed"});
    for (const auto& entry : fs::recursive_directory_iterator(node().host_root())) {
      if (entry.path().filename() == GetParam().library) library_ = fs::canonical(entry);
    }
    ASSERT_FALSE(library_.empty());
    fs::copy_file(library_, Spare());
  }

  fs::path Spare() const { return library_.parent_path() / "spare"; }

  std::vector<api::Device> VendorsDevices() {
    const api::Status status = Status();
    std::vector<api::Device> devices;
    for (const api::Device& device : status.devices()) {
      if (device.backend() == GetParam().backend) devices.push_back(device);
    }
    return devices;
  }

  std::vector<std::string> VendorsHealth() {
    std::vector<std::string> health;
    for (const api::Device& device : VendorsDevices()) health.push_back(device.health());
    return health;
  }

  void StartHealthy() {
    Must(node().StartDaemon());
    ASSERT_THAT(VendorsHealth(), ElementsAre("healthy", "healthy"));
    ASSERT_THAT(Problems(), IsEmpty());
  }

  void ExpectOthersServe() {
    const api::Status status = Status();
    for (const std::string& problem : status.problems()) {
      EXPECT_THAT(problem, testing::StartsWith(GetParam().backend + ": "));
    }
    std::map<std::string, api::Device> others;
    for (const api::Device& device : status.devices()) {
      if (device.backend() == GetParam().backend) continue;
      EXPECT_EQ(device.health(), "healthy") << device.id() << ": " << device.health_reason();
      others[device.resource()] = device;
    }
    EXPECT_THAT(others, SizeIs(5));
    for (const auto& [resource, device] : others) {
      const bool whole = device.form() == "whole";
      const Limits limits = {{whole ? resource : resource + "-memory-gib", 1}};
      EXPECT_THAT(DeviceOf(RunPod({device.id(), {App("main", limits)}})),
                  testing::StartsWith(device.backend()));
    }
  }

  void ExpectOnlyTheVendorIsLost(const std::string& cause) {
    ASSERT_EVENTUALLY(VendorsHealth(), ElementsAre("unknown", "unknown"));
    ASSERT_EVENTUALLY(Problems(), ContainsRegex(GetParam().backend + ": .*" + cause));
    ASSERT_EVENTUALLY(Allocatable().at(VendorsDevices()[0].resource()), 0);
    ExpectOthersServe();
  }

  void ExpectTheVendorReturns() {
    ASSERT_EVENTUALLY(VendorsHealth(), ElementsAre("healthy", "healthy"));
    ASSERT_EVENTUALLY(Problems(), IsEmpty());
    const std::string resource = VendorsDevices()[0].resource();
    ASSERT_EVENTUALLY(Allocatable()[resource], 2);
    EXPECT_THAT(DeviceOf(RunPod({"back", {App("main", {{resource, 2}})}})),
                HasSubstr(VendorsDevices()[0].id()));
  }

  fs::path library_;
};

TEST_P(VendorLibrary, ThatHangsTakesOnlyItsOwnDevicesUntilItHeals) {
  ASSERT_NO_FATAL_FAILURE(StartHealthy());
  const std::string card = VendorsDevices()[0].pci_address();
  Must(node().Inject("hang", card));
  ASSERT_NO_FATAL_FAILURE(ExpectOnlyTheVendorIsLost("did not answer"));
  Must(node().Inject("heal", card));
  ExpectTheVendorReturns();
}

TEST_P(VendorLibrary, ThatCrashesTakesOnlyItsOwnDevicesUntilItIsReplaced) {
  ASSERT_NO_FATAL_FAILURE(StartHealthy());
  // With only its headers left, the library raises SIGBUS in whoever calls or loads it.
  fs::resize_file(library_, 1024);
  ASSERT_NO_FATAL_FAILURE(ExpectOnlyTheVendorIsLost("worker"));
  fs::rename(Spare(), library_);
  ExpectTheVendorReturns();
}

TEST_P(VendorLibrary, ThatIsMissingIsNamedAndPickedUpOnceInstalled) {
  fs::remove(library_);
  Must(node().StartDaemon());
  EXPECT_THAT(Problems(), HasSubstr(GetParam().library));
  ExpectOthersServe();
  fs::rename(Spare(), library_);
  ExpectTheVendorReturns();
}

INSTANTIATE_TEST_SUITE_P(, VendorLibrary,
                         testing::Values(Vendor{"ascend", "libdcmi.so"},
                                         Vendor{"gaudi", "libhlml.so"},
                                         Vendor{"kunlun", "libxpuml.so.1"}),
                         [](const auto& info) { return info.param.backend; });

// Gaudi cards are named by serial with their library, and by PCI address without it.
TEST_F(NodeTest, AHeldGaudiIsNotGivenOutAgainWhenItsLibraryComesOrGoes) {
  constexpr char kGaudi[] = "habana.ai/gaudi";
  for (const bool comes : {true, false}) {
    Create({.profile = "gaudi3"});
    const fs::path library = node().host_root() + "/usr/lib/habanalabs/libhlml.so";
    const fs::path spare = library.parent_path() / "spare";
    if (comes) fs::rename(library, spare);
    Must(node().StartDaemon());
    const ContainerView before = RunPod({"before", {App("main", {{kGaudi, 2}})}});

    fs::rename(comes ? spare : library, comes ? library : spare);
    Must(node().StartDaemon());
    ASSERT_FALSE(Status().devices().empty());
    EXPECT_THAT(Status().devices(0).id(), testing::StartsWith(comes ? "gaudi-AO" : "gaudi-0000-"));
    // The two that are held count under their earlier ids only.
    ASSERT_EVENTUALLY(Allocatable()[kGaudi], 8);
    const ContainerView after = RunPod({"after", {App("main", {{kGaudi, 6}})}});
    EXPECT_THAT(before.nodes, SizeIs(6));
    for (const auto& [path, host_path] : before.nodes) {
      EXPECT_FALSE(after.nodes.contains(path)) << path;
    }
  }
}

TEST_F(NodeTest, AGaudiPodRestartsOnceALibraryThatWasAbsentAtTheStartIsBack) {
  constexpr char kGaudi[] = "habana.ai/gaudi";
  Start({.profile = "gaudi3"});
  RunPod({"held", {App("main", {{kGaudi, 1}})}});
  const fs::path library = node().host_root() + "/usr/lib/habanalabs/libhlml.so";
  const fs::path spare = library.parent_path() / "spare";
  fs::rename(library, spare);
  Must(node().StartDaemon());
  ASSERT_EVENTUALLY(Problems(), HasSubstr("libhlml.so is missing"));

  fs::rename(spare, library);
  ASSERT_EVENTUALLY(Problems(), IsEmpty());
  EXPECT_THAT(Status().devices(), SizeIs(8));
  Must(kubelet().StartPod("held").status());
}

}  // namespace
}  // namespace accelslice::sim
