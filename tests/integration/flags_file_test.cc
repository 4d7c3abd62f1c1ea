// Commands that are run beside a daemon take its flags.
#include <csignal>

#include "hal/files.h"
#include "tests/integration/node_test.h"
#include "tests/unit/file_tree.h"

namespace accelslice::sim {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class FlagsFile : public NodeTest {
 protected:
  void SetUp() override { Start({.profile = "mi210", .flags = {"--flags-file=" + path_}}); }

  // With no other flag that points at the node.
  CommandResult Bare(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), ACCELSLICE_BIN_DIR "/accelslice");
    arguments.push_back("--flags-file=" + path_);
    const std::unique_ptr<Process> process = Must(Process::Start(std::move(arguments)));
    return {Must(process->Wait()), process->Output(), process->Log()};
  }

  FileTree files_;
  const std::string path_ = files_.Path("/run/flags");
};

TEST_F(FlagsFile, EachCommandSeesTheDaemonsNode) {
  const std::string card = Status().devices(0).id();
  for (const char* command : {"devices", "selftest", "status"}) {
    const CommandResult result = Bare({command});
    EXPECT_EQ(result.exit_status, 0) << result.log;
    EXPECT_THAT(result.output, HasSubstr(card)) << command;
  }
  EXPECT_THAT(Bare({"cordon", card}).output, HasSubstr("cordoned"));
  const CommandResult doctor = Bare({"doctor"});
  EXPECT_EQ(doctor.exit_status, 0) << doctor.output;
  EXPECT_THAT(doctor.output, AllOf(HasSubstr(node().config_file()), HasSubstr("devices: 8"),
                                   HasSubstr(node().cgroup_root())));
}

TEST_F(FlagsFile, TheSchedulersConfigurationIsForTheDaemonsHardware) {
  Start({.profile = "910b3", .flags = {"--flags-file=" + path_}});
  EXPECT_THAT(Bare({"scheduler-config"}).output, HasSubstr("910B3"));
}

TEST_F(FlagsFile, AFlagThatIsGivenWinsAndTheOthersOutlastTheDaemon) {
  Must(daemon().Stop(SIGKILL));
  EXPECT_THAT(Bare({"doctor", "--host-root=" + files_.Path(), "--config="}).output,
              AllOf(HasSubstr("no accelerator"), HasSubstr("no --config"),
                    HasSubstr(node().cgroup_root())));
}

TEST_F(FlagsFile, AnyValueComesBackAsItWasGivenButNotTheDaemonsOutputFormat) {
  Start({.profile = "mi210",
         .flags = {"--flags-file=" + path_, "--output=json", "--features-dir=a b\n--scheduler=x"}});
  EXPECT_THAT(Must(ReadFile(path_, 4096)), HasSubstr("--features-dir=a b\\n--scheduler=x\n"));
  EXPECT_THAT(Bare({"doctor"}).output, HasSubstr("FINDING"));
}

TEST_F(FlagsFile, ABadFileIsNamed) {
  for (const char* text : {"version=2\n", "version=1\n--config\n", "version=1\n--config=\\\n",
                           "version=1\n--listen=x"}) {
    Must(PutFile(path_, text));
    const CommandResult result = Bare({"devices"});
    EXPECT_EQ(result.exit_status, 1) << text;
    EXPECT_THAT(result.log, HasSubstr(path_)) << text;
  }
  Must(RemoveTree(path_));
  EXPECT_THAT(Bare({"devices"}).log, HasSubstr(path_));
}

TEST_F(FlagsFile, ADaemonThatCannotWriteItStillServes) {
  Start({.profile = "mi210", .flags = {"--flags-file=" + path_ + "/below-a-file"}});
  EXPECT_THAT(daemon().Log(), HasSubstr("other commands will not find these flags"));
}

TEST_F(FlagsFile, TheDoctorAsksThatDaemonForWaitingPods) {
  for (int i = 0; i < 8; ++i) RunPod(SlicePod(absl::StrCat("tenant-", i), 44, 25));
  EXPECT_THAT(Bare({"doctor"}).output, Not(HasSubstr("has waited")));
  EXPECT_THAT(kubelet().Run(SlicePod("large", 30, 25)), FailsWith("no device has 30 GiB"));

  const CommandResult doctor = Bare({"doctor"});
  EXPECT_EQ(doctor.exit_status, 0);
  EXPECT_THAT(doctor.output, ContainsRegex("waiting +ok +[a-z]+/large has waited .* 30 GiB"));
}

}  // namespace
}  // namespace accelslice::sim
