#include "fs/tree/cell/draft.h"

#include "fs/fuse/events.h"
#include "fs/tree/cell/follow.h"
#include "fs/tree/cell/unique.h"
#include "fs/tree/types.h"
#include "store/cell_edit.h"

#include <fcntl.h>

static OpenCell *state_of(const CellHandle *handle) {
    return cell_state(cell_of_handle(handle));
}

static bool refresh(Request *request, const CellHandle *handle) {
    return cell_refresh(request->fs, &request->caller, cell_of_handle(handle));
}

static void join_draft(CellHandle *handle, Draft *draft) {
    handle->draft = draft;
    draft->holders++;
}

static void note_change(Filesystem *fs, CellHandle *handle) {
    Draft *draft = handle->draft;
    draft->fingerprint = ++fs->last_serial;
    draft->mtime = nanos_of_timestamp(time_now() / NANOS_PER_MILLI);
    draft->uncommitted = true;
    state_of(handle)->newest_draft = draft;
    cell_invalidate_writers(fs, cell_of_handle(handle));
}

void draft_begin_empty(Filesystem *fs, CellHandle *handle, bool cancels_ttl) {
    join_draft(handle, g_new0(Draft, 1));
    handle->draft->cancels_ttl = cancels_ttl;
    handle->draft->truncates = (handle->flags & O_TRUNC) != 0;
    note_change(fs, handle);
}

static void note_write(Filesystem *fs, CellHandle *handle, pid_t writer) {
    writers_add(&handle->writers, writer);
    handle->draft->written = true;
    note_change(fs, handle);
}

/*
 * Discards the draft after a failure, and records the error in each handle that shares it. The old
 * value stays.
 */
static void discard_draft(Request *request, CellHandle *failed) {
    const Draft *draft = failed->draft;
    if (draft == NULL) {
        return;
    }
    FOR_EACH_HANDLE(handle, state_of(failed)) {
        if (handle != failed && handle->draft == draft) {
            handle->failure = request_error(request)->code;
            cell_drop_draft(handle);
        }
    }
    failed->failure = request_error(request)->code;
    cell_drop_draft(failed);
    cell_invalidate_writers(request->fs, cell_of_handle(failed));
}

/* Repeats the failure that cost the handle its draft, if there was one. */
static bool check_no_failure(Request *request, const CellHandle *handle) {
    return handle->failure == 0 || error_set_quiet(request_error(request), handle->failure);
}

typedef struct {
    Address address;
    uint64_t id;
    bool creates;
    /* The commit only creates the cell, and keeps any value that another writer has stored. */
    bool yields;
    /* On a cluster, the commit may start from a cached copy of the row. */
    bool may_lag;
    CreationLock *creation_lock;
    Put put;
    Bytes appended;
    /*
     * The new version's timestamp, or TIMESTAMP_NONE if the cell was removed or replaced meanwhile.
     */
    Millis version;
} Commit;

/* Stores `value` as a version, or appends `commit->appended` if `value` is NULL. */
static void put_version(Txn *txn, const Value *value, void *context) {
    Commit *commit = context;
    commit->version = TIMESTAMP_NONE;
    Bytes key = column_bytes(&commit->address.column);
    Table *table = commit->may_lag ? address_recent_table(txn, &commit->address)
                                   : address_table(txn, &commit->address);
    if (table == NULL) {
        return;
    }
    g_auto(RowEdit) edit = {0};
    Cell cell;
    row_edit_begin(&edit, table, key_bytes(&commit->address.row));
    bool found = edit.exists && row_edit_get(&edit, key, &cell);
    bool is_same_cell = found && cell.id == commit->id;
    if ((!commit->creates && !is_same_cell) || (found && commit->yields)) {
        return;
    }
    KnownColumn column;
    if (!table_use_column(table, key, &column)) {
        return;
    }
    Put put = commit->put;
    put.id = found ? 0 : commit->id;
    put.value = value != NULL ? *value : put.value;
    bool is_put = value != NULL ? cell_put(&edit, &column, &put)
                                : cell_append(&edit, &column, commit->appended, &put);
    if (is_put && row_edit_get(&edit, key, &cell)) {
        commit->version = cell.timestamp;
        row_edit_finish(&edit);
        creation_lock_remove(commit->creation_lock, txn);
    }
}

static void append_version(Txn *txn, void *context) {
    put_version(txn, NULL, context);
}

/* Sets the fields one by one, since the address is too large to zero on each write. */
static void begin_commit(Commit *commit, const CellNode *cell, Millis supersedes) {
    cell_address(cell, &commit->address);
    commit->id = cell_state(cell)->id;
    commit->creates = cell_state(cell)->presence == CELL_PENDING;
    commit->yields = commit->may_lag = false;
    commit->creation_lock = &cell_state(cell)->creation_lock;
    commit->put = PUT_ORDINARY;
    commit->put.supersedes = supersedes;
    commit->put.predecessor = cell_state(cell)->predecessor;
    commit->version = TIMESTAMP_NONE;
}

