# gcc 14's ASan wraps b64_ntop, so the linker would take libresolv for unneeded, and the wrapper would call nothing.
set(resolv -Wl,--push-state,--no-as-needed,-lresolv,--pop-state)
fprof_library(web USES commands ${resolv} PACKAGES libevent_extra libevent_core)
fprof_embed(web page_html page/page.html)
fprof_embed(web page_css page/page.css)
# Each module comes after those that it imports.
set(modules dom setup times state ask search controls actions strip series timeline findings labelling picture
  flame treemap chart grid table source who events main)
list(TRANSFORM modules REPLACE ".+" "page/\\0.js")
fprof_embed(web page_js ${PROJECT_SOURCE_DIR}/cli/render/search.js ${modules})
fprof_helper(fprof-web web)
