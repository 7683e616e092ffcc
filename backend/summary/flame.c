/* flame.svg: a flame graph that needs nothing beside it. It is whole without its script, which adds zoom and search. */
#include "backend/summary/profile.h"
#include "summary.h"

#include <inttypes.h>

#define WIDTH 1200
#define MARGIN 10
#define ROW 17
#define HEAD 66
#define FOOT 34
#define CHARACTER_WIDTH 7.3
/* Narrower frames are left out. They would be invisible even after zooming in fifty times. */
#define NARROWEST 0.02

/* Adds text that buf_escaped has made printable. */
static void buf_xml(struct buf *out, const char *text, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		if (strchr("<>&\"'", text[i]))
			buf_printf(out, "&#%d;", text[i]);
		else
			buf_char(out, text[i]);
	}
}

static const char style[] = "<style>text{font:12px monospace;fill:#111}#title{font:bold 16px sans-serif}"
			    "#frames text{pointer-events:none}#frames g,.button{cursor:pointer}.button{fill:#05a}"
			    "#frames g:hover rect{stroke:#000;stroke-width:.7}.match rect{fill:#d65cff}"
			    ".above rect{opacity:.45}.hidden{display:none}</style>\n";

static const char script[] =
	"<script><![CDATA[\n"
	"const byId = id => document.getElementById(id);\n"
	"const frames = [...byId('frames').children].map(g => ({g, name: g.dataset.name, start: +g.dataset.start,\n"
	"  size: +g.dataset.size, y: +g.querySelector('rect').getAttribute('y')}));\n"
	"const span = +byId('frames').dataset.span, margin = +byId('frames').dataset.margin;\n"
	"function zoom(to) {\n"
	"  for (const f of frames) {\n"
	"    const from = Math.max(f.start, to.start), end = Math.min(f.start + f.size, to.start + to.size);\n"
	"    const x = margin + (from - to.start) / to.size * span, width = (end - from) / to.size * span;\n"
	"    const rect = f.g.querySelector('rect'), text = f.g.querySelector('text');\n"
	"    const room = Math.floor((width - 4) / 7.3), letters = [...f.name];\n"
	"    f.g.classList.toggle('hidden', width <= 0);\n"
	"    f.g.classList.toggle('above', f.y > to.y);\n"
	"    if (width <= 0) continue;\n"
	"    rect.setAttribute('x', x); rect.setAttribute('width', width); text.setAttribute('x', x + 3);\n"
	"    text.textContent = letters.length <= room ? f.name : room < 4 ? '' : letters.slice(0, room - 2).join('') "
	"+ '..';\n"
	"  }\n"
	"  byId('reset').classList.toggle('hidden', to === frames[0]);\n"
	"}\n"
	"function search(term) {\n"
	"  let test = name => name.includes(term), covered = 0, reached = 0;\n"
	"  try { const pattern = new RegExp(term); test = name => name.includes(term) || pattern.test(name); } catch "
	"(e) {}\n"
	"  for (const f of [...frames].sort((a, b) => a.start - b.start || b.size - a.size)) {\n"
	"    const hit = f.g.classList.toggle('match', !!term && f !== frames[0] && test(f.name));\n"
	"    if (hit && f.start >= reached) { covered += f.size; reached = f.start + f.size; }\n"
	"  }\n"
	"  byId('matched').textContent = term ? 'Matched: ' + (100 * covered / frames[0].size).toFixed(2) + '%' : '';\n"
	"}\n"
	"const ask = () => search(prompt('Search for (text or a regular expression):') || '');\n"
	"for (const f of frames) {\n"
	"  f.g.onclick = () => zoom(f);\n"
	"  f.g.onmouseover = () => byId('details').textContent = f.g.querySelector('title').textContent;\n"
	"  f.g.onmouseout = () => byId('details').textContent = '';\n"
	"}\n"
	"byId('reset').onclick = () => zoom(frames[0]);\n"
	"byId('search').onclick = ask;\n"
	"addEventListener('keydown', e => {\n"
	"  if (e.key === '/' || (e.key === 'f' && (e.ctrlKey || e.metaKey))) { e.preventDefault(); ask(); }\n"
	"  if (e.key === 'Escape') { search(''); zoom(frames[0]); }\n"
	"});\n"
	"search(new URLSearchParams(location.search).get('s') || '');\n"
	"]]></script>\n";

struct box {
	uint64_t start, size, next; /* `next` is where its next child starts */
	uint32_t depth;
};

