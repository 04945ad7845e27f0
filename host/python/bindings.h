// The parts of the module `warpline._core`.
#pragma once

#include <nanobind/nanobind.h>

#include "pipelines/setting.h"

namespace warpline::python {

namespace nb = nanobind;

// A switch, a number, text, a path, or numbers nested to any depth.
Setting to_setting(nb::handle object);
// File names, and messages with them, need not be UTF-8.
nb::str to_text(const std::string& bytes);

void bind_calls(nb::module_& module);
void bind_batches(nb::module_& module);

}  // namespace warpline::python
