/* What ranks tell each other besides elements. All are little-endian, with no padding. */
#ifndef SINGA_IO_COMM_WIRE_H
#define SINGA_IO_COMM_WIRE_H

#include <singa/comm.h>
#include <singa/plugin.h>

/* Covers these structs, the tags and the order of the rounds. */
enum { WIRE_VERSION = 1 };

/* Headers have this tag, collectives the odd ones, and the elements of messages the even ones. So
 * transfers in flight never take each other's pieces. */
enum { HEADER_TAG = 0 };

typedef enum collective_kind {
    KIND_OPEN = 0,
    KIND_CLOSE = 1,
    KIND_BARRIER = 2,
    KIND_BROADCAST = 3,
    KIND_ALL_REDUCE = 4,
    KIND_REDUCE_SCATTER = 5,
    KIND_ALL_GATHER = 6,
    KIND_ALL_TO_ALL = 7,
    KIND_JOIN_DEVICES = 8,
    KIND_COUNT
} collective_kind;

/* Each rank sends this to every other at the start of a collective. They must all be equal. */
typedef struct wire_call {
    uint32_t version;
    uint8_t kind;
    uint8_t dtype;
    uint8_t reduction;
    uint8_t on_device; /* the backend moves the elements */
    int32_t root;
    int32_t piece_bytes;
    int64_t count; /* of the larger tensor */
} wire_call;

/* Gathered by KIND_OPEN. */
typedef struct wire_host {
    char name[72];
} wire_host;

/* Gathered by KIND_JOIN_DEVICES. Only rank 0's has an invitation. */
typedef struct wire_offer {
    uint8_t is_able;
    char invitation[SINGA_INVITATION_BYTES];
} wire_offer;

/* Starts a message, and is cut after the metadata's closing zero. */
typedef struct wire_header {
    uint32_t version;
    int32_t tag; /* of the elements */
    int32_t dtype;
    int32_t rank;
    int64_t sizes[SINGA_MAX_RANK];
    char metadata[SINGA_MESSAGE_METADATA_BYTES];
} wire_header;

_Static_assert(sizeof(wire_call) == 24 && offsetof(wire_header, metadata) == 112,
               "a change of layout needs a new WIRE_VERSION");

#endif
