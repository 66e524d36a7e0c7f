/* The demo: two transfers lock the same accounts in opposite orders, and the team waits for them.
 */
#include "omp_common.h"

struct account {
	omp_lock_t lock;
	const char *owner;
	int balance;
};

static struct account savings = { .owner = "savings", .balance = 500 };
static struct account checking = { .owner = "checking", .balance = 120 };
static int locks_taken;

static NOINLINE void transfer(struct account *from, struct account *to, int amount)
{
	omp_set_lock(&from->lock);
	raise_flag(&locks_taken);
	await(&locks_taken, 2); /* bad luck, arranged */
	count_ready();
	omp_set_lock(&to->lock);
	from->balance -= amount;
	to->balance += amount;
	omp_unset_lock(&to->lock);
	omp_unset_lock(&from->lock);
}

int main(void)
{
	omp_init_lock(&savings.lock);
	omp_init_lock(&checking.lock);
	announce_after(2);
#pragma omp parallel num_threads(4)
	{
		if (omp_get_thread_num() == 1)
			transfer(&savings, &checking, 50);
		if (omp_get_thread_num() == 2)
			transfer(&checking, &savings, 12);
	}
}
