#include "daemon/selftest/idle_devices.h"

#include "daemon/ledger/state_file.h"
#include "daemon/ledger/state_format.h"
#include "tests/unit/daemon/kubelet/claim_pods.h"
#include "tests/unit/fake_clock.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice::selftest {
namespace {

class IdleDevices : public ::testing::Test {
 protected:
  void SetUp() override {
    rig_.Give(card().id, FrontEnd::kDra);
    ASSERT_OK(rig_.ledger().Prepare(SlicesClaim("share", card().id, {16})));
    ASSERT_OK(Check());
  }

  const Device& card() { return rig_.backends[0].devices[0]; }
  absl::Status Check() {
    const NodeUse use = ReadNodeUse(tree_.Path("/state"), specs_, tree_.Path("/plugins")).value();
    return CheckNotHeld(use.With(std::make_shared<BackendDevices>(rig_.backends[0])), card());
  }

  Rig rig_{{SimulatedDevices("mi210", 1)}};
  const FileTree tree_;
  FakeClock clock_;
  Loop loop_{clock_};
  UnreadSpecs unread_{loop_};
  SpecDirectory specs_{tree_.Path("/cdi"), tree_.Path("/state"), tree_.root(), {}, unread_};
};

TEST_F(IdleDevices, AClaimInTheStateDirectoryHoldsItsDevice) {
  ASSERT_OK(
      StateFile::Open(tree_.Path("/state")).value()->Save(*rig_.ledger().snapshot()->records));
  EXPECT_TRUE(absl::IsFailedPrecondition(Check()));
}

TEST_F(IdleDevices, AClaimThatOnlyACdiFileCarriesHoldsItsDevice) {
  const std::string grant = EncodeGrant(*rig_.ledger().snapshot()->GrantOf("share-uid"));
  const std::vector<absl::string_view> grants = {grant};
  Spec spec = {.names = {"share-c0"}, .part = ClaimPart{"share-uid"}};
  spec.edits.env[kDevicesVariable] = card().id.str();
  ASSERT_OK(specs_.Write(spec, [&] { return EncodeState(grants, {}); }));
  EXPECT_TRUE(absl::IsFailedPrecondition(Check()));
}

TEST_F(IdleDevices, ADeviceThatTheNodesAnnotationCordonsIsNotIdle) {
  tree_.Write("/state/node-annotations.json",
              R"({"version":1,"annotations":{"accelslice.io/cordon":")" + card().id.str() + "\"}}");
  const NodeUse use = ReadNodeUse(tree_.Path("/state"), specs_, tree_.Path("/plugins")).value();
  EXPECT_THAT(CheckIdle(use.With(std::make_shared<BackendDevices>(rig_.backends[0])), card()),
              FailsWith("it is cordoned"));
}

}  // namespace
}  // namespace accelslice::selftest
