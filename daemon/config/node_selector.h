// The nodes that an entry of `nodes` is for.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "daemon/config/config.h"
#include "daemon/config/yaml_entry.h"

namespace accelslice {

class NodeSelector {
 public:
  // Reads `matchLabels` and `names`, and leaves the entry's other keys to `settings`.
  static absl::StatusOr<NodeSelector> Read(const YamlEntry& entry, YamlEntry::Keys settings);

  bool uses_labels() const { return !labels_.empty(); }
  // The node must have all the labels, and one of the names.
  bool Matches(const NodeIdentity& node) const;
  // Empty unless too little is known of the node for it to match.
  std::string Caveat(const NodeIdentity& node) const;

 private:
  NodeLabels labels_;
  std::optional<std::set<std::string>> names_;
};

}  // namespace accelslice
