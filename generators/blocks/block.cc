#include "generators/blocks/block.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "program/embedded_file.h"
#include "program/op_spec.h"
#include "program/python/allowed.h"
#include "program/status.h"

namespace lockstep {

std::vector<EmbeddedFile> BlockFiles();

namespace gen {
namespace {

bool Writes(const Term& term) {
  const OpSpec* spec = FindOpSpec(term.name);
  return (spec != nullptr && spec->mutates_first_arg) || std::ranges::any_of(term.args, Writes);
}

absl::Status AddStatement(absl::string_view line, Block& block) {
  Block::Statement& statement = block.statements.emplace_back();
  if (const size_t equals = line.find(" = "); equals != absl::string_view::npos) {
    statement.name = std::string(line.substr(0, equals));
    line.remove_prefix(equals + 3);
  }
  ASSIGN_OR_RETURN(const std::vector<Choice> choices, ParseHint(line));
  for (const Choice& choice : choices) {
    if (choice.size() != 1) return Invalid("a comma or a bar is missing in '", line, "'");
    statement.choices.push_back(choice.front());
    block.writes |= Writes(choice.front());
  }
  return absl::OkStatus();
}

absl::Status AddNeed(absl::string_view word, Needs& needs) {
  const std::optional<DType> dtype = DTypeFromName(word);
  const std::vector<Arg> allowed = AllowedConfig();
  const auto setting = std::ranges::find_if(
      allowed, [&](const Arg& entry) { return entry.keyword.ends_with(absl::StrCat(".", word)); });
  if (word == "inference") {
    needs.inference = true;
  } else if (dtype) {
    needs.dtype = *dtype;
  } else if (setting != allowed.end()) {
    needs.settings.push_back(*setting);
  } else {
    return Invalid("'", word, "' is no dtype and no setting");
  }
  return absl::OkStatus();
}

std::vector<Block> Embedded(bool starters) {
  std::string text;
  for (const EmbeddedFile& file : BlockFiles()) text += file.text;
  std::vector<Block> blocks = ParseBlocks(text).value();
  std::erase_if(blocks, [&](const Block& block) { return block.needs.has_value() != starters; });
  return blocks;
}

}  // namespace

absl::StatusOr<std::vector<Block>> ParseBlocks(absl::string_view text) {
  std::vector<Block> blocks;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || line.front() == '#') continue;
    if (absl::ConsumePrefix(&line, "block ")) {
      const std::pair<std::string, std::string> words = absl::StrSplit(line, ' ');
      Block& block = blocks.emplace_back(Block{words.first});
      if (!absl::SimpleAtod(words.second, &block.weight)) return Invalid(line, " has no weight");
    } else if (absl::ConsumePrefix(&line, "starter ")) {
      const std::vector<std::string> words = absl::StrSplit(line, ' ');
      Needs& needs = blocks.emplace_back(Block{words[0]}).needs.emplace();
      for (size_t i = 1; i < words.size(); ++i) RETURN_IF_ERROR(AddNeed(words[i], needs));
    } else if (blocks.empty()) {
      return Invalid("'", line, "' is in no block");
    } else {
      RETURN_IF_ERROR(WithContext(AddStatement(line, blocks.back()), blocks.back().name));
    }
  }
  return blocks;
}

const std::vector<Block>& Blocks() {
  static const std::vector<Block> blocks = Embedded(/*starters=*/false);
  return blocks;
}

const std::vector<Block>& Starters() {
  static const std::vector<Block> starters = Embedded(/*starters=*/true);
  return starters;
}

}  // namespace gen
}  // namespace lockstep
