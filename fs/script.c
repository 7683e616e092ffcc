#include "fs/script.h"

#include "error_log.h"
#include "machine.h"

#include <ctype.h>
#include <strings.h>

/* What editors, web pages and Windows put into text that looks clean. */
static const struct {
	const char *from, *to;
} lookalikes[] = {
	{ "\r\n", "\n" },        { "\r", "\n" },          { "\t", " " },           { "\v", " " },
	{ "\f", " " },           { "\xef\xbb\xbf", "" },  { "\xe2\x80\x8b", "" },  { "\xc2\xa0", " " },
	{ "\xe2\x80\xaf", " " }, { "\xe2\x80\x87", " " }, { "\xe2\x80\x89", " " },
};

static int normalise(const char *text, size_t size, struct buf *out, struct error *err)
{
	for (size_t at = 0; at < size;) {
		size_t i = isgraph((unsigned char)text[at]) ? COUNT_OF(lookalikes) : 0;

		while (i < COUNT_OF(lookalikes) &&
		       (size - at < strlen(lookalikes[i].from) ||
			memcmp(text + at, lookalikes[i].from, strlen(lookalikes[i].from)) != 0))
			i++;
		if (i < COUNT_OF(lookalikes)) {
			buf_str(out, lookalikes[i].to);
			at += strlen(lookalikes[i].from);
		} else if (iscntrl((unsigned char)text[at]) && text[at] != '\n') {
			return error_set(err, EINVAL,
					 "byte %zu is the control character 0x%02x; commands are UTF-8 text%s", at + 1,
					 text[at], text[at] ? "" : ", and this may be UTF-16");
		} else {
			buf_char(out, text[at++]);
		}
	}
	buf_text(out);
	return out->failed ? error_oom(err) : 0;
}

/* The # in a function's name such as {lambda()#1} or {closure#0} begins no comment. */
static bool numbers_a_closure(const char *at)
{
	size_t digits = *at == '#' ? strspn(at + 1, "0123456789") : 0;

	return digits && at[1 + digits] == '}';
}

/* Cuts the next command off *text, in place. Double quotes protect a ; or # up to the end of the line. */
static char *take_command(char **text)
{
	char *command = *text, *at = command;
	bool quoted = false;

	for (; *at && *at != '\n' &&
	       (quoted || !strchr(";#", *at) || (at > command && at[-1] != ' ' && numbers_a_closure(at)));
	     at++)
		quoted ^= *at == '"';
	*text = *at == '#' ? strchrnul(at, '\n') : at;
	*text += **text != '\0';
	*at = '\0';
	return trim(command);
}

int parse_choice(const char *word, const char *const *choices, struct error *err)
{
	for (int i = 0; choices[i]; i++)
		if (!strcasecmp(word, choices[i]))
			return i;
	error_format(err, EINVAL, "'%.64s' is not one of", word);
	error_blame(err, word);
	for (int i = 0; choices[i]; i++)
		error_append(err, "%s %s", i ? "," : "", choices[i]);
	return -EINVAL;
}

/* Takes a leading "cpuN:" off the command. */
static int take_cpu(char **command, int *cpu, struct error *err)
{
	char *text = *command;
	size_t digits = has_prefix_nocase(text, "cpu") ? strspn(text + 3, "0123456789") : 0;
	char *colon = digits ? text + 3 + digits + strspn(text + 3 + digits, " ") : NULL;
	struct cpuset known;
	uint64_t number;

	if (!colon || *colon != ':')
		return 0;
	machine_known_cpus(&known);
	if (!parse_digits(text + 3, digits, 10, &number) || number >= MAX_CPUS || !cpuset_has(&known, (int)number))
		return error_at(err, text, ENODEV, "this machine has no %.*s", (int)min_u64(3 + digits, 32), text);
	if (*cpu != ALL_CPUS && *cpu != (int)number)
		return error_at(err, text, EINVAL, "this file controls CPU %d alone", *cpu);
	*cpu = (int)number;
	*command = trim(colon + 1);
	return **command ? 0 : error_at(err, ":", EINVAL, "a command must follow the CPU");
}

