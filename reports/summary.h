#pragma once

#include <map>
#include <string>
#include <vector>

#include "program/finding.h"

namespace lockstep {

// What the runs of an output folder add up to. Every report is made from this.
struct Summary {
  // A case of `replay` or `conform`, with a result for each target that ran it.
  struct Row {
    std::string name;
    std::map<std::string, CaseResult> by_target;
  };

  std::vector<Run> runs;
  std::vector<std::string> targets;  // Labels, each once.
  bool finished = true;
  int64_t programs = 0;
  int64_t started = 0;
  double cpu_seconds = 0;
  double wall_seconds = 0;
  Counts counts;
  std::vector<Finding> findings;  // One for each bug, the most urgent first.
  // By finding ID: its status on each target that showed it.
  std::map<std::string, std::map<std::string, FindingStatus>> seen_on;
  std::vector<Row> rows;
  std::vector<std::string> columns;         // The targets that ran any case.
  std::vector<std::string> missing_shards;  // Such as "2/4".

  int64_t Count(Verdict verdict) const;
  int Count(FindingStatus status) const;
  const Finding* Find(const std::string& id) const;
};

Summary Summarise(std::vector<Run> runs);

}  // namespace lockstep
