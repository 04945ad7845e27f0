#include "bench/filter_peers.h"

#if defined(__CUDACC__) && __has_include(<cufft.h>) && __has_include(<cusparse.h>)
#include <cufft.h>
#include <cusparse.h>
#include <dlfcn.h>

#include <cstdio>

#include "pipelines/bokeh/images.h"

namespace warpline::bench {
namespace {

using image::View;

void* load(const std::string& stem, int version) {
  const std::string name = stem + ".so." + std::to_string(version);
  void* library = dlopen(name.c_str(), RTLD_LAZY);
  if (library == nullptr) {
    std::fprintf(stderr, "warpline: %s is not on the library path, so it is not timed\n", name.c_str());
  }
  return library;
}

void* cufft() {
  static void* const library = load("libcufft", CUFFT_VER_MAJOR);
  return library;
}

void* cusparse() {
  static void* const library = load("libcusparse", CUSPARSE_VER_MAJOR);
  return library;
}

template <class Function, class... Arguments>
void call(void* library, const char* name, Arguments... arguments) {
  auto* function = reinterpret_cast<Function*>(dlsym(library, name));
  if (function == nullptr || function(arguments...) != 0) throw std::runtime_error(std::string(name) + " failed");
}
#define WL_CALL(library, function, ...) call<decltype(function)>(library(), #function, __VA_ARGS__)

// `Step` has a call operator that takes a CUDA stream.
template <class Step>
void submit(simt::Stream& stream, std::string_view name, const Step& step) {
  static const simt::Entry entry{.cuda_call = [](const void* arguments, void* cuda_stream) {
    (*static_cast<const Step*>(arguments))(static_cast<cudaStream_t>(cuda_stream));
  }};
  stream.submit(name, entry, uvec3(1), step);
}

// The next even length whose factors cuFFT is quick at.
int smooth(int length) {
  for (length += length % 2;; length += 2) {
    int rest = length;
    for (const int factor : {2, 3, 5, 7}) {
      while (rest % factor == 0) rest /= factor;
    }
    if (rest == 1) return length;
  }
}

struct Pad {
  View in, planes;
  ivec2 size, reach;
  bool repeats_edge;
  WL_DEVICE void operator()(i32 x, i32 y, i32 /*channel*/) const {
    for (i32 channel = 0; channel < in.channels; ++channel) {
      planes.at(x, channel * size.y + y, 0) =
          repeats_edge || in.holds(x, y) ? in.nearest(x - reach.x, y - reach.y, channel) : 0;
    }
  }
};

struct Multiply {
  float2* spectra;
  const float2* filter;
  size_t points;
  i32 channels;
  float scale;
  WL_DEVICE void operator()(size_t i) const {
    const float2 b = filter[i];
    for (i32 channel = 0; channel < channels; ++channel) {
      float2& a = spectra[channel * points + i];
      a = {(a.x * b.x - a.y * b.y) * scale, (a.x * b.y + a.y * b.x) * scale};
    }
  }
};

struct Crop {
  View planes, out;
  ivec2 size, first;
  WL_DEVICE void operator()(i32 x, i32 y, i32 channel) const {
    out.at(x, y, channel) = planes.at(x + first.x, channel * size.y + y + first.y, 0);
  }
};

class FftPlan {
 public:
  struct Step {
    cufftHandle handle;
    cufftType type;
    float* planes;
    float2* spectra;
    void operator()(cudaStream_t stream) const {
      WL_CALL(cufft, cufftSetStream, handle, stream);
      type == CUFFT_R2C ? WL_CALL(cufft, cufftExecR2C, handle, planes, spectra)
                        : WL_CALL(cufft, cufftExecC2R, handle, spectra, planes);
    }
  };

  FftPlan(ivec2 size, cufftType type, int batch) : type_(type) {
    int sides[] = {size.y, size.x};
    WL_CALL(cufft, cufftPlanMany, &handle_, 2, sides, nullptr, 1, 0, nullptr, 1, 0, type, batch);
  }
  FftPlan(const FftPlan&) = delete;
  ~FftPlan() { reinterpret_cast<decltype(&cufftDestroy)>(dlsym(cufft(), "cufftDestroy"))(handle_); }

  Step on(float* planes, float2* spectra) const { return {handle_, type_, planes, spectra}; }

 private:
  cufftHandle handle_ = 0;
  cufftType type_;
};

class Cufft final : public Pass {
 public:
  void describe(Ports& pass) override {
    pass.input("image", image_, "");
    pass.input("kernel", kernel_, "");
    pass.output("output", output_, "");
  }

  void prepare(const Context& context) override {
    const ivec2 least_size = ivec2(image_->size + kernel_->size) - 1;
    size_ = {smooth(least_size.x), smooth(least_size.y)};
    forwards_ = std::make_unique<FftPlan>(size_, CUFFT_R2C, image_->channels);
    backwards_ = std::make_unique<FftPlan>(size_, CUFFT_C2R, image_->channels);
    filter_ = context.device.allocate<float2>(static_cast<size_t>(size_.x / 2 + 1) * size_.y);
    const FftPlan once(size_, CUFFT_R2C, 1);
    simt::Stream stream(context.device.shared_from_this());
    stream.run([&] {
      const bokeh::Scratch plane(stream, {nullptr, size_});
      bokeh::for_each_value(stream, "cufft.pad", plane, Pad{bokeh::view_of(*kernel_), plane, size_, ivec2(0), false});
      submit(stream, "cufft.forwards", once.on(plane.data, filter_.data()));
    });
  }

