# .position, and .changes with its steps.
# shellcheck source=tests/harness/journal.sh
source "$ROOT/tests/harness/journal.sh"

test_a_line_has_the_position_time_user_and_values() {
    local before after line
    echo up >"$C"
    before=$(now)
    echo down >"$C"
    after=$(now)
    line=$(cat "$T/.changes/.reverse/.limit/1/.rows.jsonl")
    assert_equal "$(jq .position <<<"$line")" "$(position)"
    assert_between "$(date -d "$(jq -r .time <<<"$line")" +%s%3N)" "$before" "$after"
    assert_equal "$(jq -r .user <<<"$line")" "$(id -un)"
    assert_changes <(echo "$line") "$(update_line r f:c up down)"
}

test_every_route_is_recorded() {
    local start
    echo 1 >"$C"
    start=$(position)
    echo 2 >"$C"
    echo '{"key":"r","put":{"f:c":3}}' >"$T/.mutate"
    load key,f:c r,4
    widefs update "$R" f:c=5 >/dev/null
    widefs incr "$C" >/dev/null
    echo "put 't', 'r', 'f:c', '7'" | widefs shell "$MNT" >/dev/null
    sed -i s/7/8/ "$C"
    mv "$R" "$T/s"
    widefs delete "$T/s" >/dev/null
    always assert_changes "$T/.changes/.after/$start/.rows.jsonl" \
        "$(for old in {1..7}; do update_line r f:c "$old" $((old + 1)); done)" \
        "{'op':'delete','key':'r','old':{'f:c':'8'},'new':{'f:c':null},'last':false}" \
        "{'op':'insert','key':'s','old':{'f:c':null},'new':{'f:c':'8'},'last':true}" \
        "{'op':'delete','key':'s','old':{'f:c':'8'},'new':{'f:c':null},'last':true}"
}

test_settings_families_and_indexes_are_recorded() {
    local start
    start=$(position)
    set_xattr "$T" versions 3
    mkdir "$F"
    set_xattr "$F" ttl 1h
    mkdir "$T/.index/f:c"
    assert_changes "$T/.changes/.after/$start/.limit/4/.rows.jsonl" \
        "{'op':'alter','old':{'user.versions':null},'new':{'user.versions':'3'},'last':true}" \
        "{'op':'alter','old':{'.families/f':null},'new':{'.families/f':true},'last':true}" \
        "{'op':'alter','old':{'.families/f/user.ttl':null},'new':{'.families/f/user.ttl':'3600'},'last':true}" \
        "{'op':'alter','old':{'.index/f:c':null},'new':{'.index/f:c':'f:c'},'last':true}"
}

test_a_value_that_is_written_again_is_not_a_changed_cell() {
    load key,f:c,f:d r,same,1
    load key,f:c,f:d r,same,2
    assert_changes "$T/.changes/.reverse/.limit/1/.rows.jsonl" "$(update_line r f:d 1 2)"
    assert_equal "$(wc -l <"$T/.changes/.cell/f:c/.rows.jsonl")" 1
}

test_large_and_binary_values_are_marked() {
    head -c 65537 /dev/zero >"$C"
    printf '\xff\0' >"$C"
    assert_changes "$T/.changes/.reverse/.limit/1/.rows.jsonl" \
        "{'op':'update','key':'r','old':{'f:c':{'size':65537}},'new':{'f:c':{'base64':'/wA='}},'last':true}"
}

# assert_keys DIRECTORY KEY...: its changes are to these rows. A * marks the end of a transaction.
assert_keys() {
    assert_equal "$(jq -r 'select(.key) | .key + if .last then "*" else "" end' \
        "$1/.rows.jsonl" | xargs)" "${*:2}"
}

test_steps_choose_among_the_changes() {
    local start middle
    echo x >"$C"
    start=$(position)
    load key,f:c,f:d a1,1,1 a2,1, b1,,1
    middle=$(position)
    mkdir "$T/.snapshots/middle"
    sleep 0.01
    local time
    time=$(now)
    echo 2 >"$T/a1/f:c"
    widefs delete "$T/b1" >/dev/null
    local changes=.changes/.after/$start
    assert_keys "$T/$changes" a1 a2 'b1*' 'a1*' 'b1*'
    assert_keys "$T/$changes/.reverse/.limit/2" 'b1*' 'a1*'
    assert_keys "$T/$changes/.limit/2" a1 a2
    assert_keys "$T/$changes/.limit/0"
    assert_keys "$T/.prefix/a/$changes" a1 'a2*' 'a1*'
    assert_keys "$T/.range/a2..c/$changes" a2 'b1*' 'b1*'
    assert_keys "$T/a1/$changes" 'a1*' 'a1*'
    assert_keys "$T/$changes/.row/b1" 'b1*' 'b1*'
    assert_keys "$T/$changes/.cell/f:c" a1 'a2*' 'a1*'
    assert_keys "$T/$changes/.cell/f:d" a1 'b1*' 'b1*'
    for when in "@$middle" middle "$time"; do
        assert_keys "$T/.changes/.since/$when" 'a1*' 'b1*'
    done
    assert_keys "$T/.changes/.since/1h-ago/.row/a2" 'a2*'
    assert_keys "$T/.changes/.after/$(position)"
}

