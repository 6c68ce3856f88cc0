/*
 * How the widefs commands talk to a mount. A command opens .command in a namespace, table, view or
 * row, for writing if it changes anything, so the kernel checks its permission. Then it
 *
 *   1. sends one encoded request (messages.h), in parts, with CONTROL_SEND
 *   2. writes the file, if it is an import
 *   3. calls CONTROL_RUN, and meanwhile CONTROL_PROGRESS from another thread
 *   4. reads the encoded replies from offset 0
 *
 * After CONTROL_STREAM, step 4 may go on beside step 3: a read waits for more replies, and gives
 * nothing only at their end. The work waits only for a fast reader, so a pager pins no snapshot.
 *
 * Nothing happens at close, so a command that dies before CONTROL_RUN changes nothing.
 */
#pragma once

#include "store/base/error.h"

#include <stdint.h>
#include <sys/ioctl.h>

#define COMMAND_FILE ".command"

enum {
    /* More than a command line or a statement of the shell can hold. */
    CONTROL_MAX_REQUEST_SIZE = 16 << 20
};

typedef struct {
    uint32_t size;
    uint8_t data[2044];
} ControlPart;

typedef struct {
    uint64_t reply_size;
    /* The journal position of the command's commit, or 0 if no journal recorded it. */
    uint64_t position;
    Error error;
} ControlOutcome;

/* `total` is 0 while it is unknown. */
typedef struct {
    uint64_t done;
    uint64_t total;
} ControlProgress;

/* The path is from the mount's root. The error is not set if there has been no refusal. */
typedef struct {
    char path[4096];
    Error error;
} ControlRefusal;

/* An ioctl number encodes its argument's size, so a mount refuses structs of another size. */
#define CONTROL_SEND _IOW('W', 0x71, ControlPart)
#define CONTROL_RUN _IOR('W', 0x72, ControlOutcome)
#define CONTROL_PROGRESS _IOR('W', 0x73, ControlProgress)
#define CONTROL_STREAM _IO('W', 0x74)
/* Ends the work early, for a reader that wants no more. */
#define CONTROL_CANCEL _IO('W', 0x75)
/* Tells why a write failed, and runs nothing. */
#define CONTROL_EXPLAIN _IOR('W', 0x76, ControlOutcome)
/* The user's latest entry in .errors, since a system call on a path can only give an errno. */
#define CONTROL_LAST_REFUSAL _IOR('W', 0x77, ControlRefusal)
