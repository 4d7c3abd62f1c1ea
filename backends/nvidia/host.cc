#include "backends/nvidia/host.h"

#include <map>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "backends/nvidia/names.h"

namespace accelslice::nvidia {
namespace {

using absl::StrCat;

constexpr char kNvml[] = "libnvidia-ml.so.1";
constexpr const char* kPrefixes[] = {"", "/run/nvidia/driver", "/home/kubernetes/bin/nvidia",
                                     "/usr/local/nvidia"};
#ifdef __aarch64__
constexpr char kMultiarch[] = "/usr/lib/aarch64-linux-gnu";
constexpr char kDebianDriver[] = "/usr/lib/aarch64-linux-gnu/nvidia/current";
#else
constexpr char kMultiarch[] = "/usr/lib/x86_64-linux-gnu";
constexpr char kDebianDriver[] = "/usr/lib/x86_64-linux-gnu/nvidia/current";
#endif
// The last is for a configured directory that holds the libraries.
constexpr const char* kLibraryDirectories[] = {kDebianDriver, kMultiarch, "/usr/lib64", "/lib64",
                                               ""};
constexpr const char* kProgramDirectories[] = {"/usr/lib/nvidia/current", "/usr/bin", "/bin"};
constexpr const char* kFirmwareDirectories[] = {"/lib/firmware", "/firmware"};
// The one library of the compiler whose name lacks the driver's version.
constexpr char kOldCompiler[] = "libnvidia-nvvm70.so.4";

std::vector<std::string> List(const HostRoot& root, const std::string& directory,
                              absl::string_view prefix) {
  const absl::StatusOr<std::string> resolved = root.Resolve(directory);
  if (!resolved.ok()) return {};
  return root.List(*resolved, prefix).value_or(std::vector<std::string>());
}

// A library is a file that ends in the driver's version. Its soname is the link to it, if it has
// one.
void FindLibraries(const HostRoot& root, const std::string& directory, const std::string& version,
                   std::map<std::string, std::string>& paths) {
  std::map<std::string, std::string> files;
  std::set<std::string> linked;
  const std::string resolved = root.Resolve(directory).value_or(directory);
  for (const std::string& name : List(root, directory, "lib")) {
    const std::string path = StrCat(directory, "/", name);
    const std::string file = root.LinkName(StrCat(resolved, "/", name)).value_or(name);
    if (!file.ends_with(".so." + version) && name != kOldCompiler) continue;
    if (!root.Resolve(path).ok()) continue;
    files[name] = path;
    if (file != name && !name.ends_with(".so")) linked.insert(file);
  }
  for (const std::string& file : linked) files.erase(file);
  paths.merge(files);
}

// A pod's own /proc says the same of devices as the host's, which is therefore not mounted.
std::string ReadProc(const HostRoot& root, const char* path) {
  return (root.Exists("/proc/devices") ? root : HostRoot("/")).Read(path).value_or("");
}

std::optional<int> ParseNumber(absl::string_view text) {
  int number = 0;
  return absl::SimpleAtoi(text, &number) ? std::optional(number) : std::nullopt;
}

}  // namespace

std::vector<PciAddress> GpusOn(PciBus& bus) {
  constexpr int kVendorId = 0x10de;
  constexpr int kDisplayClass = 0x03;
  std::vector<PciAddress> gpus;
  for (const PciFunction& function : bus.Functions(kVendorId)) {
    if (function.class_code >> 16 == kDisplayClass) gpus.push_back(function.address);
  }
  return gpus;
}

absl::StatusOr<Installation> Installation::Find(const HostRoot& root, const Settings& settings) {
  const auto chosen = settings.find(kLibraryPathSetting);
  std::vector<std::string> prefixes(std::begin(kPrefixes), std::end(kPrefixes));
  if (chosen != settings.end()) prefixes = {chosen->second};
  absl::Status unloadable;
  for (const std::string& prefix : prefixes) {
    for (const char* directory : kLibraryDirectories) {
      const std::string nvml = StrCat(prefix, directory, "/", kNvml);
      absl::StatusOr<SharedLibrary> library = SharedLibrary::Open(root, {&nvml, 1});
      if (library.ok()) return Installation{prefix, nvml, *std::move(library)};
      if (!absl::IsNotFound(library.status())) unloadable.Update(library.status());
    }
  }
  if (!unloadable.ok()) return unloadable;
  if (chosen != settings.end()) {
    return absl::NotFoundError(StrCat(kNvml, " is missing from ", chosen->second,
                                      " and its library directories; check ", kLibraryPathSetting));
  }
  return absl::NotFoundError(StrCat(
      kNvml, " is missing from the host's library directories, and from those under ",
      absl::StrJoin(std::begin(kPrefixes) + 1, std::end(kPrefixes), ", "), "; install the driver"));
}

std::vector<Mount> Installation::Files(const HostRoot& root, const std::string& version) const {
  std::map<std::string, std::string> libraries;
  for (const char* directory : kLibraryDirectories) {
    FindLibraries(root, prefix + directory, version, libraries);
  }
  // Some programs load these by their bare names, or link with them at run time.
  for (const std::string name : {"libcuda.so", "libnvidia-ml.so"}) {
    if (libraries.contains(name + ".1")) libraries[name] = libraries[name + ".1"];
  }

  std::vector<Mount> files;
  files.reserve(libraries.size());
  for (const auto& [name, path] : libraries) {
    files.push_back({StrCat(kLibraryDirectory, "/", name), path});
  }
  for (const char* directory : kProgramDirectories) {
    const std::string path = StrCat(prefix, directory, "/nvidia-smi");
    if (!root.Resolve(path).ok()) continue;
    files.push_back({"/usr/bin/nvidia-smi", path});
    break;
  }
  // The kernel loads it from the root of the process that wakes an idle card.
  for (const char* firmware : kFirmwareDirectories) {
    const std::string directory = StrCat(prefix, firmware, "/nvidia/", version);
    for (const std::string& name : List(root, directory, "gsp")) {
      files.push_back(
          {StrCat("/lib/firmware/nvidia/", version, "/", name), StrCat(directory, "/", name)});
    }
  }
  return files;
}

std::optional<int> DeviceNumbers::Major(const std::string& driver) const {
  const std::string devices = ReadProc(root_, "/proc/devices");
  for (absl::string_view line : absl::StrSplit(devices, '\n')) {
    if (absl::ConsumeSuffix(&line, " " + driver)) return ParseNumber(line);
  }
  return std::nullopt;
}

std::optional<int> DeviceNumbers::CapabilityMinor(const std::string& capability) {
  if (capabilities_.empty()) {
    capabilities_ = ReadProc(root_, "/proc/driver/nvidia-caps/mig-minors");
  }
  const size_t line = capabilities_.find(capability + " ");
  if (line == std::string::npos) return std::nullopt;
  const size_t number = line + capability.size();
  return ParseNumber(capabilities_.substr(number, capabilities_.find('\n', number) - number));
}

}  // namespace accelslice::nvidia
