// Keeps slow, numerous and long-winded clients from using up an evhttp server. By itself, evhttp
// limits neither their number nor the time of one that keeps trickling. Only for the thread of the
// server's event loop.
#pragma once

#include <chrono>
#include <list>

struct bufferevent;
struct evconnlistener;
struct evhttp;
struct evhttp_request;

namespace accelslice {

class ClientLimits {
 public:
  // One more client displaces the one that has gone longest without an answer.
  static constexpr size_t kMaxClients = 128;
  static constexpr size_t kMaxRequestBytes = 16384;
  // For sending the whole request, and again for taking the whole response.
  static constexpr std::chrono::seconds kPatience{3};
  // Longer than the minute between Prometheus's scrapes.
  static constexpr std::chrono::seconds kKeepAlive{120};

  // Must outlive `server`.
  ClientLimits(evhttp* server, evconnlistener* listener);
  ~ClientLimits();

  // Call for each request, before it is answered. False if its client has been dropped.
  bool BeginResponse(evhttp_request* request);

 private:
  class Client;

  bufferevent* Accept();

  evconnlistener* const listener_;
  std::list<Client> clients_;
};

}  // namespace accelslice
