/* Split DWARF: units whose contents lie in .dwo files. */
#pragma once

#include "lib/debuginfo/units.h"

/* As the compiler recorded it; NULL for a unit that is not split. */
const char *split_unit_path(struct unit *unit);
struct elf_file *split_unit_find(struct unit *unit);
/* Sets the unit's root. */
bool split_unit_open(struct unit *unit);
