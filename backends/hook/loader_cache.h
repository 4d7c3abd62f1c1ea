// Edits /etc/ld.so.cache, glibc's index of libraries, without running ldconfig.
#pragma once

#include <string>
#include <vector>

namespace accelslice {

// `cache` with an entry for each of `paths`, whose file names are sonames. They come before any
// other of the same name. An empty `cache` stands for none. Throws if it is garbled.
std::string WithLibraries(std::string cache, const std::vector<std::string>& paths);

}  // namespace accelslice