/* Of the handles that share the draft, the one that has made the latest version. */
static CellHandle *find_holder(OpenCell *open, const Draft *draft) {
    CellHandle *found = NULL;
    FOR_EACH_HANDLE(handle, open) {
        if (handle->draft == draft && (found == NULL || handle->version > found->version)) {
            found = handle;
        }
    }
    return found;
}

static void finish_commit(Filesystem *fs, CellHandle *committer, Millis version) {
    CellNode *cell = cell_of_handle(committer);
    Draft *draft = committer->draft;
    if (draft->truncates) {
        /* An overwrite is no append, even if it happens to start with the old value. */
        cell_freeze_readers(fs, cell);
    }
    draft->uncommitted = draft->written = draft->truncates = draft->cancels_ttl = false;
    FOR_EACH_HANDLE(handle, cell_state(cell)) {
        if (handle->draft == draft) {
            handle->version = version;
        }
    }
    cell_note_commit(cell);
    committer->has_relayed_events |= events_relay_write(fs, &committer->handle);
}

/* If the cell was removed or replaced meanwhile, the draft stays uncommitted with no error. */
static void try_commit(Request *request, CellHandle *handle, bool may_lag) {
    Draft *draft = handle->draft;
    Commit commit;
    begin_commit(&commit, cell_of_handle(handle), find_holder(state_of(handle), draft)->version);
    commit.put.is_edit = !draft->truncates;
    commit.put.keep_expiry = !draft->cancels_ttl;
    commit.put.coalesces = (handle->flags & O_APPEND) != 0 && !draft->truncates;
    commit.yields = commit.creates && !draft->written && !draft->truncates;
    commit.may_lag = may_lag && draft->content.size <= VALUE_INLINE_SIZE;
    bool is_stored = content_commit(&request->caller, &draft->content, commit.address.table,
                                    put_version, &commit);
    if (is_stored && commit.version != TIMESTAMP_NONE) {
        creation_lock_forget(commit.creation_lock);
        finish_commit(request->fs, handle, commit.version);
        return;
    }
    /*
     * A refusal may be due to a stale copy of the row, so clear it for a retry. Never retry after
     * EIO, when the commit may have happened.
     */
    int code = request_error(request)->code;
    if (commit.may_lag && code != EIO && code != EAGAIN) {
        error_clear(request_error(request));
    }
}

static bool needs_commit(const CellHandle *handle) {
    return handle->draft != NULL && handle->draft->uncommitted &&
           state_of(handle)->presence != CELL_GONE;
}

/* The request has an admission, so this keeps the lock. */
static bool commit_now(Request *request, CellHandle *handle) {
    bool may_lag = store_capabilities(request->fs->store)->has_other_writers;
    refresh(request, handle);
    while (request_ok(request) && needs_commit(handle)) {
        try_commit(request, handle, may_lag);
        may_lag = false;
        if (request_ok(request)) {
            refresh(request, handle);
        }
    }
    if (!request_ok(request) && request_error(request)->code != EAGAIN) {
        discard_draft(request, handle);
    }
    return request_ok(request);
}

/* Asks for no room on the disk: each write checked that, since shells ignore errors from close. */
static bool admit_and_commit(Request *request, CellHandle *handle) {
    do {
        if (request_admit(request, GROWTH_NONE)) {
            commit_now(request, handle);
        }
    } while (request_must_repeat(request));
    return request_ok(request);
}

bool draft_commit(Request *request, Handle *base) {
    CellHandle *handle = (CellHandle *)base;
    if (!check_no_failure(request, handle) || !needs_commit(handle)) {
        return request_ok(request);
    }
    if (handle->interrupted) {
        error_set(request_error(request), EINTR,
                  "a write was interrupted, so the old value stays; write the cell again");
        discard_draft(request, handle);
        return false;
    }
    return admit_and_commit(request, handle);
}

/*
 * A shell closes a copy of the descriptor before it writes, and children close theirs at any time.
 * So only the close of a process that has opened or written the file counts. Where other processes
 * write for the opener, as in `{ cat a; cat b; } > cell`, it must be the last close too.
 */
bool draft_flush(Request *request, Handle *base) {
    CellHandle *handle = (CellHandle *)base;
    const Writers *writers = &handle->writers;
    if (handle->draft == NULL || !handle->draft->written || !writers->has_writer ||
        !writers_include(writers, request)) {
        return check_no_failure(request, handle);
    }
    if (writers->others == NULL || writers_judge_close(writers, request, base) != CLOSE_EARLY) {
        return draft_commit(request, base);
    }
    /* Check `unique` now, since the last close may be a shell's, which would ignore a refusal. */
    if (handle->draft != NULL &&
        !unique_check_draft(request, cell_of_handle(handle), handle->draft)) {
        discard_draft(request, handle);
    }
    return check_no_failure(request, handle);
}

