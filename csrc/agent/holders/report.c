#include "agent/holders/report.h"

#include "agent/holders/sought.h"
#include "agent/text.h"
#include "core/notes.h"

#define MOST_SENT 500    /* branches */
#define FEWEST_OBJECTS 4 /* tensors or foreign objects, for a branch to be sent */
#define FEWEST_HANDLES 3
#define FEWEST_NODES 8
#define MOST_NUMBERS 100 /* of one kind on one branch; they stand for the rest */
#define LONGEST_ROW (3 * LT_LONGEST_FILE)

static struct {
    float worth[LT_MOST_BRANCHES]; /* 1 is enough to be sent */
    uint16_t sent_as[LT_MOST_BRANCHES];
    uint32_t first_find[MOST_SENT + 1]; /* plus one, as in `next_find` */
    float bytes[LT_MOST_SOUGHT_STACKS], counts[LT_MOST_SOUGHT_STACKS];
    const char *list;
    size_t parts;
    lt_text json, row;
    char json_chars[LT_MAX_PAYLOAD - sizeof(lt_note_record)], row_chars[LONGEST_ROW];
    uint32_t next_find[];
} *out;

static void flush(void) {
    if (!out->list)
        return;
    lt_text_add(&out->json, "]}");
    lt_note(0, 0, out->json.chars, out->json.length);
    out->list = NULL;
}

static lt_text *new_row(void) {
    lt_text_cut(&out->row, 0);
    return &out->row;
}

static void send_row(const char *list) {
    if (list != out->list || out->json.length + out->row.length + 8 > out->json.capacity)
        flush();
    if (!out->list) {
        lt_text_cut(&out->json, 0);
        lt_text_add(&out->json, "{\"kind\":\"search part\",\"part\":%zu,\"%s\":[", out->parts++, list);
    }
    lt_text_add(&out->json, "%s%s}", out->list ? "," : "", out->row.chars);
    out->list = list;
}

static void add_text(lt_text *row, const char *key, const char *chars) {
    size_t before = row->length;
    if (!chars)
        return;
    lt_text_add(row, ",\"%s\":", key);
    lt_text_add_quoted(row, chars);
    if (row->overflowed)
        lt_text_cut(row, before);
}

static bool is_told(const lt_find *find, const lt_step *step) {
    return find->kind == LT_FOUND_FOREIGN ? find->value : find->kind != LT_FOUND_TENSOR || step->is_listed;
}

static float worth_of(const lt_find *find, const lt_step *step) {
    if (find->kind == LT_FOUND_BLOCK) /* two blocks at least, unless one is as large as a leak */
        return ((const lt_sought_block *)find->value)->bytes < 1 << 20 ? 0.5f : 1;
    if (find->kind == LT_FOUND_GRAPH)
        return (float)find->value / FEWEST_NODES;
    if (find->kind == LT_FOUND_ADDRESS && !step->is_listed)
        return 0; /* every parameter has one */
    return 1.0f / (find->kind >= LT_FOUND_TENSOR ? FEWEST_OBJECTS : FEWEST_HANDLES);
}

/* Numbers the branches that are sent from 1. The others get the number of the nearest above that is. */
static size_t choose_branches(const lt_walked *walked, const lt_tree *tree) {
    for (const lt_find *find = walked->finds; find < walked->finds + walked->find_count; find++)
        if (is_told(find, &walked->steps[find->step]))
            out->worth[walked->steps[find->step].branch] += worth_of(find, &walked->steps[find->step]);
    for (size_t number = tree->count; --number;)
        out->worth[tree->branches[number].parent] += out->worth[number];
    for (float least = 0.99f;; least *= 1.5f) {
        size_t count = 0;
        for (size_t number = 1; number < tree->count; number++)
            out->sent_as[number] =
                out->worth[number] >= least ? (uint16_t)++count : out->sent_as[tree->branches[number].parent];
        if (count <= MOST_SENT)
            return count;
    }
}

static void send_branch(const lt_branch *branch) {
    lt_text *row = new_row();
    lt_text_add(row, "{\"parent\":%u,\"objects\":%zu", out->sent_as[branch->parent], branch->objects);
    if (branch->length)
        lt_text_add(row, ",\"length\":%zu", branch->length);
    if (branch->capacity >= 0)
        lt_text_add(row, ",\"capacity\":%lld", branch->capacity);
    if (branch->is_users)
        lt_text_add(row, ",\"users\":true");
    add_text(row, "edge", branch->edge);
    add_text(row, "name", branch->name);
    add_text(row, "type", branch->type);
    add_text(row, "module", branch->module);
    add_text(row, "own_name", branch->own_name);
    add_text(row, "file", branch->file);
    send_row("branches");
}

/* "%f" would follow the job's locale. */
static void send_blocks(const char *list, size_t branch, const lt_sought_stack *stack, double bytes, double count) {
    const char *resource = stack->resource == LT_HEAP ? "heap" : stack->resource == LT_PINNED ? "pinned" : "device";
    lt_text_add(new_row(), "{\"branch\":%zu,\"stack\":\"%016llx\",\"resource\":\"%s\",\"bytes\":%llu,\"count\":%zu",
                branch, (unsigned long long)stack->stack, resource, (unsigned long long)bytes, (size_t)count);
    send_row(list);
}

