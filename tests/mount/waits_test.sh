# Long work ends when its caller is interrupted, and holds up nobody meanwhile.

# Each row costs this condition millions of steps, so a scan would take many minutes.
readonly SLOW_CONDITION="f:c ~ '^(a+)+\$'"

given_slow_rows() {
    given_old_cell
    seq -f 's%g,aaaaaaaaaaaaaaaaaaaab' 20000 | cat <(echo key,f:c) - <(echo z,aaa) >"$T/.import.csv"
}

# For longer than a write runs before it starts again as a bulk one.
daemon_has_worked_since() {
    (($(cut -d ' ' -f 14 "/proc/$DAEMON/stat") > $1 + 20))
}

# start_slow COMMAND...: leaves it running as $SLOW.
start_slow() {
    local ticks
    ticks=$(cut -d ' ' -f 14 "/proc/$DAEMON/stat")
    "$@" >/dev/null 2>&1 &
    SLOW=$!
    eventually daemon_has_worked_since "$ticks"
    eventually is_asleep_in_a_request "$SLOW"
}

has_ended() {
    ! kill -0 "$1" 2>/dev/null
}

# A process outlives even SIGKILL until the daemon answers its request.
assert_interrupted() {
    kill -TERM "$1"
    eventually has_ended "$1"
    assert_exit $((128 + $(kill -l TERM))) "$1"
}

assert_reads_go_on() {
    assert_lines "$T/s77/f:c" aaaaaaaaaaaaaaaaaaaab
    assert_view "$T/.range/..s" r
    assert_listing "$T/.where/key=r" r
}

assert_holds_up_nobody() {
    start_slow "$@"
    assert_reads_go_on
    echo new >"$C"
    mkdir "$T/made"
    mv "$T/made" "$T/moved"
    rmdir "$T/moved"
    set_xattr "$F" versions 4
    assert_interrupted "$SLOW"
}

test_scans() {
    local view=$T/.where/$SLOW_CONDITION
    given_slow_rows
    assert_holds_up_nobody ls "$view"
    assert_holds_up_nobody cat "$view/.count"
    assert_holds_up_nobody stat "$view/.rows.csv"
    assert_holds_up_nobody stat "$view/.limit/1/z"
    assert_holds_up_nobody widefs show "$T" --where "$SLOW_CONDITION"
    assert_content "$MNT/.errors" ''
}

test_a_scan_outlives_the_drop_of_its_table() {
    given_slow_rows
    start_slow cat "$T/.where/$SLOW_CONDITION/.count"
    mv "$T" "$MNT/default/u"
    set_xattr "$MNT/default/u" drop u
    assert_listing "$MNT/default"
    assert_interrupted "$SLOW"
}

assert_waits_until_interrupted() {
    local writer
    "$@" 2>/dev/null &
    writer=$!
    eventually is_asleep_in_a_request "$writer"
    sleep 0.1
    assert_reads_go_on
    assert_interrupted "$writer"
}

test_writers_behind_a_long_transaction() {
    local patient
    given_slow_rows
    start_slow widefs update "$T" --where "$SLOW_CONDITION" f:c=never
    dd of="$T/s1/f:c" status=none <<<patient &
    patient=$!
    assert_waits_until_interrupted cp /etc/passwd "$C"
    assert_waits_until_interrupted rm "$C"
    assert_waits_until_interrupted touch "$R/f:new"
    assert_waits_until_interrupted setfattr -n user.ttl -v 1 "$C"
    assert_waits_until_interrupted setfattr -n user.versions -v 1 "$F"
    assert_waits_until_interrupted widefs incr "$R/f:n"
    assert_interrupted "$SLOW"
    wait "$patient"
    assert_lines "$T/s1/f:c" patient
    assert_listing "$R" f:c
    assert_values "$C" old
    assert_xattr "$F" versions 5
}

test_sigterm_ends_scans_and_waits() {
    given_slow_rows
    start_slow widefs update "$T" --where "$SLOW_CONDITION" f:c=never
    start_slow cat "$T/.where/$SLOW_CONDITION/.count"
    rm "$C" 2>/dev/null &
    eventually is_asleep_in_a_request $!
    kill -TERM "$DAEMON"
    await_clean_exit
    mount_store
    assert_lines "$T/.count" 20002
}

