#pragma once

#include <string>
#include <vector>

// The pieces of a Markdown page. In each, users' text stays text.
namespace lockstep::markdown {

// For a paragraph or a table cell.
std::string Text(const std::string& text);
std::string Block(const std::string& text, const char* language = "");
std::string TableHead(const std::vector<std::string>& titles);
std::string TableRow(const std::vector<std::string>& cells);

}  // namespace lockstep::markdown
