#include "compiled/cuda/backend/codegen/scalar_code.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"

namespace lockstep::cuda::prim {
namespace {

// $0 and $1 are the operands. For floats, $2 is the suffix of the library function. For integers,
// $2 is an unsigned type, in which overflow is defined, and $3 the number of its highest bit.
struct Patterns {
  Fn fn;
  const char* real;
  const char* integer;
};

constexpr Patterns kPatterns[] = {
    {Fn::kNeg, "-$0", "-($2)$0"},
    {Fn::kAbs, "fabs$2($0)", "$0 < 0 ? -($2)$0 : ($2)$0"},
    {Fn::kNot, nullptr, "~$0"},
    {Fn::kFloor, "floor$2($0)"},
    {Fn::kCeil, "ceil$2($0)"},
    {Fn::kTrunc, "trunc$2($0)"},
    {Fn::kRound, "rint$2($0)"},
    {Fn::kSqrt, "sqrt$2($0)"},
    {Fn::kExp, "exp$2($0)"},
    {Fn::kExp2, "exp2$2($0)"},
    {Fn::kExpm1, "expm1$2($0)"},
    {Fn::kLog, "log$2($0)"},
    {Fn::kLog2, "log2$2($0)"},
    {Fn::kLog10, "log10$2($0)"},
    {Fn::kLog1p, "log1p$2($0)"},
    {Fn::kSin, "sin$2($0)"},
    {Fn::kCos, "cos$2($0)"},
    {Fn::kTan, "tan$2($0)"},
    {Fn::kAsin, "asin$2($0)"},
    {Fn::kAcos, "acos$2($0)"},
    {Fn::kAtan, "atan$2($0)"},
    {Fn::kSinh, "sinh$2($0)"},
    {Fn::kCosh, "cosh$2($0)"},
    {Fn::kTanh, "tanh$2($0)"},
    {Fn::kAsinh, "asinh$2($0)"},
    {Fn::kAcosh, "acosh$2($0)"},
    {Fn::kAtanh, "atanh$2($0)"},
    {Fn::kErf, "erf$2($0)"},
    {Fn::kErfc, "erfc$2($0)"},
    {Fn::kAdd, "$0 + $1", "($2)$0 + $1"},
    {Fn::kMul, "$0 * $1", "($2)$0 * $1"},
    {Fn::kMax, "$0 != $0 || $0 >= $1 ? $0 : $1", "$0 >= $1 ? $0 : $1"},
    {Fn::kMin, "$0 != $0 || $0 <= $1 ? $0 : $1", "$0 <= $1 ? $0 : $1"},
    {Fn::kSub, "$0 - $1", "($2)$0 - $1"},
    {Fn::kDiv, "$0 / $1", "$1 == 0 ? 0 : $1 == -1 ? -($2)$0 : ($2)($0 / $1)"},
    {Fn::kRem, "fmod$2($0, $1)", "$1 == 0 || $1 == -1 ? 0 : $0 % $1"},
    {Fn::kPow, "pow$2($0, $1)", "integer_power($0, $1)"},
    {Fn::kAtan2, "atan2$2($0, $1)"},
    {Fn::kHypot, "hypot$2($0, $1)"},
    {Fn::kCopySign, "copysign$2($0, $1)"},
    {Fn::kAnd, nullptr, "$0 & $1"},
    {Fn::kOr, nullptr, "$0 | $1"},
    {Fn::kXor, nullptr, "$0 ^ $1"},
    {Fn::kShiftLeft, nullptr, "($2)$1 <= $3 ? ($2)$0 << $1 : 0"},
    {Fn::kShiftRight, nullptr, "$0 >> (($2)$1 <= $3 ? $1 : $3)"},
    {Fn::kEq, "$0 == $1", "$0 == $1"},
    {Fn::kNe, "$0 != $1", "$0 != $1"},
    {Fn::kLt, "$0 < $1", "$0 < $1"},
    {Fn::kLe, "$0 <= $1", "$0 <= $1"},
    {Fn::kGt, "$0 > $1", "$0 > $1"},
    {Fn::kGe, "$0 >= $1", "$0 >= $1"},
};
static_assert(HasOneRowForEachFn(kPatterns));

// NVIDIA's headers for the half types would triple the time of a small compile.
constexpr char kPrelude[] = R"(typedef unsigned char u8;
typedef signed char i8;
typedef unsigned short float16;
typedef unsigned short bfloat16;
typedef unsigned int u32;
typedef long long i64;
typedef unsigned long long u64;

__device__ __forceinline__ float from_float16(float16 x) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x));
  return wide;
}
__device__ __forceinline__ float16 to_float16(float x) {
  float16 narrow;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow) : "f"(x));
  return narrow;
}
__device__ __forceinline__ float from_bfloat16(bfloat16 x) { return __uint_as_float((u32)x << 16); }
__device__ __forceinline__ bfloat16 to_bfloat16(float x) {
  u32 bits = __float_as_uint(x);
  return x != x ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
__device__ __forceinline__ u64 integer_power(i64 base, i64 exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  u64 result = 1;
  for (u64 square = base, rest = exponent; rest != 0; square *= square, rest >>= 1) {
    if (rest & 1) result *= square;
  }
  return result;
}
)";

}  // namespace

const char* CudaType(DType dtype) {
  constexpr std::array kTypes = {"u8",      "u8",       "i8",    "int",   "i64",
                                 "float16", "bfloat16", "float", "double"};
  return kTypes[static_cast<int>(dtype)];
}

const char* CudaPrelude() { return kPrelude; }

std::string ApplyCode(Fn fn, DType dtype, const std::string& x, const std::string& y) {
  const Patterns& patterns = kPatterns[static_cast<int>(fn)];
  if (IsFloating(dtype)) {
    const DType wide = AccumulatorType(dtype);
    const std::string code =
        absl::Substitute(patterns.real, ConvertCode(dtype, wide, x), ConvertCode(dtype, wide, y),
                         wide == DType::kFloat32 ? "f" : "");
    return IsComparison(fn) ? code : ConvertCode(wide, dtype, code);
  }
  if (dtype == DType::kBool && fn == Fn::kNot) return "!" + x;
  const bool wide = dtype == DType::kInt64;
  const std::string code =
      absl::Substitute(patterns.integer, x, y, wide ? "u64" : "u32", wide ? 63 : 31);
  return dtype == DType::kBool ? absl::StrCat("(", code, ") != 0") : code;
}

std::string ConvertCode(DType from, DType to, const std::string& x) {
  if (from == to) return x;
  if (IsHalf(from)) {
    return ConvertCode(DType::kFloat32, to, absl::StrCat("from_", DTypeName(from), "(", x, ")"));
  }
  if (IsHalf(to)) {
    return absl::StrCat("to_", DTypeName(to), "(", ConvertCode(from, DType::kFloat32, x), ")");
  }
  if (from == DType::kBool || to == DType::kBool) {
    return absl::StrCat("(", CudaType(to), ")(", x, " != 0)");
  }
  // A float that went straight to a narrow integer would saturate, where PyTorch wraps.
  const bool by_way_of_int64 = IsFloating(from) && IsInteger(to) && to != DType::kInt64;
  return absl::StrCat("(", CudaType(to), ")", by_way_of_int64 ? "(i64)" : "", x);
}

}  // namespace lockstep::cuda::prim
