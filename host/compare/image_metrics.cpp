#include "host/compare/image_metrics.h"

#include <fmt/format.h>

#include "host/compare/plane.h"
#include "host/io/files.h"
#include "host/schedule/scheduler.h"
#include "pipelines/srgb.h"

namespace warpline {
namespace {

using compare::Plane;

// Grey fills all three colours, and a missing alpha is 1.
Plane channel_of(const Array& image, u32 channel) {
  const u32 stored = image.channels == 1 && channel < 3 ? 0 : channel;
  return Plane::of(ivec2(image.size.x, image.size.y * image.size.z), [&](size_t pixel) {
    if (stored >= image.channels) return channel == 3 ? 1.0F : 0.0F;
    const size_t i = pixel * image.channels + stored;
    return image.element == Element::f32 ? image.data<float>()[i] : static_cast<float>(image.data<i32>()[i]);
  });
}

// Where both hold the same infinity or NaN, they agree.
void settle_non_finite(Plane& a, Plane& b) {
  for (size_t i = 0; i < a.values.size(); ++i) {
    if (is_finite(a[i]) && is_finite(b[i])) continue;
    if (a[i] != b[i] && !(std::isnan(a[i]) && std::isnan(b[i]))) {
      throw std::runtime_error(
          fmt::format("at column {}, row {}, {} is compared with {}", i % a.size.x, i / a.size.x, a[i], b[i]));
    }
    a.values[i] = b.values[i] = 0;
  }
}

// Wang et al. 2004, "Image quality assessment: from error visibility to structural similarity": a Gaussian window of 11
// pixels, wherever it fits. The planes are in units of the range and less `offset`, which keeps their squares small.
double ssim(const Plane& a, const Plane& b, double offset) {
  constexpr i32 radius = 5;
  const compare::Taps window = compare::gaussian(1.5, radius);
  const auto mean_of = [&](const auto& value) { return Plane::of(a.size, value).filtered(window, window); };
  const Plane mean_a = a.filtered(window, window), mean_b = b.filtered(window, window);
  const Plane squares = mean_of([&](size_t i) { return a[i] * a[i] + b[i] * b[i]; });
  const Plane products = mean_of([&](size_t i) { return a[i] * b[i]; });
  double sum = 0;
  for (i32 y = radius; y < a.size.y - radius; ++y) {
    for (i32 x = radius; x < a.size.x - radius; ++x) {
      const size_t i = size_t{1} * y * a.size.x + x;
      const double u = mean_a[i], v = mean_b[i], whole_u = u + offset, whole_v = v + offset;
      sum += (2 * whole_u * whole_v + 1e-4) / (whole_u * whole_u + whole_v * whole_v + 1e-4) *
             (2 * (products[i] - u * v) + 9e-4) / (squares[i] - u * u - v * v + 9e-4);
    }
  }
  return sum / (a.size.x - 2 * radius) / (a.size.y - 2 * radius);
}

Array array_of(std::vector<float> values, ivec2 size, u32 channels, Meaning meaning) {
  const auto owner = std::make_shared<std::vector<float>>(std::move(values));
  return {.meaning = meaning, .size = uvec3(size, 1), .channels = channels, .memory = {owner, owner->data()}};
}

}  // namespace

ImageDifference compare_images(const Array& reference, const Array& test) {
  const bool color = reference.meaning == Meaning::color;
  if (reference.size != test.size || (!color && reference.channels != test.channels)) {
    const auto shown = [](const Array& image) {
      return fmt::format("{}x{}x{}", image.size.x, image.size.y * image.size.z, image.channels);
    };
    throw std::runtime_error(fmt::format("the sizes differ: {} and {}", shown(reference), shown(test)));
  }
  const u32 channels = color ? 3 : reference.channels;
  ImageDifference result;
  std::vector<Plane> a, b;
  float low = INFINITY, high = -INFINITY;
  for (u32 channel = 0; channel < (color ? 4 : channels); ++channel) {
    settle_non_finite(a.emplace_back(channel_of(reference, channel)), b.emplace_back(channel_of(test, channel)));
    for (size_t i = 0; i < a[channel].values.size(); ++i) {
      result.largest = std::max(result.largest, std::abs(double{a[channel][i]} - b[channel][i]));
      low = least(low, a[channel][i]);
      high = greatest(high, a[channel][i]);
    }
  }
  const ivec2 size = a[0].size;
  const double range = color || high == low ? 1 : double{high} - low, offset = color ? 0.5 : low / range + 0.5;

  double squared_error = 0, similarity = 0;
  Plane map = Plane::of(size, [](size_t) { return 0.0F; });
  const bool has_window = least(size.x, size.y) >= 11;
  for (u32 channel = 0; channel < channels; ++channel) {
    const auto encoded = [&](const Plane& plane) {
      return Plane::of(size, [&](size_t i) {
        return static_cast<float>((color ? linear_to_srgb(plane[i]) : plane[i] / range) - offset);
      });
    };
    const Plane x = encoded(a[channel]), y = encoded(b[channel]);
    const Plane error = Plane::of(size, [&](size_t i) {
      return color ? fabsf(x[i] - y[i]) : static_cast<float>(std::abs(double{a[channel][i]} - b[channel][i]) / range);
    });
    for (const double one : error.values) squared_error += one * one;
    map = Plane::of(size, [&](size_t i) { return greatest(map[i], error[i]); });
    if (has_window) similarity += ssim(x, y, offset) / channels;
  }
  result.psnr = -10 * std::log10(squared_error / static_cast<double>(map.values.size() * channels));
  if (has_window) result.ssim = similarity;
  if (color) {
    // Rounding takes a tone-mapped image a little past 1.
    result.flip_is_hdr = high > 1.001F;
    map = (result.flip_is_hdr ? compare::hdr_flip : compare::ldr_flip)({a[0], a[1], a[2]}, {b[0], b[1], b[2]});
    result.flip = map.mean();
  }
  result.map = array_of(std::move(map.values), size, 1, Meaning::plain);
  return result;
}

Array as_heat_map(const Array& shares) {
  std::vector<float> colors;
  colors.reserve(3 * shares.count());
  for (const float share : std::span(shares.data<float>(), shares.count())) {
    const vec3 encoded = glm::clamp(
        vec3(2.2F * share, 1.6F * share - 0.6F, fmaxf(0.55F - fabsf(2 * share - 0.55F), 3 * share - 2.3F)), 0.0F, 1.0F);
    for (int i = 0; i < 3; ++i) colors.push_back(encoded[i] * encoded[i]);
  }
  return array_of(std::move(colors), ivec2(shares.size), 3, Meaning::color);
}

Array load_picture(const std::filesystem::path& path) {
  Graph graph;
  graph.add("image", "load_image", {{"path", Setting(path.string())}});
  Scheduler scheduler(simt::open_cpu(), std::move(graph), {"image"});
  scheduler.render();
  Array image = scheduler.output("image");
  if (image.channels < 3 && (format_of(path) == "npy" || format_of(path) == "exr")) image.meaning = Meaning::plain;
  return image;
}

}  // namespace warpline
