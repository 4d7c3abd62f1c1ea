// Each CDI file carries its owner's grant, so that the grants of running containers outlive a
// damaged state file.
#pragma once

#include "daemon/cdi/spec_directory.h"
#include "daemon/ledger/grant.h"

namespace accelslice {

// Adds the grants that the files carry and `records` lacks, and removes the files that later grants
// have replaced. Reads every file that it can, and returns the first failure.
absl::Status RecoverGrants(SpecDirectory& specs, Records& records);

}  // namespace accelslice
