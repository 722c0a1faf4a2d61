// The command line. docs/commands.md describes it.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <new>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "harness/commands/commands.h"
#include "harness/option_types.h"
#include "program/process.h"
#include "program/status.h"
#include "program/suggest.h"
#include "reports/console.h"

namespace lockstep {
namespace {

// Each job has a worker process, and one of PyTorch's takes about half a gigabyte.
constexpr int kMaxDefaultJobs = 8;

using Command = commands::Result (*)(const Options&);

class CommandLine {
 public:
  CommandLine() {
    options_.jobs = std::min(CoreCount(), kMaxDefaultJobs);
    app_.require_subcommand(0, 1);
    app_.set_version_flag("--version", "lockstep " LOCKSTEP_VERSION);
    app_.footer(
        "`lockstep COMMAND --help` shows a command's options.\n"
        "Exit status: 0 nothing new, 1 a new divergence, 2 bad usage or input, 3 Lockstep or its\n"
        "environment failed, 4 inconclusive.");
    AddCheck();
    AddFuzz();
    AddCaseCommands();
    AddProgramCommands();
    AddFolderCommands();
    Add("ops", commands::Ops, "List the ops, by dtype and by target");
    AddPython(Add("doctor", commands::Doctor, "Say which targets work on this machine"));
    AddCudaOptions(*Add("worker", commands::Worker, "").group(""));
    Add("launches", commands::Launches, "").group("");
  }

  commands::Result Run(std::vector<std::string> words) {
    if (const auto rest = std::find(words.begin(), words.end(), "--");
        rest != words.end() && words.front() == "check") {
      options_.script_arguments.assign(rest + 1, words.end());
      words.erase(rest, words.end());
    }
    if (AsksForFaults(words)) return commands::ListFaults(options_);
    RETURN_IF_ERROR(CheckSpelling(words));
    try {
      app_.parse(std::vector<std::string>(words.rbegin(), words.rend()));
    } catch (const CLI::Success& request) {  // For help or the version.
      app_.exit(request);
      return kNothingNew;
    } catch (const CLI::ParseError& error) {
      return Invalid(error.what(), "\n`lockstep ", words.front(), " --help` shows the options.");
    }
    if (app_.get_subcommands().empty()) return Invalid("name a command\n\n", app_.help());
    return commands_.at(app_.get_subcommands().front()->get_name())(options_);
  }

 private:
  CLI::App& Add(const std::string& name, Command command, const std::string& help) {
    commands_[name] = command;
    CLI::App& app = *app_.add_subcommand(name, help);
    app.footer("");
    return app;
  }

  void AddPaths(CLI::App& app, const std::string& name, const std::string& help, bool several) {
    CLI::Option& option = *app.add_option(name, options_.paths, help)->type_name("");
    option.required(app.get_name() != "conform");
    if (!several) option.expected(1)->allow_extra_args(false);
  }

  void AddPython(CLI::App& app) {
    app.add_option("--python", options_.pythons,
                   "A Python that has PyTorch; repeat it for several versions")
        ->type_name("PATH")
        ->transform(WithHomeExpanded)
        ->allow_extra_args(false)
        ->delimiter(',');
  }

  void AddPreload(CLI::App& app) {
    app.add_option("--preload", options_.preloads, "Import this in the worker first; repeatable")
        ->type_name("FILE.py|MODULE")
        ->transform(WithHomeExpanded)
        ->allow_extra_args(false);
  }

  void AddImportOptions(CLI::App& app) {
    AddText(app, "--entry", "NAME", options_.entry, "In a Python file: the function or module (f)");
    AddText(app, "--calls", "NAME", options_.calls,
            "In a Python file: what gives its arguments (calls)");
  }

  void AddCudaOptions(CLI::App& app) {
    AddText(app, "--device", "NAME", options_.device,
            "gpu, or sim for cuda and torch:inductor; with PyTorch also cpu or any of its devices");
    AddText(app, "--inject", "FAULT", options_.inject,
            "Plant faults in cuda: a,b. `list` names them");
  }

