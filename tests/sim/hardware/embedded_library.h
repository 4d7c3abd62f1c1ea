// The stand-in libraries travel inside the simulator, which copies them into each host root.
#pragma once

#include <string>

// Defines `std::string <name>_library()`: the bytes of the library that add_stand_in(<name>) built.
#define EMBEDDED_LIBRARY(name)                              \
  extern "C" const char name##_image[], name##_image_end[]; \
  inline std::string name##_library() { return {name##_image, name##_image_end}; }
