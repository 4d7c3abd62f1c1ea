// Cards that fail, hang, vanish and appear, and what an idle daemon does.
#include <csignal>
#include <nlohmann/json.hpp>

#include "absl/strings/str_split.h"
#include "tests/integration/node_test.h"

namespace accelslice::sim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class EachFault : public NodeTest, public testing::WithParamInterface<std::string> {};

TEST_P(EachFault, TakesOneCardOutOfServiceUntilItHeals) {
  Start();
  const api::Device card = Status().devices(2);
  Must(node().Inject(GetParam(), card.pci_address()));
  ASSERT_EVENTUALLY(Allocatable(), Totals(7, 448, 700));
  EXPECT_NE(Device(card.id()).health(), "healthy");
  EXPECT_THAT(Device(card.id()).health_reason(), Not(IsEmpty()));
  EXPECT_THAT(DeviceOf(RunPod(WholePod("others", 7))), Not(HasSubstr(card.id())));

  Must(node().Inject("heal", card.pci_address()));
  ASSERT_EVENTUALLY(Allocatable(), Totals(8, 64, 100));
  EXPECT_EQ(DeviceOf(RunPod(SlicePod("slice"))), card.id());
}

INSTANTIATE_TEST_SUITE_P(, EachFault, testing::Values("fail", "hang", "remove"),
                         [](const auto& info) { return info.param; });

using Health = NodeTest;

TEST_F(Health, APodOnAFailedCardKeepsItsGrantAndItsIds) {
  Start();
  const api::Device card = Device(DeviceOf(RunPod(SlicePod("tenant"))));
  Must(node().Inject("fail", card.pci_address()));
  ASSERT_EVENTUALLY(Allocatable(), Totals(7, 448 + 16, 700 + 25));
  EXPECT_OK(kubelet().Readmit());
  EXPECT_THAT(PodsWithGrants(), ElementsAre("tenant"));
  EXPECT_NE(DeviceOf(RunPod(SlicePod("next"))), card.id());
}

TEST_F(Health, ARestartDoesNotReviveAFailedCard) {
  Start();
  const api::Device card = Status().devices(0);
  Must(node().Inject("fail", card.pci_address()));
  Must(daemon().Stop(SIGKILL));
  Must(kubelet().Restart());  // So that it forgets the device lists from before the fault.
  Must(node().StartDaemon());
  EXPECT_EQ(Allocatable(), Totals(7, 448, 700));
  EXPECT_FALSE(kubelet().plugins().EverListedHealthy(card.id()));
  EXPECT_THAT(Device(card.id()).health_reason(), HasSubstr("uncorrectable"));
}

TEST_F(Health, ANodeWithoutAcceleratorsIsReady) {
  Start({});
  EXPECT_EQ(Must(node().Get("/healthz")).code, 200);
  EXPECT_EQ(Must(node().Get("/readyz")).code, 200);
  EXPECT_THAT(Status().devices(), IsEmpty());
  EXPECT_THAT(Allocatable(), IsEmpty());
}

TEST_F(Health, ADriverThatAppearsLateIsPickedUp) {
  Start({});
  Must(node().Install("mi210"));
  ASSERT_EVENTUALLY(Allocatable(), Totals(8, 512, 800));
}

using Logs = NodeTest;

TEST_F(Logs, EveryJsonLineParses) {
  Start({.profile = "mi210", .flags = {"--log-format=json"}});
  RunPod(SlicePod("quoted\"name"));
  ASSERT_EVENTUALLY(daemon().Log(), HasSubstr("quoted"));
  const std::string log = daemon().Log();
  for (const absl::string_view line : absl::StrSplit(log, '\n', absl::SkipEmpty())) {
    EXPECT_TRUE(nlohmann::json::parse(line, nullptr, false).is_object()) << line;
  }
}

TEST_F(Logs, AnIdleDaemonLogsNothing) {
  Start();
  RunPod(SlicePod("idle"));
  ASSERT_EVENTUALLY(Allocatable(), Totals(7, 512, 800));
  // A changed reading shows that a probe has run since, and changes no state.
  const api::Device card = Status().devices(0);
  const std::string load =
      node().host_root() + "/sys/bus/pci/devices/" + card.pci_address() + "/gpu_busy_percent";
  std::string log;
  for (int percent = 1; percent <= 12; ++percent) {
    Must(PutFile(load, std::to_string(percent)));
    ASSERT_EVENTUALLY(Device(card.id()).utilization_percent(), percent);
    if (percent == 1) log = daemon().Log();
  }
  EXPECT_EQ(daemon().Log(), log);
}

class VanishedCard : public NodeTest, public testing::WithParamInterface<Pod> {};

INSTANTIATE_TEST_SUITE_P(Health, VanishedCard,
                         testing::Values(WholePod("whole"), SlicePod("slice")),
                         [](const auto& info) { return info.param.name; });

// Its device nodes may be another card's by now.
TEST_P(VanishedCard, StartsNoContainerUntilItReturns) {
  Start();
  const ContainerView before = RunPod(GetParam());
  const api::Device card = Device(DeviceOf(before));
  Must(node().Inject("remove", card.pci_address()));
  ASSERT_EVENTUALLY(Device(card.id()).health_reason(), HasSubstr("vanished"));
  EXPECT_THAT(kubelet().StartPod(GetParam().name), FailsWith(card.id() + " has vanished"));
  EXPECT_THAT(PodsWithGrants(), testing::ElementsAre(GetParam().name));

  Must(node().Inject("heal", card.pci_address()));
  ASSERT_EVENTUALLY(Device(card.id()).health_reason(), "");
  EXPECT_EQ(Must(kubelet().StartPod(GetParam().name)).at("main"), before);
}

}  // namespace
}  // namespace accelslice::sim
