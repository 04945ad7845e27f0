#include "pipelines/pass.h"
#include "pipelines/srgb_table.h"

namespace warpline {
namespace {

class EncodeSrgb final : public Pass {
 public:
  void describe(Ports& pass) override {
    pass.input("image", image_, "linear colour");
    pass.file("destination", destination_, "the file that the result is for; only a PNG's RGBA is encoded",
              Need::optional);
    pass.output("output", output_, "uint32 with a byte each of R, G, B and straight alpha, or else the image as it is");
  }

  void prepare(const Context& context) override {
    if (table_.size() == 0) table_ = context.device.upload(srgb_table());
  }

  void record(simt::Stream& stream) override {
    const bool for_png = destination_.empty() || lowercase(destination_.extension().string()) == ".png";
    if (!for_png || image_->element != Element::f32 || image_->channels != 4) {
      output_.set(*image_);
      return;
    }
    const Array& encoded = output_.set(Array::allocate(stream, Element::u32, Meaning::color, image_->size));
    stream.for_each("image.encode", encoded.count(),
                    image::EncodeColors{image_->data<Aligned4>(), table_.data(), encoded.data<u32>()});
  }

 private:
  Input<Array> image_;
  std::filesystem::path destination_;
  simt::Buffer<u8> table_;
  Output<Array> output_;
};

const Registration<EncodeSrgb> registration(
    "encode_srgb", "Encodes a picture as 8-bit sRGB on the device, so that a quarter of the bytes go to the host");

}  // namespace
}  // namespace warpline
