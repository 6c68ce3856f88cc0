#include "fs/format/csv_writer.h"
#include "fs/format/text.h"
#include "tests/unit/reader_support.h"
#include "tests/unit/support.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define CSV(...) ((ReadOptions){.format = FORMAT_CSV, __VA_ARGS__})
#define JSONL(...) ((ReadOptions){.format = FORMAT_JSONL, __VA_ARGS__})

static void check_file(ReadOptions options, bool skips_bad, Bytes file, Bytes rows,
                       const char *report) {
    static const size_t chunks[] = {1 << 20, 7, 2, 1};
    for (size_t i = 0; i < G_N_ELEMENTS(chunks); i++) {
        g_auto(ReadResult) result = test_read(&options, skips_bad, file, chunks[i]);
        assert_bytes_equal(bytes_of_buffer(result.rows), rows);
        if (report != NULL) {
            assert_string_equal(result.report->str, report);
        }
    }
}

static void check(ReadOptions options, const char *file, const char *rows) {
    check_file(options, false, bytes_of_text(file), bytes_of_text(rows), NULL);
}

static void check_skipping(ReadOptions options, const char *file, const char *rows) {
    check_file(options, true, bytes_of_text(file), bytes_of_text(rows), NULL);
}

static void files_as_people_save_them_give_one_table(G_GNUC_UNUSED void **state) {
    static const char *const files[] = {
        "Name,City,Age\nal,\"Paris, FR\",007\nbo,Rome,\n",
        "Name;City;Age\nal;Paris, FR;007\nbo;Rome;",
        "Name\tCity\tAge\r\nal\tParis, FR\t007\r\nbo\tRome\t\r\n",
        "Name|City|Age\ral|Paris, FR|007\rbo|Rome|\r",
        (TEXT_BOM "\"Name\",\"City\",\"Age\"\n\"al\",\"Paris, FR\",\"007\"\n\"bo\",\"Rome\",\n"),
        "\n\nName ,City ,Age \n\nal,\"Paris, FR\",007\n  \n,,\nbo,Rome,\n,,\n\n",
        "Name, City, Age\nal, \"Paris, FR\", 007\nbo, Rome, \n",
        "Name,City,Age,\nal,\"Paris, FR\",007,\nbo,Rome,,\n",
        "sep=;\nName;City;Age\nal;Paris, FR;007\nbo;Rome;\n",
        "sep=;,,\nName,City,Age\nal,\"Paris, FR\",007\nbo,Rome,\n",
        "sep=;,,\nName;City;Age\nal;Paris, FR;007\nbo;Rome;\n",
        "\"sep=;\";;\nName;City;Age\nal;Paris, FR;007\nbo;Rome;\n",
        "People, by age\nName;City;Age\nal;Paris, FR;007\nbo;Rome;\n",
        "People, by age\nName,City,Age\nal,\"Paris, FR\",007\nbo,Rome,\n",
        "\"Big\" people\nName,City,Age\nal,\"Paris, FR\",007\nbo,Rome,\n",
        "People,,\n,,\nName,City,Age\nal,\"Paris, FR\",007\nbo,Rome,\n",
        "2030,,\nName,City,Age\nal,\"Paris, FR\",007\nbo,Rome,\n",
        "# one, two, three\nName,City,Age\nal,\"Paris, FR\",007\nbo,Rome,\n",
        "Name,City,Age\nal,\"Paris, FR\",007,\nbo,Rome,,\n",
        "Name,City,Age,\nal,\"Paris, FR\",007\nbo,Rome,\n",
        ",,,\n,People,,\n,Name,City,Age\n,al,\"Paris, FR\",007\n,bo,Rome,\n",
        "sep=^\nName^City^Age\nal^Paris, FR^007\nbo^Rome^\n",
        "\"sep=§\"\nName§City§Age\nal§\"Paris, FR\" §007\nbo§Rome§\n",
        ("[\n  {\n    \"key\": \"al\",\n    \"City\": \"Paris, FR\", \"Age\": \"007\"\n  },\n"
         "  {\"key\": \"bo\", \"City\": \"Rome\", \"Age\": null}\n]\n"),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        check(CSV(), files[i], "al d:Age=007 d:City=Paris, FR;bo d:City=Rome;");
    }
    check(CSV(), "Name,2030,n\n\nal,3,1\nbo,4,2\n", "al d:2030=3 d:n=1;bo d:2030=4 d:n=2;");
    check(CSV(), ",Name\n0,al\n1,bo\n", "0 d:Name=al;1 d:Name=bo;");
    check(CSV(), "key\na;b\nc;d\n", "a;b;c;d;");
    check(CSV(), "Name\nal\nbo\n", "al;bo;");
    check(CSV(), "", "");
}

static void values_are_exact(G_GNUC_UNUSED void **state) {
    check(CSV(), "key,f:a,f:b\nr,\"\",\ns, x ,5\" disk\nt,\"a\r\n\n\"\"b\"\"\",\"=1\"\n",
          "r f:a=;s f:a= x  f:b=5\" disk;t f:a=a\r\n\n\"b\" f:b==1;");
    check(CSV(), "key,key:,d:key\nr,1,2\n", "r d:key=2 key:=1;");
    check(CSV(), "key,f:a\nr,'=1\n", "r f:a='=1;");
    check(CSV(), TEXT_BOM "id,a\nr,'=1\n", "r d:a='=1;");
    check_file(CSV(), false, LITERAL("key,a\nr\0,\0é\n"), LITERAL("r\0 d:a=\0é;"), NULL);
}

#define USE "use widefs import "
#define MEND "; mend the line, or " USE
#define QUOTES "; close it, and double each quote inside a quoted field, or " USE
#define LAST_IS_BAD "--skip-footer 1 or --skip-bad FILE"

