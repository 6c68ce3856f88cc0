# widefs log, diff, undo and restore, and the shell's snapshots.
# shellcheck source=tests/harness/journal.sh
source "$ROOT/tests/harness/journal.sh"
# shellcheck source=tests/harness/shell.sh
source "$ROOT/tests/harness/shell.sh"

# given_stock: three rows with an index, as of the position $START.
given_stock() {
    rmdir "$R"
    set_xattr "$T" versions 3
    load key,f:item,f:n a,bolt,1 b,nut,2 c,washer,3
    mkdir "$T/.index/f:item"
    ls "$T/.index/f:item" >/dev/null
    START=$(position)
    cp "$T/.dump.jsonl" start.dump
}

assert_as_at_the_start() {
    assert_lines "$T/.rows.csv" key,f:item,f:n a,bolt,1 b,nut,2 c,washer,3
    assert_listing "$T/.index/f:item" bolt nut washer
}

# assert_output STATUS COMMAND... <<<TEXT: it prints that, but for runs of blanks.
assert_output() {
    local output status=0
    output=$(trap - ERR && "${@:2}" 2>&1 </dev/null) || status=$?
    assert_equal "$status: $(tr -s ' \t' ' ' <<<"$output")" "$1: $(cat)"
}

# on_a_terminal COMMAND: what the shell command shows there.
on_a_terminal() {
    TERM=xterm script --quiet --command "$1" /dev/null | tr -d '\r'
}

test_log_has_a_line_for_each_transaction() {
    local position time user
    given_stock
    echo screw >"$T/a/f:item"
    widefs update "$T/.range/b.." f:n=0 >/dev/null
    rm "$T/b/f:n"
    widefs delete "$T/c" >/dev/null
    set_xattr "$T" versions 4
    assert_equal "$(widefs log "$T" --since "@$START" | cut -f 4)" "set versions to 4
row c removed, with 2 cells
b/f:n removed: 0
2 rows changed
a/f:item: bolt → screw"
    IFS=$'\t' read -r position time user _ < <(widefs log "$T" --limit 1)
    assert_equal "$position $user" "$(position) $(id -un)"
    assert_view "$T/.at/$time" a b
    assert_equal "$(widefs log "$T/c/f:n" | cut -f 4)" \
        $'c/f:n removed: 0\nc/f:n: 3 → 0\nc/f:n added: 3'
    assert_equal "$(widefs log "$T/.prefix/a" --since "@$START" | cut -f 4)" \
        $'a/f:item: bolt → screw'
}

test_diff_shows_rows_and_cells() {
    local middle
    given_stock
    assert_output 0 widefs diff "$T" "@$START" <<<''
    echo screw >"$T/a/f:item"
    middle=$(position)
    rm -r "$T/b"
    load key,f:n d,4
    assert_output 1 widefs diff "$T" "@$START" <<END
- a/f:item bolt
+ a/f:item screw
- b/
- b/f:item nut
- b/f:n 2
+ d/
+ d/f:n 4
END
    assert_output 1 widefs diff "$T" "@$middle" "@$START" --format jsonl \
        <<<'{"op":"update","key":"a","old":{"f:item":"screw"},"new":{"f:item":"bolt"}}'
    assert_output 1 widefs diff "$T/b/f:n" "@$START" <<<$'- b/\n- b/f:n 2'
    assert_output 0 widefs diff "$T/.prefix/c" "@$START" <<<''
    assert_status 2 'nonsense' widefs diff "$T" nonsense
    assert_status 2 'No such file' widefs diff "$MNT/default/absent" 1h-ago
}

