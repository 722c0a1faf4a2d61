#include "reports/markdown_text.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "program/finding_io.h"
#include "reports/wording.h"

namespace lockstep::markdown {

std::string Text(const std::string& text) {
  const std::string line = OneLine(text);
  std::string escaped;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    const bool inside_word = i > 0 && i + 1 < line.size() && absl::ascii_isalnum(line[i - 1]) &&
                             absl::ascii_isalnum(line[i + 1]);
    if (c == '<' || c == '&') {
      escaped += c == '<' ? "&lt;" : "&amp;";
    } else {
      if (absl::StrContains("\\`*[]|#~$@>", c) || (c == '_' && !inside_word)) escaped += '\\';
      escaped += c;
    }
  }
  return escaped;
}

// A fence longer than any that the text holds.
std::string Block(const std::string& text, const char* language) {
  std::string fence = "```";
  while (absl::StrContains(text, fence)) fence += '`';
  return absl::StrCat(fence, language, "\n", absl::StripSuffix(Printable(text, 1 << 20), "\n"),
                      "\n", fence, "\n\n");
}

std::string TableRow(const std::vector<std::string>& cells) {
  std::string row = "|";
  for (const std::string& cell : cells) absl::StrAppend(&row, " ", Text(cell), " |");
  return row + "\n";
}

std::string TableHead(const std::vector<std::string>& titles) {
  std::string head = TableRow(titles) + "|";
  for (size_t i = 0; i < titles.size(); ++i) head += "---|";
  return head + "\n";
}

}  // namespace lockstep::markdown
