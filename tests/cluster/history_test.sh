# The journal as two mounts of one store see it.
# shellcheck source=tests/cluster/mounts.sh
source "$ROOT/tests/cluster/mounts.sh"
# shellcheck source=tests/harness/journal.sh
source "$ROOT/tests/harness/journal.sh"

# put_rows TABLE PREFIX: sixty transactions, on rows of both shards.
put_rows() {
    local round
    for round in {1..60}; do
        echo "{\"key\":\"$2$((round % 7))\",\"put\":{\"f:c\":$round},\"incr\":{\"f:n\":1}}"
    done >"$1/.mutate"
}

test_a_mirror_follows_the_writers_of_both_mounts() {
    local mirror other
    split_at_m
    mount_other
    "$ROOT/tests/harness/mirror" "$T" >copy 2>news &
    mirror=$!
    eventually has_lines news 1
    { put_rows "$OTHER_T" a && put_rows "$OTHER_T" z; } &
    other=$!
    put_rows "$T" z
    put_rows "$T" a
    wait $other
    mkdir "$OTHER_T/end"
    wait $mirror || fail "$(<news)"
    diff copy "$T/.rows.jsonl"
}

test_one_mount_undoes_and_restores_what_another_did() {
    local start
    mount_other
    load key,f:c a,1 z,2
    start=$(position)
    mkdir "$T/.snapshots/s"
    widefs update "$T" f:c=0 >/dev/null
    assert_matches "$(widefs log "$OTHER_T" --limit 1)" '3 rows changed$'
    assert_lines "$OTHER_T/.snapshots/s/.rows.csv" key,f:c a,1 r, z,2
    widefs undo "$OTHER_T" >/dev/null
    widefs diff "$T" s
    rmdir "$T/.snapshots/s"
    set_xattr "$T" drop t
    eventually test ! -e "$OTHER_T"
    widefs restore "$OTHER_T" "@$start" >/dev/null
    assert_lines "$T/.rows.csv" key,f:c a,1 r, z,2
}

# How many queries the shards have answered for the test's store.
count_queries() {
    mongo "$(database)" "{'aggregate': 'records', 'cursor': {},
        'pipeline': [{'\$collStats': {'latencyStats': {}}}]}" |
        jq '[.cursor.firstBatch[].latencyStats.reads.ops] | add'
}

# assert_few_queries EXPECTED COMMAND...: it prints that file, without a query for each row.
assert_few_queries() {
    local before
    before=$(count_queries)
    "${@:2}" >got
    assert_between "$(count_queries)" $((before + 1)) $((before + 1000))
    cmp got "$1"
}

test_the_past_is_read_without_a_query_for_each_changed_row() {
    local past=$T/.snapshots/s
    numbered_csv 12000 >"$T/.import.csv"
    cp "$T/.rows.jsonl" rows
    tac rows >reversed
    mkdir "$past"
    widefs update "$T/.range/k1..k4" f:n=0 >/dev/null
    widefs delete "$T/.range/k5..k8" >/dev/null
    assert_few_queries rows cat "$past/.rows.jsonl"
    assert_few_queries reversed cat "$past/.reverse/.rows.jsonl"
    # The import's lines, and one more for each row that changed.
    echo $((12000 + $(grep -c '"key":"k[1-35-7]' rows))) >changes
    assert_few_queries changes grep -c '"key":"k' "$T/.changes/.rows.jsonl"
}
