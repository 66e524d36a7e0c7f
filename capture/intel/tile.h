/*
 * One tile of a GPU, or a GPU that has only one, while it is captured. A route adds the images and
 * the stopped threads with their registers; all that follows is the same for both routes.
 */
#pragma once

#include "capture/intel/kernel_code.h"
#include "capture/intel/worker.h"
#include "lib/debuginfo/intel.h"

#define ANY_THREAD SIZE_MAX
/* The driver takes an address in local memory only with this bit set. */
#define LOCAL_ADDRESS_MARK (UINT64_C(1) << 28)

enum tile_memory { TILE_GLOBAL, TILE_LOCAL };

/* What else is known of the thread that has the same place among the device's. */
struct sighting {
	uint64_t handle;      /* the route's */
	struct maybe active;  /* a mask that overrules the registers */
	uint32_t least_width; /* for want of better */
	const struct kernel_code *code;
};

struct tile {
	struct work *work;
	/* Reads all or nothing, as the thread with that place sees it. */
	bool (*read)(struct tile *tile, size_t thread, enum tile_memory memory, uint64_t address,
		     void *data, size_t size);
	void *route;
	struct snapshot *snapshot; /* has only this device */
	struct device *device;
	struct space *space;
	ARRAY(struct sighting) sightings;
	struct kernel_codes codes;
	const struct source *spool; /* holds the bytes that were read */
	uint64_t spool_size;
	bool late, spool_full;
};

/* Such as "Intel(R) Data Center GPU Max 1550 [0000:18:00.0] tile 1"; to free. */
char *tile_name(const char *product, const char *pci_address, struct maybe number);
/* Sets up the rest of a tile that has its first three members. Finish it even if this fails. */
struct error *tile_begin(struct tile *tile, const char *name);
/* Call it once the threads run again. The time is by clock_now. */
void tile_note_pause(struct tile *tile, uint64_t stopped_at);
/* False after the deadline, and the tile then says that it is incomplete. */
bool tile_may_read(struct tile *tile);

/* An ELF image that the driver holds at `place`. */
void tile_add_image(struct tile *tile, struct range place);
void tile_remove_image(struct tile *tile, struct range place);
/* Call it between the last image and the first thread. */
void tile_index_images(struct tile *tile);
/* The pointer lasts until the next is added. `id` is its slice, subslice, EU and thread; or NULL.
 */
struct thread *tile_add_thread(struct tile *tile, struct sighting sighting, const uint32_t *id);
/* Copies from the device to the end of the spool. */
bool tile_spool(struct tile *tile, size_t thread, enum tile_memory memory, struct range range);

/* Decodes the threads, and reads the memory that they need. */
void tile_study(struct tile *tile);
/* With `keep`, saves it first. */
void tile_finish(struct tile *tile, bool keep);

/* The exception that stopped a thread, by word 1 of cr0; NULL if it was only interrupted. */
const char *exception_name(uint64_t status);

#define STATUS_INTERRUPTED (1U << 26 | 1U << 30)
#define STATUS_PAGE_FAULT (1U << 16)
#define STATUS_ILLEGAL_OPCODE (1U << 28)
#define STATUS_SOFTWARE (1U << 29)