  void AddTargetOptions(CLI::App& app) {
    AddText(app, "--target", "T[,T...]", options_.target,
            "cuda (the default), torch:MODE, torch:backend=NAME, py:FILE.py, onnxruntime, openvino "
            "or exec:COMMAND");
    AddPython(app);
    AddPreload(app);
    AddCudaOptions(app);
    AddText(app, "--stage", "NAME", options_.stage, "Run the target only up to this stage");
    AddNumber(app, "--jobs", options_.jobs, 1, 1024, "Worker processes (one a core, at most 8)");
    AddDuration(app, "--timeout", options_.timeout_seconds,
                "A program that takes longer has hung (5m)");
    AddNumber<int64_t>(app, "--memory", options_.memory_limit_mib, 16, 1 << 30,
                       "MiB; a worker that takes more has crashed (6144)");
  }

  CLI::Option* AddGeneratorOptions(CLI::App& app) {
    AddPath(app, "--profile", "NAME|FILE", options_.profile, "What kind of programs (default)");
    AddNumber<uint64_t>(app, "--seed", options_.seed, 0, UINT64_MAX,
                        "The same seed gives the same programs (1)");
    AddParsed(app, "--shard", "I/N", "Take only share I of N, counting from 0",
              "I/N with I from 0 to N - 1", [this](const std::string& text) {
                const std::vector<std::string> parts = absl::StrSplit(text, '/');
                return parts.size() == 2 && absl::SimpleAtoi(parts[0], &options_.shard) &&
                       absl::SimpleAtoi(parts[1], &options_.shard_count) && options_.shard >= 0 &&
                       options_.shard < options_.shard_count && options_.shard_count <= 1'000'000;
              });
    if (app.get_name() != "fuzz") {
      return AddNumber<int64_t>(app, "--programs", options_.programs, 0, INT64_MAX,
                                "How many, over all shards");
    }
    return AddParsed(app, "--programs", "N[,N...]",
                     "How many, over all shards; or a count for each target",
                     "a whole number from 0 on, or one for each target",
                     [this](const std::string& text) { return ParseProgramCounts(text); });
  }

  bool ParseProgramCounts(const std::string& text) {
    std::vector<int64_t> counts;
    for (const absl::string_view part : absl::StrSplit(text, ',')) {
      if (!absl::SimpleAtoi(part, &counts.emplace_back()) || counts.back() < 0) return false;
    }
    options_.programs = counts.front();
    if (counts.size() > 1) options_.programs_by_target = std::move(counts);
    return true;
  }

  void AddCorpus(CLI::App& app) {
    AddPath(app, "--corpus", "DIR", options_.corpus,
            "The known bugs (corpus/entries, and those built in)");
  }

  void AddStrict(CLI::App& app) {
    app.add_flag("--strict", options_.strict,
                 "Strides, and absent against zero gradients, fail too");
  }

  void AddCheck() {
    CLI::App& check = Add("check", commands::Check,
                          "Run a Python script, and compare each compiled call with eager");
    check.footer("What follows `--` goes to the script.");
    AddPaths(check, "SCRIPT.py", "The script, as it stands", false);
    AddText(check, "--target", "T", options_.target,
            "In place of the script's backend: torch:aot_eager, torch:backend=NAME, py:FILE.py...");
    AddPython(check);
    AddPreload(check);
    AddText(check, "--device", "NAME", options_.device, "PyTorch's default device for the script");
    AddText(check, "--out", "DIR", options_.out, "For findings and reports (lockstep-out)");
    AddNumber<int64_t>(check, "--max-calls", options_.max_calls, 1, INT64_MAX,
                       "End the script after this many compiled calls");
    AddStrict(check);
    AddCorpus(check);
    AddDuration(check, "--shrink-time", options_.shrink_seconds, "For each finding (5m)");
    check.add_flag("--no-shrink", options_.no_shrink, "Write no repro.py");
  }

