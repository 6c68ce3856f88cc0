/* Private to fs/control: a function for each kind of request. */
#pragma once

#include "fs/control/job.h"

void handle_show(Job *job, Caller *caller);
void handle_summarize(Job *job, Caller *caller);
void handle_scan(Job *job, Caller *caller);
void handle_describe(Job *job, Caller *caller);

void handle_mutate(Job *job, Caller *caller);
void handle_mutate_view(Job *job, Caller *caller);
void handle_create(Job *job, Caller *caller);
void handle_alter(Job *job, Caller *caller);
void handle_truncate(Job *job, Caller *caller);
void handle_compact(Job *job, Caller *caller);
void handle_compact_store(Job *job, Caller *caller);

void handle_log(Job *job, Caller *caller);
void handle_diff(Job *job, Caller *caller);
void handle_undo(Job *job, Caller *caller);
void handle_restore(Job *job, Caller *caller);
void handle_summarize_namespace(Job *job, Caller *caller);

/* Whether the user may alter the job's table. */
bool job_may_configure(const Job *job, Caller *caller);

/* handle_import_chunk takes each chunk of the file, and handle_import commits the import. */
void handle_import_chunk(Job *job, Caller *caller, Bytes chunk);
void handle_import(Job *job, Caller *caller);

/* If the job has an importer, adds its report to the replies and frees it. */
void handle_import_end(Job *job);
