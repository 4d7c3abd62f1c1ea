#include "backends/hip/driver.h"

#include "backends/hip/planner.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/unit/backends/hip/kfd_tree.h"
#include "tests/unit/backends/problem_texts.h"

namespace accelslice::hip {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using namespace std::chrono_literals;

const std::string kCard = "/sys/bus/pci/devices/0000:02:00.0";

class Hip : public ::testing::Test, public KfdTree {
 protected:
  std::vector<std::string> Ids() const {
    std::vector<std::string> ids;
    for (const Device& device : Scan().devices) ids.push_back(device.id.str());
    return ids;
  }
  Device First() const { return Scan().devices.at(0); }

  void AddFunction(const std::string& address, const std::string& class_code,
                   const std::string& driver) const {
    const std::string folder = "/sys/bus/pci/devices/" + address;
    Write(folder + "/vendor", "0x1002");
    Write(folder + "/device", "0x740f");
    Write(folder + "/class", class_code);
    if (!driver.empty()) Link(folder + "/driver", "../../drivers/" + driver);
  }
};

TEST(HipHost, WithoutKfdIsEmpty) {
  const FileTree tree;
  const ScanResult scan = MakeBackend().make_driver(tree.root(), {})->Scan().value();
  EXPECT_THAT(scan.devices, IsEmpty());
  EXPECT_THAT(scan.problems, IsEmpty());
}

TEST_F(Hip, DescribesACardFromKfdAlone) {
  AddGpu(2, With(kMi210, {{"unique_id", 0xab}}));
  AddLink(2, 1, 2, 20);
  const Device device = First();
  EXPECT_EQ(device.id.str(), "hip-00000000000000ab");
  EXPECT_EQ(device.model, "MI210");
  EXPECT_EQ(device.pci_address.ToString(), "0000:02:00.0");
  EXPECT_EQ(device.numa_node, 1);
  EXPECT_EQ(device.memory, Mebibytes(65520));
  EXPECT_EQ(device.nominal_gib, 64);
  EXPECT_EQ(device.cores, 104);
  EXPECT_THAT(device.device_nodes, ElementsAre("/dev/kfd", "/dev/dri/renderD130"));
  EXPECT_EQ(device.unsliceable, "");
  EXPECT_TRUE(device.health.healthy());
}

TEST_F(Hip, ThePciDirectoryFillsInWhatKfdLacks) {
  AddGpu(2, With(kMi210, {{"device_id", 0x1234}}), 0);
  Write(kCard + "/product_name", "Prototype\n");
  Write(kCard + "/numa_node", "3");
  Write(kCard + "/mem_info_vram_total", "17179869184");
  Write(kCard + "/drm/card5/dev", "226:5");
  const Device device = First();
  EXPECT_EQ(device.model, "Prototype");
  EXPECT_EQ(device.numa_node, 3);
  EXPECT_EQ(device.nominal_gib, 16);
  EXPECT_EQ(device.device_nodes.back(), "/dev/dri/card5");
}

TEST_F(Hip, AnOldApuWithoutVramIsServedWhole) {
  AddGpu(0, With(kMi210, {{"cpu_cores_count", 4}, {"device_id", 0x15dd}}), 0);
  Write(Node(0, "/mem_banks/0/properties"), "heap_type 0\nsize_in_bytes 17179869184\n");
  const Device device = First();
  EXPECT_EQ(device.model, "0x15dd");
  EXPECT_EQ(device.numa_node, 0);
  EXPECT_THAT(device.unsliceable, HasSubstr("memory size"));
}

TEST_F(Hip, AnApuIsIntegratedAndACardIsNot) {
  for (const Properties& apu :
       {With(kRdna, {{"gfx_target_version", 100306}}),
        With(kRdna, {{"gfx_target_version", 110003}}),
        With(kRdna, {{"gfx_target_version", 110501}}), With(kMi300x, {{"device_id", 0x74a0}}),
        With(kMi210, {{"gfx_target_version", 0}, {"cpu_cores_count", 4}})}) {
    AddGpu(2, apu);
    EXPECT_TRUE(First().integrated) << apu.at("gfx_target_version");
  }
  for (const Properties& card : {kRdna, kMi210, kMi300x}) {
    AddGpu(2, card);
    EXPECT_FALSE(First().integrated) << card.at("gfx_target_version");
  }
}

TEST_F(Hip, FollowsAReloadOfTheDriverThatLeavesTheTopologyAsItWas) {
  AddGpu(2, kMi210);
  for (const char* node : {"/dev/kfd", "/dev/dri/renderD130", "/dev/dri/card1"}) Write(node, "");
  Write(kCard + "/drm/card1/dev", "226:1");
  Write("/sys/module/amdgpu/version", "6.12.12");
  EXPECT_EQ(First().health, Health());

  Remove("/dev/dri/card1");
  Remove(kCard + "/drm/card1");
  Write("/dev/dri/card0", "");
  Write(kCard + "/drm/card0/dev", "226:0");
  Write("/sys/module/amdgpu/version", "6.14.14");
  const Device device = First();
  EXPECT_EQ(device.health, Health());
  EXPECT_EQ(device.device_nodes.back(), "/dev/dri/card0");
  EXPECT_EQ(device.driver_version, "6.14.14");
}

TEST_F(Hip, FollowsAReloadOfTheDriverThatChangesOnlyTheMemorySize) {
  AddGpu(2, kRdna, 30 << 10);
  Write(Node(2, "/gpu_id"), "13261");
  EXPECT_EQ(First().nominal_gib, 30);
  AddGpu(2, kRdna, 32 << 10);
  Write(Node(2, "/gpu_id"), "50923");
  EXPECT_EQ(First().nominal_gib, 32);
}

TEST_F(Hip, PartitionsKeepTheirIndexAndShareAcrossGaps) {
  AddGpu(2, With(kMi300xCpx, {{"unique_id", 1}}), 0);
  AddGpu(10, With(kMi300xCpx, {{"unique_id", 2}, {"location_id", 0x206}}), 0);
  Write(kCard + "/mem_info_vram_total", absl::StrCat(Mebibytes::FromGib(192).bytes()));
  Write("/sys/class/drm/renderD138/device/drm/card7/dev", "226:7");
  EXPECT_THAT(Ids(), ElementsAre("hip-0000000000000001-p0", "hip-0000000000000002-p6"));
  const Device last = Scan().devices.at(1);
  EXPECT_EQ(last.pci_address.ToString(), "0000:02:00.0");
  EXPECT_EQ(HipPlanner().RuntimeAddress(last).ToString(), "0000:02:00.6");
  EXPECT_EQ(last.nominal_gib, 24);
  EXPECT_EQ(last.device_nodes.back(), "/dev/dri/card7");
}

TEST_F(Hip, APartitionsIndexMayBeInTheTopBitsOfItsLocation) {
  AddGpu(2, kMi300xCpx);
  AddGpu(3, With(kMi300xCpx, {{"location_id", 0x50000200}}));
  EXPECT_THAT(Ids(), ElementsAre("hip-0000-02-00.0-p0", "hip-0000-02-00.0-p5"));
}

TEST_F(Hip, VirtualFunctionsAreNotPartitions) {
  AddGpu(2, With(kMi210, {{"location_id", 0x210}}));
  AddGpu(3, With(kMi210, {{"location_id", 0x211}}));
  AddGpu(4, With(kMi300x, {{"location_id", 0x411}}));
  AddFunction("0000:04:02.1", "0x120000", "amdgpu");
  EXPECT_THAT(Ids(), ElementsAre("hip-0000-02-02.0", "hip-0000-02-02.1", "hip-0000-04-02.1"));
}

TEST_F(Hip, ASharedSerialNamesNoCardEvenAfterOneLeaves) {
  AddGpu(2, With(kMi210, {{"unique_id", 7}}));
  AddGpu(3, With(kMi210, {{"unique_id", 7}}));
  EXPECT_THAT(Ids(), ElementsAre("hip-0000-02-00.0", "hip-0000-03-00.0"));
  Remove(Node(2));
  EXPECT_THAT(Ids(), ElementsAre("hip-0000-03-00.0"));
}

TEST_F(Hip, NoticesACardAppearAndBeRepartitioned) {
  AddGpu(9, With(kMi210, {{"vendor_id", 0x1234}}));
  EXPECT_THAT(Ids(), IsEmpty());
  AddGpu(2, kMi300x);
  EXPECT_THAT(Ids(), ElementsAre("hip-0000-02-00.0"));
  AddGpu(2, kMi300xCpx);
  AddGpu(3, With(kMi300xCpx, {{"location_id", 0x201}}));
  EXPECT_THAT(Ids(), ElementsAre("hip-0000-02-00.0-p0", "hip-0000-02-00.0-p1"));
  EXPECT_EQ(First().cores, 38);
}

TEST_F(Hip, ABadNodeIsNamedAndHidesNoOther) {
  AddGpu(2, kMi210);
  for (const char* text : {"", "\x01\xff", "simd_count many", "simd_count -4", "simd_count 416",
                           "simd_count 99999999999\nsimd_per_cu 4"}) {
    Write(Node(3, "/properties"), text);
    EXPECT_THAT(Texts(Scan().problems), ElementsAre(HasSubstr("nodes/3/properties"))) << text;
    EXPECT_THAT(Ids(), ElementsAre("hip-0000-02-00.0"));
  }
  Remove(Node(3, "/properties"));
  EXPECT_THAT(Texts(Scan().problems), ElementsAre(HasSubstr("nodes/3/properties")));
  AddGpu(3, With(kMi210, {{"drm_render_minor", 130}}));
  EXPECT_THAT(Texts(Scan().problems), ElementsAre(HasSubstr("nodes/3/properties repeats")));
}

TEST_F(Hip, AGarbledBankIsReportedUntilItIsMended) {
  AddGpu(2, kMi210);
  Write(Node(2, "/mem_banks/0/properties"), "size_in_bytes ?");
  EXPECT_THAT(Texts(Scan().problems), ElementsAre(HasSubstr("mem_banks/0/properties")));
  EXPECT_EQ(Scan().problems.at(0).served_card, First().pci_address);
  EXPECT_NE(First().unsliceable, "");
  AddGpu(2, kMi210);
  EXPECT_THAT(Scan().problems, IsEmpty());
  EXPECT_EQ(First().nominal_gib, 64);
}

TEST_F(Hip, SaysWhatAnUnservedCardLacks) {
  AddFunction("0000:02:00.0", "0x038000", "");
  AddFunction("0000:02:00.1", "0x040300", "snd_hda_intel");
  AddFunction("0000:03:00.0", "0x120000", "vfio-pci");
  AddFunction("0000:04:00.0", "0x030000", "amdgpu");
  EXPECT_THAT(Texts(Scan().problems), ElementsAre(HasSubstr("0000:02:00.0 has no driver"),
                                                  HasSubstr("0000:03:00.0 is bound to vfio-pci"),
                                                  HasSubstr("no readable node")));
}

TEST_F(Hip, ACardThatLosesItsRenderNodeOrPciDirectoryIsUnhealthy) {
  AddGpu(2, kMi210);
  AddFunction("0000:02:00.0", "0x038000", "amdgpu");
  Write("/dev/kfd", "");
  Write("/dev/dri/renderD130", "");
  EXPECT_EQ(First().health, Health());
  Remove("/dev/dri/renderD130");
  EXPECT_EQ(First().health, Health::Unhealthy("/dev/dri/renderD130 is missing"));
  Remove(kCard);
  EXPECT_EQ(First().health, Health::Unhealthy("0000:02:00.0 has left the PCI bus"));
}

TEST_F(Hip, HealthFollowsTheRasFiles) {
  using enum Health::State;
  const struct {
    std::string file, text;
    Health::State state;
    std::string reason;
  } cases[] = {
      {"umc_err_count", "ue: 2\nce: 0\n", kUnhealthy, "2 uncorrectable RAS errors in umc"},
      {"umc_err_count", "ue: 0\nce: 90\nde: 1\n", kHealthy, ""},
      {"gfx_err_count", "Query currently inaccessible\n", kUnhealthy, "reset"},
      {"aca_umc", "ue: 3\nce: 0\nde: 0\n", kUnhealthy, "3 uncorrectable RAS errors in umc"},
      {"aca_xgmi_wafl", "ue: 0\nce: 7\nde: 0\n", kHealthy, ""},
      {"aca_gfx", "Query currently inaccessible\n", kUnhealthy, "reset"},
      {"gfx_err_count", "ue: x", kUnknown, "ras/gfx_err_count"},
      {"gpu_vram_bad_pages", "0x00000001 : 0x00001000 : R\n", kHealthy, ""},
      {"gpu_vram_bad_pages", "0x00000002 : 0x00001000 : F\n", kUnhealthy, "page 0x00000002"},
      {"gpu_vram_bad_pages", "?", kUnknown, "ras/gpu_vram_bad_pages"},
  };
  AddGpu(2, kMi210);
  for (const auto& [file, text, state, reason] : cases) {
    SCOPED_TRACE(text);
    Write(kCard + "/ras/sdma_err_count", "ue: 0\nce: 0\n");
    Write(absl::StrCat(kCard, "/ras/", file), text);
    EXPECT_EQ(First().health.state, state);
    EXPECT_THAT(First().health.reason, HasSubstr(reason));
    EXPECT_EQ(Scan().problems.size(), state == kUnknown ? 1U : 0U);
    Remove(kCard + "/ras");
  }
}

TEST_F(Hip, SaysWhenACardThatShouldCountErrorsDoesNot) {
  AddGpu(2, kMi300x);
  Write(kCard + "/ras/features", "feature mask: 0x0\n");
  Write(kCard + "/ras/gpu_vram_bad_pages", "");
  EXPECT_THAT(Texts(Scan().problems), ElementsAre(HasSubstr("02:00.0/ras has no error counters")));
  EXPECT_EQ(Scan().problems.at(0).served_card, First().pci_address);
  EXPECT_EQ(First().health, Health());

  for (const Properties& without : {kRdna, With(kMi300x, {{"device_id", 0x74b5}})}) {
    AddGpu(2, without);
    EXPECT_THAT(Scan().problems, IsEmpty());
  }
  AddGpu(2, kMi300x);
  Write(kCard + "/ras/aca_umc", "ue: 0\nce: 0\nde: 0\n");
  EXPECT_THAT(Scan().problems, IsEmpty());
}

TEST_F(Hip, ASleepingCardIsHealthyAndIsAskedNothing) {
  AddGpu(2, kMi210);
  Write(kCard + "/power/runtime_status", "suspended\n");
  Write(kCard + "/mem_info_vram_used", "3145728");
  // To read any of these would be to report it.
  for (const char* file : {"/gpu_busy_percent", "/hwmon/hwmon4/temp1_input",
                           "/hwmon/hwmon4/power1_average", "/ras/umc_err_count"}) {
    Write(kCard + file, "garbled");
  }
  EXPECT_THAT(Scan().problems, IsEmpty());
  EXPECT_EQ(First().health, Health());
  EXPECT_EQ(First().readings.memory_used, Mebibytes(3));
  Write(kCard + "/power/runtime_status", "active\n");
  EXPECT_EQ(Scan().problems.size(), 4U);
}

// An awake card that the kernel suspends after five idle seconds, as amdgpu sets it up.
class HipAutosuspend : public Hip {
 protected:
  HipAutosuspend() {
    AddGpu(2, kMi210);
    Write(Node(2, "/gpu_id"), "111\n");
    Write(kCard + "/power/runtime_status", "active\n");
    Write(kCard + "/power/control", "auto\n");
    Write(kCard + "/power/autosuspend_delay_ms", "5000\n");
  }

