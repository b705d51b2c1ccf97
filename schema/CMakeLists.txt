fprof_library(schema USES common m PACKAGES sqlite3 libzstd)

# The schema is compiled in as a string.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS schema.sql)
file(READ schema.sql schema_bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," schema_bytes ${schema_bytes})
file(CONFIGURE OUTPUT schema_sql.c CONTENT "const char schema_sql[] = {@schema_bytes@0};\n")
target_sources(schema PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/schema_sql.c)

add_subdirectory(sql)
