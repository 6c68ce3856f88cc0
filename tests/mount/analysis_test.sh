# .sort, .group and .totals.

given_sales() {
    rmdir "$T/r"
    printf '%s\n' id,city,item,price s1,Oslo,pen,1.10 s2,Rome,ink,12.00 s3,Oslo,pad,2.20 \
        s4,Rome,pen,1.10 s5,Oslo,ink,n/a s6,,pen, >"$T/.import.csv"
}

# given_numbers COUNT: n is a shuffle of the numbers, and few has three values or none.
given_numbers() {
    rmdir "$T/r"
    awk -v count="$1" 'BEGIN {
        print "key,n,few"
        for (i = 0; i < count; i++) printf "r%06d,%d,%s\n", i, i * 7919 % count, i % 4 ? i % 4 : ""
    }' >numbers.csv
    cp numbers.csv "$T/.import.csv"
}

add_index() {
    mkdir "$T/.index/$1"
    cat "$T/.index/$1/.count" >/dev/null
}

test_random_queries_agree_with_sqlite() {
    rmdir "$T/r"
    "$ROOT/tests/harness/compare-queries" "$T" "${TEST_SEED:-1}" 300 300
}

test_random_queries_agree_with_sqlite_beside_indexes() {
    rmdir "$T/r"
    "$ROOT/tests/harness/compare-queries" "$T" "${TEST_SEED:-2}" 300 300 'd:few include all' d:many,d:few \
        'd:mixed include d:money' d:word,d:many,d:few
}

# Enough rows for a sort by an index to take several batches.
test_random_queries_agree_with_sqlite_in_batches() {
    rmdir "$T/r"
    "$ROOT/tests/harness/compare-queries" "$T" "${TEST_SEED:-3}" 3500 24 d:few d:many d:mixed
}

# assert_orders_of_numbers: what sort(1) makes of numbers.csv.
assert_orders_of_numbers() {
    tail -n +2 numbers.csv | sort -t, -k2,2nr | cut -d, -f1,2 >by_n
    { grep -v ',$' numbers.csv | tail -n +2 | sort -t, -s -k3,3n && grep ',$' numbers.csv; } |
        cut -d, -f1 >by_few
    tail -n +2 "$T/.sort/d:n desc/.columns/d:n/.rows.csv" | cmp - by_n
    cmp <(ls -U "$T/.sort/d:few") by_few
    tail -n +2 "$T/.sort/d:few/.rows.csv" | cut -d, -f1 | cmp - by_few
    assert_listing "$T/.sort/d:n desc/.limit/2" "$(head -n 2 by_n | cut -d, -f1)"
    assert_listing "$T/.where/key like '%49999'/.sort/d:n/.limit/1" r049999
    assert_lines "$T/.group/d:few/.totals/count,distinct(d:n)/.rows.csv" 'd:few,count,distinct(d:n)' \
        {,1,2,3},12500,12500
    assert_lines "$T/.totals/sum(d:n),min(d:n),max(d:n)/.rows.csv" 'sum(d:n),min(d:n),max(d:n)' \
        1249975000,0,49999
    cmp <(ls -U "$T/.group/d:n") <(seq 0 49999)
}

test_a_long_table_gives_the_same_on_all_cores_and_by_an_index() {
    given_numbers 50000
    if (($(nproc) > 1)) && [[ -z ${WIDEFS_CLUSTER-} ]]; then
        assert_matches "$(cat "$T/.sort/d:n/.explain")" 'scan: on all cores'
    fi
    assert_orders_of_numbers
    add_index d:n
    add_index d:few
    assert_orders_of_numbers
}

test_an_index_spares_a_top_ten_the_scan() {
    local scanned entries
    given_numbers 5000
    add_index d:n
    assert_matches "$(cat "$T/.sort/d:n desc/.limit/10/.explain")" \
        $'^access: index d:n\n.*sorted by: the index'
    scanned=$(counter widefs_rows_scanned_total)
    entries=$(counter widefs_index_entries_read_total)
    assert_lines "$T/.sort/d:n desc/.after/r002321/.limit/2/.columns/d:n/.rows.csv" key,d:n \
        r004642,4998 r001963,4997
    assert_equal "$(counter widefs_rows_scanned_total)" "$scanned"
    assert_between "$(counter widefs_index_entries_read_total)" $((entries + 2)) $((entries + 20))
}

