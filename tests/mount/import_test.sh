# .import.csv and its kin, and widefs import.

CLEAN=$'id,name,f:n\nb,"Doe, J",007\na,北京,\nc,"",1.0\n'

assert_clean_table() {
    assert_lines "$1/.rows.csv" 'key,d:name,f:n' 'a,北京,' 'b,"Doe, J",007' 'c,"",1.0'
}

# many_rows COUNT: a CSV file, in no order.
many_rows() {
    echo id,v
    seq "$1" | rev | sed "s/.*/k&,&/"
}

test_cp_upserts_cells_as_echo_writes_them() {
    given_old_cell
    printf 'id,f:c,city\nr,new,\ns,"",Paris\n' >in.csv
    cp in.csv "$T/.import.csv"
    always assert_values "$C" new old
    assert_listing "$R" f:c
    assert_content "$T/s/f:c" ''
    assert_lines "$T/s/d:city" Paris
}

test_a_file_imports_alike_however_it_was_saved() {
    local number=0 text
    for text in "$CLEAN" "${CLEAN%?}" "${CLEAN//$'\n'/$'\r\n'}" $'\xef\xbb\xbf'"$CLEAN" \
        "${CLEAN//$'\n'/$'\n\n'}" $'Staff list\n\n'"$CLEAN" \
        $'id;name;f:n\nb;Doe, J;007\na;北京;\nc;"";1.0\n' \
        $'id\tname\tf:n\nb\tDoe, J\t007\na\t北京\t\nc\t""\t1.0\n'; do
        mkdir "$T$((++number))"
        printf %s "$text" >"$T$number/.import.csv"
        assert_clean_table "$T$number"
    done
}

test_compressed_and_utf16_files_need_no_option() {
    local tool
    for tool in gzip bzip2 xz zstd; do
        mkdir "$T$tool"
        printf %s "$CLEAN" | iconv -f utf-8 -t utf-16 | "$tool" >"in.$tool"
        cp "in.$tool" "$T$tool/.import.csv"
        assert_clean_table "$T$tool"
        # Two streams in a row, in writes of a few bytes.
        { echo '[{"key":"x"},' | "$tool" && echo '{"key":"y"}]' | "$tool"; } |
            dd bs=3 status=none of="$T$tool/.import.jsonl"
        assert_view "$T$tool" a b c x y
        many_rows 30000 | "$tool" -1 | widefs import "$T$tool" -
        assert_lines "$T$tool/.count" 30005
    done
}

test_a_cut_or_damaged_compressed_file_changes_nothing() {
    local tool size
    for tool in gzip bzip2 xz zstd; do
        many_rows 3000 | "$tool" >whole
        size=$(stat -c %s whole)
        head -c $((size - 1)) whole >last-byte
        head -c $((size / 2)) whole >half
        head -c 6 whole >start
        cat whole <(echo more,text) >appended
        # Near the end, only the checksum is hit, so the rows themselves look sound.
        cp whole flipped
        printf XX | dd of=flipped bs=1 seek=$((size - 6)) conv=notrunc status=none
        for file in last-byte half start appended flipped; do
            assert_status 1 'damaged or cut short' widefs import "$T" "$file"
        done
        assert_refused EINVAL 'damaged or cut short' cp half "$T/.import.csv"
    done
    assert_view "$T" r
}

test_a_sound_compressed_file_is_not_called_damaged() {
    local tool
    for tool in gzip bzip2 xz zstd; do
        many_rows 30000 | "$tool" -1 | dd bs=1M iflag=fullblock conv=sync status=none >"in.$tool"
    done
    for tool in gzip bzip2 xz; do
        widefs import "$T$tool" "in.$tool"
        assert_lines "$T$tool/.count" 30000
        echo more >>"in.$tool"
        assert_status 1 'damaged or cut short' widefs import "$T" "in.$tool"
    done
    assert_status 1 'zeros follow the zstd data.* zstd -dc$' widefs import "$T" in.zstd
    { zstd -dc <in.zstd 2>/dev/null || true; } | widefs import "$T" -
    assert_lines "$T/.count" 30001
    many_rows 30001 | zstd --long=31 >wide
    assert_status 1 'window of over 128 MiB.*zstd -dc --long=31$' widefs import "$T" wide
    zstd -dc --long=31 <wide | widefs import "$T" -
    assert_lines "$T/.count" 30002
}

