// Small models on AMD cards: `cores: shared` and `maxSlices`.
#include "tests/integration/node_test.h"

namespace accelslice::sim {
namespace {

using SharedCores = NodeTest;

Pod SmallPod(std::string name) { return {std::move(name), {App("main", {{kMemory, 1}})}}; }

TEST_F(SharedCores, ASliceHasNoMaskAndSaysSoAcrossARestart) {
  Start({.profile = "mi210", .config = QuickConfig("backends: {hip: {cores: shared}}")});
  const ContainerView view = RunPod(SmallPod("small"));
  EXPECT_FALSE(view.env.contains("HSA_CU_MASK"));
  EXPECT_EQ(view.env.at("ACCELSLICE_MEMORY_MIB"), "1023");
  ASSERT_EVENTUALLY(Allocatable(), Totals(7, 512, 800));

  Must(node().StartDaemon());
  EXPECT_EQ(Must(kubelet().StartPod("small")).at("main"), view);
  EXPECT_EQ(Device(DeviceOf(view)).grants(0).core_enforcement(), "none");
  EXPECT_THAT(Must(node().Command({"status"})).output,
              testing::HasSubstr("shared cores (no mask)"));
}

TEST_F(SharedCores, ACardAtMaxSlicesOffersNoMoreUntilTheLimitIsRaised) {
  Start({.profile = "mi210", .config = QuickConfig("backends: {hip: {maxSlices: 2}}")});
  const std::string card = DeviceOf(RunPod(SmallPod("first")));
  EXPECT_EQ(DeviceOf(RunPod(SmallPod("second"))), card);
  ASSERT_EVENTUALLY(Allocatable(), Totals(7, 448 + 2, 700));
  EXPECT_NE(DeviceOf(RunPod(SmallPod("third"))), card);

  Must(PutFile(node().config_file(), QuickConfig("backends: {hip: {maxSlices: 3}}")));
  ASSERT_EVENTUALLY(Device(card).free_memory_gib(), 62);
}

}  // namespace
}  // namespace accelslice::sim
