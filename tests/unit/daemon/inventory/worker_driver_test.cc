// Runs real worker processes, which are copies of this program.
#include "daemon/inventory/worker_driver.h"

#include <unistd.h>

#include <cstdlib>
#include <fstream>

#include "absl/strings/strip.h"
#include "daemon/inventory/worker.h"
#include "hal/status.h"
#include "tests/unit/fake_clock.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using namespace std::chrono_literals;

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Optional;
using ::testing::Pair;
using ::testing::StartsWith;

using Names = std::vector<std::string>;

std::vector<Problem> OneProblemOfEachKind() {
  return {Problem("of all"), Problem("no driver", PciAddress{.bus = 1}),
          Problem::OfServedCard({.bus = 2}, "an alarm")};
}

// Its library lists the host's /booted cards only as it starts, and the host has those in /bound.
class FrozenListDriver : public Driver {
 public:
  FrozenListDriver(const HostRoot& root, Settings settings)
      : root_(root), settings_(std::move(settings)), listed_(root.List("/booted")) {
    std::ofstream(root.Path("/starts"), std::ios::app) << '+';
    if (root.Exists("/crash")) _exit(1);
    while (root.Exists("/slow")) usleep(1000);
  }

  absl::StatusOr<ScanResult> Scan() override {
    RETURN_IF_ERROR(listed_.status());
    ScanResult scan = {.problems = OneProblemOfEachKind(),
                       .needs_new_worker = *listed_ != root_.List("/bound").value()};
    for (const std::string& name : *listed_) scan.devices.push_back(Describe(name));
    return scan;
  }

  absl::Status CreatePartition(const Device&, const Slice&) override { return absl::OkStatus(); }
  absl::Status DestroyPartition(const Device&, const Slice&) override { return absl::OkStatus(); }

 private:
  Device Describe(const std::string& name) {
    Device device = {.id = DeviceId(name), .pci_address = {.bus = static_cast<uint32_t>(name[0])}};
    // As with a vendor's events, a fault reaches only the worker that is running then.
    if (root_.Read("/fault").value_or("") == absl::StrCat(name, getpid())) {
      device.health = Health::Unhealthy("it has reported an error");
    }
    device.attributes.Set("worker", getpid())
        .Set("setting", settings_[kLibraryPathSetting])
        .Set("loader_path", std::getenv("LD_LIBRARY_PATH"));
    if (name == "a") {
      device.integrated = true;
      device.consumption_by_process = {{7, {Mebibytes(512), 12.5}}, {8, {}}};
      device.consumption_by_partition = {{"half", {.memory_used = Mebibytes(0)}}};
    } else if (name == "b") {
      device.consumption_by_process.emplace();
    }
    return device;
  }

  HostRoot root_;
  Settings settings_;
  absl::StatusOr<Names> listed_;
};

Backend FrozenListBackend() {
  return {
      .name = "frozen",
      .make_driver =
          [](const HostRoot& root, const Settings& settings) {
            return std::make_unique<FrozenListDriver>(root, settings);
          },
      .library = VendorLibrary{.search_path =
                                   [](const HostRoot&, const Settings& settings) {
                                     return Names{settings.at(kLibraryPathSetting)};
                                   },
                               .hardware_present = [](PciBus&) { return true; }},
  };
}

class Worker : public ::testing::Test {
 protected:
  std::vector<Device> Devices() { return driver_.Scan().value().devices; }
  Names Ids() {
    Names ids;
    for (const Device& device : Devices()) ids.push_back(device.id.str());
    return ids;
  }
  // As the daemon scans, but every second. Returns the last scan's ids.
  Names ScanFor(Duration time) {
    for (const TimePoint end = clock_.Now() + time; clock_.Now() < end; clock_.Advance(1s)) Ids();
    return Ids();
  }
  size_t Starts() { return host_.root().Read("/starts").value().size(); }

