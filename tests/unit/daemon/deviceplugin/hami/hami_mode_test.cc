// What Volcano and HAMi are told, and how their choices are read.
#include "tests/unit/daemon/deviceplugin/hami/hami_mode_test.h"

#include "backends/nvidia/names.h"
#include "backends/nvidia/planner.h"
#include "daemon/deviceplugin/hami/hami_mode.h"
#include "daemon/deviceplugin/stock/stock_mode.h"
#include "daemon/inventory/configured_devices.h"
#include "daemon/ledger/container_access.h"
#include "daemon/ledger/placement.h"
#include "tests/unit/daemon/kube/fake_api.h"
#include "tests/unit/daemon/ledger/pairing_planner.h"

namespace accelslice {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Key;

TEST_F(HamiModeTest, VolcanoKnowsOnlyAscend) {
  EXPECT_THAT(pools(), ElementsAre(Key(kGpu), Key(kNpu), Key(kDcu), Key(kXpu)));
  const HamiPools volcano = HamiPoolsOf(snapshot_, Scheduler::kVolcano);
  EXPECT_THAT(volcano, ElementsAre(Key(kNpu)));
  EXPECT_THAT(DeviceConfig(volcano), HasSubstr("{name: vir05_1c_16g, memory: 16384, aiCore: 5"));
}

TEST_F(HamiModeTest, AnUnhealthyChipIsRegisteredWithNoRoom) {
  npus_->devices[1].health = Health::Unhealthy("too hot");
  const Registered expected[] = {{"die-a", 0, 4, Mebibytes(65536), 20, "Ascend910B3", 0, true, 0},
                                 {"die-b", 1, 0, Mebibytes(0), 20, "Ascend910B3", 0, false, 0}};
  EXPECT_EQ(RegisterAnnotations(snapshot_, pools()).at("hami.io/node-register-Ascend910B3"),
            EncodeRegisterJson(expected));
}

TEST_F(HamiModeTest, ADisabledChipIsRegisteredWithNoRoomAndADisabledKindNotAtAll) {
  const Config config = {.devices_by_id = {{DeviceId("b"), {.enabled = false}},
                                           {DeviceId("dcu"), {.enabled = false}}}};
  ApplyDeviceSettings(config, Backend(), *npus_);
  ApplyDeviceSettings(config, Backend(), *hip_);
  const Registered expected[] = {{"die-a", 0, 4, Mebibytes(65536), 20, "Ascend910B3", 0, true, 0},
                                 {"die-b", 1, 0, Mebibytes(0), 20, "Ascend910B3", 0, false, 0}};
  EXPECT_EQ(RegisterAnnotations(snapshot_, pools()).at("hami.io/node-register-Ascend910B3"),
            EncodeRegisterJson(expected));
  EXPECT_THAT(pools(), ElementsAre(Key(kGpu), Key(kNpu), Key(kXpu)));

  const Grant running = {.addresses = {{DeviceId("dcu"), {}}}};
  snapshot_.records =
      std::make_shared<Records>(Records{{{"running", std::make_shared<Grant>(running)}}});
  EXPECT_TRUE(pools().contains(kDcu));
}

TEST_F(HamiModeTest, TheSchedulerChoosesWholeDevicesWhateverTheirModelsResources) {
  npus_->devices[1].resource = "example.com/other";
  ASSERT_EQ(Read(kNpu, {{.count = 2}}, "a,T,65536,0:b,T,65536,0:;"), "c0=a+b");
  EXPECT_OK(Place(snapshot_, request_));
}

class HamiPluginTest : public HamiModeTest {
 protected:
  FakeApi api_;
  ClusterCache cache_{api_};
  UnplaceableRequests unplaceable_;
  const StockMode stock_{unplaceable_};
};

TEST_F(HamiPluginTest, AModelsResourceAppliesOnlyOutsideThePoolsAndCannotJoinOne) {
  const Config config = {.models = {{"", {.resource = "example.com/chip"}},
                                    {"MI210", {.resource = "example.com/mi210"}},
                                    {hip_->devices[1].model, {.resource = kNpu}}}};
  ApplyDeviceSettings(config, Backend(), *npus_);
  ApplyDeviceSettings(config, Backend(), *hip_);
  DeviceLists lists;
  // Volcano knows only the chips.
  HamiMode(Scheduler::kVolcano, cache_, stock_).AddDeviceLists(snapshot_, lists);
  EXPECT_FALSE(lists.contains("example.com/chip"));
  EXPECT_EQ(lists["example.com/mi210"].Allocatable(), 1);
  EXPECT_FALSE(lists[kNpu].names_devices);
  EXPECT_EQ(lists[kNpu].Allocatable(), 8);
}

TEST_F(HamiPluginTest, AChoiceOfDevicesThatCannotWorkTogetherIsRefused) {
  const PairingPlanner planner;
  *hip_ = {"hip", &planner, SimulatedDevices("mi210", 2).devices};
  Bind(kGpu, {{.count = 2}},
       absl::StrCat(hip_->devices[0].id.str(), ",T,65520,0:", hip_->devices[1].id.str(),
                    ",T,65520,0:;"));
  const HamiMode mode(Scheduler::kHami, cache_, stock_);
  api_.pods().list.items = {{pod_.pod.uid, pod_}};
  const auto request = mode.ReadRequest(snapshot_, {pod_.pod, checkpoint_["uid"], {"c0"}});
  EXPECT_THAT(request, FailsWith("container c0: ask for whole cards"));
  EXPECT_TRUE(absl::IsInvalidArgument(request.status()));
}

TEST_F(HamiModeTest, ChoicesGoToTheContainersThatAskWithOrWithoutPlaceholders) {
  for (const char* chosen :
       {";die-b,T,32768,0:;;die-a,T,16384,0:;;", "b,T,32768,0:;a,T,16384,0:;"}) {
    EXPECT_EQ(Read(kNpu, {{.count = 0}, {32768}, {.count = 0}, {10000}}, chosen),
              "c1=b#1/32768 c3=a#0/16384");
  }
}

TEST_F(HamiModeTest, ContainersOnOneChipEachGetTheirOwnTemplate) {
  Bind(kNpu, {{32768}, {16384}}, "a,T,32768,0:;a,T,16384,0:;");
  pod_.annotations[kNpu] =
      R"([{"UUID":"a","temp":"vir10_3c_32g"},{"UUID":"a","temp":"vir05_1c_16g"}])";
  ASSERT_EQ(Read(), "c0=a#1/32768 c1=a#0/16384");
  EXPECT_EQ(request_.containers[0].request.shape, "vir10_3c_32g");
  EXPECT_EQ(request_.containers[1].request.shape, "vir05_1c_16g");
  EXPECT_OK(Place(snapshot_, request_));
}

TEST_F(HamiModeTest, MoreThanTheLargestShapeIsTheWholeDevice) {
  EXPECT_EQ(Read(kNpu, {{.count = 2}}, "a,T,65536,0:b,T,65536,0:;"), "c0=a+b");
  EXPECT_EQ(Read(kNpu, {{40000}}, "a,T,65536,0:;"), "c0=a");
  EXPECT_EQ(Read(kXpu, {{20000}}, "xpu,XPU,24576,25:;"), "c0=xpu#0/24576");
  EXPECT_EQ(Read(kXpu, {{}}, "xpu,XPU,98304,100:;"), "c0=xpu");
  EXPECT_EQ(Read(kGpu, {{}}, "gpu,AMD,65520,104:;"), "c0=gpu");
}

TEST_F(HamiModeTest, AnInitContainerSharesWithAnAppContainerButNeverASidecar) {
  const std::string quarter = "a,T,16384,0:;";
  EXPECT_EQ(Read(kNpu, {Sidecar(), Init(), Sidecar(), {}}, quarter + quarter + quarter + quarter),
            "c0=a#2/16384 c1=a#0/16384 c2=a#1/16384 c3=a#0/16384");
  EXPECT_EQ(Read(kNpu, {Init(), Sidecar()}, quarter + quarter), "c0=a#1/16384 c1=a#0/16384");
  EXPECT_EQ(Read(kNpu, {Init(), {}}, quarter + "b,T,16384,0:;"), "c0=a#1/16384 c1=b#0/16384");
  EXPECT_EQ(Read(kNpu, {Init(), {}}, quarter + "a,T,65536,0:;"), "c0=a c1=a");
}

TEST_F(HamiModeTest, AnUnbookedInitContainerBorrowsTheLargestSlice) {
  EXPECT_EQ(Read(kNpu, {Init(20000), {}, {}}, "a,T,16384,0:;b,T,32768,0:;"),
            "c0=b#0/32768 c1=a#1/16384 c2=b#0/32768");
  EXPECT_THAT(Read(kNpu, {Init(32768), {}}, "a,T,16384,0:;"), HasSubstr("skips init containers"));
  EXPECT_THAT(Read(kNpu, {Init()}, ";"), HasSubstr("skips init containers"));
  EXPECT_THAT(Read(kNpu, {Sidecar(), {}}, "a,T,16384,0:;"), HasSubstr("skips sidecars"));
}

TEST_F(HamiModeTest, AChoiceThatSpansDevicesIsOneSpecWithASliceOfEach) {
  *hip_ = SimulatedDevices("mi210", 2);
  hip_->devices[0].id = DeviceId("x");
  hip_->devices[1].id = DeviceId("y");
  Bind(kGpu, {{16380, 25, 2}}, "x,T,16380,26:y,T,8190,26:;");
  checkpoint_["uid"][0].allocation_id = "spec";
  checkpoint_["uid"][0].has_cdi_name = true;
  ASSERT_EQ(Read(), "c0=x#0/16384 c0=y#1/8192");
  EXPECT_EQ(request_.containers[0].ids.size() + request_.containers[1].ids.size(), 1);

  const std::vector<Spec> specs = MakeSpecs(snapshot_, Place(snapshot_, request_).value()).value();
  ASSERT_EQ(specs.size(), 1);
  EXPECT_EQ(specs[0].edits.env.at("HSA_CU_MASK"), "0:0-25;1:0-25");
  EXPECT_EQ(specs[0].limiter.at(1).cap, Mebibytes(8190));
}

TEST_F(HamiModeTest, AnInitContainerSharesDeviceByDevice) {
  const std::string both = "a,T,16384,0:b,T,16384,0:;";
  EXPECT_EQ(Read(kNpu, {{.count = 2, .kind = kInit}, {}}, both + "b,T,16384,0:;"),
            "c0=a#1/16384 c0=b#0/16384 c1=b#0/16384");
  EXPECT_EQ(Read(kNpu, {Init(), {.count = 2}}, both), "c0=a#0/16384 c1=a#0/16384 c1=b#1/16384");
  EXPECT_EQ(Read(kNpu, {{.count = 2}}, "a,T,16384,0:b,T,65536,0:;"), "c0=a#0/16384 c0=b");
}

TEST_F(HamiModeTest, ADeviceOfDrasIsRegisteredWithNoRoom) {
  const std::string key = pools().at(kGpu).kind().register_key;
  EXPECT_THAT(RegisterAnnotations(snapshot_, pools()).at(key), HasSubstr("65520"));
  hip_->given_to_dra = {DeviceId("gpu")};
  EXPECT_THAT(RegisterAnnotations(snapshot_, pools()).at(key), testing::Not(HasSubstr("65520")));
}

TEST_F(HamiModeTest, NoChoiceExceedsTheContainersLimits) {
  EXPECT_THAT(Read(kNpu, {{16384}}, "a,T,16385,0:;"), HasSubstr("exceeds its limit of 16384"));
  EXPECT_THAT(Read(kXpu, {{24576}}, "xpu,T,49152,50:;"), HasSubstr("exceeds its limit of 24576"));
  EXPECT_THAT(Read(kDcu, {{2000, 15}}, "dcu,T,2001,15:;"), HasSubstr("exceeds its limit of 2000"));
  EXPECT_THAT(Read(kDcu, {{2000, 15}}, "dcu,T,2000,16:;"), HasSubstr("exceeds its limit of 15"));
  EXPECT_THAT(Read(kDcu, {{2000}}, "dcu,T,2000,101:;"), HasSubstr("exceeds its limit of 100"));
  EXPECT_THAT(Read(kNpu, {{}}, "a,T,65536,0:b,T,65536,0:;"), HasSubstr("but its limit is 1"));

  Bind(kNpu, {{16384}}, "a,T,16384,0:;");
  pod_.annotations[kNpu] = R"([{"UUID":"a","temp":"vir10_3c_32g"}])";
  EXPECT_THAT(Read(), HasSubstr("is not one of at most 16384 MiB"));

  // A choice of no cores does not lift the limit on them.
  ASSERT_EQ(Read(kGpu, {{0, 10}}, "gpu,T,65520,0:;"), "c0=gpu#0/65536");
  EXPECT_EQ(request_.containers[0].request.core_percent, 10);
}

TEST_F(HamiModeTest, ContainersThatRunTogetherShareNoDevice) {
  const std::string whole = "a,T,65536,0:;";
  for (const std::vector<Ask>& asks :
       {std::vector<Ask>{{}, {}}, {Sidecar(), {}}, {Sidecar(), Init()}}) {
    EXPECT_THAT(Read(kNpu, asks, whole + whole), HasSubstr("two containers that run together"));
  }
  EXPECT_EQ(Read(kNpu, {Init(), {}}, whole + whole), "c0=a c1=a");
  EXPECT_THAT(Read(kNpu, {{.count = 2}}, "a,T,65536,0:die-a,T,65536,0:;"),
              HasSubstr("chosen twice"));
  for (const Ask& first : {Ask(), Init()}) {
    EXPECT_THAT(Read(kNpu, {first, {}}, whole + "a,T,16384,0:;"), HasSubstr("sliced for another"));
  }
}

TEST_F(HamiModeTest, AChoiceThatMakesNoSenseIsRefusedWithItsCause) {
  EXPECT_THAT(Read(kNpu, {{}}, "gpu,T,16384,0:;"), HasSubstr("\"gpu\" is not on this node"));
  EXPECT_THAT(Read(kNpu, {{}}, "a,T,0,0:;"), HasSubstr("0 MiB does not fit"));
  EXPECT_THAT(
      Read(kNpu, {{70000}}, "a,T,0,0:;"),
      HasSubstr("its limit of 70000 huawei.com/Ascend910B3-memory is more than the 65536 MiB"));
  EXPECT_THAT(Read(kNpu, {{}}, "a,T,65537,0:;"), HasSubstr("65537 MiB does not fit"));
  EXPECT_THAT(Read(kNpu, {{}, {}}, "a,T,1,0:;"), HasSubstr("1 containers, but 2 ask"));
  EXPECT_THAT(Read(kNpu, {{.count = 2}}, "a,T,1,0:a,T,1,0:;"), HasSubstr("chosen twice"));
  Bind(kNpu, {{}}, "a,T,16384,0:;");
  pod_.annotations[kNpu] = R"([{"UUID":"b"}])";
  EXPECT_THAT(Read(), HasSubstr("names other devices"));
  pod_.annotations[kChosenNodeKey] = "node-2";
  EXPECT_THAT(Read(), HasSubstr("chosen on node \"node-2\""));
  pod_.annotations.clear();
  EXPECT_THAT(Read(), HasSubstr("had only just started"));
}

TEST_F(HamiModeTest, NvidiaCardsOutsideMigGoByTheirUuids) {
  const nvidia::NvidiaPlanner planner;
  Device card = {.id = DeviceId("h100"),
                 .model = "H100",
                 .resource = nvidia::kResource,
                 .memory = Mebibytes(81079),
                 .nominal_gib = 80};
  card.attributes.Set(nvidia::kUuid, "GPU-1");
  Device divided = {.id = DeviceId("a100"), .nominal_gib = 40};
  divided.attributes.Set(nvidia::kMigProfiles, "");
  snapshot_.backends["nvidia"] =
      std::make_shared<BackendDevices>(BackendDevices{"nvidia", &planner, {card, divided}});

  const Registered expected[] = {{"GPU-1", 0, 10, Mebibytes(81079), 100, "NVIDIA H100", 0, true}};
  EXPECT_EQ(RegisterAnnotations(snapshot_, pools()).at("hami.io/node-nvidia-register"),
            EncodeRegisterJson(expected));
  EXPECT_EQ(Read(nvidia::kResource, {{0, 100}}, "GPU-1,NVIDIA,81079,100:;"), "c0=h100");
  ASSERT_EQ(Read(nvidia::kResource, {{3000}}, "GPU-1,NVIDIA,3000,0:;"), "c0=h100#0/3032");
  EXPECT_EQ(Place(snapshot_, request_).value().slices.at(0).memory, Mebibytes(3000));
}

TEST_F(HamiModeTest, AnAmdChoiceCountsComputeUnits) {
  for (int percent = 1; percent <= 100; ++percent) {
    SCOPED_TRACE(percent);
    const int units = 104 * percent / 100;
    ASSERT_EQ(Read(kGpu, {{16380, percent}}, absl::StrCat("gpu,T,16380,", units)),
              "c0=gpu#0/16384");
    EXPECT_EQ(request_.containers[0].request.core_percent, percent);
    EXPECT_EQ(Place(snapshot_, request_).value().slices.at(0).memory, Mebibytes(16380));
    EXPECT_THAT(Read(kGpu, {{16380, percent}}, absl::StrCat("gpu,T,16380,", units + 1)),
                HasSubstr("of the cores exceeds its limit"));
  }
}

}  // namespace
}  // namespace accelslice
