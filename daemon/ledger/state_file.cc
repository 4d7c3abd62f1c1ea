#include "daemon/ledger/state_file.h"

#include <fcntl.h>
#include <sys/file.h>

#include "daemon/base/atomic_file.h"
#include "daemon/base/progress.h"
#include "daemon/ledger/state_format.h"
#include "hal/status.h"

namespace accelslice {
namespace {

constexpr size_t kMaxBytes = size_t{64} << 20;
constexpr int kMode = 0600;

}  // namespace

absl::StatusOr<std::unique_ptr<StateFile>> StateFile::Open(const std::string& directory) {
  RETURN_IF_ERROR(MakeDirectories(directory));
  const std::string lock_path = directory + "/lock";
  ASSIGN_OR_RETURN(FileDescriptor lock, FileDescriptor::Open(lock_path, O_RDWR | O_CREAT, kMode));
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return ErrnoError("lock", lock_path);
    return absl::UnavailableError(absl::StrCat("another daemon holds ", lock_path));
  }
  return std::unique_ptr<StateFile>(new StateFile(directory + "/state.json", std::move(lock)));
}

absl::StatusOr<Records> StateFile::Load() const {
  const absl::StatusOr<std::string> json = ReadFile(path_, kMaxBytes);
  if (absl::IsNotFound(json.status())) return Records();
  RETURN_IF_ERROR(json.status());

  absl::StatusOr<Records> records = DecodeState(*json);
  if (!absl::IsDataLoss(records.status())) return Annotate(std::move(records), path_);
  const std::string copy = path_ + ".damaged";
  RETURN_IF_ERROR(WriteAtomically(copy, *json, kMode, Durability::kSynced));
  return Annotate(records.status(), absl::StrCat(path_, " is damaged (kept as ", copy, ")"));
}

absl::Status StateFile::Save(const Records& records) {
  std::vector<absl::string_view> lines;
  lines.reserve(records.grants.size());
  for (const auto& [uid, grant] : records.grants) {
    const auto [entry, is_new] = encoded_.try_emplace(grant);
    if (is_new) entry->second = EncodeGrant(*grant);
    lines.push_back(entry->second);
  }
  if (encoded_.size() > lines.size()) {
    std::erase_if(encoded_, [](const auto& entry) { return entry.first.use_count() == 1; });
  }
  saving_since_ = SteadyClock::now();
  absl::Status saved =
      WriteAtomically(path_, EncodeState(lines, records), kMode, Durability::kSynced);
  saving_since_ = kNever;
  return saved;
}

absl::Status StateFile::CheckProgress() const {
  return CheckNotStuck("saving " + path_, saving_since_, SteadyClock::now());
}

}  // namespace accelslice
