#include "daemon/config/config.h"

#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

std::vector<Backend> Backends() {
  return {{.name = "a", .resources = {"a.com/gpu"}, .settings = {{"mode", {"fast", "safe"}}}},
          {.name = "b",
           .resources = {"b.com/npu"},
           .number_settings = {{"most", {1, 8}}},
           .library = VendorLibrary()}};
}

absl::StatusOr<Config> Parse(const std::string& yaml) { return ParseConfig(yaml, Backends()); }

constexpr char kFull[] = R"(version: 1
probeInterval: 100ms
cdiSettleTime: 0s
backends:
  a: {enabled: false, form: sliced, mode: safe}
resourceNames:
  a.com/gpu: example.com/gpu
models:
  Big One: {enabled: true, form: either, resource: example.com/big}
devices:
  0000:c3:00.0: {form: whole}
  a-1: {form: either}
)";

TEST(Config, AnEmptyFileMeansTheDefaults) {
  for (const char* yaml : {"", "# nothing\n", "---\n", "version: 1\ndevices:\n"}) {
    EXPECT_EQ(Parse(yaml), absl::StatusOr<Config>(Config())) << yaml;
  }
}

TEST(Config, ReadsEveryKey) {
  const auto config = Parse(kFull);
  ASSERT_OK(config);
  EXPECT_EQ(config->probe_interval.count(), 100);
  EXPECT_EQ(config->cdi_settle_time.count(), 0);
  EXPECT_EQ(config->ForBackend("a"),
            (Config::BackendConfig{false, Form::kSliced, {{"mode", "safe"}}}));
  EXPECT_EQ(config->ForBackend("b").enabled, std::nullopt);
  EXPECT_EQ(config->ResourceName("a.com/gpu"), "example.com/gpu");
  EXPECT_EQ(config->ResourceName("b.com/npu"), "b.com/npu");
}

TEST(Config, PreemptionIsOffUnlessAskedFor) {
  EXPECT_FALSE(Config().preempt_for_priority);
  EXPECT_TRUE(Parse("version: 1\npreemptForPriority: true").value().preempt_for_priority);
}

TEST(Config, ANumberReachesTheBackendInOneSpelling) {
  for (const std::string number : {"8", "'8'", "+8", "08"}) {
    const auto config = Parse("version: 1\nbackends: {b: {most: " + number + "}}");
    ASSERT_OK(config);
    EXPECT_EQ(config->ForBackend("b").settings, (Settings{{"most", "8"}})) << number;
  }
}

TEST(Config, TheMostSpecificFormWins) {
  const auto config = Parse(kFull);
  ASSERT_OK(config);
  Device device{.backend = "b", .form = Form::kWhole};
  EXPECT_EQ(config->FormOf(device), Form::kWhole);
  device.backend = "a";
  EXPECT_EQ(config->FormOf(device), Form::kSliced);
  device.model = "Big One";
  EXPECT_EQ(config->FormOf(device), Form::kEither);
  device.pci_address.bus = 0xc3;
  EXPECT_EQ(config->FormOf(device), Form::kWhole);
  device.id = DeviceId("a-1");
  EXPECT_EQ(config->FormOf(device), Form::kEither);
}

TEST(Config, TheMostSpecificApiWins) {
  const auto config = Parse(R"(version: 1
api: dra
backends: {a: {api: device-plugin}}
models: {Big: {api: dra}, Small: {form: whole}}
devices: {"c3:00.0": {api: device-plugin}, a-1: {api: dra}}
)");
  ASSERT_OK(config);
  Device device{.backend = "b", .model = "Small"};
  EXPECT_EQ(Config().FrontEndOf(device), FrontEnd::kDevicePlugin);
  EXPECT_EQ(config->FrontEndOf(device), FrontEnd::kDra);
  device.backend = "a";
  EXPECT_EQ(config->FrontEndOf(device), FrontEnd::kDevicePlugin);
  device.model = "Big";
  EXPECT_EQ(config->FrontEndOf(device), FrontEnd::kDra);
  device.pci_address.bus = 0xc3;
  EXPECT_EQ(config->FrontEndOf(device), FrontEnd::kDevicePlugin);
  device.id = DeviceId("a-1");
  EXPECT_EQ(config->FrontEndOf(device), FrontEnd::kDra);
}

TEST(Config, TellsWhetherAnyLevelNamesDra) {
  for (const std::string line :
       {"api: dra", "backends: {a: {api: dra}}", "models: {Big: {api: dra}}",
        "devices: {a-1: {api: dra}}", "devices: {'c3:00.0': {api: dra}}"}) {
    EXPECT_TRUE(Parse("version: 1\n" + line).value().GivesAnyToDra()) << line;
  }
  for (const std::string line :
       {"", "models: {Big: {api: device-plugin}}", "nodes: [{names: [other], api: dra}]"}) {
    EXPECT_FALSE(Parse("version: 1\n" + line).value().GivesAnyToDra()) << line;
  }
}

