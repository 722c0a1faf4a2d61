#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "program/bind_args.h"
#include "program/check.h"
#include "program/convert.h"
#include "program/dtype_proto.h"
#include "program/files.h"
#include "program/places.h"
#include "program/shape.h"
#include "program/source_lines.h"
#include "program/suggest.h"

namespace lockstep {
namespace {

template <typename Field>
auto ToVector(const Field& field) {
  return std::vector<typename Field::value_type>(field.begin(), field.end());
}

absl::Status AtLine(int line, const absl::Status& status) {
  return line > 0 ? WithContext(status, absl::StrCat(line)) : status;
}

absl::StatusOr<std::vector<Arg>> ReadArgs(
    const google::protobuf::RepeatedPtrField<proto::Arg>& args) {
  std::vector<Arg> items;
  for (const proto::Arg& arg : args) {
    ASSIGN_OR_RETURN(items.emplace_back(), FromProto(arg));
  }
  return items;
}

absl::StatusOr<Arg> ReadSlice(const proto::Slice& slice) {
  ASSIGN_OR_RETURN(Arg start, slice.has_start() ? FromProto(slice.start()) : Arg::None());
  ASSIGN_OR_RETURN(Arg stop, slice.has_stop() ? FromProto(slice.stop()) : Arg::None());
  ASSIGN_OR_RETURN(Arg step, slice.has_step() ? FromProto(slice.step()) : Arg::None());
  return Arg::Slice(std::move(start), std::move(stop), std::move(step));
}

absl::StatusOr<Arg> ReadArgValue(const proto::Arg& message) {
  const int forms = (message.kind_case() != proto::Arg::KIND_NOT_SET) + !message.ints().empty() +
                    !message.refs().empty();
  if (forms > 1) return Invalid("an argument has more than one value");
  switch (message.kind_case()) {
    case proto::Arg::kRef:
      return Arg::Ref(message.ref());
    case proto::Arg::kInt:
      return Arg::Int(message.int_());
    case proto::Arg::kFloat:
      return Arg::Float(message.float_());
    case proto::Arg::kBool:
      return Arg::Bool(message.bool_());
    case proto::Arg::kStr:
      return Arg::String(message.str());
    case proto::Arg::kDtype: {
      ASSIGN_OR_RETURN(const DType dtype, FromProto(message.dtype()));
      return Arg::Type(dtype);
    }
    case proto::Arg::kNone:
      return Arg::None();
    case proto::Arg::kList: {
      ASSIGN_OR_RETURN(std::vector<Arg> items, ReadArgs(message.list().items()));
      return Arg::List(std::move(items));
    }
    case proto::Arg::kSlice:
      return ReadSlice(message.slice());
    case proto::Arg::kEllipsis:
      return Arg::Ellipsis();
    case proto::Arg::KIND_NOT_SET:
      break;
  }
  // `ints: []` leaves no trace in the message, so an empty argument is an empty list.
  return message.refs().empty() ? Arg::Ints(ToVector(message.ints()))
                                : Arg::Refs(ToVector(message.refs()));
}

absl::StatusOr<Region> ReadRegion(const proto::Region& message, const SourceLines& lines);

absl::StatusOr<std::vector<Op>> ReadOps(
    const google::protobuf::RepeatedPtrField<proto::Op>& messages, const SourceLines& parent) {
  if (messages.size() > kMaxOps) return Invalid("the program has more than ", kMaxOps, " ops");
  std::vector<Op> ops;
  for (const proto::Op& message : messages) {
    const SourceLines lines = parent.Of("ops", ops.size());
    Op& op = ops.emplace_back(
        Op{.name = message.op(), .results = ToVector(message.out()), .line = lines.line});
    absl::StatusOr<std::vector<Arg>> args = ReadArgs(message.args());
    if (args.ok()) args = BindArgs(op.name, *std::move(args));
    RETURN_IF_ERROR(AtLine(op.line, args.status()));
    op.args = *std::move(args);
    for (const proto::Region& region : message.regions()) {
      const SourceLines region_lines = lines.Of("regions", op.regions.size());
      ASSIGN_OR_RETURN(op.regions.emplace_back(), ReadRegion(region, region_lines));
    }
  }
  return ops;
}

absl::StatusOr<Region> ReadRegion(const proto::Region& message, const SourceLines& lines) {
  ASSIGN_OR_RETURN(std::vector<Op> ops, ReadOps(message.ops(), lines));
  return Region{ToVector(message.params()), std::move(ops), ToVector(message.outputs())};
}

Binding ReadBinding(const proto::Binding& message) {
  Binding binding{.storage = message.storage(),
                  .sizes = ToVector(message.sizes()),
                  .strides = ToVector(message.strides()),
                  .offset = message.offset(),
                  .requires_grad = message.requires_grad(),
                  .offsets = message.offsets(),
                  .lengths = message.lengths()};
  if (binding.strides.empty()) binding.strides = ContiguousStrides(binding.sizes);
  if (message.has_int_()) binding.scalar = Arg::Int(message.int_());
  if (message.has_float_()) binding.scalar = Arg::Float(message.float_());
  if (message.has_bool_()) binding.scalar = Arg::Bool(message.bool_());
  return binding;
}

class Reader {
 public:
  explicit Reader(std::string data_file) : data_file_(std::move(data_file)) {}

