#include "daemon/ledger/state_file.h"

#include <fcntl.h>
#include <sys/file.h>

#include <array>
#include <filesystem>

#include "daemon/base/atomic_file.h"
#include "daemon/base/progress.h"
#include "daemon/ledger/state_format.h"
#include "hal/status.h"

namespace accelslice {
namespace {

constexpr size_t kMaxBytes = size_t{64} << 20;
constexpr int kMode = 0600;
constexpr std::array kFrontEnds = {FrontEnd::kDevicePlugin, FrontEnd::kDra};

std::string PathOf(const std::string& directory, FrontEnd front_end) {
  return directory + (front_end == FrontEnd::kDra ? "/claims.json" : "/state.json");
}

std::string CopyPath(const std::string& directory) { return directory + "/cordons.json"; }

// A file that is not there reads as one without records.
absl::StatusOr<std::string> ReadState(const std::string& path) {
  absl::StatusOr<std::string> json = ReadFile(path, kMaxBytes);
  if (absl::IsNotFound(json.status())) return EncodeState({}, {});
  return json;
}

absl::StatusOr<Records> ReadCopy(const std::string& directory) {
  ASSIGN_OR_RETURN(const std::string json, ReadState(CopyPath(directory)));
  return DecodeState(json);
}

}  // namespace

absl::StatusOr<Records> ReadRecords(const std::string& directory) {
  Records records;
  for (const FrontEnd front_end : kFrontEnds) {
    const std::string path = PathOf(directory, front_end);
    ASSIGN_OR_RETURN(const std::string json, ReadState(path));
    ASSIGN_OR_RETURN(Records part, Annotate(DecodeState(json), path));
    records.Merge(std::move(part));
  }
  return records;
}

absl::StatusOr<std::unique_ptr<StateFile>> StateFile::Open(const std::string& directory) {
  RETURN_IF_ERROR(MakeDirectories(directory));
  const std::string lock_path = directory + "/lock";
  ASSIGN_OR_RETURN(FileDescriptor lock, FileDescriptor::Open(lock_path, O_RDWR | O_CREAT, kMode));
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return ErrnoError("lock", lock_path);
    return absl::UnavailableError(absl::StrCat("another daemon holds ", lock_path));
  }
  return std::unique_ptr<StateFile>(new StateFile(directory, std::move(lock)));
}

absl::StatusOr<StateFile::Loaded> StateFile::Load() {
  Loaded loaded;
  std::error_code ignored;
  parts_ = {};
  bool lost_cordons =
      !std::filesystem::exists(PathOf(directory_, FrontEnd::kDevicePlugin), ignored);
  for (const FrontEnd front_end : kFrontEnds) {
    const std::string path = PathOf(directory_, front_end);
    ASSIGN_OR_RETURN(const std::string json, ReadState(path));
    absl::StatusOr<Records> part = DecodeState(json);
    if (absl::IsDataLoss(part.status())) {
      const std::string copy = path + ".damaged";
      RETURN_IF_ERROR(WriteAtomically(copy, json, kMode, Durability::kSynced));
      loaded.damage.Update(
          Annotate(part.status(), absl::StrCat(path, " is damaged (kept as ", copy, ")")));
      lost_cordons |= front_end == FrontEnd::kDevicePlugin;
      continue;
    }
    RETURN_IF_ERROR(Annotate(part.status(), path));
    loaded.records.Merge(*part);
    parts_.NoteLoaded(front_end, *std::move(part));
  }
  copied_.reset();
  if (absl::StatusOr<Records> copy = ReadCopy(directory_); copy.ok()) copied_ = *std::move(copy);
  if (lost_cordons && copied_) loaded.records.cordons = copied_->cordons;
  // An earlier release kept no copy. The next save tries again.
  CopyCordons(loaded.records).IgnoreError();
  return loaded;
}

absl::Status StateFile::Save(const Records& records) {
  absl::Status saved = parts_.Save(
      records, [this](FrontEnd front_end, const Records& part) { return Write(front_end, part); });
  if (encoded_.size() > records.grants.size()) {
    std::erase_if(encoded_, [](const auto& entry) { return entry.first.use_count() == 1; });
  }
  return saved.ok() ? CopyCordons(records) : saved;
}

absl::Status StateFile::CopyCordons(const Records& records) {
  const Records copy = {.cordons = records.cordons};
  if (copied_ == copy) return absl::OkStatus();
  copied_.reset();
  RETURN_IF_ERROR(
      WriteAtomically(CopyPath(directory_), EncodeState({}, copy), kMode, Durability::kSynced));
  copied_ = copy;
  return absl::OkStatus();
}

absl::Status StateFile::Write(FrontEnd front_end, const Records& part) {
  const std::string path = PathOf(directory_, front_end);
  if (part == Records() && absl::IsNotFound(ReadFile(path, kMaxBytes).status()))
    return absl::OkStatus();
  std::vector<absl::string_view> lines;
  lines.reserve(part.grants.size());
  for (const auto& [uid, grant] : part.grants) {
    const auto [entry, is_new] = encoded_.try_emplace(grant);
    if (is_new) entry->second = EncodeGrant(*grant);
    lines.push_back(entry->second);
  }
  saving_ = front_end;
  saving_since_ = SteadyClock::now();
  absl::Status saved = WriteAtomically(path, EncodeState(lines, part), kMode, Durability::kSynced);
  saving_since_ = kNever;
  return saved;
}

absl::Status StateFile::CheckProgress() const {
  return CheckNotStuck("saving " + PathOf(directory_, saving_), saving_since_, SteadyClock::now());
}

}  // namespace accelslice
