/* Refuses a file whose header is in doubt, with the options that decide. */
#pragma once

#include "fs/format/csv_reading.h"

/*
 * Refuses a reading that may pass over a line of data, or take one as the header. `list` is the
 * same sample without a separator.
 */
bool csv_reading_check(const CsvReading *reading, const CsvSample *list, Error *error);
