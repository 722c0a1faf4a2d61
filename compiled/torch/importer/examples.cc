#include "compiled/torch/importer/examples.h"

#include <mutex>
#include <nlohmann/json.hpp>

#include "compiled/external/child_process.h"
#include "compiled/torch/importer/importer.h"
#include "compiled/torch/python_launch.h"
#include "program/io.h"
#include "program/python/printer.h"
#include "program/status.h"

namespace lockstep {
namespace {

using Json = nlohmann::json;

class TorchExamples : public Examples {
 public:
  explicit TorchExamples(std::string python) : python_(std::move(python)) {}

  absl::StatusOr<std::optional<Example>> Get(Kind kind, uint64_t seed, uint64_t number,
                                             DType dtype) override {
    const std::lock_guard lock(mutex_);
    Json request = {{"kind", kind == Kind::kOp ? "op" : "pattern"},
                    {"seed", seed},
                    {"number", number},
                    {"dtype", DTypeName(dtype)}};
    if (process_ == nullptr) {
      ASSIGN_OR_RETURN(process_,
                       ChildProcess::Start(PythonLaunch(python_, "examples.main", {}), {}));
      request["catalogue"] = Json::parse(CatalogueJson());
    }
    const std::string output = process_->folder().path() + "/example.json";
    request["output"] = output;
    ChildProcess::Answer answer = process_->Exchange(request.dump());
    // A wrapper around the interpreter may print first.
    while (answer.kind == ChildProcess::Answer::Kind::kLine && !answer.text.starts_with('{')) {
      answer = process_->Exchange("");
    }
    if (answer.kind != ChildProcess::Answer::Kind::kLine) {
      process_.reset();  // A sample may crash PyTorch.
      return std::nullopt;
    }
    const Json reply = Json::parse(answer.text, nullptr, /*allow_exceptions=*/false);
    if (reply.contains("missing")) return absl::NotFoundError(reply.value("missing", ""));
    if (!reply.contains("name")) return std::nullopt;
    absl::StatusOr<Program> program = ReadProgram(output);
    if (!program.ok() || !PythonSource(*program).ok()) return std::nullopt;
    program->name = reply.value("name", "");
    return Example{*std::move(program), reply.value("needs_its_data", false)};
  }

 private:
  const std::string python_;
  std::mutex mutex_;
  std::unique_ptr<ChildProcess> process_;
};

}  // namespace

std::unique_ptr<Examples> OpenTorchExamples(const std::string& python) {
  return std::make_unique<TorchExamples>(python);
}

}  // namespace lockstep