static void faults_are_refused_with_their_line(G_GNUC_UNUSED void **state) {
    static const char *const cases[][2] = {
        {"key,a\nr,\"1\n2\"\ns,1,2\n",
         "line 4: 3 fields, but the header on line 1 has 2" MEND LAST_IS_BAD},
        {"key,a\nr,1,2\ns,1\n",
         "line 2: 3 fields, but the header on line 1 has 2" MEND "--skip-bad FILE"},
        {"name,age\nal,1,x\nbo,2,y\n",
         "line 2: 3 fields, but the header on line 1 has 2" MEND "--no-header --header-line 1"},
        {"Name,City\nal\nbo\n",
         "line 2: 1 field, but the header on line 1 has 2" MEND "--separator none or --short-rows"},
        {"Name\nal\nbo\nCy,Jr\n", "line 4: 2 fields, but the header on line 1 has 1" MEND
                                  "--separator none or " LAST_IS_BAD},
        {"name,price,note\nLee, Jo,5,\nRay,6,\n",
         "line 3: 3 fields, but the rows above have 4" MEND LAST_IS_BAD},
        {"key,a\nr,\"1\ns,2\n", "line 2: a quote is never closed" QUOTES "--quote none"},
        {"key,a\nr,\"1\ns,\"2\"\n",
         "line 2: a quote is not closed where its field ends" QUOTES "--quote none"},
        {"key,a\nq,\"x,y\"\nr,\"1\"2\n", "line 3: text follows a closing quote" QUOTES LAST_IS_BAD},
        {"key,a\nr,\"say \\\"hi\\\"\\n\"\n",
         "line 2: text follows a closing quote" QUOTES "--escape '\\' or --quote none"},
        {"key,a\nr,'x,y'\n", "line 2: 3 fields, but the header on line 1 has 2" MEND
                             "--quote \"'\" or --no-header --header-line 1"},
        {"key,a\nr,1\n# note\ns,2\n",
         "line 3: 1 field, but the header on line 1 has 2" MEND "--comment '#' or --skip-bad FILE"},
        {"key,a,d:a\n",
         "line 1: the column 'd:a' appears twice; rename or remove one, or " USE "--fix-names"},
        {"id,a,id\n",
         "line 1: the column 'id' appears twice; rename or remove one, or " USE "--fix-names"},
        {"key,a\n,1\n",
         "line 2: the key column 'key' is empty; give every row a key, or " USE "--key '{auto}'"},
        {"key,a\nr,1\n,1\n\nSource: shop\n",
         "line 3: the key column 'key' is empty; give every row "
         "a key, or " USE "--skip-footer 2 or --key '{auto}'"},
        {"key,,a\nr,1,2\n",
         "line 2: field 2 has a value but no name; name its column, or " USE "--fix-names"},
        {"key,a\nr,1\ns,caf\xE9\n", "line 3: byte 0xE9 is not UTF-8; name the file's encoding, as "
                                    "in widefs import --encoding windows-1252"},
        {"\x04\x22\x4D\x18\x64\xA7",
         "line 1: the file is compressed with LZ4; pipe it through lz4 -dc"},
        {"PAR1\x15\x04\x15",
         "line 1: the file is Parquet; convert it, as in duckdb -c \"copy (from "
         "'FILE.parquet') to 'FILE.csv'\""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        check(CSV(), cases[i][0], cases[i][1]);
    }
}

static void files_with_one_reading_are_read_so(G_GNUC_UNUSED void **state) {
    check(CSV(), "id\ttitle\na\t\"Odd\" one\n", "a d:title=\"Odd\" one;");
    check(CSV(), "Name:,Phone,City\nJo,555,Oslo\nRay,777,Rome\n",
          "Jo d:City=Oslo d:Phone=555;Ray d:City=Rome d:Phone=777;");
    check(CSV(), "item\nbolt\nnut\nsalt; coarse\n", "bolt;nut;salt; coarse;");
    check(CSV(), "country,2019,2020\nFR,1.5,2011\n", "FR d:2019=1.5 d:2020=2011;");
    check(CSV(), "Sales\n\ncountry,2019,2020\nFR,4,5\n", "FR d:2019=4 d:2020=5;");
    check(CSV(), "Our people\n\nName,City\nal,Rome\n", "al d:City=Rome;");
    check(CSV(), "id,1,2\n17,5,6\n", "17 d:1=5 d:2=6;");
    check(CSV(), "col1,col2\nval1,val2\n", "val1 d:col2=val2;");
    check(CSV(), "Name,Note\nal,a\tb\nbo,c\td\n", "al d:Note=a\tb;bo d:Note=c\td;");
    check(CSV(), "id,a,b\nr,\"1\n2\",\"say \\\"hi\\\"\"\n", "r d:a=1\n2 d:b=say \"hi\";");
    check(CSV(), "id,a\nr,\"C:\\\"\n", "r d:a=C:\\;");
    check(CSV(), "key,d:n\nal,1\nTotal,1\n", "al d:n=1;Total d:n=1;");
    check(CSV(), "Firm,Size\nTotal,9\nAcme,1\n", "Total d:Size=9;Acme d:Size=1;");
    check(CSV(), ",0,1\na,5,6\n", "a d:0=5 d:1=6;");
    check(CSV(), "Name,Tags\nal,a;b\nbo,c;d\ncy,e;f\n",
          "al d:Tags=a;b;bo d:Tags=c;d;cy d:Tags=e;f;");
    check(CSV(), "key,value\nhost,x\na,1\nb,2\nc,3\n",
          "host d:value=x;a d:value=1;b d:value=2;c d:value=3;");
    check(CSV(), "Name,Land,Age\nal,FR,old\nbo,IT,3\ncy,FR,4\n",
          "al d:Age=old d:Land=FR;bo d:Age=3 d:Land=IT;cy d:Age=4 d:Land=FR;");
    check(CSV(), "Name,Age\nal,unknown\nbo,3\n", "al d:Age=unknown;bo d:Age=3;");
    check(CSV(), "Poll\nLand,Yes,No,Unknown\nFR,1,2,3\n", "FR d:No=2 d:Unknown=3 d:Yes=1;");
    check(CSV(), "Land,2030Q1,2030Q2\nFR,1,2\n", "FR d:2030Q1=1 d:2030Q2=2;");
    check(CSV(), "Name,Age\nal,NA\nbo,3\n", "al d:Age=NA;bo d:Age=3;");
    check(CSV(), "id,a\nr,\"x\ny,z\"\ns,\"1,2\"\n", "r d:a=x\ny,z;s d:a=1,2;");
    check(CSV(), "key,d:a\nr,\"x\ny,z\"\n", "r d:a=x\ny,z;");
    check(CSV(), "name,@handle\nal,@al\n", "al d:@handle=@al;");
    check(CSV(), "key,d:a\nkey,d:a\n", "key d:a=d:a;");
    check(CSV(), "id,a\n#1,x\n", "#1 d:a=x;");
    check(CSV(), "[id],[a]\nr,1\n", "r d:[a]=1;");
    check(CSV(), "Stock, May\n\nsku,qty\nA1,4\n", "A1 d:qty=4;");
    check(CSV(), "{guid},a\nr,1\n", "r d:a=1;");
}

#define HEADER_OR(first, line)                                                                     \
    "line 1: the header could be this line or line " #line "; " USE first " or --header-line " #line
#define NO_HEADER(count)                                                                           \
    "line 1: this looks like a row, not a header; " USE "--columns with " #count                   \
    " names or --no-header or --header-line 1"
#define AS_LIST "--separator none --header-line 1"

static void files_with_two_readings_are_refused(G_GNUC_UNUSED void **state) {
    static const char *const cases[][2] = {
        {"id\ttitle\tyear\na\t\"Lost\t1990\nb\tFilm\t2000\nc\tThe 12\"\t2001\n",
         "line 2: a quote joins this line to the next, though each could be a row; " USE
         "--quote none or --quote '\"'"},
        {"id,a\nr,\"Odd\" one\ns,\"Even\"\n",
         "line 2: text follows a closing quote, though line 3 has a quoted field; double each quote "
         "inside a quoted field, or " USE "--quote none"},
        {"note\nbuy milk\nsalt, pepper\noil, vinegar\n",
         HEADER_OR(AS_LIST " or --no-header --header-line 2", 3)},
        {"Report\nName;City\nal;Rome\n", HEADER_OR(AS_LIST " or --no-header --header-line 1", 2)},
        {"Fruit\napple\npear\n\nName,Age\nal,3\n", HEADER_OR(AS_LIST, 5)},
        {"Full Name\nAl Lee\nName,Age\nal,3\n", HEADER_OR(AS_LIST, 3)},
        {"Name,,\nal,red,big\nbo,blue,small\n",
         HEADER_OR("--header-line 1 --fix-names or --no-header", 2)},
        {"Name,Town\n\nal,Oslo,red\nbo,Rome,blue\n", HEADER_OR("--no-header --header-line 1", 3)},
        {"Stock, May\n\nItem,2019\nal,3\n", HEADER_OR("--header-line 1", 3)},
        {"Q1,Q2\nWho?,Age?\nwho_id,age_id\nal,3\nbo,4\ncy,5\n", HEADER_OR("--header-line 1", 3)},
        {"id,31,4.5\nfr,40,3.5\n", NO_HEADER(3)},
        {"id,Asia\nfr,Europe\njp,Asia\n", NO_HEADER(2)},
        {"bolt,1999\nnut,15\n", NO_HEADER(2)},
        {"A1,bolt\nB7,nut\n", NO_HEADER(2)},
        {"al,NA\nbo,3\n", NO_HEADER(2)},
        {"al,unknown\nbo,3\n", NO_HEADER(2)},
        {"Oslo;1,5\nRome;2\n", NO_HEADER(2)},
        {"Oslo,\"1,234\"\nRome,999\n", NO_HEADER(2)},
        {"bolt,€5\nnut,€12.50\n", NO_HEADER(2)},
        {"bolt,5%\nnut,12\n", NO_HEADER(2)},
        {"al,2024-01-31\n", NO_HEADER(2)},
        {"al,yes\nbo,no\n", NO_HEADER(2)},
        {"Jan 5 10:00 up,al\nJan 5 10:07 down again,bo\n", NO_HEADER(2)},
        {",Sid,1993-08-16\nx,Rex,1996-06-17\n", NO_HEADER(3)},
        {"People\nAl,retired\nBo,3\n", HEADER_OR(AS_LIST " or --no-header --header-line 1", 2)},
        {"Name,Town\n\nal,Oslo,retired\nbo,Rome,3\n", HEADER_OR("--no-header --header-line 1", 3)},
        {"Jan 5 10:00,up\nFeb 17 11:30,down\n", NO_HEADER(2)},
        {"Item,Qty\nal,1\nbo,2\nTotal,3\n\n",
         "line 4: the line could be a row or the total of the rows; " USE
         "--skip-footer 1 or --header-line 1"},
        {"Item,Qty\nal,1\n,\nSource: shop,\n",
         "line 4: the line could be a row or a note; remove it, or " USE
         "--header-line 1 or " LAST_IS_BAD},
        {"Item,Qty\nal,1\n\nSource: shop\nbo,2\n",
         "line 4: 1 field, but the header on line 1 has 2" MEND
         "--short-rows --header-line 1 or --skip-bad FILE"},
        {"A,B,C\tD\nw,x,y\tz\n", "line 1: the separator could be tab or comma; " USE
                                 "--separator tab or --separator comma"},
        {"Stock, May\nsku,qty\nA1,4\n", HEADER_OR("--header-line 1", 2)},
        {"Stock, May\nsku,name\nA1,bolt\n", HEADER_OR("--header-line 1", 2)},
        {"Name, City\n\nal,Rome\nbo,Oslo\n", HEADER_OR("--header-line 1", 3)},
        {"Who,Size,Mass\nName,cm,kg\nal,180,75\n", HEADER_OR("--header-line 1", 2)},
        {"time,temp\ns,celsius\n0,20\n1,21\n", HEADER_OR("--header-line 1", 2)},
        {"Saved,2030-01-01\n\nName,Age\nal,3\n", HEADER_OR("--header-line 1", 3)},
        {"Exported:,today\nName,City\nal,Rome\n", HEADER_OR("--header-line 1", 2)},
        {"ID,1042\n\nName,Age\nal,3\n", HEADER_OR("--header-line 1 or --no-header", 3)},
        {"Title, long\nName,City,Land\nal,Rome,IT\n", HEADER_OR("--no-header --header-line 1", 2)},
        {"Name,Town\nal,Oslo,x\nbo,Rome,1\n", HEADER_OR("--no-header --header-line 1", 2)},
        {"Name,Note,Qty\n\nal,x\nbo,y\ncy,z\n",
         HEADER_OR("--header-line 1 --short-rows or --no-header --header-line 1", 3)},
        {"Name,,Qty\nal,red,many\nbo,blue,2\n",
         HEADER_OR("--header-line 1 --fix-names or --no-header", 2)},
        {"# of items,Name\nmany,al\n3,bo\n", HEADER_OR("--header-line 1", 2)},
        {"Name,City\nal,Oslo\nbo,Rome\n\nItem,Qty,Price\nx,1,2\ny,3,4\nz,5,6\n",
         "line 1: the header could be this line or line 5; keep to one table in a file, or " USE
         "--header-line 5"},
        {"Name,Age\nal,1\n" TEXT_BOM "Name,Age\r\nbo,2\n",
         "line 3: the line repeats the header; remove it, or " USE "--skip-bad FILE"},
        {"# Ages\nid,age\nal,1\n#bo,2\n",
         "line 4: the line could be a row, or a comment like those above the header; " USE
         "--comment '#' or --header-line 2"},
        {"'id','name'\n'1','Al'\n", "line 1: each name is between apostrophes, which could be "
                                    "quotes; " USE "--quote \"'\" or --quote '\"'"},
        {"Al,true\nBo,false\n", NO_HEADER(2)},
        {"# name,city\nal,Rome\nbo,Oslo\n", HEADER_OR("--header-line 1", 2)},
        {"u1,31,4.5\nu2,40,3.5\n", NO_HEADER(3)},
        {"1,,x\n2,b,y\n3,c,z\n", NO_HEADER(3) " --fix-names"},
        {"u1,paris\nu2,rome\n", NO_HEADER(2)},
        {"al,1990\nbo,1985\n", NO_HEADER(2)},
        {"al,2024-01-31\nbo,2024-02-01\n", NO_HEADER(2)},
        {"al,al@example.org\nbo,bo@example.org\n", NO_HEADER(2)},
        {"Al,FR\nBo,FR\nCy,FR\n", NO_HEADER(2)},
        {"Name, first;Price, net\nLee, Jo;1,5\n",
         "line 1: the separator could be comma or "
         "semicolon; " USE "--separator comma or --separator semicolon"},
        {"Name,Age\nal,1\nbo,2\n\nCity,People,Land\nRome,3,IT\n",
         "line 5: 3 fields, but the header on line 1 has 2" MEND
         "--header-line 5 or --skip-footer 2 or --skip-bad FILE"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        check(CSV(), cases[i][0], cases[i][1]);
    }
}

static void lines_around_the_table_that_could_be_data_need_an_option(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *top;
        int doubted;
        unsigned header;
    } cases[] = {
        {"Account: 1042\n", 1, 2},
        {"Account: 1042,,\n,,\n", 1, 3},
        {"# Saved today\nBy: Jo, for Mo\n\n", 2, 4},
        {"Our people\nSource: census\n", 2, 3},
        {"apple\n\npear\n\n", 3, 5},
        {"Saved:,2030-01-01\nBy:,Jo\nFor:,Mo\n\n", 1, 5},
        {"Source,Census,\n\nUpdated,2030-01-01,\n\n", 1, 5},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *file = g_strconcat(cases[i].top, "Name,City,Age\nal,Rome,7\n", NULL);
        g_autofree char *refusal = g_strdup_printf(
            "line %d: the line is above the header, and could be data; remove it, or " USE
            "--header-line %u",
            cases[i].doubted, cases[i].header);
        check(CSV(), file, refusal);
        check(CSV(.header_line = cases[i].header), file, "al d:Age=7 d:City=Rome;");
    }
    const char *noted = "Item,Qty\nal,1\n\nTo do: bolts\n";
    check(CSV(), noted,
          "line 4: 1 field, but the header on line 1 has 2" MEND
          "--short-rows --header-line 1 or " LAST_IS_BAD);
    check(CSV(.skip_footer = 1), noted, "al d:Qty=1;");
    check(CSV(.short_rows = true, .header_line = 1), noted, "al d:Qty=1;To do: bolts;");
}

static void long_rows_are_judged_whole(G_GNUC_UNUSED void **state) {
    g_autofree char *words = g_strnfill(1100000, 'x');
    g_autofree char *file = g_strdup_printf("al,x,u1\nbo,%s,u2\n", words);
    g_auto(ReadResult) result = test_read(&CSV(), false, bytes_of_text(file), 1 << 20);
    assert_string_equal(result.rows->str, NO_HEADER(3));
}

static void a_late_backslash_is_not_guessed_at(G_GNUC_UNUSED void **state) {
    g_autoptr(GString) file = g_string_new("id,a\n");
    for (int row = 0; row < 100; row++) {
        g_string_append_printf(file, "%d,\"a \\\"b\\\"\"\n", row);
    }
    g_string_append(file, "100,C:\\new\n");
    check(CSV(), file->str,
          "line 102: a backslash could be text, or an escape as in the lines above; " USE
          "--escape '\\'");
}

static void a_plain_header_lets_the_write_itself_fail(G_GNUC_UNUSED void **state) {
    Error error = {0};
    Reader *reader = reader_new(&CSV(), &(RecordSink){0}, &error);
    assert_true(reader_feed(reader, LITERAL("name;city\n"), &error));
    assert_true(reader_check_rows(reader, &error));
    assert_true(reader_feed(reader, LITERAL("al\n"), &error));
    assert_false(reader_check_rows(reader, &error));
    assert_error(&error, EINVAL,
                 "line 2: 1 field, but the header on line 1 has 2" MEND
                 "--separator none or --short-rows");
    reader_free(reader);
}

static void options_name_the_dialect(G_GNUC_UNUSED void **state) {
    const char *joined = "id\ta\nr\t\"x\ns\ty\"\n";
    check(CSV(.quote = "none"), joined, "r d:a=\"x;s d:a=y\";");
    check(CSV(.quote = "\""), joined, "r d:a=x\ns\ty;");
    check(CSV(.quote = "'"), "id,a\nr,'it''s, \"so\"'\n", "r d:a=it's, \"so\";");
    check(CSV(.escape = "\\", .nulls = NAMES("\\N")),
          "id,a,b\nr,\"\\\"x\\\\\",1\\,2\ns,\\N,\\\\N\nt,a\\tb\\nc,d\\\ne\n",
          "r d:a=\"x\\ d:b=1,2;s d:b=\\N;t d:a=a\tb\nc d:b=d\ne;");
    check(CSV(.comment = "#"), "#a,b\nid,a\n#r,\"1\ns,\"x\n#y\"\n", "s d:a=x\n#y;");
    const char *commented = "# Lands\n#code,name\nAD,Andorra\n# Gulf\nAE,Emirates\n";
    check(CSV(), commented,
          "line 4: 1 field, but the header on line 2 has 2" MEND
          "--comment '#' --header-line 2 or --skip-bad FILE");
    check(CSV(.comment = "#", .header_line = 2), commented,
          "AD d:name=Andorra;AE d:name=Emirates;");
    check(CSV(.separator = "none"), "note\nsalt, pepper\n", "salt, pepper;");
    check(CSV(.separator = "space"), "id a\nr \"x y\"\n", "r d:a=x y;");
    check(CSV(.skip_footer = 2), "id,a\r\nr,1\r\ns,2\r\n,3\r\n\r\n\"End\r\n\r\n",
          "r d:a=1;s d:a=2;");
    check(CSV(.skip_footer = 1), "id,a\nr,1\n,1\nEnd\n",
          "line 3: the key column 'id' is empty; give every row a key, or " USE
          "--skip-footer 2 or --key '{auto}'");
    check(CSV(.header_line = 2), "# Ages\nid,age\n#bo,2\n", "#bo d:age=2;");
    check(CSV(.no_header = true), "1, x\n2, \"y, z\"\n", "1 d:column2=x;2 d:column2=y, z;");
    check(CSV(.no_header = true), "\"a, \",x \n", "a,  d:column2=x ;");
    check(CSV(.header_line = 1, .fix_names = true), "Name,,Qty\nal,red,1\n",
          "al d:Qty=1 d:column2=red;");
    check(CSV(.no_header = true), "1;x\n2;y\n", "1 d:column2=x;2 d:column2=y;");
    check(CSV(.no_header = true, .header_line = 1), "a,b\nr,1,2\n", "r d:column2=1 d:column3=2;");
    check(JSONL(.quote = "none"), "",
          "JSON has no header, separator or quoting to choose; leave out the options for CSV");
}

static void short_rows_lack_their_last_cells(G_GNUC_UNUSED void **state) {
    const char *file = "Our people\n\nName,Age,Note\nal,3\nbo\ncy,5,x\n";
    check(CSV(.short_rows = true), file, "al d:Age=3;bo;cy d:Age=5 d:Note=x;");
    check(CSV(.short_rows = true), "id,a\nr\ns,1,2\n",
          "line 3: 3 fields, but the header on line 1 has 2" MEND
          "--skip-footer 1 or --skip-bad FILE");
    check(CSV(.short_rows = true), "al,3,x\nbo,4\n", NO_HEADER(3));
    file = "# Zones\nAD\t42\n# Note\nAQ\t77\tPole\nAR\t34\nAS\t14\n";
    check(CSV(), file,
          "line 2: this looks like a row, not a header; " USE AS_LIST
          " or --no-header --comment '#' or --header-line 2");
    check(CSV(.no_header = true, .comment = "#"), file,
          "line 4: 3 fields, but the first row has 2" MEND "--short-rows or --skip-bad FILE");
    check(CSV(.short_rows = true), "id,a\nr\n# note\ns,1\n",
          "line 3: 1 field, but the header on line 1 has 2" MEND
          "--comment '#' or --skip-bad FILE");
    check(CSV(.short_rows = true), "id,a,b\nr,\"Lost\ns,1,12\"\n",
          "line 2: a quote joins this line to the next, though each could be a row; " USE
          "--quote none or --quote '\"'");
    check(CSV(), "Item;Price, net;Note\nal;1,5\nbo;2,5;x\ncy;3,5\n",
          "line 1: the separator could be comma or semicolon; " USE
          "--separator comma or --separator semicolon");
    file = "al,3\nbo,4,x\ncy,5,y\n";
    check(CSV(), file,
          "line 2: this looks like a row, not a header; " USE
          "--no-header --short-rows or --no-header --header-line 1 or --header-line 2");
    check(CSV(.short_rows = true, .no_header = true), file,
          "al d:column2=3;bo d:column2=4 d:column3=x;cy d:column2=5 d:column3=y;");
    check(CSV(.short_rows = true, .columns = NAMES("id", "a", "b", "c")), "r;1\n", "r d:a=1;");
}

static void a_name_has_a_family_only_if_it_looks_meant(G_GNUC_UNUSED void **state) {
    check(CSV(), "id,Time (hh:mm),Q1: age,Name:,g:a,f:,f: b\nr,1,2,3,4,5,6\n",
          "r d:Name:=3 d:Q1: age=2 d:Time (hh:mm)=1 f:=5 f: b=6 g:a=4;");
}

static void columns_can_be_renamed_dropped_and_fixed(G_GNUC_UNUSED void **state) {
    check(CSV(.renames = NAMES("a=b=f:c", "3=x"), .drops = NAMES("y")), "id,a=b,,y\nr,1,2,3\n",
          "r d:x=2 f:c=1;");
    check(CSV(.drops = NAMES("1")), ",name,n\n0,al,3\n", "al d:n=3;");
    check(CSV(.drops = NAMES("z")), "id,a\n",
          "line 1: there is no column 'z' for --drop; give a name from the header, or a position "
          "from 1 to 2");
    check(JSONL(.renames = NAMES("id=key"), .drops = NAMES("b")),
          "{\"id\":1,\"a\":2}\n{\"id\":2,\"b\":3}\n", "1 d:a=2;2;");
    check(CSV(.fix_names = true), "id,a,d:a,,id\nr,1,2,3,4\n",
          "r d:a=1 d:a_3=2 d:column4=3 d:id_5=4;");
    g_autofree char *question = g_strnfill(300, 'q');
    g_autofree char *survey = g_strdup_printf("id,%s1,%s2\nr,1,2\n", question, question);
    g_autofree char *refusal =
        g_strdup_printf("line 1: the name of column 2, '%.40s...', takes more than 255 bytes with "
                        "its family; shorten it, or " USE "--fix-names",
                        question);
    check(CSV(), survey, refusal);
    g_autofree char *rows = g_strdup_printf("r d:%.251s_3=2 d:%.253s=1;", question, question);
    check(CSV(.fix_names = true), survey, rows);
}

static void keys_come_from_several_columns_or_none(G_GNUC_UNUSED void **state) {
    check(CSV(.key = "{auto}"), "city,t\nOslo,1\nOslo,1\n",
          "0000000001 d:city=Oslo d:t=1;0000000002 d:city=Oslo d:t=1;");
    check(CSV(.key = "b,a"), "a,b\nx,\"y,z\"\n\"z,x\",y\n",
          "y\\,z,x d:a=x d:b=y,z;y,z\\,x d:a=z,x d:b=y;");
    check(CSV(.key = "a,b"), "id,\"a,b\"\nx,y\n", "y d:id=x;");
    check(CSV(.columns = NAMES("f:a", "HBASE_TS_KEY", "HBASE_ROW_KEY")), "x\t5\tr\n", "r@5 f:a=x;");
}

static void json_arrays_are_whole_or_refused(G_GNUC_UNUSED void **state) {
    check(JSONL(), " [{\"key\":\"],\\\"\\\\\",\"a\":[1,{}]} ,{\"key\":2}]\n[][{\"key\":3}]",
          "],\"\\ d:a=[1,{}];2;3;");
    check(JSONL(), "[\n{\"key\":1},\n{\"key\":2}",
          "line 3: the JSON array is never closed; check that the file is whole");
    check(JSONL(), "[{\"key\":1},\n]", "line 2: the JSON array has a comma too many; remove it");
    check(JSONL(), "[{\"key\":1}]x", "line 1: text follows the end of the JSON array; remove it");
    check(JSONL(.line_limit = 9), "[{\"key\":1},\n{\"key\":10}]",
          "line 2: the line is longer than 9 bytes; split it, or close its open quote");
    static const char *const others[] = {"[[\"a\",\"b\"]]", "[\n [\n  1]]", "[\"a\",\"b\"]\n"};
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
        g_auto(ReadResult) result = test_read(&CSV(), false, bytes_of_text(others[i]), 1);
        assert_non_null(strstr(result.rows->str, "a row is not a JSON object"));
    }
    check_skipping(JSONL(), "[{\"key\":1},\n7,{\"key\":2}]", "1;[line 2 7]2;");
}

