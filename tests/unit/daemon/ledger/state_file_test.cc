#include "daemon/ledger/state_file.h"

#include <filesystem>

#include "daemon/ledger/state_format.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

// Never edit this: every later release must open it.
constexpr const char* kVersion1 = R"({"version":1,"grants":[
{"podUid":"u","namespace":"ml","pod":"a","holders":[{"container":"main","resource":"amd.com/gpu",
"slice":0,"requestedMemoryMib":1024,"requestedCorePercent":1,"cdiNames":["0f"],
"ids":{"amd.com/gpu-memory-gib":{"ids":["gib-7"]}}},{"container":"big","resource":"amd.com/gpu",
"whole":["hip-2"]}],"slices":[{"device":"hip-1","memoryMib":1023,"corePercent":1,
"coreEnforcement":"RUNTIME","attributes":{"cus":"0"}}]}
],"leftovers":[{"device":"toy-1","carving":"q0"}]})";

// Nor this.
constexpr const char* kClaimsVersion1 = R"({"version":1,"grants":[
{"claimUid":"c","namespace":"ml","claim":"b","combinedCdiName":"2f","holders":[{"container":"npu",
"resource":"example.com/toy","slice":0,"requestedMemoryMib":16384,"cdiNames":["1f"],
"chosenDevice":"toy-2","chosenShape":"quarter"}],"slices":[{"device":"toy-2","memoryMib":16384,
"corePercent":25,"carving":"q1"}]}
],"leftovers":[{"device":"toy-2","carving":"q0","attributes":{"left_by":"claim"}}]})";

using testing::ElementsAre;
using testing::Key;

std::string TextOf(const FileTree& tree, const std::string& path) {
  return ReadFile(tree.Path(path), 1 << 20).value_or("absent");
}

TEST(StateFile, OpensVersion1AndSavesItWithoutLoss) {
  const FileTree tree = {{"/state.json", kVersion1}};
  const auto file = StateFile::Open(tree.Path()).value();
  ASSERT_OK(file->Save(ReadRecords(tree.Path()).value()));
  ASSERT_NE(TextOf(tree, "/state.json"), kVersion1);

  const Records records = file->Load().value().records;
  const Grant expected = {{{"u", "ml", "a"},
                           {{"main",
                             "amd.com/gpu",
                             {},
                             0,
                             {Mebibytes(1024), 1},
                             {{"amd.com/gpu-memory-gib", {"gib-7"}}},
                             {"0f"}},
                            {"big", "amd.com/gpu", {DeviceId("hip-2")}}}},
                          {{DeviceId("hip-1"), Mebibytes(1023), 1, Enforcement::kNone,
                            Enforcement::kRuntime, "", Attributes().Set("cus", "0")}}};
  EXPECT_EQ(*records.grants.at("u"), expected);
  EXPECT_EQ(records.leftovers.at(0).partition, "q0");
}

TEST(StateFile, ACutAnywhereIsNoticedAndTheFileIsKept) {
  const std::string whole = kVersion1;
  const FileTree tree;
  const auto file = StateFile::Open(tree.Path()).value();
  for (size_t length = 0; length < whole.size(); length += 37) {
    tree.Write("/state.json", whole.substr(0, length));
    EXPECT_THAT(file->Load().value().damage, FailsWith("state.json is damaged")) << length;
    EXPECT_EQ(ReadFile(tree.Path("/state.json.damaged"), whole.size()).value(),
              whole.substr(0, length));
  }
}

TEST(StateFile, AGrantThatNamesAMissingSliceIsDamage) {
  const FileTree tree = {
      {"/state.json", R"({"version":1,"grants":[{"podUid":"u","holders":[{"slice":3}]}]})"}};
  EXPECT_THAT(StateFile::Open(tree.Path()).value()->Load().value().damage, FailsWith("incomplete"));
}

TEST(StateFile, ALaterReleasesFileIsRefused) {
  const FileTree tree = {{"/state.json", R"({"version":2,"novelty":[]})"}};
  EXPECT_THAT(StateFile::Open(tree.Path()).value()->Load(), FailsWith("format version 2"));
}

TEST(StateFile, AFileOver64MibIsRefusedAndLeftAlone) {
  const FileTree tree = {{"/state.json", kVersion1}};
  constexpr size_t kSize = (64 << 20) + 1;
  std::filesystem::resize_file(tree.Path("/state.json"), kSize);
  EXPECT_THAT(StateFile::Open(tree.Path()).value()->Load(), FailsWith("longer than 67108864"));
  EXPECT_EQ(std::filesystem::file_size(tree.Path("/state.json")), kSize);
}

