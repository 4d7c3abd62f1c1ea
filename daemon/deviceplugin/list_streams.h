// The ListAndWatch streams of all resources. Thread-safe, and must outlive the gRPC server.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "daemon/base/mutex.h"
#include "daemon/deviceplugin/plugin_server.h"
#include "grpcpp/support/server_callback.h"
#include "proto/device_plugin.pb.h"

namespace accelslice {

class ListStreams {
 public:
  using Response = v1beta1::ListAndWatchResponse;

  // `on_change` is called when a stream opens or ends.
  explicit ListStreams(std::function<void()> on_change) : on_change_(std::move(on_change)) {}

  // The reactor deletes itself when its call is done.
  grpc::ServerWriteReactor<Response>* Open(const std::string& resource);
  void Publish(const std::string& resource, Response response);
  // Repeats the shortest list that has a stream.
  void Resend();
  StreamCount Count(const std::string& resource) const;

 private:
  class Stream;
  struct Resource {
    std::shared_ptr<const Response> list;
    std::set<Stream*> streams;
    int ever_opened = 0;
  };

  const std::function<void()> on_change_;
  mutable Mutex mutex_;
  std::map<std::string, Resource> resources_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace accelslice
