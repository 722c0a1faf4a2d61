#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "compiled/cuda/frontend/decompose/decomposition.h"

namespace lockstep::cuda {
namespace {

// A letter, or for the dimensions under an ellipsis -1, -2... from the right.
using Labels = std::vector<int>;

// An ellipsis has been shortened to one dot.
Labels ParseLabels(const std::string& term, int ellipsis_rank) {
  Labels labels;
  for (char symbol : term) {
    if (symbol != '.') labels.push_back(symbol);
    for (int label = -ellipsis_rank; symbol == '.' && label < 0; ++label) labels.push_back(label);
  }
  return labels;
}

struct Equation {
  std::vector<Labels> operands;
  Labels all;  // Those of the output, then those that are summed.
  int output_rank = 0;
};

absl::StatusOr<Equation> ParseEquation(const std::string& text, const std::vector<Expr>& operands) {
  const std::vector<std::string> sides =
      absl::StrSplit(absl::StrReplaceAll(text, {{" ", ""}, {"...", "."}}), "->");
  const std::vector<std::string> terms = absl::StrSplit(sides[0], ',');
  if (terms.size() != operands.size()) return Invalid("'", text, "' needs one term an operand");
  Equation equation;
  std::map<int, int> uses;
  int ellipsis_rank = 0;
  for (size_t i = 0; i < terms.size(); ++i) {
    const int rank = operands[i].rank();
    equation.operands.push_back(
        ParseLabels(terms[i], rank + 1 - static_cast<int>(terms[i].size())));
    if (equation.operands[i].size() != rank)
      return Invalid("'", terms[i], "' is not of rank ", rank);
    for (int label : equation.operands[i]) {
      ++uses[label];
      ellipsis_rank = std::max(ellipsis_rank, -label);
    }
  }
  if (sides.size() > 1) equation.all = ParseLabels(sides[1], ellipsis_rank);
  for (const auto& [label, count] : uses) {
    if (sides.size() == 1 && (label < 0 || count == 1)) equation.all.push_back(label);
  }
  equation.output_rank = static_cast<int>(equation.all.size());
  for (int label : equation.all) uses.erase(label);
  for (const auto& [label, count] : uses) equation.all.push_back(label);
  return equation;
}

// One dimension for each of `all`, of size 1 where `x` lacks it. A repeated label is a diagonal.
Expr Align(Expr x, const Labels& labels, const Labels& all) {
  const Dims strides = prim::RowMajorStrides(x.shape());
  Layout layout{Shape(all.size(), 1), Dims(all.size(), 0)};
  for (size_t d = 0; d < labels.size(); ++d) {
    const size_t place = std::find(all.begin(), all.end(), labels[d]) - all.begin();
    layout.sizes[place] = x.size(d);
    layout.strides[place] += strides[d];
  }
  return x.Read(std::move(layout));
}

// The product of two aligned operands, summed over `summed`, as one batched matrix product.
Expr Contract(Expr a, Expr b, const Dims& summed) {
  Dims batch, rows, columns, inner;
  for (int64_t d = 0; d < a.rank(); ++d) {
    if (std::binary_search(summed.begin(), summed.end(), d)) {
      if (a.size(d) == 1) b = b.Sum({d}, true);
      if (b.size(d) == 1) a = a.Sum({d}, true);
      inner.push_back(d);
    } else {
      (b.size(d) == 1 ? rows : a.size(d) == 1 ? columns : batch).push_back(d);
    }
  }
  // `absent` has size 1 throughout, and may go anywhere.
  const auto as_matrices = [&](Expr x, const Dims& first, const Dims& second, const Dims& absent) {
    Dims order = absent;
    Shape shape;
    for (const Dims& group : {batch, first, second}) {
      shape.push_back(1);
      for (int64_t d : group) shape.back() *= x.size(d);
      order.insert(order.end(), group.begin(), group.end());
    }
    return x.Transpose(order).Reshape(shape);
  };
  const Expr product =
      Matmul(as_matrices(a, rows, inner, columns), as_matrices(b, inner, columns, rows));

  Layout result{Shape(a.rank(), 1), Dims(a.rank(), 0)};
  int64_t stride = 1;
  for (const Dims& group : {columns, rows, batch}) {
    for (auto d = group.rbegin(); d != group.rend(); ++d) {
      result.sizes[*d] = a.size(*d) == 1 ? b.size(*d) : a.size(*d);
      result.strides[*d] = std::exchange(stride, stride * result.sizes[*d]);
    }
  }
  return product.Read(std::move(result));
}

Results Einsum(const OpArgs& args) {
  const std::vector<Expr> operands = args.Tensors("operands");
  const absl::StatusOr<Equation> equation = ParseEquation(args.String("equation"), operands);
  if (!equation.ok()) {
    args.trace().Reject(equation.status());
    return {Full(args.trace(), DType::kFloat32, {}, 0)};
  }
  std::vector<Expr> aligned;
  for (size_t i = 0; i < operands.size(); ++i) {
    aligned.push_back(Align(operands[i].Widened(), equation->operands[i], equation->all));
  }
  Dims summed = AllDims(equation->all.size());
  summed.erase(summed.begin(), summed.begin() + equation->output_rank);
  Expr result = aligned[0];
  for (auto next = aligned.begin() + 1; next != aligned.end(); ++next) {
    Dims finished = summed;
    std::erase_if(finished, [&](int64_t d) {
      return std::any_of(next + 1, aligned.end(), [&](Expr later) { return later.size(d) != 1; });
    });
    result = finished.empty() ? result * *next : Contract(result, *next, finished);
  }
  return {result.Sum(summed, false).To(operands[0].dtype())};
}

}  // namespace

Decompositions EinsumDecompositions() { return {{"einsum", Einsum}}; }

}  // namespace lockstep::cuda
