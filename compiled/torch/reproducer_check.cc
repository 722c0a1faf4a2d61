#include "compiled/torch/reproducer_check.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "absl/strings/match.h"
#include "compiled/torch/script.h"
#include "program/python/tensors.h"

namespace lockstep {
namespace {

using Strings = std::vector<std::string>;

// Of a larger tensor, a reproducer holds only the worst element.
constexpr size_t kMaxEmbeddedElements = 64;

// Two digits, and never less than `bound`.
std::string BoundLiteral(double bound) {
  if (bound == 0) return "0";
  if (!std::isfinite(bound)) return "torch.inf";
  const int exponent = static_cast<int>(std::floor(std::log10(bound))) - 1;
  const double digits = std::ceil(bound / std::pow(10.0, exponent));
  if (!std::isfinite(digits)) return python::FloatLiteral(bound);
  return python::FloatLiteral(std::strtod(absl::StrCat(digits, "e", exponent).c_str(), nullptr));
}

// A tolerance within which any two right results agree, and which the wrong element exceeds.
std::optional<double> SeparatingTolerance(const ObservedTensor& expected,
                                          const ElementDifference& difference) {
  if (!expected.alternatives.empty()) return std::nullopt;
  double radius = 0;
  for (const double r : expected.radii) radius = std::max(radius, r);
  if (radius == 0) return 0;
  const double error = std::abs(std::strtod(difference.actual.c_str(), nullptr) -
                                std::strtod(difference.expected.c_str(), nullptr));
  if (!std::isfinite(radius) || error <= 4 * radius) return std::nullopt;
  return 2 * radius;
}

class CheckBuilder {
 public:
  CheckBuilder(const Program& program, const Observation& expected, const Divergence& divergence,
               bool eager_is_right, PythonScript& script)
      : program_(program),
        call_(program.calls[divergence.call]),
        expected_(expected.calls[divergence.call]),
        divergence_(divergence),
        eager_is_right_(eager_is_right),
        script_(script) {}

  ReproducerCheck Build() {
    if (divergence_.index < 0) {
      return Property("len(outputs) if isinstance(outputs, tuple) else 1",
                      absl::StrCat(expected_.outputs.size()));
    }
    if (divergence_.kind == DivergenceKind::kMutation) return OfStorage();
    const bool is_gradient = divergence_.kind == DivergenceKind::kGradient ||
                             divergence_.kind == DivergenceKind::kAbsentGradient;
    return is_gradient ? OfGradient() : OfOutput();
  }

 private:
  std::string Output(size_t index) const {
    return expected_.outputs.size() == 1 ? "outputs" : absl::StrCat("outputs[", index, "]");
  }

  ReproducerCheck Property(const std::string& observed, const std::string& expected) const {
    ReproducerCheck check{.observed = observed, .against_eager = eager_is_right_};
    if (!eager_is_right_) check.statements.push_back("expected = " + expected);
    check.statements.emplace_back(
        R"(assert actual == expected, f"expected {expected}, got {actual}")");
    return check;
  }

  ReproducerCheck OfStorage() {
    AddHelper("whole_storage", script_);
    return Elements(absl::StrCat("whole_storage(",
                                 TensorInStorage(call_, divergence_.index, script_.inputs), ")"),
                    expected_.storages[divergence_.index]);
  }

  ReproducerCheck OfGradient() {
    const bool is_jagged = program_.inputs[divergence_.index].kind == Input::Kind::kJagged;
    const std::string gradient =
        script_.inputs[divergence_.index] + (is_jagged ? "._base.grad" : ".grad");
    const std::optional<ObservedTensor>& expected = expected_.gradients[divergence_.index];
    if (!expected || divergence_.kind == DivergenceKind::kAbsentGradient ||
        absl::StrContains(divergence_.message, " is None, ")) {
      return Property(absl::StrCat("\"no gradient\" if ", gradient, " is None else \"a gradient\""),
                      expected ? "\"a gradient\"" : "\"no gradient\"");
    }
    return Elements(gradient, *expected);
  }

