/*
 * Flushes commits to the disk, so that a power cut or a panic does not take the half minute that the kernel would hold
 * them for. A busy disk can take seconds over a flush, and queries wait for the store thread, so it has its own thread.
 */
#pragma once

/* Starts to flush the database's WAL, unless a flush is under way. Only one thread at a time may call it. */
void flusher_start(const char *database);
