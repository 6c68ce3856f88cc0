#include "index/expr/regex.h"

#include "index/expr/characters.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/*
 * PCRE2's own match limit starts again at each place in the value, so it does not bound a search.
 * A callout before each item of the pattern counts the work instead, and checks for cancellation.
 */
enum {
    BASE_STEPS = 20 * 1000 * 1000,
    STEPS_PER_BYTE = 100,
    BYTES_SCANNED_PER_STEP = 8,
    STEPS_BETWEEN_CHECKS = 100 * 1000,
    FIRST_STACK_SIZE = 32 << 10,
    MEMORY_LIMIT = 64 << 20,
};

/*
 * The callouts cost more than most searches do. On a short value the match limit is bound enough,
 * so that is first searched without them, and is charged a fixed number of steps.
 */
enum {
    SHORT_VALUE = 256,
    SHORT_MATCH_LIMIT = 1000,
    SHORT_STEPS_PER_BYTE = 16,
};

/*
 * PCRE2 cannot match a byte of invalid UTF-8, so each such byte is replaced before the search by a
 * private-use character, which no letter matches. If the pattern has a \x escape, the code point
 * with the byte's own number is used instead, so that \x80 finds the byte 0x80.
 */
enum {
    PRIVATE_CHARACTERS = 0x10FE00
};

struct Regex {
    pcre2_code *code;
    pcre2_code *without_callouts; /* NULL where there is no JIT */
    gunichar invalid_byte_base;
};

struct RegexScratch {
    pcre2_match_data *match;
    pcre2_match_context *context;
    pcre2_match_context *short_context;
    pcre2_jit_stack *stack;
    uint64_t steps; /* counts across searches, so that many short ones can be cancelled */
    uint64_t next_check;
    uint64_t last_step;
    size_t position;
    Cancellation *cancellation;
    Error *error;
};

Regex *regex_new(Bytes pattern, Error *error) {
    const char *text = pattern.size > 0 ? (const char *)pattern.data : "";
    uint32_t options = PCRE2_AUTO_CALLOUT | PCRE2_NEVER_BACKSLASH_C;
    if (g_utf8_validate_len(text, pattern.size, NULL)) {
        options |= PCRE2_UTF | PCRE2_UCP;
    }
    int failure = 0;
    size_t offset = 0;
    bool names_bytes = memmem(text, pattern.size, "\\x", 2) != NULL;
    Regex regex = {
        .code = pcre2_compile((PCRE2_SPTR)text, pattern.size, options, &failure, &offset, NULL),
        .invalid_byte_base = names_bytes ? 0 : PRIVATE_CHARACTERS,
    };
    if (regex.code == NULL) {
        PCRE2_UCHAR reason[200];
        pcre2_get_error_message(failure, reason, sizeof reason);
        error_set(error, EINVAL, "%s, after %zu bytes of the regex; write it as PCRE2 does", reason,
                  offset);
        return NULL;
    }
    /* Where there is no JIT, PCRE2 interprets the pattern. */
    pcre2_jit_compile(regex.code, PCRE2_JIT_COMPLETE);
    regex.without_callouts = pcre2_compile((PCRE2_SPTR)text, pattern.size,
                                           options & ~PCRE2_AUTO_CALLOUT, &failure, &offset, NULL);
    if (pcre2_jit_compile(regex.without_callouts, PCRE2_JIT_COMPLETE) != 0) {
        g_clear_pointer(&regex.without_callouts, pcre2_code_free);
    }
    return g_memdup2(&regex, sizeof regex);
}

void regex_free(Regex *regex) {
    pcre2_code_free(regex->code);
    pcre2_code_free(regex->without_callouts);
    g_free(regex);
}

static size_t code_memory(const pcre2_code *code) {
    size_t pattern = 0;
    size_t machine_code = 0;
    pcre2_pattern_info(code, PCRE2_INFO_SIZE, &pattern);
    pcre2_pattern_info(code, PCRE2_INFO_JITSIZE, &machine_code);
    return pattern + machine_code;
}

size_t regex_memory(const Regex *regex) {
    size_t without_callouts =
        regex->without_callouts != NULL ? code_memory(regex->without_callouts) : 0;
    return code_memory(regex->code) + without_callouts;
}

/* Returns false if the work is cancelled. */
static bool add_steps(RegexScratch *scratch, uint64_t steps) {
    scratch->steps += steps;
    if (scratch->steps < scratch->next_check) {
        return true;
    }
    scratch->next_check = scratch->steps + STEPS_BETWEEN_CHECKS;
    return cancellation_check(scratch->cancellation, scratch->error);
}

static int count_step(pcre2_callout_block *block, void *context) {
    RegexScratch *scratch = context;
    size_t position = block->current_position;
    size_t scanned = position - MIN(position, scratch->position);
    scratch->position = position;
    if (!add_steps(scratch, 1 + scanned / BYTES_SCANNED_PER_STEP)) {
        return PCRE2_ERROR_CALLOUT;
    }
    return scratch->steps > scratch->last_step ? PCRE2_ERROR_CALLOUT : 0;
}

