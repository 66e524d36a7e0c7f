/* What a GPU architecture adds to DWARF. */
#pragma once

#include "lib/debuginfo/location.h"

struct dialect {
	/* The operands of each of its operations, spelt as in expression.c; or NULL for none. */
	const char *const *operands;
	void (*execute)(struct machine *machine, const struct operation *operation);

	/* For a DW_AT_address_class. */
	enum memory_space (*space_of_class)(uint64_t address_class);
	/* Where a pointer really leads. Its space becomes SPACE_UNKNOWN if that cannot be told. */
	struct pointer (*resolve)(const struct context *context, struct pointer pointer);

	/* For a number that the compiler gave a variable: false if it is a machine register's. */
	bool (*read_virtual_register)(const struct context *context, uint64_t number,
				      enum status *status, struct bytes *ret);
	/* The DWARF numbers of registers that no call changes. */
	struct range constant_registers;
	/* Sets the pc from what the call left, and the lanes that made it. NULL: the dump lists
	 * them. */
	bool (*decode_return)(const struct thread *thread, uint64_t saved, struct frame *caller);
	/* The one spelling of an address that has several. May be NULL. */
	uint64_t (*canonical)(uint64_t address);
};
