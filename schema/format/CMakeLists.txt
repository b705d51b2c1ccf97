fprof_library(store_format USES store_model m PACKAGES sqlite3 libzstd)
fprof_embed(store_format schema_sql schema.sql)
