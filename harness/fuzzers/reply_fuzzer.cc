// Any bytes as a worker's reply: they are refused, or give a reply that can be sent on.

#include <cstdlib>

#include "compiled/external/protocol.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto reply = lockstep::ParseReply(std::string(data, data + size));
  if (reply.ok() && !lockstep::ParseReply(lockstep::ReplyLine(*reply)).ok()) std::abort();
  return 0;
}
