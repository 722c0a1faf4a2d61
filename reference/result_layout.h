#pragma once

#include <vector>

#include "reference/op_call.h"

namespace lockstep::reference {

struct TrustedLayout {
  Layout layout;
  LayoutTrust trust;
};

// The dense layout of a fresh result.
TrustedLayout ResultLayout(Strides rule, const Shape& sizes,
                           const std::vector<const Tensor*>& operands);

}  // namespace lockstep::reference
