#include "capture/wrapper/watcher.h"

#include "capture/saving.h"
#include "capture/wrapper/bystanders.h"
#include "capture/wrapper/failures.h"
#include "capture/wrapper/scenes.h"
#include "capture/wrapper/stops.h"
#include "capture/wrapper/timeout.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NEVER UINT64_MAX
#define LONGEST_LOAN (60 * SECOND)
#define LONGEST_SLEEP (3600 * SECOND)
/* How often to ask after a process that we do not trace. */
#define RETURN_TICK (50 * MILLISECOND)
#define FREE_TICK SECOND

struct error *watcher_start(struct watcher *watcher, pid_t command)
{
	const struct pcap_options *options = watcher->options;
	AUTO_FREE char *name = watcher_socket_name(getpid());
	sigset_t stops;

	sigemptyset(&stops);
	sigaddset(&stops, SIGCHLD);
	watcher->stops = signalfd(-1, &stops, SFD_NONBLOCK | SFD_CLOEXEC);
	watcher->command = family_member(&watcher->family, command);
	if (watcher->stops < 0 || !watcher->command)
		return error_system("cannot watch process %d", command);
	watcher->command_end = (int)syscall(SYS_pidfd_open, command, 0);
	watcher->handovers = watcher_listen(name);
	siblings_join(&watcher->siblings, command);
	watcher->started = clock_now();
	watcher->deadline = options->timeout ? watcher->started + options->timeout : 0;
	watcher->series.every = options->series.every;
	watcher->series.due = watcher->started + options->series.every;
	return family_take(&watcher->family, watcher->command);
}

/* Returns false unless the borrower has only now said which process it wants. */
static bool lend(struct watcher *watcher, struct borrower *borrower)
{
	struct watcher_message message;

	if (borrower->pid || !watcher_receive(borrower->connection, &message))
		return false;

	struct member *member = family_find(&watcher->family, message.pid);

	borrower->pid = message.pid;
	if (member && member->stage != MEMBER_FREE && !member->borrowers++) {
		family_let_go(&watcher->family, member);
		member->stage = MEMBER_LENT;
	}
	send(borrower->connection, "", 1, MSG_NOSIGNAL);
	return true;
}

static void take_back(struct watcher *watcher, struct member *member)
{
	struct error *error = family_take(&watcher->family, member);

	if (member->stage == MEMBER_FREE && watcher->stage == RUNNING && member_is_alive(member))
		error_report(error_wrap(error, "process %d is no longer watched", member->pid));
	else
		error_free(error);
}

static void end_loan(struct watcher *watcher, struct borrower *borrower)
{
	struct member *member = family_find(&watcher->family, borrower->pid);

	if (member && member->stage == MEMBER_LENT && !--member->borrowers)
		take_back(watcher, member);
	close(borrower->connection);
	*borrower = watcher->borrowers.items[--watcher->borrowers.count];
}

/* In a child, which borrows the process as any pcap would; the rest stay watched meanwhile. */
static _Noreturn void take_round(const struct watcher *watcher, pid_t pid)
{
	struct capture_request request = watcher->options->request;
	unsigned number = (unsigned)watcher->series.taken - 1;
	sigset_t none;

	request.pid = pid;
	prctl(PR_SET_NAME, "pcap");
	closefrom(STDERR_FILENO + 1);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);

	struct error *error = capture_and_save(&request, watcher->options->pattern, &number);

	_exit(error && proc_lives(pid, watcher->series.processes.items->started) &&
	      error_report(error));
}

/* Returns when the next snapshot is due. */
static uint64_t advance_series(struct watcher *watcher)
{
	struct series *series = &watcher->series;
	AUTO_ARRAY member_list programs = { 0 };

	if (!series->every || watcher->round_taker || watcher->stage != RUNNING ||
	    !watcher->command || (series->taken && series->taken == watcher->options->series.count))
		return NEVER;
	if (series->due > clock_now())
		return series->due;
	family_list_programs(&watcher->family, watcher->command, &programs);
	series->processes.count = 0;
	series_follow(series, (*programs.items)->pid);
	if (series_begin(series)) {
		pid_t child = fork();

		if (!child)
			take_round(watcher, (*programs.items)->pid);
		watcher->round_taker = MAX(child, 0);
	}
	return series->due;
}