static const struct command *find_command(const char *text)
{
	size_t length = strcspn(text, " ");

	for (const struct command *command = commands; command->verb; command++)
		if (strlen(command->verb) == length && has_prefix_nocase(text, command->verb))
			return command;
	return NULL;
}

/* Anything without a verb is a list of events, so a misspelt verb fails as an unknown event. */
static int run_bare_events(struct command_call *call, struct error *err)
{
	int result = command_events(call, err);
	struct suggestions near = { .wanted = take_word(&call->arguments) };

	if (result != -EINVAL || strcmp(err->part, near.wanted) != 0)
		return result;
	for (const struct command *command = commands; command->verb; command++)
		suggestions_offer(&near, command->verb);
	if (near.count)
		error_append(err, "; or did you mean the command %s?", near.best[0].name);
	return result;
}

static int run_command(char *text, const struct origin *origin, struct change *change, struct error *err)
{
	struct cpuset one = { 0 };
	struct command_call call = { change, origin, NULL, NULL };
	const struct command *command;
	int cpu = origin->cpu;

	if (take_cpu(&text, &cpu, err))
		return error_result(err);
	if (cpu != ALL_CPUS) {
		cpuset_put(&one, cpu, true);
		call.cpus = &one;
	}
	if (call.cpus && change->config.fixed.any_cpu)
		return error_at(err, text, EINVAL,
				"with `cpus any` no CPU has events of its own; write this to the top control file "
				"without a CPU, or write `cpus all` first");
	command = find_command(text);
	call.arguments = command ? trim(text + strlen(command->verb)) : text;
	if (!command)
		return run_bare_events(&call, err);
	if (call.cpus && !command->per_cpu)
		return error_at(err, command->verb, EINVAL,
				"%s is for the whole instance; write it to the top control file", command->verb);
	if (command->takes == (*call.arguments ? TAKES_NOTHING : TAKES_ARGUMENTS))
		return error_at(err, *call.arguments ? call.arguments : command->verb, EINVAL, "usage: %s",
				command->usage);
	return command->run(&call, err);
}

int script_parse(const char *text, size_t size, const struct origin *origin, struct change *change, struct buf *culprit,
		 struct error *err)
{
	SCOPED_BUF(clean);

	if (size > MAX_SCRIPT_BYTES)
		return error_set(err, E2BIG, "one write may have at most 65536 bytes, and this has %zu", size);
	if (normalise(text, size, &clean, err))
		return error_result(err);
	for (char *rest = clean.data; rest && *rest;) {
		char *command = take_command(&rest);

		culprit->size = 0;
		buf_str(culprit, command);
		if (*command && run_command(command, origin, change, err))
			return error_result(err);
	}
	culprit->size = 0;
	if (origin->cpu != ALL_CPUS && cpuset_has(&change->renewed, origin->cpu) &&
	    !cpuset_has(&change->config.fixed.cpus, origin->cpu))
		return error_set(err, EINVAL, "the instance's `cpus` leaves out CPU %d", origin->cpu);
	return 0;
}

struct script {
	const char *text;
	size_t size;
	const struct origin *origin;
	struct buf culprit;
};

static int edit(struct change *change, void *context, struct error *err)
{
	struct script *script = context;

	return script_parse(script->text, script->size, script->origin, change, &script->culprit, err);
}

/* When the kernel refuses, the error names only a part: find the command that has it, else the last. */
static void find_culprit(struct script *script, const struct error *err)
{
	struct error ignored;
	SCOPED_BUF(clean);

	if (script->size > MAX_SCRIPT_BYTES || normalise(script->text, script->size, &clean, &ignored))
		return;
	for (char *rest = clean.data; rest && *rest && !error_locate(err, buf_text(&script->culprit));) {
		const char *command = take_command(&rest);

		script->culprit.size = *command ? 0 : script->culprit.size;
		buf_str(&script->culprit, command);
	}
}

int script_run(struct scene *scene, const char *text, size_t size, const struct origin *origin, const char *where,
	       struct error *err)
{
	struct script script = { text, size, origin, { 0 } };
	int result = scene_edit(scene, edit, &script, err);

	if (result && !script.culprit.size)
		find_culprit(&script, err);
	if (result)
		error_log_add(where, script.culprit.size ? buf_text(&script.culprit) : NULL, err);
	buf_fini(&script.culprit);
	return result;
}
