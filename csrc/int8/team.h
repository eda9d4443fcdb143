// Threads that share one short call. Each runs the same program, and takes whichever task is next, so one that starts
// late holds up no step. It passes through the steps that are over, so only a task may touch what the team writes.
// The threads last for the call, so a fork inherits none.
#pragma once

#include <cstdint>

namespace charas::int8 {

struct Progress;

struct Member {
  int number, team_size;
  Progress* progress;     // null for one that works alone
  int64_t claimed, past;  // the task that it holds, numbered through all steps; and how many the earlier steps had

  // Whether it has a task of this step, which has `tasks`. If not, it returns once they are all done.
  bool take(int64_t tasks, int64_t& task);
  void finish();  // Marks its task as done, and claims the next.
};

// Unless `threads` is 1, `program` must not throw.
void run_team(int threads, void (*program)(const void* context, Member&), const void* context);

}  // namespace charas::int8
