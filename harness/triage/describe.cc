#include "harness/triage/describe.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "corpus/signature.h"
#include "oracles/compare.h"
#include "program/data.h"
#include "program/finding_io.h"
#include "program/listing.h"
#include "program/traverse.h"
#include "reports/wording.h"

namespace lockstep {
namespace {

// What an observation has at the divergence's worst element.
std::optional<std::string> WorstElementIn(const Observation& observation,
                                          const Divergence& divergence) {
  const ObservedTensor* tensor = TensorOf(observation, divergence);
  if (tensor == nullptr || !divergence.elements || tensor->dtype == DType::kComplex64 ||
      tensor->sizes != divergence.elements->sizes) {
    return std::nullopt;
  }
  const size_t flat = divergence.elements->FlatWorstIndex();
  if (flat >= tensor->element_count()) return std::nullopt;
  return tensor->reals.empty() ? absl::StrCat(tensor->ints[flat]) : FloatText(tensor->reals[flat]);
}

std::vector<Finding::Result> Results(const Subject& subject, const Failing& failing) {
  const Diagnosis& diagnosis = failing.diagnosis;
  const Divergence& divergence = diagnosis.divergence;
  const auto& elements = divergence.elements;
  const std::string wrong = elements ? elements->actual : divergence.message;
  std::string right = divergence.kind <= DivergenceKind::kError ? "runs" : "as expected";
  if (elements) {
    right = elements->radius == 0 ? elements->expected + " exactly"
                                  : absl::StrCat(elements->expected, " +- ", elements->radius);
  }

  std::vector<Finding::Result> results;
  if (failing.trial.against_eager) {
    results = {{"Reference", "cannot run this program, so PyTorch eager is the judge"},
               {"PyTorch eager", right}};
  } else {
    results = {{"Reference", right}};
  }
  if (subject.info().has_eager_stage && diagnosis.symptom.stage == subject.stages().front()) {
    results.push_back({"PyTorch eager", wrong});
    if (subject.stages().size() > 1) {
      results.push_back({subject.setup().name, diagnosis.at_end.message});
    }
    return results;
  }
  if (diagnosis.eager && !failing.trial.against_eager) {
    const std::optional<std::string> value = WorstElementIn(*diagnosis.eager, divergence);
    results.push_back({"PyTorch eager", diagnosis.eager->outcome != Observation::Outcome::kRan
                                            ? Printable(diagnosis.eager->detail, 300)
                                            : value.value_or("agrees with the reference")});
  }
  results.push_back({subject.setup().name, wrong});
  return results;
}

std::string ReproducerOf(Subject& subject, const Failing& failing, int job) {
  const Diagnosis& diagnosis = failing.diagnosis;
  const absl::StatusOr<std::string> text =
      subject.Reproducer({failing.trial.program, failing.trial.expected, diagnosis.symptom.stage,
                          diagnosis.divergence, diagnosis.at_end},
                         job);
  if (text.ok()) return *text;
  return absl::StrCat("# No reproducer could be written: ",
                      OneLine(std::string(text.status().message())), "\nraise SystemExit(2)\n");
}

}  // namespace

Finding Describe(const Subject& subject, const Failing& failing, const std::string& origin,
                 int64_t index) {
  const Diagnosis& diagnosis = failing.diagnosis;
  const Program& program = failing.trial.program;
  Finding finding{.signature = SignatureOf(program, diagnosis.symptom),
                  .first_index = index,
                  .origin = origin,
                  .op_count = CountOps(program),
                  .target = subject.setup(),
                  .call = diagnosis.divergence.call,
                  .message = diagnosis.divergence.message,
                  .elements = diagnosis.divergence.elements,
                  .results = Results(subject, failing),
                  .trace = diagnosis.trace,
                  .listing = Printable(Listing(program))};
  finding.group = finding.id = FindingId(finding.signature);
  finding.right_stages.assign(subject.stages().begin(),
                              std::ranges::find(subject.stages(), diagnosis.symptom.stage));
  // It is not shrunk, so its ops say little, and its symptom alone names it.
  if (diagnosis.is_upstream) {
    finding.status = FindingStatus::kUpstream;
    finding.group = finding.id = "upstream-" + FindingId({diagnosis.symptom});
  }
  return finding;
}

StoredFinding ForStoring(Finding finding, Subject& subject, const Failing& failing, int job) {
  return {std::move(finding), failing.trial.program, ReproducerOf(subject, failing, job)};
}

void AddFloat64Baseline(Subject& subject, Baseline& baseline, int job, StoredFinding& stored) {
  const Symptom& symptom = stored.finding.signature.symptom;
  std::optional<Program> wide = WithFloatsAs(stored.program, DType::kFloat64);
  if (!wide || symptom.kind == DivergenceKind::kHang) return;
  const absl::StatusOr<Trial> trial = baseline.Prepare(*std::move(wide));
  if (!trial.ok()) return;
  const absl::StatusOr<Checked> checked = subject.Check(*trial, {job}, symptom.stage);
  if (!checked.ok() || !WasCompared(checked->comparison.verdict)) return;
  std::string text = "right";
  if (checked->diverges(IsMinor(symptom.kind))) {
    const std::string& message = checked->comparison.divergences.front().message;
    text = message == stored.finding.message ? "the same" : message;
  }
  stored.finding.results.push_back({"All in float64", text});
}

}  // namespace lockstep
