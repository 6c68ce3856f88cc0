/*
 * Gives the system back the memory that a daemon's work has freed. The C library would keep most of
 * it for later use.
 */
#pragma once

/* For a process that runs GLib's main loop. Until this call, heap_note_work does nothing. */
void heap_enable_trimming(void);

/* Says that some work was done, of whatever size. Any thread may call it, and it costs little. */
void heap_note_work(void);

/* For the main loop, after it has freed much in too short a time to count as work. */
void heap_note_release(void);
