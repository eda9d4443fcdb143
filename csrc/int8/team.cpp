// Compiled once, for the baseline, since it uses the C++ library.
#include "team.h"

#include <atomic>
#include <exception>
#include <thread>
#include <vector>

namespace charas::int8 {

struct Progress {
  alignas(64) std::atomic<int64_t> claimed{0};
  alignas(64) std::atomic<int64_t> done{0};
};

bool Member::take(int64_t tasks, int64_t& task) {
  constexpr int kSpins = 4096;  // A task takes microseconds, unless its thread has lost its core.
  if ((task = claimed - past) < tasks) return true;
  past += tasks;
  if (progress)
    for (int64_t spins = 0; progress->done.load(std::memory_order_acquire) < past; ++spins)
      if (spins > kSpins) std::this_thread::yield();
  return false;
}

void Member::finish() {
  if (progress) progress->done.fetch_add(1, std::memory_order_release);
  claimed = progress ? progress->claimed++ : claimed + 1;
}

void run_team(int threads, void (*program)(const void*, Member&), const void* context) {
  Progress progress;
  const auto join = [&](int number) {
    Member member{number, threads, threads > 1 ? &progress : nullptr, progress.claimed++, 0};
    program(context, member);
  };
  std::vector<std::thread> helpers;
  helpers.reserve(threads - 1);
  try {
    for (int number = 1; number < threads; ++number) helpers.emplace_back(join, number);
  } catch (const std::exception&) {  // No thread or memory is to be had. Those that did start take all the tasks.
  }
  join(0);
  for (std::thread& helper : helpers) helper.join();
}

}  // namespace charas::int8
