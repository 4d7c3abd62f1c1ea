// The device-plugin gRPC service, for all resources at once. It listens on no socket itself: it is
// handed each connection together with its resource, so sockets can come and go without a restart.
// Thread-safe.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "daemon/base/call_stats.h"
#include "daemon/deviceplugin/allocator.h"
#include "daemon/deviceplugin/device_list.h"
#include "daemon/deviceplugin/pre_start_handler.h"
#include "hal/files.h"

namespace accelslice {

struct StreamCount {
  int live = 0;
  int ever_opened = 0;
};

class PluginServer {
 public:
  // `on_streams_changed` is called when a ListAndWatch stream opens or ends, and must be quick.
  // `runtime_root` is the host's root as the container runtime sees it.
  PluginServer(Allocator& allocator, PreStartHandler& pre_start, HostRoot runtime_root,
               std::function<void()> on_streams_changed);
  // Ends the streams and waits for the calls under way.
  ~PluginServer();

  void Serve(FileDescriptor connection, const std::string& resource);

  // Sends the list on the resource's streams, those that open later too.
  void Publish(const std::string& resource, const DeviceList& list);
  // Repeats the shortest list that has a stream.
  void Resend();

  StreamCount Streams(const std::string& resource) const;
  const CallStats& calls() const;

 private:
  class Service;
  std::unique_ptr<Service> service_;
};

}  // namespace accelslice
