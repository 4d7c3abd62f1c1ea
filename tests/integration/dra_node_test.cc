#include "tests/integration/dra_node_test.h"

#include <algorithm>
#include <filesystem>

#include "daemon/kube/quantity.h"
#include "hal/status.h"

namespace accelslice::sim {
namespace {

using Json = nlohmann::json;

int64_t Amount(const Json& quantity) {
  return ParseQuantity(quantity.get<std::string>()).value().value;
}

Json AmountsOf(const Ask& ask) {
  Json amounts = Json::object();
  if (ask.gib > 0) amounts["memory"] = absl::StrCat(ask.gib, "Gi");
  if (ask.percent > 0) amounts["cores"] = absl::StrCat(ask.percent);
  return amounts;
}

// What the scheduler would book of a shared entry; empty if it is too small.
std::optional<Json> Consumed(const Json& amounts, Json& entry) {
  Json consumed = Json::object();
  for (const auto& [name, capacity] : entry["capacity"].items()) {
    Json& policy = capacity["requestPolicy"];
    const int64_t amount = amounts.contains(name) ? std::max(Amount(amounts[name]),
                                                             Amount(policy["validRange"]["min"]))
                                                  : Amount(policy["default"]);
    if (amount > Amount(capacity["value"])) return std::nullopt;
    consumed[name] = FormatQuantity(amount);
  }
  return consumed;
}

}  // namespace

void DraNodeTest::CreateDra(const std::string& profile, const std::string& config) {
  files_.Write("/kubeconfig", api_.Kubeconfig());
  Create({.profile = profile,
          .config = QuickConfig(config),
          .flags = {"--take-over", "--kubeconfig=" + files_.Path("/kubeconfig"),
                    absl::StrCat("--node-name=", ControlPlane::kNodeName)}});
  Must(dra_.emplace(RegistryDir(), api_, kubelet().runtime()).Start());
}

void DraNodeTest::StartDra(const std::string& profile, const std::string& config) {
  CreateDra(profile, config);
  Must(node().StartDaemon());
}

void DraNodeTest::TearDown() {
  NodeTest::TearDown();
  dra_.reset();
}

std::string DraNodeTest::RegistryDir() {
  return std::filesystem::path(node().state_dir()).replace_filename("plugins_registry");
}

std::vector<Json> DraNodeTest::PoolEntries() {
  std::vector<Json> slices = api_.List("resourceslices");
  std::vector<Json> entries;
  for (Json& slice : slices) {
    const Json& pool = slice["spec"]["pool"];
    if (pool != slices.front()["spec"]["pool"] || pool["resourceSliceCount"] != slices.size())
      return {};
    for (const Json& entry : slice["spec"]["devices"]) entries.push_back(entry);
  }
  return entries;
}

Json DraNodeTest::ResultOf(const Ask& ask) {
  for (Json& entry : PoolEntries()) {
    if (entry["attributes"]["id"]["string"] != ask.device) continue;
    Json result = {{"request", ask.request},
                   {"driver", "accelslice.io"},
                   {"pool", ControlPlane::kNodeName},
                   {"device", entry["name"]}};
    if (entry["allowMultipleAllocations"] != true) return result;
    const std::optional<Json> consumed = Consumed(AmountsOf(ask), entry);
    if (!consumed) continue;
    if (entry["attributes"]["partition"]["bool"] == true &&
        !taken_partitions_.insert(entry["name"].get<std::string>()).second)
      continue;
    result["consumedCapacity"] = *consumed;
    result["shareID"] = absl::StrCat("share-", ++shares_);
    return result;
  }
  return nullptr;
}

void DraNodeTest::Allocate(const std::string& claim, const std::vector<Ask>& asks) {
  Json object = {{"metadata", {{"namespace", "default"}, {"name", claim}}}};
  for (const Ask& ask : asks) {
    Json result;
    Must(Await("the pool to have room on " + ask.device, [&] {
      result = ResultOf(ask);
      return !result.is_null();
    }));
    Json request = {{"name", ask.request}};
    // Where nothing can be shared, the API server drops the amounts.
    if (result.contains("shareID")) request["exactly"]["capacity"]["requests"] = AmountsOf(ask);
    object["spec"]["devices"]["requests"].push_back(request);
    object["status"]["allocation"]["devices"]["results"].push_back(result);
  }
  api_.Put("resourceclaims", object);
}

void DraNodeTest::Bind(const std::string& pod, const std::vector<ClaimUse>& uses) {
  Json object = {{"metadata", {{"namespace", "default"}, {"name", pod}}},
                 {"status", {{"phase", "Pending"}}}};
  Json container = {{"name", "main"}};
  BoundPod& bound = pods_[pod] = {.uses = uses};
  for (const ClaimUse& use : uses) {
    container["resources"]["claims"].push_back(
        {{"name", "my-" + use.claim}, {"request", use.request}});
    if (bound.claims
            .emplace(use.claim,
                     api_.Get("resourceclaims", use.claim)["metadata"]["uid"].get<std::string>())
            .second)
      object["spec"]["resourceClaims"].push_back(
          {{"name", "my-" + use.claim}, {"resourceClaimName", use.claim}});
  }
  object["spec"]["containers"].push_back(container);
  bound.uid = api_.Put("pods", object)["metadata"]["uid"].get<std::string>();
  for (const auto& [name, uid] : bound.claims) {
    Json claim = api_.Get("resourceclaims", name);
    claim["status"]["reservedFor"].push_back(
        {{"resource", "pods"}, {"name", pod}, {"uid", bound.uid}});
    api_.Put("resourceclaims", claim);
  }
}

absl::Status DraNodeTest::Prepare(const std::string& pod, Duration timeout) {
  return dra().Prepare(pod, pods_.at(pod).claims, timeout);
}

absl::StatusOr<ContainerView> DraNodeTest::StartPod(const std::string& pod) {
  RETURN_IF_ERROR(Prepare(pod));
  SetPopulated(pod, true);
  Json object = api_.Get("pods", pod);
  object["status"]["phase"] = "Running";
  api_.Put("pods", object);
  return RestartContainer(pod);
}

absl::StatusOr<ContainerView> DraNodeTest::RestartContainer(const std::string& pod) {
  return dra().CreateContainer(pods_.at(pod).uses);
}

ContainerView DraNodeTest::RunClaim(const std::string& pod, const std::vector<Ask>& asks) {
  Allocate(pod, asks);
  Bind(pod, {{pod}});
  return Must(StartPod(pod));
}

void DraNodeTest::SetPopulated(const std::string& pod, bool populated) {
  Must(PodCgroups(node().cgroup_root(), {})
           .SetPopulated(pods_.at(pod).uid, QosClass::kBestEffort, populated));
}

void DraNodeTest::EndProcesses(const std::string& pod) { SetPopulated(pod, false); }

void DraNodeTest::ForceDelete(const std::string& pod) {
  api_.Delete("pods", pod);
  api_.Delete("resourceclaims", pod);
}

void DraNodeTest::Delete(const std::string& pod) {
  EndProcesses(pod);
  Must(dra().Unprepare(pod));
  ForceDelete(pod);
}

std::set<std::string> DraNodeTest::Published() {
  std::set<std::string> ids;
  for (Json& entry : PoolEntries())
    ids.insert(entry["attributes"]["id"]["string"].get<std::string>());
  return ids;
}

std::set<std::string> DraNodeTest::ClaimsWithGrants() {
  std::set<std::string> claims;
  for (const api::Status status = Status(); const api::Device& device : status.devices()) {
    for (const api::Grant& grant : device.grants()) claims.insert(grant.claim());
  }
  claims.erase("");
  return claims;
}

int DraNodeTest::CountCalls(const std::string& call) {
  return static_cast<int>(std::ranges::count(api_.DraCalls(), call));
}

}  // namespace accelslice::sim
