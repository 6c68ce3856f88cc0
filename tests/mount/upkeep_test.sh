# widefs check, backup and compact.

# spoil TEXT: changes the first byte of each copy of the text in the unmounted store.
spoil() {
    local offset
    grep -abo -F "$1" db/data.mdb | cut -d : -f 1 | while read -r offset; do
        printf '!' | dd of=db/data.mdb bs=1 seek="$offset" conv=notrunc status=none
    done
}

# assert_damaged REGEX ARGUMENT...: the check fails, and its report matches.
assert_damaged() {
    local report status=0
    report=$(widefs check "${@:2}" 2>/dev/null) || status=$?
    assert_equal "$status" 1
    assert_matches "$report" "$1"
}

# assert_advice REGEX ARGUMENT...: the check fails, and its message matches.
assert_advice() {
    local status=0
    widefs check "${@:2}" >/dev/null 2>advice || status=$?
    assert_equal "$status" 1
    assert_matches "$(<advice)" "$1"
}

test_check_finds_a_store_clean_mounted_crashed_or_unmounted() {
    local clean='clean: 1 table, 1 row, 1 cell, 2 versions'
    given_old_cell
    echo new >"$C"
    assert_equal "$(widefs check "$MNT")" "$clean"
    assert_equal "$(widefs check db)" "$clean"
    kill_daemon
    assert_equal "$(widefs check "$MNT/")" "$clean"
    mount_store
    unmount_store
    assert_equal "$(widefs check db --repair)" "$clean"
}

test_no_command_creates_a_store() {
    mkdir empty
    assert_status 1 'No such file' widefs check absent
    assert_status 1 'No such file' widefs compact absent
    assert_status 1 'holds no store' widefs compact empty
    assert_status 1 'holds no store' widefs backup empty absent
    assert_absent absent
    assert_listing empty
}

test_a_damaged_cell_is_eio_is_named_and_can_be_removed() {
    { echo precious && seq 100000; } >"$C"
    echo sound >"$R/f:d"
    unmount_store
    spoil precious
    assert_damaged '^/default/t/r/f:c: version [0-9]+ cannot be read' db
    assert_status 1 'data.mdb is damaged' widefs backup db copy
    assert_absent copy
    assert_status 1 'data.mdb is damaged' widefs compact db
    mount_store
    assert_errno EIO cat "$C"
    assert_matches "$(cat "$MNT/.errors")" '/default/t/r/f:c.*data.mdb is damaged'
    assert_lines "$R/f:d" sound
    rm "$C"
    unmount_store
    assert_damaged '^/default/t: its journal cannot all be read' db
    assert_matches "$(widefs check --repair db)" 'clean: 1 table, 1 row'
    mount_store
    assert_lines "$R/f:d" sound
}

test_a_damaged_row_is_eio_and_not_absent() {
    given_many_rows
    spoil 'note 5000'
    assert_damaged '^/default/t: any rows between k49.. and k5[01].. cannot be read' db
    mount_store
    assert_errno EIO cat "$T/k5000/f:note"
    assert_errno EIO mkdir "$T/k5000x"
    assert_errno EIO ls "$T"
    assert_lines "$T/k5200/f:note" 'note 5200'
    unmount_store
}

test_damage_in_the_middle_of_the_log_is_reported() {
    local file offset
    unmount_store
    # On a busy machine a flush can come before the kill.
    until grep -qs middle db/log.? && ! grep -q middle db/data.mdb; do
        rm -r db
        mount_store
        mkdir -p "$R"
        echo middle >"$C"
        echo last >"$R/f:d"
        kill_daemon
    done
    offset=$(grep -abo middle db/log.? | head -n 1)
    IFS=: read -r file offset _ <<<"$offset"
    printf '!' | dd of="$file" bs=1 seek="$offset" conv=notrunc status=none
    assert_status 1 'the log of .* is damaged at commit' widefs check db
    assert_status 1 'the log of .* is damaged at commit' widefs db "$MNT"
}

count_for_ever() {
    local step=0
    until [[ -e stop ]]; do
        step=$((step + 1))
        echo "$step" >"$R/f:first"
        echo "$step" >"$R/f:second"
    done
}

has_counted_past() {
    [[ $(cat "$R/f:second") -gt $1 ]]
}

test_a_backup_beside_a_writer_is_one_moment() {
    local writer before first last
    head -c 3000000 /dev/urandom | tee large >"$C"
    count_for_ever &
    writer=$!
    eventually test -s "$R/f:second"
    before=$(eventually grep . "$R/f:second")
    assert_matches "$(widefs backup "$MNT" copy)" '^copied [0-9]+ records, 3.0.MB$'
    last=$(eventually grep . "$R/f:first")
    eventually has_counted_past "$last"
    touch stop
    wait "$writer"
    last=$(<"$R/f:second")
    assert_status 1 'copy is not empty' widefs backup "$MNT" copy
    assert_matches "$(widefs check copy)" '^clean'
    use_store copy
    cmp large "$C"
    first=$(cat "$R/f:first")
    ((first < last)) || fail "the writer did not go on beside the backup"
    assert_between "$(cat "$R/f:second")" "$((first > before ? first - 1 : before))" "$first"
}

