#include "generators/blocks/block.h"
#include "generators/builder.h"
#include "generators/moves/moves.h"
#include "generators/weights.h"

namespace lockstep::gen {
namespace {

// A block that is hard to fit gets several tries, so that it does not become rare.
constexpr int kTries = 3;

bool WriteSomeBlock(Builder& builder, bool writes) {
  std::vector<double> weights;
  for (const Block& block : Blocks()) weights.push_back(block.writes == writes ? block.weight : 0);
  const Block& block = Blocks()[PickWeighted(builder.random(), weights)];
  for (int tries = 0; tries < kTries; ++tries) {
    if (builder.Try([&] { return WriteBlock(builder, block); })) return true;
  }
  return false;
}

}  // namespace

bool WriteBlock(Builder& builder) { return WriteSomeBlock(builder, /*writes=*/false); }
bool WriteWritingBlock(Builder& builder) { return WriteSomeBlock(builder, /*writes=*/true); }

}  // namespace lockstep::gen