struct drawing {
	const struct profile *profile;
	struct box *boxes;
	double scale;
	unsigned height;
};

/* Parents come before their children, and siblings are in the order of their names. */
static int compare_nodes(const void *a, const void *b, void *context)
{
	const struct profile *profile = context;
	const struct profile_node *left = &profile->nodes.items[*(const uint32_t *)a];
	const struct profile_node *right = &profile->nodes.items[*(const uint32_t *)b];

	return left->parent != right->parent ? compare_u64(left->parent, right->parent)
					     : strcmp(profile_name(profile, left), profile_name(profile, right));
}

static bool is_drawn(const struct drawing *drawing, const struct box *box)
{
	return (double)box->size * drawing->scale >= NARROWEST;
}

/* A damaged trace can have any times, and a box must still be no wider than its parent. */
static void grow(struct box *box, uint64_t more)
{
	box->size += min_u64(more, UINT64_MAX - box->size);
}

static void lay_out(struct drawing *drawing, uint32_t *order)
{
	const struct profile *profile = drawing->profile;
	size_t count = profile->nodes.count;
	struct box *boxes = drawing->boxes;
	uint32_t deepest = 0;

	for (size_t i = count; i-- > 0;) {
		grow(&boxes[i], profile_value(profile, &profile->nodes.items[i]));
		grow(&boxes[profile->nodes.items[i].parent], i ? boxes[i].size : 0);
		order[i] = (uint32_t)i;
	}
	drawing->scale = boxes[0].size ? (WIDTH - 2 * MARGIN) / (double)boxes[0].size : 0;
	qsort_r(order + 1, count - 1, sizeof(*order), compare_nodes, (void *)profile);
	for (size_t i = 1; i < count; i++) {
		struct box *box = &boxes[order[i]], *parent = &boxes[profile->nodes.items[order[i]].parent];

		box->start = box->next = parent->next;
		box->depth = parent->depth + 1;
		parent->next += box->size;
		deepest = is_drawn(drawing, box) && box->depth > deepest ? box->depth : deepest;
	}
	drawing->height = HEAD + (deepest + 1) * ROW + FOOT;
}

static void add_label(const char *name, double width, struct buf *out)
{
	size_t room = width > 4 ? (size_t)((width - 4) / CHARACTER_WIDTH) : 0, size = strlen(name), cut = 0,
	       characters = 0;

	for (size_t at = 0; at < size; at += max_u64(utf8_length(name + at, size - at), 1))
		cut = characters++ + 2 == room ? at : cut;
	if (characters <= room || room >= 4)
		buf_xml(out, name, characters <= room ? size : cut);
	buf_str(out, characters > room && room >= 4 ? ".." : "");
}

/* The kernel is blue, programs are warm, and threads grey. A name always has the same shade. */
static void add_colour(const struct profile_frame *frame, const char *name, uint32_t depth, struct buf *out)
{
	unsigned shade = (unsigned)(hash_bytes(name, strlen(name), 0) >> 32) % 60;

	if (depth < 2)
		buf_str(out, "rgb(205,205,205)");
	else if (frame->kernel)
		buf_printf(out, "rgb(%u,%u,240)", 110 + shade / 2, 165 + shade / 2);
	else
		buf_printf(out, "rgb(245,%u,%u)", 125 + shade * 3 / 2, 70 + shade / 3);
}

static const char *unit_of(const struct profile *profile)
{
	if (profile->measure == MEASURE_WEIGHT)
		return strcmp(profile->weight_unit, "count") != 0 ? profile->weight_unit : "events";
	return profile->measure == MEASURE_COUNT ? profile->count_unit : "instructions";
}

/* The number of samples says how far to trust the picture, so the title gives that rather than their periods. */
static void add_amount(const struct drawing *drawing, struct buf *out)
{
	const struct profile *profile = drawing->profile;
	uint64_t samples = 0;

	vec_each(node, &profile->nodes)
		samples += node->count;
	if (profile->scope.selection.event)
		buf_printf(out, ": %" PRIu64 " samples ", samples);
	else
		buf_printf(out, ": %" PRIu64 " %s ", drawing->boxes[0].size, unit_of(profile));
}

