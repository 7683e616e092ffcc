/* The formats of the tracepoints, as perf.data carries them. */
#include "backend/export/writer.h"
#include "files.h"

static void add_tracing_file(struct buf *out, const char *path, size_t length_bytes)
{
	SCOPED_BUF(text);

	if (file_read(machine_tracing(), &text, "%s", path))
		text.size = 0;
	if (length_bytes == sizeof(uint32_t))
		buf_u32(out, (uint32_t)text.size);
	else
		buf_u64(out, text.size);
	buf_append(out, &text);
}

bool tracing_data_write(struct capture *capture, size_t count, struct buf *out)
{
	static const char magic[] = "\x17\x08\x44tracing0.6";
	uint32_t tracepoints = 0;

	for (size_t i = 0; i < count; i++)
		tracepoints += capture_event(capture, i)->tracepoint != NULL;
	if (!tracepoints)
		return false;
	buf_add(out, magic, sizeof(magic));
	buf_char(out, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	buf_char(out, sizeof(long));
	buf_u32(out, (uint32_t)machine_page_size());
	buf_add(out, "header_page", sizeof("header_page"));
	add_tracing_file(out, "events/header_page", sizeof(uint64_t));
	buf_add(out, "header_event", sizeof("header_event"));
	add_tracing_file(out, "events/header_event", sizeof(uint64_t));
	buf_u32(out, 0); /* ftrace's own formats */
	/* A system may be named again and again, so each tracepoint gets its own entry. */
	buf_u32(out, tracepoints);
	for (size_t i = 0; i < count; i++) {
		const struct declared_event *event = capture_event(capture, i);

		if (!event->tracepoint)
			continue;
		buf_add(out, event->tracepoint, strcspn(event->tracepoint, "/"));
		buf_char(out, 0);
		buf_u32(out, 1);
		buf_u64(out, event->format.size);
		buf_append(out, &event->format);
	}
	buf_u32(out, 0); /* kallsyms */
	add_tracing_file(out, "printk_formats", sizeof(uint32_t));
	buf_u64(out, 0); /* saved command names */
	return true;
}
