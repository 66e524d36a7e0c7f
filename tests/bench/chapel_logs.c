/*
 * chapel_logs NAME LOCALES KILOBYTES TAGS TRANSFERS_PER_TASK: writes the VisualDebug logs of a
 * made-up run in format 1.4. Eight tasks run at a time, and choose peers, sizes and lines at
 * random.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define AT_ONCE 8
#define FILES 40
#define FUNCTIONS 30
#define NOW 1600000000 + clock_us / 1000000, clock_us % 1000000

static long clock_us;

static void write_names(FILE *out)
{
	fprintf(out, "CHPL_HOME: /opt/chapel\nDIR: /home/user\nSAVEC: \nTablesize: %d\n", FILES);
	for (int i = 0; i < FILES; i++)
		fprintf(out, "fname: %d $CHPL_HOME/modules/dists/Module%d.chpl\n", i, i);
	fprintf(out, "FIDNsize: %d\n", FUNCTIONS);
	for (int i = 0; i < FUNCTIONS; i++)
		fprintf(out, "FIDname: %d %d %d wrapcoforall_fn%d\n", i, 10 + 37 * i, i, i);
}

static long write_transfer(FILE *out, long locale, long locales, long task)
{
	static const char *const kinds[] = { "get", "get", "get", "get",
					     "get", "put", "put", "nb_get" };
	long peer = random() % locales, site = random() % 40;

	if (site == 0)
		return fprintf(out, "fork: %ld.%06ld %ld %ld -2 %ld 0x7f%010lx 96 %ld 12 4\n", NOW,
			       locale, peer, task % FUNCTIONS, random(), task);
	return fprintf(out, "%s: %ld.%06ld %ld %ld %ld 0x7f%010lx 0x7f%010lx 1 %ld %ld %ld %ld\n",
		       kinds[site % 8], NOW, locale, peer, task, random(), random(),
		       8L << random() % 10, site, 20 + site * 31, site % FILES);
}

static void write_locale(FILE *out, long locale, long locales, long size, long tags, long per_task)
{
	long running[AT_ONCE] = { 0 }, next_task = 2, tag = 0;

	clock_us = 0;
	fprintf(out,
		"ChplVdebug: ver 1.4 nodes %ld nid %ld tid 1 seq 44800000000.000 %ld.%06ld "
		"0.000000 0.000000 \n",
		locales, locale, NOW);
	if (!locale)
		write_names(out);
	for (long written = 0; written < size; clock_us += random() % 20) {
		long *task = &running[random() % AT_ONCE];

		if (written >= size / tags * tag && tag < tags) {
			if (!locale)
				fprintf(out, "tname: %ld step%ld\n", tag, tag % 4);
			fprintf(out, "Tag: %ld.%06ld %ld.000000 0.000000 %ld 1 %ld\n", NOW, tag,
				locale, tag);
			tag++;
		} else if (!*task) {
			*task = next_task++;
			written += fprintf(
				out,
				"task: %ld.%06ld %ld %ld 0 L 655 3 %ld\nBtask: %ld.%06ld %ld %ld\n",
				NOW, locale, *task, (tag + *task % 3) % FUNCTIONS, NOW, locale,
				*task);
		} else if (random() % (per_task + 1)) {
			written += write_transfer(out, locale, locales, *task);
		} else {
			written += fprintf(out, "Etask: %ld.%06ld %ld %ld\n", NOW, locale, *task);
			*task = 0;
		}
	}
	fprintf(out, "End: %ld.%06ld %ld.000000 0.000000 %ld 1\n", NOW, tags, locale);
}

int main(int argc, char **argv)
{
	if (argc != 6 || mkdir(argv[1], 0700))
		return EXIT_FAILURE;

	long locales = atol(argv[2]);

	for (long locale = 0; locale < locales; locale++) {
		char path[256];

		snprintf(path, sizeof(path), "%s/%s-%ld", argv[1], argv[1], locale);

		FILE *out = fopen(path, "w");

		if (!out)
			return EXIT_FAILURE;
		write_locale(out, locale, locales, atol(argv[3]) * 1000 / locales, atol(argv[4]),
			     atol(argv[5]));
		if (fclose(out))
			return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}