test_a_backup_that_runs_out_of_room_is_removed() {
    head -c 3000000 /dev/urandom >"$C"
    (
        trap '' XFSZ
        ulimit -f 2000
        assert_status 1 'copy/data.mdb' widefs backup db copy
    )
    assert_absent copy
}

test_compact_gives_back_what_was_dropped() {
    local state
    given_old_cell
    mkdir -p "$MNT/default/large/r"
    set_xattr "$MNT/default/large" journal 0
    head -c 30000000 /dev/urandom >"$MNT/default/large/r/f:c"
    remount
    set_xattr "$MNT/default/large" drop large
    state=$(visible_state)
    unmount_store
    assert_matches "$(widefs compact db)" '^compacted from 3.* to [12]\..*MB$'
    mount_store
    assert_equal "$(visible_state)" "$state"
}

# The store is unmounted, and the entries of its index are damaged.
given_damaged_index() {
    # A journal would list the key in the same way.
    set_xattr "$T" journal 0
    given_rows apple banana cherry
    mkdir "$T/.index/names"
    set_xattr "$T/.index/names" definition 'unique f:c'
    assert_listing "$T/.index/names" apple banana cherry
    unmount_store
    # In the unique index, one entry ends with its row's key and the next starts with its value.
    spoil $'banana\7cherry'
    assert_damaged '^/default/t/.index/names: ' db
}

test_repair_rebuilds_a_damaged_index() {
    given_damaged_index
    assert_matches "$(widefs check --repair db)" 'damaged: .*clean: 1 table, 3 rows'
    mount_store
    assert_listing "$T/.index/names/banana" banana
}

test_repair_works_through_a_mount() {
    given_damaged_index
    mount_store
    assert_advice 'no data is lost' --repair "$MNT"
    assert_listing "$T/.index/names/banana" banana
    unmount_store
    assert_matches "$(widefs check --repair db)" 'clean: 1 table, 3 rows'
}

# lose_page PATTERN: zeroes each page of the unmounted store that matches the Perl regex.
lose_page() {
    local offset
    LC_ALL=C grep -aboP "$1" db/data.mdb | cut -d : -f 1 | while read -r offset; do
        dd if=/dev/zero of=db/data.mdb bs=4096 seek=$((offset / 4096)) count=1 conv=notrunc status=none
    done
}

# The rows k1000 to k8999, with an index, in a store that is not mounted.
given_many_rows() {
    rm -r "$R"
    { echo key,f:city,f:note && seq 1000 8999 | sed 's/.*/k&,city &,note &/'; } >rows.csv
    cp rows.csv "$T/.import.csv"
    mkdir "$T/.index/f:city" "$MNT/default/u" "$MNT/default/u/r"
    assert_lines "$T/.index/f:city/.count" 8000
    echo other >"$MNT/default/u/r/f:c"
    unmount_store
}

lose_index_page() {
    lose_page '000[^\n]{1,12}k5000'
    assert_damaged '^/default/t/.index/f:city: ' db
}

# Long enough for the janitor to reach the damage, and for the flush after that.
assert_stays_writable() {
    local flushes round
    for round in 1 2 3; do
        flushes=$(counter widefs_flushes_total)
        echo "$round" >"$MNT/default/u/r/f:c"
        eventually counter_is_above widefs_flushes_total "$flushes"
    done
    remount
    mkdir "$MNT/default/u/s"
    unmount_store
}

counter_is_above() {
    (($(counter "$1") > $2))
}

test_repair_gets_over_a_lost_page_of_an_index() {
    given_many_rows
    lose_index_page
    assert_matches "$(widefs check --repair db)" 'damaged: .*clean: 2 tables, 8001 rows'
    mount_store
    cmp rows.csv "$T/.index/f:city/.rows.csv"
    assert_stays_writable
}

test_a_lost_page_of_an_index_is_mended_in_a_mount_and_shed_after_it() {
    given_many_rows
    lose_index_page
    mount_store
    assert_advice 'no data is lost' --repair "$MNT"
    cmp rows.csv "$T/.index/f:city/.rows.csv"
    assert_stays_writable
    widefs check --repair db
}

test_a_table_with_a_lost_page_can_be_dropped() {
    given_many_rows
    lose_page 'note 5000'
    mount_store
    set_xattr "$T" drop t
    assert_stays_writable
    assert_matches "$(widefs check --repair db)" 'clean: 1 table, 2 rows'
}

