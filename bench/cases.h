// Each file of cases registers a function that adds them to the suite.
#pragma once

#include "bench/scenes.h"
#include "host/measure/benchmarks.h"

namespace warpline::bench {

// It outlives the suite's run, so a case may keep a reference to it.
struct Bench {
  BenchmarkSuite& suite;
  std::shared_ptr<simt::Device> device;
  std::filesystem::path data;  // empty if the inputs are procedural
  Subjects subjects{data};
};

using AddCases = void (*)(Bench&);

// By name, so that the order of the results does not depend on the linker.
inline std::map<std::string, AddCases>& case_groups() {
  static std::map<std::string, AddCases> groups;
  return groups;
}

struct CaseGroup {
  CaseGroup(const char* name, AddCases add) noexcept { case_groups()[name] = add; }
};

}  // namespace warpline::bench
