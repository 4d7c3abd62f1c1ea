#include "daemon/ledger/state_format.h"

#include <set>

#include "absl/strings/str_join.h"
#include "google/protobuf/util/json_util.h"
#include "hal/status.h"
#include "proto/hal_codec.h"
#include "proto/state.pb.h"

namespace accelslice {
namespace {

std::string ToJson(const google::protobuf::Message& message) {
  std::string json;
  // Only a message type that is unknown to protobuf can fail.
  static_cast<void>(google::protobuf::util::MessageToJsonString(message, &json));
  return json;
}

wire::Container ContainerToWire(const ContainerRequest& container) {
  wire::Container message;
  message.set_container(container.name);
  message.set_resource(container.resource);
  for (const DeviceId& id : container.whole) message.add_whole(id.str());
  if (container.slice) message.set_slice(*container.slice);
  message.set_requested_memory_mib(static_cast<int32_t>(container.request.memory.count()));
  if (container.request.core_percent)
    message.set_requested_core_percent(*container.request.core_percent);
  for (const auto& [resource, ids] : container.ids) {
    (*message.mutable_ids())[resource].mutable_ids()->Assign(ids.begin(), ids.end());
  }
  message.mutable_cdi_names()->Assign(container.cdi_names.begin(), container.cdi_names.end());
  if (container.device) message.set_chosen_device(container.device->str());
  message.set_chosen_shape(container.request.shape);
  return message;
}

ContainerRequest ReadContainer(const wire::Container& message) {
  ContainerRequest container = {
      .name = message.container(),
      .resource = message.resource(),
      .request = {Mebibytes(message.requested_memory_mib())},
      .cdi_names = {message.cdi_names().begin(), message.cdi_names().end()}};
  for (const std::string& id : message.whole()) container.whole.emplace_back(id);
  if (message.has_slice()) container.slice = message.slice();
  if (message.has_requested_core_percent()) {
    container.request.core_percent = message.requested_core_percent();
  }
  for (const auto& [resource, ids] : message.ids()) {
    container.ids[resource].assign(ids.ids().begin(), ids.ids().end());
  }
  if (!message.chosen_device().empty()) container.device = DeviceId(message.chosen_device());
  container.request.shape = message.chosen_shape();
  return container;
}

AllocationRequest ReadOwner(const wire::Grant& message) {
  if (message.claim_uid().empty())
    return {.owner = {message.pod_uid(), message.namespace_(), message.pod()}};
  return {.owner = {message.claim_uid(), message.namespace_(), message.claim()},
          .front_end = FrontEnd::kDra,
          .combined_cdi_name = message.combined_cdi_name()};
}

// A CDI name becomes a path.
bool IsSafeInPath(const std::string& name) { return name.find_first_of("/.") == std::string::npos; }

absl::StatusOr<Grant> ReadGrant(const wire::Grant& message) {
  Grant grant = {ReadOwner(message)};
  for (const wire::Slice& slice : message.slices()) grant.slices.push_back(FromWire(slice));
  for (const auto& [id, text] : message.pci_addresses()) {
    const absl::StatusOr<PciAddress> address = PciAddress::Parse(text);
    if (!address.ok()) return absl::DataLossError(address.status().message());
    grant.addresses[DeviceId(id)] = *address;
  }
  std::set<size_t> named;
  bool complete = !grant.request.owner.uid.empty() && !message.holders().empty() &&
                  IsSafeInPath(grant.request.combined_cdi_name);
  for (const wire::Container& container : message.holders()) {
    grant.request.containers.push_back(ReadContainer(container));
    if (container.has_slice()) named.insert(container.slice());
    for (const std::string& name : container.cdi_names())
      complete &= !name.empty() && IsSafeInPath(name);
    complete &= container.has_slice() ? container.slice() < grant.slices.size()
                                      : !container.whole().empty();
  }
  if (complete && named.size() == grant.slices.size()) return grant;
  return absl::DataLossError(absl::StrCat("the grant of ", grant.request.OwnerKind(), " \"",
                                          grant.request.owner.uid, "\" is incomplete"));
}

}  // namespace

std::string EncodeGrant(const Grant& grant) {
  wire::Grant message;
  const ObjectReference& owner = grant.request.owner;
  message.set_namespace_(owner.name_space);
  if (grant.request.front_end == FrontEnd::kDra) {
    message.set_claim_uid(owner.uid);
    message.set_claim(owner.name);
    message.set_combined_cdi_name(grant.request.combined_cdi_name);
  } else {
    message.set_pod_uid(owner.uid);
    message.set_pod(owner.name);
  }
  for (const ContainerRequest& container : grant.request.containers)
    *message.add_holders() = ContainerToWire(container);
  for (const Slice& slice : grant.slices) *message.add_slices() = ToWire(slice);
  for (const auto& [id, address] : grant.addresses) {
    (*message.mutable_pci_addresses())[id.str()] = address.ToString();
  }
  return ToJson(message);
}

std::string EncodeState(std::span<const absl::string_view> grants, const Records& records) {
  const auto append_cordon = [](std::string* json, const auto& entry) {
    wire::Cordon cordon;
    cordon.set_device(entry.first.str());
    cordon.set_reason(entry.second);
    json->append(ToJson(cordon));
  };
  const auto append_slice = [](std::string* json, const Slice& slice) {
    json->append(ToJson(ToWire(slice)));
  };
  return absl::StrCat("{\"version\":", kStateVersion, ",\"grants\":[\n",
                      absl::StrJoin(grants, ",\n"), "\n],\"leftovers\":[\n",
                      absl::StrJoin(records.leftovers, ",\n", append_slice), "\n],\"cordons\":[\n",
                      absl::StrJoin(records.cordons, ",\n", append_cordon), "\n]}\n");
}

absl::StatusOr<Records> DecodeState(const std::string& json) {
  wire::State state;
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  const auto parsed = google::protobuf::util::JsonStringToMessage(json, &state, options);
  if (!parsed.ok()) {
    const std::string cause(parsed.message());
    return absl::DataLossError("cut off or garbled: " + cause.substr(0, cause.find('\n')));
  }
  if (state.version() > kStateVersion) {
    return absl::UnimplementedError(absl::StrCat("a later release wrote format version ",
                                                 state.version(), ", and this one reads up to ",
                                                 kStateVersion, "; upgrade accelslice"));
  }
  if (state.version() < 1) return absl::DataLossError("it has no format version");

  Records records;
  for (const wire::Grant& message : state.grants()) {
    ASSIGN_OR_RETURN(Grant grant, ReadGrant(message));
    const std::string uid = grant.request.owner.uid;
    records.grants[uid] = std::make_shared<Grant>(std::move(grant));
  }
  for (const wire::Slice& slice : state.leftovers()) records.leftovers.push_back(FromWire(slice));
  for (const wire::Cordon& cordon : state.cordons())
    records.cordons[DeviceId(cordon.device())] = cordon.reason();
  return records;
}

}  // namespace accelslice
