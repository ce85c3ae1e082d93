#include "server/segment.h"

#include "daemon.h"
#include "devices/device.h"
#include "server/closer.h"
#include "server/memfd.h"
#include "util/alloc.h"

#include <stdlib.h>

int segment_create(struct daemon *daemon, struct account *account, int fd, uint64_t bytes,
		   struct segment **segment, struct clq_error *err)
{
	int rc = memfd_check(fd, bytes, err);

	if (!rc)
		rc = account_take(account, RESOURCE_BUFFERS, 1, err);
	if (rc)
		return rc;
	rc = account_take(account, RESOURCE_BUFFER_BYTES, bytes, err);
	if (rc) {
		account_return(account, RESOURCE_BUFFERS, 1);
		return rc;
	}
	*segment = alloc_zeroed(sizeof(**segment));
	**segment = (struct segment){ ++daemon->last_segment_id, bytes, fd, 1, daemon, account };
	return 0;
}

void segment_release(struct segment *segment)
{
	if (!segment || --segment->references)
		return;
	for (size_t i = 0; i < segment->daemon->device_count; i++)
		device_forget(&segment->daemon->devices[i], segment);
	account_return(segment->account, RESOURCE_BUFFERS, 1);
	account_return(segment->account, RESOURCE_BUFFER_BYTES, segment->bytes);
	closer_discard(segment->fd);
	free(segment);
}
