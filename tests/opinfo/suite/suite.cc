#include "tests/opinfo/suite/suite.h"

#include <fnmatch.h>

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "compiled/external/child_process.h"
#include "compiled/torch/importer/importer.h"
#include "compiled/torch/torch_target.h"
#include "oracles/compare.h"
#include "program/files.h"
#include "program/io.h"
#include "program/status.h"
#include "reference/evaluate.h"

namespace lockstep::opinfo {
namespace {

using Json = nlohmann::json;

constexpr char kExplanationsPath[] = "tests/opinfo/explained.json";

bool Matches(const std::string& glob, const std::string& text) {
  return fnmatch(glob.c_str(), text.c_str(), FNM_EXTMATCH) == 0;
}

// The cause that ends an error, with its numbers blanked so that it can be counted.
std::string CountableCause(const absl::Status& status) {
  const std::string message(status.message());
  const size_t colon = message.rfind(": ");
  std::string cause;
  for (const char c : message.substr(colon == std::string::npos ? 0 : colon + 2)) {
    const bool in_word = !cause.empty() && absl::ascii_isalnum(cause.back()) && cause.back() != 'N';
    if (!absl::ascii_isdigit(c) || in_word) {
      cause += c;
    } else if (!cause.ends_with('N')) {
      cause += 'N';
    }
  }
  return cause;
}

class Judge {
 public:
  Judge(Target& eager, Json explanations, Report& report)
      : eager_(eager), explanations_(std::move(explanations)), report_(report) {}

  absl::Status Take(const Json& sample) {
    const std::string name = sample.at("name");
    if (sample.contains("skipped")) return Skip(name, sample.at("skipped"));
    const absl::StatusOr<Program> program = ParseProgram(sample.at("program"), name);
    if (!program.ok())
      return Skip(name, "the format refuses it: " + CountableCause(program.status()));
    const absl::StatusOr<Observation> expected = Evaluate(*program);
    if (!expected.ok()) {
      return Skip(name, "the reference refuses it: " + CountableCause(expected.status()));
    }
    ASSIGN_OR_RETURN(const Observation actual, eager_.Run(*program, {}));
    const Comparison comparison = Compare(*program, *expected, actual);
    if (comparison.verdict == Verdict::kUnsupported) {
      return Skip(name, "unsupported: " + comparison.reason);
    }
    Count(*program, expected->calls.front(), comparison);
    Explain(name, *program, comparison);
    return absl::OkStatus();
  }

 private:
  absl::Status Skip(const std::string& name, const std::string& reason) {
    ++report_.skipped[reason][name.substr(0, name.find('/'))];
    return absl::OkStatus();
  }

  void Count(const Program& program, const CallObservation& expected,
             const Comparison& comparison) {
    ++report_.compared;
    report_.ops.insert(program.body.ops.back().name);
    report_.with_gradients += comparison.gradients.compared > 0;
    report_.with_strides +=
        std::any_of(expected.outputs.begin(), expected.outputs.end(),
                    [](const ObservedOutput& output) { return !output.tensor.strides.empty(); });
    report_.values.Add(comparison.values);
    report_.gradients.Add(comparison.gradients);
  }

  // A sample is explained if each of its divergences is.
  void Explain(const std::string& name, const Program& program, const Comparison& comparison) {
    std::set<std::string> reasons;
    for (const Divergence& divergence : comparison.divergences) {
      const auto entry =
          std::find_if(explanations_.begin(), explanations_.end(), [&](const Json& e) {
            return Matches(e.at("samples"), name) && Matches(e.at("message"), divergence.message);
          });
      if (entry == explanations_.end()) {
        report_.unexplained.push_back({name, divergence.message, program});
        return;
      }
      reasons.insert(entry->at("reason").get<std::string>());
    }
    for (const std::string& reason : reasons) ++report_.explained[reason];
  }

  Target& eager_;
  Json explanations_;
  Report& report_;
};

absl::StatusOr<Json> NextLine(ChildProcess& sampler, const std::string& request = "") {
  const ChildProcess::Answer answer = sampler.Exchange(request);
  if (answer.kind != ChildProcess::Answer::Kind::kLine) {
    return Unavailable("samples.py, which needs torch, numpy and expecttest, ", answer.text, ":\n",
                       sampler.ErrorTail());
  }
  Json line = Json::parse(answer.text, nullptr, false);
  if (!line.is_object()) return Internal("samples.py wrote: ", answer.text);
  return line;
}

}  // namespace

absl::StatusOr<Report> RunSuite(const Selection& selection) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(kExplanationsPath));
  Json explanations = Json::parse(text, nullptr, false);
  if (!explanations.is_array()) return Invalid(kExplanationsPath, " is not a JSON list");

  const char* const chosen = std::getenv("LOCKSTEP_PYTHON");
  const std::string python = chosen != nullptr ? chosen : ".deps/torch/bin/python";
  const auto eager = MakeTorchTarget({.python = python});
  ASSIGN_OR_RETURN(const auto sampler,
                   ChildProcess::Start({.argv = {python, "-m", "tests.opinfo.suite.samples"},
                                        .environment = {"OMP_NUM_THREADS=1"}},
                                       {}));
  const Json request = {{"catalogue", Json::parse(CatalogueJson())},
                        {"share", selection.share},
                        {"seed", selection.seed},
                        {"filter", selection.filter}};
  ASSIGN_OR_RETURN(const Json header, NextLine(*sampler, request.dump()));
  Report report{.torch_version = header.at("version"), .core_aten_ops = header.at("core_aten")};
  Judge judge(*eager, std::move(explanations), report);
  while (true) {
    ASSIGN_OR_RETURN(const Json sample, NextLine(*sampler));
    if (sample.empty()) return report;
    RETURN_IF_ERROR(WithContext(judge.Take(sample), sample.value("name", "")));
  }
}

}  // namespace lockstep::opinfo
