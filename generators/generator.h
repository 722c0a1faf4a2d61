#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "program/observation.h"
#include "program/program.h"

namespace lockstep {

struct Profile;

// A valid program, with what the reference made of it.
struct GeneratedProgram {
  Program program;
  Observation expected;
  bool against_eager = false;       // Only a campaign makes such a one; see Trial.
  bool keeps_its_settings = false;  // A campaign draws no others for it.
};

// The names of the built-in profiles, "default" first.
std::vector<std::string> ProfileNames();

// Draws the programs of one profile. Cheap to copy, and safe to share between threads.
class Generator {
 public:
  // A built-in profile by name, else the profile in that file. Errors are InvalidArgument.
  static absl::StatusOr<Generator> Load(const std::string& name_or_path);

  explicit Generator(std::shared_ptr<const Profile> profile);

  // A pure function of the profile, the seed and the index. It fails (InvalidArgument) only if the
  // profile allows no valid program, or (Cancelled) once `cancel` is set.
  absl::StatusOr<GeneratedProgram> Generate(uint64_t seed, uint64_t index,
                                            const std::atomic<bool>* cancel = nullptr) const;

  const Profile& profile() const { return *profile_; }
  const std::string& profile_name() const;
  // Changes whenever the profile's settings do; a campaign resumes only with the same one.
  uint64_t profile_hash() const;

 private:
  std::shared_ptr<const Profile> profile_;
};

}  // namespace lockstep
