// Stands in for libFuzzer in the test suite: runs a target on each file of a directory, and on
// mutations of it that are the same in every run.

#include <random>

#include "absl/strings/numbers.h"
#include "hal/files.h"
#include "hal/status.h"
#include "tests/fuzz/fuzzer.h"

namespace accelslice {
namespace {

// Replaces a few short runs, each by a random byte or by a piece from elsewhere in the text.
std::string Mutated(std::string text, std::mt19937 random) {
  for (size_t edits = 1 + random() % 3; edits > 0; --edits) {
    const size_t from = random() % (text.size() + 1);
    const std::string piece = random() % 2 == 0 ? std::string(1, static_cast<char>(random()))
                                                : text.substr(from, random() % 12);
    const size_t to = random() % (text.size() + 1);
    text.replace(to, random() % 4, piece);
  }
  return text;
}

void Run(const std::string& input) {
  // A buffer of the exact size lets a sanitizer see a read past its end.
  const std::vector<uint8_t> bytes(input.begin(), input.end());
  LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
}

absl::Status Replay(const std::string& directory, unsigned mutations) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ListDirectory(directory));
  if (names.empty()) return absl::NotFoundError(directory + " has no seeds");
  for (const std::string& name : names) {
    std::cerr << name << '\n';
    ASSIGN_OR_RETURN(const std::string seed,
                     ReadFile(absl::StrCat(directory, "/", name), size_t{1} << 20));
    Run(seed);
    for (unsigned i = 0; i < mutations; ++i) Run(Mutated(seed, std::mt19937(i)));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace accelslice

int main(int argc, char** argv) {
  unsigned mutations = 0;
  const absl::Status status =
      argc == 3 && absl::SimpleAtoi(argv[2], &mutations)
          ? accelslice::Replay(argv[1], mutations)
          : absl::InvalidArgumentError("give a directory of seeds and a number of mutations");
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
