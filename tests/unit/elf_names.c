/* The spelling of symbols, judged by c++filt, and the names of PLT stubs, judged by who calls them. */
#include "tests/unit/unit.h"

#include "backend/machine/function_name.h"
#include "backend/symbols/image.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define CALLERS 40

/* Runs a command in the scratch folder, and gives its output. */
static char *output_of(const char *command)
{
	FILE *pipe = popen(text("cd %s && %s", scratch(), command), "r"); /* NOLINT(cert-env33-c) */
	struct buf out = { 0 };
	char block[4096];

	cr_assert(pipe);
	for (size_t got; (got = fread(block, 1, sizeof(block), pipe));)
		buf_add(&out, block, got);
	cr_assert_eq(pclose(pipe), 0, "%s failed", command);
	return buf_kept(&out);
}

static char *spelled(const char *symbol)
{
	SCOPED_BUF(room);

	return text("%s", function_name(symbol, &room));
}

UnitTest(elf_names, are_demangled_as_by_cxxfilt)
{
	static const char *const symbols[] = {
		"_ZNK2db5Table4scanEPKcm.cold",
		"_ZThn8_N2db5Table4scanEv",
		"_ZN41_$LT$r..W$LT$u32$GT$$u20$as$u20$r..Go$GT$2go17h0123456789abcde7E",
		"_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcde7E.llvm.123",
		"_RNvMs_NtCs1234_3app2dbNtB4_5Table4scan",
		"_RINvCs1234_3app4sortjEB2_.llvm.77",
	};

	for (size_t i = 0; i < COUNT_OF(symbols); i++) {
		assert_same(text("%s\n", spelled(symbols[i])), output_of(text("c++filt -p -i '%s'", symbols[i])));
		cr_assert_neq(spelled(symbols[i])[0], '_', "%s", symbols[i]);
	}
}

UnitTest(elf_names, lose_their_versions_and_nothing_else)
{
	static const char *const names[][2] = {
		{ "memcpy@@GLIBC_2.14", "memcpy" },
		{ "memcpy@GLIBC_2.2.5", "memcpy" },
		{ "_ZNSo3putEc@@GLIBCXX_3.4", "std::ostream::put" },
		{ "_ZNSo3putEc@plt", "std::ostream::put@plt" },
		{ "qsort@plt", "qsort@plt" },
		{ "net/http.(*conn).serve", "net/http.(*conn).serve" },
		{ "main.f[struct { A int \"a@b\" }]", "main.f[struct { A int \"a@b\" }]" },
		{ "_Run", "_Run" },
		{ "_Z", "_Z" },
		{ "@", "@" },
	};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		assert_same(spelled(names[i][0]), names[i][1]);
}

/* Each template argument is a pair of the one before, so the text doubles with each. */
UnitTest(elf_names, that_would_be_huge_stay_mangled)
{
	char *symbol = text("_Z1fI1pIiiE");

	for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++) {
		symbol = text("%sS0_IS%c_S%c_E", symbol, *digit, *digit);
		if (*digit == '1')
			assert_same(spelled(text("%sEvv", symbol)), "f<p<int, int>, p<p<int, int>, p<int, int> > >");
	}
	symbol = text("%sEvv", symbol);
	assert_same(spelled(symbol), symbol);
}

static const char *name_at(const struct image *image, uint64_t address)
{
	uint64_t before, after;
	struct symbol *symbol = symbol_table_find(&image->table, address, &before, &after);

	return symbol ? symbol_name(&image->table, symbol) : "-";
}

/* Function cN calls fN. Taking the address of every fourth moves its stub to .plt.got, where the linker has one. */
static void compile_callers(const char *compiler)
{
	char *source = text("void *volatile kept; char table[9000];\n");

	for (int i = 0; i < CALLERS; i++)
		source = text("%svoid f%d(void); void c%d(void) { f%d(); %s }\n", source, i, i, i,
			      i % 4 ? "" : text("kept = f%d;", i));
	scratch_file("callers.c", source, strlen(source));
	output_of(text("%s -fPIC -c callers.c", compiler));
}

