/*
 * Timed PT decoding by stock perf, which needs a TSC conversion that a guest may lack. Two processes have different
 * code at one address and swap CPUs, so a branch is right only if perf placed it between the right context switches.
 */
#include "tests/unit/captures.h"
#include "tests/unit/machines.h"

#if defined(WITH_LIBIPT) && defined(__x86_64__)
#include <fcntl.h>
#include <intel-pt.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "backend/capture/producer.h"
#include "backend/instance/setup.h"
#include "backend/scene/internal.h"
#include "files.h"
#include "views.h"

#define CPUS 2
#define SLICES 6
#define CODE 0x400000
#define LAST_INSTRUCTION (CODE + 0x80)
/* Packets hold 56 bits of the TSC, so the top byte has to come from the AUXTRACE record. It runs at 2 GHz. */
#define TSC_AT_ZERO ((uint64_t)3 << 56)

static const struct program {
	const char *name;
	uint32_t pid;
	uint8_t hop;
} programs[CPUS] = { { "first", 4001, 0x10 }, { "second", 4002, 0x30 } };

static const struct program *running(int cpu, int slice)
{
	return &programs[(cpu + slice) % CPUS];
}

static uint64_t start_ns(int cpu, int slice)
{
	return 5 * NS_PER_S + (uint64_t)slice * NS_PER_MS + (uint64_t)cpu * 100000;
}

/* Declares the events as a write to control would, but opens none. */
static struct capture *declared_capture(const char *script)
{
	struct planned *planned = plan(script);
	struct setup *setup = setup_new();
	struct capture *capture = capture_with_lanes(CPUS, MIB, 0);
	struct capture *own = setup->capture;
	struct error err;

	config_copy(&setup->config, &planned->config);
	setup->capture = capture;
	setup->active = planned->active;
	machine_known_cpus(&setup->known);
	setup->tracer = &tracer_pt;
	setup->clock.conv = (struct time_conv){ .shift = 10, .mult = 512, .zero = -(TSC_AT_ZERO / 2), .valid = 1 };
	vec_each(group, &planned->groups)
		check(vec_push(&setup->cpus[group->cpu].groups, event_group_new(group, NULL)), "out of memory");
	check(!setup_declare(setup, setup, &err), "%s", err.text);
	capture_publish_events(capture);
	capture->tracer = &tracer_pt;
	capture->sideband_id = capture_event_count(capture);
	setup->capture = own;
	setup_free(setup);
	return capture;
}

/* Our own decoder takes a file only if it has the inode in the record, and is older than the mapping. */
static void map_code(struct capture *capture, const char *path, uint64_t offset, const struct live_trailer *who)
{
	struct buf records = { 0 };
	struct file_identity identity;
	struct stat file;

	assert_number(stat(path, &file), ==, 0);
	identity = (struct file_identity){ major(file.st_dev), minor(file.st_dev), file.st_ino, 0 };
	add_mmap(&records, path, CODE, 4096, offset, who);
	memcpy(records.data + offsetof(struct mmap_record, identity), &identity, sizeof(identity));
	publish_sideband(capture, &records);
}

/* A direct jump to `hop`, an indirect one from there, and a system call. */
static void load(struct capture *capture, const struct program *program)
{
	const struct live_trailer who = { program->pid, program->pid, .id = capture->sideband_id };
	uint8_t code[4096] = { 0xeb, program->hop - 2, [LAST_INSTRUCTION - CODE] = 0x0f, 0x05 };
	struct buf records = { 0 };

	code[program->hop] = 0xff;
	code[program->hop + 1] = 0xe0;
	add_comm(&records, program->name, false, &who);
	publish_sideband(capture, &records);
	map_code(capture, scratch_file(program->name, code, sizeof(code)), 0, &who);
}

static void add_switch(struct lane *lane, const struct program *program, uint64_t time_ns, bool out, bool cpu_wide)
{
	const uint64_t switches_id = 2;
	struct comm_record record = { .header = { cpu_wide ? PERF_RECORD_SWITCH_CPU_WIDE : PERF_RECORD_SWITCH,
						  out ? PERF_RECORD_MISC_SWITCH_OUT : 0, 0 } };
	struct live_trailer who = { program->pid, program->pid, time_ns, (uint32_t)lane->cpu, 0, switches_id };
	SCOPED_BUF(bytes);

	record_add(&bytes, &record, cpu_wide ? sizeof(record) : HEADER_BYTES, NULL, &who);
	publish_records(&lane->backlogs[BACKLOG_TRACE], bytes.data, bytes.size, 1);
}

