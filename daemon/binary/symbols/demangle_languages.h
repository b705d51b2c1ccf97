/* The symbols of OCaml, Fortran and Cython, which no library demangles. */
#pragma once

#include <stdbool.h>

#include "common/name_parts.h"

/* Whether it is a procedure of a module or of another procedure, as gfortran or flang writes those. */
bool symbol_is_fortran(const char *symbol);

/* Rewrites the parts if their name is such a symbol. In C++, Cython's have been through that demangler first. */
void demangle_languages(struct name_parts *parts);
