// What operators see of claims: status, metrics, cordon and the doctor.
#include "tests/integration/dra_node_test.h"

namespace accelslice::sim {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class DraStatusTest : public DraNodeTest {
 protected:
  std::string Output(std::vector<std::string> command) {
    return Must(node().Command(std::move(command))).output;
  }
  std::string Metrics() { return Must(node().Get("/metrics")).body; }
  std::string Doctor() {
    const FileTree files = {{"/kubeconfig", api_.Kubeconfig()}};
    return Output({"doctor", "--kubeconfig=" + files.Path("/kubeconfig"),
                   absl::StrCat("--node-name=", ControlPlane::kNodeName)});
  }
};

TEST_F(DraStatusTest, ASharedClaimShowsBothItsPodsAndCountsOnce) {
  StartDra();
  RunClaim("first", {{Card(0), 16, 25}});
  Bind("second", {{"first"}});
  ASSERT_EVENTUALLY(Device(Card(0)).grants_size(), 2);
  EXPECT_THAT(Output({"status"}), AllOf(HasSubstr("] 16/64 GiB"), HasSubstr("shares with"),
                                        HasSubstr("DRA: registered, published\n")));
  EXPECT_THAT(Metrics(), AllOf(ContainsRegex("grant_cores_ratio[^}\n]*\"first\"[^}]*} 0.25\n"),
                               Not(ContainsRegex("grant_[^}\n]*\"second\"")),
                               ContainsRegex("claim_info[^}\n]*\"second\"")));
  EXPECT_THAT(Output({"cordon", Card(0)}),
              HasSubstr("on it: default/first (claim first), default/second (claim first)\n"));
}

TEST_F(DraStatusTest, ARefusedClaimIsStuckInStatusMetricsAndTheDoctor) {
  StartDra();
  Allocate("greedy", {{Card(0), 16}});
  Bind("tenant", {{"greedy"}});
  ASSERT_FALSE(Prepare("tenant").ok());
  ASSERT_EVENTUALLY(Status().waiting_claims_size(), 1);
  ASSERT_EVENTUALLY(Status().waiting_claims(0).pods(), ElementsAre("tenant"));
  EXPECT_THAT(Metrics(), HasSubstr("accelslice_stuck_claims 1\n"));
  EXPECT_THAT(Doctor(), ContainsRegex("waiting +warning +claim default/greedy of tenant"));
}

TEST_F(DraStatusTest, TheDoctorNeedsNoDaemonAndLeavesNothingBehind) {
  api_.SetGates(false);
  CreateDra();
  EXPECT_THAT(Doctor(), AllOf(ContainsRegex("dra +ok +[^\n]*plugins_registry can be written"),
                              ContainsRegex("dra +ok +pods and claims can be read"),
                              ContainsRegex("dra +warning +[^\n]*DRAConsumableCapacity")));
  EXPECT_THAT(api_.List("resourceslices"), testing::IsEmpty());
}

}  // namespace
}  // namespace accelslice::sim
