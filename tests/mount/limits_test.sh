# Input past each limit, under a cap on the daemon's memory, and the memory that names take.

# cap_memory MIB: that much more than now. A sanitizer's shadow memory allows no cap.
cap_memory() {
    [[ -z ${WIDEFS_SANITIZED-} ]] || return 0
    prlimit --pid "$DAEMON" \
        --data=$((($(awk '/^VmData:/ { print $2 }' "/proc/$DAEMON/status") + $1 * 1024) * 1024))
}

repeat() {
    head -c "$2" /dev/zero | tr '\0' "$1"
}

test_names_and_nesting() {
    local long
    long=$(repeat k 256)
    given_old_cell
    cap_memory 200
    assert_refused ENAMETOOLONG 255 mkdir "$T/$long"
    assert_refused ENAMETOOLONG 255 write_line "$T/.import.csv" $'key,f:c\n'"$long,1"
    assert_refused ENAMETOOLONG 255 write_line "$T/.mutate" "{\"key\":\"$long\"}"
    assert_refused EINVAL 64 ls "$T/.where/$(repeat '(' 65)f:c=1$(repeat ')' 65)"
    assert_status 1 64 widefs show "$T" --where "$(repeat '(' 100000)"
    assert_refused EINVAL 64 write_line "$T/.mutate" "$(repeat '[' 1000000)"
    assert_refused EINVAL 64 write_line "$T/.import.jsonl" "$(repeat '[' 1000000)"
}

test_a_small_file_that_unpacks_to_an_endless_line() {
    local start
    given_old_cell
    repeat x $((16 << 20)) | zstd >part
    cap_memory 200
    for start in $'key,f:c\nk,' '[{"key":"'; do
        printf %s "$start" | zstd >endless
        cat part{,}{,}{,}{,}{,}{,}{,}{,} >>endless
        assert_status 1 'the line is (too long|longer than)' widefs import "$T" endless
    done
    assert_lines "$C" old
}

test_indexes() {
    cap_memory 200
    assert_refused EINVAL 16 mkdir "$T/.index/$(seq -s , -f f:%g 17)"
    mkdir "$T"/.index/f:{1..64}
    assert_logged EMLINK 64 mkdir "$T/.index/f:65"
}

test_a_cell_is_refused_without_taking_its_size_in_memory() {
    given_old_cell
    cap_memory 200
    assert_refused EFBIG '1 GiB' probe open "$C" WRONLY pwrite $(((1 << 30) - 2)) ab write c
    assert_values "$C" old
}

test_memory_returns_when_the_kernel_forgets_names() {
    local before
    need_root
    seq -f 'r%g,1,2' 6000 | cat <(echo key,a,b) - >"$T/.import.csv"
    remount
    before=$(anonymous_kib)
    assert_equal "$(find "$MNT" -ls | wc -l)" 18004
    assert_between "$(counter widefs_nodes)" 1000 18010
    # This drops the caches of one mount, where /proc/sys/vm/drop_caches would drop everyone's.
    # Under the newer calls for mounting, FUSE refuses the options that mount repeats.
    LIBMOUNT_FORCE_MOUNT2=always mount -i -o remount "$MNT"
    eventually counter_is_below widefs_nodes 10
    eventually daemon_memory_is_below $((before + 1024))
}

# A removed cell is remembered for a moment, in case its name is written again.
test_memory_returns_after_rm() {
    local before
    seq -f "r%g,$(printf %01000d 0)" 10000 | cat <(echo key,a) - >"$T/.import.csv"
    remount
    before=$(anonymous_kib)
    rm -r "${T:?}"/*
    eventually daemon_memory_is_below $((before + 6144))
}

counter_is_below() {
    (($(counter "$1") < $2))
}

# write_without_end FILE START
write_without_end() {
    python3 -c 'import os, sys
os.write(1, sys.argv[1].encode())
while True:
    os.write(1, b"x" * 2**20)' "$2" >"$1"
}

# The capitals leave it to tests/long. A line is held until it ends, so this takes its 1 GiB.
test_LONG_lines() {
    given_old_cell
    cap_memory 2300
    assert_refused EFBIG GiB write_without_end "$C" ''
    assert_refused EFBIG GiB write_without_end "$T/.import.csv" $'key,f:c\nk,'
    assert_refused EFBIG GiB write_without_end "$T/.import.jsonl" '{"key":"'
    assert_refused EFBIG GiB write_without_end "$T/.mutate" '{"key":"'
    eventually daemon_memory_is_below 200000
}

# mount_under LIMIT...: mounts again, under the options of prlimit.
mount_under() {
    unmount_store
    prlimit "$@" widefs "$(store_argument db)" "$MNT" -f &
    DAEMON=$!
    eventually daemon_answers
}

# Just above a power of two, the store's map could take nearly all of the address space.
test_imports_and_backups_work_under_ulimit_v() {
    local kib
    [[ -z ${WIDEFS_SANITIZED-} ]] || skip "a sanitizer needs terabytes of addresses"
    seq -f 'r%06g,some text of a usual length,12345' 150000 | cat <(echo key,a,b) - >rows.csv
    for kib in 4300000 1150000; do
        mount_under --as=$((kib * 1024))
        widefs import "$T$kib" rows.csv
        mkdir "$T$kib/.index/d:b"
        assert_lines "$T$kib/.index/d:b/.count" 150000
        prlimit --as=$((kib * 1024)) widefs backup "$MNT" "copy$kib"
    done
}

# open_exports COUNT: holds that many different exports open, and prints how many it got.
open_exports() {
    python3 -c 'import os, resource, sys
hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
files = []
try:
    for number in range(1, int(sys.argv[2]) + 1):
        files.append(os.open(f"{sys.argv[1]}/.limit/{number}/.rows.csv", os.O_RDONLY))
except OSError as error:
    print(error, file=sys.stderr)
with open(sys.argv[1] + "/r/f:note", "w") as note:
    note.write("written meanwhile")
assert all(os.pread(file, 3, 0) == b"key" for file in files)
print(len(files))' "$T" "$1"
}

test_more_exports_are_open_than_the_soft_limit_of_descriptors() {
    repeat x 1100000 >"$C"
    mount_under --nofile=64:1024
    assert_equal "$(open_exports 100)" 100
}

test_the_hard_limit_of_descriptors_is_named_and_leaves_the_store_some() {
    repeat x 1100000 >"$C"
    mount_under --nofile=64:64
    assert_equal "$(open_exports 100)" 32
    assert_matches "$(tail -n 1 "$MNT/.errors")" 'Too many open files.close some exports.*ulimit -n'
    eventually cmp "$T/.rows.csv" "$T/.limit/1/.rows.csv"
}

test_many_small_exports_do_not_all_stay_in_memory() {
    repeat x 1000000 >"$C"
    cap_memory 200
    assert_equal "$(open_exports 250)" 250
}

test_a_walk_leaves_a_bounded_number_of_names() {
    seq 30000 | awk 'BEGIN { print "key,a,b,c,d,e,f,g" } { print $1 ",1,2,3,4,5,6,7" }' \
        >"$T/.import.csv"
    assert_equal "$(find "$T" -type f -size -2 | wc -l)" 210000
    eventually counter_is_below widefs_nodes 170000
    assert_lines "$T/1/d:a" 1
    # More rows than a commit reports one by one, so all that the kernel still knows is invalidated.
    seq 29700 30000 | sed 's/$/,longer/; 1i key,a' >"$T/.import.csv"
    assert_equal "$(stat -c %s "$T"/{29700..30000}/d:a | uniq)" 7
}
