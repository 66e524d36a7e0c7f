/* DWARF expressions of any bytes, as the location of a variable in a real frame. */
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/queries.h"

#include "analyze/strands.h"
#include "lib/debuginfo/dialect.h"
#include "lib/debuginfo/render.h"
#include "lib/debuginfo/scopes.h"

struct site {
	struct context context;
	const struct variable *variable;
};

static ARRAY(struct site) sites;
static struct arena scratch;

static void find_sites(void)
{
	struct buffer core = load_file("values.core");

	queries_prepare("");

	struct world *world = queries_open((struct bytes){ core.data, core.size });

	array_each(actor, &world->actors) {
		const struct lane *lane = thread_first_lane(actor->thread);

		array_each(call, &lane_strand(world, actor, lane)->calls) {
			struct context context = lane_context(actor, lane, call, NULL, &scratch);
			const struct variable_list *list = place_variables(&context, call->place);

			for (size_t i = 0; i < list->count; i++)
				array_add(&sites, context, &list->items[i]);
		}
	}
	FUZZ_CHECK(sites.count);
}

/* The seeds are what the compiler wrote, after a byte that chooses the variable. */
static void add_seed(size_t site, const uint8_t *data, size_t size)
{
	AUTO_BUFFER seed = { 0 };

	buffer_add_number(&seed, site, 1);
	buffer_add(&seed, data, size);
	fuzz_add_seed((struct bytes){ seed.data, seed.size });
}

void fuzz_make_seeds(void)
{
	fuzz_shell("g++ -g -O2 -o values $SOURCE/tests/targets/values.cc;"
		   "snapshot-of '-o values.core' ./values");
	find_sites();

	struct bytes lists =
		elf_file_section(sites.items->context.unit->image->main, ".debug_loclists");

	for (size_t at = 0; at + 16 < MIN(lists.size, 2 * KIB); at++)
		if (lists.data[at] && lists.data[at] < 16)
			add_seed(at, lists.data + at + 1, lists.data[at]);
}

void fuzz_start(void)
{
	if (!sites.count)
		find_sites();
}

/* The same bytes, for a lane of a GPU that has some registers and shared memory. */
static void evaluate_on_gpu(const struct arch *arch, struct bytes code)
{
	static const uint8_t registers[256];
	struct device device = { .machine = arch->machine, .encoding = { 8 } };
	struct program program = { &(struct catalog){ 0 }, .device = &device,
				   .space = &(struct space){ 0 }, .arch = arch };
	struct work_group group = { .shared = { &(struct extent){ { 0, 64 } }, 1 } };
	struct register_set set = { arch->registers->set, { registers, sizeof(registers) }, 32 };
	struct context context = {
		&program, .thread = &(struct thread){ .registers = { &set, 1 }, .group = &group },
		&(struct lane){ 5 }, .frame = &(struct frame){ 0 }, .arena = &scratch
	};
	struct decoder decoder = { &scratch, device.encoding, 4, arch->dialect };

	expression_evaluate(&context, expression_decode(&decoder, code), known(1),
			    &(uint64_t){ 0 });
	catalog_free(program.catalog);
}

void fuzz_one(struct bytes input)
{
	struct cursor cursor = { input };
	const struct site *site = &sites.items[cursor_number(&cursor, 1) % sites.count];
	Dwarf_Die die = site->variable->die;
	struct decoder decoder = { &scratch, { 8 }, 4, NULL, die.cu, input };
	struct value value = value_of_variable(&site->context, &die, site->variable->type,
					       expression_decode(&decoder, cursor.left));
	struct rendering rendering = { 0 };

	value_render(&value, &(struct render_limits){ 8, 64, 64 }, &rendering);
	buffer_free(&rendering.text);
	evaluate_on_gpu(&arch_intelgt, cursor.left);
	arena_free(&scratch);
}
