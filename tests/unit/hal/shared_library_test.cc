#include "hal/shared_library.h"

#include <vector>

#include "hal/files.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

class VendorsLibrary : public ::testing::Test {
 protected:
  absl::StatusOr<SharedLibrary> Open(const std::vector<std::string>& paths) {
    return SharedLibrary::Open(host_.root(), paths);
  }
  int AnswerOf(const std::vector<std::string>& paths) {
    return Open(paths).value().Function<int()>("Answer").value()();
  }

  FileTree host_ = {{"/opt/libgood.so", ReadFile(ANSWER_LIBRARY, 1 << 24).value()},
                    {"/opt/libbad.so", "text"},
                    {"/opt/libworse.so", ""}};
};

TEST_F(VendorsLibrary, IsTheFirstCandidateThatLoads) {
  EXPECT_EQ(AnswerOf({"/absent.so", "/opt/libbad.so", "/opt/libgood.so"}), 42);
}

TEST_F(VendorsLibrary, IsFoundThroughAnAbsoluteLink) {
  host_.Link("/usr/lib64/libgood.so.1", "/opt/libgood.so");
  EXPECT_EQ(AnswerOf({"/usr/lib64/libgood.so.1"}), 42);
}

TEST_F(VendorsLibrary, IsNeverAFileOutsideTheHostsRoot) {
  host_.Link("/libours.so", ANSWER_LIBRARY);
  EXPECT_TRUE(absl::IsNotFound(Open({"/libours.so"}).status()));
}

TEST_F(VendorsLibrary, ThatCannotLoadGivesTheLoadersFirstReason) {
  const absl::Status status = Open({"/absent.so", "/opt/libbad.so", "/opt/libworse.so"}).status();
  EXPECT_THAT(status, FailsWith("cannot load /opt/libbad.so: "));
  EXPECT_THAT(status, FailsWith("too short"));
}

TEST_F(VendorsLibrary, ThatIsMissingNamesEveryPlace) {
  EXPECT_THAT(Open({"/a/libx.so", "/b/libx.so"}), FailsWith("tried /a/libx.so, /b/libx.so"));
}

TEST_F(VendorsLibrary, NamesASymbolThatItLacks) {
  EXPECT_THAT(Open({"/opt/libgood.so"}).value().Function<int()>("Question"),
              FailsWith("/opt/libgood.so has no symbol Question"));
}

}  // namespace
}  // namespace accelslice