#define EACH_FIND(find, branch, wanted)                                                                                \
    for (uint32_t next_ = out->first_find[branch]; next_; next_ = out->next_find[next_ - 1])                           \
        for (const lt_find *find = &walked->finds[next_ - 1]; find && find->kind == (wanted); find = NULL)

static void send_held(const lt_walked *walked, size_t branch) {
    size_t count;
    const lt_sought_stack *stacks = lt_sought_stacks(&count);
    EACH_FIND (find, branch, LT_FOUND_BLOCK) {
        const lt_sought_block *block = (const lt_sought_block *)find->value;
        out->bytes[block->stack] += block->bytes * walked->steps[find->step].factor;
        out->counts[block->stack]++;
    }
    for (size_t i = 0; i < count; i++)
        if (out->counts[i]) {
            send_blocks("held", branch, &stacks[i], out->bytes[i], out->counts[i]);
            out->bytes[i] = out->counts[i] = 0;
        }
}

static void send_handles(const lt_walked *walked, size_t branch, lt_find_kind kind, const char *of) {
    lt_text *row = new_row();
    size_t count = 0, sent = 0;
    lt_text_add(row, "{\"branch\":%zu,\"of\":\"%s\",\"numbers\":[", branch, of);
    EACH_FIND (find, branch, kind)
        count += walked->steps[find->step].factor;
    size_t every = count / MOST_NUMBERS + 1, seen = 0;
    EACH_FIND (find, branch, kind)
        if (seen++ % every == 0)
            lt_text_add(row, "%s%zu", sent++ ? "," : "", (size_t)find->value);
    lt_text_add(row, "],\"count\":%zu", count);
    if (count)
        send_row("handles");
}

static void send_count(size_t branch, const char *of, size_t count, const char *library) {
    lt_text *row = new_row();
    lt_text_add(row, "{\"branch\":%zu,\"of\":\"%s\",\"count\":%zu", branch, of, count);
    add_text(row, "library", library);
    if (count)
        send_row("unseen");
}

static void send_unseen(const lt_walked *walked, const lt_tree *tree, size_t branch) {
    size_t tensors = 0, views = 0, nodes = 0, foreign[LT_MOST_LIBRARIES] = {0};
    EACH_FIND (find, branch, LT_FOUND_TENSOR)
        tensors += walked->steps[find->step].factor;
    EACH_FIND (find, branch, LT_FOUND_VIEW)
        views += walked->steps[find->step].factor;
    EACH_FIND (find, branch, LT_FOUND_GRAPH)
        nodes += walked->steps[find->step].factor * find->value;
    EACH_FIND (find, branch, LT_FOUND_FOREIGN)
        foreign[find->value] += walked->steps[find->step].factor;
    send_count(branch, "tensors", tensors, NULL);
    send_count(branch, "views", views, NULL);
    send_count(branch, "nodes", nodes, NULL);
    for (size_t library = 1; library < LT_MOST_LIBRARIES; library++)
        if (foreign[library])
            send_count(branch, "objects", foreign[library], tree->libraries[library]);
}

static void send_finds(const lt_walked *walked, const lt_tree *tree, size_t branches) {
    for (uint32_t number = 0; number < walked->find_count; number++) {
        const lt_step *step = &walked->steps[walked->finds[number].step];
        if (is_told(&walked->finds[number], step)) {
            out->next_find[number] = out->first_find[out->sent_as[step->branch]];
            out->first_find[out->sent_as[step->branch]] = number + 1;
        }
    }
    for (size_t branch = 0; branch <= branches; branch++)
        send_held(walked, branch);
    for (size_t branch = 0; branch <= branches; branch++) {
        send_handles(walked, branch, LT_FOUND_ADDRESS, "addresses");
        send_handles(walked, branch, LT_FOUND_DESCRIPTOR, "descriptors");
        send_handles(walked, branch, LT_FOUND_THREAD, "threads");
        send_handles(walked, branch, LT_FOUND_CHILD, "children");
    }
    for (size_t branch = 0; branch <= branches; branch++)
        send_unseen(walked, tree, branch);
}

void lt_report_search(const lt_walked *walked, const lt_tree *tree, lt_extent extent) {
    size_t size = sizeof *out + walked->find_count * sizeof *out->next_find, stack_count;
    if (!(out = lt_pages(size)))
        return;
    out->json = lt_text_in(out->json_chars, sizeof out->json_chars);
    out->row = lt_text_in(out->row_chars, sizeof out->row_chars);
    const lt_sought_stack *stacks = lt_sought_stacks(&stack_count);
    for (const lt_sought_stack *one = stacks; one < stacks + stack_count; one++)
        send_blocks("sought", 0, one, one->bytes, one->count);
    size_t branches = choose_branches(walked, tree);
    for (size_t number = 1, sent = 0; number < tree->count; number++)
        if (out->sent_as[number] > sent) {
            send_branch(&tree->branches[number]);
            sent++;
        }
    send_finds(walked, tree, branches);
    flush();
    lt_notef(0, 0, "{\"kind\":\"search\",\"parts\":%zu,\"reach\":\"%s\",\"graphs\":\"%s\",\"purpose\":\"%s\"}",
             out->parts, extent.reach, extent.graphs, extent.purpose);
    lt_release_pages(out, size);
}
