# Two mounts of one store, each through a router of its own.
# shellcheck source=tests/cluster/mounts.sh
source "$ROOT/tests/cluster/mounts.sh"

OTHER_C=$OTHER_T/r/f:c

# on_both COMMAND...: runs it on each mount at once, with the table as a last argument.
on_both() {
    "$@" "$OTHER_T" &
    "$@" "$T"
    wait $!
}

test_an_open_sees_the_last_commit_of_another_mount() {
    local size
    split_at_m
    mount_other
    for size in 1 300 2 70000 5 5 5 2000; do
        head -c "$size" /dev/urandom | tee expected >"$C"
        cmp expected <(cat "$OTHER_C")
        mkdir "$T/z$RANDOM$RANDOM"
        assert_equal "$(cat "$OTHER_T/.count")" "$(cat "$T/.count")"
    done
    rm "$C"
    assert_errno ENOENT cat "$OTHER_C"
    echo again >"$C"
    assert_equal "$(cat "$OTHER_C")" again
    set_xattr "$T" drop t
    mkdir -p "$R"
    echo anew >"$C"
    assert_equal "$(cat "$OTHER_C")" anew
}

test_an_open_after_a_test_of_access_gives_the_whole_value() {
    local value
    mount_other
    for value in AAAAAAAAAAAAAAAA b CCCCCCCC d; do
        echo "$value" >"$C"
        sleep 0.12
        [[ -r $OTHER_C ]]
        assert_equal "$(<"$OTHER_C")" "$value"
    done
}

test_an_empty_creation_leaves_the_value_of_another_mount() {
    local round
    echo known >"$C"
    mount_other
    for round in {1..5}; do
        rm "$C"
        eventually test ! -e "$OTHER_C"
        exec 3>>"$OTHER_C"
        echo "$round" >>"$C"
        exec 3>&-
        assert_equal "$(cat "$OTHER_C" "$C" | xargs)" "$round $round"
    done
}

test_an_exclusive_creation_has_one_winner() {
    mount_other
    set -o noclobber
    exec 3>"$C"
    assert_absent "$OTHER_C"
    assert_errno EEXIST probe open "$OTHER_C" WRONLY,CREAT,EXCL 3>&-
    echo first >&3
    exec 3>&-
    assert_equal "$(eventually cat "$OTHER_C")" first
    rm "$OTHER_C"
    echo second >"$OTHER_C"
    assert_lines "$OTHER_C" second
}

test_an_exclusive_creation_that_is_given_up_frees_the_name() {
    mount_other
    set -o noclobber
    exec 3>"$C"
    rm "$C"
    echo second >"$OTHER_C"
    exec 3>&-
    assert_lines "$OTHER_C" second
}

write_in_every_way() {
    local round
    for round in {1..15}; do
        mkdir "$T/row$round"
        echo "$round" >"$T/row$round/f:c"
        echo "$round" >>"$C"
        set_xattr "$T/row$round/f:c" ttl 1h
        touch "$T/row$round/f:c"
        mv "$T/row$round/f:c" "$T/row$round/f:d"
        rm -r "$T/row$round"
    done
}

# Each change of settings stops the table's writers, some of them just after their admission.
test_writes_that_another_mount_stops_are_repeated_and_apply_once() {
    local writer versions=2
    : >"$C"
    mount_other
    write_in_every_way &
    writer=$!
    while kill -0 "$writer" 2>/dev/null; do
        set_xattr "$OTHER_T" versions $((versions++))
    done
    wait "$writer"
    seq 15 | cmp - "$C"
    assert_content "$MNT/.errors" ''
}

# Each write starts from what its mount last read, which the other has just made stale.
test_overwrites_keep_the_other_cells_of_a_row() {
    local round
    echo 0 | tee "$C" >"$R/f:d"
    mount_other
    for round in {1..20}; do
        exec 3>"$C" 4>"$OTHER_T/r/f:d"
        echo "$round" >&3
        echo "$round" >&4
        exec 3>&- 4>&-
        assert_equal "$(cat "$OTHER_C" "$R/f:d" | xargs)" "$round $round"
    done
}

