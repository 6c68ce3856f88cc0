/* Declaring, configuring and dropping the families of a table. */
#pragma once

#include "store/table.h"

enum {
    FAMILY_LIMIT = 1000
};

/* Returns the family, declaring it if need be, in a strict table too. */
const Family *family_declare(Table *table, Bytes name);

/* True only if no row has the column. If it is false, some row may or may not have it. */
bool table_never_had_column(const Table *table, Bytes column);

/* Refuses a column that a write could not declare. Changes nothing. */
bool table_check_column(const Table *table, Bytes column);

/*
 * Readies a column for writing: declares its family and gives it a code if one is free. The result
 * borrows `column`, and is valid until the table's settings change or the transaction ends.
 */
bool table_use_column(Table *table, Bytes column, KnownColumn *known);

/* Call before storing a cell whose column has no code. table_use_column already calls it. */
void table_note_spelled_column(Table *table);

/* Sets a family's setting, or the table's if `family` is empty. */
bool table_set(Table *table, Bytes family, Setting setting, int64_t value);

/* Saves a draft of the schema in which any number of settings have changed. */
bool table_save_settings(Table *table, Schema *draft);

/*
 * Removes a setting. Refuses, with EPERM, if that would discard versions or change what the journal
 * keeps.
 */
bool table_unset(Table *table, Bytes family, Setting setting);

/* Removes the family with all its cells, at once. */
bool family_drop(Table *table, Bytes name);

/* The same as the last step of a rename. The new family's TTLs then cover the old one's past. */
bool family_drop_renamed(Table *table, Bytes name, Bytes new_name);

/* Refuses a family that has cells. */
bool family_remove(Table *table, Bytes name);

/* For the sweep, once it has applied every past policy. */
void families_forget_past_policies(Table *table);

/* Whether the column has a code, or table_use_column would give it one. */
bool table_codes_column(const Table *table, Bytes column);
bool table_has_used_all_codes(const Table *table);
