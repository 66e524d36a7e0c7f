#include "lib/code/lock_calls.h"

#include "lib/base/text.h"
#include "lib/debuginfo/link_map.h"

#define MOST_FUNCTIONS 20000
#define DEEPEST_CALL 64
#define ANY_EFFECT (LOCK_TRIES | LOCK_GIVES)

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

static uint64_t definition_of(struct lock_analysis *analysis, const struct callee *callee)
{
	struct program *program = analysis->program;
	uint64_t address = callee->address;

	for (size_t i = 0; !address && callee->name && i < program->modules.count; i++)
		address = program_symbol_in(program, program->modules.items[i], callee->name, true);
	return address;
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
		return ANY_EFFECT;
	array_each(node, &routine->nodes) {
		const struct lock_call *call = lock_call_named(node->callee.name);

		if (call && call->family != FAMILY_CRITICAL)
			own |= call->effect == LOCK_GIVES ? LOCK_GIVES : LOCK_TRIES;
		else if (!call && called != ANY_EFFECT)
			called |= effect_of_call(analysis, node, depth + 1);
	}
	return called | (own == ANY_EFFECT ? 0 : own);
}

static enum lock_effect effect_of_call(struct lock_analysis *analysis, const struct node *node,
				       unsigned depth)
{
	/* A jump through a register is nearly always that of a switch. */
	if (!node->calls || (node->callee.indirect && node->instruction.action != ACTION_CALL))
		return 0;
	if (node->callee.indirect)
		return ANY_EFFECT;

	uint64_t key = node->callee.address ?: hash_text(0, node->callee.name);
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
