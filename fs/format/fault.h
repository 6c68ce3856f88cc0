/*
 * A bad record, and its refusal. Which options would get a file past its first bad record depends
 * on what follows, so the refusal waits while the reader goes a little further.
 */
#pragma once

#include "store/base/bytes.h"
#include "store/base/error.h"

typedef enum {
    FAULT_FINAL,  /* its message has the whole remedy */
    FAULT_IN_ROW, /* a bad line among good ones, or perhaps a footer */
    FAULT_NO_KEY,
} FaultKind;

typedef struct {
    FaultKind kind;
    Error reason;
    /* Import options to suggest, as lists from remedy_add_option. Both may be NULL. */
    const char *options;
    const char *options_if_no_row_fits;
} Fault;

/* Starts as {0}. */
typedef struct {
    bool is_held;
    FaultKind kind;
    Error reason;
    char *options;
    char *options_if_no_row_fits;

    bool rows_precede;
    bool rows_follow;
    uint64_t bad_records;
    uint64_t footer_lines; /* the count to suggest for --skip-footer, or 0 */
} FirstFault;

/* Keeps the fault if it is the first. Returns whether reading on could improve the refusal. */
bool first_fault_note(FirstFault *first, const Fault *fault, uint64_t footer_lines);

/* Notes a good row. Returns whether reading should go on. */
bool first_fault_note_row(FirstFault *first);

/*
 * Sets the error from the held fault, with the options to try. Returns true if there is no fault.
 */
bool first_fault_refuse(const FirstFault *first, Error *error);

void first_fault_free(FirstFault *first);

/* Adds to a list of alternatives such as "--quote none or --skip-bad FILE". NULL adds nothing. */
void remedy_add_option(GString *options, const char *option);
