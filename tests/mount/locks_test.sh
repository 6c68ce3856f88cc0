# Locks belong to the cell, whichever of its values a descriptor has.

is_locked() {
    ! flock --nonblock "$C" true
}

count_under_lock() {
    for _ in {1..25}; do
        # shellcheck disable=SC2016 # The inner shell expands these.
        flock "$C" sh -c 'echo $(($(cat "$0") + 1)) >"$0"' "$C"
    done
}

test_flock_guards_a_counter() {
    echo 0 >"$C"
    in_parallel 4 count_under_lock
    assert_lines "$C" 100
}

test_a_lock_outlasts_overwrites_and_ends_with_its_descriptor() {
    given_old_cell
    exec 3<"$C"
    flock 3
    echo new >"$C"
    widefs update "$R" f:c=newer >/dev/null
    is_locked
    exec 3<&-
    flock --nonblock "$C" true
}

test_a_cell_that_is_being_created_can_be_locked() {
    exec 3>"$C"
    flock 3
    is_locked
    is_locked 3>&-
    exec 3>&-
    flock --nonblock "$C" true
}

test_shared_locks_exclude_only_exclusive_ones() {
    given_old_cell
    exec 3<"$C"
    flock --shared 3
    flock --shared --nonblock "$C" true
    is_locked
    flock --unlock 3
    flock --nonblock "$C" true
    exec 3<&-
}

test_a_wait_for_a_lock_ends_at_any_signal() {
    given_old_cell
    exec 3<"$C"
    flock 3
    assert_status 9 '^$' flock --timeout 0.05 --conflict-exit-code 9 "$C" true
    exec 3<&-
}

test_waiters_hold_no_threads() {
    local waiters=()
    given_old_cell
    exec 3<"$C"
    flock 3
    for _ in {1..60}; do
        flock "$C" true 3<&- &
        waiters+=($!)
    done
    eventually has_open_files 61
    assert_between "$(find "/proc/$DAEMON/task" -mindepth 1 -maxdepth 1 | wc -l)" 1 40
    exec 3<&-
    wait "${waiters[@]}"
}

has_open_files() {
    (($(counter widefs_open_files) >= $1))
}

test_record_locks_conflict_by_range() {
    given_old_cell
    assert_equal "$(probe open "$C" RDWR lock EX,NB 0 10 lock UN 4 2 run "
        probe open $C RDWR lock EX,NB 4 2 lock EX,NB 10 0 && echo free
        probe open $C RDONLY lock SH,NB 3 1 2>&1 || true
        probe open $C RDONLY lock SH,NB 6 1 2>&1 || true")" \
        "$(echo free && printf 'probe: lock: Resource temporarily unavailable\n%.0s' 1 2)"
    probe open "$C" RDWR lock EX,NB 0 0
}

test_a_close_ends_the_record_locks_of_its_process() {
    given_old_cell
    probe open "$C" RDWR lock EX 0 0 open "$C" RDWR close run "probe open $C RDWR lock EX,NB 0 0"
}

test_a_deadlock_is_reported() {
    local status=0
    given_old_cell
    mkfifo first_is_held second_is_held
    probe open "$C" RDWR lock EX 0 1 wait_for first_is_held wait_for second_is_held lock EX 1 1 2>one &
    : >first_is_held
    probe open "$C" RDWR lock EX 1 1 touch second_is_held lock EX 0 1 2>other || status=$?
    wait $! || status=$?
    assert_equal "$status $(cat one other)" '1 probe: lock: Resource deadlock avoided'
}

test_the_next_holder_finds_what_was_written_under_a_lock() {
    local end
    for end in UN SH; do
        echo old >"$C"
        assert_equal "$(probe open "$C" RDWR lock EX 0 0 write new lock "$end" 0 0 \
            run "cat $C")" new
        echo old >"$C"
        assert_equal "$(python3 -c "import fcntl, subprocess
with open('$C', 'r+b', buffering=0) as file:
    fcntl.flock(file, fcntl.LOCK_EX)
    file.write(b'new')
    fcntl.flock(file, fcntl.LOCK_$end)
    subprocess.run(['flock', '--shared', '$C', 'cat', '$C'])")" new
    done
}

test_an_unlock_before_any_write_commits_no_empty_value() {
    given_old_cell
    assert_equal "$(probe open "$C" WRONLY,TRUNC lock EX 0 0 lock UN 0 0 run "cat $C")" old
}