test_values_stay_text_on_a_terminal() {
    local command shown
    given_stock
    mkdir "$T/"$'\u009b'
    printf '\e[2J\u009b\r\n\xff\n' >"$T/a/f:item"
    printf '\e[2J\u009b\x7f\n' >"$T/b/f:item"
    for command in "log $T" "diff $T @$START" "diff $T @$START --format jsonl" \
        "watch $T --after $START --limit 3"; do
        shown=$(on_a_terminal "widefs $command" | sed 's/\x1b\[[0-9]*m//g')
        assert_matches "$shown" '\[2J'
        assert_lacks "$shown" $'[\e\x7f\x9b\xff]'
    done
    assert_matches "$(on_a_terminal "widefs diff $T @$START")" $'\e\\[31m- a/f:item +bolt'
    assert_lacks "$(on_a_terminal "NO_COLOR=1 widefs diff $T @$START")" $'\e'
}

test_undo_reverses_the_newest_transaction_and_then_itself() {
    given_stock
    widefs import "$T" - --replace table <<<$'key,f:item\na,screw\nd,pin' 2>/dev/null
    assert_unchanged_by assert_output 0 widefs undo "$T" --dry-run \
        <<<"would undo $(position): 2 rows added, 1 changed, 1 removed"
    assert_output 0 widefs undo "$T" <<<"undid $(position): 2 rows added, 1 changed, 1 removed"
    always assert_as_at_the_start
    widefs undo "$T" >/dev/null
    assert_lines "$T/.rows.csv" key,f:item a,screw d,pin
}

test_undo_brings_back_what_a_failed_command_emptied() {
    given_stock
    false >"$T/a/f:item" || true
    echo 9 >"$T/b/f:n"
    widefs undo "$T/a/f:item" >/dev/null
    assert_lines "$T/.rows.csv" key,f:item,f:n a,bolt,1 b,nut,9 c,washer,3
}

test_undo_after_rm_r_gives_the_command_that_reverses_it_all() {
    local path advice
    given_stock
    for path in "$T/a" "$T"; do
        rm -r "$path"
        advice=$(widefs undo "$path" 2>&1 | tail -n 1)
        assert_matches "$advice" "^  widefs restore $path @[0-9]+\$"
        eval "$advice" >/dev/null
        assert_as_at_the_start
    done
}

test_a_path_that_never_was_is_an_error() {
    given_stock
    assert_status 1 'knows nothing' widefs log "$T/typo"
    assert_status 1 'no change' widefs undo "$T/typo"
    assert_status 1 'not there at' widefs restore "$T/a/f:typo" "@$START"
    assert_status 1 'No such file' widefs restore "$MNT/default/typo" "@$START"
    assert_status 2 'not there' widefs diff "$T/typo" "@$START"
    assert_status 2 'WHEN is empty' widefs restore "$T" ''
}

test_undo_refuses_to_overwrite_later_changes() {
    local mistake
    given_stock
    widefs update "$T" f:n=0 >/dev/null
    mistake=$(position)
    echo 7 >"$T/b/f:n"
    assert_unchanged_by assert_status 1 'b/f:n.*--force' widefs undo "$T" "$mistake"
    widefs undo "$T/a" "@$mistake" >/dev/null
    assert_lines "$T/.columns/f:n/.rows.csv" key,f:n a,1 b,7 c,0
    widefs undo "$T" "$mistake" --force >/dev/null
    assert_as_at_the_start
}

test_undo_refuses_to_take_later_versions_of_a_cell_that_has_its_value_again() {
    local mistake
    given_stock
    echo 5 >"$T/a/f:n"
    mistake=$(position)
    echo 6 >"$T/a/f:n"
    echo 5 >"$T/a/f:n"
    assert_unchanged_by assert_status 1 'a/f:n has changed' widefs undo "$T" "$mistake"
    for mistake in $(widefs log "$T" --since "@$START" | cut -f 1); do
        widefs undo "$T" "$mistake" >/dev/null
    done
    assert_as_at_the_start
}

test_undo_of_a_move_between_tables_leaves_the_data_in_one() {
    local other=$MNT/archive/t name move
    given_stock
    mkdir -p "$other/b"
    for name in a b/f:n; do
        mv "$T/$name" "$other/$name"
        move=$(position)
        assert_status 1 "from the table t,.* undo $move there" widefs undo "$other"
        [[ -e $other/$name ]]
        widefs undo "$T" "$move" >/dev/null
        widefs undo "$other" "$move" --force >/dev/null
        assert_absent "$other/$name"
        assert_as_at_the_start
    done
}

