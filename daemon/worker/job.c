#include "worker/job.h"

#include "ops/arith.h"
#include "ops/plan.h"
#include "wire/error.h"
#include "wire/tensor.h"

#include <stdlib.h>
#include <string.h>

/* Shares of the memory limit. A job leaves some of what is free for the short ones behind it. */
#define LEFT_FOR_OTHERS 4
#define LEAST_WORTH_STREAMING 8
#define SMALL_ENOUGH_TO_PASS 64

#define MOST_SHORTAGES 12

struct job *job_create(uint64_t id, const struct worker_job *request)
{
	size_t ops_bytes = request->op_count * sizeof(struct wire_op);
	struct job *job = calloc(1, sizeof(*job) + ops_bytes);
	bool any_output = false;

	if (!job)
		return NULL;
	memcpy(job->ops, request + 1, ops_bytes);
	job->id = id;
	job->uid = request->uid;
	job->op_count = request->op_count;
	job->checkpoint = request->resume;
	job->waiting = true;
	job->most_share_bytes = UINT64_MAX;
	for (uint32_t i = 0; i < job->op_count; i++)
		any_output |= tensor_count(&job->ops[i].tensors[WIRE_OUT]) > 0;
	if (any_output && __builtin_mul_overflow(request->repeat, job->op_count, &job->op_total))
		job->op_total = UINT64_MAX;
	return job;
}

static void activity_end(struct job *job, struct engine *engine)
{
	if (job->activity != JOB_BETWEEN_OPS)
		run_end(&job->run, engine);
	if (job->activity == JOB_TESTING) {
		probe_fini(&job->probe);
		/* A probe's buffers have made-up ids, which a real buffer may have too. */
		pool_forget_job(&engine->pool, job->id);
	}
	engine->pool.reserved_bytes -= job->reserved_bytes;
	job->reserved_bytes = 0;
	job->activity = JOB_BETWEEN_OPS;
}

void job_destroy(struct job *job, struct engine *engine)
{
	activity_end(job, engine);
	pool_forget_job(&engine->pool, job->id);
	free(job->log);
	free(job);
}

bool job_is_done(const struct job *job)
{
	return job->checkpoint.op >= job->op_total;
}

static const struct wire_op *op_now(const struct job *job)
{
	return &job->ops[job->checkpoint.op % job->op_count];
}

static void op_finish(struct job *job)
{
	job->checkpoint = (struct checkpoint){ .op = job->checkpoint.op + 1 };
}

static void op_restart(struct job *job)
{
	job->must_report |= job->checkpoint.panel > 0;
	job->checkpoint = (struct checkpoint){ .op = job->checkpoint.op };
}

static void activity_begin(struct job *job, enum job_activity activity, uint64_t panel)
{
	job->activity = activity;
	job->run.kernels = job->kernels;
	job->run.job = job->id;
	job->run.uid = job->uid;
	run_begin(&job->run, panel);
}

/* A self-test is small, and takes no share of the memory. */
static int test_begin(struct job *job, struct engine *engine, struct clq_error *err)
{
	int rc = probe_init(&job->probe, op_now(job), &job->kernels->variant, err);

	if (rc)
		return rc;
	rc = plan_make(&job->run.plan, &job->probe.op, &job->kernels->variant, &engine->cl.caps,
		       job->most_share_bytes, err);
	if (rc) {
		probe_fini(&job->probe);
		return rc;
	}
	for (int slot = 0; slot < WIRE_SLOTS; slot++) {
		job->probe_host[slot].data = job->probe.memory[slot];
		job->run.host[slot] = &job->probe_host[slot];
	}
	pool_forget_job(&engine->pool, job->id);
	activity_begin(job, JOB_TESTING, 0);
	return 0;
}

static int buffers_prepare(struct job *job, struct engine *engine, struct clq_error *err)
{
	int result = 0;

	for (int slot = 0; slot < WIRE_SLOTS; slot++) {
		const struct wire_tensor *tensor = &op_now(job)->tensors[slot];
		struct mapping *mapping = NULL;
		int rc = tensor->dtype == CLQ_NONE
				 ? 0
				 : mapping_prepare(&engine->mappings, tensor, &mapping, err);

		if (rc < 0)
			return rc;
		job->run.host[slot] = mapping;
		result |= rc;
	}
	return result;
}

static int plan_within(struct job *job, const struct engine *engine, uint64_t share_bytes,
		       struct clq_error *err)
{
	job->checkpoint.share_bytes = MIN(share_bytes, job->most_share_bytes);
	job->checkpoint.rung = job->kernels->variant.rung;
	return plan_make(&job->run.plan, op_now(job), &job->kernels->variant, &engine->cl.caps,
			 job->checkpoint.share_bytes, err);
}

