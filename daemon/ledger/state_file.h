// The ledger's records in the state directory, replaced atomically and synced. Claims' records are
// in claims.json and all others in state.json, because a release without DRA would take a claim for
// a pod that has ended. Nothing else on the node tells of the cordons, so cordons.json has a second
// copy of them. The object holds the directory's lock, so one daemon writes at a time. Only
// CheckProgress is thread-safe.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "absl/status/statusor.h"
#include "daemon/base/clock.h"
#include "daemon/ledger/split_records.h"
#include "daemon/ledger/store.h"
#include "hal/files.h"

namespace accelslice {

// What a daemon has saved in `directory`, for those who only look. Fails if a file is damaged.
absl::StatusOr<Records> ReadRecords(const std::string& directory);

class StateFile : public Store {
 public:
  struct Loaded {
    Records records;
    // Why they lack those of a file. A copy of it is kept beside it, and saving may go on.
    absl::Status damage;
  };

  // kUnavailable while another process holds the lock.
  static absl::StatusOr<std::unique_ptr<StateFile>> Open(const std::string& directory);

  // A file that is not there yet has no records.
  absl::StatusOr<Loaded> Load();
  // Writes only a file whose records have changed.
  absl::Status Save(const Records& records) override;
  // Fails while a save is stuck, as it is on a disk that has stalled.
  absl::Status CheckProgress() const;

 private:
  StateFile(std::string directory, FileDescriptor lock)
      : directory_(std::move(directory)), lock_(std::move(lock)) {}

  absl::Status Write(FrontEnd front_end, const Records& part);
  absl::Status CopyCordons(const Records& records);

  std::string directory_;
  FileDescriptor lock_;
  SplitRecords parts_;
  std::optional<Records> copied_;  // What cordons.json has, unless that is in doubt.
  std::atomic<FrontEnd> saving_ = FrontEnd::kDevicePlugin;
  std::atomic<TimePoint> saving_since_ = kNever;
  // Grants are immutable, so each is encoded once and not at every save.
  std::unordered_map<std::shared_ptr<const Grant>, std::string> encoded_;
};

}  // namespace accelslice
