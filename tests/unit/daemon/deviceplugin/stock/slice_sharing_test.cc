#include "daemon/deviceplugin/stock/slice_sharing.h"

#include "gtest/gtest.h"

namespace accelslice {
namespace {

// A container with the memory tokens `first` to `last`.
ContainerRequest Tokens(const std::string& container, int first, int last) {
  ContainerRequest container_request = {.name = container,
                                        .request = {Mebibytes::FromGib(last - first + 1)}};
  for (int i = first; i <= last; ++i) container_request.ids["memory"].push_back(std::to_string(i));
  return container_request;
}

// The containers of each slice, as "init+main|other".
std::string Share(std::vector<ContainerRequest> containers,
                  const std::vector<std::string>& lasting) {
  ShareSlices(containers, lasting);
  std::map<size_t, std::string> slices;
  for (const ContainerRequest& container_request : containers) {
    std::string& names = slices[container_request.slice.value()];
    names += (names.empty() ? "" : "+") + container_request.name;
  }
  std::string text;
  for (const auto& [index, names] : slices) text += (index == 0 ? "" : "|") + names;
  return text;
}

TEST(SliceSharing, AnInitContainerBorrowsFromTheContainerThatNeedsLeastEnlarging) {
  EXPECT_EQ(Share({Tokens("init", 1, 8), Tokens("a", 1, 16), Tokens("b", 17, 20)}, {"a", "b"}),
            "init+a|b");
}

TEST(SliceSharing, ASidecarThatIsAlreadyRunningNeverLends) {
  EXPECT_EQ(Share({Tokens("side", 1, 16), Tokens("init", 17, 32), Tokens("main", 17, 20)},
                  {"side", "main"}),
            "side|init+main");
  EXPECT_EQ(Share({Tokens("side", 1, 16), Tokens("init", 17, 32)}, {"side", "main"}), "side|init");
}

TEST(SliceSharing, AnAppContainerLendsRatherThanASidecarThatTookOverTheIds) {
  EXPECT_EQ(
      Share({Tokens("init", 1, 8), Tokens("side", 1, 8), Tokens("main", 9, 16)}, {"side", "main"}),
      "side|init+main");
}

TEST(SliceSharing, InitContainersAloneShareOneSlice) {
  EXPECT_EQ(Share({Tokens("a", 1, 10), Tokens("b", 1, 10), Tokens("c", 1, 10)}, {}), "a+b+c");
}

TEST(SliceSharing, ContainersWithNoIdInCommonNeverShareEvenIfNoneIsListed) {
  EXPECT_EQ(Share({Tokens("init", 1, 16), Tokens("a", 1, 8), Tokens("b", 9, 16)}, {}), "b+init|a");
}

}  // namespace
}  // namespace accelslice
