#!/usr/bin/env bash
# What the manual invites users to do with the tables: triggers, full-text indexes, replication,
# queries and deleting old rows.
# shellcheck source=tests/logs/lib.sh
source "$(dirname "$0")/lib.sh"
require psql initdb
postgres_setting='wal_level = logical' postgres_create

# manual COMMENT: the statement that follows this comment in the manual.
manual() {
    awk -v comment="-- $1" 'found { print } found && /;$/ { exit } $0 == comment { found = 1 }' \
        "$here/../../docs/belay-logs.md" | grep .
}

test_a_trigger_keeps_its_own_conflict_clause() {
    ship /dev/null
    sql 'CREATE TABLE hosts (name text PRIMARY KEY, latest text);
         CREATE TABLE apps (name text PRIMARY KEY);
         CREATE TRIGGER note AFTER INSERT ON logs BEGIN
             INSERT OR REPLACE INTO hosts VALUES (new.host, new.message);
             INSERT OR IGNORE INTO apps VALUES (new.app);
         END'
    lines 1 1000 >a.log
    ship a.log
    has_lines 1000
    gives 'SELECT * FROM hosts, apps' 'web|line 1000|app'
}

test_a_record_that_grows_in_a_table_that_forbids_deletes_is_a_reject() {
    printf 'one' >a.log
    ship a.log
    sql "CREATE TRIGGER audit BEFORE DELETE ON logs BEGIN SELECT RAISE(ABORT, 'append only'); END"
    printf ' two' >>a.log
    exits 1 a.log
    printf ' three\nfour\n' >>a.log
    exits 1 a.log
    gives 'SELECT raw FROM logs' $'one\nfour'
    gives 'SELECT raw, cause FROM rejects' 'one two three|the database refused it: append only'
}

test_a_full_text_index_in_sqlite_follows_the_rows() {
    ship /dev/null
    sql "CREATE VIRTUAL TABLE search USING fts5(raw, content = logs);
         CREATE TRIGGER added AFTER INSERT ON logs BEGIN
             INSERT INTO search (rowid, raw) VALUES (new.rowid, new.raw); END;
         CREATE TRIGGER removed AFTER DELETE ON logs BEGIN
             INSERT INTO search (search, rowid, raw) VALUES ('delete', old.rowid, old.raw); END"
    lines 1 1000 | head -c -2 >a.log
    ship a.log
    echo 0 >>a.log
    ship a.log
    has_lines 1000
    gives "SELECT count(*) FROM search('100') UNION ALL SELECT count(*) FROM search('1000')" $'1\n1'
    sql "INSERT INTO search (search, rank) VALUES ('integrity-check', 1)"
}

test_a_full_text_index_in_postgres_follows_the_rows() {
    use_postgres
    ship --db "$db" /dev/null
    sql "ALTER TABLE logs ADD words tsvector GENERATED ALWAYS AS (to_tsvector('simple', raw)) STORED;
         CREATE INDEX ON logs USING gin (words)"
    lines 1 1000 >a.log
    ship --db "$db" a.log
    gives "SELECT message FROM logs WHERE words @@ '777'" 'line 777'
}

test_a_trigger_that_takes_longer_for_a_batch_than_the_timeout_is_no_outage() {
    use_postgres
    ship --db "$db" /dev/null
    sql "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN PERFORM pg_sleep(0.004); RETURN NEW; END';
         CREATE TRIGGER t AFTER INSERT ON logs FOR EACH ROW EXECUTE FUNCTION f()"
    lines 1 600 >a.log
    ship --retry-for 2 --db "$db" a.log
    has_lines 600
}

test_a_slow_trigger_for_each_statement_does_not_keep_the_statements_small() {
    use_postgres
    ship --db "$db" /dev/null
    sql "CREATE SEQUENCE visits;
         CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql
             AS \$\$ BEGIN PERFORM nextval('visits'), pg_sleep(0.4); RETURN NULL; END \$\$;
         CREATE TRIGGER t AFTER INSERT ON logs EXECUTE FUNCTION f()"
    lines 1 480 >a.log
    ship --retry-for 3 --db "$db" a.log
    gives 'SELECT last_value < 12 FROM visits' t
}

test_a_subscriber_gets_each_row_once_also_when_a_record_grows() {
    use_postgres
    local publisher=$db
    sql 'CREATE PUBLICATION everything FOR ALL TABLES'
    ship --db "$db" /dev/null
    sql "SELECT pg_create_logical_replication_slot('copy', 'pgoutput')" >/dev/null
    use_postgres
    pg_dump --schema-only --no-publications "$publisher" | psql -qX "$db" >/dev/null
    sql "CREATE SUBSCRIPTION copy CONNECTION '$publisher' PUBLICATION everything
         WITH (create_slot = false)"
    lines 1 100 | head -c -2 >a.log
    ship --db "$publisher" a.log
    eventually has_rows 100
    echo 0 >>a.log
    ship --db "$publisher" a.log
    eventually has_lines 100
}

test_a_published_table_without_a_replica_identity_is_no_outage() {
    use_postgres
    printf 'half' >a.log
    ship --db "$db" a.log
    sql 'CREATE PUBLICATION everything FOR ALL TABLES; ALTER TABLE logs REPLICA IDENTITY NOTHING'
    echo ' a line' >>a.log
    follow --db "$db" a.log
    eventually said 'gave up'
    ends 3
    said 'replica identity'
}

# last_hour KIND
last_hour() {
    local minutes
    for minutes in 1500 61 50 1; do
        echo "$(date -d "$minutes minutes ago" +%FT%TZ) INFO $minutes"
    done >a.log
    ship --db "$db" a.log
    same "$(sql "$(manual "The last hour, on $1")" | sed 's/.*|//')" $'50\n1'
}

test_the_manuals_query_gives_the_last_hour_on_sqlite() { last_hour SQLite; }
test_the_manuals_query_gives_the_last_hour_on_postgres() { use_postgres && last_hour PostgreSQL; }

# retention KIND
retention() {
    local before after
    before=$(date +%FT%T.000000Z)
    printf '{"msg":"%s"}\n' $(seq 100) >a.log
    echo 'not JSON' >>a.log
    exits 1 --format json --db "$db" a.log
    after=$(date +%FT%T.999999Z)
    gives "SELECT count(*) FROM (SELECT stored_at FROM logs UNION ALL SELECT stored_at FROM rejects) t
           WHERE stored_at BETWEEN '$before' AND '$after'" 101
    sql "UPDATE logs SET stored_at = '$(date -d '31 days ago' +%FT%T.000000Z)' WHERE message <> '7'"
    sql "$(manual "Delete what was stored over 30 days ago, on $1")"
    ship --format json --db "$db" a.log
    gives 'SELECT message FROM logs' 7
}

test_rows_without_a_time_can_be_deleted_by_age_on_sqlite() { retention SQLite; }
test_rows_without_a_time_can_be_deleted_by_age_on_postgres() { use_postgres && retention PostgreSQL; }

run_tests
