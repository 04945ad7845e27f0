#include "bench/sort_cases.h"

#include <numeric>
#include <random>

#include "bench/cases.h"

namespace warpline::bench {
namespace {

// Lengths are uniform within a band, and a band takes its share of a thousand segments.
struct Band {
  u32 share, shortest, longest;
};
struct Distribution {
  const char* name;
  u32 segments;
  std::vector<Band> bands;
};

SortInput make_input(simt::Device& device, const Distribution& distribution) {
  std::mt19937 random(1);
  std::vector<u32> offsets{0};
  for (u32 segment = 0; segment < distribution.segments; ++segment) {
    auto band = distribution.bands.begin();
    for (u32 ticket = random() % 1000; ticket >= band->share; ++band) ticket -= band->share;
    offsets.push_back(offsets.back() + band->shortest + random() % (band->longest - band->shortest + 1));
  }
  std::vector<float> keys(offsets.back());
  for (float& key : keys) key = static_cast<float>(random() >> 8) * 0x1p-24F;
  std::vector<u32> payloads(keys.size());
  std::iota(payloads.begin(), payloads.end(), 0);
  const auto upload = [&](Element element, const auto& values) {
    Array list = Array::list(element, values.size());
    list.memory = device.upload(values).memory();
    return list;
  };
  return {upload(Element::f32, keys), upload(Element::u32, payloads), upload(Element::u32, offsets)};
}

std::unique_ptr<Scheduler> ours(const std::shared_ptr<simt::Device>& device, const SortInput& input) {
  Graph graph;
  graph.add_constant("keys", input.keys);
  graph.add_constant("payloads", input.payloads);
  graph.add_constant("offsets", input.offsets);
  graph.add("sort", "sort_segments", {{"keys", "@keys"}, {"payloads", "@payloads"}, {"offsets", "@offsets"}});
  return std::make_unique<Scheduler>(device, std::move(graph), std::vector<std::string>{"sort.keys", "sort.payloads"});
}

void add_cases(Bench& bench) {
  constexpr u32 pixels = 1920 * 1080;
  const std::vector<Distribution> distributions{{"shallow", pixels, {{1000, 0, 8}}},
                                                {"medium", pixels, {{1000, 0, 64}}},
                                                {"skewed", pixels, {{900, 0, 4}, {99, 5, 128}, {1, 129, 4096}}},
                                                {"long", 65536, {{1000, 0, 1000}}},
                                                {"huge", 64, {{1000, 0, 1000000}}}};
  for (const Distribution& distribution : distributions) {
    const std::string name = distribution.name;
    const auto device = bench.device;
    bench.suite.add("sort/" + name, [=] { return ours(device, make_input(*device, distribution)); });
    if (!device->is_gpu()) continue;
    for (const auto& [peer, which] :
         {std::pair{"cub_sort/", CubSort::segmented}, {"cub_radix_sort/", CubSort::radix}}) {
      // It gives every segment a block, and takes a third of a second over these.
      if (which == CubSort::radix && distribution.segments == pixels) continue;
      bench.suite.add_peer(peer + name, [=] { return cub_sort(*device, make_input(*device, distribution), which); });
    }
  }
}

const CaseGroup group("sort", add_cases);

}  // namespace
}  // namespace warpline::bench
