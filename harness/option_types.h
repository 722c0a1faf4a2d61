#pragma once

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <functional>
#include <limits>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"

// The kinds of value that options take. All inline, since the parser's header is slow to compile.
namespace lockstep {

// An option whose value `parse` stores, or refuses by returning false.
inline CLI::Option* AddParsed(CLI::App& app, const std::string& name, const std::string& type,
                              const std::string& help, const std::string& wanted,
                              std::function<bool(const std::string&)> parse) {
  const auto store = [name, wanted, parse = std::move(parse)](const std::string& text) {
    if (!parse(text))
      throw CLI::ValidationError(name + " takes " + wanted + ", not '" + text + "'");
  };
  return app.add_option_function<std::string>(name, store, help)->type_name(type);
}

template <typename Number, typename Field>
CLI::Option* AddNumber(CLI::App& app, const std::string& name, Field& field, Number least,
                       Number most, const std::string& help) {
  const bool is_bounded = most < std::numeric_limits<Number>::max();
  return AddParsed(
      app, name, "N", help,
      absl::StrCat("a whole number from ", least, is_bounded ? absl::StrCat(" to ", most) : " up"),
      [&field, least, most](const std::string& text) {
        Number number = 0;
        if (!absl::SimpleAtoi(text, &number)) return false;
        field = number;
        return least <= number && number <= most;
      });
}

template <typename Field>
void AddDuration(CLI::App& app, const std::string& name, Field& field, const std::string& help) {
  AddParsed(
      app, name, "TIME", help, "a time such as 30s, 10m or 1h30m",
      [&field](const std::string& text) {
        absl::Duration duration;
        if (!absl::ParseDuration(text, &duration) && !absl::ParseDuration(text + "s", &duration)) {
          return false;
        }
        field = absl::ToDoubleSeconds(duration);
        return duration > absl::ZeroDuration();
      });
}

inline CLI::Option* AddText(CLI::App& app, const std::string& name, const char* type,
                            std::string& field, const std::string& help) {
  return app.add_option(name, field, help)->type_name(type);
}

// A shell leaves the ~ of `--out=~/results` as it is.
inline std::string WithHomeExpanded(const std::string& path) {
  const char* home = std::getenv("HOME");
  const bool starts_at_home = home != nullptr && (path == "~" || path.starts_with("~/"));
  return starts_at_home ? home + path.substr(1) : path;
}

inline CLI::Option* AddPath(CLI::App& app, const std::string& name, const char* type,
                            std::string& field, const std::string& help) {
  return AddText(app, name, type, field, help)->transform(WithHomeExpanded);
}

inline CLI::Option* AddOut(CLI::App& app, const std::string& name, const char* type,
                           std::string& field, const std::string& help) {
  return AddPath(app, name, type, field, help)->check([](const std::string& path) {
    return std::string(path.empty() ? "the path is empty" : "");
  });
}

}  // namespace lockstep
