#include "capture/epiphany/chip.h"

uint32_t register_address(unsigned number)
{
	/* Runs of registers that follow each other. */
	static const struct {
		unsigned first;
		uint32_t offset;
	} runs[] = { { 0, 0 },	    { 64, 0x400 },  { 68, 0x414 }, { 77, 0x440 },
		     { 78, 0x448 }, { 79, 0x70c },  { 80, 0x438 }, { 82, 0x604 },
		     { 84, 0x500 }, { 100, 0x700 }, { 103, 0x710 } };
	size_t run = COUNT_OF(runs) - 1;

	while (runs[run].first > number)
		run--;
	return REGISTERS_START + runs[run].offset + (number - runs[run].first) * 4;
}

void chip_close(struct chip *chip)
{
	if (!chip)
		return;
	chip->close(chip);
	array_free(&chip->cores);
	array_free(&chip->dram);
	free(chip->identity);
	free(chip);
}
