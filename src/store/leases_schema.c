/* The part of the schema on PostgreSQL that a cluster uses. leases.h has its rules.
 *
 * Each node counts its own part of the totals, which may be negative, and belay_fence has the rest.
 * Mail in transit is in belay_commands, with the verb 'm'. */
#include "store/postgres.h"

#define SYNCED                                                                                     \
    "IF current_setting('synchronous_commit') = 'off' "                                            \
    "THEN SET LOCAL synchronous_commit = on; END IF;"

/* Deletes the nodes that meet a condition, and leaves their figures to the fence. */
#define FORGET_NODES(condition)                                                                    \
    "WITH gone AS (DELETE FROM belay_nodes WHERE " condition " RETURNING *) "                      \
    "UPDATE belay_fence SET (number, waiting, parked, quarantined) = (SELECT "                     \
    "greatest(belay_fence.number, max(gone.number)), "                                             \
    "belay_fence.waiting + coalesce(sum(gone.waiting), 0), "                                       \
    "belay_fence.parked + coalesce(sum(gone.parked), 0), "                                         \
    "belay_fence.quarantined + coalesce(sum(gone.quarantined), 0) FROM gone);"

static const char tables[] =
    "CREATE TABLE belay_nodes (process bigint PRIMARY KEY, epoch bigint NOT NULL, "
    "address bigint NOT NULL, name text NOT NULL, lease_until timestamptz NOT NULL, "
    "state text NOT NULL DEFAULT 'live', is_online boolean NOT NULL DEFAULT false, "
    "kinds text[] NOT NULL DEFAULT '{}', offers bigint[] NOT NULL DEFAULT '{}', "
    "sequence bigint NOT NULL DEFAULT 0, number bigint NOT NULL DEFAULT 0, "
    "waiting bigint NOT NULL DEFAULT 0, parked bigint NOT NULL DEFAULT 0, "
    "quarantined bigint NOT NULL DEFAULT 0) WITH (fillfactor = 20);"
    "CREATE TABLE belay_shards (kind text COLLATE \"C\", shard smallint, "
    "owner bigint NOT NULL DEFAULT 0, epoch bigint NOT NULL DEFAULT 0, "
    "version bigint NOT NULL DEFAULT 0, is_orphaned boolean NOT NULL DEFAULT false, "
    "PRIMARY KEY (kind, shard));"
    "CREATE INDEX belay_commands_transit ON belay_commands (kind, shard, item);";

/* It returns the node's epoch, or 0 if a single process has the store and was not seen to be gone
 * at `vacant_epoch`. */
static const char join[] =
    "CREATE FUNCTION belay_join(me bigint, my_address bigint, lease_ms bigint, "
    "vacant_epoch bigint, my_name text) RETURNS bigint LANGUAGE plpgsql AS $$ "
    "DECLARE joined bigint; BEGIN " SYNCED
    "UPDATE belay_fence SET process = 0, unclean = 0, epoch = epoch + 1 "
    "WHERE process = 0 OR epoch = vacant_epoch RETURNING epoch INTO joined;"
    "IF NOT FOUND THEN RETURN 0; END IF;" FORGET_NODES(
        "state <> 'live' AND lease_until < now() - interval '1 day'") //
    "INSERT INTO belay_nodes VALUES (me, joined, my_address, my_name, "
    "clock_timestamp() + lease_ms * interval '1 ms');"
    "RETURN joined; END $$;";

/* An offer is twice a kind's version, and one more if the kind is draining. A move with the version
 * -1 gives the shard up. A node that is in the middle of a commit is not evicted. A renewal that
 * changes nothing else need not be synced. */
