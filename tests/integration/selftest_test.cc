// `accelslice selftest`, as an operator runs it on simulated hardware.
#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "backends/backends.h"
#include "tests/integration/assertions.h"
#include "tests/integration/conformance_rig.h"
#include "tests/sim/hardware/ascend/state.h"
#include "tests/sim/hardware/profiles.h"
#include "tests/sim/kubelet/node.h"
#include "tests/sim/kubelet/scratch_files.h"

namespace accelslice::sim {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using Words = std::vector<std::string>;

constexpr char kProgram[] = ACCELSLICE_BIN_DIR "/accelslice";

CommandResult Finish(Process& process) {
  const int exit_status = Must(process.Wait());
  return {exit_status, process.Output(), process.Log()};
}

CommandResult RunToEnd(Words command) { return Finish(*Must(Process::Start(std::move(command)))); }

// Matches a table with such a row.
auto HasRow(const std::string& check, const std::string& result, const std::string& text) {
  return testing::ContainsRegex(absl::StrCat("(^|\n)", check, " +", result, " [^\n]*", text));
}

class SelfTest : public testing::Test {
 protected:
  // Every backend is enabled, as it must be for the daemon too.
  void Install(const std::string& profile) {
    host_.emplace(profile);
    std::string config = "version: 1\nbackends:\n";
    for (const Backend& backend : AllBackends()) {
      config += "  " + backend.name + ": {enabled: true}\n";
    }
    files_.Write("/config.yaml", config);
    before_ = host_->Read();
  }

  Words Command(const Words& flags) const {
    Words command = {kProgram,
                     "selftest",
                     "--host-root=" + host_->root().Path(""),
                     "--config=" + files_.Path("/config.yaml"),
                     "--state-dir=" + host_->state_dir(),
                     "--cdi-dir=" + host_->cdi_dir(),
                     "--device-plugin-dir=" + files_.Path("/plugins")};
    command.insert(command.end(), flags.begin(), flags.end());
    return command;
  }
  CommandResult Try(const Words& flags = {"--write"}) const { return RunToEnd(Command(flags)); }

  void ExpectFailure(const std::string& check, const std::string& text) const {
    const CommandResult result = Try();
    EXPECT_EQ(result.exit_status, 1);
    EXPECT_THAT(result.output, HasRow(check, "failure", text));
  }

  json DevicesUnder(const std::string& root) const {
    return json::parse(RunToEnd({kProgram, "devices", "--output=json", "--host-root=" + root,
                                 "--config=" + files_.Path("/config.yaml")})
                           .output)["devices"];
  }

  // Returns the directory into which the report was unpacked.
  std::string Report(Words flags = {}) const {
    flags.push_back("--report=" + files_.Path("/report.tar.gz"));
    Try(flags);
    std::string directory = files_.Path("/replay");
    fs::create_directory(directory);
    const CommandResult tar =
        RunToEnd({"/bin/tar", "-xzf", files_.Path("/report.tar.gz"), "-C", directory});
    EXPECT_EQ(tar.exit_status, 0) << tar.log;
    return directory;
  }

  // Returns once the command has asked for SR-IOV functions. The simulated kernel makes none until
  // `kernel_lock_` is closed.
  std::unique_ptr<Process> StartAndHoldInCreate(Words command) {
    kernel_lock_ = Must(LockNode(host_->root().Path("/")));
    std::unique_ptr<Process> process = Must(Process::Start(std::move(command)));
    Must(Await("a card to be split", [&] {
      return std::ranges::any_of(host_->cards(), [&](const PciAddress& card) {
        return host_->root().ReadNumber(card.SysfsPath("sriov_numvfs")).value_or(0) > 0;
      });
    }));
    return process;
  }
  void ReleaseKernel() { kernel_lock_ = FileDescriptor(); }
  void KillInCreate() {
    Must(StartAndHoldInCreate(Command({"--write"}))->Stop(SIGKILL));
    ReleaseKernel();
  }

