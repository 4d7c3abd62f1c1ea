// A temporary directory, declared in one expression and removed with the object.
#pragma once

#include <initializer_list>
#include <string>
#include <utility>

#include "hal/host_root.h"

namespace accelslice {

class FileTree {
 public:
  // Paths start with '/', and are relative to the tree.
  FileTree(std::initializer_list<std::pair<std::string, std::string>> files = {});
  FileTree(const FileTree&) = delete;
  FileTree& operator=(const FileTree&) = delete;
  ~FileTree();

  // Each makes the missing parent directories.
  void Write(const std::string& path, const std::string& content) const;
  void Link(const std::string& path, const std::string& target) const;
  void Remove(const std::string& path) const;

  // Replaces every `from` in the file.
  void Replace(const std::string& path, const std::string& from, const std::string& to) const;
  // Renames a symbol in a shared library, which must not have been loaded yet.
  void HideSymbol(const std::string& library, const std::string& symbol) const;

  std::string Path(const std::string& path = "") const { return directory_ + path; }
  HostRoot root() const { return HostRoot(directory_); }

 private:
  std::string directory_;
};

}  // namespace accelslice
