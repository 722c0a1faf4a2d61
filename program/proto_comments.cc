#include "program/proto_comments.h"

#include <filesystem>
#include <map>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "program/files.h"
#include "program/status.h"

namespace lockstep {
namespace {

// Whole lines: a top-level field, and the comments and blank lines above it.
struct Field {
  std::string text;
  std::string tokens;  // Without comments and white space.
  std::string comments;
};

// Adds a line to the field, and returns how many more brackets it opens than closes.
int AddLine(absl::string_view line, Field& field) {
  absl::StrAppend(&field.text, line, "\n");
  int depth = 0;
  char quote = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (quote == 0 && c == '#') {
      absl::StrAppend(&field.comments, line.substr(i), "\n");
      break;
    }
    if (quote != 0 || !absl::ascii_isspace(c)) field.tokens += c;
    if (quote != 0) {
      if (c == quote) quote = 0;
      if (c == '\\' && ++i < line.size()) field.tokens += line[i];
    } else if (c == '"' || c == '\'') {
      quote = c;
    } else {
      depth += (c == '{' || c == '[') - (c == '}' || c == ']');
    }
  }
  return depth;
}

// The last has no tokens, only what follows the fields.
std::vector<Field> FieldsOf(absl::string_view text) {
  std::vector<Field> fields(1);
  int depth = 0;
  text = absl::StripSuffix(absl::StripPrefix(text, "\xEF\xBB\xBF"), "\n");
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    depth += AddLine(line, fields.back());
    if (depth == 0 && !fields.back().tokens.empty()) fields.emplace_back();
  }
  return fields;
}

}  // namespace

std::string WithCommentsOf(const std::string& old, const std::string& text) {
  if (old.empty()) return text;
  std::vector<Field> fields = FieldsOf(text);
  std::multimap<std::string, Field*> unmatched;
  for (Field& field : fields) unmatched.emplace(field.tokens, &field);

  std::string result;
  std::string* previous = &result;
  for (const Field& field : FieldsOf(old)) {
    const auto same = unmatched.lower_bound(field.tokens);
    if (same == unmatched.end() || same->first != field.tokens) {
      *previous += field.comments;
      continue;
    }
    previous = &(same->second->text = field.text);
    unmatched.erase(same);
  }
  for (const Field& field : fields) result += field.text;
  return result;
}

absl::Status RewriteKeepingComments(const std::string& path, const std::string& text) {
  std::string old;
  if (std::error_code error; std::filesystem::is_regular_file(path, error)) {
    ASSIGN_OR_RETURN(old, ReadFile(path));
  }
  const std::string merged = WithCommentsOf(old, text);
  return merged == old ? absl::OkStatus() : WriteFileAtomically(path, merged);
}

}  // namespace lockstep
