# The exact past, and snapshots.
# shellcheck source=tests/harness/journal.sh
source "$ROOT/tests/harness/journal.sh"

S=$T/.snapshots

# A time that no change shares a millisecond with.
moment() {
    sleep 0.005
    now
    sleep 0.005
}

given_two_rows() {
    rmdir "$R"
    load key,f:c,f:n a,first,1 b,second,2
}

change_every_row() {
    echo changed >"$T/a/f:c"
    rm -r "$T/b"
    load key,f:c c,third
}

# assert_two_rows VIEW: it shows the table as given_two_rows left it.
assert_two_rows() {
    assert_view "$1" a b
    assert_lines "$1/.rows.csv" key,f:c,f:n a,first,1 b,second,2
    assert_listing "$1/b" f:c f:n
    assert_lines "$1/a/f:c" first
    assert_lines "$1/b/.row.json" '{"key":"b","f:c":"second","f:n":"2"}'
    assert_absent "$1/c"
    assert_view "$1/.where/f:n>1" b
    assert_view "$1/.reverse/.limit/1" b
    assert_equal "$(widefs show "$1/a" --format csv)" $'key,f:c,f:n\na,first,1'
}

test_the_past_has_removed_rows_where_one_version_is_kept() {
    local at time when
    given_two_rows
    at=$(position)
    time=$(moment)
    change_every_row
    for when in "@$at" "$time" "$(date -d "@${time::-3}.${time: -3}" +%FT%T.%3NZ)"; do
        assert_two_rows "$T/.at/$when"
    done
    always assert_two_rows "$T/.at/@$at"
}

test_a_long_filter_of_the_past_sees_no_later_change() {
    local at
    rmdir "$R"
    seq 10000 49999 | awk 'BEGIN { print "key,f:n" } { print $1 "," $1 % 1000 }' |
        widefs import "$T" - 2>/dev/null
    at=$(position)
    rm -r "$T"/{20007,20500,30007,30008}
    load key,f:n 20507,7 30007,7 30008,7 40007,8 40007x,7
    remount
    assert_lines "$T/.at/@$at/.where/f:n=7/.count" 40
    assert_lines "$T/.at/@$at/.where/f:n!=7/.count" 39960
    assert_lines "$T/.at/@$at/.where/f:n=7/.rows.csv" key,f:n {10..49}007,7
    assert_lines "$T/.where/f:n=7/.count" 41
}

test_a_time_ago_moves_with_the_clock() {
    echo old >"$C"
    sleep 0.4
    echo new >"$C"
    cat "$T/.at/300ms-ago/r/f:c" >/dev/null
    sleep 0.4
    assert_lines "$T/.at/300ms-ago/r/f:c" new
}

test_a_past_that_is_lost_is_refused_and_kept_shows_what_is_left() {
    local time
    set_xattr "$T" journal 0
    set_xattr "$T" versions 2
    given_two_rows
    time=$(moment)
    change_every_row
    assert_refused ERANGE earliest ls "$T/.at/$time"
    assert_lines "$T/.kept/$time/.rows.csv" key,f:c,f:n a,first,1
    assert_lines "$T/.kept/$time/a/f:c" first
    assert_view "$T/.at/$(moment)" a c
}

test_seconds_are_not_taken_for_a_timestamp() {
    assert_refused EINVAL seconds ls "$T/.at/$(date +%s)"
}

test_a_snapshot_outlives_changes_the_journal_and_restarts() {
    given_two_rows
    mkdir "$S/before"
    change_every_row
    assert_two_rows "$T/.at/@$(get_xattr "$S/before" position)"
    assert_two_rows "$S/before"
    set_xattr "$T" journal 0
    echo again >"$T/a/f:c"
    always assert_two_rows "$S/before"
    assert_two_rows "$T/.at/before"
    cp -r "$S/before" copy
    assert_lines copy/b/f:c second
}

test_snapshots_are_listed_and_let_go() {
    local before
    echo 1 >"$C"
    before=$(date +%s)
    mkdir "$S"/{b,a}
    assert_listing "$S" a b
    assert_between "$(stat -c %Y "$S/a")" "$before" "$(date +%s)"
    assert_errno EEXIST mkdir "$S/a"
    assert_refused EINVAL . mkdir "$S/no good"
    assert_lines "$S/a/r/f:c" 1
    assert_lines "$T/.at/a/r/f:c" 1
    echo 2 >"$C"
    rmdir "$S/a"
    assert_absent "$S/a"
    mkdir "$S/a"
    assert_lines "$S/a/r/f:c" 2
    assert_lines "$T/.at/a/r/f:c" 2
}