  ReproducerCheck OfOutput() {
    const ObservedOutput& expected = expected_.outputs[divergence_.index];
    const ObservedTensor& tensor = expected.tensor;
    const std::string output = Output(divergence_.index);
    if (divergence_.kind == DivergenceKind::kAlias) return OfAliases();
    if (expected.kind == ObservedOutput::Kind::kNone) return Property(output, "None");
    if (expected.kind == ObservedOutput::Kind::kScalar) return OfScalar(output, tensor);
    const bool is_jagged = expected.kind == ObservedOutput::Kind::kJagged;
    switch (divergence_.kind) {
      case DivergenceKind::kDType:
        return Property(output + ".dtype", python::DTypeLiteral(tensor.dtype));
      case DivergenceKind::kShape:
        if (!is_jagged) return Property(output + ".shape", python::Tuple(tensor.sizes));
        return Property(
            absl::StrCat(output, ".values().shape, tuple(", output, ".offsets().diff().tolist())"),
            absl::StrCat(python::Tuple(tensor.sizes), ", ", python::Tuple(expected.row_lengths)));
      case DivergenceKind::kStride:
        return OfStrides(output, tensor);
      default:
        return Elements(is_jagged ? absl::StrCat("torch.cat(", output, ".unbind())") : output,
                        tensor);
    }
  }

  ReproducerCheck OfScalar(const std::string& output, const ObservedTensor& expected) {
    if (divergence_.kind == DivergenceKind::kValue) {
      return Elements(absl::StrCat("torch.tensor(", output,
                                   ", dtype=", python::DTypeLiteral(expected.dtype), ")"),
                      expected);
    }
    const char* whole_type = expected.dtype == DType::kBool ? "bool" : "int";
    return Property(absl::StrCat("type(", output, ")"),
                    IsFloating(expected.dtype) ? "float" : whole_type);
  }

  // The stride of a dimension of size 1 means nothing.
  ReproducerCheck OfStrides(const std::string& output, const ObservedTensor& expected) const {
    std::vector<int64_t> strides;
    for (size_t dim = 0; dim < expected.strides.size(); ++dim) {
      if (expected.sizes[dim] > 1) strides.push_back(expected.strides[dim]);
    }
    return Property(strides == expected.strides
                        ? output + ".stride()"
                        : absl::StrCat("tuple(s for s, n in zip(", output, ".stride(), ", output,
                                       ".shape) if n > 1)"),
                    python::Tuple(strides));
  }

  ReproducerCheck OfAliases() {
    const int storage = expected_.outputs[divergence_.index].storage;
    Strings others;
    Strings sharing;
    const auto add = [&](const std::string& tensor, int its_storage) {
      others.push_back(absl::StrCat("\"", tensor, "\": ", tensor));
      if (its_storage == storage) sharing.push_back(absl::StrCat("\"", tensor, "\""));
    };
    for (size_t i = 0; i < call_.storages.size(); ++i) {
      const std::string tensor = TensorInStorage(call_, i, script_.inputs);
      if (!tensor.empty()) add(tensor, static_cast<int>(i));
    }
    for (int i = 0; i < std::ssize(expected_.outputs); ++i) {
      const ObservedOutput& other = expected_.outputs[i];
      if (i != divergence_.index && other.storage != ObservedOutput::kUnknownStorage &&
          other.tensor.element_count() > 0) {
        add(Output(i), other.storage);
      }
    }
    AddHelper("aliases", script_);
    return Property(
        absl::StrCat("aliases(", Output(divergence_.index), ", {", python::Commas(others), "})"),
        python::List(sharing));
  }

  ReproducerCheck Elements(const std::string& tensor, const ObservedTensor& expected) {
    if (!divergence_.elements) {
      return Property(
          absl::StrCat(tensor, " is not None and (", tensor, ".shape, ", tensor, ".dtype)"),
          absl::StrCat("(", python::Tuple(expected.sizes), ", ",
                       python::DTypeLiteral(expected.dtype), ")"));
    }
    const std::optional<double> tolerance = SeparatingTolerance(expected, *divergence_.elements);
    if (eager_is_right_ && tolerance) {
      // The eager run loads the module's state anew.
      const bool may_be_state =
          tensor.find("f.") != std::string::npos || divergence_.kind == DivergenceKind::kValue;
      const bool has_state = std::any_of(script_.inputs.begin(), script_.inputs.end(),
                                         [](const std::string& x) { return x.starts_with("f."); });
      return {
          .observed = tensor + (has_state && may_be_state ? ".clone()" : ""),
          .against_eager = true,
          .statements = {absl::StrCat("torch.testing.assert_close(actual, expected, rtol=0, atol=",
                                      BoundLiteral(*tolerance), ", equal_nan=True)")}};
    }
    return AgainstExpectedValues(tensor, expected);
  }

