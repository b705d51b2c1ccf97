add_subdirectory(format)
add_subdirectory(migrate)
add_subdirectory(read)
add_subdirectory(write)
add_subdirectory(upkeep)
add_library(schema INTERFACE)
target_link_libraries(schema INTERFACE store_upkeep)

add_subdirectory(sql)
