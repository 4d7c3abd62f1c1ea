#include "hal/container_edits.h"

#include <algorithm>

namespace accelslice {
namespace {

template <typename Entry>
void AddOnce(std::vector<Entry>& entries, const std::string& path) {
  if (std::ranges::count(entries, path, &Entry::container_path) == 0) {
    entries.push_back({path, path});
  }
}

}  // namespace

void ContainerEdits::AddNode(absl::string_view path) { AddOnce(nodes, std::string(path)); }

void ContainerEdits::AddMount(absl::string_view path) { AddOnce(mounts, std::string(path)); }

}  // namespace accelslice