test_undo_of_a_move_from_a_table_without_a_journal_is_refused() {
    local other=$MNT/default/u
    given_stock
    mkdir "$other"
    set_xattr "$T" journal 0
    mv "$T/a" "$other/a"
    assert_status 1 'from the table t,.*move it back' widefs undo "$other"
    assert_lines "$other/a/f:item" bolt
}

test_one_undo_brings_back_a_file_that_was_replaced_in_two_steps() {
    local command
    given_stock
    echo screw >new
    for command in 'install new' 'sed -i.bak s/bolt/screw/'; do
        $command "$T/a/f:item"
        widefs undo "$T" >/dev/null
        assert_as_at_the_start
    done
    echo 1 >"$T/a/f:new"
    widefs undo "$T" >/dev/null
    assert_as_at_the_start
}

test_an_undo_that_changes_nothing_says_so() {
    given_stock
    echo screw >"$T/a/f:item"
    assert_unchanged_by assert_status 1 'nothing to undo' widefs undo "$T/b" "$(position)"
}

test_restore_to_a_time_before_the_table_does_not_empty_it() {
    given_stock
    assert_unchanged_by assert_status 1 'no rows at 1970-01-01' widefs restore "$T" 20270131
    assert_unchanged_by assert_status 1 'no rows at' widefs restore "$T/a" 1h-ago
}

test_a_view_that_would_miss_removed_rows_is_refused() {
    local view
    given_stock
    widefs delete "$T/a" >/dev/null
    for view in .limit/9 .index/f:item; do
        assert_status 2 'as they are now' widefs diff "$T/$view" "@$START"
        assert_status 1 'as they are now' widefs restore "$T/$view" "@$START"
        assert_status 1 'as they are now' widefs undo "$T/$view"
    done
}

test_restore_brings_indexes_back_with_a_renamed_family() {
    given_stock
    mv "$T/.families/f" "$T/.families/g"
    mv "$T/.families/g" "$T/.families/h"
    widefs restore "$T" "@$START" --to copy >/dev/null
    assert_listing "$MNT/default/copy/.index" f:item
    widefs restore "$T" "@$START" >/dev/null
    assert_listing "$T/.index" f:item
    assert_as_at_the_start
}

test_restore_of_a_snapshot_brings_indexes_back_with_a_renamed_family() {
    given_stock
    mkdir "$T/.snapshots/s"
    mv "$T/.families/f" "$T/.families/g"
    widefs restore "$T" s --to copy >/dev/null
    assert_listing "$MNT/default/copy/.index" f:item
    widefs restore "$T" s >/dev/null
    assert_listing "$T/.index" f:item
    assert_as_at_the_start
}

test_what_is_no_longer_kept_is_refused() {
    local gone
    given_stock
    echo screw >"$T/a/f:item"
    gone=$(position)
    set_xattr "$T" journal 0
    assert_unchanged_by assert_status 1 'user\.journal' widefs undo "$T"
    assert_status 1 'user\.journal' widefs log "$T"
    set_xattr "$T" journal 1d
    assert_unchanged_by assert_status 1 'no change at position' widefs undo "$T" "$gone"
    assert_unchanged_by assert_status 1 earliest widefs restore "$T" "@$START"
    assert_status 2 earliest widefs diff "$T" "@$START"
    assert_status 2 'not a position' widefs undo "$T" yesterday
}

test_restore_brings_back_a_cell_a_row_a_view_and_a_table() {
    given_stock
    rm -r "$T"/{a,b} "$T/c/f:n"
    load key,f:item d,pin
    assert_unchanged_by assert_output 0 widefs restore "$T" "@$START" --dry-run \
        <<<'would restore: 2 rows added, 1 changed, 1 removed'
    widefs restore "$T/c/f:n" "@$START" >/dev/null
    widefs restore "$T/a" "@$START" >/dev/null
    assert_lines "$T/.rows.csv" key,f:item,f:n a,bolt,1 c,washer,3 d,pin,
    widefs restore "$T/.range/b..d" "@$START" >/dev/null
    assert_view "$T" a b c d
    widefs restore "$T" "@$START" >/dev/null
    always assert_as_at_the_start
    assert_equal "$(jq -c .cells "$T/.dump.jsonl")" "$(jq -c .cells start.dump)"
    widefs undo "$T" >/dev/null
    assert_view "$T" a b c d
}

