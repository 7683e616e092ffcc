#include "backend/decode/names.h"

#include "backend/output/table.h"

#define SLOT_BITS 12
#define MAX_TEXT_BYTES MIB

struct name_slot {
	uint64_t space_key, start, end;
	uint32_t symbol, dso, after; /* offsets in the text */
};

int names_init(struct names *names, struct capture *capture, const struct tasks *tasks)
{
	static uint64_t serials;

	*names = (struct names){ symbols_new(capture), tasks,
				 .serial = __atomic_add_fetch(&serials, 1, __ATOMIC_RELAXED) };
	names->slots = calloc(1 << SLOT_BITS, sizeof(*names->slots));
	names_enter(names, NO_PID);
	return names->symbols && names->slots ? 0 : -ENOMEM;
}

void names_fini(struct names *names)
{
	if (names->symbols)
		symbols_free(names->symbols);
	free(names->slots);
	buf_fini(&names->text);
}

void names_enter(struct names *names, uint32_t pid)
{
	const struct space *own = tasks_space(names->tasks, pid), *kernel = tasks_space(names->tasks, NO_PID);
	uint64_t parts[] = { names->serial, pid, own ? own->version : 0, kernel ? kernel->version : 0 };

	names->pid = pid;
	names->space_key = hash_bytes(parts, sizeof(parts), 0);
}

static void look_up(struct names *names, uint64_t address, struct name_slot *slot)
{
	struct location location;

	if (names->text.size > MAX_TEXT_BYTES) {
		memset(names->slots, 0, sizeof(*slot) << SLOT_BITS);
		names->text.size = 0;
	}
	names->text.failed |= symbols_lookup(names->symbols, names->tasks, names->pid, address, &location) < 0;
	*slot = (struct name_slot){ names->space_key, location.start, location.end,
				    .symbol = (uint32_t)names->text.size };
	table_name(&names->text, location.symbol);
	slot->dso = (uint32_t)names->text.size;
	table_name(&names->text, location.dso);
	slot->after = (uint32_t)names->text.size;
}

static const struct name_slot *slot_of(struct names *names, uint64_t address, struct buf *out)
{
	struct name_slot *slot =
		&names->slots[((address >> 4) + names->space_key) * 0x9e3779b97f4a7c15 >> (64 - SLOT_BITS)];

	if (slot->space_key != names->space_key || address < slot->start || address >= slot->end) {
		look_up(names, address, slot);
		out->failed |= names->text.failed;
	}
	return slot;
}

void names_add_symbol(struct names *names, uint64_t address, struct buf *out)
{
	const struct name_slot *slot = slot_of(names, address, out);

	buf_add(out, names->text.data + slot->symbol, slot->dso - slot->symbol);
}

void names_add_dso(struct names *names, uint64_t address, struct buf *out)
{
	const struct name_slot *slot = slot_of(names, address, out);

	buf_add(out, names->text.data + slot->dso, slot->after - slot->dso);
}
