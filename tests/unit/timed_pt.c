/*
 * Timed PT decoding by stock perf, which needs a TSC conversion that a guest may lack. Two processes have different
 * code at one address and swap CPUs, so a branch is right only if perf placed it between the right context switches.
 */
#include "tests/unit/captures.h"
#include "tests/unit/machines.h"

#if defined(WITH_LIBIPT) && defined(__x86_64__)
#include <intel-pt.h>
#include <stdio.h>

#include "backend/capture/producer.h"
#include "backend/instance/setup.h"
#include "backend/scene/internal.h"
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

/* A direct jump to `hop`, an indirect one from there, and a system call. */
static void load(struct capture *capture, const struct program *program)
{
	const struct live_trailer who = { program->pid, program->pid, .id = capture->sideband_id };
	uint8_t code[4096] = { 0xeb, program->hop - 2, [LAST_INSTRUCTION - CODE] = 0x0f, 0x05 };
	struct buf records = { 0 };

	code[program->hop] = 0xff;
	code[program->hop + 1] = 0xe0;
	add_comm(&records, program->name, false, &who);
	add_mmap(&records, scratch_file(program->name, code, sizeof(code)), CODE, sizeof(code), 0, &who);
	publish_sideband(capture, &records);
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
#else
Test(timed_pt, decodes)
{
	cr_skip_test("this needs libipt's encoder, on x86-64");
}
#endif
