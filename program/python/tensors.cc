#include "program/python/tensors.h"

#include "absl/strings/escaping.h"
#include "program/data.h"

namespace lockstep::python {
namespace {

// More numbers than this help no reader, and Python is slow to parse them.
constexpr int64_t kMaxListedElements = 256;

std::string EncodedTensor(Context& context, const Storage& storage) {
  context.script.imports.insert("import base64");
  return absl::StrCat("torch.frombuffer(bytearray(base64.b64decode(\"",
                      absl::Base64Escape(InitialBytes(storage)),
                      "\")), dtype=", DTypeLiteral(storage.dtype), ")");
}

}  // namespace

std::vector<std::string> ElementLiterals(const ObservedTensor& tensor) {
  std::vector<std::string> literals;
  literals.reserve(tensor.element_count());
  // The reference's values need not be exact in their dtype; FloatLiteral then keeps every digit.
  const DType precision = IsFloating(tensor.dtype) ? tensor.dtype : DType::kFloat32;
  for (const double real : tensor.reals) literals.push_back(FloatLiteral(real, precision));
  for (const int64_t integer : tensor.ints) {
    const char* truth = integer != 0 ? "True" : "False";
    literals.push_back(tensor.dtype == DType::kBool ? truth : absl::StrCat(integer));
  }
  return literals;
}

std::string TensorLiteral(Context& context, const Storage& storage,
                          const std::vector<int64_t>& sizes) {
  const DType inferred = IsFloating(storage.dtype)       ? DType::kFloat32
                         : storage.dtype == DType::kBool ? DType::kBool
                                                         : DType::kInt64;
  const std::string ending =
      absl::StrCat(DTypeArgument(storage.dtype, inferred), context.device_argument(), ")");
  if (storage.size == 0) {
    return absl::StrCat("torch.empty(", Tuple(sizes), DTypeArgument(storage.dtype),
                        context.device_argument(), ")");
  }
  const size_t period = storage.data.reals.size() + storage.data.ints.size();
  if (period == 1 && storage.size > 1) {
    Storage first = storage;
    first.size = 1;
    return absl::StrCat("torch.full(", Tuple(sizes), ", ",
                        ElementLiterals(InitialElements(first))[0], ending);
  }
  if (storage.size <= kMaxListedElements) {
    return absl::StrCat("torch.tensor(",
                        NestedList(ElementLiterals(InitialElements(storage)), sizes), ending);
  }
  return absl::StrCat(EncodedTensor(context, storage), ".view(", Tuple(sizes), ")",
                      context.style.device.empty()
                          ? ".clone()"
                          : ".to(" + StringLiteral(context.style.device) + ")");
}

std::string DTypeArgument(DType dtype, DType inferred) {
  return dtype == inferred ? "" : ", dtype=" + DTypeLiteral(dtype);
}

}  // namespace lockstep::python
