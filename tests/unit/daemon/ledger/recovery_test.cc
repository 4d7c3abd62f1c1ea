#include "daemon/ledger/recovery.h"

#include <filesystem>

#include "tests/unit/daemon/ledger/rig.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/ledger_steps.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using testing::ElementsAre;
using testing::Key;

// The pods "a" and "b" have grants, and their specs are real files.
class RecoveryTest : public ::testing::Test {
 protected:
  void SetUp() override {
    ledger_.Observe(std::make_shared<BackendDevices>(ToyDevices(1)));
    ASSERT_OK(ledger_.Prepare(PodOf("a", {Sliced(16, {}, kToy), Sliced(16, {}, kToy)})));
    ASSERT_OK(ledger_.Prepare(ToyPod("b")));
  }

  const FileTree files_ = {};
  Clock clock_;
  Loop loop_{clock_};
  UnreadSpecs unread_{loop_};
  SpecDirectory specs_{files_.Path("/cdi"), files_.Path("/state"), files_.root(), {}, unread_};
  Rig disk_and_hardware_{{ToyDevices(1)}};
  Ledger ledger_{{}, disk_and_hardware_, disk_and_hardware_, specs_};
  Records recovered_;
};

TEST_F(RecoveryTest, TheSpecsAloneBringBackTheGrantsThatHaveNotEnded) {
  ASSERT_OK(ReleaseNow(ledger_, "b"));
  ASSERT_OK(RecoverGrants(specs_, recovered_));
  ASSERT_THAT(recovered_.grants, ElementsAre(Key("a")));
  EXPECT_EQ(*recovered_.grants["a"], *ledger_.snapshot()->GrantOf("a"));
  EXPECT_THAT(specs_.List(), ElementsAre("a-c0", "a-c1"));
}

TEST_F(RecoveryTest, AClaimComesBackFromSpecsThatAreUnusableAndThatNoEarlierReleaseLists) {
  ASSERT_OK(ReleaseNow(ledger_, "a"));
  ASSERT_OK(ReleaseNow(ledger_, "b"));
  ASSERT_OK(DestroyLeftovers(ledger_));
  ASSERT_OK(ledger_.Prepare(ClaimOf("c", {}, {Whole(DeviceId("toy-0"))})));
  ASSERT_OK(ledger_.SuspendClaims());
  ASSERT_OK(RecoverGrants(specs_, recovered_));
  ASSERT_THAT(recovered_.grants, ElementsAre(Key("c")));
  EXPECT_EQ(*recovered_.grants["c"], *ledger_.snapshot()->GrantOf("c"));
  EXPECT_THAT(ListDirectory(files_.Path("/cdi")).value(),
              ElementsAre(testing::Not(testing::StartsWith("accelslice-"))));
}

TEST_F(RecoveryTest, AGarbledFileIsReportedAndKeptWhileTheOthersAreRead) {
  std::filesystem::resize_file(specs_.PathOf("a-c0"), 10);
  std::filesystem::resize_file(specs_.PathOf("a-c1"), 0);
  EXPECT_THAT(RecoverGrants(specs_, recovered_), FailsWith(specs_.PathOf("a-c0")));
  EXPECT_THAT(recovered_.grants, ElementsAre(Key("b")));
  EXPECT_THAT(specs_.List(), ElementsAre("a-c0", "a-c1", "b-c0"));
}

TEST_F(RecoveryTest, TheStoredGrantWinsAndTheFileOfTheOneBeforeItIsRemoved) {
  Grant later = *ledger_.snapshot()->GrantOf("b");
  later.request.containers[0].cdi_names = {"later"};
  recovered_.grants["b"] = std::make_shared<Grant>(later);
  ASSERT_OK(RecoverGrants(specs_, recovered_));
  EXPECT_EQ(*recovered_.grants["b"], later);
  EXPECT_THAT(specs_.List(), ElementsAre("a-c0", "a-c1"));
}

TEST_F(RecoveryTest, OurDraftsAreRemovedAndOtherPeoplesFilesAreNot) {
  const std::string draft = specs_.PathOf("c") + ".tmp";
  std::filesystem::copy_file(specs_.PathOf("b-c0"), draft);
  files_.Write("/cdi/vendor.json", "{}");
  files_.Write("/cdi/vendor.json.tmp", "{");
  EXPECT_OK(RecoverGrants(specs_, recovered_));
  EXPECT_FALSE(std::filesystem::exists(draft));
  EXPECT_TRUE(std::filesystem::exists(files_.Path("/cdi/vendor.json")));
  EXPECT_TRUE(std::filesystem::exists(files_.Path("/cdi/vendor.json.tmp")));
}

}  // namespace
}  // namespace accelslice
