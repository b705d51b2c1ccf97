fprof_library(push USES commands PACKAGES libcurl inih)

# A program of its own, so that fprofctl does not load libcurl.
add_executable(fprof-push main.c)
target_link_libraries(fprof-push PRIVATE push)
install(TARGETS fprof-push DESTINATION ${FPROF_HELPER_DIR})
