// An input reads "PROFILE; NAME=CONTENT; NAME=CONTENT". It replaces the content of each sysfs file
// of that name on a simulated node with one card, which every backend then scans and plans for.

#include <filesystem>
#include <map>

#include "absl/strings/str_split.h"
#include "backends/backends.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/sim/hardware/profiles.h"
#include "tests/sim/hardware/simulator.h"
#include "tests/unit/file_tree.h"

namespace accelslice {
namespace {

class Node {
 public:
  explicit Node(const std::string& profile) {
    const std::vector<PciAddress> cards = sim::Create(profile, tree_.Path()).value();
    for (const PciAddress& card : std::span(cards).subspan(1)) {
      Require(sim::Inject(tree_.Path(), sim::Fault::kRemove, card).ok(), "a card can be removed");
    }
    for (const auto& entry : std::filesystem::recursive_directory_iterator(tree_.Path("/sys"))) {
      if (!entry.is_regular_file()) continue;
      const std::string path = entry.path().string().substr(tree_.Path().size());
      files_[entry.path().filename()][path] = root().Read(path).value();
    }
  }

  HostRoot root() const { return tree_.root(); }

  void Overwrite(const std::string& name, const std::string& content) {
    const auto named = files_.find(name);
    if (named == files_.end()) return;
    for (const auto& [path, original] : named->second) {
      overwritten_[path] = original;
      Write(path, content);
    }
  }

  void Restore() {
    for (const auto& [path, original] : std::exchange(overwritten_, {})) Write(path, original);
  }

 private:
  using Contents = std::map<std::string, std::string>;  // By path.

  void Write(const std::string& path, const std::string& content) const {
    Require(root().Write(path, content).ok(), "a file can be written");
  }

  const FileTree tree_;
  std::map<std::string, Contents> files_;  // By name.
  Contents overwritten_;
};

void CheckDevice(const Planner& planner, const Device& device) {
  Require(device.id.str().find_first_of(",:;/\n") == std::string::npos, "an id has no separator");
  Require(device.memory >= Mebibytes() && device.nominal_gib >= 0 && device.cores >= 0,
          "a size is not negative");
  Require(device.memory <= Mebibytes::FromGib(1 << 20), "a size is at most 1 PiB");
  Require(device.health.healthy() || !device.health.reason.empty(), "ill health has a reason");
  planner.WholeEdits(std::array{&device});
  planner.Shapes(device);
  if (!device.unsliceable.empty()) return;

  Require(device.nominal_gib > 0, "a sliceable device has memory");
  const std::array host = {DeviceUsage{&device}};
  const Capacity left = planner.Remaining(host[0], host);
  Require(left.memory_gib >= 0 && left.memory_gib <= device.nominal_gib,
          "no more is advertised than the device has");
  const absl::StatusOr<Slice> slice = planner.Plan({Mebibytes(1024)}, host[0], host);
  Require(!slice.ok() || slice->memory <= device.memory, "a slice fits in its device");
}

void Check(const std::string& text) {
  static const std::vector<Backend> backends = AllBackends();
  static std::map<std::string, Node> nodes;
  const std::vector<std::string> fields = absl::StrSplit(text, "; ");
  if (!sim::FindProfile(fields[0]).ok()) return;
  Node& node = nodes.try_emplace(fields[0], fields[0]).first->second;

  for (const std::string& field : std::span(fields).subspan(1)) {
    const std::pair<std::string, std::string> file = absl::StrSplit(field, absl::MaxSplits('=', 1));
    node.Overwrite(file.first, file.second);
  }
  for (const Backend& backend : backends) {
    const ScanResult scan = backend.make_driver(node.root(), {})->Scan().value_or(ScanResult());
    for (const Device& device : scan.devices) CheckDevice(*backend.planner, device);
  }
  node.Restore();
}

}  // namespace
}  // namespace accelslice

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  accelslice::Check(std::string(data, data + size));
  return 0;
}
