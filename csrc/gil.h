// Lets other Python threads run while a kernel does.
#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <thread>

namespace charas {

// Before 3.14, Python ends a daemon thread that asks for the GIL at exit. glibc does that by unwinding its stack, which
// aborts the process in the destructor of pybind11's gil_scoped_release. Here the thread sleeps instead, as in 3.14.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  ~WithoutGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }

 private:
  PyThreadState* const state_;
};

}  // namespace charas
