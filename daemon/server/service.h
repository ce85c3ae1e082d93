/* systemd's protocols, sd_listen_fds(3) and sd_notify(3). Without systemd these do nothing. */
#ifndef SERVER_SERVICE_H
#define SERVER_SERVICE_H

#include <clq.h>

/* Sets *fd and *path, which stays valid, if a listening socket was passed in. */
int service_take_socket(int *fd, const char **path, struct clq_error *err);

void service_notify(const char *state);

/* How often to send "WATCHDOG=1", or 0. */
uint64_t service_keepalive_ms(void);

#endif