/* Returns when it next needs a look. */
static uint64_t tend(struct watcher *watcher, struct member *member)
{
	if (member->stage == MEMBER_RETURNED)
		take_back(watcher, member);
	if (member->stage != MEMBER_TRACED)
		return clock_now() + (member->stage == MEMBER_RETURNED || watcher->stage != RUNNING
					      ? RETURN_TICK
					      : FREE_TICK);
	if (member->provisional && member->provisional->next_look <= clock_now())
		failures_review(member);
	return member->provisional ? member->provisional->next_look : NEVER;
}

static void forget_the_ended(struct watcher *watcher, bool even_traced)
{
	for (size_t i = watcher->family.members.count; i--;) {
		struct member *member = watcher->family.members.items[i];

		if ((even_traced || member->stage != MEMBER_TRACED) && !member_is_alive(member))
			stops_forget(watcher, member);
	}
}

/* Returns when the next step is due. A process that is lent cannot be saved. */
static uint64_t advance_timeout(struct watcher *watcher)
{
	bool is_lent = watcher->stage == RUNNING && watcher->borrowers.count;
	uint64_t due = watcher->deadline ? watcher->deadline + (is_lent ? LONGEST_LOAN : 0) : NEVER;

	if (due > clock_now())
		return due;
	if (watcher->stage == RUNNING) {
		timeout_save(watcher);
		bystanders_await(watcher);
	}
	timeout_press(watcher);
	return watcher->deadline;
}

/* Returns when the next thing is due. */
static uint64_t do_what_is_due(struct watcher *watcher)
{
	uint64_t timeout = advance_timeout(watcher), round = advance_series(watcher);
	uint64_t next = MIN(timeout, round);

	forget_the_ended(watcher, watcher->stage != RUNNING);
	for (size_t i = 0; i < watcher->family.members.count; i++) {
		uint64_t due = tend(watcher, watcher->family.members.items[i]);

		next = MIN(next, due);
	}
	return next;
}

static void wait_and_serve(struct watcher *watcher, uint64_t until)
{
	enum { STOPS, COMMAND_END, HANDOVERS, SIBLINGS, BORROWERS };
	AUTO_ARRAY ARRAY(struct pollfd) fds = { 0 };
	uint64_t now = clock_now(), sleep = MIN(MAX(until, now) - now, LONGEST_SLEEP);
	struct signalfd_siginfo signal = { 0 };

	array_add(&fds, watcher->stops, POLLIN);
	array_add(&fds, watcher->command ? watcher->command_end : -1, POLLIN);
	array_add(&fds, watcher->handovers, POLLIN);
	array_add(&fds, watcher->siblings.listener, POLLIN);
	array_each(borrower, &watcher->borrowers)
		array_add(&fds, borrower->connection, POLLIN);
	poll(fds.items, fds.count, (int)(round_up(sleep, MILLISECOND) / MILLISECOND));
	if (read(watcher->stops, &signal, sizeof(signal)) > 0 || watcher->stops_due)
		stops_serve(watcher, (pid_t)signal.ssi_pid);
	if (fds.items[COMMAND_END].revents) {
		stops_serve(watcher, 0);
		forget_the_ended(watcher, true);
	}
	for (size_t i = fds.count; i-- > BORROWERS;)
		if (fds.items[i].revents &&
		    !lend(watcher, &watcher->borrowers.items[i - BORROWERS]))
			end_loan(watcher, &watcher->borrowers.items[i - BORROWERS]);
	/* Its message is not waited for: the borrower may be a process that we trace. */
	for (int fd;
	     fds.items[HANDOVERS].revents && (fd = watcher_accept(watcher->handovers)) >= 0;)
		array_add(&watcher->borrowers, fd);
	if (fds.items[SIBLINGS].revents)
		bystanders_serve(watcher);
}

static bool has_work(const struct watcher *watcher)
{
	return watcher->command || (watcher->family.members.count &&
				    (watcher->stage == TIMED_OUT || watcher->stage == TERMINATING));
}

void watcher_run(struct watcher *watcher)
{
	while (has_work(watcher)) {
		uint64_t next = do_what_is_due(watcher);

		if (has_work(watcher))
			wait_and_serve(watcher, MIN(next, watcher->stops_due ?: NEVER));
		bystanders_await(watcher);
	}
	if (watcher->round_taker)
		kill(watcher->round_taker, SIGTERM);
	array_each(suspect, &watcher->suspects)
		scene_drop(suspect);
	array_each(member, &watcher->family.members) {
		scene_drop(&(*member)->provisional);
		trap_arm(&(*member)->trap, (*member)->directory, false);
	}
}
