// Wrong ids, files and flags each get a message that names the cause, and harm nothing else.

#include "tests/integration/node_test.h"

namespace accelslice::sim {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

MATCHER_P(IsInvalidArgument, text, "") {
  return absl::IsInvalidArgument(StatusOf(arg)) &&
         testing::ExplainMatchResult(FailsWith(text), arg, result_listener);
}

using BadInput = NodeTest;

TEST_F(BadInput, UnknownRepeatedAndEmptyIdsAreRefusedByName) {
  Start();
  RunPod(SlicePod("tenant"));
  const Plugins& plugins = kubelet().plugins();
  for (const char* resource : {kGpu, kMemory, kCores}) {
    const std::string id = plugins.Listing(resource).begin()->first;
    const std::map<std::vector<std::string>, std::string> causes = {
        {{id, "no-such-id"}, "no-such-id"}, {{id, id}, id}, {{""}, "id"}, {{}, "id"}};
    for (const auto& [ids, cause] : causes) {
      SCOPED_TRACE(absl::StrCat(resource, " ", testing::PrintToString(ids)));
      EXPECT_THAT(plugins.Allocate(resource, ids).status(), IsInvalidArgument(cause));
      EXPECT_THAT(plugins.PreStart(resource, ids), IsInvalidArgument(cause));
    }
  }
  RunPod(SlicePod("next"));
  EXPECT_THAT(PodsWithGrants(), ElementsAre("next", "tenant"));
}

TEST_F(BadInput, IdsThatNoPodHoldsStartNothing) {
  Start();
  RunPod({"other", {App("main")}});
  const std::string id = kubelet().plugins().Listing(kMemory).begin()->first;
  Must(kubelet().plugins().Allocate(kMemory, {id}));
  EXPECT_THAT(kubelet().plugins().PreStart(kMemory, {id}), FailsWith("checkpoint"));
  EXPECT_THAT(PodsWithGrants(), testing::IsEmpty());
}

TEST_F(BadInput, APodWaitsWhileTheCheckpointIsCutOff) {
  Start();
  Must(kubelet().CutOffCheckpoint(true));
  EXPECT_THAT(kubelet().Run(SlicePod("pod")), FailsWith("kubelet_internal_checkpoint"));
  Must(kubelet().CutOffCheckpoint(false));
  EXPECT_OK(kubelet().StartPod("pod"));
}

TEST_F(BadInput, AGarbledSysfsFileIsNamedAndHidesNoOtherCard) {
  Create({.profile = "mi210"});
  const std::string file = "/sys/class/kfd/kfd/topology/nodes/4/properties";
  Must(PutFile(node().host_root() + file, "simd_count \xff\xfe many\n"));
  Must(node().StartDaemon());
  EXPECT_EQ(Allocatable(), Totals(7, 448, 700));
  EXPECT_THAT(Problems(), HasSubstr(file));
}

TEST_F(BadInput, AWrongFlagIsWrongUsage) {
  Create({});
  const CommandResult result = Must(node().Command({"serve", "--cdi-directory=x"}));
  EXPECT_EQ(result.exit_status, 2);
  EXPECT_THAT(result.log, HasSubstr("--cdi-directory"));
}

TEST_F(BadInput, AnUnknownConfigurationKeyIsNamedWithItsFile) {
  Create({.config = "version: 1\nprobeIntervall: 1s\n"});
  const CommandResult result = Must(node().Command({"serve"}));
  EXPECT_EQ(result.exit_status, 1);
  EXPECT_THAT(result.log, AllOf(HasSubstr("probeIntervall"), HasSubstr("config.yaml")));
}

TEST_F(BadInput, StatusWithoutADaemonNamesTheSocket) {
  Create({});
  const CommandResult result = Must(node().Command({"status"}));
  EXPECT_EQ(result.exit_status, 1);
  EXPECT_THAT(result.log, HasSubstr(node().state_dir() + "/admin.sock"));
}

}  // namespace
}  // namespace accelslice::sim
