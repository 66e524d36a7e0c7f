/*
 * The model that readers fill and tables serve. A snapshot is a set of devices; a device has
 * address spaces and threads; a thread has registers and lanes. Text and bytes belong to the
 * snapshot's arena. Unknown text is NULL.
 */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/bytes.h"
#include "lib/snapshot/memory.h"

/* A number that may be unknown. */
struct maybe {
	uint64_t value;
	bool known;
};

static inline struct maybe known(uint64_t value)
{
	return (struct maybe){ value, true };
}

enum mapping_flag {
	MAPPING_READ = 1 << 0,
	MAPPING_WRITE = 1 << 1,
	MAPPING_EXECUTE = 1 << 2,
	MAPPING_SHARED = 1 << 3,
	MAPPING_DELETED = 1 << 4,	/* no name leads to its file any more */
	MAPPING_ACCESS_KNOWN = 1 << 5,	/* the first three are meaningful */
	MAPPING_SHARING_KNOWN = 1 << 6, /* and so is the fourth */
};

struct mapping {
	struct range range;
	uint64_t file_offset;
	uint64_t flags;
	const char *path;    /* a file, or a name such as [stack] */
	const char *omitted; /* why some of its bytes were left out */
};

/* What a snapshot keeps of a module's file, or of a file with debug info. */
struct kept_file {
	const char *path;
	uint64_t address;      /* where the module starts; 0 for debug info */
	struct maybe checksum; /* CRC-32 of a file that has no build id */
	uint64_t offset, size; /* of a copy of the file in `source`; size 0 if there is none */
	const struct source *source;
};

struct module {
	struct range range;
	const char *path;
	bool deleted;
	struct bytes build_id;
};

struct space {
	extent_list memory;
	ARRAY(struct mapping) mappings; /* sorted */
	ARRAY(struct kept_file) files;
	ARRAY(struct module) modules; /* sorted; derived from the mappings and memory */
	/* A device's code: ELF files whose sections have the addresses that they were loaded at. */
	ARRAY(struct kept_file) images;
	bool repeats; /* an earlier space of its device has the same modules */
};

/* Registers as the kernel or driver lays them out; the architecture knows the layout. */
struct register_set {
	uint32_t type; /* a CPU's is an ELF note type: NT_PRSTATUS for the general registers */
	struct bytes bytes;
	uint32_t width; /* of each register, where devices of one architecture differ; or 0 */
};

/* One launch of a GPU kernel. */
struct kernel {
	size_t number;	  /* among its device's */
	struct maybe id;  /* the driver's */
	const char *name; /* NULL: that of the function at `entry` */
	const char *status;
	struct maybe entry, host_tid;
	struct maybe groups[3], group_size[3];
	extent_list parameters;
	/* Where generic pointers find a work-group's and a lane's memory. */
	struct maybe shared_window, local_window;
};

struct work_group {
	const struct kernel *kernel; /* NULL if it is unknown */
	struct maybe id[3];
	extent_list shared; /* CUDA's shared memory; OpenCL's local memory */
};

/* What a lane has to itself on a GPU whose lanes run apart, as NVIDIA's do. */
struct lane_state {
	uint64_t pc; /* 0 if it is unknown */
	struct bytes registers, predicates;
	struct bytes local;
	uint64_t local_start;
	const uint64_t *callers;	   /* return addresses, the nearest first */
	uint32_t caller_count, call_depth; /* fewer callers than the depth: the rest are lost */
	const char *scheduling;
};

struct lane {
	uint8_t number;
	bool active;
	bool item_known;
	uint32_t item[3]; /* its place in its work-group */
	const char *fault;
	const struct lane_state *own; /* NULL if it has only its thread's pc and registers */
};

#define MOST_LANES 64
#define SYSCALL_ARGUMENTS 6

struct thread {
	struct space *space;
	uint64_t tid;	    /* 0 on a GPU */
	uint64_t inner_tid; /* in the thread's own pid namespace */
	const char *name, *state, *wchan, *fault, *syscall_name;
	struct maybe syscall, syscall_arguments[SYSCALL_ARGUMENTS];
	struct maybe pc, sp, pointer; /* only for a thread whose registers could not be read */
	struct maybe user_time, system_time; /* nanoseconds */
	struct maybe last_cpu;
	struct maybe peer_pid; /* the process that it waits for, by a pipe, a file lock or wait */
	const char *peer_name;
	uint64_t pending_signals, blocked_signals;
	ARRAY(struct register_set) registers;
	uint32_t simd_width;
	ARRAY(struct lane) lanes; /* the live ones, by number */
	/* On an accelerator: */
	const struct work_group *group; /* or NULL */
	struct maybe unit, slot;	/* an SM and a warp; an EU and a thread; or a core's id */
	struct maybe fault_pc;		/* if it is not simply the pc */
	struct maybe fault_address;
	struct maybe workgroup; /* of an Epiphany core, as e-server numbers them */
};

/* A fault that a device reports with no thread. */
struct stray_fault {
	const char *name;
	struct maybe unit, pc, address;
};

struct device {
	const char *kind, *name;
	struct maybe taken_at; /* nanoseconds since 1970 */
	struct maybe pause;    /* nanoseconds; the host's is the snapshot's */
	const char *isa;       /* a GPU's, such as sm_90 */
	uint16_t machine;      /* as in an ELF header */
	struct encoding encoding;
	ARRAY(struct space *) spaces;
	ARRAY(struct thread) threads;
	ARRAY(struct kernel *) kernels;
	ARRAY(struct work_group *) groups;
	ARRAY(struct stray_fault) faults;
};