void draft_close(Request *request, Handle *base) {
    OpenCell *open = state_of((CellHandle *)base);
    open->closes_in_progress++;
    draft_commit(request, base);
    open->closes_in_progress--;
}

bool draft_is_settled(const Handle *base) {
    return !needs_commit((const CellHandle *)base);
}

bool draft_store_empty(Request *request, CellNode *cell) {
    while (request_ok(request) && cell_state(cell)->presence == CELL_PENDING) {
        g_auto(Content) empty = {0};
        Commit commit;
        begin_commit(&commit, cell, TIMESTAMP_NONE);
        commit.yields = true;
        if (content_commit(&request->caller, &empty, commit.address.table, put_version, &commit)) {
            if (commit.version != TIMESTAMP_NONE) {
                creation_lock_forget(commit.creation_lock);
            }
            cell_begin_use(request, cell, false);
        }
    }
    return request_ok(request);
}

/* The newest of the handles that the caller has opened itself for writing, or NULL. */
static CellHandle *find_own_handle(const Request *request, OpenCell *open) {
    CellHandle *found = NULL;
    FOR_EACH_HANDLE(handle, open) {
        bool is_better = found == NULL || handle->draft != NULL;
        if (handle->role == ROLE_WRITER && handle->writers.opener == request->thread && is_better) {
            found = handle;
        }
    }
    return found;
}

static bool try_commit_own(Request *request, CellNode *cell) {
    if (!cell_await_closes(request, cell) || cell_state(cell) == NULL) {
        return request_ok(request);
    }
    bool has_inherited = false;
    if (cell_state(cell)->newest_draft != NULL &&
        find_own_handle(request, cell_state(cell)) == NULL) {
        Holding holding = cell_find_holding(request, cell);
        has_inherited = holding >= HOLDING_APPEND || holding == HOLDING_UNKNOWN;
    }
    if (!request_admit(request, GROWTH_NONE) || cell_state(cell) == NULL ||
        !cell_refresh(request->fs, &request->caller, cell)) {
        return request_ok(request);
    }
    OpenCell *open = cell_state(cell);
    CellHandle *handle = find_own_handle(request, open);
    if (has_inherited && open->newest_draft != NULL && open->newest_draft->written) {
        handle = find_holder(open, open->newest_draft);
    }
    if (handle != NULL) {
        commit_now(request, handle);
    }
    draft_store_empty(request, cell);
    store_dismiss(&request->caller);
    return request_ok(request);
}

bool draft_commit_own(Request *request, CellNode *cell) {
    do {
        try_commit_own(request, cell);
    } while (request_must_repeat(request));
    return request_ok(request);
}

static void ensure_draft(CellHandle *handle) {
    OpenCell *open = state_of(handle);
    if (handle->draft != NULL) {
        return;
    }
    if (open->newest_draft != NULL) {
        join_draft(handle, open->newest_draft);
    } else {
        join_draft(handle, g_new0(Draft, 1));
        content_share(&handle->draft->content, &open->value);
    }
}

/* Leaves the handle with a draft, and the request with an admission. */
static bool begin_change(Request *request, CellHandle *handle, size_t growth) {
    if (!request_admit(request, growth) || !check_no_failure(request, handle)) {
        return false;
    }
    if (!flags_overwrite(handle->flags) && !refresh(request, handle)) {
        return false;
    }
    ensure_draft(handle);
    return true;
}

/*
 * Merges the large layers of the draft's first `size` bytes, without the lock. That only saves time
 * and space later, so it is not tried again if the draft changes meanwhile.
 */
static bool merge_layers(Request *request, CellHandle *handle, uint64_t size) {
    Draft *draft = handle->draft;
    if (draft->is_being_copied) {
        return true;
    }
    uint64_t fingerprint = ++request->fs->last_serial;
    uint64_t table = node_table_id(handle->handle.node);
    g_auto(Content) copy = {0};
    content_begin_copy(&copy, &draft->content, size);
    draft->fingerprint = fingerprint;
    draft->is_being_copied = true;
    request_allow_unlock(request);
    content_make_copy(&request->caller, &copy, table);
    request_relock(request);
    /* Another request may have dropped the draft while the lock was released. */
    draft = handle->draft;
    if (draft != NULL) {
        draft->is_being_copied = false;
    }
    if (request_ok(request) && draft != NULL && draft->fingerprint == fingerprint) {
        content_adopt_copy(&draft->content, &copy);
    }
    return request_ok(request);
}

