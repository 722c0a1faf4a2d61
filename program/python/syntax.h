#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "program/dtype.h"

// Python's syntax. Text from a program reaches the source only through Names and StringLiteral.
namespace lockstep::python {

// Indented lines. A long one is broken after commas inside brackets.
class Code {
 public:
  template <typename... Parts>
  void Line(const Parts&... parts) {
    Append(absl::StrCat(parts...));
  }
  // Writes a line that ends in a colon, and indents until Close.
  template <typename... Parts>
  void Open(const Parts&... parts) {
    Append(absl::StrCat(parts..., ":"));
    ++depth_;
  }
  void Close() { --depth_; }
  void Blank();

  const std::string& text() const { return text_; }

 private:
  void Append(const std::string& line);

  std::string text_;
  int depth_ = 0;
};

// Hands out distinct ASCII identifiers, none of which the printed source uses for anything else.
class Names {
 public:
  // The same identifier each time.
  const std::string& Of(const std::string& value_name);
  std::vector<std::string> Of(const std::vector<std::string>& value_names);
  // A new identifier that resembles `hint`.
  std::string Fresh(const std::string& hint);

 private:
  std::map<std::string, std::string> values_;
  std::set<std::string> taken_;
  std::map<std::string, int> last_suffix_;
};

// A letter, then letters, digits and underscores, and not a keyword.
bool IsPlainIdentifier(const std::string& text);

std::string StringLiteral(const std::string& text);
// As short as it can be while it rounds to `value` in `dtype`.
std::string FloatLiteral(double value, DType dtype = DType::kFloat64);
std::string DTypeLiteral(DType dtype);

std::string Commas(const std::vector<std::string>& items);
std::string List(const std::vector<std::string>& items);
std::string Tuple(const std::vector<std::string>& items);
std::string Tuple(const std::vector<int64_t>& items);
// A tuple where it needs no brackets: left of `=`, or after `return` or `yield`.
std::string BareTuple(const std::vector<std::string>& items);
// The item itself if there is just one.
std::string OneOrBareTuple(const std::vector<std::string>& items);
std::string OneOrTuple(const std::vector<std::string>& items);

// Row-major `elements` as nested lists.
std::string NestedList(const std::vector<std::string>& elements, const std::vector<int64_t>& sizes);

}  // namespace lockstep::python
