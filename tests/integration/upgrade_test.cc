// The daemon takes over a node, with its pods running, from release 0.1.0.
#include <google/protobuf/util/json_util.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "absl/strings/str_replace.h"
#include "tests/integration/node_test.h"

namespace accelslice::sim {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

constexpr char kVnpuCard[] = "0000:03:00.0";
constexpr char kCordonedCard[] = "intel-0000-d3-00.0";

// A released pod gains only a guard for AMD's runtime, and the hook for Ascend's libraries.
constexpr char kAmdGuard[] = "AMD_VISIBLE_DEVICES";
constexpr const char* kAmdSpecs[] = {"4c45a3edfa72df9d2fee0d9a", "d3e8a114e385eae5ab29ed39"};
constexpr char kAscendSpec[] = "a989fd7bfe47b1a4300fe704";
const std::string kAscendHook = std::string(kAscendSpec) + "/add-libraries";

std::string SpecFile(const std::string& name) { return "accelslice-" + name + ".json"; }

// The text of every file below `directory`, by its path from there.
std::map<std::string, std::string> FilesIn(const fs::path& directory) {
  std::map<std::string, std::string> files;
  for (const fs::path& path : fs::recursive_directory_iterator(directory)) {
    if (fs::is_regular_file(path)) files[path.lexically_relative(directory)] = Must(GetFile(path));
  }
  return files;
}

// Each device's grants, as text that a failure can show.
std::map<std::string, std::string> GrantsIn(const api::Status& status) {
  std::map<std::string, std::string> grants;
  for (const api::Device& device : status.devices()) {
    for (api::Grant grant : device.grants()) {
      // The release lacks these fields.
      grant.clear_measured_memory_mib();
      grant.clear_utilization_percent();
      grant.clear_over_memory();
      grants[device.id()] += grant.DebugString();
    }
  }
  return grants;
}

class Upgrade : public NodeTest {
 protected:
  void SetUp() override {
    Create({.profile = "mixed", .flags = {"--runtime-root=/"}});
    const fs::path directory = fs::path(node().state_dir()).parent_path();
    for (const auto& [path, text] : released_files_) {
      Must(PutFile(directory / path, absl::StrReplaceAll(text, {{"@NODE@", directory.string()}})));
      if (!path.ends_with("/limiter/limit")) continue;
      // These stand for the limiter's binary files.
      const fs::path limiter = (directory / path).parent_path();
      Must(PutFile(limiter / "limiter.so", "the released library"));
      Must(PutFile(limiter / "keep-preloads", "the released hook"));
      Must(PutFile(limiter / "counters", std::string(8192, '\0')));
    }
    Must(node().Inject("heal", kVnpuCard));  // Makes the vNPU's device node.

    ASSERT_TRUE(google::protobuf::util::JsonStringToMessage(released_files_.at("status.json"),
                                                            &released_status_)
                    .ok());
    const std::map<std::string, Pod> pods = ReleasedPods();
    Must(kubelet().LoadCheckpoint(released_files_.at("plugins/kubelet_internal_checkpoint"), pods));
    // With no plugin registered, the containers get what the released files say.
    for (const auto& [uid, pod] : pods) views_[pod.name] = Must(kubelet().StartPod(pod.name));
    ASSERT_THAT(views_, SizeIs(5));
  }

  // By UID.
  std::map<std::string, Pod> ReleasedPods() const {
    std::map<std::string, Pod> pods;
    for (const api::Device& device : released_status_.devices()) {
      for (const api::Grant& grant : device.grants()) {
        Pod& pod = pods[grant.pod_uid()];
        pod.name = grant.pod();
        pod.containers.push_back(grant.borrowed_from().empty() ? App(grant.container())
                                                               : Init(grant.container()));
      }
    }
    return pods;
  }

  std::map<std::string, Json> Specs() {
    std::map<std::string, Json> specs;
    for (const auto& [name, text] : FilesIn(node().cdi_dir())) {
      // The grant is JSON within a string, and its keys come in no fixed order.
      Json& state = (specs[name] = Json::parse(text)).at("annotations").at("accelslice.io/state");
      state = Json::parse(state.get<std::string>());
    }
    return specs;
  }

  // All else is the release's, with the version and the grant that it reads from a spec.
  std::map<std::string, Json> WithGains(std::map<std::string, Json> specs) {
    for (const char* name : kAmdSpecs) {
      Json& env = specs.at(SpecFile(name)).at("containerEdits").at("env");
      env.push_back(absl::StrCat(kAmdGuard, "=void"));
      std::sort(env.begin(), env.end());
    }
    const std::string libraries = "/usr/local/Ascend/driver/lib64";
    specs.at(SpecFile(kAscendSpec))
        .at("containerEdits")["hooks"]
        .push_back({{"hookName", "createRuntime"},
                    {"path", node().state_dir() + "/containers/" + kAscendHook},
                    {"args", {"add-libraries", libraries + "/common", libraries + "/driver"}}});
    return specs;
  }

  std::string StateFile() { return node().state_dir() + "/state.json"; }
  std::string VnpuNode() { return node().host_root() + "/dev/vdavinci123"; }

