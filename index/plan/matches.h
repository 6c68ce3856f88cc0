/* Runs a query: the rows that match, in the order of their keys. Private to index. */
#pragma once

#include "index/plan/plan.h"

typedef struct Matches Matches;

enum {
    RESUME_NOTHING = 0
};

/* Borrows the query. `resume` is RESUME_NOTHING, or from matches_pause of a wider range. */
Matches *matches_open(const Query *query, uint64_t resume);
void matches_close(Matches *matches);

bool matches_next(Matches *matches, Row *row);

/* Starts again, with the plan and the keys that it has found. */
void matches_rewind(Matches *matches);

/* Counts all matches. Use it instead of matches_next, and not after it. */
uint64_t matches_count(Matches *matches);

/* Caches what the next page needs, and returns the `resume` to open that page with. */
uint64_t matches_pause(Matches *matches);

/* Whether its rows come from a scan of the table that has not been done on several cores yet. */
bool matches_would_scan(const Matches *matches);

const Plan *matches_plan(const Matches *matches);
