#include "lib/code/lock_calls.h"

#include "lib/base/text.h"
#include "lib/debuginfo/link_map.h"

#define MOST_FUNCTIONS 20000
#define DEEPEST_CALL 64
#define DEEPEST_HELPER 4
#define LONGEST_HELPER 100 /* instructions */
#define HELPER_STACK (UINT64_C(1) << 62)

static const struct lock_call lock_calls[] = {
	{ "GOMP_critical_start", LOCK_TAKES, FAMILY_CRITICAL, .fixed_lock = UNNAMED_CRITICAL },
	{ "GOMP_critical_end", LOCK_GIVES, FAMILY_CRITICAL, .fixed_lock = UNNAMED_CRITICAL },
	{ "GOMP_atomic_start", LOCK_TAKES, FAMILY_CRITICAL, .fixed_lock = ATOMIC_SECTION },
	{ "GOMP_atomic_end", LOCK_GIVES, FAMILY_CRITICAL, .fixed_lock = ATOMIC_SECTION },
	{ "GOMP_critical_name_start", LOCK_TAKES, FAMILY_CRITICAL },
	{ "GOMP_critical_name_end", LOCK_GIVES, FAMILY_CRITICAL },
	{ "__kmpc_critical", LOCK_TAKES, FAMILY_CRITICAL, 2 },
	{ "__kmpc_critical_with_hint", LOCK_TAKES, FAMILY_CRITICAL, 2 },
	{ "__kmpc_end_critical", LOCK_GIVES, FAMILY_CRITICAL, 2 },
	{ "omp_set_lock", LOCK_TAKES, FAMILY_OPENMP },
	{ "omp_set_lock_", LOCK_TAKES, FAMILY_OPENMP },
	{ "omp_test_lock", LOCK_TRIES, FAMILY_OPENMP },
	{ "omp_test_lock_", LOCK_TRIES, FAMILY_OPENMP },
	{ "omp_unset_lock", LOCK_GIVES, FAMILY_OPENMP },
	{ "omp_unset_lock_", LOCK_GIVES, FAMILY_OPENMP },
	{ "pthread_spin_lock", LOCK_TAKES, FAMILY_PTHREAD },
	{ "pthread_spin_trylock", LOCK_TRIES, FAMILY_PTHREAD },
	{ "pthread_spin_unlock", LOCK_GIVES, FAMILY_PTHREAD },
	{ "pthread_rwlock_rdlock", LOCK_TAKES, FAMILY_PTHREAD },
	{ "pthread_rwlock_wrlock", LOCK_TAKES, FAMILY_PTHREAD },
	{ "pthread_rwlock_tryrdlock", LOCK_TRIES, FAMILY_PTHREAD },
	{ "pthread_rwlock_trywrlock", LOCK_TRIES, FAMILY_PTHREAD },
	{ "pthread_rwlock_timedrdlock", LOCK_TRIES, FAMILY_PTHREAD },
	{ "pthread_rwlock_timedwrlock", LOCK_TRIES, FAMILY_PTHREAD },
	{ "pthread_rwlock_clockrdlock", LOCK_TRIES, FAMILY_PTHREAD },
	{ "pthread_rwlock_clockwrlock", LOCK_TRIES, FAMILY_PTHREAD },
	{ "pthread_rwlock_unlock", LOCK_GIVES, FAMILY_PTHREAD },
};

const struct lock_call *lock_call_named(const char *name)
{
	for (size_t i = 0; name && i < COUNT_OF(lock_calls); i++)
		if (text_equal(name, lock_calls[i].name))
			return &lock_calls[i];
	return NULL;
}

static bool can_reach_locks(struct program *program, struct loaded_module *module)
{
	if (module == program_main_module(program) || !program_image(program, module))
		return true;
	for (size_t i = 0; i < COUNT_OF(lock_calls); i++)
		if (lock_calls[i].family == FAMILY_OPENMP &&
		    link_map_imports(program, module, lock_calls[i].name))
			return !program_symbol_in(program, module, lock_calls[i].name,
						  true); /* a runtime */
	return false;
}

static uint64_t key_of(const struct callee *callee)
{
	return callee->address ?: hash_text(0, callee->name);
}

static uint64_t definition_of(struct lock_analysis *analysis, const struct callee *callee)
{
	struct program *program = analysis->program;
	uint64_t address = callee->address;

	for (size_t i = 0; !address && callee->name && i < program->modules.count; i++)
		address = program_symbol_in(program, program->modules.items[i], callee->name, true);
	return address;
}

struct helper {
	const struct lock_call *call; /* NULL if the function is none */
	const struct routine *routine;
	const struct node *node; /* that makes the call */
};

static const struct lock_call *nested_lock_call(struct lock_analysis *analysis,
						const struct node *node, unsigned depth);

static bool is_on_every_path(const struct routine *routine, const struct node *wanted)
{
	AUTO_FREE bool *reached = must_alloc(routine->nodes.count, 2);
	bool *closed = reached + routine->nodes.count;

	reached[routine->start] = closed[wanted - routine->nodes.items] = true;
	routine_spread(routine, reached, closed);
	array_each(node, &routine->nodes)
		if (node != wanted && node->leaves && reached[node - routine->nodes.items])
			return false;
	return true;
}

