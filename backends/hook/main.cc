// The OCI createRuntime hook, which takes the container's state on standard input. Its name says
// what it does:
//
//   keep-preloads FILE OUR_ENTRY [shared]
//     Our /etc/ld.so.preload, FILE, hides the pod's or the image's own, so this adds the entries of
//     that one to ours. If containers share FILE, it is covered with one of this container's own.
//   add-libraries DIRECTORY...
//     Makes the libraries that the container's mounts put there known to the image's loader.
//   cap-cgroup REGION=BYTES...
//     Has the kernel hold the container to that much of each device's memory, where it can.
//   check-requests CLAIM [combined] [uses=NAME]... [slices=NAME]...
//     Stops a container in which another spec would undo this one's slices, or hide its devices.
//
// It runs as root on the host, so it runs nothing of the image's. But for that refusal it always
// succeeds, since a hook that fails stops the container.

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "backends/hook/cgroup_cap.h"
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
  // The arguments of each hook of this stage, ours among them, that has any.
  std::vector<std::vector<std::string>> Hooks() const {
    std::vector<std::vector<std::string>> hooks;
    for (const nlohmann::json& hook : config.at("hooks").at("createRuntime")) {
      auto arguments = hook.value("args", std::vector<std::string>());
      if (!arguments.empty()) hooks.push_back(std::move(arguments));
    }
    return hooks;
  }

  fs::path directory;
  nlohmann::json config;
  std::string id;
  int pid = 0;  // Of the container's first process, which waits for the hooks.
};

Bundle ReadBundle() {
  const nlohmann::json state = nlohmann::json::parse(std::cin);
  const fs::path directory = state.at("bundle").get<std::string>();
  return {directory, nlohmann::json::parse(std::ifstream(directory / "config.json")),
          state.value("id", ""), state.value("pid", 0)};
}

// From inside, the symbolic links of an image or a volume cannot lead to the host's files.
void Enter(const fs::path& root) {
  Check(chroot(root.c_str()) == 0 && chdir("/") == 0, "enter " + root.string());
}

