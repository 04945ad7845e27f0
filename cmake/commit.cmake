# Writes the commit that is being built to HEADER, for the provenance of benchmark results.
execute_process(COMMAND git describe --always --dirty --abbrev=12 OUTPUT_VARIABLE commit
                OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT commit)
  set(commit unknown)
endif()
file(CONFIGURE OUTPUT ${HEADER} CONTENT "#pragma once\n#define WARPLINE_COMMIT \"${commit}\"\n")