  std::vector<std::string> Changes() const { return host_->ChangesSince(before_); }

  FileTree files_;
  std::optional<Host> host_;
  Host::Contents before_;
  FileDescriptor kernel_lock_;
};

// All the names, targets and contents under a directory.
std::string Everything(const std::string& directory) {
  std::string text;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(directory)) {
    text += entry.path().string().substr(directory.size()) + "\n";
    if (entry.is_symlink()) {
      text += fs::read_symlink(entry).string() + "\n";
    } else if (entry.is_regular_file()) {
      text += Must(GetFile(entry.path())) + "\n";
    }
  }
  return text;
}

class SelfTestOn : public SelfTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override { Install(GetParam()); }
};

std::string TestName(const testing::TestParamInfo<std::string>& profile) {
  return absl::StrReplaceAll(profile.param, {{"-", "_"}, {".", "_"}});
}

INSTANTIATE_TEST_SUITE_P(Profile, SelfTestOn,
                         testing::ValuesIn<Words>(absl::StrSplit(ProfileNames(), ", ")), TestName);

TEST_P(SelfTestOn, PassesAndLeavesTheHostAsItWas) {
  const CommandResult result = Try();
  EXPECT_EQ(result.exit_status, 0) << result.output << result.log;
  EXPECT_THAT(result.output, HasRow("container", "ok", "whole device"));
  EXPECT_THAT(result.output,
              testing::AnyOf(HasRow("container", "ok", "the (largest|only) slice"),
                             HasRow("slice", "skipped", "(whole|cannot be sliced)")));
  ASSERT_EVENTUALLY(Changes(), IsEmpty());
  EXPECT_FALSE(fs::exists(host_->state_dir() + "/selftest"));
}

TEST_P(SelfTestOn, ReportsNoSerialAndNoBinary) {
  const json devices = DevicesUnder(host_->root().Path(""));
  const std::string replay = Report({"--write"});
  const std::string everything = Everything(replay);

  Words secrets = {"\177ELF"};
  for (const PlacedCard& card : Must(ListCards(host_->root()))) {
    secrets.push_back(absl::StrCat(card.slot.Serial()));
    secrets.push_back(absl::StrCat(absl::Hex(card.slot.Serial())));
  }
  for (const json& device : devices) {
    const std::string id = device["id"];
    if (!absl::StrContains(id, "-0000-")) secrets.push_back(id.substr(id.find('-') + 1));
  }
  for (const std::string& secret : secrets) {
    EXPECT_FALSE(absl::StrContains(everything, secret)) << secret;
  }
  const json summary = json::parse(Must(GetFile(replay + "/selftest.json")));
  EXPECT_EQ(summary["version"], 1);
  EXPECT_EQ(summary["passed"], true);
  std::set<std::string> ids;
  for (const json& device : summary["devices"]) ids.insert(device["id"].get<std::string>());
  EXPECT_EQ(ids.size(), devices.size());
}

// Those whose backends need no library of the vendor's.
class SelfTestReplayOf : public SelfTestOn {};

INSTANTIATE_TEST_SUITE_P(Profile, SelfTestReplayOf,
                         testing::Values("mi210", "mi300x", "k100", "flex170", "max1550", "b60"),
                         TestName);

TEST_P(SelfTestReplayOf, GivesTheSameDevicesUnderTheReportsIds) {
  host_->Inject(Fault::kFail, host_->cards()[1]);
  json expected = DevicesUnder(host_->root().Path(""));
  const std::string replay = Report();
  const json reported = json::parse(Must(GetFile(replay + "/selftest.json")))["devices"];
  ASSERT_EQ(reported.size(), expected.size());
  for (size_t i = 0; i < expected.size(); ++i) expected[i]["id"] = reported[i]["id"];

  EXPECT_EQ(json::diff(expected, DevicesUnder(replay)), json::array());
}

