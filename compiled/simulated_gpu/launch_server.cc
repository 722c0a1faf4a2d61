#include "compiled/simulated_gpu/launch_server.h"

#include <istream>
#include <nlohmann/json.hpp>
#include <ostream>

#include "compiled/simulated_gpu/checked_launch.h"

namespace lockstep::cuda {
namespace {

using nlohmann::json;

absl::StatusOr<LaunchRequest> ReadRequest(const std::string& line, std::istream& in) {
  LaunchRequest request;
  try {
    const json header = json::parse(line);
    const json& grid = header.at("grid");
    request.kernel = header.at("kernel");
    request.config = {.grid = {grid.at(0), grid.at(1), grid.at(2)},
                      .block = {header.at("threads")},
                      .dynamic_shared_bytes = header.at("shared")};
    for (const json& argument : header.at("arguments")) {
      request.arguments.push_back({.value = {argument.at("bits"), argument.at("bytes")}});
      if (argument.contains("buffer")) request.arguments.back().buffer = argument.at("buffer");
    }
    for (const size_t size : header.at("sizes")) {
      in.read(request.buffers.emplace_back(size, '\0').data(), static_cast<std::streamsize>(size));
    }
  } catch (const std::exception& error) {
    return Invalid("this is no request for a launch: ", error.what());
  }
  if (!in || request.buffers.empty()) return Invalid("a request for a launch is cut short");
  request.ptx = std::move(request.buffers.front());
  request.buffers.erase(request.buffers.begin());
  return request;
}

void Reply(const LaunchRequest& request, const absl::StatusOr<LaunchResult>& result,
           std::ostream& out) {
  std::vector<size_t> changed, sizes;
  json header;
  if (result.ok()) {
    for (size_t i = 0; i < request.buffers.size(); ++i) {
      if (result->buffers[i] == request.buffers[i]) continue;
      changed.push_back(i);
      sizes.push_back(request.buffers[i].size());
    }
    header = {{"note", result->note}, {"changed", changed}};
  } else {
    header[absl::IsInternal(result.status()) ? "fault" : "unsupported"] =
        std::string(result.status().message());
  }
  header["sizes"] = sizes;
  out << header.dump(-1, ' ', false, json::error_handler_t::replace) << '\n';
  for (const size_t i : changed) out << result->buffers[i];
  out.flush();
}

}  // namespace

absl::Status ServeLaunches(std::istream& in, std::ostream& out) {
  CheckedLauncher launcher;
  for (std::string line; std::getline(in, line);) {
    ASSIGN_OR_RETURN(const LaunchRequest request, ReadRequest(line, in));
    Reply(request, launcher.Launch(request), out);
  }
  return absl::OkStatus();
}

}  // namespace lockstep::cuda
