#include "agent/holders/branches.h"

#include "agent/frames.h"
#include "agent/holders/attributes.h"
#include "agent/holders/modules.h"
#include "agent/turns.h"
#include "stacks/modules.h"

#define SLOTS (2 * LT_MOST_BRANCHES)
#define TEXT_BYTES (2u << 20)
#define DEEPEST 40
#define LONGEST_KEY 40
#define FEW_ITEMS 8   /* in a container of these, each has a branch of its own */
#define FEW_NAMES 64  /* and so in a dictionary whose keys are names */
#define FEW_FIELDS 16 /* or in one that is itself one of many */

static struct {
    size_t count, text_length, library_count;
    const char *libraries[LT_MOST_LIBRARIES];
    struct {
        const py_type *type;
        uintptr_t library;
    } types[256];
    uint16_t index[SLOTS];
    lt_branch branches[LT_MOST_BRANCHES];
    char text[TEXT_BYTES];
} *tree;

static const char *kept(const char *chars) {
    size_t size = strlen(chars) + 1;
    if (size == 1 || tree->text_length + size > TEXT_BYTES)
        return NULL;
    tree->text_length += size;
    return memcpy(tree->text + tree->text_length - size, chars, size);
}

static const char *kept_str(py_object *str) {
    LT_TEXT(text, LT_LONGEST_FILE);
    lt_text_add_str(&text, str);
    return kept(text.chars);
}

static const char *name_key(py_object *key, lt_text *name) {
    int overflow = 1;
    long long number = lt_is_exactly(key, "int") ? py.PyLong_AsLongLongAndOverflow(key, &overflow) : 0;
    if (!overflow)
        lt_text_add(name, "%lld", number);
    else if (lt_is_exactly(key, "str") && lt_length_of(key) <= LONGEST_KEY)
        lt_text_add_str(name, key);
    return !overflow ? "index" : name->length ? "key" : "item";
}

static const char *name_unnamed(py_object *parent, py_object *child, lt_text *name) {
    if (!lt_frame_in(parent))
        return lt_add_attribute_name(name, parent, child) ? "attribute" : "unnamed";
    lt_text_add_str(name, lt_variable_name(lt_frame_in(parent), child));
    return name->length ? "variable" : "unnamed";
}

/* Writes the name of the reference that led to a step, and returns its kind as the trace has it. */
static const char *name_edge(const lt_step *step, py_object *parent, lt_text *name) {
    static const char *const kinds[] = {
        [LT_VARIABLE] = "variable",   [LT_ATTRIBUTE] = "attribute", [LT_KEYWORD] = "default",
        [LT_CLOSURE] = "closure",     [LT_DEFAULT] = "default",     [LT_BASE] = "base",
        [LT_INDEX] = "index",         [LT_MEMBER] = "item",         [LT_MODULE_ROOT] = "module",
        [LT_FRAME_ROOT] = "frame",    [LT_EXIT_ROOT] = "atexit",    [LT_NATIVE_ROOT] = "native",
        [LT_GARBAGE_ROOT] = "garbage"};
    lt_edge edge = step->edge;
    if (edge == LT_UNNAMED)
        return name_unnamed(parent, step->object, name);
    if (edge == LT_KEY)
        return name_key((py_object *)step->name, name);
    if (edge == LT_VARIABLE || edge == LT_ATTRIBUTE || edge == LT_KEYWORD)
        lt_text_add_str(name, (py_object *)step->name);
    else if (edge == LT_CLOSURE || edge == LT_DEFAULT)
        lt_text_add_str(
            name, (edge == LT_CLOSURE ? lt_free_variable_name : lt_default_argument_name)(parent, (ssize_t)step->name));
    else if (edge == LT_INDEX)
        lt_text_add(name, "%zu", (size_t)step->name);
    else if (edge == LT_MODULE_ROOT)
        lt_text_add_str(name, lt_find_name(step->object, "__name__"));
    else if (edge == LT_FRAME_ROOT)
        lt_text_add_str(name, lt_code_name(lt_frame_code((uintptr_t)step->object)));
    return kinds[edge];
}

static void describe_code(lt_branch *branch, const py_object *code) {
    if (!code) /* the garbage collector has cleared its function */
        return;
    branch->own_name = kept_str(lt_code_name(code));
    branch->file = kept_str(lt_code_file(code));
    branch->is_users = lt_author_of(lt_code_file(code)) == LT_USERS;
}

static void describe_class(lt_branch *branch, const py_type *class) {
    branch->module = kept_str(lt_module_name_of(class));
    branch->is_users = lt_is_users_module(lt_module_name_of(class));
}

static void describe_object(lt_branch *branch, py_object *object) {
    lt_object_kind kind = lt_kind_of(object);
    branch->type = kept(kind == LT_CACHE ? "lru_cache" : lt_type_name(object->type));
    branch->length = lt_length_of(object);
    branch->capacity = lt_capacity_of(object);
    describe_class(branch, kind == LT_CLASS ? (py_type *)object : object->type);
    py_object *function = kind == LT_CACHE ? lt_attribute(object, "__wrapped__") : object;
    if (function && function->type == (py_type *)py.function_type)
        describe_code(branch, py.PyFunction_GetCode(function));
    else if (lt_frame_in(object))
        describe_code(branch, lt_frame_code(lt_frame_in(object)));
    if (kind == LT_CLASS || kind == LT_CACHE)
        branch->own_name =
            kept_str(kind == LT_CLASS ? lt_qualified_name_of((py_type *)object) : lt_attribute(object, "__qualname__"));
}

