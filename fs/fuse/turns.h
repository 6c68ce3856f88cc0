/*
 * Turns let requests overlap their round trips to a cluster.
 *
 * A request that waits for the cluster lets go of the filesystem's mutex, but keeps the turn of its
 * place: a row with all that lies beneath it, or else the one name that the request is about. No
 * other request runs in that place meanwhile. So the request finds the nodes and handles there as
 * it left them, and its code need not know where the round trips are.
 *
 * Each place's turn is given in order of arrival. A local store has no turns. All functions here
 * need the mutex.
 */
#pragma once

#include "fs/fuse/filesystem.h"

/* A hash that names a place. Two places that share one only lose their overlap. */
typedef uint64_t TurnKey;

typedef struct {
    /* A rename has two places. Other requests give the same key twice. */
    TurnKey keys[2];
    /* Among the filesystem's `turns`. Its data is NULL while it is not. */
    GList link;
} Turn;

/* The place of a name in a directory, or of the node itself if `name` is empty. */
TurnKey turn_key(const Node *node, Bytes name);

/* Queues for the turn of its keys. */
void turn_ask(Filesystem *fs, Turn *turn);

/* Whether no earlier request has, or waits for, one of the turn's places. */
bool turn_has_come(const Turn *turn);

/* Waits until the turn has come. The mutex is released meanwhile. */
void turn_await(Filesystem *fs, const Turn *turn);

/* Does nothing if the turn was not asked for. */
void turn_end(Filesystem *fs, Turn *turn);