  // An error that names a place gets that place's line.
  absl::StatusOr<Program> Read(const proto::Program& message, const SourceLines& lines) {
    absl::Status status = ReadParts(message, lines);
    if (status.ok()) status = CheckProgram(program_);
    if (status.ok()) return std::move(program_);
    for (const auto& [place, line] : place_lines_) {
      if (absl::StartsWith(status.message(), place + ": ")) return AtLine(line, status);
    }
    return status;
  }

 private:
  absl::Status ReadParts(const proto::Program& message, const SourceLines& lines) {
    if (message.format_version() > kFormatVersion) {
      return Invalid("format_version ", message.format_version(), " is newer than this Lockstep");
    }
    program_.name = message.name();
    program_.description = message.description();
    for (int i = 0; i < message.inputs_size(); ++i) {
      RETURN_IF_ERROR(AddInput(message.inputs(i), lines.Of("inputs", i)));
    }
    for (int i = 0; i < message.custom_ops_size(); ++i) {
      RETURN_IF_ERROR(AddCustomOp(message.custom_ops(i), lines.Of("custom_ops", i)));
    }
    ASSIGN_OR_RETURN(program_.body.ops, ReadOps(message.ops(), lines));
    program_.body.outputs = ToVector(message.outputs());
    place_lines_[place::kOutputs] = lines.Of("outputs").line;
    if (message.calls_size() > kMaxCalls) return Invalid("more than ", kMaxCalls, " calls");
    for (int i = 0; i < message.calls_size(); ++i) {
      RETURN_IF_ERROR(AddCall(message.calls(i), lines.Of("calls", i)));
    }
    return WithContext(SetOptions(message.options()), Place(place::kOptions, lines.Of("options")));
  }

  std::string Place(const std::string& place, const SourceLines& lines) {
    place_lines_[place] = lines.line;
    return place;
  }

  absl::Status AddInput(const proto::Input& message, const SourceLines& lines) {
    const std::string place = Place(place::OfInput(message.name()), lines);
    if (!proto::Input::Kind_IsValid(message.kind())) return Invalid(place, ": unknown kind");
    Input& input =
        program_.inputs.emplace_back(Input{.name = message.name(),
                                           .kind = static_cast<Input::Kind>(message.kind()),
                                           .list = message.list(),
                                           .dynamic_dims = ToVector(message.dynamic_dims())});
    for (const proto::Hook& hook : message.hooks()) {
      ASSIGN_OR_RETURN(Region body,
                       ReadRegion(hook.body(), lines.Of("hooks", input.hooks.size()).Of("body")));
      input.hooks.push_back({hook.after_accumulation(), std::move(body)});
    }
    return absl::OkStatus();
  }

  absl::Status AddCustomOp(const proto::CustomOp& message, const SourceLines& lines) {
    const std::string place = Place(place::OfCustomOp(message.name()), lines);
    if (!proto::CustomOp::Kind_IsValid(message.kind())) return Invalid(place, ": unknown kind");
    CustomOp& custom = program_.custom_ops.emplace_back(
        CustomOp{.name = message.name(),
                 .kind = static_cast<CustomOp::Kind>(message.kind()),
                 .mutates = ToVector(message.mutates())});
    ASSIGN_OR_RETURN(custom.body, ReadRegion(message.body(), lines.Of("body")));
    if (message.has_backward()) {
      ASSIGN_OR_RETURN(custom.backward, ReadRegion(message.backward(), lines.Of("backward")));
    }
    if (message.has_jvp()) {
      ASSIGN_OR_RETURN(custom.jvp, ReadRegion(message.jvp(), lines.Of("jvp")));
    }
    if (message.has_vmap()) {
      ASSIGN_OR_RETURN(custom.vmap, ReadRegion(message.vmap(), lines.Of("vmap")));
    }
    return absl::OkStatus();
  }

