#include "worker/batch.h"

#include "ops/arith.h"

#include <stdio.h>

static bool flight_is_unpredictable(const struct flight *flight)
{
	return flight->class_key && !flight->slice.predicted_ns;
}

bool batch_admits(const struct batch *batch, enum slice_kind kind, const struct flight *flight)
{
	if (batch->count == 0)
		return true;
	if (kind == SLICE_KERNEL && batch->has_kernel && !batch->turn->terms.queues_kernels)
		return false;
	return batch->count < BATCH_COMMANDS && !flight_is_unpredictable(flight) &&
	       flight->slice.predicted_ns < batch->room_ns;
}

int batch_add(struct batch *batch, const struct command *command, const struct flight *flight,
	      struct clq_error *err)
{
	struct flight *added = &batch->flights[batch->count];
	struct turn *turn = batch->turn;
	int rc;

	*added = *flight;
	rc = command_start(batch->commander, command, batch->aside, &added->pending, err);
	if (rc)
		return rc;
	added->record = &turn->slices[turn->slice_count++];
	*added->record = (struct worker_slice){
		.start_ns = added->pending.start_ns,
		.bytes = flight->class_key ? command->bytes : 0,
		.kind = (uint8_t)command->kind,
		.smallest = flight->slice.tiles <= 1 && flight->slice.steps <= 1,
	};
	snprintf(added->record->name, sizeof(added->record->name), "%s", flight->name);
	if (batch->count++ == 0)
		batch->room_ns = turn->terms.budget_ns / 2;
	batch->room_ns -= flight_is_unpredictable(flight)
				  ? batch->room_ns
				  : MIN(flight->slice.predicted_ns, batch->room_ns);
	batch->has_kernel |= command->kind == SLICE_KERNEL;
	/* Only a command that is watched from its start can be timed by the host. */
	return batch->commander->stopwatch.wary ? batch_land(batch, err) : 0;
}

bool batch_has_ended(const struct batch *batch)
{
	return batch->count == 0 || command_has_ended(&batch->flights[batch->count - 1].pending);
}

static int flight_land(struct batch *batch, struct flight *flight, struct clq_error *err)
{
	const struct flight *before = flight > batch->flights ? flight - 1 : NULL;
	struct worker_slice *record = flight->record;
	struct timing timing;
	int rc = command_wait(batch->commander, &flight->pending, before ? &before->pending : NULL,
			      &timing, err);

	if (rc)
		return rc;
	if (before)
		record->start_ns = MAX(record->start_ns,
				       before->record->start_ns + before->record->duration_ns);
	record->duration_ns = timing.ns;
	if (flight->class_key) {
		pace_learn(&calibration_class(batch->calibration, flight->class_key)->pace,
			   &flight->slice, timing, batch->turn->terms.budget_ns);
		batch->calibration->changed = true;
	}
	return 0;
}

int batch_land(struct batch *batch, struct clq_error *err)
{
	int rc = 0;

	for (uint32_t i = 0; i < batch->count && rc != CLQ_EDEVICE; i++) {
		int landed = flight_land(batch, &batch->flights[i], err);

		rc = landed ? landed : rc;
	}
	batch->landings = batch_mark(batch);
	batch->count = 0;
	batch->has_kernel = false;
	return rc;
}

int batch_check(struct batch *batch, struct clq_error *err)
{
	static const struct flight flight = { .name = "check" };
	int rc = batch_admits(batch, SLICE_DOWNLOAD, &flight) ? 0 : batch_land(batch, err);
	const struct command command = commander_count_read(batch->commander);

	if (!rc)
		rc = batch_add(batch, &command, &flight, err);
	if (!rc)
		rc = batch_land(batch, err);
	return rc ? rc : commander_count_check(batch->commander, err);
}
