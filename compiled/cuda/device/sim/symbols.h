#pragma once

#include <memory>
#include <optional>
#include <span>

#include "compiled/cuda/device/sim/kernel.h"
#include "compiled/cuda/device/sim/ptx.h"

namespace lockstep::cuda::sim {

struct Symbol {
  const Variable* variable = nullptr;  // Null for special registers.
  std::optional<uint64_t> address;     // Set unless it is a register.
  RowId row = kZeroRow;                // Holds the register, or the address.
};

// The address of a variable in global or constant memory.
struct Placement {
  const Variable* variable;
  uint64_t address;
};

// Gives the names in one kernel and its callees their rows and addresses, on first use.
class Symbols {
 public:
  Symbols(const PtxModule& module, std::span<const Placement> placements, Kernel& kernel);
  ~Symbols();

  // Makes `function`'s names the visible ones.
  void Enter(const Function& function);

  std::optional<Symbol> Find(absl::string_view name, int scope);
  const Label* FindLabel(absl::string_view name, int scope) const;
  // Nothing for a variable that has no memory here, such as one defined in another module.
  std::optional<uint64_t> AddressOf(const Variable& variable);

  Kernel& kernel() { return kernel_; }
  RowId NewRow() { return kernel_.row_count++; }
  RowId Literal(uint64_t bits);

 private:
  struct Tables;

  std::optional<Symbol> FindInScope(absl::string_view name, int scope);
  std::optional<Symbol> FindSpecial(absl::string_view name);

  Kernel& kernel_;
  const Function* function_ = nullptr;
  std::unique_ptr<Tables> tables_;
};

}  // namespace lockstep::cuda::sim
