/* Finds a process's JIT files, decides whether they are really its own, and reads them again as they grow. */
#include "backend/symbols/jit.h"

#include "backend/capture/processes.h"
#include "backend/recording/recording.h"
#include "backend/symbols/carried.h"
#include "backend/symbols/hold.h"
#include "backend/symbols/jit_formats.h"
#include "backend/symbols/locate.h"
#include "errand.h"
#include "files.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

/* After checking a file, wait this many times as long as the check took before the next one. */
#define PATIENCE 20
/* Past this a reader forgets files at random, so that one that runs for days stays small, and slows down gradually. */
#define MAX_BYTES GIB
/* Files' times and processes' start times are rounded down to a tick. */
#define TICK_SLACK_NS ((int64_t)(20 * NS_PER_MS))

/* The process that writes a file. Either time may be 0, for unknown. */
struct writer {
	uint32_t pid;
	uint64_t born_ns, alive_ns;
};

struct jit_file {
	struct image *image; /* NULL until the file is found */
	uint64_t looked_ns, pause_ns;
	char name[];
};

struct look {
	struct capture *capture;
	struct writer writer;
	char dump[PATH_MAX]; /* its path, or "" for the map */
	uint64_t known_key;
	struct image *image; /* set if the file has changed */
	int error;
};

static int open_file(const struct look *look, const struct process_facts *running)
{
	const struct capture *capture = look->capture;
	const char *root = capture_recording(capture) ? recording_symfs(capture_recording(capture)) : "";
	uint32_t pid = look->writer.pid;
	char path[2 * PATH_MAX];
	int fd = -ENOENT;

	if (running) {
		/* A process in a PID namespace names the file by its pid in that namespace. */
		if (*look->dump)
			snprintf(path, sizeof(path), "/proc/%u/root%s", running->living_tid, look->dump);
		else
			snprintf(path, sizeof(path), "/proc/%u/root/tmp/perf-%u.map", running->living_tid,
				 running->own_pid);
		fd = open_regular(path);
	}
	if (*look->dump)
		snprintf(path, sizeof(path), "%s%s", root, look->dump);
	else
		snprintf(path, sizeof(path), "%s/tmp/perf-%u.map", root, pid);
	return fd < 0 && (*root || capture_is_of_this_host(capture)) ? open_regular(path) : fd;
}

/* Once the writer has gone, the map that was held while it ran is better than whatever has its name now. */
static int open_held_or_not(const struct look *look, const struct process_facts *running)
{
	int fd = running || *look->dump ? -ENOENT : hold_jit_map(look->capture, look->writer.pid, -ENOENT);

	if (fd >= 0)
		return fd;
	fd = open_file(look, running);
	return *look->dump ? fd : hold_jit_map(look->capture, look->writer.pid, fd);
}

/* The time of day before which the writer did not exist, as far as the capture tells. */
static int64_t earliest_write(const struct look *look)
{
	const struct recording *recording = capture_recording(look->capture);
	int64_t offset = capture_realtime_offset_ns(look->capture);

	if (recording && !recording_realtime_offset(recording, &offset))
		return 0;
	return (int64_t)(look->writer.born_ns + (uint64_t)offset);
}

/* Anyone may write in /tmp, nobody clears it, and pids are used again. `holder` is whoever has the pid now. */
static bool is_writers_own(const struct look *look, int fd, const struct process_facts *holder, bool holder_is_writer)
{
	struct stat file;
	int64_t written;

	if (fstat(fd, &file))
		return false;
	/* Some filesystems and archives keep only whole seconds. */
	written = (int64_t)((uint64_t)file.st_mtim.tv_sec * NS_PER_S +
			    (file.st_mtim.tv_nsec ? (uint64_t)file.st_mtim.tv_nsec : NS_PER_S) + TICK_SLACK_NS);
	if (written < earliest_write(look))
		return false;
	if (!holder)
		return true;
	if (!holder_is_writer)
		return written < holder->started_ns + TICK_SLACK_NS;
	return written >= holder->started_ns &&
	       (!file.st_uid || file.st_uid == holder->real_uid || file.st_uid == holder->file_uid);
}

static void look_at_file(void *data)
{
	struct look *look = data;
	struct process_facts holder;
	bool held = !capture_recording(look->capture) && !process_facts(look->writer.pid, &holder);
	bool running =
		held && (!look->writer.alive_ns ||
			 holder.started_ns <= (int64_t)look->writer.alive_ns + realtime_offset_ns() + TICK_SLACK_NS);
	/* What a bundle carries was judged when the bundle was made. */
	int carried = *look->dump ? -ENOENT : carried_open_jit(look->capture, look->writer.pid);
	int fd SCOPED(fd_close) = carried >= 0 ? carried : open_held_or_not(look, running ? &holder : NULL);
	uint64_t key;

	if (fd < 0 || (carried < 0 && !is_writers_own(look, fd, held ? &holder : NULL, running))) {
		look->error = fd < 0 ? fd : 0;
		return;
	}
	fd = *look->dump ? fd : hold_fix_text(look->capture, look->writer.pid, fd);
	key = file_cache_key(fd, *look->dump ? 3 : 2);
	if (fd < 0 || key == look->known_key)
		return;
	look->image = image_get(key, *look->dump ? jit_load_dump : jit_load_map, &fd);
	look->error = look->image ? 0 : -ENOMEM;
}

static void look_fini(void *data)
{
	struct look *look = data;

	image_put(look->image);
	capture_put(look->capture);
}

