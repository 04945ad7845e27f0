#include "pipelines/pass.h"

namespace warpline {

std::map<std::string, PassType>& pass_types() {
  static std::map<std::string, PassType> types;
  return types;
}

const PassType& find_pass_type(const std::string& name) {
  const auto found = pass_types().find(name);
  if (found != pass_types().end()) return found->second;
  throw std::invalid_argument("there is no pass '" + name + "'" + suggestion(name, keys_of(pass_types())));
}

}  // namespace warpline
