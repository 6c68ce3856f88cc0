/*
 * The documents of a store, all in one collection that is sharded by ranges of _id.
 *
 *   _id                     fields
 *   a key in hexadecimal    v value, s stamp of the writer, o value before the load that wrote it
 *   "#gate"                 format, epoch, holds                    (gate.c)
 *   "#heartbeat:" mount     beat, pins, promise, ...                (peers.c)
 *   "#ids"                  next                                    (ids.c)
 *   "#journal:" load        load, batches: the load's guard         (stage.c)
 *   "#journal:" load batch  load, added, changed: the undo log      (stage.c)
 *   "#lane:" fence          mount                                   (fence.c)
 *
 * Keys are text because MongoDB sorts binary data by length first. A document without a value,
 * such as a fence, is no record.
 */
#pragma once

#include "store/base/key.h"

#include <mongoc/mongoc.h>

#define COLLECTION "records"
#define GATE_ID "#gate"
#define IDS_ID "#ids"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(bson_t, bson_destroy)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(bson_t, bson_destroy)

typedef struct {
    char text[2 * KEY_MAX_SIZE + 32];
} DocumentId;

const char *id_of_key(DocumentId *id, Bytes key);
const char *id_of_number(DocumentId *id, const char *prefix, int64_t number);

/* Reads `size` bytes from twice as many digits. */
void key_of_digits(uint8_t *key, const char *digits, size_t size);

/* A path may have dots. What is absent reads as 0, "" or an empty list. */
int64_t field_number(const bson_t *document, const char *path);
const char *field_text(const bson_t *document, const char *path);
bson_iter_t field_items(const bson_t *document, const char *path);

/* A cluster time: seconds in the high half, and a counter within the second in the low. */
uint64_t field_time(const bson_t *document, const char *path);

/* Steps through a list of documents, which stay borrowed. */
bool next_document(bson_iter_t *items, bson_t *document);

/* A BSON array that grows. */
typedef struct {
    bson_t *items;
    uint32_t count;
} List;

static inline List list_new(void) {
    return (List){bson_new(), 0};
}

static inline void list_free(List *list) {
    bson_destroy(list->items);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(List, list_free)

void list_add_text(List *list, const char *text);
void list_add_number(List *list, int64_t number);
void list_add_copy(List *list, const bson_t *document);

/* Appends the document to the list, and frees the document. */
void list_add(List *list, bson_t *document);

/* These return new documents, and free the ones they are given. */
bson_t *filter_id(const char *id);
bson_t *filter_ids(const List *ids);
bson_t *filter_between(const char *low, const char *high);

bson_t *statement_update(bson_t *filter, bson_t *change, bool upsert);
bson_t *statement_delete(bson_t *filter);

/* If `value` is NULL, the document has no value field. */
bson_t *document_of_record(const char *id, const Bytes *value, int64_t stamp);
void document_add_bytes(bson_t *document, const char *name, Bytes bytes);