static void add_trace(struct lane *lane, uint64_t time_ns, bool synchronise)
{
	const uint64_t tsc = TSC_AT_ZERO + 2 * time_ns, low_bits = tsc % ((uint64_t)1 << 56);
	const struct pt_packet packets[] = {
		{ .type = ppt_psb },
		{ .type = ppt_tsc, .payload.tsc.tsc = low_bits - 2 },
		{ .type = ppt_psbend },
		{ .type = ppt_tsc, .payload.tsc.tsc = low_bits },
		{ .type = ppt_mode, .payload.mode = { .leaf = pt_mol_exec, .bits.exec.csl = 1 } },
		{ .type = ppt_tip_pge, .payload.ip = { pt_ipc_sext_48, CODE } },
		{ .type = ppt_tip, .payload.ip = { pt_ipc_sext_48, LAST_INSTRUCTION } },
		{ .type = ppt_tip_pgd },
	};
	uint8_t bytes[128];
	struct pt_config config = { .size = sizeof(config), .begin = bytes, .end = bytes + sizeof(bytes) };
	struct pt_encoder *encoder = pt_alloc_encoder(&config);
	uint64_t size;

	for (size_t i = synchronise ? 0 : 3; i < COUNT_OF(packets); i++)
		assert_number(pt_enc_next(encoder, &packets[i]), >, 0);
	pt_enc_get_offset(encoder, &size);
	pt_free_encoder(encoder);
	lane_append_aux(lane, &(struct aux_piece){ { bytes }, { size }, .reference = tsc + 1000 }, false);
}

/* One CPU is published whole before the other, as a drain may do. */
static struct scene *record(bool cpu_wide)
{
	struct scene *scene = scene_new(SCENE_SNAPSHOT);

	intel_machine();
	scene->frozen.capture =
		declared_capture(cpu_wide ? "cpus 0-1; intel_pt//u" : "cpus 0-1; target pid 1; intel_pt//u");
	scene->frozen.capture->traced_tid = cpu_wide ? NO_PID : programs[0].pid;
	for (int i = 0; i < CPUS; i++)
		load(scene->frozen.capture, &programs[i]);
	for (int cpu = 0; cpu < CPUS; cpu++) {
		struct lane *lane = capture_lane(scene->frozen.capture, cpu);

		for (int slice = 0; slice < SLICES; slice++) {
			add_switch(lane, running(cpu, slice), start_ns(cpu, slice) - 1000, false, cpu_wide);
			add_switch(lane, running(cpu, slice), start_ns(cpu, slice) + 1000, true, cpu_wide);
		}
		for (int slice = 0; slice < SLICES; slice++)
			add_trace(lane, start_ns(cpu, slice), !slice);
	}
	capture_seal(scene->frozen.capture);
	return scene;
}

static char *expected_branches(int only_cpu)
{
	struct buf out = { 0 };

	for (int i = 0; i < SLICES * CPUS; i++) {
		int cpu = i % CPUS, slice = i / CPUS;
		const struct program *program = running(cpu, slice);
		const int hop = CODE + program->hop;
		const int branches[][2] = {
			{ 0, CODE }, { CODE, hop }, { hop, LAST_INSTRUCTION }, { LAST_INSTRUCTION, 0 }
		};

		for (size_t j = 0; j < COUNT_OF(branches) && (only_cpu == ALL_CPUS || only_cpu == cpu); j++)
			buf_printf(&out, " %s %u [%03d] 5.%09" PRIu64 ": %x => %x\n", program->name, program->pid, cpu,
				   start_ns(cpu, slice) % NS_PER_S, branches[j][0], branches[j][1]);
	}
	return buf_kept(&out);
}

/* Frees the blob. */
static char *decoded(struct blob *blob, bool piped)
{
	const char *perf = text("HOME=%s perf script --itrace=be --ns -F comm,tid,cpu,time,ip,addr", scratch()), *path;
	struct buf out = { 0 };
	SCOPED_BUF(bytes);
	FILE *output;

	blob_read(blob, 0, blob_size(blob), &bytes);
	blob_free(blob);
	path = scratch_file("perf.data", bytes.data, bytes.size);
	output = popen(piped ? text("cat %s | %s -i - 2>%s.log", path, perf, path) : text("%s -i %s", perf, path), "r");
	check(output, "cannot run perf");
	for (int c, previous = 0; (c = fgetc(output)) != EOF; previous = c)
		if (c != ' ' || previous != ' ')
			buf_char(&out, (char)c);
	assert_number(pclose(output), ==, 0);
	return buf_kept(&out);
}

