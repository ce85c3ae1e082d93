#include "layer/pacing/turns.h"

#include "common/base/arith.h"
#include "common/base/error.h"
#include "common/os/clock.h"
#include "layer/base/options.h"
#include "layer/base/report.h"
#include "layer/pacing/device_names.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* A desktop's, until a daemon says otherwise. */
#define FIRST_BUDGET_NS (8 * NS_PER_MS)
#define CONNECT_INTERVAL_NS NS_PER_S
#define REPORT_INTERVAL_NS (50 * NS_PER_MS)

enum tag {
	TAG_HELLO = 1,
	TAG_JOB,
};

void turns_init(struct turns *turns, cl_device_id device)
{
	uint64_t own_ns = layer_options.budget_ns;

	turns->budget_ns = own_ns ? own_ns : FIRST_BUDGET_NS;
	turns->request = (struct wire_attach){ own_ns, .priority = layer_options.priority };
	memcpy(turns->request.label, layer_options.label, sizeof(turns->request.label));
	device_names_fill(&turns->request, device);
}

static enum turn_change alone_begin(struct turns *turns, const char *reason)
{
	if (turns->state != TURN_NO_DAEMON)
		stream_fini(&turns->stream);
	if (!turns->has_complained)
		report_remark("%s; slicing at %g ms without taking turns", reason,
			      (double)turns->budget_ns / NS_PER_MS);
	turns->has_complained = true;
	turns->state = TURN_NO_DAEMON;
	turns->connect_ns = clock_now_ns() + CONNECT_INTERVAL_NS;
	turns->allowance_ns = INT64_MAX;
	report_budget(turns->budget_ns);
	return TURN_BEGINS;
}

static int socket_open(struct clq_error *err)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd;

	if (clq_default_socket(address.sun_path, sizeof(address.sun_path), NULL, err))
		return -1;
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
		return fd;
	error_write(err, CLQ_ENODAEMON, "no daemon at %s: %s", address.sun_path, strerror(errno));
	if (fd >= 0)
		close(fd);
	return -1;
}

/* A failure shows at the next read. */
static void message_send(struct turns *turns, struct message message)
{
	stream_write(&turns->stream, &message, NULL);
}

static enum turn_change daemon_connect(struct turns *turns)
{
	static const struct wire_hello hello = { WIRE_MAGIC, WIRE_VERSION };
	struct clq_error err;
	int fd = socket_open(&err);

	if (fd < 0)
		return alone_begin(turns, err.message);
	stream_init(&turns->stream, fd, WIRE_MAX_REQUEST_BYTES);
	message_send(turns, (struct message){ WIRE_HELLO, TAG_HELLO, &hello,
					      .body_bytes = sizeof(hello) });
	message_send(turns, (struct message){ WIRE_ATTACH, TAG_JOB, &turns->request,
					      .body_bytes = sizeof(turns->request) });
	turns->state = TURN_ASKED;
	return TURN_ENDS;
}

static void report_send(struct turns *turns, enum wire_turn_wish wish)
{
	struct wire_turn_report report = { sizeof(report), wish };

	message_send(turns, (struct message){ WIRE_TURN_REPORT, TAG_JOB, &report, turns->slices,
					      sizeof(report),
					      turns->slice_count * sizeof(*turns->slices), NULL });
	turns->slice_count = 0;
	turns->reported_ns = clock_now_ns();
}

void turns_note(struct turns *turns, const char *name, uint64_t start_ns, uint64_t ns)
{
	struct wire_slice *slice = &turns->slices[turns->slice_count];

	if (turns->state == TURN_NO_DAEMON)
		return;
	*slice = (struct wire_slice){ start_ns, ns, .is_transfer = !*name };
	snprintf(slice->name, sizeof(slice->name), "%.21s", *name ? name : "transfer");
	if (++turns->slice_count == WIRE_MAX_SLICES)
		report_send(turns, WIRE_WISH_SAME);
}

static enum turn_change turn_take(struct turns *turns, const struct frame *frame)
{
	struct wire_turn turn;

	struct_copy(&turn, sizeof(turn), frame->payload, frame->header.size);
	turns->budget_ns = MAX(turn.budget_ns, 1);
	turns->allowance_ns = turn.allowance_ns ? (int64_t)turn.allowance_ns : INT64_MAX;
	turns->state = TURN_HELD;
	turns->has_complained = false;
	report_budget(turns->budget_ns);
	return TURN_BEGINS;
}

/* The job is the program, so to cancel it is to end the program. */
static enum turn_change status_take(struct turns *turns, const struct frame *frame)
{
	struct wire_status status;

