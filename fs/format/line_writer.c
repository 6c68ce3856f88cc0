#include "fs/format/line_writer.h"

#include "fs/format/csv_writer.h"
#include "fs/format/text.h"

static void free_heading(void *heading) {
    buffer_free(heading);
}

static void keep_headings(LineWriter *writer, const Bytes *fields, size_t count) {
    writer->headings = g_ptr_array_new_with_free_func(free_heading);
    for (size_t i = 0; i < count; i++) {
        GString *heading = g_string_new(NULL);
        buffer_add(heading, fields[i]);
        g_ptr_array_add(writer->headings, heading);
    }
}

/* As in a row, each value is a string, and a field without a value is left out. */
static void add_json_line(LineWriter *writer, const Bytes *fields, size_t count) {
    GString *out = writer->output->text;
    const char *separator = "";
    g_string_append_c(out, '{');
    for (size_t i = 0; i < count; i++) {
        if (fields[i].data != NULL) {
            g_string_append(out, separator);
            json_add_bytes(out, bytes_of_buffer(writer->headings->pdata[i]));
            g_string_append_c(out, ':');
            json_add_bytes(out, fields[i]);
            separator = ",";
        }
    }
    g_string_append(out, "}\n");
}

static void refuse_field(const LineWriter *writer, const Bytes *fields, size_t place) {
    error_set(writer->output->error, EILSEQ, "the %s %s, in the line of %s, is not UTF-8 text; %s",
              NAME_SHOWN(bytes_of_buffer(writer->headings->pdata[place])),
              NAME_SHOWN(fields[place]), NAME_SHOWN(fields[0]), writer->remedy);
}

static void add_csv_line(LineWriter *writer, const Bytes *fields, size_t count) {
    GString *out = writer->output->text;
    for (size_t i = 0; i < count; i++) {
        if (i > 0) {
            g_string_append_c(out, csv_separator(writer->format));
        }
        if (fields[i].data == NULL) {
            continue;
        }
        bool is_text = i == 0 ? csv_add_key(out, writer->format, fields[i])
                              : csv_add_field(out, writer->format, fields[i]);
        if (!is_text) {
            refuse_field(writer, fields, i);
        }
    }
    g_string_append_c(out, '\n');
}

void line_writer_add(void *context, Bytes *fields, size_t count) {
    LineWriter *writer = context;
    bool is_header = writer->headings == NULL;
    if (is_header) {
        keep_headings(writer, fields, count);
        g_string_append(writer->output->text, writer->format == FORMAT_SHEET ? TEXT_BOM : "");
    }
    if (writer->format != FORMAT_JSONL) {
        add_csv_line(writer, fields, count);
    } else if (!is_header) {
        add_json_line(writer, fields, count);
    }
    if (!error_is_set(writer->output->error)) {
        output_pass_on(writer->output);
    }
}

void line_writer_clear(LineWriter *writer) {
    g_clear_pointer(&writer->headings, g_ptr_array_unref);
}
