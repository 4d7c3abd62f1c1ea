// The daemon's HTTP port under awkward clients and awkward text.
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

}  // namespace
}  // namespace accelslice::sim