test_plain_gives_back_odd_headers() {
    local file
    printf ',b,a\n0,x,y\n' >unnamed
    printf 'sku,b,a\n' >bare
    { seq -s , -f c%g 3000 -1 0 && seq -s , 0 3000; } >wide
    for file in unnamed bare wide; do
        widefs import "$T$file" "$file"
        cmp "$T$file/.plain.csv" "$file"
    done
    widefs update "${T}wide" --rename d:c7=d:seven
    sed s/,c7,/,seven,/ wide | cmp - "${T}wide/.plain.csv"
    # A header alone names only a table that has no rows, and only until it gets some.
    widefs import "${T}unnamed" bare
    cmp "${T}unnamed/.plain.csv" unnamed
    widefs import "${T}bare" unnamed
    cmp "${T}bare/.plain.csv" unnamed
    widefs import "${T}shifted" - <<<$',sku,a\n,r,1'
    assert_lines "${T}shifted/.plain.csv" sku,a r,1
}

test_imports_side_by_side_never_share_a_number() {
    printf 'city,temp\nOslo,1\nOslo,1\n' >in.csv
    assert_status 1 "line 3: the key Oslo .* --key '.auto.'$" widefs import "$T" in.csv
    in_parallel 8 import_numbered
    assert_lines "$T/.count" 17
    assert_lines "$T/0000000016/d:city" Oslo
}

import_numbered() {
    widefs import "$T" in.csv --key '{auto}'
}

test_the_command_passes_each_option_on() {
    printf '%s\n' '; made today' "'a|b'|x\|y|1|2" 'End' >in.txt
    widefs import "$T" in.txt --no-header --separator '|' --quote "'" --escape "\\" --comment ';' \
        --skip-footer 1 --rename 3=n --rename column2=n --fix-names --drop 4 --key column1,n_3
    assert_lines "$T/a|b,1/.row.json" '{"key":"a|b,1","d:column1":"a|b","d:n":"x|y","d:n_3":"1"}'
    assert_status 2 'give --quote one' widefs import "$T" in.txt --quote word
}

test_short_rows_are_kept_on_request() {
    printf '%s\n' series,created,eol buzz,1993-08-16,1997-06-05 sid,1993-08-16 next >in.csv
    assert_status 1 'line 3: 2 fields.* --short-rows' widefs import "${T}2" in.csv
    widefs import "${T}2" in.csv --short-rows
    assert_lines "${T}2/.plain.csv" series,created,eol buzz,1993-08-16,1997-06-05 next,, sid,1993-08-16,
}

test_a_bad_file_is_refused_with_its_line() {
    printf 'id,a\nx,1\ny,1,2\n' >ragged
    assert_refused EINVAL 'line 3: 3 fields' cp ragged "$T/.import.csv"
    printf 'id,a\nx,1\ny,"open\nz,3\n' >quote
    assert_refused EINVAL 'line 3: a quote is never closed' cp quote "$T/.import.csv"
    printf 'Stock, May\nsku,qty\nA1,4\n' >titled
    assert_refused EINVAL 'line 1: the header could be this line or line 2' cp titled "$T/.import.csv"
    printf 'id,a,a\nx,1,2\n' >header
    assert_refused EINVAL "line 1: the column 'a' appears twice" cp header "$T/.import.csv"
    printf 'id,a\nx,1\n%0256d,1\n' 0 >long
    assert_refused ENAMETOOLONG 'line 3: the row key' cp long "$T/.import.csv"
    printf 'id,a\nx,caf\xe9\n' >latin
    assert_status 1 'line 2: .* --encoding windows-1252' widefs import "$T" latin
    { many_rows 30000 && echo k99992,again; } >repeat
    assert_refused EINVAL 'line 30002: the key k99992 is also on line 30000' cp repeat "$T/.import.csv"
}

