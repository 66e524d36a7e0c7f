/* Attaches cuda-gdb, has it ask for a dump, and lets it detach. */
#include "capture/gpu/debugger.h"
#include "capture/linux/identity.h"
#include "capture/linux/procfs.h"
#include "capture/nvidia/paths.h"
#include "capture/nvidia/routes.h"
#include "capture/waiting.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define INSTALL_ADVICE "put cuda-gdb 12.7 or later on PATH, or name it with --cuda-gdb"
#define TRIGGER_ADVICE                                                                             \
	"start the job with CUDA_ENABLE_USER_TRIGGERED_COREDUMP=1 and "                            \
	"CUDA_COREDUMP_GENERATION_FLAGS=skip_abort,skip_global_memory"
#define DRIVER_ADVICE "check that cuda-gdb can attach by hand, and is as new as the driver"
/* The driver gives % and | a meaning, and gdb does white space and quotes. */
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._+-=,@"
#define INTERRUPT_BIT (UINT64_C(1) << (SIGINT - 1))
#define POLL_MICROSECONDS 10000

struct attachment {
	struct gpu_request *request;
	struct snapshot *snapshot;
	const char *temporary; /* where the driver looks for the debugger's pipes */
	const char *folder, *dump;
	struct debugger debugger;
	const char *complaint;
};

/* "Failed to attach in time" is not among them: it comes after 5 s, and the attach goes on. */
static const char *const refusals[] = {
	"Attach failed",
	"Attaching not possible",
	"Failed to attach.",
	"Timed out waiting for the CUDA",
	"This CUDA driver does not support",
	"CUDA application cannot be debugged",
	"ptrace: ",
	NULL,
};

/* cuda-gdb stops the process with SIGINT, and cannot hold back one that sigwait or signalfd take.
 */
static bool could_take_interrupt(const struct snapshot *snapshot, const struct thread *thread)
{
	uint64_t awaited = INTERRUPT_BIT;

	if (thread == snapshot_host(snapshot)->threads.items &&
	    thread->blocked_signals & INTERRUPT_BIT)
		return true;
	if (!text_equal(thread->syscall_name, "rt_sigtimedwait"))
		return false;
	memory_read(&thread->space->memory, thread->syscall_arguments[0].value, &awaited,
		    sizeof(awaited));
	return awaited & INTERRUPT_BIT;
}

static struct error *check_threads(const struct snapshot *snapshot)
{
	array_each(thread, &snapshot_host(snapshot)->threads) {
		if (!thread->registers.count)
			return error_new("thread %" PRIu64 " is stuck in the kernel, and cuda-gdb "
					 "would keep the others stopped while it waits",
					 thread->tid);
		if (could_take_interrupt(snapshot, thread))
			return error_new("the process blocks or waits for SIGINT, so one from "
					 "cuda-gdb could end it");
	}
	return NULL;
}

static struct error *check_surroundings(struct attachment *attachment)
{
	const struct target *target = attachment->request->target;
	AUTO_FREE char *ours = proc_link(AT_FDCWD, "/proc/self/ns/pid");
	AUTO_FREE char *theirs = proc_link(target->directory, "ns/pid");

	attachment->temporary = snapshot_variable(attachment->snapshot, "TMPDIR") ?: "/tmp";
	if (!text_equal(ours, theirs))
		return error_new("cuda-gdb cannot reach into another pid namespace");
	if (!path_is_shared(target, attachment->temporary))
		return error_new("cuda-gdb must share %s with the process, and cannot",
				 attachment->temporary);
	return NULL;
}

/* gdb calls and plants breakpoints in these, at the addresses that it finds in their files. */
static struct error *check_libraries(const struct gpu_request *request,
				     const struct snapshot *snapshot)
{
	static const char *const names[] = { "libcuda.so", "ld-",	"libc.so",  "libc-",
					     "libpthread", "libstdc++", "libgcc_s", NULL };

	array_each(module, &snapshot_host_space(snapshot)->modules) {
		bool is_program = text_equal(module->path, snapshot->executable);

		if (is_program ? module->deleted
			       : !text_starts_with_any(basename(module->path ?: ""), names))
			continue;
		if (module->deleted || !path_is_shared(request->target, module->path))
			return error_new("%s has been replaced or is in a container, and with the "
					 "wrong file cuda-gdb would crash the process",
					 module->path);
	}
	return NULL;
}

static struct tool_command command_for(const struct gpu_request *request)
{
	return (struct tool_command){ request->options->cuda_gdb ?: "cuda-gdb",
				      .target = request->target->pid, .deadline = request->deadline,
				      .user_status = request->target->status };
}

/* Without attaching. */
static struct error *check_debugger(struct gpu_request *request)
{
	struct tool_command command = command_for(request);
	struct debugger debugger;
	struct error *error = debugger_start(&debugger, &command);

	error = error ?: debugger_type(&debugger, "help gcore");
	if (!error && !strstr(buffer_text(&debugger.said), "--cuda-core-file"))
		error = error_new("%s cannot write GPU dumps", command.program);
	error_keep_first(&error, debugger_finish(&debugger));
	return gpu_advise(request,
			  debugger.tool.late ? GPU_LATE_ADVICE
					     : INSTALL_ADVICE ", or " TRIGGER_ADVICE,
			  error);
}

static bool make_folder_in(struct attachment *attachment, const char *place)
{
	const struct gpu_request *request = attachment->request;
	struct arena *arena = &attachment->snapshot->arena;
	AUTO_FREE char *parent = realpath(place, NULL);

	if (!parent || parent[strspn(parent, PLAIN_CHARACTERS)] ||
	    !path_is_shared(request->target, parent) || !directory_suits_dump(request, parent))
		return false;

	AS_USER_OF(request->target);

	attachment->folder =
		mkdtemp(arena_adopt(arena, must_format("%s/.pcap-gpu-XXXXXX", parent)));
	if (attachment->folder)
		attachment->dump = arena_format(arena, "%s/dump", attachment->folder);
	return attachment->folder;
}

