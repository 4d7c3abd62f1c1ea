#include "daemon/cdi/spec_directory.h"

#include "absl/strings/strip.h"
#include "daemon/base/atomic_file.h"
#include "daemon/cdi/link_directory.h"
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

// Adds `edits`, whose host paths lie under `root`, to `rendered`.
json Render(const ContainerEdits& edits, const HostRoot& root, json rendered = {}) {
  for (const auto& [name, value] : edits.env) rendered["env"].push_back(name + "=" + value);
  for (const DeviceNode& node : edits.nodes) {
    json entry = {{"path", node.container_path}, {"permissions", "rw"}};
    if (node.number) {
      entry.update({{"type", "c"},
                    {"major", node.number->major},
                    {"minor", node.number->minor},
                    {"fileMode", 0666}});
    } else {
      entry["hostPath"] = root.Path(node.host_path);
    }
    rendered["deviceNodes"].push_back(std::move(entry));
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
json Render(const Spec& spec, const HostRoot& root) {
  json rendered = {{"cdiVersion", "0.6.0"},
                   {"kind", std::string(kCdiKind)},
                   {"containerEdits", Render(spec.edits, root)}};
  const json repeated = Render(
      ContainerEdits{.env = {{kDevicesVariable, spec.edits.env.at(kDevicesVariable)}}}, root);
  for (const std::string& name : spec.names) {
    rendered["devices"].push_back({{"name", name}, {"containerEdits", repeated}});
  }
  return rendered;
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

}  // namespace

SpecDirectory::SpecDirectory(std::string directory, std::string state_directory,
                             HostRoot runtime_root, limiter::Images limiter, UnreadSpecs& unread)
    : directory_(std::move(directory)),
      state_directory_(std::move(state_directory)),
      runtime_root_(std::move(runtime_root)),
      limiter_(limiter, state_directory_ + "/limiter"),
      unread_(unread) {}

absl::Status SpecDirectory::Write(const Spec& spec, absl::FunctionRef<std::string()> state) {
  const std::string& name = spec.names.front();
  json rendered = Render(spec, runtime_root_);
  ASSIGN_OR_RETURN(const ContainerEdits files, ProvideFiles(spec));
  rendered["containerEdits"] = Render(files, HostRoot("/"), rendered["containerEdits"]);
  // An unread file is written again, since our own reading would be taken for the runtime's.
  if (json present = unread_.Contains(name) ? json() : ReadSpec(PathOf(name));
      present.is_object()) {
    present.erase("annotations");
    if (present == rendered) return absl::OkStatus();
  }
  rendered["annotations"][kStateAnnotation] = state();
  RETURN_IF_ERROR(MakeDirectories(directory_));
  return WriteAtomically(
      PathOf(name), rendered.dump(-1, ' ', false, json::error_handler_t::replace), 0644,
      Durability::kUntilReboot, [&](const std::string& draft) { unread_.Add(name, draft); });
}

absl::Status SpecDirectory::Remove(const std::string& name) {
  RETURN_IF_ERROR(RemovePath(PathOf(name)));
  RETURN_IF_ERROR(RemovePath(FilesOf(name)));
  return limiter_.RemoveUnused();
}

absl::Status SpecDirectory::RemoveDrafts() const {
  absl::Status first_failure;
  for (const std::string& stem : ListFiles(".tmp")) {
    first_failure.Update(RemovePath(absl::StrCat(directory_, "/", kPrefix, stem, ".tmp")));
  }
  return first_failure;
}

std::set<std::string> SpecDirectory::List() const {
  std::set<std::string> names;
  for (const std::string& name : ListFiles(kSuffix)) {
    if (!name.empty() && name.find('.') == std::string::npos) names.insert(name);
  }
  return names;
}

absl::StatusOr<std::string> SpecDirectory::ReadState(const std::string& name) const {
  const json spec = ReadSpec(PathOf(name));
  const json::json_pointer where = json::json_pointer("/annotations") / kStateAnnotation;
  if (spec.contains(where) && spec[where].is_string()) return spec[where].get<std::string>();
  return absl::DataLossError("it is unreadable, or carries no grant");
}

std::string SpecDirectory::PathOf(const std::string& name) const {
  return absl::StrCat(directory_, "/", kPrefix, name, kSuffix);
}

std::optional<LimiterUse> SpecDirectory::ReadUse(const std::string& name, Mebibytes cap) const {
  return ReadLimiterUse(FilesOf(name) + kLimiterFiles, cap);
}

std::vector<std::string> SpecDirectory::ListFiles(absl::string_view suffix) const {
  std::vector<std::string> stems;
  for (absl::string_view file : ListDirectory(directory_).value_or(std::vector<std::string>())) {
    if (absl::ConsumePrefix(&file, kPrefix) && absl::ConsumeSuffix(&file, suffix)) {
      stems.emplace_back(file);
    }
  }
  return stems;
}

std::string SpecDirectory::FilesOf(const std::string& name) const {
  return absl::StrCat(state_directory_, "/containers/", name);
}

absl::StatusOr<ContainerEdits> SpecDirectory::ProvideFiles(const Spec& spec) {
  const std::string directory = FilesOf(spec.names.front());
  ContainerEdits files;
  if (spec.limiter_cap) {
    ASSIGN_OR_RETURN(files, limiter_.Provide(directory + kLimiterFiles, *spec.limiter_cap));
  }
  if (!spec.edits.library_directories.empty()) {
    ASSIGN_OR_RETURN(const std::vector<Hook> hooks,
                     limiter_.ProvideLibraryHook(directory, spec.edits.library_directories));
    files.hooks.insert(files.hooks.end(), hooks.begin(), hooks.end());
  }
  for (const auto& [container_path, content] : spec.edits.files) {
    files.mounts.push_back({container_path, directory + container_path});
    RETURN_IF_ERROR(Provide(files.mounts.back().host_path, content));
  }
  std::map<std::string, std::map<std::string, std::string>> links_by_directory;
  for (const auto& [path, target] : spec.edits.links) {
    const size_t slash = path.rfind('/');
    links_by_directory[path.substr(0, slash)][path.substr(slash + 1)] = target;
  }
  for (const auto& [container_path, links] : links_by_directory) {
    files.mounts.push_back({container_path, directory + container_path});
    RETURN_IF_ERROR(ProvideLinks(files.mounts.back().host_path, links));
  }
  return files;
}

}  // namespace accelslice