# A walk in key order reads ahead, which no open may be answered from.
test_a_walk_sees_what_another_mount_changes_just_ahead_of_it() {
    local number
    numbered_csv 999 >"$T/.import.csv"
    mount_other
    for number in {100..160}; do
        echo new >"$T/k$number/f:n"
        assert_equal "$(<"$OTHER_T/k$number/f:n")" new
    done
    mkdir "$T/k161x"
    [[ -d $OTHER_T/k161x ]]
}

test_names_and_attributes_are_at_most_a_second_stale() {
    mount_other
    mkdir "$T/s"
    echo short >"$C"
    stat "$OTHER_C" "$OTHER_T/s" >/dev/null
    echo much longer >"$C"
    mv "$T/s" "$T/u"
    chmod 700 "$T"
    sleep 1
    assert_equal "$(stat -c '%s %a' "$OTHER_C")" '12 600'
    assert_equal "$(stat -c %y "$OTHER_T")" "$(stat -c %y "$T")"
    assert_absent "$OTHER_T/s"
    assert_listing "$OTHER_T" r u
}

test_no_write_reaches_a_table_by_its_old_name() {
    echo old >"$C"
    mkdir -p "$MNT/default/next/r"
    mount_other
    assert_lines "$OTHER_C" old
    mv "$T" "$MNT/default/previous"
    mv "$MNT/default/next" "$T"
    echo new >"$OTHER_C"
    assert_equal "$(cat "$MNT/default/previous/r/f:c" "$C" | xargs)" 'old new'
}

count_and_append() {
    local i
    for i in {1..25}; do
        echo '{"key":"r","incr":{"f:n":1}}' >"$1/.mutate"
        echo "$1 $i" >>"$1/r/f:log"
    done
}

test_counters_and_appends_add_up() {
    mount_other
    on_both count_and_append
    assert_equal "$(cat "$R/f:n")" 50
    assert_equal "$(sort -u "$OTHER_T/r/f:log" | wc -l) $(wc -l <"$R/f:log")" '50 50'
}

