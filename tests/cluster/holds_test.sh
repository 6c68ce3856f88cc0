# While one table is held for an import or a new column, the writers of all others go on.
# shellcheck source=tests/cluster/mounts.sh
source "$ROOT/tests/cluster/mounts.sh"

U=$MNT/default/u
OTHER_U=$OTHER/default/u

given_two_tables_and_mounts() {
    mkdir -p "$U/r"
    echo old | tee "$C" >"$U/r/f:c"
    mount_through_proxy
    mount_other
}

# begin_import TABLE: it stops in its third batch or later, until release_reply.
begin_import() {
    { numbered_csv 3000 && echo zzz,held-value; } >large.csv
    hold_reply_to held-value
    widefs import "$1" large.csv &>message &
    IMPORTER=$!
    await_held_reply
}

# write_in_every_way TABLE NAME
write_in_every_way() {
    echo "$2" >"$1/r/f:c"
    echo "$2" >"$1/r/f:$2"
    mkdir "$1/$2"
    head -c 5000 /dev/urandom >"$1/$2/f:c"
    set_xattr "$1" versions 5
    assert_lines "$1/r/f:c" "$2"
}

test_other_tables_are_written_during_an_import() {
    local waiter
    given_two_tables_and_mounts
    begin_import "$T"
    write_line "$OTHER_T/r/f:c" later &
    waiter=$!
    write_in_every_way "$U" here
    write_in_every_way "$OTHER_U" there
    numbered_csv 1500 >small.csv
    widefs import "$OTHER/default/new" small.csv
    assert_matches "$(tail -n 1 "$OTHER_U/.changes/.rows.jsonl")" there
    assert_equal "$(cat "$OTHER_T/.count" "$OTHER_T/r/f:c" | xargs)" '1 old'
    release_reply
    wait "$IMPORTER"
    wait "$waiter"
    assert_equal "$(cat "$OTHER_T/.count" "$C" "$MNT/default/new/.count" | xargs)" '3002 later 1500'
    assert_store_is_clean
}

test_other_tables_are_written_while_a_column_is_added() {
    given_two_tables_and_mounts
    # This command adds the hold.
    hold_reply_to "\$push"
    write_line "$R/f:new" value &
    await_held_reply
    write_in_every_way "$U" here
    write_in_every_way "$OTHER_U" there
    release_reply
    wait $!
    assert_lines "$OTHER_T/r/f:new" value
    assert_store_is_clean
}

test_a_killed_import_stops_no_other_table_and_is_undone() {
    given_two_tables_and_mounts
    begin_import "$T"
    # Stopped, it keeps its hold until its lease ends.
    kill -STOP "$DAEMON"
    write_in_every_way "$OTHER_U" there
    kill_daemon
    release_reply
    echo later >"$OTHER_T/r/f:c"
    assert_view "$OTHER_T" r
    assert_equal "$(count_documents "{'_id': '#gate', 'holds': []}")" 1
    mount_store
    assert_lines "$U/r/f:there" there
    assert_store_is_clean
}

test_a_namespace_is_not_removed_under_an_import_that_makes_a_table_in_it() {
    mount_through_proxy
    mount_other
    mkdir "$MNT/shop"
    begin_import "$MNT/shop/new"
    numbered_csv 1500 >small.csv
    widefs import "$OTHER/shop/second" small.csv
    set_xattr "$OTHER/shop/second" drop second
    rmdir "$OTHER/shop" 2>refusal &
    eventually is_asleep_in_a_request $!
    sleep 0.5
    release_reply
    ! wait $! || fail "the namespace was removed"
    assert_matches "$(<refusal)" 'not empty'
    wait "$IMPORTER"
    assert_equal "$(cat "$OTHER/shop/new/.count")" 3001
    assert_store_is_clean
}
