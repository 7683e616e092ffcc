/*
 * bare-fuse DIR: the least that a FUSE server can do for two of tracefs's jobs, on one thread.
 *
 *	pt.bin    an endless stream. Each read is copied out of a ring first, as FUSE cannot reply from a perf mapping
 *	counters  the bytes that read(2) gives for a group of 8 software counters on CPU 0
 */
#define FUSE_USE_VERSION 312
#include <err.h>
#include <errno.h>
#include <fuse_lowlevel.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define READ_BYTES (1 << 20)
#define RING_BYTES (16 << 20)

enum { STREAM = FUSE_ROOT_ID + 1, COUNTERS };

static char ring[RING_BYTES + READ_BYTES];
static int leader = -1;

static void open_counters(void)
{
	/* The two clocks are PMUs of their own, and are left out. */
	static const int events[] = { PERF_COUNT_SW_PAGE_FAULTS,      PERF_COUNT_SW_CONTEXT_SWITCHES,
				      PERF_COUNT_SW_CPU_MIGRATIONS,   PERF_COUNT_SW_PAGE_FAULTS_MIN,
				      PERF_COUNT_SW_PAGE_FAULTS_MAJ,  PERF_COUNT_SW_ALIGNMENT_FAULTS,
				      PERF_COUNT_SW_EMULATION_FAULTS, PERF_COUNT_SW_DUMMY };

	for (size_t i = 0; i < sizeof(events) / sizeof(*events); i++) {
		struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
						.size = sizeof(attr),
						.config = events[i],
						.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
							       PERF_FORMAT_TOTAL_TIME_RUNNING };
		int fd = (int)syscall(SYS_perf_event_open, &attr, -1, 0, leader, 0);

		if (fd < 0)
			err(1, "perf_event_open");
		leader = i ? leader : fd;
	}
}

static struct stat status_of(fuse_ino_t inode)
{
	return (struct stat){ .st_ino = inode, .st_mode = inode == FUSE_ROOT_ID ? S_IFDIR | 0500 : S_IFREG | 0400 };
}

static void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name)
{
	fuse_ino_t inode = !strcmp(name, "pt.bin") ? STREAM : !strcmp(name, "counters") ? COUNTERS : 0;

	(void)parent;
	fuse_reply_entry(request, &(struct fuse_entry_param){ .ino = inode, .attr = status_of(inode) });
}

static void on_getattr(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
	struct stat status = status_of(inode);

	(void)file;
	fuse_reply_attr(request, &status, 60);
}

static void on_open(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
	(void)inode;
	file->direct_io = 1;
	fuse_reply_open(request, file);
}

static void on_read(fuse_req_t request, fuse_ino_t inode, size_t size, off_t offset, struct fuse_file_info *file)
{
	static char reply[READ_BYTES] __attribute__((aligned(4096)));
	ssize_t length = size < READ_BYTES ? (ssize_t)size : READ_BYTES;

	(void)file;
	if (inode == STREAM)
		memcpy(reply, ring + offset % RING_BYTES, length);
	else
		length = read(leader, reply, length);
	if (length < 0)
		fuse_reply_err(request, errno);
	else
		fuse_reply_buf(request, reply, length);
}

int main(int argc, char **argv)
{
	static const struct fuse_lowlevel_ops operations = {
		.lookup = on_lookup, .getattr = on_getattr, .open = on_open, .read = on_read
	};
	struct fuse_args arguments = FUSE_ARGS_INIT(1, argv);
	struct fuse_session *session = fuse_session_new(&arguments, &operations, sizeof(operations), NULL);

	if (argc != 2)
		errx(2, "usage: bare-fuse DIR");
	memset(ring, 1, sizeof(ring));
	open_counters();
	if (!session || fuse_session_mount(session, argv[1]))
		return 1;
	return fuse_session_loop(session) != 0;
}
