#include "backends/ascend/installation.h"

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "backends/ascend/names.h"

namespace accelslice::ascend {
namespace {

constexpr char kInstallInfo[] = "/etc/ascend_install.info";
constexpr char kDcmi[] = "/lib64/driver/libdcmi.so";

constexpr const char* kDriverEntries[] = {"/lib64", "/include", "/topo", "/version.info"};
constexpr const char* kOtherFiles[] = {"/usr/local/dcmi", "/usr/local/bin/npu-smi",
                                       "/var/queue_schedule", kInstallInfo,
                                       "/etc/hccl_rootinfo.json"};

// The usual one if the installer has left no usable record.
std::string RecordedDirectory(const HostRoot& root) {
  const std::string info =
      root.Read(root.Resolve(kInstallInfo).value_or(kInstallInfo)).value_or("");
  for (absl::string_view line : absl::StrSplit(info, '\n')) {
    line = absl::StripAsciiWhitespace(line);
    if (absl::ConsumePrefix(&line, "Driver_Install_Path_Param=") && absl::StartsWith(line, "/")) {
      return absl::StrCat(absl::StripSuffix(line, "/"), "/driver");
    }
  }
  return kUsualDirectory;
}

}  // namespace

Installation::Installation(HostRoot root, const std::string& library_path)
    : root_(std::move(root)), recorded_(RecordedDirectory(root_)), directory_(library_path) {
  if (!directory_.empty()) {
    libraries_ = {directory_ + kDcmi};
    return;
  }
  // The record can outlive an installation that was moved by hand.
  const bool moved = !root_.Resolve(recorded_).ok() && root_.Resolve(kUsualDirectory).ok();
  directory_ = moved ? kUsualDirectory : recorded_;
  libraries_ = {directory_ + kDcmi, "/usr/local/dcmi/libdcmi.so"};
}

std::vector<std::string> Installation::SearchPath() const {
  std::vector<std::string> directories = {directory_ + "/lib64"};
  for (const char* libraries : kLibraryDirectories) directories.push_back(directory_ + libraries);
  return directories;
}

std::vector<Mount> Installation::DriverFiles() const {
  std::vector<Mount> mounts;
  // Images look in the usual directory, and CANN in the one that the mounted record names.
  for (const std::string& inside : std::set<std::string>{kUsualDirectory, recorded_}) {
    for (const char* entry : kDriverEntries) {
      AddIfPresent(inside + entry, directory_ + entry, mounts);
    }
  }
  for (const char* path : kOtherFiles) AddIfPresent(path, path, mounts);
  return mounts;
}

std::vector<std::string> Installation::SharedNodes(Family family) const {
  const FamilyFacts& facts = FactsOf(family);
  std::vector<std::string> nodes = {"/dev/davinci_manager"};
  for (const char* node : facts.optional_nodes) {
    if (root_.Exists(node)) nodes.emplace_back(node);
  }
  for (const char* directory : facts.node_directories) {
    for (const std::string& name : NamesIn(directory)) {
      nodes.push_back(absl::StrCat(directory, "/", name));
    }
  }
  return nodes;
}

void Installation::AddIfPresent(const std::string& container_path, const std::string& host_path,
                                std::vector<Mount>& mounts) const {
  if (const absl::StatusOr<std::string> file = root_.Resolve(host_path); file.ok()) {
    mounts.push_back({container_path, *file});
  }
}

std::vector<std::string> Installation::NamesIn(const std::string& directory) const {
  const absl::StatusOr<std::string> resolved = root_.Resolve(directory);
  if (!resolved.ok()) return {};
  return root_.List(*resolved).value_or(std::vector<std::string>());
}

}  // namespace accelslice::ascend
