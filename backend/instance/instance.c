#include "backend/instance/internal.h"

#include "error_log.h"

#include <inttypes.h>
#include <stdio.h>

#define NOTICES_BYTES (256 * KIB)
#define INTERVALS_BYTES (8 * MIB)
#define SPOOL_PATIENCE_NS (2 * NS_PER_S)
#define IDLE_CLOSING_NS (200 * NS_PER_MS)

static struct text_log *intervals_new(void)
{
	return text_log_new(INTERVALS_HEADER, INTERVALS_BYTES);
}

struct instance *instance_new(const char *name, snapshot_keeper keep_snapshot, void *owner)
{
	struct instance *instance = malloc(sizeof(*instance));

	if (!instance)
		return NULL;
	*instance = (struct instance){
		.name = name,
		.keep_snapshot = keep_snapshot,
		.owner = owner,
		.control = PTHREAD_MUTEX_INITIALIZER,
		.state = PTHREAD_MUTEX_INITIALIZER,
		.setup = setup_new(),
		.notices = text_log_new(NOTICES_HEADER, NOTICES_BYTES),
		.intervals = intervals_new(),
		.trigger_alarms = calloc((size_t)machine_cpu_limit(), sizeof(struct alarm)),
	};
	alarms_init(instance);
	if (instance->setup && instance->notices && instance->intervals && instance->trigger_alarms)
		return instance;
	instance_free(instance);
	return NULL;
}

void instance_free(struct instance *instance)
{
	if (!instance)
		return;
	setup_free(instance->setup);
	text_log_put(instance->notices);
	text_log_put(instance->intervals);
	reading_list_fini(&instance->interval_base);
	pairing_fini(&instance->slow_watch.pairing);
	free(instance->trigger_alarms);
	free(instance);
}

void instance_close(struct instance *instance, bool keep)
{
	struct change change = { 0 };
	struct error err;

	pthread_mutex_lock(&instance->control);
	instance_halt(instance);
	capture_seal(instance->setup->capture);
	text_log_set_running(instance->intervals, false, true);
	text_log_set_running(instance->notices, false, true);
	/* Open files keep the instance itself, but must not keep its events and rings. */
	change_clear(&change);
	if (!keep && !instance_apply(instance, &change, false, &err)) {
		capture_seal(instance->setup->capture);
		text_log_set_running(instance->intervals, false, true);
	}
	spool_finish(instance->spool);
	instance->spool = NULL;
	instance->closed = true;
	pthread_mutex_unlock(&instance->control);
	job_cancel(&instance->exit_job);
	job_cancel(&instance->trigger_job);
	job_cancel(&instance->interval_job);
}

void instance_notice(struct instance *instance, const char *kind, const char *format, ...)
{
	char detail[2048];
	SCOPED_BUF(line);
	va_list args;

	va_start(args, format);
	vsnprintf(detail, sizeof(detail), format, args);
	va_end(args);
	buf_printf(&line, "%" PRIu64 "\t%s\t", now_ns(), kind);
	buf_escaped(&line, detail, strlen(detail), "");
	buf_char(&line, '\n');
	text_log_add(instance->notices, &line);
	GUARD(&instance->state);
	instance->version += !strcmp(kind, "state") || !strcmp(kind, "trigger");
	waiters_wake(&instance->waiters);
}

static void notice_left_out(struct instance *instance)
{
	struct buf *lines = &instance->setup->left_out;

	for (size_t at = 0; at < lines->size; at += strlen(lines->data + at) + 1)
		instance_notice(instance, "left_out", "%s", lines->data + at);
	buf_fini(lines);
}

/* Only the run state and the interval differ, so nothing is opened or closed. */
static void adopt_in_place(struct instance *instance, struct change *change)
{
	struct config old = instance->setup->config;

	GUARD(&instance->state);
	instance->setup->config = change->config;
	change->config = old;
}

/* A refusal came after the old tracer or breakpoints had been closed to make way. */
static void restore(struct instance *instance)
{
	struct change change = { 0 };
	struct setup *setup;
	struct error err;
	bool evicted = false;
	int result = config_copy(&change.config, &instance->setup->config)
			     ? error_oom(&err)
			     : setup_build(instance, &change, &setup, &evicted, &err);

	if (!result) {
		instance_commit(instance, setup);
		notice_left_out(instance);
		instance_run(instance, &change);
	} else {
		error_append(&err, "; the events that ran before could not be reopened, so the instance has stopped");
		error_log_add(instance->name, NULL, &err);
		instance_halt(instance);
	}
	config_fini(&change.config);
}

static void begin_intervals(struct instance *instance, struct text_log *fresh)
{
	text_log_set_running(instance->intervals, false, true);
	GUARD(&instance->state);
	text_log_put(instance->intervals);
	instance->intervals = text_log_get(fresh);
}

