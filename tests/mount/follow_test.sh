# .follow.jsonl and widefs watch.
# shellcheck source=tests/harness/journal.sh
source "$ROOT/tests/harness/journal.sh"

FOLLOW=$T/.changes/.follow.jsonl

# given_a_start: $C holds 0, and $FROM follows what comes after that.
given_a_start() {
    echo 0 >"$C"
    START=$(position)
    FROM=$T/.changes/.after/$START/.follow.jsonl
}

read_lines() {
    local line
    while read -r line; do
        echo "$line"
    done <"$1"
}

test_ordinary_tools_follow() {
    local pids=() name
    given_a_start
    echo 1 >"$C"
    cat "$FROM" >cat.out &
    pids+=($!)
    tail -s 0.02 -f "$FROM" >tail.out &
    pids+=($!)
    jq -c --unbuffered . "$FROM" >jq.out &
    pids+=($!)
    read_lines "$FROM" >read.out &
    pids+=($!)
    python3 -uc 'import sys; sys.stdout.writelines(open(sys.argv[1]))' "$FROM" >python.out &
    pids+=($!)
    widefs watch "$T" --after "$START" >watch.out &
    pids+=($!)
    for name in cat tail jq read python watch; do
        eventually has_lines $name.out 1
    done
    echo 2 >"$C"
    seq -f 'row%g,1' 3000 | sed '1i key,f:c' >"$T/.import.csv"
    for name in cat tail jq read python watch; do
        eventually has_lines $name.out 3002
        cmp $name.out "${FROM%/*}/.rows.jsonl"
    done
    end_process "${pids[@]}"
}

