#include "daemon/status/node_labels.h"

#include <filesystem>

#include "daemon/inventory/configured_devices.h"
#include "gmock/gmock.h"
#include "tests/unit/file_tree.h"

namespace accelslice {
namespace {

Device Card(const std::string& model, int gib, const std::string& resource = "acme.com/gpu") {
  return {.model = model, .driver_version = "6.1+b2", .resource = resource, .nominal_gib = gib};
}

Labels LabelsFor(std::vector<Device> devices, const Config& config = {}) {
  Snapshot snapshot;
  BackendDevices scanned = {.devices = std::move(devices)};
  ApplyDeviceSettings(config, Backend(), scanned);
  snapshot.backends["acme"] = std::make_shared<BackendDevices>(std::move(scanned));
  return LabelsOf(snapshot);
}

std::string Key(const std::string& fact) {
  return "acme.com.feature.node.kubernetes.io/gpu." + fact;
}

TEST(NodeLabels, ANodeWithTwoModelsIsLabelledWithNeitherAsItsOwn) {
  EXPECT_EQ(LabelsFor({Card("Big", 64), Card("Small", 16), Card("Big", 64)}),
            (Labels{{Key("vendor"), "acme.com"},
                    {Key("api"), "device-plugin"},
                    {Key("count"), "3"},
                    {Key("model"), "mixed"},
                    {Key("driver"), "6.1-b2"},
                    {Key("memory-gib"), "16"},
                    {Key("has-Big"), "2"},
                    {Key("has-Small"), "1"}}));
}

TEST(NodeLabels, TheApiIsTheOneThatTheConfigurationGivesAllDevices) {
  const auto api_with = [](std::set<DeviceId> given_to_dra) {
    BackendDevices scanned = {.devices = {Card("X", 8), Card("X", 8)}};
    scanned.devices[0].id = DeviceId("a");
    scanned.devices[1].id = DeviceId("b");
    scanned.given_to_dra = std::move(given_to_dra);
    Snapshot snapshot;
    snapshot.backends["acme"] = std::make_shared<BackendDevices>(std::move(scanned));
    return LabelsOf(snapshot).at(Key("api"));
  };
  EXPECT_EQ(api_with({DeviceId("a")}), "mixed");
  EXPECT_EQ(api_with({DeviceId("a"), DeviceId("b")}), "dra");
}

TEST(NodeLabels, AnyModelNameMakesValidLabels) {
  EXPECT_EQ(LabelsFor({Card(" Acme(R) X\n=1 ™", 8)}).at(Key("model")), "Acme-R-X-1");
  const std::string word = "[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?";
  for (const std::string& model : {std::string(62, 'x') + " y", std::string("_?"), std::string()}) {
    EXPECT_THAT(LabelsFor({Card(model, 0)}),
                testing::Each(testing::Pair(testing::MatchesRegex("[a-z.]+/" + word),
                                            testing::MatchesRegex(word))));
  }
}

TEST(NodeLabels, ARenamedResourceKeepsItsVendor) {
  const Config config = {.resource_names = {{"maker.io/npu", "acme.com/gpu"}}};
  EXPECT_EQ(LabelsFor({Card("X", 8, "maker.io/npu")}, config).at(Key("vendor")), "maker.io");
}

TEST(NodeLabels, AModelsResourceHasItsOwnLabelsAndADisabledDeviceHasNone) {
  const Config config = {
      .models = {{"Big", {.resource = "site.io/big"}}, {"Tiny", {.enabled = false}}}};
  const Labels labels = LabelsFor({Card("Big", 64), Card("Small", 16), Card("Tiny", 1)}, config);
  EXPECT_EQ(labels.at(Key("model")), "Small");
  EXPECT_EQ(labels.at(Key("count")), "1");
  EXPECT_EQ(labels.at("site.io.feature.node.kubernetes.io/big.model"), "Big");
  EXPECT_EQ(labels.at("site.io.feature.node.kubernetes.io/big.vendor"), "acme.com");
}

TEST(NodeLabels, TheFileIsReplacedOnlyWhenItWouldChange) {
  const FileTree tree;
  const auto write = [&](const Labels& labels) { return WriteFeatureFile(tree.Path(), labels); };
  ASSERT_TRUE(write({{"a", "1"}, {"b", "2"}}).ok());
  std::filesystem::create_hard_link(tree.Path("/accelslice"), tree.Path("/first"));

  ASSERT_TRUE(write({{"a", "1"}, {"b", "2"}}).ok());
  EXPECT_TRUE(std::filesystem::equivalent(tree.Path("/accelslice"), tree.Path("/first")));

  ASSERT_TRUE(write({{"a", "1"}}).ok());
  EXPECT_EQ(tree.root().Read("/accelslice").value(), "a=1");
  EXPECT_EQ(tree.root().Read("/first").value(), "a=1\nb=2");
  EXPECT_THAT(ListDirectory(tree.Path()).value(), testing::ElementsAre("accelslice", "first"));
}

TEST(NodeLabels, AMissingDirectoryIsNotMade) {
  const FileTree tree;
  EXPECT_TRUE(WriteFeatureFile(tree.Path("/features.d"), {{"a", "1"}}).ok());
  EXPECT_FALSE(tree.root().Exists("/features.d"));
}

}  // namespace
}  // namespace accelslice