static void describe(lt_branch *branch, const lt_step *step) {
    if (step->edge == LT_MODULE_ROOT) {
        branch->file = kept_str(lt_find_name(step->object, "__file__"));
        branch->is_users = lt_is_users_module(lt_find_name(step->object, "__name__"));
    } else if (step->edge == LT_FRAME_ROOT) {
        describe_code(branch, lt_frame_code((uintptr_t)step->object));
    } else if (step->object) {
        describe_object(branch, step->object);
    }
}

/* Whether an item is one of many that are alike, and not a field of a record. */
static bool is_one_of_many(const lt_step *step, const lt_step *parent, const lt_branch *above) {
    if (!lt_is_item(step->edge))
        return false;
    if (step->edge == LT_MEMBER)
        return true;
    bool has_name = step->edge == LT_KEY && lt_is_str(step->name);
    size_t few = above->is_one_of_many ? (has_name ? FEW_FIELDS : 0) : has_name ? FEW_NAMES : FEW_ITEMS;
    return lt_length_of(parent->object) > few;
}

/* So deep a step is a link of a chain, and goes back to the branch of the last link like it. */
static uint16_t earlier_link(uint16_t above, uint64_t key) {
    for (uint16_t number = above; number; number = tree->branches[number].parent)
        if (tree->branches[number].key == key)
            return number;
    return above;
}

static uint16_t branch_of(const lt_step *step, const lt_step *parent) {
    uint16_t number = parent ? parent->branch : 0;
    const lt_branch *above = &tree->branches[number];
    bool many = parent && is_one_of_many(step, parent, above);
    LT_TEXT(name, LT_LONGEST_NAME);
    const char *edge = many ? NULL : name_edge(step, parent ? parent->object : NULL, &name);
    const void *type = step->edge == LT_FRAME_ROOT ? lt_frame_code((uintptr_t)step->object)
                       : step->object              ? &step->object->type->head
                                                   : NULL;
    uint64_t key = lt_mix(lt_mix(lt_hash_chars(name.chars, name.length), (uintptr_t)edge), (uintptr_t)type);
    uint16_t *slot = &tree->index[lt_mix(key, number) % SLOTS];
    for (; *slot; slot = &tree->index[(size_t)(slot + 1 - tree->index) % SLOTS])
        if (tree->branches[*slot].key == key && tree->branches[*slot].parent == number)
            return *slot;
    if (above->depth == DEEPEST || tree->count == LT_MOST_BRANCHES)
        return earlier_link(number, key);
    edge = many ? name_edge(step, parent->object, &name) : edge;
    lt_branch *new = &tree->branches[tree->count];
    *new = (lt_branch){edge, kept(name.chars), .parent = number, .depth = above->depth + 1, .key = key, .capacity = -1};
    new->is_one_of_many = many || above->is_one_of_many;
    describe(new, step);
    return *slot = (uint16_t)tree->count++;
}

static void add_file_of(const py_type *type, lt_text *file) {
    lt_module library;
    if (type->flags & PY_HEAP_TYPE)
        lt_text_add_str(file, lt_find_name(lt_module_named(lt_module_name_of(type)), "__file__"));
    else if (lt_module_at((uintptr_t)type, &library))
        lt_text_add(file, "%s", library.path);
}

/* Number 0 is none. The standard library's types keep nothing out of sight that is worth the trace's room. */
static uintptr_t library_of(const py_type *type) {
    __typeof__(*tree->types) *known = &tree->types[lt_hash_address(type) % LT_COUNT(tree->types)];
    if (known->type == type)
        return known->library;
    LT_TEXT(file, LT_LONGEST_FILE);
    add_file_of(type, &file);
    size_t number = 1;
    while (number < tree->library_count && strcmp(tree->libraries[number], file.chars) != 0)
        number++;
    if (number == tree->library_count && number < LT_MOST_LIBRARIES && !strstr(file.chars, "/lib-dynload/"))
        tree->library_count += (tree->libraries[number] = kept(file.chars)) != NULL;
    known->type = type;
    return known->library = number < tree->library_count ? number : 0;
}

static void mark_ways_to_finds(lt_walked *walked) {
    for (lt_find *find = walked->finds; find < walked->finds + walked->find_count; find++) {
        if (find->kind == LT_FOUND_FOREIGN && !(find->value = library_of((const py_type *)find->value)))
            continue;
        for (lt_step *step = &walked->steps[find->step]; !step->leads_to_find; step = &walked->steps[step->parent]) {
            step->leads_to_find = true;
            if (lt_is_root(step->edge))
                break;
        }
    }
}

bool lt_branches_begin(lt_walked *walked, double deadline, lt_tree *result) {
    if (!(tree = lt_pages(sizeof *tree)))
        return false;
    tree->count = tree->library_count = 1;
    mark_ways_to_finds(walked);
    size_t done = 0;
    bool late = false;
    for (lt_step *step = walked->steps; step < walked->steps + walked->step_count; step++) {
        if (!step->leads_to_find)
            continue;
        late = late || lt_is_late(++done, deadline);
        const lt_step *parent = lt_is_root(step->edge) ? NULL : &walked->steps[step->parent];
        unsigned factor =
            parent && !step->is_shared ? parent->factor * (lt_is_item(step->edge) ? parent->spread : 1u) : 1;
        step->factor = factor < UINT8_MAX ? (uint8_t)factor : UINT8_MAX;
        step->branch = parent && (late || step->edge == LT_PART) ? parent->branch : branch_of(step, parent);
        if (!parent || step->branch != parent->branch || tree->branches[step->branch].depth == DEEPEST)
            tree->branches[step->branch].objects += step->factor;
    }
    *result = (lt_tree){tree->branches, tree->count, tree->libraries};
    return true;
}

void lt_branches_end(void) {
    lt_release_pages(tree, sizeof *tree);
    tree = NULL;
}
