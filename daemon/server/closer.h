/*
 * Closes what came from a client without holding up the loop. A close can wait, as for a socket
 * that lingers or a file system that the client serves, and freeing a large memfd takes long.
 */
#ifndef SERVER_CLOSER_H
#define SERVER_CLOSER_H

/* Takes over a descriptor of any kind. */
void closer_discard(int fd);

/* For a client's connection, before it is read: no read may then close a descriptor. */
void closer_guard_connection(int fd);

/* Takes over a client's connection, and with it the descriptors in frames that were not read. */
void closer_hang_up(int fd);

#endif
