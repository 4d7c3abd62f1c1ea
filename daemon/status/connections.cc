#include "daemon/status/connections.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <utility>
#include <vector>

namespace accelslice {
namespace {

// How often deadlines are checked while there are clients.
constexpr std::chrono::milliseconds kTick{100};
constexpr char kTooLarge[] =
    "HTTP/1.1 431 Request Header Fields Too Large\r\n"
    "Connection: close\r\nContent-Length: 0\r\n\r\n";

}  // namespace

Connections::Connections(FileDescriptor listener, Responder respond)
    : listener_(std::move(listener)),
      respond_(std::move(respond)),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

Connections::~Connections() {
  thread_.request_stop();
  shutdown(listener_.get(), SHUT_RDWR);  // Ends the poll.
}

void Connections::Run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::vector<pollfd> polled = {{listener_.get(), POLLIN}};
    for (const Client& client : clients_) {
      polled.push_back(
          {client.socket.get(), static_cast<short>(client.unsent.empty() ? POLLIN : POLLOUT)});
    }
    poll(polled.data(), polled.size(), clients_.empty() ? -1 : static_cast<int>(kTick.count()));
    const TimePoint now = SteadyClock::now();
    auto client = clients_.begin();
    for (size_t i = 1; i < polled.size(); ++i) {
      const bool open =
          polled[i].revents == 0 || (client->unsent.empty() ? Receive(*client) : Send(*client));
      client = open && now < client->deadline ? std::next(client) : clients_.erase(client);
    }
    // One a round, so that a flood cannot displace a client before it has been heard.
    if (polled[0].revents == POLLIN) Accept();
  }
}

void Connections::Accept() {
  FileDescriptor accepted(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!accepted.valid()) {
    // Out of descriptors, the listener stays readable and the loop would spin.
    if (errno == EMFILE || errno == ENFILE) std::this_thread::sleep_for(kTick);
    return;
  }
  if (clients_.size() == kMaxClients) clients_.pop_front();
  clients_.push_back({std::move(accepted), SteadyClock::now() + kPatience});
}

bool Connections::Receive(Client& client) {
  std::array<char, kMaxRequestBytes> buffer;
  const ssize_t size =
      recv(client.socket.get(), buffer.data(), buffer.size() - client.request.size(), 0);
  if (size <= 0) return size < 0 && errno == EAGAIN;
  client.request.append(buffer.data(), size);
  const bool complete = client.request.find("\r\n\r\n") != std::string::npos;
  if (!complete && client.request.size() < kMaxRequestBytes) return true;
  client.unsent = complete ? respond_(client.request) : kTooLarge;
  client.deadline = SteadyClock::now() + kPatience;
  return Send(client);
}

bool Connections::Send(Client& client) {
  const ssize_t size =
      send(client.socket.get(), client.unsent.data(), client.unsent.size(), MSG_NOSIGNAL);
  if (size < 0) return errno == EAGAIN;
  client.unsent.erase(0, size);
  return !client.unsent.empty();
}

}  // namespace accelslice
