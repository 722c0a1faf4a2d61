#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "program/finding.h"

namespace lockstep {

// What the runs of an output folder add up to. Every report is made from this.
struct Summary {
  // A case of `replay` or `conform`, with a result for each target that ran it.
  struct Row {
    std::string name;
    bool is_op_cell = false;  // See scorecard.h.
    std::map<std::string, CaseResult> by_target;
  };

  std::vector<Run> runs;
  std::vector<std::string> targets;  // Labels, each once.
  bool finished = true;
  bool stopped_on_request = false;  // By this command's user, who knows that it has not finished.
  int64_t programs = 0;
  int64_t started = 0;
  double cpu_seconds = 0;
  double wall_seconds = 0;
  Counts counts;
  std::vector<Finding> findings;  // One for each bug, the most urgent first.
  // By finding ID: its status on each target that showed it.
  std::map<std::string, std::map<std::string, FindingStatus>> seen_on;
  // By finding ID: the IDs of the other findings that were taken for the same bug.
  std::map<std::string, std::set<std::string>> variants;
  // By finding ID: the findings of other runs that are like it, with no experiment to decide.
  std::map<std::string, std::set<std::string>> maybe_same;
  std::vector<Row> rows;
  std::vector<std::string> columns;         // The targets that ran any case.
  std::vector<std::string> missing_shards;  // Such as "2/4".

  int64_t Count(Verdict verdict) const;
  int64_t Compared() const;  // Programs that agree, or diverge other than upstream.
  int64_t Screened() const;
  int Count(FindingStatus status) const;
  const Finding* Find(const std::string& id) const;
};

Summary Summarise(std::vector<Run> runs);

}  // namespace lockstep
