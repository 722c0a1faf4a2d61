#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "program/program.h"

namespace google::protobuf {
class Message;
}

// What lets an error in a program file name its line.
namespace lockstep {

namespace proto {
class Program;
}

// Where a message and its fields stand in a text-format file. Line 0 means unknown, as in JSON.
struct SourceLines {
  int line = 0;
  std::map<std::string, std::vector<SourceLines>> fields;

  // Falls back on this message's own line.
  SourceLines Of(const std::string& field, size_t index = 0) const;
};

// ParseProtoText, keeping the lines.
absl::StatusOr<SourceLines> ParseProtoTextWithLines(const std::string& text,
                                                    const std::string& origin,
                                                    google::protobuf::Message& message);

// FromProto, with errors that start with "LINE: ". `data_file` holds the bytes of file ranges.
absl::StatusOr<Program> FromProto(const proto::Program& message, const SourceLines& lines,
                                  const std::string& data_file);

}  // namespace lockstep