  absl::Status AddCall(const proto::Call& message, const SourceLines& lines) {
    const size_t index = program_.calls.size();
    const std::string call_place = Place(place::OfCall(index), lines);
    Call& call = program_.calls.emplace_back();
    for (int i = 0; i < message.storages_size(); ++i) {
      const proto::Storage& storage = message.storages(i);
      const std::string place =
          Place(place::OfStorage(index, storage.name()), lines.Of("storages", i));
      RETURN_IF_ERROR(WithContext(ReadStorage(storage, call.storages.emplace_back()), place));
    }
    RETURN_IF_ERROR(WithContext(ReadData(message.cotangent(), call.cotangent), call_place));

    std::vector<std::string> names;
    for (const Input& input : program_.inputs) names.push_back(input.name);
    call.bindings.resize(names.size());
    std::vector<bool> bound(names.size());
    for (int i = 0; i < message.bindings_size(); ++i) {
      const std::string& name = message.bindings(i).input();
      const std::string place = Place(place::OfBinding(index, name), lines.Of("bindings", i));
      const size_t input = std::find(names.begin(), names.end(), name) - names.begin();
      if (input == names.size()) return Invalid(place, ": no such input", DidYouMean(name, names));
      if (bound[input]) return Invalid(place, ": bound twice");
      bound[input] = true;
      call.bindings[input] = ReadBinding(message.bindings(i));
    }
    for (size_t i = 0; i < names.size(); ++i) {
      const bool first_of_its_name =
          std::find(names.begin(), names.end(), names[i]) == names.begin() + i;
      if (!bound[i] && first_of_its_name && program_.inputs[i].kind != Input::Kind::kNone) {
        return Invalid(call_place, ": no binding for ", place::OfInput(names[i]));
      }
    }
    return absl::OkStatus();
  }

  absl::Status ReadStorage(const proto::Storage& message, Storage& storage) {
    storage.name = message.name();
    storage.size = message.size();
    ASSIGN_OR_RETURN(storage.dtype, FromProto(message.dtype()));
    return ReadData(message.data(), storage.data);
  }

  absl::Status ReadData(const proto::Data& message, Data& data) {
    if (!proto::Data::Distribution_IsValid(message.distribution())) {
      return Invalid("unknown distribution");
    }
    data = {.reals = ToVector(message.reals()),
            .ints = ToVector(message.ints()),
            .seed = message.seed(),
            .distribution = static_cast<Distribution>(message.distribution()),
            .low = message.low(),
            .high = message.high()};
    if (!message.raw().empty()) data.bytes = std::make_shared<std::string>(message.raw());
    if (!message.has_file()) return absl::OkStatus();

    if (data_file_.empty()) return Invalid("its data is in a file, but the program is not");
    if (!file_bytes_) {
      ASSIGN_OR_RETURN(file_bytes_, ReadFile(data_file_, kMaxStoredElements * 16));
    }
    const int64_t offset = message.file().offset();
    const int64_t length = message.file().length();
    const auto available = static_cast<int64_t>(file_bytes_->size());
    if (offset < 0 || length < 0 || offset > available || length > available - offset) {
      return Invalid("its data lies outside ", data_file_, ", which has ", available, " bytes");
    }
    data.bytes = std::make_shared<std::string>(*file_bytes_, offset, length);
    return absl::OkStatus();
  }

  absl::Status SetOptions(const proto::CompileOptions& message) {
    if (!proto::CompileOptions::Shapes_IsValid(message.shapes())) return Invalid("unknown shapes");
    ASSIGN_OR_RETURN(std::vector<Arg> config, ReadArgs(message.config()));
    program_.options = {.allow_graph_breaks = message.allow_graph_breaks(),
                        .no_grad = message.no_grad(),
                        .shapes = static_cast<CompileOptions::Shapes>(message.shapes()),
                        .config = std::move(config)};
    return absl::OkStatus();
  }

  std::string data_file_;
  std::optional<std::string> file_bytes_;
  std::map<std::string, int> place_lines_;
  Program program_;
};

}  // namespace

absl::StatusOr<Arg> FromProto(const proto::Arg& message) {
  ASSIGN_OR_RETURN(Arg arg, ReadArgValue(message));
  arg.keyword = message.name();
  return arg;
}

absl::StatusOr<Program> FromProto(const proto::Program& message, const SourceLines& lines,
                                  const std::string& data_file) {
  return Reader(data_file).Read(message, lines);
}

absl::StatusOr<Program> FromProto(const proto::Program& message) {
  return FromProto(message, SourceLines{}, "");
}

}  // namespace lockstep
