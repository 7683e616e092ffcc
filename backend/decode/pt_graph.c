#include "backend/decode/pt_graph.h"

#ifdef WITH_LIBIPT

#include "backend/decode/input_state.h"

/* These take 40 MiB. A run of a C++ compiler reaches a tenth as many. */
#define MAX_BLOCKS 500000

static struct shared_code *hold_copy(struct pt_graph *graph, const char *path)
{
	struct map_slot *slot = map_insert(&graph->copies, hash_bytes(path, strlen(path), 0));

	if (slot && !slot->pointer)
		slot->pointer = shared_code_get(path);
	graph->failed |= !slot;
	return slot ? slot->pointer : NULL;
}

static bool load_region(struct pt_graph *graph, uint64_t ip, struct code_region *region)
{
	struct input *input = graph->input;
	const struct tasks *tasks = &input->timeline.tasks;
	const struct mapping *mapping = input->pid == NO_PID ? NULL : space_find(tasks_space(tasks, input->pid), ip);
	struct code_file file;
	int error = symbols_code(input->names.symbols, tasks, input->pid, ip, CODE_PAGE, &file, &graph->reason);
	bool whole = mapping && mapping->end - mapping->start <= UINT32_MAX;

	graph->failed |= error == -ENOMEM;
	graph->missing = ip;
	if (error)
		return false;

	struct shared_code *copy = hold_copy(graph, file.path);

	graph->reason = "its file cannot be read there";
	if (!copy || file.offset + file.size > copy->size || ip - file.address >= file.size)
		return false;
	*region = (struct code_region){ .space_key = input->names.space_key,
					.start = file.address,
					.size = file.size,
					.bytes = copy->bytes + file.offset,
					.copy = copy,
					.copy_offset = file.offset,
					.origin = whole ? mapping->start : file.address,
					.extent = whole ? mapping->end - mapping->start : file.size };

	/* Names come from the file's path, or in the kernel from the address, so those are part of the identity. */
	uint64_t parts[] = { copy->key, file.offset, region->start - region->origin, region->extent,
			     mapping ? mapping->file->key : file.address };
	struct map_slot *slot = map_insert(&graph->identities, hash_bytes(parts, sizeof(parts), 0));

	graph->failed |= !slot;
	if (slot)
		region->identity = slot->number = slot->number ?: graph->identities.count;
	return slot;
}

static const struct code_region *region_at(struct pt_graph *graph, uint64_t ip)
{
	uint64_t space_key = graph->input->names.space_key;
	struct code_region *region = &graph->regions[((ip >> 12) + space_key) % REGION_SLOTS];

	if (region->space_key == space_key && ip - region->start < region->size)
		return region;
	return load_region(graph, ip, region) ? region : NULL;
}

/* An instruction may begin in one region and end in the next. */
static struct x86_block straddling_block(struct pt_graph *graph, const uint8_t *code, size_t size, uint64_t ip,
					 enum x86_mode mode)
{
	uint8_t joined[2 * X86_MAX_INSTRUCTION_BYTES];
	struct code_region next;
	size_t more;

	if (!load_region(graph, ip + size, &next))
		return (struct x86_block){ 0 };
	more = min_u64(X86_MAX_INSTRUCTION_BYTES, next.start + next.size - (ip + size));
	memcpy(joined, code, size);
	memcpy(joined + size, next.bytes + (ip + size - next.start), more);
	return x86_block_at(joined, size + more, mode, 1);
}

static struct x86_block read_block(struct pt_graph *graph, const struct code_region *region, uint64_t ip,
				   enum x86_mode mode)
{
	uint64_t at = ip - region->start, key = (region->copy_offset + at) << 2 | mode;
	uint64_t word = shared_code_recall(region->copy, key);
	size_t left = region->size - at;
	struct x86_block block;

	_Static_assert(sizeof(block) == sizeof(word), "a block must fit a map's value");
	memcpy(&block, &word, sizeof(block));
	if (block.instructions && block.bytes <= left)
		return block;
	block = x86_block_at(region->bytes + at, left, mode, UINT8_MAX);
	graph->missing = ip;
	graph->reason = NULL;
	if (block.instructions)
		graph->failed |= !shared_code_remember(region->copy, key, load_u64(&block));
	else if (left < X86_MAX_INSTRUCTION_BYTES)
		return straddling_block(graph, region->bytes + at, left, ip, mode);
	return block;
}

