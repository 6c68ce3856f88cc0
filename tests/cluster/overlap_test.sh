# One request waits for the cluster, held at a proxy, while the same mount serves others.
# shellcheck source=tests/cluster/mounts.sh
source "$ROOT/tests/cluster/mounts.sh"

given_rows_behind_a_proxy() {
    mkdir "$T/s" "$T/t"
    echo old | tee "$C" >"$T/s/f:c"
    mount_through_proxy
}

# It makes no row, since the kernel locks the table for that, and so waits for a lookup in it.
assert_other_rows_are_served() {
    assert_lines "$T/s/f:c" old
    echo new >"$T/s/f:c"
    echo more >>"$T/s/f:c"
    assert_lines "$T/s/f:c" new more
    mv "$T/s/f:c" "$T/t/f:c"
    assert_listing "$T" r s t
    assert_equal "$(cat "$T/.count")" 3
}

test_other_rows_are_served_while_a_read_is_out() {
    given_rows_behind_a_proxy
    hold_reply_to "$(document_of_row r)"
    cat "$C" >value &
    await_held_reply
    assert_other_rows_are_served
    assert_content value ''
    release_reply
    wait $!
    assert_lines value old
}

test_other_rows_are_served_while_a_commit_is_out() {
    given_rows_behind_a_proxy
    hold_reply_to held-value
    write_line "$C" held-value &
    await_held_reply
    assert_other_rows_are_served
    release_reply
    wait $!
    assert_lines "$C" held-value
}

has_value() {
    [[ $(cat "$1") == "$2" ]]
}

test_a_status_that_a_commit_overtakes_is_not_kept() {
    local reader
    given_rows_behind_a_proxy
    mount_other
    exec 3>"$T/.mutate"
    hold_reply_to "$(document_of_row r)"
    stat -c %Y "$R" >/dev/null &
    reader=$!
    await_held_reply
    echo '{"key":"r","put":{"f:c":"newer"}}' >&3 &
    eventually has_value "$OTHER_T/r/f:c" newer
    # The commit is done, but its writer must wait until the reader's answer can be taken back.
    is_asleep_in_a_request $!
    release_reply
    wait $!
    wait "$reader"
    exec 3>&-
    assert_equal "$(stat -c %y "$R")" "$(sleep 1 && stat -c %y "$R")"
}

test_no_request_overtakes_the_commit_of_a_last_close() {
    given_rows_behind_a_proxy
    # Of all the requests of a mount that is otherwise idle, only a commit counts one on its fence.
    hold_reply_to commits
    : >"$C"
    await_held_reply
    cat "$T/.rows.csv" >rows &
    eventually is_asleep_in_a_request $!
    sleep 0.5
    release_reply
    wait $!
    assert_lines rows key,f:c r,'""' s,old t,
}

add_lines() {
    for _ in {1..15}; do
        echo line >>"$C"
        echo line >>"$T/row$1/f:c"
        mv "$T/row$1/f:c" "$T/row$1/f:d"
        mv "$T/row$1/f:d" "$T/row$1/f:c"
    done
}

test_eight_writers_on_one_mount_lose_no_update() {
    local row writers=()
    echo line >"$C"
    mkdir "$T"/row{1..8}
    for row in {1..8}; do
        add_lines "$row" &
        writers+=($!)
    done
    for row in "${writers[@]}"; do
        wait "$row"
    done
    assert_equal "$(wc -l <"$C")" 121
    assert_equal "$(cat "$T"/row*/f:c | wc -l)" 120
    assert_store_is_clean
}
