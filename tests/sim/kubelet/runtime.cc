#include "tests/sim/kubelet/runtime.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "hal/files.h"
#include "hal/status.h"
#include "tests/sim/kubelet/scratch_files.h"

namespace accelslice::sim {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using DeviceIndex = std::multimap<std::string, std::pair<const Json*, const Json*>>;

// Where a mount at `path` lands. Its directory may be a link in a directory that is mounted.
std::string Destination(const fs::path& path, const ContainerView& view) {
  const fs::path directory = path.parent_path();
  const auto mounted = view.mounts.find(directory.parent_path());
  if (mounted == view.mounts.end()) return path;
  std::error_code no_link;
  const fs::path target = fs::read_symlink(mounted->second / directory.filename(), no_link);
  return no_link ? path : (mounted->first / target / path.filename()).lexically_normal();
}

void ApplyEdits(const Json& owner, ContainerView& view) {
  const Json edits = owner.value("containerEdits", Json::object());
  for (const Json& variable : edits.value("env", Json::array())) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(variable.get<std::string>(), absl::MaxSplits('=', 1));
    view.env[parts.first] = parts.second;
  }
  for (const Json& node : edits.value("deviceNodes", Json::array())) {
    const std::string path = node.at("path");
    view.nodes[path] = node.value("hostPath", path);
  }
  for (const Json& mount : edits.value("mounts", Json::array())) {
    const std::string destination = Destination(mount.at("containerPath").get<std::string>(), view);
    view.mounts[destination] = mount.at("hostPath");
  }
}

// Adds the devices that `spec` defines to `found`, each with the spec.
void IndexDevices(const Json& spec, DeviceIndex& found) {
  for (const Json& device : spec.at("devices")) {
    found.emplace(
        absl::StrCat(spec.at("kind").get<std::string>(), "=", device.at("name").get<std::string>()),
        std::pair(&spec, &device));
  }
}

}  // namespace

struct Runtime::SpecFile {
  std::string text;
  Json parsed;  // Discarded unless the text is JSON.
};

Runtime::Runtime(std::string cdi_dir)
    : cdi_dir_(std::move(cdi_dir)),
      inotify_(inotify_init1(IN_CLOEXEC | IN_NONBLOCK)),
      stop_(eventfd(0, EFD_CLOEXEC)) {
  const MutexLock lock(mutex_);
  WatchDirectory();
  thread_ = std::thread(&Runtime::FollowChanges, this);
}

Runtime::~Runtime() {
  eventfd_write(stop_.get(), 1);
  thread_.join();
}

absl::StatusOr<ContainerView> Runtime::CreateContainer(
    const std::vector<v1beta1::ContainerAllocateResponse>& replies,
    const std::map<std::string, std::string>& own_env) {
  ContainerView view;
  std::vector<std::string> cdi_names;
  for (const v1beta1::ContainerAllocateResponse& reply : replies) {
    view.env.insert(reply.envs().begin(), reply.envs().end());
    for (const auto& node : reply.devices()) view.nodes[node.container_path()] = node.host_path();
    for (const auto& mount : reply.mounts())
      view.mounts[mount.container_path()] = mount.host_path();
    for (const auto& device : reply.cdi_devices()) cdi_names.push_back(device.name());
  }
  for (const auto& [name, value] : own_env) view.env[name] = value;
  if (!cdi_names.empty()) RETURN_IF_ERROR(ApplyCdiDevices(cdi_names, view));
  return view;
}

void Runtime::DisableCdi() {
  const MutexLock lock(mutex_);
  cdi_enabled_ = false;
}

void Runtime::Pause() {
  const MutexLock lock(mutex_);
  paused_ = true;
}

void Runtime::Resume() {
  const MutexLock lock(mutex_);
  paused_ = false;
  if (watch_ >= 0) RefillCache();
}

std::vector<std::string> Runtime::CachedFiles() const {
  const MutexLock lock(mutex_);
  std::vector<std::string> names;
  names.reserve(cache_.size());
  for (const auto& [name, file] : cache_) names.push_back(name);
  return names;
}

void Runtime::FollowChanges() {
  pollfd waited[] = {{.fd = stop_.get(), .events = POLLIN},
                     {.fd = inotify_.get(), .events = POLLIN}};
  while (waited[0].revents == 0) {
    if (poll(waited, std::size(waited), -1) <= 0 || waited[1].revents == 0) continue;
    const MutexLock lock(mutex_);
    alignas(inotify_event) char buffer[4096];
    const ssize_t size = read(inotify_.get(), buffer, sizeof buffer);
    for (ssize_t offset = 0; offset < size;) {
      const auto* event = reinterpret_cast<const inotify_event*>(buffer + offset);
      if ((event->mask & IN_IGNORED) != 0) watch_ = -1;  // The directory has been removed.
      offset += static_cast<ssize_t>(sizeof *event + event->len);
    }
    RefillCache();
  }
}

void Runtime::WatchDirectory() {
  if (watch_ >= 0) return;
  watch_ = inotify_add_watch(inotify_.get(), cdi_dir_.c_str(), IN_MOVE | IN_DELETE | IN_ONLYDIR);
  RefillCache();
}

void Runtime::RefillCache() {
  if (paused_) return;
  auto before = std::exchange(cache_, {});
  for (const std::string& name : ListDirectory(cdi_dir_).value_or(std::vector<std::string>())) {
    if (!absl::EndsWith(name, ".json")) continue;
    const absl::StatusOr<std::string> text = GetFile(absl::StrCat(cdi_dir_, "/", name));
    if (!text.ok()) continue;  // Its pod has just been released.
    std::unique_ptr<SpecFile>& file = cache_[name] = std::move(before[name]);
    if (file != nullptr && file->text == *text) continue;
    file = std::make_unique<SpecFile>(
        SpecFile{*text, Json::parse(*text, nullptr, /*allow_exceptions=*/false)});
  }
}

absl::Status Runtime::ApplyCdiDevices(const std::vector<std::string>& wanted, ContainerView& view) {
  const MutexLock lock(mutex_);
  if (!cdi_enabled_) return absl::OkStatus();
  WatchDirectory();
  DeviceIndex index;
  for (const auto& [name, file] : cache_) {
    try {
      IndexDevices(file->parsed, index);
    } catch (const Json::exception& error) {
      return absl::FailedPreconditionError(absl::StrCat(name, " is no CDI spec: ", error.what()));
    }
  }
  std::set<const Json*> applied;
  for (const std::string& name : wanted) {
    if (!index.contains(name))
      return absl::NotFoundError("unresolvable CDI devices among " + absl::StrJoin(wanted, ", "));
    if (index.count(name) > 1)
      return absl::FailedPreconditionError("another file also defines " + name);
    const auto [spec, device] = index.find(name)->second;
    if (std::ranges::all_of(device->value("containerEdits", Json::object()), &Json::empty))
      return absl::FailedPreconditionError(name + " has no edits");
    for (const Json* owner : {spec, device}) {
      if (applied.insert(owner).second) ApplyEdits(*owner, view);
    }
  }
  return absl::OkStatus();
}

}  // namespace accelslice::sim
