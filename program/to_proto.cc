#include <algorithm>

#include "program/convert.h"
#include "program/data.h"
#include "program/dtype_proto.h"
#include "program/op_spec.h"
#include "program/shape.h"

namespace lockstep {
namespace {

template <typename Values, typename Field>
void Assign(const Values& values, Field* field) {
  field->Assign(values.begin(), values.end());
}

bool AllOfKind(const std::vector<Arg>& items, Arg::Kind kind) {
  return !items.empty() && std::all_of(items.begin(), items.end(), [kind](const Arg& item) {
    return item.kind == kind && item.keyword.empty();
  });
}

void WriteList(const std::vector<Arg>& items, proto::Arg& message) {
  if (AllOfKind(items, Arg::Kind::kInt)) {
    for (const Arg& item : items) message.add_ints(item.integer);
  } else if (AllOfKind(items, Arg::Kind::kRef)) {
    for (const Arg& item : items) message.add_refs(item.text);
  } else {
    proto::ArgList* list = message.mutable_list();
    for (const Arg& item : items) ToProto(item, *list->add_items());
  }
}

void WriteSlice(const std::vector<Arg>& bounds, proto::Slice& message) {
  if (!bounds[0].is_none()) ToProto(bounds[0], *message.mutable_start());
  if (!bounds[1].is_none()) ToProto(bounds[1], *message.mutable_stop());
  if (!bounds[2].is_none()) ToProto(bounds[2], *message.mutable_step());
}

void WriteData(const Data& data, proto::Data& message) {
  Assign(data.reals, message.mutable_reals());
  Assign(data.ints, message.mutable_ints());
  if (data.bytes) message.set_raw(*data.bytes);
  message.set_seed(data.seed);
  message.set_distribution(static_cast<proto::Data::Distribution>(data.distribution));
  message.set_low(data.low);
  message.set_high(data.high);
}

class Writer {
 public:
  explicit Writer(Spelling spelling) : explicit_(spelling == Spelling::kExplicit) {}

  void Write(const Program& program, proto::Program& message) const {
    message.set_format_version(kFormatVersion);
    message.set_name(program.name);
    message.set_description(program.description);
    for (const Input& input : program.inputs) Write(input, *message.add_inputs());
    for (const CustomOp& custom : program.custom_ops) Write(custom, *message.add_custom_ops());
    for (const Op& op : program.body.ops) Write(op, *message.add_ops());
    Assign(program.body.outputs, message.mutable_outputs());
    for (const Call& call : program.calls) Write(call, program.inputs, *message.add_calls());
    if (program.options != CompileOptions{}) Write(program.options, *message.mutable_options());
  }

 private:
  void Write(const Op& op, proto::Op& message) const {
    Assign(op.results, message.mutable_out());
    message.set_op(op.name);
    const OpSpec* spec = FindOpSpec(op.name);
    for (size_t i = 0; i < op.args.size(); ++i) {
      const ParamSpec* param = spec && i < spec->params.size() ? &spec->params[i] : nullptr;
      if (param && !explicit_ && param->default_value == op.args[i]) continue;
      proto::Arg& arg = *message.add_args();
      ToProto(op.args[i], arg);
      if (param && (explicit_ || param->default_value)) arg.set_name(param->name);
    }
    for (const Region& region : op.regions) Write(region, *message.add_regions());
  }

  void Write(const Region& region, proto::Region& message) const {
    Assign(region.params, message.mutable_params());
    for (const Op& op : region.ops) Write(op, *message.add_ops());
    Assign(region.outputs, message.mutable_outputs());
  }

  void Write(const Input& input, proto::Input& message) const {
    message.set_name(input.name);
    message.set_kind(static_cast<proto::Input::Kind>(input.kind));
    message.set_list(input.list);
    for (const Hook& hook : input.hooks) {
      proto::Hook& written = *message.add_hooks();
      written.set_after_accumulation(hook.after_accumulation);
      Write(hook.body, *written.mutable_body());
    }
    Assign(input.dynamic_dims, message.mutable_dynamic_dims());
  }

