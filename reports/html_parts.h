#pragma once

#include <string>
#include <vector>

namespace lockstep::html {

std::string Escaped(const std::string& text);

// An element that holds `html`.
std::string Tag(const std::string& name, const std::string& html, const std::string& style = "");

// An element that holds plain text.
std::string Text(const std::string& name, const std::string& text, const std::string& style = "");

std::string Row(const std::vector<std::string>& cells, const char* cell_tag = "td");

}  // namespace lockstep::html
