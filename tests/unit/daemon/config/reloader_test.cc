#include "daemon/config/reloader.h"

#include "tests/unit/fake_clock.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr char kByLabel[] = "version: 1\nnodes: [{matchLabels: {api: dra}, api: dra}]\n";
constexpr char kTypo[] = "version: 1\nevictAftr: 1s\n";

NodeLabels Labelled() { return {{"api", "dra"}}; }

class ConfigReloaderTest : public testing::Test {
 protected:
  // What a restart loses.
  struct Daemon {
    Daemon(Clock& clock, const ConfigSource& source, Config start, bool watches_node)
        : loop(clock),
          config(std::move(start)),
          reloader(loop, source, watches_node, config, problems, [this] { ++changes; }) {}

    Loop loop;
    LiveConfig config;
    Problems problems;
    int changes = 0;
    ConfigReloader reloader;
  };

  ConfigSource Source() const { return {tree_.Path("/config.yaml"), tree_.Path(), "n", backends_}; }

  void Start(const std::string& text, bool watches_node = true) {
    tree_.Write("/config.yaml", text);
    daemon_.emplace(clock_, Source(), LoadStartingConfig(Source()).value(), watches_node);
    RunAfter(0s);
  }

  void RunAfter(Duration duration) {
    clock_.Advance(duration);
    daemon_->loop.RunDueTasks();
    daemon_->loop.Join();
  }

  void Edit(const std::string& text) {
    tree_.Write("/config.yaml", text);
    RunAfter(1s);
    RunAfter(1s);
  }

  void Observe(std::optional<NodeLabels> labels) {
    daemon_->reloader.ObserveLabels(std::move(labels));
    RunAfter(0s);
  }

  Config InForce() const { return *daemon_->config.Get(); }
  bool Dra() const { return InForce().GivesAnyToDra(); }
  std::vector<std::string> Listed() const { return daemon_->problems.List(); }

  const FileTree tree_ = {};
  std::vector<Backend> backends_ = {{.name = "a", .resources = {"a.com/x", "a.com/y"}}};
  FakeClock clock_;
  std::optional<Daemon> daemon_;
};

TEST_F(ConfigReloaderTest, ParsesARefusedFileOnlyOnce) {
  const std::string text = "version: 1\nbackends: {b: {form: whole}}\n";
  Start("version: 1\n");
  Edit(text);

  // From here on, a second parse would accept the same text.
  backends_.front().name = "b";
  Edit(text);
  EXPECT_EQ(daemon_->changes, 0);
  EXPECT_THAT(Listed(), ElementsAre(HasSubstr("backends.b: unknown key")));

  Edit(text + "# Edited.\n");
  EXPECT_EQ(daemon_->changes, 1);
  EXPECT_EQ(InForce().ForBackend("b").form, Form::kWhole);
  EXPECT_THAT(Listed(), IsEmpty());
}

TEST_F(ConfigReloaderTest, ALabelAppliesAtOnceAndAnUnrelatedOneChangesNothing) {
  Start(kByLabel);
  Observe(NodeLabels());
  EXPECT_FALSE(Dra());
  Observe(Labelled());
  EXPECT_TRUE(Dra());
  const int changes = daemon_->changes;
  Observe(NodeLabels{{"api", "dra"}, {"zone", "b"}});
  EXPECT_EQ(daemon_->changes, changes);
  Observe(NodeLabels());
  EXPECT_FALSE(Dra());
  EXPECT_THAT(Listed(), IsEmpty());
}

TEST_F(ConfigReloaderTest, AFailedWatchLeavesTheLabelsAsTheyWere) {
  Start(kByLabel);
  Observe(Labelled());
  Observe(std::nullopt);
  EXPECT_TRUE(Dra());
  EXPECT_THAT(Listed(), ElementsAre(HasSubstr("last known labels")));
  Observe(Labelled());
  EXPECT_THAT(Listed(), IsEmpty());
}

TEST_F(ConfigReloaderTest, LabelsApplyToTheLastGoodFileWhileTheFileIsBad) {
  Start(kByLabel);
  Observe(NodeLabels());
  Start(kTypo);
  Observe(Labelled());
  EXPECT_TRUE(Dra());
  EXPECT_THAT(Listed(), ElementsAre(HasSubstr("line 2: evictAftr")));
}

TEST_F(ConfigReloaderTest, AFileWithoutMatchLabelsWaitsForNothing) {
  Start("version: 1\nnodes: [{names: [n], api: dra}]");
  EXPECT_TRUE(Dra());
  Observe(std::nullopt);
  EXPECT_THAT(Listed(), IsEmpty());
}

TEST_F(ConfigReloaderTest, AFirstStartWaitsForTheLabelsAndSaysSo) {
  Start(kByLabel);
  EXPECT_THAT(Listed(), IsEmpty());
  Observe(std::nullopt);
  RunAfter(1h);
  EXPECT_TRUE(InForce().provisional);
  EXPECT_THAT(Listed(), ElementsAre(HasSubstr("waiting to serve devices")));
  Observe(Labelled());
  EXPECT_TRUE(Dra());
  EXPECT_THAT(Listed(), IsEmpty());
}

