/* Seeking in tables and summaries, and their sizes, judged by a plain copy. */
#include "tests/mount/pt.h"

#include <poll.h>

#define MIB (1L << 20)

static void freeze_samples(int calls)
{
	control("sample $HIT");
	workload("calls=%d", calls);
	control("stop");
	sh("mkdir snapshots/s; cat snapshots/s/samples > $TMP/plain");
}

static long size_of(int fd)
{
	struct stat status;

	check(!fstat(fd, &status), "fstat: %m");
	return status.st_size;
}

/* $TMP/plain is a copy of the file. */
static void seek_at_random(const char *path)
{
	static char ours[2 * MIB], theirs[2 * MIB];
	unsigned seed = getenv("SEED") ? (unsigned)to_number(getenv("SEED")) : 1;
	int fd = open_file(path, O_RDONLY), plain = open_file("$TMP/plain", O_RDONLY);
	long size = size_of(plain);

	assert_number(size, >, 3 * MIB);
	for (int step = 0; step < 80; step++) {
		const int whences[] = { SEEK_SET, SEEK_CUR, SEEK_CUR, SEEK_CUR, SEEK_CUR, SEEK_END };
		int whence = whences[rand_r(&seed) % 6];
		long offset =
			whence == SEEK_SET ? rand_r(&seed) % (size + 1000) : rand_r(&seed) % (2L << rand_r(&seed) % 21);
		long length = 1 + rand_r(&seed) % (2L << rand_r(&seed) % 21), got;

		/* A reader that has gone back keeps more, so only a fresh one has to start again. */
		if (step % 20 == 19) {
			close(fd);
			fd = open_file(path, O_RDONLY);
			lseek(plain, 0, SEEK_SET);
		}
		offset = whence != SEEK_SET && rand_r(&seed) % 3 ? -offset : offset;
		assert_number(lseek(fd, offset, whence), ==, lseek(plain, offset, whence));
		got = read(plain, theirs, length);
		assert_number(read(fd, ours, length), ==, got);
		check(!memcmp(ours, theirs, got), "step %d gives other bytes than the copy", step);
	}
	close(fd);
}

MountTest(seeking, random_seeks_in_samples_agree_with_a_copy)
{
	freeze_samples(30000);
	seek_at_random("snapshots/s/samples");
}

UnmountedTest(seeking, random_seeks_in_a_pt_table_agree_with_a_copy)
{
	step_programs();
	mount_trace("pt time=1 cpu=0 pid=10 maps=$TMP/b/maps time=1000 trace=b/trace.pt");
	sh("cat cpu0/instructions > $TMP/plain");
	seek_at_random("cpu0/instructions");
}

MountTest(seeking, everyday_tools_treat_a_table_like_its_copy)
{
	const char *tools =
		"head -n 2 $f|head -n -3 $f|(head -n 1; cat) < $f|tail -n 3 $f|tail -c 99 $f|tail -c +99 $f|"
		"tac $f|wc -c < $f|wc -l < $f|(grep -m 1 . && cat) < $f|(sed 1q; cat) < $f|(read; cat) < $f|"
		"sort $f|dd status=none if=$f bs=50 skip=1 count=1|cp $f $TMP/cp; cat $TMP/cp; rm -f $TMP/cp";

	freeze_samples(10000);
	for (char **file = split("snapshots/s/samples snapshots/s/where/last=1h/report samples report", " "); *file;
	     file++) {
		sh("cat %s > $TMP/plain", *file);
		for (char **tool = split(tools, "|"); *tool; tool++)
			sh("f=%s; (%s) > $TMP/ours 2>&1; f=$TMP/plain; (%s) | cmp - $TMP/ours", *file, *tool, *tool);
	}
}

MountTest(seeking, a_size_is_worked_out_only_for_a_program_that_needs_it)
{
	freeze_samples(20000);
	long size = size_of(open_file("$TMP/plain", O_RDONLY));
	int fd = open_file("snapshots/s/samples", O_RDONLY);

	assert_same(sh("stat -c %%s snapshots/s/{samples,samples,report,report} | uniq"), "0\n");
	assert_number(size_of(fd), ==, 0);
	assert_number(size_of(fd), ==, size);
	close(fd);
	fd = open_file("snapshots/s/report", O_RDONLY);
	size = size_of(fd);
	assert_number(size, ==, to_number(sh("cat snapshots/s/report | wc -c")));
	close(fd);
}

MountTest(seeking, the_end_is_right_while_others_stat_the_file)
{
	freeze_samples(20000);
	long size = size_of(open_file("$TMP/plain", O_RDONLY));
	struct job *other = job_start("until [ -e $TMP/done ]; do test -s snapshots/s/samples || :; done");

	for (int i = 0; i < 30; i++) {
		int fd = open_file("snapshots/s/samples", O_RDONLY);

		assert_number(lseek(fd, 0, SEEK_END), ==, size);
		close(fd);
	}
	put_file("$TMP/done", "");
	job_finish(other);
}

MountTest(seeking, a_live_table_goes_back_one_mib_and_says_so_beyond)
{
	char first[4], byte;

	control("sample $HIT");
	workload("calls=20000");
	int fd = open_file("samples", O_RDONLY | O_NONBLOCK);
	struct pollfd wanted = { fd, POLLIN, 0 };

	assert_same(sh("head -n 1 samples where/last=1h/report notices intervals 2>&1 > /dev/null"), "");
	check(lseek(fd, 0, SEEK_END) < 0 && errno == ESPIPE, "a live table has no end");
	assert_number(poll(&wanted, 1, 10000), ==, 1);
	assert_number(read(fd, first, 4), ==, 4);
	assert_number(pread(fd, &byte, 1, 2), ==, 1);
	assert_number(byte, ==, first[2]);
	check(pread(fd, &byte, 1, 100 * MIB) < 0 && errno == EAGAIN, "what is yet to come must be waited for");
	eventually(pread(fd, &byte, 1, 100 * MIB) < 0 && pread(fd, &byte, 1, 0) < 0 && errno == ESPIPE);
	assert_has(slurp("error_log"), "only 1 MiB");
	close(fd);
}

UnmountedTest(seeking, a_table_whose_names_have_changed_is_not_spliced)
{
	char byte;

	sh("cp $TOOLS/workload $TMP/program");
	record("-N -g -e $HIT ./program calls=10000");
	sh("mv $TMP/program $TMP/away");
	mount_recording("ro");
	int fd = open_file("samples", O_RDONLY);

	assert_number(lseek(fd, 0, SEEK_END), >, MIB + 100000);
	/* Reading on leaves the start out of reach. */
	assert_number(pread(fd, &byte, 1, lseek(fd, -1, SEEK_END)), ==, 1);
	sh("mv $TMP/away $TMP/program");
	check(pread(fd, &byte, 1, 100000) < 0 && errno == ESTALE, "the table is no longer the one that was measured");
	assert_has(slurp("error_log"), "has changed since it was opened");
	close(fd);
}