template <typename Call>
auto Inside(const fs::path& root, Call call) {
  const int outside = open("/", O_RDONLY | O_DIRECTORY);
  Enter(root);
  auto result = call();
  Check(fchdir(outside) == 0 && close(outside) == 0, "leave " + root.string());
  Enter(".");
  return result;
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

constexpr char kPreloads[] = "/etc/ld.so.preload";

// The entries of the file that `file` covers.
std::string HiddenPreloads(const Bundle& bundle, const std::string& file) {
  fs::path root = bundle.Image();
  fs::path hidden = kPreloads;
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
  return Inside(root, [&] { return ReadStart(hidden.c_str(), size_t{64} << 10); });
}

void KeepPreloads(const std::string& file, const std::string& our_entry) {
  // Written in place, because it is mounted already.
  std::ofstream ours(file);
  ours << our_entry << std::endl;
  ours << HiddenPreloads(ReadBundle(), file);
}

// Other containers are running on `file`, with other images, so it must stay as it is. The
// container's own lies in the bundle, which the runtime removes with the container.
void CoverSharedPreloads(const std::string& file, const std::string& our_entry) {
  const Bundle bundle = ReadBundle();
  const std::string hidden = HiddenPreloads(bundle, file);
  if (hidden.empty()) return;
  const std::string own = bundle.directory / "accelslice.ld.so.preload";
  Replace(own, our_entry + "\n" + hidden);

  // There the container's mounts have been made, and the host's root has not yet been left.
  const std::string mounts = "/proc/" + std::to_string(bundle.pid) + "/ns/mnt";
  // The kernel refuses a thread that shares its root, as one does under an emulator.
  Check(unshare(CLONE_FS) == 0 && setns(open(mounts.c_str(), O_RDONLY), CLONE_NEWNS) == 0,
        "enter " + mounts);
  const auto find_target = [&] {
    const int target = Inside(bundle.Image(), [] { return open(kPreloads, O_PATH); });
    return "/proc/self/fd/" + std::to_string(target);
  };
  const std::string target = find_target();
  // A later spec's file has taken the place of ours, and has its own hook.
  if (!fs::equivalent(target, file)) return;
  constexpr int kReadOnly = MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID | MS_NODEV;
  Check(mount(own.c_str(), target.c_str(), nullptr, MS_BIND, nullptr) == 0 &&
            mount(nullptr, find_target().c_str(), nullptr, kReadOnly, nullptr) == 0,
        "mount " + own);
}

// The names in `directory`, which is looked up inside `root`.
std::set<std::string> NamesIn(const fs::path& root, const fs::path& directory) {
  constexpr size_t kMostNames = 4096;
  if (!fs::is_directory(root)) return {};
  return Inside(root, [&] {
    std::set<std::string> names;
    std::error_code absent;
    for (const fs::path& path : fs::directory_iterator(directory, absent)) {
      names.insert(path.filename());
      if (names.size() > kMostNames) throw std::runtime_error("a library directory is too long");
    }
    return names;
  });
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

// A container with all of a claim has each request's hook, and one with their sums. So every hook
// sets the largest of their amounts, and their order does not matter.
void CapToLargestSpec() {
  const Bundle bundle = ReadBundle();
  std::map<std::string, uint64_t> caps;
  for (const std::vector<std::string>& arguments : bundle.Hooks()) {
    if (arguments[0] != "cap-cgroup") continue;
    for (const std::string& word : std::span(arguments).subspan(1)) {
      const size_t equals = word.find('=');
      uint64_t& cap = caps[word.substr(0, equals)];
      cap = std::max<uint64_t>(cap, std::stoull(word.substr(equals + 1)));
    }
  }
  accelslice::CapCgroup(bundle.id, bundle.pid, caps);
}

// What this spec has a slice of and another one uses too, unless one spec combines them.
std::optional<std::string> FindClash(const std::vector<std::string>& ours) {
  std::vector<std::vector<std::string>> specs;
  for (const std::vector<std::string>& arguments : ReadBundle().Hooks()) {
    if (arguments.size() > 1 && arguments[0] == "check-requests")
      specs.emplace_back(arguments.begin() + 1, arguments.end());
    // A spec of the device plugin's belongs to no claim, and shows only that it has the limiter.
    if (arguments[0] == "keep-preloads" && arguments.back() != "shared")
      specs.push_back({std::string(), "uses=limiter"});
  }
  const std::string& claim = ours.at(0);
  if (std::erase(specs, std::vector<std::string>{claim, "combined"}) > 0) {
    std::erase_if(specs, [&](const auto& spec) { return spec[0] == claim; });
  } else if (const auto self = std::ranges::find(specs, ours); self != specs.end()) {
    specs.erase(self);
  }
  for (const std::string& word : ours) {
    if (!word.starts_with("slices=")) continue;
    const std::string name = word.substr(word.find('=') + 1);
    for (const auto& spec : specs) {
      if (std::ranges::count(spec, "uses=" + name) > 0) return name;
    }
  }
  return std::nullopt;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string job = fs::path(argv[0]).filename();
  const std::vector<std::string> operands(argv + 1, argv + argc);
  try {
    if (job == "keep-preloads") {
      (operands.size() > 2 ? CoverSharedPreloads : KeepPreloads)(operands.at(0), operands.at(1));
    }
    if (const auto clash = job == "check-requests" ? FindClash(operands) : std::nullopt) {
      std::cerr
          << "accelslice: this container's claims, requests or limits would undo each other's "
             "caps, masks or lists of devices ("
          << *clash
          << "); ask for all its devices in one claim, and name that claim without a request\n";
      return 1;
    }
    if (job == "add-libraries") AddLibraries(operands);
    if (job == "cap-cgroup") CapToLargestSpec();
  } catch (const std::exception& error) {
    std::cerr << "accelslice: " << job << " leaves the container as it is: " << error.what()
              << "\n";
  }
  return 0;
}
