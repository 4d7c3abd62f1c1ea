#include "daemon/config/reloader.h"

#include "tests/unit/fake_clock.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(ConfigReloader, ParsesARefusedFileOnlyOnce) {
  constexpr char kText[] = "version: 1\nbackends: {b: {form: whole}}\n";
  const FileTree tree({{"/config.yaml", kText}});
  std::vector<Backend> backends = {{.name = "a"}};
  FakeClock clock;
  Loop loop(clock);
  LiveConfig config({});
  Problems problems;
  int changes = 0;
  ConfigReloader reloader(loop, tree.Path("/config.yaml"), backends, config, problems,
                          [&] { ++changes; });
  const auto run = [&] {
    for (int round = 0; round < 3; ++round) {
      clock.Advance(std::chrono::seconds(1));
      loop.RunDueTasks();
    }
  };
  run();

  // From here on, a second parse would accept the same text.
  backends.front().name = "b";
  run();
  EXPECT_EQ(changes, 0);
  EXPECT_THAT(problems.List(), ElementsAre(HasSubstr("backends.b: unknown key")));

  tree.Write("/config.yaml", std::string(kText) + "# Edited.\n");
  run();
  EXPECT_EQ(changes, 1);
  EXPECT_EQ(config.Get()->ForBackend("b").form, Form::kWhole);
  EXPECT_THAT(problems.List(), ElementsAre());
}

}  // namespace
}  // namespace accelslice