test_a_shell_hears_of_a_failure_at_the_write() {
    assert_refused EINVAL 'line 3: the key x is also on line 2' \
        write_line "$T/.import.csv" $'id,a\nx,1\nx,2'
    set_xattr "$T" strict 1
    assert_refused EINVAL 'no family d' write_line "$T/.import.csv" $'id,a\nx,1'
}

test_many_processes_write_one_import() {
    {
        echo id,v
        env echo a,1
        [[ ! -e $T/a ]]
        (echo b,2)
        env true
        echo c,3
    } >"$T/.import.csv"
    assert_view "$T" a b c r
    exec 3>"$T/.import.csv"
    echo $'id,v\nd,4' >&3
    assert_absent "$T/d"
    echo e,5 >&3
    exec 3>&-
    assert_view "$T" a b c d e r
}

import_own() {
    printf 'id,v\nk%s,1\n' "$1" | cat >"$T/.import.csv" && [[ -d $T/k$1 ]]
}

test_imports_run_side_by_side() {
    in_parallel 10 import_own
    assert_lines "$T/.count" 11
}

# half_way COMMAND...: leaves $WRITER running it, with whole lines of the pipe "in" sent.
half_way() {
    mkfifo in
    "$@" &
    WRITER=$!
    exec 3>in
    many_rows 50000 >&3
}

assert_killing_changes_nothing() {
    half_way "${@:2}"
    kill "-$1" "$WRITER"
    assert_exit $((128 + $(kill -l "$1"))) "$WRITER"
    exec 3>&-
    rm in
    remount
    assert_view "$T" r
}

test_a_killed_writer_imports_nothing() {
    assert_killing_changes_nothing KILL cp in "$T/.import.csv"
    assert_killing_changes_nothing TERM cp in "$T/.import.csv"
    assert_killing_changes_nothing KILL widefs import "$T" in
    assert_killing_changes_nothing KILL widefs import "$MNT/default/new" in
    assert_listing "$MNT/default" t
}

test_a_killed_child_spoils_the_import_of_its_shell() {
    { echo id,v && sh -c 'echo a,1; kill -KILL $$' || echo b,2 || true; } >"$T/.import.csv" 2>/dev/null
    assert_view "$T" r
    assert_matches "$(cat "$MNT/.errors")" 'the writer was killed'
}

# start_load: $WRITER imports 200,000 new rows, which the view $LOADED will hold. It returns once
# the writer has come to its close, which is what loads them.
start_load() {
    LOADS=$((${LOADS-0} + 1))
    LOADED=$T/.prefix/load$LOADS-
    many_rows 200000 | sed "s/^k/load$LOADS-/" >in.csv
    mkfifo "closing$LOADS"
    python3 -c 'import sys
with open("in.csv", "rb") as rows, open(sys.argv[1], "wb") as table:
    table.write(rows.read())
    table.flush()
    open(sys.argv[2], "w").close()' "$T/.import.csv" "closing$LOADS" 2>complaint &
    WRITER=$!
    : <"closing$LOADS"
}

# kill_during_load SECONDS: sets $WAS_CUT_SHORT if the writer's close had not returned by then.
kill_during_load() {
    start_load
    sleep "$1"
    kill_daemon
    mount_store
    if wait "$WRITER"; then
        assert_lines "$LOADED/.count" 200000
    else
        assert_matches "$(<complaint)" 'not connected|connection abort'
        assert_matches "$(cat "$LOADED/.count")" '^(0|200000)$'
        WAS_CUT_SHORT=yes
    fi
}

test_a_killed_daemon_keeps_all_or_nothing() {
    local pause
    for pause in 0.16 0.08 0.04 0.02; do
        kill_during_load "$pause"
    done
    until [[ -n ${WAS_CUT_SHORT-} ]]; do
        ((LOADS < 12)) || fail "no kill came during a load"
        kill_during_load 0
    done
}

