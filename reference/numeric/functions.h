#pragma once

#include "reference/numeric/arithmetic.h"

// Elementary functions, with their bounds and PyTorch's derivative formulas. Floats only, unless
// marked.
namespace lockstep::reference {

// These take integers too.
Element Abs(const Element& x);
Element Sign(const Element& x);
Element Floor(const Element& x);
Element Ceil(const Element& x);
Element Trunc(const Element& x);
Element RoundToEven(const Element& x);
Element Relu(const Element& x);

Element Exp(const Element& x);
Element Exp2(const Element& x);
Element Expm1(const Element& x);
Element Log(const Element& x);
Element Log2(const Element& x);
Element Log10(const Element& x);
Element Log1p(const Element& x);
Element Sqrt(const Element& x);
Element Rsqrt(const Element& x);
Element Reciprocal(const Element& x);
Element Sin(const Element& x);
Element Cos(const Element& x);
Element Tan(const Element& x);
Element Asin(const Element& x);
Element Acos(const Element& x);
Element Atan(const Element& x);
Element Sinh(const Element& x);
Element Cosh(const Element& x);
Element Tanh(const Element& x);
Element Asinh(const Element& x);
Element Acosh(const Element& x);
Element Atanh(const Element& x);
Element Erf(const Element& x);
Element Erfc(const Element& x);
Element Sigmoid(const Element& x);

// The exponent is a tensor's element.
Element Pow(const Element& base, const Element& exponent);
// The exponent is a Python number, for which PyTorch has special cases.
Element PowScalar(const Element& base, const Element& exponent);
Element Atan2(const Element& y, const Element& x);
Element Hypot(const Element& a, const Element& b);
Element LogAddExp(const Element& a, const Element& b);

}  // namespace lockstep::reference
