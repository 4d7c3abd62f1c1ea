#include "tests/sim/kubelet/runtime.h"

#include <algorithm>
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

using Json = nlohmann::json;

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
    view.mounts[mount.at("containerPath")] = mount.at("hostPath");
  }
}

// Applies those of `wanted` that `spec` defines, and adds them to `resolved`.
absl::Status ApplySpec(const Json& spec, const std::set<std::string>& wanted,
                       std::set<std::string>& resolved, ContainerView& view) {
  bool spec_applied = false;
  for (const Json& device : spec.at("devices")) {
    const std::string name =
        absl::StrCat(spec.at("kind").get<std::string>(), "=", device.at("name").get<std::string>());
    if (!wanted.contains(name)) continue;
    if (!resolved.insert(name).second) {
      return absl::FailedPreconditionError("another file also defines " + name);
    }
    if (std::ranges::all_of(device.value("containerEdits", Json::object()), &Json::empty)) {
      return absl::FailedPreconditionError(name + " has no edits");
    }
    if (!std::exchange(spec_applied, true)) ApplyEdits(spec, view);
    ApplyEdits(device, view);
  }
  return absl::OkStatus();
}

absl::Status ApplyCdiDevices(const std::set<std::string>& wanted, const std::string& cdi_dir,
                             ContainerView& view) {
  std::set<std::string> resolved;
  ASSIGN_OR_RETURN(const std::vector<std::string> files, ListDirectory(cdi_dir));
  for (const std::string& file : files) {
    if (!absl::EndsWith(file, ".json")) continue;
    const absl::StatusOr<std::string> text = GetFile(absl::StrCat(cdi_dir, "/", file));
    if (absl::IsNotFound(text.status())) continue;  // Its pod has just been released.
    RETURN_IF_ERROR(text.status());
    try {
      RETURN_IF_ERROR(Annotate(ApplySpec(Json::parse(*text), wanted, resolved, view), file));
    } catch (const Json::exception& error) {
      return absl::FailedPreconditionError(absl::StrCat(file, " is no CDI spec: ", error.what()));
    }
  }
  if (resolved == wanted) return absl::OkStatus();
  return absl::NotFoundError("unresolvable CDI devices among " + absl::StrJoin(wanted, ", "));
}

}  // namespace

absl::StatusOr<ContainerView> CreateContainer(
    const std::vector<v1beta1::ContainerAllocateResponse>& replies, const std::string& cdi_dir) {
  ContainerView view;
  std::set<std::string> cdi_names;
  for (const v1beta1::ContainerAllocateResponse& reply : replies) {
    view.env.insert(reply.envs().begin(), reply.envs().end());
    for (const auto& node : reply.devices()) view.nodes[node.container_path()] = node.host_path();
    for (const auto& mount : reply.mounts())
      view.mounts[mount.container_path()] = mount.host_path();
    for (const auto& device : reply.cdi_devices()) cdi_names.insert(device.name());
  }
  if (!cdi_names.empty()) RETURN_IF_ERROR(ApplyCdiDevices(cdi_names, cdi_dir, view));
  return view;
}

}  // namespace accelslice::sim
