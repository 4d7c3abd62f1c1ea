// The limiter's two files, which travel inside the daemon so that the two always match.
#pragma once

#include "hal/limiter.h"

extern "C" const char limiter_image[], limiter_image_end[];
extern "C" const char keep_preloads_image[], keep_preloads_image_end[];

namespace accelslice::limiter {

inline Images EmbeddedImages() {
  return {.library = {limiter_image, limiter_image_end},
          .hook = {keep_preloads_image, keep_preloads_image_end}};
}

}  // namespace accelslice::limiter