TEST(Config, TheMostSpecificEntryTurnsADeviceOnOrOff) {
  const auto config = Parse(R"(version: 1
backends: {a: {enabled: false}}
models: {Big: {enabled: true}, Small: {form: whole}}
devices: {"c3:00.0": {enabled: false}, a-1: {enabled: true}, a-2: {form: whole}}
)");
  ASSERT_OK(config);
  const Backend backend = Backends()[0];
  Device device{.backend = "a", .model = "Small"};
  EXPECT_EQ(config->DisablingEntry(backend, device), "backends.a");
  device.model = "Big";
  EXPECT_EQ(config->DisablingEntry(backend, device), "");
  device.pci_address.bus = 0xc3;
  device.id = DeviceId("a-2");
  EXPECT_EQ(config->DisablingEntry(backend, device), "devices.0000:c3:00.0");
  device.id = DeviceId("a-1");
  EXPECT_EQ(config->DisablingEntry(backend, device), "");
}

TEST(Config, ABackendThatIsOffIsScannedOnlyForAnEntryThatMayTurnOnItsDevice) {
  const Backend backend = Backends()[0];
  EXPECT_TRUE(Config().Scans(backend));
  const std::pair<std::string, bool> cases[] = {
      {"models: {Big: {resource: x.com/big}}", false}, {"models: {Big: {enabled: false}}", false},
      {"devices: {b-1: {enabled: true}}", false},      {"devices: {a-1: {enabled: true}}", true},
      {"devices: {'c3:00.0': {enabled: true}}", true}, {"models: {Big: {enabled: true}}", true},
  };
  for (const auto& [line, scans] : cases) {
    const Config config = Parse("version: 1\nbackends: {a: {enabled: false}}\n" + line).value();
    EXPECT_EQ(config.Scans(backend), scans) << line;
  }
}

TEST(Config, ABackendThatIsOffByDefaultIsScannedOnlyForAnEntryThatNamesIt) {
  Backend backend = Backends()[0];
  backend.enabled_by_default = false;
  EXPECT_EQ(Config().DisablingEntry(backend, {.backend = "a"}), "backends.a");
  const std::pair<std::string, bool> cases[] = {
      {"backends: {a: {enabled: true}}", true},
      {"devices: {a-1: {enabled: true}}", true},
      {"devices: {'c3:00.0': {enabled: true}}", false},
      {"models: {Big: {enabled: true}}", false},
  };
  for (const auto& [line, scans] : cases) {
    EXPECT_EQ(Parse("version: 1\n" + line).value().Scans(backend), scans) << line;
  }
}

TEST(Config, AModelsResourceWinsOverARenameAndIsNotRenamedItself) {
  const auto config = Parse(R"(version: 1
resourceNames: {a.com/gpu: x.com/gpu}
models: {Big: {resource: x.com/big}, Old: {resource: a.com/gpu}, Small: {form: whole}}
)");
  ASSERT_OK(config);
  EXPECT_EQ(config->ResourceOf({.model = "Big", .resource = "a.com/gpu"}), "x.com/big");
  EXPECT_EQ(config->ResourceOf({.model = "Old", .resource = "a.com/gpu"}), "a.com/gpu");
  EXPECT_EQ(config->ResourceOf({.model = "Small", .resource = "a.com/gpu"}), "x.com/gpu");
}

TEST(Config, ALibraryPathIsOneAbsolutePathAndReachesTheBackendInOneSpelling) {
  const auto parse = [](const std::string& path) {
    return Parse("version: 1\nbackends:\n  b:\n    libraryPath: " + path);
  };
  for (const char* path : {"/opt/my driver", "/opt/my driver/", "'//opt//my driver'"}) {
    EXPECT_EQ(parse(path).value().ForBackend("b").settings,
              (Settings{{kLibraryPathSetting, "/opt/my driver"}}));
  }
  for (const char* path : {"", "opt/x", "~/x", "/a:/b", "/a;/b", "/opt/$LIB", "/opt/../x", "[/opt]",
                           R"("/opt\n")", R"("/opt\0/x")"}) {
    EXPECT_THAT(parse(path), FailsWith("line 4: backends.b.libraryPath: expected one absolute"))
        << path;
  }
}

TEST(Config, OtherSpellingsReadLikeACleanFile) {
  EXPECT_EQ(Parse("\xEF\xBB\xBFversion: \"1\"\r\nprobeInterval: '0.1s'\r\ncdiSettleTime: 0\r\n"
                  "backends:\r\n  a: {enabled: \"false\", form: sliced, mode: safe}\r\n"
                  "resourceNames: {a.com/gpu: example.com/gpu}\r\n"
                  "models:\r\n  'Big One':\r\n    enabled: True\r\n    form: either\r\n"
                  "    resource: \"example.com/big\"\r\n"
                  "devices:\r\n  C3:00.0: {form: whole}\r\n  a-1:\r\n    form: either\r\n"),
            Parse(kFull));
}

TEST(Config, ResourcesMaySwapNames) {
  EXPECT_OK(Parse("version: 1\nresourceNames: {a.com/gpu: b.com/npu, b.com/npu: a.com/gpu}"));
}

