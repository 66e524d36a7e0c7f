/* The dynamic linker's list of loaded modules. */
#pragma once

#include "lib/debuginfo/program.h"

struct link_entry {
	uint64_t address; /* of the entry itself */
	uint64_t bias, name, dynamic;
};

typedef ARRAY(struct link_entry) link_list;

/* In load order; empty for a static program. */
void link_map_read(struct program *program, link_list *out);

/* For a core that does not name its files, as those of qemu and of old kernels do not. */
void link_map_add_modules(struct program *program);

/* Where the dynamic linker bound a module's uses of a variable, if it has any such uses. */
struct maybe link_map_bound_address(struct program *program, struct loaded_module *module,
				    const char *name);
/* The symbol whose address the dynamic linker keeps at `slot`; or NULL. */
const char *link_map_slot_name(struct program *program, struct loaded_module *module,
			       uint64_t slot);
bool link_map_imports(struct program *program, struct loaded_module *module, const char *name);
