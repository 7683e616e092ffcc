/* The parts of a name that adjust an event: /terms/ and :modifiers. */
#include "backend/events/resolve.h"
#include "machine.h"

#include <math.h>
#include <stdio.h>
#include <strings.h>

bool modifiers_valid(const char *letters)
{
	return *letters && !letters[strspn(letters, "uUkKhpPGHDI")];
}

int modifiers_apply(struct event *event, const char *letters, struct error *err)
{
	struct perf_event_attr *attr = &event->attr;
	unsigned precise = attr->precise_ip;

	if (!*letters)
		return 0;
	if (!modifiers_valid(letters))
		return error_at(err, letters, EINVAL, "'%.32s' are not modifiers; use u, k, h, p, P, G, H, D or I",
				letters);
	if (strpbrk(letters, "uUkKh")) {
		if (!event->names_levels)
			attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = 1;
		event->names_levels = true;
		attr->exclude_user &= !strpbrk(letters, "uU");
		attr->exclude_kernel &= !strpbrk(letters, "kK");
		attr->exclude_hv &= !strchr(letters, 'h');
	}
	for (const char *at = letters; *at; at++)
		precise += *at == 'p' || *at == 'P';
	if (precise > 3)
		return error_at(err, letters, EINVAL, "the precise level goes up to ppp");
	/* One P is perf's "as precise as possible"; several are p in capitals. */
	event->most_precise |= precise == 1 && strchr(letters, 'P');
	attr->precise_ip = event->most_precise ? 3 : precise & 3;
	attr->exclude_guest |= precise > 0 && !event->names_guest;
	if (strpbrk(letters, "GH")) {
		event->names_guest = true;
		attr->exclude_guest = !strchr(letters, 'G');
		attr->exclude_host = !strchr(letters, 'H');
	}
	attr->pinned |= strchr(letters, 'D') != NULL;
	attr->exclude_idle |= strchr(letters, 'I') != NULL;
	return 0;
}

static int term_number(const char *key, const char *value, uint64_t *number, struct error *err)
{
	*number = 1;
	if (value && !parse_u64(value, number))
		return error_at(err, key, EINVAL, "%.64s needs a number that fits 64 bits, not '%.64s'", key, value);
	return 0;
}

static int set_rate(struct event *event, const char *key, const char *value, struct error *err)
{
	uint64_t rate;

	if (!value || !parse_u64(value, &rate) || !rate || rate > INT64_MAX)
		return error_at(err, key, EINVAL, "%s needs a number from 1 to 2^63", key);
	event->attr.freq = !strcasecmp(key, "freq");
	event->attr.sample_period = rate;
	return 0;
}

static int set_name(struct event *event, const char *key, const char *value, struct error *err)
{
	size_t quoted = value && strlen(value) > 2 && strchr("'\"", value[0]) && value[strlen(value) - 1] == value[0];
	char *name;

	if (!value || !*value)
		return error_at(err, key, EINVAL, "name needs a value");
	name = strndup(value + quoted, strlen(value) - 2 * quoted);
	if (!name)
		return error_oom(err);
	free(event->name);
	event->name = name;
	return 0;
}

static int set_call_graph(struct event *event, const char *key, const char *value, struct error *err)
{
	static const char *const kinds[] = { "no", "fp", "dwarf", "lbr" };

	for (size_t i = 0; value && i < COUNT_OF(kinds); i++) {
		if (!strcasecmp(value, kinds[i])) {
			event->stack = (enum stack_kind)i;
			return 0;
		}
	}
	return error_at(err, key, EINVAL, "call-graph takes no, fp, dwarf or lbr");
}

static int set_switch_events(struct event *event, const char *key, const char *value, struct error *err)
{
	uint64_t on;
	int result = term_number(key, value, &on, err);

	event->attr.context_switch = on != 0;
	return result;
}

static int set_memory(struct event *event, const char *key, const char *value, struct error *err)
{
	uint64_t on;
	int result = term_number(key, value, &on, err);

	event->memory = on != 0;
	event->names_memory = true;
	return result;
}

