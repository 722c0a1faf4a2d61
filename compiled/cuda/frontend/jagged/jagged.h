#pragma once

#include "compiled/cuda/frontend/specialise/dispatch.h"

namespace lockstep::cuda {

// A dense op with a jagged argument, as dense ops on the values.
Values ApplyToJagged(const OpArgs& args);

}  // namespace lockstep::cuda