test_tail_starts_with_the_last_lines() {
    given_a_start
    seq -f 'row%g,1' 3000 | sed '1i key,f:c' >"$T/.import.csv"
    assert_equal "$(tail -n 2 "$FROM")" "$(tail -n 2 "${FROM%/*}/.rows.jsonl")"
}

test_without_a_start_it_begins_at_the_open() {
    local line
    given_a_start
    exec 3<"$FOLLOW"
    echo 1 >"$C"
    read -r line <&3
    exec 3<&-
    assert_changes <(echo "$line") "$(update_line r f:c 0 1)"
}

test_polls_and_reads_that_do_not_wait() {
    given_a_start
    python3 - "$FOLLOW" "$C" <<'END'
import os, pathlib, select, sys, threading

feed = os.open(sys.argv[1], os.O_RDONLY | os.O_NONBLOCK)
cell = pathlib.Path(sys.argv[2])

def is_drained() -> bool:
    try:
        os.read(feed, 65536)
    except BlockingIOError:
        return True
    return False

level, edge = select.poll(), select.epoll()
level.register(feed, select.POLLIN)
edge.register(feed, select.EPOLLIN | select.EPOLLET)
for round, wait in enumerate([lambda: level.poll(30000), lambda: edge.poll(30)] * 3):
    assert is_drained() and not level.poll(20) and not edge.poll(0)
    writer = threading.Timer(0.05, cell.write_text, [f"value {round}"])
    writer.start()
    assert wait()
    assert b'"new":{"f:c":"value %d"}' % round in os.read(feed, 65536)
    writer.join()
assert select.select([cell.open()], [], [], 0)[0], "other files are always ready"
END
}

test_signals_act_as_on_a_pipe() {
    local signal status
    given_a_start
    for signal in TERM KILL USR1; do
        cat "$FOLLOW" &
        eventually is_reading $!
        kill -$signal $!
        status=0
        wait $! || status=$?
        assert_equal "$(kill -l $status)" $signal
    done
    assert_status 1 '^rang$' python3 -c 'import signal, sys
signal.signal(signal.SIGALRM, lambda *_: sys.exit("rang"))
feed = open(sys.argv[1])
signal.setitimer(signal.ITIMER_REAL, 0.2)
feed.readline()' "$FOLLOW"
}

is_stopped() {
    grep -q '^State:.*stopped' /proc/"$1"/status
}

test_a_follower_can_be_stopped_and_continued() {
    local round
    given_a_start
    sed -u '' "$FROM" >out &
    for round in {1..16}; do
        eventually is_reading $!
        kill -STOP $!
        eventually is_stopped $!
        kill -CONT $!
    done
    echo 1 >"$C"
    eventually has_lines out 1
    assert_equal "$(jq -c . out)" "$(jq -c . "${FROM%/*}/.rows.jsonl")"
    end_process $!
}

test_a_follower_that_falls_behind_gets_an_error_and_no_gap() {
    local round
    given_a_start
    set_xattr "$T" journal_size 1M
    exec 3<"$FROM"
    for round in {1..8}; do
        head -c 500000 /dev/urandom >"$C"
    done
    until ! : <"$FROM"; do
        sleep 0.02
    done 2>/dev/null
    assert_logged ERANGE . cat <&3
    exec 3<&-
}

test_a_follower_ends_with_its_table() {
    given_a_start
    cat "$FROM" >out &
    eventually is_reading $!
    echo 1 >"$C"
    set_xattr "$T" drop t
    wait $!
    assert_equal "$(head -n 1 out | jq -r '.new."f:c"')" 1
    assert_changes <(tail -n +2 out) "{'op':'drop','old':{},'new':{},'last':true}"
}

# assert_follower_fails_at REGEX COMMAND...
assert_follower_fails_at() {
    cat "$FOLLOW" 2>message &
    local follower=$!
    eventually is_reading $follower
    "${@:2}"
    if wait $follower; then
        fail "the follower took it for the end: ${*:2}"
    fi
    assert_matches "$(<message)" "$1"
}

test_a_follower_fails_when_the_journal_or_the_daemon_goes() {
    assert_follower_fails_at 'No data' set_xattr "$T" journal 0
    set_xattr "$T" journal 1d
    assert_follower_fails_at 'not connected|connection abort' kill "$DAEMON"
    await_clean_exit
}

test_waiting_followers_take_no_threads() {
    local threads number pids=()
    given_a_start
    threads=$(find /proc/"$DAEMON"/task -mindepth 1 -maxdepth 1 | wc -l)
    for number in {1..60}; do
        cat "$T/.changes/.after/$START/.limit/1/.follow.jsonl" >"out$number" &
        pids+=($!)
        eventually is_reading $!
    done
    assert_between "$(find /proc/"$DAEMON"/task -mindepth 1 -maxdepth 1 | wc -l)" 1 $((threads + 20))
    echo 1 >"$C"
    wait "${pids[@]}"
    assert_equal "$(cat out* | uniq -c | awk '{ print $1 }')" 60
}

# Writes by several routes until the file "stop" is there. The daemon may be away at any time.
keep_writing() {
    local round=0 row
    until [[ -e stop ]]; do
        round=$((round + 1))
        row=k$((RANDOM % 12))
        [[ -e $T/.count ]] || continue
        case $((RANDOM % 7)) in
        0) mkdir "$T/$row" ;;
        1) echo "$1-$round" >"$T/$row/f:c" ;;
        2) echo "{\"key\":\"$row\",\"incr\":{\"f:n\":1}}" >"$T/.mutate" ;;
        3) load key,f:c,f:d "$row,$round,$1" "k$((12 + RANDOM % 9)),$round," ;;
        4) widefs delete "$T/$row" ;;
        5) mv -T "$T/$row" "$T/k$((RANDOM % 21))" ;;
        6) rm "$T/$row/f:c" ;;
        esac || true
    done &>/dev/null
}

has_changed_since() {
    has_lines "$T/.changes/.after/$1/.rows.jsonl" 60
}

test_a_mirror_stays_exact_through_kills_beside_writers() {
    local mirror writers round
    load key,f:c k1,first k2,second
    "$ROOT/tests/harness/mirror" "$T" >copy 2>news &
    mirror=$!
    eventually has_lines news 1
    in_parallel 2 keep_writing &
    writers=$!
    for round in 1 2 3; do
        eventually has_changed_since "$(position)"
        crash_and_remount
        eventually has_lines news $((round + 1))
    done
    touch stop
    wait $writers
    mkdir "$T/end"
    wait $mirror || fail "$(<news)"
    diff copy "$T/.rows.jsonl"
}

test_watch_follows_a_row_or_cell_that_need_not_exist() {
    given_a_start
    load key,f:c,f:d r,0,other s,1,1
    echo 1 >"$C"
    rm -r "$T/s"
    assert_changes <(widefs watch "$C" --after "$START" --limit 1) "$(update_line r f:c 0 1)"
    assert_equal "$(widefs watch "$T/s" --after "$START" --limit 4 | jq -r .op | xargs)" \
        'insert update update delete'
    assert_equal "$(widefs watch "$T/s/f:d" --since 1h-ago --limit 2 | jq -c .new | xargs)" \
        '{f:d:1} {f:d:null}'
    assert_status 1 'not a table, view, row or cell' widefs watch "$MNT/default"
    assert_status 1 'not a position' widefs watch "$T" --after soon
    assert_status 1 'No such file' widefs watch "$MNT/default/absent"
}

test_watch_gives_each_line_to_a_command_as_text() {
    given_a_start
    echo "\$(touch hacked); \`touch hacked\` '\"" >"$C"
    echo 2 >"$C"
    widefs watch "$T" --after "$START" --limit 2 --exec 'cat >>lines; echo ran' >out
    cmp lines "${FROM%/*}/.rows.jsonl"
    assert_lines out ran ran
    [[ ! -e hacked ]]
    assert_status 1 'status 3.*status 3' \
        widefs watch "$T" --after "$START" --limit 2 --exec 'exit 3'
}
