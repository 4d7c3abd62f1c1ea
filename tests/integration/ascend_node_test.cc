// Ascend's chips from the worker to a container.
#include <filesystem>

#include "absl/strings/str_replace.h"
#include "tests/integration/node_test.h"
#include "tests/sim/hardware/ascend/state.h"

namespace accelslice::sim {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;

constexpr char kChips[] = "huawei.com/Ascend910";
constexpr char kLibraries[] = "/usr/local/Ascend/driver/lib64";

Pod ChipPod(std::string name, int chips) {
  return {std::move(name), {App("main", {{kChips, chips}})}};
}

class AscendNode : public NodeTest {
 protected:
  std::string ChipFile(int logic_id, const std::string& name) {
    return node().host_root() + ascend::CardState(2 * logic_id + 2) + "/" + name;
  }

  // Four modules.
  void Start910C(const std::string& config) {
    Create({.profile = "910b3", .config = QuickConfig(config)});
    for (int logic_id = 0; logic_id < 8; ++logic_id) {
      const std::string path = ChipFile(logic_id, "chip");
      Must(
          PutFile(path, absl::StrReplaceAll(Must(GetFile(path)), {{"910B3 50", "Ascend910 177"}})));
    }
    Must(node().StartDaemon());
  }

  static std::set<int> ModulesOf(const ContainerView& view) {
    std::set<int> modules;
    for (int die = 0; die < 8; ++die) {
      if (view.nodes.contains(absl::StrCat("/dev/davinci", die))) modules.insert(die / 2);
    }
    return modules;
  }
};

TEST_F(AscendNode, AChipThatStartsLateIsOfferedWithoutARestart) {
  Create({.profile = "910b3"});
  Must(PutFile(ChipFile(0, "starting"), ""));
  Must(node().StartDaemon());
  ASSERT_EVENTUALLY(Allocatable()[kChips], 7);
  EXPECT_THAT(Problems(), HasSubstr("libdcmi.so does not describe it"));

  std::filesystem::remove(ChipFile(0, "starting"));
  ASSERT_EVENTUALLY(Allocatable()[kChips], 8);
  ASSERT_EVENTUALLY(Problems(), IsEmpty());
}

TEST_F(AscendNode, AWholeChipGetsTheHookAndAGuardThatOutranksThePod) {
  Start({.profile = "910b3"});
  Pod pod = ChipPod("whole", 1);
  pod.containers[0].env["ASCEND_VISIBLE_DEVICES"] = "0-7";
  EXPECT_EQ(RunPod(pod).env.at("ASCEND_VISIBLE_DEVICES"), "void");
  EXPECT_THAT(Must(GetFile(node().cdi_dir() + "/" + CdiFiles().at(0))),
              HasSubstr(absl::StrCat(R"("add-libraries",")", kLibraries, R"(/common",")",
                                     kLibraries, R"(/driver"])")));
}

TEST_F(AscendNode, AWholeChipStartsOnARuntimeWithoutCdi) {
  Start({.profile = "910b3"});
  kubelet().runtime().DisableCdi();
  const ContainerView view = RunPod(ChipPod("whole", 1));
  EXPECT_THAT(ModulesOf(view), testing::SizeIs(1));
  EXPECT_THAT(view.nodes, Contains(Key("/dev/davinci_manager")));
  EXPECT_THAT(view.mounts, Contains(Key(kLibraries)));
}

TEST_F(AscendNode, AContainerRestartsAfterADriverUpgradeHasDroppedALibrary) {
  Create({.profile = "910b3"});
  const std::string dropped = node().host_root() + kLibraries + "/common/libdropped.so";
  Must(PutFile(dropped, ""));
  Must(node().StartDaemon());
  RunPod(ChipPod("whole", 1));

  std::filesystem::remove(dropped);
  const ContainerView view = Must(kubelet().StartPod("whole")).at("main");
  EXPECT_THAT(view.mounts, Contains(Key(kLibraries)));
  for (const auto& [inside, host] : view.mounts) EXPECT_TRUE(std::filesystem::exists(host)) << host;
}

TEST_F(AscendNode, StatusTellsTheDiePolicyOnce) {
  Start910C("");
  EXPECT_THAT(Status().notices(), ElementsAre("ascend: the driver's die policy is union"));
  Must(PutFile(node().host_root() + ascend::kState + "/die-policy", "1"));
  ASSERT_EVENTUALLY(Must(node().Command({"status"})).output,
                    HasSubstr("die policy is independent"));
  EXPECT_THAT(Problems(), IsEmpty());
}

TEST_F(AscendNode, SingleDiesShareAModuleAndPairsGetOneEach) {
  Start910C("");
  const std::set<int> opened = ModulesOf(RunPod(ChipPod("first", 1)));
  EXPECT_EQ(ModulesOf(RunPod(ChipPod("four", 4))).size(), 2);
  EXPECT_EQ(ModulesOf(RunPod(ChipPod("second", 1))), opened);
  EXPECT_EQ(ModulesOf(RunPod(ChipPod("pair", 2))).size(), 1);
}

TEST_F(AscendNode, ThreeDiesStartUnlessWholeModulesAreRequired) {
  Start910C("");
  EXPECT_EQ(ModulesOf(RunPod(ChipPod("three", 3))).size(), 2);

  Start910C("backends: {ascend: {modules: required}}\n");
  EXPECT_THAT(kubelet().Run(ChipPod("three", 3)), FailsWith("an even number"));
  EXPECT_EQ(ModulesOf(RunPod(ChipPod("pair", 2))).size(), 1);
}

}  // namespace
}  // namespace accelslice::sim
