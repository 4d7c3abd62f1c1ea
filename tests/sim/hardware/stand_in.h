// What the stand-ins for vendors' libraries share. They keep their state in files of the host root
// that they were copied into, so it outlives the process, as hardware's does. They use the standard
// library alone, because Debian's Abseil archives cannot go into a shared object.
#pragma once

#include <dlfcn.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

namespace accelslice::sim::stand_in {

// Where this process finds the simulated host's `path`. Static, so that each library finds its own.
static inline std::string HostPath(const std::string& path) {
  static const std::string root = [] {
    static const char anchor = 0;
    Dl_info library = {};
    dladdr(&anchor, &library);
    std::filesystem::path directory = std::filesystem::absolute(library.dli_fname);
    while (directory.has_relative_path() && !std::filesystem::exists(directory / ".sim")) {
      directory = directory.parent_path();
    }
    return directory.string();
  }();
  return root + path;
}

// Without its last newline; empty if the file is missing. Waits while Tree::Block holds the file.
static inline std::string Read(const std::string& path) {
  std::ostringstream content;
  content << std::ifstream(HostPath(path)).rdbuf();
  std::string text = content.str();
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

// Stores `text` and a newline, in one rename.
static inline void Write(const std::string& path, const std::string& text) {
  std::ofstream(HostPath(path + ".new")) << text << '\n';
  std::filesystem::rename(HostPath(path + ".new"), HostPath(path));
}

}  // namespace accelslice::sim::stand_in
