// What it takes to make a value, for a pass that reports it.
#pragma once

#include "pipelines/ports.h"

namespace warpline {

// Of the nodes that feed this edge and none of the input's others.
struct Cost {
  std::string node;  // where the edge starts
  double seconds = 0;
  size_t scratch_bytes = 0;
};

// Before `finish`, the scheduler times each edge of such a pass's input by itself.
class ReportsCosts {
 public:
  virtual ~ReportsCosts() = default;
  virtual std::string measured_input() const = 0;

  std::vector<Cost> costs;
};

}  // namespace warpline
