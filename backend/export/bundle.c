/* The archive is made as it is read, and no more than one step of any file is in memory at a time. */
#include "backend/export/bundle.h"

#include "error_log.h"

#include <archive.h>
#include <archive_entry.h>

#define STEP_BYTES MIB

struct bundle {
	struct archive *archive;
	struct buf *out; /* during bundle_write */
	struct blob *perf_data;
	struct cargo *cargo;
	const struct cargo_list *list;
	int64_t time;
	size_t begun;        /* how many files have their header: perf.data, and then the items */
	uint64_t done, size; /* of the last of them */
	bool ended;
	int error;
};

static la_ssize_t take_output(struct archive *archive, void *context, const void *bytes, size_t size)
{
	struct bundle *bundle = context;

	(void)archive;
	if (!bundle->out)
		return -1;
	buf_add(bundle->out, bytes, size);
	return (la_ssize_t)size;
}

void bundle_free(struct bundle *bundle)
{
	if (!bundle)
		return;
	/* With nowhere to write, libarchive gives up on padding a file that was left half done. */
	archive_write_free(bundle->archive);
	blob_free(bundle->perf_data);
	free(bundle);
}

int bundle_new(struct blob *perf_data, struct cargo *cargo, int64_t time, struct bundle **made)
{
	const struct cargo_list *list = cargo_finish(cargo);
	struct bundle *bundle = list ? malloc(sizeof(*bundle)) : NULL;
	int result;

	if (!bundle) {
		blob_free(perf_data);
		return -ENOMEM;
	}
	*bundle = (struct bundle){ .archive = archive_write_new(), .cargo = cargo, .list = list, .time = time };
	result = export_relisted(perf_data, list, &bundle->perf_data);
	/* GNU's format takes names of any length as bytes, whatever the locale. */
	if (!result && (!bundle->archive || archive_write_set_format_gnutar(bundle->archive) ||
			archive_write_set_bytes_per_block(bundle->archive, 0) ||
			archive_write_open(bundle->archive, bundle, NULL, take_output, NULL)))
		result = -ENOMEM;
	if (result)
		bundle_free(bundle);
	else
		*made = bundle;
	return result;
}

/* NULL for perf.data. */
static const struct cargo_item *present_item(const struct bundle *bundle)
{
	return bundle->begun > 1 ? &bundle->list->items.items[bundle->begun - 2] : NULL;
}

static int begin_file(struct bundle *bundle)
{
	struct archive_entry *entry = archive_entry_new();
	const struct cargo_item *item;
	int result;

	if (!entry)
		return -ENOMEM;
	bundle->begun++;
	item = present_item(bundle);
	bundle->done = 0;
	bundle->size = !item ? blob_size(bundle->perf_data) : item->is_link ? 0 : item->text.size;
	for (size_t i = 0; item && i < item->extents.count; i++)
		bundle->size += item->extents.items[i].size;
	archive_entry_copy_pathname(entry, item ? item->name.data : "perf.data");
	archive_entry_set_filetype(entry, item && item->is_link ? AE_IFLNK : AE_IFREG);
	archive_entry_set_perm(entry, !item || item->is_private ? 0600 : 0644);
	archive_entry_set_size(entry, (la_int64_t)bundle->size);
	archive_entry_set_mtime(entry, bundle->time, 0);
	if (item && item->is_link)
		archive_entry_copy_symlink(entry, item->text.data);
	result = archive_write_header(bundle->archive, entry) < ARCHIVE_WARN ? -EIO : 0;
	archive_entry_free(entry);
	return result;
}

static int read_step(struct bundle *bundle, struct buf *bytes)
{
	const struct cargo_item *item = present_item(bundle);
	uint64_t at = bundle->done;

	if (!item)
		return blob_read(bundle->perf_data, at, STEP_BYTES, bytes);
	if (at < item->text.size) {
		buf_add(bytes, item->text.data + at, min_u64(item->text.size - at, STEP_BYTES));
		return bytes->failed ? -ENOMEM : 0;
	}
	at -= item->text.size;
	vec_each(extent, &item->extents) {
		if (at < extent->size)
			return cargo_read(
				bundle->cargo, item,
				(struct section){ extent->offset + at, min_u64(extent->size - at, STEP_BYTES) }, bytes);
		at -= extent->size;
	}
	return -EIO;
}

static int continue_file(struct bundle *bundle)
{
	SCOPED_BUF(bytes);
	int result = read_step(bundle, &bytes);
	struct error err;

	/* Its size has been sent, so the archive cannot go on without it. */
	if (result) {
		error_format(&err, result == -ENOMEM ? ENOMEM : EIO, "%.400s could not be read to its end: %s",
			     present_item(bundle) ? present_item(bundle)->name.data : "perf.data",
			     result == -ESTALE ? "it has changed" : strerror(-result));
		error_log_add("bundle.tar", NULL, &err);
		return error_result(&err);
	}
	bundle->done += bytes.size;
	return archive_write_data(bundle->archive, bytes.data, bytes.size) == (la_ssize_t)bytes.size ? 0 : -EIO;
}

int bundle_write(struct bundle *bundle, struct buf *out)
{
	if (bundle->ended || bundle->error)
		return bundle->error;
	bundle->out = out;
	if (bundle->done < bundle->size) {
		bundle->error = continue_file(bundle);
	} else if (bundle->begun <= bundle->list->items.count) {
		bundle->error = begin_file(bundle);
	} else {
		bundle->error = archive_write_close(bundle->archive) ? -EIO : 0;
		bundle->ended = true;
	}
	bundle->out = NULL;
	return bundle->error ? bundle->error : 1;
}
