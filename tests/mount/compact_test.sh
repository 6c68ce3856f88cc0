# widefs compact on a mounted store, and the memory that bulk work gives back.

test_compact_works_beside_readers_and_writers() {
    local writer count
    mkdir -p "$R" "$MNT/default/large/r"
    set_xattr "$MNT/default/large" journal 0
    head -c 30000000 /dev/urandom >"$MNT/default/large/r/f:c"
    remount
    set_xattr "$MNT/default/large" drop large
    head -c 3000000 /dev/urandom >value
    cp value "$R/f:value"
    exec 3<"$R/f:value"
    for ((count = 1; ; count++)); do
        widefs incr "$R/f:count" >/dev/null
        echo "$count" >counted
        [[ ! -e stop ]] || break
    done &
    writer=$!
    assert_matches "$(widefs compact "$MNT")" '^compacted from [34].* to [4-9]\..*MB$'
    assert_matches "$(widefs check "$MNT")" '^clean'
    assert_matches "$(widefs compact db)" '^compacted from'
    touch stop
    wait "$writer"
    cmp value - <&3
    exec 3<&-
    widefs backup "$MNT" saved >/dev/null
    crash_and_remount
    assert_lines "$R/f:count" "$(<counted)"
    use_store saved
    assert_lines "$R/f:count" "$(<counted)"
    cmp value "$R/f:value"
}

test_compact_waits_for_a_visitor_and_can_be_ended_meanwhile() {
    local compactor
    given_old_cell
    # A check or backup holds this lock while it reads.
    exec 3<db/FORMAT
    flock -s 3
    widefs compact "$MNT" 3<&- &
    compactor=$!
    eventually test -e db/compaction.tmp/data.mdb
    assert_status 1 'is being compacted already' widefs compact "$MNT"
    echo new >"$C"
    kill "$compactor"
    assert_exit 143 "$compactor"
    eventually test ! -e db/compaction.tmp
    widefs compact "$MNT" 2>/dev/null 3<&- &
    compactor=$!
    eventually test -e db/compaction.tmp/data.mdb
    kill "$DAEMON"
    await_clean_exit
    assert_exit 1 "$compactor"
    assert_absent db/compaction.tmp
    mount_store
    assert_lines "$C" new
}

test_compact_is_refused_on_a_read_only_mount_and_to_other_users() {
    need_root
    OPTIONS=ro remount
    assert_status 1 'the mount is read-only' widefs compact "$MNT"
    OPTIONS=allow_other remount
    chmod a+x . ..
    chmod 777 "$MNT"
    assert_status 1 'only the user who mounted the store, or root' \
        setpriv --reuid 65534 --regid 65534 --clear-groups widefs compact "$MNT"
}

test_compact_is_refused_without_room_for_the_copy() {
    need_root
    mkdir disk
    mount -t tmpfs -o size=64m tmpfs disk
    use_store disk/db
    mkdir -p "$R"
    head -c 10000000 /dev/urandom >value
    cp value "$C"
    remount
    fallocate -l "$(($(df --output=avail -B1 disk | tail -n 1) - 8000000))" disk/other
    assert_status 1 'takes about 10.*MB, and its disk can spare' widefs compact "$MNT"
    assert_absent disk/db/compaction.tmp
    echo more >"$R/f:more"
    cmp value "$C"
}

test_the_heap_returns_after_bulk_work() {
    local before
    before=$(anonymous_kib)
    { echo key,c && seq -f '%060g,value' 200000; } | widefs import "$MNT/default/large" - \
        2>/dev/null
    cat "$MNT/default/large/.sort/d:c/.rows.csv" >/dev/null
    eventually daemon_memory_is_below $((before + 8192))
}
