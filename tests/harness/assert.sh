# shellcheck shell=bash
# Assertions and control for tests on a mount.

declare -rA ERRNO_TEXT=(
    [E2BIG]='Argument list too long' [EACCES]='Permission denied' [EEXIST]='File exists'
    [EFBIG]='File too large' [EINVAL]='Invalid argument' [EISDIR]='Is a directory'
    [ENAMETOOLONG]='File name too long' [ENODATA]='No such attribute|No data available'
    [ENOENT]='No such file or directory' [ENOSPC]='No space left on device'
    [ENOLCK]='No locks available'
    [ENOTDIR]='Not a directory' [ENOTEMPTY]='Directory not empty'
    [EOPNOTSUPP]='Operation not supported' [EPERM]='Operation not permitted'
    [ERANGE]='Numerical result out of range' [EROFS]='Read-only file system'
    [EBUSY]='Device or resource busy'
    [ECANCELED]='Operation canceled' [EIO]='Input/output error' [EMLINK]='Too many links'
)

fail() {
    local frame
    # A subshell, as in $(...), cannot end the test, so it leaves word.
    touch "$TEST_DIR/failed"
    echo "$*"
    for ((frame = 1; frame < ${#FUNCNAME[@]} - 1; frame++)); do
        echo "  in ${FUNCNAME[frame]}, from ${BASH_SOURCE[frame + 1]##*/}:${BASH_LINENO[frame]}"
    done
    if ((BASH_SUBSHELL == 0)); then
        timeout 2 tail -n 3 "$MNT/.errors" 2>/dev/null | sed 's/^/  .errors: /' || true
    fi
    exit 1
} >&2

report_failed_command() {
    fail "status $? from: $BASH_COMMAND"
}

skip() {
    echo "$*"
    exit 77
}

need_root() {
    ((EUID == 0)) || skip "needs root"
}

# assert_equal ACTUAL EXPECTED
assert_equal() {
    [[ $1 == "$2" ]] || fail "got [${1:0:2000}], expected [${2:0:2000}]"
}

# assert_matches TEXT REGEX
assert_matches() {
    [[ $1 =~ $2 ]] || fail "[${1:0:2000}] does not match /$2/"
}

# assert_between NUMBER LEAST MOST
assert_between() {
    [[ $1 =~ ^-?[0-9]+$ && $1 -ge $2 && $1 -le $3 ]] || fail "[$1] is not from $2 to $3"
}

# assert_content FILE BYTES: exactly these bytes, and a size that says so.
assert_content() {
    local size
    size=$(stat -L -c %s "$1")
    assert_equal "$(cat "$1" && echo .)" "$2."
    assert_equal "$size bytes" "$(printf %s "$2" | wc -c) bytes"
}

# assert_lines FILE LINE...
assert_lines() {
    local text
    printf -v text '%s\n' "${@:2}"
    assert_content "$1" "$text"
}

# assert_listing DIRECTORY NAME...: all its entries, in the order in which it gives them.
assert_listing() {
    local listing
    listing=$(ls -UA "$1/")
    assert_equal "$listing" "$(printf '%s\n' "${@:2}")"
}

# assert_status STATUS REGEX COMMAND...: it exits so, saying why on stderr and nothing on stdout.
assert_status() {
    local message status=0
    message=$(trap - ERR && "${@:3}" 2>&1 >"$TMPDIR/stdout") || status=$?
    assert_equal "status $status: $message" "status $1: $message"
    assert_matches "$message" "$2"
    assert_content "$TMPDIR/stdout" ''
}

# assert_errno ERRNO COMMAND...: it fails, and prints the text of that errno.
assert_errno() {
    local message
    if message=$(trap - ERR && "${@:2}" 2>&1 >/dev/null); then
        fail "expected $1, but this succeeded: ${*:2}"
    fi
    [[ $message =~ ${ERRNO_TEXT[$1]} ]] || fail "expected $1 from: ${*:2}"$'\n'"got: $message"
}

# assert_exit STATUS PID: waits for that background job.
assert_exit() {
    local status=0
    wait "$2" 2>/dev/null || status=$?
    assert_equal "status $status" "status $1"
}

# assert_lacks FILE REGEX: the file has text, and no line of it matches.
assert_lacks() {
    local status=0
    [[ -s $1 ]] || fail "$1 is empty, so it shows nothing"
    grep -aE -e "$2" "$1" >&2 || status=$?
    assert_equal "grep's status $status" "grep's status 1"
}

assert_absent() {
    assert_errno ENOENT stat "$1"
    assert_errno ENOENT cat "$1"
}

# All that a user can see in a small store.
visible_state() {
    local families
    mapfile -t families < <(find "$MNT" -mindepth 2 -maxdepth 2 -printf '%p/.families\n')
    find "$MNT" "${families[@]}" -printf '%p %y %m\n' -type f -printf '%s %T@\n' -exec cat {} +
    getfattr -R -d "$MNT" "${families[@]}"
}

# assert_unchanged_by COMMAND...
assert_unchanged_by() {
    visible_state >"$TMPDIR/before"
    "$@"
    visible_state >"$TMPDIR/after"
    diff -a "$TMPDIR"/{before,after} || fail "the store was changed by: $*"
}

# assert_logged ERRNO CAUSE COMMAND...: it fails, and .errors gains a line that explains why.
assert_logged() {
    local before line field=$'[^\t]+' tab=$'\t'
    before=$(cat "$MNT/.errors")
    assert_errno "$1" "${@:3}"
    [[ $(cat "$MNT/.errors") != "$before" ]] || fail ".errors has no line for: ${*:3}"
    line=$(tail -n 1 "$MNT/.errors")
    assert_matches "$line" "^$field$tab$field$tab$field$tab$field\$"
    assert_matches "${line#*"$tab"*"$tab"}" "$2"
}

# assert_refused ERRNO CAUSE COMMAND...: the same, and nothing has changed.
assert_refused() {
    assert_unchanged_by assert_logged "$@"
}

# eventually COMMAND...: repeats it until it succeeds, for TEST_PATIENCE seconds.
eventually() {
    local deadline=$((SECONDS + ${TEST_PATIENCE:-30}))
    until "$@"; do
        ((SECONDS < deadline)) || fail "never succeeded: $*"
        sleep 0.02
    done
}

# in_parallel COUNT COMMAND...: runs copies at once, each with its number as a last argument.
in_parallel() {
    local number pid pids=()
    for ((number = 1; number <= $1; number++)); do
        "${@:2}" "$number" &
        pids+=($!)
    done
    for pid in "${pids[@]}"; do
        wait "$pid"
    done
}
