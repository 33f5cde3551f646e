#include "agent/holders/growth.h"

#include <string.h>

#include "agent/frames.h"
#include "agent/holders/modules.h"
#include "agent/turns.h"
#include "core/blocks.h"
#include "core/ring.h"
#include "core/sampler.h"

#define MOST_STACKS 8192
#define SLOTS (2 * MOST_STACKS)
#define MOST_BLOCKS (1u << 19) /* only a small sampling interval gives more, and reading them would be a long pause */
#define IMPORTING 20           /* modules since the last look */
#define IMPORT_SECONDS 1       /* that one module may take */
#define NEWS_BYTES (1 << 20)   /* a quarter of the least that the verdict calls a leak */
#define NEWS_HANDLES 3
#define FIRST_RISES 4  /* the growth of a stack that has risen only once is divided by this */
#define NEWS_RATIO 1.5 /* of the growth now to the growth at the last search */
#define LARGE_STACK_BYTES (4 << 20)
#define PEAK_NEWS_BYTES (32 << 20)
#define OF_TESTS (1u << 31) /* set in the labels of tests (agent/loop/suite.py) */

typedef struct {
    float now, before[2]; /* at the last three looks */
    float high;           /* the most that has lasted */
    float base;           /* what came with imports and the first rise */
    float searched;       /* `high` at the last search */
    float at_peak;        /* `now` at the last search for a peak, if that was its most */
    float rose_at;        /* seconds into the process */
    uint16_t rises;
} level;

typedef struct {
    uint64_t stack;
    level level;
    float left; /* by tests, when that was last summed */
    uint8_t resource;
    int16_t position; /* among the sought, plus one */
} stack;

typedef struct {
    size_t count;
    uint16_t index[SLOTS];
    stack stacks[MOST_STACKS];
} table;

static table *known;
static level handles;
static float most_seen; /* of a peak that has not been searched */
static bool has_news, has_peak_news, counts_at_once;
static lt_purpose seeking;

double lt_weight_of(const lt_block *block) {
    double bytes = (double)block->size;
    if (block->coarseness == LT_EXACT || !block->size)
        return bytes;
    return bytes / lt_chance_of_sampling(block->size, block->coarseness);
}

static uint16_t *slot_of(uint64_t key, unsigned resource) {
    for (uint64_t i = key + resource;; i++) {
        uint16_t *slot = &known->index[i % SLOTS];
        if (!*slot || (known->stacks[*slot - 1].stack == key && known->stacks[*slot - 1].resource == resource))
            return slot;
    }
}

/* NULL for a pool's chunk, or if the table is full. */
static stack *stack_of(const lt_block *block) {
    if (LT_ACCOUNT_LEVEL(block->account) != LT_LIVE)
        return NULL;
    uint16_t *slot = slot_of(block->stack, LT_ACCOUNT_RESOURCE(block->account));
    if (!*slot && known->count < MOST_STACKS) {
        known->stacks[known->count++] = (stack){block->stack, .resource = LT_ACCOUNT_RESOURCE(block->account)};
        *slot = (uint16_t)known->count;
    }
    return *slot ? &known->stacks[*slot - 1] : NULL;
}

static void add_block(uintptr_t address, const lt_block *block, void *unused) {
    (void)address, (void)unused;
    stack *one = stack_of(block);
    if (one)
        one->level.now += (float)lt_weight_of(block);
}

static void forget_empty_stacks(void) {
    size_t count = known->count;
    known->count = 0;
    memset(known->index, 0, sizeof known->index);
    for (const stack *one = known->stacks; one < known->stacks + count; one++)
        if (one->level.now) {
            known->stacks[known->count++] = *one;
            *slot_of(one->stack, one->resource) = (uint16_t)known->count;
        }
}

static void advance(level *level, float now) {
    level->before[1] = level->before[0];
    level->before[0] = level->now;
    level->now = now;
}

/* The middle one of three, and not the least: what a line replaces may be at another of its stacks for a moment. */
static float lasting(const level *level) {
    float low = level->before[0], high = level->before[1];
    if (low > high)
        low = high, high = level->before[0];
    return counts_at_once ? level->now : level->now < low ? low : level->now > high ? high : level->now;
}

