#include "tests/bench/scenarios.h"

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <thread>

#include "hal/status.h"
#include "tests/bench/chart_node.h"
#include "tests/bench/instruments.h"
#include "tests/sim/hardware/profiles.h"
#include "tests/sim/hardware/simulator.h"
#include "tests/sim/kubelet/await.h"
#include "tests/sim/kubelet/scratch_files.h"

namespace accelslice::sim {
namespace {

using std::chrono::milliseconds;
using std::this_thread::sleep_for;
using Ids = std::vector<std::string>;

constexpr char kGpu[] = "amd.com/gpu";
constexpr char kMemory[] = "amd.com/gpu-memory-gib";
constexpr char kCores[] = "amd.com/gpu-core-percent";
constexpr char kCanned[] = "example.com/canned";
constexpr char kFastProbes[] = "version: 1\nprobeInterval: 100ms\n";
constexpr int kRounds = 21;
constexpr int kCalls = 3000;
constexpr int kTimedSlices = 20;

Plugins& PluginsOf(Node& node) { return node.kubelet().plugins(); }

Ids Listed(Node& node, const std::string& resource) {
  Ids ids;
  for (const auto& [id, listed] : PluginsOf(node).Listing(resource)) {
    if (listed.healthy) ids.push_back(id);
  }
  return ids;
}

// The simulator's profiles stop at 16 cards, so this places them itself.
absl::StatusOr<ChartNode> StartCards(int count) {
  ASSIGN_OR_RETURN(ChartNode node, ChartNode::Create({}));
  ASSIGN_OR_RETURN(const std::unique_ptr<Model> model, FindModel("mi210"));
  Tree tree(node->host_root());
  for (int index = 0; index < count; ++index) {
    model->Install(tree, {{.bus = static_cast<uint32_t>(index + 1)}, index % kNumaNodes, index});
  }
  RETURN_IF_ERROR(tree.status());
  RETURN_IF_ERROR(node->StartDaemon());
  RETURN_IF_ERROR(Await("the cards", [&] { return std::ssize(Listed(*node, kGpu)) == count; }));
  return node;
}

absl::StatusOr<ChartNode> StartPartitions() {
  const std::string config = absl::StrCat(kFastProbes, "backends: {hip: {computePartition: CPX}}");
  ASSIGN_OR_RETURN(ChartNode node, ChartNode::Start({.profile = "mi300x", .config = config}));
  RETURN_IF_ERROR(Await("64 partitions", [&] { return Listed(*node, kGpu).size() == 64; }));
  RETURN_IF_ERROR(PutFile(node->config_file(), "version: 1\n"));
  RETURN_IF_ERROR(node->StartDaemon());
  return node;
}

absl::StatusOr<std::unique_ptr<Process>> StartCanned(Node& node, const Ids& ids, Samples& start) {
  Ids command = {CANNED_PLUGIN,
                 node.device_plugin_dir(),
                 kCanned,
                 "/dev/kfd=/dev/kfd",
                 "/dev/dri/card0=/dev/dri/card0",
                 "/dev/dri/renderD128=/dev/dri/renderD128"};
  command.insert(command.end(), ids.begin(), ids.end());
  absl::StatusOr<std::unique_ptr<Process>> canned;
  RETURN_IF_ERROR(start.TimeUntilListed(
      node, [&] { return (canned = Process::Start(command)).status(); },
      [](const Limits& listed) { return listed.contains(kCanned); }));
  return canned;
}

absl::StatusOr<std::unique_ptr<Process>> StartCanned(Node& node) {
  Samples unused;
  return StartCanned(node, Listed(node, kGpu), unused);
}

// Takes turns with the baseline. It leaves the node without a daemon.
absl::StatusOr<Row> TimeStart(Node& node) {
  const Ids ids = Listed(node, kGpu);
  RETURN_IF_ERROR(node.daemon()->Stop(SIGTERM).status());
  Samples ours;
  Samples baseline;
  for (int round = 0; round < kRounds; ++round) {
    RETURN_IF_ERROR(node.kubelet().Restart());
    RETURN_IF_ERROR(StartCanned(node, ids, baseline).status());
    RETURN_IF_ERROR(node.kubelet().Restart());
    absl::StatusOr<std::unique_ptr<Process>> daemon;
    RETURN_IF_ERROR(ours.TimeUntilListed(
        node, [&] { return (daemon = node.Launch()).status(); },
        [&](Limits listed) { return listed[kGpu] == std::ssize(ids); }));
  }
  return Row{absl::StrCat("Start to first list, ", ids.size(), " devices"), "ms", ours.Median(),
             baseline.Median()};
}

absl::StatusOr<double> TimeRestart(Node& node) {
  const Limits all = PluginsOf(node).Allocatable();
  Samples samples;
  for (int round = 0; round < kRounds; ++round) {
    node.kubelet().Stop();
    sleep_for(milliseconds(100));
    RETURN_IF_ERROR(samples.TimeUntilListed(
        node, [&] { return node.kubelet().Start(); },
        [&](const Limits& listed) { return listed == all; }));
  }
  return samples.Median();
}

// Takes turns with the baseline, which must be running.
absl::StatusOr<Row> TimeAllocate(Node& node, const char* name, const char* resource, int count) {
  Ids ids = Listed(node, resource);
  ids.resize(count);
  Samples ours;
  Samples baseline;
  for (int call = 0; call < kCalls; ++call) {
    RETURN_IF_ERROR(ours.Time([&] { return PluginsOf(node).Allocate(resource, ids).status(); }));
    RETURN_IF_ERROR(baseline.Time([&] { return PluginsOf(node).Allocate(kCanned, ids).status(); }));
  }
  return Row{name, "ms", ours.Percentile(99), baseline.Percentile(99),
             1.3 * baseline.Percentile(99)};
}

// Starts a pod with a slice of 1 GiB, which is one token.
absl::Status AddSlice(Node& node, const std::string& token, Samples& pre_start) {
  const TimePoint start = SteadyClock::now();
  PodDevicesEntry entry = {
      .container = "main", .resource = kMemory, .numa_node_by_id = {{token, -1}}};
  ASSIGN_OR_RETURN(entry.reply, PluginsOf(node).Allocate(kMemory, {token}));
  RETURN_IF_ERROR(node.kubelet().Seed({"pod-" + token, {App("main")}}, entry));
  RETURN_IF_ERROR(pre_start.Time([&] { return PluginsOf(node).PreStart(kMemory, {token}); }));
  RETURN_IF_ERROR(node.kubelet().runtime().CreateContainer({entry.reply}).status());
  // The kubelet answers 100 pod-resources calls a second, and the daemon waits if it is refused.
  std::this_thread::sleep_until(start + milliseconds(12));
  return absl::OkStatus();
}

// Adds to `timed` the calls for the 20 pods around the `slices`th.
absl::Status Fill(Node& node, int slices, Samples& timed) {
  const Ids tokens = Listed(node, kMemory);
  Samples unused;
  for (int live = 0; live < slices + kTimedSlices / 2; ++live) {
    RETURN_IF_ERROR(
        AddSlice(node, tokens.at(live), live < slices - kTimedSlices / 2 ? unused : timed));
  }
  return absl::OkStatus();
}

// Puts the daemon through what it does on a node in use.
absl::Status Exercise(const ChartNode& node) {
  for (const auto& [resource, count] : PluginsOf(*node).Allocatable()) {
    if (!resource.ends_with("-memory-gib")) continue;
    RETURN_IF_ERROR(node.Run({resource, {App("main", {{resource, 4}})}}));
  }
  RETURN_IF_ERROR(node.AwaitWatch());
  return node->Get("/metrics").status();
}

struct IdleCost {
  double cpu;  // In percent of a core.
  double baseline_cpu;
  double api_calls;
};

absl::StatusOr<IdleCost> Idle(const ChartNode& node, std::chrono::seconds length) {
  ASSIGN_OR_RETURN(const auto canned, StartCanned(*node));
  RETURN_IF_ERROR(node.AwaitWatch());
  sleep_for(std::chrono::seconds(5));  // The daemon reports the last pods to the API server.
  const int calls_before = node.api().calls();
  ASSIGN_OR_RETURN(const double ours_before, CpuSeconds(*node->daemon()));
  ASSIGN_OR_RETURN(const double baseline_before, CpuSeconds(*canned));
  sleep_for(length);
  ASSIGN_OR_RETURN(const double ours, CpuSeconds(*node->daemon()));
  ASSIGN_OR_RETURN(const double baseline, CpuSeconds(*canned));
  const double percent = 100 / static_cast<double>(length.count());
  return IdleCost{percent * (ours - ours_before), percent * (baseline - baseline_before),
                  static_cast<double>(node.api().calls() - calls_before)};
}

// A figure, and the number of things that it may grow with.
struct Sized {
  std::string name;
  const char* unit;
  double figure;
  int work;
};

absl::StatusOr<std::vector<Sized>> MeasureSize(int cards) {
  ASSIGN_OR_RETURN(const ChartNode node, StartCards(cards));
  ASSIGN_OR_RETURN(const Row start, TimeStart(*node));
  RETURN_IF_ERROR(node->StartDaemon());
  ASSIGN_OR_RETURN(const double idle, PssMebibytes(*node->daemon()));
  ASSIGN_OR_RETURN(const double restart, TimeRestart(*node));
  RETURN_IF_ERROR(node->kubelet().Readmit());
  const Limits listed = PluginsOf(*node).Allocatable();
  const int tokens = listed.at(kMemory) + listed.at(kCores);
  Samples pre_start;
  RETURN_IF_ERROR(Fill(*node, 25 * cards, pre_start));
  ASSIGN_OR_RETURN(const double full, PssMebibytes(*node->daemon()));
  const std::string slices = absl::StrCat(25 * cards, " slices");
  return std::vector<Sized>{
      {start.name, "ms", start.figure, cards},
      {absl::StrCat("Kubelet restart, ", tokens, " tokens"), "ms", restart, tokens},
      {"PreStartContainer median, " + slices, "ms", pre_start.Median(), cards},
      {absl::StrCat("PSS, ", cards, " devices"), "MiB", idle, cards},
      {"PSS, " + slices, "MiB", full, cards}};
}

}  // namespace

Rows MeasureStart() {
  ASSIGN_OR_RETURN(ChartNode node, ChartNode::Start({.profile = "mi210"}));
  ASSIGN_OR_RETURN(const Row cards, TimeStart(*node));
  ASSIGN_OR_RETURN(node, StartPartitions());
  ASSIGN_OR_RETURN(Row partitions, TimeStart(*node));
  partitions.target = 50;
  return std::vector{cards, partitions};
}

Rows MeasureRestart() {
  std::vector<Row> rows;
  for (const std::string profile : {"mi210", "mixed"}) {
    ASSIGN_OR_RETURN(const ChartNode node, ChartNode::Start({.profile = profile}));
    ASSIGN_OR_RETURN(const double figure, TimeRestart(*node));
    rows.push_back({"Kubelet restart to all listed, " + profile, "ms", figure, {}, 25});
  }
  return rows;
}

Rows MeasureAllocate() {
  ASSIGN_OR_RETURN(ChartNode node, ChartNode::Start({.profile = "mi210"}));
  ASSIGN_OR_RETURN(auto canned, StartCanned(*node));
  ASSIGN_OR_RETURN(const Row card, TimeAllocate(*node, "Allocate p99, a card", kGpu, 1));
  ASSIGN_OR_RETURN(const Row slice, TimeAllocate(*node, "Allocate p99, 16 tokens", kMemory, 16));

  ASSIGN_OR_RETURN(node, ChartNode::Start({.profile = "mi210", .config = kFastProbes}));
  ASSIGN_OR_RETURN(canned, StartCanned(*node));
  ASSIGN_OR_RETURN(const api::Status status, node->Status());
  RETURN_IF_ERROR(node->Inject("hang", status.devices(0).pci_address()));
  sleep_for(milliseconds(200));  // Until the next probe is stuck.
  ASSIGN_OR_RETURN(const Row hung, TimeAllocate(*node, "Allocate p99, driver hangs", kGpu, 1));
  RETURN_IF_ERROR(Await("proof of the hang", [&] { return Listed(*node, kGpu).size() < 8; }));
  return std::vector{card, slice, hung};
}

Rows MeasureGroups() {
  ASSIGN_OR_RETURN(const ChartNode node, StartPartitions());
  ASSIGN_OR_RETURN(const auto canned, StartCanned(*node));
  Plugins& plugins = PluginsOf(*node);
  Ids free = Listed(*node, kGpu);
  free.pop_back();
  std::vector<Row> sizes;
  for (int size = 1; size <= std::ssize(free); ++size) {
    Samples ours;
    Samples floor;
    for (int round = 0; round < kRounds; ++round) {
      RETURN_IF_ERROR(ours.Time([&] { return plugins.Prefer(kGpu, free, {}, size).status(); }));
      RETURN_IF_ERROR(floor.Time([&] { return plugins.Allocate(kCanned, free).status(); }));
    }
    sizes.push_back({absl::StrCat("Best group, ", size, " of 63, less baseline"), "ms",
                     ours.Median() - floor.Median(), floor.Median(), 1});
  }
  return std::vector{std::ranges::max(sizes, {}, &Row::figure)};
}

Rows MeasurePreStart() {
  Samples pre_start;
  for (int round = 0; round < 10; ++round) {
    ASSIGN_OR_RETURN(const ChartNode node, StartCards(8));
    RETURN_IF_ERROR(Fill(*node, 200, pre_start));
  }
  return std::vector<Row>{
      {"PreStartContainer p99, 200 slices", "ms", pre_start.Percentile(99), {}, 5}};
}

Rows MeasureVanishing() {
  ASSIGN_OR_RETURN(const ChartNode node, ChartNode::Start({.profile = "mi210"}));
  ASSIGN_OR_RETURN(const std::vector<PlacedCard> cards, ListCards(HostRoot(node->host_root())));
  Samples samples;
  for (int left = 7; left > 0; --left) {
    sleep_for(milliseconds(100));
    RETURN_IF_ERROR(samples.TimeUntilListed(
        *node, [&] { return Inject(node->host_root(), Fault::kRemove, cards[left].slot.address); },
        [&](Limits listed) { return listed[kGpu] <= left; }));
  }
  return std::vector<Row>{{"Device vanishes to kubelet told", "ms", samples.Median(), {}, 100}};
}

Rows MeasureMemory() {
  std::vector<Row> rows;
  for (const auto& [profile, target] : {std::pair{"mi210", 20.}, {"mixed", 30.}}) {
    ASSIGN_OR_RETURN(const ChartNode node, ChartNode::Start({.profile = profile}));
    RETURN_IF_ERROR(Exercise(node));
    ASSIGN_OR_RETURN(const double figure, PssMebibytes(*node->daemon()));
    RETURN_IF_ERROR(node->daemon()->Stop(SIGTERM).status());
    ASSIGN_OR_RETURN(const auto canned, StartCanned(*node));
    ASSIGN_OR_RETURN(const double baseline, PssMebibytes(*canned));
    rows.push_back({absl::StrCat("PSS with workers, ", profile), "MiB", figure, baseline, target});
  }
  return rows;
}

Rows MeasureIdle() {
  std::vector<Row> rows;
  {
    ASSIGN_OR_RETURN(const ChartNode node, ChartNode::Start({.profile = "mi210"}));
    const Limits whole = {{kGpu, 1}};
    const Limits quarter = {{kMemory, 16}, {kCores, 25}};
    for (int pod = 0; pod < 14; ++pod) {
      RETURN_IF_ERROR(
          node.Run({absl::StrCat("pod-", pod), {App("main", pod < 2 ? whole : quarter)}}));
    }
    ASSIGN_OR_RETURN(const IdleCost cost, Idle(node, std::chrono::minutes(1)));
    rows.push_back({"Idle CPU, 14 pods on mi210", "%", cost.cpu, cost.baseline_cpu, 0.1});
    rows.push_back({"API calls in an idle minute, but for watches", "", cost.api_calls, {}, 0});
  }
  ASSIGN_OR_RETURN(const ChartNode node, ChartNode::Start({.profile = "mixed"}));
  // Two probes of each backend.
  ASSIGN_OR_RETURN(const IdleCost cost, Idle(node, std::chrono::seconds(10)));
  rows.push_back(
      {"Idle CPU with workers, no pods on mixed", "%", cost.cpu, cost.baseline_cpu, 0.2});
  return rows;
}

Rows MeasureGrowth() {
  ASSIGN_OR_RETURN(const std::vector<Sized> usual, MeasureSize(8));
  // The fewest cards that have 15,000 tokens.
  ASSIGN_OR_RETURN(const std::vector<Sized> large, MeasureSize(92));
  std::vector<Row> rows;
  for (size_t i = 0; i < large.size(); ++i) {
    rows.push_back({"Growth: " + large[i].name, large[i].unit, large[i].figure, usual[i].figure,
                    usual[i].figure * large[i].work / usual[i].work});
  }
  return rows;
}

Rows CountLines() {
  namespace fs = std::filesystem;
  double lines = 0;
  for (const char* folder : {"daemon", "hal", "backends"}) {
    for (const fs::path& file : fs::recursive_directory_iterator(fs::path(SOURCE_DIR) / folder)) {
      if (file.extension() != ".cc" && file.extension() != ".h" && file.extension() != ".c")
        continue;
      ASSIGN_OR_RETURN(const std::string text, GetFile(file));
      lines += static_cast<double>(std::ranges::count(text, '\n'));
    }
  }
  return std::vector<Row>{{"Lines in daemon/, hal/ and backends/", "", lines, {}, 21'200}};
}

}  // namespace accelslice::sim
