#include "daemon/selftest/backend_trial.h"

#include "tests/unit/daemon/ledger/rig.h"
#include "tests/unit/fake_clock.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice::selftest {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class BackendTrialTest : public testing::Test, public Store {
 protected:
  // Changes the fixture's devices, and then lets the test have its say.
  class ScriptedDriver : public Driver {
   public:
    explicit ScriptedDriver(BackendTrialTest& test) : test_(test) {}

    absl::StatusOr<ScanResult> Scan() override {
      test_.before_scan_();
      return ScanResult{test_.devices_};
    }
    absl::Status CreatePartition(const Device& device, const Slice& slice) override {
      test_.changes_.push_back("create on " + device.id.str());
      PartitionsOf(device)[slice.partition] = {};
      return test_.after_create_();
    }
    absl::Status DestroyPartition(const Device& device, const Slice& slice) override {
      test_.changes_.push_back("destroy on " + device.id.str());
      if (!test_.keeps_partitions_) PartitionsOf(device).erase(slice.partition);
      return absl::OkStatus();
    }

   private:
    std::map<std::string, Attributes>& PartitionsOf(const Device& device) {
      return std::ranges::find(test_.devices_, device.id, &Device::id)->partitions;
    }

    BackendTrialTest& test_;
  };

  absl::Status Save(const Records& records) override {
    if (disk_.ok()) saved_ = records;
    return disk_;
  }

  // The table's rows.
  std::vector<std::string> Try() {
    const Backend backend = {
        .name = "toy",
        .resources = {kToy},
        .make_driver = [this](const HostRoot&,
                              const Settings&) { return std::make_unique<ScriptedDriver>(*this); },
        .planner = {ToyDevices(0).planner, [](const Planner* /*static*/) {}}};
    const FileTree host;
    const LiveConfig config({});
    std::vector<std::string> rows;
    Bench bench = {.root = host.root(),
                   .config = config,
                   .clock = clock_,
                   .use = {.stored = saved_, .checkpoint = checkpoint_},
                   .store = this,
                   .report = [&](const Finding& finding) { rows.push_back(RenderRow(finding)); },
                   .interrupted = [] { return false; }};
    BackendTrial(backend, bench).Run();
    return rows;
  }

  FakeClock clock_;
  std::vector<Device> devices_ = ToyDevices(2).devices;
  std::function<absl::Status()> after_create_ = [] { return absl::OkStatus(); };
  std::function<void()> before_scan_ = [] {};
  bool keeps_partitions_ = false;
  absl::Status disk_;
  Records saved_;
  Checkpoint checkpoint_;
  std::vector<std::string> changes_;
};

auto HasRow(const std::string& verdict, const std::string& text) {
  return Contains(AllOf(HasSubstr("  " + verdict + " "), HasSubstr(text)));
}

TEST_F(BackendTrialTest, APartitionIsOnRecordForAsLongAsItExists) {
  size_t on_record = 0;
  after_create_ = [&] {
    on_record = saved_.leftovers.size();
    return absl::OkStatus();
  };
  EXPECT_THAT(Try(), testing::Not(HasRow("failure", "")));
  EXPECT_EQ(on_record, 1U);
  EXPECT_THAT(saved_.leftovers, IsEmpty());
}

TEST_F(BackendTrialTest, NothingIsMadeThatCannotBeRecorded) {
  disk_ = absl::ResourceExhaustedError("the disk is full");
  EXPECT_THAT(Try(), HasRow("failure", "the disk is full"));
  EXPECT_THAT(changes_, IsEmpty());
}

TEST_F(BackendTrialTest, ADeviceWithAProcessIsPassedOver) {
  devices_[0].consumption_by_process = std::map<int, Consumption>{{4711, {}}};
  EXPECT_THAT(Try(), HasRow("skipped", "toy-0: process 4711 is using it"));
  EXPECT_THAT(changes_, ElementsAre("create on toy-1", "destroy on toy-1"));
}

