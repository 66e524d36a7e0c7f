#include "tests/support/e_server.h"

void need_recordings(void)
{
	skip_unless(!run("test -d " CHIP_DATA).status, "../shared/data/epiphany");
}

struct target start_server(const char *options)
{
	need_recordings();
	return start("python3 $SOURCE/tests/support/e_server.py --image " CHIP_DATA "image %s",
		     options);
}

long server_port(const struct target *server)
{
	return strtol(server->said + strlen("port "), NULL, 10);
}

void await_server(void)
{
	eventually("grep -qx 'connected 0' e-server.counts");
}
