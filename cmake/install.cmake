# A folder that can be moved to any machine with a C++ runtime as new as this one's, and a driver if it has a GPU.
install(TARGETS warpline ${installed_programs} RUNTIME_DEPENDENCY_SET needed RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
install(RUNTIME_DEPENDENCY_SET needed DESTINATION lib
        PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+|cuda)\\.so")
file(GLOB shipped_pipelines CONFIGURE_DEPENDS pipelines/*.json)
install(FILES ${shipped_pipelines} DESTINATION share/warpline/pipelines)
install(FILES LICENSE DESTINATION share/warpline)
