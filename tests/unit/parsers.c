/* Sizes, times, CPU lists, PMU formats and lists of events. */
#include "tests/unit/unit.h"

#include "backend/machine/pmu.h"
#include "events.h"

typedef int (*quantity_parser)(const char *text, uint64_t *value, struct error *err);

static uint64_t parsed(quantity_parser parse, const char *written)
{
	struct error err;
	uint64_t value;

	check(!parse(written, &value, &err), "%s", err.text);
	return value;
}

static void assert_all_refused(quantity_parser parse, const char *words)
{
	struct error err;
	uint64_t value;

	for (char **word = split(words, "|"); *word; word++)
		check(parse(*word, &value, &err) == -EINVAL, "'%s' is taken", *word);
}

UnitTest(parsers, sizes_and_times_mean_what_people_write)
{
	assert_number(parsed(parse_size, "4096"), ==, 4096);
	assert_number(parsed(parse_size, "512k"), ==, 524288);
	assert_number(parsed(parse_size, "8 MiB"), ==, 8388608);
	assert_number(parsed(parse_size, "1.5G"), ==, 1610612736);
	assert_all_refused(parse_size, " |K|-1|1.|.5M|4.096|1,5M|8X|1e6|18446744073709551616|16777216T");
	assert_number(parsed(parse_duration, "100ms"), ==, 100000000);
	assert_number(parsed(parse_duration, "0.25s"), ==, 250000000);
	assert_number(parsed(parse_duration, "2min"), ==, 120000000000);
	assert_all_refused(parse_duration, "100|s|-1s|1.5ns|1 day|99999999999h");
}

UnitTest(parsers, printed_numbers_sizes_and_times_read_back)
{
	for (int i = 0; i < 5000; i++) {
		uint64_t value = random_below((uint64_t)1 << random_below(20)) << random_below(41);
		uint64_t wide = random_u64() >> random_below(64), back;
		struct buf out = { 0 };

		assert_hex(parsed(parse_size, size_text(value).text), value);
		assert_hex(parsed(parse_duration, duration_text(value / 1000 * 1000).text), value / 1000 * 1000);
		buf_decimal(&out, wide);
		buf_hex(&out, wide);
		assert_same(buf_kept(&out), text("%" PRIu64 "0x%" PRIx64, wide, wide));
		check(parse_u64(text(i % 2 ? "%" PRIu64 : "0X%" PRIX64, wide), &back) && back == wide, "%" PRIu64,
		      wide);
	}
}

UnitTest(parsers, printed_cpu_lists_read_back)
{
	for (int i = 0; i < 300; i++) {
		struct cpuset set = { 0 }, back;
		struct error err;

		for (uint64_t runs = random_below(12); runs; runs--)
			for (uint64_t cpu = random_below(MAX_CPUS), left = random_below(130); left && cpu < MAX_CPUS;
			     left--)
				cpuset_put(&set, (int)cpu++, true);
		check(!cpuset_parse(&back, cpus_text(&set), &err) && cpuset_equal(&set, &back), "%s", cpus_text(&set));
	}
}

UnitTest(parsers, cpu_lists_may_be_untidy_but_not_wrong)
{
	struct cpuset set;
	struct error err;

	assert_number(cpuset_parse(&set, "8, 2 - 3,0-2,4095\n", &err), ==, 0);
	assert_same(cpus_text(&set), "0-3,8,4095");
	for (char **word = split("3-1 -1 1- 4096 0-4096 a 1a 0x1 1-2-3 99999999999999999999", " "); *word; word++)
		check(cpuset_parse(&set, *word, &err) == -EINVAL, "'%s' is taken", *word);
}

UnitTest(parsers, a_format_spreads_its_value_over_its_ranges_and_touches_nothing_else)
{
	uint64_t config[4] = { 0 };
	struct format format;

	check(format_parse("config:0-7,32-35", &format) && !format_set(&format, config, 0x1c7),
	      "AMD's event is refused");
	assert_hex(config[0], 0x1000000c7);
	check(format_set(&format, config, 0x1000) == -ERANGE, "13 bits fit in 12");
	for (char **word = split("config config: config4:0 config:64 config:7-0 event:0", " "); *word; word++)
		check(!format_parse(*word, &format), "'%s' is taken", *word);
	for (int i = 0; i < 2000; i++) {
		uint64_t before = random_u64(), value;

		format = (struct format){ (unsigned)random_below(4), random_u64() | 1 };
		value = random_u64() >> (64 - __builtin_popcountll(format.mask));
		config[format.word] = before;
		check(!format_set(&format, config, value), "a value that fits is refused");
		assert_hex(format_get(&format, config), value);
		assert_hex(config[format.word] & ~format.mask, before & ~format.mask);
	}
}

/* Each name, after its group's number. */
static char *words_of(const char *list)
{
	word_list words SCOPED(word_list_fini) = { 0 };
	struct buf out = { 0 };
	struct error err;

	if (event_split(list, &words, &err))
		return text("refused");
	vec_each(word, &words)
		buf_printf(&out, "%d<%s>", word->group, word->text);
	return buf_kept(&out);
}

UnitTest(parsers, event_lists_split_outside_terms_and_paths)
{
	assert_same(words_of("a, b  c,"), "0<a>0<b>0<c>");
	assert_same(words_of("cpu/event=1, umask = 2/u,b"), "0<cpu/event=1,umask=2/u>0<b>");
	assert_same(words_of("{a,cpu/x/}:u,b,{c}"), "1<a:u>1<cpu/x/u>0<b>2<c>");
	assert_same(words_of("uprobe:/usr/bin/db:f,mem:0x10/4:w,b"), "0<uprobe:/usr/bin/db:f>0<mem:0x10/4:w>0<b>");
	for (char **list = split("{a a} {} {a,{b}} {a}x cpu/event=1", " "); *list; list++)
		assert_same(words_of(*list), "refused");
}
