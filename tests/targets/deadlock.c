/* The demo: two transfers lock the same two accounts in opposite orders. */
#include "common.h"

struct account {
	const char *owner;
	int balance;
	pthread_mutex_t lock;
};

static struct account accounts[] = {
	{ "savings", 500, PTHREAD_MUTEX_INITIALIZER },
	{ "checking", 120, PTHREAD_MUTEX_INITIALIZER },
};
static pthread_barrier_t both_hold_one;

static NOINLINE void transfer(struct account *from, struct account *to, int amount)
{
	pthread_mutex_lock(&from->lock);
	pthread_barrier_wait(&both_hold_one);
	pthread_mutex_lock(&to->lock);
	from->balance -= amount;
	to->balance += amount;
}

static void *teller(void *account)
{
	struct account *from = account;

	pthread_setname_np(pthread_self(), "teller");
	transfer(from, &accounts[from == accounts], from->balance / 10);
	return NULL;
}

int main(void)
{
	pthread_barrier_init(&both_hold_one, NULL, 2);

	pthread_t first = start_thread(teller, &accounts[0]);

	start_thread(teller, &accounts[1]);
	announce_when_asleep();
	return pthread_join(first, NULL);
}