static const char renew[] =
    "CREATE FUNCTION belay_renew(me bigint, lease_ms bigint, may_evict bigint, online bigint, "
    "next_state bigint, my_kinds text[], my_offers bigint[], moved_kinds text[], "
    "moved_shards bigint[], moved_epochs bigint[], moved_versions bigint[], OUT store_epoch "
    "bigint, "
    "OUT has_changed integer, OUT other_waiting bigint, OUT other_parked bigint, "
    "OUT other_quarantined bigint) LANGUAGE plpgsql SET jit = off AS $$ "
    "DECLARE was belay_nodes; expired bigint[]; BEGIN "
    "SELECT * INTO was FROM belay_nodes WHERE process = me AND state = 'live' FOR UPDATE;"
    "IF NOT FOUND THEN RETURN; END IF;"
    "UPDATE belay_nodes SET lease_until = clock_timestamp() + lease_ms * interval '1 ms', "
    "is_online = online > 0, kinds = my_kinds, offers = my_offers, "
    "state = ('{live,left,dead}'::text[])[next_state + 1] WHERE process = me;"
    "expired := ARRAY(SELECT process FROM belay_nodes WHERE may_evict > 0 AND state = 'live' "
    "AND lease_until < clock_timestamp() FOR UPDATE SKIP LOCKED);"
    "has_changed := (next_state > 0 OR cardinality(expired) + cardinality(moved_kinds) > 0 OR "
    "(was.is_online, was.kinds, was.offers) <> (online > 0, my_kinds, my_offers))::integer;"
    "IF has_changed = 0 THEN SET LOCAL synchronous_commit = off;"
    "SELECT epoch INTO store_epoch FROM belay_fence;"
    "DELETE FROM belay_receipts WHERE ctid = ANY (ARRAY(SELECT ctid FROM belay_receipts "
    "WHERE due_ms < (extract(epoch FROM now()) * 1000)::bigint ORDER BY due_ms LIMIT 50000 "
    "FOR UPDATE SKIP LOCKED));"
    "ELSE " SYNCED "UPDATE belay_fence SET epoch = epoch + 1 RETURNING epoch INTO store_epoch;"
    "INSERT INTO belay_shards SELECT kind, shard FROM unnest(my_kinds) AS kind, "
    "generate_series(0, 255) AS shard WHERE kind <> ALL (was.kinds) ON CONFLICT DO NOTHING;"
    "UPDATE belay_nodes SET state = 'dead' WHERE process = ANY (expired);"
    "UPDATE belay_shards SET owner = 0, is_orphaned = true "
    "WHERE owner = ANY (expired) OR (owner = me AND next_state > 0);"
    "UPDATE belay_shards AS held SET "
    "owner = CASE WHEN moved.version < 0 THEN 0 ELSE me END, "
    "epoch = CASE WHEN moved.version < 0 THEN held.epoch ELSE store_epoch END, "
    "version = greatest(held.version, moved.version), "
    "is_orphaned = held.is_orphaned AND moved.version >= 0 "
    "FROM unnest(moved_kinds, moved_shards, moved_epochs, moved_versions) "
    "AS moved (kind, shard, epoch, version) "
    "WHERE (held.kind, held.shard, held.epoch) = (moved.kind, moved.shard, moved.epoch) AND "
    "CASE WHEN moved.version < 0 THEN held.owner = me "
    "ELSE held.owner = 0 AND held.version <= moved.version AND next_state = 0 END;"
    "END IF;"
    "SELECT sum(waiting), sum(parked), sum(quarantined) "
    "INTO other_waiting, other_parked, other_quarantined FROM "
    "(SELECT waiting, parked, quarantined FROM belay_fence UNION ALL "
    "SELECT waiting, parked, quarantined FROM belay_nodes WHERE process <> me) AS parts;"
    "END $$;";

_Static_assert(BELAY__ENTITY_SHARDS == 256, "belay_renew makes this many shards");

/* It keeps no place between calls, since what it returns is deleted before the next. A page ends at
 * 8 MiB. What it has of each sender's mail to a shard is the earliest. */
static const char inbox[] =
    "CREATE FUNCTION belay_inbox(me bigint, wanted bigint) RETURNS TABLE (found_kind text, "
    "found_key bytea, found_item bytea, found_due bigint, found_value bytea) LANGUAGE plpgsql "
    "SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off "
    "SET plan_cache_mode = force_generic_plan AS $$ BEGIN RETURN QUERY "
    "SELECT kind, key, item, due_ms, value FROM (SELECT *, "
    "sum(length(value)) OVER (ORDER BY item ROWS UNBOUNDED PRECEDING) - length(value) AS ahead "
    "FROM (SELECT mail.* FROM belay_shards AS held, LATERAL (SELECT * FROM belay_commands "
    "WHERE (kind, shard) = (held.kind, held.shard) AND item >= 'm' AND item < 'n' "
    "ORDER BY item LIMIT wanted / 8) AS mail WHERE owner = me ORDER BY item LIMIT wanted) AS page) "
    "AS measured WHERE ahead < 8 << 20 ORDER BY item; END $$;";

/* Prepares the store for a single process. It returns 0 if a node's lease is still running, and
 * otherwise ends the cluster and files the mail in transit as format.h lays mail out. */
static const char disband[] =
    "CREATE FUNCTION belay_disband() RETURNS integer LANGUAGE plpgsql AS $$ BEGIN "
    "PERFORM FROM belay_nodes FOR UPDATE; IF NOT FOUND THEN RETURN 1; END IF;"
    "PERFORM FROM belay_fence FOR UPDATE;"
    "PERFORM FROM belay_nodes WHERE state = 'live' AND lease_until > clock_timestamp();"
    "IF FOUND THEN RETURN 0; END IF;" FORGET_NODES("true") //
    "UPDATE belay_shards SET owner = 0;"
    "WITH taken AS (DELETE FROM belay_commands WHERE item >= 'm' AND item < 'n' RETURNING *), "
    "filed AS (SELECT kind, key, shard, value, get_byte(value, 0) = 0 AS is_for_handler, "
    "int8send((SELECT number FROM belay_fence) + row_number() OVER (ORDER BY item)) || "
    "'\\x00'::bytea AS item FROM taken), "
    "mail AS (INSERT INTO belay_mail SELECT kind, key, item, shard, 0, value FROM filed "
    "WHERE is_for_handler), "
    "waits AS (INSERT INTO belay_waits SELECT kind, key, 'a'::bytea || item, shard, 0, value "
    "FROM filed WHERE NOT is_for_handler) "
    "UPDATE belay_fence SET number = number + (SELECT count(*) FROM filed), "
    "waiting = waiting - (SELECT count(*) FROM filed WHERE NOT is_for_handler);"
    "RETURN 1; END $$;";

const char *const belay__postgres_cluster_schema[] = {tables, join, renew, inbox, disband, NULL};
