#include "daemon/kubelet/plugin_server.h"

#include "absl/functional/function_ref.h"
#include "daemon/cdi/spec_directory.h"
#include "daemon/kubelet/list_streams.h"
#include "daemon/system/log.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "grpcpp/server_posix.h"
#include "hal/status.h"

namespace accelslice {
namespace {

using Context = grpc::ServerContext;

std::vector<std::string> ToVector(const google::protobuf::RepeatedPtrField<std::string>& ids) {
  return {ids.begin(), ids.end()};
}

// On the wire, listings of one entry each add up to a listing of them all. A message object with
// every entry would take six times the memory.
std::string Serialize(const Offer& offer) {
  std::string bytes;
  v1beta1::Listing listing;
  for (const Offer::Entry& offered : offer.entries) {
    listing.Clear();
    v1beta1::Listing::Entry& entry = *listing.add_entries();
    entry.set_id(offered.id);
    entry.set_health(offered.healthy ? "Healthy" : "Unhealthy");
    if (offered.numa_node) entry.mutable_topology()->add_nodes()->set_id(*offered.numa_node);
    listing.AppendToString(&bytes);
  }
  return bytes;
}

v1beta1::Allocation ToWire(const Allocation& allocation, const std::string& resource,
                           const HostRoot& root) {
  v1beta1::Allocation reply;
  reply.mutable_env()->insert(allocation.edits.env.begin(), allocation.edits.env.end());
  for (const DeviceNode& node : allocation.edits.nodes) {
    v1beta1::Allocation::Node& spec = *reply.add_nodes();
    spec.set_container_path(node.container_path);
    spec.set_host_path(root.Path(node.host_path));
    spec.set_permissions("rw");
  }
  for (const Mount& mount : allocation.edits.mounts) {
    v1beta1::Allocation::Mount& spec = *reply.add_mounts();
    spec.set_container_path(mount.container_path);
    spec.set_host_path(root.Path(mount.host_path));
    spec.set_read_only(mount.read_only);
  }
  if (allocation.receipt_is_cdi_name) {
    reply.add_cdi_devices()->set_name(absl::StrCat(kCdiKind, "=", allocation.receipt));
  } else {
    (*reply.mutable_annotations())[ReceiptAnnotation(resource)] = allocation.receipt;
  }
  return reply;
}

}  // namespace

class PluginServer::Service : public ListStreams::Service {
 public:
  Service(Allocator& allocator, Gate& gate, HostRoot runtime_root,
          std::function<void()> on_streams_changed)
      : allocator_(allocator),
        gate_(gate),
        runtime_root_(std::move(runtime_root)),
        streams_(
            *this, builder_.AddCompletionQueue(),
            [this](const Context& context) { return ResourceOf(context); },
            std::move(on_streams_changed)),
        server_(builder_.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0)
                    .RegisterService(this)
                    .BuildAndStart()) {
    streams_.Start();
  }

  void Serve(FileDescriptor connection, const std::string& resource) {
    {
      const MutexLock lock(mutex_);
      // This is how gRPC names the peer of a connection that it was handed.
      resources_[absl::StrCat("fd:", connection.get())] = resource;
    }
    grpc::AddInsecureChannelFromFd(server_.get(), connection.Release());
  }

  void Stop() {
    server_->Shutdown(std::chrono::system_clock::now());
    streams_.Stop();
  }

  ListStreams& streams() { return streams_; }
  const CallStats& calls() const { return calls_; }

  grpc::Status GetDevicePluginOptions(Context* context, const v1beta1::Nothing* /*request*/,
                                      v1beta1::Options* reply) override {
    reply->set_pre_start_required(true);
    reply->set_get_preferred_allocation_available(allocator_.NamesDevices(ResourceOf(*context)));
    return grpc::Status::OK;
  }

  grpc::Status GetPreferredAllocation(Context* context, const v1beta1::Choices* request,
                                      v1beta1::IdLists* reply) override {
    return Answer("GetPreferredAllocation", LogLevel::kWarning, [&] {
      for (const v1beta1::Choices::Choice& choice : request->containers()) {
        ASSIGN_OR_RETURN(const auto ids,
                         allocator_.Prefer(ResourceOf(*context), ToVector(choice.available()),
                                           ToVector(choice.must_include()), choice.size()));
        reply->add_containers()->mutable_ids()->Assign(ids.begin(), ids.end());
      }
      return absl::OkStatus();
    });
  }

  grpc::Status Allocate(Context* context, const v1beta1::IdLists* request,
                        v1beta1::Allocations* reply) override {
    return Answer("Allocate", LogLevel::kWarning, [&] {
      const std::string resource = ResourceOf(*context);
      if (request->containers().empty()) return CheckIdList(resource, {});
      for (const v1beta1::IdList& container : request->containers()) {
        ASSIGN_OR_RETURN(const Allocation allocation,
                         allocator_.Allocate(resource, ToVector(container.ids())));
        *reply->add_containers() = ToWire(allocation, resource, runtime_root_);
      }
      return absl::OkStatus();
    });
  }

  grpc::Status PreStartContainer(Context* context, const v1beta1::IdList* request,
                                 v1beta1::Nothing* /*reply*/) override {
    // The kubelet repeats a refused call, and the gate logs each pod's refusal once.
    return Answer("PreStartContainer", LogLevel::kDebug,
                  [&] { return gate_.Open(ResourceOf(*context), ToVector(request->ids())); });
  }

 private:
  grpc::Status Answer(absl::string_view method, LogLevel refusal_level,
                      absl::FunctionRef<absl::Status()> call) {
    const Clock::time_point started = Clock::now();
    const absl::Status status = call();
    calls_.Record(method, started, status.ok());
    if (!status.ok()) Log(refusal_level, "refused ", method, ": ", status.message());
    return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
  }

  std::string ResourceOf(const Context& context) const {
    const std::string peer = context.peer();
    const MutexLock lock(mutex_);
    const auto found = resources_.find(peer);
    return found == resources_.end() ? peer : found->second;
  }

  Allocator& allocator_;
  Gate& gate_;
  const HostRoot runtime_root_;
  CallStats calls_;

  mutable Mutex mutex_;
  std::map<std::string, std::string> resources_ ABSL_GUARDED_BY(mutex_);  // By peer.

  grpc::ServerBuilder builder_;
  ListStreams streams_;
  const std::unique_ptr<grpc::Server> server_;
};

PluginServer::PluginServer(Allocator& allocator, Gate& gate, HostRoot runtime_root,
                           std::function<void()> on_streams_changed)
    : service_(std::make_unique<Service>(allocator, gate, std::move(runtime_root),
                                         std::move(on_streams_changed))) {}

PluginServer::~PluginServer() { service_->Stop(); }

void PluginServer::Serve(FileDescriptor connection, const std::string& resource) {
  service_->Serve(std::move(connection), resource);
}

void PluginServer::Publish(const std::string& resource, const Offer& offer) {
  service_->streams().Publish(resource, Serialize(offer));
}

void PluginServer::Resend() { service_->streams().Resend(); }

StreamCount PluginServer::Streams(const std::string& resource) const {
  return service_->streams().Count(resource);
}

const CallStats& PluginServer::calls() const { return service_->calls(); }

}  // namespace accelslice
