#include "tests/sim/kubelet/rpc.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <chrono>
#include <utility>

#include "hal/status.h"
#include "proto/device_plugin.grpc.pb.h"
#include "proto/pod_resources.grpc.pb.h"

namespace accelslice::sim {
namespace {

using Stub = v1beta1::DevicePlugin::Stub;

constexpr int kMaxMessageBytes = 4 << 20;
constexpr std::chrono::seconds kCallDeadline{30};

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

template <typename Request, typename Reply>
absl::StatusOr<Reply> Call(Stub& stub,
                           grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                        Reply*),
                           const Request& request) {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + kCallDeadline);
  Reply reply;
  const grpc::Status status = (stub.*method)(&context, request, &reply);
  if (status.ok()) return reply;
  return absl::Status(static_cast<absl::StatusCode>(status.error_code()), status.error_message());
}

class Services final : public KubeletServer,
                       public v1beta1::Registration::Service,
                       public v1::PodResourcesLister::Service {
 public:
  explicit Services(Handlers handlers) : handlers_(std::move(handlers)) {}
  ~Services() override {
    for (const auto& server : servers_) server->Shutdown(std::chrono::system_clock::now());
  }

  absl::Status Serve(const std::string& socket, grpc::Service* service) {
    std::unique_ptr<grpc::Server> server =
        grpc::ServerBuilder()
            .AddListeningPort("unix:" + socket, grpc::InsecureServerCredentials())
            .RegisterService(service)
            .BuildAndStart();
    if (server == nullptr) return absl::UnavailableError("cannot listen on " + socket);
    servers_.push_back(std::move(server));
    return absl::OkStatus();
  }

  grpc::Status Register(grpc::ServerContext*, const v1beta1::RegisterRequest* request,
                        v1beta1::Empty*) override {
    return ToGrpc(handlers_.on_register(*request));
  }

  grpc::Status List(grpc::ServerContext*, const v1::ListPodResourcesRequest*,
                    v1::ListPodResourcesResponse* reply) override {
    absl::StatusOr<v1::ListPodResourcesResponse> pods = handlers_.on_list();
    if (pods.ok()) *reply = std::move(*pods);
    return ToGrpc(pods.status());
  }

  grpc::Status GetAllocatableResources(grpc::ServerContext*, const v1::AllocatableResourcesRequest*,
                                       v1::AllocatableResourcesResponse* reply) override {
    *reply = handlers_.on_get_allocatable();
    return grpc::Status::OK;
  }

 private:
  const Handlers handlers_;
  std::vector<std::unique_ptr<grpc::Server>> servers_;
};

}  // namespace

struct PluginClient::Channel {
  std::unique_ptr<Stub> stub;
  grpc::ClientContext stream;
};

PluginClient::PluginClient(const std::string& socket) : channel_(std::make_unique<Channel>()) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, "localhost");
  // Otherwise this would share the connection, and the back-off, of the path's previous client.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  channel_->stub = v1beta1::DevicePlugin::NewStub(
      grpc::CreateCustomChannel("unix:" + socket, grpc::InsecureChannelCredentials(), arguments));
}

PluginClient::~PluginClient() = default;

absl::StatusOr<v1beta1::DevicePluginOptions> PluginClient::GetOptions() const {
  return Call(*channel_->stub, &Stub::GetDevicePluginOptions, v1beta1::Empty());
}

absl::StatusOr<v1beta1::PreferredAllocationResponse> PluginClient::GetPreferredAllocation(
    const v1beta1::PreferredAllocationRequest& choices) const {
  return Call(*channel_->stub, &Stub::GetPreferredAllocation, choices);
}

absl::StatusOr<v1beta1::AllocateResponse> PluginClient::Allocate(
    const v1beta1::AllocateRequest& ids) const {
  return Call(*channel_->stub, &Stub::Allocate, ids);
}

absl::Status PluginClient::PreStartContainer(const v1beta1::PreStartContainerRequest& ids) const {
  return Call(*channel_->stub, &Stub::PreStartContainer, ids).status();
}

void PluginClient::ListAndWatch(
    const std::function<void(const v1beta1::ListAndWatchResponse&)>& on_listing) {
  const auto reader = channel_->stub->ListAndWatch(&channel_->stream, v1beta1::Empty());
  for (v1beta1::ListAndWatchResponse listing; reader->Read(&listing);) on_listing(listing);
  reader->Finish();
}

void PluginClient::DropStream() { channel_->stream.TryCancel(); }

absl::StatusOr<std::unique_ptr<KubeletServer>> KubeletServer::Start(
    const std::string& registration_socket, const std::string& pod_resources_socket,
    Handlers handlers) {
  auto services = std::make_unique<Services>(std::move(handlers));
  v1::PodResourcesLister::Service* lister = services.get();
  v1beta1::Registration::Service* registration = services.get();
  RETURN_IF_ERROR(services->Serve(pod_resources_socket, lister));
  RETURN_IF_ERROR(services->Serve(registration_socket, registration));
  return services;
}

}  // namespace accelslice::sim
