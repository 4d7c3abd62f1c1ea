// The OCI createRuntime hook, which takes the container's state on standard input. Its name says
// what it does:
//
//   keep-preloads FILE OUR_ENTRY  Our /etc/ld.so.preload, FILE, hides the pod's or the image's own,
//                                 so this adds the entries of that one to ours.
//   add-libraries DIRECTORY...    Makes the libraries that the container's mounts put there known
//   to
//                                 the image's loader.
//
// It runs as root on the host, so it runs nothing of the image's. It always succeeds, since a hook
// that fails stops the container.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <set>
#include <string>

#include "backends/hook/loader_cache.h"
#include "nlohmann/json.hpp"

namespace {

namespace fs = std::filesystem;

void Check(bool succeeded, const std::string& action) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), "cannot " + action);
}

// With a final slash, so that equal paths compare equal.
fs::path Normal(const std::string& path) { return (fs::path(path) / "").lexically_normal(); }

// What the runtime makes the container from.
struct Bundle {
  // A relative path starts at the bundle.
  fs::path HostPath(const nlohmann::json& path) const {
    return directory / path.get<std::string>();
  }
  // None of the container's mounts is there, and none of its processes has started.
  fs::path Image() const { return HostPath(config.at("root").at("path")); }
  // In the order in which they are mounted.
  nlohmann::json Mounts() const { return config.value("mounts", nlohmann::json::array()); }

  fs::path directory;
  nlohmann::json config;
};

Bundle ReadBundle() {
  const fs::path directory = nlohmann::json::parse(std::cin).at("bundle").get<std::string>();
  return {directory, nlohmann::json::parse(std::ifstream(directory / "config.json"))};
}

// From inside, the symbolic links of an image or a volume cannot lead to the host's files.
void Enter(const fs::path& root) {
  Check(chroot(root.c_str()) == 0 && chdir("/") == 0, "enter " + root.string());
}

// Empty unless it is a regular file: an image can hold pipes and device nodes.
std::string ReadStart(const char* path, size_t most) {
  struct stat status;
  if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) return "";
  std::string text(std::min<size_t>(status.st_size, most), '\0');
  const ssize_t length = read(open(path, O_RDONLY | O_NONBLOCK), text.data(), text.size());
  Check(length >= 0, std::string("read ") + path);
  text.resize(length);
  return text;
}

// Never opens what the image has at `path`.
void Replace(const std::string& path, const std::string& content) {
  std::string draft = path + ".XXXXXX";
  const int file = mkstemp(draft.data());
  Check(file >= 0 && std::cmp_equal(write(file, content.data(), content.size()), content.size()) &&
            fchmod(file, 0644) == 0 && rename(draft.c_str(), path.c_str()) == 0,
        "write " + path);
}

void KeepPreloads(const std::string& file, const std::string& our_entry) {
  // Written in place, because it is mounted already.
  std::ofstream ours(file);
  ours << our_entry << std::endl;
  const Bundle bundle = ReadBundle();
  fs::path root = bundle.Image();
  fs::path hidden = "/etc/ld.so.preload";
  for (const nlohmann::json& mount : bundle.Mounts()) {
    const fs::path destination = Normal(mount.at("destination"));
    if (destination == "/etc/") {
      root = bundle.HostPath(mount.at("source"));
      hidden = "/ld.so.preload";
    } else if (destination == "/etc/ld.so.preload/" && mount.at("source") != file) {
      root = "/";
      hidden = bundle.HostPath(mount.at("source"));
    }
  }
  Enter(root);
  ours << ReadStart(hidden.c_str(), size_t{64} << 10);
}

// The names in `directory`, which is looked up inside `root`.
std::set<std::string> NamesIn(const fs::path& root, const fs::path& directory) {
  constexpr size_t kMostNames = 4096;
  std::set<std::string> names;
  if (!fs::is_directory(root)) return names;
  const int host = open("/", O_RDONLY | O_DIRECTORY);
  Enter(root);
  std::error_code absent;
  for (const fs::path& path : fs::directory_iterator(directory, absent)) {
    names.insert(path.filename());
    if (names.size() > kMostNames) throw std::runtime_error("a library directory is too long");
  }
  Check(fchdir(host) == 0 && close(host) == 0, "leave " + root.string());
  Enter(".");
  return names;
}

// The libraries that the container will find in `directory`, each mounted by its name or with a
// directory. They are looked for at every start, because a driver's upgrade changes them.
std::vector<std::string> MountedLibraries(const Bundle& bundle, const fs::path& directory) {
  std::set<std::string> names;
  for (const nlohmann::json& mount : bundle.Mounts()) {
    const fs::path destination = Normal(mount.at("destination"));
    if (directory.native().starts_with(destination.native())) {
      names =
          NamesIn(bundle.HostPath(mount.at("source")), directory.lexically_relative(destination));
    } else if (const fs::path file = destination.parent_path();
               Normal(file.parent_path()) == directory) {
      names.insert(file.filename());
    }
  }
  std::vector<std::string> paths;
  for (const std::string& name : names) {
    if (name.ends_with(".so") || name.find(".so.") != std::string::npos) {
      paths.push_back(directory / name);
    }
  }
  return paths;
}

// The cache is written into the container's own layer, which the runtime makes read-only only
// later. A mount in its place would make the image's ldconfig fail, and so its package manager.
void AddLibraries(const std::vector<std::string>& directories) {
  constexpr char kCache[] = "/etc/ld.so.cache";
  constexpr size_t kMostBytes = size_t{16} << 20;
  const Bundle bundle = ReadBundle();
  std::vector<std::string> paths;
  for (const std::string& directory : directories) {
    std::ranges::move(MountedLibraries(bundle, Normal(directory)), std::back_inserter(paths));
  }
  Enter(bundle.Image());
  std::string cache = ReadStart(kCache, kMostBytes);
  if (cache.size() == kMostBytes) throw std::runtime_error("its ld.so.cache is too long");
  Replace(kCache, accelslice::WithLibraries(std::move(cache), paths));

  // So that the entries outlast the next ldconfig.
  if (!fs::is_directory("/etc/ld.so.conf.d")) return;
  std::string lines;
  for (const std::string& directory : directories) lines += directory + "\n";
  Replace("/etc/ld.so.conf.d/00-accelslice.conf", lines);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string job = fs::path(argv[0]).filename();
  const std::vector<std::string> operands(argv + 1, argv + argc);
  try {
    if (job == "keep-preloads") KeepPreloads(operands.at(0), operands.at(1));
    if (job == "add-libraries") AddLibraries(operands);
  } catch (const std::exception& error) {
    std::cerr << "accelslice: " << job << " leaves the image as it is: " << error.what() << "\n";
  }
  return 0;
}
