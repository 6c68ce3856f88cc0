/*
 * A record's key is the row's key; if rows are dated, with 0xff after each 0x00, and then 0x00 0x00
 * and the timestamp. Its payload, in varints, where a doubled number's low bit announces times:
 *
 *   2 * line [mtime expires]
 *   for each cell: 2 * column number [column] [timestamp mtime expires more] size value
 */
#include "index/api/row_sorter.h"

#include "index/api/row_number.h"

enum {
    DATE_SIZE = 2 + sizeof(uint64_t)
};

RowSorter row_sorter_new(const char *directory, size_t memory, bool dated) {
    return (RowSorter){.sorter = sorter_new(directory, memory),
                       .dated = dated,
                       .key = g_string_new(NULL),
                       .payload = g_string_new(NULL)};
}

void row_sorter_free(RowSorter *rows) {
    sorter_free(rows->sorter);
    numbering_free(&rows->columns);
    buffer_free(rows->key);
    buffer_free(rows->payload);
    *rows = (RowSorter){0};
}

static void set_dated_key(GString *key, const InputRow *row) {
    key->len = 0;
    for (size_t i = 0; i < row->key.size; i++) {
        buffer_add(key,
                   row->key.data[i] == 0 ? bytes_of("\0\xff", 2) : bytes_of(row->key.data + i, 1));
    }
    buffer_add(key, bytes_of("\0\0", 2));
    encode_ordered(buffer_extend(key, sizeof(uint64_t)), (uint64_t)row->timestamp);
}

static void read_dated_key(GString *space, Bytes key, InputRow *row) {
    size_t size = key.size - DATE_SIZE;
    space->len = 0;
    for (size_t i = 0; i < size; i += key.data[i] == 0 ? 2 : 1) {
        g_string_append_c(space, (char)key.data[i]);
    }
    row->key = bytes_of_buffer(space);
    row->timestamp = (Millis)key_number_at(key, size + 2);
}

/* Turns the commonest values into 0, which takes one byte. */
static uint8_t *encode_times(uint8_t *out, Nanos mtime, Millis expires) {
    out = encode_varint(out, (uint64_t)mtime - (uint64_t)MTIME_UNSET);
    return encode_varint(out, (uint64_t)(TIME_NEVER - expires));
}

static void decode_times(Decoder *decoder, Nanos *mtime, Millis *expires) {
    *mtime = (Nanos)(decode_varint(decoder) + (uint64_t)MTIME_UNSET);
    *expires = TIME_NEVER - (Millis)decode_varint(decoder);
}

static void end_payload_at(RowSorter *rows, const uint8_t *end) {
    rows->payload->len = (size_t)(end - (const uint8_t *)rows->payload->str);
}

void row_sorter_start_row(RowSorter *rows, const InputRow *row) {
    if (rows->dated) {
        set_dated_key(rows->key, row);
    } else {
        buffer_set(rows->key, row->key);
    }
    bool has_times = row->mtime != MTIME_UNSET || row->expires != TIME_NEVER;
    rows->payload->len = 0;
    uint8_t *out = buffer_extend(rows->payload, (size_t)3 * VARINT_MAX_SIZE);
    out = encode_varint(out, row->line << 1 | has_times);
    end_payload_at(rows, has_times ? encode_times(out, row->mtime, row->expires) : out);
    rows->next_column = 0;
}

size_t row_sorter_number_column(RowSorter *rows, Bytes column) {
    Numbering *columns = &rows->columns;
    size_t number = rows->next_column;
    if (number >= columns->count || !bytes_equal(columns->items[number], column)) {
        number = columns->count < COLUMN_UNNUMBERED ? numbering_add(columns, column)
                                                    : numbering_find(columns, column);
    }
    rows->next_column = number + 1;
    return number;
}

void row_sorter_add_cell(RowSorter *rows, size_t number, Bytes column, Bytes value,
                         bool adds_newline, const VersionDetails *details) {
    size_t size = value.size + adds_newline;
    uint8_t *out = buffer_extend(rows->payload, (size_t)7 * VARINT_MAX_SIZE + column.size + size);
    out = encode_varint(out, number << 1 | (details != NULL));
    if (number == COLUMN_UNNUMBERED) {
        out = encode_string(out, column);
    }
    if (details != NULL) {
        out =
            encode_times(encode_signed(out, details->timestamp), details->mtime, details->expires);
        *out++ = details->more;
    }
    out = bytes_copy(encode_varint(out, size), value);
    *out = '\n';
    end_payload_at(rows, out + adds_newline);
}

bool row_sorter_end_row(RowSorter *rows, Error *error) {
    return sorter_add(rows->sorter, bytes_of_buffer(rows->key), bytes_of_buffer(rows->payload),
                      error);
}

bool row_sorter_next_row(RowSorter *rows, InputRow *row, Error *error) {
    Bytes key;
    Bytes payload;
    if (!sorter_next(rows->sorter, &key, &payload, error)) {
        return false;
    }
    *row = (InputRow){key, 0, TIMESTAMP_NONE, MTIME_UNSET, TIME_NEVER, decoder_of(payload)};
    if (rows->dated) {
        read_dated_key(rows->key, key, row);
    }
    uint64_t number = 0;
    if (rows->number_offset > 0 && row_number_parse(row->key, &number)) {
        rows->key->len = 0;
        row_number_write(number + rows->number_offset, buffer_extend(rows->key, ROW_NUMBER_DIGITS));
        row->key = bytes_of_buffer(rows->key);
    }
    uint64_t tagged = decode_varint(&row->cells);
    row->line = tagged >> 1;
    if ((tagged & 1) != 0) {
        decode_times(&row->cells, &row->mtime, &row->expires);
    }
    return true;
}

bool row_sorter_next_cell(const RowSorter *rows, InputRow *row, InputCell *cell) {
    Decoder *decoder = &row->cells;
    if (decoder->left == 0) {
        return false;
    }
    uint64_t tagged = decode_varint(decoder);
    cell->number = (size_t)(tagged >> 1);
    cell->column = cell->number < rows->columns.count ? rows->columns.items[cell->number]
                                                      : decode_string(decoder);
    cell->has_details = (tagged & 1) != 0;
    if (cell->has_details) {
        cell->details.timestamp = decode_signed(decoder);
        decode_times(decoder, &cell->details.mtime, &cell->details.expires);
        cell->details.more = decode_byte(decoder) != 0;
    }
    cell->value = decode_string(decoder);
    return true;
}
