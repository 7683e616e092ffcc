/* Each limit of the manual holds to the last unit, and the daemon refuses the next within a cap on memory and time. */
#include "tests/support/rig.h"

#include <pthread.h>
#include <sys/resource.h>

/* A sanitizer reserves more address space than any cap allows, and so must enforce the cap itself. */
#define CAPPED                                                                                                         \
	"ulimit -t 20; ASAN_OPTIONS+=:hard_rss_limit_mb=1024:max_allocation_size_mb=512; "                             \
	"[[ $(ldd \"$TRACEFS\") == *lib[at]san* ]] || ulimit -d 524288; \"$TRACEFS\" "

#define CappedTest(name)                                                                                               \
	static void name(void);                                                                                        \
	UnmountedTest(limits, name)                                                                                    \
	{                                                                                                              \
		mount_by(CAPPED "none $MNT -o spool=$TMP");                                                            \
		name();                                                                                                \
	}                                                                                                              \
	static void name(void)

static void assert_folder_holds(const char *folder, int most)
{
	for (int i = 0; i < most; i++)
		check(!mkdir(text("%s/%d", folder, i), 0700), "mkdir %s/%d: %m", folder, i);
	check(mkdir(text("%s/more", folder), 0700) && errno == EMFILE, "one more in %s gives: %m", folder);
	assert_has(slurp("error_log"), text("at most %d %s", most, folder));
	sh("rmdir %s/0; mkdir %s/more", folder, folder);
}

CappedTest(a_mount_has_1024_instances_and_an_instance_256_snapshots)
{
	assert_folder_holds("instances", 1024);
	assert_folder_holds("snapshots", 256);
}

CappedTest(a_mount_has_4096_open_streams)
{
	struct rlimit files;
	int last = -1;

	if (getrlimit(RLIMIT_NOFILE, &files) || setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 4200, files.rlim_max }))
		skip("it needs 4,200 descriptors");
	for (int i = 0; i < 4096; i++)
		last = open_file("perf.data", O_RDONLY);
	assert_number(open_errno("samples", O_RDONLY), ==, EMFILE);
	assert_has(slurp("error_log"), "at most 4096 streams");
	close(last);
	eventually(!open_errno("samples", O_RDONLY));
}

CappedTest(a_write_or_a_config_of_any_length_is_refused_by_its_size)
{
	assert_has(sh_fails("dd if=/dev/zero of=control bs=64M count=1"), "Argument list too long");
	assert_has(sh_fails("yes '#' | tr -d '\\n' | dd of=control bs=4096 iflag=fullblock"), "Argument list too long");
	assert_has(slurp("error_log"), "at most 65536 bytes");
	assert_has(sh_fails("cd $TMP; mkdir other; truncate -s 1T big; " CAPPED "none other -o config=big"), "65536");
	assert_same(value("status", "state"), "idle");
}

CappedTest(events_are_limited_however_they_are_added)
{
	const char *half = sh("printf 'cs/name=%%x/ ' {1..2048}"), *other = sh("printf 'cs/name=x%%x/ ' {1..2048}");

	control("%s; add %s; clear", half, other);
	assert_has(refused(E2BIG, "%s; add %s; add faults", half, other), "4096");
	assert_has(refused(E2BIG, "%s", sh("printf '*:* %%.0s' {1..16000}")), "4096");
	assert_has(refused(E2BIG, "%s", sh("printf 'syscalls:*;%%.0s' {1..5000}")), "32768");
}

static void *idle(void *unused)
{
	pause();
	return unused;
}

CappedTest(a_target_has_1024_ids)
{
	pthread_attr_t small;
	pthread_t thread;

	run_alone();
	check(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, 128 << 10), "no thread attributes");
	for (int i = 0; i < 1024; i++)
		check(!pthread_create(&thread, &small, idle, NULL), "cannot start thread %d", i);
	control("target tid %s", sh("ls /proc/%d/task | sed -n 1,1024p | xargs", getpid()));
	assert_has(refused(E2BIG, "target tid %s", sh("ls /proc/%d/task | sed -n 1,1025p | xargs", getpid())), "1024");
}

CappedTest(names_and_sizes_stop_where_the_manual_says)
{
	control("cs/name=%01014d/; spool %0199d size=64K keep=1000000; stack dwarf,65528; ring 2G; clear", 0, 0);
	assert_has(refused(EINVAL, "cs/name=%01015d/", 0), "1023");
	assert_has(refused(EINVAL, "target cgroup %01024d", 0), "1023");
	assert_has(refused(EINVAL, "spool %0200d", 0), "under 200");
	assert_has(refused(EINVAL, "spool a size=65535"), "at least 64K");
	assert_has(refused(EINVAL, "spool a keep=1000001"), "to 1000000");
	assert_has(refused(EINVAL, "stack dwarf,65529"), "65528");
	assert_has(refused(ENOMEM, "aux 2049M"), "at most 2G");
	refused(ENODEV, "cpus 4095");
	refused(EINVAL, "cpus 4096");
}