RegexScratch *regex_scratch_new(void) {
    RegexScratch *scratch = g_new0(RegexScratch, 1);
    scratch->match = pcre2_match_data_create(1, NULL);
    scratch->context = pcre2_match_context_create(NULL);
    scratch->stack = pcre2_jit_stack_create(FIRST_STACK_SIZE, MEMORY_LIMIT, NULL);
    if (scratch->context != NULL) {
        pcre2_set_callout(scratch->context, count_step, scratch);
        pcre2_set_match_limit(scratch->context, UINT32_MAX);
        pcre2_set_heap_limit(scratch->context, MEMORY_LIMIT >> 10);
        pcre2_jit_stack_assign(scratch->context, NULL, scratch->stack);
    }
    scratch->short_context = pcre2_match_context_create(NULL);
    if (scratch->short_context != NULL) {
        pcre2_set_match_limit(scratch->short_context, SHORT_MATCH_LIMIT);
        pcre2_jit_stack_assign(scratch->short_context, NULL, scratch->stack);
    }
    return scratch;
}

void regex_scratch_free(RegexScratch *scratch) {
    pcre2_match_data_free(scratch->match);
    pcre2_match_context_free(scratch->context);
    pcre2_match_context_free(scratch->short_context);
    pcre2_jit_stack_free(scratch->stack);
    g_free(scratch);
}

static bool is_ascii(Bytes value) {
    uint64_t bits = 0;
    size_t at = 0;
    for (; at + sizeof bits <= value.size; at += sizeof bits) {
        uint64_t word = 0;
        memcpy(&word, value.data + at, sizeof word);
        bits |= word;
    }
    if (at > 0) {
        /* The last word overlaps the one before, which spares a loop whose end is hard to guess. */
        uint64_t word = 0;
        memcpy(&word, value.data + value.size - sizeof word, sizeof word);
        bits |= word;
        at = value.size;
    }
    for (; at < value.size; at++) {
        bits |= value.data[at];
    }
    return (bits & UINT64_C(0x8080808080808080)) == 0;
}

static int run_match(const Regex *regex, Bytes value, RegexScratch *scratch) {
    PCRE2_SPTR subject = value.size > 0 ? value.data : (PCRE2_SPTR) "";
    /* PCRE2's UTF-8 check goes byte by byte, and would cost a sixth of a scan. */
    uint32_t options = is_ascii(value) ? PCRE2_NO_UTF_CHECK : 0;
    return pcre2_match(regex->code, subject, value.size, 0, options, scratch->match,
                       scratch->context);
}

static int run_short_match(const Regex *regex, Bytes value, RegexScratch *scratch) {
    /* The direct entry to the machine code checks nothing, so it takes only ASCII. */
    if (is_ascii(value)) {
        return pcre2_jit_match(regex->without_callouts, value.data, value.size, 0, 0,
                               scratch->match, scratch->short_context);
    }
    return pcre2_match(regex->without_callouts, value.data, value.size, 0, 0, scratch->match,
                       scratch->short_context);
}

static bool reports_invalid_utf8(int result) {
    return result <= PCRE2_ERROR_UTF8_ERR1 && result >= PCRE2_ERROR_UTF8_ERR21;
}

bool regex_search(const Regex *regex, Bytes value, RegexScratch *scratch,
                  Cancellation *cancellation, Error *error) {
    if (scratch->match == NULL || scratch->context == NULL || scratch->short_context == NULL) {
        return error_set(error, ENOMEM, "there is no memory to match a regex; free some");
    }
    scratch->cancellation = cancellation;
    scratch->error = error;
    if (regex->without_callouts != NULL && value.size > 0 && value.size <= SHORT_VALUE) {
        int found = run_short_match(regex, value, scratch);
        if (!add_steps(scratch, value.size * SHORT_STEPS_PER_BYTE)) {
            return false;
        }
        if (found >= 0 || found == PCRE2_ERROR_NOMATCH) {
            return found >= 0;
        }
    }
    scratch->last_step = scratch->steps + BASE_STEPS + (uint64_t)value.size * STEPS_PER_BYTE;
    scratch->position = 0;
    int found = run_match(regex, value, scratch);
    if (reports_invalid_utf8(found)) {
        g_autoptr(GString) valid = g_string_sized_new(value.size);
        characters_add_valid(valid, value, regex->invalid_byte_base);
        found = run_match(regex, bytes_of_buffer(valid), scratch);
    }
    if (found >= 0 || found == PCRE2_ERROR_NOMATCH) {
        return found >= 0;
    }
    return error_set(error, EINVAL,
                     "the regex takes too much work on a value of %zu bytes; anchor it, and "
                     "avoid nested repeats such as (a+)+",
                     value.size);
}