  FileTree host_ = {{"/bound/a", ""}, {"/bound/b", ""}, {"/bound/c", ""}, {"/booted/a", ""}};
  Backend backend_ = FrozenListBackend();
  FakeClock clock_;
  WorkerDriver driver_{backend_, host_.root(), {{kLibraryPathSetting, "/opt/lib"}}, {}, clock_};
};

TEST_F(Worker, PassesOnWhatIsReportedAndLeavesTheRestUnknown) {
  host_.Write("/booted/b", "");
  host_.Write("/booted/c", "");
  const std::vector<Device> devices = Devices();
  ASSERT_EQ(devices.size(), 3);
  EXPECT_TRUE(devices[0].integrated);
  EXPECT_THAT(
      devices[0].consumption_by_process,
      Optional(ElementsAre(Pair(7, Consumption{Mebibytes(512), 12.5}), Pair(8, Consumption()))));
  EXPECT_THAT(devices[0].consumption_by_partition,
              ElementsAre(Pair("half", Consumption{Mebibytes(0), std::nullopt})));
  EXPECT_FALSE(devices[1].integrated);
  EXPECT_THAT(devices[1].consumption_by_process, Optional(IsEmpty()));
  EXPECT_FALSE(devices[2].consumption_by_process.has_value());
}

TEST_F(Worker, PassesOnWhichCardAProblemConcerns) {
  EXPECT_EQ(driver_.Scan().value().problems, OneProblemOfEachKind());
}

TEST_F(Worker, GetsTheSettingsAndALoaderPathThatStaysInTheHostsRoot) {
  host_.Write("/opt/release/libvendor.so", "");
  host_.Link("/opt/lib", "/opt/release");
  const Attributes seen = Devices().at(0).attributes;
  EXPECT_EQ(seen.Text("setting"), "/opt/lib");
  EXPECT_THAT(seen.Text("loader_path"), StartsWith(host_.Path("/opt/release")));
}

TEST_F(Worker, IsReplacedAsLateCardsBootAndThenLeftAlone) {
  EXPECT_THAT(ScanFor(10s), ElementsAre("a"));
  host_.Write("/booted/b", "");
  EXPECT_THAT(ScanFor(10s), ElementsAre("a", "b"));
  host_.Write("/booted/c", "");
  EXPECT_THAT(ScanFor(20s), ElementsAre("a", "b", "c"));
  const size_t starts = Starts();
  ScanFor(5min);
  EXPECT_EQ(Starts(), starts);
  EXPECT_EQ(driver_.restarts(), 0);

  // The back-off has been forgotten.
  host_.Write("/bound/d", "");
  Ids();
  host_.Write("/booted/d", "");
  EXPECT_THAT(ScanFor(1s), ElementsAre("a", "b", "c", "d"));
}

TEST_F(Worker, ACardThatNeverComesCostsOneTryInTwoMinutesAndNoFaultIsForgotten) {
  host_.Write("/fault", "a" + Devices().at(0).attributes.Text("worker"));
  ScanFor(5min);
  const size_t starts = Starts();
  ScanFor(10min);
  EXPECT_EQ(Starts() - starts, 5);
  EXPECT_EQ(Devices().at(0).health.state, Health::State::kUnhealthy);
}

TEST_F(Worker, IsNotReplacedByOneThatFindsMoreButHasMissedAFault) {
  host_.Write("/fault", "a" + Devices().at(0).attributes.Text("worker"));
  host_.Write("/booted/b", "");
  host_.Write("/booted/c", "");
  EXPECT_THAT(ScanFor(10s), ElementsAre("a"));
  EXPECT_EQ(Devices().at(0).health.state, Health::State::kUnhealthy);
  host_.Remove("/fault");
  EXPECT_THAT(ScanFor(20s), ElementsAre("a", "b", "c"));
}