static void long_lines_are_refused(G_GNUC_UNUSED void **state) {
    const char *refusal =
        "line 2: the line is longer than 8 bytes; split it, or close its open quote";
    check(CSV(.line_limit = 8), "key,a\r\nr,123456\r\n", "r d:a=123456;");
    check(CSV(.line_limit = 8), "key,a\nr,1234567", refusal);
    check(CSV(.line_limit = 8), "key,a\nr,\"1\n2\n3\n4\"\n", refusal);
}

static void rows_of_endless_fields_are_refused(G_GNUC_UNUSED void **state) {
    g_autofree char *commas = g_strnfill(2000000, ',');
    g_autofree char *file = g_strconcat("id", commas, "a\n", NULL);
    const ReadOptions ways[] = {CSV(.separator = ","), CSV(.separator = ",", .no_header = true)};
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        g_auto(ReadResult) result = test_read(&ways[i], false, bytes_of_text(file), 1 << 20);
        assert_string_equal(result.rows->str, "line 1: there are over 2000000 fields in one row; "
                                              "spread them over several imports");
    }
}

static void options_shape_the_rows(G_GNUC_UNUSED void **state) {
    check(CSV(.columns = NAMES("id", "f:a")), "1;x,y\n2;z\n", "1 f:a=x,y;2 f:a=z;");
    check(CSV(.columns = NAMES("id", "a")), "id,a\n1,x\n", "1 d:a=x;");
    check(CSV(.columns = NAMES("id", "a"), .header_line = 2), "t\nA,A\n1,x\n", "1 d:a=x;");
    check(CSV(.columns = NAMES("id", "a")), "1,x,y\n",
          "line 1: 3 fields, but --columns names 2; mend the line");
    check(CSV(.header_line = 2), "a,b\n1,2\n3,4\n", "3 d:2=4;");
    check(CSV(.header_line = 9), "a,b\n",
          "the file ends before line 9; give the header's line in --header-line");
    check(CSV(.separator = ";"), "A,B;C\nd,e;f\n", "d,e d:C=f;");
    check(CSV(.nulls = NAMES("NA", "\"-\"")), "key,a,b,c\nr,NA,\"NA\",\"-\"\n", "r d:b=NA;");
    check(CSV(.family = "f"), "key,a,g:b,T (h:m)\nr,1,2,3\n", "r f:T (h:m)=3 f:a=1 g:b=2;");
    check(CSV(.key = "b"), "a,b\n1,2\n", "2 d:a=1;");
    check(CSV(.key = "{b}-{pad:a:3}"), "a,b\n1,x\n", "x-001 d:a=1 d:b=x;");
    check(CSV(.key = "c"), "a,b\n", "line 1: there is no column 'c' for --key; choose from a, b");
    check(CSV(.timestamp = "t"), "key,t,a\nr,5,1\nr,1970-01-01T00:00:01Z,2\n",
          "r@5 d:a=1;r@1000 d:a=2;");
}

