#include "reports/html_parts.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "program/finding_io.h"

namespace lockstep::html {

std::string Escaped(const std::string& text) {
  return absl::StrReplaceAll(
      Printable(text, 1 << 16),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

std::string Tag(const std::string& name, const std::string& html, const std::string& style) {
  return absl::StrCat("<", name, style.empty() ? "" : " class=\"" + style + "\"", ">", html, "</",
                      name, ">\n");
}

std::string Text(const std::string& name, const std::string& text, const std::string& style) {
  return Tag(name, Escaped(text), style);
}

std::string Row(const std::vector<std::string>& cells, const char* cell_tag) {
  std::string html;
  for (const std::string& cell : cells) html += Text(cell_tag, cell);
  return Tag("tr", html);
}

}  // namespace lockstep::html
