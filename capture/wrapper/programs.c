#include "capture/wrapper/programs.h"

#include "capture/linux/process.h"
#include "capture/linux/reach.h"
#include "capture/wrapper/inspection.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/debuginfo/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static uint64_t auxiliary_value(const struct member *member, const struct cpu_state *state,
				uint64_t type)
{
	size_t size = 0;
	AUTO_FREE char *entries = file_read(member->directory, "auxv", &size);
	struct snapshot *view = snapshot_create();

	view->auxv = (struct bytes){ (const uint8_t *)entries, size };
	cpu_describe(state->compatibility_mode, snapshot_host(view));

	uint64_t value = snapshot_auxv_entry(view, type).value;

	snapshot_destroy(view);
	return value;
}

/* The call is written over the program's entry point, which has either run or never will. */
static bool divert(const struct member *member, pid_t tid, struct cpu_state state,
		   enum cpu_last_call call, const uint64_t arguments[3])
{
	uint64_t entry = auxiliary_value(member, &state, AT_ENTRY);
	long code[CPU_LAST_CALL_SIZE / sizeof(long)];
	uintptr_t address =
		(uintptr_t)cpu_aim_last_call(&state, entry, call, arguments, (uint8_t *)code);

	for (size_t i = 0; i < COUNT_OF(code); i++)
		if (!entry || ptrace(PTRACE_POKETEXT, tid, address + i * sizeof(long), code[i]))
			return false;
	return cpu_write(tid, &state);
}

bool divert_to_exit(const struct member *member, pid_t tid, int status)
{
	struct cpu_state state;

	return cpu_read(tid, &state) &&
	       divert(member, tid, state, LAST_CALL_EXIT, (uint64_t[3]){ (uint64_t)status });
}

static bool is_same_file(int a, int b)
{
	struct stat first, second;

	return !fstat(a, &first) && !fstat(b, &second) && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

static void read_path(int memory, uint64_t address, char path[PATH_MAX])
{
	ssize_t got = pread(memory, path, PATH_MAX - 1, (off_t)address);

	path[MAX(got, 0)] = '\0';
}

/* How many words the kernel has put before a script's name, as it would again. */
static uint64_t interpreter_words(const struct member *member, uint64_t name, uint64_t arguments,
				  size_t word)
{
	const struct target target = { member->pid, .directory = member->directory };
	AUTO_CLOSE memory = openat(member->directory, "mem", O_RDONLY | O_CLOEXEC);
	char script[PATH_MAX], argument[PATH_MAX];
	uint64_t address = 0;

	read_path(memory, name, script);

	AUTO_CLOSE named = reach_path(&target, script);
	AUTO_CLOSE running = reach_link(&target, "exe");

	if (named < 0 || is_same_file(named, running))
		return 0;
	for (uint64_t i = 1;
	     pread(memory, &address, word, (off_t)(arguments + i * word)) > 0 && address; i++) {
		read_path(memory, address, argument);
		if (text_equal(argument, script))
			return i;
	}
	return 0;
}

/* The new stack starts with the count of arguments, the arguments and the environment. */
static bool exec_again(const struct member *member)
{
	struct cpu_state state;

	if (!cpu_read(member->pid, &state))
		return false;

	size_t word = state.compatibility_mode ? 4 : sizeof(long);
	uint64_t arguments = cpu_sp(&state) + word,
		 name = auxiliary_value(member, &state, AT_EXECFN);
	uint64_t count =
		(uint32_t)ptrace(PTRACE_PEEKDATA, member->pid, (uintptr_t)cpu_sp(&state), NULL);

	return divert(
		member, member->pid, state, LAST_CALL_EXEC,
		(uint64_t[3]){ name,
			       arguments + interpreter_words(member, name, arguments, word) * word,
			       arguments + (count + 1) * word });
}

/* The kernel gives a traced program none of its file's privileges, unless root traces it. */
static bool has_lost_privilege(const char *program)
{
	struct stat file;

	return geteuid() && !stat(program, &file) &&
	       ((file.st_mode & S_ISUID && file.st_uid != geteuid()) ||
		(file.st_mode & S_ISGID && file.st_gid != getegid()) ||
		getxattr(program, "security.capability", NULL, 0) > 0);
}

static bool section_holds(struct elf_file *file, const char *name, const char *text)
{
	struct bytes section = elf_file_section(file, name);

	return section.size && memmem(section.data, section.size, text, strlen(text));
}

static bool checks_for_leaks(const struct member *member, struct elf_file *file)
{
	struct arena arena = { 0 };
	AUTO_ARRAY text_list environment = { 0 };

	process_words(member->directory, "environ", &arena, &environment);

	const char *preloaded = environment_find(&environment, "LD_PRELOAD") ?: "";
	/* A sanitizer starts from that section, whether its library is linked in or not. */
	bool found = strstr(preloaded, "asan") || strstr(preloaded, "lsan") ||
		     (file && elf_file_find_section(file, ".preinit_array") &&
		      (section_holds(file, ".dynstr", "san_init") ||
		       section_holds(file, ".rodata", "LeakSanitizer")));

	arena_free(&arena);
	return found;
}

void program_admit(struct member *member, bool is_command)
{
	AUTO_FREE char *program = must_format("/proc/self/fd/%d/exe", member->directory);

	if (access(program, F_OK) && errno == EACCES)
		text_notice(
			"process %d runs a program that you may not read, so it gets no snapshot, "
			"and no setuid privilege",
			member->pid);
	if (!has_lost_privilege(program)) {
		struct elf_file *file = elf_file_open(program);

		member->shows_syscalls = checks_for_leaks(member, file);
		member->loads_mpi = file && section_holds(file, ".dynstr", "libmpi");
		member->survives_faults = file && elf_file_find_section(file, ".go.buildinfo");
		elf_file_close(file);
		return;
	}

	AUTO_FREE char *name = proc_link(member->directory, "exe");

	if (!exec_again(member)) {
		text_notice("%s runs without its privileges, since it is watched", name);
		return;
	}
	member->stage = MEMBER_FREE;
	if (is_command)
		text_notice("%s has privileges that tracing would take away, so it is not watched",
			    name);
}

void program_trap_abort(struct member *member)
{
	member->loads_mpi = false;
	if (member->trap.address || !member_uses_mpi(member))
		return;

	AUTO_INSPECTION inspection;

	inspection_begin(&inspection, member);

	uint64_t address = inspection_locate_mpi_abort(&inspection);

	if (address)
		trap_place(&member->trap, member->directory, address);
}

void program_note_syscall(struct family *family, struct member *member, pid_t tid)
{
	struct cpu_state state;

	if (!cpu_read(tid, &state))
		return;

	struct cpu_syscall call = cpu_syscall(&state);
	const char *name = cpu_syscall_name(call.number, state.compatibility_mode);

	/* The C library makes this call once every library is mapped. */
	if (member->loads_mpi && text_equal(name, "set_tid_address"))
		program_trap_abort(member);
	/* LeakSanitizer's check, which has to trace the program itself. */
	if (text_equal(name, "clone") && call.arguments[0] & CLONE_UNTRACED) {
		family_let_go(family, member);
		member->stage = MEMBER_FREE;
	}
}