static void note_rise(level *level, bool importing, float age) {
    float reached = importing ? level->now : lasting(level);
    if (reached <= level->high)
        return;
    level->high = reached;
    if (!level->rises)
        level->base = reached;
    if (importing && !level->rises)
        level->searched = reached;
    if (importing)
        return;
    level->rises += level->rises < UINT16_MAX;
    level->rose_at = age;
}

/* One large rise is a model or a dataset. One small one may be the first sample of a leak that has many stacks. */
static bool may_leak(const level *level) {
    return level->rises > 1 || (level->rises && (counts_at_once || level->high <= 2 * lt_settings.sample_bytes));
}

static float news_of(const level *level) {
    bool by_half = level->high - level->base >= NEWS_RATIO * (level->searched - level->base);
    float known = level->rises > 1 && level->base > level->searched ? level->base : level->searched;
    return may_leak(level) && by_half ? (level->high - known) / (level->rises > 1 ? 1 : FIRST_RISES) : 0;
}

static float peak_news_of(const level *level, float held) {
    return held >= LARGE_STACK_BYTES && held >= 2 * level->at_peak ? held - level->at_peak : 0;
}

/* What one look alone has seen may not have reached its variable yet, so it only hastens the next. */
static void note_peak(void) {
    float seen = 0, lasted = 0;
    for (const stack *one = known->stacks; one < known->stacks + known->count; one++) {
        const level *level = &one->level;
        seen += peak_news_of(level, level->now);
        lasted += peak_news_of(level, level->now < level->before[0] ? level->now : level->before[0]);
    }
    has_peak_news = lasted >= PEAK_NEWS_BYTES;
    if (seen >= PEAK_NEWS_BYTES && seen > 2 * most_seen) {
        most_seen = seen;
        lt_turns_alert();
    }
}

static float growth_of(const level *level) {
    return level->rises > 1 && level->now > level->base ? level->now - level->base : 0;
}

static bool is_beneath_an_import(void) {
    for (uintptr_t frame = lt_innermost_frame(py.PyThreadState_Get()); frame;) {
        const py_object *code = lt_leave_frame(&frame);
        if (code && lt_author_of(lt_code_file(code)) == LT_IMPORTERS)
            return true;
    }
    return false;
}

/* Everything grows during imports. But a job may also do all its work in a module that is being imported. */
static bool is_importing(void) {
    static size_t modules;
    static double added_at;
    size_t before = modules;
    if ((modules = lt_modules_count()) > before)
        added_at = lt_seconds();
    return modules > before + IMPORTING || (lt_seconds() < added_at + IMPORT_SECONDS && is_beneath_an_import());
}

static void look(bool at_once) {
    static bool was_importing;
    bool importing = is_importing();
    /* The first look after the imports sees all that they left, and the budget is better saved for the work. */
    if (importing && !at_once) {
        was_importing = true;
        has_news = has_peak_news = false;
        return;
    }
    if (!known && !(known = lt_pages(sizeof *known)))
        return;
    importing |= was_importing;
    was_importing = false;
    counts_at_once = at_once;
    float age = (float)lt_process_age(), news = 0;
    if (known->count > MOST_STACKS * 3 / 4)
        forget_empty_stacks();
    for (stack *one = known->stacks; one < known->stacks + known->count; one++)
        advance(&one->level, 0);
    lt_blocks_each(add_block, NULL);
    for (stack *one = known->stacks; one < known->stacks + known->count; one++) {
        note_rise(&one->level, importing, age);
        news += news_of(&one->level);
    }
    advance(&handles, lt_ring() ? (float)__atomic_load_n(&lt_ring()->handles, __ATOMIC_RELAXED) : 0);
    note_rise(&handles, importing, age);
    has_news = !importing && (news >= NEWS_BYTES || (handles.rises > 1 && news_of(&handles) >= NEWS_HANDLES));
    if (has_news)
        lt_turns_alert();
    note_peak();
}

void lt_growth_begin(void) {
    if (known)
        lt_release_pages(known, sizeof *known);
    known = NULL;
    handles = (level){0};
    has_news = has_peak_news = false;
    most_seen = 0;
}

void lt_growth_look(void) {
    if (lt_blocks_count() <= MOST_BLOCKS)
        look(false);
    else
        has_news = has_peak_news = false;
}

void lt_growth_look_once(void) {
    look(true);
}

bool lt_growth_is_news(void) {
    return has_news;
}

