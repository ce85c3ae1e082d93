#include "worker/exec/batch.h"

#include "common/base/arith.h"
#include "common/os/clock.h"

#include <stdio.h>

#define MOST_UNTIMED 256
/* Until untimed kernels have been measured, each is taken to last this much over its prediction. */
#define FIRST_EXCESS_NS (40 * NS_PER_US)
/* Predictions come from timed kernels, which take up to this much longer than untimed ones. */
#define TIMING_NS (10 * NS_PER_US)
/* To wait for a batch, only so as to time a kernel, would cost a good part of this. */
#define SHORT_KERNEL_NS (200 * NS_PER_US)

static bool entry_is_unpredictable(const struct batch_entry *entry)
{
	return entry->class_key && !entry->slice.predicted_ns;
}

static bool entry_is_known_short(const struct batch *batch, const struct batch_entry *entry)
{
	return entry->is_own_phase && !entry_is_unpredictable(entry) &&
	       entry->slice.predicted_ns < SHORT_KERNEL_NS &&
	       slice_class_get(batch->classes, entry->class_key)->surprises == batch->surprises;
}

static bool entry_goes_untimed(const struct batch *batch, enum slice_kind kind,
			       const struct batch_entry *entry)
{
	bool has_no_entry = batch->untimed || batch->count + 1 == BATCH_COMMANDS;
	bool may = has_no_entry && entry_is_known_short(batch, entry);

	for (uint32_t i = 0; i < batch->count; i++)
		may |= batch->entries[i].class_key == entry->class_key;
	return may && kind == SLICE_KERNEL && batch->untimed < MOST_UNTIMED;
}

static uint64_t entry_cost_ns(const struct batch *batch, const struct batch_entry *entry,
			      bool untimed)
{
	if (entry_is_unpredictable(entry))
		return batch->turn->terms.budget_ns;
	if (!untimed)
		return entry->slice.predicted_ns;
	return entry->slice.predicted_ns + (batch->excess_ns ? batch->excess_ns : FIRST_EXCESS_NS);
}

bool batch_admits(const struct batch *batch, enum slice_kind kind, const struct batch_entry *entry)
{
	uint64_t room_ns =
		batch->turn->terms.budget_ns / (batch->has_doubt || entry->is_doubted ? 4 : 2);
	bool untimed = entry_goes_untimed(batch, kind, entry);

	if (batch->count == 0)
		return true;
	/* Only the command that closes them may follow untimed kernels, and it needs an entry. */
	if (!untimed && (batch->untimed || batch->count + 1 == BATCH_COMMANDS))
		return false;
	return batch->predicted_ns + entry_cost_ns(batch, entry, untimed) < room_ns;
}

static int entry_start(struct batch *batch, const struct command *command,
		       const struct batch_entry *entry, struct clq_error *err)
{
	struct batch_entry *added = &batch->entries[batch->count];
	struct turn *turn = batch->turn;
	int rc;

	*added = *entry;
	rc = command_start(batch->queues, command, batch->in_background, &added->sent, err);
	if (rc)
		return rc;
	batch->count++;
	added->record = &turn->slices[turn->slice_count++];
	*added->record = (struct worker_slice){
		.start_ns = added->sent.start_ns,
		.bytes = entry->class_key ? command->bytes : 0,
		.kind = (uint8_t)command->kind,
		.smallest = entry->slice.smallest || !entry->class_key,
	};
	snprintf(added->record->name, sizeof(added->record->name), "%s", entry->name);
	return 0;
}

int batch_add(struct batch *batch, const struct command *command, const struct batch_entry *entry,
	      struct clq_error *err)
{
	bool untimed = entry_goes_untimed(batch, command->kind, entry);
	int rc = untimed ? command_send(batch->queues, command, err)
			 : entry_start(batch, command, entry, err);

	if (rc)
		return rc;
	batch->untimed += untimed;
	batch->untimed_ns += untimed ? entry->slice.predicted_ns : 0;
	batch->predicted_ns += entry_cost_ns(batch, entry, untimed);
	batch->has_doubt |= entry->is_doubted;
	batch->has_kernel |= command->kind == SLICE_KERNEL;
	/* While the device's clock is in doubt, the host must watch each command from its start. */
	return batch->queues->stopwatch.wary ? batch_wait(batch, err) : 0;
}