static void named_encodings_are_converted(G_GNUC_UNUSED void **state) {
    Bytes utf32 = LITERAL("\xFF\xFE\0\0k\0\0\0\n\0\0\0r\0\0\0");
    check_file(CSV(), false, utf32,
               LITERAL("line 1: the file is not UTF-16; try widefs import --encoding utf-32"),
               NULL);
    check_file(CSV(.encoding = "utf-32"), false, utf32, LITERAL("r;"), NULL);
    check(CSV(.encoding = "windows-1252"), "key,a\nr,caf\xE9\n", "r d:a=café;");
    check_file(CSV(.encoding = "utf-16"), false, LITERAL("\xFF\xFEk\0,\0v\0\n\0r\0,\0\xE9\0"),
               LITERAL("r d:v=é;"), NULL);
    check_file(CSV(), false, LITERAL("\xFE\xFF\0k\0,\0v\0\n\0r\0,\0\xE9"), LITERAL("r d:v=é;"),
               NULL);
    check(CSV(.encoding = "ascii"), "key,a\nr,\xE9\n",
          "line 2: the text is not in the encoding given; try another --encoding");
    check(CSV(.encoding = "utf-8"), "key,a\nr,\xC3",
          "line 2: the text is not in the encoding given; try another --encoding");
    check(CSV(.encoding = "runes"), "", "'runes' is not an encoding; iconv -l lists them");
}

