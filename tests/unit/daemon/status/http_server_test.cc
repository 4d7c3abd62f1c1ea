#include "daemon/status/http_server.h"

#include <sys/stat.h>

#include <atomic>
#include <filesystem>
#include <list>

#include "absl/strings/str_replace.h"
#include "daemon/status/client.h"
#include "daemon/status/client_limits.h"
#include "httplib.h"
#include "tests/unit/daemon/status/raw_client.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using testing::StartsWith;

HttpServer::Sources NotReady() {
  api::Status status;
  status.set_version("1.2.3");
  return {[=] { return status; }, [] { return absl::UnavailableError("no kubelet"); }};
}

std::string Version(const absl::StatusOr<api::Status>& status) {
  return status.ok() ? status->version() : status.status().ToString();
}

std::string Answer(const httplib::Result& reply) {
  return reply ? std::to_string(reply->status) + " " + reply->body : "no answer";
}

TEST(HttpServer, AnswersOnlyReadsOfItsRoutes) {
  const auto server = HttpServer::ListenTcp("127.0.0.1:0", NotReady());
  ASSERT_OK(server);
  httplib::Client client("http://" + (*server)->address());
  EXPECT_EQ(Answer(client.Get("/healthz")), "200 ok\n");
  EXPECT_EQ(Answer(client.Head("/healthz")), "200 ");
  EXPECT_EQ(Answer(client.Get("/readyz")), "503 no kubelet\n");
  EXPECT_THAT(Answer(client.Get("/other")), StartsWith("404 not found"));
  EXPECT_THAT(Answer(client.Delete("/v1/status")), StartsWith("405"));
  EXPECT_EQ(Version(FetchStatusTcp((*server)->address())), "1.2.3");
}

class Listening : public testing::Test {
 protected:
  void SetUp() override {
    HttpServer::Sources sources = NotReady();
    sources.cordon = [](auto&, auto&) { return "cordoned"; };
    auto server = HttpServer::ListenTcp("127.0.0.1:0", sources);
    ASSERT_OK(server);
    server_ = *std::move(server);
  }

  RawClient Connect() const { return RawClient(server_->address()); }

  std::string Ask(const std::string& request) const {
    const RawClient client = Connect();
    client.Send(absl::StrReplaceAll(request, {{"\r\n\r\n", "\r\nConnection: close\r\n\r\n"}}));
    return client.Receive();
  }

 private:
  std::unique_ptr<HttpServer> server_;
};

TEST_F(Listening, TcpCannotCordon) {
  EXPECT_THAT(Ask("POST /v1/cordon?device=d HTTP/1.1\r\n\r\n"), StartsWith("HTTP/1.1 405"));
  EXPECT_THAT(Ask("GET /v1/cordon?device=d HTTP/1.1\r\n\r\n"), StartsWith("HTTP/1.1 404"));
}

TEST_F(Listening, RefusesOversizedAndMalformedRequests) {
  EXPECT_THAT(Ask(std::string(ClientLimits::kMaxRequestBytes, 'x')), StartsWith("HTTP/1.1 431"));
  EXPECT_THAT(Ask("nonsense\r\n\r\n"), StartsWith("HTTP/1.1 400"));
}

TEST_F(Listening, ServesThePageWholeWithItsPolicy) {
  EXPECT_THAT(Ask("GET / HTTP/1.1\r\nRange: bytes=0-1,0-1\r\nAccept-Encoding: br\r\n\r\n"),
              testing::AllOf(StartsWith("HTTP/1.1 200"), testing::EndsWith("</html>\n"),
                             testing::HasSubstr("Content-Security-Policy: default-src 'none'")));
}

TEST_F(Listening, AScraperKeepsItsConnectionBeyondTheLimitsOfOneRequest) {
  const RawClient scraper = Connect();
  const std::string request =
      "GET /metrics HTTP/1.1\r\nPadding: " + std::string(9000, 'x') + "\r\n\r\n";
  for (int scrape = 0; scrape < 3; ++scrape) {
    scraper.Send(request);
    EXPECT_THAT(scraper.ReceiveSome(), StartsWith("HTTP/1.1 200"));
    // A silent client is cut off meanwhile, so that much time has passed.
    if (scrape == 0) {
      EXPECT_EQ(Connect().Receive(), "");
    }
  }
}

TEST_F(Listening, CutsOffAClientThatStallsInItsSecondRequest) {
  const RawClient client = Connect();
  client.Send("GET /healthz HTTP/1.1\r\n\r\n");
  EXPECT_THAT(client.ReceiveSome(), StartsWith("HTTP/1.1 200"));
  client.Send("GET /healthz HT");
  EXPECT_EQ(client.Receive(), "");
}

TEST_F(Listening, SurvivesClientsThatLeaveOrFloodBeforeTheyAreAnswered) {
  std::string flood;
  for (int i = 0; i < 2000; ++i) flood += "GET / HTTP/1.1\r\n\r\n";
  for (int i = 0; i < 200; ++i) Connect().Send(flood.substr(0, i * 180));
  EXPECT_THAT(Ask("GET /healthz HTTP/1.1\r\n\r\n"), StartsWith("HTTP/1.1 200"));
}

