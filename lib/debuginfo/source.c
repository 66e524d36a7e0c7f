#include "lib/debuginfo/source.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/debuginfo/line_program.h"

#include <md5.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGEST_SOURCE (16 * MIB)
#define NOT_FOUND "not found"

struct search {
	struct program *program;
	struct bytes checksums; /* the unit's list of files, if that has their MD5s */
	struct maybe built;	/* nanoseconds since 1970 */
	struct maybe owner;	/* of a program that is known to be this machine's own */
	struct source_text result;
};

static bool has_source_suffix(const char *path)
{
	static const char *const suffixes[] = {
		"c",   "h",   "cc",  "cp",  "cpp", "cxx",  "c++", "hh",	 "hpp", "hxx", "h++",
		"tcc", "tpp", "ipp", "inl", "cu",  "cuh",  "cl",  "hip", "f",	"for", "ftn",
		"fpp", "f77", "f90", "f95", "f03", "f08",  "cuf", "s",	 "rs",	"go",  "chpl",
		"d",   "zig", "adb", "ads", "pyx", "ispc", "y",	  "l",
	};
	const char *dot = strrchr(basename(path), '.');

	for (size_t i = 0; dot && i < COUNT_OF(suffixes); i++)
		if (!strcasecmp(dot + 1, suffixes[i]))
			return true;
	return false;
}

static uint64_t modified_at(const struct stat *status)
{
	return (uint64_t)status->st_mtim.tv_sec * SECOND + (uint64_t)status->st_mtim.tv_nsec;
}

static bool is_inside(const char *real, const char *folder)
{
	AUTO_FREE char *root = folder ? realpath(folder, NULL) : NULL;

	return root && text_starts_with(real, root) && (!root[1] || real[strlen(root)] == '/');
}

static bool is_listed(struct bytes checksums, struct bytes text)
{
	uint8_t digest[MD5_DIGEST_LENGTH];
	MD5_CTX state;

	MD5Init(&state);
	MD5Update(&state, text.data, text.size);
	MD5Final(digest, &state);
	return memmem(checksums.data, checksums.size, digest, sizeof(digest));
}

static bool belongs_to_program(const struct search *search, const struct stat *status)
{
	return search->owner.known && (status->st_uid == search->owner.value ||
				       (!status->st_uid && status->st_mode & S_IROTH));
}

/* Whoever gave the right checksum has the text already. A copy's date says nothing. */
static struct source_text judge(const struct search *search, struct bytes text,
				const struct stat *status, bool is_offered)
{
	if (search->checksums.size)
		return is_listed(search->checksums, text) ? (struct source_text){ "verified", text }
							  : (struct source_text){ "differs" };
	if (!is_offered && !belongs_to_program(search, status))
		return (struct source_text){ "untrusted" };
	if (search->built.known && modified_at(status) <= search->built.value)
		return (struct source_text){ "older", text };
	return is_offered ? (struct source_text){ "newer copy", text, true }
			  : (struct source_text){ "newer" };
}

/* `folder` is one that the user named, or NULL. */
static void try_file(struct search *search, const char *folder, const char *path)
{
	AUTO_FREE char *joined = must_format("%s/%s", folder ?: "", path);
	AUTO_FREE char *real = search->result.text.size ? NULL : realpath(joined, NULL);
	uint64_t size = 0;
	bool is_source = real && has_source_suffix(real);
	bool is_offered = is_source && is_inside(real, folder);
	AUTO_CLOSE fd = is_offered  ? file_open_regular(real, &size)
			: is_source ? snapshot_open_file(search->program->snapshot, real, &size)
				    : -1;
	struct stat status;

	if (fd < 0 || !size || size > LARGEST_SOURCE || fstat(fd, &status))
		return;

	AUTO_FREE uint8_t *data = must_resize(NULL, size, 1);

	if (read(fd, data, to_size(size)) != (ssize_t)size || memchr(data, '\0', to_size(size)))
		return;

	struct source_text found =
		judge(search, (struct bytes){ data, to_size(size) }, &status, is_offered);

	if (found.text.size)
		found.text.data = arena_copy(&search->program->arena, data, to_size(size));
	if (found.text.size || text_equal(search->result.status, NOT_FOUND))
		search->result = found;
}

/*
 * Debug info that came with a core can name any file, so it must be where the program ran. A GPU's
 * is always in the snapshot, and counts only in a live process.
 */
static void describe_build(struct search *search, struct loaded_module *module)
{
	const struct snapshot *snapshot = search->program->snapshot;
	const struct elf_file *main = module->image->main;
	const struct elf_file *dwarf = image_dwarf_file(module->image);
	struct stat status;

	search->built = search->program->device->taken_at;
	if (main && main->on_disk && !stat(main->path, &status)) {
		search->built = known(modified_at(&status));
		if (module->verified && *main->path == '/' &&
		    text_equal(main->path, module->module.path) && dwarf && dwarf->on_disk) {
			AUTO_FREE char *real = realpath(main->path, NULL);

			search->owner =
				(struct maybe){ status.st_uid, text_equal(real, main->path) };
		}
	} else if (!snapshot->path) {
		search->owner = snapshot->uid;
	}
}

struct source_text source_find(struct program *program, struct loaded_module *module,
			       struct unit *unit, const char *path)
{
	const struct search_paths *paths = &program->catalog->paths;
	struct search search = { program, .result = { NOT_FOUND } };

	if (unit)
		search.checksums = line_program_checksums(unit);
	describe_build(&search, module);
	array_each(folder, &paths->source_directories)
		for (const char *tail = path; *tail; tail = strchrnul(tail + 1, '/'))
			try_file(&search, *folder, tail);
	if (paths->sysroot)
		try_file(&search, paths->sysroot, path);
	if (*path == '/')
		try_file(&search, NULL, path);
	return search.result;
}
