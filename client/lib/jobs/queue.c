#include "common/base/error.h"
#include "common/os/spin.h"
#include "common/protocol/op_records.h"
#include "common/protocol/version1.h"
#include "lib/jobs/job.h"
#include "lib/jobs/options.h"

#include <stdlib.h>
#include <string.h>

/* This is enough to keep every device busy, and far below the daemon's limits. */
#define MOST_SENT_JOBS 256
/* A job is not sent for ever, as it may itself be what kills the daemon. */
#define MOST_LOSSES 8
#define MOST_MISMATCHES 3
#define TEND_NS (10 * NS_PER_MS)

static struct list *held_list(const struct clq_job *job)
{
	return &job->queue->held[CLQ_PRIORITY_HIGH - job->submit.priority];
}

static void news_announce(struct job_queue *queue)
{
	queue->channel->news = true;
	waiters_wake(&queue->channel->waiters);
}

/* The success of a CLQ_JOB_OPEN job is left for the caller to report. */
static void conclusion_send(const struct clq_job *job, const struct clq_error *why)
{
	struct wire_conclusion body = { .job = job->submit.continues };
	struct channel *channel = job->queue->channel;

	if (!channel->ready || channel->version < WIRE_OPEN_VERSION ||
	    (!why && job->submit.flags & WIRE_SUBMIT_OPEN))
		return;
	if (why)
		error_write(&body.error, why->code, "%s", why->message);
	channel_send(channel,
		     (struct message){ WIRE_CONCLUDE, .body = &body, .body_bytes = sizeof(body) },
		     NULL);
}

/* Ends a job that the daemon does not have. why is NULL for success. */
static void job_end(struct clq_job *job, const struct clq_error *why)
{
	if (job->is_awaited)
		conclusion_send(job, why);
	list_remove(&job->held_link);
	operands_release(&job->operands);
	job->info.state = CLQ_JOB_DONE;
	if (why) {
		job->info.state = why->code == CLQ_ECANCELLED ? CLQ_JOB_CANCELLED : CLQ_JOB_FAILED;
		job->error = *why;
	}
	job->queue->unfinished_count--;
	job->queue->in_pieces_count -= job->pieces != NULL;
	news_announce(job->queue);
}

static void job_end_cancelled(struct clq_job *job)
{
	job_end(job, &(struct clq_error){ CLQ_ECANCELLED, "the job was cancelled" });
}

/* Puts a job that the daemon no longer has first in line. */
static void run_again(struct clq_job *job, bool is_retry)
{
	if (job->cancelling) {
		job_end_cancelled(job);
		return;
	}
	job->earlier_retries = job->info.retries + is_retry;
	job->info = (struct clq_job_info){ .retries = job->earlier_retries };
	list_prepend(held_list(job), &job->held_link);
}

static void piece_hold(struct clq_job *job)
{
	const struct pieces *pieces = job->pieces;

	if (job->cancelling) {
		job_end_cancelled(job);
		return;
	}
	steps_select(&pieces->steps, job->operands.ops, &job->submit, pieces->first, pieces->count);
	job->earlier_retries = job->info.retries;
	job->losses = 0;
	list_prepend(held_list(job), &job->held_link);
	news_announce(job->queue);
}

/* Takes a piece's state. Or checks the result if that was asked for, and copies it to the caller.
 */
static void delivery_run(struct task *task)
{
	struct clq_job *job = LIST_ENTRY_OF(task, struct clq_job, delivery);
	const struct operands *operands = &job->operands;
	const char *bases[WIRE_SLOTS] = { 0 };

	if (pieces_remain(job->pieces)) {
		int rc = pieces_advance(job->pieces, &job->failure);

		job->verdict = rc ? rc : PIECE_FOLLOWS;
		return;
	}
	for (enum wire_slot slot = 0; slot < WIRE_SLOTS; slot++)
		if (operands->buffers->slots[slot])
			bases[slot] = operands->buffers->slots[slot]->data;
	job->verdict =
		job->verify ? job->verify(&job->verifier, operands->ops, bases, &job->failure) : 0;
	if (!job->verdict)
		copies_make(operands->outward, operands->outward_count);
}

