// How the state directory passes from one daemon to the next. One serves, and any other stands by.
// A successor asks for its turn by locking the empty file `successor`. The daemon that then makes
// way stands by itself, and serves again if the successor dies.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "daemon/base/stop_signal.h"
#include "daemon/commands/commands.h"
#include "daemon/ledger/state_file.h"

namespace accelslice {

bool SuccessorWaits(const std::string& state_directory);

// Stands by until the state directory is ours. Null if a stop signal comes first.
absl::StatusOr<std::unique_ptr<StateFile>> AwaitTurn(const Flags& flags, bool as_successor,
                                                     const StopSignal& stop);

}  // namespace accelslice