static void examine_helper(struct lock_analysis *analysis, uint64_t address, unsigned depth,
			   struct helper *helper)
{
	struct loaded_module *module = program_module_at(analysis->program, address);
	const struct routine *routine = module && can_reach_locks(analysis->program, module)
						? routine_at(analysis->program, address)
						: NULL;
	struct helper found = { .routine = routine };

	if (!routine || routine->nodes.count > LONGEST_HELPER)
		return;
	array_each(node, &routine->nodes) {
		const struct lock_call *call = nested_lock_call(analysis, node, depth + 1);

		if (call && found.call)
			return;
		if (call)
			found = (struct helper){ call, routine, node };
	}
	if (found.call && is_on_every_path(routine, found.node))
		*helper = found;
}

static const struct helper *helper_called_by(struct lock_analysis *analysis,
					     const struct node *node, unsigned depth)
{
	static const struct helper none;

	if (!node->calls || node->callee.indirect || depth > DEEPEST_HELPER)
		return &none;

	struct helper *helper = map_get(&analysis->helpers, key_of(&node->callee));

	if (!helper) {
		helper = arena_alloc(&analysis->arena, sizeof(*helper));
		map_put(&analysis->helpers, key_of(&node->callee), helper);
		examine_helper(analysis, definition_of(analysis, &node->callee), depth, helper);
	}
	return helper;
}

static const struct lock_call *nested_lock_call(struct lock_analysis *analysis,
						const struct node *node, unsigned depth)
{
	return lock_call_named(node->callee.name) ?: helper_called_by(analysis, node, depth)->call;
}

const struct lock_call *lock_call_of(struct lock_analysis *analysis, const struct node *node)
{
	return nested_lock_call(analysis, node, 0);
}

struct descent {
	struct lock_analysis *analysis;
	const struct node *wanted;
	struct maybe lock;
};

static void descend(void *context, const struct node *node, const struct tracker *tracker)
{
	struct descent *descent = context;

	if (node == descent->wanted)
		descent->lock = lock_of_call(descent->analysis, node, tracker);
}

struct maybe lock_of_call(struct lock_analysis *analysis, const struct node *node,
			  const struct tracker *tracker)
{
	const struct lock_call *call = lock_call_named(node->callee.name);

	if (call)
		return call->fixed_lock
			       ? known(call->fixed_lock)
			       : tracker_register(tracker, argument_register(call->argument));

	const struct helper *helper = helper_called_by(analysis, node, 0);
	struct descent descent = { analysis, helper->node };
	struct tracker inside = *tracker;

	/* The helper's own frame goes where nothing else lies. */
	inside.registers[RSP] = (inside.known >> RSP & 1 && inside.registers[RSP] > HELPER_STACK / 2
					 ? inside.registers[RSP]
					 : HELPER_STACK) -
				MIB;
	inside.known |= 1 << RSP;
	routine_visit_calls(analysis->program, helper->routine, helper->routine->start, &inside,
			    descend, &descent);
	return descent.lock;
}

static enum lock_effect effect_of_call(struct lock_analysis *analysis, const struct node *node,
				       unsigned depth);

/* A function that both takes and gives is taken to leave things as it found them. */
static enum lock_effect effect_of_body(struct lock_analysis *analysis, uint64_t address,
				       unsigned depth)
{
	struct program *program = analysis->program;
	struct loaded_module *module = program_module_at(program, address);
	unsigned own = 0, called = 0;

	if (module && !can_reach_locks(program, module))
		return 0;

	const struct routine *routine = routine_at(program, address);

	if (!routine || depth > DEEPEST_CALL || analysis->effects.count > MOST_FUNCTIONS)
		return LOCK_UNSEEN;
	array_each(node, &routine->nodes) {
		const struct lock_call *call = lock_call_of(analysis, node);

		if (call && call->family != FAMILY_CRITICAL)
			own |= call->effect == LOCK_GIVES ? LOCK_GIVES : LOCK_TRIES;
		else if (!call)
			called |= effect_of_call(analysis, node, depth + 1);
	}
	return called | (own == (LOCK_TRIES | LOCK_GIVES) ? 0 : own);
}

static enum lock_effect effect_of_call(struct lock_analysis *analysis, const struct node *node,
				       unsigned depth)
{
	/* A jump through a register is nearly always that of a switch. */
	if (!node->calls || (node->callee.indirect && node->instruction.action != ACTION_CALL))
		return 0;
	if (node->callee.indirect)
		return LOCK_UNSEEN;

	uint64_t key = key_of(&node->callee);
	enum lock_effect *effect = map_get(&analysis->effects, key);

	if (!effect) {
		effect = arena_alloc(&analysis->arena, sizeof(*effect));
		map_put(&analysis->effects, key, effect); /* none, for a call of itself */
		*effect = effect_of_body(analysis, definition_of(analysis, &node->callee), depth);
	}
	return *effect;
}

enum lock_effect lasting_effect(struct lock_analysis *analysis, const struct node *node)
{
	return effect_of_call(analysis, node, 0);
}
