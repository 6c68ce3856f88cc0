# A reader gets one whole committed value, whatever writers do meanwhile. tests/load/histories tries
# the same with races.
# shellcheck disable=SC2094 # Reading a cell while it is written is the point.

# Each replaces the value of $C with the line $1, by another route.
by_redirection() { echo "$1" >"$C"; }
by_program() { cat <<<"$1" >"$C"; }
by_mv() { echo "$1" >"$R/.new" && mv "$R/.new" "$C"; }
by_mutation() { echo "{\"key\":\"r\",\"put\":{\"f:c\":\"$1\"}}" >"$T/.mutate"; }
by_update() { widefs update "$R" "f:c=$1" >/dev/null; }
by_import() { printf 'key,f:c\nr,%s\n' "$1" >"$T/.import.csv"; }
by_xattr() { setfattr -n "user.version.$(get_xattr "$C" timestamp)" -v "\"$1\\012\"" "$C"; }
by_edit_in_place() { probe open "$C" RDWR ftruncate 0 write "$1"$'\n' close; }
by_truncation() { probe truncate "$C" 0 && echo "$1" >>"$C"; }
readonly ROUTES=(by_redirection by_program by_mv by_mutation by_update by_import by_xattr
    by_edit_in_place by_truncation)

test_a_descriptor_keeps_its_value_whatever_replaces_it() {
    local route new start
    for route in "${ROUTES[@]}"; do
        for new in 1 77 100000; do
            echo 99 >"$C"
            exec 3<"$C" 4<"$C"
            read -r -N 1 start <&3
            "$route" "$new"
            assert_lines "$C" "$new"
            assert_equal "$route: $start$(cat <&3)" "$route: 99"
            assert_equal "$route: $(probe inherit 4 size map_read sendfile)" "$route: "$'3\n99\n99'
            exec 3<&- 4<&-
            assert_lines "$C" "$new"
        done
    done
}

test_a_large_value_outlasts_its_replacement() {
    head -c 20M /dev/urandom >old
    head -c 3M /dev/urandom >new
    cp old "$C"
    exec 3<"$C"
    cp new "$C"
    cmp new "$C"
    cmp old - <&3
    exec 3<&-
}

test_sendfile_gives_the_size_of_a_value_from_another_route() {
    local value
    for value in short 'a much longer value' tiny; do
        by_mutation "$value"
        assert_equal "$(probe open "$C" RDONLY sendfile)" "$value"
    done
}

test_a_descriptor_sees_appends_and_no_more() {
    echo one >"$C"
    exec 3<"$C"
    assert_equal "$(cat <&3)" one
    echo two >>"$C"
    echo '{"key":"r","append":{"f:c":"three"}}' >"$T/.mutate"
    assert_equal "$(cat <&3)" $'two\nthree'
    seq 1000 >>"$C"
    assert_equal "$(cat <&3)" "$(seq 1000)"
    { cat "$C" && echo rewritten; } >longer
    cp longer "$C"
    echo more >>"$C"
    assert_equal "$(cat <&3)" ''
    exec 3<&-
}

# start_writer TEXT: leaves a process that has written it to $C, until end_writer.
start_writer() {
    mkfifo go
    probe open "$C" WRONLY,CREAT,TRUNC write "$1" touch written wait_for go close &
    WRITER=$!
    eventually test -e written
}

end_writer() {
    : >go
    wait "$WRITER"
}

test_no_tool_sees_a_draft() {
    given_old_cell
    start_writer half
    assert_lines "$C" old
    assert_equal "$(tar -c -C "$T" r | tar -xO)" old
    cp -r "$R" copy
    rsync -a "$R/" synced
    assert_equal "$(cat copy/f:c synced/f:c)" $'old\nold'
    assert_equal "$(find "$R" -type f -printf %s)" 4
    end_writer
    assert_content "$C" half
}

test_a_change_by_name_commits_nobody_elses_draft() {
    given_old_cell
    start_writer half
    set_xattr "$C" ttl 1h
    touch "$C"
    mv "$C" "$R/f:d"
    assert_lines "$R/f:d" old
    end_writer
    assert_values "$R/f:d" half old
}

test_no_tool_sees_a_cell_that_is_being_created() {
    start_writer half
    assert_absent "$C"
    assert_equal "$(tar -c -C "$T" r | tar -t)" r/
    end_writer
    assert_content "$C" half
}

test_the_output_of_several_programs_shows_when_the_last_has_ended() {
    given_old_cell
    {
        /bin/echo one
        cat "$C" >seen
        /bin/echo two
    } >"$C"
    assert_lines seen old
    always assert_values "$C" $'one\ntwo' old
}