test_bad_steps_are_refused() {
    assert_refused EINVAL 'not a position' ls "$T/.changes/.after/yesterday"
    assert_refused EINVAL 'start already' ls "$T/.changes/.after/1/.since/1h-ago"
    assert_refused EINVAL 'put .limit last' ls "$T/.changes/.limit/1/.reverse"
    assert_refused EINVAL 'family:qualifier' ls "$T/.changes/.cell/notes~"
    assert_refused EINVAL 'seconds' cat "$T/.changes/.since/$(date +%s)/.rows.jsonl"
    assert_refused EINVAL 'only a view made of' ls "$T/.where/f:c=1/.changes"
    assert_refused EINVAL 'only a view made of' ls "$T/.columns/f:c/.changes"
    assert_refused EINVAL 'leave out .reverse' cat "$T/.changes/.reverse/.follow.jsonl"
    assert_refused EACCES 'read-only' write_line "$T/.changes/.follow.jsonl" x
}

test_a_position_that_is_gone_or_never_was_is_refused() {
    local gone file
    echo 1 >"$C"
    gone=$(position)
    echo 2 >"$C"
    set_xattr "$T" journal 0
    set_xattr "$T" journal 1d
    echo 3 >"$C"
    for file in .rows.jsonl .follow.jsonl; do
        assert_refused ERANGE . cat "$T/.changes/.after/$gone/$file"
        assert_refused ERANGE . cat "$T/.changes/.after/$(($(position) + 3600000000))/$file"
    done
    assert_refused ERANGE 'earliest' cat "$T/.at/@$gone/.rows.csv"
}

test_the_journal_is_on_by_default_and_can_be_turned_off() {
    assert_xattr "$T" journal 86400
    assert_xattr "$T" journal_size 256M
    assert_xattr_names "$T"
    echo secret >"$C"
    echo other >"$C"
    set_xattr "$T" journal 0
    assert_xattr "$T" journal 0
    for file in .position .changes/{.rows,.follow}.jsonl; do
        assert_refused ENODATA 'user\.journal' cat "$T/$file"
    done
    set_xattr "$T" journal 2h
    assert_lacks "$(<"$T/.changes/.rows.jsonl")" secret
    assert_refused EINVAL . set_xattr "$T" journal soon
    assert_refused EINVAL . set_xattr "$T" journal_size large
}

is_refused() {
    ! cat "$1" &>/dev/null
}

test_the_journal_keeps_within_its_size() {
    local first
    set_xattr "$T" journal_size 1M
    echo first >"$C"
    first=$(position)
    for _ in {1..8}; do
        head -c 500000 /dev/urandom >"$C"
    done
    eventually is_refused "$T/.changes/.after/$first/.rows.jsonl"
    assert_equal "$(tail -n 1 "$T/.changes/.rows.jsonl" | jq .position)" "$(position)"
}

# Each file is held open meanwhile, so that the kernel and the daemon have it at hand.
test_no_path_shows_a_value_whose_ttl_has_ended() {
    local past path deadline held=0
    echo secret >"$C"
    echo stays >"$R/f:d"
    deadline=$(($(now) + 2500))
    set_xattr "$C" expires "$deadline"
    past=$(position)
    mkdir "$T/.snapshots/s"
    echo public >"$C"
    local paths=("$T"/{.at/@"$past",.snapshots/s}/{r/f:c,r/.row.json,.rows.csv,.dump.jsonl}
        "$T/.changes/.rows.jsonl" "$T/.changes/.after/$past/.limit/1/.follow.jsonl")
    for path in "${paths[@]}"; do
        # On a busy cluster the TTL may end before the last of them is opened.
        { exec {held}<"$path" && grep -q secret "$path"; } || (($(now) >= deadline))
    done
    while (($(now) <= deadline)); do
        sleep 0.01
    done
    for path in "${paths[@]}"; do
        assert_lacks "$path: $(cat "$path" 2>&1 || true)" secret
    done
    assert_listing "$T/.snapshots/s/r" f:d
    assert_lacks "$(widefs log "$T")" secret
    assert_equal "$(widefs diff "$T" s || true)" '+ r/f:c  public'
    while ((held >= 10)); do
        exec {held}<&-
        held=$((held - 1))
    done
}

test_a_late_ttl_reaches_a_value_that_was_installed_again_or_cut_short() {
    local name
    echo secret >small
    seq 1000 >large
    mkdir -p "$T/.families/v"
    set_xattr "$T/.families/v" versions 2
    for name in f:{small,cut,moved,other} v:small; do
        cp small "$R/$name"
    done
    cp large "$R/f:large"
    mkdir "$T/.snapshots/s"
    install -m 644 small "$R/f:small"
    install -m 644 large "$R/f:large"
    install -m 644 large "$R/f:other"
    sed -i.bak s/x/y/ "$R/f:moved"
    truncate -s 3 "$R/f:cut"
    # This pushes the first version out of the cell.
    install -m 644 small "$R/v:small"
    cp small "$R/v:small"
    for name in f:{small,large,cut,moved,other} v:small; do
        set_xattr "$R/$name" ttl 50ms
    done
    sleep 0.1
    assert_equal "$(cat "$T/.snapshots/s/.rows.csv")" $'key,f:other\nr,secret'
}

test_an_expiry_is_a_change() {
    local start
    echo soon >"$C"
    echo later >"$R/f:d"
    set_xattr "$C" ttl 1h
    start=$(position)
    set_xattr "$C" ttl 50ms
    assert_changes <(sed -n 2p "$T/.changes/.after/$start/.limit/2/.follow.jsonl") \
        "{'op':'expire','key':'r','old':{'f:c':null},'new':{'f:c':null},'remains':true,'last':true}"
}
