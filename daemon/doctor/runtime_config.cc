#include "daemon/doctor/runtime_config.h"

#include <fnmatch.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <set>

#include "absl/strings/match.h"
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
// CRI-O writes it at each start, as a JSON string.
constexpr char kCrioVersionFile[] = "/run/crio/version";
constexpr char kOwnershipKey[] = "device_ownership_from_security_context";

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

std::string CdiSection(int version, const std::string& path) {
  return absl::StrCat("[plugins.\"", CriPlugin(version), "\"] in ", path);
}

void ApplyContainerd(Node cri, RuntimeConfig& config) {
  if (const auto enabled = cri["enable_cdi"].value<bool>()) config.cdi = enabled;
  if (cri["cdi_spec_dirs"]) config.spec_dirs = Strings(cri["cdi_spec_dirs"]);
  config.gives_nodes_to_user = cri[kOwnershipKey].value_or(config.gives_nodes_to_user);
  const Node handlers = cri["containerd"];
  config.default_handler = handlers["default_runtime_name"].value_or(config.default_handler);
  Collect(handlers["runtimes"], "options.BinaryName", config.programs);
  Collect(handlers["runtimes"], "runtime_type", config.shims);
}

bool DisablesCri(const toml::table& file) {
  return std::ranges::any_of(Strings(file["disabled_plugins"]), [](const std::string& plugin) {
    return plugin == CriPlugin(1) || plugin == CriPlugin(2) || plugin == CriPlugin(3);
  });
}

// A pattern may match nothing, but a plain name must exist.
absl::StatusOr<std::vector<std::string>> Imports(const HostRoot& root, const fs::path& path,
                                                 const toml::table& file) {
  std::vector<std::string> paths;
  for (const std::string& name : Strings(file["imports"])) {
    const fs::path pattern = (path.parent_path() / name).lexically_normal();
    const std::vector<std::string> matches = Matching(root, pattern);
    if (matches.empty() && !absl::StrContains(name, '*')) {
      return absl::FailedPreconditionError(absl::StrCat(
          path.native(), " imports ", root.Path(pattern.native()), ", which was not found"));
    }
    paths.insert(paths.end(), matches.begin(), matches.end());
  }
  return paths;
}

// kNotFound if there is no such file, or if it turns the Kubernetes interface off.
absl::StatusOr<RuntimeConfig> ReadContainerd(const HostRoot& root, const std::string& main_path) {
  ASSIGN_OR_RETURN(const toml::table main, ReadToml(root, main_path));
  const int main_version = main["version"].value_or(1);
  // Only containerd 2 reads version 3 and later. Either release reads the others.
  const bool release_2 = main_version >= 3;
  RuntimeConfig config = {.cdi_section = CdiSection(main_version, main_path)};
  if (release_2) config.cdi = true;

  std::set<std::string> seen = {main_path};
  for (std::deque<std::string> pending = {main_path}; !pending.empty(); pending.pop_front()) {
    const std::string& path = pending.front();
    ASSIGN_OR_RETURN(const toml::table file, ReadToml(root, path));
    if (DisablesCri(file)) return absl::NotFoundError("CRI is off");
    const int version = file["version"].value_or(main_version);
    if (const Node cri = file["plugins"][CriPlugin(version)]) {
      // Release 1 replaces the whole section, and so turns CDI off again. Release 2 merges it.
      if (!release_2 && config.cdi == true) config.cdi.reset();
      config.cdi_section = CdiSection(version, path);
      ApplyContainerd(cri, config);
    }
    ASSIGN_OR_RETURN(const std::vector<std::string> imports, Imports(root, path, file));
    for (const std::string& name : imports) {
      if (seen.insert(name).second) pending.push_back(name);
    }
  }
  return config;
}

// Adds every file under `directory`, however deep, in the order that CRI-O reads them.
void AddDropIns(const HostRoot& root, const fs::path& directory, std::vector<std::string>& paths) {
  for (const std::string& path : Matching(root, directory / "*")) {
    std::error_code missing;
    if (fs::is_directory(fs::symlink_status(root.Path(path), missing))) {
      AddDropIns(root, path, paths);
    } else {
      paths.push_back(path);
    }
  }
}

absl::StatusOr<RuntimeConfig> ReadCrio(const HostRoot& root) {
  std::vector<std::string> paths;
  if (root.Exists(kCrioFile)) paths.emplace_back(kCrioFile);
  AddDropIns(root, absl::StrCat(kCrioFile, ".d"), paths);
  if (paths.empty()) return absl::NotFoundError("no file");
  RuntimeConfig config = {.cdi = true, .default_handler = "crun"};
  config.crio_version = root.Read(kCrioVersionFile).value_or("");
  std::erase(config.crio_version, '"');
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(const toml::table file, ReadToml(root, path));
    const Node runtime = file["crio"]["runtime"];
    if (runtime["cdi_spec_dirs"]) config.spec_dirs = Strings(runtime["cdi_spec_dirs"]);
    config.gives_nodes_to_user = runtime[kOwnershipKey].value_or(config.gives_nodes_to_user);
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