TEST_F(Worker, ServesOnWhileNewOnesCrashFailOrLackOneOfItsCards) {
  Ids();
  const auto expect_it_outlasts_a_try = [&] {
    const size_t starts = Starts();
    clock_.Advance(2min);
    EXPECT_THAT(Ids(), ElementsAre("a"));
    EXPECT_EQ(Starts(), starts + 1);
  };
  host_.Write("/crash", "");
  expect_it_outlasts_a_try();
  host_.Remove("/crash");
  host_.Remove("/booted");
  expect_it_outlasts_a_try();
  host_.Write("/booted/b", "");
  host_.Write("/booted/c", "");
  expect_it_outlasts_a_try();
  host_.Write("/booted/a", "");
  clock_.Advance(2min);
  EXPECT_THAT(Ids(), ElementsAre("a", "b", "c"));
}

TEST_F(Worker, IsNotReplacedBetweenAChangeAndItsScan) {
  const Device device = Devices().at(0);
  host_.Write("/booted/b", "");
  ASSERT_OK(driver_.CreatePartition(device, {}));
  EXPECT_THAT(Ids(), ElementsAre("a"));
  ASSERT_OK(driver_.DestroyPartition(device, {}));
  EXPECT_THAT(Ids(), ElementsAre("a"));
  driver_.Configure({});
  EXPECT_THAT(Ids(), ElementsAre("a"));
  EXPECT_EQ(Starts(), 1);
  EXPECT_THAT(Ids(), ElementsAre("a", "b"));
}

TEST_F(Worker, IsStartedAgainAfterACrashAndAPause) {
  host_.Write("/crash", "");
  EXPECT_THAT(driver_.Scan(), FailsWith("the driver's worker"));
  host_.Remove("/crash");
  EXPECT_THAT(driver_.Scan(), FailsWith("the driver's worker"));
  clock_.Advance(250ms);
  EXPECT_THAT(Ids(), ElementsAre("a"));
  EXPECT_EQ(driver_.restarts(), 1);
}

class SlowWorker : public Worker {
 protected:
  SlowWorker() { host_.Write("/slow", ""); }

  absl::Status ScanUntilAnswered() {
    absl::Status status = slow_.Scan().status();
    for (int tries = 0; tries < 1000 && !status.ok(); ++tries) {
      usleep(1000);
      status = slow_.Scan().status();
    }
    return status;
  }

  WorkerDriver slow_{backend_,
                     host_.root(),
                     {{kLibraryPathSetting, "/opt/lib"}},
                     {.scan = 20ms, .change = 20ms},
                     clock_};
};

TEST_F(SlowWorker, GoesOnStartingWhileScansFail) {
  EXPECT_THAT(slow_.Scan(), FailsWith("did not answer within 20ms"));
  clock_.Advance(89s);
  EXPECT_THAT(slow_.Scan(), FailsWith("did not answer within 20ms"));
  EXPECT_THAT(slow_.CreatePartition({}, {}), FailsWith("still starting"));
  EXPECT_FALSE(slow_.IsChangingHardware());
  host_.Remove("/slow");
  EXPECT_OK(ScanUntilAnswered());
  EXPECT_EQ(Starts(), 1);
}

TEST_F(SlowWorker, IsReplacedInTheEnd) {
  EXPECT_THAT(slow_.Scan(), FailsWith("did not answer"));
  clock_.Advance(90s);
  EXPECT_THAT(slow_.Scan(), FailsWith("did not answer"));
  host_.Remove("/slow");
  clock_.Advance(250ms);
  ASSERT_OK(ScanUntilAnswered());
  EXPECT_EQ(slow_.restarts(), 1);
}

}  // namespace
}  // namespace accelslice

int main(int argc, char** argv) {
  if (argc == 4 && absl::string_view(argv[1]) == "worker") {
    const accelslice::HostRoot root(absl::StripPrefix(argv[3], "--host-root="));
    return accelslice::RunWorker(accelslice::FrozenListBackend(), root).raw_code();
  }
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
