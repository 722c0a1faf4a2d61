#include "compiled/cuda/device/sim/symbols.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"

namespace lockstep::cuda::sim {
namespace {

constexpr int kModuleScope = -1;

template <auto kField, int kAxis>
uint32_t Axis(const Position& position) {
  return (position.*kField)[kAxis];
}

constexpr std::pair<absl::string_view, SpecialRegister> kSpecialRegisters[] = {
    {"%tid.x", Axis<&Position::thread, 0>},
    {"%tid.y", Axis<&Position::thread, 1>},
    {"%tid.z", Axis<&Position::thread, 2>},
    {"%ntid.x", Axis<&Position::block_size, 0>},
    {"%ntid.y", Axis<&Position::block_size, 1>},
    {"%ntid.z", Axis<&Position::block_size, 2>},
    {"%ctaid.x", Axis<&Position::block, 0>},
    {"%ctaid.y", Axis<&Position::block, 1>},
    {"%ctaid.z", Axis<&Position::block, 2>},
    {"%nctaid.x", Axis<&Position::grid_size, 0>},
    {"%nctaid.y", Axis<&Position::grid_size, 1>},
    {"%nctaid.z", Axis<&Position::grid_size, 2>},
    {"%laneid", [](const Position& p) { return p.lane; }},
    {"%warpid", [](const Position& p) { return p.warp; }},
    {"%lanemask_eq", [](const Position& p) { return 1U << p.lane; }},
    {"%lanemask_lt", [](const Position& p) { return (1U << p.lane) - 1; }},
    {"%lanemask_le", [](const Position& p) { return (2U << p.lane) - 1; }},
    {"%lanemask_gt", [](const Position& p) { return ~((2U << p.lane) - 1); }},
    {"%lanemask_ge", [](const Position& p) { return ~((1U << p.lane) - 1); }},
    {"WARP_SZ", [](const Position&) { return uint32_t{kWarpSize}; }},
};

// Appends `variable` to a block of `size` bytes and returns its offset.
uint64_t Append(uint64_t& size, const Variable& variable) {
  const uint64_t offset = (size + variable.alignment - 1) & ~(variable.alignment - 1);
  size = offset + variable.bytes;
  return offset;
}

}  // namespace

struct Symbols::Tables {
  using Key = std::pair<int, absl::string_view>;
  struct Entry {
    const Variable* variable = nullptr;
    const Variable* family = nullptr;
    const Label* label = nullptr;
    RowId row = kZeroRow;
  };

  void Declare(int scope, const Variable& variable) {
    Entry& entry = names[{scope, variable.name}];
    (variable.family_size > 0 ? entry.family : entry.variable) = &variable;
  }

  const PtxModule* module;
  absl::flat_hash_map<Key, Entry> names;
  absl::flat_hash_map<uint64_t, uint64_t> addresses;  // By the address of the Variable.
  absl::flat_hash_map<uint64_t, uint64_t> literals;
};

Symbols::Symbols(const PtxModule& module, std::span<const Placement> placements, Kernel& kernel)
    : kernel_(kernel), tables_(std::make_unique<Tables>(&module)) {
  tables_->literals[0] = kZeroRow;
  for (const auto& [variable, address] : placements) {
    tables_->addresses[reinterpret_cast<uint64_t>(variable)] = address;
  }
}

Symbols::~Symbols() = default;

void Symbols::Enter(const Function& function) {
  function_ = &function;
  tables_->names.clear();
  tables_->names.reserve(function.statements.size());
  for (const Variable& variable : tables_->module->variables) {
    tables_->Declare(kModuleScope, variable);
  }
  for (const auto* list : {&function.results, &function.parameters, &function.variables}) {
    for (const Variable& variable : *list) tables_->Declare(variable.scope, variable);
  }
  for (const Label& label : function.labels) {
    tables_->names[{label.scope, label.name}].label = &label;
  }
  if (!function.is_kernel) return;
  for (const Variable& parameter : function.parameters) {
    const uint64_t offset = Append(kernel_.parameter_bytes, parameter);
    kernel_.parameters.push_back({offset, parameter.bytes});
    tables_->addresses[reinterpret_cast<uint64_t>(&parameter)] = kParameterBase + offset;
  }
}

std::optional<uint64_t> Symbols::AddressOf(const Variable& variable) {
  uint64_t& address = tables_->addresses[reinterpret_cast<uint64_t>(&variable)];
  if (address != 0) return address;
  if (variable.space == Space::kShared) {
    const uint64_t slot = variable.external ? 0 : kernel_.shared_bytes.size();
    if (slot != 0) kernel_.shared_bytes.push_back(variable.bytes);
    address = kSharedBase + SlotMiddle(slot, kSharedSlotBits);
  } else if (variable.space == Space::kLocal || variable.space == Space::kParameter) {
    // The parameters of a call live in local memory, as they do when their address is taken.
    address = kLocalBase + Append(kernel_.local_bytes, variable);
  } else {
    return std::nullopt;
  }
  return address;
}

RowId Symbols::Literal(uint64_t bits) {
  const auto [entry, added] = tables_->literals.try_emplace(bits, kernel_.row_count);
  if (added) kernel_.literals.emplace_back(NewRow(), bits);
  return entry->second;
}

std::optional<Symbol> Symbols::FindInScope(absl::string_view name, int scope) {
  auto& names = tables_->names;
  if (const auto found = names.find({scope, name});
      found != names.end() && found->second.variable != nullptr) {
    Tables::Entry& entry = found->second;
    if (entry.variable->space == Space::kRegister) {
      if (entry.row == kZeroRow) entry.row = NewRow();
      return Symbol{entry.variable, std::nullopt, entry.row};
    }
    const std::optional<uint64_t> address = AddressOf(*entry.variable);
    if (!address) return std::nullopt;
    return Symbol{entry.variable, address, Literal(*address)};
  }

  const size_t stem = name.find_last_not_of("0123456789") + 1;
  const auto found = names.find({scope, name.substr(0, stem)});
  const Variable* family = found == names.end() ? nullptr : found->second.family;
  uint64_t number = 0;
  if (family == nullptr || family->space != Space::kRegister ||
      !absl::SimpleAtoi(name.substr(stem), &number) || number >= family->family_size) {
    return std::nullopt;
  }
  Tables::Entry& entry = names[{scope, name}];
  entry.variable = family;
  entry.row = NewRow();
  return Symbol{family, std::nullopt, entry.row};
}

std::optional<Symbol> Symbols::FindSpecial(absl::string_view name) {
  for (const auto& [spelling, read] : kSpecialRegisters) {
    if (spelling != name) continue;
    for (const auto& [row, known] : kernel_.specials) {
      if (known == read) return Symbol{.row = row};
    }
    return Symbol{.row = kernel_.specials.emplace_back(NewRow(), read).first};
  }
  return std::nullopt;
}

std::optional<Symbol> Symbols::Find(absl::string_view name, int scope) {
  for (; scope != kModuleScope; scope = function_->outer_scope[scope]) {
    if (std::optional<Symbol> symbol = FindInScope(name, scope)) return symbol;
  }
  if (std::optional<Symbol> symbol = FindInScope(name, kModuleScope)) return symbol;
  return FindSpecial(name);
}

const Label* Symbols::FindLabel(absl::string_view name, int scope) const {
  for (; scope != kModuleScope; scope = function_->outer_scope[scope]) {
    const auto found = tables_->names.find({scope, name});
    if (found != tables_->names.end() && found->second.label != nullptr) return found->second.label;
  }
  return nullptr;
}

}  // namespace lockstep::cuda::sim
