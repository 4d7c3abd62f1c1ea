#include "daemon/cdi/limiter_files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "daemon/base/atomic_file.h"
#include "daemon/base/log.h"
#include "hal/files.h"
#include "hal/status.h"

namespace accelslice {
namespace {

using limiter::Counters;

constexpr char kInContainer[] = "/.accelslice";
constexpr char kLibrary[] = "limiter.so";
// The hook's names.
constexpr char kKeepPreloads[] = "keep-preloads";
constexpr char kAddLibraries[] = "add-libraries";
constexpr char kCheckRequests[] = "check-requests";
constexpr char kCapCgroup[] = "cap-cgroup";
constexpr char kPreloads[] = "ld.so.preload";
// A link to the container's /etc.
constexpr char kEtcLink[] = "etc";

std::string Join(const std::string& directory, absl::string_view name) {
  return absl::StrCat(directory, "/", name);
}

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

absl::Status Create(const std::string& path, absl::string_view content, int mode) {
  // One that is there may be mounted, and is replaced only if a power cut has left it short.
  if (struct stat file;
      stat(path.c_str(), &file) != 0 || std::cmp_less(file.st_size, content.size())) {
    RETURN_IF_ERROR(WriteAtomically(path, content, mode, Durability::kUntilReboot));
  }
  return chmod(path.c_str(), mode) == 0 ? absl::OkStatus() : ErrnoError("set the mode of", path);
}

bool IsNoexec(const std::string& directory, absl::string_view consequence) {
  struct statvfs system;
  if (statvfs(directory.c_str(), &system) != 0 || (system.f_flag & ST_NOEXEC) == 0) return false;
  Log(LogLevel::kWarning, consequence, ", because ", directory, " is mounted noexec");
  return true;
}

// CDI drops a pod's own mount that has the same path as ours. Through the link, ours only covers
// it, and the hook can find it. A directory from an earlier release has no such hook, and gets no
// link.
absl::StatusOr<std::string> ProvidePathToEtc(const std::string& directory) {
  const std::string link = Join(directory, kEtcLink);
  if (struct stat file; lstat(link.c_str(), &file) != 0) {
    if (Exists(Join(directory, kKeepPreloads))) return "/etc";
    if (symlink("../etc", link.c_str()) != 0) return ErrnoError("link", link);
  }
  return Join(kInContainer, kEtcLink);
}

absl::Status ProvideCaps(const std::string& directory, std::span<const LimiterShare> shares) {
  if (shares.size() == 1) {
    const uint64_t bytes = shares[0].cap.value_or(Mebibytes()).bytes();
    return Create(Join(directory, limiter::kLimitFile), absl::StrCat(bytes, "\n"), 0644);
  }
  std::string lines;
  for (const LimiterShare& share : shares) {
    absl::StrAppend(&lines, share.address.ToString(), " ", share.cap.value_or(Mebibytes()).bytes(),
                    "\n");
  }
  // A card can have another address after a reboot.
  const std::string path = Join(directory, limiter::kSharesFile);
  if (ReadFile(path, lines.size() + 1).value_or("") == lines) return absl::OkStatus();
  RETURN_IF_ERROR(RemovePath(path));
  return Create(path, lines, 0644);
}

// The hook's arguments, or none if no share has a region. Slices of one device add up.
std::vector<std::string> CgroupCaps(std::span<const LimiterShare> shares) {
  std::map<std::string, uint64_t> by_region;
  for (const LimiterShare& share : shares) {
    if (share.cap && !share.region.empty()) by_region[share.region] += share.cap->bytes();
  }
  if (by_region.empty()) return {};
  std::vector<std::string> arguments = {kCapCgroup};
  for (const auto& [name, bytes] : by_region) arguments.push_back(absl::StrCat(name, "=", bytes));
  return arguments;
}

bool CapHolds(const FileDescriptor& counters, uint64_t attached) {
  if (attached != limiter::kAttachedByFirstRelease) {
    return attached != 0 && attached != limiter::kCountedApart;
  }
  struct statfs system;
  return fstatfs(counters.get(), &system) == 0 && system.f_type != OVERLAYFS_SUPER_MAGIC;
}

bool HasOwner(const FileDescriptor& counters, uint32_t slot) {
  struct flock range = {.l_type = F_WRLCK, .l_start = slot, .l_len = 1};
  return fcntl(counters.get(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

}  // namespace

absl::StatusOr<ContainerEdits> LimiterCopies::Provide(const std::string& directory,
                                                      std::span<const LimiterShare> shares,
                                                      FrontEnd front_end) {
  RETURN_IF_ERROR(MakeDirectories(directory_));
  if (IsNoexec(directory_, "a slice's memory is not capped")) return ContainerEdits();
  RETURN_IF_ERROR(MakeDirectories(directory));
  // The container can write to one of these files, so nobody else on the host may reach them.
  if (chmod(directory.c_str(), 0755) != 0 || chmod(Join(directory, "..").c_str(), 0700) != 0) {
    return ErrnoError("set the mode of", directory);
  }
  ASSIGN_OR_RETURN(const std::string etc, ProvidePathToEtc(directory));
  RETURN_IF_ERROR(Link(images_.library, directory, kLibrary));
  RETURN_IF_ERROR(Link(images_.hook, directory, kKeepPreloads));
  RETURN_IF_ERROR(ProvideCaps(directory, shares));
  ContainerEdits edits = {.mounts = {{kInContainer, directory}}};
  size_t index = 0;
  for (const LimiterShare& share : shares) {
    if (!share.cap) continue;
    const std::string counters = CountersPath(directory, index);
    RETURN_IF_ERROR(Create(counters, std::string(sizeof(Counters), '\0'), 0666));
    edits.mounts.push_back({CountersPath(kInContainer, index++), counters, /*read_only=*/false});
  }
  // Unlike LD_PRELOAD, this file holds with an empty environment, and musl does not read it.
  const std::string preloads = Join(directory, kPreloads);
  const std::string library = Join(kInContainer, kLibrary);
  RETURN_IF_ERROR(Create(preloads, library + "\n", 0644));
  edits.mounts.push_back({Join(etc, kPreloads), preloads});
  const std::string hook = Join(directory, kKeepPreloads);
  edits.hooks = {{"createRuntime", hook, {kKeepPreloads, preloads, library}}};
  if (front_end == FrontEnd::kDra) edits.hooks[0].args.emplace_back("shared");
  // The first argument chooses the job, so this one needs no further copy of the program.
  if (std::vector<std::string> caps = CgroupCaps(shares); !caps.empty())
    edits.hooks.push_back({"createRuntime", hook, std::move(caps)});
  return edits;
}

absl::StatusOr<std::vector<Hook>> LimiterCopies::ProvideLibraryHook(
    const std::string& directory, std::span<const std::string> library_directories) {
  std::vector<std::string> arguments = {kAddLibraries};
  arguments.insert(arguments.end(), library_directories.begin(), library_directories.end());
  return ProvideHook(directory, arguments, "a container's loader is not told of the driver");
}

absl::StatusOr<std::vector<Hook>> LimiterCopies::ProvideClaimHook(const std::string& directory,
                                                                  const ClaimPart& part) {
  std::vector<std::string> arguments = {kCheckRequests, part.claim};
  if (part.combined) arguments.emplace_back("combined");
  for (const std::string& name : part.uses) arguments.push_back("uses=" + name);
  for (const std::string& name : part.slices) arguments.push_back("slices=" + name);
  return ProvideHook(directory, arguments, "a further pod's use of a claim is not checked");
}

absl::StatusOr<std::vector<Hook>> LimiterCopies::ProvideHook(const std::string& directory,
                                                             std::vector<std::string> arguments,
                                                             absl::string_view consequence) {
  RETURN_IF_ERROR(MakeDirectories(directory_));
  if (IsNoexec(directory_, consequence)) return std::vector<Hook>();
  RETURN_IF_ERROR(MakeDirectories(directory));
  RETURN_IF_ERROR(Link(images_.hook, directory, arguments[0]));
  return std::vector{Hook{"createRuntime", Join(directory, arguments[0]), std::move(arguments)}};
}

absl::Status LimiterCopies::RemoveUnused() const {
  for (const std::string& name : ListDirectory(directory_).value_or(std::vector<std::string>())) {
    const std::string path = Join(directory_, name);
    if (struct stat copy; lstat(path.c_str(), &copy) == 0 && copy.st_nlink == 1)
      RETURN_IF_ERROR(RemovePath(path));
  }
  return absl::OkStatus();
}

absl::Status LimiterCopies::Link(std::string_view image, const std::string& directory,
                                 const std::string& name) {
  const std::string path = Join(directory, name);
  if (Exists(path)) return absl::OkStatus();
  std::string& copy = paths_[name];
  if (copy.empty() || !Exists(copy)) {
    const absl::Hex digest(std::hash<std::string_view>()(image), absl::kZeroPad16);
    copy = Join(directory_, absl::StrCat(digest, "-", name));
    if (!Exists(copy)) {
      // Synced, since a program that a power cut has left empty would stop containers.
      RETURN_IF_ERROR(
          WriteAtomically(copy, {image.data(), image.size()}, 0755, Durability::kSynced));
    }
  }
  return link(copy.c_str(), path.c_str()) == 0 ? absl::OkStatus() : ErrnoError("link", path);
}

std::string CountersPath(const std::string& directory, size_t index) {
  const std::string first = Join(directory, limiter::kCountersFile);
  return index == 0 ? first : absl::StrCat(first, "-", index);
}

std::optional<LimiterUse> ReadLimiterUse(const std::string& directory, Mebibytes cap,
                                         size_t index) {
  // Read and not mapped, because the container can truncate it.
  const auto file =
      FileDescriptor::Open(CountersPath(directory, index), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  Counters counters;
  if (!file.ok() || pread(file->get(), &counters, sizeof counters, 0) != sizeof counters ||
      !CapHolds(*file, counters.attached)) {
    return std::nullopt;
  }
  uint64_t used = 0;
  for (uint32_t slot = 0; slot < limiter::kMaxProcesses; ++slot) {
    if (counters.held[slot] != 0 && HasOwner(*file, slot))
      used += std::min(counters.held[slot], cap.bytes());
  }
  return LimiterUse{
      .used = Mebibytes::FromBytes(std::min(used, cap.bytes())),
      .peak = Mebibytes::FromBytes(std::min(counters.peak, cap.bytes())),
      .refused = static_cast<uint32_t>(std::min<uint64_t>(counters.refused, UINT32_MAX))};
}

}  // namespace accelslice