#define DUMP_CUDA "cuda"
#define DUMP_DEVICES "devices"
#define DUMP_CHAPEL "chapel"
#define DUMP_CHAPEL_NAMES "chapel-names" /* locale 0's log, or its lines that give names */

/* The state of some devices, or a Chapel log, as a file that a snapshot holds unchanged. */
struct dump {
	const char *format;    /* one of those above */
	uint64_t offset, size; /* in `source` */
	const struct source *source;
	struct maybe taken_at, pause; /* for devices of which the dump does not say */
	const char *holds;	      /* for messages while it is captured; NULL for a GPU */
};

struct open_file {
	uint64_t fd;
	const char *path;
	struct maybe position, flags;
};

struct problem {
	const char *kind, *message, *advice;
	struct maybe tid;
	bool said; /* this run has printed it */
};

/* An OpenMP team whose barrier did not move for a while after the snapshot. */
struct stall {
	uint64_t team, fingerprint;
	uint64_t duration; /* nanoseconds */
};

typedef ARRAY(const char *) text_list;

/* Opens a path that a live process names, as that process could. Otherwise like file_open_regular.
 */
struct opener {
	int (*open)(const struct opener *opener, const char *path, uint64_t *size);
	void (*destroy)(struct opener *opener);
};

struct snapshot {
	const char *path, *producer, *host, *command, *executable, *reason, *method;
	struct maybe pid, inner_pid, ppid, uid, gid, rank, job_size;
	struct maybe signal, signal_sender, fault_address, exit_code;
	int signal_code;    /* as in siginfo_t; only written, for debuggers */
	struct maybe pause; /* nanoseconds */
	uint64_t page_size;
	bool complete; /* its file is */
	uint64_t partial,
		hostless; /* flags: it is torn or lacks part of its chip; it has no process */
	struct bytes auxv;
	ARRAY(struct device *) devices; /* the host comes first */
	ARRAY(struct dump) dumps;	/* reading one adds its devices */
	ARRAY(struct open_file) open_files;
	text_list environment;
	ARRAY(struct problem) problems;
	ARRAY(struct stall) stalls;
	ARRAY(struct source *) sources;
	const struct source *file; /* the plain core that it was read from */
	struct opener *opener;	   /* if the process is live, and has fewer rights than we */
	struct arena arena;
};

typedef ARRAY(struct snapshot *) snapshot_list;

/* A snapshot with a host device that has one empty address space. */
struct snapshot *snapshot_create(void);
void snapshot_destroy(struct snapshot *snapshot);

struct device *snapshot_add_device(struct snapshot *snapshot, const char *kind);
struct space *device_add_space(struct device *device);
/* Adds a thread with one active lane. The pointer lasts until the next is added. */
struct thread *device_add_scalar_thread(struct device *device, struct space *space, uint64_t tid);
struct kernel *device_add_kernel(struct device *device);
struct work_group *device_add_group(struct device *device, const struct kernel *kernel);
/* Takes over the descriptor. */
const struct source *snapshot_add_source(struct snapshot *snapshot, int fd);
/* Like file_open_regular, for a path that comes from the snapshot's process. */
int snapshot_open_file(const struct snapshot *snapshot, const char *path, uint64_t *size);
/* `kind` and `advice` must outlive the snapshot. */
struct problem *snapshot_add_problem(struct snapshot *snapshot, const char *kind,
				     const char *advice, const char *format, ...) PRINTF_LIKE(4);

/* Keeps the address or the sender, whichever the signal's code gives a meaning. */
void snapshot_set_signal_origin(struct snapshot *snapshot, int signal, int code, uint64_t address,
				uint64_t sender);
/* Makes the snapshot's signal the fault of its first thread. */
void snapshot_blame_first_thread(struct snapshot *snapshot);

static inline struct device *snapshot_host(const struct snapshot *snapshot)
{
	return snapshot->devices.items[0];
}

/* A CUDA dump, Epiphany chip or Chapel log on its own has none. */
static inline bool snapshot_has_host(const struct snapshot *snapshot)
{
	return !snapshot->hostless;
}

/* The place of the device that stands for it: the host, unless it has only another. */
static inline size_t snapshot_main_device(const struct snapshot *snapshot)
{
	return snapshot->hostless && snapshot->devices.count > 1;
}

static inline struct space *snapshot_host_space(const struct snapshot *snapshot)
{
	return snapshot_host(snapshot)->spaces.items[0];
}

/* The first of that format; or NULL. */
const struct dump *snapshot_dump(const struct snapshot *snapshot, const char *format);

/* NULL if the thread has no such set. */
const struct register_set *thread_register_set(const struct thread *thread, uint32_t type);
/* Empty then. */
struct bytes thread_registers(const struct thread *thread, uint32_t type);
/* A bit for each live lane. */
uint64_t thread_mask(const struct thread *thread, bool only_active);
/* The one that a debugger would choose: the first that is active. NULL if none is alive. */
const struct lane *thread_first_lane(const struct thread *thread);
/* NULL if it is not alive. */
const struct lane *thread_lane(const struct thread *thread, uint64_t number);
/* The value of a NAME=VALUE entry; or NULL. */
const char *environment_find(const text_list *environment, const char *name);
/* The value that the process started with; or NULL. */
const char *snapshot_variable(const struct snapshot *snapshot, const char *name);
struct maybe snapshot_auxv_entry(const struct snapshot *snapshot, uint64_t type);

const struct kept_file *space_kept_file(const struct space *space, const struct module *module);

bool mapping_has_file(const struct mapping *mapping);
/* Takes a path as the kernel shows it, where a deleted file has a suffix. */
void mapping_set_path(struct mapping *mapping, struct arena *arena, const char *shown);

#define DELETED_SUFFIX " (deleted)"
