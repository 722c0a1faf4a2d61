#include "absl/strings/str_cat.h"
#include "compiled/cuda/frontend/cuda_target.h"
#include "harness/commands/commands.h"
#include "program/op_spec.h"
#include "reference/evaluate.h"
#include "reports/console.h"
#include "reports/terminal.h"

namespace lockstep::commands {

Result Ops(const Options&) {
  std::vector<std::vector<std::string>> rows = {{"op", "category"}};
  for (const DType dtype : kStorageDTypes) rows[0].emplace_back(DTypeName(dtype));
  rows[0].insert(rows[0].end(), {"reference", "cuda", "torch"});
  int in_place_twins = 0;
  for (const OpSpec& spec : OpCatalogue()) {
    in_place_twins += !spec.functional_twin.empty();
    std::vector<std::string>& row = rows.emplace_back(std::vector{spec.name, spec.category});
    for (const DType dtype : kStorageDTypes) row.emplace_back(spec.Accepts(dtype) ? "yes" : "-");
    row.emplace_back(ReferenceImplements(spec.name) ? "yes" : "-");
    row.emplace_back(cuda::CudaImplements(spec.name) ? "yes" : "-");
    row.emplace_back("yes");  // The spec itself says how PyTorch spells the op.
  }
  Print(absl::StrCat(Columns(rows), "\n", OpCatalogue().size() - in_place_twins, " ops, and ",
                     in_place_twins,
                     " in-place twins. A target that has an op has it in every dtype shown.\n"));
  return kNothingNew;
}

Result ListFaults(const Options&) {
  for (const auto& fault : cuda::PlantedFaults()) Print(fault.name + "\n");
  return kNothingNew;
}

}  // namespace lockstep::commands
