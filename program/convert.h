#pragma once

#include "absl/status/statusor.h"
#include "program/observation.h"
#include "program/program.h"

// Between the plain structs and their protobuf messages, for code that embeds them in others.
namespace lockstep {

namespace proto {
class Arg;
class Observation;
class Program;
}  // namespace proto

void ToProto(const Arg& arg, proto::Arg& message);
absl::StatusOr<Arg> FromProto(const proto::Arg& message);

// kCompact leaves out what has its default; kExplicit gives every argument, named, and all strides.
enum class Spelling : uint8_t { kCompact, kExplicit };
void ToProto(const Program& program, proto::Program& message,
             Spelling spelling = Spelling::kCompact);
// Runs CheckProgram too.
absl::StatusOr<Program> FromProto(const proto::Program& message);

void ToProto(const Observation& observation, proto::Observation& message);
// Refuses a tensor whose elements do not match its dtype and sizes.
absl::StatusOr<Observation> FromProto(const proto::Observation& message);

}  // namespace lockstep