static void assert_both_formats_decode(bool cpu_wide, int cpu)
{
	struct scene *scene = record(cpu_wide);
	struct blob *blob;

	assert_number(perf_data_blob(scene, cpu, &blob), ==, 0);
	assert_same(decoded(blob, false), expected_branches(cpu));
	assert_number(stream_to_blob(perf_data_open(scene, &(struct selection){ .cpu = cpu }, NULL), &blob), ==, 0);
	assert_same(decoded(blob, true), expected_branches(cpu));
	scene_put(scene);
}

UnitTest(timed_pt, whole_cpus_decode_with_their_threads_and_times)
{
	assert_both_formats_decode(true, ALL_CPUS);
}

UnitTest(timed_pt, a_target_decodes_with_its_threads_and_times)
{
	assert_both_formats_decode(false, ALL_CPUS);
}

UnitTest(timed_pt, one_cpus_file_decodes_alone)
{
	assert_both_formats_decode(true, 1);
}

/* The addresses and threads in CPU 0's `instructions`, and its # lines. */
static char *instructions(struct scene *scene)
{
	struct buf out = { 0 };
	struct blob *blob;
	SCOPED_BUF(table);

	assert_number(stream_to_blob(instructions_open(scene, &(struct selection){ .cpu = 0 }, NULL), &blob), ==, 0);
	blob_read(blob, 0, blob_size(blob), &table);
	blob_free(blob);
	for (char *rest = strchr(buf_text(&table), '\n') + 1, *line; *(line = strsep(&rest, "\n"));) {
		char tid[16], ip[24];

		if (*line != '#' && sscanf(line, "%*s %*s %15s %23s", tid, ip) == 2)
			buf_printf(&out, "%s:%s ", tid, ip);
		else
			buf_str(&out, line);
	}
	return buf_kept(&out);
}

/* The first program has got CPU 0. */
static struct scene *begin_run(const char *script)
{
	struct scene *scene = scene_new(SCENE_SNAPSHOT);

	scene->frozen.capture = declared_capture(script);
	add_switch(capture_lane(scene->frozen.capture, 0), &programs[0], start_ns(0, 0) - 1000, false, true);
	return scene;
}

#define FIRST_PROGRAMS_PATH "4001:0x400000 4001:0x400010 4001:0x400080 "

static void pretend_cpu(unsigned model)
{
	struct machine_identity *identity = (struct machine_identity *)machine_identity();

	snprintf(identity->cpuid, sizeof(identity->cpuid), "GenuineIntel,6,%u,1", model);
}

/* Adds a PSB and a time, and then these packets. */
static void add_packets(struct scene *scene, const char *packets, size_t size)
{
	const uint64_t tsc = TSC_AT_ZERO + 2 * start_ns(0, 0);
	SCOPED_BUF(bytes);

	for (int i = 0; i < 8; i++)
		buf_str(&bytes, "\x02\x82");
	buf_u64(&bytes, tsc << 8 | 0x19);
	buf_add(&bytes, packets, size);
	lane_append_aux(capture_lane(scene->frozen.capture, 0),
			&(struct aux_piece){ { (uint8_t *)bytes.data }, { bytes.size }, .reference = tsc }, false);
	capture_seal(scene->frozen.capture);
}

#define MODE_64 "\x99\x01"
#define PSBEND "\x02\x23"
#define FUP(low) "\x7d" low "\0\x40\0\0\0"
#define TIP(low) "\x6d" low "\0\x40\0\0\0"
#define ENABLE(low) "\x71" low "\0\x40\0\0\0"
#define DISABLE "\x01"

