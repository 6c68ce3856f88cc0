# The .deb, unpacked outside the checkout. tests/install has the slow checks.

# Stores and mount points of its own go in ./job.
given_package() {
    [[ -z ${WIDEFS_SANITIZED-} ]] || skip "the package is made of the ordinary build"
    cpack -G DEB --config "$ROOT/build/CPackConfig.cmake" -B package >/dev/null
    dpkg-deb --extract package/widefs_*.deb root
    PATH=$PWD/root/usr/bin:$PATH
    mkdir job
}

# complete_words WORD...: what bash offers for the last.
complete_words() {
    # shellcheck disable=SC2016
    bash -c 'source root/usr/share/bash-completion/completions/widefs
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _widefs "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[*]}"' bash "$@"
}

assert_documented() {
    local manual
    manual=$(zcat root/usr/share/man/man1/widefs.1.gz)
    assert_matches "$manual" '\.SS import.*dry.?-run.*\.SS shell'
    assert_matches "$(zcat root/usr/share/man/man8/mount.widefs.8.gz)" fstab
    assert_equal "$(complete_words widefs sh)" 'show shell'
    assert_matches "$manual" 'thrift_user.*\.SS serve.*listen'
    assert_equal "$(complete_words widefs serve --li)" --listen
    assert_equal "$(complete_words widefs -o thr)" thrift
    assert_equal "$(complete_words widefs import --dry)" --dry-run
    assert_equal "$(complete_words widefs show --format j)" jsonl
    assert_equal "$(head -n 1 root/usr/share/zsh/vendor-completions/_widefs)" '#compdef widefs'
}

# Loading any of these takes about as long as a short command does.
assert_starts_without_heavy_libraries() {
    ldd root/usr/bin/widefs >libraries
    assert_matches "$(<libraries)" liblmdb
    assert_equal "$(sed -n '/libarchive\|libxml2\|libicu\|libmongoc/p' libraries)" ''
}

# The unit's commands, with the variables that a file in /etc/widefs would set.
unit_commands() {
    printf 'STORE=unit MOUNTPOINT=mnt OPTIONS=sync\n'
    sed -n 's/^ExecStart\(Pre\)\?=-\?//p' root/usr/lib/systemd/system/widefs@.service
}

assert_unit_serves() {
    local command server
    command=$(sed -n 's/^ExecStart=//p' root/usr/lib/systemd/system/widefs-serve@.service)
    : >announcement
    STORE=served LISTEN=127.0.0.1:0 OPTIONS=defaults ARGUMENTS="--as $UID" \
        sh -c "exec $command" >announcement &
    server=$!
    eventually grep -q '^listening on 127.0.0.1:' announcement
    kill "$server"
    assert_exit 0 "$server"
}

# In a mount namespace, where the helpers are all of /sbin.
through_fstab() {
    mkdir -p sbin job/mnt
    ln -sf "$PWD"/root/usr/sbin/* sbin
    echo "$PWD/job/$1 $PWD/job/mnt $1 defaults,nofail,noatime,x-systemd.automount 0 0" >job/fstab
    # shellcheck disable=SC2016
    unshare --mount sh -ec 'mount --bind sbin /sbin; cd job
        "$ROOT/tests/harness/main-job" mount --fstab fstab "$PWD/mnt"'
}

# One test, since cpack takes most of the time.
test_the_package_runs_the_main_job_by_hand_from_its_unit_and_through_fstab() {
    given_package
    assert_matches "$(dpkg-deb --field package/widefs_*.deb Depends)" \
        '^fuse3, libarchive13.*libedit2.*liblmdb0'
    assert_starts_without_heavy_libraries
    printf 'id,a\nr,1\n' | xz | widefs import "$MNT/default/packed" -
    assert_lines "$MNT/default/packed/r/d:a" 1
    assert_documented
    assert_unit_serves
    env -C job "$ROOT/tests/harness/main-job" widefs db mnt
    env -C job "$ROOT/tests/harness/main-job" sh -ec "$(unit_commands)"
    assert_status 32 'widefs: .*absent' root/usr/sbin/mount.widefs db absent
    assert_status 1 'cannot be remounted' root/usr/sbin/mount.widefs db "$MNT" -o ro,remount
    root/usr/sbin/mount.widefs job/fake job/mnt -f -o rw
    assert_absent job/fake
    need_root
    through_fstab widefs
    through_fstab fuse.widefs
}