static void skipping_loses_no_line(G_GNUC_UNUSED void **state) {
    check_skipping(CSV(), "key,a\nr\ns,1\n,2\n", "[line 2 r\n]s d:a=1;[line 4 ,2\n]");
    check_skipping(CSV(), "key,a\nr,\"1\r\ns,2\nt,\"3\"\nu\n",
                   "[line 2 r,\"1\r\n]s d:a=2;t d:a=3;[line 5 u\n]");
    check_skipping(CSV(), "key,a\nr,\"1\ns,2", "[line 2 r,\"1\n]s d:a=2;");
    check_skipping(JSONL(), "{\"key\":\"r\n{\"key\":\"s\"}\n[\n",
                   "[line 1 {\"key\":\"r\n]s;[line 3 [\n]");
}

static void the_report_tells_choices_and_doubts(G_GNUC_UNUSED void **state) {
    check_file(CSV(), false, LITERAL("Title\n\nId;A\n9;\\N\n10;\\N\n"),
               LITERAL("9 d:A=\\N;10 d:A=\\N;"),
               "header on line 3, separated by semicolon: Id, A\n"
               "lines skipped above the header: 1\n"
               "warning: \\N is kept as text (2 in all, first on line 4); if it means no value, "
               "use --null '\\N'\n"
               "warning: the keys are numbers of 1 to 2 digits, and sort as text (10 before 9); "
               "for numeric order use --key '{pad:COLUMN:2}'\n");
}

