#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <string>
#include <vector>

#include "reference/evaluate.h"
#include "tests/support/programs.h"

namespace lockstep::testing {

// The only call of a sketch, which must be valid.
inline CallObservation RunSketch(const std::string& sketch) {
  const absl::StatusOr<Observation> observation = Evaluate(Sketch(sketch));
  EXPECT_TRUE(observation.ok()) << observation.status() << "\n" << sketch;
  return observation.ok() ? observation->calls.front() : CallObservation{{{}}, {{}}, {{}}};
}

// Each expected number lies within its element's radius, and the radius is of use.
inline void ExpectElements(const ObservedTensor& tensor, const std::vector<double>& expected) {
  ASSERT_EQ(tensor.element_count(), expected.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    const double value = tensor.reals.empty() ? tensor.ints[i] : tensor.reals[i];
    const double radius = tensor.radii.empty() ? 0 : tensor.radii[i];
    if (!std::isfinite(expected[i])) {
      EXPECT_TRUE(std::isnan(expected[i]) ? std::isnan(value) : value == expected[i]) << i;
      continue;
    }
    EXPECT_NEAR(value, expected[i], radius + 1e-6 * std::abs(expected[i])) << "element " << i;
    EXPECT_LT(radius, 1e-4 * (1 + std::abs(expected[i]))) << "element " << i;
  }
}

}  // namespace lockstep::testing
