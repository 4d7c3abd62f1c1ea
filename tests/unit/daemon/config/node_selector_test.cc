#include "daemon/config/config.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

absl::StatusOr<Config> ParseOn(const NodeIdentity& node, const std::string& yaml) {
  const std::vector<Backend> backends = {
      {.name = "a", .resources = {"a.com/gpu"}, .settings = {{"mode", {"fast", "safe"}}}},
      {.name = "b", .resources = {"b.com/npu"}}};
  return ParseConfig("version: 1\n" + yaml, backends, node);
}

NodeIdentity Trainer() { return {"gpu-1", NodeLabels{{"pool", "training"}, {"x.io/gen", "1.10"}}}; }

TEST(Nodes, AnEntryNeedsAllItsLabelsAndOneOfItsNames) {
  const std::pair<std::string, bool> cases[] = {
      {"matchLabels: {pool: training}", true},
      {"matchLabels: {pool: training, x.io/gen: 1.10}", true},
      {"matchLabels: {pool: training, x.io/gen: 1.1}", false},
      {"matchLabels: {pool: Training}", false},
      {"matchLabels: {zone: ''}", false},
      {"names: [gpu-0, gpu-1]", true},
      {"names: [gpu-10]", false},
      {"names: []", false},
      {"names: [gpu-1], matchLabels: {pool: training}", true},
      {"names: [gpu-0], matchLabels: {pool: training}", false},
      {"names: [gpu-1], matchLabels: {pool: serving}", false},
  };
  for (const auto& [selector, matches] : cases) {
    const Config config = ParseOn(Trainer(), "nodes: [{api: dra, " + selector + "}]").value();
    EXPECT_EQ(config.front_end == FrontEnd::kDra, matches) << selector;
    EXPECT_THAT(config.nodes_caveat, IsEmpty());
  }
}

TEST(Nodes, EntriesAreMergedKeyByKeyOverTheRestInOrder) {
  const auto config = ParseOn(Trainer(), R"(nodes:
  - matchLabels: {pool: training}
    evictAfter: 1m
    backends: {a: {form: whole, mode: fast}}
    devices: {"C3:00.0": {api: dra}}
  - names: [gpu-2]
    backends: {b: {enabled: false}}
  - names: [gpu-1]
    backends: {a: {form: sliced}}
evictAfter: 5s
backends: {a: {enabled: false, mode: safe}}
models: {"007": {resource: x.io/old}}
devices: {"0000:c3:00.0": {form: whole}}
)");
  ASSERT_OK(config);
  EXPECT_THAT(config->matched_nodes, ElementsAre("nodes[0]", "nodes[2]"));
  EXPECT_EQ(config->merged_text, R"(version: 1
api: device-plugin
probeInterval: 5s
cdiSettleTime: 250ms
cdiForWholeDevices: true
evictStuckPods: true
evictAfter: 1m
preemptForPriority: false
evictFromFailedDevices: false
backends:
  a: {enabled: false, form: sliced, mode: fast}
models:
  "007": {resource: x.io/old}
devices:
  "0000:c3:00.0": {api: dra, form: whole}
)");
}

TEST(Nodes, AnEntryThatCannotBeJudgedDoesNotMatchAndSaysWhy) {
  const Config unlabelled = ParseOn({"gpu-1"}, "nodes: [{matchLabels: {a: ''}}]").value();
  EXPECT_THAT(unlabelled.matched_nodes, IsEmpty());
  EXPECT_THAT(unlabelled.nodes_caveat, HasSubstr("matchLabels cannot apply"));
  EXPECT_THAT(ParseOn({}, "nodes: [{names: [gpu-1]}]").value().nodes_caveat,
              HasSubstr("--node-name"));
}

TEST(Nodes, AMistakeIsRefusedOnANodeThatTheEntryIsNotFor) {
  const std::pair<std::string, std::string> cases[] = {
      {"{names: [x]}", ": expected a list, found a mapping"},
      {"[x]", "[0]: expected a mapping"},
      {"[{api: dra}]", "[0]: expected matchLabels or names"},
      {"[{names: [x]}, {names: [x], evictAftr: 1s}]", "[1].evictAftr: unknown key"},
      {"[{names: [x], backends: {a: {mode: slow}}}]", "[0].backends.a.mode: expected fast or"},
      {"[{names: [x], nodes: []}]", "[0].nodes: unknown key"},
      {"[{names: [x], version: 1}]", "[0].version: unknown key"},
      {"[{names: x}]", "[0].names: expected a list"},
      {"[{names: [x, 'y,z']}]", "[0].names[1]: expected a name"},
      {"[{matchLabels: {}}]", "[0].matchLabels: expected at least one label"},
      {"[{matchLabels: {pool=a}}]", "[0].matchLabels.pool=a: expected a label's key"},
      {"[{matchLabels: {pool: }}]", "[0].matchLabels.pool: expected one label value"},
      {"[{matchLabels: {pool: [a, b]}}]", "[0].matchLabels.pool: expected one label value"},
      {"[{matchLabels: {pool: 'a*'}}]", "[0].matchLabels.pool: expected one label value"},
      {"[{names: [x], resourceNames: {a.com/gpu: x.io/y}}]\nresourceNames: {b.com/npu: x.io/y}",
       "[0].resourceNames.a.com/gpu: expected a name that does not collide"},
  };
  for (const auto& [nodes, message] : cases) {
    EXPECT_THAT(ParseOn(Trainer(), "nodes: " + nodes), FailsWith("line 2: nodes" + message));
  }
}

}  // namespace
}  // namespace accelslice
