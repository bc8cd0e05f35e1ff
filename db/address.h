/* A database's address is the path of a SQLite file or a PostgreSQL URL. A URL may hold a password,
 * so a message never quotes an address; it uses the name that belay__db_address_parse() gives. */
#ifndef BELAY_DB_ADDRESS_H
#define BELAY_DB_ADDRESS_H

#include <libpq-fe.h>
#include <stdbool.h>
#include <stddef.h>

/* Whether the address starts with postgresql:// or postgres://. */
bool belay__db_address_is_postgres(const char *address);

/* Whether the text resembles a URL or a libpq connection string, and so may hold a password. */
bool belay__db_address_may_be_secret(const char *text);

/* Checks an address, and writes a name for it that is safe to show. Returns NULL, or a static
 * sentence that says what is wrong and does not quote the address. */
const char *belay__db_address_parse(const char *address, char *name, size_t name_size);

/* The value of one of libpq's connection settings, or "" if it has none. */
const char *belay__db_address_setting(const PQconninfoOption *settings, const char *key);

#endif