static const struct general_term {
	const char *key;
	int (*set)(struct event *event, const char *key, const char *value, struct error *err);
} general_terms[] = {
	{ "period", set_rate },
	{ "freq", set_rate },
	{ "name", set_name },
	{ "call-graph", set_call_graph },
	{ "switch-events", set_switch_events },
	{ "mem", set_memory },
};

static int unknown_term(const struct encoding *encoding, const char *key, struct error *err)
{
	struct suggestions near = { .wanted = key };
	SCOPED_NAMES(names);

	if (encoding->pmu[0]) {
		dir_list(machine_sysfs(), &names, PMU_DEVICES "/%s/format", encoding->pmu);
		dir_list(machine_sysfs(), &names, PMU_DEVICES "/%s/events", encoding->pmu);
	}
	vec_each(name, &names)
		if (pmu_is_event_file(*name))
			suggestions_offer(&near, *name);
	for (size_t i = 0; i < COUNT_OF(general_terms); i++)
		suggestions_offer(&near, general_terms[i].key);
	error_format(err, EINVAL, "%s has no term '%.64s'", encoding->pmu[0] ? encoding->pmu : "this event", key);
	error_blame(err, key);
	suggestions_append(&near, err);
	return -EINVAL;
}

/* The config of a generic event is its number in the kernel's list, so a field there would make it another event. */
static int refuse_mixture(const char *key, struct error *err)
{
	return error_at(err, key, EINVAL,
			"'%.64s' cannot be combined: a generic event such as cycles takes no fields of the PMU's own; "
			"give the event by its code or by its name in sysfs",
			key);
}

/* -ENOENT if the key is no field of this PMU. */
static int set_field(struct encoding *encoding, const char *key, const char *value, struct error *err)
{
	static const char *const words[] = { "config", "config1", "config2", "config3" };
	char spelling[256], text[512];
	struct format format = { 0 };
	uint64_t number;
	int result;

	for (unsigned i = 0; i < COUNT_OF(words); i++)
		if (!strcasecmp(key, words[i]))
			format = (struct format){ i, UINT64_MAX };
	if (!format.mask) {
		result = encoding->pmu[0] ? pmu_lookup(encoding->pmu, "format", key, spelling, text) : -ENOENT;
		if (result)
			return result == -ENOMEM ? error_oom(err) : -ENOENT;
		if (!format_parse(text, &format))
			return error_at(err, key, EINVAL, "%s gives %s a format we cannot read: '%.64s'", encoding->pmu,
					spelling, text);
		if (!format.word && encoding_is_generic(encoding))
			return refuse_mixture(key, err);
	}
	result = term_number(key, value, &number, err);
	if (!result && format_set(&format, encoding->config, number))
		return error_at(err, key, EINVAL, "%s=%.32s does not fit its %d bits", key, value,
				__builtin_popcountll(format.mask));
	return result;
}

static char *cut_value(char *term)
{
	char *equals = strchr(term, '=');

	if (equals)
		*equals++ = '\0';
	return equals;
}

static void read_alias_notes(struct event *event, const char *pmu, const char *alias)
{
	char line[64];
	int64_t flag;

	if (!file_line(machine_sysfs(), line, sizeof(line), PMU_DEVICES "/%s/events/%s.scale", pmu, alias)) {
		double scale = strtod(line, NULL);

		event->scale = isfinite(scale) && scale > 0 ? scale : 1;
	}
	file_line(machine_sysfs(), event->unit, sizeof(event->unit), PMU_DEVICES "/%s/events/%s.unit", pmu, alias);
	for (char *space; (space = strpbrk(event->unit, " \t\n"));)
		*space = '_';
	event->is_level = !file_number(machine_sysfs(), 10, &flag, PMU_DEVICES "/%s/events/%s.snapshot", pmu, alias);
}

