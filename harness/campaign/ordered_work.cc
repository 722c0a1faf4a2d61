#include "harness/campaign/ordered_work.h"

#include <condition_variable>
#include <limits>
#include <map>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace lockstep {
namespace {

// How far the other jobs may run ahead of a slow one. It bounds the memory.
constexpr size_t kMaxWaiting = 2048;

class Pipeline {
 public:
  Pipeline(int max_slow, int64_t first, const Prepare& prepare)
      : prepare_(prepare), max_slow_(max_slow), next_to_prepare_(first), next_to_commit_(first) {}

  void Work(int job, int batch_size) {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [this] {
        return next_to_prepare_ >= end_ || (waiting_.size() < kMaxWaiting && slow_ < max_slow_);
      });
      if (next_to_prepare_ >= end_) return;
      const int64_t first = std::exchange(next_to_prepare_, next_to_prepare_ + batch_size);
      for (int64_t position = first; position < std::min(first + batch_size, end_); ++position) {
        PrepareOne(lock, position, job);
        CommitWhatIsReady(lock, job);
      }
    }
  }

  const absl::Status& status() const { return status_; }

 private:
  void EndAt(int64_t position) {
    end_ = std::min(end_, position);
    changed_.notify_all();
  }

  void PrepareOne(std::unique_lock<std::mutex>& lock, int64_t position, int job) {
    lock.unlock();
    absl::StatusOr<std::optional<Commit>> prepared = prepare_(position, job);
    lock.lock();
    if (!prepared.ok()) {
      EndAt(position + 1);
      waiting_[position] = {[status = prepared.status()](int) { return status; }};
    } else if (!*prepared) {
      EndAt(position);
    } else {
      slow_ += (*prepared)->is_slow;
      waiting_[position] = **std::move(prepared);
    }
  }

  // While one thread commits, the next piece is not in `waiting_`, so no other thread starts.
  void CommitWhatIsReady(std::unique_lock<std::mutex>& lock, int job) {
    while (next_to_commit_ < end_) {
      const auto ready = waiting_.extract(next_to_commit_);
      if (ready.empty()) return;
      lock.unlock();
      const absl::StatusOr<bool> go_on = ready.mapped().apply(job);
      lock.lock();
      slow_ -= ready.mapped().is_slow;
      ++next_to_commit_;
      status_.Update(go_on.status());
      if (!go_on.value_or(false)) EndAt(next_to_commit_);
      changed_.notify_all();
    }
  }

  const Prepare& prepare_;
  const int max_slow_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<int64_t, Commit> waiting_;
  int slow_ = 0;
  int64_t next_to_prepare_;
  int64_t next_to_commit_;
  int64_t end_ = std::numeric_limits<int64_t>::max();
  absl::Status status_;
};

}  // namespace

absl::Status RunInOrder(int jobs, int64_t first, const Prepare& prepare, int batch_size,
                        int slow_per_job) {
  Pipeline pipeline(jobs * slow_per_job, first, prepare);
  std::vector<std::thread> threads;
  for (int job = 1; job < jobs; ++job)
    threads.emplace_back([&, job] { pipeline.Work(job, batch_size); });
  pipeline.Work(0, batch_size);
  for (std::thread& thread : threads) thread.join();
  return pipeline.status();
}

}  // namespace lockstep
