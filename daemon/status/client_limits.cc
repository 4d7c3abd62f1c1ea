#include "daemon/status/client_limits.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <sys/socket.h>

#include <algorithm>
#include <string_view>

namespace accelslice {
namespace {

constexpr std::string_view kTooLarge =
    "HTTP/1.1 431 Request Header Fields Too Large\r\n"
    "Connection: close\r\nContent-Length: 0\r\n\r\n";

void PauseListener(evconnlistener* listener, timeval pause) {
  evconnlistener_disable(listener);
  event_base_once(
      evconnlistener_get_base(listener), -1, EV_TIMEOUT,
      [](int, short, void* paused) { evconnlistener_enable(static_cast<evconnlistener*>(paused)); },
      listener, &pause);
}

}  // namespace

// Shares a connection's bufferevent with evhttp, so that either can let go first.
class ClientLimits::Client {
 public:
  Client(std::list<Client>& clients, event_base* base)
      : clients_(clients),
        stream_(bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE)),
        deadline_(evtimer_new(base, [](int, short, void* self) { From(self).Drop(); }, this)) {
    bufferevent_incref(stream_);
    evbuffer_add_cb(bufferevent_get_input(stream_), OnInput, this);
    Allow(kPatience);
  }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  // evhttp then finds the socket dead, and frees its side.
  ~Client() {
    if (connection_ != nullptr) evhttp_connection_set_closecb(connection_, nullptr, nullptr);
    if (answered_ != nullptr) evhttp_request_set_on_complete_cb(answered_, nullptr, nullptr);
    evbuffer_remove_cb(bufferevent_get_input(stream_), OnInput, this);
    shutdown(bufferevent_getfd(stream_), SHUT_RDWR);
    event_free(deadline_);
    bufferevent_decref(stream_);
  }

  bufferevent* stream() const { return stream_; }

  void BeginResponse(evhttp_request* request) {
    connection_ = evhttp_request_get_connection(request);
    answered_ = request;
    request_bytes_ = evbuffer_get_length(bufferevent_get_input(stream_));
    evhttp_connection_set_closecb(connection_, OnClosed, this);
    evhttp_request_set_on_complete_cb(request, OnAnswered, this);
    Allow(kPatience);
  }

 private:
  static Client& From(void* self) { return *static_cast<Client*>(self); }

  static void OnInput(evbuffer* /*input*/, const evbuffer_cb_info* change, void* self) {
    Client& client = From(self);
    if (change->n_added == 0) return;
    if (client.request_bytes_ == 0) client.Allow(kPatience);
    client.request_bytes_ += change->n_added;
    if (client.request_bytes_ < kMaxRequestBytes) return;
    if (client.answered_ == nullptr) {
      send(bufferevent_getfd(client.stream_), kTooLarge.data(), kTooLarge.size(), MSG_NOSIGNAL);
    }
    client.Drop();
  }

  static void OnAnswered(evhttp_request* /*request*/, void* self) {
    From(self).answered_ = nullptr;
    From(self).Allow(From(self).request_bytes_ == 0 ? kKeepAlive : kPatience);
  }

  // evhttp may have freed the request already.
  static void OnClosed(evhttp_connection* /*connection*/, void* self) {
    From(self).answered_ = nullptr;
    From(self).Drop();
  }

  void Allow(std::chrono::seconds time) {
    const timeval timeout = {time.count()};
    evtimer_add(deadline_, &timeout);
  }

  // Destroys this object.
  void Drop() {
    clients_.remove_if([this](const Client& client) { return &client == this; });
  }

  std::list<Client>& clients_;
  bufferevent* const stream_;
  event* const deadline_;
  evhttp_connection* connection_ = nullptr;  // Known from the first request on.
  evhttp_request* answered_ = nullptr;       // While its response is being sent.
  size_t request_bytes_ = 0;
};

ClientLimits::ClientLimits(evhttp* server, evconnlistener* listener) : listener_(listener) {
  evhttp_set_bevcb(
      server, [](event_base*, void* self) { return static_cast<ClientLimits*>(self)->Accept(); },
      this);
  // Out of descriptors, the listener stays readable and the loop would spin.
  evconnlistener_set_error_cb(
      listener, [](evconnlistener* failed, void*) { PauseListener(failed, {.tv_usec = 100'000}); });
}

ClientLimits::~ClientLimits() = default;

bool ClientLimits::BeginResponse(evhttp_request* request) {
  const auto client = std::ranges::find(
      clients_, evhttp_connection_get_bufferevent(evhttp_request_get_connection(request)),
      &Client::stream);
  if (client == clients_.end()) return false;
  client->BeginResponse(request);
  clients_.splice(clients_.end(), clients_, client);
  return true;
}

bufferevent* ClientLimits::Accept() {
  // One a round, so that a flood cannot displace a client before it has been heard.
  PauseListener(listener_, {});
  if (clients_.size() == kMaxClients) clients_.pop_front();
  return clients_.emplace_back(clients_, evconnlistener_get_base(listener_)).stream();
}

}  // namespace accelslice
