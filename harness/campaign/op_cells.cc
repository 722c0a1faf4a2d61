#include "harness/campaign/op_cells.h"

#include <algorithm>

#include "generators/op_cases.h"
#include "harness/judge/side_by_side.h"
#include "program/status.h"
#include "program/unsupported.h"

namespace lockstep {
namespace {

struct Probe {
  std::string layout;
  Trial trial;
  std::optional<Comparison> comparison;  // Until it has run.
};

struct Cell {
  CellName name;
  std::vector<Probe> probes;
};

bool GoesWrong(const Probe& probe) {
  return probe.comparison && probe.comparison->verdict == Verdict::kDiverged &&
         !probe.comparison->has_only_minor_divergences();
}

class RowScreen {
 public:
  RowScreen(Subject& subject, Baseline& baseline, int job)
      : subject_(subject), baseline_(baseline), job_(job) {}

  Cell Prepare(const OpSpec& op, const CellName& name) const {
    std::vector<OpCase> cases = DrawOpCases(op, name.dtype);
    if (name.backward) cases = WithGradients(cases);
    Cell cell{name};
    for (OpCase& test : cases) {
      Probe& probe = cell.probes.emplace_back(Probe{
          test.layout, {std::move(test.generated.program), std::move(test.generated.expected)}});
      if (name.backward && subject_.info().unsupported.contains(kGradients)) {
        probe.comparison = {Verdict::kUnsupported, "the target runs no backward pass"};
      }
    }
    return cell;
  }

  // All together; else a cell at a time; else a case at a time.
  absl::Status Run(const std::vector<Cell*>& cells) {
    ASSIGN_OR_RETURN(const bool all_ran, RunTogether(cells));
    if (all_ran) return absl::OkStatus();
    // An op that fails at once for one dtype is likely to for the next.
    bool failed_at_once = false;
    for (Cell* cell : cells) {
      if (cell->probes.empty()) continue;
      Probe& plain = cell->probes.front();
      if (failed_at_once) RETURN_IF_ERROR(RunAlone(plain));
      if (!Settles(plain) && (cells.size() > 1 || failed_at_once)) {
        RETURN_IF_ERROR(RunTogether({cell}).status());
      }
      for (Probe& probe : cell->probes) {
        RETURN_IF_ERROR(RunAlone(probe));
        if (GoesWrong(probe) || Settles(plain)) break;
      }
      failed_at_once = Settles(plain);
    }
    return absl::OkStatus();
  }

 private:
  // If the plainest case fails or is refused, the others have nothing to add.
  static bool Settles(const Probe& plain) {
    return GoesWrong(plain) ||
           (plain.comparison && plain.comparison->verdict == Verdict::kUnsupported);
  }

  absl::Status RunAlone(Probe& probe) {
    if (probe.comparison) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Checked checked, subject_.Check(probe.trial, {job_}));
    probe.comparison = checked.comparison;
    return absl::OkStatus();
  }

  absl::StatusOr<bool> RunTogether(const std::vector<Cell*>& cells) {
    std::vector<Probe*> probes;
    std::vector<const Program*> programs;
    for (Cell* cell : cells) {
      for (Probe& probe : cell->probes) {
        const Trial& trial = probe.trial;
        if (!FirstUnsupported(subject_.info().unsupported, trial.program, trial.expected).empty()) {
          RETURN_IF_ERROR(RunAlone(probe));
        }
        if (probe.comparison) continue;
        probes.push_back(&probe);
        programs.push_back(&trial.program);
      }
    }
    if (probes.size() < 2) return probes.empty();
    ASSIGN_OR_RETURN(const auto comparisons, CheckSideBySide(subject_, baseline_, programs, job_));
    if (!comparisons) return false;
    for (size_t i = 0; i < probes.size(); ++i) probes[i]->comparison = (*comparisons)[i];
    return true;
  }

  Subject& subject_;
  Baseline& baseline_;
  int job_;
};

// A case whose gradients were compared has had its values compared too.
void TakeOverAgreement(const Cell& backward, Cell& forward) {
  for (Probe& probe : forward.probes) {
    for (const Probe& other : backward.probes) {
      if (other.layout == probe.layout && other.trial.program.body == probe.trial.program.body &&
          other.comparison && other.comparison->verdict == Verdict::kAgree) {
        probe.comparison = {.values = other.comparison->values,
                            .values_by_dtype = other.comparison->values_by_dtype};
      }
    }
  }
}

ScreenedCell Conclude(Cell cell) {
  std::erase_if(cell.probes, [](const Probe& probe) { return !probe.comparison; });
  auto chosen = std::ranges::find_if(cell.probes, GoesWrong);
  if (chosen == cell.probes.end()) {
    chosen = std::ranges::find_if(cell.probes, [](const Probe& probe) {
      return probe.comparison->verdict == Verdict::kDiverged;
    });
  }
  if (chosen == cell.probes.end()) chosen = cell.probes.begin();
  Comparison comparison = *chosen->comparison;
  if (comparison.verdict == Verdict::kAgree) {
    for (auto other = chosen + 1; other != cell.probes.end(); ++other) {
      comparison.values.Add(other->comparison->values);
      comparison.gradients.Add(other->comparison->gradients);
      if (other->comparison->verdict == Verdict::kAgree) continue;
      absl::StrAppend(&comparison.reason, comparison.reason.empty() ? "" : "; ", other->layout,
                      ": ", other->comparison->reason);
    }
  }
  return {cell.name, chosen->layout, std::move(chosen->trial), std::move(comparison)};
}

}  // namespace

std::vector<OpRow> AllOpRows() {
  std::vector<OpRow> rows;
  for (const OpSpec* op : OpsThatStandAlone()) {
    OpRow& row = rows.emplace_back(OpRow{op});
    for (const DType dtype : kStorageDTypes) {
      row.cells.push_back({op->name, dtype, false});
      if (IsFloating(dtype)) row.cells.push_back({op->name, dtype, true});
    }
  }
  return rows;
}

absl::StatusOr<std::vector<ScreenedCell>> ScreenOpRow(Subject& subject, Baseline& baseline,
                                                      const OpRow& row, int job) {
  RowScreen screen(subject, baseline, job);
  std::vector<Cell> cells;
  cells.reserve(row.cells.size());
  for (const CellName& name : row.cells) cells.push_back(screen.Prepare(*row.op, name));
  std::erase_if(cells, [](const Cell& cell) { return cell.probes.empty(); });

  std::vector<Cell*> backward;
  std::vector<Cell*> forward;
  for (Cell& cell : cells) (cell.name.backward ? backward : forward).push_back(&cell);
  RETURN_IF_ERROR(screen.Run(backward));
  for (const Cell* from : backward) {
    for (Cell* to : forward) {
      if (to->name.dtype == from->name.dtype) TakeOverAgreement(*from, *to);
    }
  }
  RETURN_IF_ERROR(screen.Run(forward));

  std::vector<ScreenedCell> screened;
  screened.reserve(cells.size());
  for (Cell& cell : cells) screened.push_back(Conclude(std::move(cell)));
  return screened;
}

}  // namespace lockstep
