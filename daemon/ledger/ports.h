// The three things outside itself that the ledger changes.
#pragma once

#include "absl/status/statusor.h"
#include "daemon/ledger/grant.h"
#include "hal/container_edits.h"

namespace accelslice {

// Thread-safe. The ledger has observed a call's effect by the time that it returns.
class Hardware {
 public:
  virtual ~Hardware() = default;
  // Makes sure that the slice's partition exists. kAlreadyExists means that somebody else's has
  // taken its place; after any other error it may or may not exist.
  virtual absl::Status CreatePartition(const std::string& backend, const Slice& slice) = 0;
  // Makes sure that it does not.
  virtual absl::Status DestroyPartition(const std::string& backend, const Slice& slice) = 0;
};

// Called by one thread at a time.
class Store {
 public:
  virtual ~Store() = default;
  // On success the records survive a crash. On failure, either they or the ones before do.
  virtual absl::Status Save(const Records& records) = 0;
};

// The files from which the container runtime learns what a container gets. Called by one thread at
// a time, for containers that have CDI names.
class Specs {
 public:
  virtual ~Specs() = default;
  // Returns whether anything had to be written.
  virtual absl::StatusOr<bool> Write(const Grant& grant, const ContainerRequest& container,
                                     const ContainerEdits& edits) = 0;
  // Succeeds if there is nothing to remove.
  virtual absl::Status Remove(const ContainerRequest& container) = 0;
};

}  // namespace accelslice