/* Reading the completion count shows when the untimed kernels ended, and that they all ran. */
static int untimed_close(struct batch *batch, struct clq_error *err)
{
	const struct command command = queues_count_read(batch->queues);
	struct batch_entry *closer = &batch->entries[batch->count];
	int rc =
		entry_start(batch, &command, &(struct batch_entry){ .name = "short kernels" }, err);

	if (rc)
		return rc == CLQ_EDEVICE || queues_drain(batch->queues, err) ? CLQ_EDEVICE : rc;
	closer->sent.closes = true;
	closer->record->start_ns = closer[-1].record->start_ns;
	closer->record->kind = SLICE_KERNEL;
	closer->record->smallest = false;
	return 0;
}

/* The untimed kernels began when the entry before them ended, which the host may have seen late. */
static void closer_predict(struct batch *batch, struct batch_entry *closer)
{
	const struct batch_entry *before = closer - 1;
	uint64_t end_ns =
		before->record->start_ns + before->record->duration_ns + batch->untimed_ns;

	closer->sent.predicted_ns = end_ns - MIN(before->sent.end_ns, end_ns);
	closer->sent.early_ns = batch->untimed * TIMING_NS;
	batch->predicted_ns = 0;
}

static void untimed_learn(struct batch *batch, uint64_t ns)
{
	uint64_t excess_ns = ns - MIN(batch->untimed_ns, ns);

	batch->excess_ns = 1 + excess_ns / batch->untimed;
	batch->surprises += excess_ns > batch->turn->terms.budget_ns / 4;
}

static int entry_wait(struct batch *batch, struct batch_entry *entry, struct clq_error *err)
{
	const struct batch_entry *before = entry > batch->entries ? entry - 1 : NULL;
	struct worker_slice *record = entry->record;
	struct timing timing;
	int rc;

	batch->predicted_ns -= entry_cost_ns(batch, entry, false);
	if (entry->sent.closes)
		closer_predict(batch, entry);
	rc = command_wait(batch->queues, &entry->sent, before ? &before->sent : NULL, &timing, err);
	if (rc)
		return rc;
	/* It cannot have begun before it was sent, or before the previous one ended. */
	if (before)
		record->start_ns = MAX(record->start_ns,
				       MIN(before->record->start_ns + before->record->duration_ns,
					   entry->sent.end_ns - timing.ns));
	record->duration_ns = timing.ns;
	batch->kernel_ns += record->kind == SLICE_KERNEL ? timing.ns : 0;
	if (entry->sent.closes)
		untimed_learn(batch, timing.ns);
	if (entry->class_key) {
		struct slice_class *class = slice_class_get(batch->classes, entry->class_key);

		pace_learn(&class->pace, &entry->slice, timing, batch->turn->terms.budget_ns);
		class->surprises = batch->surprises;
	}
	return 0;
}

int batch_wait(struct batch *batch, struct clq_error *err)
{
	int rc = batch->untimed ? untimed_close(batch, err) : 0;

	for (uint32_t i = 0; i < batch->count && rc != CLQ_EDEVICE; i++) {
		int waited = entry_wait(batch, &batch->entries[i], err);

		rc = waited ? waited : rc;
	}
	if (!rc && batch->untimed)
		rc = queues_count_check(batch->queues, err);
	batch->waits = batch_mark(batch);
	batch->count = batch->untimed = 0;
	batch->predicted_ns = batch->untimed_ns = 0;
	batch->has_kernel = batch->has_doubt = false;
	return rc;
}

int batch_check(struct batch *batch, struct clq_error *err)
{
	static const struct batch_entry entry = { .name = "check" };
	int rc = batch_admits(batch, SLICE_DOWNLOAD, &entry) ? 0 : batch_wait(batch, err);
	const struct command command = queues_count_read(batch->queues);

	if (!rc)
		rc = batch_add(batch, &command, &entry, err);
	if (!rc)
		rc = batch_wait(batch, err);
	return rc ? rc : queues_count_check(batch->queues, err);
}
