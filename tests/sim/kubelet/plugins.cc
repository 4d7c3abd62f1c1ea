#include "tests/sim/kubelet/plugins.h"

#include <algorithm>
#include <stop_token>

#include "hal/status.h"
#include "tests/sim/kubelet/rpc.h"

namespace accelslice::sim {

absl::Status Plugins::Register(const v1beta1::RegisterRequest& registration) {
  const std::string& resource = registration.resource_name();
  if (registration.version() != "v1beta1") {
    return absl::InvalidArgumentError("unsupported API version " + registration.version());
  }
  if (std::ranges::count(resource, '/') != 1) {
    return absl::InvalidArgumentError(resource + " is not the name of an extended resource");
  }
  RETURN_IF_ERROR(NoteOffer(resource, registration.endpoint()));
  auto client = std::make_shared<PluginClient>(directory_ + "/" + registration.endpoint());
  ASSIGN_OR_RETURN(v1beta1::DevicePluginOptions options, client->GetOptions());

  MutexLock streams_lock(streams_mutex_);
  watchers_.erase(resource);
  MutexLock lock(mutex_);
  ++registrations_;
  endpoints_[resource] = {client, std::move(options), registration.endpoint()};
  watchers_[resource] = std::jthread(
      [this, resource, client](const std::stop_token& stop) { Watch(stop, resource, *client); });
  return loses_replies_ ? absl::DeadlineExceededError("Deadline Exceeded") : absl::OkStatus();
}

absl::Status Plugins::NoteOffer(const std::string& resource, const std::string& socket) {
  MutexLock lock(mutex_);
  offered_sockets_.push_back(socket);
  if (refuses_) return absl::UnknownError("failed to dial device plugin");
  if (endpoints_.contains(resource) && endpoints_.at(resource).connected_socket == socket) {
    return absl::UnknownError("device plugin already connected: " + socket);
  }
  return absl::OkStatus();
}

void Plugins::LoseReplies() {
  MutexLock lock(mutex_);
  loses_replies_ = true;
}

void Plugins::RefuseRegistrations(bool refuse) {
  MutexLock lock(mutex_);
  refuses_ = refuse;
}

void Plugins::Watch(const std::stop_token& stop, const std::string& resource,
                    PluginClient& client) {
  const std::stop_callback drop(stop, [&] { client.DropStream(); });
  client.ListAndWatch([&](const v1beta1::ListAndWatchResponse& message) {
    IdListing listing;
    for (const v1beta1::Device& entry : message.devices()) {
      const auto& nodes = entry.topology().nodes();
      listing[entry.id()] = {.healthy = entry.health() == "Healthy",
                             .numa_node = nodes.empty() ? -1 : static_cast<int>(nodes[0].id())};
    }
    {
      MutexLock lock(mutex_);
      listings_[resource] = std::move(listing);
      for (const auto& [id, listed] : listings_[resource]) {
        if (listed.healthy) ever_healthy_.insert(id);
      }
    }
    on_listing_();
  });
  MutexLock lock(mutex_);
  listings_.erase(resource);
  endpoints_.at(resource).connected_socket.clear();
}

void Plugins::DropStreams() {
  MutexLock streams_lock(streams_mutex_);
  watchers_.clear();
}

void Plugins::Forget() {
  MutexLock streams_lock(streams_mutex_);
  watchers_.clear();
  MutexLock lock(mutex_);
  endpoints_.clear();
  ever_healthy_.clear();
}

bool Plugins::Registered(const std::string& resource) const {
  MutexLock lock(mutex_);
  return endpoints_.contains(resource);
}

int Plugins::registrations() const {
  MutexLock lock(mutex_);
  return registrations_;
}

std::vector<std::string> Plugins::OfferedSockets() const {
  MutexLock lock(mutex_);
  return offered_sockets_;
}

IdListing Plugins::Listing(const std::string& resource) const {
  MutexLock lock(mutex_);
  return listings_.contains(resource) ? listings_.at(resource) : IdListing();
}

bool Plugins::EverListedHealthy(const std::string& id) const {
  MutexLock lock(mutex_);
  return ever_healthy_.contains(id);
}

std::map<std::string, int> Plugins::Allocatable() const {
  MutexLock lock(mutex_);
  std::map<std::string, int> counts;
  for (const auto& [resource, listing] : listings_) {
    counts[resource] = static_cast<int>(
        std::ranges::count_if(listing, [](const auto& entry) { return entry.second.healthy; }));
  }
  return counts;
}

absl::StatusOr<Plugins::Endpoint> Plugins::Connected(const std::string& resource) const {
  MutexLock lock(mutex_);
  if (listings_.contains(resource)) return endpoints_.at(resource);
  return absl::UnavailableError("no plugin is connected for " + resource);
}

absl::StatusOr<std::vector<std::string>> Plugins::Prefer(
    const std::string& resource, const std::vector<std::string>& available,
    const std::vector<std::string>& must_include, int size) const {
  ASSIGN_OR_RETURN(const Endpoint endpoint, Connected(resource));
  std::vector<std::string> ids;
  if (!endpoint.options.get_preferred_allocation_available()) return ids;
  v1beta1::PreferredAllocationRequest request;
  v1beta1::ContainerPreferredAllocationRequest& choice = *request.add_container_requests();
  choice.mutable_available_device_ids()->Add(available.begin(), available.end());
  choice.mutable_must_include_device_ids()->Add(must_include.begin(), must_include.end());
  choice.set_allocation_size(size);
  ASSIGN_OR_RETURN(const v1beta1::PreferredAllocationResponse reply,
                   endpoint.client->GetPreferredAllocation(request));
  if (reply.container_responses_size() > 0) {
    ids.assign(reply.container_responses(0).device_ids().begin(),
               reply.container_responses(0).device_ids().end());
  }
  return ids;
}

absl::StatusOr<v1beta1::ContainerAllocateResponse> Plugins::Allocate(
    const std::string& resource, const std::vector<std::string>& ids) const {
  ASSIGN_OR_RETURN(const Endpoint endpoint, Connected(resource));
  v1beta1::AllocateRequest request;
  request.add_container_requests()->mutable_device_ids()->Add(ids.begin(), ids.end());
  ASSIGN_OR_RETURN(const v1beta1::AllocateResponse reply, endpoint.client->Allocate(request));
  if (reply.container_responses_size() == 0)
    return absl::InternalError("Allocate returned no container");
  return reply.container_responses(0);
}

absl::Status Plugins::PreStart(const std::string& resource,
                               const std::vector<std::string>& ids) const {
  ASSIGN_OR_RETURN(const Endpoint endpoint, Connected(resource));
  if (!endpoint.options.pre_start_required()) return absl::OkStatus();
  v1beta1::PreStartContainerRequest request;
  request.mutable_device_ids()->Add(ids.begin(), ids.end());
  return endpoint.client->PreStartContainer(request);
}

}  // namespace accelslice::sim
