// An HTTPS server on loopback with canned replies, and certificates for it.
#pragma once

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <deque>
#include <thread>

#include "absl/strings/escaping.h"
#include "daemon/base/mutex.h"
#include "httplib.h"
#include "tests/sim/kubelet/await.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {

// A key and its self-signed certificate, which is thus its own authority.
class Identity {
 public:
  explicit Identity(const char* alternative_name = "IP:127.0.0.1") {
    X509* x509 = certificate.get();
    X509_set_version(x509, X509_VERSION_3);
    X509_gmtime_adj(X509_getm_notBefore(x509), -3600);
    X509_gmtime_adj(X509_getm_notAfter(x509), 3600);
    const unsigned char name[] = "test";
    X509_NAME_add_entry_by_txt(X509_get_subject_name(x509), "CN", MBSTRING_ASC, name, -1, -1, 0);
    X509_set_issuer_name(x509, X509_get_subject_name(x509));
    X509_EXTENSION* names =
        X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, alternative_name);
    X509_add_ext(x509, names, -1);
    X509_EXTENSION_free(names);
    X509_set_pubkey(x509, key.get());
    X509_sign(x509, key.get(), EVP_sha256());
  }

  // As a kubeconfig holds them: PEM in base64.
  std::string CertificateData() const {
    return Data([&](BIO* out) { PEM_write_bio_X509(out, certificate.get()); });
  }
  std::string KeyData() const {
    return Data([&](BIO* out) {
      PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
    });
  }

  const std::shared_ptr<EVP_PKEY> key{EVP_EC_gen("P-256"), EVP_PKEY_free};
  const std::shared_ptr<X509> certificate{X509_new(), X509_free};

 private:
  static std::string Data(const std::function<void(BIO*)>& write) {
    const std::shared_ptr<BIO> memory(BIO_new(BIO_s_mem()), BIO_free);
    write(memory.get());
    char* text = nullptr;
    const size_t size = BIO_get_mem_data(memory.get(), &text);
    return absl::Base64Escape({text, size});
  }
};

// Keeps the requests, and answers them from a queue whose last reply repeats.
class Server {
 public:
  struct Reply {
    int status = 200;
    std::string body = "{}";
    std::string retry_after;
    bool stays_open = false;  // As a watch does.
  };

  // With a `client`, it takes connections from that one alone.
  explicit Server(const Identity& identity, const Identity* client = nullptr)
      : server_(identity.certificate.get(), identity.key.get(), StoreOf(client)),
        port_(server_.bind_to_any_port("127.0.0.1")) {
    const auto answer = [this](const httplib::Request& request, httplib::Response& response) {
      const MutexLock lock(mutex_);
      requests_.push_back(request);
      response.status = replies_.front().status;
      const Reply& reply = replies_.front();
      if (!reply.retry_after.empty()) response.set_header("Retry-After", reply.retry_after);
      if (reply.stays_open) {
        response.set_chunked_content_provider(
            "application/json", [body = reply.body](size_t sent, httplib::DataSink& sink) {
              if (sent < body.size()) return sink.write(&body[sent], 1);
              std::this_thread::yield();
              return true;
            });
      } else {
        response.set_content(reply.body, "application/json");
      }
      if (replies_.size() > 1) replies_.pop_front();
    };
    server_.set_keep_alive_timeout(1);
    server_.Get(".*", answer).Patch(".*", answer).Post(".*", answer).Delete(".*", answer);
    thread_ = std::thread([this] { server_.listen_after_bind(); });
    EXPECT_OK(sim::Await("the server", [&] { return server_.is_running(); }));
  }
  ~Server() {
    server_.stop();
    thread_.join();
  }

  std::string url() const { return absl::StrCat("https://127.0.0.1:", port_); }
  int port() const { return port_; }
  void Answer(std::deque<Reply> replies) {
    const MutexLock lock(mutex_);
    replies_ = std::move(replies);
  }
  std::vector<httplib::Request> requests() {
    const MutexLock lock(mutex_);
    return requests_;
  }

 private:
  static X509_STORE* StoreOf(const Identity* client) {
    if (client == nullptr) return nullptr;
    X509_STORE* store = X509_STORE_new();  // The server frees it.
    X509_STORE_add_cert(store, client->certificate.get());
    return store;
  }

  httplib::SSLServer server_;
  const int port_;
  Mutex mutex_;
  std::deque<Reply> replies_ ABSL_GUARDED_BY(mutex_) = {Reply()};
  std::vector<httplib::Request> requests_ ABSL_GUARDED_BY(mutex_);
  std::thread thread_;
};

}  // namespace accelslice
