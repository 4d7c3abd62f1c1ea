#include "daemon/doctor/dra_checks.h"

#include "tests/unit/daemon/doctor/finding_matcher.h"
#include "tests/unit/daemon/kube/fake_api.h"
#include "tests/unit/file_tree.h"

namespace accelslice {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using enum Verdict;

class DoctorOfDra : public ::testing::Test, public FakeApi, public ResourceApi {
 protected:
  absl::StatusOr<NodeObject> GetNode() override { return node_; }
  absl::StatusOr<ClaimObject> GetClaim(const std::string&, const std::string&) override {
    return claim_;
  }
  ListWatch<ResourceSliceObject>& slices() override { return slices_; }
  absl::StatusOr<DraFeatures> FindFeatures() override { return features_; }

  absl::StatusOr<ResourceSliceObject> CreateSlice(const ResourceSliceObject&) override {
    return FailWrite();
  }
  absl::StatusOr<ResourceSliceObject> UpdateSlice(const ResourceSliceObject&) override {
    return FailWrite();
  }
  absl::Status DeleteSlice(const std::string&) override { return FailWrite(); }
  static absl::Status FailWrite() {
    ADD_FAILURE() << "the doctor changed the cluster";
    return absl::UnimplementedError("");
  }

  Findings Check() { return CheckDraAccess(*this, *this); }

  absl::StatusOr<NodeObject> node_ = NodeObject();
  absl::Status claim_ = absl::NotFoundError("no such claim");
  ScriptedListWatch<ResourceSliceObject> slices_;
  absl::StatusOr<DraFeatures> features_ = DraFeatures{true, true};
};

TEST_F(DoctorOfDra, AMissingGateIsOnlyAWarning) {
  EXPECT_THAT(Check(), ElementsAre(Is(kOk, "can be read"), Is(kOk, "feature gates")));
  features_->consumable_capacity = false;
  EXPECT_THAT(Check(), ElementsAre(Is(kOk, "can be read"), Is(kWarning, "DRAConsumableCapacity")));
}

TEST_F(DoctorOfDra, EachMissingRightIsNamed) {
  features_ = claim_ = absl::PermissionDeniedError("forbidden");
  EXPECT_THAT(Check(), ElementsAre(Is(kFailure, "cannot get resourceclaims: forbidden"),
                                   Is(kFailure, "cannot create resourceslices: forbidden")));
}

TEST_F(DoctorOfDra, AServerThatIsAwayIsReportedOnce) {
  claim_ = absl::UnavailableError("refused");
  node_ = claim_;
  features_ = claim_;
  EXPECT_THAT(Check(), ElementsAre(Is(kFailure, "refused")));
}

TEST_F(DoctorOfDra, TheRegistryMustBeADirectory) {
  const FileTree tree = {{"/file", ""}};
  EXPECT_THAT(CheckPluginRegistry(tree.Path()), ElementsAre(Is(kOk, "can be written")));
  for (const char* path : {"/file", "/missing"})
    EXPECT_THAT(CheckPluginRegistry(tree.Path(path)), ElementsAre(Is(kFailure, path)));
}

TEST_F(DoctorOfDra, DoubtAboutCdiIsDoubtAboutEveryClaim) {
  EXPECT_THAT(CheckCdiForDra({{"cdi", kOk}, {"default-runtime", kWarning}}), IsEmpty());
  EXPECT_THAT(CheckCdiForDra({{"cdi", kFailure}, {"cdi", kUnknown}}),
              ElementsAre(Is(kFailure, "whole device")));
}

TEST_F(DoctorOfDra, OnlyWhatIsStuckGetsAWarning) {
  api::Status status;
  EXPECT_THAT(CheckWaiting(status), IsEmpty());
  status.add_waiting()->set_reason("no room");
  api::WaitingClaim& claim = *status.add_waiting_claims();
  claim.set_reason("add cores");
  claim.set_stuck(true);
  EXPECT_THAT(CheckWaiting(status), ElementsAre(Is(kWarning, "add cores"), Is(kOk, "no room")));
}

}  // namespace
}  // namespace accelslice
