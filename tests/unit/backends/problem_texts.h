// A scan's problems in a form that string matchers take.
#pragma once

#include <string>
#include <vector>

#include "hal/driver.h"

namespace accelslice {

inline std::vector<std::string> Texts(const std::vector<Problem>& problems) {
  std::vector<std::string> texts;
  texts.reserve(problems.size());
  for (const Problem& problem : problems) texts.push_back(problem.text);
  return texts;
}

}  // namespace accelslice