  void record(simt::Stream& stream) override {
    const View in = bokeh::view_of(*image_), out = bokeh::view_of(output_.set(bokeh::allocate_like(stream, *image_)));
    const ivec2 reach = ivec2(kernel_->size) / 2;
    const bokeh::Scratch planes(stream, {nullptr, {size_.x, size_.y * in.channels}});
    const auto spectra = stream.allocate<float2>(filter_.size() * in.channels);
    bokeh::for_each_value(stream, "cufft.pad", {nullptr, size_}, Pad{in, planes, size_, reach, true});
    submit(stream, "cufft.forwards", forwards_->on(planes.data, spectra.data()));
    stream.for_each("cufft.multiply", filter_.size(),
                    Multiply{spectra.data(), filter_.data(), filter_.size(), in.channels, 1.0F / size_.x / size_.y});
    submit(stream, "cufft.backwards", backwards_->on(planes.data, spectra.data()));
    bokeh::for_each_value(stream, "cufft.crop", out, Crop{planes, out, size_, 2 * reach});
  }

 private:
  Input<Array> image_, kernel_;
  Output<Array> output_;
  ivec2 size_{0};
  std::unique_ptr<FftPlan> forwards_, backwards_;
  simt::Buffer<float2> filter_;
};

class Cusparse final : public Pass {
 public:
  Cusparse() { WL_CALL(cusparse, cusparseCreate, &handle_); }
  Cusparse(const Cusparse&) = delete;
  ~Cusparse() override { reinterpret_cast<decltype(&cusparseDestroy)>(dlsym(cusparse(), "cusparseDestroy"))(handle_); }

  void describe(Ports& pass) override {
    pass.input("image", image_, "");
    pass.output("output", output_, "");
  }

  // Its time does not depend on the coefficients, so they are those of one radius everywhere.
  void prepare(const Context& context) override {
    constexpr float link = 32;
    solves_.clear();
    memory_.clear();
    const auto kept = [&](const auto& buffer) { return memory_.emplace_back(buffer.memory()), buffer.data(); };
    for (const u32 length : {image_->size.x, image_->size.y}) {
      std::vector<float> lower(image_->count(), -link), upper = lower, middle(image_->count(), 1 + 2 * link);
      for (size_t first = 0; first < lower.size(); first += length) {
        lower[first] = upper[first + length - 1] = 0;
        middle[first] = middle[first + length - 1] = 1 + link;
      }
      simt::Device& device = context.device;
      Solve solve{handle_,
                  kept(device.upload(lower)),
                  kept(device.upload(middle)),
                  kept(device.upload(upper)),
                  kept(device.upload(image_->download<float>(device))),
                  nullptr,
                  static_cast<int>(length),
                  static_cast<int>(image_->count() / length)};
      size_t bytes = 0;
      WL_CALL(cusparse, cusparseSgtsv2StridedBatch_bufferSizeExt, handle_, solve.length, solve.lower, solve.middle,
              solve.upper, solve.values, solve.lines, solve.length, &bytes);
      solve.workspace = kept(device.allocate<std::byte>(bytes));
      solves_.push_back(solve);
    }
    output_.set(*image_);
  }

  void record(simt::Stream& stream) override {
    submit(stream, "cusparse.rows", solves_[0]);
    submit(stream, "cusparse.columns", solves_[1]);
  }

 private:
  struct Solve {
    cusparseHandle_t handle;
    float *lower, *middle, *upper, *values;
    void* workspace;
    int length, lines;
    void operator()(cudaStream_t stream) const {
      WL_CALL(cusparse, cusparseSetStream, handle, stream);
      WL_CALL(cusparse, cusparseSgtsv2StridedBatch, handle, length, lower, middle, upper, values, lines, length,
              workspace);
    }
  };

  Input<Array> image_;
  Output<Array> output_;
  cusparseHandle_t handle_ = nullptr;
  std::vector<Solve> solves_;
  std::vector<std::shared_ptr<void>> memory_;
};

}  // namespace

bool has_cufft() { return cufft() != nullptr; }
bool has_cusparse() { return cusparse() != nullptr; }
std::unique_ptr<Pass> make_cufft() { return std::make_unique<Cufft>(); }
std::unique_ptr<Pass> make_cusparse() { return std::make_unique<Cusparse>(); }

}  // namespace warpline::bench

#else

namespace warpline::bench {

bool has_cufft() { return false; }
bool has_cusparse() { return false; }
std::unique_ptr<Pass> make_cufft() { return nullptr; }
std::unique_ptr<Pass> make_cusparse() { return nullptr; }

}  // namespace warpline::bench

#endif
