#include "tests/sim/hardware/tree.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "hal/files.h"

namespace accelslice::sim {
namespace {

namespace fs = std::filesystem;

// Reserved for local use and, unlike 240 to 254, never handed out to drivers by the kernel.
constexpr int kUnservedMajor = 120;

// If `path` is a FIFO, a descriptor whose closing ends the reads that wait on it.
FileDescriptor OpenIfBlocked(const fs::path& path) {
  std::error_code missing;
  if (!fs::is_fifo(fs::symlink_status(path, missing))) return {};
  return FileDescriptor(open(path.c_str(), O_RDWR | O_CLOEXEC));
}

constexpr char kNoOwner[] = "-";

std::string PoolFile(const std::string& pool) {
  return absl::StrCat(kStateDirectory, "/numbers/", pool);
}

}  // namespace

bool Tree::Check(const absl::Status& status) {
  status_.Update(status);
  return status_.ok();
}

bool Tree::Check(const std::error_code& error, const std::string& action, const std::string& path) {
  return Check(
      absl::ErrnoToStatus(error.value(), absl::StrCat("cannot ", action, " ", root_.Path(path))));
}

void Tree::MakeDirectory(const std::string& path) {
  if (!status_.ok()) return;
  std::error_code error;
  fs::create_directories(root_.Path(path), error);
  Check(error, "make the directory", path);
}

std::string Tree::Stage() {
  MakeDirectory(kStateDirectory);
  const std::string path = absl::StrCat(kStateDirectory, "/staged");
  std::error_code error;
  fs::remove_all(root_.Path(path), error);
  Check(error, "remove", path);
  return root_.Path(path);
}

void Tree::Publish(const std::string& staged, const std::string& path) {
  MakeDirectory(fs::path(path).parent_path());
  if (!status_.ok()) return;
  std::error_code error;
  fs::rename(staged, root_.Path(path), error);
  Check(error, "replace", path);
}

void Tree::Write(const std::string& path, const std::string& text) {
  // Most writes change nothing, and replacing a file makes some file systems flush it.
  if (std::error_code missing; fs::is_regular_file(root_.Path(path), missing) &&
                               root_.Read(path) == absl::StatusOr<std::string>(text))
    return;
  const std::string staged = Stage();
  const absl::StatusOr<FileDescriptor> file =
      FileDescriptor::Open(staged, O_WRONLY | O_CREAT | O_EXCL, 0644);
  if (!Check(file.status()) || !Check(WriteAll(*file, text + "\n", staged))) return;
  const FileDescriptor blocked = OpenIfBlocked(root_.Path(path));
  Publish(staged, path);
  if (blocked.valid()) Check(WriteAll(blocked, text + "\n", root_.Path(path)));
}

void Tree::WriteFiles(const std::string& directory,
                      std::initializer_list<std::pair<std::string, std::string>> files) {
  for (const auto& [name, text] : files) Write(absl::StrCat(directory, "/", name), text);
}

void Tree::Link(const std::string& path, const std::string& target) {
  const std::string staged = Stage();
  std::error_code error;
  fs::create_symlink(fs::path(target).lexically_relative(fs::path(path).parent_path()), staged,
                     error);
  if (Check(error, "link", path)) Publish(staged, path);
}

std::string Tree::MakeDevice(const std::string& path) {
  const int number = Number("device", path);
  if (!root_.Exists(path)) {
    const std::string staged = Stage();
    const bool made = mknod(staged.c_str(), S_IFCHR, makedev(kUnservedMajor, number)) == 0 ||
                      (errno == EPERM && mknod(staged.c_str(), S_IFREG, 0) == 0);
    if (!made || chmod(staged.c_str(), 0666) != 0) Check(ErrnoError("make", root_.Path(path)));
    Publish(staged, path);
  }
  return absl::StrCat(kUnservedMajor, ":", number);
}

void Tree::Block(const std::string& path) {
  // Replacing a FIFO would strand its readers for good.
  if (std::error_code missing; fs::is_fifo(root_.Path(path), missing)) return;
  const std::string staged = Stage();
  if (mkfifo(staged.c_str(), 0644) != 0) Check(ErrnoError("block", root_.Path(path)));
  Publish(staged, path);
}

void Tree::Remove(const std::string& path) {
  std::error_code error;
  if (!fs::exists(fs::symlink_status(root_.Path(path), error))) return;
  const std::string staged = Stage();
  if (!status_.ok()) return;
  fs::rename(root_.Path(path), staged, error);
  if (!Check(error, "remove", path)) return;
  OpenIfBlocked(staged);
  if (fs::is_directory(fs::symlink_status(staged, error))) {
    for (const auto& entry : fs::recursive_directory_iterator(staged, error)) OpenIfBlocked(entry);
  }
  fs::remove_all(staged, error);
  Check(error, "remove", path);
}

std::vector<std::string> Tree::ReadOwners(const std::string& pool) {
  const absl::StatusOr<std::string> text = root_.Read(PoolFile(pool));
  if (!absl::IsNotFound(text.status())) Check(text.status());
  return absl::StrSplit(text.value_or(""), '\n', absl::SkipEmpty());
}

int Tree::Number(const std::string& pool, const std::string& owner) {
  std::vector<std::string> owners = ReadOwners(pool);
  auto place = std::ranges::find(owners, owner);
  if (place == owners.end()) {
    place = std::ranges::find(owners, kNoOwner);
    if (place == owners.end()) place = owners.emplace(place);
    *place = owner;
    Write(PoolFile(pool), absl::StrJoin(owners, "\n"));
  }
  return static_cast<int>(place - owners.begin());
}

void Tree::FreeNumber(const std::string& pool, const std::string& owner) {
  std::vector<std::string> owners = ReadOwners(pool);
  const auto place = std::ranges::find(owners, owner);
  if (place == owners.end()) return;
  *place = kNoOwner;
  Write(PoolFile(pool), absl::StrJoin(owners, "\n"));
}

}  // namespace accelslice::sim
