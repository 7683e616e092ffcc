/*
 * bare-fuse DIR [TRACEPOINT_ID]: the least that a FUSE server can do for three of tracefs's jobs, on one thread.
 *
 *	pt.bin     an endless stream. Each read is copied out of a ring first, as FUSE cannot reply from a perf mapping
 *	counters   the bytes that read(2) gives for a group of 8 software counters on CPU 0
 *	perf.data  in place of those, the tracepoint's samples on CPU 0, with 8 KiB of stack. Each read is copied from
 *		   the ring to the next place in a backlog. It ends once the file `finished` exists
 */
#define FUSE_USE_VERSION 312
#include <err.h>
#include <errno.h>
#include <fuse_lowlevel.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define READ_BYTES (1 << 20)
#define RING_BYTES (16 << 20)
#define SAMPLE_RING_BYTES (8 << 20)
#define BACKLOG_BYTES (64 << 20)
#define HUGE_PAGE_BYTES (2 << 20)

enum { STREAM = FUSE_ROOT_ID + 1, COUNTERS, SAMPLES };

static char ring[RING_BYTES + READ_BYTES];
static int leader = -1;
static struct perf_event_mmap_page *page;
static char *backlog;

static int open_event(struct perf_event_attr *attr)
{
	int fd = (int)syscall(SYS_perf_event_open, attr, -1, 0, leader, 0);

	if (fd < 0)
		err(1, "perf_event_open");
	leader = leader < 0 ? fd : leader;
	return fd;
}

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

		open_event(&attr);
	}
}

static void open_samples(const char *id)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT,
					.size = sizeof(attr),
					.config = strtoull(id, NULL, 10),
					.sample_period = 1,
					.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_RAW | PERF_SAMPLE_STACK_USER,
					.sample_stack_user = 8192,
					.watermark = 1,
					.wakeup_watermark = READ_BYTES };

	page = mmap(NULL, getpagesize() + SAMPLE_RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, open_event(&attr), 0);
	backlog = aligned_alloc(HUGE_PAGE_BYTES, BACKLOG_BYTES);
	if (page == MAP_FAILED || !backlog)
		err(1, "memory");
	madvise(backlog, BACKLOG_BYTES, MADV_HUGEPAGE);
}

/* Waits for a whole read's worth, or for the end. */
static size_t await_samples(size_t size)
{
	for (int last = 0;; last = !poll(&(struct pollfd){ leader, POLLIN, 0 }, 1, 100) && !access("finished", F_OK)) {
		size_t unread = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE) - page->data_tail;

		if (unread >= size || last)
			return unread < size ? unread : size;
	}
}

static void reply_samples(fuse_req_t request, size_t size)
{
	static size_t filled;
	const char *data = (char *)page + page->data_offset;
	size_t start = page->data_tail % SAMPLE_RING_BYTES, first = SAMPLE_RING_BYTES - start;

	size = await_samples(size);
	first = first < size ? first : size;
	filled = filled + size > BACKLOG_BYTES ? 0 : filled;
	memcpy(backlog + filled, data + start, first);
	memcpy(backlog + filled + first, data, size - first);
	__atomic_store_n(&page->data_tail, page->data_tail + size, __ATOMIC_SEQ_CST);
	fuse_reply_buf(request, backlog + filled, size);
	filled += size;
}

static struct stat status_of(fuse_ino_t inode)
{
	return (struct stat){ .st_ino = inode, .st_mode = inode == FUSE_ROOT_ID ? S_IFDIR | 0500 : S_IFREG | 0400 };
}

static void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name)
{
	fuse_ino_t inode = !strcmp(name, "pt.bin")              ? STREAM
			   : !strcmp(name, "counters")          ? COUNTERS
			   : !strcmp(name, "perf.data") && page ? SAMPLES
								: 0;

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
	static const uint64_t header[] = { 0x32454c4946524550, 16 }; /* PERFILE2, as a pipe */
	static char reply[READ_BYTES] __attribute__((aligned(4096)));
	ssize_t length = size < READ_BYTES ? (ssize_t)size : READ_BYTES;

	(void)file;
	if (inode == SAMPLES) {
		if (offset)
			reply_samples(request, length);
		else
			fuse_reply_buf(request, (const char *)header, sizeof(header));
		return;
	}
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

	if (argc == 3) {
		open_samples(argv[2]);
	} else if (argc == 2) {
		memset(ring, 1, sizeof(ring));
		open_counters();
	} else {
		errx(2, "usage: bare-fuse DIR [TRACEPOINT_ID]");
	}
	if (!session || fuse_session_mount(session, argv[1]))
		return 1;
	return fuse_session_loop(session) != 0;
}