static void delivery_finish(struct task *task)
{
	struct clq_job *job = LIST_ENTRY_OF(task, struct clq_job, delivery);
	int rc = job->verdict;

	job->is_delivering = false;
	if (rc == PIECE_FOLLOWS) {
		piece_hold(job);
		return;
	}
	if (rc == VERIFY_AGAIN || (rc == CLQ_EVERIFY && ++job->mismatches < MOST_MISMATCHES)) {
		/* The fault may be in a copy that the device keeps. */
		operands_invalidate(&job->operands);
		run_again(job, rc == CLQ_EVERIFY);
		/* One of the caller's threads must come and send it. */
		news_announce(job->queue);
		return;
	}
	if (rc == CLQ_EVERIFY)
		error_write(&job->failure, rc,
			    "the result failed the check on the host %d times: %s", MOST_MISMATCHES,
			    job->failure.message);
	job_end(job, rc ? &job->failure : NULL);
}

/* The call that takes in a job's end must not block, so only a little is delivered on the spot. */
static void delivery_begin(struct clq_job *job)
{
	struct job_queue *queue = job->queue;

	job->info.state = CLQ_JOB_RUNNING;
	job->is_delivering = true;
	queue->delivered_bytes += copies_bytes(job->operands.outward, job->operands.outward_count);
	if ((job->verify || job->pieces || queue->delivered_bytes > TASK_LEAST_BYTES) &&
	    tasks_add(queue->staging->memory->tasks, &job->delivery))
		return;
	delivery_run(&job->delivery);
	delivery_finish(&job->delivery);
}

static void cancel_send(struct clq_job *job)
{
	struct wire_cancel body = { job->info.id };

	channel_send(job->queue->channel,
		     (struct message){ WIRE_CANCEL, .body = &body, .body_bytes = sizeof(body) },
		     NULL);
}

static bool status_decode(const struct frame *frame, struct wire_status *status)
{
	const struct wire_status *sent = frame->payload;

	if (frame->header.type != WIRE_STATUS || frame->header.size < sizeof(sent->size) ||
	    sent->size > frame->header.size)
		return false;
	struct_copy(status, sizeof(*status), sent, sent->size);
	status->error.message[sizeof(status->error.message) - 1] = '\0';
	status->info.device[sizeof(status->info.device) - 1] = '\0';
	status->info.rung[sizeof(status->info.rung) - 1] = '\0';
	return status->info.state <= CLQ_JOB_DONE ||
	       (status->info.state <= CLQ_JOB_CANCELLED && status->error.code < 0);
}

static void texts_take(struct clq_job *job, const char *texts, size_t bytes)
{
	char warning[512] = "";

	if (job->pieces)
		pieces_compare_devices(job->pieces, warning, sizeof(warning));
	job_texts_add(&job->texts, warning, strlen(warning));
	job_texts_add(&job->texts, texts, bytes);
}

static bool submission_answered(struct request *request, const struct frame *frame)
{
	struct clq_job *job = LIST_ENTRY_OF(request, struct clq_job, submission);
	bool had_no_id = job->info.id == 0;
	struct wire_status status;

	if (!status_decode(frame, &status))
		return false;
	job->info = status.info;
	if (job->pieces)
		pieces_take_figures(job->pieces, &job->submit, &job->info);
	job->info.retries += job->earlier_retries;
	/* Whatever more is sent of this job keeps its number, even after a restart. */
	job->submit.continues = status.info.id;
	job->is_awaited = status.info.state <= CLQ_JOB_DONE && job->was_sent_open;
	if (status.spin_us)
		job->queue->channel->waiters.spin_until_ns = spin_begin(status.spin_us * NS_PER_US);
	if (!job_has_ended(job)) {
		if (job->cancelling && had_no_id)
			cancel_send(job);
		return true;
	}
	request_end(request);
	job->queue->sent_count--;
	texts_take(job, (const char *)frame->payload + status.size,
		   frame->header.size - status.size);
	if (status.info.state == CLQ_JOB_DONE)
		delivery_begin(job);
	else
		job_end(job, &status.error);
	return true;
}

