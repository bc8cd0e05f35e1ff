/* The parts of a cluster that need no server: who gets which shard, and the channel. */
#include "rig.h"

#include "store/channel.h"
#include "store/shards.h"

enum { NODES = 50 };

/* Carries the assignment out, and returns how many shards have moved. */
static unsigned settle(belay__tenure *tenures, belay__candidate *nodes, size_t count)
{
    uint64_t targets[BELAY__ENTITY_SHARDS];
    unsigned moved = 0;
    belay__shards_assign(tenures, nodes, count, targets);
    for (size_t shard = 0; shard < BELAY__ENTITY_SHARDS; shard++) {
        moved += tenures[shard].owner != targets[shard];
        tenures[shard].owner = targets[shard];
    }
    return moved;
}

static unsigned share_of(const belay__tenure *tenures, uint64_t process)
{
    unsigned share = 0;
    for (size_t shard = 0; shard < BELAY__ENTITY_SHARDS; shard++)
        share += tenures[shard].owner == process;
    return share;
}

TEST(a_join_or_a_loss_moves_only_that_nodes_share)
{
    belay__tenure tenures[BELAY__ENTITY_SHARDS] = {0};
    belay__candidate nodes[NODES];
    for (unsigned count = 1; count <= NODES; count++) {
        nodes[count - 1] = (belay__candidate){.process = count};
        unsigned moved = settle(tenures, nodes, count);
        assert_int_equal(moved, share_of(tenures, count));
        assert_int_equal(settle(tenures, nodes, count), 0);
        for (unsigned node = 1; node <= count; node++)
            assert_true(share_of(tenures, node) - BELAY__ENTITY_SHARDS / count <= 1);
    }
    for (unsigned gone = 1; gone < NODES; gone++) {
        unsigned share = share_of(tenures, gone);
        assert_int_equal(settle(tenures, nodes + gone, NODES - gone), share);
    }
}

TEST(shards_go_to_the_newest_nodes_and_never_to_older_ones)
{
    belay__tenure tenures[BELAY__ENTITY_SHARDS] = {[7] = {.version = 3}};
    belay__candidate nodes[] = {
        {.process = 1, .version = 1, .is_online = true},
        {.process = 2, .version = 2, .is_online = true, .is_draining = true},
        {.process = 3, .version = 2},
        {.process = 4, .version = 2, .is_online = true}};
    for (unsigned count = 1; count <= 4; count++) {
        settle(tenures, nodes, count);
        assert_int_equal(share_of(tenures, count), BELAY__ENTITY_SHARDS - 1);
        assert_int_equal(tenures[7].owner, 0);
    }
}

TEST(records_arrive_once_and_in_order_though_packets_are_lost_repeated_and_late)
{
    enum { RECORDS = 500, DATA_MAX = 200, AIR = 8 };
    static const unsigned char filler[3 * DATA_MAX];
    for (uint64_t seed = 1; seed <= 20; seed++) {
        belay__peer_channel ends[2] = {0};
        struct {
            belay__packet packet;
            unsigned char data[DATA_MAX];
        } air[2][AIR] = {0};
        uint64_t random = seed, written[2] = {0}, read[2] = {0};
        for (uint64_t now_ms = 1; read[0] + read[1] < RECORDS + RECORDS; now_ms += 10) {
            assert_true(now_ms < 100000000);
            size_t at = belay__random(&random) % 2, slot = belay__random(&random) % AIR;
            belay__channel_record record = {.number = written[at],
                                            .body = {filler, written[at] * 7 % sizeof filler}};
            if (written[at] < RECORDS)
                written[at] += belay__peer_channel_write(&ends[at], &record, slot % 2);
            belay__packet *packet = &air[at][slot].packet;
            if (belay__peer_channel_next(&ends[at], now_ms, DATA_MAX, packet)) {
                belay__put_slice(air[at][slot].data, belay__slice_of(packet->data, packet->size));
                packet->data = air[at][slot].data;
            }
            belay__peer_channel_take(&ends[at], &air[!at][belay__random(&random) % AIR].packet);
            for (; belay__peer_channel_peek(&ends[at], &record); read[at]++) {
                assert_int_equal(record.number, read[at]);
                assert_int_equal(record.body.size, read[at] * 7 % sizeof filler);
                belay__peer_channel_skip(&ends[at], &record);
            }
        }
        belay__peer_channel_free(&ends[0]);
        belay__peer_channel_free(&ends[1]);
    }
}
