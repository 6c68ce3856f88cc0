# The stores that earlier versions wrote; see tests/fixtures/make-store.

test_the_store_of_each_format_reads_as_it_did() {
    local archive name
    for archive in "$ROOT"/tests/fixtures/format-*.tar.gz; do
        name=$(basename "$archive" .tar.gz)
        mkdir "$name"
        tar -xzf "$archive" -C "$name" --no-same-owner
        widefs check "$name/store"
        use_store "$name/store"
        "$ROOT/tests/fixtures/describe" "$MNT" | diff "$name/expected" -
        echo again >"$MNT/default/people/bob/info:note"
        assert_values "$MNT/default/people/bob/info:note" again draft
        widefs check "$MNT"
    done
    [[ -d format-$(cut -d ' ' -f 4 db/FORMAT) ]] || fail "the current format has no fixture"
}

given_format_1() {
    tar -xzf "$ROOT/tests/fixtures/format-1.tar.gz" --no-same-owner
}

test_reading_a_store_of_format_1_changes_nothing() {
    given_format_1
    sha256sum store/* >sums
    widefs check store
    widefs backup store copy
    OPTIONS=ro use_store store
    "$ROOT/tests/fixtures/describe" "$MNT" | diff expected -
    sha256sum store/* | diff sums -
    use_store copy
    "$ROOT/tests/fixtures/describe" "$MNT" | diff expected -
}

test_the_tables_of_format_1_have_no_journal_until_they_ask() {
    local table=$MNT/default/people
    given_format_1
    use_store store
    assert_lines store/FORMAT 'widefs store format 2'
    assert_xattr "$table" journal 0
    # What the older version discarded is unknown.
    assert_errno ERANGE ls "$table/.at/1000/"
    assert_equal "$(cat "$table/.kept/1000/alice/info:city")" Oslo
    mkdir "$table/.snapshots/old"
    set_xattr "$table" journal 1h
    rm -r "$table/alice"
    widefs restore "$table" old
    assert_equal "$(cat "$table"/alice/.versions/info:city/*)" OsloParis
    widefs check "$MNT"
}

test_a_store_of_format_1_reads_the_same_once_it_is_packed() {
    given_format_1
    widefs compact store
    widefs check store
    use_store store
    "$ROOT/tests/fixtures/describe" "$MNT" | diff expected -
}

test_compact_gives_the_tables_of_format_1_their_counts() {
    local table=$MNT/default/people rows
    given_format_1
    cp -r store unmounted
    use_store store
    rows=$(<"$table/.count")
    assert_between "$(rows_scanned_to_count "$table")" "$rows" 100
    widefs compact "$MNT"
    mkdir "$table/new"
    assert_lines "$table/.count" $((rows + 1))
    assert_equal "$(rows_scanned_to_count "$table")" 0
    widefs check "$MNT"
    widefs compact unmounted
    use_store unmounted
    assert_lines "$table/.count" "$rows"
    assert_equal "$(rows_scanned_to_count "$table")" 0
}

import_numbers() {
    { echo key,f:n && seq "$1" "$2" | sed 's/.*/k&,&/'; } >"$T/.import.csv"
}

# The heads of imported rows only name a time in their table's schema.
test_imported_rows_keep_their_times() {
    local first second other=$MNT/default/other
    import_numbers 10000 11999
    first=$(stat -c %y "$T/k10000" "$T/k10000/f:n")
    import_numbers 20000 21999
    second=$(stat -c %y "$T/k20000" "$T/k20000/f:n")
    [[ $first < $second ]] || fail "$first is not before $second"
    mkdir "$other"
    mv "$T/k10001" "$other"
    remount
    assert_equal "$(stat -c %y "$T/k11999" "$T/k11999/f:n")" "$first"
    assert_equal "$(stat -c %y "$other/k10001" "$other/k10001/f:n")" "$first"
    assert_equal "$(stat -c %y "$T/k21999" "$T/k21999/f:n")" "$second"
}

test_the_imported_rows_of_a_dropped_table_give_up_their_values() {
    set_xattr "$T" journal 0
    import_numbers 10000 11999
    printf '{"key":"k10000","put":{"f:old":"%05000d"},"timestamp":5}\n' 0 >"$T/.mutate"
    set_xattr "$T" drop t
    unmount_store
    widefs check db
    widefs compact db
    widefs check db
    assert_between "$(stat -c %s db/data.mdb)" 1 65536
}

test_an_import_takes_little_more_room_than_its_text() {
    import_numbers 100000 199999
    unmount_store
    # A line has 15 bytes.
    assert_between "$(stat -c %s db/data.mdb)" 1 $((100000 * 22))
}