static void submission_failed(struct request *request, const struct clq_error *why, bool lost)
{
	struct clq_job *job = LIST_ENTRY_OF(request, struct clq_job, submission);
	struct clq_error cause = *why;

	job->queue->sent_count--;
	if (lost && ++job->losses < MOST_LOSSES) {
		run_again(job, true);
		return;
	}
	if (lost)
		error_write(&cause, CLQ_ENODAEMON, "the daemon was lost %d times in this job (%s)",
			    MOST_LOSSES, why->message);
	else if (operands_refusal(&job->operands))
		cause = *operands_refusal(&job->operands);
	/* The job passed this library's checks, so the older daemon must lack something. */
	else if (why->code == CLQ_EINVAL && job->queue->channel->version < WIRE_VERSION)
		error_write(
			&cause, CLQ_EINVAL,
			"%s (clqd is older than this library; restart it if clq has been upgraded)",
			why->message);
	job_end(job, &cause);
}

static struct clq_job *held_first(struct job_queue *queue)
{
	for (size_t i = 0; i < PRIORITY_COUNT; i++)
		if (!list_empty(&queue->held[i]))
			return LIST_ENTRY_OF(queue->held[i].next, struct clq_job, held_link);
	return NULL;
}

static struct wire_submit head_for(const struct clq_job *job, const struct channel *channel)
{
	struct wire_submit head = job->submit;

	if (pieces_remain(job->pieces))
		head.flags |= WIRE_SUBMIT_OPEN;
	if (channel->version < WIRE_OPEN_VERSION) {
		head.flags &= ~WIRE_SUBMIT_OPEN;
		head.continues = 0;
	}
	return head;
}

static void job_send(struct clq_job *job, struct channel *channel)
{
	struct wire_submit head = head_for(job, channel);
	struct wire_op *ops = job->operands.ops;
	uint32_t count = job->operands.count;
	size_t bytes = op_records_bytes(&job->submit);
	char *records = malloc(bytes);

	if (!records) {
		job_end(job, &(struct clq_error){ CLQ_ENOMEM, "no memory for a job" });
		return;
	}
	list_remove(&job->held_link);
	job->was_sent_open = head.flags & WIRE_SUBMIT_OPEN;
	operands_publish(&job->operands);
	for (uint32_t i = 0; channel->version == 1 && i < count; i++)
		op_to_version1(&ops[i]);
	op_records_write(&job->submit, ops, records);
	channel_send(channel,
		     (struct message){ WIRE_SUBMIT, .body = &head, .body_bytes = sizeof(head),
				       .trailer = records, .trailer_bytes = bytes },
		     &job->submission);
	free(records);
	/* The job may yet be sent to a newer daemon. */
	for (uint32_t i = 0; i < count; i++)
		op_from_version1(&ops[i]);
	job->queue->sent_count++;
}

int queue_advance(struct job_queue *queue, struct clq_error *err)
{
	struct channel *channel = queue->channel;
	struct clq_error why;
	struct clq_job *job;
	int rc;

	queue->delivered_bytes = 0;
	rc = channel_step(channel, queue->unfinished_count > 0, &why);
	while (rc && (job = held_first(queue)))
		job_end(job, &why);
	/* Jobs wait while frames are queued, as each queued buffer holds a second descriptor. */
	while (channel->ready && !channel->fault.code && !channel->stream.queued_bytes &&
	       queue->sent_count < MOST_SENT_JOBS && (job = held_first(queue)))
		job_send(job, channel);
	return rc ? error_set(err, rc, "%s", why.message) : 0;
}

void job_free(struct clq_job *job)
{
	operands_free(&job->operands);
	pieces_destroy(job->pieces);
	job_texts_fini(&job->texts);
	free(job);
}

/* A job's next piece must be sent even while the caller does other things for hours. */
static void tending_plan(struct job_queue *queue)
{
	if (!queue->in_pieces_count || queue->tending_is_due)
		return;
	queue->tending.due_ns = clock_now_ns() + TEND_NS;
	queue->tending_is_due = tasks_add(queue->staging->memory->tasks, &queue->tending);
}