static int rebuild(struct instance *instance, struct change *change, struct error *err)
{
	struct text_log *intervals = intervals_new();
	bool evicted = false, was_idle = instance->run_state == STATE_IDLE;
	struct setup *setup = NULL;
	int result = intervals ? setup_build(instance, change, &setup, &evicted, err) : error_oom(err);

	if (result && evicted)
		restore(instance);
	else if (result && instance->run_state == STATE_RUNNING)
		alarms_arm(instance);
	if (!result) {
		alarms_disarm(instance);
		if (setup->restarts && instance->run_state == STATE_RUNNING)
			interval_close(instance);
		if (setup->restarts && !was_idle)
			begin_intervals(instance, intervals);
		/* Readers that were waiting for a capture go on waiting while it is only armed. */
		change->halted &= !setup->restarts;
		instance_commit(instance, setup);
	}
	text_log_put(intervals);
	return result;
}

static void follow_with_spool(struct instance *instance, bool replace, struct spool *spool)
{
	if (replace) {
		/* Drain the rings first, so that the old spool gets what they still hold. */
		if (instance->spool)
			capture_put(instance_refresh(instance, ALL_CPUS));
		instance->spool_mark = spool_finish(instance->spool);
		instance->spool = spool;
	}
	if (instance->spool)
		spool_follow(instance->spool, instance->setup->capture);
	if (instance->spool && !replace && instance->run_state != STATE_RUNNING)
		instance->spool_mark = spool_mark(instance->spool);
}

int instance_apply(struct instance *instance, struct change *change, bool reopen, struct error *err)
{
	const struct setup *old = instance->setup;
	bool new_interval = old->config.interval_ns != change->config.interval_ns;
	bool new_spool = memcmp(&old->config.spool, &change->config.spool, sizeof(old->config.spool)) != 0;
	struct spool *spool = NULL;

	reopen |= cpuset_count(&change->renewed) || !config_same_events(&old->config, &change->config) ||
		  old->awaiting_exec || (old->tracer && old->config.fixed.overwrite && cpuset_count(&change->reset));
	if (new_spool && change->config.spool.name[0] &&
	    spool_new(&change->config.spool, instance->notices, &spool, err))
		return error_result(err);
	if (!reopen) {
		adopt_in_place(instance, change);
	} else if (rebuild(instance, change, err)) {
		spool_finish(spool);
		return error_result(err);
	}
	alarms_disarm(instance);
	if (new_interval) {
		instance->interval_origin_ns = now_ns();
		interval_rebase(instance);
	}
	if (change->cleared) {
		text_log_clear(instance->notices);
		GUARD(&instance->state);
		instance->triggered = 0;
	}
	notice_left_out(instance);
	for (size_t at = 0; at < change->marks_size; at += strlen(change->marks + at) + 1)
		instance_notice(instance, "mark", "%s", change->marks + at);
	instance_run(instance, change);
	follow_with_spool(instance, new_spool, spool);
	/* An idle instance should hold no event, but a slow close is no reason to keep the writer waiting. */
	if (reopen && instance->run_state == STATE_IDLE)
		instances_await_closing(now_ns() + IDLE_CLOSING_NS);
	return 0;
}

static int check_start(const struct instance *instance, const struct config *config, struct error *err)
{
	struct cpuset wanted = instance->setup->active;

	cpuset_minus(&wanted, &config->stopped);
	if (instance->target_exited && config->target.serial == instance->setup->config.target.serial &&
	    config->entries.count && cpuset_count(&wanted))
		return error_at(err, "start", ESRCH, TARGET_EXITED);
	return 0;
}

static int edit_locked(struct instance *instance, change_editor edit, void *context, struct error *err)
{
	struct change change = { 0 };
	int result;

	if (instance->closed)
		return error_set(err, ENODEV, "this instance has been removed");
	result = config_copy(&change.config, &instance->setup->config) ? error_oom(err) : edit(&change, context, err);
	result = result ? result : check_start(instance, &change.config, err);
	result = result ? result : instance_apply(instance, &change, false, err);
	config_fini(&change.config);
	return result;
}

int instance_edit(struct instance *instance, change_editor edit, void *context, struct error *err)
{
	uint64_t mark;
	int result;

	pthread_mutex_lock(&instance->control);
	instance->spool_mark = 0;
	result = edit_locked(instance, edit, context, err);
	mark = instance->spool_mark;
	pthread_mutex_unlock(&instance->control);
	/* A script expects whole files after `stop`. A slow disk holds up only this writer, and only briefly. */
	spools_await(mark, now_ns() + SPOOL_PATIENCE_NS);
	return result;
}

void instance_follow_cpus(struct instance *instance)
{
	struct change change = { 0 };
	struct error err;

	GUARD(&instance->control);
	if (instance->closed || instance->run_state == STATE_IDLE || instance->target_exited)
		return;
	if (config_copy(&change.config, &instance->setup->config) ? error_oom(&err)
								  : instance_apply(instance, &change, true, &err)) {
		error_append(&err, "; this was after a CPU went offline or came online, and that CPU is not observed");
		error_log_add(instance->name, NULL, &err);
	}
	config_fini(&change.config);
}
