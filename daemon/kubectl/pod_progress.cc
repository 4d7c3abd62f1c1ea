#include "daemon/kubectl/pod_progress.h"

#include "absl/strings/str_cat.h"
#include "daemon/kube/object_json.h"
#include "nlohmann/json.hpp"

namespace accelslice {
namespace {

using nlohmann::json;

std::string CauseIn(const json& object) {
  const std::string reason = object.value("reason", "");
  const std::string message = object.value("message", "");
  return absl::StrCat(reason, reason.empty() || message.empty() ? "" : ": ", message);
}

}  // namespace

PodProgress ReadPodProgress(json& pod) {
  PodProgress progress = {.object = ReadPod(pod)};
  json& status = pod["status"];
  progress.phase = status["phase"].is_null() ? "" : status["phase"].get<std::string>();
  progress.cause = CauseIn(status);
  progress.refused =
      progress.cause.starts_with("UnexpectedAdmissionError") || progress.cause.starts_with("OutOf");
  progress.scheduler = pod["spec"].value("schedulerName", "");
  progress.nominated_node = status.value("nominatedNodeName", "");
  progress.has_claims = !pod["spec"]["resourceClaims"].empty();
  for (json& condition : status["conditions"]) {
    if (condition["type"] == "PodScheduled") progress.scheduler_message = CauseIn(condition);
  }
  for (const char* list : {"initContainerStatuses", "containerStatuses"}) {
    for (json& container : status[list]) {
      const json& waiting = container["state"]["waiting"];
      if (waiting.is_null()) continue;
      progress.waiting_containers.push_back(
          absl::StrCat("container ", container.value("name", ""), " waits: ", CauseIn(waiting)));
    }
  }
  return progress;
}

}  // namespace accelslice
