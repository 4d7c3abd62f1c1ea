// Registering with a kubelet that answers late, refuses, or drops a stream.
#include <csignal>

#include "tests/integration/node_test.h"

namespace accelslice::sim {
namespace {

using testing::Ge;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

using Registration = NodeTest;

TEST_F(Registration, ALiveStreamCountsThoughTheReplyWasLost) {
  Create({.profile = "mi210"});
  kubelet().plugins().LoseReplies();
  Must(node().StartDaemon());
  RunPod(SlicePod("slice"));
  ASSERT_EVENTUALLY(Problems(), IsEmpty());
  EXPECT_EQ(Must(daemon().Stop(SIGTERM)), 0);
  EXPECT_THAT(kubelet().plugins().OfferedSockets(), SizeIs(3));
}

TEST_F(Registration, NoSocketIsOfferedTwiceAfterADropOrARefusal) {
  Start();
  Plugins& plugins = kubelet().plugins();
  plugins.RefuseRegistrations(true);
  plugins.DropStreams();
  ASSERT_EVENTUALLY(plugins.OfferedSockets(), SizeIs(Ge(12)));
  EXPECT_THAT(Problems(), HasSubstr("failed to dial"));

  plugins.RefuseRegistrations(false);
  Must(node().AwaitReady());
  ASSERT_EVENTUALLY(Problems(), IsEmpty());
  const std::vector<std::string> offered = plugins.OfferedSockets();
  EXPECT_THAT(std::set(offered.begin(), offered.end()), SizeIs(offered.size()));
}

}  // namespace
}  // namespace accelslice::sim
