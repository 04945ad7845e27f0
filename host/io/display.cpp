#include "host/io/display.h"

#include <array>

#include "pipelines/srgb_table.h"

namespace warpline {
namespace {

using image::to_byte;

u32 opaque(vec3 encoded) {
  return to_byte(encoded.r) | to_byte(encoded.g) << 8 | to_byte(encoded.b) << 16 | 255U << 24;
}

u32 color_of_id(i32 id) {
  if (id < 0) return opaque(vec3(0));
  u32 hash = (static_cast<u32>(id) + 1) * 0x9E3779B1U;
  hash = (hash ^ hash >> 15) * 0x85EBCA6BU;
  return opaque(0.2F + vec3(hash >> 24, hash >> 16 & 255, hash >> 8 & 255) / 320.0F);
}

u32 heat(float share) {
  constexpr std::array<vec3, 5> ramp{
      {{0, 0, 0}, {0.3F, 0.05F, 0.5F}, {0.8F, 0.2F, 0.3F}, {1, 0.6F, 0.05F}, {1, 1, 0.8F}}};
  const float at = saturate(share) * 3.9999F;
  const auto stop = static_cast<size_t>(at);
  return opaque(glm::mix(ramp[stop], ramp[stop + 1], at - static_cast<float>(stop)));
}

}  // namespace

Display::Display(const Array& array) : array_(array) {
  if (array.meaning == Meaning::color || array.meaning == Meaning::ids || array.meaning == Meaning::direction) return;
  for (size_t i = 0; i < array.count(); ++i) {
    const float one = value(i);
    if (!is_finite(one) || (array.meaning == Meaning::distance && one == 0)) continue;
    low_ = std::min(low_, one);
    high_ = std::max(high_, one);
  }
}

u32 Display::color_of(size_t pixel, const u8* table) const {
  const size_t first = pixel * array_.channels;
  const vec3 rgb = array_.channels == 1
                       ? vec3(value(first))
                       : vec3(value(first), value(first + 1), array_.channels > 2 ? value(first + 2) : 0);
  const auto share = [&] { return high_ > low_ ? (rgb - low_) / (high_ - low_) : vec3(0); };
  switch (array_.meaning) {
    case Meaning::ids: return color_of_id(array_.data<i32>()[first]);
    case Meaning::distance: return opaque(rgb.x == 0 ? vec3(0) : 1.0F - 0.85F * share());
    case Meaning::count: return heat(std::log1p(rgb.x) / std::log1p(std::max(high_, 1.0F)));
    case Meaning::direction: return opaque(rgb == vec3(0) ? rgb : 0.5F + 0.5F * rgb);
    case Meaning::plain: return opaque(share());
    default: return image::encode_color(vec4(rgb, array_.channels == 4 ? value(first + 3) : 1), table);
  }
}

void Display::show(size_t first, std::span<u32> pixels) const {
  if (array_.element == Element::u32 && array_.meaning == Meaning::color) {
    std::memcpy(pixels.data(), array_.data<u32>() + first, pixels.size_bytes());
    return;
  }
  const u8* const table = srgb_table().data();
  for (u32& pixel : pixels) pixel = color_of(first++, table);
}

}  // namespace warpline
