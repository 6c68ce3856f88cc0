# widefs export, .plain.csv and .cells.csv, and what show adds for groups, versions and cells.

given_people() {
    rmdir "$R"
    printf 'id,city,age\nal,Paris,31\nbo,"=A1",\ncy,Oslo,9\n' >"$T/.import.csv"
}

test_export_writes_each_file_of_a_view() {
    local format file
    given_people
    for format in csv:rows.csv tsv:rows.tsv jsonl:rows.jsonl plain:plain.csv sheet:sheet.csv \
        cells:cells.csv dump:dump.jsonl; do
        file=${format#*:}
        widefs export "$T/.reverse" --format "${format%:*}" | cmp - "$T/.reverse/.$file"
        widefs export "$T" "out.$file"
        cmp "out.$file" "$T/.$file"
    done
    widefs export "$T" - | cmp - "$T/.rows.csv"
    assert_status 2 'give --format' widefs export "$T" out.xlsx
    assert_equal "$(widefs export "$T" --where 'key>al' --sort d:age --columns d:age --limit 1)" \
        $'key,d:age\ncy,9'
}

# A reader that keeps up is served from memory, and one that falls behind from a file.
test_a_long_export_is_the_same_for_a_reader_that_pauses() {
    rmdir "$R"
    seq 100000 | awk 'BEGIN { print "key,d:a" } { printf "%06d,%060d\n", $1, $1 }' >in.csv
    cp in.csv "$T/.import.csv"
    widefs export "$T" | cmp - in.csv
    widefs export "$T" | {
        dd bs=1M count=2 iflag=fullblock status=none
        sleep 0.3
        cat
    } | cmp - in.csv
}

test_a_file_is_exported_whole_or_not_at_all() {
    mkdir out
    seq -f 'r%06g,text' 100000 | sed 1ikey,a >"$T/.import.csv"
    echo old >out/real.csv
    chmod 600 out/real.csv
    ln -s real.csv out/link.csv
    printf '\xff' >"$T/r099999/d:a"
    assert_status 1 'not UTF-8' widefs export "$T" out/link.csv
    assert_status 1 'not UTF-8' widefs export "$T" out/new.csv
    rm "$T/r099999/d:a"
    # The limit on a file's size kills it part of the way.
    if (ulimit -c 0 -f 100 && exec widefs export "$T" out/link.csv); then
        fail "the export got past the limit"
    fi
    assert_lines out/real.csv old
    assert_equal "$(ls -A out)" $'link.csv\nreal.csv'
    widefs export "$T" out/link.csv
    cmp out/real.csv "$T/.rows.csv"
    assert_equal "$(stat -c %a out/real.csv)" 600
    widefs export "$T/.limit/2" "$R/f:copy" --format csv
    assert_lines "$R/f:copy" key,d:a r, r000001,text
}

test_a_late_column_is_in_a_streamed_header() {
    local long
    long=d:$(printf 'x%.0s' {1..200})
    seq -f 'r%06g,text' 5000 | sed 1ikey,a >"$T/.import.csv"
    echo late >"$T/r005000/$long"
    assert_equal "$(widefs export "$T" | sed -n '1p;$p')" "key,d:a,$long"$'\n'r005000,text,late
    echo late >"$T/r004999/d:b"
    assert_equal "$(widefs show "$T" | sed -n '1s/  */ /gp')" "key d:a d:b $long"
}

test_cells_has_every_kept_version() {
    given_old_cell
    put "$C" 10=a 20=b,c
    mkdir "$T/s"
    setfattr -n user.version.5 -v '' "$R/f:c"
    assert_lines "$T/.at/25/.cells.csv" key,column,timestamp,value 'r,f:c,20,"b,c"'
    assert_equal "$(head -n 4 "$T/.cells.csv")" \
        $'key,column,timestamp,value\nr,f:c,5,""\nr,f:c,10,a\nr,f:c,20,"b,c"'
    assert_lines "$T/.columns/key/.cells.csv" key,column,timestamp,value
}

test_show_takes_versions_and_cells() {
    given_old_cell
    put "$C" 10=a 20=b 30=c
    assert_equal "$(widefs show "$R/.versions/f:c/.range/..30/.reverse" | tr -s ' ')" \
        $'timestamp time value\n 20 1970-01-01 00:00:00.020 b\n 10 1970-01-01 00:00:00.010 a'
    assert_equal "$(widefs show "$R/.versions/f:c/.limit/0")" 'timestamp  time  value'
    assert_equal "$(widefs export "$R/.versions/f:c/.limit/1")" $'timestamp,value\n10,a'
    widefs export "$R/.versions" | cmp - "$T/.cells.csv"
    assert_equal "$(widefs show "$T/.at/25/r/.prefix/f:" --format tsv)" \
        $'key\tcolumn\ttimestamp\tvalue\nr\tf:c\t20\tb'
    assert_status 1 'only show and export' widefs delete "$R/.prefix/f:"
    assert_status 1 'only show and export' widefs delete "$R/.versions/f:c"
    assert_status 1 'options are for rows' widefs show "$C" --limit 1
}

on_terminal() {
    python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' "$@" </dev/null | tr -d '\r'
}

test_show_draws_bars_for_groups_on_a_terminal() {
    rmdir "$R"
    printf '%s\n' id,g,n 1,a,8 2,a,8 3,b,3 4,c,-1 >"$T/.import.csv"
    local show=(widefs show "$T" --group d:g --totals 'sum(d:n),count')
    assert_equal "$(COLUMNS=30 on_terminal "${show[@]}")" "$(printf '%s\n' \
        'd:g  sum(d:n)            count' \
        'a          16  ████████      2' \
        'b           3  █▌            1' \
        'c          -1                1')"
    assert_equal "$(COLUMNS=30 "${show[@]}" --limit 1)" $'d:g  sum(d:n)  count\na          16      2'
}

test_show_widens_a_column_for_later_rows() {
    seq -f 'r%06g,1,end' 5000 | sed '1ikey,a,b' >"$T/.import.csv"
    echo 123456789 >"$T/r005000/d:a"
    assert_equal "$(COLUMNS=80 widefs show "$T" | tail -n 2)" \
        $'r004999          1  end\nr005000  123456789  end'
}

test_a_clean_file_comes_back_from_plain() {
    rmdir "$R"
    printf '%s\n' 'Part no.,zeta,never filled,Größe;cm,x:note,key,alpha' '007,"a,b",,1, x ,k,""' \
        'A1,"say ""hi""",,,"two' 'lines",,=1+1' >in.csv
    widefs import "$T" in.csv --separator , 2>/dev/null
    cmp "$T/.plain.csv" in.csv
    remount
    cmp "$T/.plain.csv" in.csv
}

test_plain_follows_changes_of_columns() {
    given_people
    echo 1 >"$T/al/d:added"
    echo 2 >"$T/al/d:id"
    assert_lines "$T/.limit/1/.plain.csv" id,city,age,added,d:id al,Paris,31,1,2
    assert_lines "$T/.limit/1/.columns/d:age,d:city/.plain.csv" id,age,city al,31,Paris
    assert_lines "$T/.group/d:age/.limit/1/.plain.csv" age,count ,1
    widefs update "$T" --rename d:city=d:town --unset d:added --unset d:id >/dev/null
    assert_lines "$T/.limit/1/.plain.csv" id,town,age al,Paris,31
    mv "$T/.families/d" "$T/.families/p"
    assert_lines "$T/.limit/1/.plain.csv" id,p:town,p:age al,Paris,31
}

test_plain_gives_back_names_with_colons() {
    rmdir "$R"
    printf '%s\n' 'id,Time (hh:mm),Q1: age,Name:,x:y' a,1,2,3,4 >in.csv
    widefs import "$T" in.csv 2>/dev/null
    cmp "$T/.plain.csv" in.csv
    assert_lines "$T/.group/key/.plain.csv" id,count a,1
    widefs update "$T" d:x:y=5 >/dev/null
    assert_lines "$T/.columns/d:x:y,x:y/.plain.csv" id,d:x:y,x:y a,5,4
}

# Only the first 127 columns with short names have codes, by which a table knows that it had them.
test_plain_follows_changes_of_columns_without_codes() {
    local long
    long=$(printf 'q%.0s' {1..70})
    rmdir "$R"
    printf '%s\n' "id,${long}3,${long}2,empty,${long}1" a,3,2,,1 >in.csv
    widefs import "$T" in.csv 2>/dev/null
    widefs update "$T" --rename "d:${long}3=d:${long}4" --unset "d:${long}2" >/dev/null
    assert_lines "$T/.plain.csv" "id,${long}4,empty,${long}1" a,3,,1
    widefs undo "$T" >/dev/null
    cmp "$T/.plain.csv" in.csv
    widefs update "$T" --unset d:empty --force >/dev/null
    assert_lines "$T/.plain.csv" "id,${long}3,${long}2,${long}1" a,3,2,1
}

test_a_grid_reads_its_rows_once() {
    local scanned
    seq -f 'r%06g,text' 12000 | sed 1ikey,a >"$T/.import.csv"
    scanned=$(counter widefs_rows_scanned_total)
    widefs export "$T" >/dev/null
    # The first 4,096 are also read for the header.
    assert_between "$(counter widefs_rows_scanned_total)" $((scanned + 12000)) $((scanned + 17000))
}
