/* The daemon as a whole: what it owns, and its life from start to stop. */
#ifndef DAEMON_H
#define DAEMON_H

#include "config/config.h"
#include "devices/discovery.h"
#include "server/account.h"
#include "server/credentials.h"
#include "server/listener.h"
#include "util/loop.h"

#define EXIT_USAGE 2

struct daemon_options {
	const char *config_path, *socket_path; /* NULL: the usual one */
	uint64_t idle_exit_ns;		       /* 0: never */
};

struct daemon {
	uv_loop_t loop;
	uv_prepare_t before_poll;
	uv_signal_t signals[3];
	uv_timer_t idle_timer, keepalive_timer;
	struct spinner spinner;

	struct daemon_options options;
	struct config config;
	struct access access;
	const char *state_dir; /* "" if it cannot be written */
	struct listener listener;

	struct discovery discovery;
	json_t *found; /* discovery's last answer; NULL before the first */
	uint64_t found_ns;
	struct device *devices;
	size_t device_count;

	struct accounts accounts;
	struct list peers, tickets;
	struct idmap tickets_by_id;
	uint64_t last_ticket_id, last_segment_id;
	uint64_t last_refusal_ns;

	bool paused, stopping;
	struct clq_error fatal; /* why it stops, if not by request */
};

/* Reads the configuration, and starts nothing. After a failure there is nothing to free. */
int daemon_init(struct daemon *daemon, const struct daemon_options *options, struct clq_error *err);

/* Ends the workers and connections, and frees everything. */
void daemon_fini(struct daemon *daemon);

/* Serves until told to stop. inherited_fd is a listening socket, or -1. */
int daemon_serve(struct daemon *daemon, int inherited_fd, struct clq_error *err);

/* Only finds the devices and applies the settings to them. */
int daemon_probe(struct daemon *daemon, struct clq_error *err);

/* Takes over discovery's answer. */
void daemon_adopt_devices(struct daemon *daemon, json_t *found);

/* False while discovery runs. If the last one found nothing, this may start another. */
bool daemon_knows_devices(struct daemon *daemon);

/* Why there are no devices. */
const char *daemon_discovery_error(const struct daemon *daemon);

/* After a failure the old settings stay. */
int daemon_reload(struct daemon *daemon, struct clq_error *err);

/* For discovery, opening a device and each build. */
uint64_t daemon_setup_timeout_ns(const struct daemon *daemon);

#endif
