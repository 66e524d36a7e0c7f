#include "capture/epiphany/hdf.h"

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/debuginfo/epiphany.h"

#define SIZE_LIMIT (64 * KIB)
#define BLANKS " \t"

static const struct {
	const char *name;
	uint64_t side;
} chips[] = { { "E16G301", 4 }, { "E64G401", 8 }, { "ESIM", 4 } };

static struct error *parse_number(const char *key, const char *text, int base, uint64_t *ret)
{
	char *end;

	*ret = strtoull(text, &end, base);
	return end == text || *end || *ret > UINT32_MAX
		       ? error_new("%s needs a %s number, not '%s'", key,
				   base == 16 ? "hexadecimal" : "decimal", text)
		       : NULL;
}

static struct error *set_chip(struct platform *platform, const char *name)
{
	if (platform->chip)
		return error_new("it describes several chips; only one can be captured");
	for (size_t i = 0; i < COUNT_OF(chips); i++) {
		if (!strcasecmp(name, chips[i].name)) {
			platform->chip = chips[i].name;
			platform->side = chips[i].side;
			return NULL;
		}
	}
	return error_new("the chip '%s' is not E16G301 or E64G401", name);
}

/* Until the end of the file, a memory's `end` is its size. */
static struct error *apply(struct platform *platform, const char *key, const char *value)
{
	struct shared_memory *memory = array_last(&platform->memories);

	if (!strcasecmp(key, "CHIP"))
		return set_chip(platform, value);
	if (!strcasecmp(key, "CHIP_ROW"))
		return parse_number(key, value, 10, &platform->row);
	if (!strcasecmp(key, "CHIP_COL"))
		return parse_number(key, value, 10, &platform->column);
	if (!strcasecmp(key, "EMEM"))
		array_add(&platform->memories, .offset = UINT64_MAX);
	else if (memory && !strcasecmp(key, "EMEM_BASE_ADDRESS"))
		return parse_number(key, value, 16, &memory->offset);
	else if (memory && !strcasecmp(key, "EMEM_EPI_BASE"))
		return parse_number(key, value, 16, &memory->range.start);
	else if (memory && !strcasecmp(key, "EMEM_SIZE"))
		return parse_number(key, value, 16, &memory->range.end);
	return NULL;
}

static struct error *check(struct platform *platform)
{
	uint64_t last = (1U << COLUMN_BITS) - platform->side;

	if (!platform->chip)
		return error_new("it has no CHIP line");
	if (platform->row > last || platform->column > last || !(platform->row | platform->column))
		return error_new(
			"CHIP_ROW and CHIP_COL are missing, or put the chip outside the mesh");
	array_each(memory, &platform->memories) {
		memory->range.end += memory->range.start;
		if (memory->offset == UINT64_MAX || memory->range.start >> CORE_SHIFT == 0 ||
		    !range_size(memory->range) || memory->range.end > UINT32_MAX + UINT64_C(1))
			return error_new("an EMEM lacks a usable EMEM_BASE_ADDRESS, EMEM_EPI_BASE "
					 "or EMEM_SIZE");
	}
	return NULL;
}

static struct error *parse(char *text, size_t size, struct platform *platform)
{
	if (strlen(text) < size)
		return error_new("it " TEXT_HAS_NULS);
	text += size - text_without_mark(text_bytes(text)).size;
	if (text[strspn(text, BLANKS "\r\n")] == '<')
		return error_new("it is e-server's XML file; give the platform.hdf beside it");
	for (char *line, *rest; (line = strsep(&text, "\r\n"));) {
		*(strstr(line, "//") ?: line + strlen(line)) = '\0';

		const char *key = strtok_r(line, BLANKS, &rest);

		if (key)
			TRY(apply(platform, key, strtok_r(NULL, BLANKS, &rest) ?: ""));
	}
	return check(platform);
}

struct error *hdf_read(const char *path, const struct snapshot *namer, struct platform *ret)
{
	uint64_t size = 0;
	AUTO_CLOSE fd =
		namer ? snapshot_open_file(namer, path, &size) : file_open_regular(path, &size);
	AUTO_BUFFER text = { 0 };

	*ret = (struct platform){ 0 };
	if (fd < 0 || (size <= SIZE_LIMIT && !file_read_rest(fd, &text)))
		return error_system("%s", path);
	if (size > SIZE_LIMIT)
		return error_new("%s is too large to be an HDF file", path);
	return error_wrap(parse(buffer_text(&text), text.size, ret), "%s", path);
}
