# A store on a small tmpfs.

# given_a_small_disk [SIZE]
given_a_small_disk() {
    need_root
    mkdir disk
    mount -t tmpfs -o "size=${1:-96m}" tmpfs disk
    use_store disk/db
    mkdir -p "$R"
    given_old_cell
}

fill() {
    assert_errno ENOSPC cp /dev/zero "$1"
}

# Writes cells of $1 bytes until one is refused, and notes those that were taken.
write_until_refused() {
    local number value
    printf -v value "%0${1}d" 0
    for ((number = 1; ; number++)); do
        printf %s "$value" >"$R/g:$1-$number" || return
        echo "$R/g:$1-$number $1" >>taken
    done
}

assert_all_taken_were_kept() {
    cut -d ' ' -f 1 taken | xargs stat -c '%n %s' | cmp - taken
    assert_equal "$(cut -d ' ' -f 1 taken | xargs cat | tr -d 0)" ''
}

test_the_shell_is_told_and_the_old_value_stays() {
    given_a_small_disk
    echo doomed >"$R/f:d"
    fill disk/filler
    assert_logged ENOSPC 'space|full' write_line "$C" new
    assert_logged ENOSPC 'space|full' append_line "$C" more
    assert_values "$C" old
    rm "$R/f:d"
    always assert_values "$C" old
    assert_listing "$R" f:c
    rm disk/filler
    eventually write_line "$C" new
    always assert_values "$C" new old
}

test_a_value_larger_than_the_disk_leaves_the_old_one() {
    given_a_small_disk
    fill "$C"
    assert_values "$C" old
    eventually write_line "$C" new
    always assert_values "$C" new old
}

test_a_store_that_filled_its_disk_keeps_all_it_took_and_can_be_emptied() {
    given_a_small_disk
    assert_errno ENOSPC write_until_refused 500000
    assert_errno ENOSPC write_until_refused 1000
    always assert_all_taken_were_kept
    rm -r "$R"
    eventually mkdir "$R"
    head -c 10000000 /dev/urandom >large
    eventually cp large "$C"
    always cmp large "$C"
}

test_expired_and_dropped_data_gives_its_room_back() {
    given_a_small_disk
    head -c 20000000 /dev/urandom >large
    for _ in 1 2 3; do
        mkdir "$MNT/default/u" "$MNT/default/u/r" "$T/s"
        eventually cp large "$T/s/f:c"
        set_xattr "$T/s" ttl 1ms
        eventually cp large "$MNT/default/u/r/f:c"
        set_xattr "$MNT/default/u" drop u
    done
    assert_view "$T" r
}

test_an_import_that_does_not_fit_changes_nothing() {
    given_a_small_disk
    { echo id,v && seq -f 'k%.0f,%%' 120000 | sed "s/%/$(printf %0900d 0)/"; } >in.csv
    assert_status 1 'full|No space' widefs import "$T" in.csv
    assert_view "$T" r
    head -n 1001 in.csv >"$T/.import.csv"
    always assert_lines "$T/.count" 1001
}

# Each import scatters its entries over all of an index on f:c.
import_until_refused() {
    local part
    for ((part = 100; ; part++)); do
        { echo key,f:c,f:d && seq -w 10000 | sed "s/.*/k$part-&,value of some length &,1/"; } >in.csv
        cp in.csv "$T/.import.csv" || return
    done
}

given_a_disk_full_of_rows() {
    # The janitor has hundreds of thousands of rows to visit, beside other tests.
    export TEST_PATIENCE=120
    given_a_small_disk 24m
    mkdir "$T/.index/f:c,f:d"
    assert_errno ENOSPC import_until_refused
    cp "$T/.count" count
}

assert_room_returns() {
    head -c 3000000 /dev/urandom >large
    eventually mkdir -p "$R"
    eventually cp large "$R/g:large"
    always cmp large "$R/g:large"
}

test_a_disk_that_imports_and_their_index_filled_can_be_emptied() {
    given_a_disk_full_of_rows
    rm "$T/k100-00001/f:c"
    set_xattr "$T" drop t
    assert_room_returns
}

test_a_long_ttl_on_a_full_disk_leaves_reads_and_removals_their_room() {
    given_a_disk_full_of_rows
    assert_errno ENOSPC write_until_refused 50000
    always assert_all_taken_were_kept
    set_xattr "$T" ttl 30d
    eventually grep -q 'needs room to be queued' "$MNT/.errors"
    cmp count "$T/.count"
    assert_listing "$T/.index/f:c,f:d/value of some length 00001" 1
    rm "$T/k100-00001/f:c"
    mount -o remount,size=96m disk
    remount
    assert_listing "$T/.index/f:c,f:d/value of some length 00001" 1
    assert_content "$MNT/.errors" ''
    widefs check "$MNT"
}

test_a_short_ttl_empties_a_full_disk() {
    given_a_disk_full_of_rows
    assert_errno ENOSPC write_until_refused 50000
    set_xattr "$T" ttl 1ms
    assert_lines "$T/.count" 0
    eventually mkdir "$MNT/default/u"
    R=$MNT/default/u/r assert_room_returns
}