TEST_F(SelfTest, MakesSeesAndRemovesBothExtremes) {
  Install("910b3");
  const json results = json::parse(Try({"--write", "--output=json"}).output);
  Words steps;
  for (const json& finding : results["findings"]) {
    steps.push_back(absl::StrCat(finding["check"].get<std::string>(), " ",
                                 finding.value("deadlineSeconds", 0)));
  }
  EXPECT_EQ(results["passed"], true);
  EXPECT_THAT(
      steps, testing::ElementsAre("scan 15", "rescan 5", "container 0",  //
                                  "create 15", "rescan 5", "container 0", "remove 15",
                                  "rescan 5",  //
                                  "create 15", "rescan 5", "container 0", "remove 15", "rescan 5"));
  EXPECT_THAT(results["findings"][3]["detail"].dump(), HasSubstr("vir05_1c_16g"));
  EXPECT_THAT(results["findings"][8]["detail"].dump(), HasSubstr("vir10_3c_32g"));
}

TEST_F(SelfTest, WithoutWriteChangesNothingAndSaysWhatItSkipped) {
  Install("910b3");
  const CommandResult result = Try({});
  EXPECT_EQ(result.exit_status, 0);
  EXPECT_THAT(result.output, HasRow("create", "skipped", "--write would make .* largest"));
  EXPECT_THAT(result.output, Not(HasRow("create", "ok", "")));
  EXPECT_THAT(Changes(), IsEmpty());
  EXPECT_FALSE(fs::exists(host_->state_dir()));
}

TEST_F(SelfTest, FailsWhereNothingIsServed) {
  Install("h100");
  files_.Write("/config.yaml", "");
  ExpectFailure("selftest", "nothing was tested");
  EXPECT_THAT(Try().output, HasSubstr("backends.nvidia.enabled"));
}

TEST_F(SelfTest, LeavesADisabledDeviceAlone) {
  Install("910b3");
  const PciAddress first = std::ranges::min(host_->cards());
  host_->Inject(Fault::kFail, first);
  files_.Write("/config.yaml",
               "version: 1\ndevices: {'" + first.ToString() + "': {enabled: false}}\n");
  const CommandResult result = Try();
  EXPECT_EQ(result.exit_status, 0) << result.output << result.log;
  EXPECT_THAT(result.output, HasRow("scan", "skipped", "disabled"));
  EXPECT_THAT(result.output, HasRow("container", "ok", "7 whole devices"));
}

TEST_F(SelfTest, NamesAMissingNode) {
  Install("mi210");
  fs::remove(host_->root().Path("/dev/dri/renderD130"));
  ExpectFailure("container", "device node: cannot find /dev/dri/renderD130");
}

TEST_F(SelfTest, NamesAMissingMount) {
  Install("k100");
  fs::remove_all(host_->root().Path("/opt/hyhal"));
  fs::create_symlink("/usr/local/hyhal", host_->root().Path("/opt/hyhal"));
  ExpectFailure("(scan|container)", "/opt/hyhal");
}

TEST_F(SelfTest, NamesARefusedPartition) {
  Install("910b3");
  Must(PutFile(host_->root().Path(absl::StrCat(ascend::kState, "/refuse-dcmi_create_vdevice")),
               "-8005"));
  ExpectFailure("create", "vir05_1c_16g.*dcmi_create_vdevice");
}

TEST_F(SelfTest, RemovesThePartitionOfALibraryThatCrashed) {
  Install("910b3");
  Must(PutFile(host_->root().Path(absl::StrCat(ascend::kState, "/crash-after-create")), ""));
  before_ = host_->Read();
  ExpectFailure("create", "the driver's worker");
  EXPECT_THAT(Changes(), IsEmpty());
}

