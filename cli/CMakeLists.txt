add_subdirectory(analysis)
add_subdirectory(formats)
add_subdirectory(render)
add_subdirectory(commands)
add_subdirectory(push)

add_executable(fprofctl main.c)
target_link_libraries(fprofctl PRIVATE commands)
install(TARGETS fprofctl)
