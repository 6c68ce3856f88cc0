#include "fs/format/fault.h"

#include <inttypes.h>

enum {
    /* A longer run of bad records is not taken for a footer. */
    LONGEST_FOOTER = 20
};

void remedy_add_option(GString *options, const char *option) {
    if (option != NULL && option[0] != '\0') {
        g_string_append(options, options->len > 0 ? " or " : "");
        g_string_append(options, option);
    }
}

bool first_fault_note(FirstFault *first, const Fault *fault, uint64_t footer_lines) {
    if (!first->is_held) {
        first->is_held = true;
        first->kind = fault->kind;
        first->reason = fault->reason;
        first->options = g_strdup(fault->options);
        first->options_if_no_row_fits = g_strdup(fault->options_if_no_row_fits);
        first->footer_lines = footer_lines;
    }
    first->bad_records++;
    /* Only the whole file shows which other columns would serve as the key. */
    if (first->kind == FAULT_NO_KEY) {
        return true;
    }
    return first->kind == FAULT_IN_ROW && first->bad_records <= LONGEST_FOOTER;
}

bool first_fault_note_row(FirstFault *first) {
    if (!first->is_held) {
        first->rows_precede = true;
        return true;
    }
    first->rows_follow = true;
    return first->kind == FAULT_NO_KEY;
}

bool first_fault_refuse(const FirstFault *first, Error *error) {
    if (!first->is_held) {
        return true;
    }
    if (first->kind == FAULT_FINAL) {
        return error_adopt(error, &first->reason);
    }
    g_autoptr(GString) options = g_string_new(first->options);
    bool ends_table = first->rows_precede && !first->rows_follow;
    bool may_be_footer = ends_table && first->bad_records <= LONGEST_FOOTER;
    if (may_be_footer && first->footer_lines > 0) {
        g_autofree char *option = g_strdup_printf("--skip-footer %" PRIu64, first->footer_lines);
        remedy_add_option(options, option);
    }
    if (first->kind == FAULT_NO_KEY) {
        remedy_add_option(options, "--key '{auto}'");
    } else if (first->rows_follow || may_be_footer) {
        remedy_add_option(options, "--skip-bad FILE");
    } else {
        remedy_add_option(options, first->options_if_no_row_fits);
    }
    return error_set(error, first->reason.code, "%s%s%s", first->reason.message,
                     options->len > 0 ? ", or use widefs import " : "", options->str);
}

void first_fault_free(FirstFault *first) {
    g_free(first->options);
    g_free(first->options_if_no_row_fits);
}
