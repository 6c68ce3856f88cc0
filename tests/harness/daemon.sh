# shellcheck shell=bash
# Starts and stops the daemon. It is a child of the test, so its pid and exit status are known.

MNT=mnt
STORE_NAME=db
OPTIONS=
DAEMON=

# store_argument NAME: the STORE that mounts the test's store of that name.
store_argument() {
    if [[ -n ${WIDEFS_CLUSTER-} ]]; then
        echo "$WIDEFS_CLUSTER/${TEST_DIR##*-}-$1"
    else
        echo "$PWD/$1"
    fi
}

is_mounted() {
    grep -qF " $PWD/$MNT " /proc/self/mounts
}

is_unmounted() {
    ! is_mounted
}

daemon_answers() {
    kill -0 "$DAEMON" || fail "the daemon has exited"
    { : <"$MNT/.stats"; } 2>/dev/null
}

# mount_store [COMMAND...]: runs the daemon under that command, with FUSE options in $OPTIONS.
# shellcheck disable=SC2120 # Few tests give a command.
mount_store() {
    "$@" widefs "$(store_argument "$STORE_NAME")" "$MNT" -f ${OPTIONS:+-o "$OPTIONS"} 3>&- 4>&- &
    DAEMON=$!
    eventually daemon_answers
}

await_clean_exit() {
    wait "$DAEMON" || fail "the daemon exited with status $?"
    DAEMON=
    is_unmounted || fail "the daemon left its mount behind"
}

unmount_store() {
    fusermount3 -u "$MNT"
    await_clean_exit
}

remount() {
    unmount_store
    mount_store
}

# use_store NAME: mounts that one from now on.
use_store() {
    STORE_NAME=$1
    remount
}

# Leaves the dead mount point, which the next mount must clear.
kill_daemon() {
    kill -KILL "$DAEMON"
    wait "$DAEMON" 2>/dev/null || true
    DAEMON=
}

crash_and_remount() {
    kill_daemon
    mount_store
}

# always COMMAND...: it holds now, and when it can come from neither the kernel's caches nor memory.
always() {
    "$@"
    crash_and_remount
    "$@"
    remount
    "$@"
}

# counter NAME: its value in .stats, summed over its labels.
counter() {
    awk -v name="$1" '$1 == name || index($1, name "{") == 1 { sum += $NF; found = 1 }
        END { if (!found) exit 1; printf "%.0f\n", sum }' "$MNT/.stats"
}

rows_scanned_to_count() {
    local before
    before=$(counter widefs_rows_scanned_total)
    cat "$1/.count" >/dev/null
    echo $(($(counter widefs_rows_scanned_total) - before))
}

# daemon_status FIELD: from /proc, summed over the daemon's threads.
daemon_status() {
    awk -v field="$1:" '$1 == field { sum += $2 } END { print sum }' /proc/"$DAEMON"/task/*/status
}

anonymous_kib() {
    awk '/^RssAnon:/ { print $2 }' "/proc/$DAEMON/status"
}

# daemon_memory_is_below KIB. A sanitizer holds on to freed memory, so under one there is no bound.
daemon_memory_is_below() {
    [[ -n ${WIDEFS_SANITIZED-} ]] || (($(anonymous_kib) < $1))
}

# is_asleep_in_a_request PID: one of its threads waits for the daemon's answer.
is_asleep_in_a_request() {
    [[ $(cat /proc/"$1"/task/*/wchan 2>/dev/null || true) == *request_wait_answer* ]]
}
