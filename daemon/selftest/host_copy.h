// The part of a host's file system that a scan needs, and that is fit to be sent to others.
#pragma once

#include <map>
#include <set>
#include <string>

namespace accelslice::selftest {

struct HostCopy {
  struct Entry {
    enum class Kind { kDirectory, kFile, kLink };

    bool operator==(const Entry&) const = default;

    Kind kind = Kind::kDirectory;
    std::string text;  // A file's content, or a link's target, which stays inside the copy.
  };

  // By the host's path, which leads through no link.
  std::map<std::string, Entry> entries;
  // The files that could not be read, each with the cause.
  std::map<std::string, std::string> unreadable;
};

// Copies `paths` of the host at `host_root`, with the links and directories on their way. Only
// files that describe hardware are read. Device nodes become empty files. Any other file, such as a
// vendor's library, is left out, and so is all that describes a process.
HostCopy CopyHost(const std::string& host_root, const std::set<std::string>& paths);

// Whether the kernel chose the path's names.
bool IsKernelPath(const std::string& path);

}  // namespace accelslice::selftest
