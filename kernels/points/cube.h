// A warp rasterizes the octree onto a small cube about one receiver, and sums the light that the cube shows.
// Christensen, "Point-Based Approximate Color Bleeding", 2008.
// Bunnell, "Dynamic Ambient Occlusion and Indirect Lighting", 2005 (the form factor of a disc).
#pragma once

#include "kernels/image/pixels.h"
#include "kernels/image/sampling.h"
#include "kernels/points/tree.h"
#include "kernels/simt/atomic.h"

namespace warpline::points {

struct Receiver {
  vec3 position, normal;
  vec2 jitter;  // of the samples within the cube's pixels, between 0 and 1
  u32 seed;
  float size;  // of a surfel, which must not carry out the light of a gap that is narrower
};

struct CubeOptions {
  i32 side;
  float coarseness;  // a flat cluster is drawn whole if it spans at most this many pixels
  float reach;
  vec3 sky;
  bool lit;  // or only occlusion is wanted
};

// A part of one face. Its space has the receiver at the origin, and the face at z = 1.
class CubeTile {
 public:
  static constexpr i32 side = 16;
  struct Shared {
    u64 nearest[side * side];  // depth, and item
    WarpWalk walk;
  };
  struct Sums {
    vec3 seen{0}, given{0};  // the first is to be divided by the sum of the weights below
    float open = 0, blocked = 0;
  };

  WL_DEVICE CubeTile(const Tree& tree, const CubeOptions& options, const Receiver& receiver, simt::Warp warp,
                     Shared& shared, u32 face, ivec2 first)
      : tree_(tree),
        options_(options),
        receiver_(receiver),
        warp_(warp),
        shared_(shared),
        axis_(face / 2),
        sign_(face % 2 == 0 ? 1.0F : -1.0F),
        last_(glm::min(options.side - first, side) - 1),
        scale_(static_cast<float>(options.side) / 2),
        pitch_(1 / scale_),
        origin_(scale_ - vec2(first) - receiver.jitter),
        normal_(turned(receiver.normal)) {}

  WL_DEVICE void add_to(Sums& sums) const {
    const vec2 highest(normal_.x > 0 ? last_.x + 1 : -1, normal_.y > 0 ? last_.y + 1 : -1);
    if (!(glm::dot(direction(highest), normal_) > 0)) return;
    clear();
    shared_.walk(warp_, tree_.root(Role::surface), [&](u32 item, bool exists) { return draw(item, exists); });
    warp_.sync();
    resolve(sums);
    if (options_.lit) {
      shared_.walk(warp_, tree_.root(Role::emitter), [&](u32 item, bool exists) {
        return WarpWalk::Opened{exists ? add_emitter(item, sums.given) : Run::none()};
      });
    }
    warp_.sync();
  }

 private:
  static constexpr u32 nothing = ~0U;
  static constexpr i32 most_for_a_lane = 12;

  struct Span {
    vec2 low, high;  // in pixels, with the samples at whole numbers
  };
  struct Samples {
    ivec2 first, size;
    WL_DEVICE i32 count() const { return size.x * size.y; }
  };

  WL_DEVICE vec3 permuted(vec3 v) const {
    return axis_ == 2 ? v : (axis_ == 1 ? vec3(v.z, v.x, v.y) : vec3(v.y, v.z, v.x));
  }
  WL_DEVICE vec3 turned(vec3 v) const { return permuted(v) * vec3(1, 1, sign_); }
  WL_DEVICE vec3 unturned(vec3 v) const { return permuted(permuted(v * vec3(1, 1, sign_))); }
  WL_DEVICE vec3 direction(vec2 sample) const { return {(sample - origin_) * pitch_, 1}; }
  WL_DEVICE u64& nearest(ivec2 sample) const { return shared_.nearest[sample.y * side + sample.x]; }
  static WL_DEVICE float depth_of(u64 key) { return bit_cast<float>(static_cast<u32>(key >> 32)); }
  static WL_DEVICE u64 key_of(float depth, u32 item) { return u64{bit_cast<u32>(depth)} << 32 | item; }

