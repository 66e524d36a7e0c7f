/* How NVIDIA's GPUs number their registers. */
#pragma once

#include <stdint.h>

/* The sets that a warp's lanes share. Like a lane's own, they are arrays of 32-bit words. */
enum { NVIDIA_UNIFORM_REGISTERS = 1, NVIDIA_UNIFORM_PREDICATES, NVIDIA_BARRIERS };

/* The top byte of a 32-bit place: of a DWARF register number, and of a PTX register's home. */
enum nvidia_class {
	CLASS_PREDICATE = 2,
	CLASS_HALF = 4,
	CLASS_REGISTER,
	CLASS_LOCAL,
	CLASS_LOCAL_BY_REGISTER,
	CLASS_UNIFORM_PREDICATE = 9,
	CLASS_UNIFORM_HALF,
	CLASS_UNIFORM,
};

#define CLASS_SHIFT 24
#define NVIDIA_REGISTER(class, index) ((class) << CLASS_SHIFT | (index))