test_rm_removes_nothing_of_a_table_with_snapshots() {
    echo 1 >"$C"
    mkdir -p "$S/a" "$T/other" "$MNT/default/plain/r"
    assert_refused EBUSY 'has snapshots, such as a' rm -r "$T"
    assert_errno EBUSY rm -rf "$MNT/default"
    assert_absent "$MNT/default/plain"
    assert_lines "$C" 1
    assert_listing "$T" other r
    # The rows can still be removed on purpose, also by an rm that takes its shell's place.
    bash -c 'exec rm -r "$1"/*' - "$T"
    assert_listing "$T"
    assert_lines "$S/a/r/f:c" 1
    rmdir "$S/a"
    rm -r "$T"
    assert_absent "$T"
}

is_absent() {
    [[ ! -e $1 ]]
}

test_a_snapshot_can_expire() {
    mkdir "$S"/{brief,lasting}
    set_xattr "$S/lasting" ttl 1h
    assert_between "$(get_xattr "$S/lasting" ttl)" 3500 3600
    remove_xattr "$S/lasting" ttl
    assert_errno ENODATA get_xattr "$S/lasting" expires
    set_xattr "$S/brief" ttl 100ms
    eventually is_absent "$S/brief"
    assert_listing "$S" lasting
}

test_a_later_ttl_reaches_a_renamed_family_and_a_restored_copy() {
    echo secret >"$R/f:c"
    echo public >"$R/other:c"
    mkdir "$S/s"
    mv "$T/.families/f" "$T/.families/g"
    set_xattr "$T/.families/g" ttl 1h
    widefs restore "$T" s --to copy
    assert_between "$(get_xattr "$T/../copy/r/f:c" ttl)" 3500 3600
    widefs import "$T-dumped" "$S/s/.dump.jsonl"
    assert_between "$(get_xattr "$T-dumped/r/f:c" ttl)" 3500 3600
    set_xattr "$T/.families/g" ttl 1ms
    assert_lines "$S/s/.rows.csv" key,other:c r,public
}

test_a_dump_of_the_past_carries_the_late_ttl_of_a_value_that_moved_or_grew() {
    local other=$MNT/default/u/r at cell
    echo secret | tee "$R"/f:{grew,moved} >/dev/null
    echo public >"$R/f:stays"
    at=$(position)
    mkdir -p "$S/s" "$other"
    mv "$R/f:moved" "$other"
    echo more >>"$R/f:grew"
    set_xattr "$other" ttl 1h
    set_xattr "$R/f:grew" ttl 1h
    widefs import "$T-snapshot" "$S/s/.dump.jsonl"
    widefs import "$T-past" "$T/.at/@$at/.dump.jsonl"
    for cell in "$T"-{snapshot,past}/r/f:{grew,moved}; do
        assert_between "$(get_xattr "$cell" ttl)" 3500 3600
    done
    assert_errno ENODATA get_xattr "$T-snapshot/r/f:stays" expires
}

test_a_late_ttl_takes_a_moved_value_from_a_snapshot_on_a_read_only_mount() {
    local other=$MNT/default/u/r deadline
    echo secret >"$R/f:c"
    echo public >"$R/f:d"
    mkdir -p "$S/s" "$other"
    mv "$R/f:c" "$other"
    echo more >>"$other/f:c"
    deadline=$(($(now) + 1000))
    set_xattr "$other" expires "$deadline"
    unmount_store
    OPTIONS=ro mount_store
    while (($(now) <= deadline)); do
        ls "$S/s/.group/f:c" &>/dev/null || true
        sleep 0.05
    done
    assert_lines "$S/s/.rows.csv" key,f:d r,public
    assert_lacks "$(ls "$S/s/.group/f:c" 2>&1 || true)$(cat "$T/.changes/.rows.jsonl")" secret
}

test_a_dump_of_the_past_imports_after_a_family_is_renamed() {
    given_two_rows
    set_xattr "$T" strict 1
    mkdir "$S/s"
    local position
    position=$(<"$T/.position")
    mv "$T/.families/f" "$T/.families/g"
    widefs import "$T-snapshot" "$S/s/.dump.jsonl"
    assert_two_rows "$T-snapshot"
    widefs import "$T-past" "$T/.at/@$position/.dump.jsonl"
    assert_two_rows "$T-past"
}

test_a_snapshot_is_read_only_and_keeps_its_table() {
    given_two_rows
    mkdir "$S/s"
    assert_refused EACCES read-only write_line "$S/s/a/f:c" x
    assert_refused EPERM . rm -f "$S/s/a/f:c"
    assert_refused EPERM rmdir mkdir "$S/s/new"
    assert_unchanged_by assert_status 1 'cannot be changed' widefs update "$S/s" f:c=x
    assert_refused EBUSY snapshot set_xattr "$T" drop t
    rm -r "${T:?}"/*
    assert_refused EBUSY snapshot rmdir "$T"
    assert_two_rows "$S/s"
    widefs restore "$T" s >/dev/null
    assert_two_rows "$T"
}
