// A host with a KFD topology that a test declares node by node.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "backends/hip/backend.h"
#include "backends/hip/kfd_topology.h"
#include "tests/unit/file_tree.h"

namespace accelslice::hip {

using Properties = std::map<std::string, uint64_t>;

inline Properties With(const Properties& base, Properties changes) {
  changes.insert(base.begin(), base.end());
  return changes;
}

inline const Properties kMi210 = {{"vendor_id", 0x1002}, {"device_id", 0x740f},
                                  {"simd_count", 416},   {"simd_per_cu", 4},
                                  {"num_xcc", 1},        {"gfx_target_version", 90010}};
inline const Properties kMi300x = With(
    kMi210,
    {{"device_id", 0x74a1}, {"simd_count", 1216}, {"num_xcc", 8}, {"gfx_target_version", 90402}});
inline const Properties kMi300xCpx = With(kMi300x, {{"simd_count", 152}, {"num_xcc", 1}});
inline const Properties kRdna = With(kMi210, {{"device_id", 0x747e},
                                              {"simd_count", 120},
                                              {"simd_per_cu", 2},
                                              {"gfx_target_version", 110001}});

class KfdTree : public FileTree {
 public:
  KfdTree() {
    Write(Node(0, "/properties"), "cpu_cores_count 64\nsimd_count 0\n");
    Write(Node(1, "/properties"), "cpu_cores_count 64\nsimd_count 0\n");
  }

  static std::string Node(int number, const std::string& entry = "") {
    return absl::StrCat(kKfdTopology, "/nodes/", number, entry);
  }

  // Unless `properties` says otherwise, node N is on bus N with render minor 128 + N.
  void AddGpu(int number, const Properties& properties, int64_t vram_mib = 65520) const {
    std::string text;
    for (const auto& [key, value] :
         With({{"location_id", number << 8}, {"drm_render_minor", 128 + number}}, properties)) {
      absl::StrAppend(&text, key, " ", value, "\n");
    }
    Write(Node(number, "/properties"), text);
    if (vram_mib == 0) return;
    Write(Node(number, "/mem_banks/0/properties"),
          absl::StrCat("heap_type 1\nsize_in_bytes ", vram_mib << 20, "\n"));
  }

  void AddLink(int from, int to, int type, int weight) const {
    Write(Node(from, absl::StrCat("/io_links/", to, "/properties")),
          absl::StrCat("type ", type, "\nnode_to ", to, "\nweight ", weight, "\n"));
  }

  // Every call uses the same driver, as the daemon does.
  ScanResult Scan() const { return driver_->Scan().value(); }

 private:
  std::unique_ptr<Driver> driver_ = MakeBackend().make_driver(root(), {});
};

}  // namespace accelslice::hip
