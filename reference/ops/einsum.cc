#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "reference/numeric/forms.h"
#include "reference/ops/kernel_limits.h"
#include "reference/ops/tables.h"

namespace lockstep::reference {
namespace {

// A label is a letter or, for a dimension under an ellipsis, its negative index from the end.
using Labels = std::vector<int>;

struct Equation {
  std::vector<Labels> operands;
  Labels result;
};

absl::StatusOr<Labels> ParseTerm(absl::string_view term, int ellipsis_rank) {
  Labels labels;
  const size_t ellipsis = term.find("...");
  for (size_t i = 0; i < term.size(); ++i) {
    if (i == ellipsis) {
      for (int label = -ellipsis_rank; label < 0; ++label) labels.push_back(label);
      i += 2;
    } else if (absl::ascii_isalpha(term[i])) {
      labels.push_back(term[i]);
    } else {
      return Invalid("`", term, "` is not a list of subscripts");
    }
  }
  return labels;
}

absl::StatusOr<Equation> ParseEquation(std::string text, const std::vector<Array>& operands) {
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  const std::vector<std::string> terms = absl::StrSplit(text.substr(0, arrow), ',');
  if (terms.size() != operands.size())
    return Invalid("the equation has ", terms.size(), " operands");
  Equation equation;
  std::map<int, int> uses;
  for (size_t i = 0; i < terms.size(); ++i) {
    const int letters = std::count_if(terms[i].begin(), terms[i].end(), absl::ascii_isalpha);
    ASSIGN_OR_RETURN(Labels labels, ParseTerm(terms[i], operands[i].rank() - letters));
    if (labels.size() != operands[i].rank()) {
      return Invalid("`", terms[i], "` does not fit shape ", ShapeText(operands[i].sizes));
    }
    for (const int label : labels) ++uses[label];
    equation.operands.push_back(std::move(labels));
  }
  if (arrow == std::string::npos) {
    for (const auto& [label, count] : uses) {
      if (label < 0 || count == 1) equation.result.push_back(label);
    }
    return equation;
  }
  const int ellipsis_rank = uses.empty() ? 0 : -uses.begin()->first;
  ASSIGN_OR_RETURN(equation.result, ParseTerm(text.substr(arrow + 2), ellipsis_rank));
  for (const int label : equation.result) {
    if (uses.erase(label) == 0) return Invalid("a subscript of the result is unknown or repeated");
  }
  return equation;
}

// Each operand as a view with a dimension for every label, those of the result first. An operand
// that does not vary with a label has size 1 there.
absl::StatusOr<std::vector<Array>> Aligned(const std::vector<Array>& operands,
                                           const Equation& equation) {
  Labels all = equation.result;
  for (const Labels& labels : equation.operands) {
    for (const int label : labels) {
      if (std::find(all.begin(), all.end(), label) == all.end()) all.push_back(label);
    }
  }
  std::vector<Array> aligned;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Layout own = operands[i].layout();
    Layout view{Shape(all.size(), 1), Shape(all.size(), 0)};
    for (int dim = 0; dim < own.rank(); ++dim) {
      const size_t at = std::find(all.begin(), all.end(), equation.operands[i][dim]) - all.begin();
      if (view.strides[at] != 0 && view.sizes[at] != own.sizes[dim]) {
        return Invalid("a repeated subscript has two sizes");
      }
      view.sizes[at] = own.sizes[dim];
      view.strides[at] += own.strides[dim];
    }
    aligned.push_back(Viewed(operands[i], view));
  }
  return aligned;
}

// Whether it is more than one sum, product or matrix product, so that targets choose an order.
bool TakesSeveralSteps(const std::vector<Array>& aligned, int result_rank) {
  if (aligned.size() != 2) return aligned.size() > 2;
  return !std::equal(aligned[0].sizes.begin() + result_rank, aligned[0].sizes.end(),
                     aligned[1].sizes.begin() + result_rank);
}

// The sum over `length` positions, from `first` on, of the product of all operands.
Element Contract(const std::vector<Array>& operands, int64_t first, int64_t length, DType dtype) {
  const auto run = [&](size_t i) {
    return ElementSpan(operands[i].elements).subspan(first, length);
  };
  if (operands.size() == 1) return length == 1 ? run(0)[0] : Sum(run(0), dtype);
  Elements products(run(0).begin(), run(0).end());
  for (size_t i = 1; i + 1 < operands.size(); ++i) {
    for (int64_t k = 0; k < length; ++k) products[k] = products[k] * run(i)[k];
  }
  const ElementSpan last = run(operands.size() - 1);
  // As a product or as a matrix product, which may skip a zero factor.
  if (length == 1) return Covering(products[0] * last[0], Dot(products, last, dtype));
  return Dot(products, last, dtype);
}

absl::Status Einsum(OpCall& call) {
  std::vector<Array> operands;
  for (const Value& operand : call.Arg("operands").items) operands.push_back(call.Read(operand));
  ASSIGN_OR_RETURN(const Equation equation, ParseEquation(call.String("equation"), operands));
  const DType dtype = operands.front().dtype;
  const int rank = static_cast<int>(equation.result.size());
  ASSIGN_OR_RETURN(operands, Aligned(operands, equation));
  Shape sizes;
  for (const Array& operand : operands) {
    if (operand.dtype != dtype) return Invalid("the operands differ in dtype");
    ASSIGN_OR_RETURN(sizes, BroadcastShapes(sizes, operand.sizes));
  }
  RETURN_IF_ERROR(CheckSizes(sizes));
  RETURN_IF_ERROR(ChargeProduct(call, {ElementCount(sizes), std::ssize(operands)}));
  const int64_t length = ElementCount(Shape(sizes.begin() + rank, sizes.end()));
  // An error in the operands grows with the sum of all terms' magnitudes, which bounds the rounding
  // of any intermediate result.
  const bool has_several_steps = TakesSeveralSteps(operands, rank);
  bool all_finite = true;
  for (Array& operand : operands) {
    for (const Element& x : operand.elements) all_finite = all_finite && x.finite();
    ASSIGN_OR_RETURN(operand, Broadcast(std::move(operand), sizes));
    if (has_several_steps) {
      for (Element& x : operand.elements) x = Loosened(UnboundedUnlessFinite(x), 1);
    }
  }
  Array result{dtype, Shape(sizes.begin(), sizes.begin() + rank)};
  RETURN_IF_ERROR(CheckSizes(result.sizes));
  for (int64_t i = 0; i < ElementCount(result.sizes); ++i) {
    // An empty sum may be taken first, and its zero multiplied by the other operands.
    const Element y = length == 0 && !all_finite ? Unbounded(dtype)
                                                 : Contract(operands, i * length, length, dtype);
    result.elements.push_back(has_several_steps ? WithRoundedDerivative(y, dtype, 1) : y);
  }
  if (operands.size() == 1 && sizes.size() == rank) {
    return call.ReturnMayAlias(std::move(result), *call.tensors().front());
  }
  return call.Return(std::move(result));
}

constexpr OpEntry kOps[] = {{"einsum", Einsum, Backward::kSavesFactors, Strides::kUnknown}};

}  // namespace

OpTable EinsumOps() { return kOps; }

}  // namespace lockstep::reference
