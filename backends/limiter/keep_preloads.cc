// An OCI createRuntime hook. Our /etc/ld.so.preload hides the image's own, so this adds the image's
// entries to ours. Usage: keep-preloads FILE OUR_ENTRY, with the container's state on standard
// input. It always succeeds, since a hook that fails stops the container.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>

#include "nlohmann/json.hpp"

namespace {

std::string ImagePreloads() {
  const std::filesystem::path bundle =
      nlohmann::json::parse(std::cin).at("bundle").get<std::string>();
  const auto config = nlohmann::json::parse(std::ifstream(bundle / "config.json"));
  // Inside its root, the image's symbolic links cannot lead to the host's files.
  const std::filesystem::path root = bundle / config.at("root").at("path").get<std::string>();
  if (chroot(root.c_str()) != 0 || chdir("/") != 0) return "";

  constexpr char kPath[] = "/etc/ld.so.preload";
  struct stat status;
  if (stat(kPath, &status) != 0 || !S_ISREG(status.st_mode)) return "";
  std::string text(size_t{64} << 10, '\0');
  const ssize_t length = read(open(kPath, O_RDONLY | O_NONBLOCK), text.data(), text.size());
  text.resize(length > 0 ? length : 0);
  return text;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 0;
  // Written in place, because it is mounted already.
  std::ofstream ours(argv[1]);
  ours << argv[2] << std::endl;
  try {
    ours << ImagePreloads();
  } catch (const std::exception& error) {
    std::cerr << "accelslice: the image's preloads are left out: " << error.what() << "\n";
  }
  return 0;
}
