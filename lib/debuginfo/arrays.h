/* Arrays and strings, whose bounds may be known only at run time. */
#pragma once

#include "lib/debuginfo/values.h"

/* Whether it has elements: an array, or a std::vector. */
bool value_is_sequence(const struct value *value);

/*
 * Works out a sequence's dimensions. The rank stays 0 for an array that is not allocated, and for
 * a std::vector whose members make no sense, as before its construction.
 */
struct value value_with_bounds(const struct value *sequence);
/* `position` counts from 0, whatever the lower bound. */
struct value value_element(const struct value *bounded, int64_t position);
struct type *value_element_type(const struct value *bounded);

/* Where the characters of a Fortran string or std::string lie, and how many there are. */
struct value value_characters(const struct value *string, struct maybe *length);

struct maybe value_size(const struct value *value);