test_readers_see_the_table_before_or_after() {
    local overlaps=0 began_in_load count
    until ((overlaps > 0)); do
        ((${LOADS-0} < 10)) || fail "no read fell within a load"
        start_load
        while kill -0 "$WRITER" 2>/dev/null; do
            began_in_load=no
            if is_asleep_in_a_request "$WRITER"; then
                began_in_load=yes
            fi
            read -r count <"$LOADED/.count"
            assert_matches "$count" '^(0|200000)$'
            if [[ $began_in_load == yes ]] && is_asleep_in_a_request "$WRITER"; then
                overlaps=$((overlaps + 1))
            fi
        done
        wait "$WRITER"
        assert_lines "$LOADED/.count" 200000
    done
}

test_a_handled_signal_does_not_lose_the_import() {
    many_rows 200000 | python3 -c '
import signal, sys
text = sys.stdin.buffer.read()
with open(sys.argv[1], "wb", buffering=0) as file:
    file.write(text)
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
signal.setitimer(signal.ITIMER_REAL, 0)' "$T/.import.csv"
    assert_lines "$T/.count" 200001
}

test_an_import_replaces_what_the_kernel_has_cached() {
    given_old_cell
    assert_lines "$C" old
    assert_absent "$T/s"
    printf 'id,f:c\nr,much longer\ns,1\n' >"$T/.import.csv"
    assert_lines "$C" 'much longer'
    many_rows 1000 | sed '1s/v/f:c/; $a r,x' >"$T/.import.csv"
    assert_lines "$C" x
}

test_indexes_and_unique_follow_an_import() {
    mkdir "$T/.index/u"
    set_xattr "$T/.index/u" definition 'unique d:v'
    many_rows 60000 >in.csv
    cp in.csv "$T/.import.csv"
    assert_listing "$T/.index/u/21" k21
    printf 'id,v\nnew,fresh\nother,21\n' >clash.csv
    assert_logged EEXIST 'line 3: ' cp clash.csv "$T/.import.csv"
    assert_absent "$T/new"
    widefs import "$T" clash.csv --replace table --force
    assert_listing "$T/.index/u/21" other
}

test_the_command_creates_the_table_and_reports() {
    printf '1,Oslo,\\N\n10,Rome,IT\n' >in.dat
    assert_status 1 'use widefs import --columns with 3 names' widefs import "${T}2" in.dat
    assert_status 0 'use --null .*pad:.*2 rows added, 0 changed \(dry run' \
        widefs import "${T}2" in.dat --columns id,city,land --dry-run
    assert_absent "${T}2"
    assert_status 0 '2 rows added, 0 changed$' widefs import "${T}2" in.dat \
        --columns id,city,land --null '\N' --key '{pad:id:3}' --family g
    assert_lines "${T}2/.rows.csv" key,g:city,g:id,g:land 001,Oslo,1, 010,Rome,10,IT
}

test_the_command_warns_of_what_may_not_be_meant() {
    assert_status 0 'warning: the file has no rows' widefs import "$T" /dev/null
    printf '"id","a"\n"r",""\n' >quoted.csv
    assert_status 0 "use --null '\"\"'" widefs import "$T" quoted.csv --dry-run
    widefs import "$T" quoted.csv --null '""'
    assert_listing "$R"
    assert_status 0 'warning: the last row is called Total' \
        widefs import "$T" - --dry-run <<<$'id,n\na,1\ntotal,1'
    assert_status 0 'warning: timestamps fall in 1970 \(1 in all, first on line 2' \
        widefs import "$T" - --timestamp at <<<$'id,at,a\ns,1714561200,1'
    assert_status 0 'warning: the rows removed include those whose lines were skipped' \
        widefs import "$T" - --replace table --force --skip-bad bad <<<$'id,a\nr,1\ns,1,2'
}

test_the_command_reads_stdin_in_any_format_and_encoding() {
    echo '{"key":"j","f:a":1}' | widefs import "$T" -
    printf 'x\ny\nid;f:a\nl;caf\xe9\n' |
        widefs import "$T" - --encoding windows-1252 --header-line 3 --separator ';'
    printf 'id\tf:a\nu\té\n' | iconv -f utf-8 -t utf-16 | widefs import "$T" - --encoding utf-16
    widefs import "$T" - <<<$'[\n  {\n    "key": "k"\n  }\n]'
    assert_lines "$T/.rows.csv" key,f:a j,1 k, l,café r, u,é
}

