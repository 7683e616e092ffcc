#include "backend/capture/ledger.h"

#include "backend/capture/internal.h"
#include "backend/perfdata/gap_note.h"

/* How far back to look for the row that a total has grown in. */
#define RECENT_ROWS 64

int ledger_follow(struct ledger *ledger, struct lane *lane)
{
	return vec_push(&ledger->accounts, (struct account){ .lane = lane }) ? 0 : -ENOMEM;
}

static struct account *account_of(const struct ledger *ledger, const struct lane *lane)
{
	vec_each(account, &ledger->accounts)
		if (account->lane == lane)
			return account;
	return NULL;
}

/* The totals run free, and a reset can leave the told one below zero. */
static uint64_t excess(uint64_t total, uint64_t told)
{
	return (int64_t)(total - told) > 0 ? total - told : 0;
}

static void see_aux(struct account *account, const uint8_t *record)
{
	uint64_t flags = load_u64(record + offsetof(struct aux_record, flags));

	if (!(flags & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL)))
		return;
	account->told[GAP_TRUNCATED][1].times += (flags & PERF_AUX_FLAG_TRUNCATED) != 0;
	account->told[GAP_PARTIAL][1].times += (flags & PERF_AUX_FLAG_PARTIAL) != 0;
	account->owes_echo[1] &= !(flags & PERF_AUX_FLAG_TRUNCATED);
	/* Without room for this, a record that is made up later may name the wrong hole, but the count stays right. */
	if (account->lane->gaps.count && account->holes.count < 2 * account->lane->gaps.count + RECENT_ROWS)
		map_set_number(&account->holes,
			       load_u64(record + offsetof(struct aux_record, offset)) +
				       load_u64(record + offsetof(struct aux_record, size)),
			       1);
}

void ledger_see(struct ledger *ledger, const struct lane *lane, const struct segment *segment)
{
	struct account *account = account_of(ledger, lane);

	if (segment->kind == SEGMENT_SIDEBAND)
		record_each(record, segment->data, segment->size)
			ledger->sideband_echoed += record_lost_count(record);
	if (!account || segment->kind != SEGMENT_RECORDS)
		return;
	account->records += segment->count;
	if (!segment->tells_loss)
		return;
	record_each(record, segment->data, segment->size) {
		account->told[GAP_LOST_RECORDS][0].size += record_lost_count(record);
		if (record_header(record).type == PERF_RECORD_AUX)
			see_aux(account, record);
	}
}

static bool has_own_record(enum gap_cause cause)
{
	return cause == GAP_LOST_RECORDS || cause == GAP_TRUNCATED || cause == GAP_PARTIAL;
}

/* A file places trace by the ring's offsets, which differ from the lane's in the copy of an overwriting ring. */
static uint64_t offset_in_file(const struct lane *lane, const struct gap *gap)
{
	const struct backlog *trace = &lane->backlogs[BACKLOG_TRACE];

	if (!gap->aux || gap->offset == UNKNOWN)
		return gap->offset;
	for (uint64_t position = trace->published; position > backlog_start(trace); position--) {
		const struct segment *segment = backlog_segment(trace, position - 1);

		if (segment->kind == SEGMENT_AUX)
			return max_u64(gap->offset, lane->aux_floor) - segment->offset + segment->ring_offset;
	}
	return gap->offset;
}

void gap_write_note(const struct gap *gap, struct buf *out)
{
	struct gap_note note = { .header = { RECORD_EVENT_TYPE, 0, sizeof(note) },
				 .magic = GAP_NOTE_MAGIC,
				 .cause = gap->cause,
				 .aux = gap->aux,
				 .cpu = (uint64_t)gap->cpu,
				 .time_ns = gap->time_ns,
				 .offset = gap->offset,
				 .size = gap->size };

	buf_add(out, &note, sizeof(note));
}