static bool try_write_at(Request *request, CellHandle *handle, uint64_t offset,
                         const Write *write) {
    size_t growth = GROWTH_SMALL + write->data.size;
    if (!value_check_size(offset + write->data.size, request_error(request)) ||
        !begin_change(request, handle, growth)) {
        return false;
    }
    if (content_is_costly_to_change(&handle->draft->content, offset)) {
        merge_layers(request, handle, UINT64_MAX);
        if (!begin_change(request, handle, growth)) {
            return false;
        }
    }
    Draft *draft = handle->draft;
    unique_note_change(draft, offset);
    uint64_t table = node_table_id(handle->handle.node);
    if (!content_write(&request->caller, &draft->content, table, offset, write->data) ||
        !unique_check_write(request, cell_of_handle(handle), draft, offset, write->data)) {
        return false;
    }
    note_write(request->fs, handle, write->from_page ? handle->writers.opener : request->thread);
    return true;
}

static bool write_at(Request *request, CellHandle *handle, uint64_t offset, const Write *write) {
    do {
        try_write_at(request, handle, offset, write);
    } while (request_must_repeat(request));
    return request_ok(request);
}

/* Whether the stored cell was opened with O_TRUNC, and nothing has been written since. */
static bool awaits_truncation(const OpenCell *open) {
    return open->presence == CELL_STORED && open->newest_draft != NULL &&
           !open->newest_draft->written;
}

/*
 * Whether the caller appends after its own uncommitted truncation, as in `exec > log; echo more >>
 * log`. Another process's truncation takes effect only at its close.
 */
static bool follows_own_truncation(Request *request, CellHandle *handle) {
    if (!awaits_truncation(state_of(handle))) {
        return false;
    }
    if (handle->draft == state_of(handle)->newest_draft) {
        return true;
    }
    FileId file = node_file_id(request->fs, handle->handle.node);
    request_unlock(request);
    Holding holding = process_holding(request->thread, file);
    request_relock(request);
    return holding == HOLDING_WRITE;
}

/* Leaves `*is_done` false if the cell was removed or replaced meanwhile. */
static void append_to_stored(Request *request, CellHandle *handle, Bytes data, bool *is_done) {
    Commit commit;
    begin_commit(&commit, cell_of_handle(handle), handle->version);
    commit.appended = data;
    bool is_stored =
        store_write(&request->caller, GROWTH_SMALL + data.size, append_version, &commit);
    *is_done = is_stored && commit.version != TIMESTAMP_NONE;
    if (*is_done) {
        handle->version = commit.version;
        creation_lock_forget(commit.creation_lock);
        cell_note_commit(cell_of_handle(handle));
        handle->has_relayed_events |= events_relay_write(request->fs, &handle->handle);
    }
}

static void append(Request *request, CellHandle *handle, const Write *write) {
    const OpenCell *open = state_of(handle);
    cell_await_closes(request, cell_of_handle(handle));
    bool is_truncated = follows_own_truncation(request, handle);
    bool is_done = false;
    while (!is_done) {
        if (!request_admit(request, GROWTH_SMALL + write->data.size) ||
            !check_no_failure(request, handle) || !refresh(request, handle)) {
            return;
        }
        if (open->presence == CELL_GONE || (handle->draft != NULL && handle->draft->written) ||
            (is_truncated && awaits_truncation(open))) {
            ensure_draft(handle);
            if (write_at(request, handle, handle->draft->content.size, write)) {
                admit_and_commit(request, handle);
            }
            return;
        }
        append_to_stored(request, handle, write->data, &is_done);
        /* Clears EAGAIN, so that the loop retries. Any other failure ends the loop at its top. */
        request_must_repeat(request);
    }
}

/*
 * Discards the draft after a failure, since it is only part of a value. After EINTR the draft
 * stays, since the program may retry the write.
 */
static bool end_change(Request *request, CellHandle *handle) {
    handle->interrupted = request_error(request)->code == EINTR;
    if (!request_ok(request) && !handle->interrupted) {
        discard_draft(request, handle);
    }
    return request_ok(request);
}

bool draft_write(Request *request, CellHandle *handle, const Write *write) {
    if (write->appends) {
        append(request, handle, write);
    } else {
        write_at(request, handle, write->offset, write);
    }
    return end_change(request, handle);
}

static void resize(Request *request, CellHandle *handle, uint64_t size) {
    if (!value_check_size(size, request_error(request)) ||
        !begin_change(request, handle, GROWTH_SMALL)) {
        return;
    }
    if (size > 0 && content_is_costly_to_cut(&handle->draft->content, size)) {
        merge_layers(request, handle, size);
        if (!begin_change(request, handle, GROWTH_SMALL)) {
            return;
        }
    }
    unique_note_change(handle->draft, size);
    content_resize(&handle->draft->content, size);
    note_write(request->fs, handle, request->thread);
}

bool draft_resize(Request *request, CellHandle *handle, uint64_t size) {
    resize(request, handle, size);
    return end_change(request, handle);
}
