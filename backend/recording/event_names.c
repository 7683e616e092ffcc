#include "backend/recording/event_names.h"

#include "backend/tracers/tracer.h"
#include "text.h"

#include <stdio.h>

/* What follows "PMU/" if that PMU is one kind of core, or NULL. A recording does not say which are, but names do. */
static const char *after_core(const char *name)
{
	static const char *const families[] = { "cpu_", "armv7_", "armv8_", "armv9_", "apple_" };
	const char *slash = strchr(name, '/');

	for (size_t i = 0; slash && i < COUNT_OF(families); i++)
		if (has_prefix_nocase(name, families[i]))
			return slash + 1;
	return NULL;
}

bool event_names_join(const char *a, const char *b)
{
	const char *rest_a = after_core(a), *rest_b = after_core(b);

	return rest_a && rest_b ? !strcmp(rest_a, rest_b) : !strcmp(a, b);
}

void event_name_add_plain(struct buf *out, const char *name)
{
	const char *rest = after_core(name), *close = rest ? strrchr(rest, '/') : NULL;

	if (close)
		buf_printf(out, "%.*s%s%s", (int)(close - rest), rest, close[1] && close[1] != ':' ? ":" : "",
			   close + 1);
	else
		buf_str(out, name);
}

bool event_name_begins(const char *name, const char *written)
{
	size_t length = strlen(written);

	if (!length || !has_prefix_nocase(name, written)) {
		/* The modifiers of cpu_core/cycles:p/ come before the slash that ends cpu_core/cycles/. */
		return length > 1 && written[length - 1] == '/' && !strncasecmp(name, written, length - 1) &&
		       name[length - 1] == ':';
	}
	return written[length - 1] == '/' || strchr(":/,", name[length]);
}

bool event_name_is_tracer(const char *name)
{
	char pmu[64];

	snprintf(pmu, sizeof(pmu), "%.*s", (int)strcspn(name, "/"), name);
	return strchr(name, '/') && tracer_of_pmu(pmu);
}
