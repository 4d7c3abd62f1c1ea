#include "daemon/doctor/runtime_config.h"

#include <fnmatch.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <set>

#include "hal/status.h"
#include "toml++/toml.h"

namespace accelslice {
namespace {

namespace fs = std::filesystem;
using Node = toml::node_view<const toml::node>;

constexpr const char* kContainerdFiles[] = {
    "/etc/containerd/config.toml", "/var/lib/rancher/k3s/agent/etc/containerd/config.toml",
    "/var/lib/rancher/rke2/agent/etc/containerd/config.toml", "/etc/k0s/containerd.toml",
    "/var/snap/microk8s/current/args/containerd.toml"};
constexpr char kCrioFile[] = "/etc/crio/crio.conf";

absl::StatusOr<toml::table> ReadToml(const HostRoot& root, const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, root.Read(path));
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    return absl::InvalidArgumentError(absl::StrCat(root.Path(path), ": ", error.what()));
  }
}

std::vector<std::string> Strings(Node node) {
  std::vector<std::string> strings;
  if (const toml::array* array = node.as_array()) {
    for (const toml::node& item : *array) strings.push_back(item.value_or(std::string()));
  }
  return strings;
}

// The files that match `pattern`, whose last component may have wildcards, in lexical order.
std::vector<std::string> Matching(const HostRoot& root, const fs::path& pattern) {
  std::vector<std::string> paths;
  const fs::path directory = pattern.parent_path();
  for (const auto& name : root.List(directory.native()).value_or(std::vector<std::string>())) {
    if (fnmatch(pattern.filename().c_str(), name.c_str(), 0) == 0) {
      paths.push_back(directory / name);
    }
  }
  std::ranges::sort(paths);
  return paths;
}

// Takes the value at `key` from each of the handlers that has one.
void Collect(Node handlers, const char* key, std::map<std::string, std::string>& values) {
  if (!handlers.is_table()) return;
  for (const auto& [name, handler] : *handlers.as_table()) {
    const std::string value = handler.at_path(key).value_or(std::string());
    if (!value.empty()) values[std::string(name.str())] = value;
  }
}

const char* CriPlugin(int version) {
  if (version >= 3) return "io.containerd.cri.v1.runtime";
  return version == 2 ? "io.containerd.grpc.v1.cri" : "cri";
}

// Only containerd 2 reads version 3, and it has CDI on by default. Either release reads the others.
void ApplyContainerd(Node cri, int main_version, RuntimeConfig& config) {
  // Under containerd 1, an import's section replaces all that came before.
  if (cri && main_version < 3) config.cdi.reset();
  if (const auto enabled = cri["enable_cdi"].value<bool>()) config.cdi = enabled;
  if (cri["cdi_spec_dirs"]) config.spec_dirs = Strings(cri["cdi_spec_dirs"]);
  const Node handlers = cri["containerd"];
  config.default_handler = handlers["default_runtime_name"].value_or(config.default_handler);
  Collect(handlers["runtimes"], "options.BinaryName", config.programs);
  Collect(handlers["runtimes"], "runtime_type", config.shims);
}

// kNotFound if there is no such file, or if it turns the Kubernetes interface off.
absl::StatusOr<RuntimeConfig> ReadContainerd(const HostRoot& root, const std::string& main_path) {
  ASSIGN_OR_RETURN(const toml::table main, ReadToml(root, main_path));
  for (const std::string& plugin : Strings(main["disabled_plugins"])) {
    if (plugin == CriPlugin(1) || plugin == CriPlugin(2)) return absl::NotFoundError("CRI is off");
  }
  const int version = main["version"].value_or(1);
  RuntimeConfig config = {.cdi_section = absl::StrCat("[plugins.\"", CriPlugin(version), "\"]")};
  if (version >= 3) config.cdi = true;

  std::set<std::string> seen = {main_path};
  for (std::deque<fs::path> pending = {main_path}; !pending.empty(); pending.pop_front()) {
    ASSIGN_OR_RETURN(const toml::table file, ReadToml(root, pending.front()));
    ApplyContainerd(file["plugins"][CriPlugin(file["version"].value_or(version))], version, config);
    for (const std::string& pattern : Strings(file["imports"])) {
      const fs::path absolute = (pending.front().parent_path() / pattern).lexically_normal();
      for (const std::string& path : Matching(root, absolute)) {
        if (seen.insert(path).second) pending.emplace_back(path);
      }
    }
  }
  return config;
}

absl::StatusOr<RuntimeConfig> ReadCrio(const HostRoot& root) {
  std::vector<std::string> paths = Matching(root, absl::StrCat(kCrioFile, ".d/*"));
  if (root.Exists(kCrioFile)) paths.insert(paths.begin(), kCrioFile);
  if (paths.empty()) return absl::NotFoundError("no file");
  RuntimeConfig config = {.cdi = true, .default_handler = "crun"};
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(const toml::table file, ReadToml(root, path));
    const Node runtime = file["crio"]["runtime"];
    if (runtime["cdi_spec_dirs"]) config.spec_dirs = Strings(runtime["cdi_spec_dirs"]);
    config.default_handler = runtime["default_runtime"].value_or(config.default_handler);
    Collect(runtime["runtimes"], "runtime_path", config.programs);
  }
  return config;
}

}  // namespace

std::map<std::string, absl::StatusOr<RuntimeConfig>> ReadRuntimeConfigs(const HostRoot& root) {
  std::map<std::string, absl::StatusOr<RuntimeConfig>> configs = {{kCrioFile, ReadCrio(root)}};
  for (const char* path : kContainerdFiles) configs.emplace(path, ReadContainerd(root, path));
  std::erase_if(configs, [](const auto& entry) { return absl::IsNotFound(entry.second.status()); });
  return configs;
}

}  // namespace accelslice