# The rows before the slow ones fill more than a pipe.
test_results_stream_and_their_work_ends_with_the_reader() {
    given_slow_rows
    seq -f 'a%g,aaa' 50000 | cat <(echo key,f:c) - >"$T/.import.csv"
    local filter="ValueFilter(=, 'regexstring:^(a+)+\$')"
    local broken_pipe=$((128 + $(kill -l PIPE))) status=0
    widefs show "$T" --where "$SLOW_CONDITION" --format jsonl | head -n 1 >first || status=$?
    assert_equal "$status $(<first)" "$broken_pipe"' {"key":"a1","f:c":"aaa"}'
    status=0
    widefs shell "$MNT" <<<"scan 't', FILTER => \"$filter\"" | head -n 2 >first || status=$?
    assert_matches "$status $(<first)" "^$broken_pipe ROW.* a1 "
    assert_errno ENOSPC sh -c "widefs show '$T' --where \"\$0\" --format jsonl >/dev/full" \
        "$SLOW_CONDITION"
}

test_a_dry_run_holds_up_no_writer() {
    given_slow_rows
    assert_holds_up_nobody widefs delete "$T" --where "$SLOW_CONDITION" --dry-run
    assert_holds_up_nobody widefs update "$T" --where "$SLOW_CONDITION" --dry-run f:c=never
}

test_a_dry_run_waits_for_no_writer() {
    given_slow_rows
    start_slow widefs update "$T" --where "$SLOW_CONDITION" f:c=never
    assert_status 0 '1 row added, 1 changed .dry run' \
        widefs import "$T" - --dry-run <<<$'key,f:c\nnew,1\nr,2'
    assert_interrupted "$SLOW"
}

test_a_harmless_signal_leaves_a_request_running() {
    local signal
    given_slow_rows
    start_slow widefs update "$T" --where "$SLOW_CONDITION" f:c=never
    local update=$SLOW
    start_slow bash -c "trap : USR1 WINCH; set -- \"\$0\"/*" "$T/.where/$SLOW_CONDITION"
    dd of="$C" status=none <<<new &
    local writer=$!
    eventually is_asleep_in_a_request "$writer"
    for signal in USR1 WINCH STOP CONT; do
        kill "-$signal" "$SLOW"
        [[ $signal == USR1 ]] || kill "-$signal" "$writer" "$update"
        sleep 0.1
        is_asleep_in_a_request "$SLOW" || fail "SIG$signal ended the listing"
    done
    # The kernel does not report these second signals.
    assert_interrupted "$SLOW"
    assert_interrupted "$update"
    wait "$writer"
    assert_lines "$C" new
}

