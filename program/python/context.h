#pragma once

#include <map>
#include <string>
#include <vector>

#include "program/program.h"
#include "program/python/printer.h"
#include "program/python/syntax.h"

// What the parts of the printer share.
namespace lockstep::python {

struct Context {
  const Program& program;
  PythonStyle style;
  Names names;
  PythonScript script;
  std::map<std::string, std::string> custom_op_callees;
  bool in_forward = false;  // The module's state is then read through `self`.

  // The last argument of a call that makes a tensor, with its comma.
  std::string device_argument() const {
    return style.device.empty() ? "" : ", device=" + StringLiteral(style.device);
  }
};

inline bool IsState(const Input& input) {
  return input.kind == Input::Kind::kParameter || input.kind == Input::Kind::kBuffer;
}

// expressions.cc
std::string Value(Context& context, const std::string& name);
std::vector<std::string> Values(Context& context, const std::vector<std::string>& names);
std::string Expression(Context& context, const Arg& arg);
std::vector<std::string> Expressions(Context& context, const Arg& list);
// Of an op whose spec gives its spelling.
std::string SpecifiedCall(Context& context, const Op& op);

// statements.cc
void PrintOps(Context& context, const Region& region, Code& code);
// The ops, then a return of the one output or the tuple of them.
void PrintBody(Context& context, const Region& region, Code& code);

// custom_ops.cc
void PrintCustomOps(Context& context);

// calls.cc
void PrintStateAttributes(Context& context, Code& code);
void PrintCalls(Context& context);

}  // namespace lockstep::python
