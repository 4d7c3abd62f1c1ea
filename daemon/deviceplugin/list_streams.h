// The ListAndWatch streams of all resources, on one thread. They use gRPC's asynchronous API, the
// only one that reports a dropped stream without polling. Thread-safe.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <thread>

#include "daemon/base/mutex.h"
#include "daemon/deviceplugin/plugin_server.h"
#include "proto/device_plugin.grpc.pb.h"

namespace accelslice {

class ListStreams {
 public:
  using Service = v1beta1::DevicePlugin::WithRawMethod_ListAndWatch<v1beta1::DevicePlugin::Service>;
  using ResourceOf = std::function<std::string(const grpc::ServerContext&)>;

  ListStreams(Service& service, std::unique_ptr<grpc::ServerCompletionQueue> queue,
              ResourceOf resource_of, std::function<void()> on_change);

  // Call after the server has started.
  void Start();
  // Call after the server has shut down.
  void Stop();

  // `listing` is a serialised v1beta1::ListAndWatchResponse.
  void Publish(const std::string& resource, const std::string& listing);
  void Resend();
  StreamCount Count(const std::string& resource) const;

 private:
  struct Stream;
  struct Event {
    void (ListStreams::*handle)(Stream&, bool ok);
    Stream* stream;
  };
  struct Stream {
    grpc::ServerContext context;
    grpc::ByteBuffer request;
    grpc::ServerAsyncWriter<grpc::ByteBuffer> writer{&context};
    std::string resource;  // Empty before the stream opens and after it ends.
    bool writing = false;
    bool outdated = false;
    Event opened{&ListStreams::OnOpened, this};
    Event written{&ListStreams::OnWritten, this};
    Event ended{&ListStreams::OnEnded, this};
  };

  void AwaitStream() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void OnOpened(Stream& stream, bool ok);
  void OnWritten(Stream& stream, bool ok);
  void OnEnded(Stream& stream, bool ok);
  void Send(Stream& stream) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void EraseIfOver(const Stream& stream) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Service& service_;
  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  const ResourceOf resource_of_;
  const std::function<void()> on_change_;
  std::thread thread_;

  mutable Mutex mutex_;
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
  std::map<std::string, StreamCount> counts_ ABSL_GUARDED_BY(mutex_);
  std::list<Stream> streams_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, grpc::ByteBuffer> listings_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace accelslice
