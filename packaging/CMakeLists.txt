configure_file(install.cmake.in install.cmake @ONLY)
install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/install.cmake)
install(FILES fprof.sysusers DESTINATION lib/sysusers.d RENAME fprof.conf)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR})

# The archive takes this machine's libraries, and the reference is written by programs of this build.
if(NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(archive)
  add_subdirectory(reference)
endif()
