add_subdirectory(calls)
add_subdirectory(heap)
add_subdirectory(programs)
add_subdirectory(tools)
