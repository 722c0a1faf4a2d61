// The vocabulary of PTX: types, state spaces and numbers.

#include <bit>
#include <charconv>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "compiled/cuda/device/sim/ptx.h"

namespace lockstep::cuda::sim {
namespace {

std::optional<uint64_t> Digits(absl::string_view text, int base) {
  uint64_t value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, base);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

std::optional<uint64_t> IntegerBits(absl::string_view text) {
  absl::ConsumeSuffix(&text, "U");
  if (absl::StartsWithIgnoreCase(text, "0x")) return Digits(text.substr(2), 16);
  if (absl::StartsWithIgnoreCase(text, "0b")) return Digits(text.substr(2), 2);
  return Digits(text, absl::StartsWith(text, "0") ? 8 : 10);
}

std::optional<uint64_t> FloatBits(absl::string_view text, int bits) {
  double value = 0;
  if (absl::StartsWithIgnoreCase(text, "0f")) {
    const std::optional<uint64_t> raw = Digits(text.substr(2), 16);
    if (!raw || bits == 32) return raw;
    value = std::bit_cast<float>(static_cast<uint32_t>(*raw));
  } else if (absl::StartsWithIgnoreCase(text, "0d")) {
    const std::optional<uint64_t> raw = Digits(text.substr(2), 16);
    if (!raw || bits == 64) return raw;
    value = std::bit_cast<double>(*raw);
  } else if (!absl::StrContains(text, '.') || !absl::SimpleAtod(text, &value)) {
    return std::nullopt;
  }
  if (bits == 64) return std::bit_cast<uint64_t>(value);
  return std::bit_cast<uint32_t>(static_cast<float>(value));
}

}  // namespace

std::optional<Type> TypeNamed(absl::string_view name) {
  static constexpr std::pair<absl::string_view, Type> kTypes[] = {
      {"f32", {Type::kFloat, 32}},
      {"f64", {Type::kFloat, 64}},
      {"s32", {Type::kSigned, 32}},
      {"s64", {Type::kSigned, 64}},
      {"u32", {Type::kUnsigned, 32}},
      {"u64", {Type::kUnsigned, 64}},
      {"b32", {Type::kBits, 32}},
      {"b64", {Type::kBits, 64}},
      {"s16", {Type::kSigned, 16}},
      {"s8", {Type::kSigned, 8}},
      {"u16", {Type::kUnsigned, 16}},
      {"u8", {Type::kUnsigned, 8}},
      {"b16", {Type::kBits, 16}},
      {"b8", {Type::kBits, 8}},
      {"f16", {Type::kFloat, 16}},
      {"bf16", {Type::kBrainFloat, 16}},
      {"pred", {Type::kPredicate, 1}},
      {"f16x2", {Type::kFloat, 16, 2}},
      {"bf16x2", {Type::kBrainFloat, 16, 2}},
      {"s16x2", {Type::kSigned, 16, 2}},
      {"u16x2", {Type::kUnsigned, 16, 2}},
      {"tf32", {Type::kTensorFloat, 32}},
      {"e4m3", {Type::kE4M3, 8}},
      {"e4m3x2", {Type::kE4M3, 8, 2}},
      {"e5m2", {Type::kE5M2, 8}},
      {"e5m2x2", {Type::kE5M2, 8, 2}}};
  for (const auto& [spelling, type] : kTypes) {
    if (name == spelling) return type;
  }
  return std::nullopt;
}

std::optional<Space> SpaceNamed(absl::string_view name) {
  static constexpr std::pair<absl::string_view, Space> kSpaces[] = {
      {"reg", Space::kRegister},  {"param", Space::kParameter},    {"local", Space::kLocal},
      {"shared", Space::kShared}, {"shared::cta", Space::kShared}, {"global", Space::kGlobal},
      {"const", Space::kConstant}};
  for (const auto& [spelling, space] : kSpaces) {
    if (name == spelling) return space;
  }
  return std::nullopt;
}

std::optional<uint64_t> LiteralBits(const Term& term, Type type) {
  if (term.prefix == '!') return std::nullopt;
  const bool negative = term.prefix == '-';
  if (!type.is_float()) {
    if (const std::optional<uint64_t> bits = IntegerBits(term.text)) {
      return negative ? -*bits : *bits;
    }
  }
  if (type.bits < 32) return std::nullopt;
  const std::optional<uint64_t> bits = FloatBits(term.text, type.bits);
  if (!bits) return std::nullopt;
  return *bits ^ (uint64_t{negative} << (type.bits - 1));
}

}  // namespace lockstep::cuda::sim
