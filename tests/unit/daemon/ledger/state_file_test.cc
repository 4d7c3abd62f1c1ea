#include "daemon/ledger/state_file.h"

#include <filesystem>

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

TEST(StateFile, OpensVersion1AndSavesItWithoutLoss) {
  const FileTree tree = {{"/state.json", kVersion1}};
  const auto file = StateFile::Open(tree.Path()).value();
  ASSERT_OK(file->Save(file->Load().value()));

  const Records records = file->Load().value();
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
    EXPECT_THAT(file->Load(), FailsWith("state.json is damaged")) << length;
    EXPECT_EQ(ReadFile(tree.Path("/state.json.damaged"), whole.size()).value(),
              whole.substr(0, length));
  }
}

TEST(StateFile, AGrantThatNamesAMissingSliceIsDamage) {
  const FileTree tree = {
      {"/state.json", R"({"version":1,"grants":[{"podUid":"u","holders":[{"slice":3}]}]})"}};
  EXPECT_THAT(StateFile::Open(tree.Path()).value()->Load(), FailsWith("incomplete"));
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

TEST(StateFile, OneWriterAtATime) {
  const FileTree tree;
  auto first = StateFile::Open(tree.Path()).value();
  EXPECT_THAT(StateFile::Open(tree.Path()), FailsWith("another daemon"));
  first.reset();
  EXPECT_OK(StateFile::Open(tree.Path()));
}

}  // namespace
}  // namespace accelslice
