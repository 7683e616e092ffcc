#include "contrib/run/instance.h"

#include "contrib/run/table.h"

#include <err.h>
#include <fcntl.h>
#include <unistd.h>

char *instance_make(const struct mount *mount)
{
	char *instance = text_format("%s/instances/run-XXXXXX", mount->path);

	if (!mkdtemp(instance)) {
		warn("cannot make an instance in %s", mount->path);
		text_free(&instance);
	}
	return instance;
}

void instance_remove(char **instance)
{
	if (*instance && rmdir(*instance) && errno != ENOENT && errno != ENOTCONN)
		warn("cannot remove %s", *instance);
	text_free(instance);
}

int instance_control(const char *instance, const char *commands)
{
	SCOPED_TEXT(path) = text_format("%s/control", instance);
	int fd = open(path, O_WRONLY | O_CLOEXEC), code;

	if (fd < 0)
		return errno;
	code = write(fd, commands, strlen(commands)) < 0 ? errno : 0;
	return close(fd) && !code ? errno : code;
}

/* Other runs share the log, so the entry is found by the instance's name. Its later lines are indented. */
void instance_explain_refusal(const struct mount *mount, const char *instance, int code)
{
	SCOPED_TEXT(log) = text_read(mount->path, "error_log");
	SCOPED_TEXT(place) = text_format("] instances%s/control: ", strrchr(instance, '/'));
	const char *start = log ? strstr(log, place) : NULL, *end;

	if (!start) {
		warnx("the commands were refused: %s", strerror(code));
		return;
	}
	start = strchrnul(start, '\n');
	for (end = start; end[0] && end[1] == ' ';)
		end = strchrnul(end + 1, '\n');
	warnx("the commands were refused (%s):%.*s", strerrorname_np(code), (int)(end - start), start);
}
