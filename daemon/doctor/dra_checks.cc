#include "daemon/doctor/dra_checks.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "daemon/status/wording.h"
#include "hal/files.h"

namespace accelslice {
namespace {

using absl::StrCat;
using enum Verdict;

constexpr char kCheck[] = "dra";

Finding ExplainFailure(absl::string_view right, const absl::Status& status) {
  Finding finding = {kCheck, kFailure, StrCat("cannot ", right, ": ", status.message())};
  if (absl::IsPermissionDenied(status)) {
    finding.advice = "Grant the daemon that right. The chart does so with dra.enabled=true.";
  } else if (absl::IsUnimplemented(status)) {
    finding.advice = "Until then, the devices that are given to DRA are not offered.";
  } else {
    finding.advice = "Check the API server, --node-name and the credentials.";
  }
  return finding;
}

}  // namespace

Findings CheckPluginRegistry(const std::string& directory) {
  if (access((directory + "/.").c_str(), W_OK) == 0)
    return {{kCheck, kOk, directory + " can be written"}};
  return {{kCheck, kFailure, std::string(ErrnoError("write in", directory).message()),
           "Run as root, and point --plugin-registry-dir at the kubelet's plugins_registry. The "
           "chart mounts it with dra.enabled=true."}};
}

Findings CheckDraAccess(Api& api, ResourceApi& resources) {
  // Only a caller who may read claims is told that there is none.
  const absl::Status claim = resources.GetClaim("default", "accelslice-doctor").status();
  const absl::StatusOr<DraFeatures> features = resources.FindFeatures();
  const std::pair<const char*, absl::Status> calls[] = {
      {"get the node", api.GetNode().status()},
      {"list pods", api.pods().List().status()},
      {"get resourceclaims", absl::IsNotFound(claim) ? absl::OkStatus() : claim},
      {"list resourceslices", resources.slices().List().status()},
      {"create resourceslices", features.status()}};
  Findings findings;
  for (const auto& [right, status] : calls) {
    if (status.ok()) continue;
    findings.push_back(ExplainFailure(right, status));
    // The later calls would only repeat these.
    if (absl::IsUnavailable(status) || absl::IsUnimplemented(status)) break;
  }
  if (findings.empty())
    findings.push_back({kCheck, kOk, "pods and claims can be read, and ResourceSlices created"});
  if (!features.ok()) return findings;
  const std::string gates = MissingGates(*features);
  findings.push_back(
      gates.empty()
          ? Finding{kCheck, kOk, "the cluster has the feature gates that slices need"}
          : Finding{kCheck, kWarning, "only whole devices are published, for lack of " + gates,
                    "For slices, upgrade to Kubernetes 1.36 or set api: device-plugin."});
  return findings;
}

Findings ExplainNoAccess(const absl::Status& cause) {
  return {{kCheck, kFailure, StrCat("DRA needs API access: ", cause.message()),
           "Give the daemon and the doctor --node-name, and outside a pod also --kubeconfig."}};
}

Findings CheckCdiForDra(const Findings& runtimes) {
  Verdict worst = kOk;
  for (const Finding& finding : runtimes) {
    if (finding.check == "cdi") worst = std::max(worst, finding.verdict);
  }
  if (worst == kOk) return {};
  return {{kCheck, worst, "every claim needs CDI, even one for a whole device",
           "Follow the advice of the check cdi."}};
}

Findings CheckWaiting(const api::Status& status) {
  Findings findings;
  for (const bool stuck : {true, false}) {
    for (const Trouble& wait : Waits(status, stuck)) {
      findings.push_back({"waiting", stuck ? kWarning : kOk, StrCat(wait.what, ": ", wait.why),
                          stuck ? "More room would not start it. Remove that cause." : ""});
    }
  }
  return findings;
}

}  // namespace accelslice
