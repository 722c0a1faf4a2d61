#pragma once

#include <string>
#include <vector>

#include "program/finding.h"
#include "reports/summary.h"

// The phrases that several reports share, as plain text.
namespace lockstep {

// "1 op", "1,200 ops".
std::string Plural(int64_t count, const std::string& noun);
std::string Thousands(int64_t count);
std::string Percent(int64_t part, int64_t whole);
std::string Duration(double seconds);

// Such as "Wrong gradient".
std::string KindPhrase(DivergenceKind kind);
// Such as "inductor (backward)".
std::string StagePhrase(const Symptom& symptom);
// Such as "Wrong gradient at inductor (backward): index_select, mul".
std::string Title(const Finding& finding);
std::vector<Finding::Result> ResultsAndCulprit(const Finding& finding);

// Such as "1 new, 2 known" or "No findings".
std::string FindingsPhrase(const Summary& summary);
// Such as "1,000 programs: 996 agree, 3 diverged, 1 unsupported".
std::string VerdictsPhrase(const Summary& summary);
// Such as "Compared 80,000 values (0.1% undecided) and ..., in 999 of 1,000 programs."
std::string ComparedPhrase(const Summary& summary);
// Such as "3 unsupported: REASON", for the commonest reasons why programs were not compared.
std::vector<std::string> ReasonPhrases(const Summary& summary);
// FindingsPhrase, led by a word of warning if the results fail for another reason.
std::string Headline(const Summary& summary);
// What a reader must know to trust the figures, such as that no GPU ran or stages were skipped.
std::vector<std::string> Caveats(const Summary& summary);

// A cell of the conformance matrix: "ok", "GRADIENT", "gradient (expected)", "unsupported", ...
std::string CellText(const CaseResult& result);

// A shell command that runs the program at `path` as the finding was run.
std::string ReplayCommand(const Finding& finding, const std::string& path);
std::string ShellQuote(const std::string& word);

// Each run of white space, newlines included, as one space.
std::string OneLine(const std::string& text, size_t max_bytes = 400);

}  // namespace lockstep
