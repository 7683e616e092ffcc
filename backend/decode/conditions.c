#include "conditions.h"

#include "text.h"

#include <strings.h>

static int add_value(value_list *list, const char *value, struct error *err)
{
	return vec_push(list, value) ? 0 : error_oom(err);
}

static int parse_id(const char *value, uint32_t *id, struct error *err)
{
	uint64_t number;

	if (!parse_digits(value, strlen(value), 10, &number) || number > INT32_MAX)
		return error_at(err, value, EINVAL, "'%.64s' is not the id of a process or thread", value);
	*id = (uint32_t)number;
	return 0;
}

static int parse_pid(struct conditions *conditions, const char *value, struct error *err)
{
	uint32_t id = 0;

	return parse_id(value, &id, err) ?: vec_push(&conditions->pids, id) ? 0 : error_oom(err);
}

static int parse_tid(struct conditions *conditions, const char *value, struct error *err)
{
	uint32_t id = 0;

	return parse_id(value, &id, err) ?: vec_push(&conditions->tids, id) ? 0 : error_oom(err);
}

static int parse_cpu(struct conditions *conditions, const char *value, struct error *err)
{
	size_t length = strcspn(value, "-");
	const char *second = value[length] ? value + length + 1 : value;
	uint64_t first, last;

	if (!parse_digits(value, length, 10, &first) || !parse_digits(second, strlen(second), 10, &last) ||
	    first > last || last >= MAX_CPUS)
		return error_at(err, value, EINVAL, "'%.64s' is not a CPU below %d, or a range like 0-3", value,
				MAX_CPUS);
	return vec_push(&conditions->cpus, (struct cpu_range){ (int)first, (int)last }) ? 0 : error_oom(err);
}

static int parse_comm(struct conditions *conditions, const char *value, struct error *err)
{
	if (strlen(value) > COMM_BYTES)
		conditions->text[value - conditions->text + COMM_BYTES] = 0;
	return add_value(&conditions->comms, value, err);
}

static int parse_event(struct conditions *conditions, const char *value, struct error *err)
{
	return add_value(&conditions->events, value, err);
}

static int parse_symbol(struct conditions *conditions, const char *value, struct error *err)
{
	return add_value(&conditions->symbols, value, err);
}

static int parse_time(const char *value, uint64_t *ns, struct error *err)
{
	return parse_digits(value, strlen(value), 10, ns) ? 0 : parse_duration(value, ns, err);
}

static int parse_bound(struct time_bound *bound, uint64_t (*wider)(uint64_t, uint64_t), const char *value,
		       struct error *err)
{
	bool is_offset = *value == '+';
	bool *has = is_offset ? &bound->has_offset : &bound->has_time;
	uint64_t *kept = is_offset ? &bound->offset_ns : &bound->time_ns;
	uint64_t ns;
	int result = parse_time(value + is_offset, &ns, err);

	if (result)
		return result;
	*kept = *has ? wider(*kept, ns) : ns;
	*has = true;
	return 0;
}

static int parse_from(struct conditions *conditions, const char *value, struct error *err)
{
	return parse_bound(&conditions->from, min_u64, value, err);
}

static int parse_to(struct conditions *conditions, const char *value, struct error *err)
{
	return parse_bound(&conditions->to, max_u64, value, err);
}

static int parse_last(struct conditions *conditions, const char *value, struct error *err)
{
	uint64_t ns;
	int result = parse_time(value, &ns, err);

	if (result)
		return result;
	conditions->last_ns = max_u64(conditions->last_ns, ns);
	conditions->has_last = true;
	return 0;
}

static int parse_inline(struct conditions *conditions, const char *value, struct error *err)
{
	bool on = !strcasecmp(value, "on");

	if (!on && strcasecmp(value, "off") != 0)
		return error_at(err, value, EINVAL, "inline= is on or off, not '%.64s'", value);
	if (conditions->has_inline && conditions->inlines != on)
		return error_at(err, value, EINVAL, "inline= cannot be both on and off");
	conditions->has_inline = true;
	conditions->inlines = on;
	return 0;
}

