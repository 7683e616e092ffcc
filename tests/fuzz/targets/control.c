/* Any write is refused with a reason, or gives a configuration that reading `control` clones. */
#include "tests/fuzz/fuzz.h"

#include "fs/script.h"

static void require_clone(const struct config *config)
{
	struct change clone;
	struct error err;
	SCOPED_BUF(first);
	SCOPED_BUF(second);
	int result;

	config_print(config, ALL_CPUS, &first);
	result = parse_script(buf_text(&first), first.size, ALL_CPUS, &clone, &err);
	config_print(&clone.config, ALL_CPUS, &second);
	config_fini(&clone.config);
	/* A target may have exited, and a long configuration takes several writes. */
	if (result == -ESRCH || first.size > MAX_SCRIPT_BYTES)
		return;
	require(!result, "%s\nis refused: %s", first.data, err.text);
	require(!strcmp(first.data, buf_text(&second)), "%s\nis cloned as\n%s", first.data, second.data);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct change change;
	struct error err;

	if (!parse_script((const char *)bytes, size, size % 8 == 7 ? 1 : ALL_CPUS, &change, &err)) {
		require_clone(&change.config);
		plan_config(&change.config);
	}
	config_fini(&change.config);
	return 0;
}
