#include "fs/tree/content.h"

#include "store/layer.h"
#include "store/pin.h"

enum {
    BUFFER_SIZE = 256 << 10
};

static Bytes buffered(const Content *content) {
    return content->buffer != NULL ? bytes_of_buffer(content->buffer) : BYTES_EMPTY;
}

static void set_blob(Content *content, Store *store, uint64_t pinned, uint64_t size) {
    if (content->blob != 0) {
        pin_remove(content->store, content->blob);
    }
    content->store = store;
    content->blob = pinned;
    content->blob_size = size;
    content->sealed_size = 0;
}

void content_free(Content *content) {
    set_blob(content, NULL, 0, 0);
    buffer_free(content->buffer);
    *content = (Content){0};
}

static void set_value(Content *content, Store *store, const Value *pinned) {
    content_free(content);
    content->size = pinned->size;
    if (pinned->blob != 0) {
        set_blob(content, store, pinned->blob, pinned->size);
        content->sealed_size = pinned->size;
    } else if (pinned->size > 0) {
        content->buffer = g_string_new_len((const char *)pinned->data, (gssize)pinned->size);
    }
}

bool content_hold(Content *content, Txn *txn, const Value *value) {
    if (value->blob != 0 && !pin_found(txn, value->blob)) {
        return false;
    }
    set_value(content, txn->store, value);
    return true;
}

void content_share(Content *content, const Content *source) {
    if (source->blob != 0) {
        pin_add(source->store, source->blob);
    }
    set_value(content, source->store, &(Value){source->size, source->blob, buffered(source).data});
}

static size_t blob_part(const Content *content, uint64_t offset, size_t size) {
    return offset < content->blob_size ? (size_t)MIN(size, content->blob_size - offset) : 0;
}

/* `txn` may be NULL if the blob has no part in the range. */
static void assemble(Txn *txn, const Content *content, uint64_t offset, size_t size, uint8_t *out) {
    size_t from_blob = blob_part(content, offset, size);
    if (from_blob > 0) {
        blob_read(txn, content->blob, offset, from_blob, out);
    }
    memset(out + from_blob, 0, size - from_blob);
    uint64_t start = MAX(offset, content->buffer_start);
    uint64_t end = MIN(offset + size, content->buffer_start + buffered(content).size);
    if (start < end) {
        memcpy(out + (start - offset), content->buffer->str + (start - content->buffer_start),
               (size_t)(end - start));
    }
}

bool content_read(Caller *caller, const Content *content, uint64_t offset, size_t size,
                  uint8_t *out) {
    g_auto(Txn) txn = {0};
    bool needs_store = blob_part(content, offset, size) > 0;
    if (needs_store && !store_read(caller, &txn)) {
        return false;
    }
    assemble(&txn, content, offset, size, out);
    return !error_is_set(caller->error);
}

bool content_starts_with(Caller *caller, const Content *content, const Content *start) {
    if (start->size > content->size) {
        return false;
    }
    if (start->size == 0 || (start->blob != 0 && start->blob == content->blob)) {
        return true;
    }
    if (start->size > BUFFER_SIZE) {
        return false;
    }
    size_t size = (size_t)start->size;
    g_autofree uint8_t *both = g_malloc(2 * size);
    return content_read(caller, content, 0, size, both) &&
           content_read(caller, start, 0, size, both + size) &&
           memcmp(both, both + size, size) == 0;
}

static bool compresses(Txn *txn, uint64_t table_id) {
    const Table *table = table_get(txn, table_id);
    return table != NULL && settings_switch_on(&table->schema->settings, SETTING_COMPRESSION);
}

static uint64_t pin_new_blob(Caller *caller) {
    uint64_t blob = engine_take_id(store_engine(caller->store), BYTES_EMPTY, caller->error);
    pin_add(caller->store, blob);
    return blob;
}

typedef struct {
    const Content *content;
    uint64_t table;
    ValueUser *use; /* may be NULL */
    void *context;
    /* A new blob, which is used if the content's own blob cannot be changed. */
    uint64_t spare;
    bool used_spare;
} BlobWrite;