test_the_command_dates_skips_and_replaces() {
    given_old_cell
    printf 'id,at,f:c\ns,20,b\ns,10,a\ns,20,c\nragged\n' >in.csv
    assert_status 0 'bad lines skipped: 1.*line 5.*1 row added, 0 changed, 1 removed' \
        widefs import "$T" in.csv --timestamp at --duplicates last --skip-bad bad --replace table --force
    assert_lines bad ragged
    assert_lines "$T/s/.versions/f:c/.rows.csv" timestamp,value 10,a 20,c
    assert_view "$T" s
    assert_status 2 'is the file to import' widefs import "$T" in.csv --skip-bad in.csv
}

test_replacing_a_table_with_a_cut_or_misread_file_needs_force() {
    many_rows 200 | widefs import "$T" -
    many_rows 20 >cut.csv
    assert_status 1 'remove 181 of 201 rows, which is over half.* --force' \
        widefs import "$T" cut.csv --replace table
    { many_rows 199 && echo k002,002,extra; } >ragged.csv
    assert_status 1 'remove 2 of 201 rows, and the skipped lines .* --force' \
        widefs import "$T" ragged.csv --replace table --skip-bad bad
    assert_lines "$T/.count" 201
    widefs import "$T" cut.csv --replace table --force
    assert_lines "$T/.count" 20
}

test_the_command_refuses_bad_usage_and_places() {
    echo id,v >in.csv
    assert_status 2 'replace' widefs import "$T" in.csv --replace all
    assert_status 2 'separator' widefs import "$T" in.csv --separator ';;'
    assert_status 2 'FILE' widefs import "$T"
    assert_status 1 'No such file' widefs import "$T" absent.csv
    assert_status 1 'widefs mount' widefs import "$PWD/outside" in.csv
    assert_status 1 'not a table' widefs import "$R" in.csv
    assert_status 1 'not a table' widefs import "$T/new" in.csv
    assert_status 1 'not a table' widefs import "$MNT/default" in.csv
    assert_status 1 'not a table' widefs import "$T/.prefix/a" in.csv
}

test_progress_shows_only_on_a_terminal() {
    local slow="{ printf 'id,v\nz,1\n'; sleep 0.7; } | widefs import $T -"
    assert_matches "$(TERM=xterm script -qec "$slow" /dev/null)" 'reading .*MB/s'
    bash -c "$slow" 2>report
    assert_lacks report $'\r|MB/s'
}

test_each_of_two_imports_by_one_process_reports_its_own_failure() {
    mkdir "$MNT"/default/{a,b} "$MNT/default/a/.index/unique d:v"
    printf '%s\n' id,v x,1 y,1 >clash.csv
    assert_errno EEXIST tee "$MNT"/default/{a,b}/.import.csv <clash.csv
    assert_errno EEXIST tee "$MNT"/default/{b,a}/.import.csv <clash.csv
    assert_listing "$MNT/default/a"
    assert_listing "$MNT/default/b" x y
}

# As in a container: root without CAP_SYS_PTRACE cannot see how another user's process ends.
test_a_writer_that_the_daemon_may_not_inspect_is_refused() {
    need_root
    chmod a+x "$TEST_DIR"
    chmod 777 "$T"
    unmount_store
    OPTIONS=allow_other mount_store setpriv --bounding-set -sys_ptrace
    local nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)
    assert_errno EPERM "${nobody[@]}" cp /etc/passwd "$T/.import.csv"
    assert_matches "$("${nobody[@]}" cat "$MNT/.errors")" 'use widefs import'
    # The daemon can inspect this shell, which opens the file, but not the child that writes to it.
    assert_errno EPERM setpriv --bounding-set -sys_ptrace bash -c \
        "{ printf 'id,v\na,1\n' | ${nobody[*]} cat; } >$T/.import.csv"
    assert_listing "$T" r
    "${nobody[@]}" sh -c "{ /bin/echo one; /bin/echo two; } >$C"
    assert_lines "$C" one two
}
