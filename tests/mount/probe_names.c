/* Probes take a function's name as the tables show it. */
#include "tests/support/rig.h"

#include <stdio.h>

static const char program[] =
	"#define KEPT __attribute__((noipa))\n"
	"namespace app {\n"
	"KEPT int f(int x) { return x; }\n"
	"KEPT int u(int x) { return x; }\n"
	"KEPT int twice(int x) { if (__builtin_expect(x == 1, 0)) throw 1; return x; }\n"
	"KEPT int twice(double) { return 2; }\n"
	"template <class A, class B> struct pair {\n"
	"  KEPT int operator()(int x) { return x; }\n"
	"  KEPT int operator,(int x) { return x; }\n"
	"  KEPT int operator/(int x) { return x; }\n"
	"  KEPT int operator+(int x) { return x; }\n"
	"  KEPT operator unsigned long() { return 1; }\n"
	"  template <class T> KEPT int operator<<(T x) { return x; } };\n"
	"namespace { KEPT int hidden() { return 1; } } }\n"
	"KEPT int go() asm(\"\\\"net/http.(*conn).serve\\\"\"); int go() { return 0; }\n"
	"KEPT int rust() asm(\"_ZN36_$LT$T$u20$as$u20$core..any..Any$GT$7type_id17h0123456789abcdefE\");\n"
	"int rust() { return 0; }\n"
	"extern \"C\" { KEPT int chosen() { return 0; } void *pick() { return (void *)chosen; }\n"
	"int indirect() __attribute__((ifunc(\"pick\"))); }\n"
	"int main() { app::pair<int, long> p; auto l = [] KEPT (int x) { return x; };\n"
	"  for (int i = 0; i < 3; i++) {\n"
	"    app::f(0); app::u(0); p(0); (p, 0); p / 1; p + 1; p.operator unsigned long(); p << 1;\n"
	"    app::hidden(); go(); rust(); l(i); indirect(); app::twice(1.0);\n"
	"    try { app::twice(i); } catch (int) {} } }\n";

static const char *const names[] = {
	"app::f",
	"app::u",
	"app::pair<int, long>::operator()",
	"app::pair<int, long>::operator,",
	"app::pair<int, long>::operator/",
	"app::pair<int, long>::operator+",
	"app::pair<int, long>::operator unsigned long",
	"app::pair<int, long>::operator<< <int>",
	"app::(anonymous namespace)::hidden",
	"net/http.(*conn).serve",
	"<T as core::any::Any>::type_id",
	"main::{lambda(int)#1}::operator()",
	NULL,
};

/* The aligned tables escape a space. */
static long calls_of(const char *name)
{
	const char *event = "uprobe:$TMP/n:", *gap = "";

	for (char **word = split(name, " "); *word; word++, gap = "\\x20")
		event = text("%s%s%s", event, gap, *word);
	return count("counters", event);
}

static void build_program(void)
{
	FILE *file;

	if (!exists("/sys/bus/event_source/devices/uprobe"))
		skip("the kernel has no uprobe PMU");
	file = fopen(expand("$TMP/n.cc"), "w");
	check(file && fputs(program, file) >= 0 && !fclose(file), "cannot write the program");
	sh("g++ -O2 $TMP/n.cc -o $TMP/n");
}

MountTest(probe_names, each_name_is_probed_as_shown_and_replays)
{
	const char *list = "", *shown;

	build_program();
	for (const char *const *name = names; *name; name++)
		list = text("%suprobe:$TMP/n:%s,", list, *name);
	control("sample %s", list);
	sh("cat $MNT/control > $TMP/saved; echo clear > $MNT/control; cat $TMP/saved > $MNT/control; "
	   "cmp $TMP/saved $MNT/control; $TMP/n");
	control("stop");
	shown = sh("cat $MNT/samples");
	for (const char *const *name = names; *name; name++) {
		assert_number(calls_of(*name), ==, 3);
		assert_number(occurrences(shown, text("\t%s\t", *name)), >=, 3);
	}
}

MountTest(probe_names, terms_groups_filters_and_triggers_follow_a_name)
{
	const char *call = "uprobe:$TMP/n:app::pair<int, long>::operator()";

	build_program();
	control("{uprobe:$TMP/n:net/http.(*conn).serve/name=go/,uretprobe:$TMP/n:app::u:u},%s,"
		"uprobe:$TMP/n:\"app::f\"+0/name=quoted/,uprobe:$TMP/n:app\\x3a:f/name=escaped/",
		call);
	control("filter %s common_pid == 0; trigger %s 1000 stop", call, call);
	sh("cat $MNT/control > $TMP/saved; echo clear > $MNT/control; cat $TMP/saved > $MNT/control; "
	   "cmp $TMP/saved $MNT/control; $TMP/n");
	control("stop");
	for (char **name = split("go quoted escaped uretprobe:$TMP/n:app::u:u", " "); *name; name++)
		assert_number(count("counters", *name), ==, 3);
	assert_number(calls_of("app::pair<int, long>::operator()"), ==, 0);
}

MountTest(probe_names, overloads_count_together_and_an_ifunc_is_refused)
{
	build_program();
	assert_has(sh("nm $TMP/n"), "_ZN3app5twiceEi.cold");
	control("uprobe:$TMP/n:app::twice,uprobe:$TMP/n:_ZN3app5twiceEd,uprobe:$TMP/n:chosen");
	sh("$TMP/n");
	control("stop");
	assert_number(count("counters", "uprobe:$TMP/n:app::twice"), ==, 6);
	assert_number(count("counters", "uprobe:$TMP/n:_ZN3app5twiceEd"), ==, 3);
	assert_number(count("counters", "uprobe:$TMP/n:chosen"), ==, 3);
	assert_has(refused(EINVAL, "uprobe:$TMP/n:app::twice+4"), "_ZN3app5twiceEd");
	assert_has(refused(EINVAL, "uprobe:$TMP/n:app::twice(int)"), "leave out the parameters");
	assert_has(refused(EINVAL, "uprobe:$TMP/n:app::twize"), "app::twice");
	assert_has(refused(EINVAL, "uprobe:$TMP/n:indirect"), "IFUNC");
}