static void tell(struct ledger *ledger, struct account *account, struct gap gap, struct buf *out)
{
	uint64_t size = gap.size == UNKNOWN ? 0 : gap.size;

	gap.offset = offset_in_file(account->lane, &gap);
	gap_write_note(&gap, out);
	account->told[gap.cause][gap.aux].size += size;
	account->owes_echo[gap.aux] |= gap.cause == GAP_UNDRAINED;
	if (gap.cause == GAP_LOST_SIDEBAND) {
		ledger->sideband_noted += size;
		ledger->told_of_sideband = true;
		ledger->owes_sideband_echo |= !size;
	}
}

/* Tells what no new row did: a row grew after it was told, a reset removed it, or the table was full. */
static void tell_rest(struct ledger *ledger, struct account *account, enum gap_cause cause, bool aux, struct buf *out)
{
	const struct lane *lane = account->lane;
	const struct gap_total *total = &lane->gap_totals[cause][aux];
	struct gap_total *told = &account->told[cause][aux];
	uint64_t size = excess(total->size, told->size);
	struct gap gap = { UNKNOWN, UNKNOWN, size ? size : UNKNOWN, lane->cpu, aux, .cause = cause };
	bool untold = size || (total->times != told->times && !(account->causes_in_rows >> cause & 1));

	told->times = total->times;
	if (!untold)
		return;
	for (size_t i = lane->gaps.count; i > 0 && i + RECENT_ROWS > lane->gaps.count; i--) {
		const struct gap *row = &lane->gaps.items[i - 1];

		if (row->cause == cause && row->aux == aux) {
			gap.time_ns = row->time_ns;
			gap.offset = row->offset + (cause == GAP_OVERRUN ? row->size - min_u64(row->size, size) : 0);
			break;
		}
	}
	tell(ledger, account, gap, out);
}

static void tell_lane(struct ledger *ledger, struct account *account, uint64_t seq, struct buf *out)
{
	const struct lane *lane = account->lane;

	if (account->serial == lane->gap_serial)
		return;
	for (size_t i = vec_bisect(&lane->gaps, serial, <=, account->serial); i < lane->gaps.count; i++) {
		const struct gap *row = &lane->gaps.items[i];

		if (row->seq >= seq)
			return;
		account->serial = row->serial;
		account->causes_in_rows |= 1U << row->cause;
		if (!has_own_record(row->cause))
			tell(ledger, account, *row, out);
	}
	for (enum gap_cause cause = 0; cause < GAP_CAUSES; cause++)
		for (int aux = 0; aux < 2 && !has_own_record(cause); aux++)
			tell_rest(ledger, account, cause, aux, out);
	account->causes_in_rows = 0;
	account->serial = lane->gap_serial;
}

void ledger_tell(struct ledger *ledger, uint64_t seq, struct buf *out)
{
	vec_each(account, &ledger->accounts)
		tell_lane(ledger, account, seq, out);
}

static void add_hole(const struct account *account, const struct gap *row, const struct live_trailer *trailer,
		     struct buf *out)
{
	struct aux_record record = { .header.type = PERF_RECORD_AUX,
				     .offset = offset_in_file(account->lane, row),
				     .flags = row->cause == GAP_PARTIAL ? PERF_AUX_FLAG_PARTIAL
									: PERF_AUX_FLAG_TRUNCATED };

	record_add(out, &record, sizeof(record), NULL, trailer);
}

/* Makes up AUX records for the holes whose own did not pass. */
static void close_holes(struct account *account, enum gap_cause cause, uint64_t end_seq,
			const struct live_trailer *trailer, struct buf *out)
{
	const struct lane *lane = account->lane;
	uint64_t total = lane->gap_totals[cause][1].times, *told = &account->told[cause][1].times;

	vec_each(row, &lane->gaps)
		total -= row->cause == cause && row->seq > end_seq;
	for (size_t i = lane->gaps.count; i > 0 && excess(total, *told); i--) {
		const struct gap *row = &lane->gaps.items[i - 1];

		if (row->cause == cause && row->seq <= end_seq && !map_find(&account->holes, row->offset)) {
			map_set_number(&account->holes, row->offset, 1);
			add_hole(account, row, trailer, out);
			++*told;
		}
	}
	if (excess(total, *told))
		add_hole(account, &(struct gap){ .offset = lane->aux_bytes, .aux = true, .cause = cause }, trailer,
			 out);
	*told += excess(total, *told);
}

