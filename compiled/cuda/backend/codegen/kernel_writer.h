#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "compiled/cuda/backend/codegen/kernel.h"

namespace lockstep::cuda::prim {

// Collects the text and the arguments of one kernel, and writes the fused body of its step on
// demand: asking for an element emits all that it needs, once a scope. Methods return C++ names.
class KernelWriter {
 public:
  KernelWriter(const Graph& graph, const Step& step) : graph_(graph), step_(step), scopes_(1) {}

  // Element `index` of a value: loaded if it is in memory, else computed.
  std::string Element(ValueId id, const std::string& index);
  // The same for one of the step's results, which is always computed.
  std::string Compute(ValueId id, const std::string& index);

  std::string Pointer(ValueId id);
  std::string Size(int64_t value);
  std::string Constant(DType dtype, Bits bits);
  std::string Let(const std::string& type, const std::string& expression);

  // For a reduction or scan: declares the running total, and folds an element into it.
  std::string StartTotal(const Node& node);
  void Accumulate(const Node& node, const std::string& total, const std::string& index);

  void Line(const std::string& text);
  void Open(const std::string& header);
  // Opens a loop over first, first + step, ... below `end`.
  std::string OpenLoop(const std::string& first, const std::string& end, const std::string& step);
  void Close();

  Kernel Finish(int64_t blocks, int threads) &&;

 private:
  std::string Argument(const std::string& type, const char* prefix, KernelArgument argument);
  std::string Expression(const Node& node, const std::string& index);
  std::string ReadIndex(const Layout& layout, const std::string& index);
  std::string WriteExpression(const Node& node, const std::string& index);
  std::string GatherExpression(const Node& node, const std::string& index);
  std::string ReduceExpression(const Node& node, const std::string& index);
  const std::string* Recall(const std::string& key) const;
  std::string Remember(std::string key, std::string name);

  const Graph& graph_;
  const Step& step_;
  std::vector<std::string> parameters_;
  std::vector<KernelArgument> arguments_;
  std::map<std::pair<ValueId, DType>, std::string> pointers_;
  std::vector<std::map<std::string, std::string>> scopes_;  // What each open scope has computed.
  std::string body_;
  int variables_ = 0;
};

}  // namespace lockstep::cuda::prim
