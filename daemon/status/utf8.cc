#include "daemon/status/utf8.h"

#include <vector>

#include "nlohmann/json.hpp"

namespace accelslice {
namespace {

namespace pb = google::protobuf;
using Json = nlohmann::json;

std::string ValidUtf8(const std::string& text) {
  return Json::parse(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace));
}

void RepairStrings(pb::Message& message) {
  const pb::Reflection& access = *message.GetReflection();
  std::vector<const pb::FieldDescriptor*> fields;
  access.ListFields(message, &fields);
  for (const pb::FieldDescriptor* field : fields) {
    const bool is_string = field->type() == pb::FieldDescriptor::TYPE_STRING;
    const bool is_message = field->type() == pb::FieldDescriptor::TYPE_MESSAGE;
    if (!field->is_repeated()) {
      if (is_string) access.SetString(&message, field, ValidUtf8(access.GetString(message, field)));
      if (is_message) RepairStrings(*access.MutableMessage(&message, field));
      continue;
    }
    for (int i = 0; i < access.FieldSize(message, field); ++i) {
      if (is_string) {
        access.SetRepeatedString(&message, field, i,
                                 ValidUtf8(access.GetRepeatedString(message, field, i)));
      }
      if (is_message) RepairStrings(*access.MutableRepeatedMessage(&message, field, i));
    }
  }
}

}  // namespace

bool IsUtf8(const std::string& text) { return ValidUtf8(text) == text; }

api::Status WithValidUtf8(api::Status status) {
  RepairStrings(status);
  return status;
}

}  // namespace accelslice
