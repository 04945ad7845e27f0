#include <oneapi/tbb/parallel_for.h>

#include <array>

#include "host/io/array_files.h"
#include "pipelines/srgb_table.h"

namespace warpline {
namespace {

using Rgba = std::array<u8, 4>;

using image::to_byte;

Rgba opaque(vec3 encoded) { return {to_byte(encoded.r), to_byte(encoded.g), to_byte(encoded.b), 255}; }

Rgba color_of_id(i32 id) {
  if (id < 0) return opaque(vec3(0));
  u32 hash = (static_cast<u32>(id) + 1) * 0x9E3779B1U;
  hash = (hash ^ hash >> 15) * 0x85EBCA6BU;
  return opaque(0.2F + vec3(hash >> 24, hash >> 16 & 255, hash >> 8 & 255) / 320.0F);
}

Rgba heat(float share) {
  constexpr std::array<vec3, 5> ramp{
      {{0, 0, 0}, {0.3F, 0.05F, 0.5F}, {0.8F, 0.2F, 0.3F}, {1, 0.6F, 0.05F}, {1, 1, 0.8F}}};
  const float at = saturate(share) * 3.9999F;
  const auto stop = static_cast<size_t>(at);
  return opaque(glm::mix(ramp[stop], ramp[stop + 1], at - static_cast<float>(stop)));
}

class Shower {
 public:
  explicit Shower(const Array& array) : array_(array) {
    if (array.meaning == Meaning::color || array.meaning == Meaning::ids) return;
    for (size_t i = 0; i < array.count(); ++i) {
      const float one = value(i);
      if (!is_finite(one) || (array.meaning == Meaning::distance && one == 0)) continue;
      low_ = std::min(low_, one);
      high_ = std::max(high_, one);
    }
  }

  Rgba operator()(size_t pixel) const {
    const size_t first = pixel * array_.channels;
    vec3 rgb(array_.channels == 1 ? value(first) : 0);
    for (u32 i = 0; i < std::min(array_.channels, 3U); ++i) rgb[static_cast<int>(i)] = value(first + i);
    const vec3 share = high_ > low_ ? (rgb - low_) / (high_ - low_) : vec3(0);
    switch (array_.meaning) {
      case Meaning::ids: return color_of_id(array_.data<i32>()[first]);
      case Meaning::distance: return opaque(rgb.x == 0 ? vec3(0) : 1.0F - 0.85F * share);
      case Meaning::count: return heat(std::log1p(rgb.x) / std::log1p(std::max(high_, 1.0F)));
      case Meaning::direction: return opaque(rgb == vec3(0) ? rgb : 0.5F + 0.5F * rgb);
      case Meaning::plain: return opaque(share);
      default: break;
    }
    const float alpha = array_.channels == 4 ? value(first + 3) : 1;
    return bit_cast<Rgba>(image::encode_color(vec4(rgb, alpha), table_));
  }

 private:
  float value(size_t i) const {
    return array_.element == Element::f32 ? array_.data<float>()[i] : static_cast<float>(array_.data<i32>()[i]);
  }

  const Array& array_;
  const u8* table_ = srgb_table().data();
  float low_ = std::numeric_limits<float>::max(), high_ = std::numeric_limits<float>::lowest();
};

}  // namespace

std::vector<u8> to_display(const Array& array) {
  const Shower show(array);
  const size_t pixels = size_t{array.size.x} * array.size.y * array.size.z;
  std::vector<u8> bytes(4 * pixels);
  tbb::parallel_for(size_t{0}, pixels, [&](size_t pixel) { std::memcpy(&bytes[4 * pixel], show(pixel).data(), 4); });
  return bytes;
}

}  // namespace warpline
