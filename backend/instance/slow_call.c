/*
 * The trigger has its own entry and return events, in small rings that wake us at each return. The capture's rings
 * would be too late, since they are drained at a watermark or by a timer.
 */
#include "backend/instance/slow_call.h"

/* What the kernel may be writing past the head that it has published. */
#define UNPUBLISHED_BYTES KIB

/* A sample as plan_slow_trigger asks for it. Only a return has a period, so the size tells the two apart. */
#define ENTRY_BYTES 40
#define RETURN_BYTES 48

struct hit {
	struct stamp stamp;
	uint64_t key;
	bool is_return;
};

typedef VEC(struct hit) hit_list;

static bool was_overwritten(const struct ring *ring, uint64_t position)
{
	/* The record must have been copied before the head is read again. The kernel moves that as it overwrites. */
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return ring_head(ring) - position > ring->size - UNPUBLISHED_BYTES;
}

/* Takes the records up to that time. Returns false if some were lost, and then skips all the others too. */
static bool read_ring(const struct event_group *group, uint64_t until_ns, hit_list *hits)
{
	struct mapped_ring *ring = group->ring;
	uint64_t head = ring_head(&ring->data), record[RETURN_BYTES / 8], frame;

	while (ring->noted < head) {
		const uint8_t *bytes = (const uint8_t *)record;
		struct perf_event_header header;
		struct sample sample;
		struct hit hit;

		ring_copy(&ring->data, ring->noted, record, sizeof(record));
		header = record_header(bytes);
		hit.is_return = header.size == RETURN_BYTES;
		if (was_overwritten(&ring->data, ring->noted) || header.type != PERF_RECORD_SAMPLE ||
		    (header.size != ENTRY_BYTES && !hit.is_return) ||
		    !sample_parse(&group->plan.members.items[hit.is_return].attr.pe, bytes, &sample) ||
		    !pairing_frame(&sample, hit.is_return, &frame))
			break;
		if (sample.stamp.time_ns > until_ns)
			return true;
		hit.stamp = sample.stamp;
		hit.stamp.cpu = group->plan.cpu;
		hit.key = pairing_key(sample.stamp.tid, 0, frame);
		if (!vec_push(hits, hit))
			break;
		ring->noted += header.size;
	}
	if (ring->noted >= head)
		return true;
	ring->noted = ring_head(&ring->data);
	return false;
}

static int compare_hits(const void *a, const void *b)
{
	const struct hit *left = a, *right = b;

	return compare_u64(left->stamp.time_ns, right->stamp.time_ns) ?: right->is_return - left->is_return;
}

static void note_overrun(struct slow_watch *watch)
{
	watch->since_ns = now_ns();
	watch->overruns++;
}

/*
 * The rings are read one after another while threads move between them. All are cut at one time, taken first, so a
 * record that is read never has an earlier one of its thread still unread. Later records wake us again.
 */
static void read_rings(struct slow_watch *watch, struct setup *setup, hit_list *hits)
{
	uint64_t until_ns = now_ns();

	cpuset_each(cpu, &setup->active) {
		vec_each(item, &setup->cpus[cpu].groups) {
			const struct event_group *group = *item;

			if (group->plan.role != ROLE_TRIGGER || group->plan.members.count != 2)
				continue;
			watch->since_ns = max_u64(watch->since_ns, group->enabled_ns);
			if (!read_ring(group, until_ns, hits))
				note_overrun(watch);
		}
	}
	vec_sort(hits, compare_hits);
}

bool slow_watch_find(struct slow_watch *watch, struct setup *setup, struct slow_call *call)
{
	hit_list hits = { 0 };
	bool found = false;

	read_rings(watch, setup, &hits);
	for (size_t i = 0; i < hits.count && !found; i++) {
		const struct hit *hit = &hits.items[i];
		uint64_t entered_ns;

		if (!hit->is_return) {
			if (!pairing_enter(&watch->pairing, hit->key, hit->stamp.time_ns))
				note_overrun(watch);
			continue;
		}
		entered_ns = pairing_return(&watch->pairing, hit->key);
		*call = (struct slow_call){ hit->stamp, hit->stamp.time_ns - entered_ns };
		found = entered_ns > watch->since_ns && call->duration_ns > setup->config.trigger.longer_ns;
	}
	vec_fini(&hits);
	return found;
}