static uint32_t add_block(struct pt_graph *graph, const struct code_region *region, uint64_t ip, enum x86_mode mode)
{
	struct x86_block code = read_block(graph, region, ip, mode);
	uint64_t last_ip = ip + code.bytes - code.last_bytes;
	struct function_range first = { 0 }, last;

	if (!code.instructions)
		return 0;
	graph->failed |= function_number(&graph->functions, graph->input, ip, &first) < 0;
	last = first;
	if (last_ip >= first.end)
		graph->failed |= function_number(&graph->functions, graph->input, last_ip, &last) < 0;
	if (last.number != first.number && !graph->failed)
		code = x86_block_at(region->bytes + (ip - region->start), code.bytes, mode, first.end - ip);
	graph->failed |= !graph->blocks.count && !vec_push(&graph->blocks, (struct graph_block){ 0 });
	graph->failed |=
		!vec_push(&graph->blocks, (struct graph_block){ .offset = (uint32_t)(ip - region->origin),
								.displacement = code.displacement,
								.function = first.number,
								.instructions = code.instructions,
								.bytes = code.bytes,
								.last_bytes = code.last_bytes,
								.end = code.end,
								.kind = code.kind,
								.mode = (uint8_t)mode,
								.is_entry = first.named && first.start == ip });
	return graph->failed ? 0 : (uint32_t)graph->blocks.count - 1;
}

static uint32_t find_in_region(struct pt_graph *graph, const struct code_region *region, uint64_t ip,
			       enum x86_mode mode)
{
	struct map_slot *slot =
		map_insert(&graph->numbers, region->identity << 34 | (uint64_t)mode << 32 | (ip - region->origin));

	graph->failed |= !slot;
	if (slot && !slot->number)
		slot->number = add_block(graph, region, ip, mode);
	return slot ? (uint32_t)slot->number : 0;
}

uint32_t pt_graph_find(struct pt_graph *graph, uint64_t ip, enum x86_mode mode)
{
	uint64_t tag = ip ^ pt_graph_salt(graph->input->names.space_key, mode);
	struct recent_block *recent = &graph->recent[tag * 0x9e3779b97f4a7c15 >> (64 - RECENT_BLOCK_BITS)];
	const struct code_region *region;
	uint32_t number;

	if (recent->tag == tag && recent->number)
		return recent->number;
	region = region_at(graph, ip);
	number = region ? find_in_region(graph, region, ip, mode) : 0;
	*recent = (struct recent_block){ tag, number };
	return number;
}

uint32_t pt_graph_next(struct pt_graph *graph, uint32_t number, uint64_t ip, bool taken)
{
	const struct graph_block block = graph->blocks.items[number];
	uint64_t to = taken ? pt_block_target(&block, ip) : ip + block.bytes;
	const struct code_region *region;
	uint32_t next;

	if (block.next[taken])
		return block.next[taken];
	next = pt_graph_find(graph, to, block.mode);
	region = next ? region_at(graph, ip) : NULL;
	if (region && to - region->origin < region->extent &&
	    to - graph->blocks.items[next].offset == ip - block.offset)
		graph->blocks.items[number].next[taken] = next;
	return next;
}

const uint8_t *pt_graph_sizes(struct pt_graph *graph, uint32_t number, uint64_t ip)
{
	const struct graph_block *block = &graph->blocks.items[number];
	struct map_slot *slot = map_insert(&graph->sizes_at, number);

	if (slot && !slot->number) {
		slot->number = graph->sizes.size + 1;
		for (unsigned i = 1; i < block->instructions; i++) {
			const struct code_region *region = region_at(graph, ip);
			uint64_t at = region ? ip - region->start : 0;
			uint8_t size =
				region ? x86_block_at(region->bytes + at, region->size - at, block->mode, 1).bytes : 0;

			buf_char(&graph->sizes, (char)size);
			ip += size;
		}
		buf_char(&graph->sizes, (char)block->last_bytes);
	}
	graph->failed |= !slot || graph->sizes.failed;
	return slot && !graph->failed ? (const uint8_t *)graph->sizes.data + slot->number - 1 : NULL;
}

static void forget_blocks(struct pt_graph *graph)
{
	vec_fini(&graph->blocks);
	map_fini(&graph->identities);
	map_fini(&graph->numbers);
	map_fini(&graph->sizes_at);
	buf_fini(&graph->sizes);
}

void pt_graph_init(struct pt_graph *graph)
{
	static uint32_t editions;

	graph->edition = __atomic_add_fetch(&editions, 1, __ATOMIC_RELAXED);
}

bool pt_graph_trim(struct pt_graph *graph)
{
	if (graph->blocks.count < MAX_BLOCKS && graph->numbers.count < MAX_BLOCKS)
		return false;
	pt_graph_init(graph);
	forget_blocks(graph);
	graph->sizes = (struct buf){ 0 };
	memset(graph->recent, 0, sizeof(graph->recent));
	memset(graph->regions, 0, sizeof(graph->regions));
	return true;
}

void pt_graph_fini(struct pt_graph *graph)
{
	forget_blocks(graph);
	map_each(slot, &graph->copies)
		shared_code_put(slot->pointer);
	map_fini(&graph->copies);
	function_numbers_fini(&graph->functions);
}

#endif