  void ExpectPodsRestartWithWhatTheyHad() {
    EXPECT_OK(kubelet().Readmit());
    std::map<std::string, PodView> views = views_;
    for (auto& [container, view] : views.at("amd-slice")) view.env[kAmdGuard] = "void";
    for (const auto& [name, view] : views) EXPECT_EQ(Must(kubelet().StartPod(name)), view) << name;
    EXPECT_EQ(GrantsIn(Status()), GrantsIn(released_status_));
  }

  const std::map<std::string, std::string> released_files_ = FilesIn(RELEASED_NODE_DIR);
  api::Status released_status_;
  std::map<std::string, PodView> views_;  // By pod name.
};

TEST_F(Upgrade, KeepsEveryGrantAndCordon) {
  Must(node().StartDaemon());
  EXPECT_EQ(GrantsIn(Status()), GrantsIn(released_status_));
  for (const api::Device& released : released_status_.devices()) {
    const api::Device device = Device(released.id());
    EXPECT_EQ(device.cordoned(), released.cordoned()) << device.id();
    EXPECT_EQ(device.cordon_reason(), released.cordon_reason()) << device.id();
  }
  EXPECT_FALSE(kubelet().plugins().EverListedHealthy(kCordonedCard));
  EXPECT_THAT(Problems(), IsEmpty());
}

TEST_F(Upgrade, RestartsPodsAndChangesNothingThatTheyHaveMounted) {
  const std::map<std::string, Json> specs = Specs();
  auto unchanged = FilesIn(node().cdi_dir());
  for (const char* name : {kAmdSpecs[0], kAmdSpecs[1], kAscendSpec})
    unchanged.erase(SpecFile(name));
  ASSERT_THAT(unchanged, SizeIs(2));
  const auto mounted = FilesIn(node().state_dir() + "/containers");
  const fs::file_time_type vnpu_made = fs::last_write_time(VnpuNode());
  Must(node().StartDaemon());
  ExpectPodsRestartWithWhatTheyHad();
  EXPECT_THAT(FilesIn(node().cdi_dir()), testing::IsSupersetOf(unchanged));
  EXPECT_EQ(Specs(), WithGains(specs));
  auto files = FilesIn(node().state_dir() + "/containers");
  EXPECT_EQ(files.erase(kAscendHook), 1);
  EXPECT_EQ(files, mounted);
  EXPECT_TRUE(fs::last_write_time(VnpuNode()) == vnpu_made);
}

TEST_F(Upgrade, PlacesANewSliceBesideAReleasedOne) {
  Must(node().StartDaemon());
  const ContainerView& released = views_.at("amd-slice").at("main");
  const ContainerView next = RunPod(SlicePod("next"));
  ASSERT_EQ(DeviceOf(next), DeviceOf(released));
  EXPECT_THAT(CusOf(next), testing::Each(testing::Not(testing::AnyOfArray(CusOf(released)))));
}

TEST_F(Upgrade, ReleasesPodsWithTheirFilesAndPartitions) {
  Must(node().StartDaemon());
  for (const auto& [name, view] : views_) Must(kubelet().Delete(name));
  ASSERT_EVENTUALLY(PodsWithGrants(), IsEmpty());
  ASSERT_EVENTUALLY(CdiFiles(), IsEmpty());
  ASSERT_EVENTUALLY(fs::is_empty(node().state_dir() + "/containers"), true);
  ASSERT_EVENTUALLY(fs::exists(VnpuNode()), false);
}

TEST_F(Upgrade, RecoversGrantsFromTheReleasedCdiFilesWhenTheStateFileIsLost) {
  Must(RemoveTree(StateFile()));
  Must(node().StartDaemon());
  EXPECT_THAT(daemon().Log(), testing::HasSubstr("recovered the grants of 4 pods"));
  // The release gave the whole AMD card no CDI file, so the kubelet's checkpoint tells of it.
  ASSERT_EVENTUALLY(PodsWithGrants(), ElementsAre("amd-slice", "amd-whole", "ascend-slice",
                                                  "gaudi-whole", "hygon-slice"));
  ExpectPodsRestartWithWhatTheyHad();
}

// So that the release can be installed again.
TEST_F(Upgrade, WritesItsStateFileAndCdiFilesAsTheReleaseDoes) {
  const std::map<std::string, Json> specs = Specs();
  Must(RemoveTree(node().cdi_dir()));
  Must(node().StartDaemon());
  ExpectPodsRestartWithWhatTheyHad();
  EXPECT_EQ(Specs(), WithGains(specs));

  const Json state = Json::parse(Must(GetFile(StateFile())));
  EXPECT_EQ(state, Json::parse(released_files_.at("state/state.json")));
  ASSERT_EQ(Must(node().Command({"uncordon", kCordonedCard})).exit_status, 0);
  ASSERT_NE(Json::parse(Must(GetFile(StateFile()))), state);
  ASSERT_EQ(Must(node().Command({"cordon", kCordonedCard, "--reason=fan rattles"})).exit_status, 0);
  EXPECT_EQ(Json::parse(Must(GetFile(StateFile()))), state);
}

}  // namespace
}  // namespace accelslice::sim
