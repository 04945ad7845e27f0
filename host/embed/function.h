// A pass or a pipeline, called on the caller's own arrays. See docs/cpp.md.
#pragma once

#include "host/embed/values.h"

namespace warpline {

class Feed;
class Scheduler;

struct Callee {
  enum class Kind : u8 { pass, pipeline };
  Kind kind;
  std::string name;  // a pipeline's may be a file's
  // A pass's ports; or a pipeline's output flags, its "outputs", or any "node.port". "grid" is the origin and voxel
  // size of the voxels named before it. With none, a pipeline writes its files as `warpline run` does.
  std::vector<std::string> outputs;
};

class Function {
 public:
  Function(std::shared_ptr<simt::Device> device, Callee callee);
  Function(const Function&) = delete;
  ~Function();

  // Gives one tensor for each output, complete and checked, on the device. Each is the caller's for as long as its
  // `owner` lives. Calls are quickest while the values' names, order and kinds stay the same.
  std::vector<Tensor> operator()(const Values& values);

  // Before a call, `device().follow(stream)` orders it after the work in a stream of the caller's.
  simt::Device& device() const { return *device_; }
  // Runs the last call's kernels again, so its arrays must still be there, and gives their seconds on the device.
  double time_frame();

 private:
  struct Target {
    std::string key;  // "node.key"
    Feed* feed;       // null for a parameter
  };
  struct Bound {
    std::string name;
    size_t kind;
    Setting last;
    bool names_file = false;          // which may have changed, though its name has not
    std::optional<std::string> text;  // of a camera file
    std::vector<Target> targets;
  };
  struct Builder;

  bool fits(const Values& values) const;
  bool may_guess(const Values& values) const;
  void assign(const Values& values, bool may_guess);
  bool render_by_guessing(const Values& values);
  Tensor hand_over(const Tensor& result);

  std::shared_ptr<simt::Device> device_;
  Callee callee_;
  std::vector<Bound> bound_;
  std::vector<std::string> results_;
  bool writes_files_ = false;
  std::unique_ptr<Scheduler> scheduler_;
};

// What a pipeline gives if no outputs are named: what it writes by default, or else its "outputs".
std::vector<std::string> default_outputs(const std::string& pipeline);

}  // namespace warpline
