#include "generators/value.h"

#include <cmath>

namespace lockstep::gen {
namespace {

bool IsContiguous(const ValueInfo& info) {
  int64_t expected = 1;
  for (size_t dim = info.sizes.size(); dim-- > 0;) {
    if (info.sizes[dim] != 1 && info.strides[dim] != expected) return false;
    expected *= std::max<int64_t>(info.sizes[dim], 1);
  }
  return true;
}

void TakeBoundsFromScalar(ValueInfo& info) {
  const Arg& scalar = info.scalar;
  const double number =
      scalar.kind == Arg::Kind::kFloat ? scalar.real : static_cast<double>(scalar.integer);
  info.all_finite = std::isfinite(number);
  info.low = info.high = info.all_finite ? number : 0;
}

int64_t LongestRow(const ValueInfo& info) {
  const std::vector<int64_t>& rows = info.row_lengths;
  return rows.empty() ? 0 : *std::max_element(rows.begin(), rows.end());
}

}  // namespace

std::vector<std::string> NamesOf(const Values& values) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const Value* value : values) names.push_back(value->name);
  return names;
}

Arg RefsTo(const Values& values) { return Arg::Refs(NamesOf(values)); }

bool Describe(const std::vector<Session>& sessions, Value& value) {
  const int calls = static_cast<int>(sessions.size());
  std::array<ValueInfo, kMaxGeneratedCalls> infos;
  const ValueInfo& first = infos[0];
  for (int call = 0; call < calls; ++call) {
    ValueInfo& info = infos[call] = sessions[call].Inspect(value.name);
    if (info.kind != first.kind || info.dtype != first.dtype ||
        info.sizes.size() != first.sizes.size()) {
      return false;
    }
    if (!info.scalar.is_none()) TakeBoundsFromScalar(info);
  }
  const auto per_call = [&](auto field) {
    return Extent::PerCall(calls, [&](int call) -> int64_t { return field(infos[call]); });
  };
  const auto always = [&](auto holds) {
    return std::all_of(infos.begin(), infos.begin() + calls, holds);
  };

  value.kind = first.kind;
  value.dtype = first.dtype;
  value.shape.clear();
  value.shape.reserve(first.sizes.size() + 1);
  for (size_t dim = 0; dim < first.sizes.size(); ++dim) {
    value.shape.push_back(per_call([&](const ValueInfo& info) { return info.sizes[dim]; }));
  }
  if (value.is_jagged()) {
    value.total_length = value.shape[0];
    value.shape[0] = Extent::Ragged(first.ragged_id);
    value.shape.insert(value.shape.begin(),
                       per_call([](const ValueInfo& info) { return info.row_lengths.size(); }));
    value.longest_row = per_call(LongestRow);
  }
  value.integer = per_call([](const ValueInfo& info) { return info.scalar.integer; });
  value.storage = per_call([](const ValueInfo& info) { return info.storage; });
  value.offset = per_call([](const ValueInfo& info) { return info.offset; });

  value.low = first.low;
  value.high = first.high;
  value.undecided = first.undecided;
  for (int call = 1; call < calls; ++call) {
    value.low = std::min(value.low, infos[call].low);
    value.high = std::max(value.high, infos[call].high);
    value.undecided = std::max(value.undecided, infos[call].undecided);
  }
  value.all_finite = always([](const ValueInfo& info) { return info.all_finite; });
  value.exact = always([](const ValueInfo& info) { return info.exact; });
  value.contiguous = always(IsContiguous);
  value.has_zero_stride = !always([](const ValueInfo& info) {
    return std::find(info.strides.begin(), info.strides.end(), 0) == info.strides.end();
  });
  value.layout_fixed = always([](const ValueInfo& info) { return info.layout_fixed; });
  value.writable = always([](const ValueInfo& info) { return info.writable; });
  value.in_input_storage = first.is_input;
  value.requires_grad = first.requires_grad;
  value.has_holes = first.has_holes;
  return true;
}

}  // namespace lockstep::gen
