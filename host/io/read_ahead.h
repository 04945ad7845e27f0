// A GPU takes about as long to start as a large file takes to read, so the two are done at once.
#pragma once

#include <utility>

#include "pipelines/pass.h"

namespace warpline {

class Graph;

// Reads for the nodes that feed a file. Errors are kept until the nodes are prepared.
void read_ahead(Graph& graph);

class ReadsAhead {
 public:
  virtual ~ReadsAhead() = default;
  virtual void read_ahead() = 0;
};

// A pass with work for the host that needs neither its inputs' values nor the device.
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
