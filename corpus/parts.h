#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "program/observation.h"
#include "program/program.h"

// What a program is made of, as far as a bug may depend on it: its ops, and such things as a write,
// a hook or a second call. The parts that a bug's smallest program cannot lose are the bug's core.
namespace lockstep {

using Evaluator = std::function<std::optional<Observation>(const Program&)>;
using Parts = std::map<std::string, int>;  // How often each occurs.
using Core = std::set<std::string>;

// What says the most about a bug comes first.
enum class Role : uint8_t { kComputes, kViews, kPlain, kCircumstance, kRegion };

// Stands in a core for a view op, if others do as well.
inline constexpr char kAnyView[] = "a view";

Role RoleOf(const std::string& part);
// The part that an op is: `add` for `add_` too.
std::string PartOf(const Op& op);
Parts PartsOf(const Program& program);

// Of a shrunk program. Plain ops belong to it only if there is no other op. An error's text tells
// its circumstances, so for one that `raises` the ops are enough.
Core CoreOf(const Program& smallest, bool raises, const Evaluator& evaluate);

// Whether a program with these parts could hold a bug with this core.
bool Holds(const Parts& parts, const Core& core);

// Whether the program holds the core, and beside it only plain ops.
bool IsOnly(const Program& program, const Core& core, bool raises, const Evaluator& evaluate);

// The program less every occurrence of the part, and as little else as can be. Nullopt if no valid
// program was found.
std::optional<Program> Without(const Program& program, const std::string& part,
                               const Evaluator& evaluate);

// The program less all that is neither plain nor of the core, or nullopt. Shapes and data stay.
std::optional<Program> CutDownTo(const Program& program, const Core& core,
                                 const Evaluator& evaluate);

}  // namespace lockstep
