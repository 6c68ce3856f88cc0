/*
 * Applies the TTLs of families to values that have left their cells. The schema lists the families
 * that were renamed or dropped, so that what they held stays under a TTL that is set later.
 */
#pragma once

#include "store/table.h"

/* The TTL that now covers what a column held at a position. */
FamilyTtl family_ttl_of(const Schema *schema, const KnownColumn *column, Position position);

/* A quick test. If it is false, family_ttl_of gives a TTL that takes nothing, at any position. */
static inline bool family_ttl_may_apply(const Schema *schema, const KnownColumn *column) {
    const Family *family = column->family;
    return schema->journal.former_family_count > 0 ||
           (family != NULL && (family->policy.ttl != 0 || family->expired_before != 0));
}

/* Whether that test may hold for any of the table's columns. */
bool family_ttls_may_apply(const Schema *schema);

/* The first end of a family of that name at or after a position, or NULL. */
const FormerFamily *former_family_find(const Schema *schema, Bytes name, Position position);

/* The declared family that renames have made of it, or NULL. */
const Family *former_family_heir(const Schema *schema, const FormerFamily *former);

/* `exposed` is the position from which no `min_versions` has spared the version. */
Millis family_ttl_deadline(const FamilyTtl *ttl, Millis timestamp, Position exposed);

/* Lists a family that the draft loses. `heir` is the one that it is renamed to, or NULL. */
void family_ttl_note_end(Table *table, Schema *draft, const Family *family, const Family *heir);

/* Brings the draft's past TTLs in line with its settings. Returns whether any TTL has changed. */
bool family_ttl_follow_draft(Table *table, Schema *draft);
