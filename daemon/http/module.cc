// The only code that links httplib, and through it OpenSSL. Those cost a process 4 MiB and several
// milliseconds as they load, so this is a module that send.cc loads for the first request.

#include <chrono>
#include <memory>

#include "daemon/http/call.h"
#include "httplib.h"

namespace accelslice {
namespace {

constexpr auto kConnectTimeout = std::chrono::seconds(2);
constexpr auto kDeadline = std::chrono::seconds(5);
constexpr size_t kMaxReplyBytes = size_t{32} << 20;

std::unique_ptr<httplib::ClientImpl> MakeClient(const HttpCall& call) {
  if (call.channel != HttpCall::Channel::kTls) {
    return std::make_unique<httplib::ClientImpl>(call.host, call.port);
  }
  auto client = std::make_unique<httplib::SSLClient>(call.host, call.port, call.certificate_file,
                                                     call.key_file);
  if (!call.ca_file.empty()) client->set_ca_cert_path(call.ca_file);
  client->enable_server_certificate_verification(true);
  return client;
}

}  // namespace

void AccelsliceSendHttp(const HttpCall& call, HttpReply& reply) {
  const std::unique_ptr<httplib::ClientImpl> client = MakeClient(call);
  if (!client->is_valid()) {
    reply.body = "the client certificate or its key is unusable";
    return;
  }
  if (call.channel == HttpCall::Channel::kUnix) {
    client->set_address_family(AF_UNIX);
  } else {
    client->set_tcp_nodelay(true);
  }
  client->set_url_encode(false);
  client->set_connection_timeout(kConnectTimeout);
  client->set_read_timeout(kDeadline);
  client->set_write_timeout(kDeadline);

  httplib::Request request;
  request.method = call.method;
  request.path =
      call.query.empty() ? call.path : httplib::append_query_params(call.path, call.query);
  request.headers.insert(call.headers.begin(), call.headers.end());
  request.body = call.body;
  const auto deadline = std::chrono::steady_clock::now() + kDeadline;
  request.content_receiver = [&](const char* data, size_t size, auto /*offset*/, auto /*total*/) {
    reply.body.append(data, size);
    return reply.body.size() <= kMaxReplyBytes && std::chrono::steady_clock::now() < deadline;
  };
  if (const httplib::Result result = client->send(request)) {
    reply.code = result->status;
    reply.retry_after = result->get_header_value("Retry-After");
  } else if (result.error() == httplib::Error::Canceled) {
    reply.body = reply.body.size() > kMaxReplyBytes ? "the reply is longer than 32 MiB"
                                                    : "the reply took longer than 5 s";
  } else {
    reply.body = httplib::to_string(result.error());
  }
}

}  // namespace accelslice
