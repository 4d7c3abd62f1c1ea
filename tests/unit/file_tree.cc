#include "tests/unit/file_tree.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace accelslice {

namespace fs = std::filesystem;

FileTree::FileTree(std::initializer_list<std::pair<std::string, std::string>> files)
    : directory_(fs::temp_directory_path() / "accelslice-XXXXXX") {
  if (mkdtemp(directory_.data()) == nullptr) std::abort();
  for (const auto& [path, content] : files) Write(path, content);
}

FileTree::~FileTree() {
  std::error_code ignored;
  fs::remove_all(directory_, ignored);
}

void FileTree::Write(const std::string& path, const std::string& content) const {
  fs::create_directories(fs::path(Path(path)).parent_path());
  std::ofstream(Path(path)) << content;
}

void FileTree::Link(const std::string& path, const std::string& target) const {
  fs::create_directories(fs::path(Path(path)).parent_path());
  fs::create_symlink(target, Path(path));
}

void FileTree::Remove(const std::string& path) const { fs::remove_all(Path(path)); }

}  // namespace accelslice