static int set_alias(struct event *event, struct encoding *encoding, const char *alias, struct error *err)
{
	char spelling[256], text[512];
	int result = encoding->pmu[0] ? pmu_lookup(encoding->pmu, "events", alias, spelling, text) : -ENOENT;

	if (result)
		return result == -ENOMEM ? error_oom(err) : -ENOENT;
	read_alias_notes(event, encoding->pmu, spelling);
	if (!strcmp(spelling, "mem-loads") || !strcmp(spelling, "mem-stores"))
		memory_imply(event);
	for (char *rest = text, *term; !result && (term = strsep(&rest, ","));) {
		const char *value = cut_value(term);

		/* "?" marks a field that the user is to fill in. */
		if (!value || strcmp(value, "?") != 0)
			result = set_field(encoding, trim(term), value, err);
	}
	return result;
}

/* CoreSight's @NAME. The kernel knows a sink by the hash of its name, which it shows in sinks/NAME. */
static int set_sink(struct encoding *encoding, const char *key, struct error *err)
{
	char spelling[256], id[512];
	SCOPED_NAMES(sinks);
	int result;

	if (!pmu_format(encoding->pmu, "sinkid").mask)
		return -ENOENT;
	result = pmu_lookup(encoding->pmu, "sinks", key + 1, spelling, id);
	if (!result)
		return set_field(encoding, "sinkid", id, err);
	if (result == -ENOMEM || dir_list(machine_sysfs(), &sinks, PMU_DEVICES "/%s/sinks", encoding->pmu) == -ENOMEM)
		return error_oom(err);
	error_format(err, EINVAL, "%s has no sink '%.64s'; it has%s", encoding->pmu, key + 1,
		     sinks.count ? "" : " none");
	error_blame(err, key);
	vec_each(sink, &sinks)
		error_append(err, "%s @%s", sink == sinks.items ? "" : ",", *sink);
	return -EINVAL;
}

/* A term without a value that is no field: a sink, a named event, a raw code or a generic event. */
static int set_word(struct event *event, struct encoding *encoding, const char *key, struct error *err)
{
	int result = key[0] == '@' ? set_sink(encoding, key, err) : set_alias(event, encoding, key, err);
	uint64_t config;
	uint32_t type;

	if (result != -ENOENT)
		return result;
	if ((key[0] | 0x20) == 'r' && parse_digits(key + 1, strlen(key) - 1, 16, &config)) {
		if (encoding_is_generic(encoding))
			return refuse_mixture(key, err);
		encoding->config[0] = config;
		return 0;
	}
	if (event->kind != EVENT_CORE || !pfm_find_generic(key, &type, &config))
		return -ENOENT;
	if (encoding->config[0] || encoding_is_generic(encoding))
		return refuse_mixture(key, err);
	encoding_set_generic(encoding, type, config);
	return 0;
}

static int apply_term(struct event *event, char *key, struct error *err)
{
	const char *value = cut_value(key);

	for (size_t i = 0; i < COUNT_OF(general_terms); i++)
		if (!strcasecmp(key, general_terms[i].key))
			return general_terms[i].set(event, key, value, err);
	/* A tracepoint's config is its id: changing it would open another event under this one's name. */
	if (event->kind == EVENT_TRACEPOINT || event->kind == EVENT_BREAKPOINT)
		return unknown_term(&event->encodings.items[0], key, err);
	for (size_t i = 0; i < event->encodings.count;) {
		struct encoding *encoding = &event->encodings.items[i];
		int result = set_field(encoding, key, value, err);

		if (result == -ENOENT && !value)
			result = set_word(event, encoding, key, err);
		/* The event does not exist on a kind of core that lacks the term, but it may on the others. */
		if (result == -ENOENT && event->kind == EVENT_CORE && event->encodings.count > 1)
			vec_remove(&event->encodings, i, 1);
		else if (result)
			return result == -ENOENT ? unknown_term(encoding, key, err) : result;
		else
			i++;
	}
	return 0;
}

int terms_apply(struct event *event, const char *terms, struct error *err)
{
	char copy[MAX_NAME_BYTES];
	int result = 0;

	snprintf(copy, sizeof(copy), "%s", terms);
	for (char *rest = copy, *term; !result && (term = strsep(&rest, ","));)
		if (*term)
			result = apply_term(event, term, err);
	return result;
}
