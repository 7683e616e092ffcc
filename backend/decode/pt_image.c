#include "backend/decode/pt_image.h"

#ifdef WITH_LIBIPT

#include "backend/decode/pt_sideband.h"
#include "backend/decode/x86_block.h"

#include <intel-pt.h>

/* How much mapped code libipt may keep cached beyond what it is using. Little of it is ever resident. */
#define CACHE_BYTES (256 * MIB)

static bool apply(struct code_image *code, const struct code_section *section)
{
	struct pt_asid any;

	if (section->id) {
		int result = pt_image_add_cached(code->image, code->cache, section->id, NULL);

		code->failed |= result == -pte_nomem || (result >= 0 && !vec_push(&code->sections, *section));
		return result >= 0 && !code->failed;
	}
	pt_asid_init(&any);
	code->sections.count = 0;
	return pt_image_remove_by_asid(code->image, &any) >= 0;
}

static bool change(struct code_image *code, struct code_section section)
{
	if (!vec_push(&code->changes, (struct image_change){ code->instructions, section })) {
		code->failed = true;
		return false;
	}
	code->repeated = code->changes.count;
	return apply(code, &section);
}

static int section_at(const struct code_image *code, uint64_t ip)
{
	vec_each(section, &code->sections)
		if (ip >= section->start && ip < section->end)
			return section->id;
	return 0;
}

static int load(struct code_image *code, uint64_t ip)
{
	struct input *input = code->input;
	struct code_file file;
	int error, id;

	pt_await_mapping(input, ip);
	code->missing = ip;
	error = symbols_code(input->names.symbols, &input->timeline.tasks, input->pid, ip, CODE_MEGABYTES, &file,
			     &code->reason);
	code->failed |= error == -ENOMEM;
	if (error)
		return 0;
	code->reason = "its file cannot be read there";
	id = pt_iscache_add_file(code->cache, file.path, file.offset, file.size, file.address);
	code->failed |= id == -pte_nomem;
	return id > 0 && change(code, (struct code_section){ file.address, file.address + file.size, id }) ? id : 0;
}

/* libipt calls this for an address that is not in its image. */
static int read_code(uint8_t *bytes, size_t size, const struct pt_asid *asid, uint64_t ip, void *context)
{
	struct code_image *code = context;
	int id = section_at(code, ip) ?: load(code, ip);

	(void)asid;
	code->missing = ip;
	return id ? pt_iscache_read(code->cache, bytes, size, id, ip) : -pte_nomap;
}

int code_image_init(struct code_image *code, struct input *input)
{
	code->input = input;
	code->reason = "its file cannot be read there";
	code->image = pt_image_alloc(NULL);
	code->cache = pt_iscache_alloc(NULL);
	if (!code->image || !code->cache || pt_iscache_set_limit(code->cache, CACHE_BYTES) < 0 ||
	    pt_image_set_callback(code->image, read_code, code) < 0)
		return -ENOMEM;
	return 0;
}

void code_image_fini(struct code_image *code)
{
	pt_image_free(code->image);
	pt_iscache_free(code->cache);
	vec_fini(&code->sections);
	vec_fini(&code->changes);
}

void code_image_follow(struct code_image *code)
{
	if (code->space_key != code->input->names.space_key && change(code, (struct code_section){ 0 }))
		code->space_key = code->input->names.space_key;
}

void code_image_start(struct code_image *code, bool again)
{
	code->instructions = code->repeated = 0;
	if (again) {
		apply(code, &(struct code_section){ 0 });
		return;
	}
	code->changes.count = 0;
	vec_each(section, &code->sections)
		code->failed |= !vec_push(&code->changes, (struct image_change){ 0, *section });
	code->repeated = code->changes.count;
}

void code_image_repeat(struct code_image *code)
{
	while (code->repeated < code->changes.count &&
	       code->changes.items[code->repeated].instructions <= code->instructions)
		apply(code, &code->changes.items[code->repeated++].section);
}

static bool is_prefix(uint8_t byte, bool is_64_bit)
{
	static const uint8_t legacy[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf0, 0xf2, 0xf3 };

	return (is_64_bit && byte >> 4 == 4) || memchr(legacy, byte, sizeof(legacy));
}

static enum branch_kind two_byte_kind(uint8_t second)
{
	if (second >> 4 == 8)
		return BRANCH_CONDITIONAL;
	if (second == 0x05 || second == 0x34)
		return BRANCH_SYSCALL;
	return second == 0x07 || second == 0x35 ? BRANCH_SYSRET : BRANCH_UNKNOWN;
}

static enum branch_kind kind_of(uint8_t first, uint8_t second)
{
	static const uint8_t by_modrm[8] = {
		[2] = BRANCH_INDIRECT_CALL, BRANCH_INDIRECT_CALL, BRANCH_INDIRECT_JUMP, BRANCH_INDIRECT_JUMP
	};
	static const uint8_t by_opcode[256] = {
		[0x70 ... 0x7f] = BRANCH_CONDITIONAL,
		[0xe0 ... 0xe3] = BRANCH_CONDITIONAL,
		[0xe9 ... 0xeb] = BRANCH_JUMP,
		[0x9a] = BRANCH_CALL,
		[0xe8] = BRANCH_CALL,
		[0xc2 ... 0xc3] = BRANCH_RETURN,
		[0xca ... 0xcb] = BRANCH_RETURN,
		[0xcc ... 0xce] = BRANCH_INTERRUPT,
		[0xf1] = BRANCH_INTERRUPT,
		[0xcf] = BRANCH_INTERRUPT_RETURN,
	};

	if (first == 0x0f)
		return two_byte_kind(second);
	return first == 0xff ? by_modrm[second >> 3 & 7] : by_opcode[first];
}

/* libipt's blocks give neither the size of their last instruction nor, for an indirect branch, its class. */
const struct opcode *code_image_opcode(struct code_image *code, int section, uint64_t ip, bool is_64_bit)
{
	struct opcode *opcode = &code->opcodes[(ip ^ ip >> 12) % OPCODE_SLOTS];
	uint8_t bytes[pt_max_insn_size + 2] = { 0 };
	size_t at = 0;

	section = section ?: section_at(code, ip);
	if (opcode->ip == ip && opcode->section == section)
		return opcode;
	pt_iscache_read(code->cache, bytes, pt_max_insn_size, section, ip);
	while (at < pt_max_insn_size && is_prefix(bytes[at], is_64_bit))
		at++;
	*opcode = (struct opcode){ ip, section, kind_of(bytes[at], bytes[at + 1]),
				   (uint8_t)(at + (bytes[at] == 0x0f ? 6 : 2)) };
	return opcode;
}

unsigned code_image_instruction_bytes(struct code_image *code, const struct pt_block *block)
{
	uint8_t bytes[pt_max_insn_size] = { 0 };
	enum x86_mode mode = block->mode == ptem_64bit   ? X86_64_BIT
			     : block->mode == ptem_32bit ? X86_32_BIT
							 : X86_16_BIT;

	pt_iscache_read(code->cache, bytes, sizeof(bytes), block->isid ?: section_at(code, block->ip), block->ip);
	return x86_block_at(bytes, sizeof(bytes), mode, 1).bytes;
}

#endif