static uint64_t file_bytes(const struct jit_file *file)
{
	/* The constant stands for the struct, its name and its slot, generously, to bound their number too. */
	return 4 * KIB + (!file->image ? 0
				       : file->image->table.names.size +
						 file->image->table.symbols.count * sizeof(struct symbol) +
						 file->image->history.count * sizeof(struct jit_code));
}

/* One place where a name may be. */
struct source {
	struct writer writer;
	const struct mapped_file *dump; /* NULL for the map */
};

/* The names stay as they were after a failure. */
static void refresh(struct jits *jits, struct jit_file *file, struct capture *capture, const struct source *source)
{
	struct look look = { capture_get(capture), source->writer,
			     .known_key = file->image ? file->image->cached.key : 0 };
	uint64_t began_ns = now_ns(), place = hash_bytes("jit", 3, 0);
	int error;

	snprintf(look.dump, sizeof(look.dump), "%s", source->dump ? source->dump->path : "");
	jits->looks++;
	error = errand_run(&(struct errand){ look_at_file, look_fini, place + source->writer.pid, place }, &look,
			   sizeof(look));
	if (!error) {
		struct image *found = look.image;

		if (found) {
			jits->bytes -= file_bytes(file);
			look.image = file->image;
			file->image = found;
			jits->bytes += file_bytes(file);
		}
		error = look.error;
		look_fini(&look);
	}
	jits->failed |= error == -ENOMEM;
	file->looked_ns = began_ns;
	file->pause_ns = min_u64(PATIENCE * (now_ns() - began_ns), 10 * NS_PER_S);
}

static void file_free(struct jit_file *file)
{
	image_put(file->image);
	free(file);
}

static struct jit_file *file_of(struct jits *jits, const struct source *source)
{
	const uint64_t facts[] = { source->writer.pid, source->writer.born_ns, source->dump ? source->dump->key : 0 };
	uint64_t key = hash_bytes(facts, sizeof(facts), 0);
	struct jit_file *file = map_pointer(&jits->files, key);
	char map[32];
	const char *name = source->dump ? source->dump->path : map;

	if (file)
		return file;
	while (jits->bytes > MAX_BYTES) {
		struct map_slot *slot = &jits->files.slots[key % jits->files.count];

		jits->bytes -= file_bytes(slot->pointer);
		file_free(slot->pointer);
		map_remove(&jits->files, slot->key);
	}
	snprintf(map, sizeof(map), "/tmp/perf-%u.map", source->writer.pid);
	file = map_add_zeroed(&jits->files, key, sizeof(*file) + strlen(name) + 1);
	jits->failed |= !file;
	if (file) {
		memcpy(file->name, name, strlen(name) + 1);
		jits->bytes += file_bytes(file);
	}
	return file;
}

/*
 * A JIT lists its code at about the time that it runs it, so a file that was read well after the sample has no more to
 * tell. Otherwise the checks are spaced out, to take little of the reader's time.
 */
static bool is_due(const struct jit_file *file, const struct capture *capture, uint64_t sample_ns)
{
	if (!file->looked_ns)
		return true;
	if (capture_recording(capture) || (sample_ns && file->looked_ns > sample_ns + NS_PER_S))
		return false;
	return now_ns() >= file->looked_ns + file->pause_ns;
}

/* jitdump's times are CLOCK_MONOTONIC, as ours are. perf's are only with `-k mono`. */
static bool has_dumps_clock(struct capture *capture)
{
	const struct declared_event *event = capture_recording(capture) ? capture_event(capture, 0) : NULL;

	return !event || (event->attr.pe.use_clockid && event->attr.pe.clockid == CLOCK_MONOTONIC);
}

static struct writer mapper_of(const struct mapped_file *file)
{
	return (struct writer){ file->pid, file->born_ns, file->time_ns };
}

void jits_lookup(struct jits *jits, struct capture *capture, const struct tasks *tasks, uint32_t pid,
		 const struct mapping *mapping, uint64_t address, struct location *location)
{
	const struct process *process = tasks ? map_pointer(&tasks->processes, pid) : NULL;
	uint64_t sample_ns = tasks ? tasks->sample_ns : 0;
	const struct mapped_file *dump = process && process->space ? process->space->jitdump : NULL;
	struct writer own = { pid, process ? process->born_ns : 0, sample_ns };
	struct source sources[4];
	size_t count = 0;

	/* A forked child runs its parent's code too, but what it lists itself comes first. */
	if (dump && dump->pid == pid)
		sources[count++] = (struct source){ mapper_of(dump), dump };
	sources[count++] = (struct source){ own, NULL };
	if (mapping && mapping->file->pid != pid) {
		if (dump && dump->pid != pid)
			sources[count++] = (struct source){ mapper_of(dump), dump };
		sources[count++] = (struct source){ mapper_of(mapping->file), NULL };
	}
	for (size_t i = 0; i < count && !location->symbol; i++) {
		struct jit_file *file = file_of(jits, &sources[i]);
		uint64_t time_ns = sources[i].dump && has_dumps_clock(capture) ? sample_ns : 0;

		if (file && is_due(file, capture, sample_ns))
			refresh(jits, file, capture, &sources[i]);
		/* The child has its parent's code as it was at the fork. */
		if (time_ns && own.born_ns && sources[i].writer.pid != pid)
			time_ns = own.born_ns;
		location->symbol = file && file->image ? jit_name(file->image, address, time_ns) : NULL;
		if (location->symbol)
			location->dso = file->name;
	}
}

void jits_fini(struct jits *jits)
{
	map_each(slot, &jits->files)
		file_free(slot->pointer);
	map_fini(&jits->files);
}
