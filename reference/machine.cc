#include "reference/machine.h"

#include <algorithm>
#include <memory>

#include "program/status.h"

namespace lockstep::reference {
namespace {

constexpr int64_t kBytesPerHandle = 512;  // A tensor without its elements, and its step.

// Where each element's node is kept in the tensor's History.
std::vector<int64_t> NodePositions(const Tensor& tensor) {
  return (tensor.history->by_element ? Layout::Contiguous(tensor.sizes()) : tensor.layout)
      .Positions();
}

// An op may pass a Shared element through. What later ops send back to each copy is summed in the
// tensor's own dtype, so each needs a node of its own.
Node* StoredNode(const Element& element) {
  Node* node = element.node;
  if (node == nullptr || node->kind != Node::Kind::kShared) return node;
  return node->tape->RecordCopy(element, Node::Kind::kSum).node;
}

// Whether `no_grad` began inside a forward level of `tracked`. It then hides the tangents from the
// reverse levels, which may track them even if they do not track the values.
bool HidesTangents(const Mode& mode, LevelSet tracked) {
  const LevelSet begun_earlier = LevelBit(mode.no_grad_depth) - 1;
  return (tracked & mode.LevelsOf(Mode::LevelKind::kForward) & begun_earlier) != 0;
}

}  // namespace

LevelSet Mode::LevelsOf(LevelKind kind) const {
  LevelSet set = 0;
  for (int level = 0; level < depth(); ++level) {
    if (levels[level].kind == kind) set |= LevelBit(level);
  }
  return set;
}

LevelSet Mode::Disabled() const {
  return LevelsOf(LevelKind::kReverse) & (LevelBit(no_grad_depth) - 1);
}

LevelSet Machine::Tracked(const Tensor& tensor) const {
  return tensor.tracked() & mode.Active() & ~mode.Disabled();
}

absl::Status Machine::CheckReadable(const Tensor& tensor) const {
  const int64_t version = tensor.memory().version;
  if (tensor.buffer->version != version) {
    return Invalid("a tensor that may or may not share this one's storage has been written");
  }
  if (tensor.valid_at_version.value_or(version) != version && Tracked(tensor) != 0) {
    return Invalid("PyTorch cannot rebuild the gradient history of this view");
  }
  return absl::OkStatus();
}

Array Machine::Read(const Tensor& tensor) {
  Array array{tensor.dtype, tensor.sizes(), Load(tensor)};
  const LevelSet tracked = Tracked(tensor);
  if (tracked == 0) return array;
  const std::vector<Node*>& nodes = tensor.history->nodes;
  const std::vector<int64_t> positions = NodePositions(tensor);
  const bool partly_disabled =
      (tensor.tracked() & mode.Disabled()) != 0 || HidesTangents(mode, tracked);
  const bool has_tangent = (tracked & mode.LevelsOf(Mode::LevelKind::kForward)) != 0;
  for (size_t i = 0; i < positions.size(); ++i) {
    Element& element = array.elements[i];
    if (!nodes.empty()) element.node = nodes[positions[i]];
    if (element.node == nullptr) {
      if (has_tangent) element = tape.RecordCopy(element, Node::Kind::kPadding, element.is_nan());
    } else if (partly_disabled) {
      element = tape.RecordCopy(element, Node::Kind::kBarrier, mode.no_grad_depth);
    }
  }
  return array;
}

Tensor Machine::Allocate(Array array, const Origin& origin, const Layout& layout,
                         LayoutTrust trust) {
  Tensor tensor{.buffer = std::make_shared<Buffer>(),
                .history = std::make_shared<History>(),
                .layout = layout,
                .dtype = array.dtype,
                .trust = origin.batched != 0 ? LayoutTrust::kUnknown : trust,
                .batched = origin.batched};
  budget.Hold(kBytesPerHandle + BytesOfElements(array.count()) +
              (origin.tracked != 0 ? BytesOfHistory(array.count()) : 0));
  Buffer& buffer = *tensor.buffer;
  buffer.memory = std::make_shared<Memory>(Memory{.id = NewId()});
  buffer.dtype = array.dtype;
  if (layout.IsContiguous()) {
    buffer.elements = std::move(array.elements);
  } else {
    buffer.elements.resize(array.count());
    const std::vector<int64_t> positions = layout.Positions();
    for (size_t i = 0; i < positions.size(); ++i) buffer.elements[positions[i]] = array.elements[i];
  }
  const bool tracked = origin.tracked != 0 && IsFloating(array.dtype);
  if (tracked) *tensor.history = {.tracked = origin.tracked, .step = origin.step};
  for (Element& element : buffer.elements) {
    if (tracked) tensor.history->nodes.push_back(StoredNode(element));
    element.node = nullptr;
  }
  return tensor;
}

Tensor Machine::Allocate(Array array, const Origin& origin) {
  const Layout layout = array.layout();
  return Allocate(std::move(array), origin, layout, LayoutTrust::kUnknown);
}

Tensor Machine::MayAlias(Array array, const Origin& origin, const Tensor& source) {
  Tensor tensor = Allocate(std::move(array), origin);
  tensor.buffer->memory = source.buffer->memory;
  tensor.buffer->version = source.memory().version;
  tensor.valid_at_version = source.valid_at_version;
  tensor.read_only_because = source.read_only_because;
  tensor.may_be_expanded = source.may_overlap_itself();
  if (source.detached) tensor.read_only_because = "may be a view through `detach`";
  return tensor;
}

Tensor Machine::MakeLeaf(const Tensor& tensor, int level) {
  const Origin origin = AddStep("leaf", {&tensor}, tape.size());
  if (origin.step == kNoStep) steps.push_back({.op_name = "leaf"});
  const Array array = Read(tensor);
  Tensor leaf = tensor;
  leaf.detached = false;
  leaf.object = 0;
  leaf.valid_at_version.reset();
  leaf.history = std::make_shared<History>(History{.by_element = tensor.layout.OverlapsItself(),
                                                   .tracked = origin.tracked | LevelBit(level),
                                                   .step = static_cast<int>(steps.size()) - 1});
  leaf.history->nodes.resize(leaf.history->by_element ? array.count() : tensor.storage_size());
  budget.Hold(BytesOfHistory(std::ssize(leaf.history->nodes)));
  const std::vector<int64_t> positions = NodePositions(leaf);
  for (size_t i = 0; i < positions.size(); ++i) {
    leaf.history->nodes[positions[i]] = tape.RecordCopy(array.elements[i], Node::Kind::kSum).node;
  }
  return leaf;
}

absl::Status Machine::CheckWritable(const Tensor& destination, const Origin& source) const {
  const auto refuse = [](const char* reason) { return Invalid("the written tensor ", reason); };
  const Memory& memory = destination.memory();
  if (destination.read_only_because != nullptr) return refuse(destination.read_only_because);
  if (memory.frozen_because != nullptr) return refuse(memory.frozen_because);
  if (destination.may_overlap_itself()) return refuse("overlaps itself, or may");
  if (memory.is_input && destination.buffer->input_storage < 0) {
    return refuse("may or may not be a view of an input");
  }
  if (memory.id < mode.write_fence) return refuse("is from outside the region");
  for (int level = 0; level < mode.depth(); ++level) {
    if (mode.levels[level].kind != Mode::LevelKind::kBatch) continue;
    if ((destination.batched & LevelBit(level)) != 0) continue;
    if ((source.batched & LevelBit(level)) != 0 || memory.id < mode.levels[level].first_memory) {
      return refuse("is not batched");
    }
  }
  if (memory.holds_leaf && mode.GradEnabled())
    return refuse("holds an input that needs a gradient");

  const LevelSet own = destination.history->tracked & mode.Active();
  if ((own & ~mode.Disabled()) != 0 || (source.tracked != 0 && IsFloating(destination.dtype))) {
    if (destination.detached)
      return refuse("is a detached or dtype view, and gradients are involved");
    if (memory.bound_inputs > 1) return refuse("holds several inputs, and gradients are involved");
    if (memory.is_module_state)
      return refuse("is module state, which would keep its history into the next call");
    if (destination.valid_at_version) return refuse("is a view whose history cannot be rebuilt");
    if ((own & mode.Disabled()) != 0 || HidesTangents(mode, own))
      return refuse("has gradients that are partly disabled");
  }
  if (protect_saved && memory.saved_version == memory.version)
    return refuse("is saved for backward");
  return absl::OkStatus();
}

absl::Status Machine::Write(const Tensor& destination, const Elements& elements,
                            const Origin& source) {
  RETURN_IF_ERROR(CheckWritable(destination, source));
  Memory& memory = destination.memory();
  if (!undo_log_.empty()) {
    budget.Hold(BytesOfElements(std::ssize(destination.buffer->elements)) +
                BytesOfHistory(std::ssize(destination.history->nodes)));
    RETURN_IF_ERROR(Charge(0));
    OnRollBack([destination, buffer = *destination.buffer, history = *destination.history,
                old_memory = memory] {
      *destination.buffer = buffer;
      *destination.history = history;
      destination.memory().version = old_memory.version;
      destination.memory().has_written_history = old_memory.has_written_history;
    });
  }
  Store(destination, elements);
  destination.buffer->version = ++memory.version;
  if (source.tracked == 0 || !IsFloating(destination.dtype)) return absl::OkStatus();

  History& history = *destination.history;
  history.tracked |= source.tracked;
  history.step = source.step;
  history.nodes.resize(destination.storage_size());
  const std::vector<int64_t> positions = destination.layout.Positions();
  for (size_t i = 0; i < positions.size(); ++i)
    history.nodes[positions[i]] = StoredNode(elements[i]);
  memory.has_written_history = true;
  return absl::OkStatus();
}

void Machine::Freeze(const Tensor& tensor, const char* reason) {
  const char* before = std::exchange(tensor.memory().frozen_because, reason);
  OnRollBack([memory = tensor.buffer->memory, before] { memory->frozen_because = before; });
}

Origin Machine::AddStep(const char* op_name, const std::vector<const Tensor*>& inputs,
                        uint32_t first_node) {
  Origin origin;
  Step step{.op_name = op_name, .first_node = first_node, .end_node = tape.size()};
  for (const Tensor* input : inputs) {
    const LevelSet tracked = Tracked(*input);
    origin.tracked |= tracked;
    origin.batched |= input->batched & mode.Active();
    if (tracked != 0 && input->history->step != kNoStep) {
      step.inputs.push_back({input->history->step, (tracked & LevelBit(0)) != 0});
    }
  }
  if (origin.tracked != 0) {
    origin.step = static_cast<int>(steps.size());
    steps.push_back(std::move(step));
  }
  return origin;
}

void Machine::Save(int step, const Tensor& tensor) {
  if (step == kNoStep) return;
  Memory& memory = tensor.memory();
  steps[step].saved.push_back({tensor.buffer->memory, memory.version});
  const int64_t before = std::exchange(memory.saved_version, memory.version);
  OnRollBack([saved = tensor.buffer->memory, before] { saved->saved_version = before; });
}

Element Machine::TiedIndex(const std::vector<int64_t>& candidates) {
  Element index = Integer(candidates.front());
  if (candidates.size() == 1) return index;
  for (const int64_t rival : candidates) {
    index.radius = std::max<double>(index.radius, std::abs(rival - index.integer));
  }
  // Past the table's end, the radius alone has to do.
  if (ties_.size() < std::numeric_limits<uint16_t>::max()) {
    budget.Hold(std::ssize(candidates) * int64_t{sizeof(int64_t)});
    ties_.push_back(candidates);
    index.tie = ties_.size();
  }
  return index;
}

const std::vector<int64_t>& Machine::TieCandidates(const Element& index) const {
  return ties_[index.tie - 1];
}

int Machine::Mark() {
  const int mark = static_cast<int>(undo_log_.size());
  undo_log_.emplace_back([this, used = budget.used()] { budget.RefundTo(used); });
  return mark;
}

void Machine::RollBack(int mark, bool refund_work) {
  const Budget::Refundable used = budget.used();
  for (; static_cast<int>(undo_log_.size()) > mark; undo_log_.pop_back()) undo_log_.back()();
  if (!refund_work) budget.RefundTo({used.work, budget.used().bytes, used.kept_bytes});
}

void Machine::OnRollBack(std::function<void()> undo) {
  if (!undo_log_.empty()) undo_log_.push_back(std::move(undo));
}

int ModeScope::PushLevel(Mode::LevelKind kind) {
  machine_.mode.levels.push_back({kind, machine_.next_id()});
  return machine_.mode.depth() - 1;
}

std::vector<const Tensor*> Pointers(const Tensors& tensors) {
  std::vector<const Tensor*> pointers;
  for (const Tensor& tensor : tensors) pointers.push_back(&tensor);
  return pointers;
}

absl::Status CheckFresh(const Tensors& outputs, int first_memory) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Memory& memory = outputs[i].memory();
    const auto shares = [&](const Tensor& other) { return &other.memory() == &memory; };
    if (memory.id < first_memory || std::any_of(outputs.begin(), outputs.begin() + i, shares)) {
      return Invalid("output ", i, " of a region may alias another tensor");
    }
  }
  return absl::OkStatus();
}

}  // namespace lockstep::reference
