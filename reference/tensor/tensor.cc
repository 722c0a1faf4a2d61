#include "reference/tensor/tensor.h"

#include <utility>

#include "program/data.h"
#include "program/status.h"

namespace lockstep::reference {
namespace {

// The bytes of a buffer, for dtype views. Those of an inexact element or a NaN are not known.
struct Bytes {
  std::string values;
  std::vector<bool> known;
};

Bytes Encode(const Elements& elements, DType dtype) {
  ObservedTensor flat{.dtype = dtype, .sizes = {static_cast<int64_t>(elements.size())}};
  std::vector<bool> known;
  for (const Element& element : elements) {
    if (IsFloating(dtype)) {
      flat.reals.push_back(element.value);
    } else {
      flat.ints.push_back(element.integer);
    }
    const bool sure =
        element.exact() && !element.is_nan() && !(element.is(0) && element.sign_unsure);
    known.insert(known.end(), ByteWidth(dtype), sure);
  }
  return {EncodeElements(flat), std::move(known)};
}

Element Decode(const Bytes& bytes, int64_t position, DType dtype) {
  const int width = ByteWidth(dtype);
  for (int i = 0; i < width; ++i) {
    if (!bytes.known[position * width + i]) return Unbounded(dtype);
  }
  const ObservedTensor one = DecodeElements(dtype, bytes.values.data() + position * width, 1);
  return IsFloating(dtype) ? Exact(one.reals[0], dtype) : Integer(one.ints[0], dtype);
}

void StoreReinterpreted(const Tensor& tensor, const Elements& elements) {
  Buffer& buffer = *tensor.buffer;
  Bytes bytes = Encode(buffer.elements, buffer.dtype);
  const Bytes written = Encode(elements, tensor.dtype);
  std::vector<bool> touched(buffer.elements.size());
  const int width = ByteWidth(tensor.dtype);
  size_t source = 0;
  for (const int64_t position : tensor.layout.Positions()) {
    for (int64_t byte = position * width; byte < (position + 1) * width; ++byte, ++source) {
      bytes.values[byte] = written.values[source];
      bytes.known[byte] = written.known[source];
      touched[byte / ByteWidth(buffer.dtype)] = true;
    }
  }
  for (size_t i = 0; i < touched.size(); ++i) {
    if (touched[i]) buffer.elements[i] = Decode(bytes, i, buffer.dtype);
  }
}

}  // namespace

absl::StatusOr<Tensor> ViewOf(const Tensor& base, const ViewFunction& view) {
  Tensor result = base;
  result.object = 0;
  ASSIGN_OR_RETURN(result.layout, view(base.layout));
  RETURN_IF_ERROR(CheckSizes(result.sizes()));
  if (base.layout.OverlapsItself()) result.read_only_because = "is a view of overlapping elements";
  if (base.history->by_element) {
    ASSIGN_OR_RETURN(const Layout picked, view(Layout::Contiguous(base.sizes())));
    result.history = std::make_shared<History>(*base.history);
    result.history->nodes.clear();
    for (const int64_t position : picked.Positions()) {
      result.history->nodes.push_back(base.history->nodes[position]);
    }
  }
  return result;
}

Tensor ViewAsReal(const Tensor& complex) {
  Tensor real = complex;
  real.object = 0;
  real.dtype = DType::kFloat32;
  for (int64_t& stride : real.layout.strides) stride *= 2;
  real.layout.offset *= 2;
  real.layout.sizes.push_back(2);
  real.layout.strides.push_back(1);
  return real;
}

Elements Load(const Tensor& tensor) {
  const Buffer& buffer = *tensor.buffer;
  const int64_t count = tensor.layout.count();
  if (tensor.dtype == buffer.dtype && count > 0 && tensor.layout.IsContiguous()) {
    const auto first = buffer.elements.begin() + tensor.layout.offset;
    return {first, first + count};
  }
  const bool reinterprets = tensor.dtype != buffer.dtype;
  const Bytes bytes = reinterprets ? Encode(buffer.elements, buffer.dtype) : Bytes();
  Elements elements;
  elements.reserve(count);
  for (const int64_t position : tensor.layout.Positions()) {
    elements.push_back(reinterprets ? Decode(bytes, position, tensor.dtype)
                                    : buffer.elements[position]);
  }
  return elements;
}

void Store(const Tensor& tensor, const Elements& elements) {
  if (tensor.dtype != tensor.buffer->dtype) return StoreReinterpreted(tensor, elements);
  const std::vector<int64_t> positions = tensor.layout.Positions();
  for (size_t i = 0; i < positions.size(); ++i) {
    tensor.buffer->elements[positions[i]] = Detached(elements[i]);
  }
}

}  // namespace lockstep::reference
