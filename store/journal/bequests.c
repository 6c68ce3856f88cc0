/*
 * A filed bequest's key is its record's and then `through`. Its value is the deadline, as a varint.
 * The deadlines rise with the keys, so the first that covers an item is the one that counts.
 */
#include "store/journal/bequests.h"

#include "store/store_private.h"

enum {
    MOST_IN_RECORD = 8
};

static Bytes key_of_bequest(Key *key, Lineage lineage, Position through) {
    key_of_lineage(key, lineage);
    key_add_number(key, through);
    return key_bytes(key);
}

bool bequest_decode(Txn *txn, Bytes key, Bytes stored, Bequest *bequest) {
    Decoder decoder = decoder_of(stored);
    bequest->through = key_number_at(key, LINEAGE_KEY_SIZE);
    bequest->deadline = (Millis)decode_varint(&decoder);
    if (decoder.overrun || key.size != LINEAGE_KEY_SIZE + ID_SIZE) {
        return txn_damaged(txn, "the deadline of a renamed value");
    }
    return true;
}

/* Finds the first filed bequest from `through` on, or in reverse the last up to it. */
static bool find_filed(Txn *txn, Lineage lineage, Position through, bool reverse, Bequest *found) {
    Key bound;
    KeyRange range;
    range_set_all(&range);
    range.reverse = reverse;
    range_keep_from(&range, key_of_bequest(&bound, lineage, reverse ? 0 : through));
    range_keep_up_to(&range, key_of_bequest(&bound, lineage, reverse ? through : POSITION_LIMIT));
    g_autoptr(EngineScan) scan = engine_scan_reuse_key(engine_scan(txn->engine, &range));
    Bytes key;
    Bytes stored;
    if (!engine_next(scan, &key, &stored)) {
        return false;
    }
    return bequest_decode(txn, key, stored, found);
}

/* Whether `bequest` takes all the items of `other`, and no later. Past deadlines are all alike. */
static bool supersedes(Bequest bequest, Bequest other, Millis now) {
    return bequest.through >= other.through && bequest.deadline <= MAX(other.deadline, now);
}

static void file_bequest(Txn *txn, Lineage lineage, Bequest bequest) {
    Bequest filed;
    bool has_later = find_filed(txn, lineage, bequest.through, false, &filed);
    if (has_later && supersedes(filed, bequest, txn->now)) {
        return;
    }
    Key key;
    Position through = bequest.through;
    while (txn_step(txn)) {
        bool has_earlier = find_filed(txn, lineage, through, true, &filed);
        if (!has_earlier || !supersedes(bequest, filed, txn->now)) {
            break;
        }
        txn_delete(txn, key_of_bequest(&key, lineage, filed.through));
        through = filed.through;
    }
    /* A damaged bequest must not keep the value from being removed. */
    txn_forgive_damage(txn);
    uint8_t stored[VARINT_MAX_SIZE];
    uint8_t *end = encode_varint(stored, (uint64_t)bequest.deadline);
    txn_put(txn, key_of_bequest(&key, lineage, bequest.through),
            bytes_of(stored, (size_t)(end - stored)));
}

void bequests_add(Txn *txn, LineageRecord *record, Bequest bequest) {
    if (bequest.deadline == TIME_NEVER) {
        return;
    }
    GArray *bequests = record->bequests;
    for (guint i = bequests->len; i > 0; i--) {
        if (supersedes(bequest, g_array_index(bequests, Bequest, i - 1), txn->now)) {
            g_array_remove_index(bequests, i - 1);
        }
    }
    g_array_append_val(bequests, bequest);
    while (bequests->len > MOST_IN_RECORD) {
        file_bequest(txn, record->lineage, g_array_index(bequests, Bequest, 0));
        g_array_remove_index(bequests, 0);
        record->has_filed_bequests = true;
    }
    record_scrub_by(txn, record, bequest.deadline);
}

Millis bequests_deadline(Txn *txn, const LineageRecord *record, Position until) {
    Bequest filed;
    bool is_filed =
        record->has_filed_bequests && find_filed(txn, record->lineage, until, false, &filed);
    Millis deadline = is_filed ? filed.deadline : TIME_NEVER;
    for (guint i = 0; i < record->bequests->len; i++) {
        const Bequest *bequest = &g_array_index(record->bequests, Bequest, i);
        if (until <= bequest->through) {
            deadline = MIN(deadline, bequest->deadline);
        }
    }
    return deadline;
}