static void json_lines_keep_each_spelling(G_GNUC_UNUSED void **state) {
    check(JSONL(),
          TEXT_BOM "{\"z\":1.50,\"key\":7,\"f:a\":\"\\ud83d\\ude00\\n\",\"n\":null}\r\n\n"
                   "{\"key\":{\"base64\":\"/w==\"},\"b\":{\"base64\":\"\"},\"%f:%FF\":true}\n"
                   "{\"key\":\"\\\\ud800\",\"t\":[1, {\"a\": \"\\\"\"}, []]}",
          "7 d:z=1.50 f:a=😀\n;\xFF d:b:= f:%FF=true;\\ud800 d:t=[1,{\"a\":\"\\\"\"},[]];");
    check(JSONL(.key = "id"), "{\"id\":1,\"key\":2}", "1 d:key=2;");
}

static void bad_json_is_refused(G_GNUC_UNUSED void **state) {
    static const char *const cases[][2] = {
        {"{\"a\":1}", "there is no \"key\"; add it, or " USE "--key '{auto}'"},
        {"{\"key\":1,\"a\":1,\"a\":2}",
         "the column 'a' appears twice; rename or remove one, or " USE "--fix-names"},
        {"{\"key\":1} 2", "more follows the JSON value; put each on a line of its own"},
        {"{\"key\":1} \"", "the JSON value does not end on its line; write each on one line, as "
                           "jq -c does"},
        {"{\"key\":1,}", "bad JSON near byte 10 (invalid object key (must be a string)); write "
                         "one JSON value on each line"},
        {"{\"key\":\"\\ud800x\"}",
         "\\ud800 is half a character; give bytes as {\"base64\":\"...\"}"},
        {"{\"key\":{\"base64\":\"a*==\"}}",
         "'a*==' is not base64; give a padded string, as base64 -w0 prints"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *refusal = g_strconcat("line 1: ", cases[i][1], NULL);
        check(JSONL(), cases[i][0], refusal);
    }
}

static void json_nests_to_its_limit(G_GNUC_UNUSED void **state) {
    JsonParser *parser = json_parser_new();
    char text[2 * (JSON_MAX_DEPTH + 1)];
    memset(text, '[', JSON_MAX_DEPTH + 1);
    memset(text + JSON_MAX_DEPTH + 1, ']', JSON_MAX_DEPTH + 1);
    Error error = {0};
    assert_null(json_parse(parser, bytes_of(text, sizeof text), &error));
    assert_error(&error, EINVAL, "the JSON is nested more than 64 levels deep; flatten it");
    assert_non_null(json_parse(parser, bytes_of(text + 1, sizeof text - 2), &error));
    json_parser_free(parser);
}

static void json_of_endless_values_is_refused(G_GNUC_UNUSED void **state) {
    g_autoptr(GString) text = g_string_new("[0");
    for (size_t i = 1; i < JSON_MAX_VALUES; i++) {
        g_string_append(text, ",0");
    }
    g_string_append(text, "]");
    JsonParser *parser = json_parser_new();
    Error error = {0};
    assert_null(json_parse(parser, bytes_of_buffer(text), &error));
    assert_error(
        &error, EFBIG,
        "the JSON has over 16000000 values; split it, or give its large arrays as strings");
    assert_non_null(json_parse(parser, LITERAL("[0]"), &error));
    json_parser_free(parser);
}

static void set_awkward_text(GString *text, GRand *random, int least) {
    static const char *const pieces[] = {",", ";", "\t", "|", "\"", "'", "\n", "\r",  " ",
                                         "=", "-", "@",  "1", "a",  "é", "\\", ", \""};
    g_string_truncate(text, 0);
    for (int left = g_rand_int_range(random, least, 5); left > 0; left--) {
        g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
    }
}

static void what_is_written_reads_back(G_GNUC_UNUSED void **state) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned round = 0; round < 3000; round++) {
        FileFormat format = (FileFormat)(round % (FORMAT_SHEET + 1));
        g_autoptr(GString) file = g_string_new(NULL);
        g_autoptr(GString) rows = g_string_new(NULL);
        Column column;
        set_awkward_text(text, random, 0);
        g_string_append(text, round % 7 == 0 ? "\xFF" : "");
        assert_true(column_make(&column, LITERAL("f"), bytes_of_buffer(text), &(Error){0}));
        csv_add_start(file, format);
        csv_add_heading(file, format, column_bytes(&column));
        for (int row = 0; row < 4; row++) {
            set_awkward_text(text, random, 1);
            g_string_append_c(file, '\n');
            assert_true(csv_add_key(file, format, bytes_of_buffer(text)));
            g_string_append_printf(rows, "%s %s=", text->str, COLUMN_SHOWN(column_bytes(&column)));
            set_awkward_text(text, random, 0);
            g_string_append_c(file, csv_separator(format));
            assert_true(csv_add_field(file, format, bytes_of_buffer(text)));
            g_string_append_printf(rows, "%s;", text->str);
        }
        check(CSV(), file->str, rows->str);
    }
}

