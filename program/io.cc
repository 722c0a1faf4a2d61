#include "program/io.h"

#include <google/protobuf/stubs/logging.h>
#include <xxhash.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "program/convert.h"
#include "program/data.h"
#include "program/files.h"
#include "program/proto/program.pb.h"
#include "program/proto_text.h"
#include "program/source_lines.h"
#include "program/status.h"

namespace lockstep {
namespace {

proto::Program MessageOf(const Program& program) {
  proto::Program message;
  ToProto(program, message);
  return message;
}

absl::StatusOr<Program> Parse(const std::string& text, const std::string& origin,
                              const std::string& data_file) {
  proto::Program message;
  ASSIGN_OR_RETURN(const SourceLines lines, ParseProtoTextWithLines(text, origin, message));
  absl::StatusOr<Program> program = FromProto(message, lines, data_file);
  if (program.ok()) return program;
  const absl::string_view cause = program.status().message();
  return Invalid(origin, absl::ascii_isdigit(cause.front()) ? ":" : ": ", cause);
}

// As text, a large storage would take the file past kMaxFileBytes.
Program WithLongLiteralsAsBytes(Program program) {
  constexpr size_t kMostLiterals = 1 << 14;
  for (Call& call : program.calls) {
    for (Storage& storage : call.storages) {
      if (storage.data.reals.size() + storage.data.ints.size() <= kMostLiterals) continue;
      storage.data = {.bytes = std::make_shared<std::string>(InitialBytes(storage))};
    }
  }
  return program;
}

// Returns the contents of the data file.
std::string MoveBytesToFile(proto::Program& message) {
  std::string bytes;
  for (proto::Call& call : *message.mutable_calls()) {
    for (proto::Storage& storage : *call.mutable_storages()) {
      if (storage.data().raw().empty()) continue;
      proto::Data& data = *storage.mutable_data();
      data.mutable_file()->set_offset(static_cast<int64_t>(bytes.size()));
      data.mutable_file()->set_length(static_cast<int64_t>(data.raw().size()));
      bytes += data.raw();
      data.clear_raw();
    }
  }
  return bytes;
}

}  // namespace

std::string DataFileOf(const std::string& path) {
  return (Exists(path + ".data") ? path : FollowLinks(path)) + ".data";
}

absl::StatusOr<Program> ParseProgram(const std::string& text, const std::string& origin) {
  return Parse(text, origin, "");
}

absl::StatusOr<Program> ReadProgram(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  return Parse(text, path, DataFileOf(path));
}

std::string ProgramText(const Program& program) { return ProtoText(MessageOf(program)); }

absl::Status WriteProgram(const Program& program, const std::string& path) {
  proto::Program message = MessageOf(WithLongLiteralsAsBytes(program));
  if (const std::string bytes = MoveBytesToFile(message); !bytes.empty()) {
    RETURN_IF_ERROR(WriteFileAtomically(DataFileOf(path), bytes));
  }
  return WriteFileAtomically(
      path, absl::EndsWith(path, ".json") ? IndentedProtoJson(message) : ProtoText(message));
}

std::string SerializeProgram(const Program& program) {
  return MessageOf(program).SerializeAsString();
}

absl::StatusOr<Program> DeserializeProgram(absl::string_view bytes) {
  const google::protobuf::LogSilencer no_utf8_warnings;
  proto::Program message;
  if (bytes.size() > kMaxFileBytes ||
      !message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    return Invalid("not a serialised program");
  }
  return FromProto(message);
}

uint64_t ProgramHash(const Program& program) {
  proto::Program message = MessageOf(program);
  message.clear_format_version();
  message.clear_name();
  message.clear_description();
  const std::string bytes = message.SerializeAsString();
  return XXH3_64bits(bytes.data(), bytes.size());
}

}  // namespace lockstep
