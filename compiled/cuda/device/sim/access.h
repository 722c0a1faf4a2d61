#pragma once

#include <cstring>

#include "compiled/cuda/device/sim/kernel.h"

namespace lockstep::cuda::sim {

// The checked reads and writes of one instruction. A bad access fails the warp, and reads as 0.
// Element is the unsigned type of the access's width.
class Access {
 public:
  // Volatile and atomic accesses are meant to race.
  Access(Warp& warp, const Instruction& instruction, bool may_race)
      : warp_(warp), instruction_(instruction), may_race_(may_race) {}

  uint64_t Address(int lane) {
    const uint64_t base = warp_.rows[instruction_.in[0]][lane];
    const uint64_t address = ZeroExtend(base + instruction_.immediate, instruction_.address_bits);
    const int size = instruction_.mode.type.bytes() * instruction_.mode.count;
    if ((address & (size - 1)) != 0) FailMisaligned(lane, size);
    return address;
  }

  template <typename Element>
  Element Read(int lane, uint64_t address) {
    if (!InRegion(address, sizeof(Element))) {
      const uint8_t* bytes = Locate(lane, address, sizeof(Element), false);
      if (region_ == nullptr) return bytes == nullptr ? 0 : Get<Element>(bytes);
    }
    const uint64_t offset = address - region_->base;
    if (History* history = HistoryAt(offset, sizeof(Element))) {
      if (Unordered(history->write, Now(lane), clock())) {
        FailRace(lane, address, "read", "wrote", history->write);
      }
      Record(history->read, Now(lane), clock());
    }
    if (!IsInitialized<Element>(offset)) FailUninitialized(lane, address);
    return Get<Element>(&region_->bytes[offset]);
  }

  template <typename Element>
  void Write(int lane, uint64_t address, Element value) {
    if (!InRegion(address, sizeof(Element))) {
      uint8_t* bytes = Locate(lane, address, sizeof(Element), true);
      if (bytes != nullptr) std::memcpy(bytes, &value, sizeof(Element));
      if (region_ == nullptr) return;
    }
    const uint64_t offset = address - region_->base;
    if (History* history = HistoryAt(offset, sizeof(Element))) {
      // Threads that all store one value give the same result in any order.
      if (Unordered(history->write, Now(lane), clock())) {
        if (instruction_.scatters && trial() != nullptr) {
          // PyTorch leaves open which value a repeated index gets.
          region_->LeaveOrderFree(offset, sizeof(Element));
        } else if (Get<Element>(&region_->bytes[offset]) != value) {
          FailRace(lane, address, "write", "wrote", history->write);
        }
      }
      if (Unordered(history->read, Now(lane), clock())) {
        FailRace(lane, address, "write", "read", history->read);
      }
      Record(history->write, Now(lane), clock());
    }
    std::memcpy(&region_->bytes[offset], &value, sizeof(Element));
    std::memset(&region_->initialized[offset], 0xFF, sizeof(Element));
  }

  // For an atomic, after its write: floats round by the order in which they are added.
  void LeaveOrderFree(uint64_t address, int size) {
    if (trial() != nullptr && InRegion(address, size)) {
      region_->LeaveOrderFree(address - region_->base, size);
    }
  }

  void FailMisaligned(int lane, int size);

 private:
  template <typename Element>
  static Element Get(const uint8_t* bytes) {
    Element value;
    std::memcpy(&value, bytes, sizeof(Element));
    return value;
  }

  template <typename Element>
  bool IsInitialized(uint64_t offset) const {
    return Get<Element>(&region_->initialized[offset]) == static_cast<Element>(-1);
  }

  // The lanes of a warp nearly always use the same region.
  bool InRegion(uint64_t address, int size) const {
    return region_ != nullptr && region_->Contains(address, size);
  }

  History* HistoryAt(uint64_t offset, int size) {
    if (may_race_) return nullptr;
    if (size < 1 << region_->granule_bits) region_->TrackRaces(size);
    return region_->history.empty() ? nullptr : &region_->history[offset >> region_->granule_bits];
  }

  Trial* trial() const { return warp_.memory->trial; }
  const Clock& clock() const { return warp_.memory->clock; }
  Stamp Now(int lane) const {
    return {clock().phase, warp_.sync_count, warp_.index, static_cast<uint8_t>(lane)};
  }

  // Sets region_ if the address is in one. Otherwise returns the bytes in local or parameter
  // memory, or fails and returns null.
  uint8_t* Locate(int lane, uint64_t address, int size, bool write);

  // Fails the warp, or in a trial fills `note`.
  void Report(int lane, std::string Trial::* note, const std::string& message);
  void FailUninitialized(int lane, uint64_t address);
  void FailRace(int lane, uint64_t address, const char* action, const char* earlier_action,
                const Stamp& earlier);

  Warp& warp_;
  const Instruction& instruction_;
  const bool may_race_;
  Region* region_ = nullptr;
};

}  // namespace lockstep::cuda::sim
