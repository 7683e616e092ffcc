/* Whatever users multiply, the daemon stays within memory= and the allowance that tracefs(8) states. */
#include "tests/support/rig.h"

#include <sys/resource.h>

#define CAP_BYTES (16L << 20)
#define ALLOWANCE_BYTES (128L << 20)
#define BOUND_BYTES (CAP_BYTES + ALLOWANCE_BYTES)
#define LOG_BYTES (1L << 20)
#define READER "setpriv --reuid=61013 --regid=61013 --groups=61002 "

static void mount_capped(void)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
	skip("a build with a sanitizer does not measure its memory");
#endif
	mount_with(text("readers=61002,memory=%ld", CAP_BYTES));
}

static void assert_within_bound(void)
{
	assert_number(number("status", "memory_bytes"), <=, CAP_BYTES);
	assert_number(1024 * to_number(sh("awk '/^VmHWM/ { print $2 }' /proc/%d/status", daemon_pid())), <=,
		      BOUND_BYTES);
}

static void fill_intervals(void)
{
	control("interval 1ms; %s", sh("printf 'cs/name=c%%d/ ' {1..60}"));
	sh("head -c %ld intervals > /dev/null || true", 2 * LOG_BYTES);
	control("stop");
	assert_number(to_number(sh("wc -c < intervals")), >=, LOG_BYTES);
}

/* Keeps opening the file and reading past its header, until that is refused. */
static int open_until_refused(const char *path, int *fds, int most)
{
	char block[4096];

	for (int i = 0; i < most; i++) {
		fds[i] = open(path, O_RDONLY);
		if (fds[i] < 0 || read(fds[i], block, sizeof(block)) < 0) {
			assert_number(errno, ==, ENOMEM);
			return i + (fds[i] >= 0);
		}
	}
	check(false, "%d readers of %s were all served", most, path);
	return most;
}

static void assert_readers_are_refused_and_recover(const char *path)
{
	int fds[900], opened = open_until_refused(path, fds, 900);

	assert_number(opened, >, 10);
	for (int i = 0; i < opened; i++)
		close(fds[i]);
	eventually(!job_wait(job_start("cat %s > /dev/null", path)));
	assert_has(slurp("error_log"), "memory= is");
	assert_within_bound();
}

UnmountedTest(memory, the_buffers_of_open_streams_are_charged)
{
	mount_capped();
	fill_intervals();
	assert_readers_are_refused_and_recover("intervals");
}

UnmountedTest(memory, decoders_are_charged)
{
	mount_capped();
	control("cpus 1; ring 2M; backlog 4M; sample $HIT");
	workload("cpu=1 calls=10000");
	control("stop");
	assert_readers_are_refused_and_recover("samples");
}

UnmountedTest(memory, the_logs_and_built_files_of_snapshots_are_charged)
{
	int taken = 0;

	mount_capped();
	fill_intervals();
	while (!mkdir(text("snapshots/s%d", taken), 0700))
		taken++;
	assert_number(errno, ==, ENOMEM);
	assert_number(taken, >, 0);
	assert_number(taken, <=, CAP_BYTES / LOG_BYTES);
	sh("ls -lR snapshots > /dev/null 2>&1; cmp intervals snapshots/s0/intervals");
	assert_within_bound();
	sh("rmdir snapshots/*");
	control("clear");
	eventually(number("status", "memory_bytes") == 0);
}

UnmountedTest(memory, a_reader_cannot_lock_the_owner_out_or_empty_error_log)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) || files.rlim_max < 4200)
		skip("it needs 4,200 descriptors");
	mount_capped();
	control("%s", sh("printf 'cs/name=c%%d/ ' {1..200}"));
	refused(EINVAL, "nonsense");
	struct job *hog = job_start(READER "bash -c '%s'",
				    "ulimit -n 4200; for ((i = 0; i < 4000 && n < 100; i++)); do "
				    "{ exec {fd}<metrics.prom && read -rN1 -u $fd; } 2>/dev/null || ((++n)); "
				    "done; echo refused $n; read -r || true");

	eventually(strstr(slurp(hog->out), "refused"));
	assert_has(slurp(hog->out), "refused 100");
	assert_has(slurp("error_log"), "nonsense");
	assert_has(slurp("error_log"), "memory= is");
	assert_has(slurp("metrics.prom"), "c200");
	control("stop");
	assert_within_bound();
	job_finish(hog);
}

UnmountedTest(memory, sideband_that_does_not_fit_is_a_loss)
{
	run_alone();
	mount_capped();
	put_file("$TMP/server.c", "#include <stdio.h>\n#include <sys/mman.h>\n#include <unistd.h>\n"
				  "int main(void) {\n"
				  "	for (int i = 0; i < 20000; i++)\n"
				  "		mmap(0, 4096, PROT_EXEC | i % 2, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);\n"
				  "	for (int i = 0; i < 100; i++) {\n"
				  "		int pid = fork();\n"
				  "		if (!pid) return getchar() != EOF;\n"
				  "		dprintf(1, \"%d%s\", pid, i < 99 ? \",\" : \"\\n\");\n"
				  "	}\n"
				  "	dprintf(2, \"ready\");\n"
				  "	return getchar() != EOF;\n"
				  "}\n");
	sh("cc -o $TMP/server $TMP/server.c");
	struct job *server = job_start("$TMP/server");

	eventually(strstr(slurp(server->err), "ready"));
	control("target pid %s; sample $HIT", sh("cat %s", server->out));
	assert_has(slurp("gaps"), "lost_sideband");
	assert_number(number("stats", "complete"), ==, 0);
	assert_within_bound();
	job_finish(server);
}

UnmountedTest(memory, sideband_borrows_idle_backlog_so_that_a_window_survives_churn)
{
	enum { PROCESSES = 4000 };

	run_alone();
	mount_with("rw");
	control("mode overwrite; window 600s; backlog 8M; sample $HIT");
	for (int i = 0; i < 10; i++)
		workload("forks=%d exec renames=4 calls=1", PROCESSES / 10);
	control("stop");
	assert_number(to_number(sh("awk '{ n += $NF } END { print n }' folded")), ==, PROCESSES);
}