test_a_listing_sorts_once_for_all_its_pages() {
    local scanned view most=10000
    given_numbers 5000
    for view in .sort/d:n .group/d:n; do
        # On a cluster the groups are outdated at once, so the first lookups scan.
        [[ -z ${WIDEFS_CLUSTER-} || $view == .sort/* ]] || most=200000
        scanned=$(counter widefs_rows_scanned_total)
        assert_equal "$(find "$T/$view/" -mindepth 1 -maxdepth 1 -printf '%m\n' | wc -l)" 5000
        assert_between "$(counter widefs_rows_scanned_total)" $((scanned + 5000)) $((scanned + most))
    done
}

test_listed_groups_are_looked_up_without_a_scan_after_a_write() {
    local scanned
    given_numbers 2000
    ls -U "$T/.group/d:n" >groups
    echo x >"$T/r000000/d:other"
    scanned=$(counter widefs_rows_scanned_total)
    assert_equal "$(env -C "$T/.group/d:n" xargs stat -c %F <groups | grep -c directory)" 2000
    assert_between "$(counter widefs_rows_scanned_total)" "$scanned" $((scanned + 80000))
}

test_a_listed_group_lasts_as_long_as_any_of_its_rows() {
    local long view kept_long
    long=$(printf 'x%.0s' {1..300})
    rmdir "$T/r"
    printf '%s\n' key,c,e a,kept,1 b,kept,1 c,moved,1 d,removed,1 "e,${long}1,1" "f,${long}1,1" \
        "g,${long}2,1" >"$T/.import.csv"
    { echo key,c,e && seq -f 'z%g' 40 | sed 's/.*/&,filler&,1/'; } >"$T/.import.csv"
    kept_long=$(ls "$T/.prefix/f/.group/d:c")
    for view in .group/d:c .group/d:c,d:e .group/d:e,d:c/1; do
        ls -U "$T/$view" >names
        # Many lookups after a write make the daemon remember a row for each value.
        echo "$view" >"$T/a/d:unused"
        env -C "$T/$view" xargs stat <names >/dev/null
    done
    rm -r "$T"/{a,d,e,g}
    echo other >"$T/c/d:c"
    for view in .group/d:c .group/d:c,d:e .group/d:e,d:c/1; do
        env -C "$T/$view" xargs stat -c %n other <names >all 2>/dev/null || true
        grep -v filler all >found
        assert_lines found other kept "$kept_long"
    done
}

test_sums_of_money_are_exact() {
    awk 'BEGIN { print "key,price"; for (i = 0; i < 10000; i++) print i ",0.10" }' >"$T/.import.csv"
    echo '{"key":"big","put":{"d:price":"92233720368547758070.01"}}' >"$T/.mutate"
    assert_lines "$T/.totals/sum(d:price)/.rows.csv" 'sum(d:price)' 92233720368547759070.01
    assert_lines "$T/.range/..big/.totals/sum(d:price),avg(d:price)/.rows.csv" \
        'sum(d:price),avg(d:price)' 1000.00,0.1
}

test_totals_of_no_rows_are_one_line() {
    rmdir "$T/r"
    assert_lines "$T/.totals/count,sum(d:a),max(d:a)/.rows.csv" 'count,sum(d:a),max(d:a)' 0,,
    assert_lines "$T/.totals/count,sum(d:a)/.rows.jsonl" '{"count":"0"}'
    assert_listing "$T/.totals/count"
    assert_lines "$T/.group/d:a/.rows.csv" d:a,count
}

test_groups_are_browsed_as_an_index_is() {
    local view long
    given_sales
    long=$(printf 'x%.0s' {1..300})
    widefs update "$T/s6" "d:city=$long" d:item= >/dev/null
    widefs update "$T/s5" d:city=7 >/dev/null
    add_index d:city,d:item
    for view in . .reverse .range/P.. .range/..%empty .range/%empty..S .prefix/R .after/Oslo \
        .reverse/.after/Rome .after/P Oslo Oslo/.after/pad Oslo/pen; do
        assert_equal "$(ls -U "$T/.group/d:city,d:item/$view")" \
            "$(ls -U "$T/.index/d:city,d:item/$view")"
    done
    assert_lines "$T"/.group/d:city,d:item/xxx*%7E*/%empty/s6/d:city "$long"
    assert_absent "$T/.group/d:city/Paris"
    assert_absent "$T/.group/d:city/.where/count>1/7"
}

test_a_prefix_is_of_whole_characters() {
    mkdir "$T"/{a,b,c}
    echo éa >"$T/a/d:v"
    printf '\xc3a' >"$T/b/d:v"
    echo '%a' >"$T/c/d:v"
    assert_listing "$T/.group/prefix(d:v,1)/é" a
    assert_listing "$T/.group/prefix(d:v,1)/%C3" b
    assert_listing "$T/.group/prefix(d:v,1)/%25" c
}

test_steps_on_lines_hold_beneath_a_value() {
    given_sales
    assert_lines "$T/.group/d:item,d:city/.limit/3/pad/.rows.csv" d:item,d:city,count pad,Oslo,1
    assert_absent "$T/.group/d:item,d:city/.limit/3/pen"
    assert_listing "$T/.group/d:item/.sort/count desc" pen ink pad
    assert_listing "$T/.group/d:item/.sort/count desc/.after/pen" ink pad
    assert_listing "$T/.group/d:item/pen/.sort/d:city desc" s4 s1 s6
    assert_lines "$T/.group/d:item/.totals/min(d:price),max(d:price)/.where/max(d:price)>min(d:price)/.count" 0
    assert_lines "$T/.group/prefix(key,1)/s/.group/d:city/%none/.count" 1
}

test_the_rows_of_an_index_level_can_be_sorted_and_grouped() {
    given_sales
    add_index d:city
    assert_listing "$T/.index/d:city/.sort/d:item/.range/s2.." s2 s5 s3 s4
    assert_listing "$T/.index/d:city/.range/P../.group/d:item/ink" s2
    assert_lines "$T/.index/d:city/Oslo/.totals/sum(d:price)/.rows.csv" 'sum(d:price)' 3.30
}

test_a_sorted_view_can_be_changed_through() {
    given_sales
    assert_equal "$(widefs update "$T/.sort/d:price desc/.limit/2" d:top=yes)" $'s2\ns3'
    assert_equal "$(widefs delete "$T/.group/d:city/Rome")" $'s2\ns4'
    assert_status 1 'lines of totals' widefs delete "$T/.group/d:city"
    assert_listing "$T" s1 s3 s5 s6
}

test_expired_cells_have_no_place_in_an_order_or_a_group() {
    given_sales
    add_index d:price
    setfattr -n user.ttl -v 1ms "$T/s2/d:price"
    eventually test ! -e "$T/s2/d:price"
    assert_listing "$T/.sort/d:price desc" s3 s1 s4 s5 s2 s6
    assert_lines "$T/.group/d:price/.rows.csv" d:price,count ,2 1.10,2 2.20,1 n/a,1
}

test_totals_are_of_one_snapshot_beside_a_writer() {
    local round writer
    given_numbers 20000
    while [[ ! -e stop ]]; do
        echo '[{"key":"r000001","incr":{"d:n":-7}},{"key":"r019999","incr":{"d:n":7}}]' >"$T/.mutate"
    done &
    writer=$!
    eventually grep -qvx 7919 "$T/r000001/d:n"
    for ((round = 0; round < 20; round++)); do
        assert_equal "$(tail -n 1 "$T/.totals/sum(d:n)/.rows.csv")" 199990000
    done
    assert_equal "$(sort -u <(ls -U "$T/.sort/d:n") | wc -l)" 20000
    touch stop
    wait "$writer"
}

test_long_values_sort_exactly_or_are_refused() {
    local start
    rmdir "$T/r"
    mkdir "$T"/{a,b,c}
    start=$(head -c 6000 /dev/zero | tr '\0' x)
    echo "${start}2" >"$T/a/d:v"
    echo "${start}1" >"$T/b/d:v"
    echo "$start$start" >"$T/c/d:v"
    assert_listing "$T/.sort/d:v" b a c
    echo "$start${start}1" >"$T/a/d:v"
    assert_logged EINVAL 'alike for longer than a sort compares' cat "$T/.sort/d:v/.rows.csv"
    assert_listing "$T/.sort/prefix(d:v,6001)" b a c
}

test_bad_steps_are_refused_with_their_position() {
    local step cause
    given_sales
    while IFS='|' read -r step cause; do
        assert_logged EINVAL "$cause" ls "$T/$step"
    done <<'END'
.sort/price|bad sort at position 1: found 'price'
.sort/d:a down|bad sort at position 5: found 'down'
.sort/d:a,|bad sort at position 5: found the end
.sort/count|bad sort at position 1: a single row has no totals
.group/d:a,prefix(d:b,0)|bad group at position 16: found '0'
.group/d:a,d:a|bad group at position 5: this is already in the list
.totals/count,median(d:a)|bad totals at position 7: found 'median'
.totals/sum(d:a|bad totals at position 8: found the end
.group/d:a/.sort/d:b|bad sort at position 1: the lines have no such field
.group/d:a/.where/count>1 and sum(d:b)>1|bad expression at position 13: the lines have no such
.group/d:a/.group/d:b|lines cannot be grouped
.totals/count/.prefix/a|the totals are one line
.sort/d:price/.after/nobody|there is no row nobody
.group/d:city/.sort/count/.after/Paris|there is no group Paris
END
    assert_logged EINVAL 'lines of totals' cat "$T/.group/d:city/.dump.jsonl"
}

test_lines_are_safe_in_every_format() {
    rmdir "$T/r"
    mkdir "$T"/{a,b}
    echo '=1+1' >"$T/a/d:v"
    assert_lines "$T/.group/d:v/.sheet.csv" $'\xef\xbb\xbfd:v,count' ,1 "'=1+1,1"
    assert_lines "$T/.group/prefix(d:v,2)/.rows.tsv" $'prefix(d:v,2)\tcount' $'\t1' $'=1\t1'
    assert_lines "$T/.group/prefix(d:v,2)/.limit/0/.rows.csv" '"prefix(d:v,2)",count'
    printf '\xff' >"$T/b/d:v"
    assert_lines "$T/.group/d:v/.reverse/.limit/1/.rows.jsonl" '{"d:v":{"base64":"/w=="},"count":"1"}'
    assert_unreadable "$T/.group/d:v/.rows.csv"
}

assert_unreadable() {
    if cat "$1" 2>/dev/null; then
        fail "$1 could be read"
    fi
    assert_matches "$(tail -n 1 "$MNT/.errors")" 'is not UTF-8 text'
}

test_the_help_of_each_step_has_its_language() {
    local word
    for word in between ilike escape 'is null' "x'00ff'" '!~' %2F; do
        assert_matches "$(cat "$T/.where/.help")" "$word"
    done
    assert_matches "$(cat "$T/.totals/.help")" 'distinct\(C\)'
    assert_matches "$(cat "$T/.help")" '\.sort.*\.group.*\.totals'
}

# assert_sales_as_imported VIEW
assert_sales_as_imported() {
    assert_listing "$1/.sort/d:price desc/.after/s3/.limit/3" s1 s4 s5
    assert_lines "$1/.sort/d:price desc/.limit/1/.rows.csv" key,d:city,d:item,d:price s2,Rome,ink,12.00
    assert_lines "$1/.group/d:city/.totals/sum(d:price)/.rows.csv" 'd:city,sum(d:price)' \
        , Oslo,3.30 Rome,13.10
    assert_lines "$1/.group/d:city/Rome/s2/d:price" 12.00
    assert_listing "$1/s2/.reverse/.limit/2" d:price d:item
    assert_listing "$1/.columns" d:city d:item d:price
}

test_the_past_and_snapshots_are_sorted_and_grouped() {
    local before
    given_sales
    add_index d:price
    add_index d:city
    before=$(cat "$T/.position")
    mkdir "$T/.snapshots/before"
    widefs delete "$T/s2" >/dev/null
    widefs update "$T/s6" d:city=Oslo d:price=99 d:new=1 >/dev/null
    assert_sales_as_imported "$T/.at/@$before"
    assert_sales_as_imported "$T/.snapshots/before"
    assert_lines "$T/.group/d:city/.at/@$before/.rows.csv" d:city,count ,1 Oslo,3 Rome,2
    # The dearest as they are now, shown as they were.
    assert_lines "$T/.sort/d:price desc/.limit/2/.at/@$before/.columns/d:price/.rows.csv" \
        key,d:price s6, s3,2.20
}

test_a_long_past_is_sorted_and_grouped() {
    given_numbers 50000
    mkdir "$T/.snapshots/before"
    widefs delete "$T/.prefix/r01" >/dev/null
    widefs update "$T/.prefix/r02" d:n=0 d:few=9 >/dev/null
    T=$T/.snapshots/before assert_orders_of_numbers
}