test_removing_rows_up_to_a_lost_page_leaves_the_store_writable() {
    given_many_rows
    lose_page 'note 5000'
    mount_store
    assert_errno EIO rm -r "$T"/k5{0,1,2,3}{0..9}{0..9}
    assert_absent "$T/k5399"
    assert_stays_writable
}

test_discard_gives_up_just_the_rows_that_were_named() {
    local report
    given_many_rows
    mount_store
    set_xattr "$T" versions 2
    seq 100000 >"$T/k5000/f:large"
    echo 'note 5000' >"$T/k5000/f:note"
    unmount_store
    spoil 'note 5000'
    assert_advice 'backup, --discard' --repair db
    report=$(widefs check --discard db)
    [[ $report =~ between\ (k[0-9]+)\ and\ (k[0-9]+).*clean ]] || fail "$report"
    awk -F , -v low="${BASH_REMATCH[1]}" -v high="${BASH_REMATCH[2]}" \
        '$1 <= low || $1 >= high' rows.csv >kept.csv
    assert_between "$(wc -l <kept.csv)" 7800 8000
    mount_store
    cmp kept.csv "$T/.rows.csv"
    cmp kept.csv "$T/.index/f:city/.rows.csv"
    assert_stays_writable
}

test_discard_keeps_the_rows_between_two_lost_pages() {
    given_many_rows
    lose_page 'note 2000'
    lose_page 'note 3100'
    widefs check --discard db >/dev/null
    mount_store
    assert_lines "$T/.range/k2200..k2900/.count" 700
}

test_a_value_that_has_lost_its_header_can_be_removed() {
    seq 100000 >"$C"
    echo sound >"$R/f:d"
    unmount_store
    # The key of its first extent, which lies in one page with the header.
    lose_page '\x04\x00{7}[\x01-\xff]\x00{8}'
    assert_damaged 'f:c: version [0-9]+ cannot be read' db
    mount_store
    rm "$C"
    unmount_store
    assert_matches "$(widefs check --repair db)" 'clean: 1 table, 1 row, 1 cell'
}

test_repair_rebuilds_a_bloom_filter_that_no_row_leads_to() {
    rm -r "$R"
    set_xattr "$T" bloom row
    unmount_store
    lose_page '\x05\x00{7}[\x01-\xff]\x01\x00{500}'
    assert_matches "$(widefs check --repair db)" 'its Bloom filter cannot be read.*clean'
    mount_store
    mkdir "$R"
}

# Each entry of the expiry queue starts so, and the garbage entries follow them.
readonly EXPIRY_ENTRY='\x01e\x00{7}[\x01-\xff]\x00\x00'

test_repair_queues_anew_what_a_lost_page_of_the_queues_held() {
    local deadline
    echo '{"key":"r","put":{"f:c":"short"},"ttl":"1h"}' >"$T/.mutate"
    seq -f '"f:%g":"wide"' 500 | paste -sd , | sed 's/.*/{"key":"w","put":{&},"ttl":"1h"}/' >"$T/.mutate"
    deadline=$(get_xattr "$C" expires)
    unmount_store
    lose_page "$EXPIRY_ENTRY"
    assert_damaged '/default/t/r: its place in the expiry queue cannot be read' db
    assert_advice 'no data is lost' db
    assert_matches "$(widefs check --repair db)" 'clean: 1 table, 2 rows, 501 cells'
    mount_store
    assert_xattr "$C" expires "$deadline"
    set_xattr "$C" ttl 1ms
    eventually test ! -e "$R"
}

test_discard_never_hides_the_loss_of_part_of_a_value() {
    { seq 100000 && echo precious; } >"$C"
    unmount_store
    lose_page precious
    assert_damaged 'version [0-9]+ cannot be read' --discard db
    assert_damaged 'version [0-9]+ cannot be read' db
}

test_a_store_that_was_moved_is_not_mistaken_for_its_successor() {
    widefs backup "$MNT" other >/dev/null
    mv db moved
    assert_between "$(stat -f -c %b "$MNT")" 1000 1000000000000
    mv other db
    assert_status 1 'has been moved' widefs backup "$MNT" copy
    assert_status 1 'has been moved' widefs check "$MNT"
    widefs check moved
}

# as_pid_1 COMMAND...: as the first process of a container.
as_pid_1() {
    unshare --pid --fork --kill-child "$@"
}

test_backup_and_check_work_beside_a_daemon_with_the_same_pid() {
    need_root
    echo kept >"$C"
    unmount_store
    as_pid_1 widefs db "$MNT" -f &
    export DAEMON=$!
    eventually daemon_answers
    assert_matches "$(as_pid_1 widefs backup db saved)" '^copied'
    as_pid_1 widefs check db
    assert_status 1 'not empty|exists' as_pid_1 widefs backup db saved
    use_store saved
    assert_lines "$C" kept
}