static void sheets_keep_formulas_as_text(G_GNUC_UNUSED void **state) {
    static const char *const cases[][2] = {
        {"=1+1", "'=1+1"}, {"+33 1", "'+33 1"}, {"-a", "'-a"},
        {"@x", "'@x"},     {" =1", "' =1"},     {"'=1", "''=1"},
        {"-1.5", "-1.5"},  {"'a", "'a"},        {"a;=1", "\"a;'=1\""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) out = g_string_new(NULL);
        assert_true(csv_add_field(out, FORMAT_SHEET, bytes_of_text(cases[i][0])));
        assert_string_equal(out->str, cases[i][1]);
        assert_false(csv_add_field(out, FORMAT_SHEET, LITERAL("\xC3")));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_as_people_save_them_give_one_table),
        cmocka_unit_test(values_are_exact),
        cmocka_unit_test(faults_are_refused_with_their_line),
        cmocka_unit_test(a_plain_header_lets_the_write_itself_fail),
        cmocka_unit_test(files_with_one_reading_are_read_so),
        cmocka_unit_test(files_with_two_readings_are_refused),
        cmocka_unit_test(lines_around_the_table_that_could_be_data_need_an_option),
        cmocka_unit_test(long_rows_are_judged_whole),
        cmocka_unit_test(a_late_backslash_is_not_guessed_at),
        cmocka_unit_test(options_name_the_dialect),
        cmocka_unit_test(short_rows_lack_their_last_cells),
        cmocka_unit_test(a_name_has_a_family_only_if_it_looks_meant),
        cmocka_unit_test(columns_can_be_renamed_dropped_and_fixed),
        cmocka_unit_test(keys_come_from_several_columns_or_none),
        cmocka_unit_test(json_arrays_are_whole_or_refused),
        cmocka_unit_test(long_lines_are_refused),
        cmocka_unit_test(rows_of_endless_fields_are_refused),
        cmocka_unit_test(options_shape_the_rows),
        cmocka_unit_test(named_encodings_are_converted),
        cmocka_unit_test(skipping_loses_no_line),
        cmocka_unit_test(the_report_tells_choices_and_doubts),
        cmocka_unit_test(json_lines_keep_each_spelling),
        cmocka_unit_test(bad_json_is_refused),
        cmocka_unit_test(json_nests_to_its_limit),
        cmocka_unit_test(json_of_endless_values_is_refused),
        cmocka_unit_test(what_is_written_reads_back),
        cmocka_unit_test(sheets_keep_formulas_as_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
