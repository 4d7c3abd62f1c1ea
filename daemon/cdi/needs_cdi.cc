#include "daemon/cdi/needs_cdi.h"

#include <algorithm>

namespace accelslice {
namespace {

// With this value, a variable keeps a vendor's container runtime from adding devices. A pod's own
// variables outrank those of Allocate, as they should for any other, but not those of CDI.
constexpr char kGuard[] = "void";

}  // namespace

bool NeedsCdi(const ContainerEdits& edits) {
  return !edits.hooks.empty() || !edits.files.empty() || !edits.links.empty() ||
         !edits.library_directories.empty() ||
         std::ranges::any_of(edits.env, [](const auto& entry) { return entry.second == kGuard; }) ||
         std::ranges::any_of(edits.nodes,
                             [](const DeviceNode& node) { return node.number.has_value(); });
}

}  // namespace accelslice
