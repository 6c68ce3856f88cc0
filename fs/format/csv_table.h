/* Reads the header and the rows of a CSV file whose layout is known. Private to fs/format. */
#pragma once

#include "fs/format/csv_layout.h"
#include "fs/format/reading.h"

typedef struct CsvTable CsvTable;

CsvTable *csv_table_new(Reading *reading, const CsvLayout *layout);
void csv_table_free(CsvTable *table);

/* Makes \" a quote from here on, for a table that began before the layout was certain. */
void csv_table_escape_quotes(CsvTable *table);

/* Takes each line, from the layout's first on. */
bool csv_table_take(CsvTable *table, Line line, Error *error);
bool csv_table_finish(CsvTable *table, Error *error);
