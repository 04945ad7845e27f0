// A pass whose file can be read before there is a device.
#pragma once

#include <utility>

#include "pipelines/pass.h"

namespace warpline {

class ReadsAhead {
 public:
  virtual ~ReadsAhead() = default;
  virtual void read_ahead() = 0;
};

template <class T>
class ReadingPass : public Pass, public ReadsAhead {
 public:
  void read_ahead() final {
    try {
      ahead_ = read();
    } catch (...) {
      error_ = std::current_exception();
    }
  }

 protected:
  // It has the parameters, but not the inputs' values.
  virtual T read() const = 0;

  // For `prepare`: what was read ahead, the first time.
  T take() {
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
    std::optional<T> ahead = std::exchange(ahead_, std::nullopt);
    return ahead ? std::move(*ahead) : read();
  }

 private:
  std::optional<T> ahead_;
  std::exception_ptr error_;
};

}  // namespace warpline