/* With BDM70, a PSB's header has an address although tracing is only about to be enabled. */
UnitTest(timed_pt, errata_hold_on_cpus_newer_than_libipt)
{
	static const char packets[] = MODE_64 FUP("\0") PSBEND MODE_64 ENABLE("\0") TIP("\x80") DISABLE;
	static const unsigned models[] = { 94, 170, 183, 207, 254 };

	intel_machine();
	for (size_t i = 0; i < COUNT_OF(models); i++) {
		struct scene *scene = begin_run("cpus 0-1; intel_pt//u");

		pretend_cpu(models[i]);
		load(scene->frozen.capture, &programs[0]);
		add_packets(scene, packets, sizeof(packets) - 1);
		assert_same(instructions(scene), FIRST_PROGRAMS_PATH);
		scene_put(scene);
	}
}

/* With SKL014, the trace does not say where a direct jump left the range. */
UnitTest(timed_pt, a_filters_range_ends_a_direct_jump)
{
	static const char packets[] = PSBEND MODE_64 ENABLE("\0") DISABLE;
	static const uint8_t code[] = { 0x90, 0xeb, 0x1d, [0x20] = 0x90, 0x0f, 0x05 };
	const struct live_trailer who = { programs[0].pid, programs[0].pid, .id = 1 };
	const char *path, *link = text("%s/link", scratch());
	struct scene *scene;
	SCOPED_BUF(program);
	SCOPED_BUF(options);

	/* A filter must name an ELF file. */
	assert_number(file_read(AT_FDCWD, &program, "/bin/true"), ==, 0);
	memcpy(program.data + 0x2000, code, sizeof(code));
	path = keep(realpath(scratch_file("filtered", program.data, program.size), NULL));
	assert_number(symlink(path, link), ==, 0);
	intel_machine();
	pretend_cpu(85);
	scene = begin_run(
		text("cpus 0-1; target pid 1; intel_pt//u; filter intel_pt//u filter 0x2000/0x10 @ %s", link));
	map_code(scene->frozen.capture, path, 0x2000, &who);
	add_packets(scene, packets, sizeof(packets) - 1);
	assert_same(instructions(scene), "4001:0x400000 4001:0x400001 ");
	ptxed_args_show(scene, 0, &options);
	assert_has(buf_text(&options), "--filter:addr0_cfg 1\n--filter:addr0_a 0x400000\n--filter:addr0_b 0x40000f\n");
	scene_put(scene);
}

/* Pushes all that the lane holds out of its backlog, as a reader of pt.bin lets happen. */
static void age_out(struct capture *capture)
{
	static const uint8_t padding[64 * KIB];
	struct cursor *reader = cursor_open(capture, 0, CURSOR_RAW, NULL);
	struct lane *lane = capture_lane(capture, 0);
	struct segment segment = { 0 };

	while (lane->backlogs[BACKLOG_TRACE].first < 4) {
		assert_number(
			lane_append_aux(lane, &(struct aux_piece){ { padding }, .size = { sizeof(padding) } }, false),
			==, 0);
		while (next_segment(reader, &segment))
			;
	}
	cursor_close(reader);
}

static void assert_thread_is_known(struct scene *scene)
{
	struct blob *blob;

	assert_same(instructions(scene), FIRST_PROGRAMS_PATH);
	assert_number(perf_data_blob(scene, 0, &blob), ==, 0);
	assert_has(decoded(blob, false), " first 4001 [000] 5.000000000: 400010 => 400080\n");
	scene_put(scene);
}

static void assert_thread_outlives_its_switch(bool by_reset)
{
	struct scene *scene, *snapshot = scene_new(SCENE_SNAPSHOT);
	struct lane *lane;
	uint64_t needed = 0;

	intel_machine();
	scene = begin_run("cpus 0-1; intel_pt//u");
	lane = capture_lane(scene->frozen.capture, 0);
	load(scene->frozen.capture, &programs[0]);
	if (by_reset)
		lane_reset(lane);
	else
		age_out(scene->frozen.capture);
	add_trace(lane, start_ns(0, 0), true);
	snapshot->frozen.capture = capture_freeze(scene->frozen.capture, &needed);
	capture_seal(scene->frozen.capture);
	assert_thread_is_known(scene);
	assert_thread_is_known(snapshot);
}

UnitTest(timed_pt, late_readers_and_snapshots_know_a_thread_whose_switch_has_aged_out)
{
	assert_thread_outlives_its_switch(false);
}

UnitTest(timed_pt, the_running_thread_is_known_after_a_reset)
{
	assert_thread_outlives_its_switch(true);
}
#else
Test(timed_pt, decodes)
{
	cr_skip_test("this needs libipt's encoder, on x86-64");
}
#endif
