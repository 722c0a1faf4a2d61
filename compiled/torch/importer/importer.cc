#include "compiled/torch/importer/importer.h"

#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "compiled/torch/python_launch.h"
#include "program/files.h"
#include "program/io.h"
#include "program/op_spec.h"
#include "program/python/allowed.h"
#include "program/python/printer.h"
#include "program/status.h"

namespace lockstep {
namespace {

using Json = nlohmann::json;

// The file runs three times, on tensors that may be very large.
constexpr double kTimeoutSeconds = 1800;
constexpr int64_t kMemoryLimitBytes = int64_t{64} << 30;

// In the order of ParamType.
constexpr std::array kParamTypeNames = {"tensor", "tensors", "operand", "scalar", "int",     "ints",
                                        "floats", "bool",    "string",  "dtype",  "indices", "any"};

Json Describe(const OpSpec& spec) {
  Json params = Json::array();
  for (const ParamSpec& param : spec.params) {
    params.push_back({{"name", param.name},
                      {"type", kParamTypeNames.at(static_cast<size_t>(param.type))},
                      {"nullable", param.nullable},
                      {"has_default", param.default_value.has_value()},
                      {"choices", param.choices}});
  }
  Json dtypes = Json::array();
  for (const DType dtype : spec.dtypes) dtypes.push_back(DTypeName(dtype));
  return {{"name", spec.name},    {"python", spec.python},
          {"params", params},     {"results", spec.results},
          {"dtypes", dtypes},     {"data_dependent", spec.data_dependent},
          {"jagged", spec.jagged}};
}

Json DescribeCatalogue() {
  Json specs = Json::array();
  for (const OpSpec& spec : OpCatalogue()) specs.push_back(Describe(spec));
  return specs;
}

// The reply, unless it is a refusal or an error. Drops a process that gave none.
absl::StatusOr<Json> Ask(std::unique_ptr<ChildProcess>& process, const Json& request) {
  using Kind = ChildProcess::Answer::Kind;
  ChildProcess::Answer answer =
      process->Exchange(request.dump(-1, ' ', false, Json::error_handler_t::replace));
  // A wrapper around the interpreter may print first.
  while (answer.kind == Kind::kLine && !answer.text.starts_with('{'))
    answer = process->Exchange("");
  const std::string tail(absl::StripAsciiWhitespace(process->ErrorTail()));
  Json reply = Json::parse(answer.text, nullptr, /*allow_exceptions=*/false);
  if (answer.kind != Kind::kLine || !reply.is_object()) {
    process.reset();
    return Unavailable("the importer's Python process ", answer.text, "\n", tail);
  }
  if (reply.contains("refusal")) return Invalid(reply.value("refusal", ""));
  if (reply.contains("error")) {
    return Internal("the importer failed with ", reply.value("error", ""), "\n", tail);
  }
  return reply;
}

// `lines` has the source line of each opaque op.
absl::Status CheckOpaqueOps(const Json& lines, std::vector<std::string>& notes) {
  for (const auto& [name, line] : lines.items()) {
    RETURN_IF_ERROR(WithContext(CheckOpaqueOp(name), line.get<std::string>()));
    notes.push_back(absl::StrCat(line.get<std::string>(), ": aten.", name,
                                 " is kept as an opaque call, so the program is judged against "
                                 "PyTorch eager"));
  }
  return absl::OkStatus();
}

void DropUnknownConfig(const std::string& file, ImportedProgram& imported) {
  std::erase_if(imported.program.options.config, [&](const Arg& entry) {
    const absl::Status status = CheckConfigEntry(entry);
    if (!status.ok()) {
      imported.notes.push_back(absl::StrCat(file, ": left out, since ", status.message()));
    }
    return !status.ok();
  });
}

// The Python side has the large data already, and fills it in.
absl::StatusOr<std::string> SourceWithoutLargeData(Program program) {
  for (Call& call : program.calls) {
    for (Storage& storage : call.storages) {
      if (storage.data.bytes) storage.data = Data{.ints = {0}};
    }
  }
  return PythonSource(program);
}

std::string Stem(const std::string& path) {
  const std::string name = path.substr(path.find_last_of('/') + 1);
  return name.substr(0, name.rfind('.'));
}

}  // namespace

std::string CatalogueJson() { return DescribeCatalogue().dump(); }

Importer::Importer() = default;
Importer::~Importer() = default;

absl::StatusOr<ImportedProgram> Importer::Import(const ImportRequest& request) {
  RETURN_IF_ERROR(ReadFile(request.file).status());
  if (process_ == nullptr || python_ != request.python) {
    python_ = request.python;
    ASSIGN_OR_RETURN(process_, ChildProcess::Start(PythonLaunch(python_, "importer.main", {}),
                                                   {.timeout_seconds = kTimeoutSeconds,
                                                    .memory_limit_bytes = kMemoryLimitBytes}));
  }
  const std::string output = process_->folder().path() + "/imported.json";
  ASSIGN_OR_RETURN(const Json traced, Ask(process_, {{"file", request.file},
                                                     {"entry", request.entry},
                                                     {"calls", request.calls},
                                                     {"output", output},
                                                     {"catalogue", DescribeCatalogue()}}));
  absl::StatusOr<Program> program = ReadProgram(output);
  if (!program.ok()) {
    absl::string_view problem = program.status().message();
    if (absl::StartsWith(problem, output)) problem.remove_prefix(output.size() + 1);
    return Invalid(request.file, ": no program can hold this:", problem);
  }
  ImportedProgram imported{.program = *std::move(program),
                           .mode = traced.value("mode", ""),
                           .torch_version = traced.value("version", "")};
  imported.program.name = Stem(request.file);
  imported.program.description =
      absl::StrCat("Imported with PyTorch ", imported.torch_version, ", for torch:", imported.mode);
  RETURN_IF_ERROR(CheckOpaqueOps(traced.at("opaque"), imported.notes));
  DropUnknownConfig(request.file, imported);

  ASSIGN_OR_RETURN(const std::string source, SourceWithoutLargeData(imported.program));
  ASSIGN_OR_RETURN(const Json verified, Ask(process_, {{"source", source}}));
  for (const Json& note : verified.at("notes")) imported.notes.push_back(note.get<std::string>());
  return imported;
}

absl::StatusOr<ImportedProgram> ImportProgram(const ImportRequest& request) {
  return Importer().Import(request);
}

}  // namespace lockstep