TEST_F(ConfigReloaderTest, ARestartPrefersTheLiveLabelsToTheSavedOnes) {
  Start(kByLabel);
  Observe(Labelled());
  Start(kByLabel);
  RunAfter(ConfigReloader::kPatience - 1ms);
  EXPECT_TRUE(InForce().provisional);
  EXPECT_FALSE(Dra());
  Observe(NodeLabels());
  EXPECT_FALSE(InForce().provisional);
  EXPECT_FALSE(Dra());
}

TEST_F(ConfigReloaderTest, ARestartInAnOutageGoesByTheSavedLabels) {
  Start(kByLabel);
  Observe(Labelled());

  Start(kByLabel);
  Observe(std::nullopt);
  EXPECT_TRUE(Dra());

  // The API server does not even refuse.
  Start(kByLabel);
  RunAfter(ConfigReloader::kPatience);
  EXPECT_TRUE(Dra());

  Start(kByLabel, /*watches_node=*/false);
  EXPECT_TRUE(Dra());
  EXPECT_THAT(Listed(), ElementsAre(HasSubstr("no API access")));
}

TEST_F(ConfigReloaderTest, WithoutApiAccessItServesAndSaysThatMatchLabelsCannotApply) {
  Start(kByLabel, /*watches_node=*/false);
  EXPECT_FALSE(InForce().provisional);
  EXPECT_THAT(Listed(), ElementsAre(HasSubstr("matchLabels cannot apply")));
}

TEST_F(ConfigReloaderTest, AFileThatGainsMatchLabelsWaitsForTheLabelsBehindTheLastGoodOne) {
  Start("version: 1\n");
  Observe(std::nullopt);
  Edit(kByLabel);
  EXPECT_EQ(InForce().text, "version: 1\n");

  Start(kByLabel);
  Observe(std::nullopt);
  EXPECT_EQ(InForce().text, "version: 1\n");
  EXPECT_THAT(Listed(), ElementsAre(HasSubstr("cannot watch its node")));
  Observe(Labelled());
  EXPECT_TRUE(Dra());
}

TEST_F(ConfigReloaderTest, LabelsThatSelectContradictingEntriesAreRefusedAlsoAtAStart) {
  constexpr char kText[] = R"(version: 1
nodes:
  - {matchLabels: {x: ""}, resourceNames: {a.com/x: b.com/z}}
  - {matchLabels: {y: ""}, resourceNames: {a.com/y: b.com/z}}
)";
  Start(kText);
  Observe(NodeLabels{{"x", ""}});
  for (int start = 0; start < 2; ++start) {
    Observe(NodeLabels{{"x", ""}, {"y", ""}});
    EXPECT_FALSE(InForce().provisional);
    EXPECT_THAT(InForce().matched_nodes, ElementsAre("nodes[0]"));
    EXPECT_THAT(Listed(), ElementsAre(HasSubstr("collide")));
    Start(kText);
  }
}

TEST_F(ConfigReloaderTest, AStartOnABadEmptyOrMissingFileTakesTheLastGoodOneByteForByte) {
  const std::string good = "version: 1\r\n# caf\xE9\r\napi: dra\r\n";
  Start("version: 1\n");
  Edit(good);
  for (const char* bad : {kTypo, ""}) {
    Start(bad);
    EXPECT_EQ(InForce().text, good);
    EXPECT_THAT(Listed(), ElementsAre(HasSubstr("keeping the last good configuration")));
  }
  tree_.Remove("/config.yaml");
  EXPECT_EQ(LoadStartingConfig(Source()).value().text, good);
}

TEST_F(ConfigReloaderTest, WithNoGoodFileAStartFailsWithTheFilesOwnError) {
  tree_.Write("/config.yaml", kTypo);
  EXPECT_THAT(LoadStartingConfig(Source()), FailsWith("evictAftr"));
  tree_.Write("/last-good-config.yaml", "version: 2\n");
  EXPECT_THAT(LoadStartingConfig(Source()), FailsWith("evictAftr"));
}

TEST_F(ConfigReloaderTest, SavedLabelsThatAreDamagedOrOfALaterVersionAreUnknown) {
  tree_.Write("/node-labels.json", R"({"version": 1, "labels": {"api": "dra"}})");
  EXPECT_EQ(ReadLastGood(tree_.Path()).labels, Labelled());
  for (const char* file : {"", "[]", R"({"version": 1})", R"({"version": 1, "labels": {"a": 1}})",
                           R"({"version": 2, "labels": {}})"}) {
    tree_.Write("/node-labels.json", file);
    EXPECT_EQ(ReadLastGood(tree_.Path()).labels, std::nullopt) << file;
  }
}

TEST_F(ConfigReloaderTest, AFailedSaveIsReportedAndTriedAgain) {
  tree_.Write("/last-good-config.yaml/in-the-way", "");
  Start("version: 1\napi: dra\n");
  EXPECT_TRUE(Dra());
  EXPECT_THAT(Listed(), ElementsAre(HasSubstr("saving the last good configuration")));
  tree_.Remove("/last-good-config.yaml");
  RunAfter(1min);
  EXPECT_THAT(Listed(), IsEmpty());
  EXPECT_EQ(ReadLastGood(tree_.Path()).text, InForce().text);
}

}  // namespace
}  // namespace accelslice