TEST_F(SelfTest, NamesAHungLibrary) {
  Install("910b3");
  host_->Inject(Fault::kHang, host_->cards()[0]);
  const std::unique_ptr<Process> process = Must(Process::Start(Command({"--write"})));
  // The deadline stretches on a busy machine, beyond what one Wait allows.
  for (int waits = 0; waits < 6 && !process->ExitStatus(); ++waits) process->Wait().IgnoreError();
  EXPECT_EQ(process->ExitStatus(), 1);
  EXPECT_THAT(process->Output(), HasRow("scan", "failure", "ascend: .*did not answer within 15s"));
}

TEST_F(SelfTest, NamesAnUnhealthyCardAndTriesAnother) {
  Install("910b3");
  const PciAddress first = std::ranges::min(host_->cards());
  host_->Inject(Fault::kFail, first);
  ExpectFailure("health", first.ToString() + " is unhealthy");
  EXPECT_THAT(Try().output, HasRow("remove", "ok", ""));
}

TEST_F(SelfTest, ReportsAFileThatHangs) {
  Install("mi210");
  host_->Inject(Fault::kHang, host_->cards()[0]);
  const json summary = json::parse(Must(GetFile(Report() + "/selftest.json")));
  EXPECT_EQ(summary["passed"], false);
  EXPECT_THAT(summary["unreadable"].dump(), HasSubstr("reading it hangs"));
}

TEST_F(SelfTest, ReportsTheFilesThatAWorkerRead) {
  Install("p800");
  const std::string card = Report() + host_->cards()[0].SysfsPath();
  EXPECT_TRUE(fs::exists(card + "/sriov_totalvfs"));
  EXPECT_TRUE(fs::is_symlink(card + "/driver"));
}

TEST_F(SelfTest, ReportsNoHostName) {
  Install("mi210");
  Must(PutFile(host_->root().Path("/etc/hostname"), "rack7-node3.example.org\n"));
  Must(PutFile(host_->root().Path("/sys/module/amdgpu/version"), "6.8-rack7-node3-worker-17\n"));
  EXPECT_EQ(DevicesUnder(Report({"--node-name=worker-17"}))[0].dump().find("rack7"),
            std::string::npos);
  EXPECT_THAT(Must(GetFile(files_.Path("/replay/sys/module/amdgpu/version"))),
              testing::MatchesRegex("6.8-host[0-9]-host[0-9]\n"));
}

TEST_F(SelfTest, RefusesAReportPathBeforeChangingAnything) {
  Install("910b3");
  const CommandResult result = Try({"--write", "--report=" + files_.Path("/missing/report")});
  EXPECT_EQ(result.exit_status, 1);
  EXPECT_THAT(result.log, HasSubstr("/missing/report: No such file"));
  EXPECT_THAT(result.output, IsEmpty());
}

TEST_F(SelfTest, RefusesGrantedDevicesEvenWithoutTheStateFile) {
  Install("910b3");
  {
    Core core(*host_);
    for (const Device& device : core.Devices()) core.AdmitWhole(device.id.str(), device.id);
  }
  const std::string state = host_->state_dir() + "/state.json";
  const std::string grants = Must(GetFile(state));
  ExpectFailure("slice", "no device is idle");
  EXPECT_EQ(Must(GetFile(state)), grants);

  fs::remove(state);
  EXPECT_THAT(Try().output, HasRow("slice", "skipped", "a pod holds it"));
  ExpectFailure("slice", "no device is idle");
}

TEST_F(SelfTest, KeepsTheGrantsOfOtherDevices) {
  Install("910b3");
  Must(Core(*host_).AdmitSlice("pod", {Mebibytes::FromGib(16)}));
  before_ = host_->Read();
  const std::string grants = Must(GetFile(host_->state_dir() + "/state.json"));
  const CommandResult result = Try();
  EXPECT_EQ(result.exit_status, 0) << result.output;
  EXPECT_THAT(result.output, HasRow("remove", "ok", ""));
  EXPECT_EQ(json::parse(Must(GetFile(host_->state_dir() + "/state.json"))), json::parse(grants));
  EXPECT_THAT(Changes(), IsEmpty());
}