static int parse_weight(struct conditions *conditions, const char *value, struct error *err)
{
	enum weight_kind weight = !strcasecmp(value, "period")         ? WEIGHT_PERIOD
				  : !strcasecmp(value, "count")        ? WEIGHT_COUNT
				  : !strcasecmp(value, "instructions") ? WEIGHT_INSTRUCTIONS
								       : WEIGHT_USUAL;

	if (weight == WEIGHT_USUAL)
		return error_at(err, value, EINVAL, "weight= is period, count or instructions, not '%.64s'", value);
	if (conditions->weight != WEIGHT_USUAL && conditions->weight != weight)
		return error_at(err, value, EINVAL, "a summary has only one weight");
	conditions->weight = weight;
	return 0;
}

static const struct key {
	const char *name;
	int (*parse)(struct conditions *conditions, const char *value, struct error *err);
} keys[] = {
	{ "pid", parse_pid },       { "tid", parse_tid },       { "comm", parse_comm },     { "cpu", parse_cpu },
	{ "event", parse_event },   { "from", parse_from },     { "to", parse_to },         { "last", parse_last },
	{ "symbol", parse_symbol }, { "inline", parse_inline }, { "weight", parse_weight },
};

static int refuse_key(const char *name, struct error *err)
{
	struct suggestions suggestions = { .wanted = name };

	error_format(err, EINVAL, "'%.64s' is not one of the keys", name);
	error_blame(err, name);
	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		error_append(err, "%s %s", i ? "," : "", keys[i].name);
		suggestions_offer(&suggestions, keys[i].name);
	}
	suggestions_append(&suggestions, err);
	return -EINVAL;
}

static int parse_condition(struct conditions *conditions, char *value, struct error *err)
{
	const char *name = trim(strsep(&value, "="));

	if (!value && !*name)
		return error_set(err, EINVAL, "a condition is empty; there is a comma too many");
	if (!value)
		return error_at(err, name, EINVAL,
				"'%.64s' is not KEY=VALUE; repeat the key for another value, as in cpu=0,cpu=2, and "
				"write a comma in a name as \\x2c",
				name);
	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		if (strcasecmp(name, keys[i].name) != 0)
			continue;
		value = trim(value);
		if (!*value)
			return error_at(err, name, EINVAL, "%s= has no value", name);
		return unescape(value, err) ?: keys[i].parse(conditions, value, err);
	}
	return refuse_key(name, err);
}

int conditions_parse(const char *name, struct conditions **conditions, struct error *err)
{
	size_t size = strlen(name) + 1;
	struct conditions *parsed = calloc(1, sizeof(*parsed) + size);
	int result = 0;

	*conditions = NULL;
	if (!parsed)
		return error_oom(err);
	memcpy(parsed->text, name, size);
	for (char *rest = parsed->text; rest && !result;)
		result = parse_condition(parsed, strsep(&rest, ","), err);
	if (result)
		conditions_free(parsed);
	else
		*conditions = parsed;
	return result;
}

void conditions_free(struct conditions *conditions)
{
	if (!conditions)
		return;
	vec_fini(&conditions->pids);
	vec_fini(&conditions->tids);
	vec_fini(&conditions->cpus);
	vec_fini(&conditions->comms);
	vec_fini(&conditions->events);
	vec_fini(&conditions->symbols);
	free(conditions);
}

static uint64_t bound_time(const struct time_bound *bound, uint64_t (*wider)(uint64_t, uint64_t), uint64_t oldest_ns)
{
	uint64_t offset_time = oldest_ns + min_u64(bound->offset_ns, UINT64_MAX - oldest_ns);

	if (!bound->has_offset)
		return bound->time_ns;
	return bound->has_time ? wider(bound->time_ns, offset_time) : offset_time;
}

void conditions_apply(const struct conditions *conditions, uint64_t oldest_ns, uint64_t newest_ns,
		      struct selection *selection)
{
	selection->conditions = conditions;
	selection->pids = (struct id_list){ conditions->pids.items, conditions->pids.count };
	selection->tids = (struct id_list){ conditions->tids.items, conditions->tids.count };
	selection->inlines = conditions->inlines;
	selection->weight = conditions->weight;
	selection->from_ns = bound_time(&conditions->from, min_u64, oldest_ns);
	if (conditions->has_last)
		selection->from_ns = max_u64(selection->from_ns, newest_ns - min_u64(newest_ns, conditions->last_ns));
	selection->skip_ns = selection->from_ns;
	if (conditions->to.has_time || conditions->to.has_offset)
		selection->to_ns = max_u64(bound_time(&conditions->to, max_u64, oldest_ns), 1);
}
