/* A saved database is plain SQLite: our tables, and one more that says how they were made. */
#pragma once

#define SAVED_APPLICATION_ID 0x70636170 /* "pcap" */
#define SAVED_VERSION 1			/* SQLite's user_version */

#define SAVED_ABOUT "about"
/* The counts are in the order of enum id_kind. */
#define SAVED_ABOUT_COLUMNS "snapshots, devices, threads, kernels, detail, unfolded, producer"

/* Beside a table of variables: the values in it that came from pointers, and print as addresses. */
#define SAVED_POINTERS "pointers"
