// Compiles kernels on first use, for either executor, and keeps the results on disk.
#pragma once

#include <typeindex>

#include "kernels/simt/stream.h"

namespace warpline {

class UserSource;

class KernelCompiler {
 public:
  // `headers` is the text that declares the kernels. The user's file, if any, follows it.
  void use(const std::string& headers, const std::shared_ptr<const UserSource>& user = nullptr);

  // The kernel of the same name in that text. Its members must have the layout that they have here.
  template <class Kernel>
  const simt::Entry& entry(simt::Device& device) {
    const simt::Entry*& found = entries_[typeid(Kernel)];
    if (found == nullptr) found = &compile(device, typeid(Kernel), sizeof(Kernel));
    return *found;
  }

  template <class Body>
  void for_each_pixel(simt::Stream& stream, std::string_view name, uvec3 extent, const Body& body) {
    using Kernel = simt::ForEachPixel<Body>;
    const uvec3 blocks(divide_up(extent.x, Kernel::side), divide_up(extent.y, Kernel::side), extent.z);
    stream.submit(name, entry<Kernel>(stream.device()), blocks, Kernel{body, extent});
  }

 private:
  const simt::Entry& compile(simt::Device& device, std::type_index kernel, size_t bytes) const;

  std::string headers_;
  std::shared_ptr<const UserSource> user_;
  std::map<std::type_index, const simt::Entry*> entries_;
};

}  // namespace warpline