/* It goes by the high, since memory that two stacks replace in turn may be at the other one now. */
static float growth_since(const level *level, double time) {
    return level->rises && level->rose_at > time ? level->high - (level->rises > 1 ? level->base : 0) : 0;
}

bool lt_growth_is_recent(void) {
    double middle = lt_process_age() / 2, bytes = 0;
    for (size_t i = 0; known && i < known->count; i++)
        bytes += growth_since(&known->stacks[i].level, middle);
    return bytes >= NEWS_BYTES || (lt_handles_grow() && growth_since(&handles, middle) >= NEWS_HANDLES);
}

static bool handles_are_assumed;

bool lt_handles_grow(void) {
    return handles.rises > 1 || handles_are_assumed || seeking == LT_FOR_TESTS;
}

void lt_assume_handles_grow(bool assumed) {
    handles_are_assumed = assumed;
}

bool lt_peak_is_news(void) {
    return has_peak_news;
}

static size_t choose_large(lt_sought_stack *stacks) {
    size_t count = 0;
    has_peak_news = false;
    most_seen = 0;
    for (stack *one = known->stacks; one < known->stacks + known->count; one++) {
        one->position = 0;
        if (one->level.now < LARGE_STACK_BYTES || count == LT_MOST_SOUGHT_STACKS)
            continue;
        stacks[count++] = (lt_sought_stack){.stack = one->stack, .resource = one->resource};
        one->position = (int16_t)count;
        if (one->level.now > one->level.at_peak)
            one->level.at_peak = one->level.now;
    }
    return count;
}

static size_t choose_rising(lt_sought_stack *stacks, size_t count, unsigned rises, float bytes) {
    for (stack *one = known->stacks; one < known->stacks + known->count && count < LT_MOST_SOUGHT_STACKS; one++)
        if (!one->position && one->level.now >= bytes && one->level.rises >= rises && may_leak(&one->level)) {
            stacks[count++] = (lt_sought_stack){one->stack, one->resource, .grown = growth_of(&one->level)};
            one->position = (int16_t)count;
        }
    return count;
}

static void add_left(uintptr_t address, const lt_block *block, void *unused) {
    (void)address, (void)unused;
    stack *one = block->label & OF_TESTS ? stack_of(block) : NULL;
    if (one)
        one->left += (float)lt_weight_of(block);
}

/* Where there are too many, the large come first. */
static size_t choose_left(lt_sought_stack *stacks) {
    size_t count = 0;
    for (stack *one = known->stacks; one < known->stacks + known->count; one++)
        one->position = 0, one->left = 0;
    lt_blocks_each(add_left, NULL);
    for (unsigned bytes = LARGE_STACK_BYTES; bytes; bytes /= 4)
        for (stack *one = known->stacks; one < known->stacks + known->count; one++)
            if (!one->position && one->left >= (float)bytes && count < LT_MOST_SOUGHT_STACKS) {
                stacks[count++] = (lt_sought_stack){one->stack, one->resource, .grown = one->left};
                one->position = (int16_t)count;
            }
    return count;
}

size_t lt_growth_choose(lt_sought_stack *stacks, lt_purpose purpose) {
    seeking = purpose;
    if (purpose == LT_FOR_TESTS)
        return known || (known = lt_pages(sizeof *known)) ? choose_left(stacks) : 0;
    if (purpose == LT_FOR_PEAK)
        return known ? choose_large(stacks) : 0;
    size_t count = 0;
    has_news = false;
    handles.searched = handles.high;
    if (!known)
        return 0;
    for (stack *one = known->stacks; one < known->stacks + known->count; one++) {
        one->position = 0;
        one->level.searched = one->level.high;
    }
    /* Where there are too many, the large come first, and then those that have risen most often. */
    count = choose_rising(stacks, count, 1, NEWS_BYTES);
    for (unsigned rises = 16; rises; rises /= 2)
        count = choose_rising(stacks, count, rises, 1);
    return count;
}

void lt_growth_end_search(void) {
    seeking = LT_FOR_GROWTH;
}

int lt_growth_position_of(const lt_block *block) {
    if (!known || LT_ACCOUNT_LEVEL(block->account) != LT_LIVE ||
        (seeking == LT_FOR_TESTS && !(block->label & OF_TESTS)))
        return -1;
    uint16_t number = *slot_of(block->stack, LT_ACCOUNT_RESOURCE(block->account));
    return number ? known->stacks[number - 1].position - 1 : -1;
}
