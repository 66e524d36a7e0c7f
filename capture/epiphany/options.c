#include "capture/epiphany/options.h"

#include "lib/base/clock.h"
#include "lib/base/usage.h"

#include <ctype.h>
#include <string.h>

/* A decimal or 0x number, perhaps with K or M. */
static uint64_t take_number(const char **text)
{
	char *end;
	uint64_t number = strtoull(*text, &end, strncasecmp(*text, "0x", 2) ? 10 : 16);
	uint64_t unit = toupper((unsigned char)*end) == 'K'   ? KIB
			: toupper((unsigned char)*end) == 'M' ? MIB
							      : 1;

	*text = end + (unit > 1);
	return MIN(number, UINT32_MAX) * unit;
}

static struct range parse_range(const char *argument)
{
	const char *rest = argument;
	uint64_t start = take_number(&rest), size = *rest++ == ',' ? take_number(&rest) : 0;

	if (!size || *rest)
		usage_error("--epiphany-range takes ADDRESS,SIZE, such as 0x8e000000,64K, not '%s'",
			    argument);
	return (struct range){ start, start + size };
}

bool epiphany_option_apply(struct epiphany_options *options, int option, const char *argument)
{
	switch (option) {
	case EPIPHANY:
		if (options->chip || !*argument)
			usage_error("give --epiphany once, with HOST:PORT or a device node");
		options->chip = argument;
		break;
	case NO_EPIPHANY:
		options->disabled = true;
		break;
	case DEVICE_EXE:
		array_add(&options->programs, argument);
		break;
	case HDF:
		options->hdf = argument;
		break;
	case EPIPHANY_RANGE:
		array_push(&options->ranges, parse_range(argument));
		break;
	case EPIPHANY_TIMEOUT:
		options->timeout = usage_seconds("--epiphany-timeout", argument);
		break;
	default:
		return false;
	}
	if (options->disabled && options->chip)
		usage_error("give only one of --epiphany and --no-epiphany");
	return true;
}

uint64_t epiphany_timeout(const struct epiphany_options *options)
{
	return options->timeout ?: 5 * SECOND;
}

bool epiphany_capture_options_given(const struct epiphany_options *options)
{
	return options->hdf || options->ranges.count || options->disabled || options->timeout;
}
