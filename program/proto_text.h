#pragma once

#include <string>

#include "absl/status/status.h"

namespace google::protobuf {
class Message;
}

namespace lockstep {

// Parses any of our messages as people save them: text format or JSON, with a BOM or CRLF. Errors
// start with "origin:line:", and a misspelt field or enum value gets a suggestion. A
// `format_version` newer than kFormatVersion is refused before anything else.
absl::Status ParseProtoText(const std::string& text, const std::string& origin,
                            google::protobuf::Message& message);
absl::Status ReadProtoFile(const std::string& path, google::protobuf::Message& message);

// Text format in which a message that fits in a line takes one line.
std::string ProtoText(const google::protobuf::Message& message);

// One line of proto3 JSON with the schema's own field names.
std::string ProtoJson(const google::protobuf::Message& message);
// The same on many lines, for a file.
std::string IndentedProtoJson(const google::protobuf::Message& message);

}  // namespace lockstep
