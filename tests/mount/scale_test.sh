# Long listings, wide rows and large cells.

# make_many COMMAND FORMAT COUNT: runs mkdir or touch on the numbered paths, in no order.
make_many() {
    seq -f "$2" "$3" | shuf | xargs "$1"
}

assert_numbered_listing() {
    cmp <(ls -U "$1") <(seq -f "$2" "${@:3}")
}

test_a_long_listing_is_whole_in_both_directions() {
    rmdir "$R"
    make_many mkdir "$T/row%05g" 10000
    always assert_numbered_listing "$T" row%05g 10000
    assert_numbered_listing "$T/.reverse" row%05g 10000 -1 1
    assert_numbered_listing "$T/.after/row01000/.limit/5000" row%05g 1001 6000
    assert_lines "$T/.count" 10000
}

test_a_wide_row_keeps_its_order_and_values() {
    make_many touch "$R/f:%05g" 10000
    echo middle >"$R/f:05000"
    mv "$R" "$T/s"
    always assert_numbered_listing "$T/s" f:%05g 10000
    assert_equal "$(grep -r . "$T")" "$T/s/f:05000:middle"
    rm -r "$T"
    assert_listing "$MNT/default"
}

test_removing_cells_while_listing_skips_none() {
    make_many touch "$R/f:%04g" 5000
    cmp <(probe remove_while_listing "$R") <(seq -f f:%04g 5000)
    always assert_listing "$R"
}

test_removing_rows_while_listing_skips_none() {
    rmdir "$R"
    make_many mkdir "$T/%04g" 5000
    cmp <(probe remove_while_listing "$T") <(seq -f %04g 5000)
    always assert_view "$T"
}

test_cells_of_sizes_around_each_power_of_two_are_exact() {
    local power size
    mkdir expected
    for power in {7..21}; do
        for size in $(((1 << power) - 1)) $((1 << power)) $(((1 << power) + 1)); do
            head -c "$size" /dev/urandom >"expected/f:$size"
        done
    done
    cp expected/* "$R"
    always diff -r expected "$R"
}

edit_large_file() {
    dd if=piece of="$1" bs=70000 seek=3 conv=notrunc status=none
    cat piece >>"$1"
    truncate -s 1000001 "$1"
    truncate -s 2000000 "$1"
    dd if=piece of="$1" bs=1M seek=4 conv=notrunc status=none
}

test_edits_to_a_large_cell_leave_its_old_version_alone() {
    local first
    set_xattr "$T" versions 10
    head -c 3000000 /dev/urandom | tee original expected >"$C"
    head -c 200000 /dev/urandom >piece
    first=$(get_xattr "$C" timestamp)
    edit_large_file expected
    edit_large_file "$C"
    always cmp expected "$C"
    cmp original "$R/.versions/f:c/$first"
}

test_appends_grow_a_small_cell_into_a_large_one() {
    local size
    set_xattr "$T" versions 3
    for size in {1..60}; do
        head -c $((size * size * 13)) /dev/urandom | tee -a expected >>"$C"
    done
    always cmp expected "$C"
}

test_appending_to_a_restored_version_does_not_disturb_the_others() {
    local versions=$R/.versions/f:c first second
    set_xattr "$T" versions 5
    head -c 300000 /dev/urandom | tee original >"$C"
    first=$(get_xattr "$C" timestamp)
    echo discarded >>"$C"
    second=$(get_xattr "$C" timestamp)
    exec 3<"$versions/$second"
    remove_xattr "$C" "version.$second"
    echo kept >>"$C"
    cmp - <(cat original - <<<discarded) <&3
    exec 3<&-
    cat original - <<<kept >expected
    always cmp expected "$C"
    cmp original "$versions/$first"
}

test_a_descriptor_keeps_a_large_value_after_rm() {
    head -c 5000000 /dev/urandom >expected
    cp expected "$C"
    remount
    exec 3<"$C"
    rm -r "$T"
    sleep 1.5
    cmp - expected <&3
    exec 3<&-
}

test_a_large_cell_is_streamed() {
    local lines=25000000
    seq "$lines" >"$C"
    daemon_memory_is_below 150000
    crash_and_remount
    seq "$lines" | cmp - "$C"
}

test_a_cell_ends_at_one_gibibyte() {
    given_old_cell
    assert_refused EFBIG '1 GiB' probe open "$C" WRONLY pwrite $((1 << 30)) x
    assert_refused EFBIG '1 GiB' truncate -s $(((1 << 30) + 1)) "$C"
    assert_refused EFBIG '1 GiB' probe truncate "$C" $((1 << 40))
    always assert_values "$C" old
}

test_compression_shrinks_large_values_which_stay_seekable() {
    set_xattr "$T" compression zstd
    awk 'BEGIN { for (i = 0; i < 1400000; i++) print "a line of text" }' >expected
    cp expected "$C"
    { echo key,f:d && printf 'r,%05000000d\n' 7; } >"$T/.import.csv"
    remount
    [[ -n ${WIDEFS_CLUSTER-} ]] || assert_between "$(stat -c %s db/data.mdb)" 1 2000000
    cmp <(tail -c +12345678 "$C") <(tail -c +12345678 expected)
    assert_equal "$(tail -c 3 "$R/f:d")" 07
}
