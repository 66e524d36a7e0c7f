#include "capture/linux/handover.h"

#include "capture/linux/procfs.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_TYPE (SOCK_SEQPACKET | SOCK_CLOEXEC)
/* A watcher answers only between its own snapshots. */
#define HANDOVER_SECONDS 60
#define RETURN_SECONDS 2
#define MESSAGE_SECONDS 10

bool is_watcher(pid_t pid)
{
	AUTO_CLOSE directory = proc_open(pid);
	AUTO_FREE char *name = file_read(directory, "comm", NULL);

	return text_equal(name, WATCHER_NAME "\n");
}

/* Containers may share these names, and yet number their processes apart. */
char *watcher_socket_name(pid_t watcher)
{
	AUTO_CLOSE directory = proc_open(watcher);
	AUTO_FREE char *status = file_read(directory, "status", NULL);
	AUTO_FREE char *space = proc_link(directory, "ns/pid");

	return must_format(WATCHER_NAME "/%s/%" PRIu64, space ?: "",
			   proc_inner_id(status, "NStgid"));
}

static socklen_t set_address(struct sockaddr_un *address, const char *name)
{
	*address = (struct sockaddr_un){ AF_UNIX };
	snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1, "%s", name);
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 +
			   strlen(address->sun_path + 1));
}

static struct ucred other_end(int fd)
{
	struct ucred other = { .uid = (uid_t)-1 };

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &other, &(socklen_t){ sizeof(other) });
	return other;
}

static bool receive(int fd, void *data, size_t size, time_t seconds)
{
	ssize_t got;

	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ seconds },
		   sizeof(struct timeval));
	while ((got = recv(fd, data, size, 0)) < 0 && errno == EINTR)
		continue;
	return got == (ssize_t)size;
}

static int keep_if(bool good, int fd)
{
	if (!good)
		close_pointee(&fd);
	return good ? fd : -1;
}

int watcher_listen(const char *name)
{
	struct sockaddr_un address;
	socklen_t size = set_address(&address, name);
	int fd = socket(AF_UNIX, SOCKET_TYPE | SOCK_NONBLOCK, 0);

	return keep_if(fd >= 0 && !bind(fd, (struct sockaddr *)&address, size) &&
			       !listen(fd, SOMAXCONN),
		       fd);
}

int watcher_accept(int listener)
{
	for (int fd; (fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(fd)) {
		uid_t user = other_end(fd).uid;

		if (!user || user == geteuid())
			return fd;
	}
	return -1;
}

bool watcher_receive(int connection, struct watcher_message *ret)
{
	return receive(connection, ret, sizeof(*ret), MESSAGE_SECONDS);
}

int watcher_send(const char *name, pid_t watcher, struct watcher_message message)
{
	struct sockaddr_un address;
	socklen_t size = set_address(&address, name);
	int fd = socket(AF_UNIX, SOCKET_TYPE, 0);

	if (fd < 0)
		return -1;
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ MESSAGE_SECONDS },
		   sizeof(struct timeval));
	return keep_if(
		!connect(fd, (struct sockaddr *)&address, size) &&
			(watcher ? other_end(fd).pid == watcher : other_end(fd).uid == geteuid()) &&
			send(fd, &message, sizeof(message), MSG_NOSIGNAL) > 0,
		fd);
}

/* The field lists a process's ids from our namespace inwards. */
static int32_t id_known_to(pid_t watcher, const char *status)
{
	AUTO_CLOSE directory = proc_open(watcher);
	AUTO_FREE char *its_status = file_read(directory, "status", NULL);
	char *ids = (char *)proc_field(status, "NStgid");
	const char *its_ids = proc_field(its_status, "NStgid") ?: "";
	long id = 0;

	for (; ids && *its_ids && *its_ids != '\n'; its_ids += 1 + strcspn(its_ids + 1, "\t\n"))
		id = strtol(ids, &ids, 10);
	return (int32_t)id;
}

int handover_begin(const struct target *target)
{
	AUTO_FREE char *status = file_read(target->directory, "status", NULL);
	pid_t tracer = (pid_t)proc_number(status, "TracerPid");

	if (!tracer || !is_watcher(tracer))
		return -1;

	AUTO_FREE char *name = watcher_socket_name(tracer);
	int fd = watcher_send(
		name, tracer,
		(struct watcher_message){ WATCHER_HAND_OVER, id_known_to(tracer, status) });

	return keep_if(fd >= 0 && receive(fd, &(char){ 0 }, 1, HANDOVER_SECONDS), fd);
}

void handover_return(int handover)
{
	if (handover >= 0)
		shutdown(handover, SHUT_WR);
}

void handover_end(int *handover)
{
	if (*handover < 0)
		return;
	handover_return(*handover);
	receive(*handover, &(char){ 0 }, 1, RETURN_SECONDS);
	close(*handover);
	*handover = -1;
}
