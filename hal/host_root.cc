#include "hal/host_root.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <deque>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "hal/files.h"
#include "hal/status.h"

namespace accelslice {

HostRoot::HostRoot(absl::string_view directory, Observer observer)
    : observer_(std::move(observer)) {
  while (absl::EndsWith(directory, "/")) directory.remove_suffix(1);
  directory_ = std::string(directory);
}

std::string HostRoot::Path(absl::string_view path) const {
  if (observer_) observer_(path);
  return absl::StrCat(directory_, path);
}

absl::StatusOr<std::string> HostRoot::Resolve(absl::string_view path) const {
  constexpr int kMostLinks = 40;  // As Linux.
  std::string resolved;
  std::deque<std::string> rest = absl::StrSplit(path, '/', absl::SkipEmpty());
  for (int links = 0; !rest.empty();) {
    const std::string name = std::move(rest.front());
    rest.pop_front();
    if (name == "..") resolved.erase(std::min(resolved.rfind('/'), resolved.size()));
    if (name == "." || name == "..") continue;

    const std::string next = absl::StrCat(resolved, "/", name);
    std::error_code error;
    std::string target = std::filesystem::read_symlink(Path(next), error);
    // Such a link is not the host's. It stands in for a mount of the host's entry of that name.
    if (target == absl::StrCat(directory_, "/proc/1/root", next)) {
      target = std::filesystem::read_symlink(target, error);
    }
    if (error == std::errc::invalid_argument) {  // It is no link.
      resolved = next;
      continue;
    }
    if (error || ++links > kMostLinks) {
      return absl::ErrnoToStatus(error ? error.value() : ELOOP, absl::StrCat("cannot find ", path));
    }
    if (target.starts_with('/')) resolved.clear();
    const std::vector<std::string> names = absl::StrSplit(target, '/', absl::SkipEmpty());
    rest.insert(rest.begin(), names.begin(), names.end());
  }
  return resolved.empty() ? "/" : resolved;
}

bool HostRoot::Exists(absl::string_view path) const {
  return access(Path(path).c_str(), F_OK) == 0;
}

absl::StatusOr<std::string> HostRoot::Read(absl::string_view path) const {
  constexpr size_t kMaxBytes = size_t{1} << 20;
  ASSIGN_OR_RETURN(std::string content, ReadFile(Path(path), kMaxBytes));
  absl::StripAsciiWhitespace(&content);
  return content;
}

absl::StatusOr<int64_t> HostRoot::ReadNumber(absl::string_view path) const {
  ASSIGN_OR_RETURN(const std::string text, Read(path));
  int64_t number = 0;
  if (absl::StartsWith(text, "0x") ? absl::SimpleHexAtoi(text, &number)
                                   : absl::SimpleAtoi(text, &number)) {
    return number;
  }
  return absl::DataLossError(absl::StrCat(Path(path), " holds ", Excerpt(text), ", not a number"));
}

absl::StatusOr<std::string> HostRoot::LinkName(absl::string_view path) const {
  std::array<char, PATH_MAX> buffer;
  const ssize_t length = readlink(Path(path).c_str(), buffer.data(), buffer.size());
  if (length < 0) return ErrnoError("read the link", Path(path));
  const absl::string_view target(buffer.data(), length);
  return std::string(target.substr(target.rfind('/') + 1));
}

absl::StatusOr<std::vector<std::string>> HostRoot::List(absl::string_view path,
                                                        absl::string_view prefix) const {
  ASSIGN_OR_RETURN(std::vector<std::string> names, ListDirectory(Path(path)));
  std::erase_if(names, [&](const std::string& name) { return !absl::StartsWith(name, prefix); });
  return names;
}

absl::Status HostRoot::Write(absl::string_view path, absl::string_view value) const {
  ASSIGN_OR_RETURN(const FileDescriptor file, FileDescriptor::Open(Path(path), O_WRONLY | O_TRUNC));
  return WriteAll(file, value, Path(path));
}

std::string Excerpt(absl::string_view text) {
  constexpr size_t kLength = 64;
  return absl::StrCat("\"", absl::CHexEscape(text.substr(0, kLength)),
                      text.size() > kLength ? "...\"" : "\"");
}

}  // namespace accelslice
