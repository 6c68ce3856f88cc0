# The steps that narrow a table.

test_range() {
    given_rows a ab b c d
    assert_view "$T/.range/ab..d" ab b c
    assert_view "$T/.range/aa..bb" ab b
    assert_view "$T/.range/..b" a ab
    assert_view "$T/.range/c.." c d
    assert_view "$T/.range/b..b"
    assert_view "$T/.range/x.."
}

test_bounds_are_spelled_like_keys() {
    given_rows %2Ea a a. a.b a%2Fb b %FF %FF%FF
    assert_view "$T/.range/a%2E..a%2F" a. a.b
    assert_view "$T/.range/..%2Eb" %2Ea
    assert_view "$T/.prefix/a%2F" a%2Fb
    assert_view "$T/.prefix/%FF" %FF %FF%FF
    assert_view "$T/.after/b" %FF %FF%FF
}

test_prefix_after_reverse_and_limit() {
    given_rows u1 u10 u11 u2 v
    assert_view "$T/.prefix/u1" u1 u10 u11
    assert_view "$T/.prefix/w"
    assert_view "$T/.after/u1" u10 u11 u2 v
    assert_view "$T/.reverse" v u2 u11 u10 u1
    assert_view "$T/.limit/2" u1 u10
    assert_view "$T/.limit/99" u1 u10 u11 u2 v
    assert_view "$T/.limit/0"
}

test_each_step_applies_to_what_the_steps_before_it_give() {
    given_rows a b c d e
    assert_view "$T/.reverse/.limit/2" e d
    assert_view "$T/.limit/2/.reverse" b a
    assert_view "$T/.reverse/.reverse" a b c d e
    assert_view "$T/.reverse/.after/c" b a
    assert_view "$T/.after/c/.reverse" e d
    assert_view "$T/.limit/3/.after/a" b c
    assert_view "$T/.after/a/.limit/3" b c d
    assert_view "$T/.limit/2/.limit/4" a b
    assert_view "$T/.limit/4/.reverse/.limit/2" d c
    assert_view "$T/.limit/2/.prefix/c"
    assert_view "$T/.range/b../.range/..d" b c
    assert_view "$T/.reverse/.range/b..d" c b
}

test_paging_meets_each_row_once() {
    local page seen
    mkdir "$T"/{100..349}
    page=$(ls -U "$T/.limit/40")
    while [[ -n $page ]]; do
        seen+=$page$'\n'
        page=$(ls -U "$T/.after/${page##*$'\n'}/.limit/40")
    done
    assert_equal "$seen" "$(ls -U "$T")"$'\n'
}

test_a_view_holds_relative_links_to_the_rows() {
    local view=$T/.range/a..c/.reverse
    given_rows a b c
    assert_equal "$(readlink "$view/a")" ../../../a
    assert_equal "$(stat -c %s "$view/a")" 10
    assert_equal "$(cat "$view"/*/f:c | xargs)" 'a b'
    assert_equal "$(grep -R b "$view")" "$view/b/f:c:b"
    assert_equal "$(find -L "$view" -type f | paste -sd ' ')" "$view/b/f:c $view/a/f:c"
    echo changed >"$view/a/f:c"
    assert_lines "$T/a/f:c" changed
}

test_a_row_outside_the_view_is_not_found_in_it() {
    given_rows a b c
    assert_absent "$T/.range/a..c/c"
    assert_absent "$T/.limit/2/c"
    assert_absent "$T/.reverse/missing"
}

test_a_view_is_changed_only_through_its_links() {
    given_rows a b
    assert_refused EPERM 'link|view' rm "$T/.reverse/a"
    assert_refused EPERM 'link|view' rm -r "$T/.prefix/a/a"
    assert_refused EPERM 'view' mkdir "$T/.reverse/c"
    assert_refused EPERM . probe rename "$T/.reverse/a" "$T/.reverse/c"
    assert_refused EPERM . rmdir "$T/.reverse"
    assert_refused EACCES 'read-only' write_line "$T/.count" 5
}

test_a_view_follows_every_change() {
    local view=$T/.limit/2
    given_rows b c d
    assert_view "$view" b c
    test -L "$view/c"
    assert_absent "$view/a"
    mkdir "$T/a"
    assert_view "$view" a b
    assert_absent "$view/c"
    test -L "$view/a"
    mv "$T/a" "$T/z"
    rm -r "$T/b" "$T/c" "$T/d"
    assert_view "$view" z
}

test_a_shell_sitting_in_a_view_sees_changes() {
    given_rows b c
    (
        cd "$T/.limit/2" || exit
        assert_view . b c
        mkdir ../../a
        assert_view . a b
    )
}

test_an_open_count_is_one_snapshot() {
    exec 3<"$T/.count"
    mkdir "$T"/{1..10}
    assert_lines "$T/.count" 11
    assert_equal "$(cat <&3)" 1
    exec 3<&-
    cp "$T/.count" copied
    rsync "$T/.count" synced
    assert_equal "$(cat copied synced | xargs)" '11 11'
}

test_bad_steps_are_refused() {
    assert_refused EINVAL '\.\.' ls "$T/.range/a"
    assert_refused EINVAL '%2E' ls "$T/.range/a...b"
    assert_refused EINVAL 'ten' ls "$T/.limit/ten"
    assert_refused EINVAL '-1' ls "$T/.limit/-1"
    given_old_cell
    assert_refused EINVAL 'yesterday' ls "$T/.at/yesterday"
    assert_absent "$T/.nonsense"
}

given_a_past() {
    set_xattr "$T" versions 5
    mkdir "$T/s"
    put "$C" 1000=first 3000=third
    put "$R/f:d" 3000=late
    put "$T/s/f:c" 2000=second
}