  WL_DEVICE Shape shape_of(const Hull& hull) const {
    const Shape shape = hull.shape();
    return {turned(shape.centre - receiver_.position), permuted(shape.half), turned(shape.normal), shape.middle,
            shape.thickness};
  }

  // Nothing gets in front of a sample that is below the horizon, or is not on the face.
  WL_DEVICE void clear() const {
    for (i32 i = warp_.lane; i < side * (last_.y + 1); i += simt::warp_size) {
      const vec3 ray = direction(vec2(i % side, i / side));
      const bool counts = i % side <= last_.x && glm::dot(ray, normal_) > 0;
      shared_.nearest[i] = counts ? key_of(options_.reach / glm::length(ray), nothing) : 0;
    }
  }

  WL_DEVICE Span span_of(const Shape& shape) const {
    const vec3 low = shape.centre - shape.half, high = shape.centre + shape.half;
    const float near = scale_ * estimate_reciprocal(fmaxf(low.z, 1e-6F * high.z));
    const float far = scale_ * estimate_reciprocal(high.z);
    return {origin_ + vec2(fminf(low.x * near, low.x * far), fminf(low.y * near, low.y * far)),
            origin_ + vec2(fmaxf(high.x * near, high.x * far), fmaxf(high.y * near, high.y * far))};
  }

  WL_DEVICE Samples samples_in(const Span& span) const {
    const auto within = [](float value, i32 low, i32 high) {
      return fminf(fmaxf(value, static_cast<float>(low)), static_cast<float>(high));
    };
    const ivec2 first(ceilf(within(span.low.x, 0, side)), ceilf(within(span.low.y, 0, side)));
    const ivec2 last(floorf(within(span.high.x, -1, last_.x)), floorf(within(span.high.y, -1, last_.y)));
    return {first, glm::max(last - first + 1, 0)};
  }

  WL_DEVICE bool may_show(const Shape& shape) const {
    const float height = glm::dot(normal_, shape.centre) + shape.heights(normal_).y;
    return all_of(shape.centre.z + shape.half.z > 0, shape.centre.z - shape.half.z < options_.reach,
                  height > 0.01F * largest_of(shape.half));
  }

  // A surfel's hull juts out past its piece, and must not shade the same surface where that bends away.
  WL_DEVICE bool overhangs(u32 item, const Hull& hull, const Shape& surfel) const {
    const float size = largest_of(surfel.half), alike = glm::dot(surfel.normal, normal_);
    const float behind = glm::dot(surfel.normal, surfel.centre) + surfel.middle;
    if (fabsf(alike) > 0.7F) {
      const float under = alike > 0 ? behind : -behind;
      return under > -0.01F * size && under < size / 2;
    }
    return behind > 0 && behind < 2 * size &&
           glm::dot(receiver_.normal, tree_.surfel_light(item).position(hull) - receiver_.position) < 0;
  }

  // The depth at which a sample's ray enters the shape, or a negative one.
  WL_DEVICE float entry_into(const Shape& shape, ivec2 sample) const {
    const vec3 ray = direction(vec2(sample));
    const vec3 steps(estimate_reciprocal(ray.x), estimate_reciprocal(ray.y),
                     estimate_reciprocal(glm::dot(ray, shape.normal)));
    const vec3 middle = vec3(vec2(shape.centre), glm::dot(shape.normal, shape.centre) + shape.middle) * steps;
    const vec3 half = vec3(vec2(shape.half), shape.thickness) * glm::abs(steps);
    const float in = fmaxf(fmaxf(largest_of(middle - half), shape.centre.z - shape.half.z), 0);
    return in <= fminf(-largest_of(-middle - half), shape.centre.z + shape.half.z) ? in : -1;
  }

  // Whether the shape is the nearest so far. A surfel may have holes.
  WL_DEVICE bool test(const Shape& shape, u32 item, u32 opacity, ivec2 sample, bool drawn) const {
    const u64 key = key_of(entry_into(shape, sample), drawn ? item : 0);
    if (key >= nearest(sample)) return false;
    if (opacity != Hull::opaque && sampling::hash(sample, item + receiver_.seed) >> 24 >= opacity) return false;
    if (drawn) simt::shared_minimum(nearest(sample), key);
    return true;
  }

