/* Arithmetic on integers and floats of up to 64 bits, for DWARF expressions and for eval(). */
#pragma once

#include "lib/debuginfo/location.h"

struct operand operand_from_real(double real, uint8_t size);
/* To the type that `target` has. */
struct operand operand_convert(struct operand from, struct operand target);

/* `code` is a DW_OP_. Both operands have one type, with a size. False if there is no result. */
bool operand_unary(uint8_t code, struct operand *operand);
bool operand_binary(uint8_t code, struct operand left, struct operand right, struct operand *ret);
bool is_comparison(uint8_t code);
