fprof_library(schema USES common m PACKAGES sqlite3 libzstd)
fprof_embed(schema schema_sql schema.sql)

add_subdirectory(sql)