/* The address that cN calls must be fN@plt, up to the next stub at most. */
static void assert_stubs(const char *linker, const char *objdump)
{
	char *calls =
		output_of(text("rm -f lib.so && %s -shared -o lib.so callers.o && %s -d --no-show-raw-insn lib.so | "
			       "awk '/^[0-9a-f]+ </ { n = $2 ~ /^<c[0-9]+>/ ? substr($2, 3) + 0 : -1 } "
			       "n >= 0 && $2 ~ /^(call|bl)$/ && !/pc_thunk...>/ { print n, $3 }'",
			       linker, objdump));
	int fd = open(text("%s/lib.so", scratch()), O_RDONLY | O_CLOEXEC), count = 0;
	struct image *image = image_of_elf(fd, -1);

	cr_assert(image);
	for (char *at = calls; *at; at++, count++) {
		const char *wanted = text("f%ld@plt", strtol(at, &at, 10));
		uint64_t address = strtoull(at, &at, 16);

		cr_assert_str_eq(name_at(image, address), wanted, "%s: %s is %s", linker, wanted,
				 name_at(image, address));
		cr_assert_str_eq(name_at(image, address + 7), wanted, "%s: %s ends early", linker, wanted);
		cr_assert_str_neq(name_at(image, address - 1), wanted, "%s: %s begins early", linker, wanted);
	}
	cr_assert_eq(count, CALLERS, "%s", linker);
	image_put(image);
	close(fd);
}

static void need(const char *program)
{
	if (!*output_of(text("command -v %s || true", program)))
		cr_skip_test("%s is not installed", program);
}

UnitTest(elf_names, of_x86_stubs_are_their_targets)
{
	static const char *const linkers[] = {
		"ld",     "ld -z now",           "ld -z ibtplt",           "ld.gold",
		"ld.lld", "ld.lld -z force-ibt", "ld.lld -z retpolineplt", "ld.lld -z retpolineplt -z now",
	};

	need("x86_64-linux-gnu-gcc");
	need("ld.lld");
	for (int bits = 32; bits <= 64; bits += 32) {
		compile_callers(text("x86_64-linux-gnu-gcc -m%d", bits));
		for (size_t i = 0; i < COUNT_OF(linkers); i++)
			assert_stubs(text("%s%s -m %s 2> warnings",
					  has_prefix(linkers[i], "ld.lld") ? "" : "x86_64-linux-gnu-", linkers[i],
					  bits == 32 ? "elf_i386" : "elf_x86_64"),
				     "x86_64-linux-gnu-objdump");
	}
}

UnitTest(elf_names, of_arm64_stubs_are_their_targets)
{
	static const char *const linkers[] = {
		"aarch64-linux-gnu-ld",
		"aarch64-linux-gnu-ld -z force-bti",
		"aarch64-linux-gnu-ld -z pac-plt",
		"ld.lld",
		"ld.lld -z force-bti -z pac-plt",
	};

	need("aarch64-linux-gnu-gcc");
	need("ld.lld");
	compile_callers("aarch64-linux-gnu-gcc");
	for (size_t i = 0; i < COUNT_OF(linkers); i++)
		assert_stubs(text("%s 2> warnings", linkers[i]), "aarch64-linux-gnu-objdump");
}

UnitTest(elf_names, are_found_in_whatever_order_they_were_listed)
{
	struct image image = { 0 };
	uint64_t starts[500], mask = 0;

	/* Only some bytes of the addresses vary, as in a real file. */
	for (int byte = 0; byte < 8; byte++)
		mask = mask << 8 | (byte % 2 || random_below(2) ? 0xfe : 0);
	for (size_t i = 0; i < COUNT_OF(starts); i++) {
		starts[i] = random_u64() & mask;
		for (int alias = 0; alias < 2; alias++)
			symbol_table_add(&image.table, (struct symbol){ .start = starts[i], .end = starts[i] + 1 },
					 text("%c%" PRIx64, "ab"[alias], starts[i]), "");
	}
	symbol_table_seal(&image.table);
	for (size_t i = 0; i < COUNT_OF(starts); i++)
		assert_same(name_at(&image, starts[i]), text("a%" PRIx64, starts[i]));
	symbol_table_fini(&image.table);
}

UnitTest(elf_names, of_a_function_reach_around_the_symbols_inside_it)
{
	struct image image = { 0 };

	symbol_table_add(&image.table, (struct symbol){ .start = 100, .end = 2000 }, "outer", "");
	for (uint64_t at = 200; at < 1200; at += 10)
		symbol_table_add(&image.table, (struct symbol){ .start = at, .end = at + 5 }, "inner", "");
	symbol_table_add(&image.table, (struct symbol){ .start = 1900, .end = 9000, .open_ended = true }, "label", "");
	symbol_table_seal(&image.table);
	for (uint64_t at = 200; at < 1200; at++)
		assert_same(name_at(&image, at), at % 10 < 5 ? "inner" : "outer");
	assert_same(name_at(&image, 1999), "label");
	assert_same(name_at(&image, 2000), "-");
	symbol_table_fini(&image.table);
}
