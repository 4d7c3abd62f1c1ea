// The ledger's records in the state directory, replaced atomically and synced. The object holds the
// directory's lock, so one daemon writes at a time. Only CheckProgress is thread-safe.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <unordered_map>

#include "absl/status/statusor.h"
#include "daemon/base/clock.h"
#include "daemon/ledger/store.h"
#include "hal/files.h"

namespace accelslice {

class StateFile : public Store {
 public:
  // kUnavailable while another process holds the lock.
  static absl::StatusOr<std::unique_ptr<StateFile>> Open(const std::string& directory);

  // Empty records if there is no file yet. kDataLoss if it is damaged; a copy is then kept beside
  // it, and saving may go on.
  absl::StatusOr<Records> Load() const;
  absl::Status Save(const Records& records) override;
  // Fails while a save is stuck, as it is on a disk that has stalled.
  absl::Status CheckProgress() const;

 private:
  StateFile(std::string path, FileDescriptor lock)
      : path_(std::move(path)), lock_(std::move(lock)) {}

  std::string path_;
  FileDescriptor lock_;
  std::atomic<TimePoint> saving_since_ = kNever;
  // Grants are immutable, so each is encoded once and not at every save.
  std::unordered_map<std::shared_ptr<const Grant>, std::string> encoded_;
};

}  // namespace accelslice
