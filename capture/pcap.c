#include "capture/epiphany/epiphany.h"
#include "capture/options.h"
#include "capture/saving.h"
#include "capture/waiting.h"
#include "lib/base/usage.h"

static struct error *run(const struct pcap_options *options)
{
	if (options->resume)
		return epiphany_resume(&options->request.epiphany, options->resume_all);
	return capture_and_save(&options->request, options->pattern);
}

int main(int argc, char **argv)
{
	static struct pcap_options options;

	program_init();
	options = pcap_options_parse(argc, argv);

	int status = error_report(run(&options));

	interruption_take_effect();
	return status;
}
