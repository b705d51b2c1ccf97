fprof_library(store_format USES common m PACKAGES sqlite3 libzstd)
fprof_embed(store_format schema_sql schema.sql)