contend() {
    local i who=${1%%/*}
    for i in {1..10}; do
        if echo "{\"key\":\"lock$i\",\"if\":{\"f:by\":null},\"put\":{\"f:by\":\"$who\"}}" \
            >"$1/.mutate"; then
            echo "lock$i,$who" >>won
        fi
        if echo "{\"key\":\"$who$i\",\"put\":{\"f:mail\":\"$i\"}}" >"$1/.mutate"; then
            echo "$i" >>unique
        fi
        widefs update "$1/.where/f:n>0/.limit/1" f:n=0 >>claimed
    done 2>/dev/null
}

test_conditions_unique_indexes_and_updates_have_one_winner() {
    numbered_csv 20 >"$T/.import.csv"
    mkdir "$T/.index/mail"
    set_xattr "$T/.index/mail" definition 'unique f:mail'
    assert_listing "$T/.index/mail"
    mount_other
    on_both contend
    assert_equal "$(LC_ALL=C sort won)" "$(tail -n +2 "$T/.prefix/lock/.columns/f:by/.rows.csv" | LC_ALL=C sort)"
    assert_equal "$(sort -n unique)" "$(seq 10)"
    assert_equal "$(sort -V claimed)" "$(seq -f k%g 20)"
    assert_store_is_clean
}

keep_changing() {
    local i=0
    until [[ -e stop ]]; do
        echo $((i++)) >"$1/k$((1 + RANDOM % 12000))/f:n"
        : >has-changed
    done
}

test_schema_changes_and_builds_are_safe_beside_a_writer() {
    numbered_csv 12000 >"$T/.import.csv"
    mount_other
    keep_changing "$OTHER_T" &
    eventually test -e has-changed
    mkdir "$T/.index/f:n"
    set_xattr "$T" versions 3
    assert_equal "$(cat "$OTHER_T/.index/f:n/.count")" 12000
    touch stop
    wait $!
    assert_equal "$(wc -l <"$T/.index/f:n/.columns/f:n,f:other/.rows.csv")" 12001
    assert_store_is_clean
}

test_large_values_in_use_on_one_mount_are_not_reclaimed_by_another() {
    # A journal would keep the removed values.
    set_xattr "$T" journal 0
    mount_other
    head -c 600000 /dev/urandom | tee expected >"$C"
    head -c 600000 /dev/urandom >"$R/f:unused"
    exec 3<"$OTHER_C" 4>"$OTHER_T/r/f:new"
    # From the shell itself, since a program's exit would commit it.
    printf '%0600000d' 1 >&4
    local before
    before=$(count_documents "$(under 04)")
    rm "$C" "$R/f:unused"
    eventually has_fewer_extents_than "$before"
    cmp - expected <&3
    exec 3<&- 4>&-
    cmp "$R/f:new" <(printf '%0600000d' 1)
    rm "$R/f:new"
    eventually has_no_documents 04
}

has_fewer_extents_than() {
    (($(count_documents "$(under 04)") < $1))
}

# A stopped daemon is like one on a machine that has lost its network: only its lease can end.
test_a_mount_that_falls_silent_in_an_import_loses_it_and_its_work() {
    numbered_csv 3000 >"$T/.import.csv"
    cp "$T/.rows.csv" before
    mount_other
    numbered_csv 200000 | sed 's/,/,x/; 1s/,x/,/' >large.csv
    widefs import "$T" large.csv &>message &
    local importer=$!
    eventually has_documents '#journal:'
    kill -STOP "$DAEMON"
    cmp before "$OTHER_T/.rows.csv"
    echo taken over >"$OTHER_C"
    mkdir "$OTHER_T/.index/f:n"
    assert_equal "$(cat "$OTHER_T/.index/f:n/.count")" 3000
    assert_content "$OTHER/.errors" ''
    rm "$OTHER_C"
    kill -CONT "$DAEMON"
    ! wait "$importer" || fail "the import went through"
    assert_matches "$(<message)" 'cancelled its write'
    cmp before "$T/.rows.csv"
    echo back >"$C"
    assert_equal "$(cat "$OTHER_C")" back
    assert_store_is_clean
}

test_a_build_is_taken_over_and_its_first_mount_cannot_fail_it() {
    numbered_csv 60000 >"$T/.import.csv"
    mount_other
    mkdir "$T/.index/f:n"
    eventually has_documents 05
    eventually stop_daemon_behind_the_gate
    echo 0 >"$OTHER_T/r/f:n"
    kill -CONT "$DAEMON"
    assert_equal "$(cat "$OTHER_T/.index/f:n/.count")" 60001
    assert_xattr "$T/.index/f:n" state active
    assert_store_is_clean
}

stop_daemon_behind_the_gate() {
    kill -STOP "$DAEMON"
    [[ $(count_documents "{'_id': '#gate', 'holds.holder': {'\$gt': 0}}") == 1 ]] && return
    kill -CONT "$DAEMON"
    return 1
}

test_expiry_and_a_dead_import_are_cleared_by_the_mount_that_is_left() {
    echo brief >"$C"
    mount_other
    set_xattr "$R" ttl 3s
    numbered_csv 200000 >large.csv
    widefs import "$T" large.csv &>/dev/null &
    eventually has_documents '#journal:'
    kill_daemon
    eventually has_no_documents 02
    mount_store
}

test_an_import_is_undone_after_a_crash() {
    numbered_csv 200000 >large.csv
    widefs import "$T" large.csv &>/dev/null &
    eventually has_documents '#journal:'
    crash_and_remount
    assert_view "$T" r
    echo value >"$C"
    assert_equal "$(count_documents "$(under 02)")" 1
}

keep_moving_rows() {
    local shard
    until [[ -e stop ]]; do
        for shard in a b; do
            move_chunk 02 "$shard"
            echo "$shard" >>moves
            sleep 1
        done
    done
}

test_the_model_holds_while_a_chunk_moves() {
    mongo admin "{'split': '$(database).records', 'middle': {'_id': '02'}}" >/dev/null
    rm -r "$T"
    mount_other
    keep_moving_rows &
    "$ROOT/build/tests/load/mount_model" --rounds "${MODEL_ROUNDS:-2}" \
        --operations "${MODEL_STEPS:-200}" --after-round "widefs check $MNT" "$MNT" "$OTHER"
    touch stop
    wait $!
    assert_between "$(wc -l <moves)" 2 100000
}
