// The passes that bring a caller's values into a graph.
#pragma once

#include "host/embed/values.h"
#include "pipelines/pass.h"

namespace warpline {

class Feed : public Pass {
 public:
  // True if the passes that read it must be prepared again. With `may_guess`, a mesh's box need only enclose it.
  virtual bool take(const Value& value, bool may_guess) = 0;
  // After the frame: false if it has to be made again without guessing.
  virtual bool guessed_right() const { return true; }
  // Of its own launch, if it has one.
  virtual double time() const { return 0; }

  // Setting the parameter "changed" has the scheduler prepare it again.
  void describe(Ports& pass) override { pass.param("changed", changed_, ""); }

 private:
  bool changed_ = false;
};

// `type` is a port's. An array that is `read_on_host` is there when passes are prepared, and not only in the frame.
std::unique_ptr<Feed> make_feed(std::string_view type, const std::shared_ptr<simt::Device>& device, bool read_on_host);

}  // namespace warpline
