/*
 * Puts the vDSO's build id into its MMAP2 records, as the kernel would for a file. perf then takes its own vDSO if that
 * is the same build, and otherwise looks in its cache. An entry for [vdso] in the table of build ids would not do: perf
 * would look in its cache alone, which only perf record fills. And streams and unfinished files have no table.
 */
#include "backend/capture/tasks.h"
#include "backend/machine/vdso.h"

void records_identify_vdso(struct buf *records)
{
	struct mmap_record mapped;

	record_each(record, records->data, records->failed ? 0 : records->size) {
		struct perf_event_header header = record_header(record);
		uint8_t *identity = (uint8_t *)&mapped.identity;

		if (header.type != PERF_RECORD_MMAP2 || header.size < sizeof(mapped) + sizeof(VDSO_NAME) ||
		    memcmp(record + sizeof(mapped), VDSO_NAME, sizeof(VDSO_NAME)) != 0)
			continue;
		memcpy(&mapped, record, sizeof(mapped));
		if (!vdso_is_native(mapped.start) || !vdso_build_id()->size)
			continue;
		mapped.header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
		mapped.identity = (struct file_identity){ 0 };
		identity[0] = vdso_build_id()->size;
		memcpy(identity + MMAP_BUILD_ID_AT, vdso_build_id()->bytes, vdso_build_id()->size);
		memcpy((uint8_t *)record, &mapped, sizeof(mapped));
	}
}
