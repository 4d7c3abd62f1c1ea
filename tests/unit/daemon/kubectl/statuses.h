// Statuses, from protobuf's text format.
#pragma once

#include <string>

#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"
#include "proto/status.pb.h"

namespace accelslice {

inline api::Status StatusFrom(const std::string& text) {
  api::Status status;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &status));
  return status;
}

}  // namespace accelslice