test_restore_brings_back_a_removed_or_dropped_table() {
    given_stock
    rm -r "$T"
    assert_absent "$T"
    assert_matches "$(widefs stat "$MNT/default")" 'dropped table t: '
    assert_matches "$(widefs log "$T" --limit 1)" 'dropped the table$'
    widefs restore "$T" "@$START" >/dev/null
    assert_as_at_the_start
    set_xattr "$T" drop t
    widefs undo "$T" >/dev/null
    always assert_as_at_the_start
}

test_restore_to_a_new_table_leaves_the_old() {
    given_stock
    rm -r "$T/a"
    mkdir "$MNT/archive"
    widefs restore "$T" "@$START" --to old >/dev/null
    widefs restore "$T/.prefix/a" "@$START" --to "$MNT/archive/t" >/dev/null
    assert_view "$MNT/default/old" a b c
    assert_view "$MNT/archive/t" a
    assert_view "$T" b c
    assert_unchanged_by assert_status 1 already widefs restore "$T" "@$START" --to old
    assert_unchanged_by assert_status 1 'same mount' widefs restore "$T" "@$START" --to ./elsewhere
}

test_a_terminal_is_told_how_to_undo() {
    local command hint
    given_stock
    printf 'key,f:n\na,5\nz,6\n' >new.csv
    for command in "import $T new.csv" "update '$T/.where/f:n>1' f:n=0" "delete $T/a" \
        "restore $T @0"; do
        hint=$(on_a_terminal "widefs $command" | sed -n 's/^to undo: //p')
        assert_matches "$hint" " $(position)\$"
        eval "$hint" >/dev/null
        assert_as_at_the_start
    done
    assert_equal "$(widefs delete "$T/a" 2>&1)" a
    assert_equal "$(on_a_terminal "widefs delete $T/b --dry-run")" b
}

test_stat_gives_the_space_of_the_journal_and_each_snapshot() {
    head -c 100000 /dev/urandom >"$C"
    mkdir "$T/.snapshots/big"
    echo small >"$C"
    mkdir "$T/.snapshots/small"
    widefs stat "$T" >out
    assert_matches "$(grep ^journal: out)" 'holding 100\.[0-9].kB'
    assert_matches "$(grep '^snapshot big:' out)" 'holding 100\.[0-9].kB'
    assert_matches "$(grep '^snapshot small:' out)" 'holding 0.bytes'
}

test_the_shell_takes_clones_restores_and_deletes_snapshots() {
    given_stock
    hbase "snapshot 't', 'monday'" "create_namespace 'copies'" >/dev/null
    assert_listing "$T/.snapshots" monday
    assert_matches "$(hbase list_snapshots)" $'^SNAPSHOT +TABLE \\+ CREATION TIME\n monday +t \\(.*\\)\n1 row'
    assert_matches "$(hbase "list_snapshots 'tue.*'")" $'\n0 row'
    rm -r "$T/a"
    hbase "clone_snapshot 'monday', 'copies:t'"
    assert_view "$MNT/copies/t" a b c
    assert_stops "snapshot 'copies:t', 'monday'" 'exists'
    assert_stops "clone_snapshot 'monday', 't'" already
    assert_stops "restore_snapshot 'monday'" 'Disable it first'
    hbase "disable 't'" "restore_snapshot 'monday'" >/dev/null
    assert_prints "is_disabled 't'" true
    assert_as_at_the_start
    assert_stops "drop 't'" snapshot
    hbase "delete_snapshot 'monday'"
    assert_listing "$T/.snapshots"
    assert_stops "delete_snapshot 'monday'" 'does not exist'
}
