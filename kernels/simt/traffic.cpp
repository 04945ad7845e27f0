#include "kernels/simt/traffic.h"

namespace warpline::simt {

#ifndef WARPLINE_CUDA
std::vector<Traffic> count_traffic(Device& /*device*/, const std::vector<Launch>& /*launches*/, Cache /*cache*/) {
  throw std::runtime_error("this build has no CUDA support");
}

double measure_bandwidth(Device& /*device*/) { throw std::runtime_error("this build has no CUDA support"); }
#endif

}  // namespace warpline::simt
