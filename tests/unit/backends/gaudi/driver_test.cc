#include "backends/gaudi/driver.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <future>

#include "backends/gaudi/backend.h"
#include "backends/gaudi/names.h"
#include "backends/gaudi/planner.h"
#include "hal/files.h"
#include "tests/sim/hardware/gaudi/state.h"
#include "tests/sim/hardware/simulator.h"
#include "tests/sim/kubelet/await.h"
#include "tests/unit/backends/problem_texts.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice::gaudi {
namespace {

using sim::Fault;
using sim::gaudi::CardFile;
using sim::gaudi::RefusalFile;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::MatchesRegex;
using ::testing::SizeIs;

constexpr char kLibrary[] = "/usr/lib/habanalabs/libhlml.so";

class Gaudi : public ::testing::Test {
 protected:
  ScanResult Scan() { return driver_.Scan().value(); }
  // A card by its number.
  Device Card(int number = 0) {
    for (const Device& device : Scan().devices) {
      if (device.pci_address == cards_[number]) return device;
    }
    ADD_FAILURE() << "card " << number << " is not listed";
    return {};
  }
  ContainerEdits Edits() {
    const Device first = Card(0);
    const Device second = Card(1);
    return GaudiPlanner().WholeEdits(std::array{&first, &second});
  }

  // These act on card 0.
  void Set(const std::string& name, const std::string& text) {
    host_.Write(cards_[0].SysfsPath(name), text);
  }
  void SetState(const std::string& name, const std::string& text) {
    host_.Write(CardFile(cards_[0].ToString(), name), text);
  }
  void Inject(Fault fault) { ASSERT_OK(sim::Inject(host_.Path(), fault, cards_[0])); }