TEST(Config, TheVersionIsCheckedFirst) {
  EXPECT_THAT(Parse("probeInterval: 1s"), FailsWith("line 1: version: missing"));
  EXPECT_THAT(Parse("later: 1\nversion: 2"), FailsWith("line 2: version: expected 1"));
}

TEST(Config, AnErrorNamesTheLineTheKeyAndWhatWasExpected) {
  const std::pair<std::string, std::string> cases[] = {
      {"probe: 1s", "probe: unknown key; expected one of: api, backends, "},
      {"api: DRA", "api: expected device-plugin or dra"},
      {"version: 1", "version: duplicate key; it is also on line 1"},
      {"---\nversion: 1", "expected one YAML document"},
      {"devices: }", "not valid YAML"},
      {"probeInterval: 5", "probeInterval: expected a duration with its unit, from 10ms to 1h"},
      {"probeInterval: 0s", "probeInterval: expected a duration"},
      {"cdiSettleTime: 1m", "cdiSettleTime: expected a duration"},
      {"backends: [a]", "backends: expected a mapping of keys to values, found a list"},
      {"backends: {c: {}}", "backends.c: unknown key; expected one of: a, b"},
      {"backends: {a: {enabled: 2}}", "backends.a.enabled: expected true or false"},
      {"backends: {a: {mode: slow}}", "backends.a.mode: expected fast or safe"},
      {"backends: {b: {mode: fast}}", "backends.b.mode: unknown key"},
      {"backends: {b: {most: 0}}", "backends.b.most: expected a whole number from 1 to 8"},
      {"backends: {b: {most: 9}}", "backends.b.most: expected a whole number"},
      {"backends: {b: {most: 1.5}}", "backends.b.most: expected a whole number"},
      {"devices: {a-1: {form: }}", "devices.a-1.form: expected either, whole or sliced"},
      {"devices: {card0: {}}", "devices.card0: expected a PCI address"},
      {"devices: {'c3:00.0': {form: whole}, 'C3:00.0': {form: whole}}",
       "devices.C3:00.0: duplicate key"},
      {"backends: {a: {libraryPath: /opt}}", "backends.a.libraryPath: unknown key"},
      {"devices: {a-1: {enabled: }}", "devices.a-1.enabled: expected true or false"},
      {"devices: {a-1: {resource: x.com/a}}", "devices.a-1.resource: unknown key"},
      {"models: [Big]", "models: expected a mapping"},
      {"models: {'': {}}", "models.: expected a model"},
      {"models: {Big: x.com/big}", "models.Big: expected a mapping"},
      {"models: {Big: {resource: big}}", "models.Big.resource: expected a lower-case domain"},
      {"models: {Big: {resource: a.com/gpu-core-percent}}",
       "models.Big.resource: expected the name for whole devices"},
      {"resourceNames: {c.com/x: d.com/x}", "resourceNames.c.com/x: unknown key"},
  };
  for (const auto& [line, message] : cases) {
    EXPECT_THAT(Parse("version: 1\n" + line), FailsWith("line 2: " + message)) << line;
  }
}

TEST(Config, RefusesResourceNamesThatAreInvalidOrTaken) {
  const auto rename = [](const std::string& name) {
    return Parse("version: 1\nresourceNames:\n  a.com/gpu: " + name);
  };
  EXPECT_OK(rename("x.com/" + std::string(50, 'g')));
  EXPECT_THAT(rename("x.com/" + std::string(51, 'g')), FailsWith("50 after it"));
  for (const char* name :
       {"", "gpu", "X.com/gpu", "x..com/gpu", "x.com/a/b", "x.com/gpu-", "kubernetes.io/gpu",
        "requests.x/gpu", "b.com/npu", "b.com/npu-memory-gib"}) {
    EXPECT_THAT(rename(name), FailsWith("line 3: resourceNames.a.com/gpu: expected")) << name;
  }
}

TEST(Config, ASyntaxErrorShowsUnseenCharacters) {
  EXPECT_THAT(Parse("backends:\n  a:\n\tform: whole\n"), FailsWith(R"(at "\tform: whole")"));
  EXPECT_THAT(Parse("version:\u00a01\ndevices: {}\n"), FailsWith(R"(after "version:\xc2\xa0)"));
  EXPECT_THAT(Parse("version: 1\rdevices: {}\r"), FailsWith(R"(at "version: 1\r)"));
}

TEST(Config, AStrayCommaIsAnError) { EXPECT_THAT(Parse(","), FailsWith("line 1")); }

TEST(Config, LoadingNamesTheFile) {
  const FileTree tree({{"/bad", "version: 2"}, {"/big", std::string((128 << 10) + 1, '#')}});
  EXPECT_THAT(LoadConfig(tree.Path("/bad"), Backends()), FailsWith("/bad: line 1"));
  EXPECT_THAT(LoadConfig(tree.Path("/big"), Backends()), FailsWith("/big is longer"));
  EXPECT_THAT(LoadConfig(tree.Path("/none"), Backends()), FailsWith("/none"));
}

}  // namespace
}  // namespace accelslice