test_sqlite_commits_without_fsync() {
    assert_equal "$(sqlite3 "$C" 'pragma synchronous=off' 'create table t(n)' \
        'insert into t values (7)' ".shell sqlite3 -readonly $C 'select n from t'")" 7
}

test_a_read_only_sqlite_connection_follows_beside_other_readers() {
    local mode
    for mode in delete wal; do
        sqlite3 "$R/f:$mode" "pragma journal_mode=$mode" 'create table t(n)' >/dev/null
        assert_equal "$(python3 -c "import sqlite3, subprocess
path = '$R/f:$mode'
before = open(path, 'rb')
active, idle = (sqlite3.connect(f'file:{path}?mode=ro', uri=True) for _ in range(2))
after = open(path, 'rb')
print(*active.execute('select count(*) from t').fetchone())
late = sqlite3.connect(f'file:{path}?mode=ro', uri=True)
subprocess.run(['sqlite3', path, 'insert into t values (1)', 'pragma wal_checkpoint(truncate)'],
               check=True, stdout=subprocess.DEVNULL)
print(*active.execute('select count(*) from t').fetchone())
print(*idle.execute('select count(*) from t').fetchone())
print(*late.execute('select count(*) from t').fetchone())")" $'0\n1\n1\n1'
    done
}

test_a_lock_has_ended_when_its_close_returns() {
    OPTIONS=sync remount
    given_old_cell
    python3 -c "import fcntl, os
next_holder = os.open('$C', os.O_RDONLY)
for _ in range(50):
    holder = os.open('$C', os.O_WRONLY | os.O_TRUNC)
    fcntl.flock(holder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    os.close(holder)
    fcntl.flock(next_holder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    fcntl.flock(next_holder, fcntl.LOCK_UN)"
}

# Each opens the cell before it waits for the lock, and reads through that descriptor.
count_through_a_locked_descriptor() {
    python3 -c "import fcntl
for _ in range(100):
    with open('$C') as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        count = int(file.read())
        with open('$C', 'w') as new:
            print(count + 1, file=new)"
}

test_a_lock_moves_a_reader_on_to_the_current_value() {
    echo 0 >"$C"
    in_parallel 4 count_through_a_locked_descriptor
    assert_lines "$C" 400
}

test_each_lock_moves_a_reader_on_and_nothing_else_does() {
    local value
    given_old_cell
    exec 3<"$C"
    for value in new one 'a longer one' tiny; do
        echo "$value" >"$C"
        flock 3
        echo later >"$C"
        assert_equal "$(probe inherit 3 pread 0 99 map_read)" "$value"$'\n'"$value"
        flock --unlock 3
    done
    exec 3<&-
}

test_a_lock_drops_the_pages_of_a_value_with_the_same_time_and_size() {
    echo one >"$C"
    touch -d @1 "$C"
    exec 3<"$C"
    assert_equal "$(probe inherit 3 pread 0 9)" one
    echo two >"$C"
    touch -d @1 "$C"
    flock 3
    assert_equal "$(probe inherit 3 pread 0 9)" two
    exec 3<&-
}

test_a_lock_is_never_granted_on_an_old_value_that_a_plain_reader_shares() {
    given_old_cell
    exec 3<"$C" 4<"$C"
    echo new >"$C"
    assert_logged ENOLCK 'shares an old value with one that takes no lock' flock 3
    assert_equal "$(cat <&4)" old
    assert_equal "$(flock "$C" cat "$C")" new
    flock 3 4<&- &
    exec 4<&-
    wait $!
    assert_equal "$(cat <&3)" new
    exec 3<&-
}

# Such a user opens the log and its shared index read-only too, and takes no lock on the log.
test_a_user_who_may_only_read_follows_sqlite_in_wal_mode() {
    need_root
    chmod a+x "$TEST_DIR"
    OPTIONS=allow_other remount
    assert_equal "$(python3 -c "import sqlite3, subprocess
writer = sqlite3.connect('$C', isolation_level=None)
writer.executescript('pragma journal_mode=wal; pragma synchronous=normal; create table t(n)')
reader = subprocess.Popen(['sqlite3', '-readonly', '-init', '/dev/null', '$C'], user=65534,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True)
for turn in range(4):
    print('select count(*) from t;', file=reader.stdin, flush=True)
    print(reader.stdout.readline(), end='')
    writer.execute('insert into t values (1)')
    if turn == 1:
        writer.execute('pragma wal_checkpoint(truncate)')
reader.communicate()")" "$(seq 0 3)"
}
