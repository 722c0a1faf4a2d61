#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "program/proto_text.h"

namespace lockstep {
namespace {

namespace pb = google::protobuf;

// Wide enough for an op with four arguments.
constexpr size_t kMessageWidth = 140;
constexpr size_t kListWidth = 100;

// A message with several lists of messages, such as a call, reads better on several lines.
int64_t CountMessageLists(const pb::Message& message) {
  std::vector<const pb::FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  return std::count_if(fields.begin(), fields.end(), [](const pb::FieldDescriptor* field) {
    return field->is_repeated() && field->message_type() != nullptr;
  });
}

// An entry of a map has its key in the first quotes, whether it takes one line or several.
void SortByKey(std::vector<std::string>::iterator first, std::vector<std::string>::iterator last) {
  const auto from_key = [](absl::string_view entry) { return entry.substr(entry.find('"') + 1); };
  std::sort(first, last,
            [&](const std::string& a, const std::string& b) { return from_key(a) < from_key(b); });
}

class TextPrinter {
 public:
  TextPrinter() { scalars_.SetUseUtf8StringEscaping(true); }

  // One entry for each field; an entry may span several lines, indented by `indent`.
  std::vector<std::string> Entries(const pb::Message& message, const std::string& indent) const {
    const pb::Reflection* reflection = message.GetReflection();
    std::vector<const pb::FieldDescriptor*> fields;
    reflection->ListFields(message, &fields);
    std::vector<std::string> entries;
    for (const pb::FieldDescriptor* field : fields) {
      if (field->message_type() == nullptr) {
        entries.push_back(absl::StrCat(field->name(), ": ", Scalars(message, field, indent)));
      } else if (!field->is_repeated()) {
        entries.push_back(Nested(field, reflection->GetMessage(message, field), indent));
      } else {
        const int count = reflection->FieldSize(message, field);
        for (int i = 0; i < count; ++i) {
          entries.push_back(
              Nested(field, reflection->GetRepeatedMessage(message, field, i), indent));
        }
        // A map's own order depends on addresses, so it changes from run to run.
        if (field->is_map()) SortByKey(entries.end() - count, entries.end());
      }
    }
    return entries;
  }

 private:
  std::string Nested(const pb::FieldDescriptor* field, const pb::Message& message,
                     const std::string& indent) const {
    const std::string inner = indent + "  ";
    const std::vector<std::string> entries = Entries(message, inner);
    if (entries.empty()) return field->name() + " {}";
    std::string line = absl::StrCat(field->name(), " { ", absl::StrJoin(entries, " "), " }");
    const bool fits =
        indent.size() + line.size() <= kMessageWidth && !absl::StrContains(line, '\n');
    if (fits && CountMessageLists(message) <= 1) return line;
    return absl::StrCat(field->name(), " {\n", inner, absl::StrJoin(entries, "\n" + inner), "\n",
                        indent, "}");
  }

  std::string Scalars(const pb::Message& message, const pb::FieldDescriptor* field,
                      const std::string& indent) const {
    std::string value;
    if (!field->is_repeated()) {
      scalars_.PrintFieldValueToString(message, field, -1, &value);
      return value;
    }
    const int count = message.GetReflection()->FieldSize(message, field);
    std::string list = "[";
    size_t line_start = 0;
    for (int i = 0; i < count; ++i) {
      scalars_.PrintFieldValueToString(message, field, i, &value);
      if (count == 1 && field->cpp_type() == pb::FieldDescriptor::CPPTYPE_STRING) return value;
      if (i > 0 && list.size() - line_start + value.size() > kListWidth) {
        line_start = list.size();
        absl::StrAppend(&list, ",\n", indent, "  ");
      } else if (i > 0) {
        list += ", ";
      }
      list += value;
    }
    return list + "]";
  }

  pb::TextFormat::Printer scalars_;
};

// Protobuf writes a negative zero as -0, which JSON readers take for the integer 0.
std::string KeepNegativeZeros(const std::string& json) {
  std::string fixed;
  fixed.reserve(json.size());
  bool in_string = false;
  for (size_t i = 0; i < json.size(); ++i) {
    fixed += json[i];
    if (in_string && json[i] == '\\') {
      fixed += json[++i];
    } else if (json[i] == '"') {
      in_string = !in_string;
    } else if (!in_string && i > 0 && json[i - 1] == '-' && json[i] == '0' && json[i + 1] != '.' &&
               !absl::ascii_isdigit(json[i + 1])) {
      fixed += ".0";
    }
  }
  return fixed;
}

std::string Json(const pb::Message& message, bool indented) {
  pb::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  options.add_whitespace = indented;
  std::string json;
  // Fails only for Any and other well-known types, which no schema here uses.
  static_cast<void>(pb::util::MessageToJsonString(message, &json, options));
  return KeepNegativeZeros(json);
}

}  // namespace

std::string ProtoText(const pb::Message& message) {
  std::string text;
  for (const std::string& entry : TextPrinter().Entries(message, "")) {
    absl::StrAppend(&text, entry, "\n");
  }
  return text;
}

std::string ProtoJson(const pb::Message& message) { return Json(message, false); }

std::string IndentedProtoJson(const pb::Message& message) { return Json(message, true); }

}  // namespace lockstep
