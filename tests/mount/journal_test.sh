# The journal on a full disk, and in copies of a store.

given_a_small_disk() {
    need_root
    mkdir disk
    mount -t tmpfs -o size=64m tmpfs disk
    use_store disk/db
    mkdir -p "$R"
}

test_the_journal_gives_way_before_a_write_is_refused() {
    local first round
    given_a_small_disk
    head -c 4000000 /dev/urandom >value
    echo small >"$R/f:kept"
    mkdir "$T/.snapshots/s"
    first=$(cat "$T/.position")
    echo changed >"$R/f:kept"
    # Twice what the disk holds, and half of what the journal may.
    for ((round = 0; round < 32; round++)); do
        cp value "$C"
    done
    cmp value "$C"
    assert_errno ERANGE cat "$T/.changes/.after/$first/.rows.jsonl"
    assert_lines "$T/.snapshots/s/r/f:kept" small
    widefs check "$MNT"
}

test_a_write_right_after_removals_on_a_full_disk_gets_their_room() {
    local count=0
    given_a_small_disk
    head -c 1048576 /dev/urandom >value
    while cp value "$R/f:$count" 2>/dev/null; do
        count=$((count + 1))
    done
    rm "$R"/*
    cp value "$C"
    cmp value "$C"
}

test_a_dropped_table_gives_way_to_an_import() {
    given_a_small_disk
    head -c 25000000 /dev/urandom >"$C"
    set_xattr "$T" drop t
    { echo key,text && seq -f "%.0f,$(printf '%0200d' 0)" 150000; } >rows.csv
    widefs import "$MNT/default/u" rows.csv
    assert_lines "$MNT/default/u/.count" 150000
    widefs check "$MNT"
}

test_a_removal_on_a_full_disk_goes_unrecorded_and_says_so() {
    local before
    given_a_small_disk
    echo doomed >"$C"
    before=$(cat "$T/.position")
    sync "$C"
    assert_errno ENOSPC cp /dev/zero disk/filler
    rm "$C"
    assert_matches "$(cat "$MNT/.errors")" 'a removal went through without a record'
    assert_errno ERANGE cat "$T/.changes/.after/$before/.rows.jsonl"
    assert_errno ERANGE ls "$T/.at/@$before/"
    rm disk/filler
    eventually write_line "$C" again
    widefs undo "$T"
    assert_absent "$C"
    widefs check "$MNT"
}

test_a_write_on_a_nearly_full_disk_is_recorded() {
    given_a_small_disk
    head -c 3000 /dev/urandom >value
    echo old >"$C"
    sync "$C"
    assert_errno ENOSPC cp /dev/zero disk/filler
    truncate -s -1800K disk/filler
    cp value "$C"
    assert_equal "$(cat "$MNT/.errors")" ''
    widefs undo "$T"
    assert_lines "$C" old
}

assert_past_is_whole() {
    cmp changes "$T/.changes/.rows.jsonl"
    cmp large "$T/.snapshots/s/r/f:c"
    widefs restore "$MNT/default/gone" "@$1" --to back
    assert_lines "$MNT/default/back/r/f:c" dropped
    widefs check "$MNT"
}

test_backup_and_compact_keep_the_journal() {
    local position
    head -c 100000 /dev/urandom >large
    cp large "$C"
    mkdir -p "$T/.snapshots/s" "$MNT/default/gone/r"
    echo new >"$C"
    echo dropped >"$MNT/default/gone/r/f:c"
    position=$(cat "$MNT/default/gone/.position")
    set_xattr "$MNT/default/gone" drop gone
    cat "$T/.changes/.rows.jsonl" >changes
    widefs backup "$MNT" copy
    unmount_store
    widefs compact db
    mount_store
    assert_past_is_whole "$position"
    use_store copy
    assert_past_is_whole "$position"
}

test_a_journal_is_not_changed_in_passing() {
    set_xattr "$T" journal 7d
    echo old >"$C"
    assert_logged EPERM 'what the journal keeps' setfattr -x user.journal "$T"
    mkdir -p "$MNT/default/u/other"
    set_xattr "$MNT/default/u" journal 0
    widefs import --replace table "$T" "$MNT/default/u/.dump.jsonl"
    assert_xattr "$T" journal 604800
    widefs undo "$T"
    assert_lines "$C" old
}
