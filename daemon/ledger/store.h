// Where the ledger keeps its records.
#pragma once

#include "absl/status/status.h"
#include "daemon/ledger/grant.h"

namespace accelslice {

// Called by one thread at a time.
class Store {
 public:
  virtual ~Store() = default;

  // On success the records survive a crash. On failure, either they or the ones before do.
  virtual absl::Status Save(const Records& records) = 0;
};

}  // namespace accelslice