  void Write(const CustomOp& custom, proto::CustomOp& message) const {
    message.set_name(custom.name);
    message.set_kind(static_cast<proto::CustomOp::Kind>(custom.kind));
    Write(custom.body, *message.mutable_body());
    Assign(custom.mutates, message.mutable_mutates());
    if (custom.backward) Write(*custom.backward, *message.mutable_backward());
    if (custom.jvp) Write(*custom.jvp, *message.mutable_jvp());
    if (custom.vmap) Write(*custom.vmap, *message.mutable_vmap());
  }

  void Write(const Binding& binding, proto::Binding& message) const {
    message.set_storage(binding.storage);
    Assign(binding.sizes, message.mutable_sizes());
    if (explicit_ || binding.strides != ContiguousStrides(binding.sizes)) {
      Assign(binding.strides, message.mutable_strides());
    }
    message.set_offset(binding.offset);
    message.set_requires_grad(binding.requires_grad);
    message.set_offsets(binding.offsets);
    message.set_lengths(binding.lengths);
    const Arg& scalar = binding.scalar;
    if (scalar.kind == Arg::Kind::kInt) message.set_int_(scalar.integer);
    if (scalar.kind == Arg::Kind::kFloat) message.set_float_(scalar.real);
    if (scalar.kind == Arg::Kind::kBool) message.set_bool_(scalar.integer != 0);
  }

  void Write(const Call& call, const std::vector<Input>& inputs, proto::Call& message) const {
    for (const Storage& storage : call.storages) {
      proto::Storage& written = *message.add_storages();
      written.set_name(storage.name);
      written.set_dtype(ToProto(storage.dtype));
      written.set_size(storage.size);
      if (explicit_) {
        written.mutable_data()->set_raw(InitialBytes(storage));
      } else {
        WriteData(storage.data, *written.mutable_data());
      }
    }
    for (size_t i = 0; i < call.bindings.size() && i < inputs.size(); ++i) {
      if (inputs[i].kind == Input::Kind::kNone && !explicit_) continue;
      proto::Binding& written = *message.add_bindings();
      written.set_input(inputs[i].name);
      Write(call.bindings[i], written);
    }
    if (explicit_) {
      Assign(CotangentPattern(call), message.mutable_cotangent()->mutable_reals());
    } else if (call.cotangent != Data{}) {
      WriteData(call.cotangent, *message.mutable_cotangent());
    }
  }

  static void Write(const CompileOptions& options, proto::CompileOptions& message) {
    message.set_allow_graph_breaks(options.allow_graph_breaks);
    message.set_no_grad(options.no_grad);
    message.set_shapes(static_cast<proto::CompileOptions::Shapes>(options.shapes));
    for (const Arg& entry : options.config) ToProto(entry, *message.add_config());
  }

  bool explicit_;
};

}  // namespace

void ToProto(const Arg& arg, proto::Arg& message) {
  message.set_name(arg.keyword);
  switch (arg.kind) {
    case Arg::Kind::kNone:
      return message.set_none(true);
    case Arg::Kind::kRef:
      return message.set_ref(arg.text);
    case Arg::Kind::kInt:
      return message.set_int_(arg.integer);
    case Arg::Kind::kFloat:
      return message.set_float_(arg.real);
    case Arg::Kind::kBool:
      return message.set_bool_(arg.integer != 0);
    case Arg::Kind::kString:
      return message.set_str(arg.text);
    case Arg::Kind::kDType:
      return message.set_dtype(ToProto(arg.dtype));
    case Arg::Kind::kList:
      return WriteList(arg.items, message);
    case Arg::Kind::kSlice:
      return WriteSlice(arg.items, *message.mutable_slice());
    case Arg::Kind::kEllipsis:
      return message.set_ellipsis(true);
  }
}

void ToProto(const Program& program, proto::Program& message, Spelling spelling) {
  Writer(spelling).Write(program, message);
}

}  // namespace lockstep
