# shellcheck shell=bash
# A second mount of the test's store, and what MongoDB says about that store.

OTHER=other
export OTHER_T=$OTHER/default/t

# Through the other router, as a mount on another machine would be.
mount_other() {
    local first=$DAEMON
    mkdir -p "$OTHER"
    WIDEFS_CLUSTER=$WIDEFS_CLUSTER_OTHER MNT=$OTHER mount_store
    DAEMON=$first
}

# mongo DATABASE JSON, with ' for quotes.
mongo() {
    mongo-command "$(<"$WIDEFS_CLUSTER_DIR/admin.uri")" "$1" "${2//\'/\"}"
}

database() {
    basename "$(store_argument "${STORE_NAME%%\?*}")"
}

# document_of_row KEY: the _id of that row of $T.
document_of_row() {
    printf '02%016x%s' $(($(stat -c %i "$T") - 1)) "$(printf %s "$1" | od -An -v -tx1 | tr -d ' \n')"
}

# move_chunk ID SHARD, as soon as no other test is moving one.
move_chunk() {
    eventually mongo admin "{'moveChunk': '$(database).records', 'find': {'_id': '$1'}, 'to': '$2',
        '_waitForDelete': true}" >/dev/null
}

# Rows of $T before "m" come to lie on shard a, with the catalog, and the rest on shard b.
split_at_m() {
    local middle
    middle=$(document_of_row m)
    mongo admin "{'split': '$(database).records', 'middle': {'_id': '$middle'}}" >/dev/null
    move_chunk 00 a
    move_chunk "$middle" b
}

# count_documents FILTER [SERVER]: in the whole store, or on that server itself.
count_documents() {
    local uri
    uri=$(<"$WIDEFS_CLUSTER_DIR/admin.uri")
    if (($# > 1)); then
        uri="mongodb://127.0.0.1:$(<"$WIDEFS_CLUSTER_DIR/$2.port")/?directConnection=true"
    fi
    mongo-command "$uri" "$(database)" "{\"count\": \"records\", \"query\": ${1//\'/\"}}" |
        sed 's/.*"n" : \([0-9]*\).*/\1/'
}

# under PREFIX: a filter for the documents whose _id starts so.
under() {
    echo "{'_id': {'\$gte': '$1', '\$lt': '$1~'}}"
}

has_documents() {
    [[ $(count_documents "$(under "$1")") =~ ^[1-9] ]]
}

has_no_documents() {
    [[ $(count_documents "$(under "$1")") == 0 ]]
}

# numbered_csv COUNT: rows whose f:n is their number.
numbered_csv() {
    echo key,f:n
    seq "$1" | sed 's/.*/k&,&/'
}

assert_store_is_clean() {
    widefs check "$(store_argument "$STORE_NAME")" >"$TMPDIR/check" || fail "$(<"$TMPDIR/check")"
}

# Mounts the store again, through tests/cluster/proxy.py.
mount_through_proxy() {
    mkdir proxy
    python3 -B "$ROOT/tests/cluster/proxy.py" "$WIDEFS_CLUSTER" proxy &
    disown
    eventually test -e proxy/uri
    WIDEFS_CLUSTER=$(<proxy/uri) remount
}

# hold_reply_to TEXT: of the next request with that text, until release_reply.
hold_reply_to() {
    echo "$1" >proxy/hold
}

await_held_reply() {
    eventually test -e proxy/held
}

release_reply() {
    rm proxy/hold
}