static void close_lane(struct account *account, uint64_t end_seq, bool owed_all, struct live_trailer trailer,
		       struct buf *out)
{
	const struct lane *lane = account->lane;
	uint64_t lost = lane->gap_totals[GAP_LOST_RECORDS][0].size;
	uint64_t overwritten = owed_all ? excess(lane->records, account->records) : 0;

	vec_each(row, &lane->gaps)
		lost -= row->cause == GAP_LOST_RECORDS && row->seq > end_seq && row->size != UNKNOWN ? row->size : 0;
	lost = excess(lost, account->told[GAP_LOST_RECORDS][0].size);
	account->told[GAP_LOST_RECORDS][0].size += lost;
	account->records += overwritten;
	trailer.cpu = (uint32_t)lane->cpu;
	if (lost + overwritten)
		record_add_lost(out, lost + overwritten, &trailer);
	close_holes(account, GAP_TRUNCATED, end_seq, &trailer, out);
	close_holes(account, GAP_PARTIAL, end_seq, &trailer, out);
	trailer.reserved = ECHO_MARK;
	/* How many records were left in a ring is not known, but perf warns of any LOST record. */
	if (account->owes_echo[0])
		record_add_lost(out, 0, &trailer);
	if (account->owes_echo[1])
		add_hole(account, &(struct gap){ .offset = lane->aux_bytes, .aux = true }, &trailer, out);
	account->owes_echo[0] = account->owes_echo[1] = false;
}

void ledger_close(struct ledger *ledger, uint64_t end_seq, bool owed_all, struct buf *out)
{
	struct account *common = ledger->accounts.items;
	const struct capture *capture = common->lane->capture;
	struct live_trailer trailer = { NO_PID, NO_PID, capture_end_time_locked(capture), .id = capture->sideband_id };
	uint64_t unechoed;

	ledger_tell(ledger, end_seq + 1, out);
	/* Sideband that another CPU lost harms the copy of a single CPU too. */
	if (capture->lost_sideband && !ledger->told_of_sideband)
		tell(ledger, common, (struct gap){ UNKNOWN, UNKNOWN, UNKNOWN, ALL_CPUS, .cause = GAP_LOST_SIDEBAND },
		     out);
	vec_each(account, &ledger->accounts)
		close_lane(account, end_seq, owed_all, trailer, out);
	unechoed = excess(ledger->sideband_noted, ledger->sideband_echoed);
	trailer.cpu = (uint32_t)vec_last(&ledger->accounts)->lane->cpu;
	trailer.reserved = ECHO_MARK;
	if (unechoed || ledger->owes_sideband_echo)
		record_add_lost(out, unechoed, &trailer);
	ledger->sideband_echoed += unechoed;
	ledger->owes_sideband_echo = false;
}

void ledger_rebase(struct ledger *ledger, const struct lane *lane)
{
	struct account *account = account_of(ledger, lane);

	if (!account)
		return;
	for (enum gap_cause cause = 0; cause < GAP_CAUSES; cause++) {
		for (int aux = 0; aux < 2; aux++) {
			account->told[cause][aux].times -= lane->gap_totals[cause][aux].times;
			account->told[cause][aux].size -= lane->gap_totals[cause][aux].size;
		}
	}
}

void ledger_restart(struct ledger *ledger)
{
	vec_each(account, &ledger->accounts) {
		map_fini(&account->holes);
		*account = (struct account){ .lane = account->lane };
	}
	*ledger = (struct ledger){ .accounts = ledger->accounts };
}

void ledger_fini(struct ledger *ledger)
{
	ledger_restart(ledger);
	vec_fini(&ledger->accounts);
}
