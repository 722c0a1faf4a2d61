#include "program/python/syntax.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "program/data.h"
#include "program/listing.h"

namespace lockstep::python {
namespace {

constexpr size_t kLineWidth = 100;
constexpr size_t kMaxIdentifierLength = 60;

constexpr char kKeywords[] =
    " False None True and as assert async await break class continue def del elif else except"
    " finally for from global if import in is lambda nonlocal not or pass raise return try while"
    " with yield ";

// What printed functions refer to, and what a module or an op's schema cannot have as a name.
constexpr char kReserved[] =
    " torch F f self ctx inputs output info in_dims min max scan while_loop nested_from_padded"
    " base64 bytearray inf nan add_module apply bfloat16 buffers call_super_init children code"
    " compile cpu cuda double dump_patches eval extra_repr float forward graph half ipu meta module"
    " modules mtia parameters recompile requires_grad_ share_memory state_dict to to_empty train"
    " training type xpu zero_grad ";
constexpr std::array kReservedPrefixes = {"register_", "named_", "get_", "set_", "load_"};

bool IsListed(absl::string_view words, const std::string& word) {
  return absl::StrContains(words, absl::StrCat(" ", word, " "));
}

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

std::string Sanitized(const std::string& hint) {
  std::string name;
  for (const char c : hint.substr(0, kMaxIdentifierLength)) {
    if (IsWordCharacter(c)) {
      name += c;
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  const bool has_reserved_prefix =
      std::any_of(kReservedPrefixes.begin(), kReservedPrefixes.end(),
                  [&](const char* prefix) { return name.starts_with(prefix); });
  if (name.empty() || !absl::ascii_isalpha(name[0]) || has_reserved_prefix) name.insert(0, "v");
  if (IsListed(kKeywords, name) || IsListed(kReserved, name)) name += "_";
  return name;
}

// The positions just after each ", " at which a line may be broken.
std::vector<size_t> BreakPoints(const std::string& line) {
  std::vector<size_t> points;
  int brackets = 0;
  bool in_string = false;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (c == '"') in_string = !in_string;
    if (in_string) continue;
    brackets += static_cast<int>(c == '(' || c == '[' || c == '{');
    brackets -= static_cast<int>(c == ')' || c == ']' || c == '}');
    if (brackets > 0 && c == ',' && line[i + 1] == ' ') points.push_back(i + 2);
  }
  return points;
}

void AppendNested(const std::vector<std::string>& elements, const std::vector<int64_t>& sizes,
                  size_t dim, size_t& next, std::string& text) {
  if (dim == sizes.size()) {
    text += elements[next++];
    return;
  }
  text += '[';
  for (int64_t i = 0; i < sizes[dim]; ++i) {
    if (i > 0) text += ", ";
    AppendNested(elements, sizes, dim + 1, next, text);
  }
  text += ']';
}

}  // namespace

void Code::Blank() {
  if (!text_.empty() && !text_.ends_with("\n\n") && !text_.ends_with(":\n")) text_ += '\n';
}

void Code::Append(const std::string& line) {
  size_t indent = 4 * static_cast<size_t>(depth_);
  size_t start = 0;
  if (indent + line.size() > kLineWidth) {
    std::vector<size_t> points = BreakPoints(line);
    points.push_back(line.size());
    for (size_t i = 0; i + 1 < points.size(); ++i) {
      if (indent + points[i + 1] - start <= kLineWidth) continue;
      text_.append(indent, ' ').append(line, start, points[i] - 1 - start).append("\n");
      start = points[i];
      indent = 4 * static_cast<size_t>(depth_ + 2);
    }
  }
  text_.append(indent, ' ').append(line, start).append("\n");
}

const std::string& Names::Of(const std::string& value_name) {
  const auto [entry, is_new] = values_.try_emplace(value_name);
  if (is_new) entry->second = Fresh(value_name);
  return entry->second;
}

std::vector<std::string> Names::Of(const std::vector<std::string>& value_names) {
  std::vector<std::string> names;
  names.reserve(value_names.size());
  for (const std::string& name : value_names) names.push_back(Of(name));
  return names;
}

std::string Names::Fresh(const std::string& hint) {
  const std::string stem = Sanitized(hint);
  std::string name = stem;
  while (!taken_.insert(name).second) name = absl::StrCat(stem, "_", ++last_suffix_[stem] + 1);
  return name;
}

bool IsPlainIdentifier(const std::string& text) {
  return !text.empty() && absl::ascii_isalpha(text[0]) &&
         std::all_of(text.begin(), text.end(), IsWordCharacter) && !IsListed(kKeywords, text);
}

std::string StringLiteral(const std::string& text) {
  std::string literal = "\"";
  for (const char c : text) {
    if (absl::ascii_isprint(c) && c != '"' && c != '\\') {
      literal += c;
    } else {
      absl::StrAppend(&literal, "\\x", absl::Hex(static_cast<unsigned char>(c), absl::kZeroPad2));
    }
  }
  return literal + "\"";
}

std::string FloatLiteral(double value, DType dtype) {
  if (std::isnan(value)) return "torch.nan";
  if (std::isinf(value)) return value > 0 ? "torch.inf" : "-torch.inf";
  if (dtype == DType::kFloat64 || (value == std::trunc(value) && std::abs(value) < 1e6)) {
    return FloatText(value);
  }
  for (int digits = 3; digits <= 9; ++digits) {
    std::array<char, 32> text{};
    std::to_chars(text.data(), &text.back(), value, std::chars_format::general, digits);
    const double shorter = std::strtod(text.data(), nullptr);
    // PyTorch rounds to half precision by way of float32.
    const double rounded = NearestRepresentable(shorter, DType::kFloat32);
    if (NearestRepresentable(rounded, dtype) == value &&
        NearestRepresentable(shorter, dtype) == value) {
      return FloatText(shorter);
    }
  }
  return FloatText(value);
}

std::string DTypeLiteral(DType dtype) { return absl::StrCat("torch.", DTypeName(dtype)); }

std::string Commas(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) absl::StrAppend(&text, text.empty() ? "" : ", ", item);
  return text;
}

std::string List(const std::vector<std::string>& items) { return "[" + Commas(items) + "]"; }

std::string Tuple(const std::vector<std::string>& items) {
  return absl::StrCat("(", Commas(items), items.size() == 1 ? ",)" : ")");
}

std::string Tuple(const std::vector<int64_t>& items) {
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const int64_t item : items) texts.push_back(absl::StrCat(item));
  return Tuple(texts);
}

std::string BareTuple(const std::vector<std::string>& items) {
  const std::string bare = Commas(items);
  return items.size() > 1 && bare.size() < kLineWidth / 2 ? bare : Tuple(items);
}

std::string OneOrBareTuple(const std::vector<std::string>& items) {
  return items.size() == 1 ? items[0] : BareTuple(items);
}

std::string OneOrTuple(const std::vector<std::string>& items) {
  return items.size() == 1 ? items[0] : Tuple(items);
}

std::string NestedList(const std::vector<std::string>& elements,
                       const std::vector<int64_t>& sizes) {
  std::string text;
  size_t next = 0;
  AppendNested(elements, sizes, 0, next, text);
  return text;
}

}  // namespace lockstep::python
