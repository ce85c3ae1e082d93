#include "blas/channel.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define MOST_IDLE 64
#define LEAST_BYTES (UINT64_C(1) << 20)

/* Slots, because a list would need a lock, which another thread might hold during a fork. */
static struct channel *_Atomic idle[MOST_IDLE];

void channel_destroy(struct channel *channel)
{
	clq_disconnect(channel->conn);
	free(channel);
}

void channel_drop_buffer(struct channel *channel)
{
	clq_buffer_destroy(channel->buffer);
	channel->buffer = NULL;
}

static struct channel *idle_take(void)
{
	for (size_t slot = 0; slot < MOST_IDLE; slot++) {
		struct channel *channel = atomic_exchange(&idle[slot], NULL);

		if (channel && channel->owner == getpid())
			return channel;
		/* A forked child shares this socket and this memory with its parent. */
		if (channel)
			channel_destroy(channel);
	}
	return NULL;
}

static int buffer_reserve(struct channel *channel, uint64_t bytes, struct clq_error *err)
{
	/* Growing by half keeps a run of ever larger calls from making a buffer each. */
	uint64_t roomy = channel->bytes + channel->bytes / 2 + LEAST_BYTES;

	if (channel->buffer && bytes <= channel->bytes)
		return 0;
	if (bytes > channel->bytes)
		channel->bytes = bytes > roomy ? bytes : roomy;
	channel_drop_buffer(channel);
	return clq_buffer_create(channel->conn, channel->bytes, &channel->buffer, err);
}

int channel_take(uint64_t bytes, struct channel **out, struct clq_error *err)
{
	struct channel *channel = idle_take();
	int rc = 0;

	if (!channel) {
		channel = calloc(1, sizeof(*channel));
		if (!channel) {
			*err = (struct clq_error){ CLQ_ENOMEM, "no memory for a connection" };
			return CLQ_ENOMEM;
		}
		channel->owner = getpid();
		rc = clq_connect(NULL, &channel->conn, err);
	}
	if (!rc)
		rc = buffer_reserve(channel, bytes, err);
	if (rc)
		channel_destroy(channel);
	else
		*out = channel;
	return rc;
}

void channel_return(struct channel *channel)
{
	for (size_t slot = 0; slot < MOST_IDLE; slot++) {
		struct channel *none = NULL;

		if (atomic_compare_exchange_strong(&idle[slot], &none, channel))
			return;
	}
	channel_destroy(channel);
}
