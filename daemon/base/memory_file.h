// A file that exists only in this process's memory, for a library that wants a path.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "hal/files.h"

namespace accelslice {

class MemoryFile {
 public:
  // `name` shows in errors and in /proc.
  static absl::StatusOr<MemoryFile> Make(const std::string& name, absl::string_view content);

  // Valid for as long as this object lives.
  std::string path() const;

 private:
  explicit MemoryFile(FileDescriptor file) : file_(std::move(file)) {}

  FileDescriptor file_;
};

}  // namespace accelslice
