// Takes HTTP requests from many clients on one thread, so that no slow client can hold up another.
// A connection carries one request, and no body is read.
#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <string>
#include <thread>

#include "daemon/base/clock.h"
#include "hal/files.h"

namespace accelslice {

class Connections {
 public:
  // One more client displaces the oldest.
  static constexpr size_t kMaxClients = 128;
  static constexpr size_t kMaxRequestBytes = 16384;
  // For sending the whole request, and again for taking the whole response.
  static constexpr std::chrono::seconds kPatience{3};

  // From a request's line and headers to the whole response.
  using Responder = std::function<std::string(const std::string& request)>;

  // `listener` listens and does not block.
  Connections(FileDescriptor listener, Responder respond);
  ~Connections();

 private:
  struct Client {
    FileDescriptor socket;
    TimePoint deadline;
    std::string request;
    std::string unsent;  // Empty until the request is complete.
  };

  void Run(const std::stop_token& stop);
  void Accept();
  // Each returns whether the connection stays open.
  bool Receive(Client& client);
  static bool Send(Client& client);

  const FileDescriptor listener_;
  const Responder respond_;
  std::list<Client> clients_;  // Oldest first. Only for thread_.
  std::jthread thread_;
};

}  // namespace accelslice