test_a_temporary_file_that_is_still_open_moves_whole() {
    given_old_cell
    : >"$R/.new"
    exec 3>"$R/.new"
    /bin/echo new >&3
    mv "$R/.new" "$C"
    assert_lines "$C" new 3>&-
    exec 3>&-
    assert_values "$C" new old
}

test_an_append_follows_the_truncation_of_its_own_process_only() {
    given_old_cell
    exec 3>"$C"
    echo own >>"$C"
    exec 3>&-
    assert_lines "$C" own
    start_writer ''
    echo foreign >>"$C"
    assert_lines "$C" own foreign
    end_writer
}

test_a_writer_sees_its_own_size() {
    given_old_cell
    assert_equal "$(probe open "$C" WRONLY,TRUNC size write 1234567 size)" $'0\n7'
    assert_equal "$({ /bin/echo 12345 && probe inherit 4 size >&3; } 3>&1 4>"$C" >&4)" 6
}

test_all_descriptors_of_a_cell_have_one_inode() {
    given_old_cell
    exec 3<"$C" 4>"$C"
    assert_equal "$(stat -L -c '%i %h' "$C" /dev/fd/{3,4} | uniq | wc -l)" 1
    exec 3<&- 4<&-
}

test_a_descriptor_can_be_opened_again_through_proc() {
    given_old_cell
    exec 3<"$C"
    echo new >"$C"
    assert_equal "$(cat /dev/stdin <&3)" old
    echo newer >/dev/fd/3
    exec 3<&-
    assert_lines "$C" newer
    exec 3>"$C"
    /bin/echo draft >&3
    assert_equal "$(cat /dev/fd/3)" draft
    exec 3>&-
    exec 4<"$C"
    rm "$C"
    assert_equal "$(cat /dev/fd/4)" draft
    exec 3<&- 4<&-
}

test_a_write_through_proc_tears_no_other_reader() {
    given_old_cell
    exec 3<"$C" 4<"$C"
    assert_logged EBUSY 'another process' write_line /dev/fd/3 new
    assert_equal "$(cat <&4)" old
    exec 3<&- 4<&-
}

test_writers_in_place_share_their_pages_beside_a_reader() {
    given_old_cell
    exec 3<"$C"
    assert_equal "$(probe open "$C" RDWR map run "probe open $C RDWR map poke N" peek)" Nld
    assert_equal "$(cat <&3)" old
    assert_lines "$C" Nld
    exec 3<&-
}

test_a_read_only_sqlite_connection_sees_later_commits() {
    local mode
    for mode in delete wal; do
        sqlite3 "$R/f:$mode" "pragma journal_mode=$mode" 'create table t(n)' >/dev/null
        assert_equal "$(sqlite3 -readonly "$R/f:$mode" 'select count(*) from t' \
            ".shell sqlite3 $R/f:$mode 'insert into t values (1)' 'pragma wal_checkpoint' >/dev/null" \
            'select count(*) from t')" $'0\n1'
    done
}

test_a_process_that_the_daemon_cannot_see_reads_whole_values() {
    need_root
    unmount_store
    mount_store unshare --pid --fork
    echo old >"$C"
    exec 3<"$C"
    start_writer half
    assert_lines "$C" old
    end_writer
    assert_content "$C" half
    assert_equal "$(cat <&3)" old
    exec 3<&-
    assert_logged EPERM 'use widefs import' write_line "$T/.import.csv" key
}

test_an_unmount_can_follow_a_truncation_at_once() {
    for _ in {1..5}; do
        echo old >"$C"
        exec 3<"$C" 4>"$C"
        exec 3<&- 4>&-
        remount
        assert_content "$C" ''
    done
}

# The failed open leaves the daemon waiting for its retry, which it takes the next lookup to be.
test_an_open_that_failed_leaves_no_cell_with_an_old_size() {
    echo gone >"$R/f:gone"
    echo 'a long value' >"$C"
    python3 - "$T" >sizes <<'END'
import contextlib, os, subprocess, sys

os.chdir(sys.argv[1])


def mutate(change: str) -> None:
    subprocess.run(["tee", ".mutate"], input=f'{{"key":"r",{change}}}\n', text=True, check=True,
                   stdout=subprocess.DEVNULL)


os.stat("r/f:gone")
mutate('"delete":["f:gone"]')
with contextlib.suppress(FileNotFoundError):
    os.open("r/f:gone", os.O_RDWR)
with contextlib.suppress(FileExistsError):
    os.open("r/f:c", os.O_WRONLY | os.O_CREAT | os.O_EXCL)
mutate('"put":{"f:c":"1"}')
subprocess.run(["stat", "-c", "%s", "r/f:c"], check=True)
print(os.stat("r/f:c").st_size)
END
    assert_lines sizes 2 2
}
