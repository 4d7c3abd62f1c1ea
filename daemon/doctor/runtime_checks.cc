#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "daemon/doctor/checks.h"
#include "daemon/doctor/runtime_config.h"

namespace accelslice {
namespace {

using absl::StrCat;
using enum Verdict;
namespace fs = std::filesystem;

constexpr absl::string_view kPlainRuntimes[] = {"runc", "crun", "youki", "io.containerd.runc.v1",
                                                "io.containerd.runc.v2",
                                                // As some of CRI-O's packages name them.
                                                "crio-runc", "crio-crun"};

// The first release of each CRI-O series that applies CDI after the container's other variables.
using Version = std::array<int, 3>;
constexpr Version kMendedCrio[] = {{1, 31, 11}, {1, 32, 7}, {1, 33, 3}};

// The release to upgrade to, if `crio_version` is known and too old.
std::optional<Version> CrioUpgrade(const std::string& crio_version) {
  Version found;
  if (sscanf(crio_version.c_str(), "%4d.%4d.%4d", &found[0], &found[1], &found[2]) != 3) return {};
  for (const Version& mended : kMendedCrio) {
    if (found < mended) return mended;
    if (found[1] == mended[1]) break;
  }
  return {};
}

// /var/run is a link to /run on the host, which cannot be followed from a container.
fs::path Normal(const std::string& directory) {
  const std::string path = (fs::path(directory) / "").lexically_normal();
  return absl::StartsWith(path, "/var/run/") ? path.substr(4) : path;
}

bool ReadsSpecsIn(const RuntimeConfig& config, const HostRoot& root, const std::string& cdi_dir) {
  return std::ranges::any_of(config.spec_dirs, [&](const std::string& directory) {
    const std::string path = Normal(directory);
    std::error_code missing;
    // The chart's pod has no mount of /etc and /var.
    return path == Normal(cdi_dir) || fs::equivalent(root.Path(path), cdi_dir, missing) ||
           fs::equivalent(root.Path("/proc/1/root" + path), cdi_dir, missing);
  });
}

Finding CheckCdi(const RuntimeConfig& config, const HostRoot& root, const std::string& cdi_dir) {
  const std::string turn_on =
      StrCat("set enable_cdi = true under ", config.cdi_section,
             " (for k3s, RKE2 and MicroK8s, in the file's template) and restart containerd.");
  if (config.cdi == false) {
    return {"cdi", kFailure, "CDI is off, so no slice can start", "To turn it on, " + turn_on};
  }
  if (!ReadsSpecsIn(config, root, cdi_dir)) {
    return {"cdi", kFailure,
            StrCat("CDI files are read from [", absl::StrJoin(config.spec_dirs, ", "),
                   "], not from ", cdi_dir),
            "Set --cdi-dir to one of those, or add it to cdi_spec_dirs."};
  }
  if (!config.cdi.has_value()) {
    return {"cdi", kUnknown,
            "cannot tell: by default CDI is on in containerd 2, off in 1.7 and absent from 1.6",
            "Run `containerd --version`. Upgrade one before 1.7.12; for a later 1.7, " + turn_on};
  }
  if (const std::optional<Version> upgrade = CrioUpgrade(config.crio_version)) {
    return {"cdi", kWarning,
            StrCat("CRI-O ", config.crio_version,
                   " lets an image's or a pod's variables replace a slice's, and leaves "
                   "ACCELSLICE_DEVICES as \"unbound\""),
            StrCat("Upgrade to CRI-O ", absl::StrJoin(*upgrade, "."), ".")};
  }
  return {"cdi", kOk, "CDI is set to be on, and to read " + cdi_dir};
}

Finding CheckDefaultRuntime(const RuntimeConfig& config) {
  std::string program = config.default_handler;
  for (const auto* names : {&config.shims, &config.programs}) {
    if (names->contains(config.default_handler)) program = names->at(config.default_handler);
  }
  const std::string detail = "the default runtime is " + program;
  if (std::ranges::count(kPlainRuntimes, fs::path(program).filename().native()) > 0) {
    return {"default-runtime", kOk, detail};
  }
  return {"default-runtime", kWarning,
          detail + ", which may give devices to a pod that asked for none",
          "Make runc or crun the default: a vendor's runtime obeys variables in a pod's image."};
}

}  // namespace

Findings CheckRuntimes(const HostRoot& root, const std::string& cdi_dir) {
  const auto configs = ReadRuntimeConfigs(root);
  if (configs.empty()) {
    return {{"cdi", kUnknown,
             "cannot tell: found no configuration of containerd or CRI-O under " + root.Path("/"),
             "Run this on the host. With no configuration, containerd 2 and CRI-O have CDI on."}};
  }
  Findings findings;
  for (const auto& [path, config] : configs) {
    if (!config.ok()) {
      findings.push_back({"cdi", kUnknown, StrCat("cannot tell: ", config.status().message()),
                          "Run as root on the host, or repair the file."});
      continue;
    }
    for (Finding finding : {CheckCdi(*config, root, cdi_dir), CheckDefaultRuntime(*config)}) {
      finding.detail = StrCat(path, ": ", finding.detail);
      if (configs.size() > 1 && finding.verdict == kFailure) {
        finding.verdict = kWarning;
        finding.detail += "; cannot tell whether the kubelet uses this runtime";
      }
      findings.push_back(std::move(finding));
    }
  }
  return findings;
}

}  // namespace accelslice
