/* What every target shares. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define PAGE 4096UL
#define MEGABYTE (1024UL * 1024)
#define NOINLINE __attribute__((noinline))
/* Keeps a value, and the frame that holds it, alive up to here. */
#define KEEP(value) __asm__ volatile("" : : "g"(value) : "memory")

#define CHECK(condition)                                                                           \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			printf("harmed: %s:%d: %s (%s)\n", __FILE__, __LINE__, #condition,         \
			       strerror(errno));                                                   \
			fflush(stdout);                                                            \
			_exit(1);                                                                  \
		}                                                                                  \
	} while (0)

static inline void say(const char *line)
{
	puts(line);
	fflush(stdout);
}

/* Under Yama, only a process that asks for it can be traced by a sibling. */
static inline void say_ready(void)
{
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	say("ready");
}

static inline pthread_t start_thread(void *(*body)(void *), void *argument)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, body, argument));
	return thread;
}

static inline char *map_memory(size_t size, int flags)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    flags | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	CHECK(memory != MAP_FAILED);
	return (char *)memory;
}

static inline bool others_are_asleep(void)
{
	DIR *tasks = opendir("/proc/self/task");
	int awake = 0;

	CHECK(tasks);
	for (const struct dirent *task; (task = readdir(tasks));) {
		char path[300], line[256] = "";

		snprintf(path, sizeof(path), "/proc/self/task/%s/stat", task->d_name);

		FILE *file = *task->d_name == '.' ? NULL : fopen(path, "r");

		if (file) {
			awake += fgets(line, sizeof(line), file) && strstr(line, ") R ");
			fclose(file);
		}
	}
	closedir(tasks);
	return awake <= 1;
}

/* Says "ready", and ends the process when its input ends. */
static inline __attribute__((noreturn)) void stay_until_released(void)
{
	say_ready();
	while (getchar() != EOF)
		continue;
	say("ok");
	_exit(0);
}

static inline void *announce(void *unused)
{
	for (int quiet = 0; quiet < 3; quiet = others_are_asleep() ? quiet + 1 : 0)
		usleep(1000);
	stay_until_released();
	return unused;
}

/* Says "ready" from a thread of its own, once every other one has gone to sleep. */
static inline void announce_when_asleep(void)
{
	pthread_setname_np(start_thread(announce, NULL), "announcer");
}
