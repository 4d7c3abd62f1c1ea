#include "daemon/kube/api_client.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <deque>
#include <thread>

#include "absl/strings/escaping.h"
#include "absl/strings/substitute.h"
#include "daemon/base/mutex.h"
#include "httplib.h"
#include "tests/sim/kubelet/await.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::SizeIs;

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
    std::string retry_after = "60";
  };

  // With a `client`, it takes connections from that one alone.
  explicit Server(const Identity& identity, const Identity* client = nullptr)
      : server_(identity.certificate.get(), identity.key.get(), StoreOf(client)),
        port_(server_.bind_to_any_port("127.0.0.1")) {
    const auto answer = [this](const httplib::Request& request, httplib::Response& response) {
      const MutexLock lock(mutex_);
      requests_.push_back(request);
      response.status = replies_.front().status;
      response.set_header("Retry-After", replies_.front().retry_after);
      response.set_content(replies_.front().body, "application/json");
      if (replies_.size() > 1) replies_.pop_front();
    };
    server_.Get(".*", answer).Patch(".*", answer).Post(".*", answer);
    thread_ = std::thread([this] { server_.listen_after_bind(); });
    EXPECT_OK(sim::Await("the server", [&] { return server_.is_running(); }));
  }
  ~Server() {
    server_.stop();
    thread_.join();
  }

  std::string url() const { return absl::StrCat("https://127.0.0.1:", port_); }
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

class ApiClientTest : public ::testing::Test {
 protected:
  // `cluster` and `user` are the insides of YAML maps.
  absl::StatusOr<std::unique_ptr<Api>> Connect(const std::string& cluster,
                                               const std::string& user) const {
    files_.Write("/kubeconfig", absl::Substitute(R"(
current-context: here
contexts: [{name: other, context: {}}, {name: here, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {$0}}]
users: [{name: u, user: {$1}}])",
                                                 cluster, user));
    return ConnectApi(files_.Path("/kubeconfig"), "node-1");
  }
  static std::string Cluster(const std::string& url, const Identity& authority) {
    return absl::Substitute("server: '$0', certificate-authority-data: $1", url,
                            authority.CertificateData());
  }
  std::string Authorization() {
    return server_.requests().back().get_header_value("Authorization");
  }

  const FileTree files_{{"/token", "first\n"}};
  const Identity identity_;
  Server server_{identity_};
  const std::string cluster_ = Cluster(server_.url(), identity_);
  const std::unique_ptr<Api> api_ = Connect(cluster_, "tokenFile: token").value();
  const ObjectReference pod_ = {"uid-1", "ml", "job"};
};

TEST_F(ApiClientTest, ReadsTheNode) {
  server_.Answer({{200, R"({"metadata":{"resourceVersion":"7","annotations":{"a":"b"}}})"}});
  const NodeObject node = api_->GetNode().value();
  EXPECT_EQ(node.resource_version, "7");
  EXPECT_THAT(node.annotations, ElementsAre(Pair("a", "b")));
  EXPECT_EQ(server_.requests().back().path, "/api/v1/nodes/node-1");
}

TEST_F(ApiClientTest, AServerOfAnotherAuthorityGetsNoRequest) {
  EXPECT_THAT(Connect(Cluster(server_.url(), Identity()), "token: t").value()->GetNode(),
              FailsWith("SSL"));
  EXPECT_THAT(server_.requests(), IsEmpty());
}

TEST_F(ApiClientTest, AServerOfAnotherNameGetsNoRequest) {
  const Identity identity("DNS:elsewhere.test");
  Server server(identity);
  EXPECT_THAT(Connect(Cluster(server.url(), identity), "token: t").value()->GetNode(),
              FailsWith("SSL"));
  EXPECT_THAT(server.requests(), IsEmpty());
}

TEST_F(ApiClientTest, TakesAServerWithoutAPortOrWithAnIpv6Address) {
  for (const std::string url :
       {"https://api.test", "https://[fd00::1]", "https://[fd00::1]:6443/"}) {
    EXPECT_OK(Connect("server: '" + url + "'", ""));
  }
}

