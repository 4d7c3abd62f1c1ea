#include "daemon/kubectl/fleet.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <set>
#include <thread>

#include "absl/strings/ascii.h"
#include "daemon/kube/collection.h"
#include "daemon/status/announcer.h"
#include "daemon/status/client.h"
#include "hal/status.h"
#include "nlohmann/json.hpp"

namespace accelslice {
namespace {

using absl::StrCat;
using nlohmann::json;

// A node that hangs keeps one of them for the whole timeout.
constexpr size_t kThreads = 64;
// The first call may wait for the user to log in.
constexpr auto kApiTimeout = std::chrono::minutes(2);
constexpr char kDaemonLabel[] = "app.kubernetes.io/name=accelslice";

// Any tenant can copy the daemon's label, name and owner. But whoever may run a privileged
// container with the host's files has the node already, and gains nothing by lying about it.
std::optional<int> DaemonPort(json& pod) {
  const auto is_host_path = [](const json& volume) { return volume.contains("hostPath"); };
  if (std::ranges::none_of(pod["spec"]["volumes"], is_host_path)) return std::nullopt;
  for (json& container : pod["spec"]["containers"]) {
    if (container["securityContext"]["privileged"] != true) continue;
    for (json& port : container["ports"]) {
      if (port["name"] == "http") return port.at("containerPort").get<int>();
    }
  }
  return std::nullopt;
}

bool HasDaemonsCondition(json& node) {
  for (json& condition : node["status"]["conditions"]) {
    if (condition["type"] == kHealthCondition) return true;
  }
  return false;
}

// The API server fails with a Status object, and kubectl with plain text.
absl::Status FailureOf(const HttpResponse& reply) {
  json body = json::parse(reply.body, nullptr, /*allow_exceptions=*/false);
  if (body.is_object() && body["message"].is_string()) return ApiError(reply.code, body["message"]);
  return absl::UnavailableError(
      StrCat("HTTP ", reply.code, ": ", absl::StripAsciiWhitespace(reply.body).substr(0, 500)));
}

}  // namespace

absl::StatusOr<NodeReports> Fleet::Read(const std::vector<std::string>& names,
                                        const std::string& selector) {
  for (const std::string& name : names) RETURN_IF_ERROR(CheckName(name));
  ASSIGN_OR_RETURN(Addresses addresses, FindDaemonPods(names.size() == 1 ? names[0] : ""));
  std::set<std::string> nodes;
  const auto add = [&](json& node) {
    const std::string name = node.at("metadata").at("name");
    if (!addresses.contains(name) && HasDaemonsCondition(node)) {
      const int port = options_.host_service_port;
      addresses.emplace(name,
                        Address{StrCat("it has no daemon's pod, so port ", port, " was tried"),
                                StrCat("/api/v1/nodes/", name, ":", port), /*is_guess=*/true});
    }
    if (addresses.contains(name) || !names.empty()) nodes.insert(name);
    return true;
  };
  if (names.empty())
    RETURN_IF_ERROR(ForEachItem("/api/v1/nodes?labelSelector=" + UrlEscape(selector), add));
  for (const std::string& name : names) {
    const std::string path = "/api/v1/nodes/" + name;
    ASSIGN_OR_RETURN(const std::string body, Get(path, kApiTimeout));
    RETURN_IF_ERROR(ParseReply(body, path, add).status());
  }

  NodeReports reports;
  for (const std::string& name : nodes) reports.push_back({name, api::Status()});
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> threads;
  while (threads.size() < std::min(kThreads, reports.size())) {
    threads.emplace_back([&] {
      for (size_t i; (i = next++) < reports.size();)
        reports[i].status = FetchStatus(reports[i].name, addresses);
    });
  }
  threads.clear();

  const auto forbidden = [](const NodeReport& report) {
    return absl::IsPermissionDenied(report.status.status());
  };
  if (!reports.empty() && std::ranges::all_of(reports, forbidden))
    return reports.front().status.status();
  return reports;
}

absl::StatusOr<api::Status> Fleet::ReadNode(const std::string& name) {
  ASSIGN_OR_RETURN(NodeReports reports, Read({name}));
  return std::move(reports.front().status);
}

absl::StatusOr<PodProgress> Fleet::GetPod(const std::string& name_space, const std::string& name) {
  RETURN_IF_ERROR(CheckName(name_space));
  RETURN_IF_ERROR(CheckName(name));
  const std::string path = StrCat("/api/v1/namespaces/", name_space, "/pods/", name);
  ASSIGN_OR_RETURN(const std::string body,
                   Annotate(Get(path, kApiTimeout), "in namespace " + name_space));
  return ParseReply(body, path, ReadPodProgress);
}

// Not through a Transport, which would hold every node's call back after one node's 503.
absl::StatusOr<std::string> Fleet::Get(const std::string& path, Duration timeout) {
  ASSIGN_OR_RETURN(HttpResponse reply, client_.Send({.path = path, .timeout = timeout}));
  if (reply.code != 200) return FailureOf(reply);
  return std::move(reply.body);
}

absl::Status Fleet::ForEachItem(const std::string& path, const std::function<void(json&)>& visit) {
  const auto visit_page = [&](json& page) {
    for (json& item : page["items"]) visit(item);
    return page.at("metadata").value("continue", "");
  };
  std::string next_page;
  do {
    ASSIGN_OR_RETURN(const std::string body,
                     Get(StrCat(path, "&limit=250&continue=", UrlEscape(next_page)), kApiTimeout));
    ASSIGN_OR_RETURN(next_page, ParseReply(body, path, visit_page));
  } while (!next_page.empty());
  return absl::OkStatus();
}

absl::StatusOr<Fleet::Addresses> Fleet::FindDaemonPods(const std::string& only_node) {
  std::string path = "/api/v1";
  if (!options_.daemon_namespace.empty()) {
    RETURN_IF_ERROR(CheckName(options_.daemon_namespace));
    path += "/namespaces/" + options_.daemon_namespace;
  }
  path += "/pods?labelSelector=" + UrlEscape(kDaemonLabel);
  if (!only_node.empty()) path += "&fieldSelector=spec.nodeName%3D" + only_node;

  Addresses addresses;
  RETURN_IF_ERROR(ForEachItem(path, [&](json& object) {
    const PodProgress progress = ReadPodProgress(object);
    const ObjectReference& pod = progress.object.pod;
    const std::optional<int> port = DaemonPort(object);
    if (!port || progress.object.finished) return;
    Address address = {"pod " + pod.Describe(), StrCat("/api/v1/namespaces/", pod.name_space,
                                                       "/pods/", pod.name, ":", *port)};
    if (!progress.waiting_containers.empty()) {
      address.path = absl::UnavailableError(progress.waiting_containers.front());
    } else if (progress.object.pending) {
      address.path = absl::UnavailableError("it has not started");
    }
    addresses.emplace(progress.object.node, std::move(address));
  }));
  return addresses;
}

absl::StatusOr<api::Status> Fleet::FetchStatus(const std::string& node, const Address& address) {
  RETURN_IF_ERROR(address.path.status());
  ASSIGN_OR_RETURN(const std::string body,
                   Get(*address.path + "/proxy/v1/status", options_.node_timeout));
  ASSIGN_OR_RETURN(api::Status status, ParseStatus(body));
  // A daemon that stands by tells only its version, and why it does.
  if (status.scheduler().empty()) {
    return absl::UnavailableError(status.problems().empty() ? "it is not a daemon that serves"
                                                            : status.problems(0));
  }
  if (!status.node().empty() && status.node() != node)
    return absl::UnavailableError(StrCat("the answer came from node ", Excerpt(status.node())));
  return status;
}

// There are two addresses during a handover.
absl::StatusOr<api::Status> Fleet::FetchStatus(const std::string& node,
                                               const Addresses& addresses) {
  absl::Status failure;
  for (auto [each, end] = addresses.equal_range(node); each != end; ++each) {
    absl::StatusOr<api::Status> status = FetchStatus(node, each->second);
    if (status.ok() || (absl::IsPermissionDenied(status.status()) && !each->second.is_guess))
      return status;
    failure =
        absl::UnavailableError(StrCat(failure.message(), failure.ok() ? "" : "; ",
                                      each->second.description, ": ", status.status().message()));
  }
  return failure.ok() ? absl::UnavailableError("no daemon was found on it") : failure;
}

}  // namespace accelslice