TEST_F(SelfTest, RefusesToWriteOverDamagedState) {
  Install("910b3");
  Must(PutFile(host_->state_dir() + "/state.json", "{"));
  const CommandResult result = Try();
  EXPECT_EQ(result.exit_status, 1);
  EXPECT_THAT(result.log, HasSubstr("cannot tell which devices are in use"));
  EXPECT_THAT(Try({}).output, HasRow("state", "warning", "state.json"));
}

TEST_F(SelfTest, RefusesToWriteBesideADaemon) {
  Install("910b3");
  const Core daemon(*host_);
  const CommandResult result = Try();
  EXPECT_EQ(result.exit_status, 1);
  EXPECT_THAT(result.log, HasSubstr("could hand a device out"));
  EXPECT_EQ(Try({}).exit_status, 0);
}

TEST_F(SelfTest, FindsADaemonWithAnotherStateDirectory) {
  const std::unique_ptr<Node> node = Must(Node::Start({.profile = "910b3"}));
  const CommandResult result =
      RunToEnd({kProgram, "selftest", "--write", "--host-root=" + node->host_root(),
                "--state-dir=" + files_.Path(), "--cdi-dir=" + node->cdi_dir(),
                "--device-plugin-dir=" + node->device_plugin_dir()});
  EXPECT_EQ(result.exit_status, 1);
  EXPECT_THAT(result.log, HasSubstr("a daemon listens at"));
}

class SelfTestStoppedBy : public SelfTest, public testing::WithParamInterface<int> {};

INSTANTIATE_TEST_SUITE_P(Signal, SelfTestStoppedBy, testing::Values(SIGINT, SIGTERM, SIGHUP));

TEST_P(SelfTestStoppedBy, RemovesItsSliceAndStops) {
  std::signal(GetParam(), SIG_DFL);  // Whoever started the tests may be ignoring it.
  Install("p800");
  const std::unique_ptr<Process> process = StartAndHoldInCreate(Command({"--write"}));
  ASSERT_EQ(kill(-process->pid(), GetParam()), 0);  // The worker too, as from a terminal.
  ReleaseKernel();

  const CommandResult result = Finish(*process);
  EXPECT_EQ(result.exit_status, 1);
  EXPECT_THAT(result.output, HasRow("create", "(ok|warning)", "smallest"));
  EXPECT_THAT(result.output, HasRow("selftest", "failure", "interrupted"));
  EXPECT_THAT(result.output, Not(HasSubstr("largest")));
  ASSERT_EVENTUALLY(Changes(), IsEmpty());
}

TEST_F(SelfTest, RemovesItsSliceWhenItsOutputIsClosed) {
  Install("p800");
  const std::string pipe = files_.Path("/pipe");
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  FileDescriptor reader = Must(FileDescriptor::Open(pipe, O_RDONLY | O_NONBLOCK));
  Words command = Command({"--write"});
  command.insert(command.begin(), {"/bin/sh", "-c", R"(exec "$@" >"$0")", pipe});
  const std::unique_ptr<Process> process = StartAndHoldInCreate(command);
  reader = FileDescriptor();
  ReleaseKernel();

  EXPECT_EQ(Finish(*process).exit_status, 1);
  ASSERT_EVENTUALLY(Changes(), IsEmpty());
}

TEST_F(SelfTest, TheNextRunCleansUpAfterSigkill) {
  Install("p800");
  KillInCreate();
  const CommandResult result = Try();
  EXPECT_EQ(result.exit_status, 0) << result.output;
  ASSERT_EVENTUALLY(Changes(), IsEmpty());
}

TEST_F(SelfTest, TheDaemonCleansUpAfterSigkill) {
  Install("p800");
  KillInCreate();
  ASSERT_THAT(Changes(), Not(IsEmpty()));
  const Core daemon(*host_);
  ASSERT_EVENTUALLY(Changes(), IsEmpty());
}

}  // namespace
}  // namespace accelslice::sim
