#include "tests/sim/hardware/amd/kfd.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "nlohmann/json.hpp"

namespace accelslice::sim {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KfdGpu, vendor_id, device_id, gfx_target_version, compute_units,
                                   xccs, shader_engines, cus_per_engine, vram_bytes, xgmi_weight,
                                   hive_id, unique_id, render_minor)

namespace {

constexpr char kKfd[] = "/sys/devices/virtual/kfd/kfd";
constexpr uint64_t kSimdsPerCu = 4;
constexpr uint64_t kCoresPerSocket = 64;
constexpr uint64_t kBytesPerSocket = uint64_t{512} << 30;

enum LinkType { kHyperTransport = 1, kPcie = 2, kXgmi = 11 };
constexpr uint64_t kPcieWeight = 20;
constexpr uint64_t kSocketWeight = 32;
constexpr uint64_t kSameCardWeight = 13;

// The first nodes are the sockets, and leave the last three members empty.
struct Node {
  bool is_gpu() const { return number >= kNumaNodes; }

  int number = 0;
  int numa_node = 0;
  uint32_t bus = 0;
  uint32_t partition = 0;
  KfdGpu gpu;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Node, number, numa_node, bus, partition, gpu)

struct Topology {
  int generation = 0;
  std::vector<Node> nodes;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Topology, generation, nodes)

struct Link {
  bool direct;
  LinkType type;
  uint64_t weight;
};

Link LinkBetween(const Node& a, const Node& b) {
  const uint64_t crossing = a.numa_node == b.numa_node ? 0 : kSocketWeight;
  if (!a.is_gpu() && !b.is_gpu()) return {true, kHyperTransport, crossing};
  if (a.is_gpu() != b.is_gpu()) return {crossing == 0, kPcie, kPcieWeight + crossing};
  if (a.bus == b.bus) return {true, kXgmi, kSameCardWeight};
  if (a.gpu.hive_id != 0 && a.gpu.hive_id == b.gpu.hive_id) return {true, kXgmi, a.gpu.xgmi_weight};
  return {false, kPcie, 2 * kPcieWeight + crossing};
}

std::string NodeDirectory(const Node& node) {
  return absl::StrCat(kKfd, "/topology/nodes/", node.number);
}

void WriteProperties(Tree& tree, const std::string& directory,
                     const std::vector<std::pair<const char*, uint64_t>>& properties) {
  tree.Write(directory + "/properties", absl::StrJoin(properties, "\n", absl::PairFormatter(" ")));
}

// Writes the node's direct or indirect links, and returns how many it has.
int WriteLinks(Tree& tree, const Node& node, const std::vector<Node>& nodes, bool direct) {
  const std::string directory = NodeDirectory(node) + (direct ? "/io_links/" : "/p2p_links/");
  tree.MakeDirectory(directory);
  int count = 0;
  for (const Node& peer : nodes) {
    const Link link = LinkBetween(node, peer);
    if (peer.number == node.number || link.direct != direct) continue;
    WriteProperties(tree, absl::StrCat(directory, count++),
                    {{"type", link.type},
                     {"node_from", node.number},
                     {"node_to", peer.number},
                     {"weight", link.weight},
                     {"min_bandwidth", 0},
                     {"max_bandwidth", 0},
                     {"flags", 1}});
  }
  for (int stale = count; tree.root().Exists(absl::StrCat(directory, stale)); ++stale) {
    tree.Remove(absl::StrCat(directory, stale));
  }
  return count;
}

void WriteNode(Tree& tree, const Node& node, const std::vector<Node>& nodes) {
  const std::string directory = NodeDirectory(node);
  const KfdGpu& gpu = node.gpu;
  const uint64_t gpu_id = node.is_gpu() ? KfdGpuId(node.bus, node.partition) : 0;
  tree.WriteFiles(
      directory, {{"name", node.is_gpu() ? "ip discovery" : ""}, {"gpu_id", absl::StrCat(gpu_id)}});
  WriteProperties(tree, directory + "/mem_banks/0",
                  {{"heap_type", node.is_gpu() ? 1 : 0},
                   {"size_in_bytes", node.is_gpu() ? gpu.vram_bytes : kBytesPerSocket},
                   {"flags", 0}});
  WriteProperties(tree, directory,
                  {{"cpu_cores_count", node.is_gpu() ? 0 : kCoresPerSocket},
                   {"simd_count", gpu.compute_units * kSimdsPerCu},
                   {"mem_banks_count", 1},
                   {"caches_count", 0},
                   {"io_links_count", WriteLinks(tree, node, nodes, /*direct=*/true)},
                   {"p2p_links_count", WriteLinks(tree, node, nodes, /*direct=*/false)},
                   {"wave_front_size", node.is_gpu() ? 64 : 0},
                   {"array_count", gpu.shader_engines},
                   {"simd_arrays_per_engine", node.is_gpu() ? 1 : 0},
                   {"cu_per_simd_array", gpu.cus_per_engine},
                   {"simd_per_cu", node.is_gpu() ? kSimdsPerCu : 0},
                   {"gfx_target_version", gpu.gfx_target_version},
                   {"vendor_id", gpu.vendor_id},
                   {"device_id", gpu.device_id},
                   {"location_id", node.bus << 8 | node.partition},
                   {"domain", 0},
                   {"drm_render_minor", gpu.render_minor},
                   {"hive_id", gpu.hive_id},
                   {"local_mem_size", 0},
                   {"unique_id", gpu.unique_id},
                   {"num_xcc", gpu.xccs}});
}

std::string StatePath() { return absl::StrCat(kStateDirectory, "/kfd.json"); }

Topology LoadTopology(Tree& tree) {
  Topology topology;
  const absl::StatusOr<std::string> text = tree.root().Read(StatePath());
  if (absl::IsNotFound(text.status())) {
    for (int socket = 0; socket < kNumaNodes; ++socket) topology.nodes.push_back({socket, socket});
  } else if (tree.Check(text.status())) {
    try {
      nlohmann::json::parse(*text).get_to(topology);
    } catch (const nlohmann::json::exception& error) {
      tree.Check(absl::DataLossError(tree.root().Path(StatePath()) + ": " + error.what()));
    }
  }
  return topology;
}

}  // namespace

void SetKfdNodes(Tree& tree, const Slot& slot, const std::vector<KfdGpu>& gpus) {
  tree.Write(absl::StrCat(kKfd, "/dev"), tree.MakeDevice("/dev/kfd"));
  tree.Link("/sys/class/kfd/kfd", kKfd);

  const Topology before = LoadTopology(tree);
  Topology after{before.generation + 1, before.nodes};
  std::erase_if(after.nodes, [&](const Node& node) { return node.bus == slot.address.bus; });
  for (uint32_t partition = 0; const KfdGpu& gpu : gpus) {
    const int number = kNumaNodes + tree.Number("kfd", absl::StrCat(gpu.render_minor));
    after.nodes.push_back({number, slot.numa_node, slot.address.bus, partition++, gpu});
  }
  std::ranges::sort(after.nodes, {}, &Node::number);

  for (const Node& node : before.nodes) {
    if (!std::ranges::binary_search(after.nodes, node.number, {}, &Node::number)) {
      tree.Remove(NodeDirectory(node));
    }
  }
  for (const Node& node : after.nodes) WriteNode(tree, node, after.nodes);
  tree.Write(absl::StrCat(kKfd, "/topology/generation_id"), absl::StrCat(after.generation));
  tree.Write(StatePath(), nlohmann::json(after).dump(2));
}

}  // namespace accelslice::sim
