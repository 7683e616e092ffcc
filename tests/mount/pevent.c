/* The files for libipt's tools, read by libipt's rules. tests/ecosystem gives them to ptxed itself. */
#include "tests/mount/pt.h"

#include <linux/perf_event.h>
#include <stdio.h>

#define TRAILER_BYTES 32

/* The names in a file's COMM and MMAP records, as "TIME:NAME ". Each must be padded to 8 bytes and no further. */
static const char *names_in(const char *path)
{
	FILE *file = fopen(path, "r");
	struct perf_event_header header;
	const char *names = "";
	char body[UINT16_MAX];

	check(file, "%s cannot be opened", path);
	while (fread(&header, sizeof(header), 1, file) == 1) {
		size_t size = header.size - sizeof(header);
		size_t at = header.type == PERF_RECORD_COMM    ? 8
			    : header.type == PERF_RECORD_MMAP  ? 32
			    : header.type == PERF_RECORD_MMAP2 ? 64
							       : 0;
		unsigned long long time;

		assert_number(fread(body, 1, size, file), ==, size);
		if (!at)
			continue;
		assert_number(size, ==, at + strlen(body + at) / 8 * 8 + 8 + TRAILER_BYTES);
		memcpy(&time, body + size - TRAILER_BYTES + 8, sizeof(time));
		names = text("%s%llu:%s ", names, time, body + at);
	}
	fclose(file);
	return names;
}

/* Leaves a copy of this machine's vDSO in $TMP/vdso, and returns its build id. */
static char *copy_vdso(void)
{
	sh("read -r start end < <(sed -n 's/-/ /; s/ r.*vdso.$//p' /proc/$$/maps);"
	   "cd $TMP; dd of=vdso bs=4K skip=$((0x$start / 4096)) count=$(((0x$end - 0x$start) / 4096))"
	   " if=/proc/$$/mem && test -s vdso");
	return sh("readelf -n $TMP/vdso | sed -n 's/.*Build ID: //p' | tr -d '\\n'");
}

static void mount_two_cpus(const char *tracer, const char *vdso_id)
{
	put_file("$TMP/maps", "400000-401000 r-xp 0 0:0 0 /bin/true\n7f0000000000-7f0000002000 r-xp 0 0:0 0 [vdso]\n");
	put_file("$TMP/trace", "not decoded");
	mount_trace(text("%s vdso=%s time=100 cpu=1 pid=10 exec=first maps=maps trace=trace cpu=0 pid=20 exec=seventh"
			 " time=200 trace=trace",
			 tracer, vdso_id));
}

UnmountedTest(pevent, each_cpu_has_the_others_records_in_its_secondary_file_in_an_order_that_times_keep)
{
	mount_two_cpus("pt", "00");
	assert_same(names_in("cpu0/secondary.pevent"), "100:first 100:/bin/true 100:[vdso] ");
	assert_same(names_in("cpu0/sideband.pevent"), "101:seventh ");
	assert_same(names_in("cpu1/sideband.pevent"), "100:first 100:/bin/true 100:[vdso] ");
	assert_same(names_in("cpu1/secondary.pevent"), "101:seventh ");
	assert_same(sh("cd cpu0; ls $(tail -4 ptxed.args | cut -d ' ' -f 2) -U | xargs"),
		    "vdso.so secondary.pevent sideband.pevent pt.bin\n");
}

UnmountedTest(pevent, without_times_in_the_trace_every_record_is_due_at_once)
{
	mount_two_cpus("pt-untimed", "00");
	assert_same(names_in("cpu0/secondary.pevent"), "0:first ");
	assert_same(names_in("cpu0/sideband.pevent"), "0:/bin/true 0:[vdso] 0:seventh ");
}

UnmountedTest(pevent, the_vdso_is_the_build_that_was_mapped_or_empty)
{
	const char *id = copy_vdso();

	if (!*id || sizeof(long) != 8)
		skip("it needs a 64-bit vDSO with a build id");
	mount_two_cpus("pt", id);
	assert_has(sh("readelf -n cpu0/vdso.so"), id);
	sh("cmp -n $(stat -c %%s cpu0/vdso.so) cpu0/vdso.so $TMP/vdso");
	mount_two_cpus("pt", "0123456789abcdef");
	assert_same(sh("wc -c < cpu0/vdso.so"), "0\n");
}

UnmountedTest(pevent, names_lead_to_the_files_of_a_symfs)
{
	mount_two_cpus("pt", "00");
	sh("mkdir -p $TMP/root/bin; cp /bin/true $TMP/root/bin");
	mount_recording("symfs=$TMP/root");
	assert_has(names_in("cpu0/secondary.pevent"), ":$TMP/root/bin/true 100:[vdso] ");
}
