#include "server/region.h"

#include "daemon.h"
#include "devices/device.h"
#include "server/memfd.h"
#include "util/alloc.h"

#include <unistd.h>

int region_create(struct daemon *daemon, struct account *account, int fd, uint64_t bytes,
		  struct region **region, struct clq_error *err)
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
	*region = alloc_zeroed(sizeof(**region));
	**region = (struct region){ ++daemon->last_region_id, bytes, fd, 1, daemon, account };
	return 0;
}

void region_release(struct region *region)
{
	if (!region || --region->references)
		return;
	for (size_t i = 0; i < region->daemon->device_count; i++)
		device_forget(&region->daemon->devices[i], region);
	account_return(region->account, RESOURCE_BUFFERS, 1);
	account_return(region->account, RESOURCE_BUFFER_BYTES, region->bytes);
	close(region->fd);
	free(region);
}
