#include "daemon/deviceplugin/plugin_server.h"

#include "absl/functional/function_ref.h"
#include "daemon/base/log.h"
#include "daemon/deviceplugin/list_streams.h"
#include "daemon/deviceplugin/responses.h"
#include "daemon/ledger/refusal.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "grpcpp/server_posix.h"
#include "hal/status.h"
#include "proto/device_plugin.grpc.pb.h"

namespace accelslice {
namespace {

using Context = grpc::ServerContext;

std::vector<std::string> ToVector(const google::protobuf::RepeatedPtrField<std::string>& ids) {
  return {ids.begin(), ids.end()};
}

}  // namespace

// The other calls stay synchronous: PreStartContainer blocks, and in gRPC 1.51 a callback can come
// 100 ms late after a quiet second, which every new pod would pay in Allocate.
class PluginServer::Service : public v1beta1::DevicePlugin::WithCallbackMethod_ListAndWatch<
                                  v1beta1::DevicePlugin::Service> {
 public:
  Service(Allocator& allocator, PreStartHandler& pre_start, HostRoot runtime_root,
          std::function<void()> on_streams_changed)
      : allocator_(allocator),
        pre_start_(pre_start),
        runtime_root_(std::move(runtime_root)),
        streams_(std::move(on_streams_changed)),
        server_(grpc::ServerBuilder()
                    .AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0)
                    .RegisterService(this)
                    .BuildAndStart()) {}

  void Serve(FileDescriptor connection, const std::string& resource) {
    {
      const MutexLock lock(mutex_);
      // This is how gRPC names the peer of a connection that it was handed.
      resources_[absl::StrCat("fd:", connection.get())] = resource;
    }
    grpc::AddInsecureChannelFromFd(server_.get(), connection.Release());
  }

  void Stop() { server_->Shutdown(std::chrono::system_clock::now()); }

  ListStreams& streams() { return streams_; }
  const CallStats& calls() const { return calls_; }

  grpc::Status GetDevicePluginOptions(Context* context, const v1beta1::Empty* /*request*/,
                                      v1beta1::DevicePluginOptions* reply) override {
    reply->set_pre_start_required(true);
    reply->set_get_preferred_allocation_available(allocator_.NamesDevices(ResourceOf(*context)));
    return grpc::Status::OK;
  }

  grpc::ServerWriteReactor<v1beta1::ListAndWatchResponse>* ListAndWatch(
      grpc::CallbackServerContext* context, const v1beta1::Empty* /*request*/) override {
    return streams_.Open(ResourceOf(*context));
  }

  grpc::Status GetPreferredAllocation(Context* context,
                                      const v1beta1::PreferredAllocationRequest* request,
                                      v1beta1::PreferredAllocationResponse* reply) override {
    return Answer("GetPreferredAllocation", LogLevel::kWarning, [&] {
      for (const v1beta1::ContainerPreferredAllocationRequest& choice :
           request->container_requests()) {
        ASSIGN_OR_RETURN(const auto ids,
                         allocator_.Prefer(
                             ResourceOf(*context), ToVector(choice.available_device_ids()),
                             ToVector(choice.must_include_device_ids()), choice.allocation_size()));
        reply->add_container_responses()->mutable_device_ids()->Assign(ids.begin(), ids.end());
      }
      return absl::OkStatus();
    });
  }

  grpc::Status Allocate(Context* context, const v1beta1::AllocateRequest* request,
                        v1beta1::AllocateResponse* reply) override {
    return Answer("Allocate", LogLevel::kWarning, [&] {
      const std::string resource = ResourceOf(*context);
      if (request->container_requests().empty()) return CheckIdList(resource, {});
      for (const v1beta1::ContainerAllocateRequest& container : request->container_requests()) {
        ASSIGN_OR_RETURN(const Allocation allocation,
                         allocator_.Allocate(resource, ToVector(container.device_ids())));
        *reply->add_container_responses() = ToWire(allocation, resource, runtime_root_);
      }
      return absl::OkStatus();
    });
  }

  grpc::Status PreStartContainer(Context* context, const v1beta1::PreStartContainerRequest* request,
                                 v1beta1::PreStartContainerResponse* /*reply*/) override {
    // The kubelet repeats a refused call, and the PreStartHandler logs each pod's refusal once.
    return Answer("PreStartContainer", LogLevel::kDebug, [&] {
      return pre_start_.Handle(ResourceOf(*context), ToVector(request->device_ids()));
    });
  }

 private:
  grpc::Status Answer(absl::string_view method, LogLevel refusal_level,
                      absl::FunctionRef<absl::Status()> call) {
    const TimePoint started = SteadyClock::now();
    const absl::Status status = call();
    calls_.Record(method, started, status.ok() || RefusalOf(status) == Refusal::kNoRoom);
    if (!status.ok()) Log(refusal_level, "refused ", method, ": ", status.message());
    return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
  }

  std::string ResourceOf(const grpc::ServerContextBase& context) const {
    const std::string peer = context.peer();
    const MutexLock lock(mutex_);
    const auto found = resources_.find(peer);
    return found == resources_.end() ? peer : found->second;
  }

  Allocator& allocator_;
  PreStartHandler& pre_start_;
  const HostRoot runtime_root_;
  CallStats calls_;

  mutable Mutex mutex_;
  std::map<std::string, std::string> resources_ ABSL_GUARDED_BY(mutex_);  // By peer.

  ListStreams streams_;
  const std::unique_ptr<grpc::Server> server_;
};

PluginServer::PluginServer(Allocator& allocator, PreStartHandler& pre_start, HostRoot runtime_root,
                           std::function<void()> on_streams_changed)
    : service_(std::make_unique<Service>(allocator, pre_start, std::move(runtime_root),
                                         std::move(on_streams_changed))) {}

PluginServer::~PluginServer() { service_->Stop(); }

void PluginServer::Serve(FileDescriptor connection, const std::string& resource) {
  service_->Serve(std::move(connection), resource);
}

void PluginServer::Publish(const std::string& resource, const DeviceList& list) {
  service_->streams().Publish(resource, ToWire(list));
}

void PluginServer::Resend() { service_->streams().Resend(); }

StreamCount PluginServer::Streams(const std::string& resource) const {
  return service_->streams().Count(resource);
}

const CallStats& PluginServer::calls() const { return service_->calls(); }

}  // namespace accelslice
