#pragma once

// How the lines begin that compiler_fuzzer writes to its standard output.
namespace lockstep {

// Then a program that diverges on the host, in wire form and base64.
inline constexpr char kDivergedMessage[] = "diverged ";
// Then the number of programs run since the last such line.
inline constexpr char kRanMessage[] = "ran ";

}  // namespace lockstep
