#include "contrib/run/build_ids.h"

#include "backend/perfdata/file.h"
#include "backend/perfdata/record.h"
#include "contrib/run/table.h"

#include <limits.h>
#include <unistd.h>

/* The columns of dsos. */
enum { PATH, ID, FOUND, REASON };

struct entry {
	struct build_id_record record;
	char path[PATH_MAX + 8];
};

static uint8_t hex_byte(const char *digits)
{
	return (uint8_t)strtoul((const char[]){ digits[0], digits[1], 0 }, NULL, 16);
}

/* Undoes the tables' \xNN. */
static size_t set_path(struct entry *entry, const char *shown)
{
	size_t size = 0;

	while (*shown && size < PATH_MAX) {
		bool escaped = shown[0] == '\\' && strnlen(shown, 4) == 4;

		entry->path[size++] = (char)(escaped ? hex_byte(shown + 2) : (uint8_t)*shown);
		shown += escaped ? 4 : 1;
	}
	return size;
}

/*
 * The format has one id for a path. One that has meant another build than the known one gets an id that matches none.
 */
static void set_id(struct build_id_record *record, const struct table *dsos, const char **cells)
{
	bool doubtful = !strcmp(cells[REASON], "changed");

	for (size_t i = 0; i < dsos->count; i++)
		doubtful |= !strcmp(dsos->rows[i].cells[PATH], cells[PATH]) &&
			    strcmp(dsos->rows[i].cells[ID], cells[ID]) != 0;
	record->id_size = (uint8_t)min_u64(doubtful ? sizeof(record->id) : strlen(cells[ID]) / 2, sizeof(record->id));
	for (size_t i = 0; i < record->id_size; i++)
		record->id[i] = doubtful ? 0xff : hex_byte(cells[ID] + 2 * i);
}

bool build_ids_append(const char *instance, int fd)
{
	SCOPED_TABLE(dsos) = table_read(instance, "dsos", "\t");

	for (size_t i = 1; i < dsos.count; i++) {
		const char **cells = dsos.rows[i].cells;
		bool kernel = !strcmp(cells[PATH], KERNEL_MAP_NAME);
		struct entry entry = { .record.pid = NO_PID };
		size_t size = round_up(sizeof(entry.record) + set_path(&entry, cells[PATH]) + 1, 8);
		ssize_t put;

		set_id(&entry.record, &dsos, cells);
		if (!entry.record.id_size || (!kernel && cells[PATH][0] != '/'))
			continue;
		entry.record.header = (struct perf_event_header){
			RECORD_BUILD_ID, (kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER) | BUILD_ID_HAS_SIZE,
			(uint16_t)size
		};
		for (size_t done = 0; done < size; done += (size_t)put)
			if ((put = write(fd, (const char *)&entry + done, size - done)) < 0)
				return false;
	}
	return true;
}