  void AddFuzz() {
    CLI::App& fuzz =
        Add("fuzz", commands::Fuzz, "Check random programs, and shrink those that diverge");
    AddTargetOptions(fuzz);
    AddGeneratorOptions(fuzz);
    AddDuration(fuzz, "--time", options_.seconds, "How long (1m, unless there is --programs)");
    AddOut(fuzz, "--out", "DIR", options_.out, "For findings and reports (lockstep-out)");
    AddParsed(
        fuzz, "--tier", "NAME",
        "On Inductor, build kernels for every program (full), for none (graph), or for some (both)",
        "both, graph or full", [this](const std::string& text) {
          options_.tier = text == "graph"  ? Tier::kGraph
                          : text == "full" ? Tier::kFull
                                           : Tier::kBoth;
          return text == "both" || options_.tier != Tier::kBoth;
        });
    fuzz.add_flag("--guided", options_.guided, "Steer by coverage");
    AddPath(fuzz, "--guided-corpus", "DIR", options_.guided_corpus,
            "Where --guided keeps its programs");
    AddCorpus(fuzz);
    AddStrict(fuzz);
    AddNumber(fuzz, "--max-findings", options_.max_findings, 1, INT32_MAX,
              "Stop after this many new findings");
    AddDuration(fuzz, "--shrink-time", options_.shrink_seconds, "For each finding (5m)");
    fuzz.add_flag("--no-shrink", options_.no_shrink, "Store findings as they were generated");
    fuzz.add_flag("--no-grouping", options_.no_grouping,
                  "Investigate even what looks like an earlier finding");
  }

  void AddCaseCommands() {
    CLI::App& conform =
        Add("conform", commands::Conform, "Run the conformance suite, and print a matrix");
    AddPaths(conform, "PATH", "Programs or folders to run in place of the built-in suite", true);
    CLI::App& replay =
        Add("replay", commands::Replay, "Run programs, and say how and where they diverge");
    AddPaths(replay, "PATH", "Programs, Python files, findings, or folders of them", true);
    for (CLI::App* app : {&conform, &replay}) {
      AddTargetOptions(*app);
      AddOut(*app, "--out", "DIR", options_.out, "Write findings and reports here");
      AddCorpus(*app);
      AddImportOptions(*app);
    }
    conform
        .add_option("--filter", options_.filters, "Only cases whose name has this; * is a wildcard")
        ->type_name("TEXT")
        ->allow_extra_args(false)
        ->delimiter(',');
    conform.add_flag("--ops", options_.ops, "Check every op alone, and print a scorecard");
    AddStrict(conform);
    AddPath(conform, "--expected", "FILE", options_.expected,
            "Expected failures, in place of those built in");
    AddPath(conform, "--write-expected", "FILE", options_.write_expected,
            "Record this run's failures as expected");
  }

  void AddProgramCommands() {
    CLI::App& shrink =
        Add("shrink", commands::Shrink, "Cut a program that diverges down to a few ops");
    AddPaths(shrink, "FILE", "A program, a Python file or a finding", false);
    AddOut(shrink, "-o,--out", "FILE", options_.out, "For the smallest program")->required();
    AddTargetOptions(shrink);
    AddDuration(shrink, "--time", options_.seconds, "Keep the best found by then");
    AddImportOptions(shrink);

    CLI::App& show = Add("show", commands::Show, "Print a program, or what a target makes of it");
    AddPaths(show, "FILE", "A program, a Python file or a finding", false);
    AddText(show, "--as", "FORM", options_.show_as,
            "listing (the default), python, txtpb, passes, cuda, triton or ptx");
    AddText(show, "--target", "T", options_.target, "cuda, or torch:inductor for Triton's kernels");
    AddCudaOptions(show);
    AddPython(show);
    AddImportOptions(show);

    CLI::App& generate = Add("generate", commands::Generate, "Write random programs to files");
    AddGeneratorOptions(generate)->required();
    AddOut(generate, "--out", "DIR", options_.out, "For the programs")->required();

    CLI::App& import =
        Add("import", commands::Import, "Turn PyTorch code and its example calls into a program");
    AddPaths(import, "FILE.py", "The Python file", false);
    AddOut(import, "-o,--out", "FILE", options_.out, "For the program")->required();
    AddImportOptions(import);
    AddPython(import);
  }

