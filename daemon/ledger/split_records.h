// Keeps the records in two parts, one for each front end, although only one part can be replaced at
// a time. Whenever the writing stops, the parts together give no device to both front ends. Does no
// I/O of its own, and is not thread-safe.
#pragma once

#include <map>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "daemon/ledger/grant.h"

namespace accelslice {

class SplitRecords {
 public:
  // Replaces one part, with the guarantees of Store::Save.
  using Write = absl::FunctionRef<absl::Status(FrontEnd, const Records& part)>;

  // Until this is called for a part, it is in doubt what that part holds.
  void NoteLoaded(FrontEnd front_end, Records part) { saved_[front_end] = std::move(part); }
  // Writes the parts that are in doubt, and then those that have changed. A device cannot pass from
  // one front end to the other within one call.
  absl::Status Save(const Records& records, Write write);

 private:
  std::map<FrontEnd, Records> saved_;
};

}  // namespace accelslice
