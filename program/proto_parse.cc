#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/message.h>
#include <google/protobuf/stubs/common.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "program/files.h"
#include "program/proto_text.h"
#include "program/source_lines.h"
#include "program/status.h"
#include "program/suggest.h"

namespace lockstep {
namespace {

namespace pb = google::protobuf;

constexpr int kMaxMessageDepth = 64;

class FirstError : public pb::io::ErrorCollector {
 public:
  void AddError(int at_line, pb::io::ColumnNumber, const std::string& text) override {
    if (!message.empty()) return;
    line = at_line + 1;
    message = text;
  }

  int line = 0;
  std::string message;
};

void CollectTypes(const pb::Descriptor* type, std::vector<const pb::Descriptor*>& types) {
  if (type == nullptr || std::find(types.begin(), types.end(), type) != types.end()) return;
  types.push_back(type);
  for (int i = 0; i < type->field_count(); ++i) CollectTypes(type->field(i)->message_type(), types);
}

// The field names of the types called `type_name`, or of all types if it is empty.
std::vector<std::string> FieldNames(const pb::Descriptor* root, absl::string_view type_name) {
  std::vector<const pb::Descriptor*> types;
  CollectTypes(root, types);
  std::vector<std::string> names;
  for (const pb::Descriptor* type : types) {
    if (!type_name.empty() && type->full_name() != type_name) continue;
    for (int i = 0; i < type->field_count(); ++i) names.push_back(type->field(i)->name());
  }
  return names;
}

// The values of the enum fields called `field_name`, or of all enum fields if it is empty.
std::vector<std::string> EnumNames(const pb::Descriptor* root, absl::string_view field_name) {
  std::vector<const pb::Descriptor*> types;
  CollectTypes(root, types);
  std::vector<std::string> names;
  for (const pb::Descriptor* type : types) {
    for (int i = 0; i < type->field_count(); ++i) {
      const pb::EnumDescriptor* values = type->field(i)->enum_type();
      if (values == nullptr || (!field_name.empty() && type->field(i)->name() != field_name))
        continue;
      for (int j = 0; j < values->value_count(); ++j) names.push_back(values->value(j)->name());
    }
  }
  return names;
}

std::string ExplainTextError(const std::string& error, const pb::Descriptor* root) {
  const std::vector<std::string> quoted = absl::StrSplit(error, '"');
  if (quoted.size() >= 4 && absl::StrContains(error, "has no field named")) {
    const std::string type = quoted[1].substr(quoted[1].rfind('.') + 1);
    return absl::StrCat(type, " has no field '", quoted[3], "'",
                        DidYouMean(quoted[3], FieldNames(root, quoted[1])));
  }
  if (quoted.size() >= 4 && absl::StrContains(error, "Unknown enumeration value")) {
    const std::vector<std::string> known = EnumNames(root, quoted[3]);
    const std::string suggestion = DidYouMean(quoted[1], known);
    return absl::StrCat(
        "unknown ", quoted[3], " '", quoted[1], "'",
        suggestion.empty() ? "; known are " + absl::StrJoin(known, ", ") : suggestion);
  }
  if (absl::StrContains(error, "non ascii codepoint")) {
    return "a non-ASCII character outside quotes, such as a no-break space or a curly quote";
  }
  return error;
}

int LineAt(absl::string_view text, size_t offset) {
  return 1 + static_cast<int>(std::count(text.begin(), text.begin() + offset, '\n'));
}

absl::Status ErrorAt(const std::string& origin, int line, absl::string_view cause) {
  return line > 0 ? Invalid(origin, ":", line, ": ", cause) : Invalid(origin, ": ", cause);
}

// The JSON parser reports no positions, so the line is that of the text which it quotes.
absl::Status ExplainJsonError(const std::string& error, const std::string& text,
                              const std::string& origin, const pb::Descriptor* root) {
  const std::vector<std::string> lines = absl::StrSplit(error, '\n');
  std::string cause = lines.front();
  size_t offset = std::string::npos;
  if (lines.size() >= 3) {
    const std::string excerpt = absl::StrJoin(lines.begin() + 1, lines.end() - 1, "\n");
    offset = text.find(excerpt);
    if (offset != std::string::npos)
      offset = std::min(text.size(), offset + lines.back().size() - 1);
    if (absl::StrContains(excerpt, "NaN") || absl::StrContains(excerpt, "Inf")) {
      cause += R"( In JSON, "NaN", "Infinity" and "-Infinity" need their quotes.)";
    }
  } else if (const size_t end = cause.find(": Cannot find field"); end != std::string::npos) {
    const size_t space = cause.rfind(' ', end);
    const size_t start = space == std::string::npos ? 0 : space + 1;
    const std::string field = cause.substr(start, end - start);
    offset = text.find('"' + field + '"');
    cause = absl::StrCat("unknown field '", field, "'", DidYouMean(field, FieldNames(root, "")));
  } else if (const std::vector<std::string> quoted = absl::StrSplit(cause, '"');
             quoted.size() >= 3) {
    offset = text.find('"' + quoted[1] + '"');
    cause += DidYouMean(quoted[1], EnumNames(root, ""));
  }
  return ErrorAt(origin, offset == std::string::npos ? 0 : LineAt(text, offset), cause);
}

// The JSON parser drops a null from a list, which would shift all that follows it.
absl::Status CheckNoNullInList(const std::string& json, const std::string& origin) {
  std::string open_brackets;
  char quote = 0;
  for (size_t i = 0; i < json.size(); ++i) {
    const char c = json[i];
    if (quote != 0) {
      if (c == quote) quote = 0;
      if (c == '\\') ++i;
    } else if (c == '"' || c == '\'') {
      quote = c;
    } else if (c == '[' || c == '{') {
      open_brackets += c;
    } else if (c == ']' || c == '}') {
      open_brackets.pop_back();
    } else if (absl::EndsWith(open_brackets, "[") && json.compare(i, 4, "null") == 0) {
      return ErrorAt(
          origin, LineAt(json, i),
          R"(a list cannot hold null; write a NaN as "NaN", and None as {"none": true})");
    }
  }
  return absl::OkStatus();
}

// Reads the text rather than the message: a newer file may well fail to parse.
absl::Status CheckFormatVersion(const std::string& text, const std::string& origin) {
  for (const std::string key : {"format_version", "formatVersion"}) {
    for (size_t at = text.find(key); at != std::string::npos; at = text.find(key, at + 1)) {
      const size_t line_start = text.rfind('\n', at) + 1;
      const std::string before = text.substr(line_start, at - line_start);
      const bool json_key = at > 0 && text[at - 1] == '"' && text[at + key.size()] == '"';
      const bool in_string = std::count(before.begin(), before.end(), '"') % 2 == 1;
      if (!json_key && (in_string || absl::StrContains(before, '#'))) continue;
      const size_t digits = text.find_first_not_of("\": \t", at + key.size());
      if (digits == std::string::npos) break;
      const std::string number =
          text.substr(digits, text.find_first_not_of("0123456789", digits) - digits);
      uint64_t version = 0;
      if (number.empty() || (absl::SimpleAtoi(number, &version) && version <= kFormatVersion))
        break;
      return ErrorAt(origin, LineAt(text, at),
                     absl::StrCat("format_version ", number,
                                  " is newer than this Lockstep, which reads up to ",
                                  kFormatVersion, "; upgrade Lockstep"));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckUtf8(const pb::Message& message, const pb::FieldDescriptor* field, int index) {
  const pb::Reflection* reflection = message.GetReflection();
  const std::string value = field->is_repeated()
                                ? reflection->GetRepeatedString(message, field, index)
                                : reflection->GetString(message, field);
  if (pb::internal::IsStructurallyValidUTF8(value)) return absl::OkStatus();
  return Invalid("'", field->name(), "' is not UTF-8; save the file as UTF-8");
}

// Also checks the strings, which the text parser takes in any encoding.
absl::Status CollectLines(const pb::Message& message, const pb::TextFormat::ParseInfoTree* tree,
                          const std::string& origin, SourceLines& lines) {
  const pb::Reflection* reflection = message.GetReflection();
  std::vector<const pb::FieldDescriptor*> fields;
  reflection->ListFields(message, &fields);
  for (const pb::FieldDescriptor* field : fields) {
    const bool is_string = field->type() == pb::FieldDescriptor::TYPE_STRING;
    if (!is_string && field->message_type() == nullptr) continue;
    const int count = field->is_repeated() ? reflection->FieldSize(message, field) : 1;
    for (int i = 0; i < count; ++i) {
      const int index = field->is_repeated() ? i : -1;
      const int line = tree == nullptr ? 0 : tree->GetLocation(field, index).line + 1;
      SourceLines& child = lines.fields[field->name()].emplace_back();
      child.line = line > 0 ? line : lines.line;
      if (is_string) {
        const absl::Status status = CheckUtf8(message, field, i);
        if (!status.ok()) return ErrorAt(origin, child.line, status.message());
        continue;
      }
      RETURN_IF_ERROR(CollectLines(
          field->is_repeated() ? reflection->GetRepeatedMessage(message, field, i)
                               : reflection->GetMessage(message, field),
          tree == nullptr ? nullptr : tree->GetTreeForNested(field, index), origin, child));
    }
  }
  return absl::OkStatus();
}

}  // namespace

SourceLines SourceLines::Of(const std::string& field, size_t index) const {
  const auto found = fields.find(field);
  if (found == fields.end() || index >= found->second.size()) return {.line = line};
  return found->second[index];
}

absl::StatusOr<SourceLines> ParseProtoTextWithLines(const std::string& text,
                                                    const std::string& origin,
                                                    pb::Message& message) {
  if (absl::StartsWith(text, "\xFF\xFE") || absl::StartsWith(text, "\xFE\xFF")) {
    return ErrorAt(origin, 1, "the file is UTF-16; save it as UTF-8");
  }
  std::string body(absl::StripPrefix(text, "\xEF\xBB\xBF"));
  if (absl::StripAsciiWhitespace(body).empty()) return ErrorAt(origin, 1, "the file is empty");
  // With CR alone as the line end, one comment would swallow the rest of the file.
  if (!absl::StrContains(body, '\n')) std::replace(body.begin(), body.end(), '\r', '\n');
  if (message.GetDescriptor()->FindFieldByName("format_version") != nullptr) {
    RETURN_IF_ERROR(CheckFormatVersion(body, origin));
  }

  SourceLines lines;
  const absl::string_view start = absl::StripLeadingAsciiWhitespace(body);
  const int first_line = LineAt(body, body.size() - start.size());
  if (absl::StartsWith(start, "```")) {
    return ErrorAt(origin, first_line, "remove the Markdown fence (```) from around the text");
  }
  if (absl::StartsWith(start, "/")) {
    return ErrorAt(origin, first_line,
                   "JSON has no comments, and in the text format a comment starts with #");
  }
  if (absl::StartsWith(start, "{")) {
    const auto status = pb::util::JsonStringToMessage(body, &message);
    if (!status.ok()) {
      return ExplainJsonError(std::string(status.message()), body, origin, message.GetDescriptor());
    }
    RETURN_IF_ERROR(CheckNoNullInList(body, origin));
    return lines;
  }

  FirstError error;
  pb::TextFormat::ParseInfoTree tree;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.WriteLocationsTo(&tree);
  parser.SetRecursionLimit(kMaxMessageDepth);
  if (!parser.ParseFromString(body, &message) || !error.message.empty()) {
    return ErrorAt(origin, error.line, ExplainTextError(error.message, message.GetDescriptor()));
  }
  RETURN_IF_ERROR(CollectLines(message, &tree, origin, lines));
  return lines;
}

absl::Status ParseProtoText(const std::string& text, const std::string& origin,
                            pb::Message& message) {
  return ParseProtoTextWithLines(text, origin, message).status();
}

absl::Status ReadProtoFile(const std::string& path, pb::Message& message) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  return ParseProtoText(text, path, message);
}

}  // namespace lockstep