test_a_glob_keeps_its_rows_when_a_background_job_ends() {
    local rows
    seq 200000 | awk 'BEGIN { print "key,d:age" } { print $1 "," $1 % 9000 }' >"$T/.import.csv"
    for _ in {1..5}; do
        sleep 0.005 &
        rows=("$T"/.where/d:age=1/*)
        assert_equal "${#rows[@]}" 23
    done
}

# start_bulk: leaves a bulk transaction on $T running as $SLOW, until it is interrupted.
start_bulk() {
    start_slow widefs update "$T" --where "$SLOW_CONDITION" f:c=never
}

# start_waiting COMMAND...: leaves it waiting for the bulk transaction, and adds it to WAITING.
start_waiting() {
    "$@" &
    WAITING+=($!)
    eventually is_asleep_in_a_request $!
}

test_every_kind_of_write_to_another_table_goes_on_beside_a_bulk_transaction() {
    local other=$MNT/default/u
    given_slow_rows
    head -c 3000000 /dev/urandom >large
    start_bulk
    mkdir "$other" "$other/r" "$other/gone" "$MNT/space" "$MNT/space/v"
    echo one >"$other/r/f:c"
    echo two >>"$other/r/f:c"
    cp large "$other/r/f:large"
    sync "$other/r/f:large"
    mv "$other/r/f:large" "$other/gone"
    mv "$other/gone" "$MNT/space/v/kept"
    set_xattr "$other/r/f:c" ttl 1d
    set_xattr "$other" versions 3
    chmod 750 "$other"
    echo '{"key":"m","put":{"f:c":"1"}}' >"$other/.mutate"
    printf 'key,f:c\ni,2\nj,3\n' >"$other/.import.csv"
    widefs import "$MNT/default/w" - <<<$'key,f:c\nk,4'
    widefs update "$other" --where f:c=3 f:c=5
    widefs incr "$other/m/f:n"
    widefs undo "$other"
    mkdir "$other/.snapshots/now"
    rm -r "$other/i"
    set_xattr "$MNT/default/w" drop w
    is_asleep_in_a_request "$SLOW" || fail "the bulk transaction has ended"
    assert_between "$(counter widefs_commits_beside_bulk_total)" 20 1000
    crash_and_remount
    assert_view "$other" j m r
    assert_listing "$other/m" f:c
    assert_lines "$other/r/f:c" one two
    assert_lines "$other/j/f:c" 5
    cmp large "$MNT/space/v/kept/f:large"
}

test_every_kind_of_write_to_the_busy_table_waits_and_holds_up_no_other_table() {
    local other=$MNT/default/u writer WAITING=()
    given_slow_rows
    mkdir "$other" "$other/r" "$MNT/default/v" "$MNT/default/v/guest"
    head -c 3000000 /dev/urandom >large
    echo '{"key":"m","put":{"f:c":"1"}}' >mutation
    printf 'key,f:c\ni,2\n' >in.csv
    start_bulk
    start_waiting dd of="$T/s1/f:c" if=mutation status=none
    start_waiting dd of="$T/s2/f:c" if=mutation status=none oflag=append conv=notrunc
    start_waiting cp large "$T/s3/f:large"
    start_waiting rm "$T/s4/f:c"
    start_waiting mv "$T/s5/f:c" "$T/s5/f:d"
    start_waiting truncate -s 1 "$T/s6/f:c"
    start_waiting setfattr -n user.ttl -v 1d "$T/s7"
    start_waiting cp mutation "$T/.mutate"
    start_waiting cp in.csv "$T/.import.csv"
    start_waiting widefs incr "$R/f:n"
    # This one comes last, since the kernel locks the table's directory for it.
    start_waiting mv "$MNT/default/v/guest" "$T/guest"
    echo free >"$other/r/f:c"
    mkdir "$other/s"
    for writer in "${WAITING[@]}"; do
        kill -0 "$writer"
    done
    assert_interrupted "$SLOW"
    for writer in "${WAITING[@]}"; do
        wait "$writer"
    done
    cmp mutation "$T/s1/f:c"
    cmp <(echo aaaaaaaaaaaaaaaaaaaab | cat - mutation) "$T/s2/f:c"
    cmp large "$T/s3/f:large"
    assert_listing "$T/s4"
    assert_listing "$T/s5" f:d
    assert_content "$T/s6/f:c" a
    assert_view "$T/.range/..s" guest i m r
    assert_content "$MNT/.errors" ''
}

test_a_thrift_put_goes_on_beside_a_bulk_transaction() {
    local put='import happybase, sys
happybase.Connection("127.0.0.1", int(sys.argv[1])).table(sys.argv[2]).put("p", {"f:c": "new"})'
    local port waiting
    use_happybase
    given_slow_rows
    mkdir "$MNT/default/u" "$MNT/default/u/.families/f"
    OPTIONS=thrift=127.0.0.1:0 remount >/dev/null
    port=$(counter widefs_thrift_port)
    start_bulk
    python3 -c "$put" "$port" t &
    waiting=$!
    python3 -c "$put" "$port" u
    python3 -c "$put" "$port" u
    assert_lines "$MNT/default/u/p/f:c" new
    assert_absent "$T/p"
    assert_interrupted "$SLOW"
    wait "$waiting"
    assert_lines "$T/p/f:c" new
}

count_in_another_table() {
    local number=0
    until [[ -e stop ]]; do
        number=$((number + 1))
        echo "$number" >>"$MNT/default/u/r/f:log"
    done
    echo "$number" >counted
}

assert_overlaps_writes() {
    local before
    before=$(counter widefs_commits_beside_bulk_total)
    "$@" >/dev/null
    (($(counter widefs_commits_beside_bulk_total) > before)) || fail "no write overlapped: $*"
}

build_index() {
    mkdir "$1"
    cat "$1/.count"
}

test_every_kind_of_bulk_work_lets_other_tables_be_written() {
    local big=$MNT/default/big counting
    mkdir "$MNT/default/u" "$MNT/default/u/r"
    seq -f 'k%g,a value of some thirty bytes or more' 60000 | cat <(echo key,f:c) - >in.csv
    seq -f '"f:%06g":"x"' 100000 | paste -sd , | sed 's/.*/{"key":"r","put":{&}}/' >"$T/.mutate"
    count_in_another_table &
    counting=$!
    assert_overlaps_writes widefs import "$big" in.csv
    mkdir "$big/.snapshots/first"
    assert_overlaps_writes build_index "$big/.index/f:c"
    assert_overlaps_writes widefs update "$big" f:c=new
    assert_overlaps_writes widefs undo "$big"
    assert_overlaps_writes widefs delete "$big" --force
    assert_overlaps_writes widefs restore "$big" first
    assert_overlaps_writes widefs restore "$big" first --to copy
    set_xattr "$big" ttl 1d
    assert_overlaps_writes mv "$R" "$big/wide"
    touch stop
    wait "$counting"
    crash_and_remount
    seq "$(<counted)" | cmp - "$MNT/default/u/r/f:log"
    assert_lines "$big/.count" 60001
    assert_lines "$MNT/default/copy/.count" 60000
}
