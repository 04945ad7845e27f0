#include "pipelines/zeros.h"

namespace warpline {
namespace {

struct Clear {
  static constexpr u32 threads = 256, rounds = 4;
  using Shared = simt::NoShared;  // with it, the next launch can start beside this one
  struct alignas(ClearedRange::unit) Unit {
    u32 words[4];
  };
  ClearedRange ranges[3];

  WL_DEVICE void operator()(simt::Block& block, Shared& /*shared*/) const {
    WL_UNROLL
    for (const ClearedRange& range : ranges) {
      WL_UNROLL
      for (u32 round = 0; round < rounds; ++round) {
        const size_t i = (size_t{block.index} * rounds + round) * threads + block.thread;
        if (i >= range.bytes / sizeof(Unit)) break;
        static_cast<Unit*>(range.start)[i] = {range.word, range.word, range.word, range.word};
      }
    }
  }
};

}  // namespace

void clear(simt::Stream& stream, std::string_view name, ClearedRange first, ClearedRange second, ClearedRange third) {
  const size_t units = greatest(first.bytes, second.bytes, third.bytes) / ClearedRange::unit;
  stream.launch(name, static_cast<u32>(divide_up<size_t>(units, size_t{Clear::threads} * Clear::rounds)),
                Clear{{first, second, third}});
}

}  // namespace warpline
