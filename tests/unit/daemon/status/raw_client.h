// A client of a test's own server on 127.0.0.1, which sends whatever bytes it is given.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <string>

#include "gtest/gtest.h"
#include "hal/files.h"

namespace accelslice {

class RawClient {
 public:
  // `address` ends in ":port".
  explicit RawClient(const std::string& address)
      : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const sockaddr_in server{AF_INET,
                             htons(std::stoi(address.substr(address.rfind(':') + 1))),
                             {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(connect(socket_.get(), reinterpret_cast<const sockaddr*>(&server), sizeof(server)),
              0);
  }

  // False once the server has hung up.
  bool Send(const std::string& bytes) const {
    return send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) > 0;
  }

  // What the server sends at once, which on loopback is a whole small response.
  std::string ReceiveSome() const {
    std::array<char, 65536> buffer;
    return {buffer.data(), static_cast<size_t>(std::max<ssize_t>(
                               0, recv(socket_.get(), buffer.data(), buffer.size(), 0)))};
  }

  // All that arrives until the server hangs up.
  std::string Receive() const {
    std::string all;
    for (std::string more; !(more = ReceiveSome()).empty();) all += more;
    return all;
  }

 private:
  FileDescriptor socket_;
};

}  // namespace accelslice
