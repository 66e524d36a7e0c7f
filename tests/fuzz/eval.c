/* The text of eval(), and the rendering of what it gives, in a C++ and a Fortran frame. */
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/queries.h"

#include "lib/base/text.h"

void fuzz_make_seeds(void)
{
	static const char *const seeds[] = {
		"grid[1][2] + *numbers[0] - sizeof(struct Node) % 3",
		"first.next->self.count ? bits.wide << 2 : (unsigned long)$sp",
		"*(std::string *)&nested[0][1]",
		"*(Derived *)&large[8]",
		"(Colour)5 == BLUE",
		"((uint8_t *)greeting)[1] != 'a' && !truths[2] || ~seed",
		"(float)extended / 1e3f",
		"&varying[1] - varying + ::solver::steps",
		"*(Bits *)$rbp",
		"per_thread ^ 0x7fUL",
	};

	for (size_t i = 0; i < COUNT_OF(seeds); i++)
		fuzz_add_seed(text_bytes(seeds[i]));
	fuzz_shell(
		"g++ -g -O1 -o cc $SOURCE/tests/targets/values.cc; snapshot-of '-o cc.core' ./cc;"
		"gfortran -g -o f90 $SOURCE/tests/targets/values.f90;"
		"snapshot-of '-o f90.core' ./f90;"
		"panalyze cc.core f90.core --format csv --sql \"select name from globals "
		"where module like '$PWD/%%' and name not like '%%std::%%' union "
		"select name from variables join frames using (thread, depth) "
		"where module like '$PWD/%%'\" | split -l 1 - corpus/name-;"
		"echo 'matrix(1, 2)%%x' >corpus/fortran");
}

void fuzz_start(void)
{
	struct buffer core = load_file("cc.core"), fortran = load_file("f90.core");

	queries_prepare("select eval(?1, thread, depth) from frames where thread = 1 and "
			"function = 'with_locals';"
			"select eval(?1, (select max(thread) from threads), 2)");
	FUZZ_CHECK(queries_open((struct bytes){ core.data, core.size }) &&
		   queries_open((struct bytes){ fortran.data, fortran.size }));
}

void fuzz_one(struct bytes input)
{
	queries_run(input);
}
