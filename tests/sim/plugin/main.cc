// A device plugin with canned replies: it lists the ids as healthy, and gives every container the
// nodes. It stands in for a vendor's plugin, and shows what doing nothing costs.
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <unistd.h>

#include <iostream>
#include <span>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "proto/device_plugin.grpc.pb.h"

namespace {

constexpr char kSocket[] = "canned.sock";

class CannedPlugin final : public v1beta1::DevicePlugin::Service {
 public:
  explicit CannedPlugin(std::span<const std::string> ids_and_nodes) {
    v1beta1::ContainerAllocateResponse& allocation = *allocations_.add_container_responses();
    for (const std::string& word : ids_and_nodes) {
      if (const size_t equals = word.find('='); equals != std::string::npos) {
        v1beta1::DeviceSpec& node = *allocation.add_devices();
        node.set_container_path(word.substr(0, equals));
        node.set_host_path(word.substr(equals + 1));
        node.set_permissions("rw");
      } else {
        v1beta1::Device& entry = *listing_.add_devices();
        entry.set_id(word);
        entry.set_health("Healthy");
      }
    }
  }

  grpc::Status GetDevicePluginOptions(grpc::ServerContext*, const v1beta1::Empty*,
                                      v1beta1::DevicePluginOptions*) override {
    return grpc::Status::OK;
  }

  grpc::Status ListAndWatch(grpc::ServerContext*, const v1beta1::Empty*,
                            grpc::ServerWriter<v1beta1::ListAndWatchResponse>* stream) override {
    stream->Write(listing_);
    while (true) pause();
  }

  // The kubelet asks for one container at a time.
  grpc::Status Allocate(grpc::ServerContext*, const v1beta1::AllocateRequest*,
                        v1beta1::AllocateResponse* reply) override {
    *reply = allocations_;
    return grpc::Status::OK;
  }

 private:
  v1beta1::ListAndWatchResponse listing_;
  v1beta1::AllocateResponse allocations_;
};

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() < 3) {
    std::cerr << "usage: canned-plugin PLUGIN_DIR RESOURCE ID... [CONTAINER_NODE=HOST_NODE...]\n";
    return 2;
  }
  // As in the daemon, so that the two compare fairly.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  const std::string directory = "unix:" + arguments[0] + "/";
  CannedPlugin plugin({arguments.begin() + 2, arguments.end()});
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort(directory + kSocket, grpc::InsecureServerCredentials())
                          .RegisterService(&plugin)
                          .BuildAndStart();
  if (server == nullptr) {
    std::cerr << "cannot listen on " << directory << kSocket << "\n";
    return 1;
  }

  v1beta1::RegisterRequest registration;
  registration.set_version("v1beta1");
  registration.set_endpoint(kSocket);
  registration.set_resource_name(arguments[1]);
  grpc::ClientContext context;
  v1beta1::Empty nothing;
  const grpc::Status status =
      v1beta1::Registration::NewStub(
          grpc::CreateChannel(directory + "kubelet.sock", grpc::InsecureChannelCredentials()))
          ->Register(&context, registration, &nothing);
  if (!status.ok()) {
    std::cerr << "cannot register: " << status.error_message() << "\n";
    return 1;
  }
  server->Wait();
}
