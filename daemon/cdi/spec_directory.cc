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

constexpr absl::string_view kSuffix = ".json";
constexpr const char* kStateAnnotation = "accelslice.io/state";
constexpr size_t kMaxBytes = size_t{4} << 20;
constexpr const char* kLimiterFiles = "/limiter";

constexpr FrontEnd kFrontEnds[] = {FrontEnd::kDevicePlugin, FrontEnd::kDra};

// Release 0.1.0 takes every file of the first kind for a pod's, and would release a claim's.
absl::string_view Prefix(FrontEnd front_end) {
  return front_end == FrontEnd::kDevicePlugin ? "accelslice-" : "accelslice_claim-";
}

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
  if (!spec.refusal.empty()) {
    // Nothing lies below /dev/null, and the runtime's error quotes the path that it looked for.
    rendered["containerEdits"]["deviceNodes"].push_back(
        {{"path", "/dev/accelslice"}, {"hostPath", "/dev/null/accelslice: " + spec.refusal}});
  }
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
  const std::string path = PathOf(name, spec.front_end());
  json rendered = Render(spec, runtime_root_);
  ASSIGN_OR_RETURN(const ContainerEdits files, ProvideFiles(spec));
  rendered["containerEdits"] = Render(files, HostRoot("/"), rendered["containerEdits"]);
  // An unread file is written again, since our own reading would be taken for the runtime's.
  if (json present = unread_.Contains(name) ? json() : ReadSpec(path); present.is_object()) {
    present.erase("annotations");
    if (present == rendered) return absl::OkStatus();
  }
  rendered["annotations"][kStateAnnotation] = state();
  RETURN_IF_ERROR(MakeDirectories(directory_));
  return WriteAtomically(path, rendered.dump(-1, ' ', false, json::error_handler_t::replace), 0644,
                         Durability::kUntilReboot,
                         [&](const std::string& draft) { unread_.Add(name, draft); });
}

absl::Status SpecDirectory::Remove(const std::string& name) {
  for (const FrontEnd front_end : kFrontEnds) RETURN_IF_ERROR(RemovePath(PathOf(name, front_end)));
  RETURN_IF_ERROR(RemovePath(FilesOf(name)));
  return limiter_.RemoveUnused();
}

absl::Status SpecDirectory::RemoveDrafts() const {
  absl::Status first_failure;
  for (const FrontEnd front_end : kFrontEnds) {
    for (const std::string& stem : ListFiles(front_end, ".tmp")) {
      first_failure.Update(
          RemovePath(absl::StrCat(directory_, "/", Prefix(front_end), stem, ".tmp")));
    }
  }
  return first_failure;
}

std::set<std::string> SpecDirectory::List(FrontEnd front_end) const {
  std::set<std::string> names;
  for (const std::string& name : ListFiles(front_end, kSuffix)) {
    if (!name.empty() && name.find('.') == std::string::npos) names.insert(name);
  }
  return names;
}

absl::StatusOr<std::string> SpecDirectory::ReadState(const std::string& name,
                                                     FrontEnd front_end) const {
  const json spec = ReadSpec(PathOf(name, front_end));
  const json::json_pointer where = json::json_pointer("/annotations") / kStateAnnotation;
  if (spec.contains(where) && spec[where].is_string()) return spec[where].get<std::string>();
  return absl::DataLossError("it is unreadable, or carries no grant");
}

std::string SpecDirectory::PathOf(const std::string& name, FrontEnd front_end) const {
  return absl::StrCat(directory_, "/", Prefix(front_end), name, kSuffix);
}

std::optional<LimiterUse> SpecDirectory::ReadUse(const CountersId& counters, Mebibytes cap) const {
  return ReadLimiterUse(FilesOf(counters.spec) + kLimiterFiles, cap, counters.index);
}

std::vector<std::string> SpecDirectory::ListFiles(FrontEnd front_end,
                                                  absl::string_view suffix) const {
  std::vector<std::string> stems;
  for (absl::string_view file : ListDirectory(directory_).value_or(std::vector<std::string>())) {
    if (absl::ConsumePrefix(&file, Prefix(front_end)) && absl::ConsumeSuffix(&file, suffix)) {
      stems.emplace_back(file);
    }
  }
  return stems;
}

std::string SpecDirectory::FilesOf(const std::string& name) const {
  return absl::StrCat(state_directory_, "/containers/", name);
}

absl::StatusOr<ContainerEdits> SpecDirectory::ProvideLimiter(const Spec& spec) {
  if (spec.limiter.empty()) return ContainerEdits();
  const std::string directory = FilesOf(spec.names.front()) + kLimiterFiles;
  ASSIGN_OR_RETURN(ContainerEdits edits,
                   limiter_.Provide(directory, spec.limiter, spec.front_end()));
  if (edits.mounts.empty()) return edits;
  // A combined spec's own counters are only mount points for those of its requests.
  auto mount = edits.mounts.begin();
  for (const LimiterShare& share : spec.limiter) {
    if (!share.cap) continue;
    (++mount)->host_path =
        CountersPath(FilesOf(share.counters.spec) + kLimiterFiles, share.counters.index);
  }
  return edits;
}

absl::StatusOr<ContainerEdits> SpecDirectory::ProvideFiles(const Spec& spec) {
  const std::string directory = FilesOf(spec.names.front());
  ASSIGN_OR_RETURN(ContainerEdits files, ProvideLimiter(spec));
  if (spec.part && spec.refusal.empty()) {
    ASSIGN_OR_RETURN(const std::vector<Hook> hooks,
                     limiter_.ProvideClaimHook(directory, *spec.part));
    files.hooks.insert(files.hooks.begin(), hooks.begin(), hooks.end());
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
