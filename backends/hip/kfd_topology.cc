#include "backends/hip/kfd_topology.h"

#include <algorithm>
#include <initializer_list>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "hal/mebibytes.h"
#include "hal/status.h"

namespace accelslice::hip {
namespace {

// Far above any real count, weight or id, and small enough for sums and products in an int.
constexpr uint64_t kSmall = UINT16_MAX;

struct Property {
  absl::string_view key;
  uint64_t* value;
  uint64_t max = kSmall;
};

// Stores the wanted values of a file of "key value" lines. The first must be in the file.
absl::Status ReadProperties(const HostRoot& root, const std::string& path,
                            std::initializer_list<Property> wanted) {
  ASSIGN_OR_RETURN(const std::string text, root.Read(path));
  bool has_first = false;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const absl::string_view key = line.substr(0, line.find(' '));
    const Property* property = std::ranges::find(wanted, key, &Property::key);
    if (property == wanted.end()) continue;
    if (!absl::SimpleAtoi(line.substr(key.size()), property->value) ||
        *property->value > property->max) {
      return absl::DataLossError(absl::StrCat(root.Path(path), " has a bad line ", Excerpt(line)));
    }
    has_first |= property == wanted.begin();
  }
  if (has_first) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrCat(root.Path(path), " has no ", wanted.begin()->key, "; it holds ", Excerpt(text)));
}

std::string NodePath(int number, absl::string_view entry) {
  return absl::StrCat(kKfdTopology, "/nodes/", number, "/", entry);
}

// The `properties` files of a node's banks or links. Old kernels and captures lack some folders.
std::vector<std::string> PropertyFiles(const HostRoot& root, const KfdNode& node,
                                       absl::string_view folder) {
  const std::string path = NodePath(node.number, folder);
  std::vector<std::string> files = root.List(path).value_or(std::vector<std::string>());
  for (std::string& file : files) file = absl::StrCat(path, "/", file, "/properties");
  return files;
}

absl::StatusOr<KfdNode> ReadNode(const HostRoot& root, int number) {
  const std::string path = NodePath(number, "properties");
  KfdNode node{.number = number};
  RETURN_IF_ERROR(ReadProperties(root, path,
                                 {{"simd_count", &node.simd_count},
                                  {"cpu_cores_count", &node.cpu_cores_count},
                                  {"simd_per_cu", &node.simd_per_cu},
                                  {"wave_front_size", &node.wave_front_size},
                                  {"num_xcc", &node.num_xcc},
                                  {"gfx_target_version", &node.gfx_target_version, UINT32_MAX},
                                  {"vendor_id", &node.vendor_id},
                                  {"device_id", &node.device_id},
                                  {"domain", &node.domain, UINT32_MAX},
                                  {"location_id", &node.location_id, UINT32_MAX},
                                  {"drm_render_minor", &node.drm_render_minor, UINT32_MAX},
                                  {"hive_id", &node.hive_id, UINT64_MAX},
                                  {"unique_id", &node.unique_id, UINT64_MAX}}));
  if (node.simd_count == 0) return node;
  for (const auto& [key, value] : {std::pair{"simd_per_cu", node.simd_per_cu},
                                   {"vendor_id", node.vendor_id},
                                   {"drm_render_minor", node.drm_render_minor}}) {
    if (value == 0) return absl::DataLossError(absl::StrCat(root.Path(path), " gives no ", key));
  }
  node.gpu_id = root.ReadNumber(NodePath(number, "gpu_id")).value_or(0);
  return node;
}

}  // namespace

PciAddress KfdNode::location() const {
  const auto bits = static_cast<uint32_t>(location_id);
  // Some drivers put the index in the top four bits instead.
  return {static_cast<uint32_t>(domain), (bits >> 8) & 0xff, (bits >> 3) & 0x1f,
          (bits & 7) | bits >> 28};
}

std::string ReadKfdGeneration(const HostRoot& root) {
  return root.Read(absl::StrCat(kKfdTopology, "/generation_id")).value_or("");
}

absl::StatusOr<KfdTopology> ReadKfdTopology(const HostRoot& root, std::vector<Problem>& problems) {
  KfdTopology topology;
  topology.generation = ReadKfdGeneration(root);
  const auto names = root.List(absl::StrCat(kKfdTopology, "/nodes"));
  if (absl::IsNotFound(names.status())) return topology;
  RETURN_IF_ERROR(names.status());

  for (const std::string& name : *names) {
    int number = 0;
    if (!absl::SimpleAtoi(name, &number)) continue;
    const absl::StatusOr<KfdNode> node = ReadNode(root, number);
    if (!node.ok()) {
      problems.emplace_back(absl::StrCat(
          node.status().message(), absl::IsPermissionDenied(node.status())
                                       ? "; the device cgroup must allow this GPU's render node"
                                       : ""));
      continue;
    }
    // An old APU is one node that is both.
    if (node->simd_count == 0 || node->cpu_cores_count > 0) topology.cpus.insert(number);
    if (node->simd_count > 0) topology.gpus.push_back(*node);
  }
  return topology;
}

absl::StatusOr<Mebibytes> ReadVram(const HostRoot& root, const KfdNode& node) {
  constexpr uint64_t kVisibleVram = 1;
  constexpr uint64_t kPrivateVram = 2;
  uint64_t total = 0;
  for (const std::string& file : PropertyFiles(root, node, "mem_banks")) {
    uint64_t bytes = 0;
    uint64_t heap = 0;
    RETURN_IF_ERROR(ReadProperties(
        root, file, {{"size_in_bytes", &bytes, kMaxDeviceBytes}, {"heap_type", &heap}}));
    if (heap == kVisibleVram || heap == kPrivateVram) total += bytes;
  }
  return Mebibytes::FromBytes(total);
}

std::vector<KfdLink> ReadLinks(const HostRoot& root, const KfdNode& node,
                               const std::set<int>& stop_at, std::vector<Problem>& problems) {
  constexpr uint64_t kXgmi = 11;
  std::vector<KfdLink> links;
  for (const std::string& file : PropertyFiles(root, node, "io_links")) {
    uint64_t node_to = 0;
    uint64_t type = 0;
    uint64_t weight = 0;
    const absl::Status status =
        ReadProperties(root, file, {{"node_to", &node_to}, {"type", &type}, {"weight", &weight}});
    if (!status.ok()) {
      problems.emplace_back(status.message());
      continue;
    }
    links.push_back({type == kXgmi, static_cast<int>(node_to), static_cast<int>(weight)});
    if (stop_at.contains(links.back().node_to)) break;
  }
  return links;
}

}  // namespace accelslice::hip