TEST_F(ApiClientTest, AnOverlongReplyIsNamed) {
  server_.Answer({{200, std::string((size_t{32} << 20) + 1, ' ')}});
  EXPECT_THAT(api_->GetNode(), FailsWith("longer than 32 MiB"));
}

TEST_F(ApiClientTest, PicksUpARotatedToken) {
  ASSERT_OK(api_->GetNode());
  EXPECT_EQ(Authorization(), "Bearer first");
  files_.Write("/token", "second");
  ASSERT_OK(api_->GetNode());
  EXPECT_EQ(Authorization(), "Bearer second");
}

TEST_F(ApiClientTest, ATokenFileWinsOverAnInlineToken) {
  ASSERT_OK(Connect(cluster_, "token: stale, tokenFile: token").value()->GetNode());
  EXPECT_EQ(Authorization(), "Bearer first");
}

TEST_F(ApiClientTest, AMissingTokenIsNotAMissingPod) {
  files_.Remove("/token");
  EXPECT_EQ(api_->GetPod("ml", "job").status().code(), absl::StatusCode::kUnavailable);
}

TEST_F(ApiClientTest, TakesAnInlineTokenAndAPathPrefix) {
  ASSERT_OK(Connect(Cluster(server_.url() + "/k8s/", identity_), "token: inline, client-key: null")
                .value()
                ->GetNode());
  EXPECT_EQ(Authorization(), "Bearer inline");
  EXPECT_EQ(server_.requests().back().path, "/k8s/api/v1/nodes/node-1");
}

TEST_F(ApiClientTest, PresentsAnInlineClientCertificate) {
  const Identity client;
  Server server(identity_, &client);
  const std::string cluster = Cluster(server.url(), identity_);
  EXPECT_THAT(Connect(cluster, "").value()->GetNode(), FailsWith("no answer"));
  const auto api =
      Connect(cluster, absl::Substitute("client-certificate-data: $0, client-key-data: $1",
                                        client.CertificateData(), client.KeyData()))
          .value();
  EXPECT_OK(api->GetNode());
  EXPECT_OK(api->GetNode());
  EXPECT_THAT(server.requests(), SizeIs(2));
}

TEST_F(ApiClientTest, RefusesAnUnsafeOrBrokenKubeconfig) {
  EXPECT_THAT(Connect(cluster_ + ", insecure-skip-tls-verify: true", ""),
              FailsWith("insecure-skip-tls-verify is refused"));
  EXPECT_THAT(Connect(cluster_, "exec: {command: login}"), FailsWith("plugins are not run"));
  EXPECT_THAT(Connect(cluster_, "auth-provider: {name: oidc}"), FailsWith("plugins are not run"));
  for (const std::string url : {"http://api.test", "http://127.0.0.1:1@api.test", "api.test", "",
                                "https://api.test:abc", "https://api.test:65536", "https://"}) {
    EXPECT_THAT(Connect("server: '" + url + "'", ""), FailsWith("is not an https:// address"));
  }
  EXPECT_THAT(Connect(cluster_, "client-key: key.pem"), FailsWith("give both"));
  EXPECT_THAT(Connect(cluster_, "client-key-data: '%'"), FailsWith("is not base64"));
  EXPECT_THAT(Connect(cluster_, "["), FailsWith("is not a kubeconfig"));
}

TEST_F(ApiClientTest, ErrorsKeepTheirMeaningAndMessage) {
  using enum absl::StatusCode;
  const std::map<int, absl::StatusCode> codes = {
      {401, kPermissionDenied}, {403, kPermissionDenied},  {404, kNotFound}, {409, kAborted},
      {422, kInvalidArgument},  {429, kResourceExhausted}, {500, kInternal}, {503, kUnavailable}};
  for (const auto& [http, code] : codes) {
    server_.Answer({{http, R"({"message":"because"})"}});
    EXPECT_EQ(api_->Evict(pod_),
              absl::Status(code, absl::StrCat("the API server answered ", http, ": because")));
  }
  EXPECT_THAT(server_.requests(), SizeIs(codes.size()));
}

TEST_F(ApiClientTest, AShortThrottleIsTriedOnceMore) {
  server_.Answer({{429, "", "0"}, {200}, {429, "", "0"}});
  EXPECT_OK(api_->GetNode());
  EXPECT_THAT(api_->GetNode(), FailsWith("429"));
  EXPECT_THAT(server_.requests(), SizeIs(4));
}

