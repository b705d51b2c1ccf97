/* The options of `flame`, which fprof-web needs too when the output is a page. */
#pragma once

struct flame_options {
    const char *output;
};