TEST_F(Listening, CutsOffAClientThatTrickles) {
  const RawClient slow = Connect();
  // The pause is the client's pace, at which the size limit is out of reach.
  constexpr std::chrono::milliseconds kPace{100};
  int sent = 0;
  for (; sent < 600 && slow.Send("x"); ++sent) std::this_thread::sleep_for(kPace);
  EXPECT_LT(sent, 600);
}

TEST_F(Listening, ANewClientDisplacesTheOldestAndIsServed) {
  std::list<RawClient> stalled;
  for (size_t i = 0; i < ClientLimits::kMaxClients; ++i) {
    stalled.emplace_back(Connect()).Send("GET /healthz HTTP/1.1\r\n");
  }
  EXPECT_THAT(Ask("GET /healthz HTTP/1.1\r\n\r\n"), StartsWith("HTTP/1.1 200"));
  stalled.front().Send("\r\n");
  EXPECT_EQ(stalled.front().Receive(), "");
  stalled.back().Send("Connection: close\r\n\r\n");
  EXPECT_THAT(stalled.back().Receive(), StartsWith("HTTP/1.1 200"));
}

TEST(HttpServer, LivenessFailsWithItsCause) {
  HttpServer::Sources sources = NotReady();
  sources.live = [] { return absl::DeadlineExceededError("stuck"); };
  const auto server = HttpServer::ListenTcp("127.0.0.1:0", sources).value();
  EXPECT_EQ(Answer(httplib::Client("http://" + server->address()).Get("/healthz")), "503 stuck\n");
}

TEST(HttpServer, APortIsTakenUntilItsServerEnds) {
  auto first = HttpServer::ListenTcp("127.0.0.1:0", NotReady());
  ASSERT_OK(first);
  const std::string address = (*first)->address();
  EXPECT_THAT(HttpServer::ListenTcp(address, NotReady()), FailsWith("already in use"));
  EXPECT_OK(FetchStatusTcp(address));
  first->reset();
  EXPECT_OK(HttpServer::ListenTcp(address, NotReady()));
}

TEST(HttpServer, RefusesMalformedAddresses) {
  for (const char* address : {"", "9410", "::1:9410", "[::1]", "127.0.0.1:", "127.0.0.1:65536"}) {
    EXPECT_THAT(HttpServer::ListenTcp(address, NotReady()), FailsWith("is not an address"));
  }
  EXPECT_THAT(HttpServer::ListenUnix(std::string(108, 'x'), NotReady()), FailsWith("107 bytes"));
}

TEST(HttpServer, ReplacesAStaleSocketWithAPrivateOneAndRemovesIt) {
  const FileTree tree;
  const std::string path = tree.Path("/admin.sock");
  ASSERT_EQ(mknod(path.c_str(), S_IFSOCK | 0666, 0), 0);
  EXPECT_THAT(FetchStatusUnix(path), FailsWith("may not be running"));
  auto server = HttpServer::ListenUnix(path, NotReady());
  ASSERT_OK(server);
  EXPECT_EQ(std::filesystem::status(path).permissions(), std::filesystem::perms{0600});
  EXPECT_THAT(HttpServer::ListenUnix(path, NotReady()), FailsWith("already in use"));
  EXPECT_EQ(Version(FetchStatusUnix(path)), "1.2.3");
  server->reset();
  EXPECT_THAT(FetchStatusUnix(path), FailsWith(path + ": No such file"));
}

TEST(HttpServer, ACordonsReasonArrivesUnchanged) {
  const FileTree tree;
  HttpServer::Sources sources = NotReady();
  sources.cordon = [](const std::string& device, const std::optional<std::string>& reason) {
    return device + "|" + reason.value_or("none");
  };
  const auto server = HttpServer::ListenUnix(tree.Path("/admin.sock"), sources);
  ASSERT_OK(server);
  const std::string reason = "a+b & c=100% ?é%41";
  EXPECT_EQ(PostCordon((*server)->address(), "0:1", reason).value(), "0:1|" + reason + "\n");
  EXPECT_EQ(PostCordon((*server)->address(), "0:1", std::nullopt).value(), "0:1|none\n");
}

TEST(HttpServer, LeavesAFileThatIsNoSocket) {
  const FileTree tree;
  tree.Write("/admin.sock", "data");
  EXPECT_THAT(HttpServer::ListenUnix(tree.Path("/admin.sock"), NotReady()), FailsWith("in use"));
  EXPECT_EQ(std::filesystem::file_size(tree.Path("/admin.sock")), 4U);
}

TEST(Client, IgnoresUnknownFieldsButNotGarbage) {
  httplib::Server newer;
  std::atomic<const char*> body = R"({"version": "9", "novelty": [1]})";
  newer.Get("/v1/status", [&](const httplib::Request&, httplib::Response& response) {
    response.set_content(body.load(), "application/json");
  });
  const std::string address = "127.0.0.1:" + std::to_string(newer.bind_to_any_port("127.0.0.1"));
  const std::jthread thread([&] { newer.listen_after_bind(); });
  EXPECT_EQ(Version(FetchStatusTcp(address)), "9");
  body = "<html>";
  EXPECT_THAT(FetchStatusTcp(address), FailsWith("did not answer with a status"));
  newer.stop();
}

}  // namespace
}  // namespace accelslice