	struct_copy(&status, sizeof(status), frame->payload, frame->header.size);
	status.error.message[sizeof(status.error.message) - 1] = '\0';
	if (status.error.code != CLQ_ECANCELLED)
		return status.error.code ? alone_begin(turns, status.error.message) : TURN_SAME;
	report_remark("%s", status.error.message);
	kill(getpid(), SIGTERM);
	turns->has_complained = true;
	return alone_begin(turns, status.error.message);
}

static enum turn_change refusal_take(struct turns *turns, const struct frame *frame)
{
	struct clq_error error;

	struct_copy(&error, sizeof(error), frame->payload, frame->header.size);
	error.message[sizeof(error.message) - 1] = '\0';
	return alone_begin(turns, error.code == CLQ_EPROTO
					  ? "clqd is too old to give turns, and needs a restart"
					  : error.message);
}

static enum turn_change frame_take(struct turns *turns, const struct frame *frame)
{
	switch (frame->header.type) {
	case WIRE_TURN:
		return turn_take(turns, frame);
	case WIRE_YIELD:
		if (turns->state != TURN_HELD)
			return TURN_SAME;
		turns->state = TURN_YIELDING;
		return TURN_ENDS;
	case WIRE_STATUS:
		return status_take(turns, frame);
	case WIRE_ERROR:
		return refusal_take(turns, frame);
	default:
		return TURN_SAME;
	}
}

static enum turn_change messages_take(struct turns *turns)
{
	enum turn_change change = TURN_SAME;
	struct frame frame;
	int rc;

	if (turns->is_silent) {
		turns->is_silent = false;
		return TURN_SAME;
	}
	while (turns->state != TURN_NO_DAEMON && (rc = stream_read(&turns->stream, &frame, NULL))) {
		enum turn_change next =
			rc < 0 ? alone_begin(turns, "clqd is gone") : frame_take(turns, &frame);

		change = next == TURN_SAME ? change : next;
	}
	return change;
}

/* A turn with no allowance is kept, even with nothing to do, until the daemon wants it back. */
static bool turn_is_over(const struct turns *turns, bool has_waiting, bool is_allowance_spent)
{
	if (turns->state != TURN_HELD)
		return turns->state == TURN_YIELDING;
	return turns->allowance_ns != INT64_MAX && (is_allowance_spent || !has_waiting);
}

enum turn_change turns_advance(struct turns *turns, bool has_waiting, bool has_in_flight,
			       bool is_allowance_spent)
{
	enum turn_change change = messages_take(turns);

	if (turns->state == TURN_NO_DAEMON) {
		/* The first try comes with the first queue, to be ahead of the first launch. */
		bool is_due = (has_waiting || has_in_flight || !turns->connect_ns) &&
			      clock_now_ns() >= turns->connect_ns;

		return is_due ? daemon_connect(turns) : change;
	}
	is_allowance_spent = is_allowance_spent && change != TURN_BEGINS;
	if (!has_in_flight && turn_is_over(turns, has_waiting, is_allowance_spent)) {
		report_send(turns, has_waiting ? WIRE_WISH_TURN : WIRE_WISH_NONE);
		turns->state = has_waiting ? TURN_ASKED : TURN_IDLE;
		return TURN_ENDS;
	}
	if (turns->state == TURN_IDLE && has_waiting) {
		report_send(turns, WIRE_WISH_TURN);
		turns->state = TURN_ASKED;
	} else if (turns->slice_count &&
		   clock_now_ns() >= turns->reported_ns + REPORT_INTERVAL_NS) {
		report_send(turns, WIRE_WISH_SAME);
	}
	return change;
}

bool turns_poll(struct turns *turns, int fd, uint64_t ns)
{
	bool has_daemon = turns->state != TURN_NO_DAEMON;
	struct pollfd fds[] = { { fd, POLLIN, 0 },
				{ has_daemon ? turns->stream.fd : -1, POLLIN, 0 } };

	if (has_daemon && turns->slice_count)
		ns = MIN(ns, REPORT_INTERVAL_NS);
	if (has_daemon && turns->stream.queued_bytes)
		fds[1].events |= POLLOUT;
	struct timespec timeout = timespec_from_ns(ns);

	ppoll(fds, COUNT_OF(fds), ns == UINT64_MAX ? NULL : &timeout, NULL);
	turns->is_silent = !fds[1].revents;
	if (fds[1].revents & POLLOUT)
		stream_flush(&turns->stream, NULL);
	return fds[0].revents;
}