CappedTest(numbers_that_overflow_do_not_wrap_around)
{
	/* Modulo 2^64, or 2^32 for the ids, each would be accepted. */
	const char *commands = "ring 18446744073709555712|backlog 16777217T|interval 18446744074s|window 5124096h|"
			       "cpus 18446744073709551616|cpus 0-4294967297|target pid 4294967297|"
			       "stack dwarf,4294967304|cs/period=18446744073709551617/|cs:period=18446744073709551617|"
			       "trigger cs 18446744073709551617 stop|mem:0x10000000000001000|r10000000000000001|"
			       "spool a keep=18446744073709551617|spool a size=16777217T";

	for (char **command = split(commands, "|"); *command; command++)
		refused(EINVAL, "%s", *command);
	refused(ENODEV, "cpu4294967296: cs");
	assert_has(sh_fails(CAPPED "none $TMP -o memory=16777217T"), "too large");
}

/* Writes a word into the file `forged`; a negative offset counts from its end, and 0 appends. */
static void forge_word(off_t offset, uint64_t word)
{
	int fd = open_file("forged", O_WRONLY);

	check(lseek(fd, offset, offset > 0 ? SEEK_SET : SEEK_END) > 0 && write(fd, &word, 8) == 8, "forging: %m");
	close(fd);
}

static void forge_record(uint32_t type, uint64_t size)
{
	forge_word(0, size << 48 | type);
}

static void assert_not_mounted(const char *cause)
{
	assert_has(sh_fails(CAPPED "forged $MNT"), cause);
}

static void assert_served_as_cut(void)
{
	mount_by(CAPPED "forged $MNT");
	assert_number(number("stats", "samples"), ==, 10);
	assert_has(slurp("gaps"), "cut_short");
	unmount();
}

/* Places in what forge-recording writes. */
enum { ATTR_SIZE = 16, ATTRS_SIZE = 32, DATA_OFFSET = 40, IDS_SIZE = 240, FEATURE_SIZE = -20 };
enum { RECORD_TRACING_DATA = 66, RECORD_AUXTRACE = 71, RECORD_COMPRESSED = 81 };

UnmountedTest(limits, lengths_that_a_recording_does_not_hold_cost_nothing)
{
	static const struct {
		off_t offset;
		const char *refusal;
	} claims[] = {
		{ ATTR_SIZE, "no event of a usable size" },
		{ ATTRS_SIZE, "larger than the file" },
		{ IDS_SIZE, "larger than the file" },
		{ DATA_OFFSET, "ends before its data" },
		{ FEATURE_SIZE, NULL },
	};

	for (size_t i = 0; i < 2 * sizeof(claims) / sizeof(*claims); i++) {
		sh("forge-recording > forged");
		forge_word(claims[i / 2].offset, i % 2 ? UINT64_MAX - 7 : UINT32_MAX);
		if (claims[i / 2].refusal)
			assert_not_mounted(claims[i / 2].refusal);
		else
			assert_served_as_cut();
	}
	for (int i = 0; i < 2; i++) {
		sh("forge-recording pipe > forged");
		forge_record(i ? RECORD_AUXTRACE : RECORD_TRACING_DATA, 48);
		for (int word = 0; word < 5; word++)
			forge_word(0, word ? 0 : UINT64_MAX - 47);
		assert_served_as_cut();
	}
}

UnmountedTest(limits, a_recording_has_only_so_many_events_ids_and_features)
{
	sh("forge-recording pipe attr=64 samples=0 > one; head -c 88 one | tail -c 72 > attrs;"
	   "for _ in {1..16}; do cat attrs attrs > twice; mv twice attrs; done; cat one attrs > forged");
	assert_not_mounted("more than 65536 events");
	sh("forge-recording > forged; truncate -s 1G forged");
	forge_word(IDS_SIZE, 8 * 8388609L);
	assert_not_mounted("8388608 ids");
	sh("forge-recording > forged");
	forge_word(FEATURE_SIZE, (256 << 20) + 1);
	/* A file that ended in zeros would count as cut short. */
	sh("truncate -s 1G forged; echo >> forged");
	assert_not_mounted("more than 256M");
}

UnmountedTest(limits, a_recording_cannot_decompress_without_end)
{
	/* Bytes of 0xc8 are records of an unknown type, and a frame of them may be repeated. */
	long size = to_number(sh("head -c 64M /dev/zero | tr '\\0' '\\310' | zstd > frame; stat -c %%s frame"));

	sh("forge-recording pipe > forged");
	forge_record(RECORD_COMPRESSED, 8 + 8 * size);
	sh("cat frame{,,,,,,,} >> forged");
	assert_not_mounted("more than 4096 times");
}
