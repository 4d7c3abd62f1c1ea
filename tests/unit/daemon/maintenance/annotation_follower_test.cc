#include "daemon/maintenance/annotation_follower.h"

#include "daemon/maintenance/node_annotations.h"
#include "tests/unit/daemon/ledger/rig.h"
#include "tests/unit/fake_clock.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

TEST(NodeAnnotations, AListMayBeTypedLooselyAndAReasonMayBeGarbled) {
  for (const char* reasons : {"{", "[1]", "7", R"({"toy-0": 5})"}) {
    EXPECT_THAT(ReadCordons({{kCordonAnnotation, " toy-0, C3:00.0 ,,\n"},
                             {kCordonReasonsAnnotation, reasons}})
                    .value(),
                ElementsAre(Pair("0000:c3:00.0", ""), Pair("toy-0", "")));
  }
}

class AnnotationFollowerTest : public testing::Test {
 protected:
  AnnotationFollowerTest() { Restart(); }

  void Restart() {
    follower_.reset();
    loop_.emplace(clock_);
    rig_.Restart();
    follower_.emplace(
        *loop_, state_.Path(), rig_.ledger(), 1,
        [this](const std::string& name) {
          dismissed_.push_back(name);
          return absl::OkStatus();
        },
        problems_);
  }
  void Observe(const NodeObject& node) {
    follower_->Observe(node);
    loop_->RunDueTasks();
    loop_->Join();
  }
  void Annotate(Annotations annotations) {
    Observe({.annotations = std::move(annotations), .uid = "node"});
  }
  absl::Status Reserve() { return rig_.ledger().Reserve(ToyPod("a")); }

  const FileTree state_;
  FakeClock clock_;
  Rig rig_{{ToyDevices(1)}};
  Problems problems_;
  std::vector<std::string> dismissed_;
  std::optional<Loop> loop_;
  std::optional<AnnotationFollower> follower_;
};

TEST_F(AnnotationFollowerTest, ACordonHoldsFromTheStartAndWhileTheWatchFails) {
  Annotate({{kCordonAnnotation, rig_.backends[0].devices[0].pci_address.ToString()}});
  Restart();
  EXPECT_THAT(Reserve(), FailsWith("is cordoned: by the node's annotation"));
  Observe({});
  EXPECT_THAT(Reserve(), FailsWith("is cordoned"));
  Annotate({});
  EXPECT_OK(Reserve());
}

TEST_F(AnnotationFollowerTest, AMistakeIsAProblemAndLiftsNoCordon) {
  Annotate({{kCordonAnnotation, "toy-0,toy-9"}, {kCordonReasonsAnnotation, R"({"toy-0":"fan"})"}});
  EXPECT_THAT(problems_.List(), ElementsAre(HasSubstr("toy-9")));
  Annotate({{kCordonAnnotation, std::string(20'000, 'x')}});
  EXPECT_THAT(problems_.List(), ElementsAre(HasSubstr("longer than 16 KiB")));
  Restart();
  EXPECT_THAT(Reserve(), FailsWith("is cordoned: fan"));
  Annotate({});
  EXPECT_THAT(problems_.List(), IsEmpty());
}

TEST_F(AnnotationFollowerTest, ANameIsDismissedOnlyAsItAppears) {
  Annotate({{kDismissAnnotation, "toy-7"}});
  Restart();
  Annotate({{kDismissAnnotation, "toy-7,toy-8"}});
  EXPECT_THAT(dismissed_, ElementsAre("toy-7", "toy-8"));
}

}  // namespace
}  // namespace accelslice
