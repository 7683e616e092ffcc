#include "backend/symbols/dwarf_name.h"

#include "backend/machine/function_name.h"

#include <dwarf.h>

/* A damaged file may nest without end, or refer in a circle. */
#define MAX_STEPS 32

static const char *string_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *linkage_name(Dwarf_Die *die)
{
	const char *name = string_of(die, DW_AT_linkage_name);

	return name ? name : string_of(die, DW_AT_MIPS_linkage_name);
}

static void add_demangled(const char *name, struct buf *out)
{
	SCOPED_BUF(room);

	buf_str(out, function_name(name, &room));
	out->failed |= room.failed;
}

/* Only the declaration lies inside the function's namespaces and classes. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
	Dwarf_Attribute link;

	for (int i = 0; i < MAX_STEPS; i++)
		if (!(dwarf_attr(&die, DW_AT_abstract_origin, &link) || dwarf_attr(&die, DW_AT_specification, &link)) ||
		    !dwarf_formref_die(&link, &die))
			break;
	return die;
}

/* Moves `scope` down to its child that is or holds `target`. Entries lie in the file in the order of a walk. */
static bool step_towards(Dwarf_Die *scope, Dwarf_Die *target)
{
	Dwarf_Die next;

	if (dwarf_child(scope, &next))
		return false;
	do
		*scope = next;
	while (!dwarf_siblingof(scope, &next) && dwarf_dieoffset(&next) <= dwarf_dieoffset(target));
	return true;
}

static void add_scope(Dwarf_Die *scope, struct buf *out, size_t start)
{
	const char *name = string_of(scope, DW_AT_name);

	switch (dwarf_tag(scope)) {
	case DW_TAG_namespace:
		buf_printf(out, "%s::", name ? name : "(anonymous namespace)");
		break;
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
		buf_printf(out, "%s::", name ? name : "{unnamed type}");
		break;
	case DW_TAG_subprogram:
		if (linkage_name(scope)) {
			out->size = start;
			add_demangled(linkage_name(scope), out);
		} else {
			buf_str(out, name ? name : "{unnamed}");
		}
		buf_str(out, "::");
		break;
	default:
		break;
	}
}

void dwarf_function_name(Dwarf_Die *function, struct buf *out)
{
	const char *name = linkage_name(function);
	size_t start = out->size;
	Dwarf_Die declaration, scope;
	int language;

	if (name) {
		add_demangled(name, out);
		return;
	}
	/* gcc gives no mangled name to a C++ function that is local to its file, so we put its scopes before it. */
	name = string_of(function, DW_AT_name);
	declaration = declaration_of(*function);
	if (!name || !dwarf_diecu(&declaration, &scope, NULL, NULL))
		return;
	language = dwarf_srclang(&scope);
	if (language != DW_LANG_C89 && language != DW_LANG_C99 && language != DW_LANG_C11)
		for (int i = 0; i < MAX_STEPS && step_towards(&scope, &declaration) && scope.addr != declaration.addr;
		     i++)
			add_scope(&scope, out, start);
	buf_str(out, name);
}
