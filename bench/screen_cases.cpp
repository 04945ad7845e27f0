// The real-time techniques with settings that they were not tuned for. With the standard inputs, the scene is Sponza.
#include "bench/cases.h"

namespace warpline::bench {
namespace {

void add_cases(Bench& bench) {
  const auto add = [&](const std::string& name, const std::string& variant, Request request) {
    add_shipped(bench, "odd/" + name + "/" + variant, name, on_sponza(bench, std::move(request)));
  };
  for (const char* size : {"97x61", "6144x3456"}) add("shadow_volumes", size, {{{"size", size}}});
  add("lighting", "100000_in_one_tile", {{{"lights", 100000}, {"overlap", 10000}, {"size", "8x8"}}});
  add("lighting", "100000_at_97x61", {{{"lights", 100000}, {"size", "97x61"}}});
  add("skin", "close_up", {{{"size_mm", 30}}});
  add("skin", "6144x3456", {{{"size", "6144x3456"}}});
  add("stereo", "wide_eyes", {{{"separation", 3}, {"convergence", 4}}});
}

const CaseGroup group("the real-time techniques on odd inputs", add_cases);

}  // namespace
}  // namespace warpline::bench
