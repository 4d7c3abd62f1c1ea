// The limiter's two files, which travel inside the daemon so that the two always match.
#pragma once

#include <string_view>

extern "C" const char limiter_image[], limiter_image_end[];
extern "C" const char keep_preloads_image[], keep_preloads_image_end[];

namespace accelslice::limiter {

inline std::string_view LibraryImage() { return {limiter_image, limiter_image_end}; }
inline std::string_view HookImage() { return {keep_preloads_image, keep_preloads_image_end}; }

}  // namespace accelslice::limiter
