// Tells Node Feature Discovery what hardware the node has, through a file that it turns into
// labels. The file outlives the daemon, so that a restart takes no label away.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "daemon/base/loop.h"
#include "daemon/base/problems.h"
#include "daemon/ledger/snapshot.h"

namespace accelslice {

using Labels = std::map<std::string, std::string>;

Labels LabelsOf(const Snapshot& snapshot);

// Does nothing if `directory` is missing, or if the file there already says the same.
absl::Status WriteFeatureFile(const std::string& directory, const Labels& labels);

// Keeps the feature file current. `source` gives nothing while the hardware is not fully known.
void AddLabelTask(Loop& loop, std::string directory, std::function<std::optional<Labels>()> source,
                  Problems& problems);

}  // namespace accelslice
