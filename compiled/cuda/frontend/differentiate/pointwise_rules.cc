#include <numbers>

#include "compiled/cuda/frontend/differentiate/rules.h"

namespace lockstep::cuda {
namespace {

using P = const PartialArgs&;

constexpr double kTwoOverRootPi = 2 * std::numbers::inv_sqrtpi;

// `loses` marks where the other operand is chosen. A tie gives each a half.
Expr ShareOfExtreme(P p, Expr loses) {
  return Where(loses, 0, Where(p.x[0] == p.x[1], p.g * 0.5, p.g));
}

Expr PowPartial(P p) {
  const Expr base = p.x[0];
  const Expr exponent = p.x[1];
  if (p.wrt == 0) return Where(exponent == 0, 0, p.g * (exponent * Pow(base, exponent - 1)));
  return p.g * Where((base == 0) & (exponent >= 0), 0, p.y * Log(base));
}

Expr Atan2Partial(P p) {
  const Expr square = p.x[0] * p.x[0] + p.x[1] * p.x[1];
  return p.g * (p.wrt == 0 ? p.x[1] : -p.x[0]) * Where(square == 0, 0, 1 / square);
}

// The ratio is 1 or -1, so its own derivative is zero, where the quotient rule would leave noise.
Expr CopySignPartial(P p) {
  if (p.wrt == 1) return ZeroPartial(p);
  return p.g * WithPartials(Where(p.x[0] == 0, 0, p.y / p.x[0]), p.x, ZeroPartial);
}

struct Entry {
  Fn fn;
  Partial partial;
};

// PyTorch's formulas, which decide what happens at zeros, infinities and ties.
constexpr Entry kPartials[] = {
    {Fn::kNeg, [](P p) { return -p.g; }},
    {Fn::kAbs, [](P p) { return p.g * Sign(p.x[0]); }},
    {Fn::kSqrt, [](P p) { return p.g / (2 * p.y); }},
    {Fn::kExp, [](P p) { return p.g * p.y; }},
    {Fn::kExp2, [](P p) { return p.g * p.y * std::numbers::ln2; }},
    {Fn::kExpm1, [](P p) { return p.g * (p.y + 1); }},
    {Fn::kLog, [](P p) { return p.g / p.x[0]; }},
    {Fn::kLog2, [](P p) { return p.g / (p.x[0] * std::numbers::ln2); }},
    {Fn::kLog10, [](P p) { return p.g / (p.x[0] * std::numbers::ln10); }},
    {Fn::kLog1p, [](P p) { return p.g / (p.x[0] + 1); }},
    {Fn::kSin, [](P p) { return p.g * Apply(Fn::kCos, p.x[0]); }},
    {Fn::kCos, [](P p) { return p.g * -Apply(Fn::kSin, p.x[0]); }},
    {Fn::kTan, [](P p) { return p.g * (1 + p.y * p.y); }},
    {Fn::kAsin, [](P p) { return p.g / Sqrt(1 - p.x[0] * p.x[0]); }},
    {Fn::kAcos, [](P p) { return -p.g / Sqrt(1 - p.x[0] * p.x[0]); }},
    {Fn::kAtan, [](P p) { return p.g / (p.x[0] * p.x[0] + 1); }},
    {Fn::kSinh, [](P p) { return p.g * Apply(Fn::kCosh, p.x[0]); }},
    {Fn::kCosh, [](P p) { return p.g * Apply(Fn::kSinh, p.x[0]); }},
    {Fn::kTanh, [](P p) { return p.g * (1 - p.y * p.y); }},
    {Fn::kAsinh, [](P p) { return p.g / Sqrt(p.x[0] * p.x[0] + 1); }},
    {Fn::kAcosh, [](P p) { return p.g / Sqrt(p.x[0] * p.x[0] - 1); }},
    {Fn::kAtanh, [](P p) { return p.g / (1 - p.x[0] * p.x[0]); }},
    {Fn::kErf, [](P p) { return kTwoOverRootPi * Exp(-(p.x[0] * p.x[0])) * p.g; }},
    {Fn::kErfc, [](P p) { return -kTwoOverRootPi * Exp(-(p.x[0] * p.x[0])) * p.g; }},
    {Fn::kAdd, [](P p) { return p.g; }},
    {Fn::kSub, [](P p) { return p.wrt == 0 ? p.g : -p.g; }},
    {Fn::kMul, [](P p) { return p.g * p.x[1 - p.wrt]; }},
    {Fn::kDiv, [](P p) { return p.wrt == 0 ? p.g / p.x[1] : -p.g * (p.y / p.x[1]); }},
    {Fn::kRem, [](P p) { return p.wrt == 0 ? p.g : -p.g * Apply(Fn::kTrunc, p.x[0] / p.x[1]); }},
    {Fn::kMax, [](P p) { return ShareOfExtreme(p, p.x[p.wrt] < p.x[1 - p.wrt]); }},
    {Fn::kMin, [](P p) { return ShareOfExtreme(p, p.x[p.wrt] > p.x[1 - p.wrt]); }},
    {Fn::kPow, PowPartial},
    {Fn::kAtan2, Atan2Partial},
    {Fn::kHypot, [](P p) { return p.g * (p.x[p.wrt] / p.y); }},
    {Fn::kCopySign, CopySignPartial},
};

}  // namespace

Expr ZeroPartial(const PartialArgs& p) { return p.g.Filled(0); }

Partial PartialOf(Fn fn) {
  for (const Entry& entry : kPartials) {
    if (entry.fn == fn) return entry.partial;
  }
  return ZeroPartial;  // The roundings; the other functions give no floats.
}

}  // namespace lockstep::cuda
