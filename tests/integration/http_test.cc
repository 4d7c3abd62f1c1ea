// The daemon's HTTP port under awkward clients and awkward text.
#include <cstring>
#include <filesystem>
#include <list>

#include "tests/integration/node_test.h"
#include "tests/unit/daemon/status/raw_client.h"

namespace accelslice::sim {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

using Http = NodeTest;

TEST_F(Http, PodsStartAndProbesPassAmongStalledClients) {
  Start();
  std::list<RawClient> stalled;
  for (int i = 0; i < 300; ++i) stalled.emplace_back(node().Url()).Send("GET /metrics HT");
  RunPod(SlicePod("slice"));
  EXPECT_EQ(Must(node().Get("/healthz")).code, 200);
  EXPECT_THAT(Must(node().Get("/metrics")).body, HasSubstr(R"(pod="slice",container="main")"));
}

TEST_F(Http, ACordonsReasonStaysText) {
  Start();
  const auto cordon =
      Must(node().Command({"cordon", Status().devices(0).id(), "--reason=<u>\"\nx"}));
  ASSERT_EQ(cordon.exit_status, 0) << cordon.log;
  EXPECT_THAT(Must(node().Get("/")).body,
              AllOf(HasSubstr("&lt;u&gt;&quot;\\nx"), Not(HasSubstr("<u>"))));
  EXPECT_THAT(Must(node().Command({"status"})).output, HasSubstr("is cordoned: <u>\"\\nx\n"));
  EXPECT_THAT(daemon().Log(), HasSubstr("<u>\"\\nx"));
}

TEST_F(Http, AConfigurationInLatin1IsShownAsUtf8) {
  Start({.profile = "mi210", .config = QuickConfig("# caf\xE9\n")});
  EXPECT_THAT(Status().config(), HasSubstr("caf\uFFFD"));
}

TEST_F(Http, ADaemonWhosePortIsTakenSaysSoAndNeverRegisters) {
  const std::unique_ptr<Node> other = Must(Node::Start({}));
  const std::string address = other->Url().substr(std::strlen("http://"));
  Create({.profile = "mi210", .port = std::stoi(address.substr(address.find(':') + 1))});
  // A socket that came and went would change this.
  const auto untouched = std::filesystem::file_time_type::clock::now() - std::chrono::hours(1);
  std::filesystem::last_write_time(node().device_plugin_dir(), untouched);

  // A daemon that bound its port last would race with its own exit, so once would prove little.
  for (int round = 0; round < 10; ++round) {
    const CommandResult result = Must(node().Command({"serve"}));
    EXPECT_EQ(result.exit_status, 1);
    EXPECT_THAT(result.log, AllOf(HasSubstr(address), HasSubstr("Address already in use")));
  }
  EXPECT_EQ(kubelet().plugins().registrations(), 0);
  EXPECT_TRUE(std::filesystem::last_write_time(node().device_plugin_dir()) == untouched);
}

}  // namespace
}  // namespace accelslice::sim