  // A hull that is far larger than its contents hides too much, and its light is a mix of what shows and what does not.
  static WL_DEVICE float trust_in(Fit fit) {
    return fit == Fit::sheet ? 1 : static_cast<float>(static_cast<u8>(Fit::layered) - static_cast<u8>(fit)) / 8;
  }

  // Of at most 2x2 samples.
  WL_DEVICE float farthest(const Samples& samples) const {
    const ivec2 last = samples.first + samples.size - 1;
    return fmaxf(fmaxf(depth_of(nearest(samples.first)), depth_of(nearest(last))),
                 fmaxf(depth_of(nearest({samples.first.x, last.y})), depth_of(nearest({last.x, samples.first.y}))));
  }

  WL_DEVICE WarpWalk::Opened draw(u32 item, bool exists) const {
    const Hull hull = tree_.hull(exists ? item : 0);
    const Shape shape = shape_of(hull);
    const Span span = span_of(shape);
    const Samples samples = samples_in(span);
    const bool is_surfel = tree_.is_surfel(item);
    bool shows = all_of(exists, samples.count() > 0, may_show(shape));
    if (all_of(shows, samples.size.x <= 2, samples.size.y <= 2)) {
      shows = farthest(samples) >= shape.centre.z - shape.half.z;
    }
    if (all_of(shows, is_surfel, shape.centre.z < 4 * largest_of(shape.half))) shows = !overhangs(item, hull, shape);
    const float width = fmaxf(span.high.x - span.low.x, span.high.y - span.low.y);
    const bool drawn = any_of(is_surfel, width < options_.coarseness * trust_in(hull.fit()));
    const bool is_large = all_of(shows, drawn, samples.count() > most_for_a_lane);

    // A cluster about one sample is opened only if that sees its hull.
    if (all_of(shows, !is_large, any_of(drawn, samples.count() == 1))) {
      shows = false;
      ivec2 sample = samples.first;
      WL_NO_UNROLL
      for (i32 left = samples.count(); left > 0; --left) {
        shows |= test(shape, item, hull.opacity(), sample, drawn);
        if (++sample.x == samples.first.x + samples.size.x) sample = {samples.first.x, sample.y + 1};
      }
    }
    for (u32 large = warp_.ballot(is_large); large != 0;) draw_together(warp_.shuffle(item, take_highest_bit(large)));
    return {all_of(shows, !drawn) ? hull.children : Run::none(), shape.centre.z};
  }

  WL_DEVICE void draw_together(u32 item) const {
    const Hull hull = tree_.hull(item);
    const Shape shape = shape_of(hull);
    const Samples samples = samples_in(span_of(shape));
    const u32 row_bits = highest_bit(2 * samples.size.x - 1);
    for (u32 i = warp_.lane; i < static_cast<u32>(samples.size.y) << row_bits; i += simt::warp_size) {
      const ivec2 step(i & low_bits(row_bits), i >> row_bits);
      if (step.x < samples.size.x) test(shape, item, hull.opacity(), samples.first + step, true);
    }
  }

  WL_DEVICE void resolve(Sums& sums) const {
    for (i32 i = warp_.lane; i < side * (last_.y + 1); i += simt::warp_size) {
      const u64 key = shared_.nearest[i];
      if (key == 0) continue;
      const vec3 ray = direction(vec2(i % side, i / side));
      const float squared = glm::dot(ray, ray), weight = glm::dot(ray, normal_) / (squared * squared);
      const auto item = static_cast<u32>(key);
      sums.open += item == nothing ? weight : 0;
      sums.blocked += item == nothing ? 0 : weight;
      if (options_.lit && item != nothing) sums.seen += weight * tree_.radiance(item, unturned(-ray));
    }
  }

