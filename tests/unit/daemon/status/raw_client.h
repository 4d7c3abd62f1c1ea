// A client of a test's own server on 127.0.0.1, which sends whatever bytes it is given.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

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

  // All that arrives until the server hangs up.
  std::string Receive() const {
    std::string all;
    std::array<char, 4096> buffer;
    for (ssize_t size = 0; (size = recv(socket_.get(), buffer.data(), buffer.size(), 0)) > 0;) {
      all.append(buffer.data(), size);
    }
    return all;
  }

 private:
  FileDescriptor socket_;
};

}  // namespace accelslice
