#include "daemon/base/http_client.h"

#include <curl/curl.h>

#include <array>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"

namespace accelslice {
namespace {

constexpr size_t kMaxBodyBytes = size_t{32} << 20;
constexpr size_t kMaxIdleConnections = 4;

using StringList = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

StringList ToList(const std::vector<std::string>& strings) {
  curl_slist* list = nullptr;
  for (const std::string& text : strings) list = curl_slist_append(list, text.c_str());
  return {list, curl_slist_free_all};
}

size_t AppendToBody(const char* data, size_t /*one*/, size_t size, void* body) {
  return static_cast<std::string*>(body)->append(data, size).size() <= kMaxBodyBytes ? size : 0;
}

// Passes on and removes the complete lines. False if the caller has had enough.
bool DeliverLines(const HttpRequest& request, std::string& body) {
  size_t start = 0;
  for (size_t end; (end = body.find('\n', start)) != std::string::npos; start = end + 1) {
    if (!request.on_line(body.substr(start, end - start))) return false;
  }
  body.erase(0, start);
  return true;
}

}  // namespace

// One request at a time. libcurl's multi interface is what lets another thread end a wait.
class HttpClient::Connection {
 public:
  explicit Connection(const HttpTarget& target)
      : connect_to_(ToList({"::" + target.server.ToString()})) {
    TcpEndpoint named = target.server;
    if (!target.tls_server_name.empty()) named.host = target.tls_server_name;
    origin_ = absl::StrCat(target.tls ? "https://" : "http://", named.ToString());
    if (!target.tls_server_name.empty()) Set(CURLOPT_CONNECT_TO, connect_to_.get());
    if (!target.unix_socket.empty()) Set(CURLOPT_UNIX_SOCKET_PATH, target.unix_socket.c_str());
    Set(CURLOPT_PROXY, target.proxy_url.c_str());
    Set(CURLOPT_NOPROXY, "");
    SetPem(target.authority, CURLOPT_CAINFO, CURLOPT_CAINFO_BLOB);
    if (!target.authority.empty()) Set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
    SetPem(target.certificate, CURLOPT_SSLCERT, CURLOPT_SSLCERT_BLOB);
    SetPem(target.key, CURLOPT_SSLKEY, CURLOPT_SSLKEY_BLOB);
    Set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    Set(CURLOPT_NOSIGNAL, 1L);
    Set(CURLOPT_CONNECTTIMEOUT, 2L);
    // A stream that is silent for minutes must notice a peer that has gone.
    Set(CURLOPT_TCP_KEEPALIVE, 1L);
    Set(CURLOPT_TCP_KEEPIDLE, 30L);
    Set(CURLOPT_TCP_KEEPINTVL, 5L);
    Set(CURLOPT_WRITEFUNCTION, AppendToBody);
    Set(CURLOPT_ERRORBUFFER, error_.data());
  }

  absl::StatusOr<HttpResponse> Send(const HttpRequest& request) {
    HttpResponse response;
    const StringList headers = ToList(request.headers);
    Set(CURLOPT_URL, (origin_ + request.path).c_str());
    Set(CURLOPT_HTTPHEADER, headers.get());
    Set(CURLOPT_POSTFIELDS, request.body.c_str());
    Set(CURLOPT_HTTPGET, long{request.method == "GET"});
    Set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    Set(CURLOPT_TIMEOUT_MS, long{request.timeout / std::chrono::milliseconds(1)});
    // A reply that states its length is refused before it is read.
    Set(CURLOPT_MAXFILESIZE, request.on_line ? 0L : static_cast<long>(kMaxBodyBytes));
    Set(CURLOPT_WRITEDATA, &response.body);

    const CURLcode result = Transfer(request, response);
    if (result == CURLE_WRITE_ERROR || result == CURLE_FILESIZE_EXCEEDED)
      return absl::OutOfRangeError("the reply is longer than 32 MiB");
    if (result != CURLE_OK) {
      return absl::UnavailableError(error_[0] != '\0' ? error_.data() : curl_easy_strerror(result));
    }
    curl_header* header = nullptr;
    if (curl_easy_header(easy_.get(), "Retry-After", 0, CURLH_HEADER, -1, &header) == CURLHE_OK) {
      response.retry_after = std::chrono::seconds(Get<curl_off_t>(CURLINFO_RETRY_AFTER));
    }
    return response;
  }

 private:
  CURLcode Transfer(const HttpRequest& request, HttpResponse& response) {
    curl_multi_add_handle(multi_.get(), easy_.get());
    const absl::Cleanup remove = [&] { curl_multi_remove_handle(multi_.get(), easy_.get()); };
    const std::stop_callback wake(request.stop, [&] { curl_multi_wakeup(multi_.get()); });
    while (!request.stop.stop_requested()) {
      int count = 0;
      if (curl_multi_perform(multi_.get(), &count) != CURLM_OK) return CURLE_OUT_OF_MEMORY;
      const int before = std::exchange(response.code, Get<long>(CURLINFO_RESPONSE_CODE));
      if (request.on_line && response.code == 200) {
        if (before != 200) request.on_open();
        if (!DeliverLines(request, response.body)) return CURLE_OK;
      }
      if (const CURLMsg* done = curl_multi_info_read(multi_.get(), &count))
        return done->data.result;
      // libcurl shortens the wait to its own next deadline.
      curl_multi_poll(multi_.get(), nullptr, 0, INT_MAX, nullptr);
    }
    return CURLE_ABORTED_BY_CALLBACK;
  }

  void Set(CURLoption option, auto value) { curl_easy_setopt(easy_.get(), option, value); }

  void SetPem(const Pem& pem, CURLoption file_option, CURLoption data_option) {
    curl_blob blob = {const_cast<char*>(pem.data.data()), pem.data.size(), CURL_BLOB_COPY};
    if (!pem.data.empty()) Set(data_option, &blob);
    if (!pem.empty()) Set(file_option, pem.file.empty() ? nullptr : pem.file.c_str());
  }

  template <typename Value>
  Value Get(CURLINFO what) {
    Value value = 0;
    curl_easy_getinfo(easy_.get(), what, &value);
    return value;
  }

  std::string origin_;
  const StringList connect_to_;
  std::array<char, CURL_ERROR_SIZE> error_ = {};
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_{curl_easy_init(),
                                                                  curl_easy_cleanup};
  const std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{curl_multi_init(),
                                                                     curl_multi_cleanup};
};

std::string UrlEscape(const std::string& text) {
  const std::unique_ptr<char, decltype(&curl_free)> escaped(
      curl_easy_escape(nullptr, text.c_str(), 0), curl_free);
  return escaped.get();
}

HttpClient::HttpClient(HttpTarget target) : target_(std::move(target)) {
  curl_global_init(CURL_GLOBAL_DEFAULT);
}

HttpClient::~HttpClient() = default;

absl::StatusOr<HttpResponse> HttpClient::Send(const HttpRequest& request) {
  std::unique_ptr<Connection> connection;
  if (const MutexLock lock(mutex_); idle_.empty()) {
    connection = std::make_unique<Connection>(target_);
  } else {
    connection = std::move(idle_.back());
    idle_.pop_back();
  }
  absl::StatusOr<HttpResponse> response = connection->Send(request);
  // After a failure or a 401, a new connection reads the certificates again.
  const MutexLock lock(mutex_);
  if (response.ok() && response->code != 401 && idle_.size() < kMaxIdleConnections) {
    idle_.push_back(std::move(connection));
  }
  return response;
}

}  // namespace accelslice