  void AddFolderCommands() {
    CLI::App& accept =
        Add("accept", commands::Accept, "Make findings known, so that they fail no more runs");
    AddPaths(accept, "PATH", "A finding's folder, or an output folder for all its new findings",
             true);
    AddText(accept, "--note", "TEXT", options_.note, "What the bug is");
    AddText(accept, "--link", "URL", options_.link, "Where it is tracked");
    AddPath(accept, "--corpus", "DIR", options_.corpus, "Where the entries go (corpus/entries)");

    CLI::App& merge =
        Add("merge", commands::Merge, "Combine output folders, such as those of shards");
    AddPaths(merge, "DIR", "Output folders", true);
    AddOut(merge, "--out", "DIR", options_.out, "For the combined results")->required();
    merge.add_flag("--no-grouping", options_.no_grouping,
                   "Keep apart findings that look like one bug");

    AddPaths(Add("report", commands::Report,
                 "Print an output folder's summary, and write its reports again"),
             "DIR", "An output folder", false);
  }

  // It works after any command, and whatever that command requires.
  static bool AsksForFaults(const std::vector<std::string>& words) {
    const std::vector<std::string> pair = {"--inject", "list"};
    return std::search(words.begin(), words.end(), pair.begin(), pair.end()) != words.end() ||
           std::find(words.begin(), words.end(), "--inject=list") != words.end();
  }

  // The parser would refuse these too, but without a suggestion.
  absl::Status CheckSpelling(const std::vector<std::string>& words) {
    if (words.empty() || absl::StartsWith(words.front(), "-")) return absl::OkStatus();
    const std::string& command = words.front();
    if (!commands_.contains(command)) {
      std::vector<std::string> names;
      for (const auto& [name, unused] : commands_) names.push_back(name);
      return Invalid("unknown command '", command, "'", DidYouMean(command, names),
                     "\n`lockstep --help` lists the commands.");
    }
    const CLI::App& app = *app_.get_subcommand(command);
    std::vector<std::string> flags;
    for (const CLI::Option* option : app.get_options()) {
      for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
    }
    for (size_t i = 1; i < words.size() && words[i] != "--"; ++i) {
      if (!absl::StartsWith(words[i], "--")) continue;
      const std::string flag = words[i].substr(0, words[i].find('='));
      const CLI::Option* option = app.get_option_no_throw(flag);
      if (option == nullptr) {
        return Invalid(command, " has no option '", flag, "'", DidYouMean(flag, flags),
                       command == "check" ? "\nThe script's own arguments go after `--`." : "");
      }
      if (flag == words[i] && option->get_items_expected_min() > 0) ++i;
    }
    return absl::OkStatus();
  }

  CLI::App app_{
      "Lockstep finds, shrinks and replays the places where a tensor compiler disagrees\n"
      "with eager execution.\n\n"
      "  Check a script:   lockstep check train.py\n"
      "  Test a backend:   lockstep conform --ops --target torch:backend=NAME --preload FILE.py\n"
      "  Fuzz a compiler:  lockstep fuzz --target torch:inductor --time 10m\n",
      "lockstep"};
  Options options_;
  std::map<std::string, Command> commands_;
};

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  using namespace lockstep;
  // A file-size limit then fails the write, as a full disk does, and does not kill the process.
  std::signal(SIGXFSZ, SIG_IGN);
  GuardStandardStreams();
  std::set_new_handler([] {
    std::fputs("lockstep: out of memory\n", stderr);
    std::_Exit(kBroken);
  });
  std::vector<std::string> words(argv + 1, argv + argc);
  if (!words.empty() && words.front() == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  commands::Result result = CommandLine().Run(words);
  if (result.ok() && !StandardOutputIsWhole())
    result = Unavailable("cannot write to standard output");
  if (result.ok()) return *result;
  Remark(absl::StrCat("lockstep: ", result.status().message()));
  return absl::IsInvalidArgument(result.status()) ? kBadInput : kBroken;
}
