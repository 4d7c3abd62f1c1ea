// NVIDIA's cards from off by default to a container, through the worker and the CDI files.
#include "nlohmann/json.hpp"
#include "tests/integration/node_test.h"

namespace accelslice::sim {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;
using testing::SizeIs;

constexpr char kCards[] = "nvidia.com/gpu";
constexpr char kGib[] = "nvidia.com/gpu-memory-gib";
constexpr char kEnabled[] = "backends: {nvidia: {enabled: true}}\n";
constexpr char kCuda[] = "/usr/local/nvidia/lib64/libcuda.so.1";

class Nvidia : public NodeTest {
 protected:
  nlohmann::json OnlySpec() {
    const std::string text = Must(GetFile(node().cdi_dir() + "/" + CdiFiles().at(0)));
    return nlohmann::json::parse(text).at("containerEdits");
  }
};

TEST_F(Nvidia, CardsAreOnlyMentionedUntilSomebodyDecides) {
  Create({.profile = "h100"});
  // Loading this would be a problem.
  Must(PutFile(node().host_root() + "/usr/lib64/libnvidia-ml.so.1", "no library"));
  Must(node().StartDaemon());
  constexpr char kAdvice[] = "set backends.nvidia.enabled to true";
  EXPECT_THAT(Status().notices(), ElementsAre(HasSubstr(kAdvice)));
  EXPECT_THAT(Problems(), IsEmpty());
  EXPECT_THAT(Allocatable(), IsEmpty());
  for (const char* command : {"status", "devices"}) {
    EXPECT_THAT(Must(node().Command({command})).output, HasSubstr(kAdvice)) << command;
  }
  EXPECT_THAT(Must(node().Command({"doctor"})).output, HasSubstr(kAdvice));

  Must(PutFile(node().config_file(), QuickConfig("backends: {nvidia: {enabled: false}}\n")));
  ASSERT_EVENTUALLY(Status().notices(), IsEmpty());
}

TEST_F(Nvidia, EnablingTakesOverTheCardsOfRunningPods) {
  Create({.profile = "h100", .config = QuickConfig(kEnabled)});
  const auto listed =
      nlohmann::json::parse(Must(node().Command({"devices", "--output=json"})).output);
  const std::string id = listed.at("devices").at(0).at("id");
  Must(PutFile(node().config_file(), QuickConfig()));
  // NVIDIA's plugin names a card by its UUID, and leaves the nodes to its runtime.
  Must(kubelet().Seed({"old", {App("main", {{kCards, 1}})}},
                      {"main", kCards, {{id.substr(id.find("GPU-")), -1}}}));
  Must(node().StartDaemon());

  Must(PutFile(node().config_file(), QuickConfig(kEnabled)));
  ASSERT_EVENTUALLY(PodsWithGrants(), ElementsAre("old"));
  EXPECT_THAT(Device(id).grants(), SizeIs(1));
  ASSERT_EVENTUALLY(Allocatable()[kGib], 7 * 80);
}

TEST_F(Nvidia, AWholeCardComesWithTheDriverAndTheHookThatAnnouncesIt) {
  Start({.profile = "h100", .config = QuickConfig(kEnabled)});
  const ContainerView view = RunPod({"whole", {App("main", {{kCards, 2}})}});
  EXPECT_THAT(view.nodes, AllOf(SizeIs(5), Contains(Key("/dev/nvidia-uvm"))));
  EXPECT_EQ(view.mounts.at(kCuda), node().host_root() + "/usr/lib64/libcuda.so.1");
  EXPECT_EQ(view.env.at("NVIDIA_VISIBLE_DEVICES"), "void");
  const nlohmann::json hook = OnlySpec().at("hooks").at(0);
  EXPECT_THAT(hook.at("args").get<std::vector<std::string>>(),
              ElementsAre("add-libraries", "/usr/local/nvidia/lib64"));
  EXPECT_EQ(access(hook.at("path").get<std::string>().c_str(), X_OK), 0);
}

TEST_F(Nvidia, ASliceOutsideMigGetsTheLimiterAndNoPromiseOfCores) {
  Start({.profile = "h100", .config = QuickConfig(kEnabled)});
  const ContainerView view = RunPod({"slice", {App("main", {{kGib, 4}})}});
  EXPECT_THAT(view.mounts, AllOf(Contains(Key("/etc/ld.so.preload")), Contains(Key(kCuda))));
  EXPECT_EQ(Device(DeviceOf(view)).grants(0).core_enforcement(), "none");
}

TEST_F(Nvidia, ASliceOutsideMigAsksTheKernelForTheSameCap) {
  Start({.profile = "h100", .config = QuickConfig(kEnabled)});
  const api::Device card = Device(DeviceOf(RunPod({"slice", {App("main", {{kGib, 4}})}})));
  const nlohmann::json hook = OnlySpec().at("hooks").at(1);
  EXPECT_THAT(hook.at("args").get<std::vector<std::string>>(),
              ElementsAre("cap-cgroup", absl::StrCat("nvidia/0000", card.pci_address(), "/vidmem=",
                                                     int64_t{card.grants(0).memory_mib()} << 20)));
  EXPECT_EQ(access(hook.at("path").get<std::string>().c_str(), X_OK), 0);
  EXPECT_EQ(card.grants(0).memory_enforcement(), "none");
}

TEST_F(Nvidia, TheNodeIsLabelledWithTheModel) {
  Create({.profile = "h100", .config = QuickConfig(kEnabled)});
  const std::string file =
      node().host_root() + "/etc/kubernetes/node-feature-discovery/features.d/accelslice";
  Must(PutFile(file, ""));
  Must(node().StartDaemon());
  const auto has = [](const std::string& fact) {
    return HasSubstr("nvidia.com.feature.node.kubernetes.io/gpu." + fact + "\n");
  };
  ASSERT_EVENTUALLY(Must(GetFile(file)),
                    AllOf(has("model=H100-80GB-HBM3"), has("count=8"), has("memory-gib=80")));
}

TEST_F(Nvidia, NodesThatTheHostLacksAreDescribedByTheirNumbers) {
  Start({.profile = "a100-mig", .config = QuickConfig(kEnabled)});
  EXPECT_EQ(Allocatable(), (Limits{{kGib, 320}, {"nvidia.com/gpu-core-percent", 800}}));
  RunPod({"instance", {App("main", {{kGib, 10}})}});
  const nlohmann::json capability = OnlySpec().at("deviceNodes").back();
  EXPECT_EQ(capability.at("path"), "/dev/nvidia-caps/nvidia-cap" + capability.at("minor").dump());
  EXPECT_EQ(capability.at("major"), 122);
  EXPECT_EQ(capability.at("type"), "c");
  EXPECT_FALSE(capability.contains("hostPath"));
  EXPECT_THAT(OnlySpec().dump(), testing::Not(HasSubstr("cap-cgroup")));
}

}  // namespace
}  // namespace accelslice::sim
