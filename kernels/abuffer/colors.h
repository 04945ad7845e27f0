// Where a fragment's colour comes from, and where a pixel's goes. All are linear and premultiplied.
// A fragment is stored without its colour, and is shaded at its pixel's centre when that is needed.
#pragma once

#include "kernels/abuffer/layer.h"
#include "kernels/raster/program.h"
#include "kernels/shading/materials.h"

namespace warpline::abuffer {

// Any of the rasterizer's shaders. A fragment that is discarded is wholly transparent.
template <class VertexShader, class FragmentShader>
struct ShadedColors {
  static constexpr bool is_light = false;
  raster::Frame frame;
  VertexShader vertex;
  FragmentShader fragment;

  WL_DEVICE vec4 operator()(const Pixel& pixel, Layer layer) const {
    raster::PrimitiveShading<VertexShader, FragmentShader> shading;
    shading.prepare(frame, vertex, fragment, layer.id(), pixel.at);
    shading.front = layer.front();
    u32 coverage = 1;
    const vec4 color =
        shading.shade(fragment, frame, pixel.at, ivec2(0), raster::depth_key(layer.depth(), ~layer.id()), coverage);
    return coverage != 0 ? color : vec4(0);
  }
};

// The built-in ones, by a shorter way.
struct MaterialColors : ShadedColors<shading::SurfaceVertexShader, shading::MaterialShader> {
  WL_DEVICE vec4 operator()(const Pixel& pixel, Layer layer) const {
    const raster::DepthKey key = raster::depth_key(layer.depth(), ~layer.id());
    auto surface = shading::SurfacePoint::of(frame, fragment.scene, key, pixel.at).fragment;
    surface.front = layer.front();
    const vec4 color = fragment(surface);
    return surface.coverage != 0 ? color : vec4(0);
  }
};

struct GivenColors {
  static constexpr bool is_light = true;
  shading::FlatShader shader;

  WL_DEVICE vec4 operator()(const Pixel& /*pixel*/, Layer layer) const {
    raster::Fragment<raster::NoVaryings> unread{};
    return shader(unread, shader.colors[layer.id()]);
  }
};

// Either, for kernels that are not worth compiling twice.
struct AnyColors {
  GivenColors given;
  MaterialColors materials;

  WL_DEVICE bool is_given() const { return given.shader.colors != nullptr; }
  WL_DEVICE vec4 operator()(const Pixel& pixel, Layer layer) const {
    return is_given() ? given(pixel, layer) : materials(pixel, layer);
  }
};

WL_DEVICE vec4 over(vec4 front, vec4 back) {
  const float showing = 1 - front.a;
  return {fmaf(back.r, showing, front.r), fmaf(back.g, showing, front.g), fmaf(back.b, showing, front.b),
          fmaf(back.a, showing, front.a)};
}

// It keeps what still shows, and not its complement, which would round away the share of deep layers.
struct alignas(16) FrontToBack {
  vec3 light;
  float showing;

  static WL_DEVICE FrontToBack empty() { return {vec3(0), 1}; }
  WL_DEVICE void add(vec4 behind) {
    light = {fmaf(behind.r, showing, light.r), fmaf(behind.g, showing, light.g), fmaf(behind.b, showing, light.b)};
    showing = fmaf(-behind.a, showing, showing);
  }
  WL_DEVICE void add(const FrontToBack& behind) {
    light += behind.light * showing;
    showing *= behind.showing;
  }
  WL_DEVICE vec4 color() const { return {light, 1 - showing}; }
};

// A frame's samples are drawn one after another, and each adds its share.
struct Picture {
  Aligned4* colors;
  raster::Plane<Aligned4> backdrop;
  u32 sample = 0, samples = 1;
  float share = 1;

  WL_DEVICE void store(u32 pixel, vec4 layers) const {
    const vec4 color = over(layers, backdrop.load(size_t{pixel} * samples + sample, false).value) * share;
    simt::store_streaming(colors + pixel, {sample == 0 ? color : color + Aligned4(colors[pixel]).value});
  }
};

// The resolver that makes a picture.
template <class Colors>
struct Blend {
  static constexpr bool is_light = Colors::is_light;
  using State = FrontToBack;
  using Shaded = Aligned4;
  Colors colors;
  Picture picture;

  WL_DEVICE FrontToBack begin(const Pixel& /*pixel*/) const { return FrontToBack::empty(); }
  WL_DEVICE Shaded shade(const Pixel& pixel, Layer layer) const { return {colors(pixel, layer)}; }
  WL_DEVICE void add(FrontToBack& sum, const Pixel& /*pixel*/, Layer /*layer*/, Shaded color) const {
    sum.add(color.value);
  }
  WL_DEVICE void join(FrontToBack& sum, const FrontToBack& behind) const { sum.add(behind); }
  WL_DEVICE void end(const Pixel& pixel, const FrontToBack& sum) const { picture.store(pixel.index, sum.color()); }
};

}  // namespace warpline::abuffer
