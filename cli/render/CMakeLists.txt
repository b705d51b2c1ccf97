fprof_library(render USES analysis sql)
fprof_embed(render flame_svg_css flame_svg.css)
fprof_embed(render flame_svg_js search.js flame_svg.js)
