#include "daemon/config/node_selector.h"

#include <algorithm>

#include "daemon/config/kubernetes_names.h"
#include "hal/status.h"

namespace accelslice {

absl::StatusOr<NodeSelector> NodeSelector::Read(const YamlEntry& entry, YamlEntry::Keys settings) {
  NodeSelector selector;
  settings["matchLabels"] = [&](const YamlEntry& labels) -> absl::Status {
    RETURN_IF_ERROR(labels.ForEach([&](const YamlEntry& label) {
      selector.labels_[label.key()] = label.text();
      return CheckLabel(label);
    }));
    // To Kubernetes, none would mean every node. That is what the top level is for.
    return selector.uses_labels() ? absl::OkStatus() : labels.Error("expected at least one label");
  };
  settings["names"] = [&](const YamlEntry& names) {
    selector.names_.emplace();
    return names.ForEachItem([&](const YamlEntry& name) {
      selector.names_->insert(name.text());
      return CheckNodeName(name);
    });
  };
  RETURN_IF_ERROR(entry.ReadKeys(settings));
  if (selector.uses_labels() || selector.names_) return selector;
  return entry.Error("expected matchLabels or names, to say which nodes the entry is for");
}

bool NodeSelector::Matches(const NodeIdentity& node) const {
  if (names_ && !names_->contains(node.name)) return false;
  return !uses_labels() || (node.labels && std::ranges::includes(*node.labels, labels_));
}

std::string NodeSelector::Caveat(const NodeIdentity& node) const {
  if (uses_labels() && !node.labels) {
    return "matchLabels cannot apply, since no daemon with API access has read the node's labels";
  }
  if (names_ && !names_->empty() && node.name.empty()) {
    return "names cannot apply, since neither --node-name nor NODE_NAME gives the node's name";
  }
  return "";
}

}  // namespace accelslice
