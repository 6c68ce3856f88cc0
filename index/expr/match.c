#include "index/expr/match.h"

#include "index/expr/characters.h"
#include "index/expr/term.h"

#include <stdlib.h>

void matcher_clear(Matcher *matcher) {
    g_clear_pointer(&matcher->scratch, regex_scratch_free);
    g_clear_pointer(&matcher->folded, buffer_free);
}

/* `order` is negative, zero or positive, as from a comparing function. */
static bool accepts_order(Comparison comparison, int order) {
    return (comparison & ((unsigned)COMPARE_LESS << ((order >= 0) + (order > 0)))) != 0;
}

G_GNUC_NO_INLINE static bool parsed_comparison_holds(const Expr *expr, Bytes line) {
    Number number;
    return number_parse(line, &number) &&
           accepts_order(expr->comparison, number_compare(&number, &expr->literal.number));
}

static inline bool comparison_holds(const Expr *expr, Bytes line) {
    const Literal *literal = &expr->literal;
    if (literal->is_whole && number_is_whole(line)) {
        return accepts_order(expr->comparison, number_compare_whole(line, literal->text));
    }
    if (literal->numeric) {
        return parsed_comparison_holds(expr, line);
    }
    if (expr->comparison == COMPARE_EQUAL) {
        return bytes_equal(line, literal->text);
    }
    return accepts_order(expr->comparison, bytes_compare(line, literal->text));
}

/* Two numbers compare as numbers and two texts as bytes. A number against a text never holds. */
static bool lines_compare(Bytes left, Comparison comparison, Bytes right) {
    Number left_number;
    Number right_number;
    bool is_numeric = number_parse(left, &left_number);
    if (number_parse(right, &right_number) != is_numeric) {
        return false;
    }
    int order =
        is_numeric ? number_compare(&left_number, &right_number) : bytes_compare(left, right);
    return accepts_order(comparison, order);
}

static int order_listed(const void *wanted, const void *listed) {
    return literal_compare(wanted, listed);
}

static bool is_listed(const Expr *expr, const Literal *wanted) {
    return bsearch(wanted, expr->literals, expr->count, sizeof *wanted, order_listed) != NULL;
}

static bool list_holds(const Expr *expr, Bytes line) {
    Literal value = {.text = line};
    if (expr->numeric_count < expr->count && is_listed(expr, &value)) {
        return !expr->negated;
    }
    if (expr->numeric_count == 0) {
        return expr->negated;
    }
    value.numeric = number_parse(line, &value.number);
    return value.numeric && is_listed(expr, &value) != expr->negated;
}

/* The result lasts until the next call. */
static Bytes fold_case(Matcher *matcher, Bytes line) {
    if (matcher->folded == NULL) {
        matcher->folded = g_string_new(NULL);
    }
    g_string_truncate(matcher->folded, 0);
    characters_add_folded(matcher->folded, line);
    return bytes_of_buffer(matcher->folded);
}

static bool pattern_matches(const Expr *expr, Bytes line, Matcher *matcher) {
    if (expr->kind == EXPR_LIKE) {
        if (expr->prefix_length > 0) {
            return bytes_equal(term_prefix_of(line, expr->prefix_length),
                               expr->like.pieces[0].text);
        }
        if (expr->ignores_case) {
            line = fold_case(matcher, line);
        }
        return like_matches(&expr->like, line, matcher->cancellation, matcher->error);
    }
    if (matcher->scratch == NULL) {
        matcher->scratch = regex_scratch_new();
    }
    return regex_search(expr->regex, line, matcher->scratch, matcher->cancellation, matcher->error);
}

/* NULL if the row lacks the column, or it cannot be read. */
static inline const Bytes *load_line(Matcher *matcher, Slot slot) {
    const ExprValue *value = &matcher->values[slot];
    if (value->line.size == LINE_UNREAD) {
        matcher->read_line(matcher, slot);
    }
    return value->present && !error_is_set(matcher->error) ? &value->line : NULL;
}

G_GNUC_NO_INLINE static bool parts_hold(const Expr *expr, Matcher *matcher) {
    bool all = expr->kind == EXPR_AND;
    for (size_t i = 0; i < expr->count; i++) {
        if (!cancellation_step(matcher->cancellation, matcher->error)) {
            break;
        }
        if (expr_holds(expr->parts[i], matcher) != all) {
            return !all;
        }
    }
    return all;
}

G_GNUC_NO_INLINE static bool leaf_holds(const Expr *expr, Matcher *matcher) {
    if (expr->kind == EXPR_IS_NULL) {
        return matcher->values[expr->slot].present == expr->negated;
    }
    const Bytes *line = load_line(matcher, expr->slot);
    if (line == NULL) {
        return false;
    }
    if (expr->kind == EXPR_COMPARE) {
        return comparison_holds(expr, *line);
    }
    if (expr->kind == EXPR_COMPARE_COLUMNS) {
        const Bytes *right = load_line(matcher, expr->right_slot);
        return right != NULL && lines_compare(*line, expr->comparison, *right);
    }
    if (expr->kind == EXPR_IN) {
        return list_holds(expr, *line);
    }
    return pattern_matches(expr, *line, matcher) != expr->negated;
}

/* The rarer cases are kept out of line, so that the usual one saves few registers. */
bool expr_holds(const Expr *expr, Matcher *matcher) {
    if (!expr_is_leaf(expr)) {
        return parts_hold(expr, matcher);
    }
    const ExprValue *value = &matcher->values[expr->slot];
    if (expr->kind != EXPR_COMPARE || value->line.size == LINE_UNREAD) {
        return leaf_holds(expr, matcher);
    }
    return value->present && comparison_holds(expr, value->line);
}
