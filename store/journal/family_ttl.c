#include "store/journal/family_ttl.h"

#include "store/journal/lineage.h"
#include "store/journal/position.h"
#include "store/journal/prune.h"

static FamilyTtl ttl_of_family(const Family *family) {
    return (FamilyTtl){family->policy.ttl, family->expired_before, family->lifted_at};
}

const FormerFamily *former_family_find(const Schema *schema, Bytes name, Position position) {
    const SchemaJournal *journal = &schema->journal;
    for (size_t i = 0; i < journal->former_family_count; i++) {
        const FormerFamily *former = &journal->former_families[i];
        if (position <= former->ended && bytes_equal(former->name, name)) {
            return former;
        }
    }
    return NULL;
}

const Family *former_family_heir(const Schema *schema, const FormerFamily *former) {
    for (size_t i = 0; i < schema->family_count; i++) {
        if (schema->families[i].declared && schema->families[i].id == former->heir) {
            return &schema->families[i];
        }
    }
    return NULL;
}

FamilyTtl family_ttl_of(const Schema *schema, const KnownColumn *column, Position position) {
    const FormerFamily *former = former_family_find(schema, column_family(column->key), position);
    if (former != NULL) {
        return former->ttl;
    }
    return column->family != NULL ? ttl_of_family(column->family) : (FamilyTtl){0};
}

Millis family_ttl_deadline(const FamilyTtl *ttl, Millis timestamp, Position exposed) {
    if (exposed <= ttl->lifted_at && timestamp < ttl->expired_before) {
        return 0;
    }
    return ttl->duration != 0 ? timestamp + ttl->duration : TIME_NEVER;
}

/* A duration of 0 is no TTL. */
static Millis shorter_ttl(Millis left, Millis right) {
    return left == 0 || right == 0 ? MAX(left, right) : MIN(left, right);
}

/* The position up to which no item is left, in this journal or another. */
static Position forgotten_through(Table *table) {
    const SchemaJournal *journal = &table->schema->journal;
    JournalState state;
    if (journal->has_foreign_values || !journal_state_get(table, &state) ||
        prune_lags_behind_snapshots(&state, table->txn->now)) {
        return 0;
    }
    Position through = state.reaped;
    for (size_t i = 0; i < journal->snapshot_count; i++) {
        through = MIN(through, journal->snapshots[i].position);
    }
    return through;
}

void family_ttl_note_end(Table *table, Schema *draft, const Family *family, const Family *heir) {
    if (!table_tracks_lineages(table)) {
        return;
    }
    SchemaJournal *journal = &draft->journal;
    Position forgotten = forgotten_through(table);
    size_t kept = 0;
    for (size_t i = 0; i < journal->former_family_count; i++) {
        if (journal->former_families[i].ended > forgotten) {
            journal->former_families[kept++] = journal->former_families[i];
        }
    }
    journal->former_families[kept] = (FormerFamily){.name = family->name,
                                                    .ended = position_take_for_schema(table),
                                                    .heir = family->id,
                                                    .ttl = ttl_of_family(family)};
    journal->former_family_count = kept + 1;
    for (size_t i = 0; i < journal->former_family_count; i++) {
        FormerFamily *former = &journal->former_families[i];
        if (former->heir == family->id && heir != NULL) {
            former->heir = heir->id;
        } else if (former->heir == family->id) {
            former->ttl_at_drop = shorter_ttl(former->ttl_at_drop, family->policy.ttl);
        }
    }
}

/* An undo declares a family anew. So if the heir has gone, one with any of its names stands in. */
static const Family *find_heir(const Schema *draft, const FormerFamily *ancestor) {
    const Family *heir = former_family_heir(draft, ancestor);
    if (heir != NULL) {
        return heir;
    }
    for (size_t i = draft->journal.former_family_count; i > 0; i--) {
        const FormerFamily *former = &draft->journal.former_families[i - 1];
        const Family *namesake = schema_family(draft, former->name);
        if (former->heir == ancestor->heir && namesake != NULL) {
            return namesake;
        }
    }
    return NULL;
}

/* What a TTL has taken must not return when it is changed. Returns whether it has changed. */
static bool change_ttl(Table *table, FamilyTtl *ttl, Millis duration) {
    if (duration == ttl->duration) {
        return false;
    }
    if (ttl->duration != 0) {
        ttl->expired_before = MAX(ttl->expired_before, table->txn->now - ttl->duration + 1);
        ttl->lifted_at = position_take_for_schema(table);
    }
    ttl->duration = duration;
    return true;
}

static bool follow_heir(Table *table, const Schema *draft, FormerFamily *former) {
    const Family *heir = find_heir(draft, former);
    Settings none = settings_none();
    Millis duration = policy_of(&draft->settings, heir != NULL ? &heir->settings : &none).ttl;
    return change_ttl(table, &former->ttl, shorter_ttl(former->ttl_at_drop, duration));
}

bool family_ttl_follow_draft(Table *table, Schema *draft) {
    bool has_changed = false;
    for (size_t i = 0; i < draft->family_count; i++) {
        Family *family = &draft->families[i];
        FamilyTtl ttl = ttl_of_family(family);
        has_changed |= change_ttl(table, &ttl, policy_of(&draft->settings, &family->settings).ttl);
        family->expired_before = ttl.expired_before;
        family->lifted_at = ttl.lifted_at;
    }
    for (size_t i = 0; i < draft->journal.former_family_count; i++) {
        has_changed |= follow_heir(table, draft, &draft->journal.former_families[i]);
    }
    return has_changed;
}

bool family_ttls_may_apply(const Schema *schema) {
    for (size_t i = 0; i < schema->family_count; i++) {
        if (family_ttl_may_apply(schema, &(KnownColumn){.family = &schema->families[i]})) {
            return true;
        }
    }
    return false;
}
