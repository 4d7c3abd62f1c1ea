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

wire::Holder HolderToWire(const Holder& holder) {
  wire::Holder message;
  message.set_container(holder.container);
  message.set_resource(holder.resource);
  for (const DeviceId& id : holder.whole) message.add_whole(id.str());
  if (holder.slice) message.set_slice(*holder.slice);
  message.set_requested_memory_mib(static_cast<int32_t>(holder.request.memory.count()));
  if (holder.request.core_percent) message.set_requested_core_percent(*holder.request.core_percent);
  for (const auto& [resource, ids] : holder.ids) {
    (*message.mutable_ids())[resource].mutable_ids()->Assign(ids.begin(), ids.end());
  }
  message.mutable_cdi_names()->Assign(holder.cdi_names.begin(), holder.cdi_names.end());
  if (holder.device) message.set_chosen_device(holder.device->str());
  message.set_chosen_shape(holder.request.shape);
  return message;
}

Holder ReadHolder(const wire::Holder& message) {
  Holder holder = {.container = message.container(),
                   .resource = message.resource(),
                   .request = {Mebibytes(message.requested_memory_mib())},
                   .cdi_names = {message.cdi_names().begin(), message.cdi_names().end()}};
  for (const std::string& id : message.whole()) holder.whole.emplace_back(id);
  if (message.has_slice()) holder.slice = message.slice();
  if (message.has_requested_core_percent()) {
    holder.request.core_percent = message.requested_core_percent();
  }
  for (const auto& [resource, ids] : message.ids()) {
    holder.ids[resource].assign(ids.ids().begin(), ids.ids().end());
  }
  if (!message.chosen_device().empty()) holder.device = DeviceId(message.chosen_device());
  holder.request.shape = message.chosen_shape();
  return holder;
}

absl::StatusOr<Grant> ReadGrant(const wire::Grant& message) {
  Grant grant = {{.pod = {message.pod_uid(), message.namespace_(), message.pod()}}};
  for (const wire::Slice& slice : message.slices()) grant.slices.push_back(FromWire(slice));
  for (const auto& [id, text] : message.pci_addresses()) {
    const absl::StatusOr<PciAddress> address = PciAddress::Parse(text);
    if (!address.ok()) return absl::DataLossError(address.status().message());
    grant.addresses[DeviceId(id)] = *address;
  }
  std::set<size_t> named;
  bool complete = !message.pod_uid().empty() && !message.holders().empty();
  for (const wire::Holder& holder : message.holders()) {
    grant.claim.holders.push_back(ReadHolder(holder));
    if (holder.has_slice()) named.insert(holder.slice());
    // The names become paths.
    for (const std::string& name : holder.cdi_names()) {
      complete &= !name.empty() && name.find_first_of("/.") == std::string::npos;
    }
    complete &= holder.has_slice() ? holder.slice() < grant.slices.size() : !holder.whole().empty();
  }
  if (complete && named.size() == grant.slices.size()) return grant;
  return absl::DataLossError(
      absl::StrCat("the grant of pod \"", message.pod_uid(), "\" is incomplete"));
}

}  // namespace

std::string EncodeGrant(const Grant& grant) {
  wire::Grant message;
  message.set_pod_uid(grant.claim.pod.uid);
  message.set_namespace_(grant.claim.pod.name_space);
  message.set_pod(grant.claim.pod.name);
  for (const Holder& holder : grant.claim.holders) *message.add_holders() = HolderToWire(holder);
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
    records.grants[message.pod_uid()] = std::make_shared<Grant>(std::move(grant));
  }
  for (const wire::Slice& slice : state.leftovers()) records.leftovers.push_back(FromWire(slice));
  for (const wire::Cordon& cordon : state.cordons())
    records.cordons[DeviceId(cordon.device())] = cordon.reason();
  return records;
}

}  // namespace accelslice
