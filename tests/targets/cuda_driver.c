/*
 * Stands in for libcuda, with the symbols by which cuda-gdb attaches. No debugger back end ever
 * starts, so a real cuda-gdb gets as far as its calls into the process. DRIVER chooses:
 *   refuse   the attach call reports an error
 *   busy     it reports that a lock is held, so cuda-gdb runs the process and tries again
 *   slow     it returns only once the file "answer" exists
 * Built with HANDSHAKE, cuda-gdb 13.1 and later can ask through a pipe instead of a call.
 */
#include "common.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <time.h>

#define ATTACH_NOT_POSSIBLE 0x28

void cudbgApiAttach(void), cudbgApiDetach(void), cudbgReportAttachProcedureFinished(void);
int write_dump(const char *path), write_requested_dump(void), report_fault(void);
void expand_name(char *name, size_t size, const char *pattern);

uint32_t cudbgIpcFlag, cudbgRpcEnabled, cudbgApiClientPid, cudbgApiClientRevision, cudbgSessionId,
	cudbgEnableLaunchBlocking, cudbgDebuggerInitialized, cudbgResumeForAttachDetach,
	cudbgAttachHandlerAvailable, cudbgDebuggerCapabilities, cudbgEnablePreemptionDebugging;
uint64_t cudbgReportedDriverInternalErrorCode;
#ifdef HANDSHAKE
int32_t cudbgInitiateDebuggerAttachProcedureFd;
#endif

static bool behaves(const char *way)
{
	return !strcmp(getenv("DRIVER") ?: "", way);
}

void cudbgApiAttach(void)
{
	close(creat("called", 0666));
	while (behaves("slow") && access("answer", F_OK))
		usleep(1000);
	cudbgReportedDriverInternalErrorCode = behaves("busy") ? ATTACH_NOT_POSSIBLE : 1;
}

void cudbgApiDetach(void)
{
	cudbgReportedDriverInternalErrorCode = 0;
}

#ifdef HANDSHAKE
NOINLINE void cudbgReportAttachProcedureFinished(void)
{
	KEEP(0);
}

static int requests[2];

static void *serve_requests(void *unused)
{
	for (char byte; read(requests[0], &byte, 1) == 1; cudbgReportAttachProcedureFinished())
		cudbgApiAttach();
	return unused;
}

__attribute__((constructor)) static void offer_handshake(void)
{
	CHECK(!pipe(requests));
	cudbgInitiateDebuggerAttachProcedureFd = requests[1];
	start_thread(serve_requests, NULL);
}
#endif

/* Like the driver, with the rights and mounts of the process. It copies "dump". */
int write_dump(const char *path)
{
	int from = open("dump", O_RDONLY), to = creat(path, 0644);

	while (sendfile(to, from, NULL, 16 * PAGE) > 0)
		usleep(behaves("slow") ? 20000 : 0);
	close(from);
	close(creat("dumped", 0666));
	return close(to);
}

void expand_name(char *name, size_t size, const char *pattern)
{
	char host[256] = "";
	FILE *out = fmemopen(name, size, "w");

	gethostname(host, sizeof(host));
	for (; *pattern; pattern++)
		if (*pattern != '%')
			fputc(*pattern, out);
		else if (*++pattern == 'h')
			fputs(host, out);
		else
			fprintf(out, "%ld", *pattern == 'p' ? getpid() : time(NULL));
	fclose(out);
}

int write_requested_dump(void)
{
	char name[4096];

	expand_name(name, sizeof(name), getenv("CUDA_COREDUMP_FILE") ?: "core_%t_%h_%p.nvcudmp");

	int result = write_dump(name);

	if (!strstr(getenv("CUDA_COREDUMP_GENERATION_FLAGS") ?: "", "skip_abort"))
		abort();
	return result;
}

/* What the driver does when a kernel faults, before the program gets its error. */
int report_fault(void)
{
	return getenv("CUDA_ENABLE_COREDUMP_ON_EXCEPTION") ? write_requested_dump() : 0;
}