  // Whether the surface at a sample is well in front of both an emitter and its plane.
  WL_DEVICE bool hides(ivec2 sample, const Shape& emitter) const {
    const u64 key = nearest(sample);
    if (static_cast<u32>(key) == nothing) return false;
    const vec3 to_emitter = emitter.centre - direction(vec2(sample)) * depth_of(key);
    const float pixel = pitch_ * emitter.centre.z, facing = glm::dot(emitter.normal, emitter.centre) < 0 ? -1 : 1;
    return to_emitter.z > emitter.half.z + pixel / 4 &&
           facing * (glm::dot(emitter.normal, to_emitter) + emitter.middle) > emitter.thickness + pixel / 8;
  }

  // Emitters may be bright and smaller than a pixel, so their form factors are worked out, and the cube only says
  // which are hidden. Each belongs to the tile that its centre is on.
  WL_DEVICE Run add_emitter(u32 item, vec3& sum) const {
    const Hull hull = tree_.hull(item);
    Shape shape = shape_of(hull);
    const Span span = span_of(shape);
    if (!may_show(shape) || samples_in({span.low - 1.0F, span.high + 1.0F}).count() == 0) return Run::none();
    const bool is_surfel = tree_.is_surfel(item);
    if (!is_surfel && 4 * largest_of(shape.half) > pitch_ * largest_of(glm::abs(shape.centre))) return hull.children;

    const vec3 offset =
        (is_surfel ? tree_.surfel_light(item).position(hull) : hull.centre + hull.normal() * shape.middle) -
        receiver_.position;
    const vec3 across = glm::abs(offset), at = turned(offset);
    const u32 axis = across.x == largest_of(across) ? 0 : 2 - static_cast<u32>(across.y == largest_of(across));
    if (axis != axis_ || !(at.z > 0)) return Run::none();
    const ivec2 sample = ivec2(glm::floor(vec2(at) * (0.9999F * scale_ / at.z) + origin_ + receiver_.jitter));
    const float distance = glm::length(at), height = glm::dot(at, normal_);
    if (!image::is_inside(sample, last_ + 1) || height <= receiver_.size / 2) return Run::none();
    if (distance >= options_.reach || hides(sample, shape)) return Run::none();
    const vec3 to_receiver = -offset / distance;
    const float area = is_surfel ? hull.area * fabsf(glm::dot(hull.normal(), to_receiver))
                                 : tree_.cluster_light(item).projected_area(to_receiver, hull.area);
    sum += tree_.radiance(item, to_receiver) *
           (area * height / distance / (sampling::turn / 2 * distance * distance + hull.area));
    return Run::none();
  }

  const Tree& tree_;
  const CubeOptions& options_;
  const Receiver& receiver_;
  simt::Warp warp_;
  Shared& shared_;
  u32 axis_;
  float sign_;
  ivec2 last_;           // of the samples
  float scale_, pitch_;  // pixels in a length of 1 on the face, and a pixel's width
  vec2 origin_;          // where the face's middle lies among the samples
  vec3 normal_;
};

// Irradiance over pi, and the open share of the sky, in every lane.
WL_DEVICE vec4 gather_cube(const Tree& tree, const CubeOptions& options, const Receiver& receiver, simt::Warp warp,
                           CubeTile::Shared& shared) {
  CubeTile::Sums sums;
  for (u32 face = 0; face < 6; ++face) {
    for (ivec2 first(0); first.y < options.side;) {
      CubeTile(tree, options, receiver, warp, shared, face, first).add_to(sums);
      first = first.x + CubeTile::side < options.side ? first + ivec2(CubeTile::side, 0)
                                                      : ivec2(0, first.y + CubeTile::side);
    }
  }
  const auto total = [&](float value) {
    WL_UNROLL
    for (u32 flipped = 16; flipped > 0; flipped /= 2) {
      value += bit_cast<float>(warp.shuffle_xor(bit_cast<u32>(value), flipped));
    }
    return value;
  };
  const float open = total(sums.open), blocked = total(sums.blocked), weight = fmaxf(open + blocked, 1e-30F);
  const vec3 light = (sums.seen + options.sky * sums.open) / weight + sums.given;
  return {total(light.r), total(light.g), total(light.b), blocked > 0 ? open / weight : 1};
}

}  // namespace warpline::points
