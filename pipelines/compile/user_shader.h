// The part of a pass that takes a user's source file: the key "shader", and the keys and inputs of its `Params`.
#pragma once

#include <deque>

#include "kernels/user/values.h"
#include "pipelines/array.h"
#include "pipelines/compile/user_source.h"

namespace warpline {

class UserShader {
 public:
  void describe(Ports& pass, std::string about, Need need);

  explicit operator bool() const { return source_ != nullptr; }
  const std::shared_ptr<const UserSource>& source() const { return source_; }

  bool calls(const std::string& function) const { return source_ && source_->calls(function); }
  // Without a file, neither throws.
  void require(const std::string& function) const;
  void refuse(const std::vector<std::string>& functions, std::string_view reason) const;

  // The first that is connected, or null.
  const Array* first_image() const;
  // For one of a frame's views. An image has either one view or as many as the frame.
  user::Values values(u32 view = 0, u32 views = 1) const;

 private:
  struct ImageInput {
    const UserSource::Member* member;
    Input<Array> input;
  };

  void declare(Ports& pass, const UserSource::Member& member);
  void store(const UserSource::Member& member, const Numbers& numbers);

  std::shared_ptr<const UserSource> source_;
  user::Values values_{};
  std::deque<ImageInput> images_;
};

}  // namespace warpline
