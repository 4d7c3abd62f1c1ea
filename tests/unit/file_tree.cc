#include "tests/unit/file_tree.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "absl/strings/str_replace.h"
#include "hal/files.h"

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

void FileTree::Replace(const std::string& path, const std::string& from,
                       const std::string& to) const {
  Write(path, absl::StrReplaceAll(ReadFile(Path(path), 1 << 26).value(), {{from, to}}));
}

void FileTree::HideSymbol(const std::string& library, const std::string& symbol) const {
  Replace(library, symbol, "_" + symbol.substr(1));
}

}  // namespace accelslice