# A table is counted by a scan until a change of its TTL has been swept.
is_swept() {
    (($(rows_scanned_to_count "$T") == 0))
}

test_background_work_goes_on_soon_after_the_room_is_back() {
    given_a_small_disk 8m
    seq -f 'k%g,1' 100 | cat <(echo key,f:c) - >"$T/.import.csv"
    fill disk/filler
    set_xattr "$T" ttl 30d
    eventually grep -q 'needs room to be queued' "$MNT/.errors"
    rm disk/filler
    TEST_PATIENCE=20 eventually is_swept
}

test_exports_leave_the_store_its_room() {
    given_a_small_disk
    head -c 12000000 /dev/zero | tr '\0' x >"$R/g:text"
    TMPDIR=$PWD/disk remount
    exec 5<"$T/.limit/1/.rows.csv" 6<"$T/.limit/2/.rows.csv" 7<"$T/.limit/3/.rows.csv"
    assert_logged ENOSPC 'over half of the free space' cat "$T/.limit/4/.rows.csv"
    head -c 5000000 /dev/urandom | tee expected >"$R/g:more"
    cmp expected "$R/g:more"
    rm "$R/g:more"
    exec 5<&- 6<&- 7<&-
    eventually cmp "$T/.limit/4/.rows.csv" "$T/.rows.csv"
}

test_a_removal_without_a_record_says_so() {
    given_a_disk_full_of_rows
    assert_errno ENOSPC write_until_refused 50000
    assert_errno ENOSPC write_until_refused 1000
    widefs delete "$T/k100-00001" >/dev/null 2>message
    assert_matches "$(<message)" '^warning: the disk is full.*cannot be undone'
    assert_matches "$(tail -n 1 "$MNT/.errors")" 'without a record'
    assert_absent "$T/k100-00001"
}

test_a_journal_of_large_values_leaves_room_for_every_write() {
    local round
    given_a_small_disk 12m
    set_xattr "$T" versions 1
    head -c 200000 /dev/urandom >value
    for round in {1..150}; do
        echo "$round" >>value
        cp value "$C"
    done
    for round in {1..15}; do
        cp value "$R/f:$round"
    done
    cmp value "$C"
}

# given_a_table_that_fills PERCENT [indexed]: its keys are random, and f:n is 0 or 1 at random.
given_a_table_that_fills() {
    local used
    given_a_small_disk
    rm -r "$R"
    [[ ${2-} == indexed ]] || rmdir "$T/.index/f:c"
    awk 'BEGIN {
        print "key,f:n,f:c"
        for (i = 0; i < 60000; i++) {
            key = sprintf("%08x%08x%08x", rand() * 2 ^ 31, rand() * 2 ^ 31, rand() * 2 ^ 31)
            printf "%s,%d,%s%s\n", key, rand() * 2, rand(), key key key key
        }
    }' >in.csv
    cp in.csv "$T/.import.csv"
    remount
    used=$(df --output=used -k disk | tail -n 1)
    mount -o "remount,size=$((used * 100 / $1))k" disk
}

assert_rows_are() {
    tail -n +2 "$T/.columns/f:n,f:c/.rows.csv" | cmp - "$1"
}

# assert_deletes AWK-CONDITION ARGUMENT...: widefs delete leaves the lines that meet the condition.
assert_deletes() {
    tail -n +2 in.csv | LC_ALL=C awk -F , "$1" | LC_ALL=C sort >expected
    widefs delete "${@:2}" --force >/dev/null 2>message
    always assert_rows_are expected
}

# shellcheck disable=SC2016 # These are awk's fields.
test_half_of_a_table_can_be_deleted_on_a_disk_that_is_90_percent_full() {
    given_a_table_that_fills 90
    assert_deletes '$2 == 0' "$T" --where f:n=1
    assert_matches "$(<message)" 'warning: the disk is full.*cannot be undone'
    echo more >"$T/$(head -c 24 expected)/f:d"
}

# shellcheck disable=SC2016 # These are awk's fields.
test_a_range_with_an_index_can_be_deleted_on_a_disk_that_is_90_percent_full() {
    given_a_table_that_fills 90 indexed
    assert_deletes '$1 "" >= "4"' "$T/.range/..4"
}

# shellcheck disable=SC2016 # These are awk's fields.
test_bulk_deletes_go_on_when_the_disk_is_quite_full() {
    given_a_table_that_fills 90 indexed
    fill disk/filler
    assert_deletes '$2 == 0' "$T" --where f:n=1
    fill disk/more
    assert_deletes 0 "$T"
}

test_a_reader_of_a_nearly_full_disk_sees_a_delete_whole() {
    local deleter left
    given_a_table_that_fills 90
    left=$(grep -c '^[^,]*,0,' in.csv)
    widefs delete "$T" --where f:n=1 --force &
    deleter=$!
    while kill -0 "$deleter" 2>/dev/null; do
        assert_matches "$(<"$T/.where/f:n>=0/.count")" "^(60000|$left)\$"
    done
    wait "$deleter"
    assert_lines "$T/.count" "$left"
}