static Value blob_value(const Content *content) {
    return (Value){.size = content->blob_size, .blob = content->blob};
}

/* Makes `spare` a blob with the same bytes as the content's, but one that can be changed. */
static void create_spare(Txn *txn, const Content *content, uint64_t spare, bool compress) {
    if (content->blob == 0) {
        blob_create(txn, spare);
        return;
    }
    Value source = blob_value(content);
    LayerPlan plan;
    layer_plan(txn, &source, LAYER_STEP, &plan);
    uint64_t offset = 0;
    do {
        offset = layer_fill(txn, spare, &plan, offset, compress);
    } while (offset < source.size);
}

/* Writes the buffer into a blob of exactly the content's size. */
static void write_buffer(Txn *txn, void *context) {
    BlobWrite *write = context;
    const Content *content = write->content;
    Bytes buffer = buffered(content);
    bool compress = compresses(txn, write->table);
    /* A blob that is longer than this content has been appended to by another writer. */
    write->used_spare = content->blob == 0 ||
                        (buffer.size > 0 && content->buffer_start < content->sealed_size) ||
                        blob_length(txn, content->blob) != content->blob_size;
    Value value = {content->size, write->used_spare ? write->spare : content->blob, NULL};
    if (write->used_spare) {
        create_spare(txn, content, value.blob, compress);
    }
    if (buffer.size > 0) {
        blob_write(txn, value.blob, content->buffer_start, buffer, compress);
    }
    if (content->size > MAX(content->blob_size, content->buffer_start + buffer.size) ||
        buffer.size == 0) {
        blob_resize(txn, value.blob, content->size);
    }
    if (write->use != NULL) {
        write->use(txn, &value, write->context);
    }
}

static bool spill(Caller *caller, Content *content, BlobWrite write) {
    write.content = content;
    write.spare = pin_new_blob(caller);
    /* A commit is no removal, even if nothing is left to spill. So the journal must record it. */
    size_t growth = buffered(content).size + (write.use != NULL ? GROWTH_SMALL : 0);
    bool stored = store_write(caller, growth, write_buffer, &write);
    if (stored && write.used_spare) {
        set_blob(content, caller->store, write.spare, 0);
    } else {
        pin_remove(caller->store, write.spare);
    }
    if (stored) {
        content->blob_size = content->size;
        content->buffer_start = 0;
        if (content->buffer != NULL) {
            g_string_truncate(content->buffer, 0);
        }
    }
    return stored;
}

/* Near a full disk each write goes to the store, since shells ignore an error from close. */
static bool may_stay_buffered(const Caller *caller, const Content *content) {
    if (content->buffer->len >= BUFFER_SIZE) {
        return false;
    }
    EngineStats stats = {0};
    if (content->size > VALUE_INLINE_SIZE) {
        engine_stats(store_engine(caller->store), &stats);
    }
    return !stats.is_tight;
}

bool content_write(Caller *caller, Content *content, uint64_t table, uint64_t offset, Bytes data) {
    if (content->buffer == NULL) {
        content->buffer = g_string_sized_new(data.size);
    }
    GString *buffer = content->buffer;
    bool adjoins = offset >= content->buffer_start && offset <= content->buffer_start + buffer->len;
    if (!adjoins && buffer->len > 0 && !spill(caller, content, (BlobWrite){.table = table})) {
        return false;
    }
    if (buffer->len == 0) {
        content->buffer_start = offset;
    }
    g_string_overwrite_len(buffer, (size_t)(offset - content->buffer_start),
                           (const char *)data.data, (gssize)data.size);
    content->size = MAX(content->size, offset + data.size);
    if (may_stay_buffered(caller, content)) {
        return true;
    }
    return spill(caller, content, (BlobWrite){.table = table});
}

