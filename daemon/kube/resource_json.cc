#include "daemon/kube/resource_json.h"

#include "absl/strings/str_cat.h"
#include "daemon/kube/quantity.h"
#include "nlohmann/json.hpp"

namespace accelslice {
namespace {

using nlohmann::json;

// Zero where there is none.
int64_t ReadQuantity(const json& text) {
  return text.is_null() ? 0 : ParseQuantity(text.get<std::string>()).value_or(Quantity()).value;
}

Quantities ReadQuantities(json& object) {
  Quantities quantities;
  for (const auto& [name, text] : object.items()) quantities[name] = ReadQuantity(text);
  return quantities;
}

// The amounts of a request, or of a "request/subrequest".
Quantities ReadRequested(json& claim, const std::string& name) {
  for (json& request : claim["spec"]["devices"]["requests"]) {
    if (request["name"] == name) return ReadQuantities(request["exactly"]["capacity"]["requests"]);
    for (json& choice : request["firstAvailable"]) {
      if (absl::StrCat(request.value("name", ""), "/", choice.value("name", "")) == name)
        return ReadQuantities(choice["capacity"]["requests"]);
    }
  }
  return {};
}

// `key` is the field that names a set.
CounterSets ReadCounterSets(json& list, const char* key) {
  CounterSets sets;
  for (json& entry : list) {
    Quantities& counters = sets[entry.at(key)];
    for (const auto& [name, counter] : entry["counters"].items())
      counters[name] = ReadQuantity(counter["value"]);
  }
  return sets;
}

json WriteCounterSets(const CounterSets& sets, const char* key) {
  json list;
  for (const auto& [set, counters] : sets) {
    json& entry = list.emplace_back();
    entry[key] = set;
    for (const auto& [name, amount] : counters)
      entry["counters"][name]["value"] = FormatQuantity(amount);
  }
  return list;
}

ResourceDevice ReadDevice(json& object) {
  ResourceDevice device = {
      .name = object.at("name"),
      .allow_multiple_allocations = object["allowMultipleAllocations"] == true,
      .consumes_counters = ReadCounterSets(object["consumesCounters"], "counterSet")};
  for (const auto& [name, attribute] : object["attributes"].items()) {
    if (attribute.contains("bool")) {
      device.attributes[name] = attribute["bool"].get<bool>();
    } else if (attribute.contains("int")) {
      device.attributes[name] = attribute["int"].get<int64_t>();
    } else {
      device.attributes[name] = attribute.value("string", "");
    }
  }
  for (const auto& [name, capacity] : object["capacity"].items()) {
    device.capacity[name].value = ReadQuantity(capacity["value"]);
    json& policy = capacity["requestPolicy"];
    if (policy.is_null()) continue;
    device.capacity[name].request_policy = {ReadQuantity(policy["default"]),
                                            ReadQuantity(policy["validRange"]["min"]),
                                            ReadQuantity(policy["validRange"]["step"])};
  }
  return device;
}

json WriteDevice(const ResourceDevice& device) {
  constexpr const char* kTypes[] = {"bool", "int", "string"};
  json object;
  object["name"] = device.name;
  for (const auto& [name, attribute] : device.attributes) {
    object["attributes"][name][kTypes[attribute.index()]] =
        std::visit([](const auto& value) { return json(value); }, attribute);
  }
  for (const auto& [name, capacity] : device.capacity) {
    object["capacity"][name]["value"] = FormatQuantity(capacity.value);
    if (!capacity.request_policy) continue;
    json& policy = object["capacity"][name]["requestPolicy"];
    policy["default"] = FormatQuantity(capacity.request_policy->default_amount);
    policy["validRange"]["min"] = FormatQuantity(capacity.request_policy->min);
    if (const int64_t step = capacity.request_policy->step; step != 0)
      policy["validRange"]["step"] = FormatQuantity(step);
  }
  if (device.allow_multiple_allocations) object["allowMultipleAllocations"] = true;
  if (!device.consumes_counters.empty())
    object["consumesCounters"] = WriteCounterSets(device.consumes_counters, "counterSet");
  return object;
}

}  // namespace

ClaimObject ReadClaim(json& object) {
  json& metadata = object["metadata"];
  ClaimObject claim = {{metadata.at("uid"), metadata.at("namespace"), metadata.at("name")}};
  for (json& result : object["status"]["allocation"]["devices"]["results"]) {
    if (result["driver"] != kDraDriver) continue;
    claim.results.push_back({.request = result.at("request"),
                             .pool = result.at("pool"),
                             .device = result.at("device"),
                             .share_id = result.value("shareID", ""),
                             .admin_access = result["adminAccess"] == true,
                             .requested = ReadRequested(object, result["request"]),
                             .consumed = ReadQuantities(result["consumedCapacity"])});
  }
  for (json& consumer : object["status"]["reservedFor"]) {
    if (consumer["resource"] == "pods")
      claim.pods.push_back({consumer.at("uid"), claim.claim.name_space, consumer.at("name")});
  }
  return claim;
}

ResourceSliceObject ReadResourceSlice(json& object) {
  json& metadata = object["metadata"];
  json& spec = object["spec"];
  ResourceSliceObject slice = {
      .resource_version = metadata.value("resourceVersion", ""),
      .uid = metadata.value("uid", ""),
      .name = metadata.at("name"),
      .spec_generation = metadata.value("generation", int64_t{0}),
      .pool = spec.at("pool").at("name"),
      .pool_generation = spec["pool"].value("generation", int64_t{0}),
      .slice_count = spec["pool"].at("resourceSliceCount"),
      .content = {.shared_counters = ReadCounterSets(spec["sharedCounters"], "name")}};
  for (json& owner : metadata["ownerReferences"]) {
    if (owner["kind"] == "Node") slice.node_uid = owner.at("uid").get<std::string>();
  }
  for (json& device : spec["devices"]) slice.content.devices.push_back(ReadDevice(device));
  return slice;
}

json WriteResourceSlice(const ResourceSliceObject& slice, const std::string& node_name) {
  json object = {{"apiVersion", "resource.k8s.io/v1"}, {"kind", "ResourceSlice"}};
  json& metadata = object["metadata"];
  if (slice.resource_version.empty()) {
    metadata["generateName"] = slice.name;
  } else {
    metadata = {{"name", slice.name}, {"resourceVersion", slice.resource_version}};
  }
  if (!slice.node_uid.empty()) {
    metadata["ownerReferences"][0] = {{"apiVersion", "v1"},
                                      {"kind", "Node"},
                                      {"name", node_name},
                                      {"uid", slice.node_uid},
                                      {"controller", true}};
  }
  json& spec = object["spec"] = {{"driver", kDraDriver}, {"nodeName", node_name}};
  spec["pool"] = {{"name", slice.pool},
                  {"generation", slice.pool_generation},
                  {"resourceSliceCount", slice.slice_count}};
  for (const ResourceDevice& device : slice.content.devices)
    spec["devices"].push_back(WriteDevice(device));
  if (!slice.content.shared_counters.empty())
    spec["sharedCounters"] = WriteCounterSets(slice.content.shared_counters, "name");
  return object;
}

}  // namespace accelslice