/* Plans the op for the memory that is free, or returns NOT_YET if it had better wait for more. */
static int plan_share(struct job *job, const struct engine *engine, bool memory_is_promised,
		      struct clq_error *err)
{
	const struct pool *pool = &engine->pool;
	const struct plan *plan = &job->run.plan;
	uint64_t limit = pool->limit_bytes, free_bytes = limit - MIN(pool->reserved_bytes, limit);
	uint64_t offer = free_bytes - free_bytes / LEFT_FOR_OTHERS;
	/* Panels are numbered within their plan, so resuming needs the same one. */
	bool resumes = job->checkpoint.panel > 0;
	int rc = plan_within(job, engine, resumes ? job->checkpoint.share_bytes : offer, err);

	if (rc == CLQ_ENOMEM && !resumes)
		rc = plan_within(job, engine, limit, err);
	if (rc)
		return rc;
	if (plan->bytes > free_bytes ||
	    (memory_is_promised && plan->bytes > limit / SMALL_ENOUGH_TO_PASS) ||
	    (!resumes && plan->cut_for_memory && offer < limit / LEAST_WORTH_STREAMING))
		return NOT_YET;
	return 0;
}

static int op_begin(struct job *job, struct engine *engine, bool memory_is_promised,
		    struct clq_error *err)
{
	int rc = ladder_find(&engine->ladder, op_now(job), &job->kernels, &job->log, err);

	job->wants_memory = false;
	if (rc == CLQ_ENOMEM && ++job->shortages < MOST_SHORTAGES)
		return NOT_YET;
	if (rc)
		return rc;
	if (job->kernels->state == VARIANT_UNTESTED)
		return test_begin(job, engine, err);
	rc = buffers_prepare(job, engine, err);
	if (rc)
		return rc;
	if (job->checkpoint.rung != job->kernels->variant.rung ||
	    job->checkpoint.share_bytes > engine->pool.limit_bytes)
		op_restart(job);
	rc = plan_share(job, engine, memory_is_promised, err);
	job->wants_memory = rc == NOT_YET;
	if (rc)
		return rc;
	job->reserved_bytes = job->run.plan.bytes;
	engine->pool.reserved_bytes += job->reserved_bytes;
	activity_begin(job, JOB_RUNNING, job->checkpoint.panel);
	return 0;
}

/* Other programs use the device too. Frees the cache, then tries ever smaller panels. */
static bool shortage_survive(struct job *job, struct engine *engine)
{
	struct plan smaller;
	uint64_t share_bytes = job->run.plan.bytes / 2;
	bool shrinks = job->activity == JOB_RUNNING && job->shortages > 0 &&
		       !plan_make(&smaller, op_now(job), &job->kernels->variant, &engine->cl.caps,
				  share_bytes, NULL);

	activity_end(job, engine);
	pool_shrink(&engine->pool, 0);
	if (shrinks) {
		job->most_share_bytes = share_bytes;
		op_restart(job);
	}
	return ++job->shortages < MOST_SHORTAGES;
}

int job_prepare(struct job *job, struct engine *engine, bool memory_is_promised)
{
	struct clq_error err;
	int rc = 0;

	while (!job->error.code && !job_is_done(job)) {
		if (job->activity != JOB_BETWEEN_OPS) {
			rc = run_prepare(&job->run, engine, &err);
			if (rc >= 0)
				return rc;
			if (rc == CLQ_ENOMEM && shortage_survive(job, engine))
				continue;
		} else if (tensor_count(&op_now(job)->tensors[WIRE_OUT]) == 0) {
			op_finish(job);
		} else {
			rc = op_begin(job, engine, memory_is_promised, &err);
			if (rc == NOT_YET)
				return rc;
		}
		if (rc)
			job->error = err;
		rc = 0;
	}
	return job->error.code;
}

static void slice_account(struct job *job, struct engine *engine)
{
	const struct run *run = &job->run;
	struct clq_error err;

	if (job->activity == JOB_RUNNING && run->safe_index != job->checkpoint.panel) {
		job->checkpoint.panel = run->safe_index;
		/* The next round overwrites what the last one read. */
		job->must_report |=
			run->plan.rounds > 1 && run->safe_index % run->plan.panels_per_round == 0;
	}
	if (!run_has_ended(run))
		return;
	if (job->activity == JOB_TESTING) {
		ladder_tested(&engine->ladder, job->kernels,
			      probe_check(&job->probe, &err) ? err.message : NULL);
	} else {
		job->shortages = 0;
		op_finish(job);
	}
	activity_end(job, engine);
}

int job_slice(struct job *job, struct engine *engine, uint64_t budget_ns,
	      struct worker_slice *record)
{
	struct clq_error err;
	int rc = run_slice(&job->run, engine, budget_ns, record, &err);

	if (rc == CLQ_ENOMEM && shortage_survive(job, engine))
		return NOT_YET;
	if (rc)
		job->error = err;
	else
		slice_account(job, engine);
	return rc;
}

double job_progress(const struct job *job, const struct engine *engine)
{
	double op = job->activity == JOB_RUNNING ? run_progress(&job->run, engine) : 0;

	return job_is_done(job) ? 1 : ((double)job->checkpoint.op + op) / (double)job->op_total;
}
