#include "backends/intel/sriov.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/str_join.h"
#include "backends/intel/names.h"
#include "hal/await_change.h"
#include "hal/status.h"

namespace accelslice::intel {

struct QuotaFiles {
  const char* folder;  // Under "vf<n>".
  const char* memory;
  // Whether the driver, once given a quota, leaves all the other resources to us as well.
  bool all_or_none;
};

namespace {

constexpr QuotaFiles kI915Files = {"gt", "lmem_quota", true};
constexpr QuotaFiles kXeFiles = {"profile", "vram_quota", false};
constexpr char kAutomatic[] = "/pf/auto_provisioning";

// The functions take turns, and one round of turns lasts this long.
constexpr int64_t kRoundMs = 64;
constexpr int64_t kContextsEach = 1024;
constexpr int64_t kDoorbells = 240;
constexpr int64_t kGgttMib = 3840;

// Together within the daemon's deadline for a partition.
constexpr std::chrono::seconds kProbeTime{8};
constexpr std::chrono::seconds kRemovalTime{4};

std::string FunctionLink(const PciAddress& card, int64_t function) {
  return card.SysfsPath(absl::StrCat("virtfn", function));
}

}  // namespace

std::vector<std::string> DrmNodes(const HostRoot& root, const std::string& function_directory) {
  const auto names = root.List(function_directory + "/drm");
  std::vector<std::string> nodes;
  if (!names.ok()) return nodes;
  for (const char* kind : {"renderD", "card"}) {
    const auto name =
        std::ranges::find_if(*names, [&](const std::string& n) { return n.starts_with(kind); });
    if (name == names->end()) break;
    nodes.push_back("/dev/dri/" + *name);
  }
  return nodes;
}

Sriov::Sriov(const HostRoot& root, const PciAddress& card) : root_(root), card_(card) {
  std::vector<std::pair<std::string, const QuotaFiles*>> places = {{"sriov_admin", &kXeFiles}};
  if (const auto names = root.List(card.SysfsPath("drm"), "card"); names.ok() && !names->empty()) {
    places.emplace_back("drm/" + names->front() + "/prelim_iov", &kI915Files);
  }
  for (const auto& [place, files] : places) {
    if (root.Exists(
            card.SysfsPath(absl::StrCat(place, "/vf1/", files->folder, "/", files->memory)))) {
      directory_ = card.SysfsPath(place);
      files_ = files;
    }
  }
}

int64_t Sriov::Limit() const {
  if (files_ == nullptr) return 0;
  if (root_.ReadNumber(card_.SysfsPath("sriov_drivers_autoprobe")).value_or(1) == 0) return 0;
  return root_.ReadNumber(card_.SysfsPath("sriov_totalvfs")).value_or(0);
}

bool Sriov::ManuallyProvisioned() const {
  return files_ != nullptr && files_->all_or_none &&
         root_.ReadNumber(directory_ + kAutomatic).value_or(1) == 0;
}

absl::StatusOr<std::map<std::string, Attributes>> Sriov::Partitions() const {
  std::map<std::string, Attributes> partitions;
  ASSIGN_OR_RETURN(const int64_t count, Count());
  for (int64_t function = 0; function < count; ++function) {
    const std::string link = FunctionLink(card_, function);
    partitions[SplitName(count)]
        .Set(AddressKey(function), root_.LinkName(link).value_or(""))
        .Set(NodesKey(function), absl::StrJoin(DrmNodes(root_, link), ","));
  }
  if (count > 0) return partitions;
  ASSIGN_OR_RETURN(const auto quotas, MemoryQuotas());
  if (!quotas.empty()) partitions[kUnfinishedSplit] = {};
  return partitions;
}

absl::Status Sriov::Split(const Slice& slice) const {
  const int64_t count = slice.attributes.Number(kFunctions);
  if (count < 1 || count > Limit()) {
    return absl::FailedPreconditionError(
        absl::StrCat("the driver offers ", Limit(), " functions with quotas, not ", count));
  }
  ASSIGN_OR_RETURN(const bool taken, TakenByOther(slice));
  if (taken) return absl::AlreadyExistsError("the card has other functions or quotas already");
  absl::Status status = Enable(slice);
  // If this fails too, the next scan shows what is left and Join tries again.
  if (!status.ok()) Undo(slice).IgnoreError();
  return status;
}

absl::Status Sriov::Join(const Slice& slice) const {
  ASSIGN_OR_RETURN(const bool taken, TakenByOther(slice));
  return taken ? absl::OkStatus() : Undo(slice);
}

std::string Sriov::QuotaPath(int64_t function, const std::string& file) const {
  return absl::StrCat(directory_, "/vf", function + 1, "/", files_->folder, "/", file);
}

// The drivers refuse some writes while functions exist, even of the value that they hold.
absl::Status Sriov::Set(const std::string& path, int64_t value) const {
  if (root_.ReadNumber(path) == absl::StatusOr<int64_t>(value)) return absl::OkStatus();
  return root_.Write(path, absl::StrCat(value, "\n"));
}

absl::StatusOr<int64_t> Sriov::Count() const {
  const std::string path = card_.SysfsPath("sriov_numvfs");
  absl::StatusOr<int64_t> count = root_.ReadNumber(path);
  if (absl::IsNotFound(count.status())) return 0;
  if (count.ok() && (*count < 0 || *count > UINT16_MAX)) {
    return absl::DataLossError(absl::StrCat(root_.Path(path), " holds ", *count));
  }
  return count;
}

absl::StatusOr<std::map<int64_t, int64_t>> Sriov::MemoryQuotas() const {
  std::map<int64_t, int64_t> quotas;
  if (files_ == nullptr || (files_->all_or_none && !ManuallyProvisioned())) return quotas;
  for (int64_t function = 0;; ++function) {
    const absl::StatusOr<int64_t> bytes = root_.ReadNumber(QuotaPath(function, files_->memory));
    if (absl::IsNotFound(bytes.status())) return quotas;
    RETURN_IF_ERROR(bytes.status());
    if (*bytes != 0) quotas[function] = *bytes;
  }
}

absl::StatusOr<bool> Sriov::TakenByOther(const Slice& slice) const {
  const int64_t wanted = slice.attributes.Number(kFunctions);
  ASSIGN_OR_RETURN(const int64_t count, Count());
  if (count > 0) return count != wanted;
  ASSIGN_OR_RETURN(const auto quotas, MemoryQuotas());
  return std::ranges::any_of(quotas, [&](const auto& quota) {
    return quota.first >= wanted || std::cmp_not_equal(quota.second, slice.memory.bytes());
  });
}

absl::Status Sriov::WriteQuotas(const Slice& slice, bool clear) const {
  const int64_t count = slice.attributes.Number(kFunctions, 1);
  const int64_t quantum_ms = kRoundMs / count;
  std::vector<std::pair<std::string, int64_t>> quotas = {
      {files_->memory, slice.memory.bytes()},
      {"exec_quantum_ms", quantum_ms},
      {"preempt_timeout_us", 2 * quantum_ms * 1000}};
  if (files_->all_or_none) {
    quotas.insert(quotas.end(), {{"ggtt_quota", Mebibytes(kGgttMib / count).bytes()},
                                 {"contexts_quota", kContextsEach},
                                 {"doorbells_quota", kDoorbells / count}});
  }
  // Memory is set first and cleared last, because a scan knows an unfinished split by it.
  if (clear) std::ranges::reverse(quotas);
  for (const auto& [file, value] : quotas) {
    for (int64_t function = 0; function < count; ++function) {
      RETURN_IF_ERROR(Set(QuotaPath(function, file), clear ? 0 : value));
    }
  }
  return absl::OkStatus();
}

absl::Status Sriov::Enable(const Slice& slice) const {
  const int64_t count = slice.attributes.Number(kFunctions);
  if (files_->all_or_none) RETURN_IF_ERROR(Set(directory_ + kAutomatic, 0));
  RETURN_IF_ERROR(WriteQuotas(slice, /*clear=*/false));
  RETURN_IF_ERROR(Set(card_.SysfsPath("sriov_numvfs"), count));

  const auto refused = [&] { return Count().value_or(count) != count; };
  int64_t ready = 0;
  AwaitChange(kProbeTime, [&] {
    while (ready < count && !DrmNodes(root_, FunctionLink(card_, ready)).empty()) ++ready;
    return ready == count || refused();
  });
  if (ready == count) return absl::OkStatus();
  if (refused()) {
    return absl::FailedPreconditionError(
        absl::StrCat("the driver refused ", count, " functions of ", Describe(slice.memory)));
  }
  return absl::DeadlineExceededError(absl::StrCat("function ", ready, " got no render node"));
}

absl::Status Sriov::Undo(const Slice& slice) const {
  if (Count().value_or(1) != 0) RETURN_IF_ERROR(Set(card_.SysfsPath("sriov_numvfs"), 0));
  if (!AwaitChange(kRemovalTime, [&] { return !root_.LinkName(FunctionLink(card_, 0)).ok(); })) {
    return absl::FailedPreconditionError("the driver did not remove the card's functions");
  }
  if (files_ == nullptr) return absl::OkStatus();
  RETURN_IF_ERROR(WriteQuotas(slice, /*clear=*/true));
  if (!files_->all_or_none || slice.attributes.Has(kManual)) return absl::OkStatus();
  return Set(directory_ + kAutomatic, 1);
}

}  // namespace accelslice::intel