static void tend(struct task *task)
{
	struct job_queue *queue = LIST_ENTRY_OF(task, struct job_queue, tending);

	queue->tending_is_due = false;
	queue_advance(queue, NULL);
	tending_plan(queue);
}

void queue_init(struct job_queue *queue, struct staging *staging)
{
	*queue = (struct job_queue){ .channel = staging->memory->channel,
				     .staging = staging,
				     .tending.finish = tend };
	list_init(&queue->jobs);
	for (size_t i = 0; i < PRIORITY_COUNT; i++)
		list_init(&queue->held[i]);
}

void queue_fini(struct job_queue *queue)
{
	LIST_EACH(at, &queue->jobs)
		job_free(LIST_ENTRY_OF(at, struct clq_job, link));
}

static int submit_measure(struct wire_submit *submit, const struct operands *operands,
			  struct clq_error *err)
{
	op_records_measure(submit, operands->ops, operands->count);
	if (sizeof(*submit) + op_records_bytes(submit) > WIRE_MAX_REQUEST_BYTES)
		return error_set(err, CLQ_EINVAL,
				 "the job's %u operations have too many operands to describe in %u "
				 "KiB; make two jobs of them",
				 operands->count, WIRE_MAX_REQUEST_BYTES >> 10);
	return 0;
}

static int job_prepare(struct clq_job *job, const struct work *work,
		       const struct clq_job_options *given, struct clq_error *err)
{
	struct clq_job_options options;
	int rc = job_options_read(given, &options, &job->submit, err);

	if (rc)
		return rc;
	if (options.flags & CLQ_JOB_VERIFY && !work->verify)
		return error_set(err, CLQ_EINVAL, "%s cannot be verified on the host", work->name);
	job->verify = options.flags & CLQ_JOB_VERIFY ? work->verify : NULL;
	job->submit.repeat = work->repeat;
	job->operands.has_checkpoint = options.checkpoint;
	rc = work->prepare(&job->operands, work->subject, err);
	if (!rc)
		rc = submit_measure(&job->submit, &job->operands, err);
	if (!rc) {
		bool is_first = !job->queue->unfinished_count;

		/* The job is in no list yet, so other threads may use the connection meanwhile. */
		channel_leave(job->queue->channel);
		operands_fill(&job->operands, is_first);
		channel_enter(job->queue->channel, NULL);
	}
	if (!rc && options.checkpoint)
		rc = pieces_create(&options, &job->operands, &job->submit, &job->pieces, err);
	if (rc)
		operands_release(&job->operands);
	job->info.progress = job->submit.share_before;
	return rc;
}

int queue_submit(struct job_queue *queue, const struct work *work,
		 const struct clq_job_options *options, struct clq_job **out, struct clq_error *err)
{
	struct clq_job *job;
	int rc = channel_enter(queue->channel, err);

	*out = NULL;
	if (rc)
		return rc;
	job = malloc(sizeof(*job));
	if (job)
		*job = (struct clq_job){ .submission = { .answered = submission_answered,
							 .failed = submission_failed },
					 .delivery = { .run = delivery_run,
						       .finish = delivery_finish },
					 .queue = queue,
					 .operands.staging = queue->staging };
	rc = job ? job_prepare(job, work, options, err)
		 : error_set(err, CLQ_ENOMEM, "no memory for a job");
	if (rc) {
		free(job);
	} else {
		list_append(&queue->jobs, &job->link);
		list_append(held_list(job), &job->held_link);
		queue->unfinished_count++;
		queue->in_pieces_count += job->pieces != NULL;
		tending_plan(queue);
		queue_advance(queue, NULL);
		*out = job;
	}
	channel_leave(queue->channel);
	return rc;
}

void job_cancel_begin(struct clq_job *job)
{
	if (job_has_ended(job) || job->cancelling)
		return;
	job->cancelling = true;
	if (!list_empty(&job->held_link)) {
		job_end_cancelled(job);
		return;
	}
	/* The request needs the number that comes with the daemon's first answer. */
	if (job->info.id && !job->is_delivering)
		cancel_send(job);
	queue_advance(job->queue, NULL);
}
