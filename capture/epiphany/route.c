#include "capture/epiphany/route.h"

#include "capture/epiphany/node.h"
#include "capture/epiphany/server.h"
#include "capture/linux/identity.h"
#include "capture/linux/reach.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define SDK_HOME "/opt/adapteva/esdk"
#define HDF_IN_SDK "%s/bsps/current/platform.hdf"
/* Of both Parallella boards. */
#define STOCK_DRAM ((struct range){ 0x8e000000, 0x90000000 })

const struct open_file *route_node_of(const struct snapshot *snapshot)
{
	array_each(file, &snapshot->open_files)
		if (text_starts_with(file->path, EPIPHANY_NODE) &&
		    (file->flags.value & O_ACCMODE) == O_RDWR)
			return file;
	return NULL;
}

/* As e-hal finds it, in the process's environment before ours. */
static char *find_hdf(const struct epiphany_options *options, const struct snapshot *snapshot)
{
	const char *file = snapshot_variable(snapshot, "EPIPHANY_HDF"),
		   *home = snapshot_variable(snapshot, "EPIPHANY_HOME");

	if (!file && !home) {
		file = getenv("EPIPHANY_HDF");
		home = getenv("EPIPHANY_HOME");
	}
	return options->hdf || file ? must_copy(options->hdf ?: file)
				    : must_format(HDF_IN_SDK, home ?: SDK_HOME);
}

static struct error *read_platform(const struct epiphany_options *options,
				   const struct snapshot *snapshot, struct platform *ret)
{
	AUTO_FREE char *path = find_hdf(options, snapshot);

	return error_wrap(hdf_read(path, options->hdf ? NULL : snapshot, ret), "the HDF file%s",
			  options->hdf ? "" : " (see --hdf)");
}

static bool is_node(const char *name)
{
	return strchr(name, '/') || (!strchr(name, ':') && !access(name, F_OK));
}

static struct error *open_node(const struct epiphany_options *options, const struct target *target,
			       const struct snapshot *snapshot, const struct platform *platform,
			       struct chip **ret)
{
	if (options->chip)
		return node_open(options->chip, options->chip, platform, ret);

	/* The very file that it has open, whatever that name leads to here. */
	const struct open_file *file = route_node_of(snapshot);
	AUTO_FREE char *link = must_format("fd/%" PRIu64, file->fd);
	AUTO_CLOSE pinned = reach_link(target, link);
	AUTO_FREE char *path = reach_name(pinned);
	AS_USER_OF(target);

	return node_open(path, file->path, platform, ret);
}

struct error *route_open(const struct epiphany_options *options, const struct target *target,
			 const struct snapshot *snapshot, struct chip **ret)
{
	bool direct = !options->chip || is_node(options->chip), described = direct || options->hdf;
	struct platform platform = { 0 };
	struct error *error = described ? read_platform(options, snapshot, &platform) : NULL;

	*ret = NULL;
	if (!described)
		array_add(&platform.memories, STOCK_DRAM);
	if (!error)
		error = direct ? open_node(options, target, snapshot, &platform, ret)
			       : server_open(options->chip, epiphany_timeout(options), ret);
	/* e-server refuses any read that takes in the very last byte. */
	for (size_t i = 0; *ret && i < platform.memories.count; i++)
		array_add(&(*ret)->dram, platform.memories.items[i].range.start,
			  platform.memories.items[i].range.end - !direct);
	array_free(&platform.memories);
	return error;
}