TEST_F(ApiClientTest, BacksOffDuringAnOutageAndRecovers) {
  server_.Answer({{503}});
  size_t calls = 0;
  ASSERT_OK(sim::Await("a call that spares the server", [&] {
    EXPECT_THAT(api_->GetNode(), FailsWith("503"));
    return ++calls > server_.requests().size();
  }));
  server_.Answer({{200}});
  EXPECT_OK(sim::Await("recovery", [&] { return api_->GetNode().ok(); }));
}

TEST_F(ApiClientTest, OnePodsFailingWebhookHoldsUpNoOtherCall) {
  server_.Answer({{500}, {200}});
  EXPECT_THAT(api_->PatchPod(pod_, {{"a", "b"}}), FailsWith("500"));
  EXPECT_OK(api_->PatchNode({{"lock", std::nullopt}}, "7"));
}

TEST_F(ApiClientTest, ReadsContainersAndCanonicalQuantities) {
  server_.Answer({{200, R"({"items":[{
    "metadata":{"uid":"uid-1","namespace":"ml","name":"job",
                "ownerReferences":[{"kind":"Job","controller":true}]},
    "spec":{"initContainers":[{"name":"init"},{"name":"side","restartPolicy":"Always"}],
            "containers":[{"name":"app","resources":{"limits":{"a":"16k","b":"2Ki","cpu":"500m"},
                                                     "requests":{"a":"1","c":"1e3"}}}]},
    "status":{"phase":"Pending"}}]})"}});
  const PodObject pod = api_->ListPods().value().at(0);
  EXPECT_EQ(server_.requests().back().get_param_value("fieldSelector"), "spec.nodeName=node-1");
  EXPECT_EQ(pod.pod, pod_);
  EXPECT_TRUE(pod.pending && pod.has_controller && !pod.finished && !pod.deleting);
  ASSERT_THAT(pod.containers, SizeIs(3));
  EXPECT_EQ(pod.containers[0].kind, PodObject::Container::Kind::kInit);
  EXPECT_EQ(pod.containers[1].kind, PodObject::Container::Kind::kSidecar);
  EXPECT_THAT(pod.containers[2].limits,
              ElementsAre(Pair("a", 16000), Pair("b", 2048), Pair("c", 1000)));
}

TEST_F(ApiClientTest, AGarbledAnswerIsAnError) {
  for (const char* body : {"<html>", "[]", "{}"}) {
    server_.Answer({{200, body}});
    EXPECT_THAT(api_->GetPod("ml", "job"), FailsWith("garbled")) << body;
  }
}

TEST_F(ApiClientTest, WritesCarryTheirPreconditions) {
  ASSERT_OK(api_->PatchNode({{"lock", std::nullopt}}, "7"));
  ASSERT_OK(api_->PatchPod(pod_, {{"a", "b"}}));
  ASSERT_OK(api_->Evict(pod_));
  const std::vector<httplib::Request> sent = server_.requests();
  EXPECT_EQ(sent[0].get_header_value("Content-Type"), "application/merge-patch+json");
  EXPECT_EQ(sent[0].body, R"({"metadata":{"annotations":{"lock":null},"resourceVersion":"7"}})");
  EXPECT_EQ(sent[1].body, R"({"metadata":{"annotations":{"a":"b"},"uid":"uid-1"}})");
  EXPECT_EQ(sent[2].path, "/api/v1/namespaces/ml/pods/job/eviction");
  EXPECT_THAT(sent[2].body, HasSubstr(R"("deleteOptions":{"preconditions":{"uid":"uid-1"}})"));
}

TEST_F(ApiClientTest, ANameCannotLeaveItsPath) {
  EXPECT_THAT(api_->GetPod("ml", "../secrets"), FailsWith("is not a Kubernetes name"));
  EXPECT_THAT(api_->GetPod("..", "job"), FailsWith("is not a Kubernetes name"));
  EXPECT_THAT(server_.requests(), IsEmpty());
}

}  // namespace
}  // namespace accelslice