void content_resize(Content *content, uint64_t size) {
    if (size == 0) {
        content_free(content);
        return;
    }
    content->size = size;
    content->blob_size = MIN(content->blob_size, size);
    if (content->buffer != NULL) {
        g_string_truncate(content->buffer, (size_t)(size - MIN(size, content->buffer_start)));
    }
}

/*
 * Whether a new layer over the first `size` bytes needs a long copy. A failure is ignored here,
 * since the change itself will report it.
 */
static bool is_costly_to_lay_over(const Content *content, uint64_t size) {
    Value source = {.size = MIN(size, content->blob_size), .blob = content->blob};
    if (source.size <= LAYER_STEP) {
        return false;
    }
    Error error;
    error_clear(&error);
    g_auto(Txn) txn = {0};
    if (!store_read(&(Caller){.store = content->store, .error = &error}, &txn)) {
        return false;
    }
    LayerPlan plan;
    layer_plan(&txn, &source, UINT64_MAX, &plan);
    return txn_ok(&txn) && plan.cost > LAYER_STEP;
}

bool content_is_costly_to_change(const Content *content, uint64_t offset) {
    return offset < content->sealed_size && is_costly_to_lay_over(content, UINT64_MAX);
}

bool content_is_costly_to_cut(const Content *content, uint64_t size) {
    return size < content->blob_size && is_costly_to_lay_over(content, size);
}

void content_begin_copy(Content *copy, const Content *content, uint64_t size) {
    pin_add(content->store, content->blob);
    set_blob(copy, content->store, content->blob, MIN(size, content->blob_size));
}

typedef struct {
    LayerPlan plan;
    uint64_t blob;
    uint64_t table;
    uint64_t offset;
    uint64_t next_offset;
} CopyStep;

static void copy_step(Txn *txn, void *context) {
    CopyStep *step = context;
    step->next_offset =
        layer_fill(txn, step->blob, &step->plan, step->offset, compresses(txn, step->table));
}

bool content_make_copy(Caller *caller, Content *copy, uint64_t table) {
    Value source = blob_value(copy);
    CopyStep step = {.table = table};
    Txn txn;
    if (!store_read(caller, &txn)) {
        return false;
    }
    layer_plan(&txn, &source, UINT64_MAX, &step.plan);
    txn_end(&txn);
    step.blob = pin_new_blob(caller);
    do {
        if (!cancellation_check(caller->cancellation, caller->error) ||
            !store_write(caller, LAYER_STEP, copy_step, &step)) {
            break;
        }
        step.offset = step.next_offset;
    } while (step.offset < source.size);
    set_blob(copy, caller->store, step.blob, source.size);
    return !error_is_set(caller->error);
}

void content_adopt_copy(Content *content, Content *copy) {
    set_blob(content, copy->store, copy->blob, copy->blob_size);
    /* Changes then go to a layer of their own, and do not each rewrite a large extent. */
    content->sealed_size = copy->blob_size;
    copy->blob = 0;
}

static void use_inline(Txn *txn, void *context) {
    const BlobWrite *write = context;
    Value value = value_inline(buffered(write->content));
    write->use(txn, &value, write->context);
}

/* Moves all of a small content into its buffer. */
static bool gather(Caller *caller, Content *content) {
    if (content->blob == 0 && buffered(content).size == content->size) {
        return true;
    }
    uint8_t bytes[VALUE_INLINE_SIZE];
    Value value = {.size = content->size, .data = bytes};
    if (!content_read(caller, content, 0, (size_t)value.size, bytes)) {
        return false;
    }
    set_value(content, caller->store, &value);
    return true;
}

bool content_commit(Caller *caller, Content *content, uint64_t table, ValueUser *use,
                    void *context) {
    BlobWrite write = {.content = content, .table = table, .use = use, .context = context};
    if (content->size <= VALUE_INLINE_SIZE) {
        return gather(caller, content) && store_write(caller, GROWTH_SMALL, use_inline, &write);
    }
    if (!spill(caller, content, write)) {
        return false;
    }
    content->sealed_size = content->size;
    return true;
}