test_at_shows_the_table_as_it_was() {
    given_a_past
    assert_view "$T/.at/999"
    assert_view "$T/.at/1000" r
    assert_view "$T/.at/2999" r s
    assert_listing "$T/.at/2999/r" f:c
    assert_content "$T/.at/2999/r/f:c" first
    assert_absent "$T/.at/2999/r/f:d"
    assert_absent "$T/.at/1000/s"
    assert_content "$T/.at/3000/r/f:c" third
    assert_view "$T/.at/2000/.reverse/.limit/1" s
    assert_view "$T/.prefix/s/.at/1000"
    put "$C" 2500='put later'
    assert_content "$T/.at/2999/r/f:c" 'put later'
}

test_at_takes_iso_times_in_the_daemons_zone() {
    given_a_past
    TZ=EAST-2 remount
    assert_view "$T/.at/1970-01-01T00:00:01.999Z" r
    assert_view "$T/.at/1970-01-01T01:00:02+01:00" r s
    assert_view "$T/.at/1970-01-01T02:00:01" r
}

test_the_past_is_read_only() {
    local row=$T/.at/2000/r
    given_a_past
    assert_equal "$(stat -c %F "$row")" directory
    assert_refused EACCES 'read-only' write_line "$row/f:c" x
    assert_refused EPERM . write_line "$row/f:new" x
    assert_refused EPERM . rm -f "$row/f:c"
    assert_refused EPERM . set_xattr "$row/f:c" ttl 1h
}

test_kept_is_refused_where_no_history_is_kept() {
    echo value >"$C"
    assert_refused EINVAL 'user\.versions' ls "$T/.kept/$(now)"
}

test_kept_is_refused_once_history_is_given_up() {
    given_old_cell
    assert_lines "$T/.kept/4000000000000/.reverse/r/f:c" old
    set_xattr "$F" versions 1
    assert_logged EINVAL 'user.versions' ls "$T/.kept/4000000000000"
    assert_errno EINVAL cat "$T/.kept/4000000000000/.reverse/r/f:c"
}

test_a_large_generated_file_can_be_mapped_sent_and_seeked() {
    seq -f "%0100g,value" 200000 | sed '1i key,f:c' >expected
    rmdir "$R"
    cp expected "$T/.import.csv"
    cmp expected "$T/.rows.csv"
    probe open "$T/.rows.csv" RDONLY map_read | cmp - expected
    python3 -c 'import shutil, sys; shutil.copyfile(sys.argv[1], "sent")' "$T/.rows.csv"
    cmp expected sent
    assert_equal "$(tail -n 1 "$T/.rows.csv")" "$(tail -n 1 expected)"
}

given_rows_to_remove() {
    printf '%s\n' key,f:a,f:b a1,old,1 a2,old,2 b1,new,3 >"$T/.import.csv"
}

test_rm_r_with_a_slash_removes_the_rows_of_a_view() {
    local view
    rmdir "$R"
    mkdir "$T/.index/f:a" "$T/.index/f:a,f:b"
    for view in .where/f:a=old .prefix/a .limit/2 '.where/f:b<3/.reverse' .index/f:a/old; do
        given_rows_to_remove
        rm -r "${T:?}/$view"/*/
        assert_listing "$T" b1
        assert_absent "$T/a1"
    done
    given_rows_to_remove
    rm -r "$T"/.index/f:a,f:b/old/*/*/
    assert_listing "$T" b1
    assert_absent "$T/.index/f:a/old"
    mkdir "$T"/a{1,2}
    rm -r "$T/.where/f:a is null"/*/
    assert_listing "$T" b1
    given_rows_to_remove
    find "$T"/.where/f:a=old/*/ -delete
    assert_listing "$T" b1
    given_rows_to_remove
    printf 'y\n%.0s' {1..20} >answers
    rm -ri "$T"/.where/f:a=old/*/ <answers 2>prompts
    always assert_listing "$T" b1
}

test_only_a_tree_walker_sees_an_emptied_row_as_a_directory() {
    given_rows_to_remove
    assert_refused EPERM 'only links' rm -r "$T"/.where/f:a=old/*
    find "$T"/.prefix/a/a1/ -type f -delete
    assert_equal "$(stat -c %F "$T/.prefix/a/a1")" 'symbolic link'
    assert_view "$T/.where/f:a=old" a2
    python3 -c 'import os, sys
link = sys.argv[1]
assert os.listdir(link) == [] and os.path.islink(link)
os.close(os.open(link + "/", os.O_RDONLY | os.O_NOFOLLOW))
with open(link + "/f:a", "w") as cell:
    cell.write("again\n")
assert os.path.islink(link)' "$T/.prefix/a/a1"
    assert_lines "$T/a1/f:a" again
}

# Small files are rendered at their lookup and sent with their open, and larger ones are not.
test_generated_files_are_whole_and_current_at_every_size() {
    local rows
    rmdir "$R"
    for rows in 1 500 1000 1100 3000; do
        seq -f "%04g,round $rows of a table that grows and changes" "$rows" |
            cat <(echo key,d:a) - >expected
        cp expected "$T/.import.csv"
        cmp expected <(tr -d '\r' <"$T/.rows.csv")
        assert_equal "$(stat -c %s "$T/.rows.csv")" "$(wc -c <"$T/.rows.csv")"
        assert_matches "$(cat "$T/0001/.row.json")" "round $rows of"
    done
}

test_a_listing_that_has_ended_starts_afresh_when_it_is_rewound() {
    given_rows a
    assert_equal "$(python3 -c 'import os, sys
directory = os.open(sys.argv[1], os.O_RDONLY)
for key in "bc":
    print(*os.listdir(directory), end=";")
    os.mkdir(key, dir_fd=directory)' "$T")" 'a;a b;'
}