  FileTree host_;
  std::vector<PciAddress> cards_ = sim::Create("gaudi3", host_.Path()).value();
  GaudiDriver driver_{host_.root()};
};

class GaudiLayout : public Gaudi, public ::testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(Both, GaudiLayout, ::testing::Values("old", "new"));

TEST_P(GaudiLayout, DescribesEveryCard) {
  host_.Write(sim::gaudi::kLayoutFile, GetParam());
  SetState("serial", "AO12345678");
  SetState("utilization", "37");
  EXPECT_THAT(Scan().devices, SizeIs(8));
  EXPECT_THAT(Scan().problems, IsEmpty());
  const Device card = Card();
  EXPECT_EQ(card.id.str(), "gaudi-AO12345678");
  EXPECT_EQ(card.model, "Gaudi 3");
  EXPECT_EQ(card.form, Form::kWhole);
  EXPECT_EQ(card.health, Health());
  EXPECT_EQ(card.nominal_gib, 128);
  EXPECT_EQ(card.cores, 64);
  EXPECT_EQ(card.attributes.Text(kModule), "2");
  EXPECT_THAT(card.device_nodes, ElementsAre("/dev/accel/accel0", "/dev/accel/accel_controlD0",
                                             "/dev/infiniband/uverbs1"));
  EXPECT_EQ(card.readings.memory_used, Mebibytes(672));
  EXPECT_EQ(card.readings.utilization_percent, 37);
  EXPECT_EQ(card.readings.temperature_celsius, 34);
  EXPECT_EQ(card.readings.power_watts, 215);
}

TEST_P(GaudiLayout, TheStandInWritesAsMuchAsThatRelease) {
  host_.Write(sim::gaudi::kLayoutFile, GetParam());
  Scan();
  const auto library = SharedLibrary::Open(host_.root(), std::array{std::string(kLibrary)}).value();
  void* card = nullptr;
  library.Function<int(unsigned, void**)>("hlml_device_get_handle_by_index").value()(0, &card);
  const auto written = [&](const char* symbol) {
    std::string buffer(128, '~');
    library.Function<int(void*, void*)>(symbol).value()(card, buffer.data());
    return buffer.find_last_not_of('~') + 1;
  };
  const bool old = GetParam() == std::string("old");
  EXPECT_EQ(written("hlml_device_get_pci_info"), old ? 52 : 84);
  EXPECT_EQ(written("hlml_device_get_utilization_rates"), old ? 4 : 8);
}

TEST_F(Gaudi, NeverOpensTheComputeNode) {
  // The simulator's character devices refuse to open, which would hide an attempt.
  const std::string node = "/dev/accel/accel0";
  host_.Remove(node);
  host_.Write(node, "");
  const FileDescriptor watch(inotify_init1(IN_NONBLOCK));
  ASSERT_GE(inotify_add_watch(watch.get(), host_.Path(node).c_str(), IN_OPEN), 0);
  Edits();
  for (const Fault fault : {Fault::kFail, Fault::kHeal}) {
    Inject(fault);
    Scan();
  }
  std::array<char, 256> events;
  EXPECT_EQ(read(watch.get(), events.data(), events.size()), -1);
  ASSERT_OK(FileDescriptor::Open(host_.Path(node), O_RDONLY));
  EXPECT_GT(read(watch.get(), events.data(), events.size()), 0);
}

TEST_F(Gaudi, TheResetAfterAWorkloadIsNoFault) {
  const Device before = Card();
  Set("status", "In reset after device release");
  const Device during = Card();
  EXPECT_EQ(during.health, Health());
  EXPECT_EQ(during.id, before.id);
  EXPECT_EQ(during.memory, before.memory);
  EXPECT_EQ(during.attributes, before.attributes);
  EXPECT_THAT(Scan().problems, IsEmpty());
}

TEST_F(Gaudi, ACardFirstSeenInResetWaitsForItsSerial) {
  Set("status", "In reset after device release");
  EXPECT_EQ(Card().health.state, Health::State::kUnknown);
  Set("status", "Operational");
  EXPECT_EQ(Card().health, Health());
  EXPECT_THAT(Card().id.str(), MatchesRegex("gaudi-AO[0-9]{8}"));
}

TEST_F(Gaudi, HealthFollowsTheDriversStatus) {
  for (const char* status : {"In reset", "In device creation", "Needs reset", "disabled"}) {
    Set("status", status);
    EXPECT_EQ(Card().health.state, Health::State::kUnhealthy) << status;
  }
  Set("status", "Dozing");
  EXPECT_EQ(Card().health.state, Health::State::kUnknown);
  EXPECT_THAT(Card().health.reason, HasSubstr("\"Dozing\""));
  Set("status", "Operational");
  EXPECT_EQ(Card().health, Health());
  host_.Remove("/dev/accel/accel_controlD0");
  EXPECT_EQ(Card().health, Health::Unhealthy("/dev/accel/accel_controlD0 is missing"));
}

TEST_F(Gaudi, ACriticalEventCountsAgainstOneCardUntilItsHardReset) {
  Scan();
  SetState("events", "1");
  EXPECT_EQ(Card(1).health, Health());
  EXPECT_EQ(Card(0).health, Health::Unhealthy("it has reported a critical error"));
  Set("hard_reset_cnt", "1");
  EXPECT_EQ(Card(0).health, Health());
}

TEST_F(Gaudi, ACriticalEventLapsesAfterTheQuietTime) {
  GaudiDriver driver(host_.root(), {}, /*quiet_time=*/{});
  const auto unhealthy = [&] {
    return std::ranges::count_if(driver.Scan().value().devices,
                                 [](const Device& card) { return !card.health.healthy(); });
  };
  EXPECT_EQ(unhealthy(), 0);
  SetState("events", "1");
  EXPECT_EQ(unhealthy(), 1);
  EXPECT_EQ(unhealthy(), 0);
}

TEST_F(Gaudi, AFailedCardHeals) {
  Scan();
  Inject(Fault::kFail);
  EXPECT_EQ(Card().health, Health::Unhealthy("it needs a hard reset"));
  Inject(Fault::kHeal);
  EXPECT_EQ(Card().health, Health());
}

TEST_F(Gaudi, ACardThatReturnsHasItsIdAndIsWatched) {
  const DeviceId id = Card().id;
  Inject(Fault::kRemove);
  EXPECT_THAT(Scan().devices, SizeIs(7));
  Inject(Fault::kHeal);
  EXPECT_EQ(Card().id, id);
  SetState("events", "1");
  EXPECT_FALSE(Card().health.healthy());
}

TEST_F(Gaudi, AHangLastsUntilTheCardHeals) {
  Inject(Fault::kHang);
  auto card = std::async(std::launch::async, [&] { return Card(); });
  {
    // The FIFO opens only once it has a reader, who then waits for as long as it stays open.
    const std::string fifo = host_.Path(CardFile(cards_[0].ToString(), "firmware"));
    absl::StatusOr<FileDescriptor> writer;
    EXPECT_OK(sim::Await("the scan to block", [&] {
      writer = FileDescriptor::Open(fifo, O_WRONLY | O_NONBLOCK);
      return writer.ok();
    }));
    EXPECT_EQ(card.wait_for(std::chrono::seconds(0)), std::future_status::timeout);
    Inject(Fault::kHeal);
  }
  EXPECT_EQ(card.get().health, Health());
}

TEST_F(Gaudi, CardsThatShareASerialAreNamedByAddress) {
  for (const int number : {0, 1}) host_.Write(CardFile(cards_[number].ToString(), "serial"), "N/A");
  EXPECT_EQ(Card(0).id, DeviceId::FromAddress("gaudi", cards_[0]));
  Inject(Fault::kRemove);
  EXPECT_EQ(Card(1).id, DeviceId::FromAddress("gaudi", cards_[1]));
}

TEST_F(Gaudi, FindsACardWhoseClassDeviceIsVirtual) {
  host_.Remove(cards_[0].SysfsPath("accel"));
  host_.Remove("/sys/class/accel/accel0");
  host_.Write("/sys/class/accel/accel0/device/pci_addr", cards_[0].ToString());
  host_.Write("/sys/class/accel/accel0/device/status", "Operational");
  EXPECT_EQ(Card().health, Health());
  EXPECT_THAT(Card().device_nodes, Contains("/dev/accel/accel0"));
}

TEST_F(Gaudi, NamesACardWithoutADriver) {
  host_.Remove(cards_[0].SysfsPath("driver"));
  EXPECT_THAT(Scan().devices, SizeIs(7));
  EXPECT_THAT(Texts(Scan().problems),
              ElementsAre(HasSubstr(cards_[0].ToString() + " has no driver")));
}

TEST_F(Gaudi, WithoutTheLibraryWholeCardsAreServedFromSysfs) {
  host_.Remove(kLibrary);
  const ScanResult scan = Scan();
  EXPECT_THAT(scan.devices, SizeIs(8));
  EXPECT_THAT(Texts(scan.problems), ElementsAre(HasSubstr("habanalabs-firmware-tools")));
  EXPECT_FALSE(scan.needs_new_worker);
  const Device card = Card();
  EXPECT_EQ(card.id, DeviceId::FromAddress("gaudi", cards_[0]));
  EXPECT_EQ(card.health, Health());
  EXPECT_EQ(card.readings.temperature_celsius, 34);
  EXPECT_EQ(card.readings.memory_used, std::nullopt);
  EXPECT_EQ(Edits().env.at("HABANA_VISIBLE_MODULES"), "2,3");
  EXPECT_THAT(Edits().nodes, SizeIs(6));
  Inject(Fault::kFail);
  EXPECT_EQ(Card().health, Health::Unhealthy("it needs a hard reset"));
}

TEST_F(Gaudi, ALibraryForANewerGlibcIsNamedAndHidesNoCard) {
  host_.Replace(kLibrary, "GLIBC_2.34", "GLIBC_9.99");
  EXPECT_THAT(Texts(Scan().problems), ElementsAre(HasSubstr("GLIBC_9.99' not found")));
  EXPECT_EQ(Card().health, Health());
}

TEST_F(Gaudi, ALibraryThatAppearsGivesTheCardsTheirSerials) {
  std::filesystem::rename(host_.Path(kLibrary), host_.Path("/spare"));
  EXPECT_EQ(Card().id, DeviceId::FromAddress("gaudi", cards_[0]));
  Set("status", "In reset after device release");
  std::filesystem::rename(host_.Path("/spare"), host_.Path(kLibrary));
  EXPECT_THAT(Card(1).id.str(), MatchesRegex("gaudi-AO[0-9]{8}"));
  EXPECT_EQ(Card(0).health.state, Health::State::kUnknown);
  Set("status", "Operational");
  EXPECT_THAT(Card(0).id.str(), MatchesRegex("gaudi-AO[0-9]{8}"));
  EXPECT_EQ(Card(0).readings.power_watts, 215);
  EXPECT_THAT(Scan().problems, IsEmpty());
}

TEST_F(Gaudi, ALibraryThatDisappearsRenamesNoCard) {
  const DeviceId id = Card().id;
  host_.Remove(kLibrary);
  Inject(Fault::kRemove);
  Scan();
  Inject(Fault::kHeal);
  EXPECT_EQ(Card().id, id);
}

TEST_F(Gaudi, AConfiguredLibraryIsUsedAndMustBeThere) {
  const Settings settings = {{kLibraryPathSetting, "/opt/habana"}};
  const Backend backend = MakeBackend();
  const std::unique_ptr<Driver> driver = backend.make_driver(host_.root(), settings);
  EXPECT_THAT(driver->Scan(), FailsWith("/opt/habana/libhlml.so is missing"));
  std::filesystem::rename(host_.Path("/usr/lib/habanalabs"), host_.Path("/release"));
  host_.Link("/opt/habana", "/release");
  EXPECT_THAT(driver->Scan().value().devices.at(0).id.str(), MatchesRegex("gaudi-AO[0-9]{8}"));
  EXPECT_THAT(backend.library->search_path(host_.root(), settings), ElementsAre("/opt/habana"));
}

TEST_F(Gaudi, ACardThatIsSetUpLateIsFirstOfferedUnderItsSerial) {
  Set("status", "In device creation");
  EXPECT_FALSE(Scan().needs_new_worker);
  Set("status", "Operational");
  EXPECT_THAT(Card().id.str(), MatchesRegex("gaudi-AO[0-9]{8}"));
}

TEST_F(Gaudi, AsksForANewWorkerIfTheLibraryKeepsItsFirstList) {
  host_.Write(RefusalFile("hlml_shutdown"), "49");
  Set("status", "In device creation");
  Scan();
  Set("status", "Operational");
  EXPECT_TRUE(Scan().needs_new_worker);
}

TEST_F(Gaudi, ASliceUsesWhatItsCardDoes) {
  SetState("utilization", "37");
  EXPECT_EQ(Card().consumption_by_partition.at(GaudiPlanner().MeasuredPartition({})),
            (Consumption{Mebibytes(672), 37}));
}

TEST_F(Gaudi, AFailedInitIsAnErrorUntilItSucceeds) {
  host_.Write(RefusalFile("hlml_init"), "9");
  EXPECT_THAT(driver_.Scan(), FailsWith("hlml_init returned 9 (the driver is not"));
  host_.Remove(RefusalFile("hlml_init"));
  EXPECT_THAT(Scan().devices, SizeIs(8));
}

TEST_F(Gaudi, ALibraryThatCannotListCardsCountsAsNone) {
  host_.HideSymbol(kLibrary, "hlml_device_get_pci_info");
  EXPECT_THAT(Texts(Scan().problems), ElementsAre(HasSubstr("no symbol hlml_device_get_pci_info")));
  EXPECT_EQ(Card().health, Health());
}

TEST_F(Gaudi, MissingOptionalSymbolsAreNamedOnceAndHideNoCard) {
  host_.HideSymbol(kLibrary, "hlml_device_get_serial");
  host_.HideSymbol(kLibrary, "hlml_device_get_memory_info");
  EXPECT_THAT(Texts(Scan().problems),
              ElementsAre(HasSubstr("no symbol hlml_device_get_serial"),
                          HasSubstr("no symbol hlml_device_get_memory_info")));
  const Device card = Card();
  EXPECT_EQ(card.health, Health());
  EXPECT_EQ(card.id, DeviceId::FromAddress("gaudi", cards_[0]));
  EXPECT_EQ(card.readings.memory_used, std::nullopt);
  EXPECT_THAT(card.unsliceable, HasSubstr("memory size"));
}

TEST_F(Gaudi, ARefusedSubscriptionIsNamedAndTriedAgain) {
  host_.Write(RefusalFile("hlml_device_register_events"), "49");
  EXPECT_THAT(Texts(Scan().problems), Contains(HasSubstr("hlml_device_register_events returned")));
  host_.Remove(RefusalFile("hlml_device_register_events"));
  EXPECT_THAT(Scan().problems, IsEmpty());
  SetState("events", "1");
  EXPECT_FALSE(Card().health.healthy());
}

TEST_F(Gaudi, AContainerGetsAHookThatRunsAndGaudinet) {
  const ContainerEdits edits = Edits();
  const std::string gaudinet = "/etc/habanalabs/gaudinet.json";
  const std::string hook = "/usr/bin/habana-container-hook";
  EXPECT_THAT(edits.mounts, ElementsAre(Mount{gaudinet, gaudinet}));
  EXPECT_THAT(edits.hooks,
              ElementsAre(Hook{"createRuntime", hook, {"habana-container-hook", "createRuntime"}}));
  const std::string command = "printf {} | env -i '" + host_.Path(hook) + "' createRuntime";
  EXPECT_EQ(std::system(command.c_str()), 0);
  EXPECT_EQ(host_.root().Read(sim::gaudi::kHookLog).value_or(""), "{}");
}

TEST_F(Gaudi, TheHookAndGaudinetMayBeAbsoluteLinks) {
  const ContainerEdits before = Edits();
  for (const std::string path : {"/usr/bin/habana-container-hook", "/usr/bin/habana-container-cli",
                                 "/etc/habanalabs/gaudinet.json"}) {
    std::filesystem::rename(host_.Path(path), host_.Path(path + ".real"));
    host_.Link(path, path + ".real");
  }
  EXPECT_EQ(Edits(), before);
}

TEST_F(Gaudi, WhatWouldBreakAContainerIsLeftOut) {
  host_.Write("/etc/habanalabs/gaudinet.json", "");
  host_.Remove("/usr/bin/habana-container-cli");
  host_.Remove("/dev/infiniband");
  const ContainerEdits edits = Edits();
  EXPECT_THAT(edits.mounts, IsEmpty());
  EXPECT_THAT(edits.hooks, IsEmpty());
  EXPECT_THAT(edits.nodes, SizeIs(4));
  EXPECT_THAT(Texts(Scan().problems), ElementsAre(HasSubstr("habana-container-cli is missing")));
}

TEST(GaudiBackend, AHostWithOnlyAGoyaNeedsNoLibrary) {
  const std::string goya = "/sys/bus/pci/devices/0000:19:00.0/";
  const FileTree host = {
      {goya + "vendor", "0x1da3"}, {goya + "device", "0x0001"}, {goya + "class", "0x120000"}};
  PciBus bus(host.root());
  EXPECT_FALSE(MakeBackend().library->hardware_present(bus));
  const ScanResult scan = MakeBackend().make_driver(host.root(), {})->Scan().value();
  EXPECT_THAT(scan.devices, IsEmpty());
  EXPECT_THAT(scan.problems, IsEmpty());
}

}  // namespace
}  // namespace accelslice::gaudi
