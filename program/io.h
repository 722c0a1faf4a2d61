#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "program/program.h"

// Reading and writing programs. Everything read has passed CheckProgram, and errors start with
// "origin:line:".
namespace lockstep {

// Text format, or proto3 JSON if the text starts with '{'.
absl::StatusOr<Program> ParseProgram(const std::string& text,
                                     const std::string& origin = "program");
absl::StatusOr<Program> ReadProgram(const std::string& path);

// Text format, one op a line, with all data inside the text.
std::string ProgramText(const Program& program);

// Atomic. Data held as bytes goes to the file `path` + ".data". A path that ends in ".json" gets
// JSON.
absl::Status WriteProgram(const Program& program, const std::string& path);
// Where the program at `path` keeps its large storages.
std::string DataFileOf(const std::string& path);

// The compact wire form, for fuzzer inputs.
std::string SerializeProgram(const Program& program);
absl::StatusOr<Program> DeserializeProgram(absl::string_view bytes);

// Identifies a program's content; its name and description do not count.
uint64_t ProgramHash(const Program& program);

}  // namespace lockstep