static void add_box(const struct drawing *drawing, uint32_t index, struct buf *out)
{
	const struct profile *profile = drawing->profile;
	const struct profile_frame *frame = &profile->frames.items[profile->nodes.items[index].frame];
	const char *name = profile->names.data + frame->name;
	const struct box *box = &drawing->boxes[index];
	double x = MARGIN + (double)box->start * drawing->scale, width = (double)box->size * drawing->scale;
	unsigned y = drawing->height - FOOT - (box->depth + 1) * ROW;

	buf_printf(out, "<g class=\"%s\" data-start=\"%" PRIu64 "\" data-size=\"%" PRIu64 "\" data-name=\"",
		   frame->kernel ? "kernel" : "user", box->start, box->size);
	buf_xml(out, name, strlen(name));
	buf_str(out, "\"><title>");
	buf_xml(out, name, strlen(name));
	buf_printf(out, " (%" PRIu64 " %s, %.2f%%)%s</title>", box->size, unit_of(profile),
		   100 * (double)box->size / (double)drawing->boxes[0].size, frame->kernel ? " [kernel]" : "");
	buf_printf(out, "<rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" rx=\"2\" fill=\"", x, y, width,
		   ROW - 1);
	add_colour(frame, name, box->depth, out);
	buf_printf(out, "\"/><text x=\"%.2f\" y=\"%u\">", x + 3, y + 12);
	add_label(name, width, out);
	buf_str(out, "</text></g>\n");
}

static void add_head(const struct drawing *drawing, struct buf *out)
{
	const struct profile *profile = drawing->profile;
	SCOPED_BUF(title);

	buf_escaped(&title, profile->subject, strlen(profile->subject), "");
	add_amount(drawing, &title);
	scope_describe(&profile->scope, &title);
	buf_printf(out,
		   "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		   "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %u\" width=\"100%%\">\n%s"
		   "<rect width=\"100%%\" height=\"100%%\" fill=\"#fcfcfa\"/>\n"
		   "<text id=\"title\" x=\"%d\" y=\"24\" text-anchor=\"middle\">",
		   WIDTH, drawing->height, style, WIDTH / 2);
	buf_xml(out, title.data, profile->scope.selection.event || profile->scope.decoder ? title.size : 0);
	buf_str(out, "</text>\n");
	out->failed |= title.failed;
}

static void add_controls(const struct drawing *drawing, struct buf *out)
{
	buf_printf(
		out,
		"<text id=\"reset\" class=\"button hidden\" x=\"%d\" y=\"48\">Reset zoom</text>\n"
		"<text x=\"%d\" y=\"48\" text-anchor=\"middle\">Click a frame to zoom. Kernel frames are blue.</text>\n"
		"<text id=\"search\" class=\"button\" x=\"%d\" y=\"48\" text-anchor=\"end\">Search</text>\n"
		"<text id=\"details\" x=\"%d\" y=\"%u\"></text>\n"
		"<text id=\"matched\" x=\"%d\" y=\"%u\" text-anchor=\"end\"></text>\n",
		MARGIN, WIDTH / 2, WIDTH - MARGIN, MARGIN, drawing->height - 12, WIDTH - MARGIN, drawing->height - 12);
}

static void draw(struct drawing *drawing, uint32_t *order, struct buf *out)
{
	const char *advice = scope_advice(&drawing->profile->scope);

	lay_out(drawing, order);
	add_head(drawing, out);
	if (!drawing->boxes[0].size) {
		/* Unescaped, so that it reads well with cat too. It is our own text, and has no < or &. */
		buf_printf(out, "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">%s</text>\n</svg>\n", WIDTH / 2, HEAD,
			   advice);
		return;
	}
	add_controls(drawing, out);
	buf_printf(out, "<g id=\"frames\" data-span=\"%d\" data-margin=\"%d\">\n", WIDTH - 2 * MARGIN, MARGIN);
	for (size_t i = 0; i < drawing->profile->nodes.count; i++)
		if (is_drawn(drawing, &drawing->boxes[order[i]]))
			add_box(drawing, order[i], out);
	buf_printf(out, "</g>\n%s</svg>\n", script);
}

static void write_flame(const struct profile *profile, struct buf *out)
{
	struct drawing drawing = { profile, calloc(profile->nodes.count, sizeof(struct box)), 0, 0 };
	uint32_t *order = calloc(profile->nodes.count, sizeof(*order));

	if (drawing.boxes && order)
		draw(&drawing, order, out);
	else
		out->failed = true;
	free(drawing.boxes);
	free(order);
}

struct stream *flame_open(struct scene *scene, const struct selection *selection, struct job *wake)
{
	static const struct profile_format format = { write_flame, .as_recorded = true };

	(void)wake;
	return profile_open(scene, selection, &format);
}