  // Whether a scan after `wait` reads the card's sensors.
  bool IsAskedAfter(std::chrono::seconds wait) {
    now_ += wait;
    Write(kCard + "/gpu_busy_percent", absl::StrCat(++percent_));
    device_ = timed_driver_.Scan().value().devices.at(0);
    return device_.readings.utilization_percent == percent_;
  }

  HipDriver::Clock::time_point now_;
  int percent_ = 0;
  Device device_;
  HipDriver timed_driver_{root(), "", {}, [this] { return now_; }};
};

TEST_F(HipAutosuspend, AnIdleCardIsLeftAloneLongEnoughToSleep) {
  EXPECT_TRUE(IsAskedAfter(0s));
  Write(kCard + "/mem_info_vram_used", "3145728");
  EXPECT_FALSE(IsAskedAfter(5s));
  EXPECT_EQ(device_.health, Health());
  EXPECT_EQ(device_.readings.utilization_percent, 1);
  EXPECT_EQ(device_.readings.memory_used, Mebibytes(3));
  EXPECT_TRUE(IsAskedAfter(5s));
  EXPECT_FALSE(IsAskedAfter(5s));
  Write(kCard + "/power/runtime_status", "suspended\n");
  EXPECT_FALSE(IsAskedAfter(5s));
  EXPECT_EQ(device_.readings.utilization_percent, std::nullopt);
}

TEST_F(HipAutosuspend, ACardInUseIsAskedInEveryScan) {
  Write("/sys/class/kfd/kfd/proc/40/vram_111", "3145728\n");
  EXPECT_TRUE(IsAskedAfter(0s));
  EXPECT_TRUE(IsAskedAfter(5s));
}

TEST_F(HipAutosuspend, ACardInResetIsAskedInEveryScan) {
  Write(kCard + "/ras/umc_err_count", "Query currently inaccessible");
  EXPECT_TRUE(IsAskedAfter(0s));
  EXPECT_TRUE(IsAskedAfter(5s));
}

TEST_F(HipAutosuspend, ACardThatMayNotSleepIsAskedInEveryScan) {
  Write(kCard + "/power/control", "on\n");
  EXPECT_TRUE(IsAskedAfter(0s));
  EXPECT_TRUE(IsAskedAfter(5s));
}

TEST_F(Hip, SleepEndsAResetButNoFault) {
  AddGpu(2, kMi210);
  for (const auto& [counter, mended] :
       {std::pair{"Query currently inaccessible", true}, {"ue: 1", false}, {"ue: ?", true}}) {
    Write(kCard + "/power/runtime_status", "active\n");
    Write(kCard + "/ras/umc_err_count", counter);
    EXPECT_FALSE(First().health.healthy()) << counter;
    Write(kCard + "/power/runtime_status", "suspended\n");
    EXPECT_EQ(First().health.healthy(), mended) << counter;
  }
}

TEST_F(Hip, ARefusedSensorMeansAResetUnlessTheCardSleeps) {
  AddGpu(2, kMi210);
  // Reading a directory fails with the same status code as EBUSY, even for root.
  Write(kCard + "/gpu_busy_percent/entry", "");
  EXPECT_THAT(First().health.reason, HasSubstr("reset"));
  Write(kCard + "/power/runtime_status", "suspended\n");
  EXPECT_EQ(First().health, Health());
}

TEST_F(Hip, ReadsSensorsByLabelAndSurvivesAGarbledOne) {
  AddGpu(2, kMi300x);
  Write(kCard + "/ras/aca_umc", "ue: 0");
  Write(kCard + "/gpu_busy_percent", "busy");
  Write(kCard + "/mem_info_vram_used", "3145728");
  Write(kCard + "/hwmon/hwmon4/temp2_label", "junction");
  Write(kCard + "/hwmon/hwmon4/temp2_input", "61500");
  Write(kCard + "/hwmon/hwmon4/power1_input", "140000000");
  const Device device = First();
  EXPECT_EQ(device.readings.temperature_celsius, 61.5);
  EXPECT_EQ(device.readings.power_watts, 140);
  EXPECT_EQ(device.readings.memory_used, Mebibytes(3));
  EXPECT_EQ(device.readings.utilization_percent, std::nullopt);
  EXPECT_TRUE(device.health.healthy());
  EXPECT_THAT(Texts(Scan().problems), ElementsAre(HasSubstr("gpu_busy_percent")));
}

}  // namespace
}  // namespace accelslice::hip
