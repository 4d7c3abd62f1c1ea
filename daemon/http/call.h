// One HTTP request and its reply. Plain values, which pass between the program and module.cc.
#pragma once

#include <map>
#include <string>

namespace accelslice {

struct HttpCall {
  enum class Channel { kTcp, kTls, kUnix };

  Channel channel = Channel::kTcp;
  std::string host;  // Without brackets. For kUnix, the socket's path.
  int port = 80;
  // For kTls, which always verifies the server. Those that do not apply are empty.
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;

  std::string method = "GET";
  std::string path;  // Sent as it is.
  std::multimap<std::string, std::string> query;
  std::map<std::string, std::string> headers;
  std::string body;
};

struct HttpReply {
  int code = 0;  // 0 if there was no answer, and then the body says why.
  std::string body;
  std::string retry_after;
};

// All that the module exports.
extern "C" void AccelsliceSendHttp(const HttpCall& call, HttpReply& reply);

}  // namespace accelslice
