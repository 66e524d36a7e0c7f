/* What is particular to code for NVIDIA's GPUs. */
#pragma once

#include "lib/snapshot/snapshot.h"

/* The registers that a warp's lanes share. All are arrays of 32-bit words. */
enum { NVIDIA_UNIFORM_REGISTERS = 1, NVIDIA_UNIFORM_PREDICATES, NVIDIA_BARRIERS };
