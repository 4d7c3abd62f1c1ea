#include <vector>

#include "daemon/operator/render.h"
#include "google/protobuf/util/json_util.h"
#include "nlohmann/json.hpp"

namespace accelslice {
namespace {

namespace pb = google::protobuf;
using Json = nlohmann::ordered_json;

std::string ValidUtf8(const std::string& text) {
  return Json::parse(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace));
}

// Strings come from sysfs and vendor libraries, and protobuf converts only valid UTF-8.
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

Json ToJson(const api::Status& status) {
  pb::util::JsonPrintOptions options;
  options.always_print_primitive_fields = true;
  std::string text;
  const auto printed = pb::util::MessageToJsonString(WithValidUtf8(status), &text, options);
  if (printed.ok()) return Json::parse(text);
  return {{"devices", Json::array()},
          {"problems", Json::array({"cannot print the status: " + printed.ToString()})}};
}

}  // namespace

bool IsUtf8(const std::string& text) { return ValidUtf8(text) == text; }

api::Status WithValidUtf8(api::Status status) {
  RepairStrings(status);
  return status;
}

std::string RenderJson(const api::Status& status) { return ToJson(status).dump(2) + "\n"; }

std::string RenderDevicesJson(const api::Status& status) {
  const Json all = ToJson(status);
  return Json{{"devices", all.at("devices")}, {"problems", all.at("problems")}}.dump(2) + "\n";
}

}  // namespace accelslice