TEST(StateFile, OpensVersion1OfTheClaimsAndSavesThemApartWithoutLoss) {
  const FileTree before = {{"/state.json", kVersion1}, {"/claims.json", kClaimsVersion1}};
  const FileTree tree;
  ASSERT_OK(StateFile::Open(tree.Path()).value()->Save(ReadRecords(before.Path()).value()));

  const Records claims = DecodeState(TextOf(tree, "/claims.json")).value();
  ASSERT_THAT(claims.grants, ElementsAre(Key("c")));
  const Grant expected = {{.owner = {"c", "ml", "b"},
                           .containers = {{.name = "npu",
                                           .resource = "example.com/toy",
                                           .slice = 0,
                                           .request = {Mebibytes(16384), {}, "quarter"},
                                           .cdi_names = {"1f"},
                                           .device = DeviceId("toy-2")}},
                           .front_end = FrontEnd::kDra,
                           .combined_cdi_name = "2f"},
                          {{DeviceId("toy-2"), Mebibytes(16384), 25, {}, {}, "q1"}}};
  EXPECT_EQ(*claims.grants.at("c"), expected);
  EXPECT_THAT(claims.leftovers, ElementsAre(testing::Field(&Slice::device, DeviceId("toy-2"))));
  EXPECT_THAT(TextOf(tree, "/state.json"), testing::Not(testing::ContainsRegex("claim|toy-2")));
}

TEST(StateFile, OnlyTheFileThatHasChangedIsWritten) {
  const FileTree tree = {{"/state.json", kVersion1}, {"/claims.json", kClaimsVersion1}};
  const auto file = StateFile::Open(tree.Path()).value();
  Records records = file->Load().value().records;
  records.grants.erase("c");
  ASSERT_OK(file->Save(records));
  EXPECT_EQ(TextOf(tree, "/state.json"), kVersion1);
  EXPECT_NE(TextOf(tree, "/claims.json"), kClaimsVersion1);

  tree.Write("/claims.json", "untouched");
  records.cordons[DeviceId("toy-2")] = "fan";
  ASSERT_OK(file->Save(records));
  EXPECT_THAT(TextOf(tree, "/state.json"), testing::HasSubstr("fan"));
  EXPECT_EQ(TextOf(tree, "/claims.json"), "untouched");
}

TEST(StateFile, ThereIsNoFileOfClaimsUntilThereIsAClaim) {
  const FileTree tree;
  ASSERT_OK(StateFile::Open(tree.Path()).value()->Save(DecodeState(kVersion1).value()));
  EXPECT_EQ(TextOf(tree, "/claims.json"), "absent");
}

TEST(StateFile, DamageToOneFileCostsNothingOfTheOtherAndTheNextSaveMendsIt) {
  for (const auto& [damaged, survivor] : {std::pair("/state.json", "c"), {"/claims.json", "u"}}) {
    const FileTree tree = {{"/state.json", kVersion1}, {"/claims.json", kClaimsVersion1}};
    tree.Write(damaged, "{");
    EXPECT_THAT(ReadRecords(tree.Path()), FailsWith(damaged));
    const auto file = StateFile::Open(tree.Path()).value();
    const StateFile::Loaded loaded = file->Load().value();
    EXPECT_THAT(loaded.damage, FailsWith(absl::StrCat(damaged, ".damaged")));
    ASSERT_OK(file->Save(loaded.records));
    EXPECT_THAT(ReadRecords(tree.Path()).value().grants, ElementsAre(Key(survivor)));
  }
}

TEST(StateFile, CordonsOutliveTheFileEvenIfAnEarlierReleaseSetThem) {
  const FileTree tree = {
      {"/state.json", R"({"version":1,"cordons":[{"device":"toy-1","reason":"fan"}]})"}};
  const auto file = StateFile::Open(tree.Path()).value();
  const Records records = file->Load().value().records;
  tree.Write("/state.json", "");
  EXPECT_EQ(file->Load().value().records, records);
  tree.Remove("/state.json");
  EXPECT_EQ(file->Load().value().records, records);

  // The earlier release, which knows of no copy, lifts the cordon.
  tree.Write("/state.json", R"({"version":1})");
  EXPECT_EQ(file->Load().value().records, Records());
  tree.Write("/state.json", "");
  EXPECT_EQ(file->Load().value().records, Records());
}

TEST(StateFile, OneWriterAtATime) {
  const FileTree tree;
  auto first = StateFile::Open(tree.Path()).value();
  EXPECT_THAT(StateFile::Open(tree.Path()), FailsWith("another daemon"));
  first.reset();
  EXPECT_OK(StateFile::Open(tree.Path()));
}

}  // namespace
}  // namespace accelslice
