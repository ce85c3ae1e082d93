#include "worker/choice.h"

#include <math.h>
#include <stdlib.h>

/* A first run starts from the smallest slice, and other work may disturb several in a row. */
#define TRIAL_ROUNDS 4
#define MOST_CANDIDATES 16

void choice_init(struct choice *choice, bool tunes, uint32_t repeating_ops)
{
	choice->trials = tunes ? calloc(1, sizeof(*choice->trials)) : NULL;
	choice->chosen =
		repeating_ops ? calloc(repeating_ops, sizeof(struct known_variant *)) : NULL;
}

void choice_fini(struct choice *choice)
{
	free(choice->trials);
	free(choice->chosen);
}

static void trials_advance(struct trials *trials)
{
	trials->now.candidate = (trials->now.candidate + 1) % MOST_CANDIDATES;
	trials->round += trials->now.candidate == 0;
}

void trials_begin_run(struct trials *trials, bool whole)
{
	trials->kernel_ns = 0;
	trials->whole = whole;
}

void trials_end_run(struct trials *trials)
{
	const struct trial *trial = &trials->now;

	if (trials->whole && trials->kernel_ns)
		tuning_set(&trials->found, trial->key,
			   fmax(trial->flops / (double)trials->kernel_ns,
				tuning_find(&trials->found, trial->key)));
	trials_advance(trials);
}

/* All at once, since only tiles that have been measured compete with each other. */
static void trials_conclude(struct choice *choice, struct calibration *calibration)
{
	const struct tuning *found = &choice->trials->found;

	for (uint32_t i = 0; i < found->count; i++)
		tuning_set(&calibration->tuning, found->entries[i].key, found->entries[i].gflops);
	calibration->changed = true;
	free(choice->trials);
	choice->trials = NULL;
}

int choice_make(struct choice *choice, struct engine *engine, const struct wire_op *op,
		uint32_t index, struct known_variant **found, char **log, struct clq_error *err)
{
	struct trials *trials = choice->trials;
	int rc;

	for (; trials && trials->round < TRIAL_ROUNDS; trials_advance(trials)) {
		rc = ladder_try(&engine->ladder, op, &trials->now, found, err);
		if (rc != CLQ_EBUILD)
			return rc;
	}
	if (trials)
		trials_conclude(choice, &engine->calibration);
	if (choice->chosen && choice->chosen[index] && choice->chosen[index]->state == VARIANT_OK) {
		*found = choice->chosen[index];
		return 0;
	}
	rc = ladder_find(&engine->ladder, op, found, log, err);
	if (choice->chosen && !rc)
		choice->chosen[index] = *found;
	return rc;
}
