#include "daemon/cdi/spec_directory.h"

#include <array>

#include "absl/strings/match.h"
#include "daemon/base/atomic_file.h"
#include "daemon/ledger/container_access.h"
#include "daemon/ledger/state_format.h"
#include "hal/files.h"
#include "hal/status.h"
#include "nlohmann/json.hpp"

namespace accelslice {
namespace {

using nlohmann::json;

constexpr absl::string_view kPrefix = "accelslice-";
constexpr absl::string_view kSuffix = ".json";
constexpr const char* kStateAnnotation = "accelslice.io/state";
constexpr size_t kMaxBytes = size_t{4} << 20;
constexpr const char* kLimiterFiles = "/limiter";

bool NeedsLimiter(const Slice& slice) { return slice.memory_enforcement == Enforcement::kNone; }

// Adds `edits`, whose host paths lie under `root`, to `rendered`.
json Render(const ContainerEdits& edits, const HostRoot& root, json rendered = {}) {
  for (const auto& [name, value] : edits.env) rendered["env"].push_back(name + "=" + value);
  for (const DeviceNode& node : edits.nodes) {
    rendered["deviceNodes"].push_back({{"path", node.container_path},
                                       {"hostPath", root.Path(node.host_path)},
                                       {"permissions", "rw"}});
  }
  for (const Mount& mount : edits.mounts) {
    rendered["mounts"].push_back(
        {{"containerPath", mount.container_path},
         {"hostPath", root.Path(mount.host_path)},
         {"options", {mount.read_only ? "ro" : "rw", "nosuid", "nodev", "rbind", "rprivate"}}});
  }
  for (const Hook& hook : edits.hooks) {
    rendered["hooks"].push_back(
        {{"hookName", hook.stage}, {"path", root.Path(hook.host_path)}, {"args", hook.args}});
  }
  return rendered;
}

// A container has a name for each of its resources. The edits stand at the top of the spec, where
// they apply once; a device must have an edit of its own, so each repeats one variable.
json Spec(const ContainerRequest& container, const ContainerEdits& edits, const HostRoot& root) {
  json spec = {{"cdiVersion", "0.6.0"},
               {"kind", std::string(kCdiKind)},
               {"containerEdits", Render(edits, root)}};
  const json repeated = Render({.env = {{kDevicesVariable, edits.env.at(kDevicesVariable)}}}, root);
  for (const std::string& name : container.cdi_names) {
    spec["devices"].push_back({{"name", name}, {"containerEdits", repeated}});
  }
  return spec;
}

// Leaves a file alone if it is right, since a running container has it mounted.
absl::Status Provide(const std::string& path, const std::string& content) {
  if (ReadFile(path, kMaxBytes) == absl::StatusOr<std::string>(content)) return absl::OkStatus();
  RETURN_IF_ERROR(MakeDirectories(path.substr(0, path.rfind('/'))));
  return WriteAtomically(path, content, 0644, Durability::kUntilReboot);
}

// Discarded unless the file holds JSON.
json ReadSpec(const std::string& path) {
  return json::parse(ReadFile(path, kMaxBytes).value_or(""), nullptr, /*allow_exceptions=*/false);
}

absl::StatusOr<Records> CarriedRecords(const json& spec) {
  const json::json_pointer where = json::json_pointer("/annotations") / kStateAnnotation;
  if (!spec.contains(where) || !spec[where].is_string()) {
    return absl::DataLossError("it is unreadable, or carries no grant");
  }
  return DecodeState(spec[where]);
}

}  // namespace

SpecDirectory::SpecDirectory(std::string directory, std::string state_directory,
                             HostRoot runtime_root, limiter::Images limiter)
    : directory_(std::move(directory)),
      state_directory_(std::move(state_directory)),
      runtime_root_(std::move(runtime_root)),
      limiter_(limiter, state_directory_ + "/limiter") {}

absl::StatusOr<bool> SpecDirectory::Write(const Grant& grant, const ContainerRequest& container,
                                          const ContainerEdits& edits) {
  const std::string path = PathOf(container);
  json spec = Spec(container, edits, runtime_root_);
  ASSIGN_OR_RETURN(const ContainerEdits files, ProvideFiles(grant, container, edits));
  spec["containerEdits"] = Render(files, HostRoot("/"), spec["containerEdits"]);
  if (json present = ReadSpec(path); present.is_object()) {
    present.erase("annotations");
    if (present == spec) return false;
  }
  const std::string encoded = EncodeGrant(grant);
  spec["annotations"][kStateAnnotation] = EncodeState(std::array{absl::string_view(encoded)}, {});
  RETURN_IF_ERROR(MakeDirectories(directory_));
  RETURN_IF_ERROR(WriteAtomically(path, spec.dump(-1, ' ', false, json::error_handler_t::replace),
                                  0644, Durability::kUntilReboot));
  return true;
}

absl::Status SpecDirectory::Remove(const ContainerRequest& container) {
  RETURN_IF_ERROR(RemovePath(PathOf(container)));
  RETURN_IF_ERROR(RemovePath(FilesOf(container)));
  return limiter_.RemoveUnused();
}

absl::Status SpecDirectory::Recover(Records& records) const {
  const std::set<std::string> known = PathsOf(records);
  std::vector<std::string> read;
  absl::Status first_failure;
  for (const std::string& name : ListDirectory(directory_).value_or(std::vector<std::string>())) {
    const std::string path = absl::StrCat(directory_, "/", name);
    if (!absl::StartsWith(name, kPrefix) || known.contains(path)) continue;
    if (absl::EndsWith(name, ".tmp")) first_failure.Update(RemovePath(path));
    if (!absl::EndsWith(name, kSuffix)) continue;
    absl::StatusOr<Records> carried = CarriedRecords(ReadSpec(path));
    first_failure.Update(Annotate(carried.status(), path));
    if (!carried.ok()) continue;
    records.grants.merge(carried->grants);
    read.push_back(path);
  }
  // A pod's file under names that it no longer has would bring its grant back after its end.
  const std::set<std::string> named = PathsOf(records);
  for (const std::string& path : read) {
    if (!named.contains(path)) first_failure.Update(RemovePath(path));
  }
  return first_failure;
}

std::optional<LimiterUse> SpecDirectory::UseOf(const ContainerRequest& container,
                                               const Slice& slice) const {
  if (!NeedsLimiter(slice) || container.cdi_names.empty()) return std::nullopt;
  return ReadLimiterUse(FilesOf(container) + kLimiterFiles, slice.memory);
}

absl::StatusOr<ContainerEdits> SpecDirectory::ProvideFiles(const Grant& grant,
                                                           const ContainerRequest& container,
                                                           const ContainerEdits& edits) {
  ContainerEdits files;
  if (container.slice && NeedsLimiter(grant.slices[*container.slice])) {
    ASSIGN_OR_RETURN(files, limiter_.Provide(FilesOf(container) + kLimiterFiles,
                                             grant.slices[*container.slice].memory));
  }
  for (const auto& [container_path, content] : edits.files) {
    files.mounts.push_back({container_path, FilesOf(container) + container_path});
    RETURN_IF_ERROR(Provide(files.mounts.back().host_path, content));
  }
  return files;
}

std::string SpecDirectory::PathOf(const ContainerRequest& container) const {
  return absl::StrCat(directory_, "/", kPrefix, container.cdi_names.front(), kSuffix);
}

std::set<std::string> SpecDirectory::PathsOf(const Records& records) const {
  std::set<std::string> paths;
  for (const auto& [uid, grant] : records.grants) {
    for (const ContainerRequest& container : grant->request.containers) {
      if (!container.cdi_names.empty()) paths.insert(PathOf(container));
    }
  }
  return paths;
}

std::string SpecDirectory::FilesOf(const ContainerRequest& container) const {
  return absl::StrCat(state_directory_, "/containers/", container.cdi_names.front());
}

}  // namespace accelslice
