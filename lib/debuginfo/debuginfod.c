#include "lib/debuginfo/debuginfod.h"

#include "lib/base/text.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

/* Loaded on demand: it brings in libcurl, which would double the time that every query takes. */
#define CLIENT_LIBRARY "libdebuginfod.so.1"

typedef void *begin_function(void);
typedef void end_function(void *client);
typedef int find_function(void *client, const unsigned char *build_id, int size, char **path);

static void *library;

static void load_library(void)
{
	if (!(library = dlopen(CLIENT_LIBRARY, RTLD_NOW)))
		text_notice("--debuginfod needs " CLIENT_LIBRARY ": %s", dlerror());
	else if (!getenv("DEBUGINFOD_URLS"))
		text_notice("--debuginfod needs a server in DEBUGINFOD_URLS");
}

char *debuginfod_fetch(struct bytes build_id, bool debug_info)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load_library);

	void *client = library ? ((begin_function *)dlsym(library, "debuginfod_begin"))() : NULL;
	char *path = NULL;

	if (!client)
		return NULL;

	find_function *find = (find_function *)dlsym(
		library, debug_info ? "debuginfod_find_debuginfo" : "debuginfod_find_executable");
	int fd = find(client, build_id.data, (int)build_id.size, &path);

	((end_function *)dlsym(library, "debuginfod_end"))(client);
	if (fd < 0)
		return NULL;
	close(fd);
	return path;
}