  ReproducerCheck AgainstExpectedValues(std::string tensor, ObservedTensor expected) {
    if (expected.dtype == DType::kComplex64) {
      tensor = absl::StrCat("torch.view_as_real(", tensor, ")");
      expected.sizes.push_back(2);
    }
    Strings allowed;
    if (expected.element_count() > kMaxEmbeddedElements || !expected.alternatives.empty()) {
      allowed = NarrowToWorstElement(tensor, expected);
    }
    if (!expected.reals.empty()) expected.dtype = DType::kFloat64;
    const Strings values = python::ElementLiterals(expected);
    ReproducerCheck check{.observed = tensor};
    if (!allowed.empty()) {
      allowed.push_back(values[0]);
      check.statements = {
          "expected = " + python::List(allowed),
          R"(assert actual.item() in expected, f"expected one of {expected}, got {actual}")"};
      return check;
    }
    check.statements.push_back("expected = " + python::NestedList(values, expected.sizes));
    if (expected.reals.empty() && expected.radii.empty()) {
      check.statements.emplace_back(
          R"py(assert actual.tolist() == expected, f"expected {expected}, got {actual.tolist()}")py");
      return check;
    }
    if (const std::optional<double> tolerance =
            SeparatingTolerance(expected, *divergence_.elements)) {
      check.statements.push_back(
          absl::StrCat("torch.testing.assert_close(actual.tolist(), expected, rtol=0, atol=",
                       BoundLiteral(*tolerance), ", equal_nan=True)"));
      return check;
    }
    // A radius is rounded up only slightly, so that an element just outside it still shows.
    Strings radii;
    const double error = std::abs(std::strtod(divergence_.elements->actual.c_str(), nullptr) -
                                  std::strtod(divergence_.elements->expected.c_str(), nullptr));
    const bool is_close_call = error <= 2 * divergence_.elements->radius;
    for (const double radius : expected.radii) {
      radii.push_back(is_close_call ? python::FloatLiteral(radius) : BoundLiteral(radius));
    }
    AddHelper("assert_within", script_);
    check.statements.push_back("radius = " +
                               (radii.empty() ? "0" : python::NestedList(radii, expected.sizes)));
    check.statements.emplace_back("assert_within(actual, expected, radius)");
    return check;
  }

  // Returns the element's alternatives.
  Strings NarrowToWorstElement(std::string& tensor, ObservedTensor& expected) const {
    const std::vector<int64_t>& index = divergence_.elements->worst_index;
    int64_t first = 0;
    int64_t count = 1;
    for (size_t dim = 0; dim < expected.sizes.size(); ++dim) {
      first = first * expected.sizes[dim] + (dim < index.size() ? index[dim] : 0);
      if (dim >= index.size()) count *= expected.sizes[dim];
    }
    const auto keep = [&](auto& elements) {
      if (!elements.empty())
        elements = {elements.begin() + first, elements.begin() + first + count};
    };
    keep(expected.reals);
    keep(expected.ints);
    keep(expected.radii);
    expected.sizes.erase(expected.sizes.begin(), expected.sizes.begin() + std::ssize(index));
    Strings subscripts;
    for (const int64_t i : index) subscripts.push_back(absl::StrCat(i));
    if (!index.empty()) tensor += python::List(subscripts);
    Strings alternatives;
    for (const int64_t value : expected.alternatives[first]) {
      alternatives.push_back(absl::StrCat(value));
    }
    return alternatives;
  }

  const Program& program_;
  const Call& call_;
  const CallObservation& expected_;
  const Divergence& divergence_;
  const bool eager_is_right_;
  PythonScript& script_;
};

}  // namespace

ReproducerCheck CheckFor(const Program& program, const Observation& expected,
                         const Divergence& divergence, bool eager_is_right, PythonScript& script) {
  return CheckBuilder(program, expected, divergence, eager_is_right, script).Build();
}

}  // namespace lockstep