static struct error *make_folder(struct attachment *attachment)
{
	if (make_folder_in(attachment, attachment->request->scratch_directory) ||
	    make_folder_in(attachment, attachment->temporary) ||
	    make_folder_in(attachment, "/var/tmp"))
		return NULL;
	return error_new("there is no directory on a disk that the process can write its dump to");
}

static uint64_t dump_size(const void *context)
{
	const struct attachment *attachment = context;
	struct stat status;

	return lstat(attachment->dump, &status) ? 0 : (uint64_t)status.st_size;
}

static void remove_folder(const void *context)
{
	const struct attachment *attachment = context;

	unlink(attachment->dump);
	rmdir(attachment->folder);
}

/* NFS keeps a name for an open file, which would keep the folder too. */
static int take_dump(const struct attachment *attachment)
{
	const struct target *target = attachment->request->target;
	AUTO_FREE char *outside = must_format("%s.dump", attachment->folder);

	{
		AS_USER_OF(target);

		if (fchmodat(AT_FDCWD, attachment->dump, 0600, AT_SYMLINK_NOFOLLOW) ||
		    rename(attachment->dump, outside))
			return -1;
	}
	return dump_file_take(target, outside);
}

/* It reports most failures only as text. The first tends to be the cause. */
static void note_complaint(struct attachment *attachment)
{
	char *rest = buffer_text(&attachment->debugger.said);

	for (const char *line; !attachment->complaint && (line = strsep(&rest, "\n"));)
		if (text_starts_with_any(line, refusals) ||
		    strstr(line, "Cannot create GPU core dump"))
			attachment->complaint = arena_text(&attachment->snapshot->arena, line);
}

/* From 13.1 on, it takes commands while the process still runs to load the driver's part. */
static struct error *await_attach(struct attachment *attachment)
{
	for (bool running = true; running; running ? usleep(POLL_MICROSECONDS) : 0) {
		const struct mi_value *answer = NULL;
		struct error *error = debugger_ask(&attachment->debugger, &answer, "-thread-info");

		note_complaint(attachment);
		TRY(error);
		running = false;
		mi_each(thread, mi_field(answer, "threads"))
			running |= text_equal(mi_text(thread, "state"), "running");
	}
	return NULL;
}

static struct error *ask_for_dump(struct attachment *attachment, struct cuda_result *result)
{
	struct debugger *debugger = &attachment->debugger;

	/* When the driver turns it away, 13.1 and 13.2 keep the process stopped and never go on. */
	debugger->last_words = refusals;
	TRY(await_attach(attachment));
	result->taken_at = known(clock_nanoseconds(CLOCK_REALTIME));

	struct error *error = debugger_type(
		debugger,
		"gcore --no-cpu --cuda-core-file %s --cuda-flags skip_nonrelocated_elf_images%s",
		attachment->dump,
		attachment->request->options->all_memory ? "" : ",skip_global_memory");

	note_complaint(attachment);
	TRY(error);
	result->fd = take_dump(attachment);
	return result->fd < 0 ? error_new("%s wrote no dump", debugger->tool.program) : NULL;
}

static struct error *explain(const struct attachment *attachment, struct error *error)
{
	const struct tool *tool = &attachment->debugger.tool;

	if (error && attachment->complaint && !tool->late && !was_interrupted()) {
		error_free(error);
		error = error_new("%s said: %s", tool->program, attachment->complaint);
	}
	return gpu_advise(attachment->request, tool->late ? GPU_LATE_ADVICE : DRIVER_ADVICE, error);
}

static struct error *attach(struct attachment *attachment, struct cuda_result *result)
{
	struct tool_command command = command_for(attachment->request);
	AUTO_FREE char *pid = must_format("--pid=%d", command.target);
	AUTO_FREE char *temporary = must_format("TMPDIR=%s", attachment->temporary);
	uint64_t started = clock_now();

	/* Not -target-attach: 12.9 then crashes if it has to let the process run. */
	command.arguments = (const char *const[]){ "--readnever", "-iex=set sysroot /", pid, NULL };
	command.environment = (const char *const[]){ temporary, NULL };
	command.measure_work = dump_size;
	command.clean_up = remove_folder;
	command.context = attachment;
	result->disturbed = true;

	struct error *error = debugger_start(&attachment->debugger, &command);

	error = explain(attachment, error ?: ask_for_dump(attachment, result));

	struct error *parting = debugger_finish(&attachment->debugger);

	result->pause = known(clock_now() - started);
	if (parting)
		snapshot_add_problem(attachment->snapshot, PROBLEM_GPU,
				     "watch the job for a while, and the GPU with nvidia-smi", "%s",
				     parting->message);
	error_free(parting);
	return error;
}

struct error *cuda_by_attach(struct gpu_request *request, struct snapshot *snapshot,
			     struct cuda_result *result)
{
	struct attachment attachment = { request, snapshot };

	TRY(gpu_advise(request, TRIGGER_ADVICE, check_threads(snapshot)));
	TRY(gpu_advise(request, "run pcap inside the job's container, or " TRIGGER_ADVICE,
		       check_surroundings(&attachment) ?: check_libraries(request, snapshot)));
	TRY(check_debugger(request));
	TRY(gpu_advise(request, "write the snapshot to such a directory",
		       make_folder(&attachment)));
	return attach(&attachment, result);
}
