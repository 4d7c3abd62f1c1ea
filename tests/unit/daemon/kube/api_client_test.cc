#include "daemon/kube/api_client.h"

#include <future>

#include "absl/strings/substitute.h"
#include "tests/unit/daemon/kube/tls_server.h"
#include "tests/unit/fake_clock.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::SizeIs;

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
    return ConnectApi(files_.Path("/kubeconfig"), "node-1", clock_);
  }
  static std::string Cluster(const std::string& url, const Identity& authority) {
    return absl::Substitute("server: '$0', certificate-authority-data: $1", url,
                            authority.CertificateData());
  }
  std::string Authorization() {
    return server_.requests().back().get_header_value("Authorization");
  }

  mutable FakeClock clock_;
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
      {401, kPermissionDenied},   {403, kPermissionDenied}, {404, kNotFound},
      {410, kFailedPrecondition}, {409, kAborted},          {422, kInvalidArgument},
      {429, kResourceExhausted},  {500, kInternal},         {503, kUnavailable}};
  for (const auto& [http, code] : codes) {
    server_.Answer({{http, R"({"message":"because"})", "60"}});
    clock_.Advance(std::chrono::minutes(2));
    EXPECT_EQ(api_->Evict({pod_}),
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

TEST_F(ApiClientTest, ALongRetryAfterHoldsAllCallsUntilThen) {
  for (const int code : {429, 503}) {
    const size_t before = server_.requests().size();
    server_.Answer({{code, "", "32"}, {200}});
    EXPECT_THAT(api_->GetNode(), FailsWith(absl::StrCat(code)));
    clock_.Advance(std::chrono::seconds(31));
    EXPECT_THAT(api_->PatchAllocatable({{"a", 1}}), FailsWith(absl::StrCat(code)));
    EXPECT_THAT(api_->pods().Watch("1", [](const auto&) {}, {}), FailsWith(absl::StrCat(code)));
    EXPECT_THAT(server_.requests(), SizeIs(before + 1));
    clock_.Advance(std::chrono::seconds(9));
    EXPECT_OK(api_->GetNode());
  }
}

TEST_F(ApiClientTest, ADisruptionBudgetHoldsUpNoOtherCall) {
  server_.Answer(
      {{429, R"({"message":"budget","details":{"causes":[{"reason":"DisruptionBudget"}]}})", "10"},
       {200}});
  EXPECT_THAT(api_->Evict({pod_}), FailsWith("budget"));
  EXPECT_OK(api_->GetNode());
}

TEST_F(ApiClientTest, BacksOffDuringAnOutageAndRecovers) {
  server_.Answer({{503}, {200}});
  EXPECT_THAT(api_->GetNode(), FailsWith("503"));
  EXPECT_THAT(api_->GetNode(), FailsWith("503"));
  EXPECT_THAT(server_.requests(), SizeIs(1));
  clock_.Advance(std::chrono::seconds(5));
  EXPECT_OK(api_->GetNode());
}

TEST_F(ApiClientTest, CallsShareOneConnection) {
  ASSERT_OK(api_->GetNode());
  ASSERT_OK(api_->PatchNode({{"a", "b"}}, ""));
  ASSERT_OK(api_->GetNode());
  const std::vector<httplib::Request> sent = server_.requests();
  EXPECT_EQ(sent[0].remote_port, sent[2].remote_port);
  EXPECT_EQ(sent[2].method + sent[2].body, "GET");
}

TEST_F(ApiClientTest, TheCertificateIsCheckedAgainstTlsServerName) {
  const Identity identity("DNS:kubernetes.test");
  Server server(identity);
  const std::string cluster = Cluster(server.url(), identity) + ", tls-server-name: ";
  EXPECT_OK(Connect(cluster + "kubernetes.test", "").value()->GetNode());
  EXPECT_THAT(Connect(cluster + "other.test", "").value()->GetNode(), FailsWith("SSL"));
}

TEST_F(ApiClientTest, AProxyUrlIsAskedForATunnelWhateverTheEnvironmentSays) {
  httplib::Server proxy;
  std::promise<std::string> asked;
  proxy.set_pre_routing_handler([&](const httplib::Request& request, httplib::Response& response) {
    asked.set_value(request.method + " " + request.target);
    response.status = 407;
    return httplib::Server::HandlerResponse::Handled;
  });
  const std::string url = absl::StrCat("http://127.0.0.1:", proxy.bind_to_any_port("127.0.0.1"));
  const std::jthread thread([&] { proxy.listen_after_bind(); });
  setenv("no_proxy", "*", 1);
  EXPECT_THAT(Connect(cluster_ + ", proxy-url: '" + url + "'", "").value()->GetNode(),
              FailsWith("407"));
  EXPECT_EQ(asked.get_future().get(), absl::StrCat("CONNECT 127.0.0.1:", server_.port()));
  EXPECT_THAT(server_.requests(), IsEmpty());

  unsetenv("no_proxy");
  unsetenv("NO_PROXY");
  setenv("https_proxy", url.c_str(), 1);
  EXPECT_OK(api_->GetNode());
  unsetenv("https_proxy");
  proxy.stop();
  EXPECT_THAT(Connect(cluster_ + ", proxy-url: 'proxy:3128'", ""), FailsWith("proxy-url is not"));
}

TEST_F(ApiClientTest, AWatchGivesEachEventAsItArrivesUntilItIsStopped) {
  server_.Answer(
      {{.body = R"({"type":"ADDED","object":{"metadata":{"uid":"u","resourceVersion":"8"}}}
{"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"9"}}}
{"type":"DELETED","object":{"metadata":{"uid":"u","resourceVersion":"10"}}}
)",
        .stays_open = true}});
  using enum WatchEvent<NodeObject>::Type;
  std::vector<std::pair<WatchEvent<NodeObject>::Type, std::string>> events;
  std::promise<void> all_seen;
  std::jthread watcher([&](const std::stop_token& stop) {
    const auto keep = [&](const WatchEvent<NodeObject>& event) {
      events.emplace_back(event.type, event.uid + event.object.resource_version);
      if (event.type == kDeleted) all_seen.set_value();
    };
    EXPECT_FALSE(api_->nodes().Watch("7", keep, stop).ok());
  });
  all_seen.get_future().wait();
  watcher = {};
  EXPECT_THAT(events, ElementsAre(Pair(kOpened, ""), Pair(kChanged, "u8"), Pair(kBookmark, "9"),
                                  Pair(kDeleted, "u10")));
  EXPECT_THAT(
      server_.requests().back().target,
      HasSubstr("metadata.name%3Dnode-1&watch=true&allowWatchBookmarks=true&resourceVersion=7"));
}

TEST_F(ApiClientTest, AWatchEndsWithAnErrorEventOrAGarbledOne) {
  const auto watch = [&](const std::string& line) {
    server_.Answer({{.body = line + "\n", .stays_open = true}});
    return api_->pods().Watch("7", [](const auto&) {}, {});
  };
  EXPECT_EQ(watch(R"({"type":"ERROR","object":{"code":410,"message":"too old"}})"),
            absl::FailedPreconditionError("the API server answered 410: too old"));
  EXPECT_THAT(watch(R"({"type":"ADDED"})"), FailsWith("garbled"));
}

TEST_F(ApiClientTest, OnePodsFailingWebhookHoldsUpNoOtherCall) {
  server_.Answer({{500}, {200}});
  EXPECT_THAT(api_->PatchPod(pod_, {{"a", "b"}}), FailsWith("500"));
  EXPECT_OK(api_->PatchNode({{"lock", std::nullopt}}, "7"));
}

TEST_F(ApiClientTest, ReadsContainersAndCanonicalQuantities) {
  server_.Answer({{200, R"({"metadata":{"resourceVersion":"3"},"items":[{
    "metadata":{"uid":"uid-1","namespace":"ml","name":"job",
                "ownerReferences":[{"kind":"Job","controller":true}]},
    "spec":{"initContainers":[{"name":"init"},{"name":"side","restartPolicy":"Always"}],
            "containers":[{"name":"app","resources":{"limits":{"a":"16k","b":"2Ki","cpu":"500m"},
                                                     "requests":{"a":"1","c":"1e3"}}}]},
    "status":{"phase":"Pending"}}]})"}});
  const PodObject pod = api_->pods().List().value().items.at("uid-1");
  EXPECT_EQ(server_.requests().back().get_param_value("fieldSelector"), "spec.nodeName=node-1");
  EXPECT_EQ(pod.pod, pod_);
  EXPECT_TRUE(pod.pending && pod.has_controller && !pod.finished && !pod.deleting);
  ASSERT_THAT(pod.containers, SizeIs(3));
  EXPECT_EQ(pod.containers[0].kind, PodObject::Container::Kind::kInit);
  EXPECT_EQ(pod.containers[1].kind, PodObject::Container::Kind::kSidecar);
  EXPECT_THAT(pod.containers[2].limits,
              ElementsAre(Pair("a", 16000), Pair("b", 2048), Pair("c", 1000)));
}

TEST_F(ApiClientTest, ReadsWhatDecidesAPodsTurn) {
  server_.Answer({{200, R"({
    "metadata":{"uid":"u","namespace":"ml","name":"a","creationTimestamp":"1970-01-01T00:01:00Z",
      "ownerReferences":[{"apiVersion":"batch/v1","kind":"Job","name":"train","controller":true}]},
    "spec":{"priority":-5,"preemptionPolicy":"Never","restartPolicy":"OnFailure"}})"}});
  const PodObject pod = api_->GetPod("ml", "a").value();
  EXPECT_EQ(pod.job, "train");
  EXPECT_EQ(pod.created, absl::FromUnixSeconds(60));
  EXPECT_EQ(pod.priority, -5);
  EXPECT_FALSE(pod.may_preempt);
  EXPECT_TRUE(pod.runs_to_completion);
}

TEST_F(ApiClientTest, AJobIgnoresEvictionsOnlyIfNoEarlierRuleCouldCountThem) {
  const auto ignores = [&](const std::string& rules) {
    server_.Answer({{200, R"({"spec":{"podFailurePolicy":{"rules":[)" + rules + "]}}}"}});
    return api_->JobIgnoresEviction({.pod = pod_, .job = "train"}).value();
  };
  const std::string ignore =
      R"({"action":"Ignore","onPodConditions":[{"type":"DisruptionTarget"}]})";
  EXPECT_TRUE(ignores(ignore));
  EXPECT_FALSE(ignores(R"({"action":"FailJob","onExitCodes":{}},)" + ignore));
  EXPECT_FALSE(ignores(""));
  EXPECT_EQ(server_.requests().back().path, "/apis/batch/v1/namespaces/ml/jobs/train");
}

TEST_F(ApiClientTest, ACheckOfAnEvictionIsADryRun) {
  ASSERT_OK(api_->CheckEviction({pod_}));
  EXPECT_THAT(server_.requests().back().body, HasSubstr(R"("dryRun":["All"])"));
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
  ASSERT_OK(api_->Evict({pod_, "12"}));
  const std::vector<httplib::Request> sent = server_.requests();
  EXPECT_EQ(sent[0].get_header_value("Content-Type"), "application/strategic-merge-patch+json");
  EXPECT_EQ(sent[0].body, R"({"metadata":{"annotations":{"lock":null},"resourceVersion":"7"}})");
  EXPECT_EQ(sent[1].body, R"({"metadata":{"annotations":{"a":"b"},"uid":"uid-1"}})");
  EXPECT_EQ(sent[2].path, "/api/v1/namespaces/ml/pods/job/eviction");
  EXPECT_THAT(
      sent[2].body,
      HasSubstr(R"("deleteOptions":{"preconditions":{"resourceVersion":"12","uid":"uid-1"}})"));
}

TEST_F(ApiClientTest, APendingPodIsDeletedOnlyAsItWasMarked) {
  server_.Answer(
      {{200, R"({"metadata":{"uid":"uid-1","namespace":"ml","name":"job","resourceVersion":"13"},
                 "spec":{}})"}});
  ASSERT_OK(api_->EvictPending({pod_, "12"}));
  const std::vector<httplib::Request> sent = server_.requests();
  ASSERT_EQ(sent.size(), 2);
  EXPECT_EQ(sent[0].path, "/api/v1/namespaces/ml/pods/job/status");
  EXPECT_THAT(sent[0].body, HasSubstr(R"("metadata":{"resourceVersion":"12","uid":"uid-1"})"));
  EXPECT_THAT(sent[0].body, HasSubstr("DisruptionTarget"));
  EXPECT_EQ(sent[1].method, "DELETE");
  EXPECT_EQ(sent[1].body, R"({"preconditions":{"resourceVersion":"13","uid":"uid-1"}})");
}

TEST_F(ApiClientTest, AnEventsTextCannotSteerATerminal) {
  ASSERT_OK(api_->RecordEvent({pod_, "DeviceFailed", "a\x1b[2Jb"}));
  EXPECT_THAT(server_.requests().back().body, HasSubstr(R"(a\\x1b[2Jb)"));
}

TEST_F(ApiClientTest, ANameCannotLeaveItsPath) {
  EXPECT_THAT(api_->GetPod("ml", "../secrets"), FailsWith("is not a Kubernetes name"));
  EXPECT_THAT(api_->GetPod("..", "job"), FailsWith("is not a Kubernetes name"));
  EXPECT_THAT(server_.requests(), IsEmpty());
}

}  // namespace
}  // namespace accelslice