TEST_F(BackendTrialTest, AProcessThatTakesManyScansToFindIsFound) {
  int scans = 0;
  before_scan_ = [&] {
    if (++scans == 20) devices_[0].consumption_by_process = std::map<int, Consumption>{{4711, {}}};
  };
  EXPECT_THAT(Try(), HasRow("skipped", "toy-0: process 4711 is using it"));
  EXPECT_THAT(changes_, ElementsAre("create on toy-1", "destroy on toy-1"));
}

TEST_F(BackendTrialTest, MemoryInUseStandsInForProcessesThatStayUnknown) {
  devices_[0].readings.memory_used = Mebibytes::FromGib(7);
  devices_[1].readings.memory_used = Mebibytes::FromGib(4);
  EXPECT_THAT(Try(), HasRow("skipped", "toy-0: its processes are unknown, and 7 GiB is in use"));
  EXPECT_THAT(changes_, ElementsAre("create on toy-1", "destroy on toy-1"));
}

TEST_F(BackendTrialTest, ADeviceInTheKubeletsCheckpointIsPassedOver) {
  checkpoint_["uid"] = {{.container = "main", .resource = kToy, .ids = {"toy-0"}}};
  EXPECT_THAT(Try(), HasRow("skipped", "toy-0: a pod holds it"));
  EXPECT_THAT(changes_, ElementsAre("create on toy-1", "destroy on toy-1"));
}

TEST_F(BackendTrialTest, FailsWithoutAnIdleDevice) {
  devices_[0].partitions["q3"] = {};
  saved_.cordons[devices_[1].id] = "repairs";
  const std::vector<std::string> rows = Try();
  EXPECT_THAT(rows, HasRow("skipped", "toy-0: somebody else has made q3 on it"));
  EXPECT_THAT(rows, HasRow("skipped", "toy-1: it is cordoned"));
  EXPECT_THAT(rows, HasRow("failure", "no device is idle"));
  EXPECT_THAT(changes_, IsEmpty());
}

TEST_F(BackendTrialTest, TheDaemonsLeftoversAreLeftToIt) {
  devices_[0].partitions["q0"] = {};
  saved_.leftovers = {{.device = devices_[0].id, .partition = "q0"}};
  Try();
  EXPECT_THAT(changes_, ElementsAre("create on toy-1", "destroy on toy-1"));
  EXPECT_EQ(saved_.leftovers.size(), 1U);
}

TEST_F(BackendTrialTest, ACallNearItsDeadlineIsAWarning) {
  after_create_ = [&] {
    clock_.Advance(std::chrono::seconds(8));
    return absl::OkStatus();
  };
  EXPECT_THAT(Try(), HasRow("warning", "8.000 of 15 s  toy-0: made q0"));
}

TEST_F(BackendTrialTest, AHalfMadePartitionIsRemoved) {
  after_create_ = [] { return absl::InternalError("it got no node"); };
  EXPECT_THAT(Try(), HasRow("failure", "toy-0: q0: it got no node"));
  EXPECT_THAT(devices_[0].partitions, IsEmpty());
}

TEST_F(BackendTrialTest, APartitionThatSomebodyElseMadeFirstStays) {
  after_create_ = [] { return absl::AlreadyExistsError("another has its place"); };
  EXPECT_THAT(Try(), HasRow("failure", "another has its place"));
  EXPECT_THAT(changes_, ElementsAre("create on toy-0"));
  EXPECT_THAT(saved_.leftovers, IsEmpty());
}

TEST_F(BackendTrialTest, APartitionThatOutlivesItsRemovalStaysOnRecord) {
  keeps_partitions_ = true;
  const std::vector<std::string> rows = Try();
  EXPECT_THAT(rows, HasRow("failure", "the hardware did not change"));
  EXPECT_THAT(rows, HasRow("failure", "q0 may be left"));
  EXPECT_EQ(saved_.leftovers.size(), 1U);
}

}  // namespace
}  // namespace accelslice::selftest
