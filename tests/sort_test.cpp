// The segmented sort against std::stable_sort.
#include <algorithm>
#include <numeric>

#include "pipelines/abuffer/segment_sorter.h"
#include "tests/support.h"

namespace warpline::test {
namespace {

WL_TEST_SUITE(Sort);

using abuffer::Ties;
using Item = std::pair<u32, u32>;  // a key's bits, and a payload
using Keys = std::function<float(Random&)>;

const std::map<std::string, Keys>& kinds_of_keys() {
  static const std::map<std::string, Keys> kinds{
      {"any bits", [](Random& random) { return bit_cast<float>(static_cast<u32>(random.real(0, 0x1p32))); }},
      {"uniform", [](Random& random) { return static_cast<float>(random.real(-1, 1)); }},
      {"ties", [](Random& random) { return static_cast<float>(random.between(-2, 2)); }},
      {"last bits", [](Random& random) { return bit_cast<float>(0x3F7FFF80 + random.between(0, 255)); }},
      {"outliers",
       [](Random& random) { return random.between(0, 9) == 0 ? -1e30F : 1 + random.between(0, 99) * 0x1p-23F; }},
      {"special", [](Random& random) {
         constexpr u32 special[]{0,          0x80000000, 1,          0x80000001, 0x7F800000, 0xFF800000,
                                 0x7F7FFFFF, 0x7FC00000, 0xFFC00000, 0x7F800001, 0x7FFFFFFF, 0xFFFFFFFF};
         return bit_cast<float>(special[random.between(0, std::size(special) - 1)]);
       }}};
  return kinds;
}

std::vector<u32> offsets_of(const std::vector<u32>& lengths) {
  std::vector<u32> offsets(lengths.size() + 1);
  std::inclusive_scan(lengths.begin(), lengths.end(), offsets.begin() + 1);
  return offsets;
}

std::vector<Item> random_items(u32 count, const Keys& key) {
  Random random(count);
  std::vector<Item> items(count);
  for (Item& item : items) item = {bit_cast<u32>(key(random)), static_cast<u32>(random.real(0, 0x1p32))};
  return items;
}

std::vector<Item> reference_sort(std::vector<Item> items, const std::vector<u32>& offsets, Ties ties) {
  for (size_t i = 0; i + 1 < offsets.size(); ++i) {
    const std::span segment(items.data() + offsets[i], items.data() + offsets[i + 1]);
    if (ties == Ties::by_payload) std::ranges::sort(segment, {}, &Item::second);
    std::stable_sort(segment.begin(), segment.end(), [](const Item& a, const Item& b) {
      const auto x = bit_cast<float>(a.first), y = bit_cast<float>(b.first);
      return std::isnan(y) ? !std::isnan(x) : x < y;
    });
  }
  return items;
}

struct Sorting {
  explicit Sorting(const std::shared_ptr<simt::Device>& device) : stream(device) {}

  std::vector<Item> operator()(const std::vector<Item>& items, const std::vector<u32>& offsets,
                               Ties ties = Ties::stable, bool in_place = false) {
    simt::Device& device = stream.device();
    std::vector<u32> keys(items.size()), payloads(items.size());
    std::ranges::transform(items, keys.begin(), &Item::first);
    std::ranges::transform(items, payloads.begin(), &Item::second);
    const auto on_device = device.upload(offsets), in_keys = device.upload(keys), in_payloads = device.upload(payloads);
    const auto out_keys = in_place ? in_keys : device.allocate<u32>(keys.size());
    const auto out_payloads = in_place ? in_payloads : device.allocate<u32>(keys.size());
    stream.run([&] {
      sorter.sort(stream, {on_device.data(),
                           static_cast<u32>(offsets.size() - 1),
                           {in_keys.data(), in_payloads.data()},
                           {out_keys.data(), out_payloads.data()},
                           static_cast<u32>(keys.size()),
                           ties});
    });
    std::vector<Item> sorted(items.size());
    std::ranges::transform(device.download(out_keys), device.download(out_payloads), sorted.begin(),
                           [](u32 key, u32 payload) { return Item(key, payload); });
    return sorted;
  }

  simt::Stream stream;
  SegmentSorter sorter;
};

void expect_sorted(const std::shared_ptr<simt::Device>& device, const std::vector<u32>& lengths) {
  const std::vector<u32> offsets = offsets_of(lengths);
  Sorting sort(device);
  bool in_place = false;
  for (const auto& [name, key] : kinds_of_keys()) {
    const std::vector<Item> items = random_items(offsets.back(), key);
    in_place = !in_place;
    EXPECT_TRUE(same(sort(items, offsets, Ties::stable, in_place), reference_sort(items, offsets, Ties::stable)))
        << name;
    if (name != "ties" && name != "last bits" && name != "outliers") continue;
    EXPECT_TRUE(same(sort(items, offsets, Ties::by_payload, true), reference_sort(items, offsets, Ties::by_payload)));
  }
}

TEST_P(Sort, RandomSegmentsOfEveryDistribution) {
  Random random(1);
  for (const i32 longest : {2, 8, 20, 64, 150}) {
    for (const bool has_outliers : {false, true}) {
      std::vector<u32> lengths(scaled(10001, 401));
      for (u32& length : lengths) {
        length = random.between(0, has_outliers && random.between(0, 30) == 0 ? 3 << random.between(2, 7) : longest);
      }
      SCOPED_TRACE(longest);
      expect_sorted(device, lengths);
    }
  }
}

TEST_P(Sort, LengthsAroundEveryLimit) {
  std::vector<u32> lengths;
  for (u32 limit = 1; limit <= 8192; limit *= 2) lengths.insert(lengths.end(), {limit - 1, limit, 0, limit + 1});
  // Empty segments lower the mean, which picks the first kernel.
  for (const size_t segments : {60, 5000, 10000}) {
    lengths.resize(segments);
    expect_sorted(device, lengths);
  }
}

TEST_P(Sort, VeryLongSegmentsAloneAndTogether) {
  expect_sorted(device, {scaled(1'000'003U, 20'003U)});
  expect_sorted(device, {3, 5000, 0, 4097, 70, scaled(300'000U, 9000U), 4500, 1});
}

TEST_P(Sort, NothingToSort) {
  expect_sorted(device, {});
  expect_sorted(device, std::vector<u32>(100, 0));
}

TEST_P(Sort, OnlyNewVeryLongSegmentsReplayAFrame) {
  Sorting sort(device);
  const std::vector<Item> items = random_items(10000, kinds_of_keys().at("uniform"));
  sort(items, {0, 4096, 8000, 8200, 10000});
  EXPECT_EQ(sort.stream.replays(), 0);
  for (const std::vector<u32>& offsets :
       {std::vector<u32>{0, 1, 10000}, {0, 5000, 9500, 10000}, {0, 3000, 6000, 10000}}) {
    EXPECT_TRUE(same(sort(items, offsets), reference_sort(items, offsets, Ties::stable)));
    EXPECT_EQ(sort.stream.replays(), 1);
  }
}

TEST_P(Sort, BadOffsetsAreRefused) {
  const std::vector<Item> items(9000);
  std::vector<u32> overlapping(4001, 9000);
  for (size_t i = 0; i < 4000; i += 64) overlapping[i] = 0;
  for (const std::vector<u32>& offsets :
       {std::vector<u32>{0, 7, 5, 9000}, {0, 9001}, {0, 8999}, {1, 9000}, {0, ~0U, 9000}, overlapping}) {
    EXPECT_THROW(Sorting{device}(items, offsets), std::runtime_error);
  }
}

}  // namespace
}  // namespace warpline::test
